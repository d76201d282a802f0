"""The bulk codec: shifts and masks, derived from the schemas one shape of packet at a time."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.packets.catalog import schema_of
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.schema import Packet3
from pm4.packets.language.visitors import Reading
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.type3 import header
from pm4.support import dwords
from pm4.support.findings import Finding

UNDECODABLE = "UNDECODABLE"
EMPTY = "EMPTY"
# These bound the memory that the caches take.
_CELL_BUDGET = 200_000
_SOUND_PACKETS = 1 << 14

_TYPE0_CELL = Cell(1, [header.BASE_INDEX], Role.INDEX, known=header.TYPE.mask | header.COUNT.mask)
_TYPE2_CELL = Cell(1, known=header.TYPE.mask)


class _Shape:
    """The layouts of packets with one header, by the bits of the body that tell them apart."""

    __slots__ = ("deciding", "layouts")

    def __init__(self) -> None:
        self.deciding = 0
        self.layouts: dict[int, Layout] = {}


class Codec:
    """Reads packets for one target. With `any_queue`, a packet that only the other queue has is read as its."""

    def __init__(self, target: Target, any_queue: bool) -> None:
        self.target = target
        self.any_queue = any_queue
        self._readers = [target]
        if any_queue:
            self._readers += [Target(target.gpu, queue) for queue in Queue if queue is not target.queue]
        self._shapes: dict[int, _Shape] = {}
        self._cells = 0
        self._sound: dict[bytes, Layout] = {}

    def layout(self, data: bytes, number: int) -> Layout:
        """The layout of a packet as long as its header says. `number` is `data` as one little-endian integer."""
        shape = self._shapes.get(number & 0xFFFF_FFFF)
        if shape is not None and (layout := shape.layouts.get(number & shape.deciding)):
            return layout
        layout, consulted = self._resolve(dwords.unpack(data))
        self._cells += len(layout.cells)
        if self._cells > _CELL_BUDGET:
            self._shapes.clear()
            self._cells = 0
        shape = self._shapes.setdefault(number & 0xFFFF_FFFF, _Shape())
        if consulted & ~shape.deciding:
            shape.deciding |= consulted
            shape.layouts.clear()
        shape.layouts[number & shape.deciding] = layout
        return layout

    def layouts(self, datas: list[bytes]) -> tuple[list[Layout], list[int]]:
        """The layout of each packet, and the indexes of those for which `Layout.check` has findings."""
        sound, faulty = self._sound, []
        if len(sound) > _SOUND_PACKETS:
            sound.clear()
        found: list[Any] = list(map(sound.get, datas))
        for i in [i for i, layout in enumerate(found) if layout is None]:
            data = datas[i]
            number = int.from_bytes(data, "little")
            found[i] = layout = self.layout(data, number)
            if number & layout.suspect or layout.problems:
                faulty.append(i)
            else:
                sound[data] = layout
        return found, faulty

    def packet(self, data: bytes) -> Packet:
        """One packet, which may be shorter or longer than its header says."""
        number = int.from_bytes(data, "little")
        if 4 * header.claimed_dwords(number & 0xFFFF_FFFF) == len(data):
            return Packet(data, self.layout(data, number))
        return Packet(data, self._resolve(dwords.unpack(data))[0])

    def opaque(self, name: str, length: int) -> Layout:
        return Layout(name, self.target, [Cell(length, role=Role.DATA, name="data")])

    def schema(self, first: int) -> Packet3 | None:
        """The schema that a type-3 header names."""
        return schema_of(header.OPCODE.number(first), header.claimed_dwords(first), self.target)

    def allows_length(self, schema: Packet3, length: int) -> bool:
        return any(schema.allows_length(target, length) for target in self._readers)

    def _resolve(self, words: tuple[int, ...]) -> tuple[Layout, int]:
        kind = header.TYPE.number(words[0])
        if kind == 2 and len(words) == 1:
            return Layout("TYPE2", self.target, [_TYPE2_CELL]), 0
        if kind == 0:
            walk = Reading(self.target, words)
            walk.add(_TYPE0_CELL)
            for i in range(walk.left):
                walk.add_value(4 * (header.BASE_INDEX.number(words[0]) + i), None)
            return Layout("TYPE0", self.target, walk.cells), 0
        if kind != 3:
            return self.opaque(UNDECODABLE, len(words)), 0
        schema = self.schema(words[0])
        if schema is None:
            cells = [header.TYPE3_CELL, Cell(len(words) - 1, role=Role.DATA, name="data")]
            return Layout(f"UNKNOWN_0x{header.OPCODE.number(words[0]):02X}", self.target, cells), 0
        layouts, consulted = [], 0
        for target in self._readers:
            walk = schema.read(target, words)
            consulted |= walk.consulted
            layouts.append(_layout_of(schema, walk))
            if not layouts[-1].problems:
                break
        return min(layouts, key=lambda layout: len(layout.problems)), consulted


def _layout_of(schema: Packet3, walk: Reading) -> Layout:
    name, target, length = schema.packet_name, walk.target, len(walk.dwords)
    problems = []
    if not schema.on.first <= target.generation <= schema.on.last:
        problems.append(Finding("error", "wrong-generation", f"{target.generation!s} does not have {name}"))
    elif not schema.on.holds(target):
        problems.append(Finding("error", "wrong-queue", f"a {target.queue} queue does not have {name}"))
    if walk.strays:
        register, space = walk.strays[0]
        message = f"{name} reaches {register.offset:#x}, past the {space.name} registers, which end at {space.end:#x}"
        problems.append(Finding("error", "register-range", message))
    cells, left = [], length
    for cell in walk.cells:
        if cell.dwords > left:
            break
        cells.append(cell)
        left -= cell.dwords
    if left:
        cells.append(Cell(left, role=Role.DATA, name="extra"))
    if walk.left and length == header.claimed_dwords(walk.dwords[0]):
        problems.append(Finding("error", "wrong-length", f"{name} has {length} dwords here, and needs {walk.position}"))
    return Layout(name, target, cells, schema, problems, is_whole=not walk.left)


@cache
def codec_for(target: Target, any_queue: bool = False) -> Codec:
    return Codec(target, any_queue)


def encode(schema: Packet3, target: Target, fields: Mapping[str, Any]) -> bytes:
    walk = schema.write(target, fields)
    words: list[int] = []
    for cell, content in zip(walk.cells, walk.contents, strict=True):
        if isinstance(content, list):
            words += content
        else:
            word = sum(content.values())
            words += (word,) if cell.dwords == 1 else (word & dwords.DWORD_MASK, word >> 32)
    words[0] |= header.type3_header(schema.opcode, len(words))
    return dwords.pack(words)
