"""A layout is all that packets of one shape have in common, worked out once so that reading one is cheap."""

import struct
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pm4.hardware.fields import Field, Value
from pm4.hardware.generations import GFX9
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.schema import Schema
from pm4.support import dwords
from pm4.support.findings import Finding

UNDECODABLE, EMPTY = "UNDECODABLE", "EMPTY"  # The names of dwords that are no packet.

Fields = dict[str, Value | list[int]]


class RegisterWrite(NamedTuple):
    """A value that a packet writes to a register."""

    register: Register
    value: int

    @property
    def name(self) -> str:
        return self.register.name

    @property
    def fields(self) -> dict[str, Value]:
        return self.register.unpack(self.value)


class Layout:
    """`cells` cover every dword. `problems` hold for each packet of this layout; `check` adds those of one."""

    def __init__(
        self,
        name: str,
        target: Target,
        cells: Sequence[Cell],
        schema: Schema | None = None,
        problems: Iterable[Finding] = (),
        is_whole: bool = True,
    ) -> None:
        self.name = name
        self.target = target
        self.cells = tuple(cells)
        self.schema = schema
        self.problems = tuple(problems)
        self.is_whole = is_whole  # Whether the packet has just the dwords that its schema asks for.
        self.positions: list[int] = []
        self.must_be_zero = 0  # Bits that are clear in a valid packet, over the packet as one number.
        position = 0
        for cell in cells:
            self.positions.append(position)
            if cell.reserved or cell.misaligned:
                self.must_be_zero |= (cell.reserved | cell.misaligned) << 32 * position
            position += cell.dwords
        codes = (f"{4 * cell.dwords}s" if cell.role is Role.DATA else " IQ"[cell.dwords] for cell in cells)
        self.unpack = struct.Struct("<" + "".join(codes)).unpack
        self.registers = tuple((i, cell.register) for i, cell in enumerate(cells) if cell.register)

    @cached_property
    def extractors(self) -> list[tuple[str, int, int, int]]:
        """For each field: its name, its cell, its mask and its shift."""
        return [(field.name, i, field.mask, field.shift) for i, cell in enumerate(self.cells) for field in cell.fields]

    @cached_property
    def places(self) -> dict[str, tuple[int, Field]]:
        """Each field by name, after the number of its cell."""
        return {field.name: (i, field) for i, cell in reversed(list(enumerate(self.cells))) for field in cell.fields}

    def fields(self, data: bytes, brief: bool = False) -> Fields:
        """With `brief`, a zero that shares its dword with other fields is left out."""
        fields: Fields = {}
        word: Any
        for cell, position, word in zip(self.cells, self.positions, self.unpack(data), strict=True):
            if cell.role is Role.DATA:
                fields[cell.name] = list(dwords.unpack(word))
                continue
            for field in cell.shown_fields:
                if word & field.mask or not (field.quiet or (brief and len(cell.fields) > 1)):
                    fields[field.name] = field.read(word)
            if word & cell.reserved:
                fields[f"reserved_{position}"] = word & cell.reserved
        return fields

    def writes(self, data: bytes) -> list[RegisterWrite]:
        words = self.unpack(data)
        return [RegisterWrite(register, words[i]) for i, register in self.registers]

    def check(self, data: bytes) -> list[Finding]:
        findings = list(self.problems)
        for cell, position, word in zip(self.cells, self.positions, self.unpack(data), strict=True):
            if cell.reserved and word & cell.reserved:
                message = f"{self.name} sets reserved bits {word & cell.reserved:#x} at dword {position}"
                findings.append(Finding("warning", "reserved-bits", message))
            if cell.misaligned and word & cell.misaligned:
                field = next(field for field in cell.fields if field.align > 1)
                message = f"{self.name}'s {field.name} {field.number(word):#x} is not a multiple of {field.align}"
                # Before gfx9 the two lowest bits of some addresses ask for a byte swap, so this may be meant.
                certain = word & cell.misaligned & 3 and self.target.generation >= GFX9
                findings.append(Finding("error" if certain else "warning", "misaligned-address", message))
        return findings


def opaque_layout(name: str, target: Target, length: int) -> Layout:
    return Layout(name, target, [Cell(length, role=Role.DATA, name="data")])
