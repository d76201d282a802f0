"""GPUs by name: generations, chips and LLVM targets."""

import re
from functools import cache
from typing import NamedTuple

from pm4.hardware.chips import CHIPS, Chip
from pm4.hardware.device_sizes import DeviceSizes
from pm4.hardware.generations import (
    GFX6,
    GFX7,
    GFX8,
    GFX9,
    GFX10,
    GFX10_3,
    GFX11,
    GFX11_5,
    GFX12,
    Generation,
    Processor,
    Queue,
)
from pm4.hardware.relatives import CHIP_OF_CORE, RELATIVES
from pm4.support.errors import InputError, suggestion


class Gpu(NamedTuple):
    """What a name tells: enough to read packets. `chip_name` is the drm-shim's chip that is most like it."""

    name: str
    generation: Generation
    chip_name: str
    register_table: str
    sizes: DeviceSizes | None = None  # Those of one device, where a capture has them.

    @property
    def chip(self) -> Chip:
        return _own_chip(self.name, self.chip_name, self.sizes)

    def __str__(self) -> str:
        return self.name if self.name == str(self.generation) else f"{self.name} ({self.generation!s})"


@cache
def _own_chip(name: str, stand_in: str, sizes: DeviceSizes | None) -> Chip:
    chip = CHIPS[stand_in]._replace(name=name, **RELATIVES[name].own) if name in RELATIVES else CHIPS[stand_in]
    if sizes is None:
        return chip
    return chip._replace(**sizes._asdict())._replace(mec_firmware=sizes.mec_firmware or chip.mec_firmware)


class Target(NamedTuple):
    """Who reads a packet: a GPU and one of its queues."""

    gpu: Gpu
    queue: Queue

    @property
    def generation(self) -> Generation:
        return self.gpu.generation

    @property
    def is_mec(self) -> bool:
        """Compute queues have their own engine from gfx7 on; on gfx6 they run the graphics firmware."""
        return self.queue is Queue.COMPUTE and self.gpu.generation >= GFX7

    @property
    def processor(self) -> Processor:
        return Processor.MEC if self.is_mec else Processor.ME


DEFAULT_GPU = "navi21"

_CHIP_OF_GENERATION = {
    GFX6: "pitcairn",
    GFX7: "bonaire",
    GFX8: "polaris10",
    GFX9: "vega10",
    GFX10: "navi10",
    GFX10_3: "navi21",
    GFX11: "navi31",
    GFX11_5: "gfx1150",
    GFX12: "gfx12",
}

# Other names of the same chip: LLVM's target, and chips that Mesa does not tell apart.
_SAME_CHIP = {
    "gfx601": "pitcairn",
    "gfx704": "bonaire",
    "gfx810": "stoney",
    "gfx803": "polaris10",
    "gfx900": "vega10",
    "gfx902": "raven",
    "gfx909": "raven2",
    "gfx90c": "renoir",
    "gfx9.5": "gfx950",
    "gfx9_5": "gfx950",
    "gfx12.1": "gfx1250",
    "gfx12.5": "gfx1250",
    "gfx12_5": "gfx1250",
    "gfx94": "gfx9.4",
    "gfx9_4": "gfx9.4",
    "gfx1010": "navi10",
    "gfx1030": "navi21",
    "gfx1033": "vangogh",
    "gfx1036": "raphael_mendocino",
    "gfx1037": "raphael_mendocino",
    "gfx1100": "navi31",
}


@cache
def find_gpu(name: str) -> Gpu:
    """A generation, a chip or an LLVM target, in any letter case."""
    key = re.sub(r"(?<=[a-z])[ _-](?=\d)", "", name.strip().lower()).replace("-", "_").replace(" ", "_")
    key = key.partition(":")[0]  # LLVM's target ids go on with features, as in gfx942:xnack-.
    key = key.removesuffix("_generic")  # LLVM's targets for a whole generation.
    key = _SAME_CHIP.get(key, key)
    if key in CHIPS:
        return _gpu(key, key)
    if key in RELATIVES:
        return _gpu(key, RELATIVES[key].stand_in)
    if match := re.fullmatch(r"gfx([6-9]|1[0-2])(?:[._]?(\d)([0-9a-f])?)?", key):
        generation = Generation.of_version(int(match[1]), int(match[2] or 0))
        assert generation is not None
        return _gpu(key if match[3] else str(generation), _CHIP_OF_GENERATION[generation])
    known = [*CHIPS, *map(str, Generation), *RELATIVES, *_SAME_CHIP]
    hint = suggestion(key, known) or "; give a generation (gfx6 to gfx12), a chip (navi21) or an LLVM target"
    raise InputError(f"unknown GPU {name!r}{hint}")


def known_gpu(name: str) -> Gpu | None:
    """Like `find_gpu`, for a name in a dump, which may be of a chip newer than this table."""
    try:
        return find_gpu(name)
    except InputError:
        return None


def gpu_of_core(major: int, minor: int, revision: int) -> Gpu | None:
    """The chip, or else the generation, whose graphics core has this version."""
    return known_gpu(CHIP_OF_CORE.get(f"{major}.{minor}.{revision}", f"gfx{major}.{minor}"))


def _gpu(name: str, chip: str) -> Gpu:
    generation = CHIPS[chip].generation
    table = str(generation)
    if name == "stoney":
        table = "gfx8.1"
    elif name.startswith(("mi3", "gfx9.4", "gfx94", "gfx95")):
        table = "gfx9.4"
    return Gpu(name, generation, chip, table)


# LLVM's target for each chip, as in Mesa's ac_get_llvm_processor_name.
_CHIPS_OF_TARGET = {
    "gfx600": "tahiti", "gfx601": "pitcairn verde capeverde", "gfx602": "oland hainan", "gfx700": "kaveri liverpool",
    "gfx701": "hawaii", "gfx703": "kabini mullins", "gfx704": "bonaire", "gfx801": "carrizo",
    "gfx802": "tonga iceland topaz", "gfx803": "fiji polaris10 polaris11 polaris12 vegam", "gfx810": "stoney",
    "gfx900": "vega10", "gfx902": "raven picasso", "gfx904": "vega12", "gfx906": "vega20", "gfx908": "arcturus mi100",
    "gfx909": "raven2", "gfx90a": "aldebaran mi200", "gfx90c": "renoir cezanne lucienne barcelo green_sardine",
    "gfx942": "mi300 gfx9.4", "gfx950": "mi350", "gfx1010": "navi10", "gfx1011": "navi12", "gfx1012": "navi14",
    "gfx1013": "cyan_skillfish", "gfx1030": "navi21 sienna_cichlid", "gfx1031": "navi22 navy_flounder",
    "gfx1032": "navi23 dimgrey_cavefish", "gfx1033": "vangogh", "gfx1034": "navi24 beige_goby",
    "gfx1035": "rembrandt yellow_carp", "gfx1036": "raphael mendocino raphael_mendocino", "gfx1100": "navi31",
    "gfx1101": "navi32", "gfx1102": "navi33", "gfx1103": "phoenix phoenix2 hawk_point gfx1103_r1 gfx1103_r2",
    "gfx1150": "strix strix1 strix_point", "gfx1151": "strix_halo", "gfx1152": "krackan krackan1", "gfx1200": "navi44",
    "gfx1201": "navi48 gfx12",
}  # fmt: skip
_LLVM_TARGETS = {chip: target for target, chips in _CHIPS_OF_TARGET.items() for chip in chips.split()}


def llvm_target(gpu: Gpu) -> str:
    """One whose instructions this GPU has."""
    if re.fullmatch(r"gfx[0-9a-f]{3,4}", gpu.name):
        return gpu.name
    return _LLVM_TARGETS.get(gpu.name) or _LLVM_TARGETS.get(gpu.chip_name, gpu.chip_name)


def is_same_chip(name: str, gpu: Gpu) -> bool:
    """Whether a name is one of this GPU's, or that of the chip that stands in for it."""
    named = known_gpu(name)
    if named is None or named.chip_name != gpu.chip_name:
        return False
    return named.name == gpu.chip_name or llvm_target(named) == llvm_target(gpu)


def as_gpu(gpu: Gpu | str) -> Gpu:
    if not isinstance(gpu, Gpu | str):
        raise TypeError(f"a GPU is given by its name, such as 'navi21', not as {type(gpu).__name__}")
    return find_gpu(gpu) if isinstance(gpu, str) else gpu


def as_queue(queue: Queue | str) -> Queue:
    if not isinstance(queue, str):
        raise TypeError(f"a queue is given by its name, such as 'compute', not as {type(queue).__name__}")
    try:
        return Queue(queue.lower())
    except ValueError:
        raise InputError(f"unknown queue {queue!r}; the choices are {', '.join(Queue)}") from None


def as_target(gpu: Gpu | str, queue: Queue | str) -> Target:
    return Target(as_gpu(gpu), as_queue(queue))
