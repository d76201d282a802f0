"""A decoded stream as text."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from pm4.execution.pointers import Pointee, with_pointees
from pm4.packets.packet import Packet
from pm4.packets.sdma.engine import SDMA_FILLERS
from pm4.packets.type3 import header
from pm4.render.packet_text import MARGIN, PacketText, format_run
from pm4.render.pointees import PointeeWriter
from pm4.render.style import Paint, finding_line, preface
from pm4.stream.dump import DumpBuffer
from pm4.stream.follow_ibs import Enter, Mark, Return, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.text import counted, printable

FILLERS = frozenset(dwords.pack([filler]) for filler in (header.NOP_FILLER, header.TYPE2_FILLER, *SDMA_FILLERS))


def about(stream: Stream) -> str:
    return ", ".join(filter(None, [f"read as {stream.dump.format}", stream.dump.driver]))


def buffer_title(stream: Stream, buffer: DumpBuffer, caller: Packet | None) -> str:
    parts = [f"{stream.queue_of(buffer)} {'ring' if buffer.ring else 'IB'}", counted(buffer.size, "dword")]
    if buffer.address is not None:
        parts.append(f"at {buffer.address:#x}")
    if buffer.vmid is not None:
        parts.append(f"VMID {buffer.vmid}")
    if buffer.ring:
        parts += [
            f"{name} {value}" for name, value in zip(("rptr", "wptr"), buffer.ring, strict=False) if value is not None
        ]
    if caller:
        parts.append(f"{'chained' if caller.number('chain') else 'called'} from {caller.place}")
    return f"{buffer.name}: {', '.join(parts)}"


def padding_line(paint: Paint, packet: Packet, count: int) -> str:
    return f"{packet.offset:6}  {packet.dwords[0]:08x}  {paint('dim', f'{packet.name} x {count} (padding)')}\n"


class _Runs:
    """Padding is held back until something else comes, since one stretch of it may span several runs."""

    def __init__(self, paint: Paint, all_fields: bool) -> None:
        self._paint = paint
        self._texts = PacketText(paint, all_fields).spelling
        self._filler: Packet | None = None
        self._count = 0

    def flush(self) -> str:
        line = padding_line(self._paint, self._filler, self._count) if self._filler else ""
        self._filler, self._count = None, 0
        return line

    def text(self, run: Run) -> Iterator[str]:
        start = 0
        groups = [(False, run.datas)] if FILLERS.isdisjoint(run.datas) else groupby(run.datas, FILLERS.__contains__)
        for is_filler, group in groups:
            part = run.part(start, start := start + len(list(group)))
            if is_filler and part.layouts[0].name in ("NOP", "TYPE2") and len(set(part.datas)) == 1:
                if self._filler and self._filler.data != part.datas[0]:
                    yield self.flush()
                self._filler = self._filler or next(part.packets())
                self._count += len(part.datas)
            else:
                yield self.flush() + format_run("%6d%s", part, self._texts)


def stream_text(paint: Paint, stream: Stream, events: Iterable[StreamEvent], all_fields: bool = False) -> Iterator[str]:
    yield from preface(paint, stream.gpu, about(stream), stream.assumptions)
    runs = _Runs(paint, all_fields)
    pointees, latest_call = PointeeWriter(stream), None
    for event in with_pointees(stream, events):
        if isinstance(event, Run):
            for call, part in stream.by_call(event):
                if call and call != latest_call:
                    yield f"{runs.flush()}{paint('bold', printable(str(call)))}\n"
                latest_call = call
                yield from runs.text(part)
            continue
        yield runs.flush()
        if isinstance(event, Enter):
            yield f"\n{paint('bold', buffer_title(stream, *event))}\n"
        elif isinstance(event, Return):
            yield f"\n{paint('bold', f'back in {event.buffer.name}')}\n"
        elif isinstance(event, Pointee):
            yield pointees.text(paint, event, MARGIN)
        elif isinstance(event, Mark):
            yield f"{MARGIN}{paint('good', f'--> {event.text}')}\n"
        else:
            yield finding_line(paint, event, "" if event.offset is None else MARGIN)
    yield runs.flush()
