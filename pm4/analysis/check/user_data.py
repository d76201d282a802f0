"""What each user-data register of a launch is for, and comparing one of them with the dump's."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pm4.analysis.check.code import CodeCheck
from pm4.analysis.check.pointed_at import PointedAt
from pm4.analysis.compare.addresses import Place
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified
from pm4.execution.pointers import full_address
from pm4.execution.registers import Registers
from pm4.hardware.chips import Chip
from pm4.hardware.compute import grid_registers
from pm4.lowering.cs.addresses import DriverMemory, MemoryRow
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.user_data import SLOT_WIDTHS
from pm4.packets.unresolved import Uncertain
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import ComputeShader
from pm4.stream.memory import DumpMemory
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK

_TELLING_ROWS = 64
# What these hold is between the driver and its compiler, so another version may pack them otherwise.
PRIVATE = {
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
_LEAD_TO_CODE = {UserSgpr.PROLOG, UserSgpr.EPILOG, UserSgpr.RAY_TRAVERSAL}
_IN_WORDS = {
    UserSgpr.BASE_VERTEX: "the first vertex",
    UserSgpr.BASE_INSTANCE: "the first instance",
    UserSgpr.DRAW_ID: "the draw's number",
    UserSgpr.VIEW_INDEX: "the view's number",
    UserSgpr.GRID_SIZE: "the grid's size",
}


class Input(NamedTuple):
    """What one user-data register is for. A set's pointer has no `slot`."""

    program: Program
    slot: UserSgpr | None
    what: str


class Inputs(NamedTuple):
    """Those of all programs of one launch, and the registers that point at their code, by byte offset."""

    user_data: dict[int, Input]
    code: dict[int, Program]
    has_facts: bool


def inputs_in(program: Program, chip: Chip) -> Iterator[tuple[int, Input]]:
    """Each of its user-data registers, by number."""
    layout = program.user_data
    if isinstance(program.shader, ComputeShader) and (code := program.shader.code_object):
        names = [name for name, count in code.user_data for _ in range(count)]
        yield from ((i, Input(program, UserSgpr.INLINE_PUSH, name.replace("_", " "))) for i, name in enumerate(names))
        return
    yield from (
        (number, Input(program, None, f"the pointer to set {set_number}")) for set_number, number in layout.sets.items()
    )
    for slot, first in layout.slots.items():
        if slot is UserSgpr.INLINE_PUSH:
            yield from (
                (first + i, Input(program, slot, f"the push constant at byte {4 * dword}"))
                for i, dword in enumerate(layout.inline)
            )
        else:
            width = grid_registers(chip) if slot is UserSgpr.GRID_SIZE else SLOT_WIDTHS.get(slot, 1)
            yield from (
                (first + i, Input(program, slot, _IN_WORDS.get(slot, slot.name.lower().replace("_", " "))))
                for i in range(width)
            )


class UserDataCheck:
    """Compares a user-data register, and follows it if it is a pointer."""

    def __init__(self, lowered: Lowered, context: Context, code: CodeCheck) -> None:
        self._lowered, self._context, self._code = lowered, context, code
        self._uploads: dict[tuple[Program, str, int], object] = {}  # What each address held when it was first seen.
        self.pointed_at = PointedAt(context)

    def register(
        self,
        offset: int,
        given: Input,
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
        if value.address.shift or given.slot in PRIVATE:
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
            return self.pointed_at.block(block, address, memory, self._lowered)
        if block.name in self._lowered.addresses.identities:
            return [self._context.book.bind(what, block.name, address) or Unverified.NO_MEMORY]
        rows = list(islice(block.rows(), _TELLING_ROWS))
        if (
            not self._context.trust.is_same_driver
        ):  # Another driver may keep dynamic buffers apart from the push constants.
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
