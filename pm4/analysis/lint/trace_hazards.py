"""`lint` on a trace: accesses that no barrier orders, barriers that order nothing, and idle lanes."""

from collections.abc import Hashable, Iterator

from pm4.analysis.lint.access_history import AccessHistory, Use, extent_of
from pm4.hardware.generations import Queue
from pm4.support.findings import CommandRef, Finding
from pm4.support.text import counted
from pm4.trace.model import Trace, as_run
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Attaching, Counting, Dispatching, Drawing, Ordering, Signalling, Unmodelled, Work
from pm4.vk.registry import STAGE

_HOST = STAGE("HOST")
_SMALLEST_WAVE = 32
_FOLLOWED = {f"{use}_{kind}" for use in ("STORAGE", "UNIFORM") for kind in ("BUFFER", "TEXEL_BUFFER")} | {
    "STORAGE_IMAGE",
    "SAMPLED_IMAGE",
    "COMBINED_IMAGE_SAMPLER",
    "SAMPLER",
}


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
    point = bound.compute if isinstance(work, Dispatching) else bound.graphics if isinstance(work, Drawing) else None
    return isinstance(work, Unmodelled | Counting) or (
        point is not None
        and (
            point.pipeline is None
            or any(
                each is None
                or each.uses_addresses
                or getattr(each, "code_object", None)
                or any(one.kind not in _FOLLOWED for one in each.resources)
                for each in point.shaders.values()
            )
        )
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


def _order(queue: _Queue, work: Ordering, ref: CommandRef, needed: set[CommandRef]) -> None:
    queue.history.order(work)
    queue.barriers.append(ref)
    if any(each.change or each.is_of_pass or (each.src_stages | each.dst_stages) & _HOST for each in work.barriers):
        needed.add(ref)


def _hazards(queue: _Queue, uses: list[Use], said: set[Hashable]) -> Iterator[Finding]:
    for use in uses:
        for earlier in queue.history.conflicts(use):
            queue.needs_barriers_since(earlier.barriers)
            # What one command does, such as the regions of a copy, is the driver's to order.
            is_same_run = (earlier.command, earlier.run) == (use.command, use.run)
            if (
                not is_same_run
                and (use.command, use.access.region.name) not in said
                and (lack := earlier.lack(use.access))
            ):
                said.add((use.command, use.access.region.name))
                yield _hazard(use, earlier, lack)


def find_hazards(trace: Trace) -> Iterator[Finding]:
    """A shader is taken to touch all of each range that it is given, so a hazard is likely but not certain."""
    queues = {queue: _Queue(trace) for queue in Queue}
    needed: set[CommandRef] = set()
    said: set[Hashable] = set()
    for run, (submit, primary, ref, command, bound) in enumerate(as_run(trace)):
        queue = queues[trace.queue(primary)]
        for work in command.parts_of_work(bound):
            if isinstance(work, Ordering):
                _order(queue, work, ref, needed)
            elif isinstance(work, Signalling):
                queue.history.signal(work)
            else:
                queue.note_work(_is_opaque(work, bound))
                uses = [
                    Use(ref, run, submit, len(queue.barriers), each, extent_of(trace, each.region))
                    for each in work.accesses(bound)
                ]
                yield from () if isinstance(work, Attaching) and work.is_end else _hazards(queue, uses, said)
                for use in sorted(uses, key=lambda each: not each.access.is_write):
                    for forgotten in queue.history.add(use):
                        queue.needs_barriers_since(forgotten.barriers)
            if isinstance(work, Dispatching) and (pipeline := bound.compute.pipeline) and pipeline not in said:
                said.add(pipeline)
                yield from _idle_lanes(trace, pipeline, ref)
    for queue in queues.values():
        needed.update(queue.needed())
    for ref in dict.fromkeys(ref for queue in queues.values() for ref in queue.barriers if ref not in needed):
        message = "orders only unrelated work: no command before it touches what one after it touches"
        yield Finding("note", "useless-barrier", message, command=ref)
