"""One device's engines, compute units, render backends, PCIe link and firmware, as the kernel driver reports them."""

from collections.abc import Sequence
from typing import NamedTuple

from pm4.hardware.generations import GFX10, Generation
from pm4.support.dwords import ceil_div

# Places in Linux's struct drm_amdgpu_info_device, in dwords.
_ENGINES, _ARRAYS_PER_ENGINE, _UNIT_MASKS, _RENDER_BACKENDS, _L2_BLOCKS = 5, 6, 14, 31, 63
_PCIE_GENERATION, _PCIE_LANES = 33, 67
_MASKS_PER_ROW = 4
_LANE_SPEEDS = {1: 250, 2: 500, 3: 985, 4: 1969, 5: 3938, 6: 7563, 7: 15125}  # In MB/s, by the generation of PCIe.
USUAL_LINK_SPEED = 16 * _LANE_SPEEDS[3]


class DeviceSizes(NamedTuple):
    """The figures of a `Chip` that differ between products of the same chip."""

    shader_engines: int
    fused_off_engines: int
    compute_units: int
    units_per_array: int
    render_backends: int
    l2_blocks: int
    link_speed: int = USUAL_LINK_SPEED  # Of PCIe, in MB/s. It is 0 if the kernel driver does not say.
    mec_firmware: int = 0  # The version of the compute queues' firmware, where it is known.


def sizes_in(info: Sequence[int], generation: Generation, mec_firmware: int) -> DeviceSizes | None:
    """Those in the dwords of the kernel's answer, unless it is too short or makes no sense."""
    if len(info) <= _PCIE_LANES or not 0 < info[_ENGINES] <= 8 or not 0 < info[_RENDER_BACKENDS] <= 64:
        return None
    # The table of masks has four rows. Further engines go into its later columns.
    firsts = (_UNIT_MASKS + _MASKS_PER_ROW * (engine % 4) + 2 * (engine // 4) for engine in range(info[_ENGINES]))
    units = [sum(mask.bit_count() for mask in info[first : first + 2]) for first in firsts]
    working = sum(map(bool, units))
    if not working or not info[_ARRAYS_PER_ENGINE]:
        return None
    step = 2 if generation >= GFX10 else 1  # Compute units then come in pairs.
    per_array = step * ceil_div(sum(units), working * info[_ARRAYS_PER_ENGINE] * step)
    link_speed = _LANE_SPEEDS.get(info[_PCIE_GENERATION], 0) * info[_PCIE_LANES]
    return DeviceSizes(
        working,
        len(units) - working,
        sum(units),
        per_array,
        info[_RENDER_BACKENDS],
        info[_L2_BLOCKS],
        link_speed,
        mec_firmware,
    )
