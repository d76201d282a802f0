"""What a command buffer may be wasting. Each rule proposes a change, and `waste.py` finds out what that would save."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from pm4.support.findings import CommandRef
from pm4.trace.command import Command, NotLowered
from pm4.trace.commands.binding import (
    CmdBindDescriptorBuffers,
    CmdBindDescriptorSets,
    CmdBindPipeline,
    CmdBindShaders,
    CmdPushConstants,
    CmdPushDescriptorSet,
)
from pm4.trace.commands.draws import CmdBindIndexBuffer, CmdBindVertexBuffers
from pm4.trace.commands.dynamic_state import SetsState
from pm4.trace.commands.generated import CmdExecuteGeneratedCommands
from pm4.trace.commands.image_transfers import ClearsImage
from pm4.trace.commands.passes import Begins, CmdBeginRendering, CmdBeginRenderPass, CmdEndRenderPass, CmdNextSubpass
from pm4.trace.commands.synchronisation import CmdPipelineBarrier, CmdPipelineBarrier2, MemoryBarrier, Synchronising
from pm4.trace.model import Trace
from pm4.trace.objects.images import ClearColor, ClearDepthStencil, ClearValue, Extent2D, ImageLayout, Rect2D
from pm4.trace.objects.subresources import Rect, whole_level
from pm4.trace.state.draw_state import dynamic_keys
from pm4.trace.state.rendering import Attached, Targets, is_read_only
from pm4.trace.work import Barrier, Ordering, Work
from pm4.vk.registry import ACCESS, STAGE

_BROAD_STAGES, _BROAD_ACCESS = STAGE("ALL_COMMANDS"), ACCESS("MEMORY_READ MEMORY_WRITE")
_SAMPLING = ACCESS("SHADER_SAMPLED_READ")
_TRANSPARENT_BLACK = ClearColor(uint32=[0] * 4)


class Proposal(NamedTuple):
    """`changes` has other commands by their positions. None leaves one out."""

    code: str
    command: CommandRef
    problem: str
    remedy: str
    changes: Mapping[int, Command | None]


class Seen(msgspec.Struct, frozen=True, gc=False):
    """A command with what it does. `images` has the kinds of its accesses to each, and `targets` those it begins."""

    ref: CommandRef
    command: Command
    works: list[Work]
    images: Mapping[str, int]
    targets: Targets | None
    writes_memory: bool  # Other than through its targets.

    @property
    def position(self) -> int:
        return self.ref.position or 0

    @property
    def barriers(self) -> list[Barrier]:
        return [barrier for work in self.works if isinstance(work, Ordering) for barrier in work.barriers]


class Uses(NamedTuple):
    """All the stages that a trace's work runs in, and all the kinds of its reads and writes."""

    stages: int
    reads: int
    writes: int


def _covers(earlier: Barrier, later: Barrier) -> bool:
    masks = ("src_stages", "src_access", "dst_stages", "dst_access")
    is_for_all = earlier.buffer is None and earlier.change is None
    return (is_for_all or earlier == later) and not any(
        getattr(later, mask) & ~getattr(earlier, mask) for mask in masks
    )


def repeated_barriers(commands: Sequence[Seen]) -> Iterator[Proposal]:
    since_work: list[tuple[CommandRef, Barrier]] = []
    for seen in commands:
        if type(seen.command) not in (CmdPipelineBarrier, CmdPipelineBarrier2):
            if seen.works or seen.command.called():
                since_work = []
            continue
        barriers = seen.barriers
        if any(
            barrier.families[0] != barrier.families[1] or (barrier.change and barrier.change.old != barrier.change.new)
            for barrier in barriers
        ):
            since_work = []  # A change of layout is work.
            continue
        twins = [next((ref for ref, earlier in since_work if _covers(earlier, later)), None) for later in barriers]
        if twins and all(twins):
            yield Proposal(
                "repeated-barrier",
                seen.ref,
                f"repeats {twins[0]}, with no work between them",
                "leave it out",
                {seen.position: None},
            )
        since_work += [(seen.ref, barrier) for barrier in barriers]


def _narrowed(record: Any, uses: Uses) -> Any:
    wanted = {
        "src_stage_mask": uses.stages,
        "dst_stage_mask": uses.stages,
        "src_access_mask": uses.writes,
        "dst_access_mask": uses.reads | uses.writes,
    }
    changes: dict[str, Any] = {}
    for name, used in wanted.items():
        broad, given = _BROAD_STAGES if "stage" in name else _BROAD_ACCESS, getattr(record, name, 0)
        if given & broad:
            changes[name] = type(given)(given & ~broad | used)
    for name in ("memory_barriers", "buffer_memory_barriers", "image_memory_barriers"):
        if hasattr(record, name):
            changes[name] = [_narrowed(part, uses) for part in getattr(record, name)]
    return replace(record, **changes)


def wide_barriers(commands: Sequence[Seen], uses: Uses) -> Iterator[Proposal]:
    remedy = (
        f"name only what these submits use: the stages {STAGE.in_words(uses.stages, ' | ')},"
        f" and the accesses {ACCESS.in_words(uses.reads | uses.writes, ' | ')}"
    )
    previous = narrow = None
    for seen in commands:
        if not isinstance(seen.command, CmdPipelineBarrier2):
            continue
        if seen.command is not previous:  # A repeated barrier is one object.
            previous, narrow = seen.command, _narrowed(seen.command, uses)
        if narrow != seen.command:
            yield Proposal(
                "wide-barrier", seen.ref, "waits for all commands or for all memory", remedy, {seen.position: narrow}
            )


def _with_layouts(command: Command, part: MemoryBarrier, **layouts: str) -> Command:
    parts = cast(Synchronising, command).image_memory_barriers
    changed = replace(part, **{name: ImageLayout(layout) for name, layout in layouts.items()})
    return replace(command, image_memory_barriers=[changed if other is part else other for other in parts])


def needless_decompressions(commands: Sequence[Seen]) -> Iterator[Proposal]:
    """An image goes into the general layout and out of it again, and meanwhile nothing needs it there."""
    entered: dict[str, tuple[Seen, MemoryBarrier]] = {}
    used: Counter[str] = Counter()
    for seen in commands:
        if seen.command.called():
            entered.clear()
        for image, kinds in seen.images.items():
            used[image] |= kinds
        for part in seen.command.image_memory_barriers if isinstance(seen.command, Synchronising) else ():
            image = part.image or ""
            first, entry = entered.pop(image, (None, None))
            kinds = used.pop(image, 0)
            if first and entry and entry.subresource_range == part.subresource_range and not kinds & ~_SAMPLING:
                layout = "SHADER_READ_ONLY_OPTIMAL" if kinds else entry.old_layout
                changes = {
                    first.position: _with_layouts(first.command, entry, new_layout=layout),
                    seen.position: _with_layouts(seen.command, part, old_layout=layout),
                }
                problem = (
                    f"takes {image} to the layout {entry.new_layout}, where it is"
                    f" {'only sampled' if kinds else 'never used'}"
                )
                if layout != entry.new_layout:
                    yield Proposal(
                        "needless-decompression",
                        first.ref,
                        problem,
                        f"{'use' if kinds else 'leave it in'} {layout}",
                        changes,
                    )
            if (
                part.old_layout not in ("UNDEFINED", part.new_layout)
                and part.src_queue_family_index == part.dst_queue_family_index
            ):
                entered[image] = seen, part


def _slot(command: Command) -> Hashable:
    """Commands with the same slot overwrite each other. Those with none set no state."""
    if isinstance(command, SetsState):
        return command.key.removesuffix("_with_count")
    if isinstance(command, CmdBindPipeline | CmdBindShaders):
        return CmdBindPipeline
    if isinstance(command, CmdBindDescriptorSets | CmdPushDescriptorSet | CmdBindDescriptorBuffers):
        return CmdBindDescriptorSets
    return type(command) if isinstance(command, CmdBindVertexBuffers | CmdBindIndexBuffer | CmdPushConstants) else None


def redundant_binds(commands: Sequence[Seen], trace: Trace) -> Iterator[Proposal]:
    last: dict[Hashable, Seen] = {}
    for seen in commands:
        command = seen.command
        if command.called() or isinstance(command, CmdExecuteGeneratedCommands | NotLowered):
            last.clear()  # These leave the state undefined.
        if (slot := _slot(command)) is None:
            continue
        if slot in last and last[slot].command == command:
            yield Proposal(
                "redundant-bind",
                seen.ref,
                f"sets what {last[slot].ref} has set already",
                "leave it out",
                {seen.position: None},
            )
            continue
        if isinstance(command, CmdBindPipeline) and (pipeline := trace.pipelines[command.pipeline]).stages:
            last = {
                key: kept for key, kept in last.items() if not isinstance(key, str) or key in dynamic_keys(pipeline)
            }
        last[slot] = seen


def _is_overwritten_by(target: Attached, area: Rect, later: Seen) -> bool:
    if later.targets is None or later.targets.area != area:
        return False
    return any(other.view == target.view and other.load_op != "LOAD" for other in later.targets.attached)


def _passes(commands: Sequence[Seen]) -> Iterator[Sequence[Seen]]:
    start = None
    for seen in commands:
        if isinstance(seen.command, Begins):
            start = seen.position
        elif isinstance(seen.command, CmdEndRenderPass) and start is not None:
            yield commands[start : seen.position + 1]


def overwritten_passes(commands: Sequence[Seen]) -> Iterator[Proposal]:
    """All that a pass stores is cleared or discarded by the next command that touches it."""
    touching = [seen for seen in commands if seen.images or seen.command.called()]
    for whole in _passes(commands):
        targets = whole[0].targets
        has_other_effects = any(
            seen.writes_memory or seen.command.called() or isinstance(seen.command, CmdNextSubpass) for seen in whole
        )
        if targets is None or has_other_effects or any(target.resolve for target in targets.attached):
            continue
        stored = [
            target
            for target in targets.attached
            if target.store_op == "STORE" and not is_read_only(target.layout, target.view.aspects)
        ]
        later = touching[bisect_right(touching, whole[-1].position, key=lambda seen: seen.position) :]
        nexts = [
            next((seen for seen in later if target.view.image in seen.images or seen.command.called()), None)
            for target in stored
        ]
        if stored and all(
            seen and _is_overwritten_by(target, targets.area, seen) for target, seen in zip(stored, nexts, strict=True)
        ):
            names = " and ".join(dict.fromkeys(target.view.image for target in stored))
            problem = f"draws to {names}, which {cast(Seen, nexts[0]).ref} overwrites before anything reads it"
            yield Proposal(
                "overwritten-target",
                whole[0].ref,
                problem,
                "leave the pass out",
                {seen.position: None for seen in whole if seen.works},
            )


def _faster_passes(command: CmdBeginRendering, targets: Targets, trace: Trace) -> Iterator[tuple[str, Command]]:
    def colours(**changes: Any) -> Command:
        return replace(command, color_attachments=[replace(colour, **changes) for colour in command.color_attachments])

    yield (
        "clear it in the layout COLOR_ATTACHMENT_OPTIMAL",
        colours(image_layout=ImageLayout("COLOR_ATTACHMENT_OPTIMAL")),
    )
    whole = whole_level(trace.images[targets.attached[0].view.image], targets.attached[0].view.level)
    yield (
        "clear all of the image, if the rest of it may be lost",
        replace(command, render_area=Rect2D(Extent2D(*whole[2:]))),
    )
    yield "clear to 0, if any colour will do", colours(clear_value=ClearValue(_TRANSPARENT_BLACK))
    if depth := command.depth_attachment:
        far = replace(depth, clear_value=ClearValue(depth_stencil=ClearDepthStencil(1.0)))
        yield "clear depth to 0 or 1", replace(command, depth_attachment=far)


def slow_clears(commands: Sequence[Seen], trace: Trace, is_slow: Container[CommandRef]) -> Iterator[Proposal]:
    """`is_slow` has the commands for which the driver writes every pixel."""
    for seen in commands:
        command, others = seen.command, list[tuple[str, Command]]()
        if seen.ref not in is_slow:
            continue
        if isinstance(command, CmdBeginRendering) and seen.targets:
            others += _faster_passes(command, seen.targets, trace)
        elif isinstance(command, CmdBeginRenderPass):
            framebuffer = trace.framebuffers[command.framebuffer]
            whole = Rect2D(Extent2D(framebuffer.width, framebuffer.height))
            others.append(
                ("clear all of the image, if the rest of it may be lost", replace(command, render_area=whole))
            )
        elif isinstance(command, ClearsImage):
            others.append(
                (
                    "clear it in the layout TRANSFER_DST_OPTIMAL",
                    replace(command, image_layout=ImageLayout("TRANSFER_DST_OPTIMAL")),
                )
            )
        for remedy, other in others:
            if other != command:
                yield Proposal("slow-clear", seen.ref, "clears by writing every pixel", remedy, {seen.position: other})
