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


class Stage(NamedTuple):
    """`name` is the hardware's, such as GS, and `job` what it does here. `register` has its counts of registers."""

    name: str
    job: str
    register: str
    address: int | None
    needs: WaveNeeds


def _number(read: DrawRegisters, name: str, field: str) -> int:
    """0 where this generation lacks it."""
    register = read.table.find(name)
    return read.field(name, field) if register and any(each.name == field for each in register.fields) else 0


def _counts(read: DrawRegisters, register: str, wave_size: int) -> tuple[int | None, int | None]:
    read.value(register)
    if register in read.unset:
        return None, None
    block = 8 if wave_size == 32 or read.chip.has_unified_vgprs else 4
    return (read.field(register, "vgprs") + 1) * block, (_number(read, register, "sgprs") + 1) * 8


def _shades_pixels(read: DrawRegisters) -> bool:
    """No pixel shader is started unless it exports, discards or writes memory."""
    effects = read.fields("DB_SHADER_CONTROL", "kill_enable exec_on_noop exec_on_hier_fail").values()
    has_effect = read.value("CB_SHADER_MASK") or read.value("SPI_SHADER_Z_FORMAT") or any(effects)
    is_needed = has_effect or "CB_SHADER_MASK" in read.unset
    return bool(is_needed) and not _number(read, "PA_CL_CLIP_CNTL", "dx_rasterization_kill")


def _jobs(read: DrawRegisters) -> dict[str, str]:
    """From gfx9 on, the stage before HS or GS is merged into it."""
    has_patches, has_geometry = (_number(read, "VGT_SHADER_STAGES_EN", f"{each}_en") for each in ("hs", "gs"))
    is_merged, last = read.chip.generation >= GFX9, "evaluation" if has_patches else "vertex"
    jobs: dict[str, str] = {}
    if has_patches:
        jobs |= {"HS": "vertex and control"} if is_merged else {"LS": "vertex", "HS": "control"}
    if has_geometry:
        jobs |= {"GS": f"{last} and geometry"} if is_merged else {"ES": last, "GS": "geometry"}
    if read.chip.generation >= GFX11 or _number(read, "VGT_SHADER_STAGES_EN", "primgen_en"):
        jobs.setdefault("GS", last)
    else:
        jobs["VS"] = "copy" if has_geometry else last
    return jobs | {"PS": "pixel"} if _shades_pixels(read) else jobs


def _of_draw(read: DrawRegisters) -> Iterator[Stage]:
    for name, job in _jobs(read).items():
        switches = "SPI_PS_IN_CONTROL" if name == "PS" else "VGT_SHADER_STAGES_EN"
        wave_size = 32 if _number(read, switches, f"{name.lower()}_w32_en") else 64
        lds, register = 0, f"SPI_SHADER_PGM_RSRC1_{name}"
        if name == "PS":
            inputs = _number(read, switches, "num_interp") or _number(read, "SPI_SHADER_GS_OUT_CONFIG_PS", "num_interp")
            lds = inputs * _BYTES_OF_AN_INPUT
        first = {"HS": "LS", "GS": "ES"}.get(name, name) if read.chip.generation >= GFX9 else name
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
        counts[0] is not None and not _number(read, register, "wgp_mode"),
    )
    return [Stage("CS", "compute", register, state.shader_address, needs)]
