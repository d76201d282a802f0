"""A capture as numbered records, read from a file of any size or from text in memory."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec

from pm4.dumps.capture.records import FORMAT, RECORDS, VERSION, Header, kind_of, parsed
from pm4.support import files
from pm4.support.errors import InputError

_START = b'{"kind": "header", "format": "pm4-capture"'


def recognises(text: str) -> bool:
    return bool(re.search(rf'"format"\s*:\s*"{FORMAT}"', text[:4096]))


class CaptureLines(NamedTuple):
    """`lines` gives the file's lines anew at each call."""

    name: str
    lines: Callable[[], Iterable[bytes]]

    @classmethod
    def of_file(cls, source: object, progress: Callable[[int, int], None] | None = None) -> "CaptureLines | None":
        """None unless it is a capture as pm4 wrote it. One that was pasted or saved anew is read as text."""
        if files.is_regular(source) and files.start_of(source).startswith(_START):
            return cls(os.fspath(source), partial(files.lines, source, progress))
        return None

    @classmethod
    def of_text(cls, text: str, name: str) -> "CaptureLines":
        return cls(name, text.encode(errors="replace").splitlines)

    def header(self) -> Header:
        for _, record in self.records({"header"}, lambda _: None):
            if record.version != VERSION:
                raise InputError(f"this is a capture of version {record.version}; this pm4 reads version {VERSION}")
            return cast(Header, record)
        raise InputError("this capture has no header")

    def records(self, kinds: Container[str], on_cut: Callable[[str], None]) -> Iterator[tuple[int, Any]]:
        """Each record of these kinds, with the number of its line. `on_cut` is told of a line that is cut short."""
        has_begun, foreign = False, ""
        for number, line in enumerate(self.lines(), 1):
            if not line.strip() or not (has_begun or line.lstrip().startswith(b"{")):
                continue
            if foreign:
                raise InputError(foreign)
            has_begun, kind = True, kind_of(line)
            if kind is not None and kind not in kinds:
                continue
            try:
                record = parsed(kind, line) if kind in RECORDS else msgspec.json.decode(line)
            except msgspec.ValidationError as error:
                raise self.refuse(number, f"this is not a record of a capture ({error})") from None
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                if not line.startswith(b'{"kind":'):  # Only the last line may be anything else.
                    foreign = str(self.refuse(number, f"this is not JSON ({error})"))
                on_cut(f"line {number} of the capture is cut short, and is left out")
                continue
            if kind is None:
                raise self.refuse(number, "the key 'kind' is missing")
            yield number, record

    def refuse(self, number: int, why: object) -> InputError:
        return InputError(f"{self.name}, line {number}: {why}")
