"""Choosing among pieces of a dump's work that would each do for one demand. Alignment has taken the first."""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from pm4.analysis.check.address_book import AddressBook
from pm4.analysis.check.expected import ExpectedMetaOp, TransferDemand, WorkDemand
from pm4.analysis.check.verdict import Verdict
from pm4.execution.effects import ObservedWork

_REACH = 64

Pair = tuple[int | None, range]  # A demand's number, or None for spare work, and the numbers of the work.


class Rivals:
    """It changes `pairs` in place. `agreement` is the verdict on a demand and some work, if that has no problems."""

    def __init__(
        self, pairs: list[Pair], demands: Sequence[WorkDemand], agreement: Callable[[int, int], Verdict | None]
    ) -> None:
        self._pairs, self._demands, self._agreement = pairs, demands, agreement

    def _taken_by(self, kind: type) -> Iterator[tuple[int, int, int]]:
        """For demands that have one piece of work: the pair's place, the demand's number and the work's."""
        for place, (demand, works) in enumerate(self._pairs):
            if demand is not None and len(works) == 1 and isinstance(self._demands[demand], kind):
                yield place, demand, works.start

    def _after(self, place: int, demand: int) -> Iterator[tuple[int, int, Verdict]]:
        for spare, (_, works) in takewhile(
            lambda each: each[1][0] is None, enumerate(self._pairs[place + 1 : place + _REACH], place + 1)
        ):
            if (verdict := self._agreement(demand, works.start)) and verdict.taken == 1:
                yield spare, works.start, verdict

    def _move(self, place: int, spare: int) -> None:
        (demand, works), (_, others) = self._pairs[place], self._pairs[spare]
        self._pairs[place], self._pairs[spare] = (None, works), (demand, others)

    def prefer_synchronised(self, positions: Sequence[int]) -> None:
        """The driver may do a command in several like pieces, and the last of those can pass for the next command.

        Where spare work after a wait would do as well, that is the next command's. `positions` counts the waits too.
        """
        for place, demand, work in self._taken_by(ExpectedMetaOp):
            if work and positions[work] == positions[work - 1] + 1:
                for spare, other, _ in self._after(place, demand):
                    if positions[other] - positions[work] > other - work:
                        self._move(place, spare)
                        break

    def prefer_placed(self, works: Sequence[ObservedWork], book: AddressBook) -> None:
        """A fill of an image's metadata can look just like one of a buffer or a query pool. Addresses tell which is."""
        open_ones = {
            place: (self._agreement(demand, work), rivals)
            for place, demand, work in self._taken_by(TransferDemand)
            if (rivals := list(self._after(place, demand)))
        }
        for place, (demand, taken) in enumerate(self._pairs if open_ones else ()):
            if demand is not None and taken and place not in open_ones:
                for seen in (self._agreement(demand, taken.start) or Verdict()).addresses:
                    book.sight(seen, works[taken.start].packet)
        for place, (first, rivals) in open_ones.items():
            fitting = [spare for spare, _, verdict in rivals if not any(map(book.contradicts, verdict.addresses))]
            if fitting and (first is None or any(map(book.contradicts, first.addresses))):
                self._move(place, fitting[0])
