"""The order in which submits run, and which of them the host knows to have finished."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import NamedTuple

from pm4.trace.model import Trace
from pm4.trace.submits import HostCall, SemaphoreUse, Submit

Progress = Counter[str]  # For each queue, how many of its submits have finished.


class Batch(NamedTuple):
    """A submit that is ready to run. `waits` and `signals` have a name for each signal operation, with the stages."""

    submit: Submit
    queue: str
    number: int  # Counted on its queue, from 1.
    waits: list[tuple[Hashable, int]]
    signals: list[tuple[Hashable, int]]


class _Signalled(NamedTuple):
    """One signal of a semaphore, with the work that it follows."""

    value: int
    name: Hashable
    after: Progress


def queue_of(trace: Trace, submit: Submit) -> str:
    if submit.queue or not submit.command_buffers:
        return submit.queue
    return trace.queue(submit.command_buffers[0]).value


class Timeline:
    """Orders submits and the host's calls by their semaphores and fences."""

    def __init__(self) -> None:
        self.finished = Progress()
        self._known: dict[str, Progress] = {}  # What has finished once each queue has.
        self._fences: dict[str, Progress] = {}
        self._semaphores: dict[str, list[_Signalled]] = {}

    def batches(self, trace: Trace) -> Iterator[Batch]:
        """The submits in an order in which they can run. One may wait for a value that a later one signals."""
        held: list[Submit] = []
        for submit in trace.submits:
            for call in submit.before:
                if call.cmd == "vkSignalSemaphore":
                    self._signal(call.semaphores, Progress())
                yield from self._release(trace, held)
                self._wait_on_host(call)
            held.append(submit)
            yield from self._release(trace, held)
        while held:  # What these wait for is an initial value, or comes from outside the trace.
            yield self._run(trace, held.pop(0))
            yield from self._release(trace, held)

    def _release(self, trace: Trace, held: list[Submit]) -> Iterator[Batch]:
        while (place := self._first_ready(trace, held)) is not None:
            yield self._run(trace, held.pop(place))

    def _first_ready(self, trace: Trace, held: list[Submit]) -> int | None:
        blocked = set()
        for place, submit in enumerate(held):
            queue = queue_of(trace, submit)
            if queue not in blocked and not any(
                self._is_signalled_later(trace, use) for use in submit.wait_semaphore_infos
            ):
                return place
            blocked.add(queue)
        return None

    def _is_signalled_later(self, trace: Trace, wait: SemaphoreUse) -> bool:
        if not wait.value or self._signal_for(wait):
            return False
        signals = (
            signal
            for submit in trace.submits
            for signal in chain(
                submit.signal_semaphore_infos,
                *(call.semaphores for call in submit.before if call.cmd == "vkSignalSemaphore"),
            )
        )
        return any(signal.semaphore == wait.semaphore and signal.value >= wait.value for signal in signals)

    def _signal_for(self, wait: SemaphoreUse) -> _Signalled | None:
        """The signal that ends a wait: the first to reach its value, or the last of a binary semaphore."""
        signals = self._semaphores.get(wait.semaphore, [])
        place = bisect_left(signals, wait.value, key=lambda signal: signal.value)
        if place == len(signals) or (signals[place].value and not wait.value):
            return None
        return signals[place]

    def _signal(self, uses: list[SemaphoreUse], after: Progress) -> list[tuple[Hashable, int]]:
        named: list[tuple[Hashable, int]] = []
        for use in uses:
            name = use.semaphore, use.value, after.total()
            signals = self._semaphores.setdefault(use.semaphore, [])
            if not use.value:
                signals.clear()
            insort(signals, _Signalled(use.value, name, after), key=lambda signal: signal.value)
            named.append((name, use.stage_mask))
        return named

    def _run(self, trace: Trace, submit: Submit) -> Batch:
        queue, waits = queue_of(trace, submit), list[tuple[Hashable, int]]()
        known = self._known[queue] = self._known.get(queue, Progress()) + Progress([queue])
        for use in submit.wait_semaphore_infos:
            if signal := self._signal_for(use):
                known |= signal.after
                waits.append((signal.name, use.stage_mask))
        if submit.fence:
            self._fences[submit.fence] = known
        return Batch(submit, queue, known[queue], waits, self._signal(submit.signal_semaphore_infos, known))

    def _wait_on_host(self, call: HostCall) -> None:
        awaited = [self._fences.pop(fence, None) for fence in call.fences]
        if call.cmd == "vkDeviceWaitIdle":
            awaited += self._known.values()
        elif call.cmd == "vkQueueWaitIdle":
            awaited += [self._known.get(call.queue)] if call.queue else self._known.values()
        elif call.cmd == "vkWaitSemaphores":
            awaited += (signal.after for signal in map(self._signal_for, call.semaphores) if signal)
        for progress in filter(None, awaited):
            self.finished = self.finished | progress
