"""Whether some effects of a dump are the dispatch, copy or fill that a trace demands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pm4.analysis.check.expected import DispatchDemand, TransferDemand, WorkDemand
from pm4.analysis.check.push_constants import find_push_constants
from pm4.execution.dispatch_state import DispatchState, dispatch_state
from pm4.execution.effects import Transfer
from pm4.execution.registers import Launch
from pm4.hardware.chips import DMA_ALIGNMENT, Chip
from pm4.hardware.compute import SAFE_GROUP, USER_DATA_REGISTERS
from pm4.lowering.core.compute_program import ComputeProgram, may_hang
from pm4.lowering.core.program import grid_registers
from pm4.lowering.core.unknowns import GpuAddress
from pm4.shader.model import ComputeShader
from pm4.support.dwords import ADDRESS_MASK, align_up, ceil_div
from pm4.support.text import by

SeenWork = Launch | Transfer
_LDS_ALLOCATION = 1024  # Later drivers round the size up to what the hardware hands out.
_BYTES_PER_ITEM = (16, 4, 1, 8, 32, 64)


@dataclass
class Verdict:
    """`taken` counts the effects. `addresses` pairs what the trace names with where the dump has it."""

    taken: int = 1
    problems: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    addresses: list[tuple[GpuAddress, int]] = field(default_factory=list)


def is_alike(demand: WorkDemand, work: SeenWork) -> bool:
    """Whether this could be the demanded work gone wrong."""
    if isinstance(work, Launch):
        return work.is_dispatch and isinstance(demand, DispatchDemand) == (dispatch_state(work).last_group is None)
    if not isinstance(demand, TransferDemand):
        return False
    return (
        (demand.kind == "fill") == (work.source is None)
        if work.is_dma
        else demand.kind == "update" and work.size == demand.size
    )


def judge(demand: WorkDemand, works: Sequence[SeenWork], start: int, chip: Chip, is_recorded: bool) -> Verdict:
    work = works[start]
    if isinstance(work, Launch) and work.is_dispatch:
        state = dispatch_state(work)
        return (
            _dispatch(demand, state, chip, is_recorded)
            if isinstance(demand, DispatchDemand)
            else _own_shader(demand, state)
        )
    if isinstance(work, Transfer) and isinstance(demand, TransferDemand):
        return _by_dma(demand, works, start) if work.is_dma else _written(demand, work)
    return Verdict(problems=[f"the dump has {work.packet.name} here"])


def _dispatch(demand: DispatchDemand, state: DispatchState, chip: Chip, is_recorded: bool) -> Verdict:
    verdict, program = Verdict(), demand.program
    problems = verdict.problems
    if (state.groups, state.base) != (demand.groups, demand.base):
        wanted, found = (
            "indirect" if groups is None else by(groups) + (f" from {by(base)}" if any(base) else "")
            for groups, base in ((demand.groups, demand.base), (state.groups, state.base))
        )
        problems.append(f"the grid should be {wanted}, and the dump has {found}")
    elif demand.indirect is not None and chip.needs_aligned_indirect_dispatch and demand.indirect % 32:
        verdict.unverified.append("where the grid comes from, since this GPU reads an aligned copy of it")
    elif demand.indirect is not None and state.indirect_address is not None:
        verdict.addresses.append((demand.indirect, state.indirect_address))
    shader = program.shader
    if shader is None:
        verdict.unverified.append("the work-group size, LDS and push constants, since the trace lacks the SPIR-V")
        return verdict
    # Later drivers keep such a chip from hanging by running several work-items on each lane.
    if may_hang(shader, chip) and state.workgroup_size == (SAFE_GROUP, 1, 1):
        verdict.unverified.append(f"the work-group size of {program.name}, which the driver has folded")
    elif state.workgroup_size != shader.workgroup_size:
        found = by(state.workgroup_size) if state.workgroup_size else "none"
        problems.append(f"the work-group size should be {by(shader.workgroup_size)}, and the dump has {found}")
    if state.lds_bytes is None:
        problems.append("the dump does not set COMPUTE_PGM_RSRC2 for it")
        return verdict
    if _least_lds(program, shader, is_recorded) <= state.lds_bytes < program.lds_bytes:
        verdict.unverified.append(f"the LDS of {program.name}, which is less than reflection foresees")
    elif not program.lds_bytes <= state.lds_bytes <= align_up(program.lds_bytes, _LDS_ALLOCATION):
        problems.append(f"LDS should be {program.lds_bytes} bytes, and the dump has {state.lds_bytes}")
    if shader.code_object:
        verdict.unverified.append("kernel arguments, which are behind a pointer")
        return verdict
    registers = state.user_data
    if program.user_data.grid is not None:
        registers, grid = registers[: -grid_registers(chip)], registers[-grid_registers(chip) :]
        if chip.loads_grid_size_into_registers and demand.groups and grid != demand.groups and not problems:
            problems.append(f"the shader should be told a grid of {by(demand.groups)}, and is told {by(grid)}")
    pushed = find_push_constants(demand, registers, len(state.user_data) == USER_DATA_REGISTERS)
    problems += pushed.problems
    if pushed.is_partly_behind_pointer:
        verdict.unverified.append("push constants that are behind a pointer")
    if None in map(demand.push.get, shader.push_dwords):
        verdict.unverified.append("push constants whose values the trace leaves open")
    return verdict




def _own_shader(demand: TransferDemand, state: DispatchState) -> Verdict:
    """The driver's shader takes the addresses first, and has a work-item for each few bytes."""
    if state.groups is None or state.workgroup_size is None:
        return Verdict(problems=["the dump has an indirect dispatch here"])
    items = state.groups[0] * state.groups[1] * state.groups[2] * state.workgroup_size[0]
    items -= state.workgroup_size[0] - state.last_group[0] if state.last_group else 0
    slack = 1 if state.last_group else state.workgroup_size[0]
    values = [value or 0 for value in state.user_data[2:]]
    ends = [demand.destination] if demand.kind == "fill" else [demand.source, demand.destination]
    verdict, rest = Verdict(), values[2 * len(ends) :]
    for end, low, high in zip(ends, values[::2], values[1::2], strict=False):
        verdict.addresses += [(end, low | high << 32)] if end is not None else []
    steps = [step for step in _BYTES_PER_ITEM if 0 <= items - ceil_div(demand.size, step) < slack]
    if not steps or not any(demand.size - step in rest or demand.size in rest for step in steps):
        verdict.problems.append(
            f"the dispatch here, of {items} work-items, is not a {demand.kind} of {demand.size} bytes"
        )
    elif demand.kind == "fill" and demand.data[0] not in rest:
        verdict.problems.append(f"the driver's fill shader is not given the value {demand.data[0]:#x}")
    elif demand.kind == "update":
        verdict.unverified.append("the data of large updates, which is behind a pointer")
    return verdict


def _by_dma(demand: TransferDemand, works: Sequence[SeenWork], start: int) -> Verdict:
    pieces: list[Transfer] = []
    size = 0
    for i in range(start, len(works)):
        piece = works[i]
        if size >= demand.size or not isinstance(piece, Transfer) or not piece.is_dma:
            break
        pieces.append(piece)
        size += piece.size
    first = min(pieces, key=lambda piece: piece.destination)
    ordered = sorted(pieces, key=lambda piece: piece.destination)
    is_whole = size == demand.size and all(
        later.destination == earlier.destination + earlier.size
        and later.data == earlier.data
        and (later.source or 0) - (earlier.source or 0) == (0 if earlier.source is None else earlier.size)
        for earlier, later in pairwise(ordered)
    )
    if (
        not is_whole
        or (
            first.may_only_realign
            and (demand.destination is None or demand.source != demand.destination + DMA_ALIGNMENT)
        )
        or (first.source is None) != (demand.kind == "fill")
        or (demand.kind == "fill" and first.data != demand.data)
    ):
        value = f" with {demand.data[0]:#x}" if demand.kind == "fill" else ""
        return Verdict(
            problems=[f"this should be a {demand.kind}{value} of {demand.size} bytes, and the dump has {pieces[0]}"]
        )
    ends = ((demand.source, first.source), (demand.destination, first.destination))
    verdict = Verdict(
        len(pieces),
        addresses=[(end, found & ADDRESS_MASK) for end, found in ends if end is not None and found is not None],
    )
    if demand.kind == "update":
        verdict.unverified.append("the data of large updates, which is behind a pointer")
    return verdict


def _written(demand: TransferDemand, write: Transfer) -> Verdict:
    data = demand.data * (min(demand.size, write.size) // 4) if demand.kind == "fill" else demand.data
    if demand.kind == "copy" or write.size != demand.size:
        return Verdict(problems=[f"this should be a {demand.kind} of {demand.size} bytes, and the dump has {write}"])
    for i, (wanted, found) in enumerate(zip(data, write.data, strict=True)):
        if wanted not in (None, found):
            return Verdict(problems=[f"dword {i} of the data should be {wanted:#x}, and the dump has {found:#x}"])
    return Verdict(addresses=[] if demand.destination is None else [(demand.destination, write.destination)])
