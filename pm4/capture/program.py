"""Running a program that is being recorded, to its end."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pm4.capture import supervisor
from pm4.support.errors import InputError


class Ending(NamedTuple):
    """How a program ended. `left` names the processes of its that went on running, and had loaded no driver."""

    status: int
    timed_out: bool
    left: list[str]


def ended(status: int) -> str:
    return f"was killed by {signal.Signals(-status).name}" if -32 < status < 0 else f"exited with status {status}"


def run_program(command: Sequence[str], variables: Mapping[str, str], timeout: float | None) -> Ending:
    """A program that hangs gets stopped from outside. It has to end first, so that what it has submitted is kept."""
    with ExitStack() as stack:
        job, report = (stack.enter_context(open(os.memfd_create("pm4"), "w+", encoding="utf-8")) for _ in range(2))
        json.dump({"command": list(command), "variables": dict(variables), "timeout": timeout}, job)
        job.seek(0)
        descriptors = job.fileno(), report.fileno()
        own = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, *map(str, descriptors)], pass_fds=descriptors, env=own
        )
        if threading.current_thread() is threading.main_thread():
            passed_on = {
                signal.SIGTERM: signal.SIGTERM,
                signal.SIGHUP: signal.SIGHUP,
                signal.SIGINT: supervisor.INTERRUPTED,
            }
            for number in passed_on:
                earlier = signal.signal(number, lambda got, _: process.send_signal(passed_on[signal.Signals(got)]))
                stack.callback(signal.signal, number, earlier)
        status = process.wait()
        report.seek(0)
        answer = json.loads(report.read() or "null") or {"error": f"the process that watched it {ended(status)}"}
    if "error" in answer:
        raise InputError(f"cannot run {command[0]}: {answer['error']}")
    return Ending(**answer)
