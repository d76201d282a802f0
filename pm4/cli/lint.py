"""`pm4 lint`."""

from argparse import Namespace
from collections import Counter

from pm4.analysis.lint.lint import Linting
from pm4.cli import terminal
from pm4.cli.inputs import window_of
from pm4.render import records
from pm4.render.stream_text import about
from pm4.render.style import finding_line, preface
from pm4.support.text import counted


def run(options: Namespace) -> int:
    ignored = [code for codes in options.ignore for code in codes.split(",")]
    paint, counts = terminal.paint(), Counter[str]()
    with terminal.progress("linting") as progress:
        linting = Linting(
            options.gpu,
            options.queue,
            ignored,
            options.driver,
            window_of(options),
            dict(options.ib),
            options.spelling,
            progress,
        )
        for number, (stream, findings) in enumerate(linting.parts(options.input)):
            if number == 0 and options.json:
                terminal.show([records.header_line(stream.gpu, stream.assumptions)])
            elif number == 0:
                terminal.show(preface(paint, stream.gpu, about(stream), stream.assumptions))
            for finding in findings:
                counts[finding.severity] += 1
                line = (
                    records.line("finding", **records.finding_json(finding))
                    if options.json
                    else finding_line(paint, finding)
                )
                terminal.show([line])
    if not options.json:
        print(", ".join(counted(counts[severity], severity) for severity in ("error", "warning", "note")))
    return int(counts["error"] > 0)
