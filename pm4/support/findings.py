"""A finding is a problem in the input that does not stop the work."""

from collections.abc import Iterable, Iterator
from itertools import count, repeat
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class CommandRef(NamedTuple):
    """A Vulkan call in a trace. `position` is None for calls outside the list of commands."""

    command_buffer: str
    position: int | None
    cmd: str

    def __str__(self) -> str:
        place = "" if self.position is None else f"[{self.position}]"
        return f"{self.command_buffer}{place} {self.cmd}"


def command_refs(command_buffer: str, cmds: Iterable[str]) -> Iterator[CommandRef]:
    """One for each command in turn. A named tuple's own constructor would take three times as long."""
    return map(tuple.__new__, repeat(CommandRef), zip(repeat(command_buffer), count(), cmds))


class Finding(NamedTuple):
    """`offset` counts dwords from the physical start of `buffer`, to the packet that is blamed."""

    severity: Severity
    code: str
    message: str
    buffer: str | None = None
    offset: int | None = None
    command: CommandRef | None = None

    def at(self, buffer: str, offset: int) -> "Finding":
        return self._replace(buffer=buffer, offset=offset)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
