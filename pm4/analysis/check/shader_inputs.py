"""The lowered trace as the reference: the code and the user data of each launch, and all that they point at."""

from collections.abc import Sequence
from typing import cast

from pm4.analysis.check import reflection
from pm4.analysis.check.code import CodeCheck
from pm4.analysis.check.user_data import PRIVATE, Inputs, UserDataCheck, inputs_in
from pm4.analysis.check.without_facts import ForeseenInputs
from pm4.analysis.compare.context import Context, Trust
from pm4.analysis.compare.differences import Remark
from pm4.analysis.compare.steps import Step
from pm4.execution.registers import Launch
from pm4.hardware.generations import Queue
from pm4.lowering.cs.unknowns import known, stand_in
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.packets.packet import Origin
from pm4.stream.stream import Stream
from pm4.support import dwords


class ModelReference:
    """Compares what the launches of a dump are given with what the model gives them."""

    def __init__(self, lowered: Lowered, context: Context, stream: Stream, waives_code: bool) -> None:
        self._lowered, self._context, self._trust = lowered, context, context.trust
        self._code = CodeCheck(lowered, context, stream, waives_code)
        self._user_data = UserDataCheck(lowered, context, self._code)
        self._foreseen = ForeseenInputs(lowered, context, self._user_data)
        self._compute_code = context.table["COMPUTE_PGM_LO"].offset
        self._inputs: dict[object, Inputs] = {}
        self._latest: dict[tuple[Queue, bool], Inputs] = {}

    def _inputs_of(self, step: Step) -> Inputs:
        origin = cast(Origin, step.packet.origin)
        key = origin.meta or origin.program, step.state is None
        if key not in self._inputs:
            programs, table = self._lowered.programs_of(origin, is_dispatch=step.state is not None), self._context.table
            user_data = {
                table[program.user_data_register(number)].offset: given
                for program in programs
                for number, given in inputs_in(program, self._context.gpu.chip)
            }
            has_facts = all(program.facts.code_hash if program.meta else program.has_facts for program in programs)
            self._inputs[key] = Inputs(
                user_data, {table[program.code_register].offset: program for program in programs}, has_facts
            )
        return self._inputs[key]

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
        memory = self._context.subject.memory_of(found)
        remarks: list[Remark] = []
        if self._latest.get(key := (mine.queue, mine.is_dispatch)) is not inputs:
            self._latest[key], touched = inputs, {*inputs.user_data, *inputs.code}
        for offset in touched & inputs.code.keys():
            remarks += self._code.in_register(
                inputs.code[offset], mine.registers.get(offset), theirs.registers.get(offset), memory
            )
        is_meta = cast(Origin, expected.packet.origin).meta is not None
        if not inputs.has_facts and not is_meta:
            return remarks + self._foreseen.compare(expected, found, inputs, touched, memory)
        for offset in touched & inputs.user_data.keys():
            given = inputs.user_data[offset]
            if self._trust.is_same_driver or given.slot not in PRIVATE:
                remarks += self._user_data.register(offset, given, mine.registers, theirs.registers, memory)
        if isinstance(program := inputs.code.get(self._compute_code), ComputeProgram):
            remarks += reflection.of_any_dispatch(self._context, program, mine, theirs)
        return remarks
