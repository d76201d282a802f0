"""Launching a kernel that was compiled for ROCm, and the AQL packet with which ROCm itself would do it."""

from typing import Any

from pm4.hardware.generations import Queue
from pm4.lowering.cs.addresses import MemoryRow
from pm4.lowering.cs.unknowns import Estimate, GpuAddress, Number
from pm4.lowering.launching.user_data import describe_push
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.state.command_buffer import CommandBufferState, RocmLaunch
from pm4.packets.build import packet
from pm4.packets.packet import Packet
from pm4.shader.model import CodeObject, ComputeShader
from pm4.support import dwords

_FROM_RUNTIME = "what ROCm's runtime would supply"
_DESCRIPTOR_BYTES = 64


def _arguments(state: CommandBufferState, shader: ComputeShader, groups: tuple[int, ...]) -> dict[int, Any]:
    """By dword: what the trace gives as push constants, and the hidden sizes."""
    push = dict(state.bound.push)
    for argument in shader.implicit:
        if numbers := {"group_count": groups, "local_size": shader.workgroup_size}.get(argument.name):
            width = argument.size // 3
            for axis, number in enumerate(numbers):
                index, byte = divmod(argument.offset + width * axis, 4)
                earlier, mask = push.get(index), (1 << 8 * min(width, 4)) - 1 << 8 * byte
                kept = (earlier if isinstance(earlier, int) else 0) & ~mask
                push[index] = (kept | number << 8 * byte & mask) & dwords.DWORD_MASK
    return push


def _aql_packet(
    state: CommandBufferState,
    program: ComputeProgram,
    code: CodeObject,
    groups: tuple[int, ...],
    arguments: GpuAddress | None,
) -> Packet:
    assert program.shader is not None
    size = program.shader.workgroup_size
    grid = [count * items & dwords.DWORD_MASK for count, items in zip(groups or (0, 0, 0), size, strict=True)]
    return packet(
        "KERNEL_DISPATCH",
        gpu=state.target.gpu,
        queue=Queue.AQL,
        barrier=1,
        acquire_fence_scope="SYSTEM",
        release_fence_scope="SYSTEM",
        dimensions=max(axis for axis, items in enumerate(grid, 1) if items > 1 or axis == 1),
        **{f"workgroup_size_{axis}": items for axis, items in zip("xyz", size, strict=True)},
        **{f"grid_size_{axis}": items for axis, items in zip("xyz", grid, strict=True)},
        private_segment_size=program.shader.scratch_bytes,
        group_segment_size=program.lds_bytes,
        kernel_object=program.address.stand_in - (code.entry_offset or _DESCRIPTOR_BYTES)
        & (1 << 64) - _DESCRIPTOR_BYTES,
        kernarg_address=0 if arguments is None else arguments.stand_in,
    )


def emit_kernel_arguments(
    state: CommandBufferState, program: ComputeProgram, shader: ComputeShader, code: CodeObject, groups: tuple[int, ...]
) -> None:
    """A code object takes a pointer to its arguments, and perhaps one to the AQL packet, to read its sizes there."""
    size = dwords.align_up(max(code.kernarg_bytes, 4 * max(state.bound.push, default=0) + 4), 4)
    push, wanted = _arguments(state, shader, groups), dict(code.user_data)
    copy = state.upload("dispatch packet", 64, alignment=64) if "dispatch_packet" in wanted else None
    arguments = state.upload("kernel arguments", size, alignment=16) if "kernarg" in wanted else None
    launch = _aql_packet(state, program, code, groups, arguments)
    if groups:
        state.device.rocm_launches.append(RocmLaunch(state.cs.command, launch, arguments))
    values: list[Number] = []
    for what, count in code.user_data:
        if what == "kernarg" and arguments is not None:
            describe_push(state, arguments, min(size, 1 << 16), push, {})
            values += arguments.halves
        elif what == "dispatch_packet" and copy is not None:
            words = launch.dwords
            rows = [
                MemoryRow(4, words[1:3], "the work-group's size"),
                MemoryRow(12, words[3:6], "the grid, in work-items"),
            ]
            state.device.describe(copy, rows.copy)
            values += copy.halves
        elif what == "preloaded_arguments":
            values += [state.addresses.dword(push.get(code.first_preloaded + i, 0)) for i in range(count)]
        else:
            values += [Estimate(0, _FROM_RUNTIME)] * count
    if values:
        names = ", ".join(what.replace("_", " ") for what, count in code.user_data if count)
        causes = tuple(dict.fromkeys(state.bound.compute.push_commands.values()))
        state.cs.set_registers(program.user_data_register(0), values, f"give the kernel its pointers: {names}", causes)
