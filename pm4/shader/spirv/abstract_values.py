"""What is known about a value without running the shader: its number if it is fixed, and what it depends on."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from pm4.shader.spirv.grammar import Op


class Scalar(NamedTuple):
    """`needs` has a bit for each input that the value is made from. A Scalar may stand for a whole composite."""

    number: int | None = None
    needs: int = 0


class Pointer(NamedTuple):
    """`path` has None for an index that is not fixed."""

    variable: int
    path: tuple[int | None, ...]
    needs: int


AbstractValue = Scalar | Pointer | list["AbstractValue"]
UNKNOWN = Scalar()


def needs_of(value: AbstractValue) -> int:
    return reduce(operator.or_, map(needs_of, value), 0) if isinstance(value, list) else value.needs


def number_of(value: AbstractValue) -> int | None:
    return value.number if isinstance(value, Scalar) else None


def made_from(values: Sequence[AbstractValue]) -> Scalar:
    return Scalar(None, needs_of(list(values)))


def member(value: AbstractValue, index: int | None) -> AbstractValue:
    if not isinstance(value, list):
        return value
    if index is None:
        return made_from(value)
    return value[index] if index < len(value) else UNKNOWN


def either(a: AbstractValue, b: AbstractValue) -> AbstractValue:
    """The value at a place that both `a` and `b` can reach."""
    if a is b or a == b:
        return a
    if isinstance(a, list) or isinstance(b, list):
        count = max(len(side) for side in (a, b) if isinstance(side, list))
        return [either(member(a, i), member(b, i)) for i in range(count)]
    if isinstance(a, Pointer) and isinstance(b, Pointer) and a.variable == b.variable and len(a.path) == len(b.path):
        path = tuple(i if i == j else None for i, j in zip(a.path, b.path, strict=True))
        return Pointer(a.variable, path, a.needs | b.needs)
    return Scalar(number_of(a) if number_of(a) == number_of(b) else None, a.needs | b.needs)


_UNSIGNED: dict[int, Callable[..., int]] = {
    Op.U_CONVERT: int,
    Op.BITCAST: int,
    Op.S_NEGATE: operator.neg,
    Op.NOT: operator.invert,
    Op.LOGICAL_NOT: operator.not_,
    Op.I_ADD: operator.add,
    Op.I_SUB: operator.sub,
    Op.I_MUL: operator.mul,
    Op.U_DIV: operator.floordiv,
    Op.U_MOD: operator.mod,
    Op.LOGICAL_EQUAL: operator.eq,
    Op.LOGICAL_NOT_EQUAL: operator.ne,
    Op.LOGICAL_OR: operator.or_,
    Op.LOGICAL_AND: operator.and_,
    Op.I_EQUAL: operator.eq,
    Op.I_NOT_EQUAL: operator.ne,
    Op.U_GREATER_THAN: operator.gt,
    Op.U_GREATER_THAN_EQUAL: operator.ge,
    Op.U_LESS_THAN: operator.lt,
    Op.U_LESS_THAN_EQUAL: operator.le,
    Op.SHIFT_RIGHT_LOGICAL: operator.rshift,
    Op.SHIFT_LEFT_LOGICAL: lambda a, b: a << (b & 63),
    Op.BITWISE_OR: operator.or_,
    Op.BITWISE_XOR: operator.xor,
    Op.BITWISE_AND: operator.and_,
}
_SIGNED: dict[int, Callable[..., int]] = {
    Op.S_CONVERT: int,
    Op.S_DIV: lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    Op.S_MOD: operator.mod,
    Op.S_GREATER_THAN: operator.gt,
    Op.S_GREATER_THAN_EQUAL: operator.ge,
    Op.S_LESS_THAN: operator.lt,
    Op.S_LESS_THAN_EQUAL: operator.le,
    Op.SHIFT_RIGHT_ARITHMETIC: lambda a, b: a >> (b & 63),
}
# An operand that settles the result whatever the other is: its position (None for either), it, and the result.
_DECISIVE: dict[int, tuple[int | None, int, int]] = {
    Op.I_MUL: (None, 0, 0),
    Op.BITWISE_AND: (None, 0, 0),
    Op.LOGICAL_AND: (None, 0, 0),
    Op.LOGICAL_OR: (None, 1, 1),
    Op.U_MOD: (1, 1, 0),
    Op.U_DIV: (0, 0, 0),
    Op.SHIFT_LEFT_LOGICAL: (0, 0, 0),
    Op.SHIFT_RIGHT_LOGICAL: (0, 0, 0),
    Op.U_LESS_THAN: (1, 0, 0),
    Op.U_GREATER_THAN: (0, 0, 0),
}


def fold(op: int, operands: Sequence[AbstractValue], operand_bits: int, result_bits: int) -> AbstractValue:
    """One component of an operation's result."""
    numbers = [number_of(operand) for operand in operands]
    if op == Op.SELECT and numbers[0] is not None:
        return operands[1 if numbers[0] else 2]
    if op == Op.SELECT and isinstance(chosen := either(operands[1], operands[2]), Pointer):
        return chosen._replace(needs=needs_of(list(operands)))
    if op in _DECISIVE:
        position, decisive, result = _DECISIVE[op]
        if decisive in (numbers if position is None else numbers[position : position + 1]):
            return Scalar(result)
    known = [number for number in numbers if number is not None]
    if len(known) == len(numbers) and (op in _UNSIGNED or op in _SIGNED):
        if op in _SIGNED:
            known = [number - (number >> operand_bits - 1 << operand_bits) for number in known]
        try:
            return Scalar(int((_SIGNED.get(op) or _UNSIGNED[op])(*known)) % (1 << result_bits))
        except ZeroDivisionError:
            pass
    return made_from(operands)
