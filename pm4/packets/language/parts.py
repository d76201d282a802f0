"""The vocabulary that schemas are written in. docs/architecture.md describes it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pm4.hardware.fields import Field, SometimesNamed, Style, Value
from pm4.hardware.generations import GFX6, GFX12, Generation, Processor
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Space, registers_of
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.visitors import Reading, Visitor, Writing
from pm4.support.errors import EncodeError, suggestion


class Where(NamedTuple):
    """The generations and the processor that have a packet or a field. Combine with `&`."""

    first: Generation = GFX6
    last: Generation = GFX12
    processor: Processor | None = None
    is_gfx125: bool | None = None  # gfx1250 counts as gfx12, but has other caches.

    def __and__(self, other: "Where") -> "Where":
        is_gfx125 = other.is_gfx125 if self.is_gfx125 is None else self.is_gfx125
        return Where(
            max(self.first, other.first), min(self.last, other.last), self.processor or other.processor, is_gfx125
        )

    def holds(self, target: Target) -> bool:
        return (
            self.first <= target.gpu.generation <= self.last
            and self.processor in (None, target.processor)
            and self.is_gfx125 in (None, target.gpu.chip.is_gfx125)
        )


ANYWHERE = Where()
GRAPHICS = Where(processor=Processor.ME)
COMPUTE = Where(processor=Processor.MEC)
GFX125, NOT_GFX125 = Where(first=GFX12, is_gfx125=True), Where(is_gfx125=False)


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
    """A field of several bits."""

    low: int
    high: int
    names: Mapping[int, str] | EnumOf | None = None
    on: Where = ANYWHERE
    style: Style = Style.NUMBER
    align: int = 1
    base: int = 0
    quiet: bool = False
    unnamed_by: str | None = None  # A field of the same dword that, when it is set, makes the names untrue.

    def field(self, name: str, target: Target) -> Field:
        names = self.names
        if isinstance(names, EnumOf):
            names = registers_of(target.gpu)[names.register].field(names.field).names
        return Field(name, self.low, self.high, names, self.style, align=self.align, base=self.base, quiet=self.quiet)


def OneBit(bit: int, names: Mapping[int, str] | None = None, on: Where = ANYWHERE) -> Bits:
    return Bits(bit, bit, names, on)


def HexBits(low: int = 0, high: int = 31, on: Where = ANYWHERE) -> Bits:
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


Earlier = dict[str, list[Bits]]  # The fields that lie before a part, each with its forms.


class Part:
    """A piece of a packet's body."""

    def declare(self, earlier: Earlier) -> None:
        """Add the part's fields, and refuse a selector that they do not bear out."""

    def read(self, visitor: Reading) -> None:
        raise NotImplementedError

    def write(self, visitor: Writing) -> None:
        raise NotImplementedError

    def variants(self, target: Target) -> Iterator[Variant]:
        raise NotImplementedError


def require_selector(name: str, values: Iterable[Value], earlier: Earlier) -> None:
    """Refuse a selector that is no earlier field, or a value that it never has. Either would never match."""
    if name not in earlier:
        raise ValueError(f"the selector {name!r} is not an earlier field{suggestion(name, earlier)}")
    enums = [bits.names or {} for bits in earlier[name]]
    for value in values:
        # A register's enum is checked when a Struct is made, since reading the tables here would slow every start.
        if not any(
            isinstance(enum, EnumOf) or (value in enum.values() if isinstance(value, str) else value not in enum)
            for enum in enums
        ):
            raise ValueError(f"{name} never reads as {value!r}")


class Group(Part):
    """Several parts, one after the other."""

    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def declare(self, earlier: Earlier) -> None:
        for part in self.parts:
            part.declare(earlier)

    def read(self, visitor: Reading) -> None:
        for part in self.parts:
            part.read(visitor)

    def write(self, visitor: Writing) -> None:
        for part in self.parts:
            part.write(visitor)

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
        self._declared = {name: forms if isinstance(forms, list) else [forms] for name, forms in fields.items()}
        self._cells: dict[Target, Cell] = {}

    def declare(self, earlier: Earlier) -> None:
        for name, forms in self._declared.items():
            earlier[name] = earlier.get(name, []) + forms

    def cell(self, target: Target) -> Cell:
        cell = self._cells.get(target)
        if cell is None:
            cell = self._cells[target] = self._make_cell(target)
        return cell

    def _make_cell(self, target: Target) -> Cell:
        return Cell(self.size, self._fields(target), self.role)

    def _fields(self, target: Target) -> list[Field]:
        present = {name: bits for name, forms in self._declared.items() for bits in forms if bits.on.holds(target)}
        fields = {name: bits.field(name, target) for name, bits in present.items()}
        for name, bits in present.items():
            if bits.unnamed_by in fields:
                fields[name] = SometimesNamed(fields[name], fields[bits.unnamed_by].mask)
        return list(fields.values())

    def read(self, visitor: Reading) -> None:
        visitor.add(self.cell(visitor.target))

    def write(self, visitor: Writing) -> None:
        visitor.add(self.cell(visitor.target))

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self.cell(target),))


class Qword(Dword):
    """Two dwords read as one number, low dword first, so that an address is one field."""

    size = 2


class RegisterOperand(Dword):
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
        fields = [
            field for field in register.fields if not field.name.startswith("reserved") and not field.mask & taken
        ]
        return Cell(1, fields + own, alias=self._alias)


def Dwords(*names: str, style: Style = Style.NUMBER) -> Group:
    """Dwords that are one field each."""
    return Group(*(Dword(**{name: Bits(0, 31, style=style)}) for name in names))


class On(Group):
    """Parts that only some generations or processors have."""

    def __init__(self, where: Where, *parts: Part, otherwise: Sequence[Part] = ()) -> None:
        super().__init__(*parts, *otherwise)
        self._where = where
        self._then, self._otherwise = Group(*parts), Group(*otherwise)

    def branch(self, target: Target) -> Group:
        return self._then if self._where.holds(target) else self._otherwise

    def read(self, visitor: Reading) -> None:
        self.branch(visitor.target).read(visitor)

    def write(self, visitor: Writing) -> None:
        self.branch(visitor.target).write(visitor)

    def variants(self, target: Target) -> Iterator[Variant]:
        return self.branch(target).variants(target)


class ByField(Part):
    """The reading that an earlier field's value picks."""

    def __init__(self, selector: str, cases: Mapping[tuple[Value, ...], Part], otherwise: Part) -> None:
        self.selector = selector
        self.cases = cases
        self._by_value = {value: part for values, part in cases.items() for value in values}
        self.otherwise = otherwise

    def declare(self, earlier: Earlier) -> None:
        require_selector(self.selector, self._by_value, earlier)
        branches = [dict(earlier) for _ in range(len(self.cases) + 1)]  # One case cannot see another's fields.
        for part, seen in zip([*self.cases.values(), self.otherwise], branches, strict=True):
            part.declare(seen)
        for seen in branches:
            earlier |= seen

    def _picked(self, visitor: Visitor) -> Part:
        return self._by_value.get(visitor.selector(self.selector), self.otherwise)

    def read(self, visitor: Reading) -> None:
        self._picked(visitor).read(visitor)

    def write(self, visitor: Writing) -> None:
        self._picked(visitor).write(visitor)

    def variants(self, target: Target) -> Iterator[Variant]:
        """A selector with no values stands for all the values that no other case names."""
        for values, part in [*self.cases.items(), ((), self.otherwise)]:
            for variant in part.variants(target):
                yield Variant(selectors=((self.selector, values),)).then(variant)


class IfLonger(Group):
    """Parts that only the packet's length announces. `before` counts the dwords that always follow them."""

    def __init__(self, *parts: Part, before: int = 0) -> None:
        super().__init__(*parts)
        self.before = before

    def read(self, visitor: Reading) -> None:
        if visitor.left > self.before:
            super().read(visitor)

    def write(self, visitor: Writing) -> None:
        cells = [cell for variant in super().variants(visitor.target) for cell in variant.cells]
        if any(name in visitor.given for cell in cells for name in cell.by_name):
            super().write(visitor)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant()
        yield from super().variants(target)


class Data(Part):
    """All the dwords that are left, as a list. `unit` is the size of a record among them."""

    def __init__(self, name: str = "data", minimum: int = 0, unit: int = 1) -> None:
        self.name = name
        self.minimum = minimum
        self.unit = unit

    def _cell(self, dwords: int) -> Cell:
        return Cell(max(dwords - dwords % self.unit, self.minimum), role=Role.DATA, name=self.name)

    def read(self, visitor: Reading) -> None:
        visitor.add(self._cell(visitor.left))

    def write(self, visitor: Writing) -> None:
        data = visitor.take_data(self.name)
        data += [0] * (-len(data) % self.unit)
        data += [0] * (self.minimum - len(data))
        visitor.add_dwords(self._cell(len(data)), data)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self._cell(0),), step=self.unit)


class CountedData(Part):
    """As many dwords as the earlier field `count` says, or one more where it is stored `less_one`."""

    def __init__(self, count: str = "count", less_one: Where | None = None, name: str = "data") -> None:
        self.count = count
        self.name = name
        self._less_one = less_one

    def bias(self, target: Target) -> int:
        return int(self._less_one is not None and self._less_one.holds(target))

    def declare(self, earlier: Earlier) -> None:
        require_selector(self.count, (), earlier)

    def _cell(self, visitor: Visitor) -> Cell:
        return Cell(int(visitor.selector(self.count)) + self.bias(visitor.target), role=Role.DATA, name=self.name)

    def read(self, visitor: Reading) -> None:
        visitor.add(self._cell(visitor))

    def write(self, visitor: Writing) -> None:
        cell = self._cell(visitor)
        data = visitor.take_data(self.name) or [0] * cell.dwords
        if len(data) != cell.dwords:
            raise EncodeError(f"{self.count} announces {cell.dwords} dwords, and {self.name} has {len(data)}")
        visitor.add_dwords(cell, data)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((Cell(self.bias(target), role=Role.DATA, name=self.name),), step=1)


class Filler(Dword):
    """A dword that is there only because a packet needs a body."""

    def __init__(self) -> None:
        super().__init__(dummy=Bits(0, 31, style=Style.HEX, quiet=True))
