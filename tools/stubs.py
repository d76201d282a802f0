"""Write the stubs through which editors and mypy know the builder's methods."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from keyword import iskeyword
from pathlib import Path

from pm4.analysis.lookup import all_generations, packet_entry
from pm4.hardware.gpus import find_gpu
from pm4.hardware.registers import registers_of, space_of
from pm4.packets.engines import engine_of, packet_names, schemas_named
from pm4.packets.language.cells import Role

PATH = Path(__file__).parent.parent / "pm4" / "stream" / "packet_methods.pyi"
_START = """# `python -m tools.stubs` writes this file from the schemas.
# ruff: noqa: E501
# mypy: disable-error-code="performance-limit"
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Generic, Literal, Self, TypeAlias, overload

from typing_extensions import TypeVar

from pm4.stream.slots import Slot

QueueKind = TypeVar("QueueKind", covariant=True, default=Any)
_Number: TypeAlias = int | Slot
_Field: TypeAlias = int | str | Slot
_Data: TypeAlias = _Number | Sequence[_Number]
_Value: TypeAlias = int | str | Mapping[str, int | str]
_Registers: TypeAlias = Mapping[str, _Value] | Sequence[tuple[str, _Value]]"""


def _fields(name: str) -> dict[str, set[str]]:
    """Each keyword with its enum's names, and with the alias of its type unless that is a number."""
    gpus = [*all_generations(), find_gpu("gfx1250")]
    targets = (
        (schema, target)
        for schema in schemas_named(name)
        for form in packet_entry(schema, gpus).forms
        for target in form.targets
    )
    fields: dict[str, set[str]] = {}
    for cell in (cell for schema, target in targets for variant in schema.variants(target) for cell in variant.cells):
        if cell.role is Role.DATA:
            fields.setdefault(cell.name, set()).add("_Data")
        elif cell.role is Role.VALUE:
            fields["registers"] = {"_Registers"}
        for field in cell.shown_fields:
            fields.setdefault(field.name, set()).update(field.names.values())
        if cell.alias:
            fields.setdefault(cell.alias, set())
    return fields


def _settable() -> dict[str, dict[str, None]]:
    """Each register that a SET_*_REG packet reaches on any generation, with all the fields that it ever has."""
    registers: dict[str, dict[str, None]] = {}
    for table in map(registers_of, all_generations()):
        for name in table:
            if space_of(table[name].offset):
                registers.setdefault(name, {}).update(dict.fromkeys(field.name for field in table[name].fields))
    return registers


def _literal(names: Iterable[str]) -> str:
    return "Literal[" + ", ".join(f'"{name}"' for name in sorted(names)) + "]"


def _set_overloads() -> Iterator[str]:
    """Registers with the same fields share a signature."""
    registers, alike = _settable(), defaultdict(list)
    for name, fields in registers.items():
        if fields and all(field.isidentifier() and not iskeyword(field) for field in fields):
            alike[tuple(sorted(fields))].append(name)
    yield (
        f"    @overload\n    def set(self, register: {_literal(registers)}, value: _Field | Sequence[_Field], /) ->"
        " Self: ..."
    )
    for names_of_fields, names in sorted(alike.items(), key=lambda entry: entry[1]):
        keywords = ", ".join(f"{field}: _Field = ..." for field in names_of_fields)
        yield f"    @overload\n    def set(self, register: {_literal(names)}, /, *, {keywords}) -> Self: ..."


def lines() -> Iterator[str]:
    enums: dict[str, str] = {}
    builders: dict[tuple[str, ...], str] = {}

    def type_of(names: set[str]) -> str:
        if special := names & {"_Data", "_Registers"}:
            return special.pop()
        return enums.setdefault(f"_Number | {_literal(names)}", f"_Enum{len(enums)}") if names else "_Number"

    methods = []
    for name in dict.fromkeys(packet_names()):
        engines = tuple(sorted({engine_of(schema.queue).name.lower() for schema in schemas_named(name)}))
        builder = builders.setdefault(engines, "_" + "Or".join(map(str.title, engines)))
        keywords = ", ".join(f"{field}: {type_of(names)} = ..." for field, names in _fields(name).items())
        methods.append(f"    def {name.lower()}(self: {builder}{', *, ' if keywords else ''}{keywords}) -> {builder}:")
        methods.append(f'        """{schemas_named(name)[0].meaning}"""')
    yield _START
    yield from (f"{alias}: TypeAlias = {literal}" for literal, alias in enums.items())
    for engines, builder in builders.items():
        yield f'{builder} = TypeVar("{builder}", bound=PacketMethods[{_literal(engines)}])'
    yield "\nclass PacketMethods(Generic[QueueKind]):"
    yield from methods
    yield from _set_overloads()


def text() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PATH.write_text(text())
