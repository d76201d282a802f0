"""From the raw log of a run to the body of its capture: each IB gets its submit, its frame and its calls."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO, NamedTuple

import msgspec
from msgspec.structs import replace

from pm4.capture.driver_process import Replayed
from pm4.capture.placement import Placement, Recording, SubmittedIb
from pm4.capture.skipped_memory import SkippedMemory
from pm4.dumps.capture import records
from pm4.importers.calls.to_trace import command_buffers_of
from pm4.importers.calls.values import Args, items
from pm4.importers.layer import recording_name
from pm4.support import limits
from pm4.support.selection import Window

_MEMORY_KINDS = ("content", "memory", "arguments", "unreadable")
_COUNTED_CALLS = re.compile(
    rb'"name": ?"vk(?:Queue(?:Submit|Present)|Destroy(?:PipelineLayout|RenderPass|DescriptorSetLay|DescriptorUpd))'
)
_CALL = re.compile(rb'"name": ?"(?P<name>\w+)", ?"thread": ?(?P<thread>\d+)')
_MOST_PENDING = 256
_Line = tuple[int, str, bytes]  # Its offset in the log, its kind, and itself.


class _Pending(NamedTuple):
    """A command buffer that was submitted, and that no submission to the kernel has yet been seen to hold."""

    submit: int
    frame: int
    recording: Recording


@dataclass
class Tally:
    """What a raw log turned out to hold."""

    ibs: int = 0
    submissions: int = 0
    calls: int = 0
    submitted: int = 0  # Command buffers.
    unplaced: int = 0
    damaged_lines: int = 0
    ends_in_a_submit: bool = False
    has_seen_a_gpu: bool = False
    has_loaded_radv: bool = False


class Finishing:
    """With `replayed` the log is a replay's, whose trace stands for the calls. Its submits have these `frames`."""

    def __init__(
        self,
        log: IO[bytes],
        window: Window,
        replayed: Sequence[Replayed] | None = None,
        first_submit: int = 0,
        frames: Sequence[int] = (),
    ) -> None:
        self._log, self._window, self._replayed, self._frames = log, window, replayed, iter(frames)
        self._memory = SkippedMemory(log)
        self._recordings: dict[int, Recording] = {}
        self._unwritten: dict[int, bytes] = {}  # By handle: recordings that no submit in the window has needed yet.
        self._pending: dict[int, list[_Pending]] = defaultdict(list)  # By process.
        self._submit, self._frame, self._recording_count = first_submit, 0, 0
        self._latest = first_submit, 0  # The submit that the driver is at, and its frame.
        self.tally = Tally()

    def lines(self) -> Iterator[bytes]:
        submission: list[bytes] = []
        for offset, kind, line in self._without_unfinished_submit(self._records()):
            if kind in ("ib", "lost") and submission:
                submission.append(line)
                continue
            if submission:
                yield from self._submission(submission)
            submission = [line] if kind == "submission" else []
            if kind == "commands":
                yield from self._commands(line)
            elif kind == "call":
                yield from self._call(line)
            elif kind in _MEMORY_KINDS and not self._window.is_whole:
                yield from self._memory.filtered(kind, line, offset, self._is_in_window())
            elif kind != "submission":
                self.tally.has_seen_a_gpu |= kind == "device"
                self.tally.has_loaded_radv |= kind == "device" and b"libvulkan_radeon" in line
                yield line
        if submission:
            yield from self._submission(submission)
        self.tally.unplaced += sum(
            self._window.holds(submit, frame) for waiting in self._pending.values() for submit, frame, _ in waiting
        )

    def _records(self) -> Iterator[_Line]:
        """A process that is killed may leave half a line."""
        offset = self._log.seek(0)
        for line in iter(partial(self._log.readline, limits.LINE_BYTES), b""):
            start = line.rfind(b'{"kind":')
            kind = records.kind_of(line[start : start + 32]) if start >= 0 and line.endswith(b"}\n") else None
            self.tally.damaged_lines += kind is None or start > 0
            if kind:
                yield (
                    offset + start,
                    kind,
                    line[start:] if line.isascii() else line[start:].decode(errors="replace").encode(),
                )
            offset += len(line)

    def _without_unfinished_submit(self, found: Iterator[_Line]) -> Iterator[_Line]:
        """A submit is logged before the driver gets it, and a program that is stopped may end in between."""
        held: list[_Line] = []  # From a submit on, until something shows that it went through.
        thread = None
        for record in found:
            _, kind, line = record
            call = _CALL.search(line, 0, 160) if kind == "call" else None
            is_submit = call is not None and call["name"].startswith(b"vkQueueSubmit")
            if kind == "submission" or is_submit or (call and call["thread"] == thread):
                yield from held
                held = []
            if call and is_submit:
                thread = call["thread"]
            if held or is_submit:
                held.append(record)
            else:
                yield record
        if held and self.tally.submissions:
            _, _, submit = held[0]
            if any(map(command_buffers_of, _batches(records.parsed("call", submit)))):
                self.tally.ends_in_a_submit = True
                del held[0]
        yield from held

    def _is_in_window(self) -> bool:
        waiting = (pending for of_process in self._pending.values() for pending in of_process)
        return self._window.holds(*self._latest) or any(
            self._window.holds(submit, frame) for submit, frame, _ in waiting
        )

    def _commands(self, line: bytes) -> Iterator[bytes]:
        record: records.Commands = records.parsed("commands", line)
        self.tally.calls += len(record.names)
        self._recording_count += 1
        secondaries = self._secondaries(record) if "vkCmdExecuteCommands" in record.names else {}
        record.args = msgspec.Raw(b"[]")
        if self._replayed is None:
            record.name = recording_name(self._recording_count)
            line = b'%s,"name":"%s"}\n' % (line[:-2], record.name.encode())
        else:
            record.name, positions = self._replayed[self._recording_count - 1]
            record.positions = None if positions == list(range(len(positions))) else positions
            line = records.line_of(record)
        self._recordings[record.handle] = Recording(record, secondaries)
        if self._window.is_whole:
            yield line
        else:
            self._unwritten[record.handle] = line

    def _secondaries(self, record: records.Commands) -> dict[int, list[Recording]]:
        arguments = msgspec.json.decode(record.args, type=list[msgspec.Raw])
        calls = (i for i, name in enumerate(record.names) if name == "vkCmdExecuteCommands")
        handles = {i: items(msgspec.json.decode(arguments[i]), "pCommandBuffers") for i in calls}
        return {
            i: [self._recordings[handle] for handle in called if handle in self._recordings]
            for i, called in handles.items()
        }

    def _written(self, recording: Recording) -> Iterator[bytes]:
        if line := self._unwritten.pop(recording.record.handle, None):
            for secondary in chain.from_iterable(recording.secondaries.values()):
                yield from self._written(secondary)
            yield line

    def _call(self, line: bytes) -> Iterator[bytes]:
        self.tally.calls += 1
        is_past = self._window.is_past(self._submit, self._frame)
        if _COUNTED_CALLS.search(line, 0, 128):
            call: records.Call = records.parsed("call", line)
            if call.name.startswith("vkQueueSubmit"):
                for batch in _batches(call):
                    yield from self._batch(call.process, command_buffers_of(batch))
            elif call.name.startswith("vkQueuePresent"):
                self._frame += 1
            elif not is_past:  # The handle that goes may come back as another object's.
                for handle in list(self._unwritten):
                    yield from self._written(self._recordings[handle])
        if self._replayed is None and not is_past:
            yield line

    def _batch(self, process: int, handles: list[int]) -> Iterator[bytes]:
        self._frame = next(self._frames, self._frame)
        self._latest, self._submit = (self._submit, self._frame), self._submit + 1
        for recording in filter(None, map(self._recordings.get, handles)):
            self._pending[process].append(_Pending(*self._latest, recording))
            if self._window.holds(*self._latest):
                self.tally.submitted += 1
                yield from self._written(recording)

    def _submission(self, lines: list[bytes]) -> Iterator[bytes]:
        record: records.Submission = records.parsed("submission", lines[0])
        waiting = self._pending[record.process]
        ibs = {i: _submitted_ib(line) for i, line in enumerate(lines) if records.kind_of(line) == "ib"}
        placement = Placement(list(ibs.values()))
        placed, left = list[_Pending](), list[_Pending]()
        for pending in waiting:
            is_found = placement.place(pending.recording, pending.submit)
            (placed if is_found else left).append(pending)
        waiting[:] = left
        self.tally.unplaced += placement.lacks_secondaries + len(waiting[:-_MOST_PENDING])
        del waiting[:-_MOST_PENDING]
        places = [(submit, frame) for submit, frame, _ in placed] or [self._latest]
        if not any(self._window.holds(*place) for place in places):
            return
        self.tally.submissions += 1
        self.tally.ibs += len(ibs)
        has_vulkan = bool(self._recordings)
        yield records.line_of(replace(record, submit=places[0][0], frame=places[0][1])) if has_vulkan else lines[0]
        for i, line in enumerate(lines[1:], 1):
            yield line
            yield from map(records.line_of, ibs[i].placed if i in ibs else ())


def _batches(submit: records.Call) -> list[Args]:
    return items(msgspec.json.decode(submit.args), "pSubmits")


def _submitted_ib(line: bytes) -> SubmittedIb:
    record: records.Ib = records.parsed("ib", line)
    return SubmittedIb(records.dwords_of(record.dwords), record.depth)
