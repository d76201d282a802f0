"""What a capture keeps of memory, on real RADV."""

import json

import pytest

import pm4
from pm4.execution.pointers import PointerFollower, code_at
from pm4.execution.registers import Launch, run_state
from tests.helpers import example_document, need_radv, run_process


@pytest.fixture(params=["pitcairn", "navi21", "gfx12"])
def capture(request, tmp_path):
    need_radv()
    trace = example_document("vector_add")
    trace["buffers"]["a"] |= {"type": "u32", "data": [0xDEADBEEF] * 8}
    trace["submits"] *= 3
    pm4.capture_trace(trace, tmp_path / "capture", request.param)
    return tmp_path / "capture"


def test_descriptors_lead_to_the_buffers_that_vulkan_reported(capture):
    stream = pm4.decode(capture)
    launches = [each for each in run_state(stream.events(as_run=True)) if isinstance(each, Launch)]
    reported = [stream.dump.facts.buffer_addresses[name] % (1 << 48) for name in ("a", "b", "out")]
    assert len(launches) == 3
    for launch in launches:
        follower = PointerFollower(stream)
        (pointee,) = follower.follow(launch)
        assert [item.descriptor.address for item in pointee.items] == reported
        code = code_at(stream.memories[launch.packet.buffer], *follower.shader_addresses(launch))
        assert int.from_bytes(code[-4:], "little") in (0xBF81_0000, 0xBFB0_0000)  # s_endpgm


def test_memory_is_stored_once_and_without_the_programs_data(capture):
    records = list(map(json.loads, capture.read_text().splitlines()))
    contents = [each["words"] for each in records if each["kind"] == "content"]
    assert 0 < len(contents) == len(set(contents)) < 10 and "deadbeef" not in capture.read_text()


@pytest.mark.parametrize("command", ["decode", "state"])
def test_pointers_are_shown(capture, command):
    shown = run_process(command, capture, text=True).stdout
    assert "binding 2: buffer, " in shown and "which is out" in shown
