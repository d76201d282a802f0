"""Sizes, offsets and names of SPIR-V types."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pm4.shader.spirv.abstract_values import AbstractValue, number_of
from pm4.shader.spirv.grammar import Decoration, Op
from pm4.shader.spirv.module import Module
from pm4.support.dwords import align_up

_SEQUENCES = (Op.TYPE_VECTOR, Op.TYPE_MATRIX, Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY)
_NUMBERS = (Op.TYPE_INT, Op.TYPE_FLOAT)
_C_NAMES = {"i8": "char", "i16": "short", "i32": "int", "i64": "long", "f16": "half", "f32": "float", "f64": "double"}


class MatrixLayout(NamedTuple):
    """A struct states it for a member, and it holds for all within that. `stride` parts the columns, or the rows."""

    stride: int = 0
    is_row_major: bool = False


NO_MATRIX = MatrixLayout()


class Types:
    """`constants` gives the lengths of arrays, which specialization can change."""

    def __init__(self, module: Module, constants: Mapping[int, AbstractValue]) -> None:
        self._module = module
        self._types = module.types
        self._constants = constants
        self._natural: dict[int, tuple[int, int]] = {}
        self._extents: dict[int, int] = {}

    def kind(self, type_id: int) -> int:
        return self._types[type_id].op

    def pointee(self, type_id: int) -> int:
        return self._types[type_id].operands[1]

    def count(self, type_id: int) -> int:
        """The number of members; 0 for a scalar, and for an array whose length only the run tells."""
        op, _, _, operands = self._types[type_id]
        if op in (Op.TYPE_VECTOR, Op.TYPE_MATRIX):
            return min(operands[1], 16)
        if op == Op.TYPE_ARRAY:
            return number_of(self._constants[operands[1]]) or 0
        return len(operands) if op == Op.TYPE_STRUCT else 0

    def member(self, type_id: int, index: int | None) -> int:
        op, _, _, operands = self._types[type_id]
        return operands[index or 0] if op == Op.TYPE_STRUCT else operands[0]

    def along(self, type_id: int, path: Sequence[int | None]) -> int:
        for index in path:
            type_id = self.member(type_id, index)
        return type_id

    def components(self, type_id: int) -> int:
        """Those of a vector, or of the vectors in an array; otherwise 1."""
        while self.kind(type_id) == Op.TYPE_ARRAY:
            type_id = self.member(type_id, 0)
        return max(self.count(type_id), 1) if self.kind(type_id) == Op.TYPE_VECTOR else 1

    def is_composite(self, type_id: int) -> bool:
        return self.kind(type_id) in _SEQUENCES or self.kind(type_id) == Op.TYPE_STRUCT

    def bits(self, type_id: int) -> int:
        """The width of a scalar, or of a vector's components."""
        op, _, _, operands = self._types[type_id]
        if op == Op.TYPE_VECTOR:
            op, _, _, operands = self._types[operands[0]]
        return max(min(operands[0], 64), 1) if op in _NUMBERS else 64 if op == Op.TYPE_POINTER else 32

    def natural(self, type_id: int) -> tuple[int, int]:
        """Triple and alignment where the compiler chooses the layout: each scalar is aligned to its own size."""
        if type_id not in self._natural:
            size = alignment = max(self.bits(type_id) // 8, 1)
            if self.kind(type_id) == Op.TYPE_STRUCT:
                size, alignment = 0, 1
                for member in self._types[type_id].operands:
                    member_size, member_alignment = self.natural(member)
                    size = align_up(size, member_alignment) + member_size
                    alignment = max(alignment, member_alignment)
                size = align_up(size, alignment)
            elif self.is_composite(type_id):
                size, alignment = self.natural(self.member(type_id, 0))
                size *= self.count(type_id)
            self._natural[type_id] = size, alignment
        return self._natural[type_id]

    def offset(self, type_id: int, index: int, matrix: MatrixLayout = NO_MATRIX) -> int:
        """Where a member lies, in a type whose layout the shader states."""
        kind = self.kind(type_id)
        if kind == Op.TYPE_STRUCT:
            return self._module.member_decorations.get((type_id, index, Decoration.OFFSET), 0)
        if matrix.stride and kind == (Op.TYPE_VECTOR if matrix.is_row_major else Op.TYPE_MATRIX):
            return index * matrix.stride
        if matrix.is_row_major and kind == Op.TYPE_MATRIX:
            return index * self.bits(self.member(type_id, 0)) // 8
        stated = self._module.decorations.get((type_id, Decoration.ARRAY_STRIDE))
        return index * (stated or self.natural(self.member(type_id, 0))[0])

    def matrix_layout(self, type_id: int, index: int, inherited: MatrixLayout = NO_MATRIX) -> MatrixLayout:
        decorations = self._module.member_decorations
        stride = decorations.get((type_id, index, Decoration.MATRIX_STRIDE))
        return MatrixLayout(stride, (type_id, index, Decoration.ROW_MAJOR) in decorations) if stride else inherited

    def extent(self, type_id: int) -> int:
        """The bytes up to the end of the last member, in a stated layout."""
        if type_id not in self._extents:
            count = self.count(type_id)
            indexes = range(count) if self.kind(type_id) == Op.TYPE_STRUCT else range(max(count - 1, 0), count)
            ends = [self._end_of_member(type_id, index) for index in indexes]
            self._extents[type_id] = max(ends, default=0 if self.is_composite(type_id) else self.bits(type_id) // 8)
        return self._extents[type_id]

    def _end_of_member(self, type_id: int, index: int) -> int:
        member, matrix = self.member(type_id, index), self.matrix_layout(type_id, index)
        if matrix.stride and self.kind(member) == Op.TYPE_MATRIX:
            column = self.member(member, 0)
            last = sum(self.offset(inner, self.count(inner) - 1, matrix) for inner in (member, column))
            return self.offset(type_id, index) + last + self.bits(column) // 8
        return self.offset(type_id, index) + self.extent(member)

    def scalars(self, type_id: int, start: int = 0) -> Iterator[tuple[int, str]]:
        """The offset and type of each number in a stated layout; of a runtime array, its first element's."""
        if not self.is_composite(type_id):
            op, _, _, operands = self._types[type_id]
            letter = "f" if op == Op.TYPE_FLOAT else "i" if op == Op.TYPE_INT and operands[1] else "u"
            yield start, f"{letter}{self.bits(type_id)}"
            return
        if not self.count(type_id) and self.kind(type_id) == Op.TYPE_STRUCT:
            yield start, "u0"  # Keeps a nest of empty types from being walked for ever.
            return
        for index in range(max(self.count(type_id), 1)):
            yield from self.scalars(self.member(type_id, index), start + self.offset(type_id, index))


def c_name(scalars: Sequence[tuple[int, str]], has_signs: bool) -> str:
    """The type as OpenCL C would spell it. clspv does not record whether an integer is signed."""
    kinds = {kind for _, kind in scalars}
    if len(kinds) != 1:
        return "struct"
    kind = kinds.pop()
    name = ("u" if has_signs and kind[0] == "u" else "") + _C_NAMES.get(kind.replace("u", "i"), kind)
    count = len(scalars)
    return name if count == 1 else f"{name}{count}" if count in (2, 3, 4, 8, 16) else f"{name}[{count}]"
