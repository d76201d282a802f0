import os
import subprocess
import sys

import pytest

import pm4
from tests.helpers import ROOT, SAMPLES, codes, errors, shared


def dispatches(path):
    return [(each.command.cmd, each.groups) for each in pm4.explain(path, "navi21").dispatches]


def test_the_three_forms_agree_in_all_that_each_holds():
    binary, old, new = (shared(f"apps/clspv_kernels.{form}") for form in ("gfxr", "0.9.18.jsonl", "1.0.5.jsonl"))
    assert dispatches(binary) == dispatches(old) == dispatches(new) != []
    whole = pm4.load_trace(binary)
    for other in map(pm4.load_trace, (old, new)):
        assert [each.size for each in other.buffers.values()] == [each.size for each in whole.buffers.values()]
        assert [[command.cmd for command in each.commands] for each in other.command_buffers.values()] == [
            [command.cmd for command in each.commands] for each in whole.command_buffers.values()
        ]
        if other.modules:
            assert set(other.modules.values()) == set(whole.modules.values())
        else:
            assert any("lacks the SPIR-V" in note for note in other.notes)


def test_every_recording_opens_and_survives_being_saved():
    paths = [
        path
        for path in shared("apps").rglob("*")
        if path.suffix in (".gfxr", ".json", ".jsonl") and ".ibs" not in path.suffixes
    ]
    assert len(paths) >= 10
    for path in paths:
        lowered = pm4.lower(path, "navi21")
        assert bytes(pm4.lower(lowered.trace.to_json().encode(), "navi21")) == bytes(lowered), path
        assert set(codes(errors(pm4.lint(path)))) <= {"not-lowered"}, path


def test_a_recorded_draw_is_lowered(cli):
    result = cli("lower", shared("apps/vkcube.gfxr"))
    assert result.status == 0 and "vkCmdDraw vertexCount=36" in result.out and "draw 36 vertices" in result.out


def test_a_cut_capture_gives_what_it_holds():
    data = (SAMPLES / "gfxr" / "clspv_kernels.gfxr").read_bytes()
    trace = pm4.load_trace(data[:-5])
    assert trace.notes and dispatches(trace) == dispatches(data)


def test_an_api_dump_log_is_told_what_to_record():
    with pytest.raises(pm4.InputError, match="GFXReconstruct"):
        pm4.load_trace(b"Thread 0, Frame 0:\nvkCreateInstance(pCreateInfo, pAllocator, pInstance) returns VkResult")


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "pm4", "lower", SAMPLES / "gfxr" / "clspv_kernels.gfxr"]
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=theirs, cwd=ROOT, env=os.environ | {"TERM": "xterm"}, check=True
    )
    os.write(theirs, b"the end")
    assert b"importing" in os.read(ours, 1 << 16)
