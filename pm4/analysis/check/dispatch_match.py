"""Whether the registers of a dispatch are those that a trace demands. What they point at is `pointees`' job."""

from collections.abc import Hashable, Iterator, Mapping

from pm4.analysis.check.expected import DispatchDemand
from pm4.analysis.check.push_constants import find_push_constants
from pm4.analysis.check.verdict import AddressUse, Verdict
from pm4.execution.dispatch_state import DispatchState, with_reserved_registers
from pm4.execution.registers import Launch
from pm4.hardware.compute import PROGRAM_REGISTERS, SAFE_GROUP, USER_DATA_REGISTERS, grid_registers
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.unknowns import stand_in
from pm4.lowering.pipeline.compute_program import ComputeProgram, may_hang
from pm4.shader.model import ComputeShader
from pm4.support.dwords import align_up
from pm4.support.text import by

_LDS_ALLOCATION = 1024  # Later drivers round the size up to what the hardware hands out.
_IDS = {
    "tgid_x_en": "the work-group's X id",
    "tgid_y_en": "the work-group's Y id",
    "tgid_z_en": "the work-group's Z id",
    "tg_size_en": "the wave's place in its work-group",
    "tidig_comp_cnt": "the work-item's ids",
    "scratch_en": "scratch memory",
}


def register_problems(wanted: Mapping[str, int], launch: Launch) -> Iterator[str]:
    """Against the registers that a probe found."""
    table = registers_of(launch.packet.layout.target.gpu)
    for name, value in wanted.items():
        register = table.find(name)
        found = launch.registers.get(register.offset, (None,))[0] if register else value
        if found is None:
            yield f"the dump does not set {name} for it"
        elif register and found != value:
            field = next((each for each in register.fields if each.mask & (found ^ value)), None)
            label, mine, theirs = (
                (f"{name}.{field.name}", field.read(value), field.read(found))
                if field
                else (name, hex(value), hex(found))
            )
            yield f"{label} should be {mine}, as the compiler has it, and the dump has {theirs}"


def launch_problems(launch: Launch, state: DispatchState) -> Iterator[str]:
    """What no dispatch may lack."""
    if not state.is_enabled and not launch.is_in_doubt:
        yield "compute_shader_en is 0, so it launches nothing"
    if state.shader_address is None:
        yield "the dump does not point it at a shader"


class DispatchMatch:
    def __init__(self, gpu: Gpu, is_recorded: bool) -> None:
        self._chip, self._is_recorded = gpu.chip, is_recorded
        self._table = registers_of(gpu)
        self._offsets = [
            each.offset for each in map(self._table.find, (*PROGRAM_REGISTERS, "COMPUTE_TMPRING_SIZE")) if each
        ]
        self._programs: dict[Hashable, Verdict] = {}

    def judge(self, demand: DispatchDemand, launch: Launch, state: DispatchState) -> Verdict:
        program = demand.program
        key = (
            program,
            state.wave_size,
            state.last_group,
            *[launch.registers.get(each, (None,))[0] for each in self._offsets],
        )
        if key not in self._programs:
            self._programs[key] = self._program(program, launch, state)
        verdict = Verdict(unverified=list(self._programs[key].unverified))
        verdict.unverified += [
            "whether dispatches are enabled, since the file leaves out that dword"
        ] * launch.is_in_doubt
        if (state.groups, state.base) != (demand.groups, demand.base):
            wanted, found = (
                "indirect" if groups is None else by(groups) + (f" from {by(base)}" if any(base) else "")
                for groups, base in ((demand.groups, demand.base), (state.groups, state.base))
            )
            verdict.problems.append(f"the grid should be {wanted}, and the dump has {found}")
        elif demand.indirect is not None and launch.arguments is not None:
            verdict.addresses.append(AddressUse("the grid's size", demand.indirect, launch.arguments))
        elif demand.indirect is not None:
            verdict.problems.append("the dump does not say where the grid's size is")
        verdict.problems += [*launch_problems(launch, state), *self._programs[key].problems]
        verdict.hold_to_condition(demand.condition, launch.condition)
        if program.shader and state.lds_bytes is not None:
            self._user_data(demand, program.shader, launch, state, verdict)
        return verdict

    def _program(self, program: ComputeProgram, launch: Launch, state: DispatchState) -> Verdict:
        verdict, shader = Verdict(), program.shader
        if state.last_group not in (None, state.workgroup_size):
            verdict.problems.append(f"its last work-group is cut to {by(state.last_group or ())}")
        if shader is None:
            verdict.unverified.append(
                "the work-group size, LDS, bindings and push constants, since the trace lacks the SPIR-V"
            )
            return verdict
        if state.wave_size != program.wave_size:
            self._differs(
                verdict,
                program.has_facts,
                f"the waves of {program.name} should have {program.wave_size} lanes, and have {state.wave_size}",
            )
        if program.scratch_bytes and program.has_facts and self._has_no_scratch_ring(launch):
            verdict.problems.append("it uses scratch memory, and COMPUTE_TMPRING_SIZE gives it none")
        if program.known_registers:
            verdict.problems += register_problems(program.known_registers, launch)
            return verdict
        self._size(program, shader, state, verdict)
        if state.lds_bytes is None:
            verdict.problems.append("the dump does not set COMPUTE_PGM_RSRC2 for it")
            return verdict
        if _least_lds(program, shader, self._is_recorded) <= state.lds_bytes < program.lds_bytes:
            verdict.unverified.append(f"the LDS of {program.name}, which is less than reflection foresees")
        elif not program.lds_bytes <= state.lds_bytes <= align_up(program.lds_bytes, _LDS_ALLOCATION):
            verdict.problems.append(f"LDS should be {program.lds_bytes} bytes, and the dump has {state.lds_bytes}")
        if shader.code_object:
            stated = {
                f"COMPUTE_PGM_RSRC{i}": value for i, value in enumerate(program.rsrc[:1], 1) if isinstance(value, int)
            }
            verdict.problems += register_problems(stated, launch)
        else:
            verdict.unverified.append("register counts and float modes, which only the compiler's facts give")
        self._ids(program, shader, launch, verdict)
        return verdict

    @staticmethod
    def _differs(verdict: Verdict, is_certain: bool, what: str) -> None:
        if is_certain:
            verdict.problems.append(what)
        else:
            verdict.unverified.append(f"a choice that may be the compiler's: {what}")

    def _has_no_scratch_ring(self, launch: Launch) -> bool:
        register = self._table["COMPUTE_TMPRING_SIZE"]
        value = launch.registers.get(register.offset, (None,))[0]
        return value is not None and not all(register.field(name).number(value) for name in ("waves", "wavesize"))

    def _size(self, program: ComputeProgram, shader: ComputeShader, state: DispatchState, verdict: Verdict) -> None:
        # Later drivers keep such a chip from hanging by running several work-items on each lane.
        if may_hang(shader, self._chip) and state.workgroup_size == (SAFE_GROUP, 1, 1) != shader.workgroup_size:
            verdict.unverified.append(f"the work-group size of {program.name}, which the driver may have folded")
        elif state.workgroup_size != shader.workgroup_size:
            found = by(state.workgroup_size) if state.workgroup_size else "none"
            verdict.problems.append(
                f"the work-group size should be {by(shader.workgroup_size)}, and the dump has {found}"
            )

    def _ids(self, program: ComputeProgram, shader: ComputeShader, launch: Launch, verdict: Verdict) -> None:
        """Compilers find a work-item's place in its group in several ways, but all need the group's ids."""
        register, stated = self._table["COMPUTE_PGM_RSRC2"], program.rsrc[1]
        wanted = register.unpack(
            register.pack({name: stand_in(stated[name]) for name in _IDS})
            if isinstance(stated, Mapping)
            else stand_in(stated)
        )
        found = register.unpack(launch.registers[register.offset][0] or 0)
        may_be_dead = self._is_recorded and bool(shader.spec_bytes.keys() - set(shader.size_spec_ids))
        for name, what in _IDS.items():
            if wanted[name] != found[name]:
                is_lacking = name.startswith("tgid") and not found[name] and not may_be_dead
                self._differs(
                    verdict,
                    program.has_facts or is_lacking,
                    f"{program.name} should be given {what} with {name}={wanted[name]}, and the dump has {found[name]}",
                )

    def _user_data(
        self, demand: DispatchDemand, shader: ComputeShader, launch: Launch, state: DispatchState, verdict: Verdict
    ) -> None:
        program = demand.program
        registers = (state if program.has_facts else with_reserved_registers(launch, state)).user_data
        count = program.user_data.count
        if shader.code_object:  # LLVM may declare more than it fills, as it does on gfx11.
            count = self._table["COMPUTE_PGM_RSRC2"].field("user_sgpr").number(shader.code_object.rsrc2)
        if program.has_facts and len(registers) != count:
            verdict.problems.append(f"the shader reads {count} user-data registers, and is given {len(registers)}")
            return
        if shader.code_object:
            verdict.user_data = program.user_data
            return
        if program.user_data.grid is not None:
            registers, grid = registers[: -grid_registers(self._chip)], registers[-grid_registers(self._chip) :]
            self._grid(demand, launch, grid, verdict)
        find_push_constants(demand, registers, len(state.user_data) >= USER_DATA_REGISTERS, verdict)

    def _grid(self, demand: DispatchDemand, launch: Launch, given: tuple[int | None, ...], verdict: Verdict) -> None:
        is_loaded = self._chip.loads_grid_size_into_registers
        if verdict.problems:
            return
        if demand.indirect is None:
            if is_loaded and given != demand.groups:
                verdict.problems.append(
                    f"the shader should be told a grid of {by(demand.groups or ())}, and is told {by(given)}"
                )
            elif None in given:
                verdict.problems.append("the shader is not given the address of the grid's size")
        elif is_loaded and given == (None,) * 3 and launch.loaded_from is not None:
            verdict.addresses.append(AddressUse("the grid's size for the shader", demand.indirect, launch.loaded_from))
        elif not is_loaded and len(given) == 2 and given[0] is not None and given[1] is not None:
            verdict.addresses.append(
                AddressUse("the grid's size for the shader", demand.indirect, given[0] | given[1] << 32)
            )
        else:
            verdict.problems.append("the shader is not given the grid's size from the buffer")


def _least_lds(program: ComputeProgram, shader: ComputeShader, is_recorded: bool) -> int:
    if program.has_facts or shader.least_lds_bytes is None:
        return program.lds_bytes
    if not (is_recorded and shader.spec_bytes.keys() - set(shader.size_spec_ids)):
        return shader.least_lds_bytes
    # Specialization can make parts of a real program's shared arrays dead in ways that reflection does not see.
    # Only a group of one wave can share values with no LDS at all.
    return int(shader.work_items > program.wave_size)
