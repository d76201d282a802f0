"""The calls that pm4's own layer recorded, from a capture."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from pm4.dumps.capture import records
from pm4.dumps.capture.lines import CaptureLines
from pm4.importers.calls.call import Call, Recorded, RecordedCommands
from pm4.importers.calls.to_trace import is_needed
from pm4.support.errors import InputError
from pm4.support.memo import Memo

_SHORT_CALL = 1024
_RAW_LIST = msgspec.json.Decoder(list[msgspec.Raw])
_ARGUMENTS = msgspec.json.Decoder(dict[str, Any])
# Takes the names and the arguments of a recording's calls, and gives the positions of those to keep.
CallFilter = Callable[[Sequence[str], Sequence[msgspec.Raw]], Iterable[int]]


def recording_name(number: int) -> str:
    """The name of a program's recordings, counted from 1 in the order in which they ended."""
    return f"commands_{number}"


def calls(capture: CaptureLines, notes: list[str], kept: CallFilter | None = None) -> Iterator[Recorded]:
    """Each call that importing needs. `kept` leaves some commands out."""
    decoded = Memo(_ARGUMENTS.decode, 1 << 13)

    def commands(record: records.Commands, place: str) -> Iterator[Call]:
        try:
            arguments = _RAW_LIST.decode(record.args)
            if len(arguments) != len(record.names):
                raise ValueError("it has not as many arguments as calls")
            for i in kept(record.names, arguments) if kept else range(len(arguments) - 1):
                raw = bytes(arguments[i])
                yield Call(record.names[i], decoded[raw] if len(raw) < _SHORT_CALL else _ARGUMENTS.decode(raw), place)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{place}: this is not a recording of commands ({error})") from None

    recordings = 0
    for line, record in capture.records(("call", "commands"), notes.append):
        if isinstance(record, records.Commands):
            recordings += 1
            yield RecordedCommands(
                record.handle, record.name or recording_name(recordings), partial(commands, record, f"line {line}")
            )
        elif is_needed(record.name):
            try:
                args = _ARGUMENTS.decode(record.args)
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {line}: {record.name} has no arguments that can be read ({error})") from None
            args["mapped"] = record.mapped
            yield Call(record.name, args, f"line {line}")


def replayed_trace(capture: CaptureLines) -> bytes | None:
    """The JSON of the trace that a capture was made of. It comes before any call."""
    for _, record in capture.records(("trace", "call", "commands", "ib"), lambda _: None):
        return bytes(record.trace) if isinstance(record, records.Trace) else None
    return None
