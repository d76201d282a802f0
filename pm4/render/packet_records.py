"""The JSON Lines of `decode` and `lower`. docs/formats.md describes them."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Any

from pm4.execution.pointers import Pointee, with_pointees
from pm4.hardware.fields import Field, Style
from pm4.hardware.registers import Register, registers_of
from pm4.packets.language.cells import Cell, Role
from pm4.packets.layout import Layout
from pm4.render.packet_text import format_run
from pm4.render.pointees import PointeeWriter
from pm4.render.records import address_json, command_json, finding_json, header_line, line
from pm4.stream.follow_ibs import Enter, Mark, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.findings import CommandRef, Finding
from pm4.support.memo import Memo

if TYPE_CHECKING:
    from pm4.lowering.lowered import Ib, Lowered

_CELL_TEXTS = 512


def _members(cell: Cell, layout: Layout, position: int, word: int) -> str:
    """A cell's share of `fields`, with a comma after each member."""
    text = ""
    for field in cell.shown_fields:
        if word & field.mask or not field.quiet:
            value = field.read(word)
            value = hex(value) if field.style is Style.ADDRESS and isinstance(value, int) else value
            text += f'"{field.name}": "{value}", ' if isinstance(value, str) else f'"{field.name}": {value}, '
            if field.style is Style.REGISTER:
                register = registers_of(layout.target.gpu).at(field.base + 4 * field.number(word))
                text += f'"{field.name}_name": "{register.name}", '
    return text + f'"reserved_{position}": {word & cell.reserved}, ' if word & cell.reserved else text


def _number_format(field: Field, in_general: Callable[[int], str]) -> Callable[[int], str]:
    template = f'"{field.name}": "%#x", ' if field.style is Style.ADDRESS else f'"{field.name}": %d, '
    others, shift = ~field.mask, field.shift
    return lambda word: in_general(word) if word & others else template % (word >> shift)


def _register_format(register: Register) -> Callable[[int], str]:
    start = f'{{"name": "{register.name}", "value": '
    if len(register.fields) == 1 and not register.fields[0].names:
        field = register.fields[0]
        middle, mask, shift = f', "fields": {{"{field.name}": ', field.mask, field.shift
        return lambda word: f"{start}{word}{middle}{(word & mask) >> shift}}}}}, "
    if not register.fields:
        return lambda word: f'{start}{word}, "fields": {{}}}}, '
    return Memo[int, str](
        lambda word: f'{start}{word}, "fields": {json.dumps(register.unpack(word))}}}, ', _CELL_TEXTS
    ).__getitem__


def _data(name: str, data: bytes) -> str:
    return f'"{name}": {list(dwords.unpack(data))}, '


class PacketRecords:
    """`bodies[layout, data]` is the part of a packet's record that does not depend on its place.

    It is written by hand, since `json.dumps` would take several times as long as decoding does.
    """

    def __init__(self) -> None:
        self._registers: Memo[Register, Callable[[int], str]] = Memo(_register_format, 2048)
        self._formats: Memo[Layout, tuple[list[Callable[[Any], str]], list[int], list[int]]] = Memo(self._format, 2048)
        self.bodies: Memo[tuple[Layout, bytes], str] = Memo(self._body)

    def _format(self, layout: Layout) -> tuple[list[Callable[[Any], str]], list[int], list[int]]:
        formats: list[Callable[[Any], str]] = []
        for cell, position in zip(layout.cells, layout.positions, strict=True):
            if cell.register:
                formats.append(self._registers[cell.register])
            elif cell.role is Role.DATA:
                formats.append(partial(_data, cell.name))
            else:
                members = partial(_members, cell, layout, position)
                field = cell.lone_number
                formats.append(_number_format(field, members) if field else Memo(members, _CELL_TEXTS).__getitem__)
        return (
            formats,
            [i for i, cell in enumerate(layout.cells) if not cell.register],
            [i for i, _ in layout.registers],
        )

    def _body(self, key: tuple[Layout, bytes]) -> str:
        layout, data = key
        formats, of_fields, of_registers = self._formats[layout]
        part = list(map(call, formats, layout.unpack(data))).__getitem__
        fields, registers = "".join(map(part, of_fields))[:-2], "".join(map(part, of_registers))[:-2]
        return (
            f'"name": "{layout.name}", "dwords": {list(dwords.unpack(data))}, "fields":'
            f' {{{fields}}}, "registers": [{registers}]'
        )


def _template(buffer: str) -> str:
    return f'{{"kind": "packet", "buffer": {json.dumps(buffer).replace("%", "%%")}, "offset": %d, %s'


def stream_records(stream: Stream, events: Iterable[StreamEvent]) -> Iterator[str]:
    yield header_line(stream.gpu, stream.assumptions, format=stream.dump.format, driver=stream.dump.driver)
    bodies, entered = PacketRecords().bodies, set()
    pointees = PointeeWriter(stream)
    for event in with_pointees(stream, events):
        if isinstance(event, Run):
            yield format_run(_template(event.buffer.name) + "}\n", event, bodies)
        elif isinstance(event, Finding):
            yield line("finding", **finding_json(event))
        elif isinstance(event, Pointee):
            yield line("memory", **pointees.json(event))
        elif isinstance(event, Mark):
            yield line("mark", text=event.text)
        elif isinstance(event, Enter) and event.buffer not in entered:
            buffer, caller = event
            entered.add(buffer)
            ring = buffer.ring._asdict() if buffer.ring else {}
            yield line(
                "buffer",
                name=buffer.name,
                buffer=buffer.name,
                type="ring" if ring else "ib",
                queue=stream.queue_of(buffer),
                dwords=buffer.size,
                address=address_json(buffer.address),
                vmid=buffer.vmid,
                submission=buffer.submission,
                caller=caller and {"buffer": caller.buffer, "offset": caller.offset},
                **ring,
            )


def lowered_records(lowered: "Lowered", ibs: "Iterable[Ib]", assumptions: list[str]) -> Iterator[str]:
    yield header_line(lowered.gpu, assumptions)
    bodies, quoted = PacketRecords().bodies, Memo[str, str](json.dumps)

    def command(ref: CommandRef) -> str:
        position = "null" if ref.position is None else ref.position
        return f'{{"commandBuffer": {quoted[ref.command_buffer]}, "index": {position}, "cmd": {quoted[ref.cmd]}}}'

    for ib in ibs:
        pointers = {"rptr": 0, "wptr": ib.size} if ib.role == "ring" else {}
        yield line(
            "buffer",
            name=ib.name,
            buffer=ib.name,
            type="ring" if pointers else "ib",
            role=ib.role,
            queue=ib.queue,
            dwords=ib.size,
            address=hex(ib.address),
            **pointers,
        )
        template = _template(ib.name) + ', "why": %s, "command": %s, "causes": [%s], "estimates": [%s]}\n'
        for packet in ib.packets:
            origin = packet.origin
            assert origin is not None
            estimates = (
                quoted[".".join(filter(None, each[:2])) or each.about] for each in origin.unresolved if not each.symbol
            )
            yield template % (
                packet.offset,
                bodies[packet.layout, packet.data],
                quoted[origin.why],
                command(origin.command),
                ", ".join(map(command, origin.causes)),
                ", ".join(estimates),
            )
    yield from (line("not-lowered", command=command_json(ref)) for ref in lowered.not_lowered)
    yield from (line("finding", **finding_json(finding)) for finding in lowered.findings)
