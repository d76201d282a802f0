"""Where the packets of a buffer start, and what was wrong on the way."""

from array import array
from typing import Protocol

from pm4.support.findings import Finding, Severity


class Frameable(Protocol):
    """What framing needs of a buffer."""

    name: str
    data: bytes

    @property
    def is_ring(self) -> bool: ...

    def offset(self, index: int) -> int: ...


class Framing:
    """`starts` are indexes into the buffer's dwords, with the buffer's end last."""

    def __init__(self, buffer: Frameable) -> None:
        self.starts = array("I")
        self.calls: list[int] = []  # Starts of packets that lead to another buffer.
        self.irregular: dict[int, str | None] = {}  # Starts of what is not as its header says, and its name.
        self.findings: dict[int, list[Finding]] = {}
        self._buffer = buffer
        self._size = len(buffer.data) // 4

    def report(self, at: int, severity: Severity, code: str, message: str) -> None:
        finding = Finding(severity, code, message, self._buffer.name, self._buffer.offset(at))
        self.findings.setdefault(at, []).append(finding)

    def truncated(self, at: int, name: str, length: int) -> None:
        self.irregular[at] = None
        message = f"{name} is cut short: {length} dwords needed, {self._size - at} there"
        self.report(at, "error", "truncated-packet", message)
