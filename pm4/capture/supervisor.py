"""The process between pm4 and a recorded program, which sees to it that nothing is left running.

It adopts the program's orphans, waits for those that use the GPU, passes signals on, and gives a machine without
a screen an X server. It reads its job from the descriptor in its first argument, and writes its report to the second.
It is run as a file, with nothing of pm4 imported.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

INTERRUPTED = signal.SIGUSR1  # By this pm4 tells that it got a SIGINT, which the program may or may not have got too.
_SIGNALS = {signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, INTERRUPTED}
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_SECONDS_TO_END = 5  # After a signal, before a process is killed.
_SECONDS_TO_START = 3  # For a process that a launcher left behind to load the driver.


def end_with_parent(number: int = signal.SIGKILL) -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(number), 0, 0, 0)


def _unblock() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _read(path: str) -> str:
    """A file of a process, which may have gone."""
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def _descendants(but: int | None) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if fields and fields[0] != "Z" and pid != but:
            children.setdefault(int(fields[1]), []).append(pid)
    found = children.get(os.getpid(), [])
    for pid in found:
        found += children.get(pid, [])
    return found


def _start_display(variables: dict[str, str]) -> "subprocess.Popen[str] | None":
    if variables.get("DISPLAY") or variables.get("WAYLAND_DISPLAY") or not shutil.which("Xvfb"):
        return None

    def prepare() -> None:
        _unblock()
        end_with_parent(signal.SIGTERM)

    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-extension", "GLX"]
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(command, **pipes, text=True, start_new_session=True, preexec_fn=prepare)
    if server.stdout and (number := server.stdout.readline().strip()):
        variables["DISPLAY"] = f":{number}"
    return server


class _Watch:
    """Waits for a program and for what it starts."""

    def __init__(self, program: int, server: int | None, timeout: float | None) -> None:
        self._program, self._server = program, server
        self._stop_at = time.monotonic() + timeout if timeout else None
        self._kill_at: float | None = None
        self._last_needed = self._last_interrupt = 0.0
        self.report: dict[str, Any] = {"status": None, "timed_out": False, "left": []}

    def run(self) -> None:
        while not self._is_over():
            if received := signal.sigtimedwait(_SIGNALS, 0.1):
                self._take(received.si_signo)
            if self._stop_at and time.monotonic() > self._stop_at:
                self._stop_at, self.report["timed_out"] = None, True
                self._take(signal.SIGTERM)
            if self._kill_at and time.monotonic() > self._kill_at:
                self._send(signal.SIGKILL)

    def _take(self, number: int) -> None:
        if number == signal.SIGCHLD:
            return
        now = time.monotonic()
        self._kill_at = self._kill_at or now + _SECONDS_TO_END
        if number == signal.SIGINT:  # It is the terminal's, which the program has got too.
            self._last_interrupt = now
        elif number != INTERRUPTED:
            self._send(number)
        elif now - self._last_interrupt > 1:
            self._send(signal.SIGINT)

    def _send(self, number: int) -> None:
        for pid in _descendants(self._server):
            with suppress(OSError):
                os.kill(pid, number)

    def _is_over(self) -> bool:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._program:
                    self.report["status"], self._last_needed = os.waitstatus_to_exitcode(ended[1]), time.monotonic()
        if self.report["status"] is None:
            return False
        left = _descendants(self._server)
        if left and (self._kill_at or any("libdrm_amdgpu" in _read(f"/proc/{pid}/maps") for pid in left)):
            self._last_needed = time.monotonic()
        if left and time.monotonic() - self._last_needed < _SECONDS_TO_START:
            return False
        self.report["left"] = [_read(f"/proc/{pid}/comm").strip() for pid in left]
        return True


def _supervise(job: dict[str, Any]) -> dict[str, Any]:
    server = _start_display(job["variables"])
    try:
        try:
            program = subprocess.Popen(job["command"], env=job["variables"], close_fds=False, preexec_fn=_unblock)
        except OSError as error:
            return {"error": error.strerror}
        watch = _Watch(program.pid, server.pid if server else None, job["timeout"])
        watch.run()
        return watch.report
    finally:
        if server:
            server.terminate()
            server.wait()


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    end_with_parent(signal.SIGTERM)
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with open(int(sys.argv[1]), encoding="utf-8") as given:
        job = json.load(given)
    os.set_inheritable(int(sys.argv[2]), False)
    report = _supervise(job)
    with suppress(OSError), open(int(sys.argv[2]), "w", encoding="utf-8") as answer:
        json.dump(report, answer)


if __name__ == "__main__":
    main()
