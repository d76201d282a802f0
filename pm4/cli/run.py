"""`pm4 run`."""

from argparse import Namespace

from pm4.capture import session
from pm4.cli import terminal
from pm4.cli.inputs import read_trace, trace_path
from pm4.render.run_result import run_json, run_text
from pm4.support.errors import InputError, suggestion


def run(options: Namespace) -> int:
    trace = read_trace(trace_path(options))
    for name in options.buffer:
        if name not in trace.buffers:
            raise InputError(f"the trace has no buffer {name!r}{suggestion(name, trace.buffers)}")
    result = session.run(trace, options.device)
    if options.json:
        terminal.show_json(run_json(result, options.buffer))
    else:
        terminal.say(f"ran on {result.device}")
        terminal.show(run_text(result, options.buffer))
    return 0
