"""Dynamic rendering, and render passes as the barriers and the dynamic rendering that they stand for.

The steps are those that Mesa's common code takes for RADV (vk_render_pass.c), so lowering has one path.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import ClearValue, aspects_of
from pm4.trace.objects.pipelines import Inheritance
from pm4.trace.objects.render_passes import (
    LOAD,
    UNUSED,
    AttachmentReference,
    RenderPass,
    ResolveMode,
    Subpass,
    SubpassDependency,
)
from pm4.trace.objects.subresources import COLOUR, DEPTH, STENCIL, Rect, View, level_size, view_named, whole_level
from pm4.trace.state.draw_state import Formats, formats_of
from pm4.trace.work import (
    Access,
    Attaching,
    Barrier,
    ImageWork,
    LayoutChange,
    Ordering,
    Work,
    clearing,
    stage_of_target,
    view_accesses,
)
from pm4.vk import sync_scopes
from pm4.vk.formats import texel_format
from pm4.vk.registry import ACCESS, STAGE

_ALL_COMMANDS, _TRANSFER = STAGE("ALL_COMMANDS"), STAGE("ALL_TRANSFER")
_TARGET_WRITES = ACCESS("COLOR_ATTACHMENT_WRITE DEPTH_STENCIL_ATTACHMENT_WRITE")
_TARGET_READS = ACCESS("COLOR_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_READ INPUT_ATTACHMENT_READ")
# The dependencies that every pass has on what comes before it and after it.
_ENTRY = Barrier(0, 0, _ALL_COMMANDS, _TARGET_READS | _TARGET_WRITES)
_EXIT = Barrier(_ALL_COMMANDS, _TARGET_WRITES, 0, 0)
_OF_RATES = "FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL"
_FEEDBACK_LOOP = "ATTACHMENT_FEEDBACK_LOOP_OPTIMAL"
_SAMPLE_ZERO, _AVERAGE = ResolveMode.of("SAMPLE_ZERO"), ResolveMode.of("AVERAGE")


class Resolve(NamedTuple):
    """The image that a target is resolved into."""

    view: View
    layout: str
    mode: int


class Attached(NamedTuple):
    """One aspect of a view as a target. It comes from `old_layout`, if it has one, as rendering begins."""

    view: View
    layout: str
    clear: tuple[int, ...] | None = None
    resolve: Resolve | None = None
    old_layout: str | None = None
    load_op: str = "LOAD"
    store_op: str = "STORE"


class Targets(NamedTuple):
    """What is being rendered to. A secondary command buffer may know only the `formats` and the `samples`."""

    area: Rect = Rect(0, 0, 0, 0)
    colours: tuple[Attached | None, ...] = ()
    depth: Attached | None = None
    stencil: Attached | None = None
    layers: int = 1
    view_mask: int = 0
    inherited: Formats | None = None
    inherited_samples: int = 1
    is_resumed: bool = False
    shading_rates: View | None = None

    @property
    def depth_stencil(self) -> Attached | None:
        return self.depth or self.stencil

    @property
    def attached(self) -> list[Attached]:
        return [target for target in (*self.colours, self.depth, self.stencil) if target]

    @property
    def formats(self) -> Formats:
        *colours, depth, stencil = (
            target.view.format if target else "UNDEFINED" for target in (*self.colours, self.depth, self.stencil)
        )
        return self.inherited or Formats(tuple(colours), depth, stencil, self.view_mask)

    @property
    def layers_drawn(self) -> int:
        return self.view_mask.bit_length() or self.layers


class EndOfRendering(NamedTuple):
    """Marks where the rendering into some targets ends."""

    targets: Targets


Step = list[Barrier] | Targets | EndOfRendering


def is_read_only(layout: str, aspects: int) -> bool:
    if layout == "DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL":
        return aspects == DEPTH
    if layout == "DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL":
        return aspects == STENCIL
    return "READ_ONLY" in layout or layout in (
        "UNDEFINED",
        "PREINITIALIZED",
        "TRANSFER_SRC_OPTIMAL",
        "PRESENT_SRC",
        _OF_RATES,
    )


def _scope_of(layout: str, aspects: int) -> tuple[int, int]:
    """The stages and the accesses with which a pass may use an attachment in this layout."""
    stages = access = 0
    if "_READ_ONLY" in layout or layout in ("GENERAL", "SHARED_PRESENT", _FEEDBACK_LOOP):
        stages, access = STAGE("FRAGMENT_SHADER"), ACCESS("INPUT_ATTACHMENT_READ")
    if aspects != COLOUR:
        stages, access = stages | sync_scopes.FRAGMENT_TESTS, access | ACCESS("DEPTH_STENCIL_ATTACHMENT_READ")
    if is_read_only(layout, aspects):
        return stages, access
    if aspects != COLOUR:
        return stages | _TRANSFER, access | ACCESS("DEPTH_STENCIL_ATTACHMENT_WRITE TRANSFER_WRITE")
    return stages | _TRANSFER | sync_scopes.COLOUR_OUTPUT, access | ACCESS(
        "COLOR_ATTACHMENT_READ COLOR_ATTACHMENT_WRITE TRANSFER_WRITE"
    )


def _merged(barriers: Sequence[Barrier]) -> list[Barrier]:
    masks = zip(
        *((barrier.src_stages, barrier.src_access, barrier.dst_stages, barrier.dst_access) for barrier in barriers),
        strict=True,
    )
    return [Barrier(*(reduce(operator.or_, mask) for mask in masks), is_of_pass=True)] if barriers else []  # type: ignore[misc]


def bits_of(mask: int) -> list[int]:
    return [i for i in range(mask.bit_length()) if mask >> i & 1]


class PassBarriers(list[Barrier]):
    """The barriers at one end of a subpass, with the dependencies merged and the implicit one at each end of the pass.

    `as_specified` has them one by one, and the implicit one only where the Vulkan specification calls for it.
    """

    def __init__(self, merged: Iterable[Barrier], as_specified: Iterable[Barrier]) -> None:
        super().__init__(merged)
        self.as_specified = list(as_specified)


class PassInstance:
    """A render pass under way. It knows the layout of each view of each attachment, and which have been loaded."""

    def __init__(
        self,
        trace: Objects,
        described: RenderPass,
        views: Sequence[str],
        area: Rect,
        layers: int,
        clears: Sequence[ClearValue],
    ) -> None:
        self._trace, self._pass, self._area, self._layers, self._clears = trace, described, area, layers, clears
        self._views = {i: view_named(trace, view) for i, view in enumerate(views[: len(described.attachments)])}
        self._layouts: dict[tuple[int, int], str] = {}
        self._loaded = dict.fromkeys(self._views, 0)
        self._targets = Targets()
        self.subpass = 0

    @property
    def is_in_last_subpass(self) -> bool:
        return self.subpass + 1 >= len(self._pass.subpasses)

    def _aspects(self, number: int) -> int:
        return int(aspects_of(self._pass.attachments[number].format))

    def _view_numbers(self, number: int, mask: int) -> list[int]:
        return [0] if not mask or self._trace.images[self._views[number].image].image_type == "3D" else bits_of(mask)

    def _layout(self, number: int, view: int) -> str:
        return self._layouts.get((number, view), self._pass.attachments[number].initial_layout)

    def _change(self, number: int, mask: int, layout: str, dependencies: Sequence[Barrier]) -> Iterator[Barrier]:
        whole, aspects = self._views[number], self._aspects(number)
        for view in self._view_numbers(number, mask):
            if (old := self._layout(number, view)) != layout:
                self._layouts[number, view] = layout
                part = whole._replace(
                    aspects=aspects, levels=1, layer=whole.layer + view, layers=1 if mask else self._layers
                )
                if self._trace.images[whole.image].image_type == "3D":
                    part = part._replace(layer=0, layers=level_size(self._trace.images[whole.image], whole.level)[2])
                yield Barrier(
                    *_scope_of(old, aspects),
                    *_scope_of(layout, aspects),
                    change=LayoutChange(part, old, layout),
                    is_of_pass=True,
                    declared=_merged(dependencies)[0],
                )

    def _load(self, number: int, mask: int, layout: str, may_change: bool) -> dict[int, Attached]:
        """An attachment by its aspects. Its first use clears it; a clear of all of it also changes its layout."""
        described, whole = self._pass.attachments[number], self._views[number]
        is_first = not self._loaded[number] & (mask or 1)
        self._loaded[number] |= mask or 1
        value = self._clears[number].dwords if number < len(self._clears) else (0,) * 4
        found = {}
        for view in whole._replace(aspects=self._aspects(number)).each_aspect():
            load, store = (
                (described.stencil_load_op, described.stencil_store_op)
                if view.aspects == STENCIL
                else (described.load_op, described.store_op)
            )
            load = load if is_first else LOAD
            found[view.aspects] = Attached(
                view, layout, value if load == "CLEAR" else None, load_op=load, store_op=store
            )
        olds = {self._layout(number, view) for view in self._view_numbers(number, mask)}
        is_whole = self._area == whole_level(self._trace.images[whole.image], whole.level)
        if may_change and is_whole and len(olds) == 1 and all(change.clear for change in found.values()):
            self._layouts.update({(number, view): layout for view in self._view_numbers(number, mask)})
            return {aspect: change._replace(old_layout=min(olds)) for aspect, change in found.items()}
        return found

    def _resolve(self, into: AttachmentReference | None, mode: int | None, mask: int) -> Resolve | None:
        if into is None or into.attachment not in self._views or not mode:
            return None
        self._loaded[into.attachment] |= mask or 1
        return Resolve(self._views[into.attachment], into.layout, mode)

    def _attach(self, subpass: Subpass, layouts: Mapping[int, str]) -> Targets:
        mask, colours = subpass.view_mask, list[Attached | None]()
        for given, into in zip_longest(
            subpass.color_attachments, subpass.resolve_attachments[: len(subpass.color_attachments)]
        ):
            found = (
                self._load(given.attachment, mask, layouts[given.attachment], True).get(COLOUR)
                if given.attachment in layouts
                else None
            )
            mode = _SAMPLE_ZERO if found and texel_format(found.view.format).is_integer else _AVERAGE
            colours.append(found and found._replace(resolve=self._resolve(into, mode, mask)))
        shared, into = subpass.depth_stencil_attachment, subpass.depth_stencil_resolve_attachment
        parts = (
            self._load(shared.attachment, mask, layouts[shared.attachment], True)
            if shared and shared.attachment in layouts
            else {}
        )
        depth, stencil = (
            parts[aspect]._replace(resolve=self._resolve(into, mode, mask)) if aspect in parts else None
            for aspect, mode in ((DEPTH, subpass.depth_resolve_mode), (STENCIL, subpass.stencil_resolve_mode))
        )
        rates = subpass.fragment_shading_rate_attachment
        view = self._views.get(rates.attachment) if rates else None
        return Targets(
            self._area, tuple(colours), depth, stencil, 1 if mask else self._layers, mask, shading_rates=view
        )

    def _dependencies(self, applies: Callable[[SubpassDependency], bool]) -> list[Barrier]:
        return [
            Barrier(
                dependency.src_stage_mask,
                dependency.src_access_mask,
                dependency.dst_stage_mask,
                dependency.dst_access_mask,
            )
            for dependency in self._pass.dependencies
            if applies(dependency)
        ]

    @staticmethod
    def _is_used(number: int, subpasses: Sequence[Subpass]) -> bool:
        return any(reference.attachment == number for subpass in subpasses for reference in subpass.references)

    def _has_final_changes(self) -> bool:
        """Whether this subpass is the last to use an attachment that is not yet in its final layout."""
        now, later = self._pass.subpasses[self.subpass : self.subpass + 1], self._pass.subpasses[self.subpass + 1 :]
        return any(
            self._layout(number, view) != self._pass.attachments[number].final_layout
            for number in self._views
            if self._is_used(number, now) and not self._is_used(number, later)
            for view in self._view_numbers(number, now[0].view_mask)
        )

    def begin_subpass(self) -> list[Step]:
        if self.subpass >= len(self._pass.subpasses):
            return []
        subpass = self._pass.subpasses[self.subpass]
        mask, written = subpass.view_mask, [*subpass.color_attachments, subpass.depth_stencil_attachment]
        layouts = {
            reference.attachment: str(reference.layout)
            for reference in subpass.references
            if reference.attachment in self._views
        }
        for attachment in subpass.input_attachments:
            if attachment.attachment in layouts and any(
                other and other.attachment == attachment.attachment for other in written
            ):
                layouts[attachment.attachment] = _FEEDBACK_LOOP
        self._targets = targets = self._attach(subpass, layouts)
        entering = self._dependencies(lambda dependency: dependency.dst_subpass == self.subpass)
        is_stated = any(
            given.src_subpass == UNUSED and given.dst_subpass == self.subpass for given in self._pass.dependencies
        )
        changes, implicit = list[Barrier](), list[Barrier]()
        for number, layout in layouts.items():
            changes += (own := list(self._change(number, mask, layout, [*entering, _ENTRY])))
            if own and not is_stated and not self._is_used(number, self._pass.subpasses[: self.subpass]):
                implicit = [_ENTRY]
        merged = _merged([*entering, _ENTRY] if self.subpass == 0 else entering)
        steps: list[Step] = []
        if merged or changes:
            steps.append(PassBarriers(merged + changes, entering + implicit + changes))
        for (
            number,
            layout,
        ) in layouts.items():  # One that is not a target here, such as an input, is cleared on its own.
            if left := (mask or 1) & ~self._loaded[number]:
                parts = self._load(number, left if mask else 0, layout, False)
                alone = Targets(
                    self._area,
                    (parts[COLOUR],) if COLOUR in parts else (),
                    parts.get(DEPTH),
                    parts.get(STENCIL),
                    targets.layers,
                    left if mask else 0,
                )
                steps += [alone, EndOfRendering(alone)] if any(part.clear for part in parts.values()) else []
        return [*steps, targets]

    def end_subpass(self) -> list[Step]:
        leaving = self._dependencies(
            lambda dependency: (dependency.src_subpass, dependency.dst_subpass) == (self.subpass, UNUSED)
        )
        merged = _merged([*leaving, _EXIT] if self.is_in_last_subpass else leaving)
        barriers = PassBarriers(merged, leaving or ([_EXIT] if self._has_final_changes() else []))
        self.subpass += 1
        end = EndOfRendering(self._targets)
        return [end, barriers] if merged or barriers.as_specified else [end]

    def end(self) -> list[Step]:
        steps, mask = (
            self.end_subpass(),
            reduce(operator.or_, (subpass.view_mask for subpass in self._pass.subpasses), 0),
        )
        leaving = [*self._dependencies(lambda dependency: dependency.dst_subpass == UNUSED), _EXIT]
        finals = [
            transition
            for number in self._views
            for transition in self._change(number, mask, self._pass.attachments[number].final_layout, leaving)
        ]
        return [*steps, finals] if finals else steps


def inherited_targets(trace: Objects, inherited: Inheritance) -> Targets:
    """What a secondary knows of the pass that it runs in. Given the framebuffer, it knows the views too."""
    described, framebuffer = (
        trace.render_passes.get(inherited.render_pass or ""),
        trace.framebuffers.get(inherited.framebuffer or ""),
    )
    formats, samples = formats_of(trace, inherited), inherited.rasterization_samples or 1
    if described and inherited.subpass < len(described.subpasses):
        subpass = described.subpasses[inherited.subpass]
        if framebuffer and framebuffer.attachments:
            area = Rect(0, 0, framebuffer.width, framebuffer.height)
            instance = PassInstance(trace, described, framebuffer.attachments, area, framebuffer.layers, ())
            instance.subpass = inherited.subpass
            targets = instance.begin_subpass()[-1]
            assert isinstance(targets, Targets)
            return resumed(targets)
        used = (
            reference.attachment
            for reference in (*subpass.color_attachments, subpass.depth_stencil_attachment)
            if reference
        )
        samples = max(
            (described.attachments[number].samples for number in used if number < len(described.attachments)), default=1
        )
    return Targets(view_mask=formats.view_mask, inherited=formats, inherited_samples=samples)


def resumed(targets: Targets) -> Targets:
    """The same targets, with nothing to clear or to change."""
    *colours, depth, stencil = (
        target and target._replace(clear=None, old_layout=None, load_op="LOAD")
        for target in (*targets.colours, targets.depth, targets.stencil)
    )
    return targets._replace(colours=tuple(colours), depth=depth, stencil=stencil, is_resumed=True)


def _target_accesses(targets: Targets) -> Iterator[Access]:
    for target in targets.attached:
        is_write, is_colour = not is_read_only(target.layout, target.view.aspects), target.view.aspects == COLOUR
        kind = ACCESS(f"{'COLOR' if is_colour else 'DEPTH_STENCIL'}_ATTACHMENT_{'WRITE' if is_write else 'READ'}")
        yield from view_accesses(
            target.view._replace(levels=1), stage_of_target(target.view.aspects), kind, is_write, targets.area
        )


def work_of(step: Step) -> Iterator[Work]:
    if isinstance(step, Targets):
        yield Attaching(list(_target_accesses(step)), step.is_resumed)
        cleared = [
            target
            for target in (*step.colours, step.depth if step.depth and step.depth.clear else step.stencil)
            if target
        ]
        yield from (
            clearing(
                target.view.format, target.view.aspects, step.area, target.clear, stage_of_target(target.view.aspects)
            )
            for target in cleared
            if target.clear
        )
    elif isinstance(step, EndOfRendering):
        targets = step.targets
        yield Attaching(list(_target_accesses(targets)), is_continued=True)
        for target in (targets.depth, targets.stencil, *targets.colours):
            if target and target.resolve:
                view = target.resolve.view._replace(aspects=target.view.aspects, levels=1)
                written = view_accesses(
                    view, sync_scopes.COLOUR_OUTPUT, ACCESS("COLOR_ATTACHMENT_WRITE"), True, targets.area
                )
                yield ImageWork("resolve", sync_scopes.COLOUR_OUTPUT, targets.area, view.aspects, written)
    else:
        yield Ordering(step)
