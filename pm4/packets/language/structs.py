"""A schema as a plain Construct `Struct` for one GPU and queue, and that Struct's values as flat fields.

It is made from the declarations alone, and shares no reading with the bulk codec, so each tests the other.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from construct import (
    Array,
    BitsInteger,
    BitStruct,
    ByteSwapped,
    Container,
    Default,
    Enum,
    EnumIntegerString,
    ExprAdapter,
    ExprValidator,
    GreedyRange,
    If,
    IfThenElse,
    Int32ul,
    Int64ul,
    ListContainer,
    Struct,
    Switch,
    ValidationError,
    obj_,
    this,
)

from pm4.hardware.fields import Field, SometimesNamed, Style, Value
from pm4.hardware.gpus import Target
from pm4.hardware.registers import registers_of
from pm4.packets.language.cells import Cell
from pm4.packets.language.parts import ByField, CountedData, Data, Dword, Group, IfLonger, On, Part
from pm4.packets.language.register_parts import PackedPairs, RegisterData, RegisterPairs, RegisterRun
from pm4.packets.language.visitors import Writing

HEADER_MEMBER = "header"
_REGISTERS, _PAIRS, _PAIR_INDEX, _OPTIONAL, _RESERVED = "registers", "pairs", "indexes", "optional", "reserved_"
_BRANCH = "by_"


def bit_struct(size: int, fields: Iterable[Field], **given: Any) -> Any:
    """Little-endian dwords as named bits. A gap is `reserved_N`, by its lowest bit. `given` replaces members."""
    members, top = [], 32 * size
    for field in [*sorted(fields, key=lambda field: -field.low), None]:
        end = field.high + 1 if field else 0
        if end < top:
            members.append(f"{_RESERVED}{end}" / Default(BitsInteger(top - end), 0))
        if field:
            members.append(field.name / given.get(field.name, _bits(field)))
            top = field.low
    return ByteSwapped(BitStruct(*members))


def _bits(field: Field) -> Any:
    bits = BitsInteger(field.high - field.low + 1)
    if field.names:
        bits = Enum(bits, **{name: number for number, name in field.names.items()})
    elif field.style is Style.ADDRESS and field.low:
        bits = ExprAdapter(bits, obj_ << field.low, lambda address, _: _without_low_bits(field, address))
    return Default(bits, 0)


def _without_low_bits(field: Field, address: int) -> int:
    if address % (1 << field.low):
        raise ValidationError(f"{field.name} = {address:#x} is not a multiple of {1 << field.low}")
    return address >> field.low


def _is_one_number(cell: Cell) -> bool:
    return len(cell.fields) == 1 and not cell.reserved and not cell.fields[0].names


def _member_name(cell: Cell, position: int | None) -> str:
    if _is_one_number(cell):
        return cell.fields[0].name
    assert cell.alias or position is not None, "bit fields cannot follow parts whose length varies"
    return cell.alias or (f"dword{position}" if position else HEADER_MEMBER)


@dataclass
class _Scope:
    """Where members are being added: how many Structs deep, at which dword, and after which fields."""

    depth: int
    position: int | None
    paths: dict[str, tuple[int, tuple[str, ...], Field]]

    def inner(self) -> "_Scope":
        return _Scope(self.depth + 1, self.position, dict(self.paths))

    def up_to(self, depth: int) -> Any:
        return reduce(operator.getitem, "_" * (self.depth - depth), this)

    def value(self, name: str) -> Any:
        """The expression for an earlier field."""
        depth, path, _ = self.paths[name]
        return reduce(operator.getitem, path, self.up_to(depth))


class PacketBody:
    """The members that follow the header. `length` finds the whole length in the packet's context."""

    def __init__(self, parts: Part, target: Target, header: Cell, length: Callable[[Any], Any]) -> None:
        self._target = target
        self._length = length
        self._cells: dict[str, list[Cell]] = defaultdict(list)  # By member; a name may recur in another branch.
        self._positions: dict[str, int] = {HEADER_MEMBER: 0}
        self._branches: set[str] = set()
        self._optional_cells: set[Cell] = set()
        self._cells[HEADER_MEMBER].append(header)
        scope = _Scope(0, 1, {field.name: (0, (HEADER_MEMBER, field.name), field) for field in header.fields})
        self.members = list(self._members(parts, scope))

    def _members(self, part: Part, scope: _Scope) -> Iterator[Any]:
        match part:
            case Dword():
                yield self._cell(part.cell(self._target), scope)
            case On():
                yield from self._members(part.branch(self._target), scope)
            case IfLonger():
                yield self._optional(part, scope)
            case Group():
                for inner in part.parts:
                    yield from self._members(inner, scope)
            case ByField():
                yield self._switch(part, scope)
            case CountedData():
                yield part.name / Default(Array(scope.value(part.count) + part.bias(self._target), Int32ul), [])
            case Data():
                rest = self._rest(Int32ul, self._left(scope) // part.unit * part.unit, part.minimum)
                yield part.name / rest
            case RegisterRun():
                yield from self._members(part.index, scope)
                yield self._registers(scope, "reg_offset", part.space.start)
            case RegisterData():
                yield self._registers(scope, part.first, 0, part.stay)
            case RegisterPairs():
                yield from self._members(part.count, scope) if isinstance(part, PackedPairs) else ()
                yield self._pairs(part, scope)
            case _:
                raise NotImplementedError(f"{type(part).__name__} has no form in Construct")

    def _cell(self, cell: Cell, scope: _Scope) -> Any:
        name, is_number = _member_name(cell, scope.position), _is_one_number(cell)
        for field in cell.fields:
            scope.paths[field.name] = scope.depth, (name,) if is_number else (name, field.name), field
        self._cells[name].append(cell)
        if scope.position is not None:
            self._positions[name] = scope.position
            scope.position += cell.dwords
        return name / (
            Default((Int32ul, Int64ul)[cell.dwords - 1], 0) if is_number else bit_struct(cell.dwords, cell.fields)
        )

    def _left(self, scope: _Scope) -> Any:
        assert scope.position is not None, "an open-ended part cannot follow parts whose length varies"
        return self._length(scope.up_to(0)) - scope.position

    def _rest(self, item: Any, count: Any, minimum: int) -> Any:
        """As many items as the header announces or, when building, as are given."""
        items = IfThenElse(this._building, GreedyRange(item), Array(count, item))
        return ExprValidator(items, lambda given, _: len(given) >= minimum) if minimum else Default(items, [])

    def _optional(self, part: IfLonger, scope: _Scope) -> Any:
        is_announced = self._left(scope) > part.before
        inner = Struct(*self._members(Group(*part.parts), scope.inner()))
        self._optional_cells.update(cell for variant in part.variants(self._target) for cell in variant.cells)
        scope.position = None
        is_given = operator.ne(this[_OPTIONAL], None)
        return _OPTIONAL / IfThenElse(this._building, If(is_given, inner), If(is_announced, inner))

    def _switch(self, part: ByField, scope: _Scope) -> Any:
        name, ends = _BRANCH + part.selector, set()
        self._branches.add(name)

        def branch(chosen: Part) -> Any:
            inner = scope.inner()
            struct = Struct(*self._members(chosen, inner))
            ends.add(inner.position)
            return struct

        member = branch(part.otherwise)
        cases: dict[Value, Any] = {}
        if part.selector in scope.paths:  # A generation that lacks the field has no choice.
            field = scope.paths[part.selector][2]
            for values, chosen in part.cases.items():
                # Parsing gives an enum's name, and whoever builds may give its number.
                numbers = [field.number(field.place(value)) for value in values]
                cases |= dict.fromkeys([*values, *numbers], branch(chosen))
            member = Switch(scope.value(part.selector), cases, default=member)
        scope.position = ends.pop() if len(ends) == 1 else None
        return name / member

    def _registers(self, scope: _Scope, first: str, base: int, stay: str | None = None) -> Any:
        index, stays = scope.value(first), scope.value(stay) if stay else None

        def offsets(context: Any) -> Iterator[int]:
            is_fixed = stays is not None and stays(context) in (1, "DO_NOT_INCREMENT")
            return itertools.count(base + 4 * index(context), 0 if is_fixed else 4)

        return self._named(self._rest(Int32ul, self._left(scope), 1), offsets)

    def _pairs(self, part: RegisterPairs, scope: _Scope) -> Any:
        cell, left = part.index.cell(self._target), self._left(scope)
        self._cells[_PAIR_INDEX].append(cell)
        self._positions[_PAIR_INDEX] = scope.position or 0
        registers = self._named(
            Int32ul[len(part.names)],
            lambda context: (part.space.start + 4 * context[_PAIR_INDEX][name] for name in part.names),
        )
        pair = Struct(_PAIR_INDEX / bit_struct(1, cell.fields), registers)
        return _PAIRS / self._rest(pair, left // (1 + len(part.names)), 1)

    def _named(self, values: Any, offsets: Callable[[Any], Iterable[int]]) -> Any:
        """Register values, each parsed with the name of its register. To build, a bare value will do."""
        at = registers_of(self._target.gpu).at

        def with_names(parsed: list[int], context: Any) -> Any:
            pairs = zip(parsed, offsets(context), strict=False)
            return ListContainer(Container(name=at(offset).name, value=value) for value, offset in pairs)

        def without_names(given: list[Any], context: Any) -> list[int]:
            for entry, offset in zip(given, offsets(context), strict=False):
                if isinstance(entry, Mapping) and entry["name"] != at(offset).name:
                    raise ValidationError(f"the index leads to {at(offset).name}, and not to {entry['name']}")
            return [entry["value"] if isinstance(entry, Mapping) else entry for entry in given]

        return _REGISTERS / ExprAdapter(values, with_names, without_names)

    def flat(self, parsed: Any) -> Any:
        """A parsed packet as the fields that `pm4.packet` takes."""
        fields, cells = Container(), self._cells

        def add_cell(name: str, bits: Mapping[str, Any], position: int) -> None:
            shown = {field.name: field for cell in cells[name] for field in cell.shown_fields}
            for key, value in bits.items():
                is_name = isinstance(value, EnumIntegerString)
                if isinstance(field := shown.get(key), SometimesNamed):
                    is_name &= not any(other.mask & field.unless and bits.get(other.name) for other in shown.values())
                if key in shown and (int(value) or not shown[key].quiet):
                    fields[key] = str(value) if is_name else int(value)
                elif key.startswith(_RESERVED) and value:
                    whole = f"{_RESERVED}{position}"
                    fields[whole] = fields.get(whole, 0) | value << int(key.removeprefix(_RESERVED))

        def add(members: Mapping[str, Any], skipped: int = 0) -> None:
            for name, value in members.items():
                if name.startswith("_") or value is None:
                    continue
                if name in self._branches or name == _OPTIONAL:
                    add(value)
                elif name == _PAIRS:
                    for number, pair in enumerate(value):
                        add(pair, number * (1 + len(pair[_REGISTERS])))
                elif isinstance(value, list):
                    fields.setdefault(name, ListContainer()).extend(value)
                else:
                    add_cell(
                        name,
                        value if isinstance(value, Mapping) else {name: value},
                        self._positions.get(name, 0) + skipped,
                    )

        add(parsed)
        return fields

    def nested(self, written: Writing) -> dict[str, Any]:
        """The Struct's values for a packet whose fields have been checked and placed."""
        members: dict[str, Any] = {}
        members |= dict.fromkeys(self._branches, members)  # Each branch takes its own members from among all.
        position, holder = 0, members
        for cell, content in zip(written.cells, written.contents, strict=True):
            if isinstance(content, list):
                holder.setdefault(_REGISTERS if cell.register else cell.name, []).extend(content)
            elif cell in self._cells.get(_PAIR_INDEX, ()):
                holder = {_PAIR_INDEX: _bit_values(cell, content)}
                members.setdefault(_PAIRS, []).append(holder)
            else:
                name, values = _member_name(cell, position), _bit_values(cell, content)
                members[name] = values[name] if _is_one_number(cell) else values
                if cell in self._optional_cells:
                    members[_OPTIONAL] = members
            position += cell.dwords
        return members


def _bit_values(cell: Cell, placed: Mapping[str, int]) -> dict[str, int]:
    values = {field.name: field.number(placed.get(field.name, 0)) for field in cell.fields}
    reserved, gaps = placed.get("reserved", 0), cell.reserved
    while gaps:
        lowest = gaps & -gaps
        gap = gaps & ~(gaps + lowest)
        values[f"{_RESERVED}{lowest.bit_length() - 1}"] = (reserved & gap) // lowest
        gaps ^= gap
    return values
