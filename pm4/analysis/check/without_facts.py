"""The inputs of a launch whose pipeline has no facts, so that only reflection says where its user data lies."""

from typing import cast

from pm4.analysis.check import reflection
from pm4.analysis.check.user_data import PRIVATE, Input, Inputs, UserDataCheck
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified
from pm4.analysis.compare.steps import Step
from pm4.execution.pointers import full_address, words_at
from pm4.execution.registers import Launch
from pm4.lowering.cs.addresses import DriverMemory
from pm4.lowering.cs.unknowns import known
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT
from pm4.packets.packet import Origin
from pm4.packets.unresolved import Uncertain
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.stream.memory import DumpMemory
from pm4.vk.registry import COMPUTE_BIND_POINT

_DROPPABLE = {UserSgpr.INLINE_PUSH, UserSgpr.VIEW_INDEX, UserSgpr.DRAW_ID, UserSgpr.BASE_INSTANCE}


class ForeseenInputs:
    """Finds out how far the dump bears out the foreseen layout, and compares what it can."""

    def __init__(self, lowered: Lowered, context: Context, user_data: UserDataCheck) -> None:
        self._lowered, self._context = lowered, context
        self._register, self._pointed_at = user_data.register, user_data.pointed_at
        self._confirmed: dict[int, dict[int, int]] = {}
        self._reflected = reflection.ReflectedPrograms(lowered)

    def compare(
        self, expected: Step, found: Step, inputs: Inputs, touched: set[int], memory: DumpMemory | None
    ) -> list[Remark]:
        mine, theirs = cast(Launch, expected.work), cast(Launch, found.work)
        pipeline = self._lowered.trace.pipelines[cast(Origin, expected.packet.origin).program]
        if any(stage.module is None for stage in pipeline.shader_stages):
            return [Unverified.NO_SPIRV]
        if mine.is_dispatch and pipeline.bind_point != COMPUTE_BIND_POINT:
            return [Unverified.USER_DATA]  # Reflection does not foresee the inputs of task shaders and rays.
        if mine.is_dispatch:
            (program,) = inputs.code.values()
            remarks, moved = self._reflected.judge(self._context, cast(ComputeProgram, program), expected, found)
            touched = set(inputs.user_data)
        else:
            remarks, moved = [Unverified.COMPILER], self._as_foreseen(inputs, mine, theirs, memory)
        for offset in touched & inputs.user_data.keys():
            given = inputs.user_data[offset]
            if offset in moved and self._may_be_trimmed(
                given, mine.registers.get(offset), theirs.registers.get(moved[offset]), memory
            ):
                remarks.append(Unverified.USER_DATA)
            elif offset in moved and given.slot not in PRIVATE:
                remarks += self._register(offset, given, mine.registers, theirs.registers, memory, moved[offset])
            elif given.slot not in PRIVATE:
                remarks += self._anywhere(offset, given, mine, theirs, memory)
        return remarks

    def _may_be_trimmed(self, given: Input, pointer: int | None, found: int | None, memory: DumpMemory | None) -> bool:
        """Whether a copy of the push constants differs only at its end, where the compiler may have dropped reads."""
        if given.slot is not UserSgpr.PUSH_POINTER or not self._lowered.driver.does(Behaviour.PUSHES_STAGE_BY_STAGE):
            return False
        if not (block := self._block_behind(pointer)):
            return False
        wanted = [known(word) for row in block.rows() for word in row.words]
        copied = words_at(memory, full_address(self._context.gpu, found or 0), len(wanted)) or ()
        # A zero says little, since fresh memory holds the same.
        agrees = [value == other for value, other in zip(wanted, copied, strict=False) if value]
        return any(agrees) and not all(agrees) and agrees == sorted(agrees, reverse=True)

    def _as_foreseen(self, inputs: Inputs, mine: Launch, theirs: Launch, memory: DumpMemory | None) -> dict[int, int]:
        """The registers of those programs whose layout the dump bears out.

        A pipeline's first draw writes all its user data. Another input among the foreseen ones would move the last
        written.
        """
        if id(inputs) not in self._confirmed:
            confirmed, table = self._confirmed.setdefault(id(inputs), {}), self._context.table
            # Of a pixel shader that exports no colour, the compiler may have dropped any input.
            exports_colour = theirs.registers.get(table["CB_SHADER_MASK"].offset) != 0
            for program in inputs.code.values():
                if program.facts.stages & FRAGMENT and not exports_colour:
                    continue
                first, second = (
                    [offset for offset in launch.written if table.at(offset).name.startswith(program.user_data_prefix)]
                    for launch in (mine, theirs)
                )
                first, rest = [offset for offset in first if offset in inputs.user_data], iter(second)
                own = {offset: given for offset, given in inputs.user_data.items() if given.program is program}
                is_as_long = first[-1:] == second[-1:] and all(offset in rest for offset in first)
                if (
                    is_as_long
                    and not self._may_hold_another_input(own, mine, theirs, memory)
                    and not any(self._has_moved(offset, mine, theirs, memory) for offset in own)
                ):
                    confirmed |= {offset: offset for offset in own}
        return self._confirmed[id(inputs)]

    def _may_hold_another_input(
        self, inputs: dict[int, Input], mine: Launch, theirs: Launch, memory: DumpMemory | None
    ) -> bool:
        """Whether the compiler may have dropped an input, and a pointer or a word of the driver's has its register.

        A wrong number speaks against that if it is no address. With no memory to tell, it has to stand among right
        ones.
        """
        right, wrong = set(), []
        for offset, given in inputs.items():
            value, found = mine.registers.get(offset), theirs.registers.get(offset)
            is_number = type(value) is not Uncertain or value.is_foreseen
            if given.slot in _DROPPABLE and is_number and value is not None and found is not None:
                if int(value) == found:
                    right.add(given.slot)
                else:
                    wrong.append((given.slot, full_address(self._context.gpu, found)))
        return any(memory.buffer_at(address) if memory else slot not in right for slot, address in wrong)

    def _has_moved(self, offset: int, mine: Launch, theirs: Launch, memory: DumpMemory | None) -> bool:
        """Whether a register is foreseen to be a pointer, and only another one leads to what it should."""
        if not (memory and (block := self._block_behind(mine.registers.get(offset)))):
            return False
        fitting = self._leading_to(block, theirs, memory)
        return bool(fitting) and full_address(self._context.gpu, theirs.registers.get(offset) or 0) not in fitting

    def _block_behind(self, pointer: int | None) -> DriverMemory | None:
        return self._lowered.block(pointer.address.symbol) if type(pointer) is Uncertain and pointer.address else None

    def _user_data(self, launch: Launch) -> list[int]:
        prefix, table = "COMPUTE_USER_DATA" if launch.is_dispatch else "SPI_SHADER_USER_DATA", self._context.table
        return [
            value
            for at, value in launch.registers.items()
            if value is not None and table.at(at).name.startswith(prefix)
        ]

    def _leading_to(self, block: DriverMemory, launch: Launch, memory: DumpMemory) -> list[int]:
        """The addresses in a launch's user data at which the dump may have this block."""
        addresses = {full_address(self._context.gpu, value) for value in self._user_data(launch)}
        return [address for address in addresses if self._pointed_at.could_be(block, address, memory, self._lowered)]

    def _anywhere(
        self, offset: int, given: Input, mine: Launch, theirs: Launch, memory: DumpMemory | None
    ) -> list[Remark]:
        """An input whose register is not known may be in any.

        One that is in none may be one that the compiler dropped.
        """
        value = mine.registers.get(offset)
        block = self._block_behind(value)
        if value is None or (mine.is_dispatch and not block):  # A dispatch's constants have been looked for.
            return []
        if block and memory is None:
            return [Unverified.NO_MEMORY]
        if block and memory:
            fitting = self._leading_to(block, theirs, memory)
            foreseen = full_address(self._context.gpu, theirs.registers.get(offset) or 0)
            if foreseen in fitting:
                return self._pointed_at.block(block, foreseen, memory, self._lowered)
            if len(fitting) == 1:
                return self._pointed_at.block(block, fitting[0], memory, self._lowered)
            return [Unverified.USER_DATA]
        if given.slot is UserSgpr.BASE_VERTEX and value not in self._user_data(theirs):
            return [Difference(given.what, int(value), "it in no user data")]
        return [Unverified.USER_DATA]
