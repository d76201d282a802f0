"""What every reader returns: buffers of dwords, and what the file says about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.radv.facts import Facts
from pm4.stream.calls import CallSpan
from pm4.stream.hang_record import HangRecord
from pm4.stream.memory import DumpMemory, KnownShader, NamedRange
from pm4.support.errors import InputError
from pm4.support.findings import Finding
from pm4.support.selection import Window

EVIDENCE = "log"  # The format of a file that tells about a hang, and is no dump of packets.


class Ring(NamedTuple):
    """Pointers and size, in dwords. A file that holds only part of a ring may not tell all of them."""

    rptr: int | None
    wptr: int | None
    size: int | None
    driver_wptr: int | None = None

    @property
    def is_idle(self) -> bool:
        return self.rptr is not None and self.rptr == self.wptr

    def is_pending(self, offset: int) -> bool:
        """Whether the dword at this offset lies between the pointers."""
        if self.rptr is None or self.wptr is None:
            return self.rptr is None or offset >= self.rptr
        if self.rptr <= self.wptr:
            return self.rptr <= offset < self.wptr
        return offset >= self.rptr or offset < self.wptr


@dataclass(eq=False)
class DumpBuffer:
    """`data` is in reading order, and starts `first` dwords after the buffer's physical start."""

    name: str
    data: bytes
    queue: Queue | None = None
    address: int | None = None
    vmid: int | None = None
    ring: Ring | None = None
    first: int = 0
    submission: int | None = None  # Addresses are reused, so a call finds only its own submission's buffers.
    memory: DumpMemory | None = None  # What its packets point at, as it was when it was submitted.
    rebuilt: list[int] = field(default_factory=list)  # Offsets of dwords that the file did not hold.
    labels: dict[int, str] = field(default_factory=dict)  # By offset: the Vulkan commands recorded there.
    calls: list[CallSpan] = field(default_factory=list)  # What a capture recorded of the calls that wrote it.
    submit: int | None = None  # The number of the Vulkan submit that it belongs to, and that of its frame.
    frame: int | None = None
    gpu: Gpu | None = None  # In a capture of several GPUs: its own, where that is not the dump's.
    is_refused: bool = False  # Whether the kernel turned its submission down, so that it never ran.

    @property
    def is_ring(self) -> bool:
        return self.ring is not None

    @property
    def size(self) -> int:
        return len(self.data) // 4

    def offset(self, index: int) -> int:
        """The physical offset of the dword at this index of `data`."""
        offset = self.first + index
        return offset % self.ring.size if self.ring and self.ring.size else offset

    def index(self, offset: int) -> int:
        index = offset - self.first
        return index % self.ring.size if self.ring and self.ring.size else index

    def lies_in(self, window: Window) -> bool:
        """Without recorded calls each submission counts as one submit, and there are no frames."""
        if window.frames is not None and self.frame is None:
            raise InputError("this dump does not say where its frames end; --submits can pick a part of it")
        return window.holds((self.submission or 0) if self.submit is None else self.submit, self.frame or 0)


def whole_ring(name: str, data: bytes, ring: Ring, queue: Queue | None = None) -> DumpBuffer:
    """A ring given in physical order. Its oldest dword is the next to be overwritten, at wptr."""
    first = ring.wptr or 0
    return DumpBuffer(name, data[4 * first :] + data[: 4 * first], queue, ring=ring, first=first)


@dataclass
class Dump:
    """What a reader found in a file: buffers of packets, and all else that the file tells."""

    format: str
    buffers: list[DumpBuffer]
    gpu: Gpu | None = None
    findings: list[Finding] = field(default_factory=list)
    hang: HangRecord | None = None
    driver: str | None = None
    facts: Facts | None = None
    has_calls: bool = False  # Whether it is a capture that also serves as a trace.
    gpu_candidates: list[Gpu] = field(
        default_factory=list
    )  # The GPUs that the program saw, if it is not said which it used.
    shaders: dict[int, KnownShader] = field(default_factory=dict)  # By the address of their code.
    shaders_by_code: dict[str, KnownShader] = field(default_factory=dict)  # By its hash, where addresses are not known.
    named_ranges: list[NamedRange] = field(default_factory=list)  # The trace's buffers and other objects.
    skipped: list[str] = field(default_factory=list)  # The rings and buffers of engines that pm4 does not read.
    byte_swapped: bool = False
    odd_bytes: bytes = b""  # What a binary file holds after its last whole dword.

    def note(self, code: str, message: str) -> None:
        self.findings.append(Finding("note", code, message))

    def warn(self, code: str, message: str) -> None:
        self.findings.append(Finding("warning", code, message))


def joined(dumps: Sequence[Dump]) -> Dump:
    """Several files about one event as one dump. A chip's name counts for more than a generation's."""
    if len(dumps) == 1:
        return dumps[0]
    gpus = [dump.gpu for dump in dumps if dump.gpu]
    whole = Dump(" and ".join(dict.fromkeys(dump.format for dump in dumps)), [])
    whole.gpu = next((gpu for gpu in gpus if gpu.name != str(gpu.generation)), gpus[0] if gpus else None)
    if len({gpu.generation for gpu in gpus}) > 1:
        whole.warn(
            "other-gpu",
            f"the files are of different GPUs, {' and '.join(dict.fromkeys(map(str, gpus)))}; the first counts",
        )
    submissions: dict[tuple[int, int], int] = {}
    for number, dump in enumerate(dumps):
        for buffer in dump.buffers:
            own = (
                None
                if buffer.submission is None
                else submissions.setdefault((number, buffer.submission), len(submissions))
            )
            whole.buffers.append(replace(buffer, submission=own))
        whole.findings += dump.findings
        whole.skipped += dump.skipped
        whole.shaders |= dump.shaders
        whole.named_ranges += dump.named_ranges
        whole.driver, whole.facts = whole.driver or dump.driver, whole.facts or dump.facts
        whole.hang = whole.hang.joined(dump.hang) if whole.hang and dump.hang else whole.hang or dump.hang
    return whole
