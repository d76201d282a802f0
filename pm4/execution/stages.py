"""The hardware stages that a dispatch or a draw runs, and what a wave of each needs."""

from collections.abc import Iterator
from typing import NamedTuple

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.registers import Launch
from pm4.hardware.generations import GFX9, GFX11
from pm4.hardware.occupancy import WaveNeeds
from pm4.support.dwords import ceil_div

_BYTES_OF_AN_INPUT = 48  # A pixel shader finds each of its inputs in LDS: four floats for each of three vertices.


_MERGED_INTO = {"HS": "LS", "GS": "ES"}  # From gfx9 on, each of these stages also runs the one before it.
_MOST_USER_DATA = 32


class Stage(NamedTuple):
    """`name` is the hardware's, such as GS, and `job` what it does here. `register` has its counts of registers."""

    name: str
    job: str
    register: str
    address: int | None
    needs: WaveNeeds


def _counts(read: DrawRegisters, register: str, wave_size: int) -> tuple[int | None, int | None]:
    read.value(register)
    if register in read.unset:
        return None, None
    block = 8 if wave_size == 32 or read.chip.has_unified_vgprs else 4
    return (read.field(register, "vgprs") + 1) * block, (read.number(register, "sgprs") + 1) * 8


def _shades_pixels(read: DrawRegisters) -> bool:
    """No pixel shader is started unless it exports, discards or writes memory."""
    effects = read.fields("DB_SHADER_CONTROL", "kill_enable exec_on_noop exec_on_hier_fail").values()
    has_effect = read.value("CB_SHADER_MASK") or read.value("SPI_SHADER_Z_FORMAT") or any(effects)
    is_needed = has_effect or "CB_SHADER_MASK" in read.unset
    return bool(is_needed) and not read.number("PA_CL_CLIP_CNTL", "dx_rasterization_kill")


def _jobs(read: DrawRegisters) -> dict[str, str]:
    """From gfx9 on, the stage before HS or GS is merged into it."""
    has_patches, has_geometry = (read.number("VGT_SHADER_STAGES_EN", f"{stage}_en") for stage in ("hs", "gs"))
    is_merged, last = read.chip.generation >= GFX9, "evaluation" if has_patches else "vertex"
    if read.runs_mesh_shader:
        last, has_geometry = "mesh", 0
    jobs: dict[str, str] = {}
    if has_patches:
        jobs |= {"HS": "vertex and control"} if is_merged else {"LS": "vertex", "HS": "control"}
    if has_geometry:
        jobs |= {"GS": f"{last} and geometry"} if is_merged else {"ES": last, "GS": "geometry"}
    if read.chip.generation >= GFX11 or read.number("VGT_SHADER_STAGES_EN", "primgen_en"):
        jobs.setdefault("GS", last)
    else:
        jobs["VS"] = "copy" if has_geometry else last
    return jobs | {"PS": "pixel"} if _shades_pixels(read) else jobs


def _of_draw(read: DrawRegisters) -> Iterator[Stage]:
    for name, job in _jobs(read).items():
        switches = "SPI_PS_IN_CONTROL" if name == "PS" else "VGT_SHADER_STAGES_EN"
        wave_size = 32 if read.number(switches, f"{name.lower()}_w32_en") else 64
        lds, register = 0, f"SPI_SHADER_PGM_RSRC1_{name}"
        if name == "PS":
            inputs = read.number(switches, "num_interp") or read.number("SPI_SHADER_GS_OUT_CONFIG_PS", "num_interp")
            lds = inputs * _BYTES_OF_AN_INPUT
        first = _MERGED_INTO.get(name, name) if read.chip.generation >= GFX9 else name
        address = read.value(f"SPI_SHADER_PGM_LO_{first}") << 8 or None
        yield Stage(name, job, register, address, WaveNeeds(wave_size, *_counts(read, register, wave_size), lds))


def stages_of(launch: Launch) -> list[Stage]:
    """An address has only its low 40 bits, unless it is a dispatch's."""
    read = DrawRegisters(launch)
    if not launch.is_dispatch:
        return list(_of_draw(read))
    state, register = dispatch_state(launch), "COMPUTE_PGM_RSRC1"
    wave_size, (x, y, z) = state.wave_size or 64, state.workgroup_size or (1, 1, 1)
    counts = _counts(read, register, wave_size)
    needs = WaveNeeds(
        wave_size,
        *counts,
        state.lds_bytes or 0,
        ceil_div(x * y * z, wave_size) or 1,
        counts[0] is not None and not read.number(register, "wgp_mode"),
    )
    return [
        Stage("CS", "task" if "TASKMESH" in launch.packet.name else "compute", register, state.shader_address, needs)
    ]


def running_stages(read: DrawRegisters) -> set[str]:
    """The hardware stages whose registers a draw uses. One that is merged into the next still has some."""
    names = set(_jobs(read))
    return names | {_MERGED_INTO[name] for name in names & _MERGED_INTO.keys() if read.chip.generation >= GFX9}


def user_data_of(launch: Launch) -> Iterator[tuple[str, int | None]]:
    """The user data that the shaders of a draw take, by the registers' names."""
    read = DrawRegisters(launch)
    for name in _jobs(read):
        settings = f"SPI_SHADER_PGM_RSRC2_{name}"
        count = read.number(settings, "user_sgpr") | read.number(settings, "user_sgpr_msb") << 5
        count = _MOST_USER_DATA if settings in read.unset else count
        owner = _MERGED_INTO.get(name, name) if read.chip.generation == GFX9 else name
        registers = (read.table.find(f"SPI_SHADER_USER_DATA_{owner}_{i}") for i in range(count))
        yield from ((register.name, launch.registers.get(register.offset)) for register in registers if register)
