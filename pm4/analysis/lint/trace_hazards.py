"""`lint` on a trace: accesses that nothing orders, and barriers that order nothing."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import Enum
from functools import partial

from pm4.analysis.lint.access_history import AccessHistory, extent_of
from pm4.analysis.lint.barrier_use import BarrierUse
from pm4.analysis.lint.dependencies import (
    TRANSITION,
    Acquisition,
    Barriers,
    Dependencies,
    Extent,
    Reach,
    Reset,
    Scopes,
    SemaphoreWait,
    Signal,
    Use,
)
from pm4.analysis.lint.timeline import Batch, Timeline
from pm4.support.findings import CommandRef, Finding, Severity
from pm4.trace.model import Trace, commands_run
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import (
    Access,
    Attaching,
    Barrier,
    Counting,
    Opaque,
    Ordering,
    Region,
    Signalling,
    Unmodelled,
    Work,
    regions_of_view,
)
from pm4.vk.registry import ACCESS, ANY_FAMILY, STAGE

_HOST = STAGE("HOST")
_FOLLOWED = {f"{use}_{kind}" for use in ("STORAGE", "UNIFORM") for kind in ("BUFFER", "TEXEL_BUFFER")} | {
    "STORAGE_IMAGE",
    "SAMPLED_IMAGE",
    "COMBINED_IMAGE_SAMPLER",
    "SAMPLER",
    "ACCELERATION_STRUCTURE",
}


def _is_opaque(work: Work, bound: BindState) -> bool:
    point = None if work.bind_point is None else bound.points[work.bind_point]
    return isinstance(work, Unmodelled | Counting | Opaque) or (
        point is not None
        and (
            point.pipeline is None
            or any(
                shader is None
                or shader.uses_addresses
                or getattr(shader, "code_object", None)
                or any(resource.kind not in _FOLLOWED for resource in shader.resources)
                for shader in point.shaders.values()
            )
        )
    )


_FIRST_FOREIGN_FAMILY = 0xFFFFFFFD  # VK_QUEUE_FAMILY_FOREIGN_EXT and VK_QUEUE_FAMILY_EXTERNAL follow.
# Of all that these are given, a draw or a dispatch may touch only a part.
_PARTIAL_ACCESSES = ACCESS(
    "UNIFORM_READ SHADER_SAMPLED_READ SHADER_STORAGE_READ SHADER_STORAGE_WRITE INDEX_READ VERTEX_ATTRIBUTE_READ"
    " TRANSFORM_FEEDBACK_WRITE"
)


class Lack(Enum):
    """What is missing between two accesses that conflict."""

    ORDER = 1
    AVAILABILITY = 2
    VISIBILITY = 3


def _lack(earlier: Use, later: Use) -> Lack | None:
    reach, access = earlier.reach.get(later.queue, Reach()), later.access
    if not reach.ordered & access.stage:
        return Lack.ORDER
    if not earlier.access.is_write:
        return None
    if access.is_write:
        return None if reach.available & access.stage else Lack.AVAILABILITY
    is_visible = any(stages & access.stage and kinds & access.kind for stages, kinds in reach.visible)
    return None if is_visible else Lack.VISIBILITY


def _lack_before_transition(earlier: Use, queue: str, scopes: Scopes) -> Lack | None:
    if not earlier.is_waited_for(queue, scopes.sources):
        return Lack.ORDER
    return Lack.AVAILABILITY if earlier.access.is_write and not scopes.makes_available(earlier, queue) else None


def _describe(use: Use, earlier: Use, lack: Lack) -> str:
    verb = "changes the layout of" if use.access.kind == TRANSITION else "writes" if use.access.is_write else "reads"
    done = "wrote" if earlier.access.is_write else "read"
    if earlier.access.kind == TRANSITION:
        done, written = "gave a new layout", "that"
    else:
        written = ACCESS.in_words(earlier.access.kind)
    if lack is Lack.VISIBILITY:
        missing = f"no barrier makes {written} visible to {ACCESS.in_words(use.access.kind)}"
    elif lack is Lack.AVAILABILITY:
        missing = f"no barrier makes {written} available"
    elif use.queue != earlier.queue:
        missing = "no semaphore or fence makes it wait for that other queue"
    else:
        missing = "no barrier makes it wait"
    return f"{verb} {use.access.region.name}, which {earlier.command} {done}, and {missing}"


def _states_synchronisation(trace: Trace) -> bool:
    """A trace that names no queue, semaphore, fence or wait may just have left them out."""
    return any(
        submit.queue or submit.fence or submit.before or submit.signal_semaphore_infos for submit in trace.submits
    )


def _regions(barrier: Barrier) -> Iterable[Region]:
    """A barrier on all memory has none."""
    if barrier.change:
        return regions_of_view(barrier.change.view)
    return [Region(barrier.buffer, barrier.offset, barrier.size)] if barrier.buffer else []


def _changes_family(barrier: Barrier) -> bool:
    return barrier.families[0] != barrier.families[1] and ANY_FAMILY not in barrier.families


def _leaves_the_program(barrier: Barrier) -> bool:
    """Whether it hands an image to the display, or anything to another API. Those order what follows."""
    is_presented = barrier.change is not None and barrier.change.new == "PRESENT_SRC"
    return is_presented or (_changes_family(barrier) and barrier.families[1] >= _FIRST_FOREIGN_FAMILY)


class HazardFinder:
    """Follows a run, part by part, on all its queues."""

    _trace: Trace
    _batch: Batch
    _command: CommandRef

    def __init__(self) -> None:
        self._history, self._dependencies, self._timeline = AccessHistory(), Dependencies(), Timeline()
        self._barriers: defaultdict[str, BarrierUse] = defaultdict(BarrierUse)
        self._finished = self._timeline.finished
        self._is_complete = False
        self._runs = 0
        self._released: set[Hashable] = set()
        # What was read since the last write or dependency: bindings, and the widest range of each kind of direct read.
        self._reads_known: dict[Hashable, range | None] = {}
        self._said: set[Hashable] = set()

    def hazards(self, trace: Trace) -> Iterator[Finding]:
        self._trace = trace
        self._is_complete |= _states_synchronisation(trace)
        for batch in self._timeline.batches(trace):
            self._batch = batch
            self._reads_known.clear()
            self._forget_finished()
            for name, stages in batch.waits:
                self._dependencies.add(SemaphoreWait(batch.queue, name, stages))
            for primary in batch.submit.command_buffers:
                for self._command, command, bound in commands_run(trace, primary):
                    self._runs += 1
                    for work in command.parts_of_work(bound):
                        yield from self._follow(work, bound)
            for name, stages in batch.signals:
                self._dependencies.add(Signal(batch.queue, name, stages))

    def useless_barriers(self) -> Iterator[Finding]:
        """Known only once the whole run has been followed."""
        needed = {barrier for queue in self._barriers.values() for barrier in queue.needed()}
        for barrier in dict.fromkeys(barrier for queue in self._barriers.values() for barrier in queue.barriers):
            if barrier not in needed and self._is_new(barrier[1:] if self._trace.recorded else barrier):
                message = "orders only unrelated work: no command before it touches what one after it touches"
                yield Finding("note", "useless-barrier", message, command=barrier)

    def _is_new(self, subject: Hashable) -> bool:
        is_new = subject not in self._said
        self._said.add(subject)
        return is_new

    def _is_first_of_its_kind(self, use: Use, earlier: Use) -> bool:
        """A recorded program makes the same mistake for each draw, and again in each frame's command buffer."""
        name, cmd = use.access.region.name, use.command.cmd
        if not self._trace.recorded:
            return self._is_new((use.command, name))
        return self._is_new((cmd, name, None if earlier.command.cmd == cmd else earlier.command[1:]))

    def _forget_finished(self) -> None:
        """Nothing can race with work that the host has waited for."""
        if self._timeline.finished != self._finished:
            self._finished = self._timeline.finished
            left = self._history.keep(lambda use: use.submit > self._finished[use.queue])
            self._dependencies.forget_before(min((use.position for use in left), default=self._dependencies.count))

    def _use(self, access: Access) -> Use:
        queue, extent = self._batch.queue, extent_of(self._trace, access.region)
        place = self._command, self._runs, queue, self._batch.number, len(self._barriers[queue].barriers)
        return Use(*place, access, extent, self._dependencies.count)

    def _follow(self, work: Work, bound: BindState) -> Iterator[Finding]:
        if isinstance(work, Ordering):
            self._reads_known.clear()
            yield from self._order(work)
        elif isinstance(work, Signalling):
            self._dependencies.add(
                Signal(self._batch.queue, work.event, work.after) if work.value else Reset(work.event)
            )
        else:
            self._barriers[self._batch.queue].note_work(_is_opaque(work, bound))
            uses = list(map(self._use, self._new_accesses(work, bound)))
            if not (isinstance(work, Attaching) and work.is_continued):
                for use in uses:
                    yield from self._races(use, partial(_lack, later=use))
            for use in sorted(uses, key=lambda use: not use.access.is_write):
                self._history.add(use)
                if use.access.is_write:
                    self._reads_known.clear()

    def _was_just_read(self, access: Access) -> bool:
        """Draw after draw reads its indices and vertices from an offset on, within what an earlier one has read."""
        extent = extent_of(self._trace, access.region)
        start, end = extent.start, extent.end
        key = extent.memory, access.stage, access.kind, access.area
        known = self._reads_known.get(key)
        if known and known.start <= start and end <= known.stop:
            return True
        if not known or end - start >= len(known):
            self._reads_known[key] = range(start, end)
        return False

    def _new_accesses(self, work: Work, bound: BindState) -> Iterator[Access]:
        """Reading the same descriptors again tells nothing new, and there may be a great many."""
        for access in work.direct_accesses(bound):
            if access.is_write or not self._was_just_read(access):
                yield access
        if work.bind_point is not None:
            for binding in bound.points[work.bind_point].uses():
                if (identity := binding.identity) not in self._reads_known:
                    self._reads_known[identity] = None
                    yield from binding.accesses(self._trace)

    def _races(self, use: Use, lack_after: Callable[[Use], Lack | None]) -> Iterator[Finding]:
        for earlier in self._history.conflicts(use.extent, use.access):
            if earlier.queue == use.queue:
                self._barriers[use.queue].needs_those_since(earlier.barriers)
            elif self._barriers[use.queue].barriers:  # They may carry on from a semaphore.
                self._barriers[use.queue].needs_those_since(0)
            if earlier.run == use.run:  # The regions of one copy, say, are the driver's to order.
                continue
            while (lack := lack_after(earlier)) and self._dependencies.advance(earlier):
                pass
            if lack and self._is_first_of_its_kind(use, earlier):
                yield self._finding(use, earlier, lack)

    def _finding(self, use: Use, earlier: Use, lack: Lack) -> Finding:
        message = _describe(use, earlier, lack)
        severity: Severity = "warning" if (use.access.kind | earlier.access.kind) & _PARTIAL_ACCESSES else "error"
        if (earlier.queue, earlier.submit) != (use.queue, use.submit) and not self._is_complete:
            message += "; the trace states no semaphore and no wait by the host, and either would do"
            severity = "note" if earlier.queue == use.queue else "warning"
        return Finding(severity, "missing-barrier", message, command=use.command)

    def _order(self, work: Ordering) -> Iterator[Finding]:
        queue = self._batch.queue
        is_needed = any(
            barrier.change
            or barrier.is_of_pass
            or _changes_family(barrier)
            or (barrier.src_stages | barrier.dst_stages) & _HOST
            for barrier in work.barriers
        )
        self._barriers[queue].add(self._command, is_needed)
        plain, transitions = [], []
        for barrier in work.barriers:
            scopes = Scopes.of(
                barrier.declared or barrier, [extent_of(self._trace, region) for region in _regions(barrier)]
            )
            for extent in scopes.extents:
                self._history.split(extent)
            if self._acquires(barrier, scopes.extents):
                self._dependencies.add(Acquisition(queue, scopes, is_ordered=not self._is_complete))
                continue
            plain.append(scopes)
            if barrier.change and barrier.change.old != barrier.change.new:
                transitions += [(scopes, region) for region in _regions(barrier)]
        for scopes, region in transitions:
            use = self._use(Access(region, TRANSITION, TRANSITION, is_write=True))
            yield from self._races(use, partial(_lack_before_transition, queue=queue, scopes=scopes))
        self._dependencies.add(Barriers(queue, plain, work.events))
        for scopes, region in transitions:
            use = self._use(Access(region, TRANSITION, TRANSITION, is_write=True))
            use.reach[queue] = scopes.extend(Reach(), is_available=True, is_covered=True)
            self._history.add(use)
        for barrier in filter(_leaves_the_program, work.barriers):
            for region in _regions(barrier):
                self._history.clear(extent_of(self._trace, region))

    def _acquires(self, barrier: Barrier, extents: Sequence[Extent]) -> bool:
        """A transfer of ownership is the same barrier twice: first the release, and then the acquisition."""
        if not _changes_family(barrier) or max(barrier.families) >= _FIRST_FOREIGN_FAMILY:
            return False
        key = barrier.families, tuple(extents)
        self._released ^= {key}
        return key not in self._released
