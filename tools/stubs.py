"""Write the stubs through which editors and mypy know the builder's methods."""

from collections.abc import Iterator
from pathlib import Path

from pm4.analysis.lookup import all_generations, packet_entry
from pm4.hardware.gpus import find_gpu
from pm4.packets.engines import packet_names, schemas_named
from pm4.packets.language.cells import Role

PATH = Path(__file__).parent.parent / "pm4" / "stream" / "packet_methods.pyi"
_START = """# `python -m tools.stubs` writes this file from the schemas.
# ruff: noqa: E501
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Literal, Self, TypeAlias

from pm4.stream.slots import Slot

_Number: TypeAlias = int | Slot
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


def lines() -> Iterator[str]:
    enums: dict[str, str] = {}

    def type_of(names: set[str]) -> str:
        if special := names & {"_Data", "_Registers"}:
            return special.pop()
        literal = f"""_Number | Literal[{", ".join(f'"{each}"' for each in sorted(names))}]"""
        return enums.setdefault(literal, f"_Enum{len(enums)}") if names else "_Number"

    methods = []
    for name in dict.fromkeys(packet_names()):
        keywords = [f"{field}: {type_of(names)} = ..." for field, names in _fields(name).items()]
        methods.append(f"    def {name.lower()}({', '.join(['self', *['*'] * bool(keywords), *keywords])}) -> Self:")
        methods.append(f'        """{schemas_named(name)[0].meaning}"""')
    yield _START
    yield from (f"{alias}: TypeAlias = {literal}" for literal, alias in enums.items())
    yield "\nclass PacketMethods:"
    yield from methods


def text() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PATH.write_text(text())
