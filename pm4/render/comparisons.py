"""The reports of `pm4 check` and `pm4 diff`, as text and as JSON."""

from collections.abc import Iterator, Mapping

from pm4.analysis.check.report import Report
from pm4.analysis.diff.comparison import Comparison
from pm4.render.records import command_json, finding_json
from pm4.render.style import Paint, finding_line, preface, table
from pm4.support.text import counted, printable

_ROWS = 60
_FINDINGS = 20
_PLACES = 3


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
        findings = [each for each in report.findings if each.severity == severity]
        shown = findings if is_verbose else findings[:_FINDINGS]
        yield from (finding_line(paint, each) for each in shown)
        if len(shown) < len(findings):
            yield f"({counted(len(findings) - len(shown), f'more {severity}')}; --verbose shows all)\n"
    yield _last_line(paint, report)


def _not_verified(unverified: Mapping[str, int]) -> str:
    if not unverified:
        return "nothing is left unverified"
    return (
        f"not verified: {counted(len(unverified), 'thing')} in"
        f" {counted(sum(unverified.values()), 'place')}, listed above"
    )


def _last_line(paint: Paint, report: Report) -> str:
    agreed = f"{report.equal:,} of {report.compared:,} {report.unit} agree"
    if report.passed:
        return f"{paint('good', 'PASS')}: {agreed}; {_not_verified(report.unverified)}\n"
    errors = counted(sum(each.severity == "error" for each in report.findings), "error")
    return f"{paint('error', 'FAIL')}: {agreed if report.equal < report.compared else f'{errors}, listed above'}\n"


def check_json(report: Report) -> dict[str, object]:
    return {
        "gpu": report.gpu.name,
        "assumptions": report.assumptions,
        "passed": report.passed,
        "unit": report.unit,
        "equal": report.equal,
        "compared": report.compared,
        "unverified": [{"what": what, "places": count} for what, count in report.unverified.items()],
        "rows": [row._asdict() | {"command": command_json(row.command)} for row in report.rows],
        "findings": list(map(finding_json, report.findings)),
    }


def diff_text(paint: Paint, comparison: Comparison) -> Iterator[str]:
    a, b = comparison.counts
    yield from preface(
        paint, comparison.gpu, f"dispatches, draws and transfers: {a:,} in A, {b:,} in B", comparison.assumptions
    )
    for each in comparison.differences:
        label = paint("note", "note") if each.is_note else paint("error", "differs")
        places = [
            "; ".join(f"{side} {place}" for side, place in zip("AB", pair, strict=True) if place)
            for pair in each.places[:_PLACES]
        ]
        more = f" | and {len(each.places) - _PLACES:,} more" * (len(each.places) > _PLACES)
        yield f"{label}: {each.kind}: {printable(each.message)}\n    {paint('dim', ' | '.join(places) + more)}\n"
    yield from (finding_line(paint, each) for each in comparison.findings if each.severity != "note")
    for what, count in comparison.unverified.items():
        yield f"{paint('note', 'note')}: could not verify {what} ({counted(count, 'place')})\n"
    rest = f"; {_not_verified(comparison.unverified)}" if comparison.unverified else ""
    yield f"{paint('good', 'SAME in effect')}{rest}\n" if comparison.is_same else paint("error", "DIFFERENT") + "\n"


def diff_json(comparison: Comparison) -> dict[str, object]:
    return {
        "gpu": comparison.gpu.name,
        "assumptions": comparison.assumptions,
        "same": comparison.is_same,
        "unverified": [{"what": what, "places": count} for what, count in comparison.unverified.items()],
        "differences": [
            {"kind": each.kind, "message": each.message, "note": each.is_note, "places": each.places}
            for each in comparison.differences
        ],
        "findings": list(map(finding_json, comparison.findings)),
    }
