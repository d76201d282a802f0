"""The reports of `pm4 check` and `pm4 diff`, as text and as JSON."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, zip_longest

from pm4.analysis.check.report import Report
from pm4.analysis.compare.differences import Unverified, Verdict
from pm4.analysis.diff.by_call import CallChange
from pm4.analysis.diff.comparison import Comparison
from pm4.render.records import command_json, finding_json
from pm4.render.style import Paint, finding_line, preface, table
from pm4.support.text import counted, listed, printable

_ROWS = 60
_FINDINGS = 20
_PLACES = 3
_EFFECTS = {
    "result": "Differences that change the result",
    "unsure": "Differences that may change the result",
    "speed": "Differences that change only speed",
    "compiler": "The compiler's choices, and the layout of images",
}
_ASIDE = {
    Unverified.NO_MEMORY: "memory that the dump lacks",
    Unverified.PART_OF_MEMORY: "memory that the dump lacks",
    Unverified.NO_PREAMBLE: "the preambles",
    Unverified.OPEN_ADDRESSES: "addresses that the trace leaves open",
    Unverified.COMPILER: "the compiler's choices",
    Unverified.CODE_WAIVED: "the shaders' code",
}


def check_text(paint: Paint, report: Report, is_verbose: bool = False) -> Iterator[str]:
    """A long table keeps to the rows that are not in order, unless `is_verbose`."""
    yield from preface(
        paint, report.gpu, "packet by packet" if report.unit == "packets" else "by effect", report.assumptions
    )
    rows = (
        report.rows
        if is_verbose or len(report.rows) <= _ROWS
        else sorted((row for row in report.rows if row.status != "ok"), key=lambda row: row.status == "unverified")[
            :_ROWS
        ]
    )
    if rows:
        yield "\n"
        yield from table(paint, ("command", "result", "packets", ""), ((str(row.command), *row[1:]) for row in rows))
    if len(rows) < len(report.rows):
        yield f"({counted(len(report.rows) - len(rows), 'row')} not shown; --verbose shows all)\n"
    yield "\n"
    for severity in ("error", "warning", "note"):
        findings = [finding for finding in report.findings if finding.severity == severity]
        shown = findings if is_verbose else findings[:_FINDINGS]
        yield from (finding_line(paint, finding) for finding in shown)
        if len(shown) < len(findings):
            yield f"({counted(len(findings) - len(shown), f'more {severity}')}; --verbose shows all)\n"
    yield _last_line(paint, report)


def _kind_of_pass(not_compared: Collection[Unverified]) -> str:
    """What a PASS does not cover."""
    aside = dict.fromkeys(_ASIDE.get(what, "what is listed above") for what in not_compared)
    return f"not compared: {', '.join(aside)}" if aside else "all was compared"


def _last_line(paint: Paint, report: Report) -> str:
    agreed = f"{report.equal:,} of {report.compared:,} {report.unit} agree"
    if report.verdict is Verdict.PASS:
        return f"{paint('good', 'PASS')}: {agreed}; {_kind_of_pass(report.not_compared)}\n"
    if report.verdict is Verdict.INCONCLUSIVE:
        return (
            f"{paint('warning', 'INCONCLUSIVE')}: nothing is known to differ, but {_left_open(report.not_compared)}\n"
        )
    errors = counted(sum(finding.severity == "error" for finding in report.findings), "error")
    return f"{paint('error', 'FAIL')}: {agreed if report.equal < report.compared else f'{errors}, listed above'}\n"


def _left_open(not_compared: Collection[Unverified]) -> str:
    return f"pm4 could not judge {'; '.join(what.what for what in not_compared if what.remedy)}"


def check_json(report: Report) -> dict[str, object]:
    return {
        "gpu": report.gpu.name,
        "assumptions": report.assumptions,
        "verdict": report.verdict,
        "passed": report.passed,
        "unit": report.unit,
        "equal": report.equal,
        "compared": report.compared,
        "unverified": [{"what": what, "places": count} for what, count in report.unverified.items()],
        "rows": [row._asdict() | {"command": command_json(row.command)} for row in report.rows],
        "findings": list(map(finding_json, report.findings)),
    }


def _call_changes_text(paint: Paint, changes: Sequence[CallChange]) -> Iterator[str]:
    yield f"\n{paint('bold', 'What each call writes: - only in A, + only in B')}\n"
    for change in changes:
        more = f", and {counted(change.count - 1, 'like call')}" if change.count > 1 else ""
        same = "" if change.only_a or change.only_b else "; the same registers, in other packets or another order"
        yield f"{printable(str(change.call))}{more}: {change.dwords[0]} dwords in A, {change.dwords[1]} in B{same}\n"
        for sign, written in (("-", change.only_a), ("+", change.only_b)):
            for why, entries in groupby(written.items(), key=lambda entry: entry[1]):
                yield f"  {sign} {listed([name for name, _ in entries], 4)}  {paint('dim', f'# {printable(why)}')}\n"


def diff_text(paint: Paint, comparison: Comparison) -> Iterator[str]:
    a, b = comparison.counts
    yield from preface(
        paint, comparison.gpu, f"dispatches, draws and transfers: {a:,} in A, {b:,} in B", comparison.assumptions
    )
    if comparison.call_changes:
        yield from _call_changes_text(paint, comparison.call_changes)
    for effect, title in _EFFECTS.items():
        differences = [difference for difference in comparison.differences if difference.effect == effect]
        if differences:
            yield f"\n{paint('bold', title)}\n"
        for difference in differences:
            label = paint("note", "note") if difference.is_note else paint("error", "differs")
            places = [
                "; ".join(f"{side} {place}" for side, place in zip("AB", pair, strict=True) if place)
                for pair in difference.places[:_PLACES]
            ]
            places = [
                f"{call}: {place}" if call else place for place, call in zip_longest(places, difference.calls[:_PLACES])
            ]
            if difference.count > _PLACES:
                places.append(f"and {difference.count - _PLACES:,} more")
            yield (
                f"{label}: {difference.kind}: {printable(difference.message)}\n   "
                f" {paint('dim', printable(' | '.join(places)))}\n"
            )
    yield from (finding_line(paint, finding) for finding in comparison.findings if finding.severity != "note")
    for what, count in comparison.not_compared.items():
        remedy = f"; to settle it: {what.remedy.format(facts='use captures with facts')}" if what.remedy else ""
        yield f"{paint('note', 'note')}: could not verify {what.what} ({counted(count, 'place')}){remedy}\n"
    if comparison.verdict is Verdict.PASS:
        yield f"{paint('good', 'SAME in effect')}; {_kind_of_pass(comparison.not_compared)}\n"
    elif comparison.verdict is Verdict.INCONCLUSIVE:
        yield (
            f"{paint('warning', 'INCONCLUSIVE')}: nothing is known to change the result, but"
            f" {_left_open(comparison.not_compared)}\n"
        )
    else:
        yield paint("error", "DIFFERENT") + "\n"


def diff_json(comparison: Comparison) -> dict[str, object]:
    return {
        "gpu": comparison.gpu.name,
        "assumptions": comparison.assumptions,
        "verdict": comparison.verdict,
        "same": comparison.is_same,
        "unverified": [{"what": what, "places": count} for what, count in comparison.unverified.items()],
        "differences": [
            {
                "kind": difference.kind,
                "effect": difference.effect,
                "calls": list(map(command_json, difference.calls)),
                "message": difference.message,
                "note": difference.is_note,
                "places": difference.places,
            }
            for difference in comparison.differences
        ],
        "call_changes": [vars(change) | {"call": command_json(change.call)} for change in comparison.call_changes],
        "findings": list(map(finding_json, comparison.findings)),
    }
