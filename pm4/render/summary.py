"""`decode --summary` as text and as JSON."""

from collections.abc import Iterator

from pm4.analysis.summary import Summary
from pm4.render.style import Paint, finding_line, table

_WORST = 5


def summary_json(summary: Summary) -> dict[str, object]:
    return {
        "packets": summary.packets.total(),
        "dwords": summary.dwords.total(),
        "by_name": {
            name: {"packets": summary.packets[name], "dwords": size} for name, size in summary.dwords.most_common()
        },
        "dispatches": summary.dispatches,
        "draws": summary.draws,
        "barriers": summary.barriers,
        "register_writes": summary.register_writes,
        "redundant_register_writes": summary.redundant_writes.total(),
        "context_rolls": summary.context_rolls,
    }


def summary_text(paint: Paint, summary: Summary) -> Iterator[str]:
    total = summary.dwords.total()
    rows = [(name, summary.packets[name], size, f"{size / total:6.1%}") for name, size in summary.dwords.most_common()]
    yield "\n"
    yield from table(
        paint, ("packet", "count", "dwords", " share"), [*rows, ("all", summary.packets.total(), total, "")]
    )
    yield "\n"
    for name, count in list(summary_json(summary).items())[3:]:
        yield f"{name.replace('_', ' '):26} {count:,}\n"
    if worst := summary.redundant_writes.most_common(_WORST):
        yield f"most often redundant: {', '.join(f'{name} x {count:,}' for name, count in worst)}\n"
    yield from (finding_line(paint, finding) for finding in summary.findings)
