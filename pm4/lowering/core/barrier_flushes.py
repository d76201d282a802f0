"""Which waits and cache actions a Vulkan barrier asks for, as radv_stage_flush and radv_*_access_flush decide it."""

from functools import cache

from pm4.hardware.chips import Chip
from pm4.hardware.flush_bits import (
    ALL_OF_COLOUR,
    ALL_OF_DEPTH,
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
from pm4.trace.work import Barrier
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

_AFTER_WRITES = {
    ACCESS("SHADER_STORAGE_WRITE ACCELERATION_STRUCTURE_WRITE COMMAND_PREPROCESS_WRITE"): INVALIDATE_L2,
    ACCESS("TRANSFORM_FEEDBACK_WRITE TRANSFORM_FEEDBACK_COUNTER_WRITE"): WRITE_BACK_L2,
    ACCESS("COLOR_ATTACHMENT_WRITE"): ALL_OF_COLOUR,
    ACCESS("DEPTH_STENCIL_ATTACHMENT_WRITE"): ALL_OF_DEPTH,
    ACCESS("TRANSFER_WRITE"): ALL_OF_COLOUR | ALL_OF_DEPTH | INVALIDATE_L2,
}
_SCALAR_READS = ACCESS("SHADER_STORAGE_READ SHADER_BINDING_TABLE_READ ACCELERATION_STRUCTURE_READ")
_TEXTURE_READS = ACCESS("VERTEX_ATTRIBUTE_READ INPUT_ATTACHMENT_READ TRANSFER_READ SHADER_SAMPLED_READ")


def waits_for(stages: int) -> int:
    waits = WAIT_COMPUTE if stages & (_COMPUTE_STAGES | TRANSFER_STAGES | _EVERYTHING) else 0
    if stages & (_PIXEL_STAGES | TRANSFER_STAGES | _EVERYTHING):
        return waits | WAIT_PIXEL
    return waits | (WAIT_VERTEX if stages & (VERTEX_STAGES | _TASK_STAGE) else 0)


@cache
def _before_reads(chip: Chip) -> dict[int, int]:
    through_l2 = INVALIDATE_VECTOR
    through_l2 |= INVALIDATE_METADATA if chip.has_metadata_cache else 0
    through_l2 |= 0 if chip.has_l2_coherent_backends else INVALIDATE_L2
    return {
        # Where the grid's size is not in registers, the shader loads it from the indirect buffer itself.
        ACCESS("INDIRECT_COMMAND_READ"): 0 if chip.loads_grid_size_into_registers else INVALIDATE_SCALAR,
        ACCESS("UNIFORM_READ"): INVALIDATE_VECTOR | INVALIDATE_SCALAR,
        ACCESS("DESCRIPTOR_BUFFER_READ"): INVALIDATE_SCALAR,
        _TEXTURE_READS: through_l2,
        _SCALAR_READS: through_l2 | INVALIDATE_SCALAR,
        ACCESS("COMMAND_PREPROCESS_READ"): INVALIDATE_VECTOR | (0 if chip.generation >= GFX9 else INVALIDATE_L2),
        ACCESS("COLOR_ATTACHMENT_READ"): ALL_OF_COLOUR,
        ACCESS("DEPTH_STENCIL_ATTACHMENT_READ"): ALL_OF_DEPTH,
    }


@cache
def _actions(src_stages: int, src_access: int, dst_stages: int, dst_access: int, chip: Chip) -> int:
    actions = 0
    for table, access in (
        (_AFTER_WRITES, writes_made_available(src_stages, src_access)),
        (_before_reads(chip), reads_made_visible(dst_stages, dst_access)),
    ):
        for accesses, needed in table.items():
            actions |= needed if access & accesses else 0
    return actions


def cache_actions(barrier: Barrier, chip: Chip) -> int:
    """The cache actions for a barrier. They act on whole caches, whichever buffer it names."""
    return _actions(barrier.src_stages, barrier.src_access, barrier.dst_stages, barrier.dst_access, chip)
