"""Following short loops round by round, as the compiler unrolls them.

That turns a loop's reads of an array of push constants into reads at fixed offsets, which can have registers.
"""

from dataclasses import dataclass

from pm4.hardware.compute import Triple
from pm4.shader.spirv.abstract_values import number_of
from pm4.shader.spirv.constant_folding import Evaluator
from pm4.shader.spirv.grammar import INERT, Op
from pm4.shader.spirv.liveness import Flow, Liveness, PrivateMemory
from pm4.shader.spirv.module import Instruction

_UNROLL, _DO_NOT_UNROLL = 1, 2  # Bits of a loop's control.
_ROUNDS, _ROUNDS_WITHOUT_BRANCHES = 32, 128
_WORK_PER_ROUND = 26  # RADV allows this many instructions for each round that it allows.
_TOO_MUCH = 1 << 32  # What a loop that stays counts as, so that the loops around it stay too.
_NO_WORK = {*INERT, Op.LOAD, Op.STORE, Op.ACCESS_CHAIN, Op.PHI, Op.BRANCH, Op.COMPOSITE_EXTRACT}


@dataclass
class _Loop:
    """A loop, with what is known of its rounds."""

    work_before: int
    rounds: int = 0
    is_counted: bool = False  # Whether constants decided, in this round, that it goes on.


class Unrolling(Liveness):
    """Liveness as it is once the compiler has unrolled counted loops."""

    most_steps = 200_000  # It only refines an answer, so it may not take long.

    def __init__(self, evaluator: Evaluator, workgroup_size: Triple) -> None:
        super().__init__(evaluator, workgroup_size)
        self._loops: dict[int, _Loop] = {}  # By the label of the block after each.
        self._rolled: set[int] = set()
        self._work = 0

    def _block(self, block: list[Instruction], memory: PrivateMemory) -> Instruction | None:
        self._work += sum(instruction.op not in _NO_WORK for instruction in block)
        return super()._block(block, memory)

    def _before_edge(self, flow: Flow, label: int, target: int) -> None:
        last = flow.blocks[label][-1]
        if last.op == Op.BRANCH_CONDITIONAL and number_of(self._values[last.operands[0]]) is not None:
            for way_out in self._loops.keys() & last.operands[1:3]:
                self._loops[way_out].is_counted = True
        merge = _loop_merge(flow.blocks[target])
        if merge is None:
            return
        if target in self._rolled:
            self._work += _TOO_MUCH
            return
        after, last_block, control = merge.operands[:3]
        body = set(flow.labels[flow.order[target] : max(flow.order[after], flow.order[last_block] + 1)]) - {after}
        self.steps += len(body)
        is_under_way = any(flow.labels[place] in body for place in flow.waiting)
        if target not in flow.done:
            self._loops[after] = _Loop(self._work)
        elif is_under_way or not self._goes_round(self._loops[after], control, _most_rounds(flow, body)):
            self._rolled.add(target)
            self._work += _TOO_MUCH
            return
        if not is_under_way:
            flow.forget(body)

    def _goes_round(self, loop: _Loop, control: int, most: int) -> bool:
        was_counted, loop.is_counted = loop.is_counted, False
        loop.rounds += 1
        work = self._work - loop.work_before
        is_short = work < _TOO_MUCH if control & _UNROLL else loop.rounds <= most and work <= most * _WORK_PER_ROUND
        return was_counted and is_short and not control & _DO_NOT_UNROLL


def _most_rounds(flow: Flow, body: set[int]) -> int:
    """A loop with no branch but its own test may go on for longer, since its loads can then overlap."""
    branches = sum(flow.blocks[label][-1].op != Op.BRANCH for label in body)
    return _ROUNDS if branches > 1 else _ROUNDS_WITHOUT_BRANCHES


def _loop_merge(block: list[Instruction]) -> Instruction | None:
    return block[-2] if len(block) > 1 and block[-2].op == Op.LOOP_MERGE else None
