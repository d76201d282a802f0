"""A trace: named objects, the commands that use them, and the submits. docs/traces.md describes the file."""

import hashlib
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

import msgspec

from pm4.hardware.generations import Queue
from pm4.shader.model import ComputeShader, Size
from pm4.shader.reflect import reflect
from pm4.support.findings import CommandRef
from pm4.trace.commands import BufferRange, Command, Record
from pm4.trace.scalars import U32, U64, Constant, DescriptorType, QueueName, ShaderStages, Values, encode_scalar
from pm4.vk.registry import COMPUTE_STAGE, WHOLE_SIZE

FORMAT = "pm4-trace"
VERSION = 1


class Buffer(Record):
    """Buffers with the same `allocation` share it, each at its `allocation_offset`."""

    size: U64
    address: U64 = 0
    memory: Literal["device", "host"] = "device"
    allocation: str | None = None
    allocation_offset: U64 = 0
    type: Literal["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64"] = "u32"
    data: Values = []

    def extent(self, offset: int, size: int) -> int:
        """The bytes of a range that may be VK_WHOLE_SIZE."""
        return self.size - offset if size == WHOLE_SIZE else size


class Binding(Record):
    binding: U32
    descriptor_type: DescriptorType
    descriptor_count: U32 = 1
    stage_flags: ShaderStages = COMPUTE_STAGE

    @property
    def is_dynamic(self) -> bool:
        return self.descriptor_type.endswith("_DYNAMIC")


class PipelineLayout(Record):
    set_layouts: list[str | None] = []
    push_constant_size: U32 = 0


class Facts(Record):
    """What RADV's compiler made of a pipeline on one GPU; `pm4 capture` finds it out."""

    gpu: str
    vgprs: U32
    sgprs: U32
    code_size: U32
    lds_size: U32
    scratch_size: U32
    subgroup_size: U32
    sets: list[U32]
    indirect_sets: bool
    push_pointer: bool
    inline_push_constants: list[U32]
    grid_size: bool
    group_ids: tuple[bool, bool, bool]
    local_id_dimensions: U32
    group_info: bool


class Pipeline(Record):
    """The code is in the file `spirv` or `code_object`, or in the trace's `modules`. A recording may lack it."""

    spirv: str | None = None
    code_object: str | None = None
    module: str | None = None
    entry_point: str | None = None
    layout: str = ""
    specialization: dict[int, Constant] = {}
    required_subgroup_size: U32 = 0
    require_full_subgroups: bool = False
    workgroup_size: list[U32] = []
    dynamic_lds_size: U32 = 0
    facts: Facts | None = None


class DescriptorSet(Record):
    bindings: dict[int, list[BufferRange]] = {}
    layout: str = ""


class QueryPool(Record):
    query_count: U32
    query_type: Literal["VK_QUERY_TYPE_TIMESTAMP"] = "VK_QUERY_TYPE_TIMESTAMP"


class Event(Record):
    pass


class CommandBuffer(Record):
    commands: list[Any]
    queue: QueueName = Queue.COMPUTE
    level: Literal["primary", "secondary"] = "primary"


class Submit(Record):
    command_buffers: list[str]
    cmd: Literal["vkQueueSubmit", "vkQueueSubmit2", "vkQueueSubmit2KHR"] = "vkQueueSubmit"


class Trace(Record):
    """`recorded` marks a real program's trace, in which unset inputs are unknown and not mistakes."""

    format: str
    version: U32
    gpu: str | None = None
    recorded: bool = False
    notes: list[str] = []
    buffers: dict[str, Buffer] = {}
    set_layouts: dict[str, list[Binding]] = {}
    pipeline_layouts: dict[str, PipelineLayout] = {}
    pipelines: dict[str, Pipeline] = {}
    descriptor_sets: dict[str, DescriptorSet] = {}
    events: dict[str, Event] = {}
    query_pools: dict[str, QueryPool] = {}
    command_buffers: dict[str, CommandBuffer] = {}
    submits: list[Submit] = []
    modules: dict[str, bytes] = {}

    def shader(self, pipeline_name: str) -> ComputeShader | None:
        """None where a recording lacks the code."""
        pipeline = self.pipelines[pipeline_name]
        if pipeline.module is None:
            return None
        sizes = [*pipeline.workgroup_size, 1, 1] if pipeline.workgroup_size else []
        if not sizes and 0 in pipeline.specialization:
            sizes = [pipeline.specialization.get(axis, 1) for axis in range(3)]
        return _reflect(
            self.modules[pipeline.module],
            pipeline.entry_point,
            tuple(pipeline.specialization.items()),
            (sizes[0], sizes[1], sizes[2]) if sizes else None,
        )

    def bindings(self, layout_name: str, number: int) -> list[Binding]:
        """Those of one set of a pipeline layout, in order."""
        layouts = self.pipeline_layouts[layout_name].set_layouts
        name = layouts[number] if number < len(layouts) else None
        return [] if name is None else self.set_layouts[name]

    def commands(self, command_buffer: str) -> Iterator[tuple[CommandRef, Command]]:
        for position, command in enumerate(self.command_buffers[command_buffer].commands):
            yield CommandRef(command_buffer, position, command.cmd), command

    def queue(self, command_buffer: str) -> Queue:
        return Queue(self.command_buffers[command_buffer].queue)

    def fingerprint(self, pipeline_name: str) -> str:
        """The same for two pipelines exactly when the compiler is given the same."""
        pipeline = self.pipelines[pipeline_name]
        layout = self.pipeline_layouts[pipeline.layout]
        inputs = (
            hashlib.sha256(self.modules.get(pipeline.module or "", pipeline_name.encode())).hexdigest(),
            shader.entry_point if (shader := self.shader(pipeline_name)) else None,
            sorted(pipeline.specialization.items()),
            pipeline.required_subgroup_size,
            pipeline.require_full_subgroups,
            layout.push_constant_size,
            [
                [msgspec.structs.astuple(each) for each in self.bindings(pipeline.layout, i)]
                for i in range(len(layout.set_layouts))
            ],
        )
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]

    def to_json(self) -> str:
        """The trace as one file that needs no other: an object or a command on each line."""
        document = msgspec.to_builtins(self, enc_hook=encode_scalar, str_keys=True)
        for buffer in document.get("buffers", {}).values():
            if "address" in buffer:
                buffer["address"] = hex(buffer["address"])
        return _lines(document, 0, 2) + "\n"


def _lines(value: Any, indent: int, depth: int) -> str:
    if isinstance(value, dict) and "commands" in value:
        depth = 2
    if not depth or not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    pad = " " * (indent + 1)
    if isinstance(value, list):
        return "[\n" + ",\n".join(pad + _lines(each, 0, 0) for each in value) + f"\n{pad[1:]}]"
    rows = (
        f"{pad}{json.dumps(key, ensure_ascii=False)}: {_lines(each, indent + 1, depth - 1)}"
        for key, each in value.items()
    )
    return "{\n" + ",\n".join(rows) + f"\n{pad[1:]}}}"


@lru_cache(maxsize=4096)
def _reflect(
    code: bytes, entry_point: str | None, specialization: tuple[tuple[int, int], ...], size: Size | None
) -> ComputeShader:
    return reflect(code, entry_point, dict(specialization), size)
