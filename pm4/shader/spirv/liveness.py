"""Which inputs a shader still needs once constants are folded and dead code is gone.

The driver hands a shader only what its optimised form reads. To foresee that, we run the entry point on
abstract values: each carries the set of inputs that it is made from. What reaches a store or a branch is live.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterator

from pm4.hardware.compute import Triple
from pm4.shader.spirv import grammar
from pm4.shader.spirv.abstract_values import (
    UNKNOWN,
    AbstractValue,
    Pointer,
    Scalar,
    either,
    made_from,
    member,
    needs_of,
    number_of,
)
from pm4.shader.spirv.constant_folding import Evaluator
from pm4.shader.spirv.grammar import Op, Storage
from pm4.shader.spirv.input_bits import Inputs, Use
from pm4.shader.spirv.module import Function, Instruction
from pm4.support import limits
from pm4.support.errors import LimitError

PrivateMemory = dict[int, AbstractValue]  # The contents of each variable that is private to an invocation.
_PRIVATE = (Storage.PRIVATE, Storage.FUNCTION)
_CHAINS = (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN, Op.PTR_ACCESS_CHAIN)
_REGISTER_ARRAY_BYTES = 256  # RADV moves a larger array with a varying index to scratch memory.


def _last_uses(function: Function) -> dict[int, int]:
    """For each variable that is only loaded and stored whole: the place of the last block that can need it."""
    blocks = list(function.blocks.values())
    order = {label: i for i, label in enumerate(function.blocks)}
    last = {block.result: 0 for block in blocks[0] if block.op == Op.VARIABLE and len(block.operands) == 1}
    loop_end = 0
    for place, block in enumerate(blocks):
        for op, _, _, operands in block:
            if op == Op.LOOP_MERGE:
                loop_end = max(loop_end, *(order.get(label, 0) for label in operands[:2]))
        if any(order.get(target, len(blocks)) <= place for target in block[-1].operands) and loop_end < place:
            return {}  # A loop that the module does not declare.
        for op, _, _, operands in block:
            for position, operand in enumerate(operands):
                if operand in last and position == 0 and op in (Op.LOAD, Op.STORE):
                    last[operand] = max(place, loop_end)
                elif operand in last and op not in grammar.INERT:
                    del last[operand]
    return last


class Flow:
    """What is known so far of the ways through one call of a function."""

    def __init__(self, function: Function, memory: PrivateMemory) -> None:
        self.blocks = function.blocks
        self.labels = list(function.blocks)
        self.order = {label: i for i, label in enumerate(self.labels)}
        self.entering = {self.labels[0]: memory}
        self.sources: dict[int, set[int]] = defaultdict(set)  # For each block, those that were seen to lead to it.
        self.phis: dict[int, dict[int, AbstractValue]] = defaultdict(dict)  # By block, then by result.
        self.waiting: list[int] = []  # A heap of places in `labels`.
        self.done: set[int] = set()
        self.last_uses = _last_uses(function)

    def forget(self, labels: set[int]) -> None:
        self.done -= labels
        for label in labels:
            for known in (self.entering, self.sources, self.phis):
                known.pop(label, None)


class Liveness:
    """Finds which inputs can reach a shader's results."""

    most_steps = limits.SHADER_STEPS

    def __init__(self, evaluator: Evaluator, workgroup_size: Triple) -> None:
        self.steps = 0
        self.operations: set[int] = set()  # The opcodes of arithmetic on values that vary.
        self._evaluator = evaluator
        self._values = evaluator.values
        self._types = evaluator.types
        self._variables: dict[int, Instruction] = {}
        self._inputs = Inputs(evaluator, workgroup_size)
        self._live = 0
        self._stored: dict[int, int] = {}  # For each shared variable's bit: what is stored in it.
        self._calls: tuple[int, ...] = ()

    def uses(self, entry: int) -> set[Use]:
        memory: PrivateMemory = {}
        for instruction in self._evaluator.module.globals:
            if instruction.op == Op.VARIABLE:
                self._values[instruction.result] = self._declare(instruction, memory)
        self._run(self._evaluator.module.functions[entry], memory)
        # A store to shared memory matters only if that variable is read.
        while read := [bit for bit in self._stored if bit & self._live]:
            for bit in read:
                self._live |= self._stored.pop(bit)
        return self._inputs.uses_in(self._live)

    def _declare(self, instruction: Instruction, memory: PrivateMemory) -> Pointer:
        self._variables[instruction.result] = instruction
        storage, *initialiser = instruction.operands
        if storage in _PRIVATE:
            memory[instruction.result] = self._values[initialiser[0]] if initialiser else UNKNOWN
        is_outside = storage not in (*_PRIVATE, Storage.INPUT, Storage.PUSH_CONSTANT)
        return Pointer(instruction.result, (), self._inputs.bit(("use", instruction.result)) if is_outside else 0)

    def _run(self, function: Function, memory: PrivateMemory) -> tuple[AbstractValue, PrivateMemory] | None:
        """Go over the blocks until nothing changes. None if the function never returns."""
        flow, outcome = Flow(function, memory), None
        headers: set[int] = set()  # Where loops begin. All other blocks follow from these.
        while True:
            has_changed = False
            flow.waiting, flow.done = [0], set()
            while flow.waiting:
                label = flow.labels[heapq.heappop(flow.waiting)]
                flow.done.add(label)
                state = dict(flow.entering[label])
                has_changed |= self._merge_phis(flow, label) and label in headers
                last = self._block(flow.blocks[label], state)
                # Each block keeps a copy of the memory, so that must not hold what is dead or still undefined.
                place, uses = flow.order[label], flow.last_uses
                state = {
                    key: value
                    for key, value in state.items()
                    if key not in uses or (uses[key] > place and value is not UNKNOWN)
                }
                if last and last.op in (Op.RETURN, Op.RETURN_VALUE):
                    result = self._values[last.operands[0]] if last.operands else UNKNOWN
                    outcome = (either(outcome[0], result), _merged(outcome[1], state)) if outcome else (result, state)
                for target in self._successors(last) if last else ():
                    self._before_edge(flow, label, target)
                    merged = _merged(flow.entering[target], state) if target in flow.entering else state
                    if target in flow.done:
                        headers.add(target)
                        has_changed |= label not in flow.sources[target] or merged != flow.entering[target]
                    flow.sources[target].add(label)
                    flow.entering[target] = merged
                    if target not in flow.done and flow.order[target] not in flow.waiting:
                        heapq.heappush(flow.waiting, flow.order[target])
            if not has_changed:
                return outcome

    def _before_edge(self, flow: Flow, label: int, target: int) -> None:
        """Here all rounds of a loop are taken as one. `Unrolling` keeps them apart."""

    def _merge_phis(self, flow: Flow, label: int) -> bool:
        phis, before = flow.phis[label], {}
        for op, type_id, result, operands in flow.blocks[label]:
            if op == Op.PHI:
                before[result] = phis.get(result)
                self._evaluator.type_of[result] = type_id
                for value, source in zip(operands[::2], operands[1::2], strict=True):
                    if source in flow.sources[label]:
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

    def _block(self, block: list[Instruction], memory: PrivateMemory) -> Instruction | None:
        """Run a block and return its last instruction, or None if a call in it never returns."""
        self.steps += len(block) + len(memory) // 16
        if self.steps > self.most_steps:
            raise LimitError(f"with its calls inlined the shader is past the limit of {self.most_steps:,} steps")
        for instruction in block[:-1]:
            op, type_id, result, _ = instruction
            if op == Op.PHI or op in grammar.INERT:
                continue
            value = self._call(instruction, memory) if op == Op.FUNCTION_CALL else self._step(instruction, memory)
            if value is None:
                return None
            if result:
                self._values[result] = value
                self._evaluator.type_of[result] = type_id
        return block[-1]

    def _call(self, instruction: Instruction, memory: PrivateMemory) -> AbstractValue | None:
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
        memory.update({variable: outcome[1].get(variable, UNKNOWN) for variable in memory})
        return outcome[0]

    def _step(self, instruction: Instruction, memory: PrivateMemory) -> AbstractValue:
        op, _, result, operands = instruction
        values = self._values
        if op == Op.LOAD:
            return self._load(values[operands[0]], memory, (self._calls, result))
        if op in _CHAINS:
            return _indexed(values[operands[0]], [values[operand] for operand in operands[1:]], op)
        if op == Op.VARIABLE:
            return self._declare(instruction, memory)
        if op == Op.STORE:
            self._store(values[operands[0]], values[operands[1]], memory)
        elif op == Op.COPY_MEMORY:
            site = (self._calls, operands)
            self._store(values[operands[0]], self._load(values[operands[1]], memory, site), memory)
        elif op in grammar.ATOMICS or not result:
            inputs = self._evaluator.known(grammar.id_operands(op, operands))
            if inputs and isinstance(place := inputs[0], Pointer):
                if op != Op.ATOMIC_LOAD:
                    self._live |= self._inputs.bit(("write", place.variable))
                if result:
                    self._live |= self._inputs.bit(("read", place.variable))
            self._live |= needs_of(inputs)
            return made_from(inputs)
        else:
            value = self._evaluator.compute(instruction)
            if op in grammar.ARITHMETIC and needs_of(value):
                self.operations.add(op)
            return value
        return UNKNOWN

    def _load(self, pointer: AbstractValue, memory: PrivateMemory, site: Hashable) -> AbstractValue:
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
        value = self._inputs.built_in(variable) if storage == Storage.INPUT else memory.get(pointer.variable, UNKNOWN)
        for index in pointer.path:
            value = member(value, index)
        if None not in pointer.path:
            return value
        needs = needs_of(value)
        # A table of constants becomes part of the code, and needs no scratch memory.
        if needs and self._types.natural(whole_type)[0] > _REGISTER_ARRAY_BYTES:
            needs |= self._inputs.bit(("scratch", pointer.variable))
        return Scalar(None, needs | pointer.needs)

    def _store(self, pointer: AbstractValue, value: AbstractValue, memory: PrivateMemory) -> None:
        if not isinstance(pointer, Pointer):
            self._live |= needs_of([pointer, value])
            return
        variable = self._variables[pointer.variable]
        if variable.operands[0] in _PRIVATE:
            part = Scalar(None, needs_of([pointer, value])) if None in pointer.path else value
            whole_type = self._types.pointee(variable.type)
            memory[pointer.variable] = self._evaluator.replaced(
                memory.get(pointer.variable, UNKNOWN), whole_type, pointer.path, part
            )
        elif variable.operands[0] == Storage.WORKGROUP:
            bit = self._inputs.bit(("use", pointer.variable))
            self._stored[bit] = self._stored.get(bit, 0) | needs_of([pointer, value])
        else:
            self._live |= needs_of([pointer, value]) | self._inputs.bit(("write", pointer.variable))


def _indexed(base: AbstractValue, indexes: list[AbstractValue], op: int) -> AbstractValue:
    if not isinstance(base, Pointer):
        return made_from([base, *indexes])
    path = base.path
    numbers = tuple(map(number_of, indexes))
    if op == Op.PTR_ACCESS_CHAIN:  # Its first index steps along the array that the base points into.
        path, numbers = (path if numbers[0] == 0 or not path else (*path[:-1], None)), numbers[1:]
    return Pointer(base.variable, path + numbers, needs_of([base, *indexes]))


def _merged(a: PrivateMemory, b: PrivateMemory) -> PrivateMemory:
    return {variable: either(a.get(variable, UNKNOWN), b.get(variable, UNKNOWN)) for variable in a.keys() | b.keys()}
