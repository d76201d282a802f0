"""`Driver`: all that differs between the versions of RADV. Lowering takes one beside the chip."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from pm4.hardware.chips import DMA_ALIGNMENT, Chip
from pm4.hardware.compute import RESERVED_REGISTERS
from pm4.hardware.generations import GFX6, GFX9, GFX10, GFX11, GFX12, Generation, Queue
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaKernel, MetaShader

_FAST_LINK = 7880  # MB/s: eight lanes of PCIe 3.


class Group(StrEnum):
    """A group of registers that a draw emits together. `lowering/drawing/order.py` has the code of each."""

    RBPLUS = auto()
    OCCLUSION = auto()
    CULLING_VIEWPORT = auto()
    CULLING = auto()
    BINNING = auto()
    SHADERS = auto()
    EPILOG = auto()
    EXPORTS = auto()
    FRAMEBUFFER = auto()
    GUARDBAND = auto()
    SHADER_CONTROL = auto()
    INDEX_BUFFER = auto()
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
    PATCH_COUNT = auto()
    PATCH_LAYOUT = auto()
    TESSELLATOR = auto()
    ALPHA_TO_COVERAGE = auto()
    SAMPLE_MASK = auto()
    DEPTH_CLAMP = auto()
    BLEND = auto()
    SAMPLE_POSITIONS = auto()
    CUSTOM_SAMPLE_POSITIONS = auto()
    SCAN = auto()
    DEPTH_SAMPLES = auto()
    COVERAGE = auto()
    COARSE_SHADING = auto()
    HIZ_GUARD = auto()
    PIXEL_INPUTS = auto()
    SAMPLES_WITHOUT_DEPTH = auto()
    LINES = auto()
    CLIPPING = auto()
    FACES = auto()
    DEPTH_TEST = auto()
    STENCIL = auto()
    DEPTH_BOUNDS = auto()
    PS_STATE = auto()
    NGG_STATE = auto()


class Packing(Enum):
    """How the writes of an atom become packets, where the driver and the chip pair registers at all."""

    USUAL = auto()
    PAIRED = auto()  # Its context registers share one packet.
    AT_ONCE = auto()  # Its shader registers do not wait for the packet that sets the others.


class Atom(NamedTuple):
    """Groups that a draw emits together when any of the state that `triggers` names is dirty."""

    groups: Group | tuple[Group, ...]
    triggers: str
    packing: Packing = Packing.USUAL
    since: Generation = GFX6
    until: Generation = GFX12


class Phase(NamedTuple):
    """Atoms in their order. With `skips_unneeded`, they do not see dirty state that the pipeline has no use for."""

    atoms: Sequence[Atom]
    skips_unneeded: bool = False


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
    is_paired: bool = False  # Whether it shares a packet with the paired runs next to it.

    def is_on(self, chip: Chip) -> bool:
        return self.since <= chip.generation <= self.until


class HtileMasks(NamedTuple):
    """The bits of a dword of HTILE that a change to each aspect rewrites (radv_get_htile_mask)."""

    depth: int
    stencil: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Driver:
    """One version of RADV. Each difference between versions is a field here, and never a test of the version."""

    name: str  # As `--driver` takes it.
    release: str  # The one that the model was compared with.

    behaviours: frozenset[Behaviour] = frozenset()

    phases: Sequence[Phase]  # The order in which a draw emits its state.
    also_dirty: Mapping[str, str] = field(default_factory=dict)  # The state that an event makes dirty besides itself.
    # Registers that it does not write again with the value that they hold, besides those that all versions track.
    also_tracked: Sequence[Run] = ()
    stage_runs: Mapping[HardwareStage, Sequence[Run]]  # What sets up each hardware stage.
    mesh_runs: Sequence[Run]  # What follows those of NGG if it runs a mesh shader.
    linking_runs: Sequence[Run]  # What follows them all, and ties the stages together. The pixel shader's inputs lead.

    first_gds_counter: int  # The byte in GDS from which on shaders keep the counts of queries.
    build_flags_byte: int  # Where the header of an acceleration structure has the flags that it was built with.
    htile_masks: HtileMasks
    rate_htile_masks: HtileMasks  # Where HTILE holds shading rates too.
    descriptor_bytes: Mapping[str, int]  # By Vulkan's descriptor type, where that is not 16.
    meta_kernels: Mapping[MetaShader, MetaKernel]  # A key may leave out the end of the variant.

    # What RADV_DEBUG switches.
    uses_fmask: bool = True
    uses_fast_clears: bool = True
    uses_binning: bool = True
    prefers_ngg: bool = True
    overlaps_launches: bool = True  # Otherwise it waits after each draw and dispatch.

    @cached_property
    def does(self) -> Callable[[Behaviour], bool]:
        """Tells whether it has a behaviour. Each draw asks many times, so this is the set's own method."""
        return self.behaviours.__contains__

    def uses_ngg(self, chip: Chip) -> bool:
        """From gfx11 on there is no other way."""
        return chip.has_ngg and (self.prefers_ngg or chip.generation >= GFX11)

    def pairs_registers(self, chip: Chip) -> bool:
        return self.does(Behaviour.PAIRS_REGISTERS) and chip.has_register_pairs

    def queue_for(self, wanted: Queue, chip: Chip) -> Queue:
        """The queue that a program gets which asks for this one."""
        is_missing = chip.generation == GFX6 and self.does(Behaviour.DROPS_GFX6_COMPUTE_QUEUE)
        return Queue.GRAPHICS if wanted is Queue.COMPUTE and is_missing else wanted

    def counts_in_gds(self, chip: Chip) -> bool:
        """Whether it is there that shaders keep the counts of queries."""
        return chip.generation < (GFX11 if self.does(Behaviour.COUNTS_IN_MEMORY) else GFX12)

    def avoids_coarse_shading(self, chip: Chip, samples: int) -> bool:
        knows_bug = self.does(Behaviour.AVOIDS_COARSE_SHADING_BUG) and chip.generation >= GFX11
        return knows_bug and chip.has_coarse_shading_bug and samples == 8

    def reserved_user_data(self, chip: Chip) -> int:
        """How many registers at the start of a compute shader's user data the preamble sets."""
        is_freed = self.does(Behaviour.FREES_SCRATCH_USER_DATA) and chip.has_scratch_base_register
        return 0 if is_freed else RESERVED_REGISTERS

    def descriptor_size(self, kind: str, chip: Chip) -> int:
        """The bytes that a descriptor of a Vulkan type takes in a set."""
        has_room = kind in ("SAMPLED_IMAGE", "INPUT_ATTACHMENT", "COMBINED_IMAGE_SAMPLER")
        is_dropped = has_room and self.does(Behaviour.DROPS_ROOM_FOR_FMASK) and not (chip.has_fmask and self.uses_fmask)
        return self.descriptor_bytes.get(kind, 16) - (32 if is_dropped else 0)

    def meta_kernel(self, shader: MetaShader) -> MetaKernel:
        keys = (MetaShader(shader.op, shader.variant[:size]) for size in range(len(shader.variant), -1, -1))
        return next(self.meta_kernels[key] for key in keys if key in self.meta_kernels)

    def largest_dma(self, chip: Chip) -> int:
        """The most bytes that it puts in one packet of CP DMA."""
        return (1 << (15 if chip.generation >= GFX11 else 26 if chip.generation >= GFX9 else 21)) - DMA_ALIGNMENT

    def uploads_to_video_memory(self, chip: Chip) -> bool:
        """Whether a command buffer's upload buffer lies there, and not in host memory (radv_amdgpu_cs_domain)."""
        if not chip.link_speed:
            return chip.is_discrete and not self.does(Behaviour.DOUBTS_UNKNOWN_LINK)
        return chip.is_discrete and chip.link_speed >= _FAST_LINK

    def prefers_dma_for_host_memory(self, chip: Chip) -> bool:
        """Whether it takes DMA to be quicker than a shader across PCIe."""
        return chip.is_discrete and chip.generation >= GFX10

    def __str__(self) -> str:
        return f"RADV {self.release}"
