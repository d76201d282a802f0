"""The accesses that a later one could still race with, by the memory that they touch."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from pm4.analysis.lint.dependencies import Extent, Use
from pm4.trace.model import Trace
from pm4.trace.record import IMAGES
from pm4.trace.work import Access, Region


def extent_of(trace: Trace, region: Region) -> Extent:
    if region.section is IMAGES:
        return Extent(("image", region.name), region.offset, region.offset + region.size)
    held = trace.buffers[region.name]
    start = held.allocation_offset + region.offset
    memory = ("memory", held.allocation) if held.allocation else ("buffer", region.name)
    return Extent(memory, start, start + held.extent(region.offset, region.size))


@dataclass(slots=True)
class _Span:
    """A stretch of memory that was accessed alike throughout: its last writes, and each kind of read since."""

    start: int
    end: int
    writes: dict[Hashable, Use] = field(default_factory=dict)
    reads: dict[Hashable, Use] = field(default_factory=dict)

    def within(self, start: int, end: int) -> "_Span":
        writes, reads = (
            {key: use.within(start, end) for key, use in uses.items()} for uses in (self.writes, self.reads)
        )
        return _Span(start, end, writes, reads)


_START, _END = attrgetter("start"), attrgetter("end")


class AccessHistory:
    """The earlier reads and writes of an object, against which a new access is tested for races."""

    def __init__(self) -> None:
        self._spans: dict[tuple[str, str], list[_Span]] = {}

    def _overlapping(self, extent: Extent) -> tuple[list[_Span], slice]:
        spans = self._spans.setdefault(extent.memory, [])
        first = bisect_right(spans, extent.start, key=_END)
        return spans, slice(first, bisect_left(spans, extent.end, first, key=_START))

    def split(self, extent: Extent) -> None:
        """Afterwards each access lies wholly inside the extent or wholly outside it."""
        spans = self._spans.get(extent.memory, [])
        for edge in (extent.start, extent.end):
            at = bisect_right(spans, edge, key=_END)
            if at < len(spans) and (span := spans[at]).start < edge:
                spans[at : at + 1] = span.within(span.start, edge), span.within(edge, span.end)

    def conflicts(self, extent: Extent, access: Access) -> Iterator[Use]:
        """The accesses that this one has to wait for."""
        spans, place = self._overlapping(extent)
        for span in spans[place]:
            for use in (*span.reads.values(), *span.writes.values()) if access.is_write else span.writes.values():
                if access.area is None or use.access.area is None or access.area.meets(use.access.area):
                    yield use

    def _tiling(self, extent: Extent) -> list[_Span]:
        """Spans that cover the extent exactly, with new ones in the gaps."""
        spans, place = self._overlapping(extent)
        if len(tiles := spans[place]) == 1 and (tiles[0].start, tiles[0].end) == (extent.start, extent.end):
            return tiles
        self.split(extent)
        spans, place = self._overlapping(extent)
        tiles, reached = [], extent.start
        for span in spans[place]:
            if reached < span.start:
                tiles.append(_Span(reached, span.start))
            tiles.append(span)
            reached = span.end
        if reached < extent.end:
            tiles.append(_Span(reached, extent.end))
        spans[place] = tiles
        return tiles

    def add(self, use: Use) -> None:
        """A write hides all that lies under it, and a read hides the reads of its own kind."""
        extent, access = use.extent, use.access
        if extent.start >= extent.end:
            return
        if access.is_write and access.area is None:
            self.split(extent)
            spans, place = self._overlapping(extent)
            spans[place] = [_Span(extent.start, extent.end, {None: use}, {})]
            return
        tiles = self._tiling(extent)
        for span in tiles:
            part = use if len(tiles) == 1 else use.within(span.start, span.end)
            if access.is_write:
                span.writes[access.area] = part
                span.reads = {key: read for key, read in span.reads.items() if read.access.area != access.area}
            else:
                span.reads[use.queue, access.stage, access.kind, access.area] = part

    def clear(self, extent: Extent) -> None:
        self.split(extent)
        spans, place = self._overlapping(extent)
        del spans[place]

    def keep(self, is_kept: Callable[[Use], bool]) -> list[Use]:
        """Forget all other accesses. Returns those that are left."""
        left: list[Use] = []
        for memory, spans in list(self._spans.items()):
            for span in spans:
                span.writes = {key: use for key, use in span.writes.items() if is_kept(use)}
                span.reads = {key: use for key, use in span.reads.items() if is_kept(use)}
                left += (*span.writes.values(), *span.reads.values())
            spans[:] = [span for span in spans if span.writes or span.reads]
            if not spans:
                del self._spans[memory]
        return left
