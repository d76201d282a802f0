"""PM4 as an engine."""

from collections.abc import Sequence

from pm4.hardware.generations import PM4_QUEUES
from pm4.hardware.gpus import Target
from pm4.packets.engine import Engine
from pm4.packets.framing import Frameable, Framing
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.schema import Schema
from pm4.packets.language.visitors import Reading
from pm4.packets.layout import Layout
from pm4.packets.type3 import header
from pm4.packets.type3.catalog import CATALOG, type3_schema
from pm4.packets.type3.framing import RepairingFraming, headers_of
from pm4.support import dwords

_IB_ALIGNMENT = 8  # In dwords.
_TYPE0_CELL = Cell(1, [header.BASE_INDEX], Role.INDEX, known=header.TYPE.mask | header.COUNT.mask)
_TYPE2_CELL = Cell(1, known=header.TYPE.mask)


class _Pm4(Engine):
    """The engine of the graphics and compute queues."""

    name = "PM4"
    package = "type3"
    queues = PM4_QUEUES
    catalog = CATALOG

    def schema_of(self, first: int, target: Target) -> Schema | None:
        return type3_schema(first, target) if header.TYPE.number(first) == 3 else None

    def padding(self, length: int, target: Target) -> bytes:
        missing = -length % _IB_ALIGNMENT
        if target.gpu.chip.pads_with_type2:
            return dwords.pack([header.TYPE2_FILLER] * missing)
        return dwords.pack([header.type3_header(header.NOP_OPCODE, missing), *[0] * (missing - 1)] if missing else [])

    def claimed_dwords(self, words: Sequence[int], target: Target) -> int:
        return header.claimed_dwords(words[0])

    def layout_without_schema(self, words: Sequence[int], target: Target) -> Layout:
        kind = header.TYPE.number(words[0])
        if kind == 2 and len(words) == 1:
            return Layout("TYPE2", target, [_TYPE2_CELL])
        if kind == 0:
            reading = Reading(target, words)
            reading.add(_TYPE0_CELL)
            for i in range(reading.left):
                reading.add_value(4 * (header.BASE_INDEX.number(words[0]) + i), None)
            return Layout("TYPE0", target, reading.cells)
        if kind == 3:
            cells = [header.TYPE3_CELL, Cell(len(words) - 1, role=Role.DATA, name="data")]
            return Layout(f"UNKNOWN_0x{header.OPCODE.number(words[0]):02X}", target, cells)
        return super().layout_without_schema(words, target)

    def frame(self, buffer: Frameable, readers: tuple[Target, ...]) -> Framing:
        return RepairingFraming(buffer, headers_of(readers))


PM4 = _Pm4()
