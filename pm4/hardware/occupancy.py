"""How many waves of a shader a SIMD can hold at once, and what runs out first."""

from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX8, GFX10, GFX10_3
from pm4.support.dwords import align_up, ceil_div

_SIMDS = 4  # Of a compute unit, or from gfx10 on of the pair that a work-group can spread over.
_BARRIERS = 16  # Of a compute unit. Each group of several waves takes one.


class WaveNeeds(NamedTuple):
    """A count of None is unknown, and limits nothing. Graphics stages count as groups of one wave."""

    wave_size: int
    vgprs: int | None
    sgprs: int | None
    lds_bytes: int = 0
    waves_per_group: int = 1
    keeps_to_one_unit: bool = False


class Occupancy(NamedTuple):
    """`waves` is a mean over the SIMDs, since only whole groups fit. `limit` is None where all `slots` are used.

    `as_radv_counts` is its statistic "Subgroups per SIMD". That ignores whole groups, and from gfx10 on it
    counts a wave of 64 lanes twice.
    """

    waves: float
    slots: int
    limit: str | None
    as_radv_counts: int


def _slots(chip: Chip) -> int:
    if chip.generation >= GFX10:
        return 16 if chip.generation >= GFX10_3 else 20
    return 8 if chip.has_eight_wave_slots or chip.has_unified_vgprs else 10


def _by_registers(chip: Chip, needs: WaveNeeds) -> dict[str | None, int]:
    fitting: dict[str | None, int] = {None: _slots(chip)}
    if needs.vgprs:
        halves = 64 // needs.wave_size
        block = chip.vgprs_per_simd // 64 if chip.generation >= GFX10_3 or chip.has_unified_vgprs else 4
        fitting["VGPRs"] = chip.vgprs_per_simd * halves // (ceil_div(needs.vgprs, block * halves) * block * halves)
    if needs.sgprs and chip.generation < GFX10:
        file, block = (800, 16) if chip.generation >= GFX8 else (512, 8)
        fitting["SGPRs"] = file // align_up(needs.sgprs, block)
    return fitting


def occupancy(chip: Chip, needs: WaveNeeds) -> Occupancy:
    fitting, size = _by_registers(chip, needs), needs.waves_per_group
    limit = min(fitting, key=fitting.__getitem__)
    most = fitting[limit]
    is_paired = chip.has_workgroup_processors
    units = 2 if is_paired and not needs.keeps_to_one_unit else 1
    simds = units * _SIMDS // (1 + is_paired)
    lds = units * (32768 if chip.generation == GFX6 else max(chip.lds_bytes, 65536))
    taken = align_up(needs.lds_bytes, 1024 if chip.generation >= GFX10_3 else chip.lds_granule)
    groups = most * simds // size
    if size > 1 and (groups > _BARRIERS * units or groups * size < most * simds):
        groups, limit = min(groups, _BARRIERS * units), "group size"
    if taken and lds // taken < groups:
        groups, limit = lds // taken, "LDS"
    counted = min(most, ceil_div(lds // simds, taken // size)) if taken >= size else most
    return Occupancy(groups * size / simds, fitting[None], limit, counted * (needs.wave_size // 32 if is_paired else 1))
