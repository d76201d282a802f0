"""`pm4 check`."""

from argparse import Namespace

from pm4.analysis.check.check import check
from pm4.cli import terminal
from pm4.cli.inputs import read_trace, window_of
from pm4.dumps.reader import add_ibs, read_dump
from pm4.render.comparisons import check_json, check_text


def run(options: Namespace) -> int:
    window = window_of(options)
    trace = read_trace(options.trace, window)
    dump = add_ibs(read_dump(options.dump or options.trace, spelling=options.spelling, window=window), dict(options.ib))
    facts = options.facts or not options.no_facts
    report = check(
        trace, dump, gpu=options.gpu, queue=options.queue, exact=options.exact, facts=facts, strict=options.strict
    )
    if options.json:
        terminal.show_json(check_json(report))
    else:
        terminal.show(check_text(terminal.paint(), report, options.verbose))
    return int(not report.passed)
