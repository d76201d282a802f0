"""A trace: named objects, the commands that use them, and the submits. docs/traces.md describes the file."""

from collections.abc import Iterator
from typing import Any, Literal

from pm4.hardware.generations import Queue
from pm4.shader.model import ComputeShader, Shader
from pm4.support.findings import CommandRef
from pm4.trace.command import Command
from pm4.trace.images import Image, ImageView, Sampler
from pm4.trace.objects import (
    TIMESTAMPS,
    Binding,
    BufferView,
    DescriptorSet,
    DeviceBuffer,
    DeviceEvent,
    DeviceSettings,
    Inheritance,
    Pipeline,
    PipelineLayout,
    QueryPool,
    ShaderObject,
)
from pm4.trace.record import CommandBufferName, Record, Section
from pm4.trace.render_passes import Framebuffer, RenderPass
from pm4.trace.scalars import U32, QueueName
from pm4.trace.shaders import shader_of
from pm4.trace.to_json import trace_json

FORMAT = "pm4-trace"
VERSION = 1


class CommandBuffer(Record):
    commands: list[Command]
    queue: QueueName = Queue.COMPUTE
    level: Literal["primary", "secondary"] = "primary"
    inheritance: Inheritance | None = None


class Submit(Record):
    command_buffers: list[CommandBufferName]
    cmd: Literal["vkQueueSubmit", "vkQueueSubmit2", "vkQueueSubmit2KHR"] = "vkQueueSubmit"


class Trace(Record):
    """`recorded` marks a real program's trace, in which unset inputs are unknown and not mistakes."""

    format: str
    version: U32
    gpu: str | None = None
    recorded: bool = False
    notes: list[str] = []
    device: DeviceSettings | None = None
    buffers: dict[str, DeviceBuffer] = {}
    buffer_views: dict[str, BufferView] = {}
    images: dict[str, Image] = {}
    image_views: dict[str, ImageView] = {}
    samplers: dict[str, Sampler] = {}
    render_passes: dict[str, RenderPass] = {}
    framebuffers: dict[str, Framebuffer] = {}
    set_layouts: dict[str, list[Binding]] = {}
    pipeline_layouts: dict[str, PipelineLayout] = {}
    pipelines: dict[str, Pipeline] = {}
    shader_objects: dict[str, ShaderObject] = {}
    descriptor_sets: dict[str, DescriptorSet] = {}
    events: dict[str, DeviceEvent] = {}
    query_pools: dict[str, QueryPool] = {}
    command_buffers: dict[str, CommandBuffer] = {}
    submits: list[Submit] = []
    modules: dict[str, bytes] = {}
    labels: dict[str, str] = {}  # What the program itself calls its objects.

    def section(self, section: Section) -> dict[str, Any]:
        objects: dict[str, Any] = getattr(self, section.attribute)
        return objects

    @property
    def has_graphics_objects(self) -> bool:
        """Whether it has anything that only graphics commands use."""
        is_other_query = any(each.query_type != TIMESTAMPS for each in self.query_pools.values())
        return (
            bool(self.images)
            or is_other_query
            or bool(self.shader_objects)
            or any(each.stages for each in self.pipelines.values())
        )

    def enables(self, feature_or_extension: str) -> bool:
        """For those that change the packets. A trace that says nothing of its device has only what it needs."""
        if self.device is None:
            counts_primitives = any(each.query_type == "PRIMITIVES_GENERATED" for each in self.query_pools.values())
            return feature_or_extension == "primitivesGeneratedQuery" and counts_primitives
        return feature_or_extension in (*self.device.features, *self.device.extensions)

    def title(self, name: str) -> str:
        """An object's name, with the program's own for it. A pipeline may go by its modules' or its entry point's."""
        stages = self.pipelines[name].shader_stages if self.recorded and name in self.pipelines else []
        others = [self.labels.get(each.module or "") or each.entry_point for each in stages]
        own = self.labels.get(name.partition("@")[0]) or ", ".join(
            dict.fromkeys(each for each in others if each and each != "main")
        )
        return f"{name} ({own})" if own else name

    def shaders(self, pipeline_name: str) -> dict[int, Shader | None]:
        """A pipeline's shaders by stage. None stands where a recording lacks the code."""
        return {each.stage: shader_of(each, self.modules) for each in self.pipelines[pipeline_name].shader_stages}

    def shader(self, pipeline_name: str) -> ComputeShader | None:
        """A compute pipeline's shader."""
        shader = shader_of(self.pipelines[pipeline_name], self.modules)
        return shader if isinstance(shader, ComputeShader) else None

    def bindings(self, layout_name: str, number: int) -> list[Binding]:
        """Those of one set of a pipeline layout, in order."""
        layouts = self.pipeline_layouts[layout_name].set_layouts if layout_name else []
        name = layouts[number] if number < len(layouts) else None
        return [] if name is None else self.set_layouts[name]

    def commands(self, command_buffer: str) -> Iterator[tuple[CommandRef, Command]]:
        for position, command in enumerate(self.command_buffers[command_buffer].commands):
            yield CommandRef(command_buffer, position, command.cmd), command

    def queue(self, command_buffer: str) -> Queue:
        return Queue(self.command_buffers[command_buffer].queue)

    def to_json(self) -> str:
        """The trace as one file that needs no other."""
        return trace_json(self)
