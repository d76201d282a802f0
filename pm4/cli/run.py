"""`pm4 run`."""

from argparse import Namespace

from pm4.capture import running
from pm4.cli import terminal
from pm4.cli.inputs import read_trace_or_kernel, trace_path
from pm4.render.run_result import run_json, run_text
from pm4.support.errors import InputError, suggestion
from pm4.support.text import counted
from pm4.trace.model import Trace


def _picture(given: str, trace: Trace) -> tuple[str, str]:
    name, has_name, path = given.partition("=")
    if not has_name and len(trace.images) != 1:
        raise InputError(f"--png needs IMAGE=FILE, since the trace has {counted(len(trace.images), 'image')}")
    return (name, path) if has_name else (next(iter(trace.images)), given)


def run(options: Namespace) -> int:
    trace = read_trace_or_kernel(trace_path(options), options)
    for note in trace.notes:
        terminal.say(note)
    for name in options.buffer:
        if name not in trace.buffers:
            raise InputError(f"the trace has no buffer {name!r}{suggestion(name, trace.buffers)}")
    pictures = [_picture(request, trace) for request in options.png]
    result = running.run(trace, options.device, images=[name for name, _ in pictures])
    for name, path in pictures:
        result.images[name].save_png(path)
        terminal.say(f"wrote {name} to {path}")
    if options.json:
        terminal.show_json(run_json(result, options.buffer))
    else:
        terminal.say(f"ran on {result.device}")
        terminal.show(run_text(result, options.buffer))
    return 0
