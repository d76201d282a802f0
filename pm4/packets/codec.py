"""The bulk codec: shifts and masks, derived from the schemas one shape of packet at a time."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import repeat
from operator import and_, attrgetter
from typing import Any, cast

from pm4.hardware.gpus import Target
from pm4.packets.engine import Engine
from pm4.packets.engines import engine_of
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.schema import Schema
from pm4.packets.language.visitors import Reading, Writing
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.support import dwords
from pm4.support.findings import Finding

_CELL_BUDGET = 200_000  # Bounds the memory that the layouts take.
_from_bytes: Callable[[bytes, Any], int] = int.from_bytes


_MUST_BE_ZERO = attrgetter("must_be_zero")


class _Shape:
    """The layouts of packets with one header, by the bits of the body that tell them apart."""

    __slots__ = ("deciding", "layouts")

    def __init__(self) -> None:
        self.deciding = 0
        self.layouts: dict[int, Layout] = {}


class Codec:
    """Reads packets for one target. With `any_queue`, it also reads those of its engine's other queues."""

    def __init__(self, target: Target, any_queue: bool) -> None:
        self.target = target
        self.any_queue = any_queue
        self.engine = engine_of(target.queue)
        others = [queue for queue in self.engine.queues if queue is not target.queue] if any_queue else []
        self.readers = (target, *(Target(target.gpu, queue) for queue in others))
        self._shapes: dict[int, _Shape] = {}
        self._cells = 0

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
        numbers, shapes = list(map(_from_bytes, datas, repeat("little"))), self._shapes.get
        known = [
            (shape := shapes(number & 0xFFFF_FFFF)) and shape.layouts.get(number & shape.deciding) for number in numbers
        ]  # As `layout` does.
        if None in known:
            known = [known[i] or self.layout(data, numbers[i]) for i, data in enumerate(datas)]
        found = cast(list[Layout], known)
        has_wrong_bits = any(map(and_, numbers, map(_MUST_BE_ZERO, found)))
        if not (has_wrong_bits or any(layout.problems for layout in set(found))):
            return found, []
        return found, [i for i, layout in enumerate(found) if numbers[i] & layout.must_be_zero or layout.problems]

    def packet(self, data: bytes) -> Packet:
        """One packet, which may be shorter or longer than its header says."""
        if 4 * self.engine.claimed_dwords(dwords.view(data), self.target) == len(data):
            return Packet(data, self.layout(data, int.from_bytes(data, "little")))
        return Packet(data, self._resolve(dwords.unpack(data))[0])

    def _resolve(self, words: tuple[int, ...]) -> tuple[Layout, int]:
        schema = self.engine.schema_of(words[0], self.target)
        if schema is None:
            return self.engine.layout_without_schema(words, self.target), 0
        layouts, consulted = [], 0
        for target in self.readers:
            visitor = schema.read(target, words)
            consulted |= visitor.consulted
            layouts.append(_layout_of(schema, visitor, self.engine))
            if not layouts[-1].problems:
                break
        return min(layouts, key=lambda layout: len(layout.problems)), consulted


def _layout_of(schema: Schema, visitor: Reading, engine: Engine) -> Layout:
    name, target, length = schema.packet_name, visitor.target, len(visitor.dwords)
    problems = []
    if not schema.on.first <= target.generation <= schema.on.last:
        problems.append(Finding("error", "wrong-generation", f"{target.generation!s} does not have {name}"))
    elif not schema.on.holds(target):
        problems.append(Finding("error", "wrong-queue", f"a {target.queue} queue does not have {name}"))
    if visitor.strays:
        register, space = visitor.strays[0]
        message = f"{name} reaches {register.offset:#x}, past the {space.name} registers, which end at {space.end:#x}"
        problems.append(Finding("error", "register-range", message))
    cells, left = [], length
    for cell in visitor.cells:
        if cell.dwords > left:
            break
        cells.append(cell)
        left -= cell.dwords
    if left:
        cells.append(Cell(left, role=Role.DATA, name="extra"))
    if visitor.left and length == engine.claimed_dwords(visitor.dwords, target):
        problems.append(
            Finding("error", "wrong-length", f"{name} has {length} dwords here, and needs {visitor.position}")
        )
    if visitor.stated_writes not in (None, writes := sum(cell.role is Role.VALUE for cell in cells)):
        message = f"{name} says that it writes {visitor.stated_writes} registers, and has {writes}"
        problems.append(Finding("error", "wrong-length", message))
    return Layout(name, target, cells, schema, problems, is_whole=not visitor.left)


@cache
def codec_for(target: Target, any_queue: bool = False) -> Codec:
    return Codec(target, any_queue)


def encode(schema: Schema, target: Target, fields: Mapping[str, Any]) -> bytes:
    """The bytes of a packet with these fields."""
    return assemble(schema, schema.write(target, fields))


def assemble(schema: Schema, visitor: Writing) -> bytes:
    words: list[int] = []
    for cell, content in zip(visitor.cells, visitor.contents, strict=True):
        if isinstance(content, list):
            words += content
        else:
            word = sum(content.values())
            words += (word,) if cell.dwords == 1 else (word & dwords.DWORD_MASK, word >> 32)
    words[0] |= schema.header_bits(len(words))
    return dwords.pack(words)
