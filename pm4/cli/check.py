"""`pm4 check`."""

from argparse import Namespace

from pm4.analysis.check.check import check
from pm4.cli import terminal
from pm4.cli.inputs import kernel_launch, window_of
from pm4.dumps.reader import add_ibs, read_dump
from pm4.render.comparisons import check_json, check_text
from pm4.support import files
from pm4.support.errors import InputError


def run(options: Namespace) -> int:
    window, source = window_of(options), options.dump or options.trace
    if launch := kernel_launch(options.trace, options):
        if not options.dump:
            raise InputError("a kernel is checked against a dump, so give one after it; `pm4 capture` makes one")
        options.trace = launch
    elif source == "-" and options.trace == "-":
        source = options.trace = files.read(source)
    if options.ib or options.spelling:
        source = add_ibs(read_dump(source, spelling=options.spelling), dict(options.ib))
    with terminal.progress("checking") as progress:
        report = check(
            options.trace,
            source,
            gpu=options.gpu,
            queue=options.queue,
            exact=options.exact,
            facts=options.facts or not options.no_facts,
            strict=options.strict,
            driver=options.driver,
            window=window,
            progress=progress,
        )
    if options.json:
        terminal.show_json(check_json(report))
    else:
        terminal.show(check_text(terminal.paint(), report, options.verbose))
    return report.verdict.status
