"""`pm4 state` as text and as JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from pm4.analysis.launches import COMPUTE_REGISTERS, DispatchState, describe, dispatch_state
from pm4.hardware.generations import Queue
from pm4.hardware.registers import Register, registers_of
from pm4.render.packet_text import has_parts, register_fields
from pm4.render.records import address_json, finding_json, header_line, line
from pm4.render.stream_text import about
from pm4.render.style import Paint, finding_line, preface
from pm4.stream.state import Launch, Write, run_state
from pm4.stream.stream import Stream
from pm4.stream.walk import Event
from pm4.support.findings import Finding
from pm4.support.memo import Memo
from pm4.support.text import printable


class Selection(NamedTuple):
    """By default a dispatch shows the compute registers, and a draw the others."""

    everything: bool = False
    changed: bool = False
    patterns: tuple[str, ...] = ()

    def shows(self, register: Register, is_dispatch: bool) -> bool:
        if self.patterns:
            return any(fnmatchcase(register.name, f"*{pattern.upper()}*") for pattern in self.patterns)
        return self.everything or self.changed or (register.offset in COMPUTE_REGISTERS) == is_dispatch


class _Rows:
    """One queue's rows. A row is made when its register is written, and not at each launch that shows it."""

    def __init__(self, stream: Stream, selection: Selection, row: Callable[[Register], Callable[[Write], str]]) -> None:
        at = registers_of(stream.gpu).at
        self._selection = selection
        self._formats: Memo[int, Callable[[Write], str]] = Memo(lambda offset: row(at(offset)))
        self._rows: dict[int, str] = {}
        self._values: dict[int, int | None] = {}
        self._shown: Memo[bool, list[int]] = Memo(
            lambda kind: [offset for offset in sorted(self._rows) if selection.shows(at(offset), kind)]
        )

    def at(self, launch: Launch) -> Iterable[str]:
        rows, formats, known = self._rows, self._formats, len(self._rows)
        for offset, write in launch.written.items():
            rows[offset] = formats[offset](write)
        if len(rows) != known:
            self._shown.clear()
        shown = self._shown[launch.is_dispatch]
        if self._selection.changed:
            changed = {
                offset: write[0]
                for offset, write in launch.written.items()
                if write[0] is None or self._values.get(offset) != write[0]
            }
            self._values |= changed
            shown = [offset for offset in shown if offset in changed]
        return map(rows.__getitem__, shown)


def _launches(
    stream: Stream, events: Iterable[Event], selection: Selection, row: Callable[[Register], Callable[[Write], str]]
) -> Iterator[tuple[Launch, Iterable[str]] | Finding]:
    queues = {queue: _Rows(stream, selection, row) for queue in Queue}
    for event in run_state(events):
        if isinstance(event, Launch):
            yield event, queues[event.queue].at(event)
        elif isinstance(event, Finding):
            yield event


def state_text(paint: Paint, stream: Stream, events: Iterable[Event], selection: Selection) -> Iterator[str]:
    yield from preface(paint, stream.gpu, about(stream), stream.assumptions)
    names = {buffer.name: printable(buffer.name) for buffer in stream.dump.buffers}

    def row(register: Register) -> Callable[[Write], str]:
        start, is_plain = f"  {paint('register', f'{register.name:32}')} ", not has_parts(register)
        ends = Memo[int, str](lambda value: f"  {register_fields(register, value)}".rstrip(), 512)

        def text(write: Write) -> str:
            value, buffer, offset, packet = write
            if value is None:
                return f"{start}unknown     {names[buffer]}+{offset} {packet}\n"
            end = "" if is_plain else ends[value]
            return f"{start}0x{value.to_bytes(4).hex()}  {names[buffer]}+{offset} {packet}{end}\n"

        return text

    count = 0
    for event in _launches(stream, events, selection, row):
        if isinstance(event, Finding):
            yield finding_line(paint, event)
            continue
        launch, rows = event
        count += 1
        words = _dispatch_words(dispatch_state(launch)) if launch.is_dispatch else describe(launch)
        yield f"\n{paint('bold', f'{launch.packet.place} {launch.packet.name}')}: {words}\n{''.join(rows)}"
    if not count:
        yield "The stream has no dispatch and no draw.\n"


def _dispatch_words(state: DispatchState) -> str:
    values = " ".join(["?" if value is None else hex(value) for value in state.user_data])
    return f"{state}\n  user data: {values}" if values else str(state)


def dispatch_json(state: DispatchState) -> dict[str, object]:
    addresses = {
        "shader_address": address_json(state.shader_address),
        "indirect_address": address_json(state.indirect_address),
    }
    return state._asdict() | addresses | {"waves": state.waves}


def state_records(stream: Stream, events: Iterable[Event], selection: Selection) -> Iterator[str]:
    yield header_line(stream.gpu, stream.assumptions)
    quoted = Memo[str, str](json.dumps)

    def row(register: Register) -> Callable[[Write], str]:
        start = f'{{"name": "{register.name}", "value": '
        return lambda write: (
            f'{start}{"null" if write[0] is None else write[0]}, "buffer": {quoted[write[1]]},'
            f' "offset": {write[2]}, "packet": "{write[3]}"}}'
        )

    for event in _launches(stream, events, selection, row):
        if isinstance(event, Finding):
            yield line("finding", **finding_json(event))
            continue
        launch, rows = event
        packet = launch.packet
        kind, summary = (
            ("dispatch", json.dumps(dispatch_json(dispatch_state(launch)))[1:-1])
            if launch.is_dispatch
            else ("draw", f'"summary": {json.dumps(describe(launch))}')
        )
        yield (
            f'{{"kind": "{kind}", "buffer": {quoted[packet.buffer]}, "offset": {packet.offset}, "name":'
            f' "{packet.name}", {summary}, "registers": [{", ".join(rows)}]}}\n'
        )
