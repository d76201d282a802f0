"""`Driver`: all that differs between the versions of RADV. Lowering takes one beside the chip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from pm4.hardware.chips import DMA_ALIGNMENT, Chip
from pm4.hardware.compute import RESERVED_REGISTERS
from pm4.hardware.generations import GFX6, GFX9, GFX10, GFX11, GFX12, Generation
from pm4.radv.meta import MetaKernel, MetaShader


class Group(StrEnum):
    """A group of registers that a draw emits together. `lowering/drawing/order.py` has the code of each."""

    RBPLUS = auto()
    OCCLUSION = auto()
    CULLING_VIEWPORT = auto()
    CULLING = auto()
    BINNING = auto()
    EXPORTS = auto()
    FRAMEBUFFER = auto()
    GUARDBAND = auto()
    SHADER_CONTROL = auto()
    STREAMOUT_ENABLE = auto()
    VIEWPORTS = auto()
    SCISSORS = auto()
    BLEND_CONSTANTS = auto()
    DEPTH_BIAS = auto()
    DISCARD_RECTANGLES = auto()
    CONSERVATIVE = auto()
    TOPOLOGY = auto()
    SHADING_RATE = auto()
    RESTART = auto()
    COLOR_CONTROL = auto()
    BREAK_BATCH_FOR_MASKS = auto()
    WRITE_MASKS = auto()
    PROLOG = auto()
    PATCHES = auto()
    TESSELLATOR = auto()
    ALPHA_TO_COVERAGE = auto()
    SAMPLE_MASK = auto()
    DEPTH_CLAMP = auto()
    BLEND = auto()
    SAMPLE_POSITIONS = auto()
    SCAN = auto()
    COVERAGE = auto()
    LINES = auto()
    CLIPPING = auto()
    FACES = auto()
    DEPTH_TEST = auto()
    STENCIL = auto()
    DEPTH_BOUNDS = auto()
    PS_STATE = auto()
    NGG_STATE = auto()


class Atom(NamedTuple):
    """A group, and the names of the state that makes a draw emit it when it is dirty."""

    group: Group
    triggers: str


class HardwareStage(StrEnum):
    """A stage of the GPU's pipeline. NGG is the GS stage as a primitive shader, which does the work of VS too."""

    LS = "LS"
    HS = "HS"
    ES = "ES"
    GS = "GS"
    NGG = "NGG"
    VS = "VS"
    PS = "PS"


class Run(NamedTuple):
    """Registers that one packet writes: `size` of them from `first` on, on the generations from `since` to `until`."""

    first: str
    size: int = 1
    since: Generation = GFX6
    until: Generation = GFX12

    def is_on(self, chip: Chip) -> bool:
        return self.since <= chip.generation <= self.until


@dataclass(frozen=True, eq=False, kw_only=True)
class Driver:
    """One version of RADV. Each difference between versions is a field here, and never a test of the version."""

    name: str  # As `--driver` takes it.
    release: str  # The one that the model was compared with.

    # The order of emission: what a draw emits before the shaders, after them, and of the state that its pipeline needs.
    before_shaders: Sequence[Atom]
    after_shaders: Sequence[Atom]
    needed_state: Sequence[Atom]
    stage_runs: Mapping[HardwareStage, Sequence[Run]]  # What sets up each hardware stage.
    linking_runs: Sequence[Run]  # What follows those, and ties the stages together.

    descriptor_bytes: Mapping[str, int]  # By Vulkan's descriptor type, where that is not 16.
    meta_kernels: Mapping[MetaShader, MetaKernel]  # A key may leave out the end of the variant.

    # From this generation on, no user data is set aside for the address of scratch memory.
    frees_scratch_user_data_from: Generation | None = None
    # Whether dynamic buffers have a pointer of their own, and no longer follow the push constants.
    has_dynamic_buffer_pointer: bool = False
    # Whether a sampled image's descriptor has room for that of FMASK only where there can be one.
    drops_room_for_fmask: bool = False

    is_exact: bool = True  # Whether lowering gives its very packets.

    # What RADV_DEBUG switches off.
    uses_fmask: bool = True
    uses_fast_clears: bool = True

    def reserved_user_data(self, chip: Chip) -> int:
        """How many registers at the start of a shader's user data the preamble sets."""
        first = self.frees_scratch_user_data_from
        return 0 if first is not None and chip.generation >= first else RESERVED_REGISTERS

    def descriptor_size(self, kind: str, chip: Chip) -> int:
        """The bytes that a descriptor of a Vulkan type takes in a set."""
        has_room = kind in ("SAMPLED_IMAGE", "INPUT_ATTACHMENT", "COMBINED_IMAGE_SAMPLER")
        is_dropped = has_room and self.drops_room_for_fmask and not (chip.has_fmask and self.uses_fmask)
        return self.descriptor_bytes.get(kind, 16) - (32 if is_dropped else 0)

    def meta_kernel(self, shader: MetaShader) -> MetaKernel:
        keys = (MetaShader(shader.op, shader.variant[:size]) for size in range(len(shader.variant), -1, -1))
        return next(self.meta_kernels[key] for key in keys if key in self.meta_kernels)

    def largest_dma(self, chip: Chip) -> int:
        """The most bytes that it puts in one packet of CP DMA."""
        return (1 << (15 if chip.generation >= GFX11 else 26 if chip.generation >= GFX9 else 21)) - DMA_ALIGNMENT

    def prefers_dma_for_host_memory(self, chip: Chip) -> bool:
        """Whether it takes DMA to be quicker than a shader across PCIe."""
        return chip.is_discrete and chip.generation >= GFX10

    def __str__(self) -> str:
        return f"RADV {self.release}"
