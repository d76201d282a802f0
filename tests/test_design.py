import ast
import subprocess
import sys
import zipfile

import pm4
from tests.helpers import ROOT

LAYERS = [
    "support",
    "hardware",
    "packets",
    "stream",
    "dumps",
    "shader",
    "trace",
    "lowering",
    "analysis",
    "capture",
    "render",
    "cli",
]


def test_a_layer_imports_only_from_those_below():
    for path in (ROOT / "pm4").glob("*/*.py"):
        imported = [
            node.module.split(".")[1]
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pm4.")
        ]
        assert set(imported) <= set(LAYERS[: LAYERS.index(path.parent.name) + 1]), path


def test_every_public_name_is_there_and_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in pm4.__all__ if getattr(pm4, name) is None or f"`{name}" not in manual] == []


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"pm4/py.typed", "pm4/capture/tap.c"} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-m", "pm4", "explain", "--example", "vector_add", "--html", "page.html"]
    subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}, check=True, capture_output=True)
    assert "COMPUTE_USER_DATA_3" in (tmp_path / "page.html").read_text()
