"""Compiled ways to append a packet that has been built once, for other values of the same fields."""

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pm4.hardware.fields import Field
from pm4.hardware.gpus import Target
from pm4.packets.codec import assemble
from pm4.packets.language.cells import Role
from pm4.packets.language.schema import Schema
from pm4.packets.language.visitors import Writing

# Takes a buffer and the fields' values. It appends and returns True, or declines by False or by one of `DECLINED`.
Packer = Callable[..., bool]
DECLINED = (struct.error, TypeError)
MAX_SHAPES = 8  # For one packet with one list of fields.
_USES_WORTH_COMPILING = 20


def _is_plain_data(value: object) -> bool:
    return type(value) is int or (type(value) in (list, tuple) and all(type(item) is int for item in value))  # type: ignore[attr-defined]


def compile_packer(written: Writing, fields: Mapping[str, Any], data: bytes) -> Packer | None:
    """`written` and `data` are the packet that these fields gave. Whatever chose its shape must stay the same."""
    variables = {name: f"v{i}" for i, name in enumerate(fields)}
    namespace: dict[str, Any] = {}
    guards, codes, items, position = [], "<", [], 0
    unplaced = dict(fields)

    def varies(field: Field) -> bool:
        return type(fields.get(field.name)) is int and field.name not in written.selectors

    for cell in written.cells:
        word = int.from_bytes(data[4 * position : 4 * (position + cell.dwords)], "little")
        position += cell.dwords
        if cell.role is Role.DATA and cell.name in fields:
            given, variable = unplaced.pop(cell.name), variables[cell.name]
            is_lone = type(given) is int
            if not _is_plain_data(given) or (1 if is_lone else len(given)) != cell.dwords:
                return None
            guards.append(f"{variable}.__class__ is not {type(given).__name__}")  # `pack` refuses another length.
            codes += f"{cell.dwords}I"
            items.append(variable if is_lone else f"*{variable}")
            continue
        if cell.role is Role.DATA:
            codes += f"{4 * cell.dwords}x"
            continue
        terms = []
        for field in filter(varies, cell.fields):
            variable = variables[field.name]
            del unplaced[field.name]
            word &= ~field.mask
            guards.append(f"{variable}.__class__ is not int")
            if field.mask.bit_count() < 32 * cell.dwords:  # `pack` checks the others.
                guards.append(f"{variable} & {~(field.mask >> field.shift)}")
            terms.append(f"{variable} << {field.shift}" if field.shift else variable)
        codes += " IQ"[cell.dwords]
        items.append(" | ".join(([str(word)] if word or not terms else []) + terms))
    for name, value in unplaced.items():
        if type(value) not in (int, str, bool):
            return None
        namespace[f"c{variables[name]}"] = value
        guards.insert(
            0, f"{variables[name]} != c{variables[name]} or {variables[name]}.__class__ is not {type(value).__name__}"
        )
    namespace["pack"] = struct.Struct(codes).pack
    source = (
        f"def packer({', '.join(['out', *variables.values()])}):\n"
        f"    if {' or '.join(guards) or False}: return False\n"
        f"    out += pack({', '.join(items)})\n"
        "    return True"
    )
    exec(source, namespace)  # The text has only numbers and names that are made here.
    packer: Packer = namespace["packer"]
    return packer


class Packers:
    """Encodes one target's packets, by compiled packers wherever a shape has been seen before."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known: dict[tuple[Schema, tuple[str, ...]], list[Packer]] = defaultdict(list)
        self._uses: Counter[tuple[Schema, tuple[str, ...]]] = Counter()

    def encode(self, schema: Schema, fields: Mapping[str, Any]) -> bytes:
        shape, out = (schema, tuple(fields)), bytearray()
        for packer in self._known[shape]:
            try:
                if packer(out, *fields.values()):
                    return bytes(out)
            except DECLINED:
                continue
        written = schema.write(self._target, fields)
        data = assemble(schema, written)
        self._uses[shape] += 1
        if self._uses[shape] % _USES_WORTH_COMPILING == 0 and len(self._known[shape]) < MAX_SHAPES:
            self._known[shape] += filter(None, [compile_packer(written, fields, data)])
        return data


packers_for = cache(Packers)
