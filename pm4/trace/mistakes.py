"""A beginner's mistakes: what Vulkan forbids, but what does not keep pm4 from reading a trace.

A recorded program is left to the validation layer, since a recording may lack what would make a command valid.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from pm4.support.findings import CommandRef, Finding
from pm4.support.memo import Memo
from pm4.support.text import counted
from pm4.trace.command import Command, StateCommand
from pm4.trace.commands.dispatch import Dispatches
from pm4.trace.commands.draws import INDEX_BYTES, Draws
from pm4.trace.commands.passes import Begins, CmdBeginRendering, CmdClearAttachments, CmdEndRenderPass, PassCommand
from pm4.trace.commands.synchronisation import Synchronising
from pm4.trace.model import Trace
from pm4.trace.objects.images import Image, ImageAspect, ImageUsage, ImageView, SubresourceRange, aspects_of
from pm4.trace.objects.pipeline_create_info import MultisampleState
from pm4.trace.objects.subresources import COLOUR, Rect, whole_level
from pm4.trace.record import BUFFERS, IMAGES, fields_of
from pm4.trace.state.bind_state import BindState
from pm4.trace.state.draw_state import dynamic_keys, formats_of
from pm4.trace.state.rendering import Attached, Targets
from pm4.trace.work import Dispatching, ImageWork, Tracing, Transferring, level_of
from pm4.vk.formats import texel_format

INVALID_TRACE = "invalid-trace"
_ATTACHMENT = {True: "COLOR_ATTACHMENT", False: "DEPTH_STENCIL_ATTACHMENT"}


def _of_image(name: str, image: Image) -> Iterator[str]:
    if not image.array_layers:
        yield f"image {name} has no layers"
    if image.samples.bit_count() != 1:
        yield f"image {name} has {image.samples} samples, and the choices are 1, 2, 4 and 8"


def _of_view(name: str, view: ImageView, image: Image) -> Iterator[str]:
    part = view.subresource_range or SubresourceRange()
    if part.base_mip_level >= image.mip_levels:
        yield (
            f"view {name} starts at level {part.base_mip_level}, and its image has"
            f" {counted(image.mip_levels, 'mip level')}"
        )
    if 0 < image.array_layers <= part.base_array_layer and image.image_type != "3D":
        yield (
            f"view {name} starts at layer {part.base_array_layer}, and its image has"
            f" {counted(image.array_layers, 'layer')}"
        )


def _fits(area: Rect, whole: Rect) -> bool:
    return min(area.x, area.y) >= 0 and area.x + area.width <= whole.width and area.y + area.height <= whole.height


def _of_target(trace: Trace, target: Attached, area: Rect) -> Iterator[str]:
    name, image, format = target.view.image, trace.images[target.view.image], texel_format(target.view.format)
    is_colour = target.view.aspects == COLOUR
    if not _fits(area, whole := whole_level(image, target.view.level)):
        yield f"draws to an area of {area}, and {name} is only {whole}"
    if format.is_compressed:
        yield f"draws to {name}, and nothing can be drawn in a compressed format such as {format.name}"
    elif not aspects_of(format.name) & target.view.aspects:
        yield (
            f"has {name}, whose format is {format.name}, as a"
            f" {ImageAspect.names().in_words(target.view.aspects).lower()} attachment"
        )
    elif image.usage and not image.usage & ImageUsage.of(_ATTACHMENT[is_colour]):
        yield f"draws to {name}, whose usage lacks {_ATTACHMENT[is_colour]}"


def _of_image_work(trace: Trace, work: ImageWork) -> Iterator[str]:
    for access in work.touched:
        name, offset, size, section = access.region
        if section is BUFFERS and offset + size > trace.buffers[name].size:
            yield f"needs {counted(offset + size, 'byte')} of buffer {name}, which has {trace.buffers[name].size}"
        elif section is IMAGES:
            image = trace.images[name]
            whole = whole_level(image, level_of(access.region))
            if access.area and not _fits(access.area, whole) and not texel_format(image.format).is_compressed:
                yield f"reaches {access.area} of {name}, which is only {whole}"
            if work.kind == "resolve" and not access.is_write and image.samples == 1:
                yield f"resolves {name}, which has only one sample"


class MistakeFinder:
    """Is shown the commands of one command buffer, each once it has been applied to `bound`."""

    def __init__(self, trace: Trace, bound: BindState) -> None:
        self._trace, self._bound = trace, bound
        self._begun: CommandRef | None = None
        self._checked: tuple[object, ...] = ()  # What the last draw ran with.
        self.found: list[Finding] = []

    @cached_property
    def _with_layouts(self) -> set[str | None]:
        return _given_layouts(self._trace)

    def take(self, ref: CommandRef, command: Command) -> None:
        if rule := _RULES[type(command)]:
            for message in rule(self, ref, command):
                self.found.append(Finding("warning", INVALID_TRACE, message, command=ref))

    def finish(self, name: str) -> list[Finding]:
        if self._begun:
            self.found.append(Finding("warning", INVALID_TRACE, "begins a pass that never ends", command=self._begun))
        if queue := self._trace.command_buffers[name].wrong_queue:
            message = f"{name} is for the {queue} queue, which cannot draw; pm4 takes it for the graphics queue"
            self.found.append(Finding("warning", INVALID_TRACE, message))
        return self.found

    def of_pass(self, ref: CommandRef, command: PassCommand) -> Iterator[str]:
        if isinstance(command, Begins):
            self._begun = ref
        elif isinstance(command, CmdEndRenderPass):
            if self._begun and ("Rendering" in self._begun.cmd) != ("Rendering" in ref.cmd):
                yield f"cannot end what {self._begun.cmd} began"
            self._begun = None
        for targets in (step for step in self._bound.steps if isinstance(step, Targets)):
            for target in targets.attached:
                yield from _of_target(self._trace, target, targets.area)
                if isinstance(command, CmdBeginRendering) and target.view.image not in self._with_layouts:
                    yield f"needs {target.view.image} in the layout {target.layout}, and no barrier gives it a layout"

    def of_draw(self, ref: CommandRef, command: Draws) -> Iterator[str]:
        bound = self._bound
        if command.is_indexed and bound.index_buffer:
            held = bound.index_buffer.size // INDEX_BYTES.get(bound.index_type or "", 2)
            if (
                needed := max((count + first for count, first, _ in command.work(self._trace)[0].ranges), default=0)
            ) > held:
                yield f"reads {needed} indices, and {bound.index_buffer.name} holds {held}"
        if self._checked != (now := (bound.graphics.pipeline, bound.steps, len(bound.vertex_buffers))):
            self._checked = now
            yield from self._of_pipeline(bound.graphics.pipeline or "", command)

    def _of_pipeline(self, name: str, command: Draws) -> Iterator[str]:
        bound, pipeline = self._bound, self._trace.pipelines[name]
        for binding in () if command.is_mesh else bound.vertex_bindings:
            if binding not in bound.vertex_buffers:
                yield f"has no vertex buffer at binding {binding}, which pipeline {name} reads"
        if bound.targets is None or pipeline.is_of_shader_objects:
            return
        given, made_for = bound.targets.formats.colours, formats_of(self._trace, pipeline).colours
        if len(given) != len(made_for) or any(
            "UNDEFINED" not in pair and pair[0] != pair[1] for pair in zip(given, made_for, strict=True)
        ):
            yield (
                f"draws to {' and '.join(given) or 'no colour'}, and pipeline {name} is made for"
                f" {' and '.join(made_for) or 'none'}"
            )
        samples = (pipeline.multisample_state or MultisampleState()).rasterization_samples
        for target in () if "rasterization_samples" in dynamic_keys(pipeline) else bound.targets.attached:
            if (count := self._trace.images[target.view.image].samples) != samples:
                yield (
                    f"draws to {target.view.image}, which has {counted(count, 'sample')}, and pipeline {name} has"
                    f" {samples}"
                )

    def of_clear(self, ref: CommandRef, command: CmdClearAttachments) -> Iterator[str]:
        count = len(self._bound.formats.colours)
        for cleared in command.attachments:
            if cleared.aspect_mask & COLOUR and cleared.color_attachment >= count:
                yield f"clears colour attachment {cleared.color_attachment}, and the pass has {count}"

    def of_viewports(self, ref: CommandRef, command: Any) -> Iterable[str]:
        for viewport in command.viewports:
            if viewport.width <= 0:
                return ["sets a viewport that has no width"]
        return ()

    def of_work(self, ref: CommandRef, command: Command) -> Iterator[str]:
        if isinstance(command, Dispatches) and not self._begun:
            return
        for work in command.work(self._trace):
            if self._begun and isinstance(work, Transferring | ImageWork | Dispatching | Tracing):
                yield "is not allowed inside a render pass"
            if isinstance(work, ImageWork):
                yield from _of_image_work(self._trace, work)


def _rule_for(kind: type[Command]) -> Callable[[MistakeFinder, CommandRef, Any], Iterable[str]] | None:
    rules: dict[type, Any] = {
        PassCommand: MistakeFinder.of_pass,
        Draws: MistakeFinder.of_draw,
        CmdClearAttachments: MistakeFinder.of_clear,
    }
    if "viewports" in fields_of(kind):
        return MistakeFinder.of_viewports
    has_work = kind.work is not StateCommand.work and not issubclass(kind, Synchronising)
    return next(
        (rule for base, rule in rules.items() if issubclass(kind, base)), MistakeFinder.of_work if has_work else None
    )


_RULES = Memo(_rule_for)


def _given_layouts(trace: Trace) -> set[str | None]:
    commands = (command for buffer in trace.command_buffers.values() for _, command in buffer.only(Synchronising))
    by_barriers = {part.image for command in commands if isinstance(command, Synchronising) for part in command.parts()}
    return by_barriers | {
        trace.image_views[view].image for made in trace.framebuffers.values() for view in made.attachments
    }


def mistakes_in_objects(trace: Trace) -> list[Finding]:
    messages = [message for name, image in trace.images.items() for message in _of_image(name, image)]
    messages += [
        message
        for name, view in trace.image_views.items()
        for message in _of_view(name, view, trace.images[view.image])
    ]
    return [] if trace.recorded else [Finding("warning", INVALID_TRACE, message) for message in messages]


def mistakes(trace: Trace) -> Iterator[Finding]:
    yield from mistakes_in_objects(trace)
    for name in () if trace.recorded else trace.command_buffers:
        bound = trace.bind_state(name)
        finder = MistakeFinder(trace, bound)
        for ref, command in trace.commands(name):
            command.apply(bound, ref)
            finder.take(ref, command)
        yield from finder.finish(name)
