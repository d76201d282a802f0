"""`pm4 run`."""

import math
from argparse import Namespace

from pm4.capture import session
from pm4.cli import terminal
from pm4.cli.inputs import read_trace, trace_path
from pm4.support.errors import InputError, suggestion
from pm4.support.text import printable

_FIRST, _LAST = 8, 2


def _shown(values: list[int | float], is_whole: bool) -> str:
    is_cut = not is_whole and len(values) > _FIRST + _LAST
    kept = [*values[:_FIRST], "...", *values[-_LAST:]] if is_cut else values
    return " ".join(f"{value:.9g}" if isinstance(value, float) else str(value) for value in kept)


def run(options: Namespace) -> int:
    trace = read_trace(trace_path(options))
    for name in options.buffer:
        if name not in trace.buffers:
            raise InputError(f"the trace has no buffer {name!r}{suggestion(name, trace.buffers)}")
    result = session.run(trace, options.device)
    values = {name: result.values(name) for name in options.buffer or result.buffers}
    if options.json:
        # JSON has no infinities and no NaN, so those are strings.
        buffers = {
            name: {"type": result.types[name], "values": [each if math.isfinite(each) else str(each) for each in row]}
            for name, row in values.items()
        }
        terminal.show_json({"device": result.device, "buffers": buffers})
    else:
        terminal.say(f"ran on {result.device}")
        terminal.show(
            f"{printable(name)} ({len(row):,} x {result.types[name]}): {_shown(row, bool(options.buffer))}\n"
            for name, row in values.items()
        )
    return 0
