"""The wheel works outside the checkout, and the tutorial runs with it from an empty folder."""

import subprocess
import sys
import zipfile

import pytest

from tests.helpers import ROOT, need_lavapipe, need_radv, program, run_shell, shell_sessions

TUTORIAL = shell_sessions(ROOT / "docs" / "tutorial.md", "console")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "site"], check=True)
    return folder / "site"


@pytest.fixture(scope="module")
def examples(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("learner")
    run_shell("pm4 examples .", folder, installed)
    return folder


def test_the_wheel_has_its_data_files(installed, tmp_path):
    assert all((installed / "pm4" / name).is_file() for name in ("py.typed", "__init__.pyi", "capture/native/tap.c"))
    run_shell("pm4 explain --example vector_add --html page.html", tmp_path, installed)
    assert "COMPUTE_USER_DATA_3" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("command", "shown"), TUTORIAL, ids=[command[:60] for command, _ in TUTORIAL])
def test_the_tutorial_prints_what_it_shows(command, shown, installed, examples):
    if "pm4 run" in command:
        need_lavapipe()
    if "--code" in command:
        need_radv()
        program("spirv-dis")
    assert run_shell(command, examples, installed) == shown.strip() != ""
