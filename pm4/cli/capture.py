"""`pm4 capture`."""

import os
from argparse import Namespace

from pm4.capture.call_recording import layer_version
from pm4.capture.session import capture_program, capture_trace, ended
from pm4.cli import terminal
from pm4.cli.inputs import read_trace, refuse_overwriting, trace_path
from pm4.dumps.reader import read_dump
from pm4.support.errors import InputError
from pm4.support.text import counted


def run(options: Namespace) -> int:
    if options.output == "-":
        raise InputError("a capture is written as it happens, so -o needs a file")
    status = 0
    if options.program:
        if options.trace or options.example:
            raise InputError("give either a trace or, after `--`, a program")
        if options.recording and os.path.abspath(options.recording) == os.path.abspath(options.output):
            raise InputError("--trace and -o need two different files")
        status = capture_program(
            options.program, options.output, options.gpu, trace=options.recording, sdma=options.sdma
        )
    elif options.recording or options.sdma:
        raise InputError(f"{'--sdma is for' if options.sdma else '--trace records'} a program, so give one after `--`")
    else:
        path = trace_path(options)
        refuse_overwriting([path], [options.output])
        capture_trace(read_trace(path), options.output, options.gpu, facts=not options.no_facts)
    dump = read_dump(options.output)
    submissions = len({buffer.submission for buffer in dump.buffers})
    if options.json:
        terminal.show_json(
            {
                "gpu": dump.gpu and dump.gpu.name,
                "driver": dump.driver,
                "submissions": submissions,
                "ibs": len(dump.buffers),
                "status": status,
            }
        )
    terminal.say(
        f"wrote {counted(len(dump.buffers), 'IB')} of {counted(submissions, 'submission')} to {options.output}"
    )
    for finding in dump.findings:
        terminal.say(f"{finding.severity}: {finding.message}")
    if status:
        terminal.say(f"{options.program[0]} {ended(status)}; what it had submitted is kept")
    if options.recording and status < 0:
        terminal.say(
            f"the recording layer knows Vulkan {layer_version()}, and can crash a program that uses a newer extension;"
            " if the program runs without --trace, a later GFXReconstruct may help"
        )
    elif options.recording and not os.path.exists(options.recording):
        terminal.say(f"the program made no Vulkan calls, so there is no {options.recording}")
    return int(status != 0)
