"""Which of a queue's barriers stand between two accesses that conflict."""

from collections.abc import Iterator

from pm4.support.findings import CommandRef


class BarrierUse:
    """Tracks which barriers some later access relied on."""

    def __init__(self) -> None:
        self.barriers: list[CommandRef] = []
        self._spans: dict[int, int] = {}  # From one count of barriers to another, between accesses that conflict.
        self._first_work: int | None = None
        self._first_opaque: int | None = None

    def add(self, barrier: CommandRef, is_needed: bool) -> None:
        self.barriers.append(barrier)
        if is_needed:
            self.needs_those_since(len(self.barriers) - 1)

    def needs_those_since(self, count: int | None) -> None:
        if count is not None:
            self._spans[count] = len(self.barriers)

    def note_work(self, is_opaque: bool) -> None:
        """Work whose accesses are unknown may conflict with any other."""
        self.needs_those_since(self._first_work if is_opaque else self._first_opaque)
        if self._first_work is None:
            self._first_work = len(self.barriers)
        if is_opaque and self._first_opaque is None:
            self._first_opaque = len(self.barriers)

    def needed(self) -> Iterator[CommandRef]:
        end = 0
        for count, barrier in enumerate(self.barriers):
            end = max(end, self._spans.get(count, 0))
            if count < end:
                yield barrier
