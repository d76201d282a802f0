"""The instructions that only compute. Specialization constants and a function's body share them."""

from collections.abc import Mapping, Sequence

from pm4.shader.spirv import grammar
from pm4.shader.spirv.abstract_values import UNKNOWN, AbstractValue, Scalar, fold, made_from, member, number_of
from pm4.shader.spirv.grammar import Decoration, Op
from pm4.shader.spirv.module import Instruction, Module
from pm4.shader.spirv.types import Types

_MEMBERS_KEPT_APART = 64


class Evaluator:
    """Holds every id's value. The constants are worked out at once, with the given specialization."""

    def __init__(self, module: Module, specialization: Mapping[int, int]) -> None:
        self.module = module
        self.values: dict[int, AbstractValue] = {}
        self.type_of: dict[int, int] = {}
        self.types = Types(module, self.values)
        self.spec_bytes: dict[int, int] = {}
        for instruction in module.globals:
            self.type_of[instruction.result] = instruction.type
            if instruction.op not in (Op.VARIABLE, Op.EXT_INST):
                self.values[instruction.result] = self._constant(instruction, specialization)

    def _constant(self, instruction: Instruction, specialization: Mapping[int, int]) -> AbstractValue:
        op, type_id, result, operands = instruction
        spec_id = self.module.decorations.get((result, Decoration.SPEC_ID))
        if spec_id is not None:
            self.spec_bytes[spec_id] = self.types.bits(type_id) // 8
            if spec_id in specialization:
                given = specialization[spec_id] % (1 << self.types.bits(type_id))
                return Scalar(given if op == Op.SPEC_CONSTANT else int(given != 0))
        if op in (Op.CONSTANT, Op.SPEC_CONSTANT):
            return Scalar(sum(word << 32 * i for i, word in enumerate(operands[:2])) % (1 << self.types.bits(type_id)))
        if op in (Op.CONSTANT_TRUE, Op.SPEC_CONSTANT_TRUE):
            return Scalar(1)
        if op in (Op.CONSTANT_FALSE, Op.SPEC_CONSTANT_FALSE, Op.CONSTANT_NULL):
            return Scalar(0)
        if op in (Op.CONSTANT_COMPOSITE, Op.SPEC_CONSTANT_COMPOSITE):
            return self._composite(type_id, self.known(operands))
        if op == Op.SPEC_CONSTANT_OP:
            return self.compute(Instruction(operands[0], type_id, result, operands[1:]))
        return UNKNOWN

    def known(self, ids: Sequence[int]) -> list[AbstractValue]:
        """The values among some ids; the rest are labels or types."""
        return [self.values[id] for id in ids if id in self.values]

    def _composite(self, type_id: int, parts: list[AbstractValue]) -> AbstractValue:
        return parts if self.types.natural(type_id)[0] <= 16 * _MEMBERS_KEPT_APART and parts else made_from(parts)

    def _components(self, operand: int) -> list[AbstractValue]:
        count = self.types.count(self.type_of[operand])
        return [member(self.values[operand], i) for i in range(count)] if count else [self.values[operand]]

    def compute(self, instruction: Instruction) -> AbstractValue:
        op, type_id, _, operands = instruction
        values = self.values
        if op in grammar.COMPONENTWISE:
            return self._componentwise(op, type_id, operands)
        if op in (Op.COPY_OBJECT, Op.COPY_LOGICAL):
            return values[operands[0]]
        if op == Op.COMPOSITE_EXTRACT:
            value = values[operands[0]]
            for index in operands[1:]:
                value = member(value, index)
            return value
        if op == Op.COMPOSITE_INSERT:
            return self.replaced(values[operands[1]], type_id, operands[2:], values[operands[0]])
        if op == Op.COMPOSITE_CONSTRUCT:
            if self.types.kind(type_id) == Op.TYPE_VECTOR:
                return [part for operand in operands for part in self._components(operand)][:16]
            return self._composite(type_id, self.known(operands))
        if op == Op.VECTOR_SHUFFLE:
            both = self._components(operands[0]) + self._components(operands[1])
            return [member(both, index) for index in operands[2:18]]
        if op == Op.VECTOR_EXTRACT_DYNAMIC and (chosen := number_of(values[operands[1]])) is not None:
            return member(values[operands[0]], chosen)
        if op == Op.MATRIX_TIMES_VECTOR:
            columns, vector = self._components(operands[0]), values[operands[1]]
            rows = range(self.types.count(type_id))
            return [made_from([vector, *(member(column, row) for column in columns)]) for row in rows]
        if op == Op.VECTOR_TIMES_MATRIX:
            return [made_from([values[operands[0]], column]) for column in self._components(operands[1])]
        if op == Op.EXT_INST:
            return self._extended(instruction)
        return made_from(self.known(grammar.id_operands(op, operands)))

    def _componentwise(self, op: int, type_id: int, operands: Sequence[int]) -> AbstractValue:
        inputs = [self.values[operand] for operand in operands]
        count, first_type = self.types.count(type_id), self.type_of[operands[0]]
        if op == Op.BITCAST and count != self.types.count(first_type):
            return made_from(inputs)
        bits = self.types.bits(first_type), self.types.bits(type_id)
        if self.types.kind(type_id) != Op.TYPE_VECTOR:
            return fold(op, inputs, *bits)
        return [fold(op, [member(operand, i) for operand in inputs], *bits) for i in range(count)]

    def _extended(self, instruction: Instruction) -> AbstractValue:
        instruction_set, number, *operands = instruction.operands
        inputs = self.known(operands)
        if self.module.names.get(instruction_set) != "GLSL.std.450" or number in grammar.GLSL_MIXING:
            return made_from(inputs)
        numbers = [number for number in map(number_of, inputs) if number is not None]
        if number in (grammar.GLSL_U_MIN, grammar.GLSL_U_MAX) and len(numbers) == 2:
            return Scalar((min if number == grammar.GLSL_U_MIN else max)(numbers))
        if self.types.kind(instruction.type) != Op.TYPE_VECTOR:
            return made_from(inputs)
        return [
            made_from([member(operand, i) for operand in inputs]) for i in range(self.types.count(instruction.type))
        ]

    def replaced(
        self, whole: AbstractValue, type_id: int, path: Sequence[int | None], part: AbstractValue
    ) -> AbstractValue:
        """`whole` with `part` put at `path`. Where the place is not fixed, each member may be either."""
        if not path:
            return part
        count, index = self.types.count(type_id), path[0]
        if index is None or index >= count or count > _MEMBERS_KEPT_APART:
            return made_from([whole, part])
        members = [member(whole, i) for i in range(count)]
        members[index] = self.replaced(members[index], self.types.member(type_id, index), path[1:], part)
        return members
