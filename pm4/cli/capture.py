"""`pm4 capture`."""

import os
import signal
from argparse import Namespace
from contextlib import ExitStack

from pm4.capture.gfxreconstruct import layer_version
from pm4.capture.program import ended
from pm4.capture.session import Captured, record_program, record_trace
from pm4.cli import terminal
from pm4.cli.inputs import read_trace_or_kernel, trace_path, window_of
from pm4.support.errors import InputError
from pm4.support.text import counted


def _of_program(options: Namespace) -> Captured:
    if options.trace or options.example or options.global_size:
        raise InputError("give either a trace or, after `--`, a program")
    if options.execute:
        raise InputError("--execute is for a trace; without --gpu a program runs on this machine's GPU")
    if options.recording and os.path.realpath(options.recording) == os.path.realpath(options.output):
        raise InputError("--trace and -o need two different files")
    return record_program(
        options.program,
        options.output,
        options.gpu,
        options.recording,
        options.sdma,
        not options.no_facts,
        window_of(options),
        options.timeout,
    )


def _of_trace(options: Namespace) -> Captured:
    for flag, given in (("--sdma", options.sdma), ("--trace", options.recording), ("--timeout", options.timeout)):
        if given:
            raise InputError(f"{flag} is for a program, so give one after `--`")
    path = trace_path(options)
    return record_trace(
        read_trace_or_kernel(path, options), options.output, options.gpu, not options.no_facts, options.execute, path
    )


def run(options: Namespace) -> int:
    if options.output == "-":
        raise InputError("a capture is written as it happens, so -o needs a file")
    with ExitStack() as stack:
        for stop in (signal.SIGTERM, signal.SIGHUP):  # So that they unwind, and a half-written file goes.
            stack.callback(signal.signal, stop, signal.signal(stop, signal.default_int_handler))
        captured = _of_program(options) if options.program else _of_trace(options)
    tally, status = captured.tally, captured.status
    if options.json:
        counts = {"submissions": tally.submissions, "ibs": tally.ibs, "calls": tally.calls}
        notes = [{"code": note.code, "message": note.text} for note in captured.notes]
        terminal.show_json({"gpu": captured.gpu, "driver": captured.driver, **counts, "status": status, "notes": notes})
    calls = f", and {counted(tally.calls, 'Vulkan call')}," if tally.calls else ""
    terminal.say(
        f"wrote {counted(tally.ibs, 'IB')} of {counted(tally.submissions, 'submission')}{calls} to {options.output}"
    )
    for note in captured.notes:
        terminal.say(f"warning: {note.text}")
    if status:
        terminal.say(f"{options.program[0]} {ended(status)}; what it had submitted is kept")
    if options.recording and status < 0:
        terminal.say(
            f"GFXReconstruct's layer knows Vulkan {layer_version()}, and a newer extension can crash it;"
            " the capture has the calls without --trace too"
        )
    elif options.recording and not os.path.exists(options.recording):
        terminal.say(f"the program made no Vulkan calls, so there is no {options.recording}")
    return int(status != 0)
