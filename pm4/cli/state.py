"""`pm4 state`."""

from argparse import Namespace

from pm4.analysis.common.sources import as_stream
from pm4.cli import terminal
from pm4.cli.inputs import read_either
from pm4.render.state import Selection, state_records, state_text


def run(options: Namespace) -> int:
    stream = as_stream(
        read_either(options.input, options), options.gpu, options.queue, dict(options.ib), options.driver
    )
    outcome, selection = terminal.ExitStatus(), Selection(options.all, options.changed, tuple(options.match))
    events = outcome.watch(stream.events(as_run=True))
    terminal.show(
        state_records(stream, events, selection)
        if options.json
        else state_text(terminal.paint(), stream, events, selection)
    )
    return outcome.status
