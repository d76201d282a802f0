"""The lowered trace as the reference: the code and the user data of each launch, and all that they point at."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast

from pm4.analysis.check import reflection
from pm4.analysis.check.code import CodeCheck
from pm4.analysis.check.pointed_at import PointedAt
from pm4.analysis.compare.addresses import Place
from pm4.analysis.compare.context import Context, Trust
from pm4.analysis.compare.differences import Difference, Remark, Unverified
from pm4.analysis.compare.steps import Step
from pm4.execution.pointers import full_address, words_at
from pm4.execution.registers import Launch, Registers
from pm4.hardware.compute import grid_registers
from pm4.hardware.generations import Queue
from pm4.lowering.cs.addresses import DriverMemory, MemoryRow
from pm4.lowering.cs.unknowns import known, stand_in
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.user_data import SLOT_WIDTHS
from pm4.packets.packet import Origin
from pm4.packets.unresolved import Uncertain
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import ComputeShader
from pm4.stream.memory import DumpMemory
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.vk.registry import COMPUTE_BIND_POINT

_TELLING_ROWS = 64
# What these hold is between the driver and its compiler, so another version may pack them otherwise.
_PRIVATE = {
    UserSgpr.NGG_STATE,
    UserSgpr.QUERY_COUNTERS,
    UserSgpr.CULLING,
    UserSgpr.CULLING_VIEWPORT,
    UserSgpr.PS_STATE,
    UserSgpr.EPILOG,
    UserSgpr.PROLOG,
    UserSgpr.STREAMOUT_STATE,
    UserSgpr.RAY_TRAVERSAL,
    UserSgpr.RAY_STACK_BASE,
}
_DROPPABLE = {UserSgpr.INLINE_PUSH, UserSgpr.VIEW_INDEX, UserSgpr.DRAW_ID, UserSgpr.BASE_INSTANCE}
_LEAD_TO_CODE = {UserSgpr.PROLOG, UserSgpr.EPILOG, UserSgpr.RAY_TRAVERSAL}
_IN_WORDS = {
    UserSgpr.BASE_VERTEX: "the first vertex",
    UserSgpr.BASE_INSTANCE: "the first instance",
    UserSgpr.DRAW_ID: "the draw's number",
    UserSgpr.VIEW_INDEX: "the view's number",
    UserSgpr.GRID_SIZE: "the grid's size",
}


class _Input(NamedTuple):
    """What one user-data register is for. A set's pointer has no `slot`."""

    program: Program
    slot: UserSgpr | None
    what: str


class _Inputs(NamedTuple):
    """Those of all programs of one launch, and the registers that point at their code, by byte offset."""

    user_data: dict[int, _Input]
    code: dict[int, Program]
    has_facts: bool


class ModelReference:
    """Compares what the launches of a dump are given with what the model gives them."""

    def __init__(self, lowered: Lowered, context: Context, stream: Stream, waives_code: bool) -> None:
        self._lowered, self._context, self._trust = lowered, context, context.trust
        self._pointed_at, self._code = PointedAt(context), CodeCheck(lowered, context, stream, waives_code)
        self._inputs: dict[object, _Inputs] = {}
        self._latest: dict[tuple[Queue, bool], _Inputs] = {}
        self._uploads: dict[tuple[Program, str, int], object] = {}  # What each address held when it was first seen.
        self._confirmed: dict[int, dict[int, int]] = {}
        self._reflected = reflection.ReflectedPrograms(lowered)

    def _inputs_of(self, step: Step) -> _Inputs:
        origin = cast(Origin, step.packet.origin)
        key = origin.meta or origin.program, step.state is None
        if key not in self._inputs:
            programs, table = self._lowered.programs_of(origin, is_dispatch=step.state is not None), self._context.table
            user_data = {
                table[program.user_data_register(number)].offset: given
                for program in programs
                for number, given in self._uses(program)
            }
            has_facts = all(program.facts.code_hash if program.meta else program.has_facts for program in programs)
            self._inputs[key] = _Inputs(
                user_data, {table[program.code_register].offset: program for program in programs}, has_facts
            )
        return self._inputs[key]

    def _uses(self, program: Program) -> Iterator[tuple[int, _Input]]:
        layout = program.user_data
        if isinstance(program.shader, ComputeShader) and (code := program.shader.code_object):
            names = [name for name, count in code.user_data for _ in range(count)]
            yield from (
                (i, _Input(program, UserSgpr.INLINE_PUSH, name.replace("_", " "))) for i, name in enumerate(names)
            )
            return
        yield from (
            (number, _Input(program, None, f"the pointer to set {set_number}"))
            for set_number, number in layout.sets.items()
        )
        for slot, first in layout.slots.items():
            if slot is UserSgpr.INLINE_PUSH:
                yield from (
                    (first + i, _Input(program, slot, f"the push constant at byte {4 * dword}"))
                    for i, dword in enumerate(layout.inline)
                )
            else:
                width = (
                    grid_registers(self._context.gpu.chip) if slot is UserSgpr.GRID_SIZE else SLOT_WIDTHS.get(slot, 1)
                )
                yield from (
                    (first + i, _Input(program, slot, _IN_WORDS.get(slot, slot.name.lower().replace("_", " "))))
                    for i in range(width)
                )

    def trust(self, expected: Step, found: Step) -> Trust:
        return self._trust if self._inputs_of(expected).has_facts else self._trust._replace(knows_compiler=False)

    def uploaded(self, step: Step, address: int, size: int) -> Sequence[int | None] | None:
        place = self._context.place(address)
        if not (place and (block := self._lowered.block(place.symbol))):
            return None
        return [known(word) for row in block.rows() for word in row.words][place.offset // 4 :][: size // 4]

    def behind(self, step: Step, pointer: int, size: int) -> bytes | None:
        place = self._context.place(pointer)
        block = self._lowered.block(place.symbol) if place else None
        first = next(iter(block.rows()), None) if block else None
        return dwords.pack(list(map(stand_in, first.words)))[:size] if first and not first.offset else None

    def inputs(self, expected: Step, found: Step, touched: set[int]) -> list[Remark]:
        mine, theirs, inputs = cast(Launch, expected.work), cast(Launch, found.work), self._inputs_of(expected)
        memory, remarks = self._context.subject.memory_of(found), list[Remark]()
        if self._latest.get(key := (mine.queue, mine.is_dispatch)) is not inputs:
            self._latest[key], touched = inputs, {*inputs.user_data, *inputs.code}
        for offset in touched & inputs.code.keys():
            remarks += self._code.in_register(
                inputs.code[offset], mine.registers.get(offset), theirs.registers.get(offset), memory
            )
        is_meta = cast(Origin, expected.packet.origin).meta is not None
        if not inputs.has_facts and not is_meta:
            return remarks + self._without_facts(expected, found, inputs, touched, memory)
        for offset in touched & inputs.user_data.keys():
            given = inputs.user_data[offset]
            if self._trust.is_same_driver or given.slot not in _PRIVATE:
                remarks += self._register(offset, given, mine.registers, theirs.registers, memory)
        if isinstance(program := inputs.code.get(self._context.table["COMPUTE_PGM_LO"].offset), ComputeProgram):
            remarks += reflection.of_any_dispatch(self._context, program, mine, theirs)
        return remarks

    def _register(
        self,
        offset: int,
        given: _Input,
        mine: Registers,
        theirs: Registers,
        memory: DumpMemory | None,
        found_at: int | None = None,
    ) -> list[Remark]:
        """`found_at` is the dump's register for it, where that is another."""
        context, found_at = self._context, offset if found_at is None else found_at
        value, other = mine.get(offset), theirs.get(found_at)
        if type(value) is Uncertain and value.is_foreseen and not given.program.meta:
            value = int(value)
        if value == other and type(value) is not Uncertain:
            return []
        what = f"{given.what}, in {context.table.at(found_at).name},"
        if type(value) is not Uncertain or other is None:
            is_untold = value is None and offset not in mine
            return (
                []
                if is_untold
                else [Difference(what, "taken from memory" if value is None else int(value), other, register=offset)]
            )
        if value.address is None:
            return (
                [Unverified.LOST_VALUES]
                if given.slot is UserSgpr.INLINE_PUSH and not given.program.meta and self._lowered.trace.notes
                else []
            )
        if given.slot in _LEAD_TO_CODE and not value.address.shift:
            address = full_address(context.gpu, other)
            return self._code.behind_user_data(given.program, what, value.address, address, memory)
        if block := self._lowered.block(value.address.symbol):
            if value.address.shift:
                return [] if value == other else [Difference(what, int(value), other, register=offset)]
            return self._pointer(
                given.program, what, block, full_address(context.gpu, other) - value.address.offset, memory
            )
        upper, other_upper = mine.get(offset + 4), theirs.get(found_at + 4)
        if value.address.shift or given.slot in _PRIVATE:
            return []  # An upper half is taken with the lower. The driver's other pointers lead to its own tables.
        if type(upper) is Uncertain and upper.address and upper.address.shift and other_upper is not None:
            return context.address(
                what, (value | upper << 32) & ADDRESS_MASK, (other | other_upper << 32) & ADDRESS_MASK, memory=memory
            )
        return list(
            filter(
                None,
                [context.book.sight(what, Place(value.address.symbol or "", value.address.offset), other, DWORD_MASK)],
            )
        )

    def _pointer(
        self, program: Program, what: str, block: DriverMemory, address: int, memory: DumpMemory | None
    ) -> list[Remark]:
        if memory is not None:
            return self._pointed_at.block(block, address, memory, self._lowered)
        if block.name in self._lowered.addresses.identities:
            return [self._context.book.bind(what, block.name, address) or Unverified.NO_MEMORY]
        rows = list(islice(block.rows(), _TELLING_ROWS))
        if not self._trust.is_same_driver:  # Another driver may keep dynamic buffers apart from the push constants.
            inline = set(program.user_data.inline)
            reads_copy = any(shader.other_push_dwords or shader.push_dwords - inline for shader in program.shaders)
            rows = [row for row in rows if isinstance(row, MemoryRow) == reads_copy] or rows
        contents = [row.words for row in rows]
        is_stale = (
            not self._lowered.trace.recorded
            and self._uploads.setdefault((program, what, address), contents) != contents
        )
        clash = Difference(what, f"the address of new {block.name}", "that of earlier ones") if is_stale else None
        return [clash or Unverified.NO_MEMORY]

    def _without_facts(
        self, expected: Step, found: Step, inputs: _Inputs, touched: set[int], memory: DumpMemory | None
    ) -> list[Remark]:
        """Only reflection says where the user data lies, so that has to be borne out first."""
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
            elif offset in moved and given.slot not in _PRIVATE:
                remarks += self._register(offset, given, mine.registers, theirs.registers, memory, moved[offset])
            elif given.slot not in _PRIVATE:
                remarks += self._anywhere(offset, given, mine, theirs, memory)
        return remarks

    def _may_be_trimmed(self, given: _Input, pointer: int | None, found: int | None, memory: DumpMemory | None) -> bool:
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

    def _as_foreseen(self, inputs: _Inputs, mine: Launch, theirs: Launch, memory: DumpMemory | None) -> dict[int, int]:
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
        self, inputs: dict[int, _Input], mine: Launch, theirs: Launch, memory: DumpMemory | None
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
        self, offset: int, given: _Input, mine: Launch, theirs: Launch, memory: DumpMemory | None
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
