"""What `check` says besides its verdict: the rows, the codes, the places and the counts."""

from tests.analysis.check.listings import (
    EVENT,
    B,
    checked,
    copy,
    dma,
    fill,
    trace_of,
)


def statuses(report):
    return [row.status for row in report.rows]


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


def test_a_trace_with_no_commands_is_a_warning():
    (found,) = checked(trace_of(), "NOP").findings
    assert (found.severity, found.code) == ("warning", "nothing-checked")
