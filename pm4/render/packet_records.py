"""The JSON Lines of `decode` and `lower`. docs/formats.md describes them."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING

from pm4.execution.pointers import Pointee, with_pointees
from pm4.hardware.fields import Field, Style
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, registers_of
from pm4.packets.formatters import FormatterCompiler, PacketFormatter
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
    from pm4.lowering.lowered import Lowered
    from pm4.lowering.submit.ibs import Ib

_NEVER = 1 << 64  # JSON has no hex numbers.


def _member(target: Target, field: Field, word: int) -> str:
    """Of a packet's `fields`, with a comma before it."""
    if field.quiet and not word & field.mask:
        return ""
    value = field.read(word)
    value = hex(value) if field.style is Style.ADDRESS and isinstance(value, int) else value
    text = f', "{field.name}": {json.dumps(value)}'
    if field.style is Style.REGISTER:
        return f'{text}, "{field.name}_name": "{registers_of(target.gpu).at(field.base + 4 * field.number(word)).name}"'
    return text


@lru_cache(maxsize=4096)
def _cell_formatter(cell: Cell, target: Target) -> Callable[[int], str]:
    formatter = FormatterCompiler()
    for is_address, fields in groupby(cell.shown_fields, lambda field: field.style is Style.ADDRESS):
        if not is_address:
            formatter.fields("w", fields, partial(_member, target), _NEVER)
        for field in fields if is_address else ():
            start = formatter.constant(f', "{field.name}": "%#x"')
            formatter.add(f"({start} % (w & {field.mask}) if w & {field.mask} or {not field.quiet} else '')")
    return formatter.of_word()


@lru_cache(maxsize=4096)
def _register_formatter(register: Register) -> Callable[[int], str]:
    formatter = FormatterCompiler()
    formatter.fields(
        "w", register.fields, lambda field, word: f', "{field.name}": {json.dumps(field.read(word))}', _NEVER
    )
    return formatter.of_word()


def _fields_formatter(layout: Layout) -> Callable[[bytes], str]:
    formatter = FormatterCompiler()
    for i, (cell, position) in enumerate(zip(layout.cells, layout.positions, strict=True)):
        if cell.role is Role.DATA:
            formatter.text(f', "{cell.name}": ')
            formatter.call(_as_list, f"w{i}")
        elif cell.shown_fields:
            formatter.call(_cell_formatter(cell, layout.target), f"w{i}")
        if cell.reserved:
            formatter.add(f"""(', "reserved_{position}": ' + str(v) if (v := w{i} & {cell.reserved}) else '')""")
    return formatter.of_packet(layout)


def _as_list(data: bytes) -> str:
    return str(list(dwords.unpack(data)))


def _body_formatter(layout: Layout) -> Callable[[bytes], str]:
    """For the part of a record that does not depend on its place. `json.dumps` would take longer than decoding."""
    formatter = FormatterCompiler()
    formatter.text(f'"name": "{layout.name}", "dwords": ')
    formatter.call(_as_list, "data")
    formatter.text(', "fields": {')
    formatter.add(f"{formatter.constant(_fields_formatter(layout))}(data)[2:]")
    formatter.text('}, "registers": [')
    for count, (i, register) in enumerate(layout.registers):
        formatter.text((", " if count else "") + f'{{"name": "{register.name}", "value": ')
        formatter.add(f"str(w{i})")
        formatter.text(', "fields": {')
        if register.fields:
            formatter.add(f"{formatter.constant(_register_formatter(register))}(w{i})[2:]")
        formatter.text("}}")
    formatter.text("]")
    return formatter.of_packet(layout)


def _template(buffer: str) -> str:
    return f'{{"kind": "packet", "buffer": {json.dumps(buffer).replace("%", "%%")}, "offset": %d, %s'


def stream_records(stream: Stream, events: Iterable[StreamEvent]) -> Iterator[str]:
    yield header_line(stream.gpu, stream.assumptions, format=stream.dump.format, driver=stream.dump.driver)
    bodies, entered = PacketFormatter(_body_formatter), set()
    pointees = PointeeWriter(stream)
    for event in with_pointees(stream, events):
        if isinstance(event, Run):
            for call, part in stream.by_call(event):
                command = f', "command": {json.dumps(command_json(call))}'.replace("%", "%%") if call else ""
                yield format_run(f"{_template(event.buffer.name)}{command}}}\n", part, bodies)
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
    bodies, quoted = PacketFormatter(_body_formatter), Memo[str, str](json.dumps)

    def command(ref: CommandRef) -> str:
        position = "null" if ref.position is None else ref.position
        return f'{{"commandBuffer": {quoted[ref.command_buffer]}, "index": {position}, "cmd": {quoted[ref.cmd]}}}'

    for ib in ibs:
        pointers = {"rptr": 0, "wptr": ib.size} if ib.role == "ring" else {}
        yield line(
            "buffer",
            name=ib.name,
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
                quoted[".".join(filter(None, (part.register, part.field))) or part.about]
                for part in origin.unresolved
                if not part.symbol
            )
            yield template % (
                packet.offset,
                bodies.of(packet.layout, packet.data),
                quoted[origin.why],
                command(origin.command),
                ", ".join(map(command, origin.causes)),
                ", ".join(estimates),
            )
    yield from (line("not-lowered", command=command_json(ref)) for ref in lowered.not_lowered)
    yield from (line("finding", **finding_json(finding)) for finding in lowered.findings)
