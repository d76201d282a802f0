"""A compute queue jumps to generated commands, and they jump back. The captures are RADV 25.0.7's and 26.2.6's."""

import pytest

import pm4
from tests.helpers import OUR_DATA
from tools.seeding.edits import edited

CAPTURES = sorted((OUR_DATA / "radv" / "rare").glob("generated_on_a_compute_queue.*"))
pytestmark = pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.name.split(".")[1])


def test_lint_does_not_take_the_way_back_for_a_swallowed_packet(capture):
    assert [finding.code for finding in pm4.lint(capture) if finding.severity != "note"] == []


def test_no_call_is_blamed_for_the_preamble(capture):
    stream = pm4.decode(capture)
    preamble, first_chunk, _ = stream.dump.buffers
    assert stream.call_at(preamble.name, 0) is None
    assert stream.call_at(first_chunk.name, 0).cmd.startswith("vkCmdExecuteGeneratedCommands")


def test_the_model_jumps_back_to_its_own_next_chunk(capture):
    first, second = pm4.lower(capture, facts=capture).ibs
    write = next(packet for packet in reversed(first.packets) if packet.name == "WRITE_DATA")
    (jump,) = pm4.decode(write.data[16:], gpu=pm4.decode(capture).gpu, queue="compute")
    assert (jump.fields["address"], 4 * jump.fields["ib_size"]) == (second.address, len(second.data))


@pytest.mark.parametrize(
    ("name", "dword", "bit"),
    [
        ("WRITE_DATA", 2, 4),
        ("WRITE_DATA", 5, 8),
        ("WRITE_DATA", 7, 3),
        ("WRITE_DATA", 7, 23),
        ("INDIRECT_BUFFER", 3, 20),
    ],
    ids=["its place", "its target", "its length", "its valid bit", "a call for the jump"],
)
def test_a_wrong_way_back_fails(capture, name, dword, bit):
    stream = pm4.decode(capture)
    *_, packet = (packet for packet in stream if packet.name == name)
    wrong = edited(stream.dump, [(packet, {dword: packet.dwords[dword] ^ 1 << bit})])
    assert pm4.check(capture, wrong).verdict is pm4.Verdict.FAIL
