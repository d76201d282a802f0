"""What a command buffer has bound so far, for each bind point and stage."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from pm4.shader.model import Resource, Shader
from pm4.support.findings import CommandRef
from pm4.trace.errors import refuse_command
from pm4.trace.objects.device import Objects
from pm4.trace.objects.pipelines import Inheritance, Pipeline
from pm4.trace.objects.resources import Binding, Descriptor
from pm4.trace.objects.subresources import View, view_named
from pm4.trace.scalars import DwordValue
from pm4.trace.state.draw_state import Formats, VertexInput, dynamic_keys, formats_of, static_vertex_input
from pm4.trace.state.rendering import PassInstance, Step, Targets, work_of
from pm4.trace.state.shader_parts import LOCATIONS, PartCommands
from pm4.trace.work import Access, Predicating, Region, Work, view_accesses
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS, COMPUTE_BIND_POINT, GRAPHICS_BIND_POINT, STAGES_OF_BIND_POINT

_STORAGE_READ, _STORAGE_WRITE = ACCESS("SHADER_STORAGE_READ"), ACCESS("SHADER_STORAGE_WRITE")
_ALWAYS_NEEDED = frozenset(("viewport", "scissor"))
_UNIFORM_READ, _SAMPLED_READ = ACCESS("UNIFORM_READ"), ACCESS("SHADER_SAMPLED_READ")


class BoundSet(NamedTuple):
    """`name` is None for a set of push descriptors."""

    name: str | None
    layout: list[Binding]
    descriptors: dict[int, list[Descriptor]]
    dynamic_offsets: list[int]
    command: CommandRef

    def dynamic_descriptors(self) -> Iterator[tuple[Binding, Descriptor, int]]:
        """Each dynamic descriptor with its binding and its offset."""
        offsets = iter(self.dynamic_offsets)
        for binding in self.layout:
            if binding.is_dynamic:
                given = self.descriptors.get(binding.binding, [])
                for element in range(binding.descriptor_count):
                    yield binding, given[element] if element < len(given) else Descriptor(), next(offsets, 0)

    def regions(self, binding: int, trace: Objects) -> Iterator[Region]:
        """The bytes of buffers that one binding reaches."""
        dynamic = [
            (descriptor, offset) for owner, descriptor, offset in self.dynamic_descriptors() if owner.binding == binding
        ]
        for bound, offset in dynamic or ((descriptor, 0) for descriptor in self.descriptors.get(binding, ())):
            held = bound if bound.buffer_view is None else trace.buffer_views[bound.buffer_view]
            if held.buffer is not None:
                yield Region(
                    held.buffer, held.offset + offset, trace.buffers[held.buffer].extent(held.offset, held.range)
                )

    def structures(self, binding: int, trace: Objects) -> Iterator[Region]:
        for name in filter(None, map(attrgetter("acceleration_structure"), self.descriptors.get(binding, ()))):
            structure = trace.acceleration_structures[name]
            yield Region(structure.buffer, structure.offset, structure.size)

    def views(self, binding: int, trace: Objects) -> Iterator[View]:
        names = dict.fromkeys(map(attrgetter("image_view"), self.descriptors.get(binding, ())))
        return (view_named(trace, name) for name in names if name)


class BindingUse:
    """One binding of a bound set, as the shader of one pipeline stage uses it.

    Two uses with the same `identity` make the same accesses.
    """

    __slots__ = ("_accesses", "bound", "identity", "resource", "stage")

    def __init__(self, bound: BoundSet, resource: Resource, stage: int) -> None:
        self.bound, self.resource, self.stage = bound, resource, stage
        dynamic = bound.dynamic_descriptors() if bound.dynamic_offsets else ()
        offsets = tuple([offset for owner, _, offset in dynamic if owner.binding == resource.binding])
        self.identity = (
            bound.name or bound.command,
            offsets,
            resource.binding,
            resource.is_read,
            resource.is_written,
            stage,
        )
        self._accesses: list[Access] | None = None

    def accesses(self, trace: Objects) -> list[Access]:
        if self._accesses is None:
            self._accesses = list(self._find_accesses(trace))
        return self._accesses

    def _find_accesses(self, trace: Objects) -> Iterator[Access]:
        bound, resource, stage = self.bound, self.resource, self.stage
        for region in bound.regions(resource.binding, trace):
            if resource.is_read:
                yield Access(region, stage, _UNIFORM_READ if resource.kind == "UNIFORM_BUFFER" else _STORAGE_READ)
            if resource.is_written:
                yield Access(region, stage, _STORAGE_WRITE, is_write=True)
        if resource.kind == "ACCELERATION_STRUCTURE":
            kind = ACCESS("ACCELERATION_STRUCTURE_READ")
            yield from (Access(region, stage, kind) for region in bound.structures(resource.binding, trace))
        if resource.kind == "INPUT_ATTACHMENT":  # Its accesses belong to the pass.
            return
        for view in bound.views(resource.binding, trace):
            if resource.is_read:
                yield from view_accesses(
                    view, stage, _STORAGE_READ if resource.kind == "STORAGE_IMAGE" else _SAMPLED_READ
                )
            if resource.is_written:
                yield from view_accesses(view, stage, _STORAGE_WRITE, is_write=True)


class Bindings:
    """What one bind point has. `shaders` are by stage, and `push_commands` by dword."""

    def __init__(self, trace: Objects, stages: int) -> None:
        self.stages = stages
        self.pipeline: str | None = None
        self.pipeline_command: CommandRef | None = None
        self.shaders: dict[int, Shader | None] = {}
        self.sets: dict[int, BoundSet] = {}
        self.push_commands: dict[int, CommandRef] = {}
        self._trace = trace
        self._uses: list[BindingUse] = []
        self._uses_are_of: tuple[str | None, dict[int, BoundSet]] = None, {}
        self._is_complete = False  # Nothing is ever unbound, so the inputs need checking once for each pipeline.

    def bind_pipeline(self, name: str, ref: CommandRef) -> None:
        if name != self.pipeline:
            self.pipeline, self.shaders, self._is_complete = name, self._trace.shaders(name), False
        self.pipeline_command = ref

    def require_inputs(self, ref: CommandRef) -> None:
        """Refuse a dispatch or a draw whose shaders read what is not bound."""
        if self._is_complete:
            return
        if self.pipeline is None:
            raise refuse_command(ref, "has no pipeline bound")
        for shader in () if self._trace.recorded else filter(None, self.shaders.values()):
            if missing := set(shader.sets) - self.sets.keys():
                raise refuse_command(
                    ref, f"has no descriptor set {min(missing)} bound, which pipeline {self.pipeline!r} reads"
                )
            pushed, others = self.push_commands.keys(), shader.other_push_dwords
            if not pushed >= shader.push_dwords or (others and pushed.isdisjoint(others)):
                byte = 4 * min(shader.push_dwords - pushed or others)
                raise refuse_command(
                    ref, f"has no push constant at byte {byte}, which pipeline {self.pipeline!r} reads"
                )
        self._is_complete = True

    def uses(self) -> list[BindingUse]:
        """Worked out again only once the pipeline or a set has changed."""
        if self._uses_are_of != (self.pipeline, self.sets):
            self._uses, self._uses_are_of = list(self._find_uses()), (self.pipeline, dict(self.sets))
        return self._uses

    def _find_uses(self) -> Iterator[BindingUse]:
        for shader_stage, shader in self.shaders.items():
            for resource in shader.resources if shader else ():
                if bound := self.sets.get(resource.set):
                    yield BindingUse(bound, resource, sync_scopes.of_shader(shader_stage))

    def accesses(self) -> Iterator[Access]:
        """What the shaders can read and write through their descriptors."""
        return (access for use in self.uses() for access in use.accesses(self._trace))


class BindState:
    """The bind points share the push constants, which are by dword."""

    def __init__(self, trace: Objects, inheritance: Inheritance | None = None, is_secondary: bool = False) -> None:
        self.trace, self.inheritance, self.is_secondary = trace, inheritance, is_secondary
        self.dynamic_vertex_input, self.viewport_count = VertexInput(), 0
        self.points = {point: Bindings(trace, stages) for point, stages in STAGES_OF_BIND_POINT.items()}
        self.compute = self.points[COMPUTE_BIND_POINT]
        self.push: dict[int, DwordValue] = {}
        self.predicate: Predicating | None = None
        self.graphics = self.points[GRAPHICS_BIND_POINT]
        self.is_in_pass: bool | None = None  # A secondary may be run inside one or outside.
        self.render_pass: PassInstance | None = None
        self.targets: Targets | None = None
        self.steps: list[Step] = []  # Those of the last command that began or ended a pass or a subpass.
        self.state_commands: dict[str, CommandRef] = {}  # The last that set each dynamic state.
        self.vertex_buffers: dict[int, Region | None] = {}
        self.vertex_strides: dict[int, int] = {}  # Those that came with the buffers.
        self.part_commands = PartCommands()
        self.index_buffer: Region | None = None
        self.index_type: str | None = None
        self.feedback_buffers: dict[int, Region] = {}
        self.is_feeding_back = False
        self._state_given = frozenset[str]()
        self.shader_objects: dict[int, str | None] = {}

    def take_steps(self, steps: list[Step]) -> None:
        self.steps = steps
        self.part_commands.forget(LOCATIONS)
        self.targets = steps[-1] if steps and isinstance(steps[-1], Targets) else None

    def work_of_steps(self) -> Iterator[Work]:
        return (work for step in self.steps for work in work_of(step))

    @property
    def formats(self) -> Formats:
        """Those of the targets, as far as this command buffer knows them."""
        return self.targets.formats if self.targets else formats_of(self.trace, self.inheritance or Inheritance())

    @property
    def vertex_input(self) -> VertexInput:
        pipeline = self.trace.pipelines.get(self.graphics.pipeline or "") or Pipeline()
        return self.dynamic_vertex_input if "vertex_input" in dynamic_keys(pipeline) else static_vertex_input(pipeline)

    @property
    def vertex_bindings(self) -> list[int]:
        return sorted({attribute.binding for attribute in self.vertex_input.attributes})

    def vertex_regions(self) -> Iterator[Region]:
        """The bound vertex buffers that the attributes read."""
        return filter(None, map(self.vertex_buffers.get, self.vertex_bindings))

    def shader_accesses(self, bind_point: int) -> Iterator[Access]:
        return self.points[bind_point].accesses()

    def require_state(self, ref: CommandRef) -> None:
        """Refuse a draw without the dynamic state that every draw needs. The rest matters only at times."""
        if len(self._state_given) < len(_ALWAYS_NEEDED):
            self._state_given = _ALWAYS_NEEDED & {
                command.removesuffix("_with_count") for command in self.state_commands
            }
            pipeline = self.trace.pipelines[self.graphics.pipeline or ""]
            draws_nothing = pipeline.rasterization_state and pipeline.rasterization_state.rasterizer_discard_enable
            if (missing := dynamic_keys(pipeline) & _ALWAYS_NEEDED - self._state_given) and not draws_nothing:
                call = "vkCmdSet" + min(missing).title().replace("_", "")
                raise refuse_command(
                    ref, f"needs a {call} before it, since that state is dynamic in pipeline {self.graphics.pipeline!r}"
                )

    def require_pass(self, ref: CommandRef, is_inside: bool) -> None:
        """Refuse a command that is inside a render pass and must be outside, or the other way round."""
        if (
            bool(self.is_in_pass) != is_inside
            and not self.trace.recorded
            and not (self.is_secondary and self.is_in_pass is None)
        ):
            raise refuse_command(ref, f"comes {'outside' if is_inside else 'inside'} a render pass")
