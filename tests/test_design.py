import subprocess
import sys
import zipfile

import pm4
from tests.helpers import ROOT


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
        assert {"pm4/py.typed", "pm4/__init__.pyi", "pm4/capture/native/tap.c"} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-m", "pm4", "explain", "--example", "vector_add", "--html", "page.html"]
    subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")}, check=True, capture_output=True)
    assert "COMPUTE_USER_DATA_3" in (tmp_path / "page.html").read_text()
