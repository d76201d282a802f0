"""`lint` on a trace: accesses that no barrier orders, barriers that order nothing, and idle lanes."""

from collections.abc import Hashable, Iterator

from pm4.analysis.lint.access_history import AccessHistory, Use, extent_of
from pm4.hardware.generations import Queue
from pm4.support.findings import CommandRef, Finding
from pm4.support.text import counted
from pm4.trace.bind_state import BindState, as_run
from pm4.trace.model import Trace
from pm4.trace.work import Dispatching, Ordering, Signalling, Unmodelled, Work
from pm4.vk.registry import STAGE

_HOST = STAGE("HOST")
_SMALLEST_WAVE = 32


class _Queue:
    def __init__(self, trace: Trace) -> None:
        self.history = AccessHistory(trace)
        self.barriers: list[CommandRef] = []
        self._spans: dict[int, int] = {}  # From one count of barriers to another, between accesses that conflict.
        self._first_work: int | None = None
        self._first_opaque: int | None = None

    def needs_barriers_since(self, count: int | None) -> None:
        if count is not None:
            self._spans[count] = len(self.barriers)

    def note_work(self, is_opaque: bool) -> None:
        """Work whose accesses are unknown may conflict with any other."""
        self.needs_barriers_since(self._first_work if is_opaque else self._first_opaque)
        self._first_work = len(self.barriers) if self._first_work is None else self._first_work
        if is_opaque and self._first_opaque is None:
            self._first_opaque = len(self.barriers)

    def needed(self) -> Iterator[CommandRef]:
        end = 0
        for count, barrier in enumerate(self.barriers):
            end = max(end, self._spans.get(count, 0))
            yield from [barrier] if count < end else []


def _is_opaque(work: Work, bound: BindState) -> bool:
    shaders = bound.compute.shaders.values() if isinstance(work, Dispatching) else ()
    return isinstance(work, Unmodelled) or any(
        each is None
        or each.uses_addresses
        or getattr(each, "code_object", None)
        or any("BUFFER" not in one.kind for one in each.resources)
        for each in shaders
    )


def _hazard(use: Use, earlier: Use, lack: str) -> Finding:
    verb, done = "writes" if use.access.is_write else "reads", "wrote" if earlier.access.is_write else "read"
    message = f"{verb} {use.access.region.name}, which {earlier.command} {done}, and {lack}"
    if earlier.submit != use.submit:
        message += "; a semaphore or a wait on the CPU between the two submits would do instead"
    return Finding(
        "warning" if earlier.submit == use.submit else "note", "missing-barrier", message, command=use.command
    )


def _idle_lanes(trace: Trace, name: str, ref: CommandRef) -> Iterator[Finding]:
    shader = trace.shader(name)
    if shader and (idle := -shader.work_items % _SMALLEST_WAVE):
        message = (
            f"groups of {counted(shader.work_items, 'work-item')} in {name}"
            f" leave at least {counted(idle, 'lane')} of a wave idle"
        )
        yield Finding("note", "idle-lanes", message, command=ref)


def find_hazards(trace: Trace) -> Iterator[Finding]:
    """A shader is taken to touch all of each range that it is given, so a hazard is likely but not certain."""
    queues = {queue: _Queue(trace) for queue in Queue}
    needed: set[CommandRef] = set()
    said: set[Hashable] = set()
    for submit, primary, ref, command, bound in as_run(trace):
        queue, uses = queues[trace.queue(primary)], []
        for work in command.work(trace):
            if isinstance(work, Ordering):
                queue.history.order(work)
                queue.barriers.append(ref)
                if work.has_images or any((each.src_stages | each.dst_stages) & _HOST for each in work.barriers):
                    needed.add(ref)
            elif isinstance(work, Signalling):
                queue.history.signal(work)
            else:
                queue.note_work(_is_opaque(work, bound))
                for each in work.accesses(bound):
                    uses.append(Use(ref, submit, len(queue.barriers), each, extent_of(trace, *each.region[:3])))
            if isinstance(work, Dispatching) and (pipeline := bound.compute.pipeline) and pipeline not in said:
                said.add(pipeline)
                yield from _idle_lanes(trace, pipeline, ref)
        for use in uses:
            for earlier in queue.history.conflicts(use):
                queue.needs_barriers_since(earlier.barriers)
                if (ref, use.access.region.name) not in said and (lack := earlier.lack(use.access)):
                    said.add((ref, use.access.region.name))
                    yield _hazard(use, earlier, lack)
        for use in sorted(uses, key=lambda each: not each.access.is_write):
            for forgotten in queue.history.add(use):
                queue.needs_barriers_since(forgotten.barriers)
    for queue in queues.values():
        needed.update(queue.needed())
    for ref in dict.fromkeys(ref for queue in queues.values() for ref in queue.barriers if ref not in needed):
        message = "orders only unrelated work: no command before it touches what one after it touches"
        yield Finding("note", "useless-barrier", message, command=ref)
