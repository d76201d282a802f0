"""Lowering against what real RADV 25.0.7 emitted on the drm-shim."""

import pytest

import pm4
from pm4.support import dwords
from tests.helpers import CAPTURES, EXAMPLES, GPUS, TRACES, placed, references, words


@pytest.mark.parametrize("name", TRACES)
def test_every_bit_outside_free(name):
    for gpu in GPUS:
        record = references(name)[gpu]
        ours, theirs = (
            dwords.unpack(bytes(pm4.lower(placed(name, record), gpu))),
            dwords.unpack(words(record["commands"])),
        )
        fixed = [~int(record["free"].get(str(i), "0"), 16) for i in range(len(theirs))]
        assert len(ours) == len(theirs), gpu
        assert [word & mask for word, mask in zip(ours, fixed, strict=True)] == [
            word & mask for word, mask in zip(theirs, fixed, strict=True)
        ], gpu


@pytest.mark.parametrize("example", ["vector_add", "saxpy", "reduce"])
@pytest.mark.parametrize("facts", [False, True])
def test_the_examples_equal_their_captures(example, facts):
    for gpu in GPUS:
        report = pm4.check(EXAMPLES / f"{example}.json", CAPTURES / example / f"{gpu}.pm4", exact=True, facts=facts)
        assert report.passed and report.equal == report.compared > 5, gpu


@pytest.mark.parametrize("gpu", GPUS)
def test_the_compute_preamble(gpu):
    [(_, ibs)] = pm4.lower(EXAMPLES / "vector_add.json", gpu).submissions
    captured = pm4.decode(CAPTURES / "vector_add" / f"{gpu}.pm4").dump.buffers
    assert len(ibs) == len(captured)
    assert [ib.data for ib in ibs if ib.role != "commands"] == [
        buffer.data for ib, buffer in zip(ibs, captured, strict=True) if ib.role != "commands"
    ]


def test_each_packet_has_a_command_and_a_reason():
    lowered = pm4.lower(EXAMPLES / "reduce.json")
    wait = next(packet for packet in lowered if packet.name == "EVENT_WRITE")
    assert (wait.origin.command.cmd, [each.cmd for each in wait.origin.causes]) == (
        "vkCmdDispatch",
        ["vkCmdPipelineBarrier"],
    )
    assert all(packet.origin.why for packet in lowered)


@pytest.mark.parametrize("gpu", GPUS)
def test_the_graphics_preamble_leaves_the_registers_as_radvs_does(gpu):
    real = list(pm4.decode(CAPTURES / "triangle" / f"{gpu}.pm4").packets(as_run=True))
    end = max(i for i, each in enumerate(real) if each.buffer == real[0].buffer)
    packets = pm4.lower(EXAMPLES / "triangle.json", gpu).submissions[0].ibs[0].packets
    ours, theirs = (
        {write.name: write.value for each in side for write in each.registers} for side in (packets, real[:end])
    )
    open_ones = {each.register for packet in packets for each in packet.origin.unresolved}
    old_depth_ranges = {
        write.name
        for each in real
        for write in each.registers
        if 0x282D0 <= write.register.offset < 0x28350 and gpu == "gfx12"
    }
    assert ours.keys() == theirs.keys() - old_depth_ranges and len(open_ones) <= 12
    assert {name for name in ours if ours[name] != theirs[name]} <= open_ones


@pytest.mark.parametrize(
    "capture", sorted(CAPTURES.glob("mesa-26.2/*/*.pm4.xz")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_the_examples_equal_radv_26_2(capture):
    report = pm4.check(EXAMPLES / f"{capture.parent.name}.json", capture, exact=True)
    assert (report.verdict, report.unit, report.equal) == (pm4.Verdict.PASS, "packets", report.compared)
