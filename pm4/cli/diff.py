"""`pm4 diff`."""

from argparse import Namespace

from pm4.analysis.diff.diff import diff
from pm4.cli import terminal
from pm4.cli.inputs import read_either
from pm4.dumps.reader import add_ibs
from pm4.render.comparisons import diff_json, diff_text
from pm4.stream.dump import Dump


def run(options: Namespace) -> int:
    a, b = (
        add_ibs(side, dict(options.ib)) if isinstance(side, Dump) else side
        for side in (read_either(path, options) for path in (options.a, options.b))
    )
    comparison = diff(a, b, gpu=options.gpu, queue=options.queue)
    if options.json:
        terminal.show_json(diff_json(comparison))
    else:
        terminal.show(diff_text(terminal.paint(), comparison))
    return int(not comparison.is_same)
