"""Finding each recorded command buffer in the IBs that were submitted, by the checksums of its chunks.

This is the proof that the layer found the driver's stream: a command buffer is placed whole, or not at all.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pm4.dumps.capture.records import Chunk, Commands, Placed
from pm4.stream.generated import is_chain
from pm4.support import dwords

_CHAIN_DWORDS = 4  # The end of a command buffer, which its checksum leaves out.
_PADDING_DWORDS = 8
_BEFORE_A_COPY = 512  # The most dwords that vkCmdExecuteCommands writes before it copies a secondary in.


class Recording(NamedTuple):
    """`secondaries` has what each vkCmdExecuteCommands calls, by the number of that call."""

    record: Commands
    secondaries: dict[int, list["Recording"]]


class SubmittedIb:
    """An IB of one submission. `claimed` is how much of it the primaries that were found in it take up."""

    def __init__(self, data: bytes, depth: int) -> None:
        self._data, self.depth, self.size = memoryview(data), depth, len(data) // 4
        self.claimed = 0
        self.placed: list[Placed] = []

    @property
    def ends_in_chain(self) -> bool:
        last = dwords.unpack(bytes(self._data[-4 * _CHAIN_DWORDS :]))
        return is_chain(last)

    def holds(self, chunk: Chunk, start: int) -> bool:
        return (
            start + chunk.dwords <= self.size
            and zlib.crc32(self._data[4 * start : 4 * (start + chunk.dwords)]) == chunk.crc
        )


_Found = list[tuple[SubmittedIb, Placed]]


def _start_in(ib: SubmittedIb, chunk: Chunk, is_last: bool) -> int | None:
    """Where RADV does not chain command buffers, it copies them into one IB, each after the last one's padding."""
    starts = range(ib.claimed - _CHAIN_DWORDS, ib.claimed + _PADDING_DWORDS) if ib.claimed else (0,)
    is_tiny = (
        is_last and chunk.dwords <= _PADDING_DWORDS and ib.size > 2 * _PADDING_DWORDS and not ib.claimed
    )  # Too little to tell by.
    return None if is_tiny else next((start for start in starts if start >= 0 and ib.holds(chunk, start)), None)


def _find_stream(record: Commands, number: int, ibs: Sequence[SubmittedIb]) -> _Found | None:
    found: _Found = []
    left, is_chained = iter(ibs), any(ib.ends_in_chain for ib in ibs)
    for index, chunk in enumerate(record.streams[number].chunks):
        passed, is_last = [], index + 1 == len(record.streams[number].chunks)
        for ib in left:
            # Where the first call that writes anything ends its chunk, the checksum is of nothing and fits any IB.
            may_go_on = is_last or chunk.dwords or ib.ends_in_chain or not is_chained
            if may_go_on and (start := _start_in(ib, chunk, is_last)) is not None:
                break
            passed.append(ib)
        else:
            return None
        here = Placed(record.name, stream=number, chunk=index, start=start)
        if index:  # A long call may fill whole chunks, in which no call ends.
            found += [
                (between, replace(here, start=0, is_within_a_call=True)) for between in passed if not between.placed
            ]
        found.append(
            (
                ib,
                replace(here, dwords=chunk.ends[-1])
                if is_last and chunk.ends and start + chunk.ends[-1] < ib.size
                else here,
            )
        )
    return found


def _find_copy(
    secondary: Commands, call: int, caller: Commands, of_caller: _Found, after: dict[SubmittedIb, int]
) -> _Found | None:
    """A queue that cannot call IBs gets the secondary's dwords within those of its caller's call."""
    found: _Found = []
    for index, chunk in enumerate(secondary.streams[0].chunks):
        for ib, span in _spans_of_call(call, caller, of_caller):
            first = max(span.start, after.get(ib, 0))
            starts = range(first, min(span.stop, first + _BEFORE_A_COPY))
            if (start := next((start for start in starts if ib.holds(chunk, start)), None)) is not None:
                found.append(
                    (
                        ib,
                        Placed(secondary.name, chunk=index, start=start, dwords=min(chunk.ends[-1], span.stop - start)),
                    )
                )
                after[ib] = start + chunk.dwords
                break
        else:
            return None
    return found


def _spans_of_call(call: int, caller: Commands, of_caller: _Found) -> Iterator[tuple[SubmittedIb, range]]:
    chunks = caller.streams[0].chunks
    for ib, placed in of_caller:
        ends = () if placed.is_within_a_call else chunks[placed.chunk].ends
        bounds = [placed.start, *(placed.start + end for end in ends), ib.size]
        index = call - sum(len(chunk.ends) for chunk in chunks[: placed.chunk])
        if placed.stream == 0 and 0 <= index <= len(ends):
            yield ib, range(bounds[index], bounds[index + 1])


def _place_secondaries(caller: Recording, of_caller: _Found, ibs: Sequence[SubmittedIb], done: set[str]) -> bool:
    after: dict[SubmittedIb, int] = {}
    is_whole = True
    for call, secondaries in caller.secondaries.items():
        for secondary in secondaries:
            record = secondary.record
            if record.name in done:
                continue
            found = (
                _find_stream(record, 0, [ib for ib in ibs if ib.depth and not ib.placed]) if record.streams else None
            )
            if found:
                done.add(record.name)
            elif record.streams:
                found = _find_copy(record, call, caller.record, of_caller, after)
            for ib, placed in found or ():
                ib.placed.append(placed)
            is_whole &= bool(found) and _place_secondaries(secondary, found or [], ibs, done)
    return is_whole


class Placement:
    """Places command buffers in the IBs of one submission."""

    def __init__(self, ibs: Sequence[SubmittedIb]) -> None:
        self._ibs = ibs
        self._called: set[str] = set()  # An IB that is called or chained to twice is recorded once.
        self.lacks_secondaries = False

    def place(self, primary: Recording, submit: int) -> bool:
        """Whether the submission holds this command buffer. If so, its IBs now say where."""
        record = primary.record
        found: _Found = []
        for number in range(len(record.streams)):
            taken = {ib for ib, _ in found}
            free = [ib for ib in self._ibs if not ib.depth and ib.claimed < ib.size and ib not in taken]
            of_stream = _find_stream(record, number, free)
            if of_stream is None and number == 0:
                return record.name in self._called
            found += of_stream or []
        for ib, placed in found:
            ib.claimed = ib.size if placed.dwords is None else placed.start + placed.dwords
            ib.placed.append(replace(placed, submit=submit))
        self.lacks_secondaries |= not _place_secondaries(primary, found, self._ibs, self._called)
        self._called.add(record.name)
        return bool(found)
