"""Filling and copying memory. Small ranges go by DMA, and large ones become dispatches of the driver's own shaders.

In RADV: radv_fill_buffer, radv_copy_buffer.
"""

from collections.abc import Sequence

from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.lowering.launching import cp_dma
from pm4.lowering.meta.saving import meta_scope
from pm4.lowering.meta.scope import run_kernel
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import MetaInputs
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import ceil_div

SHADER_FROM_BYTES = 4096
_BYTES_PER_ITEM = 16


def _prefers_shader(state: CommandBufferState, size: int, is_in_host_memory: bool) -> bool:
    return size >= SHADER_FROM_BYTES and not (
        is_in_host_memory and state.driver.prefers_dma_for_host_memory(state.chip)
    )


def _run(
    state: CommandBufferState, op: MetaOp, size: int, values: Sequence[Number], meaning: str, why: str = ""
) -> None:
    with meta_scope(state, draws=False):
        inputs = MetaInputs(values, f"{meaning}; each work-item moves {_BYTES_PER_ITEM} bytes")
        run_kernel(state, MetaShader(op), [ceil_div(size, _BYTES_PER_ITEM)], why, inputs)


def fill(
    state: CommandBufferState,
    destination: GpuAddress,
    size: int,
    value: Number,
    is_in_host_memory: bool = False,
    why: str = "",
) -> bool:
    """Returns whether a shader did it."""
    if _prefers_shader(state, size, is_in_host_memory):
        _run(
            state,
            MetaOp.FILL_BUFFER,
            size,
            [*destination.halves, size - _BYTES_PER_ITEM, value],
            "the address, the last offset and the value",
            why,
        )
        return True
    if size:
        cp_dma.fill(state, destination, size, value, why)
    return False


def copy(
    state: CommandBufferState, source: GpuAddress, destination: GpuAddress, size: int, is_in_host_memory: bool = False
) -> None:
    if not (size % 4 or source % 4 or destination % 4) and _prefers_shader(state, size, is_in_host_memory):
        values: list[Number] = [*source.halves, *destination.halves, size - _BYTES_PER_ITEM]
        _run(state, MetaOp.COPY_BUFFER, size, values, "the source, the destination and the last offset")
    elif size:
        cp_dma.copy(state, source, destination, size)
