"""The vocabulary that schemas are written in."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pm4.hardware.fields import Field, Style, Value
from pm4.hardware.generations import GFX6, GFX12, Generation
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Space, registers_of
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.visitors import Reading, Walk, Writing


class Where(NamedTuple):
    """The generations and the engine that have a packet or a field. Combine with `&`."""

    first: Generation = GFX6
    last: Generation = GFX12
    mec: bool | None = None

    def __and__(self, other: "Where") -> "Where":
        mec = other.mec if self.mec is None else self.mec
        return Where(max(self.first, other.first), min(self.last, other.last), mec)

    def holds(self, target: Target) -> bool:
        return self.first <= target.gpu.generation <= self.last and self.mec in (None, target.is_mec)


ANYWHERE = Where()
GRAPHICS = Where(mec=False)
COMPUTE = Where(mec=True)


def since(generation: Generation) -> Where:
    return Where(first=generation)


def until(generation: Generation) -> Where:
    return Where(last=generation)


def only(first: Generation, last: Generation | None = None) -> Where:
    return Where(first, last or first)


def choice(*in_order: str, **by_number: int) -> dict[int, str]:
    """An enum: names counted from 0, then names with their numbers."""
    return dict(enumerate(in_order)) | {number: name for name, number in by_number.items()}


class EnumOf(NamedTuple):
    """The enum that a register's field has on the generation at hand."""

    register: str
    field: str


class Bits(NamedTuple):
    low: int
    high: int
    names: Mapping[int, str] | EnumOf | None = None
    on: Where = ANYWHERE
    style: Style = Style.NUMBER
    align: int = 1
    base: int = 0
    quiet: bool = False

    def field(self, name: str, target: Target) -> Field:
        names = self.names
        if isinstance(names, EnumOf):
            names = registers_of(target.gpu)[names.register].field(names.field).names
        return Field(name, self.low, self.high, names, self.style, align=self.align, base=self.base, quiet=self.quiet)


def Bit(bit: int, names: Mapping[int, str] | None = None, on: Where = ANYWHERE) -> Bits:
    return Bits(bit, bit, names, on)


def Hex(low: int = 0, high: int = 31, on: Where = ANYWHERE) -> Bits:
    return Bits(low, high, on=on, style=Style.HEX)


def Address(align: int = 1, low: int = 0, high: int = 63, on: Where = ANYWHERE) -> Bits:
    """A byte address. Give `low` only where other fields take the bits below it."""
    return Bits(low, high, on=on, style=Style.ADDRESS, align=align)


def RegisterIndex(low: int = 0, high: int = 17, space: Space | None = None, on: Where = ANYWHERE) -> Bits:
    """A register by its index in dwords, counted from the start of `space`."""
    return Bits(low, high, on=on, style=Style.REGISTER, base=space.start if space else 0)


Declared = Bits | list[Bits]  # A list holds one field's forms on different generations.


class Variant(NamedTuple):
    """One way in which a packet can be laid out. `step` is the unit in which an open-ended one grows."""

    cells: tuple[Cell, ...] = ()
    selectors: tuple[tuple[str, tuple[Value, ...]], ...] = ()
    step: int = 0

    @property
    def dwords(self) -> int:
        return sum(cell.dwords for cell in self.cells)

    def then(self, other: "Variant") -> "Variant":
        return Variant(self.cells + other.cells, self.selectors + other.selectors, other.step or self.step)


class Part:
    """A piece of a packet's body."""

    def read(self, walk: Reading) -> None:
        raise NotImplementedError

    def write(self, walk: Writing) -> None:
        raise NotImplementedError

    def variants(self, target: Target) -> Iterator[Variant]:
        raise NotImplementedError


class Group(Part):
    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def read(self, walk: Reading) -> None:
        for part in self.parts:
            part.read(walk)

    def write(self, walk: Writing) -> None:
        for part in self.parts:
            part.write(walk)

    def variants(self, target: Target) -> Iterator[Variant]:
        found = [Variant()]
        for part in self.parts:
            found = [head.then(tail) for tail in part.variants(target) for head in found]
        return iter(found)


class Dword(Part):
    """One dword of fields. Bits that no field takes are reserved."""

    size = 1
    role = Role.FIELDS

    def __init__(self, **fields: Declared) -> None:
        self._declared = fields
        self._cells: dict[Target, Cell] = {}

    def cell(self, target: Target) -> Cell:
        cell = self._cells.get(target)
        if cell is None:
            cell = self._cells[target] = self._make_cell(target)
        return cell

    def _make_cell(self, target: Target) -> Cell:
        return Cell(self.size, self._fields(target), self.role)

    def _fields(self, target: Target) -> list[Field]:
        return [
            bits.field(name, target)
            for name, forms in self._declared.items()
            for bits in (forms if isinstance(forms, list) else [forms])
            if bits.on.holds(target)
        ]

    def read(self, walk: Reading) -> None:
        walk.add(self.cell(walk.target))

    def write(self, walk: Writing) -> None:
        walk.add(self.cell(walk.target))

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self.cell(target),))


class Qword(Dword):
    """Two dwords read as one number, low dword first, so that an address is one field."""

    size = 2


class RegisterValue(Dword):
    """A dword that the packet hands on to a register, and so has that register's fields."""

    def __init__(self, alias: str, register: str, **more_fields: Declared) -> None:
        super().__init__(**more_fields)
        self._alias = alias
        self._register = register

    def _make_cell(self, target: Target) -> Cell:
        register = registers_of(target.gpu).find(self._register)
        if register is None:  # The packet is from another generation, which is reported elsewhere.
            return Cell(1, [Field(self._alias, 0, 31, style=Style.HEX)])
        own = self._fields(target)  # The packet keeps these bits for itself.
        taken = sum(field.mask for field in own)
        fields = [each for each in register.fields if not each.name.startswith("reserved") and not each.mask & taken]
        return Cell(1, fields + own, alias=self._alias)


def Dwords(*names: str, style: Style = Style.NUMBER) -> Group:
    """Dwords that are one field each."""
    return Group(*(Dword(**{name: Bits(0, 31, style=style)}) for name in names))


class On(Group):
    """Parts that only some generations or engines have."""

    def __init__(self, where: Where, *parts: Part, otherwise: Sequence[Part] = ()) -> None:
        super().__init__(*parts)
        self._where = where
        self._then, self._otherwise = Group(*parts), Group(*otherwise)

    def _for(self, target: Target) -> Group:
        return self._then if self._where.holds(target) else self._otherwise

    def read(self, walk: Reading) -> None:
        self._for(walk.target).read(walk)

    def write(self, walk: Writing) -> None:
        self._for(walk.target).write(walk)

    def variants(self, target: Target) -> Iterator[Variant]:
        return self._for(target).variants(target)


class Select(Part):
    """The reading that an earlier field's value picks."""

    def __init__(self, selector: str, cases: Mapping[tuple[Value, ...], Part], otherwise: Part) -> None:
        self._selector = selector
        self._cases = cases
        self._by_value = {value: part for values, part in cases.items() for value in values}
        self._otherwise = otherwise

    def _picked(self, walk: Walk) -> Part:
        return self._by_value.get(walk.selector(self._selector), self._otherwise)

    def read(self, walk: Reading) -> None:
        self._picked(walk).read(walk)

    def write(self, walk: Writing) -> None:
        self._picked(walk).write(walk)

    def variants(self, target: Target) -> Iterator[Variant]:
        """A selector with no values stands for all the values that no other case names."""
        for values, part in [*self._cases.items(), ((), self._otherwise)]:
            for variant in part.variants(target):
                yield Variant(selectors=((self._selector, values),)).then(variant)


class Optional(Group):
    """Parts that only the packet's length announces. `before` counts the dwords that always follow them."""

    def __init__(self, *parts: Part, before: int = 0) -> None:
        super().__init__(*parts)
        self._before = before

    def read(self, walk: Reading) -> None:
        if walk.left > self._before:
            super().read(walk)

    def write(self, walk: Writing) -> None:
        cells = [cell for variant in super().variants(walk.target) for cell in variant.cells]
        if any(name in walk.given for cell in cells for name in cell.by_name):
            super().write(walk)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant()
        yield from super().variants(target)


class Data(Part):
    """All the dwords that are left, as a list. `unit` is the size of a record among them."""

    def __init__(self, name: str = "data", minimum: int = 0, unit: int = 1) -> None:
        self._name = name
        self._minimum = minimum
        self._unit = unit

    def _cell(self, dwords: int) -> Cell:
        return Cell(max(dwords - dwords % self._unit, self._minimum), role=Role.DATA, name=self._name)

    def read(self, walk: Reading) -> None:
        walk.add(self._cell(walk.left))

    def write(self, walk: Writing) -> None:
        data = walk.take_data(self._name)
        data += [0] * (-len(data) % self._unit)
        data += [0] * (self._minimum - len(data))
        walk.add_dwords(self._cell(len(data)), data)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self._cell(0),), step=self._unit)


class Filler(Dword):
    """A dword that is there only because a packet needs a body."""

    def __init__(self) -> None:
        super().__init__(dummy=Bits(0, 31, style=Style.HEX, quiet=True))
