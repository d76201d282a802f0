"""The result of checking a dump against a trace."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pm4.hardware.gpus import Gpu
from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef, Finding, Severity, has_errors

Status = Literal["ok", "differs", "missing", "unverified"]
_NOTES_OF_A_KIND = 12


class Row(NamedTuple):
    """A command, and the packets of the dump that carry it out."""

    command: CommandRef
    status: Status
    place: str
    detail: str


@dataclass
class Report:
    """`equal` of `compared` things agree: packets in an exact check, and effects otherwise."""

    gpu: Gpu
    unit: str
    assumptions: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    equal: int = 0
    compared: int = 0
    unverified: dict[str, int] = field(default_factory=dict)  # What was not compared, and in how many places.
    paired: list[tuple[int, CommandRef, Packet]] = field(default_factory=list, repr=False)  # Submits and their work.
    _notes: dict[str, set[str]] = field(default_factory=dict, repr=False)

    @property
    def passed(self) -> bool:
        return not has_errors(self.findings)

    def add(
        self,
        severity: Severity,
        code: str,
        message: str,
        packet: Packet | None = None,
        command: CommandRef | None = None,
    ) -> None:
        buffer, offset = (packet.buffer, packet.offset) if packet else (None, None)
        self.findings.append(Finding(severity, code, message, buffer, offset, command))

    def leave_unverified(self, what: str, places: int = 1) -> None:
        self.unverified[what] = self.unverified.get(what, 0) + places

    def note(self, code: str, message: str, packet: Packet | None = None, command: CommandRef | None = None) -> None:
        """Each note is given once, and only the first few of a kind."""
        said = self._notes.setdefault(code, set())
        if message not in said and len(said) <= _NOTES_OF_A_KIND:
            said.add(message)
            is_last = len(said) > _NOTES_OF_A_KIND
            self.add("note", code, "there are more notes of this kind" if is_last else message, packet, command)


def span(packets: list[Packet]) -> str:
    """Where some packets lie, such as `ib0+7..41`."""
    if not packets:
        return ""
    first, last = packets[0], packets[-1]
    if first is last:
        return first.place
    return f"{first.place}..{last.offset if last.buffer == first.buffer else last.place}"
