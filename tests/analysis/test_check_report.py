"""What `check` says besides its verdict: the rows, the codes, the places and the counts."""

import pytest

from pm4.lowering.lowered import Lowered
from tests.analysis.test_transfer_rules import (
    DMA_DONE,
    DRAW,
    EVENT,
    RESET,
    THEN_COPY,
    TIME,
    UPDATE,
    A,
    B,
    checked,
    copy,
    dma,
    fill,
    release,
    shader,
    trace_of,
    write,
)
from tests.helpers import codes, errors
from tools.wrong_trace import call

FLUSH = "EVENT_WRITE event_index=PARTIAL_FLUSH event_type=CS_PARTIAL_FLUSH\n"
UNKNOWN = call("DrawMeshTasksEXT")


def statuses(report):
    return [row.status for row in report.rows]


@pytest.mark.parametrize(
    ("command", "listing", "place", "detail"),
    [
        (fill(), dma(), "ib0+0", "a fill with 0x7 of 8 bytes, by DMA"),
        (fill(), dma(4) + dma(4, A + 4), "ib0+0..7", "a fill of 8 bytes, by DMA"),
        (UPDATE, write(7, 7), "ib0+0", "a write of 8 bytes, by the packet itself"),
        (fill(64), shader(4, A, 48, 7), "ib0+19", "a fill of 64 bytes, by a shader of the driver"),
        (TIME, release("GPU_CLOCK"), "ib0+0", "a write of the clock by RELEASE_MEM"),
        (fill(), dma(data=8), "ib0+0", "this should be a fill with 0x7 of 8 bytes, and the dump has a fill with 0x8"),
        (RESET, "NOP", "", "the dump lacks this reset of event e"),
        (TIME, "NOP", "", "the dump lacks this timestamp"),
    ],
    ids=range(8),
)
def test_a_row(command, listing, place, detail):
    (row,) = checked(trace_of(command), listing).rows
    assert row.place == place and row.detail.startswith(detail)


def test_a_barriers_row_has_the_packets_that_meet_it_and_the_others_are_counted():
    listing = dma() + DMA_DONE + FLUSH + DMA_DONE * 2 + shader(4, A, 48, 7)
    report = checked(trace_of(fill(), THEN_COPY, fill(64)), listing)
    assert report.rows[1][2:] == ("ib0+7", "wait for DMA")
    (note,) = (each for each in report.findings if each.code == "more-than-needed")
    assert note.severity == "note" and note.message.startswith("3 synchronising packets of the dump, 1 of them")


@pytest.mark.parametrize(
    ("commands", "listing", "code", "offset"),
    [
        ([fill()], dma(data=8), "mismatch", 0),
        ([fill(), copy()], dma(), "missing", None),
        ([fill(), THEN_COPY, fill(64)], dma() + shader(4, A, 48, 7), "missing", 26),
        ([fill()], dma() + dma(to=B), "extra-work", 7),
        ([], DMA_DONE + dma(to=EVENT), "extra-work", 7),
    ],
    ids=range(5),
)
def test_an_errors_code_and_place(commands, listing, code, offset):
    (found,) = errors(checked(trace_of(*commands), listing).findings)
    assert (found.code, found.buffer, found.offset) == (code, None if offset is None else "ib0", offset)


def test_wrong_work_says_nothing_of_where_its_buffer_is():
    trace = trace_of(fill(64), fill(), buffers={"a": {"size": 64}})
    assert statuses(checked(trace, shader(4, B, 48, 8) + dma())) == ["differs", "unverified"]


def test_what_is_not_verified_is_counted_by_its_places():
    report = checked(trace_of(TIME, TIME, TIME), release("GPU_CLOCK") * 3)
    (note,) = (each for each in report.findings if each.code == "unverified")
    assert (list(report.unverified.values()), note.severity) == ([3], "note") and note.message.endswith("(3 places)")


def test_a_note_is_given_once_and_only_a_dozen_of_a_kind():
    report = checked(trace_of(fill()), dma() + dma(to=EVENT) * 2)
    (note,) = (each for each in report.findings if each.code == "drivers-choice")
    assert (note.severity, note.offset) == ("note", 7)
    for i in range(20):
        report.note("many", f"note {i}")
    assert [each.message for each in report.findings if each.code == "many"] == [
        *(f"note {i}" for i in range(12)),
        "there are more notes of this kind",
    ]


def test_a_changed_command_is_not_paired_with_a_later_one_like_it():
    report = checked(trace_of(fill(), copy(), fill()), dma(data=9) + dma(source=B) + dma())
    assert statuses(report) == ["differs", "ok", "ok"]


@pytest.mark.parametrize(("count", "status"), [(63, "ok"), (64, "missing")])
def test_the_drivers_packets_that_may_stand_between_two_commands(count, status):
    assert statuses(checked(trace_of(fill()), dma(to=EVENT, source=EVENT + 32) * count + dma())) == [status]


def test_a_command_that_is_not_lowered_may_have_launched_anything():
    launches = (DRAW + shader(4, EVENT, 48, 7)) * 40
    report = checked(trace_of(fill(), UNKNOWN, THEN_COPY, copy()), dma() + launches + dma(source=B))
    assert statuses(report) == ["ok", "unverified", "ok"] and codes(errors(report.findings)) == ["not-lowered"]
    assert codes(errors(checked(trace_of(UNKNOWN), dma()).findings)) == ["not-lowered"]
    report = checked(trace_of(UNKNOWN, fill(), copy(), fill()), dma(data=9) + dma(source=B) + dma())
    assert statuses(report) == ["differs", "ok", "ok"]


def test_a_trace_with_no_commands_is_a_warning():
    (found,) = checked(trace_of(), "NOP").findings
    assert (found.severity, found.code) == ("warning", "nothing-checked")


def test_a_command_that_is_lowered_and_has_no_rule_fails(monkeypatch):
    monkeypatch.setattr(Lowered, "not_lowered", [])
    (found,) = errors(checked(trace_of(UNKNOWN), "NOP").findings)
    assert (found.code, found.command.position) == ("not-checked", 0) and "no rule" in found.message
