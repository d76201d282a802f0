"""`check --exact` on chains, calls and padding. The streams are RADV's, rearranged as other files hold them."""

from dataclasses import replace
from functools import cache

import pytest

import pm4
from tests.analysis.builders import CHAIN, FILLER, FLUSH, faults_in, nested, saved
from tests.helpers import barrier, document, errors, need_radv, words
from tools.seeding.edits import bare, captured
from tools.traces.calls import call

CALL = words("c0023f00 1000 0 800004")


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


def submitting(*submits, queue="compute", **buffers):
    made = {name: {"queue": queue, "commands": commands} for name, commands in buffers.items()}
    batches = [{"commandBuffers": each.split()} for each in submits]
    return saved(document(buffers={"a": {"size": 4096}}, commandBuffers=made, submits=batches))


def update(value, count=250):
    return call("UpdateBuffer", dstBuffer="a", data=[value] * count)


def as_run(trace, gpu="navi21"):
    """The packets of a capture in the order in which they run."""
    stream = pm4.decode(captured(trace, gpu))
    return [packet for event in stream.events(as_run=True) if hasattr(event, "packets") for packet in event.packets()]


def problems(trace, parts, gpu="navi21", queue="compute"):
    data = b"".join(each if isinstance(each, bytes) else each.data for each in parts)
    return [each.message for each in errors(pm4.check(trace, data, gpu=gpu, queue=queue, exact=True).findings)]


@cache
def _long():
    """A command buffer that RADV keeps in three pieces, between two short ones."""
    many = [update(i) for i in range(250)]
    inner = call("ExecuteCommands", commandBuffers=["inner"])
    trace = submitting(
        "first second long last",
        first=[update(7, 1)],
        second=[update(8, 2)],
        last=[update(6, 4)],
        inner=[update(9, 3)],
        long=[inner, *many[:70], inner, *many[70:]],
    )
    packets = as_run(trace)
    chains = [i for i, each in enumerate(packets) if each.name == "INDIRECT_BUFFER"]
    assert len(chains) == 5
    return pm4.load_trace(trace), packets, chains


def _is_write(packet):
    return packet.name == "WRITE_DATA"


def test_a_long_command_buffer_may_be_chained_anywhere_past_its_first_chunk():
    trace, packets, chains = _long()
    assert problems(trace, packets) == []
    start, jumps = chains[1] + 12, {at - back for at in chains[2:4] for back in (0, 1)}
    unchained = [each for i, each in enumerate(packets) if i not in jumps or _is_write(each)]
    assert problems(trace, unchained) == []
    for parts, passes in (
        ([CHAIN], True),
        ([FILLER, words("80000000"), CHAIN], True),
        ([CALL], False),
        ([FLUSH], False),
    ):
        assert (not problems(trace, [*unchained[: start + 50], *parts, *unchained[start + 50 :]])) == passes
    assert problems(trace, [*unchained[: start + 10], CHAIN, *unchained[start + 10 :]])


@pytest.mark.parametrize("chain", [2, 3, 4])
@pytest.mark.parametrize("step", [-1, 1])
def test_no_packet_beside_a_chain_is_passed_over(chain, step):
    trace, packets, chains = _long()
    at = next(i for i in range(chains[chain], len(packets) * step, step) if _is_write(packets[i]))
    wrong = packets[at].data[:-4] + words("ffff")
    (found,) = problems(trace, [*packets[:at], wrong, *packets[at + 1 :]])
    assert "data[" in found and "0xffff" in found


@pytest.mark.parametrize("gpu", ["navi21", "pitcairn"])
def test_command_buffers_of_one_submit_with_chains_fillers_or_nothing_between(gpu):
    trace = submitting("one other", one=[update(1, 2)], other=[update(2, 3)], queue="graphics")
    packets = as_run(trace, gpu)
    at = max(i for i, each in enumerate(packets) if each.name == "INDIRECT_BUFFER")
    filler = FILLER if gpu == "navi21" else words("80000000")
    for between, passes in (([packets[at]], True), ([filler] * 4, True), ([], True), ([filler] * 2, False)):
        assert (not problems(trace, [*packets[:at], *between, *packets[at + 1 :]], gpu, "graphics")) == passes


@pytest.mark.parametrize("commands", [[], [barrier()]])
@pytest.mark.parametrize("gpu", ["navi21", "pitcairn"])
def test_command_buffers_that_look_alike_and_do_no_work(gpu, commands):
    trace = submitting("idle", "idle again", "idle", "busy", idle=commands, again=commands, busy=[update(1, 1)])
    assert not faults_in(trace, captured(trace, gpu), exact=True)
    assert problems(trace, as_run(trace, gpu), gpu) == []


def test_a_secondary_may_not_end_in_a_chain():
    trace = nested("graphics")
    dump = bare(captured(trace, "navi21"))
    buffers = [
        replace(each, data=each.data[:-16] + CHAIN) if words("4d") in each.data else each for each in dump.buffers
    ]
    assert faults_in(trace, replace(dump, buffers=buffers), exact=True)


def test_a_secondary_that_is_called_twice_is_compared_twice():
    twice = call("ExecuteCommands", commandBuffers=["inner", "inner"])
    trace = submitting("main", main=[twice], inner=[update(1, 1)], queue="graphics")
    report = pm4.check(trace, captured(trace, "navi21"), exact=True, strict=True)
    assert report.passed and [row.command.cmd for row in report.rows].count("vkCmdUpdateBuffer") == 2


def test_an_address_in_an_updates_data_is_held_to_the_others():
    def trace(offset):
        data = [5, {"address": "a", "offset": offset}, 6]
        return submitting("main", main=[call("UpdateBuffer", dstBuffer="a", data=data)])

    right, wrong = (bare(captured(trace(each), "navi21")) for each in (16, 32))
    assert not faults_in(trace(16), right, exact=True) and faults_in(trace(16), wrong, exact=True)


def test_on_gfx6_only_a_command_buffer_that_was_chained_ends_in_type_3_fillers():
    trace = submitting(
        "first one other", "other", "one", **{name: [update(1, 1)] for name in ("first", "one", "other")}
    )
    dump = bare(captured(trace, "pitcairn"))
    assert not faults_in(trace, dump, exact=True) and any(each.data.endswith(FILLER) for each in dump.buffers)
    padded = [replace(each, data=each.data.replace(words("80000000"), FILLER)) for each in dump.buffers]
    assert faults_in(trace, replace(dump, buffers=padded), exact=True)


@pytest.mark.parametrize(("count", "passes"), [(88, False), (89, True)])
def test_a_chain_may_come_once_less_than_8192_dwords_of_the_first_piece_are_left(count, passes):
    trace = submitting("main", main=[*[update(1)] * 48, update(2, count), update(3, 1)])
    packets = list(pm4.lower(trace, "navi21"))
    assert (not problems(trace, [*packets[:49], CHAIN, *packets[49:]])) == passes


def test_work_after_an_odd_number_of_fillers_is_found():
    trace = submitting("main", main=[*[update(1)] * 60, update(2, 8), update(3, 4)])
    packets = list(pm4.lower(trace, "navi21"))
    assert len(packets) == 62 + 4
    stray = pm4.encode("DMA_DATA dst_address=16 byte_count=4", gpu="navi21")
    (found,) = problems(trace, [*packets[:61], CHAIN, packets[61], FILLER, stray])
    assert "after all of the trace's commands" in found


def test_the_first_of_two_like_command_buffers_may_follow_any_packet():
    trace = submitting("main", "main", main=[update(1, 1)])
    assert problems(trace, [FLUSH, *pm4.lower(trace, "navi21")]) == []


NOP, SHORT_NOP = words("c0021000 0 0 0"), words("c0001000 0")


@pytest.mark.parametrize(
    ("before", "count"),
    [([FLUSH, FILLER], 2), ([FLUSH, SHORT_NOP], 2), ([FLUSH, NOP, FLUSH, FILLER], 1), ([FLUSH], 1)],
)
def test_an_empty_command_buffer_is_told_from_a_preambles_padding(before, count):
    trace = submitting(*["idle"] * count, idle=[])
    assert problems(trace, [*before, *pm4.lower(trace, "navi21"), FLUSH, NOP]) == []


def test_what_a_secondary_holds_does_not_hide_the_start_of_its_caller():
    body = [call("ExecuteCommands", commandBuffers=["inner"]), update(2, 1), update(3, 2)]
    trace = submitting("main", "main", queue="graphics", main=body, inner=[update(1, 3)])
    dump = bare(captured(trace, "navi21"))
    first = next(each for each in dump.buffers if _is_write(next(iter(pm4.decode(each.data, gpu="navi21")))))
    buffers = [replace(each, data=FLUSH + each.data) if each is first else each for each in dump.buffers]
    assert not faults_in(trace, replace(dump, buffers=buffers), exact=True)


@pytest.mark.parametrize("shift", range(1, 9))
def test_a_chain_may_come_with_any_padding_or_none(shift):
    trace = submitting("long", long=[update(1, shift), *(update(i) for i in range(82))])
    packets = as_run(trace)
    assert sum(each.name == "INDIRECT_BUFFER" for each in packets) == 1
    assert problems(trace, packets) == []
