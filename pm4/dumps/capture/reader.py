"""Reading a capture's packets and memory, one submission at a time."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from pm4.dumps import rings
from pm4.dumps.capture import records
from pm4.dumps.capture.lines import CaptureLines
from pm4.hardware.device_sizes import sizes_in
from pm4.hardware.families import gpu_of_family
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, find_gpu, is_same_chip
from pm4.radv.stored_facts import read_facts, upgraded_identity
from pm4.stream.calls import CallSpan
from pm4.stream.dump import Dump, DumpBuffer, Ring, whole_ring
from pm4.stream.memory import (
    CHUNK_BYTES,
    CapturedMemory,
    CapturedProcess,
    KnownShader,
    MemoryRegion,
    NamedRange,
    RegionMemory,
    Slot,
)
from pm4.support import dwords, limits
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.errors import InputError, LimitError
from pm4.support.selection import WHOLE_RUN, Window
from pm4.support.text import counted

_LARGEST_SLOT = 1 << 14
_SUBMISSIONS_IN_FLIGHT = 4  # Threads may finish their submissions in another order than they began them.
_KINDS = (records.RECORDS.keys() | {"facts", "replay"}) - {"call", "trace"}


def _slots(given: list[Any]) -> tuple[Slot, ...]:
    return tuple(
        Slot(int(at), kind, min(max(int(size), 1), _LARGEST_SLOT), str(label), _slots(inner))
        for at, kind, size, label, inner in given
    )


class CaptureReader:
    """`head` has all that the capture says besides its buffers, as far as it has been read."""

    def __init__(self, capture: CaptureLines) -> None:
        self.head = Dump("capture", [])
        self._capture = capture
        self._processes: dict[int, CapturedProcess] = defaultdict(CapturedProcess)
        self._devices: dict[tuple[int, int | None], Gpu] = {}  # By process and file descriptor.
        self._recordings: dict[str, records.Commands] = {}
        self._named: dict[int, str] = {}  # The latest recording of each command buffer.
        self._regions: list[MemoryRegion] = []
        self._submission: records.Submission | None = None
        self._key: tuple[int, int] | None = None
        self._buffers: list[DumpBuffer] = []
        self._count = self._submissions = self._unreadable = 0
        self._header_driver: str | None = None
        self._library: str | None = None  # The driver's, as the tap found it loaded.

    def submissions(self) -> Iterator[list[DumpBuffer]]:
        """The buffers of each submission."""
        for number, record in self._capture.records(_KINDS, partial(self.head.warn, "cut-short")):
            key = self._key
            if isinstance(record, records.Submission) or (
                isinstance(record, records.Ib) and record.submission is not None
            ):
                key = record.process, record.submission or 0
            if key != self._key:
                if self._buffers:
                    yield self._buffers

                self._submissions += self._key is not None
                self._key, self._buffers, self._submission = key, [], None
            try:
                self._take(record)
            except InputError as error:
                raise self._capture.refuse(number, error) from None
            except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
                raise self._capture.refuse(number, f"this is not a record of a capture ({error})") from None
        if self._buffers:
            yield self._buffers
        if self._unreadable:
            places = counted(self._unreadable, "place")
            self.head.note("unreadable", f"the CPU could not read the memory that the packets point at in {places}")

    def forget_before(self, buffer: DumpBuffer) -> None:
        """Let go of the memory that only submissions before this buffer's need."""
        if isinstance(buffer.memory, CapturedMemory):
            buffer.memory.process.forget_before(buffer.memory.submission - _SUBMISSIONS_IN_FLIGHT)

    def _take(self, record: object) -> None:
        head = self.head
        match record:
            case records.Header():
                if record.version != records.VERSION:
                    raise InputError(
                        f"this is a capture of version {record.version}; this pm4 reads version {records.VERSION}"
                    )
                head.gpu = find_gpu(record.gpu) if record.gpu else None
                head.driver, head.has_calls = record.driver or None, record.calls
                self._header_driver = head.driver
            case records.Note():
                head.warn(record.code, record.text)
            case records.Device():
                self._take_device(record)
            case dict():
                self._take_facts(record)
            case records.Shader():
                pointers = {register: _slots(slots) for register, slots in record.pointers.items()}
                shader = KnownShader(
                    record.name, upgraded_identity(record.identity), pointers, record.code, record.values
                )
                if record.address:
                    head.shaders[int(record.address, 16)] = shader
                else:
                    head.shaders_by_code.setdefault(record.code, shader)
            case records.Commands():
                self._recordings.pop(self._named.get(record.handle, ""), None)
                self._named[record.handle], record.args = record.name, msgspec.Raw()
                self._recordings[record.name] = record
            case records.Placed():
                self._place(record)
            case records.Submission():
                self._submission = record
                if record.error:
                    why = os.strerror(record.error)
                    head.warn(
                        "refused", f"the kernel refused submission {self._submissions} ({why}), so its IBs never ran"
                    )
            case records.Lost():
                head.warn("cut-short", f"the tap could not read the IB at {record.address}")
            case records.Unreadable():
                self._unreadable += 1
            case records.Ring():
                data = records.dwords_of(record.dwords)
                size = len(data) // 4
                ring = Ring(record.rptr % max(size, 1), record.wptr % max(size, 1), size)
                self._buffers.append(whole_ring(record.name, data, ring, Queue(record.queue)))
                self._count += 1
            case records.Ib() if record.queue not in tuple(Queue):
                rings.skip(head, f"an IB of the {record.queue} queue", record.queue)
            case records.Ib():
                self._take_ib(record)
            case records.Region():
                self._regions.append(
                    MemoryRegion(record.name, int(record.address, 16), records.dwords_of(record.words), record.bytes)
                )
            case records.Map() | records.Content() | records.Memory() | records.Arguments():
                self._take_memory(self._processes[record.process], record)

    def _take_device(self, record: records.Device) -> None:
        head = self.head
        self._library = self._library or record.library
        # Release 1.1 named the installed RADV in the header, whether or not the program had loaded it.
        has_no_vulkan = self._library == "" and not (head.has_calls or head.facts)
        head.driver = None if has_no_vulkan else self._header_driver or self._library or None
        if gpu := gpu_of_family(record.family, record.revision):
            self._devices[record.process, record.fd] = gpu
            if head.facts and not head.facts.device_sizes and is_same_chip(head.facts.gpu or gpu.name, gpu):
                info = dwords.unpack(records.dwords_of(record.info))
                head.facts.device_sizes = sizes_in(info, gpu.generation, record.mec_firmware)
            if gpu not in head.gpu_candidates and (head.gpu is None or head.gpu_candidates):
                head.gpu_candidates.append(gpu)
                head.gpu = gpu if len(head.gpu_candidates) == 1 else None

    def _take_facts(self, record: dict[str, Any]) -> None:
        head, sizes = self.head, record.get("sizes", {})
        head.facts = read_facts(record, head.driver or "")
        head.named_ranges = [
            NamedRange(address & ADDRESS_MASK, int(sizes.get(name, 1)), name)
            for name, address in head.facts.buffer_addresses.items()
        ]
        if skipped := ", ".join(f"{cmd} x {count}" for cmd, count in record.get("skipped", {}).items()):
            head.warn("not-replayed", f"these could not be replayed, so they were left out: {skipped}")

    def _take_ib(self, record: records.Ib) -> None:
        buffer = DumpBuffer(record.name or f"ib{self._count}", records.dwords_of(record.dwords), Queue(record.queue))
        buffer.address = int(record.address, 16) % (1 << 64)
        if record.submission is not None:
            buffer.submission = self._submissions
            if record.process in self._processes:
                buffer.memory = CapturedMemory(self._processes[record.process], record.submission)
        elif self._regions:
            buffer.memory = RegionMemory(tuple(self._regions))
        if submission := self._submission:
            buffer.submit, buffer.frame, buffer.is_refused = submission.submit, submission.frame, bool(submission.error)
            own, usual = self._devices.get((record.process, submission.fd)), self.head.gpu
            # With one device the header decides, since RADV can be told to treat a chip as another.
            if own and usual and own.generation != usual.generation and len(set(self._devices.values())) > 1:
                buffer.gpu = own
        self._buffers.append(buffer)
        self._count += 1

    def _place(self, record: records.Placed) -> None:
        recording, buffer = self._recordings[record.commands], self._buffers[-1]
        stream = recording.streams[record.stream]
        buffer.submit = buffer.submit if record.submit is None else record.submit
        first = stream.first + sum(len(chunk.ends) for chunk in stream.chunks[: record.chunk])
        ends = () if record.is_within_a_call else stream.chunks[record.chunk].ends
        stop = buffer.size if record.dwords is None else record.start + record.dwords
        if len(recording.names) < 2 or (recording.positions and len(recording.positions) != len(recording.names) - 2):
            raise ValueError(f"the calls of {recording.name} are incomplete")
        buffer.calls.append(
            CallSpan(recording.name, recording.names, recording.positions or None, first, ends, record.start, stop)
        )

    def _take_memory(
        self, process: CapturedProcess, record: records.Map | records.Content | records.Memory | records.Arguments
    ) -> None:
        if isinstance(record, records.Content):
            process.contents[record.number] = records.dwords_of(record.words)[:CHUNK_BYTES].ljust(CHUNK_BYTES, b"\0")
            return
        submission, address = record.submission, int(record.address, 16)
        if isinstance(record, records.Arguments):
            process.arguments[submission][address] = records.dwords_of(record.words)
        elif isinstance(record, records.Map):
            process.map(submission, address, record.bytes)
        else:
            process.keep(submission, range(address, address + record.bytes))
            for offset, content in record.changes:
                if content not in process.contents:
                    raise InputError(f"it refers to content {content}, which no earlier line gives")
                process.change(submission, address + offset, content)


def read_capture(capture: CaptureLines, window: Window = WHOLE_RUN) -> Dump:
    """All of a capture that lies in the window, at once."""
    reader, buffers, size = CaptureReader(capture), list[DumpBuffer](), 0
    for submission in reader.submissions():
        submission = [buffer for buffer in submission if buffer.lies_in(window)]
        buffers += submission
        size += sum(len(buffer.data) for buffer in submission)
        if size > limits.FILE_BYTES:
            limit = limits.FILE_BYTES // limits.MIB
            raise LimitError(f"{capture.name} has more than {limit} MiB of packets; --frames reads a part of it")
    return replace(reader.head, buffers=buffers)


def read_head(capture: CaptureLines) -> Dump:
    """What a capture says before its first submission: the GPU, the driver, the facts and the shaders."""
    reader = CaptureReader(capture)
    next(reader.submissions(), None)
    return reader.head
