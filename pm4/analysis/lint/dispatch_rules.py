"""`lint` on the registers that a dispatch finds."""

from collections.abc import Iterator

from pm4.analysis.lint.packet_rules import blaming
from pm4.execution.dispatch_state import DispatchState, dispatch_state
from pm4.execution.registers import Launch
from pm4.hardware.compute import LARGEST_GROUP, RESERVED_REGISTERS, USER_DATA_REGISTERS
from pm4.hardware.registers import registers_of
from pm4.support.dwords import ceil_div
from pm4.support.findings import Finding
from pm4.support.text import by

_MAX_VGPRS = 256
_SIMDS = 4


def dispatch_rules(launch: Launch) -> list[Finding]:
    state, packet, found = dispatch_state(launch), launch.packet, []
    table = registers_of(packet.layout.target.gpu)
    if state.shader_address is None:
        found.append(
            blaming(
                "note", "no-shader", "COMPUTE_PGM_LO is not set in this stream; an earlier IB may have set it", packet
            )
        )
    elif not state.shader_address and table["COMPUTE_PGM_HI"].offset in launch.registers:
        found.append(blaming("error", "no-shader", "the shader's address is 0", packet))
    if (size := state.workgroup_size) and not 0 < size[0] * size[1] * size[2] <= LARGEST_GROUP:
        found.append(
            blaming(
                "error",
                "group-size",
                f"a work-group of {by(size)} is not between 1 and {LARGEST_GROUP} work-items",
                packet,
            )
        )
    # RADV always declares the first two, and sets them only if there is scratch memory.
    if None in (state.user_data[RESERVED_REGISTERS:] or state.user_data):
        first, count = table["COMPUTE_USER_DATA_0"].offset, len(state.user_data)
        unset = [i for i in range(count) if first + 4 * i not in launch.registers]
        if unset and (unset[-1] >= RESERVED_REGISTERS or count <= RESERVED_REGISTERS):
            message = (
                f"the shader declares {count} user-data registers, and this stream has"
                f" not set {', '.join(map(str, unset))}"
            )
            found.append(blaming("note", "user-data-unset", message, packet))
    if not state.is_enabled:
        found.append(blaming("error", "launch-disabled", "compute_shader_en is 0, so this launches nothing", packet))
    return found + [blaming("error", code, message, packet) for code, message in _resources(launch, state)]


def _resources(launch: Launch, state: DispatchState) -> Iterator[tuple[str, str]]:
    gpu = launch.packet.layout.target.gpu
    table, size = registers_of(gpu), state.workgroup_size or (1, 1, 1)

    def field(register: str, name: str) -> int | None:
        found = table[f"COMPUTE_{register}"]
        value = launch.registers.get(found.offset)
        return None if value is None else found.field(name).number(value)

    if (state.lds_bytes or 0) > gpu.chip.lds_bytes:
        yield (
            "too-much-lds",
            f"it asks for {state.lds_bytes} bytes of LDS, and a work-group can have {gpu.chip.lds_bytes}",
        )
    vgprs = ((field("PGM_RSRC1", "vgprs") or 0) + 1) * (8 if state.wave_size == 32 or gpu.chip.has_unified_vgprs else 4)
    most = _MAX_VGPRS << gpu.chip.has_unified_vgprs
    waves = ceil_div(ceil_div(size[0] * size[1] * size[2], state.wave_size or 64), _SIMDS)
    if vgprs > most:
        yield "too-many-registers", f"it asks for {vgprs} VGPRs, and a wave can have {most}"
    elif not gpu.chip.has_wave32 and vgprs * waves > most and waves <= LARGEST_GROUP // 64 // _SIMDS:
        yield (
            "too-many-registers",
            f"a work-group puts {waves} waves of {vgprs} VGPRs on a SIMD, which has {most}",
        )
    if (count := field("PGM_RSRC2", "user_sgpr") or 0) > USER_DATA_REGISTERS:
        yield "too-many-registers", f"it asks for {count} user-data registers, and there are {USER_DATA_REGISTERS}"
    if field("PGM_RSRC2", "scratch_en") and 0 in (field("TMPRING_SIZE", "waves"), field("TMPRING_SIZE", "wavesize")):
        yield "no-scratch-ring", "the shader uses scratch memory, and COMPUTE_TMPRING_SIZE gives it none"
