"""The one packet type: lowering makes it, decoding makes it, and everything after them takes either."""

from functools import cache

import msgspec

from pm4.hardware.fields import Style, Value
from pm4.hardware.generations import PM4_QUEUES, Generation
from pm4.hardware.gpus import Target, find_gpu
from pm4.packets.engines import ENGINES, schema_named
from pm4.packets.layout import Fields, Layout, RegisterWrite
from pm4.radv.meta import MetaShader
from pm4.support import dwords
from pm4.support.findings import CommandRef


class Unresolved(msgspec.Struct, frozen=True, gc=False):
    """A value that the trace does not determine.

    It is part of an address if `symbol` names what the driver placed: the bits from `shift` up of that
    address plus `offset`. Otherwise it is an estimate of what `about` says, or simply unknown.
    """

    register: str | None
    field: str | None
    about: str = ""
    symbol: str | None = None
    offset: int = 0
    shift: int = 0
    nth: int = 0  # Which write of the register it is, where a packet has several.


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Why lowering made a packet. `causes` are earlier commands that only marked the state that it emits."""

    command: CommandRef
    why: str
    causes: tuple[CommandRef, ...] = ()
    unresolved: tuple[Unresolved, ...] = ()
    program: str = ""  # Of a draw or a dispatch: the name of its pipeline.
    meta: MetaShader | None = None  # If that is one of the driver's own.


class Packet(msgspec.Struct, eq=False, gc=False):
    """The dwords of one packet, with their reading. `offset` counts dwords from the start of `buffer`."""

    data: bytes
    layout: Layout
    buffer: str = ""
    offset: int = 0
    origin: Origin | None = None

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def dwords(self) -> tuple[int, ...]:
        return dwords.unpack(self.data)

    @property
    def fields(self) -> Fields:
        """Each field by name. An enum's value is its name, and an address is a number."""
        return self.layout.fields(self.data)

    @property
    def registers(self) -> list[RegisterWrite]:
        return self.layout.writes(self.data)

    @property
    def place(self) -> str:
        return f"{self.buffer}+{self.offset}"

    def number(self, name: str) -> int:
        """One field as a number, whether or not it has an enum; 0 if only other packets or forms have it."""
        if place := self.layout.places.get(name):
            return place[1].number(self.layout.unpack(self.data)[place[0]])
        if not _is_field_name(name):
            raise KeyError(f"no packet has a field {name!r}")
        return 0

    def value(self, name: str) -> Value:
        """One field that the packet has, as `fields` gives it."""
        cell, field = self.layout.places[name]
        return field.read(self.layout.unpack(self.data)[cell])

    def numbers(self) -> dict[str, int]:
        """Every field as a number."""
        words = self.layout.unpack(self.data)
        return {name: (words[i] & mask) >> shift for name, i, mask, shift in self.layout.extractors}

    def addresses(self) -> dict[str, int]:
        return {
            field.name: field.number(word)
            for cell, word in zip(self.layout.cells, self.layout.unpack(self.data), strict=True)
            for field in cell.fields
            if field.style is Style.ADDRESS
        }

    def __bytes__(self) -> bytes:
        return self.data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packet) and self.data == other.data

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        """Code that builds the packet again."""
        target = self.layout.target
        where = f"gpu={target.gpu.name!r}, queue={target.queue.value!r}"
        is_regular = self.layout.schema and self.layout.is_whole and not self.layout.problems
        if not is_regular or schema_named(self.name, target) is not self.layout.schema:
            return f"pm4.parse_packet(bytes.fromhex({self.data.hex()!r}), {where})"
        addresses = self.addresses()
        given = [
            f"{name}={value:#x}" if name in addresses else f"{name}={value!r}"
            for name, value in self.layout.fields(self.data, brief=True).items()
        ]
        if writes := self.registers:
            given.append(f"registers=[{', '.join(f'({write.name!r}, {write.value:#x})' for write in writes)}]")
        return f"pm4.packet({', '.join([repr(self.name), where, *given])})"


@cache
def _is_field_name(name: str) -> bool:
    schemas = [schema for engine in ENGINES for schema in engine.catalog.schemas]
    if any(name in schema.declared for schema in schemas):
        return True
    # The rest come from registers, such as a dispatch's initiator, and differ by generation.
    targets = (Target(find_gpu(str(generation)), queue) for generation in Generation for queue in PM4_QUEUES)
    variants = (variant for target in targets for schema in schemas for variant in schema.variants(target))
    return any(name in cell.by_name for variant in variants for cell in variant.cells)
