"""Which inputs a shader still needs once constants are folded and dead code is gone.

The driver hands a shader only what its optimised form reads. To foresee that, we run the entry point on
abstract values: each carries the set of inputs that it is made from. What reaches a store or a branch is live.
"""

import heapq
from collections.abc import Hashable, Iterator

from pm4.shader import spirv_names as names
from pm4.shader.inputs import Inputs, Use
from pm4.shader.module import Function, Instruction
from pm4.shader.operations import Evaluator
from pm4.shader.shader import Size
from pm4.shader.spirv_names import Op, Storage
from pm4.shader.values import UNKNOWN, Pointer, Scalar, Value, either, made_from, member, needs_of, number_of
from pm4.support import limits
from pm4.support.errors import LimitError

Memory = dict[int, Value]  # The contents of each variable that is private to an invocation.
_PRIVATE = (Storage.PRIVATE, Storage.FUNCTION)
_CHAINS = (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN, Op.PTR_ACCESS_CHAIN)
_REGISTER_ARRAY_BYTES = 256  # RADV moves a larger array with a varying index to scratch memory.


class Liveness:
    def __init__(self, evaluator: Evaluator, workgroup_size: Size) -> None:
        self.steps = 0
        self._evaluator = evaluator
        self._values = evaluator.values
        self._types = evaluator.types
        self._variables: dict[int, Instruction] = {}
        self._inputs = Inputs(evaluator, workgroup_size)
        self._live = 0
        self._stored: dict[int, int] = {}  # For each shared variable's bit: what is stored in it.
        self._calls: tuple[int, ...] = ()

    def uses(self, entry: int) -> set[Use]:
        memory: Memory = {}
        for instruction in self._evaluator.module.globals:
            if instruction.op == Op.VARIABLE:
                self._values[instruction.result] = self._declare(instruction, memory)
        self._run(self._evaluator.module.functions[entry], memory)
        # A store to shared memory matters only if that variable is read.
        while read := [bit for bit in self._stored if bit & self._live]:
            for bit in read:
                self._live |= self._stored.pop(bit)
        return self._inputs.uses_in(self._live)

    def _declare(self, instruction: Instruction, memory: Memory) -> Pointer:
        self._variables[instruction.result] = instruction
        storage, *initialiser = instruction.operands
        if storage in _PRIVATE:
            memory[instruction.result] = self._values[initialiser[0]] if initialiser else UNKNOWN
        is_outside = storage not in (*_PRIVATE, Storage.INPUT, Storage.PUSH_CONSTANT)
        return Pointer(instruction.result, (), self._inputs.bit(("use", instruction.result)) if is_outside else 0)

    def _run(self, function: Function, memory: Memory) -> tuple[Value, Memory] | None:
        """Go over the blocks until nothing changes. None if the function never returns."""
        labels = list(function.blocks)
        order = {label: i for i, label in enumerate(labels)}
        entering = {labels[0]: memory}
        edges: set[tuple[int, int]] = set()
        phis: dict[int, Value] = {}
        outcome = None
        while True:
            has_changed = has_loop = False
            waiting, done = [0], set()
            while waiting:
                label = labels[heapq.heappop(waiting)]
                if label in done:
                    continue
                done.add(label)
                state = dict(entering[label])
                has_changed |= self._merge_phis(function.blocks[label], label, edges, phis)
                last = self._block(function.blocks[label], state)
                if last and last.op in (Op.RETURN, Op.RETURN_VALUE):
                    result = self._values[last.operands[0]] if last.operands else UNKNOWN
                    outcome = (either(outcome[0], result), _merged(outcome[1], state)) if outcome else (result, state)
                for target in self._successors(last) if last else ():
                    merged = _merged(entering[target], state) if target in entering else state
                    if target in done:
                        has_loop = True
                        has_changed |= (label, target) not in edges or merged != entering[target]
                    edges.add((label, target))
                    entering[target] = merged
                    heapq.heappush(waiting, order[target])
            if not (has_loop and has_changed):
                return outcome

    def _merge_phis(
        self, block: list[Instruction], label: int, edges: set[tuple[int, int]], phis: dict[int, Value]
    ) -> bool:
        before = {}
        for op, type_id, result, operands in block:
            if op == Op.PHI:
                before[result] = phis.get(result)
                self._evaluator.type_of[result] = type_id
                for value, source in zip(operands[::2], operands[1::2], strict=True):
                    if (source, label) in edges:
                        phis[result] = either(phis.get(result, self._values[value]), self._values[value])
        self._values.update({result: phis.get(result, UNKNOWN) for result in before})
        return any(phis.get(result) != value for result, value in before.items())

    def _successors(self, last: Instruction) -> Iterator[int]:
        op, _, _, operands = last
        if op == Op.BRANCH:
            yield operands[0]
        elif op in (Op.BRANCH_CONDITIONAL, Op.SWITCH):
            number = number_of(self._values[operands[0]])
            self._live |= needs_of(self._values[operands[0]])
            if op == Op.BRANCH_CONDITIONAL:
                yield from operands[1:3] if number is None else [operands[1 if number else 2]]
                return
            step = 1 + (self._types.bits(self._evaluator.type_of[operands[0]]) + 31) // 32
            cases = dict(zip(operands[2::step], operands[1 + step :: step], strict=True))
            yield from [operands[1], *cases.values()] if number is None else [cases.get(number, operands[1])]

    def _block(self, block: list[Instruction], memory: Memory) -> Instruction | None:
        """Run a block and return its last instruction, or None if a call in it never returns."""
        self.steps += len(block) + len(memory) // 16
        if self.steps > limits.SHADER_STEPS:
            raise LimitError(f"with its calls inlined the shader is past the limit of {limits.SHADER_STEPS:,} steps")
        for instruction in block[:-1]:
            op, type_id, result, _ = instruction
            if op == Op.PHI or op in names.INERT:
                continue
            value = self._call(instruction, memory) if op == Op.FUNCTION_CALL else self._step(instruction, memory)
            if value is None:
                return None
            if result:
                self._values[result] = value
                self._evaluator.type_of[result] = type_id
        return block[-1]

    def _call(self, instruction: Instruction, memory: Memory) -> Value | None:
        if len(self._calls) >= limits.NESTING:
            raise LimitError(f"the shader's calls nest deeper than the limit of {limits.NESTING}")
        callee, *arguments = instruction.operands
        function = self._evaluator.module.functions[callee]
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            self._values[parameter] = self._values[argument]
            self._evaluator.type_of[parameter] = self._evaluator.type_of[argument]
        self._calls += (instruction.result,)
        outcome = self._run(function, dict(memory))
        self._calls = self._calls[:-1]
        if outcome is None:
            return None
        memory.update({variable: outcome[1][variable] for variable in memory})
        return outcome[0]

    def _step(self, instruction: Instruction, memory: Memory) -> Value:
        op, _, result, operands = instruction
        values = self._values
        if op == Op.LOAD:
            return self._load(values[operands[0]], memory, (self._calls, result))
        if op in _CHAINS:
            return _indexed(values[operands[0]], [values[each] for each in operands[1:]], op)
        if op == Op.VARIABLE:
            return self._declare(instruction, memory)
        if op == Op.STORE:
            self._store(values[operands[0]], values[operands[1]], memory)
        elif op == Op.COPY_MEMORY:
            site = (self._calls, operands)
            self._store(values[operands[0]], self._load(values[operands[1]], memory, site), memory)
        elif op in names.ATOMICS or not result:
            inputs = self._evaluator.known(operands)
            if inputs and isinstance(place := inputs[0], Pointer):
                if op != Op.ATOMIC_LOAD:
                    self._live |= self._inputs.bit(("write", place.variable))
                if result:
                    self._live |= self._inputs.bit(("read", place.variable))
            self._live |= needs_of(inputs)
            return made_from(inputs)
        else:
            return self._evaluator.compute(instruction)
        return UNKNOWN

    def _load(self, pointer: Value, memory: Memory, site: Hashable) -> Value:
        if not isinstance(pointer, Pointer):
            return made_from([pointer])
        variable = self._variables[pointer.variable]
        storage, whole_type = variable.operands[0], self._types.pointee(variable.type)
        if storage == Storage.PUSH_CONSTANT:
            return self._inputs.push_constant(whole_type, pointer, site)
        if storage == Storage.UNIFORM_CONSTANT:
            return pointer  # An image or a sampler; what is done with it tells whether it is read or written.
        if storage not in (*_PRIVATE, Storage.INPUT):
            return Scalar(None, pointer.needs | self._inputs.bit(("read", pointer.variable)))
        value = self._inputs.built_in(variable) if storage == Storage.INPUT else memory[pointer.variable]
        for index in pointer.path:
            value = member(value, index)
        if None not in pointer.path:
            return value
        needs = needs_of(value)
        # A table of constants becomes part of the code, and needs no scratch memory.
        if needs and self._types.natural(whole_type)[0] > _REGISTER_ARRAY_BYTES:
            needs |= self._inputs.bit(("scratch", pointer.variable))
        return Scalar(None, needs | pointer.needs)

    def _store(self, pointer: Value, value: Value, memory: Memory) -> None:
        if not isinstance(pointer, Pointer):
            self._live |= needs_of([pointer, value])
            return
        variable = self._variables[pointer.variable]
        if variable.operands[0] in _PRIVATE:
            part = Scalar(None, needs_of([pointer, value])) if None in pointer.path else value
            whole_type = self._types.pointee(variable.type)
            memory[pointer.variable] = self._evaluator.replaced(
                memory[pointer.variable], whole_type, pointer.path, part
            )
        elif variable.operands[0] == Storage.WORKGROUP:
            bit = self._inputs.bit(("use", pointer.variable))
            self._stored[bit] = self._stored.get(bit, 0) | needs_of([pointer, value])
        else:
            self._live |= needs_of([pointer, value]) | self._inputs.bit(("write", pointer.variable))


def _indexed(base: Value, indexes: list[Value], op: int) -> Value:
    if not isinstance(base, Pointer):
        return made_from([base, *indexes])
    path = base.path
    numbers = tuple(map(number_of, indexes))
    if op == Op.PTR_ACCESS_CHAIN:  # Its first index steps along the array that the base points into.
        path, numbers = (path if numbers[0] == 0 or not path else (*path[:-1], None)), numbers[1:]
    return Pointer(base.variable, path + numbers, needs_of([base, *indexes]))


def _merged(a: Memory, b: Memory) -> Memory:
    return a | {variable: either(a[variable], value) if variable in a else value for variable, value in b.items()}
