"""Which details of an explanation the user asks for."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from pm4.support.errors import InputError, suggestion
from pm4.support.findings import CommandRef


def _matches(pattern: str, names: Iterable[str]) -> bool:
    literal = re.sub(r"\[", "[[]", pattern.lower())  # A bracket is part of a place, such as main[3].
    return any(fnmatchcase(name.lower(), literal) for name in names)


def command_names(command: CommandRef) -> list[str]:
    """Each way to name it: by the call, its command buffer, its position, or both of those."""
    place = str(command).rpartition(" ")[0]
    return [command.cmd, command.cmd.removeprefix("vkCmd"), command.command_buffer, str(command.position), place]


class Pick(NamedTuple):
    """Patterns with wildcards. Where both kinds are given, a detail must match one of each."""

    commands: tuple[str, ...] = ()
    pipelines: tuple[str, ...] = ()

    @property
    def is_all(self) -> bool:
        return not (self.commands or self.pipelines)

    def takes(self, command: list[str], pipeline: list[str]) -> bool:
        """Each list has the names of one thing."""
        return all(
            not patterns or any(_matches(pattern, names) for pattern in patterns)
            for patterns, names in zip(self, (command, pipeline), strict=True)
        )

    def refuse_unknown(self, commands: set[str], pipelines: set[str]) -> None:
        for what, patterns, names in zip(("command", "pipeline"), self, (commands, pipelines), strict=True):
            for pattern in patterns:
                if not _matches(pattern, names):
                    raise InputError(f"--{what} {pattern!r} matches nothing here{suggestion(pattern, sorted(names))}")
