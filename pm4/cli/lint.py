"""`pm4 lint`."""

from argparse import Namespace
from collections import Counter

from pm4.analysis.common.sources import as_stream
from pm4.analysis.lint.lint import findings_of
from pm4.cli import terminal
from pm4.cli.inputs import read_either
from pm4.render import records
from pm4.render.stream_text import about
from pm4.render.style import finding_line, preface
from pm4.support.text import counted


def run(options: Namespace) -> int:
    read = read_either(options.input, options)
    stream, paint = as_stream(read, options.gpu, options.queue, dict(options.ib)), terminal.paint()
    findings = findings_of(read, stream, [code for each in options.ignore for code in each.split(",")])
    terminal.show(
        [records.header_line(stream.gpu, stream.assumptions)]
        if options.json
        else preface(paint, stream.gpu, about(stream), stream.assumptions)
    )
    counts: Counter[str] = Counter()
    for finding in findings:
        counts[finding.severity] += 1
        terminal.show(
            [records.line("finding", **records.finding_json(finding)) if options.json else finding_line(paint, finding)]
        )
    if not options.json:
        print(", ".join(counted(counts[severity], severity) for severity in ("error", "warning", "note")))
    return int(counts["error"] > 0)
