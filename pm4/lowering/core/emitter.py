"""Making packets through their schemas, each with the command that caused it and the reason."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pm4.hardware.gpus import Target
from pm4.hardware.registers import registers_of, space_of
from pm4.lowering.core.unknowns import Estimate, GpuAddress, Number, stand_in
from pm4.packets.codec import codec_for, encode
from pm4.packets.engines import schema_named
from pm4.packets.language.schema import Schema
from pm4.packets.layout import Layout
from pm4.packets.packet import Origin, Packet, Unresolved
from pm4.packets.type3 import header
from pm4.packets.type3.flow import NOP
from pm4.support import dwords
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo

_ALIGNMENT = 8
CHAIN_DWORDS = 4

Causes = tuple[CommandRef, ...]
_Made = tuple[bytes, Layout, tuple[Unresolved, ...]]


def _unresolved(register: str | None, field: str | None, value: object) -> list[Unresolved]:
    if isinstance(value, GpuAddress):
        return [Unresolved(register, field, "", value.symbol, value.offset, value.shift)] if value.symbol else []
    return [Unresolved(register, field, value.about)] if isinstance(value, Estimate) else []


class Emitter:
    """The packets of one buffer. `command` is the one that is being lowered."""

    def __init__(self, name: str, target: Target, command: CommandRef) -> None:
        self.name = name
        self.target = target
        self.generation = target.generation
        self.chip = target.gpu.chip
        self.command = command
        self.packets: list[Packet] = []
        self.size = 0
        self._codec = codec_for(target)
        self._made: Memo[tuple[Schema, tuple[tuple[str, Any], ...]], _Made] = Memo(self._make)
        self._runs = cache(self._run_start)

    def add(self, data: bytes, layout: Layout, origin: Origin) -> None:
        self.packets.append(Packet(data, layout, self.name, self.size, origin))
        self.size += len(data) >> 2

    def repeat(self, packet: Packet, causes: Causes) -> None:
        """An earlier packet again, for the present command."""
        assert packet.origin is not None
        self.add(packet.data, packet.layout, Origin(self.command, packet.origin.why, causes, packet.origin.unresolved))

    def emit(self, schema: Schema, why: str, causes: Causes = (), /, **fields: Any) -> None:
        data, layout, unresolved = self._made[schema, tuple(fields.items())]
        self.add(data, layout, Origin(self.command, why, causes, unresolved))

    def emit_counts(self, schema: Schema, why: str, counts: Sequence[int], /, **fields: Any) -> None:
        """For a packet whose body starts with plain numbers. They seldom repeat, so they bypass the cache."""
        data, layout, unresolved = self._made[schema, tuple(fields.items())]
        data = data[:4] + dwords.pack(counts) + data[4 + 4 * len(counts) :]
        self.add(data, layout, Origin(self.command, why, (), unresolved))

    def emit_data(self, schema: Schema, why: str, data: Sequence[Number], /, **fields: Any) -> None:
        """For a packet that ends in a list of dwords."""
        packed, layout, unresolved = self._make((schema, (*fields.items(), ("data", list(map(stand_in, data))))))
        unresolved += tuple(each for i, value in enumerate(data) for each in _unresolved(None, f"data[{i}]", value))
        self.add(packed, layout, Origin(self.command, why, (), unresolved))

    def _make(self, key: tuple[Schema, tuple[tuple[str, Any], ...]]) -> _Made:
        schema, fields = key
        data = encode(schema, self.target, {name: stand_in(value) for name, value in fields})
        unresolved = tuple(
            each for name, value in fields if type(value) is not int for each in _unresolved(None, name, value)
        )
        return data, self._codec.layout(data, int.from_bytes(data, "little")), unresolved

    def set_registers(self, first: str, values: Sequence[Any], why: str, causes: Causes = ()) -> None:
        """Write a run of registers, each given as a number or as its fields."""
        start, layout = self._runs(first, len(values))
        words, unresolved = [], []
        for (_, register), value in zip(layout.registers, values, strict=True):
            if type(value) is dict:
                unresolved += [each for name, part in value.items() for each in _unresolved(register.name, name, part)]
                value = register.pack({name: stand_in(part) for name, part in value.items()})
            elif type(value) is not int:
                unresolved += _unresolved(register.name, None, value)
                value = stand_in(value)
            words.append(value)
        self.add(start + dwords.pack(words), layout, Origin(self.command, why, causes, tuple(unresolved)))

    def _run_start(self, first: str, count: int) -> tuple[bytes, Layout]:
        offset = registers_of(self.target.gpu)[first].offset
        space = space_of(offset)
        assert space is not None
        schema = schema_named(f"SET_{space.name}_REG", self.target)
        data = encode(schema, self.target, {"registers": [(offset + 4 * i, 0) for i in range(count)]})
        return data[: -4 * count], self._codec.packet(data).layout

    def fill(self, count: int, why: str) -> None:
        """So many fillers of one dword each."""
        data = dwords.pack([header.TYPE2_FILLER if self.chip.pads_with_type2 else header.NOP_FILLER])
        layout, origin = self._codec.packet(data).layout, Origin(self.command, why)
        for _ in range(count):
            self.add(data, layout, origin)

    def finish(self) -> None:
        gap = -(self.size + CHAIN_DWORDS) % _ALIGNMENT
        why = f"pad the buffer to a multiple of {_ALIGNMENT} dwords"
        if gap == 1:
            self.fill(1, why)
        elif gap:
            self.emit(NOP, why, data=(0,) * (gap - 1))
        self.fill(CHAIN_DWORDS, "leave room for a jump to the next command buffer")
