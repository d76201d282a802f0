"""Giving a job to a Vulkan driver in a process of its own, so that its environment and its crashes stay there."""

import os
import subprocess
import sys
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from pm4.capture.program import ended
from pm4.radv.facts import Extent
from pm4.support.errors import DriverError
from pm4.trace.model import Trace


class Repeat(msgspec.Struct):
    """Asks for a probe to be run again, with each of `others` in the place of one pipeline or image."""

    first: str
    others: list[str]
    is_of_images: bool = False

    def without(self, names: Container[str]) -> "Repeat":
        """Less those of these images that need no probe of their own."""
        kept = [name for name in self.others if not (self.is_of_images and name in names)]
        return Repeat(self.first, kept, self.is_of_images)


class Job(msgspec.Struct):
    """`trace` is JSON. Without one, the device is only found. `device` is a part of its name."""

    trace: str | None = None
    device: str | None = None
    reads_back: bool = False
    probes: list[str] = []  # The command buffers to submit after the trace's own.
    repeats: dict[str, Repeat] = {}  # By probe.
    probe_log: str = ""
    gpu: str = ""  # The chip that the descriptors are for.
    statistics: list[str] = []  # The compute pipelines to ask about.
    views: list[str] = []  # The image views whose descriptors are wanted.


class Replayed(NamedTuple):
    """A command buffer as a replay recorded it. `positions` has the place in the trace of each call."""

    name: str
    positions: list[int]


class Outcome(msgspec.Struct):
    """What the driver's process reports back."""

    device: str = ""
    driver: str = ""
    error: str = ""
    addresses: dict[str, int] = {}
    images: dict[str, Extent] = {}
    statistics: dict[str, dict[str, int]] = {}
    descriptors: list[tuple[str, bool, str]] = []  # The view, whether it is for storage, and in hex for address 0.
    twins: dict[str, str] = {}  # The images for which no probe was repeated, each with an earlier one of its layout.
    contents: dict[str, bytes] = {}
    recordings: list[Replayed] = []  # In the order in which they ended.


def run_job(job: Job, variables: Mapping[str, str]) -> Outcome:
    home = str(Path(__file__).parents[2])
    search_path = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), home]))
    with open(os.memfd_create("pm4"), "rb") as answer:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "pm4.capture.child", str(answer.fileno())],
            env={**variables, "PYTHONPATH": search_path},
            input=msgspec.msgpack.encode(job),
            capture_output=True,
            pass_fds=[answer.fileno()],
        )
        answer.seek(0)
        data = answer.read()
    if not data:
        last_words = (child.stderr.decode(errors="replace").strip().splitlines() or ["it said nothing"])[-1]
        raise DriverError(f"the Vulkan driver's process {ended(child.returncode)}: {last_words}")
    outcome = msgspec.msgpack.decode(data, type=Outcome)
    if outcome.error:
        raise DriverError(outcome.error)
    return outcome


def trace_text(trace: Trace) -> str:
    return trace.to_json().encode(errors="backslashreplace").decode()
