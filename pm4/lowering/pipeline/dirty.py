"""One bit for each piece of graphics state that can be dirty (RADV_DYNAMIC_* and RADV_CMD_DIRTY_*)."""

from functools import cache

from pm4.trace.state.draw_state import STATE_KEYS

# Those of the table in `draw_state`, and three that a trace cannot change but that the driver writes all the same.
DYNAMIC = (
    *STATE_KEYS,
    "discard_rectangles",
    "conservative_rasterization",
    "sample_locations",
)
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
)
BIT = {name: 1 << i for i, name in enumerate((*DYNAMIC, *_OTHERS))}
ALL_DYNAMIC = (1 << len(DYNAMIC)) - 1


@cache
def bits(names: str) -> int:
    return sum(BIT[each] for each in set(names.split()))
