"""The state that RADV keeps for draws: the table of fixed-function state, what is dirty, and what was last emitted."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pm4.hardware.chips import Chip
from pm4.lowering.cs.unknowns import NULL, GpuAddress, Number
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, bits
from pm4.lowering.pipeline.graphics_pipeline import Exports, GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.subresources import Rect
from pm4.trace.state.draw_state import MAX_TARGETS, DrawState, Formats, Viewport, as_bits, pipeline_state
from pm4.trace.state.rendering import Targets

_AT_START = ALL_DYNAMIC | bits("guardband occlusion shader_control exports rbplus")
# Before anything is bound the driver's copy of the state is zeroed. These are not what a zeroed pipeline would say.
_ZEROED: DrawState = {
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
}
_INITIAL = pipeline_state(Pipeline(), Formats()) | _ZEROED


class GraphicsState:
    """`values` is the table. Beside the dynamic state it has all else that a group of registers is made from."""

    def __init__(self, trace: Trace, chip: Chip) -> None:
        self.values: DrawState = _INITIAL | {"exports": Exports(), "occlusion": None, "counted": 0, "index_bytes": 2}
        self.values |= {
            "chip": chip,
            "counters": NULL,
            "colour_mode": 0,
            "has_any_depth": trace.enables("VK_EXT_depth_range_unrestricted"),
        }
        self.dirty = _AT_START
        self.pipeline: GraphicsPipeline | None = None
        self.emitted_pipeline: GraphicsPipeline | None = None
        self.targets = Targets()
        self.is_rendering = False
        self.set_targets(Targets())
        self.tracked: dict[int, Number] = {}  # What some context registers are known to hold, by offset.
        self.last: dict[str, Any] = {}  # What other things were last set to, by name.
        self.colour_slots = MAX_TARGETS  # How many may still hold an earlier target.
        self.levels: dict[int, int] = {}  # The mip level that each slot last had. Depth is slot -1.
        self.programs_to_prefetch: Sequence[Program] = ()
        self.descriptors_to_prefetch: tuple[GpuAddress, int] | None = None
        self.strides: dict[int, int] = {}
        self.has_rolled_context = False
        self.is_l2_stale = False
        self.has_indirect_draws = False
        self.uses_gds = False
        self.active_queries: Counter[str] = Counter()  # By type; "precise" and "emulated …" count some of them again.
        self.is_suspended = False  # While the driver does work of its own, queries do not count.
        self.streamout_offsets = NULL  # Where there is no GDS to keep them in.
        self.sample_shading: float | None = None
        self.streamout_buffers = 0  # A mask of those that were bound when transform feedback last began or ended.

    def set_targets(
        self, targets: Targets, colour_samples: int = 0, depth_samples: int = 0, has_hiz: bool = False
    ) -> None:
        self.targets = targets
        attached = [each.view.format if each else None for each in (*targets.colours, targets.depth_stencil)]
        self.values |= {
            "formats": targets.formats,
            "colour_formats": tuple(attached[:-1]) or (None,) * len(targets.formats.colours),
            "depth_format": attached[-1],
            "colour_samples": colour_samples,
            "depth_samples": depth_samples,
            "has_hiz": has_hiz,
        }

    def count(self, kind: str) -> int:
        return 0 if self.is_suspended else self.active_queries[kind]
