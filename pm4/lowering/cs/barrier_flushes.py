"""Which waits and cache actions a Vulkan barrier asks for, as radv_stage_flush and radv_*_access_flush decide it."""

import operator
from collections.abc import Mapping
from functools import cache, reduce
from typing import NamedTuple

from pm4.hardware.chips import Chip
from pm4.hardware.flush_bits import (
    FLUSH_COLOUR,
    FLUSH_COLOUR_METADATA,
    FLUSH_DEPTH,
    FLUSH_DEPTH_METADATA,
    FLUSH_TARGETS,
    INVALIDATE_L2,
    INVALIDATE_METADATA,
    INVALIDATE_SCALAR,
    INVALIDATE_VECTOR,
    WAIT_COMPUTE,
    WAIT_PIXEL,
    WAIT_VERTEX,
    WRITE_BACK_L2,
)
from pm4.hardware.generations import GFX9
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.vk.registry import ACCESS, STAGE
from pm4.vk.sync_scopes import reads_made_visible, writes_made_available

# The driver may do any transfer with a compute shader or with a draw, so it waits for both.
TRANSFER_STAGES = STAGE("ALL_TRANSFER COPY RESOLVE BLIT CLEAR")
_EVERYTHING = STAGE("BOTTOM_OF_PIPE ALL_COMMANDS")
_COMPUTE_STAGES = STAGE(
    "COMPUTE_SHADER ACCELERATION_STRUCTURE_BUILD ACCELERATION_STRUCTURE_COPY RAY_TRACING_SHADER COMMAND_PREPROCESS"
)
_PIXEL_STAGES = STAGE("FRAGMENT_SHADER EARLY_FRAGMENT_TESTS LATE_FRAGMENT_TESTS COLOR_ATTACHMENT_OUTPUT ALL_GRAPHICS")
VERTEX_STAGES = STAGE(
    "DRAW_INDIRECT VERTEX_INPUT VERTEX_SHADER TESSELLATION_CONTROL_SHADER TESSELLATION_EVALUATION_SHADER"
    " GEOMETRY_SHADER MESH_SHADER TRANSFORM_FEEDBACK PRE_RASTERIZATION_SHADERS"
)
_TASK_STAGE = STAGE("TASK_SHADER")
DMA_STAGES = STAGE("ALL_TRANSFER COPY CLEAR") | _EVERYTHING

_SCALAR_READS = ACCESS("SHADER_STORAGE_READ SHADER_BINDING_TABLE_READ ACCELERATION_STRUCTURE_READ")
_TEXTURE_READS = ACCESS("VERTEX_ATTRIBUTE_READ INPUT_ATTACHMENT_READ TRANSFER_READ SHADER_SAMPLED_READ")


def waits_for(stages: int) -> int:
    waits = WAIT_COMPUTE if stages & (_COMPUTE_STAGES | TRANSFER_STAGES | _EVERYTHING) else 0
    if stages & (_PIXEL_STAGES | TRANSFER_STAGES | _EVERYTHING):
        return waits | WAIT_PIXEL
    return waits | (WAIT_VERTEX if stages & (VERTEX_STAGES | _TASK_STAGE) else 0)


class Memory(NamedTuple):
    """What is known of the memory that a barrier is for. The defaults are for all memory, or a buffer."""

    is_l2_coherent: bool = False  # Whether the render backends see it through L2, as shaders do.
    colour_metadata: int = FLUSH_COLOUR_METADATA
    depth_metadata: int = FLUSH_DEPTH_METADATA
    is_image: bool = False
    written_by_backends: int = (
        0  # For an image without storage: the cache through which the driver's own work writes it.
    )


ANY_MEMORY = Memory()


def _needed(table: Mapping[int, int], access: int) -> int:
    return reduce(operator.or_, (actions for accesses, actions in table.items() if access & accesses), 0)


@cache
def after_writes(stages: int, access: int, driver: Driver, memory: Memory = ANY_MEMORY) -> int:
    """The cache actions that make writes available. They act on whole caches, whichever buffer or image is named."""
    through_l2 = 0 if memory.is_l2_coherent else INVALIDATE_L2
    colour, depth = FLUSH_COLOUR | memory.colour_metadata, FLUSH_DEPTH | memory.depth_metadata
    if driver.does(Behaviour.FLUSHES_TARGETS_THROUGH_L2):
        colour, depth = colour | through_l2, depth | through_l2
    table = {
        ACCESS("COMMAND_PREPROCESS_WRITE"): INVALIDATE_L2,
        ACCESS("SHADER_STORAGE_WRITE ACCELERATION_STRUCTURE_WRITE"): through_l2 | memory.written_by_backends,
        ACCESS("TRANSFORM_FEEDBACK_WRITE TRANSFORM_FEEDBACK_COUNTER_WRITE"): WRITE_BACK_L2 if through_l2 else 0,
        ACCESS("COLOR_ATTACHMENT_WRITE"): colour,
        ACCESS("DEPTH_STENCIL_ATTACHMENT_WRITE"): depth,
        ACCESS("TRANSFER_WRITE"): colour | depth | through_l2,
    }
    return _needed(table, writes_made_available(stages, access))


@cache
def before_reads(stages: int, access: int, chip: Chip, memory: Memory = ANY_MEMORY, is_l2_stale: bool = False) -> int:
    """The cache actions that make writes visible. L2 is stale after draws to a target that is not coherent with it."""
    through_l2 = INVALIDATE_VECTOR
    through_l2 |= (
        INVALIDATE_METADATA if chip.has_metadata_cache and memory.colour_metadata | memory.depth_metadata else 0
    )
    through_l2 |= 0 if memory.is_l2_coherent or (chip.has_l2_coherent_backends and not is_l2_stale) else INVALIDATE_L2
    targets = 0 if memory.written_by_backends else FLUSH_TARGETS
    table = {
        # Where the grid's size is not in registers, the shader loads it from the indirect buffer itself.
        ACCESS("INDIRECT_COMMAND_READ"): 0 if chip.loads_grid_size_into_registers else INVALIDATE_SCALAR,
        ACCESS("UNIFORM_READ"): INVALIDATE_VECTOR | INVALIDATE_SCALAR,
        ACCESS("DESCRIPTOR_BUFFER_READ"): INVALIDATE_SCALAR,
        _TEXTURE_READS: through_l2,
        _SCALAR_READS: through_l2 | (0 if memory.is_image else INVALIDATE_SCALAR),
        ACCESS("COMMAND_PREPROCESS_READ"): INVALIDATE_VECTOR | (0 if chip.generation >= GFX9 else INVALIDATE_L2),
        ACCESS("COLOR_ATTACHMENT_READ"): targets & FLUSH_COLOUR | memory.colour_metadata,
        ACCESS("DEPTH_STENCIL_ATTACHMENT_READ"): targets & FLUSH_DEPTH | memory.depth_metadata,
    }
    return _needed(table, reads_made_visible(stages, access))


def before_generated_commands(stages: int, access: int, chip: Chip) -> int:
    """On a device that may generate commands, an indirect read may be a shader's."""
    if not reads_made_visible(stages, access) & ACCESS("INDIRECT_COMMAND_READ CONDITIONAL_RENDERING_READ"):
        return 0
    return INVALIDATE_SCALAR | INVALIDATE_VECTOR | (0 if chip.generation >= GFX9 else INVALIDATE_L2)
