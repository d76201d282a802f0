"""What every reader returns: buffers of dwords, and what the file says about them."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.stream.memory import DumpMemory, KnownShader, NamedRange
from pm4.support.findings import Finding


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


def whole_ring(name: str, data: bytes, ring: Ring, queue: Queue | None = None) -> DumpBuffer:
    """A ring given in physical order. Its oldest dword is the next to be overwritten, at wptr."""
    first = ring.wptr or 0
    return DumpBuffer(name, data[4 * first :] + data[: 4 * first], queue, ring=ring, first=first)


@dataclass
class HangRecord:
    """What the kernel or the driver noted when it gave up waiting."""

    process: str | None = None
    ring: str | None = None
    fault_address: int | None = None
    fault_status: int | None = None
    registers: dict[str, dict[str, int]] = field(default_factory=dict)  # By queue; "" is the whole chip.
    last_trace_point: int | None = None


@dataclass
class Dump:
    format: str
    buffers: list[DumpBuffer]
    gpu: Gpu | None = None
    findings: list[Finding] = field(default_factory=list)
    hang: HangRecord | None = None
    driver: str | None = None
    replay: dict[str, Any] | None = None  # From a captured trace: buffer addresses and the compiler's facts.
    shaders: dict[int, KnownShader] = field(default_factory=dict)  # By the address of their code.
    named_ranges: list[NamedRange] = field(default_factory=list)  # The trace's buffers and other objects.
    byte_swapped: bool = False
    odd_bytes: bytes = b""  # What a binary file holds after its last whole dword.

    def note(self, code: str, message: str) -> None:
        self.findings.append(Finding("note", code, message))

    def warn(self, code: str, message: str) -> None:
        self.findings.append(Finding("warning", code, message))


def mesa_version(driver: str | None) -> tuple[int, int] | None:
    found = re.search(r"Mesa (\d+)\.(\d+)", driver or "")
    return (int(found[1]), int(found[2])) if found else None
