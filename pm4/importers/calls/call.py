"""What every recorder's file is read into."""

import struct
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pm4.support.errors import InputError

Progress = Callable[[int, int], None]  # Takes the amount that is done, and the total.


class Call(NamedTuple):
    """`place` says where in the file it is. A command with no record may keep only its first handle."""

    name: str
    args: dict[str, Any]
    place: str


class RecordedCommands(NamedTuple):
    """A command buffer's calls from its begin to its end, which are read only if they are needed."""

    handle: int
    name: str
    calls: Callable[[], Iterable[Call]]


class Trimmed(NamedTuple):
    """Marks the start or the end of the calls by which a recorder rebuilds the state before the frame `frame`."""

    is_start: bool
    frame: int


Recorded = Call | RecordedCommands | Trimmed


def refusal(call: Call, error: Exception) -> InputError:
    """The error for a call whose parameters raised one of `SENSELESS`."""
    if isinstance(error, KeyError):
        return InputError(f"{call.place}: {call.name} lacks {error}")
    return InputError(f"{call.place}: {call.name} has a parameter that makes no sense ({error})")


SENSELESS = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, struct.error)
