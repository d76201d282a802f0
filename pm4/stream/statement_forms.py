"""Assembling a statement by the form of an earlier one that differs only in its values."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pm4.hardware.fields import Field
from pm4.hardware.registers import Register
from pm4.packets.language.cells import Role
from pm4.packets.language.visitors import Writing
from pm4.support import dwords
from pm4.support.errors import EncodeError
from pm4.support.memo import Memo

_VALUE = re.compile(r"=(\{[^{}]*\}|\[[^][]*\]|[\w.+-]+)")
_MEMBER = re.compile(r"([a-z0-9_]+)=(\w+)")
_FORMS, _VARIANTS = 4096, 32
_DECLINED = (ValueError, EncodeError, OverflowError)

_Place = Callable[[str], int]  # A value's bits in its cell.


class _Form(NamedTuple):
    """`blank` is the packet as one number, less what varies. The `fixed` values choose its shape, or have no field."""

    fixed: list[tuple[int, str]]
    varying: list[tuple[int, _Place, int]]  # The number of a value, its place, and the first bit of its cell.
    blank: int
    size: int


def _of_field(field: Field) -> _Place:
    if field.names:
        return Memo[str, int](field.place).__getitem__
    shift, others = field.shift, ~field.mask

    def place(text: str) -> int:
        if (placed := int(text, 0) << shift) & others:
            raise OverflowError
        return placed

    return place


def _member(register: Register, text: str) -> tuple[str, int]:
    found = _MEMBER.fullmatch(text)
    if found is None:
        raise ValueError
    return found[1], register.field(found[1]).place(found[2])


def _of_register(register: Register) -> _Place:
    member = Memo(partial(_member, register)).__getitem__

    def place(text: str) -> int:
        value = sum(dict(map(member, text[1:-1].split())).values()) if text[0] == "{" else int(text, 0)
        if value >> 32:
            raise OverflowError
        return value

    return place


def _of_data(count: int, text: str) -> int:
    values = [int(number, 0) for number in text[1:-1].split()]
    if text[0] != "[" or len(values) != count or any(value >> 32 for value in values):
        raise ValueError
    return int.from_bytes(dwords.pack(values), "little")


class StatementForms:
    """For one target. Whatever is unusual is declined, and left to the assembler and its messages."""

    def __init__(self) -> None:
        self._forms: dict[tuple[str, ...], list[_Form]] = {}
        self._registers = Memo(_of_register, _FORMS)

    def assemble(self, statement: str) -> bytes | None:
        pieces = _VALUE.split(statement)
        for fixed, varying, number, size in self._forms.get(tuple(pieces[::2]), ()):
            if fixed and any(pieces[i] != value for i, value in fixed):
                continue
            try:
                for i, place, shift in varying:
                    number |= place(pieces[i]) << shift
            except _DECLINED:
                continue
            return number.to_bytes(size, "little")
        return None

    def learn(self, statement: str, keys: list[tuple[str, bool]], written: Writing, data: bytes) -> None:
        """`keys` are the statement's, each with whether it names a register. `written` and `data` are its packet."""
        pieces = _VALUE.split(statement)
        if len(pieces) != 2 * len(keys) + 1 or any(
            not piece.lower().endswith(key) for piece, (key, _) in zip(pieces[::2], keys, strict=False)
        ):
            return
        fields: dict[str, tuple[_Place, int, int]] = {}
        registers, shift = [], 0
        for cell in written.cells:
            whole = (1 << 32 * cell.dwords) - 1
            if cell.register:
                registers.append((self._registers[cell.register], shift, whole))
            elif cell.role is Role.DATA:
                fields.setdefault(cell.name, (partial(_of_data, cell.dwords), shift, whole))
            elif cell.role is Role.FIELDS:
                for field in cell.fields:
                    fields.setdefault(field.name, (_of_field(field), shift, field.mask))
            shift += 32 * cell.dwords
        if sum(is_register for _, is_register in keys) not in (0, len(registers)):
            return
        form, registers_left = _Form([], [], int.from_bytes(data, "little"), len(data)), iter(registers)
        for i, (key, is_register) in zip(range(1, len(pieces), 2), keys, strict=True):
            found = next(registers_left) if is_register else None if key in written.selectors else fields.get(key)
            if found:
                form.varying.append((i, *found[:2]))
                form = form._replace(blank=form.blank & ~(found[2] << found[1]))
            else:
                form.fixed.append((i, pieces[i]))
        if len(self._forms) >= _FORMS:
            self._forms.clear()
        variants = self._forms.setdefault(tuple(pieces[::2]), [])
        variants[:] = [form, *variants[: _VARIANTS - 1]]
