"""Making packets through their schemas, each with the command that caused it and the reason.

In RADV: radv_amdgpu_cs_grow, radv_amdgpu_cs_finalize.
"""

import struct
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from pm4.hardware.generations import GFX7, GFX8, GFX9, GFX10, GFX11_5, GFX12, Queue
from pm4.hardware.gpus import Target
from pm4.hardware.registers import SH, UCONFIG, Register, registers_of, space_of
from pm4.lowering.cs.pairs import Held, Pairer
from pm4.lowering.cs.unknowns import Estimate, GpuAddress, Number, Unknown, stand_in
from pm4.packets.codec import codec_for, encode
from pm4.packets.engines import schema_named
from pm4.packets.language.parts import Where, only, since, until
from pm4.packets.language.schema import Schema
from pm4.packets.layout import Layout
from pm4.packets.packers import packers_for
from pm4.packets.packet import Origin, Packet, Unresolved
from pm4.packets.type3 import header
from pm4.packets.type3.flow import INDIRECT_BUFFER, NOP
from pm4.packets.type3.memory import WRITE_DATA
from pm4.packets.type3.sync import EVENT_WRITE
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.meta import MetaShader
from pm4.support import dwords
from pm4.support.dwords import align_up
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo

_ALIGNMENT = 8
CHAIN_DWORDS = 4
_AS_USUAL = nullcontext()
_NUMBERS = frozenset([int])
FIRST_CHUNK_DWORDS = 20 * 1024 - CHAIN_DWORDS
_MAX_CHUNK_BYTES, _CHUNK_ALIGNMENT = (1 << 20) - 1, 256  # In bytes.

Causes = tuple[CommandRef, ...]
_Made = tuple[bytes, Layout, tuple[Unresolved, ...]]
# Registers that the firmware must treat specially. An index in the packet tells it how.
_INDEXES: dict[str, tuple[tuple[Where, int], ...]] = {
    "VGT_PRIMITIVE_TYPE": ((since(GFX7), 1),),
    "VGT_INDEX_TYPE": ((since(GFX9), 2),),
    "VGT_LS_HS_CONFIG": ((since(GFX7), 2),),
    "IA_MULTI_VGT_PARAM": ((only(GFX7, GFX8), 1), (only(GFX9), 4)),
    **dict.fromkeys(
        ("SPI_SHADER_PGM_RSRC3_VS", "SPI_SHADER_PGM_RSRC3_GS", "SPI_SHADER_PGM_RSRC4_GS"), ((until(GFX11_5), 3),)
    ),
}
_HAS_INDEX_PACKET = {SH: since(GFX10), UCONFIG: since(GFX9)}


class Launched(Protocol):
    """The pipeline or the program of a launch."""

    @property
    def name(self) -> str: ...
    @property
    def meta(self) -> MetaShader | None: ...


class Write(msgspec.Struct, gc=False):
    """A run of registers, each a number or its fields. A tracked one is skipped if they hold those values already.

    A field that the generation lacks is left out, and one that is too wide is cut, as the driver cuts it.
    """

    first: str
    values: Sequence[Any]
    why: str
    is_tracked: bool = False
    is_paired: bool = False  # Whether it shares a packet with the paired writes next to it, where that can be done.


class Event(NamedTuple):
    """An EVENT_WRITE to emit, with its reason."""

    name: str
    why: str


class Prepared(msgspec.Struct, gc=False):
    """A packet that is ready to be emitted many times. `tracked` has each of its registers with its value."""

    data: bytes
    layout: Layout
    why: str
    unresolved: tuple[Unresolved, ...]
    tracked: frozenset[tuple[int, Number]] = frozenset()


def _unresolved(register: str | None, field: str | None, value: object) -> list[Unresolved]:
    if isinstance(value, GpuAddress):
        return [Unresolved(register, field, "", value.symbol, value.offset, value.shift)] if value.symbol else []
    return [Unresolved(register, field, value.about)] if isinstance(value, Estimate) else []


def _fitted(register: Register, fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        field.name: value & field.mask >> field.low if isinstance(value := fields[field.name], int) else value
        for field in register.fields
        if field.name in fields
    }


def before_jump(packets: list[Packet]) -> list[Packet]:
    """The packets of a finished buffer, without those that only leave room for a jump."""
    room = packets[-1 if len(packets[-1].data) == 4 * CHAIN_DWORDS else -CHAIN_DWORDS :]
    is_room = all(packet.name in ("NOP", "TYPE2", "INDIRECT_BUFFER") for packet in room)
    return packets[: -len(room)] if is_room and packets[-1].layout.target.queue is not Queue.SDMA else packets


def _with_jump(write: Packet, jump: bytes, address: GpuAddress) -> Packet:
    """A WRITE_DATA with a jump as its data. The length of a chunk depends on work that is not imitated."""
    assert write.origin is not None
    values = [*address.halves, GpuAddress(0, f"the length of {address.symbol}")]
    unresolved = [part for i, value in enumerate(values, 1) for part in _unresolved(None, f"data[{i}]", value)]
    origin = replace(write.origin, unresolved=(*write.origin.unresolved, *unresolved))
    return replace(write, data=write.data[: -len(jump)] + jump, origin=origin)


class _Estimating:
    """Adds a mark to those that each new packet gets, for as long as it is entered."""

    __slots__ = ("_about", "_marks")

    def __init__(self, marks: list[Unresolved], about: str) -> None:
        self._marks, self._about = marks, about

    def __enter__(self) -> None:
        self._marks.append(Unresolved(None, None, self._about))

    def __exit__(self, *error: object) -> None:
        self._marks.pop()


class Emitter:
    """The packets of one buffer. `command` is the one that is being lowered."""

    def __init__(self, name: str, target: Target, driver: Driver, command: CommandRef) -> None:
        self.name = self.first_name = name
        self.target = target
        self.driver = driver
        self.generation = target.generation
        self.chip = target.gpu.chip
        self.command = command
        self.packets: list[Packet] = []
        self.size = 0
        self.full_chunks: list[list[Packet]] = []  # Each ends in room for the jump to the next. `packets` is the last.
        self._ways_back: dict[
            int, int
        ] = {}  # For a chunk that ends in generated packets, where its way back is written.
        self.can_chain = True
        self.room = sys.maxsize  # The dwords that the present chunk can take.
        self._codec, self._packers = codec_for(target), packers_for(target)
        self._made: Memo[tuple[Schema, tuple[tuple[str, Any], ...]], _Made] = Memo(self._make)
        self._runs = cache(self._run)
        self._estimated: list[Unresolved] = []  # The innermost counts.
        self._stands_for: MetaShader | None = None
        self.always_tracked = {run.first for run in driver.also_tracked if run.is_on(self.chip)}
        self._pairer = Pairer(target) if driver.pairs_registers(self.chip) else None
        self._held: dict[str, list[Held] | None] = {}  # By the name of the packets that are being held back.

    def estimating(self, about: str | None) -> AbstractContextManager[None]:
        """Mark as estimates, whole, the packets that are made meanwhile."""
        return _Estimating(self._estimated, about) if about else _AS_USUAL

    @contextmanager
    def standing_for(self, work: MetaShader) -> Iterator[None]:
        """Mark the packets that are made meanwhile as stand-ins for work of the driver's that is not imitated."""
        self._stands_for = work
        yield
        self._stands_for = None

    @contextmanager
    def _holding(self, name: str, held: list[Held] | None) -> Iterator[None]:
        before, self._held[name] = self._held.get(name), held
        yield
        self._held[name] = before
        if held and self._pairer:
            self.add(*self._pairer.merged(held))

    def pairing_context_registers(self) -> AbstractContextManager[None]:
        """Put the context registers that are set meanwhile into one packet, if the driver does so on this chip."""
        return self._holding("SET_CONTEXT_REG", []) if self._pairer else _AS_USUAL

    def buffering_shader_registers(self, is_on: bool = True) -> AbstractContextManager[None]:
        """Likewise for shader registers, which only gfx12 has buffered."""
        if self._pairer and self.generation >= GFX12:
            return self._holding("SET_SH_REG", [] if is_on else None)
        return _AS_USUAL

    def add(self, data: bytes, layout: Layout, origin: Origin) -> None:
        if self._estimated:
            origin = replace(origin, unresolved=(*origin.unresolved, self._estimated[-1]))
        if self._stands_for:
            origin = replace(origin, meta=self._stands_for)
        if self._held and (held := self._held.get(layout.name)) is not None:
            held.append((data, layout, origin))
            return
        count = len(data) >> 2
        if self.size + count > self.room:
            self.reserve(count)
        self.packets.append(Packet(data, layout, self.name, self.size, origin))
        self.size += count

    def reserve(self, count: int) -> None:
        """Go on in a new chunk of memory, twice as large, unless so many dwords fit (radeon_check_space)."""
        if self.size + count > self.room:
            size = align_up(min(max(4 * count + 16, 8 * self.room), _MAX_CHUNK_BYTES), _CHUNK_ALIGNMENT)
            self.finish()
            self.start_chunk(size // 4 - CHAIN_DWORDS)

    def start_chunk(self, room: int) -> None:
        self.full_chunks.append(self.packets)
        self.packets, self.size, self.name = [], 0, f"{self.first_name}#{len(self.full_chunks) + 1}"
        self.room = room

    def write_way_back(self, place: GpuAddress) -> None:
        """Write a jump to the next chunk into memory. `chained` fills it in once that chunk is complete."""
        self.write_dwords(place, [0] * CHAIN_DWORDS, "end the generated packets with a jump back to the next chunk")
        self._ways_back[len(self.full_chunks)] = len(self.packets) - 1

    def pad_for_jump(self) -> None:
        self.finish()
        self.packets = before_jump(self.packets)
        self.size -= CHAIN_DWORDS

    def chained(self, number: int, address: GpuAddress, size: int) -> list[Packet]:
        """A full chunk, with the jump to the next in place of its last fillers, or as its way back."""
        chunk = self.full_chunks[number]
        data, layout, unresolved = self._make(
            (INDIRECT_BUFFER, (("address", address), ("ib_size", size), ("chain", 1), ("valid", 1)))
        )
        if (at := self._ways_back.get(number)) is not None:
            return [*chunk[:at], _with_jump(chunk[at], data, address), *chunk[at + 1 :]]
        body = before_jump(chunk)
        first = chunk[len(body)]
        assert first.origin is not None
        origin = Origin(first.origin.command, "this chunk of memory is full, so jump to the next", (), unresolved)
        return [*body, Packet(data, layout, first.buffer, first.offset, origin)]

    def repeat(self, packet: Packet, causes: Causes) -> None:
        """An earlier packet again, for the present command."""
        assert packet.origin is not None
        self.add(packet.data, packet.layout, Origin(self.command, packet.origin.why, causes, packet.origin.unresolved))

    def emit(self, schema: Schema, why: str, causes: Causes = (), /, **fields: Any) -> None:
        data, layout, unresolved = self._made[schema, tuple(fields.items())]
        self.add(data, layout, Origin(self.command, why, causes, unresolved))

    def launch(self, schema: Schema, why: str, program: Launched, counts: Sequence[int] = (), /, **fields: Any) -> None:
        """A draw or a dispatch. The `counts` that its body starts with seldom repeat, so they bypass the cache."""
        data, layout, unresolved = self._made[schema, tuple(fields.items())]
        if counts:
            data = data[:4] + dwords.pack(counts) + data[4 + 4 * len(counts) :]
        self.add(data, layout, Origin(self.command, why, (), unresolved, program.name, program.meta))

    def emit_data(self, schema: Schema, why: str, data: Sequence[Number], /, **fields: Any) -> None:
        """For a packet that ends in a list of dwords."""
        packed, layout, unresolved = self._make((schema, (*fields.items(), ("data", list(map(stand_in, data))))))
        unresolved += tuple(part for i, value in enumerate(data) for part in _unresolved(None, f"data[{i}]", value))
        self.add(packed, layout, Origin(self.command, why, (), unresolved))

    def write_dwords(self, address: GpuAddress, values: Sequence[Number], why: str, engine: str = "ME") -> None:
        self.emit_data(WRITE_DATA, why, values, dst_sel="MEMORY", wr_confirm=1, address=address, engine_sel=engine)

    def _make(self, key: tuple[Schema, tuple[tuple[str, Any], ...]]) -> _Made:
        schema, fields = key[0], dict(key[1])
        unresolved: list[Unresolved] = []
        for name, value in key[1]:
            if type(value) is int or type(value) is str:
                continue
            if isinstance(value, Unknown):
                fields[name] = value.stand_in
                unresolved += _unresolved(None, name, value)
            elif isinstance(value, int):
                fields[name] = int(value)  # A packer takes no subclass.
        data = self._packers.encode(schema, fields)
        return data, self._codec.layout(data, int.from_bytes(data, "little")), tuple(unresolved)

    def set_registers(self, first: str, values: Sequence[Any], why: str, causes: Causes = ()) -> None:
        """Write a run of registers, each given as a number or as its fields."""
        data, layout, unresolved = self._pack(first, values)
        self.add(data, layout, Origin(self.command, why, causes, unresolved))

    def set_numbers(self, first: str, values: Sequence[int], why: str, causes: Causes = ()) -> None:
        """The same for values that are all known, which is quicker."""
        pack, layout = self._runs(first, len(values))
        self.add(pack(*values), layout, Origin(self.command, why, causes))

    def set_pointer(self, register: str, address: GpuAddress, why: str, causes: Causes = ()) -> None:
        """Write the low half of an address to a register."""
        pack, layout = self._runs(register, 1)
        data, symbol = pack(address.stand_in & dwords.DWORD_MASK), address.symbol
        unresolved = (Unresolved(register, None, "", symbol, address.offset, address.shift),) if symbol else ()
        self.add(data, layout, Origin(self.command, why, causes, unresolved))

    def _pack(self, first: str, values: Sequence[Any]) -> _Made:
        pack, layout = self._runs(first, len(values))
        if _NUMBERS.issuperset(map(type, values)):
            return pack(*values), layout, ()
        words, unresolved = [], []
        for (_, register), value in zip(layout.registers, values, strict=True):
            if type(value) is dict:
                unresolved += [
                    field for name, part in value.items() for field in _unresolved(register.name, name, part)
                ]
                value = register.pack({name: stand_in(part) for name, part in value.items()})
            elif type(value) is not int:
                unresolved += _unresolved(register.name, None, value)
                value = stand_in(value)
            words.append(value)
        return pack(*words), layout, tuple(unresolved)

    def prepare(self, write: Write | Event) -> Prepared:
        if isinstance(write, Event):
            data, layout, _ = self._made[EVENT_WRITE, (("event_type", write.name),)]
            return Prepared(data, layout, write.why, ())
        is_tracked = write.is_tracked or write.first in self.always_tracked
        if not is_tracked and _NUMBERS.issuperset(map(type, write.values)):
            pack, layout = self._runs(write.first, len(write.values))
            return Prepared(pack(*write.values), layout, write.why, ())
        registers = [register for _, register in self._runs(write.first, len(write.values))[1].registers]
        values = [
            _fitted(register, value) if type(value) is dict else value
            for register, value in zip(registers, write.values, strict=True)
        ]
        data, layout, unresolved = self._pack(write.first, values)
        offsets = (register.offset for register in registers) if is_tracked else ()
        # An estimate is not taken for a known value that equals its stand-in.
        words = zip(values, dwords.unpack(data[8:]), strict=False)
        held = (value if isinstance(value, Estimate) else word for value, word in words)
        return Prepared(data, layout, write.why, unresolved, frozenset(zip(offsets, held, strict=False)))

    def write(self, *writes: Write | Event, causes: Causes = ()) -> None:
        for packet in map(self.prepare, writes):
            self.add(packet.data, packet.layout, Origin(self.command, packet.why, causes, packet.unresolved))

    def _run(self, first: str, count: int) -> tuple[Callable[..., bytes], Layout]:
        """What makes the packet for some registers from their values, and its layout."""
        offset = registers_of(self.target.gpu)[first].offset
        space = space_of(offset)
        assert space is not None
        index = next((index for where, index in _INDEXES.get(first, ()) if where.holds(self.target)), 0)
        if space is SH and self.driver.does(Behaviour.SETS_UNIT_MASKS_PLAINLY):
            index = 0
        has_own_packet = index and space in _HAS_INDEX_PACKET and _HAS_INDEX_PACKET[space].holds(self.target)
        schema = schema_named(f"SET_{space.name}_REG{'_INDEX' if has_own_packet else ''}", self.target)
        fields = {"registers": [(offset + 4 * i, 0) for i in range(count)], **({"index": index} if index else {})}
        data = encode(schema, self.target, fields)
        start = data[: -4 * count]
        return partial(struct.Struct(f"<{len(start)}s{count}I").pack, start), self._codec.packet(data).layout

    def fill(self, count: int, why: str) -> None:
        """So many fillers of one dword each."""
        data = dwords.pack([header.TYPE2_FILLER if self.chip.pads_with_type2 else header.NOP_FILLER])
        layout, origin = self._codec.packet(data).layout, Origin(self.command, why)
        for _ in range(count):
            self.add(data, layout, origin)

    def finish(self, can_chain: bool = True) -> None:
        self.can_chain = can_chain
        self.room = sys.maxsize
        gap = -(self.size + (CHAIN_DWORDS if can_chain else 0)) % _ALIGNMENT
        if not (can_chain or self.size):  # An IB cannot be empty.
            gap = _ALIGNMENT
        why = f"pad the buffer to a multiple of {_ALIGNMENT} dwords"
        if gap == 1:
            self.fill(1, why)
        elif gap:
            self.emit(NOP, why, data=(0,) * (gap - 1))
        if not can_chain:
            return
        why = "leave room for a jump to the next command buffer"
        if self.driver.does(Behaviour.LEAVES_ONE_NOP):
            self.emit(NOP, why, data=(0,) * (CHAIN_DWORDS - 1))
        else:
            self.fill(CHAIN_DWORDS, why)
