"""The tutorial's OpenCL program, on rusticl over zink. CI runs this in its Debian unstable root."""

import pytest

from tests.helpers import ROOT, run_shell, shell_sessions


@pytest.mark.newest_driver
def test_an_opencl_launch_is_followed_through_vulkan(tmp_path):
    run_shell("pm4 examples .", tmp_path)
    session = shell_sessions(ROOT / "docs" / "tutorial.md", "shell-session")
    assert session
    for command, shown in session:
        assert (command, run_shell(command, tmp_path)) == (command, shown.strip())
