"""The state that RADV keeps for draws (radv_cmd_state): the values, what is dirty, and what was last emitted."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import msgspec

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX11
from pm4.lowering.cs.unknowns import NULL, GpuAddress, Number
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, bits
from pm4.lowering.pipeline.graphics_pipeline import Exports, GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserSgpr
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.subresources import Rect
from pm4.trace.state.draw_state import (
    MAX_TARGETS,
    Blend,
    DrawState,
    Formats,
    QuadSamples,
    StateEntries,
    StencilOps,
    Viewport,
    as_bits,
    pipeline_state,
)
from pm4.trace.state.rendering import Targets

NO_EQUATION = Blend(operation="NONE"), Blend(operation="NONE")  # That of a target for which none was ever set.
_AT_START = ALL_DYNAMIC | bits("guardband occlusion shader_control exports rbplus")
# Before anything is bound the driver's copy of the state is zeroed. These are not what a zeroed pipeline would say.
_ZEROED: StateEntries = {
    "primitive_topology": "NONE",
    "viewport": (Viewport(0, 0, 0, 0, 0, 0),),
    "scissor": (Rect(0, 0, 0, 0),),
    "polygon_mode": "POINT",
    "depth_clip_enable": 0,
    "rasterization_samples": 0,
    "sample_mask": 0,
    "depth_bounds": as_bits(0, 1),
    "stencil_compare_mask": (0xFF, 0xFF),
    "stencil_write_mask": (0xFF, 0xFF),
    "color_write_enable": (1,) * MAX_TARGETS,
    "color_blend_equation": (NO_EQUATION,) * MAX_TARGETS,
}
_INITIAL = msgspec.structs.asdict(pipeline_state(Pipeline(), Formats())) | _ZEROED


_DERIVED_AT_START: dict[str, object] = {"primitive": 0, "raster_primitive": 0, "line_mode": "DEFAULT"}


class Occlusion(Enum):
    """What an occlusion query counts."""

    ANY = auto()
    PRECISE = auto()


class Tests(NamedTuple):
    """The depth and stencil tests that a draw runs."""

    has_depth: bool = False
    writes_depth: bool = False
    depth_compare: str = "NEVER"
    has_stencil: bool = False
    faces: tuple[StencilOps, StencilOps] = (StencilOps(), StencilOps())


class DepthClipping(NamedTuple):
    """What happens to a depth outside the viewport's range."""

    clips: bool = False
    clamps: bool = True
    is_unclamped: bool = False  # Whether it is not even kept between 0 and 1.


class GraphicsValues(DrawState, kw_only=True):
    """The dynamic state, and all else that a group of registers is made from."""

    chip: Chip
    driver: Driver
    has_any_depth: bool  # Whether depth may lie outside 0 to 1.
    pipeline: GraphicsPipeline | None = None
    exports: Exports = Exports()
    shader_control: Number = 0
    colour_mode: int = 0
    index_bytes: int = 2
    restart_index: int = 0
    # Of the targets.
    formats: Formats = Formats()
    colour_formats: tuple[str | None, ...] = ()
    depth_format: str | None = None
    colour_samples: int = 0
    depth_samples: int = 0
    has_hiz: bool = False
    has_rate_image: bool = False
    # What follows from several other fields. A draw works it out.
    is_mesh: bool = False
    custom_positions: QuadSamples = ()
    primitive: int = 0
    raster_primitive: int = 0
    line_mode: str = "DEFAULT"
    samples: int = 1
    shaded_samples: int = 1
    forces_fine_rate: bool = False
    tests: Tests = Tests()
    clipping: DepthClipping = DepthClipping()
    shades_samples: bool = False
    has_coarse_rate: bool = False  # Whether a shading rate other than one for each pixel may apply.
    # Of the queries.
    occlusion: Occlusion | None = None
    counted: int = 0  # The bits that tell an NGG shader what to count.
    counters: GpuAddress = NULL


@dataclass(slots=True)
class LastEmitted:
    """What some packets and user data were last given. None stands for unknown."""

    instances: int | None = None
    index_type: int | None = None
    target_mask: int = 0
    draw_parameters: tuple[int, int] | None = None
    user_data: dict[UserSgpr, int] = field(default_factory=dict)
    prolog: tuple[Hashable, int] | None = None
    epilog: Hashable = None
    pixel_code: str | None = None
    restart: tuple[bool, int] | None = None  # Whether it is on, and its index.

    @classmethod
    def at_start(cls, chip: Chip) -> "LastEmitted":
        """From gfx11 on the preamble switches restart off."""
        return cls(restart=(False, 0) if chip.generation >= GFX11 else None)


@dataclass(slots=True)
class ActiveQueries:
    """How many queries of each type are running, and how many of those need shaders to count."""

    by_type: Counter[str] = field(default_factory=Counter)
    emulated: Counter[str] = field(default_factory=Counter)
    precise: int = 0


class GraphicsState:
    """The part of a command buffer's state that only draws need."""

    def __init__(self, trace: Trace, chip: Chip, driver: Driver) -> None:
        has_any_depth = trace.enables("VK_EXT_depth_range_unrestricted")
        self.values = GraphicsValues(**_INITIAL, chip=chip, driver=driver, has_any_depth=has_any_depth)
        self.dirty = _AT_START
        self.pipeline: GraphicsPipeline | None = None
        self.emitted_pipeline: GraphicsPipeline | None = None
        self.epilog_exports = Exports()  # Those that the epilog is compiled for. The registers may pretend one more.
        self.targets = Targets()
        self.is_rendering = False
        self.set_targets(Targets())
        self.tracked: dict[int, Number] = {}  # What some context registers are known to hold, by offset.
        self.last = LastEmitted.at_start(chip)
        self.derived = dict(_DERIVED_AT_START)  # As it was last worked out.
        self.colour_slots = MAX_TARGETS  # How many may still hold an earlier target.
        self.levels: dict[int, int] = {}  # The mip level that each slot last had. Depth is slot -1.
        self.programs_to_prefetch: Sequence[Program] = ()
        self.descriptors_to_prefetch: tuple[GpuAddress, int] | None = None
        self.strides: dict[int, int] = {}
        self.has_rolled_context = False
        self.is_l2_stale = False
        self.has_indirect_draws = False
        self.uses_gds = False
        self.queries = ActiveQueries()
        self.is_suspended = False  # While the driver does work of its own, queries do not count.
        self.streamout_offsets = NULL  # Where there is no GDS to keep them in.
        self.sample_shading: float | None = None
        self.streamout_buffers = 0  # A mask of those that were bound when transform feedback last began or ended.

    def forget_state(self) -> None:
        """Start anew, but for the targets, the queries and the tracked registers."""
        self.values.update(_INITIAL)
        self.values.restart_index, self.values.index_bytes, self.values.exports = 0, 2, Exports()
        self.values.counters, self.values.clipping = NULL, DepthClipping()
        self.pipeline = self.emitted_pipeline = self.sample_shading = None
        self.dirty, self.derived, self.last = _AT_START, dict(_DERIVED_AT_START), LastEmitted.at_start(self.values.chip)

    def set_targets(
        self, targets: Targets, colour_samples: int = 0, depth_samples: int = 0, has_hiz: bool = False
    ) -> None:
        self.targets = targets
        attached = [target.view.format if target else None for target in (*targets.colours, targets.depth_stencil)]
        values = self.values
        values.has_rate_image = targets.shading_rates is not None
        values.formats, values.depth_format = targets.formats, attached[-1]
        values.colour_formats = tuple(attached[:-1]) or (None,) * len(targets.formats.colours)
        values.colour_samples, values.depth_samples, values.has_hiz = colour_samples, depth_samples, has_hiz

    @property
    def counting(self) -> ActiveQueries:
        """The queries that count the next draw."""
        return ActiveQueries() if self.is_suspended else self.queries
