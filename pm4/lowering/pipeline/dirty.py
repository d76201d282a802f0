"""One bit for each piece of graphics state that can be dirty (RADV_DYNAMIC_* and RADV_CMD_DIRTY_*).

In RADV: radv_pipeline_needed_dynamic_state.
"""

from functools import cache

from pm4.radv.driver import Driver
from pm4.trace.state.draw_state import STATE_KEYS

DYNAMIC = STATE_KEYS
_OTHERS = (
    "pipeline",
    "targets",
    "guardband",
    "rbplus",
    "occlusion",
    "exports",
    "shader_control",
    "index_buffer",
    "vertex_buffers",
    "streamout_buffers",
    "streamout",
    "pixel_user_data",
    "ngg_user_data",
    "epilog",
    "indirect_indices",
)
# What a bind or a draw has found to be different from before.
_CHANGES = (
    "tessellation",
    "pixel_shader",
    "per_sample",
    "sample_share",
    "coverage_input",
    "colour_mode",
    "vertex_bindings",
    "own_clear",
    "line_list",
    "primitive",
    "raster_primitive",
    "line_mode",
    "samples",
    "depth_clip",
    "depth_clamp",
    "patch_count",
)
BIT = {name: 1 << i for i, name in enumerate((*DYNAMIC, *_OTHERS, *_CHANGES))}
ALL_DYNAMIC = (1 << len(DYNAMIC)) - 1


@cache
def bits(names: str) -> int:
    return sum(BIT[name] for name in set(names.split()))


@cache
def dirtied_by(driver: Driver, events: str) -> int:
    """The bits of these events, and of the state that this driver makes dirty with them."""
    return bits(" ".join([events, *(driver.also_dirty.get(event, "") for event in events.split())]))
