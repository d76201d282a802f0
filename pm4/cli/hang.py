"""`pm4 hang`."""

from argparse import Namespace

from pm4.analysis.hang.hang import hang
from pm4.cli import terminal
from pm4.dumps.reader import decode
from pm4.render.diagnosis import hang_json, hang_text
from pm4.support.findings import has_errors


def run(options: Namespace) -> int:
    found = hang(decode(options.dump, gpu=options.gpu, queue=options.queue, ibs=dict(options.ib)))
    if options.json:
        terminal.show_json(hang_json(found))
    else:
        terminal.show(hang_text(terminal.paint(), found))
    return int(has_errors(found.findings))
