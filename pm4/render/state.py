"""`pm4 state` as text and as JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from operator import itemgetter
from typing import NamedTuple

from pm4.execution.dispatch_state import DispatchState, dispatch_state
from pm4.execution.effects import describe
from pm4.execution.operations import OPERATIONS, describe_operation, kernel_dispatch
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch, Write, run_state
from pm4.hardware.compute import COMPUTE_REGISTERS
from pm4.hardware.generations import Queue
from pm4.hardware.registers import Register, registers_of
from pm4.packets.packet import Packet
from pm4.render.packet_text import has_parts, register_fields
from pm4.render.pointees import PointeeWriter
from pm4.render.records import address_json, command_json, finding_json, header_line, line
from pm4.render.stream_text import about
from pm4.render.style import Paint, finding_line, preface
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.stream import Stream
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


_Format = Callable[[dict[int, Write]], dict[int, str]]


class _Rows:
    """One queue's rows. A row is made when its register is written, and not at each launch that shows it."""

    def __init__(self, stream: Stream, selection: Selection, rows_of: _Format) -> None:
        self._register = registers_of(stream.gpu).at
        self._selection = selection
        self._rows_of = rows_of
        self._rows: dict[int, str] = {}
        self._values: dict[int, int | None] = {}
        self._shown = cache(self._offsets)
        self._pickers = cache(self._picker)

    def _offsets(self, is_dispatch: bool) -> list[int]:
        return [offset for offset in sorted(self._rows) if self._selection.shows(self._register(offset), is_dispatch)]

    def _picker(self, is_dispatch: bool) -> Callable[[dict[int, str]], Sequence[str]]:
        offsets = self._shown(is_dispatch)
        return itemgetter(*offsets) if len(offsets) > 1 else lambda rows: [rows[offset] for offset in offsets]

    def at(self, launch: Launch) -> Sequence[str]:
        rows, known = self._rows, len(self._rows)
        rows.update(self._rows_of(launch.writes()))
        if len(rows) != known:
            self._shown.cache_clear()
            self._pickers.cache_clear()
        if not self._selection.changed:
            return self._pickers(launch.is_dispatch)(rows)
        changed = {
            offset: value
            for offset, value in launch.written.items()
            if value is None or self._values.get(offset) != value
        }
        self._values |= changed
        return [rows[offset] for offset in self._shown(launch.is_dispatch) if offset in changed]


def state_text(paint: Paint, stream: Stream, events: Iterable[StreamEvent], selection: Selection) -> Iterator[str]:
    yield from preface(paint, stream.gpu, about(stream), stream.assumptions)
    names = {buffer.name: printable(buffer.name) for buffer in stream.dump.buffers}
    at = registers_of(stream.gpu).at
    starts = Memo[int, str](lambda offset: f"  {paint('register', f'{at(offset).name:32}')} ")
    is_plain = Memo[int, bool](lambda offset: not has_parts(at(offset)))
    ends = Memo[tuple[int, int], str](lambda key: f"  {register_fields(at(key[0]), key[1])}".rstrip())

    def rows_of(written: dict[int, Write]) -> dict[int, str]:
        return {
            register: f"{starts[register]}unknown     {names[buffer]}+{offset} {packet}\n"
            if value is None
            else f"{starts[register]}0x{value.to_bytes(4).hex()}  {names[buffer]}+{offset} {packet}"
            f"{'' if is_plain[register] else ends[register, value]}\n"
            for register, (value, (buffer, offset, packet)) in written.items()
        }

    queues = {queue: _Rows(stream, selection, rows_of) for queue in Queue}
    follower, pointees = PointerFollower(stream), PointeeWriter(stream)
    count = 0
    for event in run_state(events, OPERATIONS, writers=True):
        if isinstance(event, Launch):
            count += 1
            packet, rows = event.packet, "".join(queues[event.queue].at(event))
            words = _dispatch_words(dispatch_state(event)) if event.is_dispatch else describe(event)
            if stream.calls and (call := stream.call_at(packet.buffer, packet.offset)):
                words += f"\n  written by {printable(str(call))}"
            yield f"\n{paint('bold', f'{packet.place} {packet.name}')}: {words}\n{rows}"
            if stream.memories:
                yield from (pointees.text(paint, pointee, "  ") for pointee in follower.follow(event))
        elif isinstance(event, Packet):
            count += 1
            yield f"{paint('bold', f'{event.place} {event.name}')}: {describe_operation(event)}\n"
        else:
            yield finding_line(paint, event)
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


def state_records(stream: Stream, events: Iterable[StreamEvent], selection: Selection) -> Iterator[str]:
    yield header_line(stream.gpu, stream.assumptions)
    quoted, at = Memo[str, str](json.dumps), registers_of(stream.gpu).at
    names = Memo[int, str](lambda offset: at(offset).name)

    def rows_of(written: dict[int, Write]) -> dict[int, str]:
        return {
            register: f'{{"name": "{names[register]}", "value": {"null" if value is None else value},'
            f' "buffer": {quoted[buffer]}, "offset": {offset}, "packet": "{packet}"}}'
            for register, (value, (buffer, offset, packet)) in written.items()
        }

    queues = {queue: _Rows(stream, selection, rows_of) for queue in Queue}
    follower, pointees = PointerFollower(stream), PointeeWriter(stream)
    for event in run_state(events, OPERATIONS, writers=True):
        if isinstance(event, Launch):
            packet, rows = event.packet, ", ".join(queues[event.queue].at(event))
            kind, summary = (
                ("dispatch", json.dumps(dispatch_json(dispatch_state(event)))[1:-1])
                if event.is_dispatch
                else ("draw", f'"summary": {json.dumps(describe(event))}')
            )
            if stream.calls and (call := stream.call_at(packet.buffer, packet.offset)):
                summary += f', "command": {json.dumps(command_json(call))}'
            if stream.memories:
                summary += f', "memory": {json.dumps(list(map(pointees.json, follower.follow(event))))}'
            yield (
                f'{{"kind": "{kind}", "buffer": {quoted[packet.buffer]}, "offset": {packet.offset}, "name":'
                f' "{packet.name}", {summary}, "registers": [{rows}]}}\n'
            )
        elif isinstance(event, Packet):
            where = {"buffer": event.buffer, "offset": event.offset, "name": event.name}
            is_dispatch = event.name == "KERNEL_DISPATCH"
            grid = dispatch_json(kernel_dispatch(event)) if is_dispatch else {}
            kind = "dispatch" if is_dispatch else "operation"
            yield line(kind, **where, **grid, summary=describe_operation(event), registers=[])
        else:
            yield line("finding", **finding_json(event))
