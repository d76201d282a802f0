"""The chip that the kernel's family number and revision stand for, after Mesa's amdgpu_asic_addr.h."""

from pm4.hardware.gpus import Gpu, find_gpu

# By family: the first revision of each chip.
_CHIPS: dict[int, dict[int, str]] = {
    110: {0: "tahiti", 0x14: "pitcairn", 0x28: "verde", 0x3C: "oland", 0x46: "hainan"},
    120: {0: "bonaire", 0x28: "hawaii"},
    125: {0: "kaveri", 0x81: "kabini", 0xA1: "mullins"},
    130: {0: "iceland", 0x14: "tonga", 0x3C: "fiji", 0x50: "polaris10", 0x5A: "polaris11",
          0x64: "polaris12", 0x6E: "vegam"},
    135: {0: "carrizo", 0x61: "stoney"},
    141: {0: "vega10", 0x14: "vega12", 0x28: "vega20", 0x32: "mi100", 0x3C: "mi200", 0x46: "mi300"},
    142: {0: "raven", 0x81: "raven2", 0x91: "renoir"},
    143: {
        0: "navi10", 0x0A: "navi12", 0x14: "navi14", 0x28: "navi21", 0x32: "navi22", 0x3C: "navi23", 0x46: "navi24",
        0x82: "cyan_skillfish",
    },
    144: {0: "vangogh"},
    145: {0: "navi31", 0x10: "navi33", 0x20: "navi32"},
    146: {0: "rembrandt"},
    148: {0: "phoenix", 0x80: "phoenix2", 0xC0: "hawk_point"},
    149: {0: "raphael_mendocino"},
    150: {0: "gfx1150", 0x40: "krackan", 0x50: "gfx1153", 0xC0: "strix_halo"},
    151: {0: "raphael_mendocino"},
    152: {0: "navi44", 0x50: "gfx1201"},
    154: {0: "gfx1170"},
}  # fmt: skip


def gpu_of_family(family: int, external_revision: int | None) -> Gpu | None:
    """The chip, or without a revision its generation."""
    chips = _CHIPS.get(family)
    if chips is None:
        return None
    gpu = find_gpu(chips[max(first for first in chips if first <= max(external_revision or 0, 0))])
    return gpu if external_revision is not None else find_gpu(str(gpu.generation))
