"""docs/limits.md lists each extension of the installed RADV that has a command which pm4 does not lower."""

import os
import re
import subprocess

import pytest

from pm4.capture.shim import shim_for
from pm4.importers.calls.commands import imported_as
from pm4.lowering.commands.registry import LOWERINGS
from pm4.trace.commands import record_of
from pm4.vk.registry import TABLES
from tests.helpers import ROOT, need_any_radv, program


def offered_extensions(gpu):
    variables = os.environ | shim_for(gpu).environment()
    listing = subprocess.run([program("vulkaninfo")], env=variables, capture_output=True, text=True).stdout
    return set(re.findall(r"(VK_\w+) +: extension revision", listing))


@pytest.mark.any_driver
def test_the_manual_names_what_is_not_lowered():
    need_any_radv()
    offered, manual = offered_extensions("navi31"), (ROOT / "docs" / "limits.md").read_text()
    assert "VK_EXT_mesh_shader" in offered
    left_out = {
        command: extension
        for command, extension in TABLES["commands"].items()
        if command.startswith("vkCmd") and extension in offered and record_of(imported_as(command)) not in LOWERINGS
    }
    assert {command: name for command, name in left_out.items() if command not in manual and name not in manual} == {}
