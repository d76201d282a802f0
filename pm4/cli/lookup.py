"""`pm4 lookup`."""

from argparse import Namespace

from pm4.analysis.lookup import lookup
from pm4.cli import terminal
from pm4.render.lookup import entry_json, lookup_text


def run(options: Namespace) -> int:
    entries = lookup(options.what, options.value, gpu=options.gpu, queue=options.queue)
    if options.json:
        terminal.show_json({"entries": list(map(entry_json, entries))})
    else:
        terminal.show(lookup_text(terminal.paint(), entries))
    return 0
