"""The result of checking a dump against a trace."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pm4.analysis.compare.differences import Unverified, Verdict
from pm4.hardware.gpus import Gpu
from pm4.packets.packet import Packet
from pm4.support.findings import CommandRef, Finding, Severity, has_errors

Status = Literal["ok", "differs", "missing", "unverified"]
_NOTES_OF_A_KIND = 12
_MOST_GOOD_ROWS = 10_000


class Row(NamedTuple):
    """A command, and the packets of the dump that carry it out."""

    command: CommandRef
    status: Status
    place: str
    detail: str


@dataclass
class Report:
    """`equal` of `compared` things agree: packets in an exact check, and commands otherwise."""

    gpu: Gpu
    unit: Literal["packets", "commands"]
    assumptions: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    equal: int = 0
    compared: int = 0
    not_compared: Counter[Unverified] = field(default_factory=Counter)  # With the number of places.
    spare_synchronisation: int = 0  # The waits and cache actions that no barrier needs.
    _notes: dict[str, set[str]] = field(default_factory=dict, repr=False)

    @property
    def verdict(self) -> Verdict:
        if has_errors(self.findings):
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if any(what.remedy for what in self.not_compared) else Verdict.PASS

    @property
    def passed(self) -> bool:
        return self.verdict is Verdict.PASS

    @property
    def unverified(self) -> dict[str, int]:
        """What was not compared, in words, and in how many places."""
        return {what.what: count for what, count in self.not_compared.items()}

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

    @property
    def has_room_for_good_rows(self) -> bool:
        """A long run keeps only its first good rows, so that its report does not grow with it."""
        return len(self.rows) < _MOST_GOOD_ROWS

    def add_row(self, row: Row) -> None:
        if row.status in ("differs", "missing") or self.has_room_for_good_rows:
            self.rows.append(row)

    def note(self, code: str, message: str, packet: Packet | None = None, command: CommandRef | None = None) -> None:
        """Each note is given once, and only the first few of a kind."""
        said = self._notes.setdefault(code, set())
        if message not in said and len(said) <= _NOTES_OF_A_KIND:
            said.add(message)
            is_last = len(said) > _NOTES_OF_A_KIND
            self.add("note", code, "there are more notes of this kind" if is_last else message, packet, command)


def span(packets: Sequence[Packet]) -> str:
    """Where some packets lie, such as `ib0+7..41`."""
    if not packets:
        return ""
    first, last = packets[0], packets[-1]
    if first is last:
        return first.place
    return f"{first.place}..{last.offset if last.buffer == first.buffer else last.place}"
