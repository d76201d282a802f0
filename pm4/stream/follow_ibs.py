"""Going through a dump's buffers in the order that calls and chains give them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from pm4.hardware.generations import Queue
from pm4.packets.packet import Packet
from pm4.stream.calls import call_at
from pm4.stream.dump import DumpBuffer
from pm4.stream.generated import executes_generated, way_back
from pm4.stream.packet_runs import Framed, Run
from pm4.support import limits
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.errors import LimitError
from pm4.support.findings import Finding, Severity

_CALL_COST = 256  # Following a call takes about as long as reading this many dwords.


class Enter(NamedTuple):
    """The packets that follow are this buffer's. `caller` is the packet that led here."""

    buffer: DumpBuffer
    caller: Packet | None


class Return(NamedTuple):
    """A call is over, and its caller's buffer goes on."""

    buffer: DumpBuffer


class Mark(NamedTuple):
    """A ring's pointer or a label from the file. It belongs before the packet that follows."""

    text: str


StreamEvent = Enter | Return | Mark | Run | Finding


class Span(NamedTuple):
    """Packets `start` up to `end` of a buffer."""

    framed: Framed
    start: int
    end: int


class AddressMap:
    """Finds the buffer that holds an address."""

    def __init__(self, buffers: list[DumpBuffer]) -> None:
        self._groups: dict[int | None, list[tuple[int, int, DumpBuffer]]] = {}
        for order, buffer in enumerate(buffers):
            if buffer.address is not None and buffer.size:
                entry = (buffer.address & ADDRESS_MASK, -order, buffer)
                self._groups.setdefault(buffer.submission, []).append(entry)
        for group in self._groups.values():
            group.sort(key=lambda entry: entry[:2])

    def find(self, address: int, vmid: int | None, submission: int | None) -> tuple[DumpBuffer, int] | None:
        """The buffer that holds an address, and the index of the dword there."""
        address &= ADDRESS_MASK
        for key in dict.fromkeys((submission, None)):
            group = self._groups.get(key, [])
            after = bisect_right(group, address, key=lambda entry: entry[0])
            # Only buffers of different VMIDs overlap, and there are 16 of those.
            for start, _, buffer in reversed(group[max(after - 16, 0) : after]):
                if address < start + 4 * buffer.size and (not vmid or buffer.vmid in (None, vmid)):
                    return buffer, (address - start) // 4
        return None


class IbFollower:
    """Walks a stream as the GPU would, into each IB that is called or chained."""

    def __init__(
        self, buffers: list[DumpBuffer], framed: Callable[..., Framed], *, pending: bool, as_run: bool
    ) -> None:
        self._buffers = buffers
        self._framed = framed
        self._pending = pending
        self._as_run = as_run
        self._addresses = AddressMap(buffers)
        self._seen: dict[DumpBuffer, bytearray] = {}
        self._marks: dict[DumpBuffer, tuple[list[int], dict[int, list[Mark]]]] = {}
        self._on_path: set[tuple[DumpBuffer, int]] = set()
        self._repeated = 0

    def __iter__(self) -> Iterator[StreamEvent]:
        rings = [buffer for buffer in self._buffers if buffer.ring]
        if self._pending and not rings:
            yield Finding("note", "no-ring", "the dump has no ring with pointers, so all of it is shown")
        for buffer in rings:
            framed = self._framed(buffer)
            yield Enter(buffer, None)
            for start, end in _pending_spans(framed) if self._pending else [(0, len(framed))]:
                yield from self._run(Span(framed, start, end), None, 0)
        if not (self._pending and rings):
            for buffer in self._buffers:
                if not buffer.ring:
                    yield from self._rest_of(self._framed(buffer))

    def _seen_in(self, framed: Framed) -> bytearray:
        if framed.buffer not in self._seen:
            self._seen[framed.buffer] = bytearray(len(framed))
        return self._seen[framed.buffer]

    def _unseen(self, framed: Framed, start: int, end: int) -> Iterator[Span]:
        seen = self._seen_in(framed)
        while (start := seen.find(0, start, end)) >= 0:
            stop = seen.find(1, start, end)
            stop = end if stop < 0 else stop
            yield Span(framed, start, stop)
            start = stop

    def _rest_of(self, framed: Framed) -> Iterator[StreamEvent]:
        """What no call has reached."""
        if not len(framed):
            yield Enter(framed.buffer, None)
        for span in self._unseen(framed, 0, len(framed)):
            yield Enter(framed.buffer, None)
            yield from self._run(span, framed.buffer.vmid, 0)

    def _run(self, span: Span, vmid: int | None, depth: int) -> Iterator[StreamEvent]:
        """A span and all that it chains to. Chains can be any length, so they loop where calls recurse."""
        if depth > limits.IB_DEPTH:
            raise LimitError(f"{span.framed.buffer.name}: calls nest deeper than the limit of {limits.IB_DEPTH} IBs")
        path = []
        following: tuple[Span, Packet] | None = None
        while True:
            path.append((span.framed.buffer, span.start))
            self._on_path.add(path[-1])
            following = yield from self._until_chain(span, vmid, depth)
            if following is None:
                break
            span, caller = following
            yield Enter(span.framed.buffer, caller)
        self._on_path.difference_update(path)

    def _until_chain(
        self, span: Span, vmid: int | None, depth: int
    ) -> Generator[StreamEvent, None, tuple[Span, Packet] | None]:
        framed, at, end = span
        calls = framed.calls[bisect_left(framed.calls, at) : bisect_left(framed.calls, end)]
        for number in _live_calls(framed, calls) if framed.buffer.ring else calls:
            yield from self._emit(Span(framed, at, number + 1))
            at = number + 1
            caller = framed.packet(number)
            yield from _validity(caller, framed)
            back = way_back(framed, number) if caller.number("chain") else None
            if back or (not caller.number("chain") and executes_generated(call_at(framed.buffer.calls, caller.offset))):
                self._leave_unread(caller, framed.buffer)
                yield Mark("the GPU writes the packets that this calls, so they are not in the dump")
                if back is None:
                    continue
                caller = back
                yield from _validity(back, framed)
                yield from self._way_back_problems(back, framed.buffer)
            callee_vmid = caller.number("vmid") or vmid
            callee = yield from self._callee(caller, framed.buffer, callee_vmid)
            if callee is None:
                continue
            if caller.number("chain") and not framed.buffer.ring:
                if self._as_run:
                    self._seen_in(framed)[at:end] = b"\1" * (end - at)
                return callee, caller
            yield Enter(callee.framed.buffer, caller)
            yield from self._run(callee, callee_vmid, depth + 1)
            yield Return(framed.buffer)
        yield from self._emit(Span(framed, at, end))
        return None

    def _way_back_problems(self, jump: Packet, buffer: DumpBuffer) -> Iterator[Finding]:
        """A capture that knows the calls has all of each command buffer."""
        found = self._addresses.find(jump.number("address"), None, buffer.submission)
        if buffer.calls and (found is None or found[1] or found[0].size != jump.number("ib_size")):
            message = "the jump back from the generated packets does not lead to the whole rest of the command buffer"
            yield Finding("error", "ib-mismatch", message, jump.buffer, jump.offset)

    def _leave_unread(self, caller: Packet, buffer: DumpBuffer) -> None:
        if found := self._addresses.find(caller.number("address"), None, buffer.submission):
            seen = self._seen_in(self._framed(found[0], buffer))
            seen[:] = b"\1" * len(seen)

    def _callee(
        self, caller: Packet, buffer: DumpBuffer, vmid: int | None
    ) -> Generator[StreamEvent, None, Span | None]:
        size = caller.number("ib_size")
        found = self._addresses.find(caller.number("address"), vmid, buffer.submission) if size else None
        if found is None:
            return None
        target, index = found
        framed = self._framed(target, buffer)
        span = Span(framed, framed.number_at(index), framed.number_at(min(index + size, target.size) - 1) + 1)
        place = (caller.buffer, caller.offset)
        if (target, span.start) in self._on_path:
            message = f"{caller.name} leads back to {target.name}, which is still running: the GPU would loop"
            yield Finding("error", "ib-cycle", message, *place)
            return None
        if framed.start(span.start) != index:
            yield Finding("warning", "ib-mismatch", f"{caller.name} points inside a packet of {target.name}", *place)
        elif index + size > target.size:
            message = f"{caller.name} asks for {size} dwords, and {target.name} holds {target.size - index} of them"
            yield Finding("warning", "ib-mismatch", message, *place)
        if not self._as_run and self._seen_in(framed).find(0, span.start, span.end) < 0:
            yield Mark(f"runs {target.name} again")
            return None
        return span

    def _emit(self, span: Span) -> Iterator[StreamEvent]:
        framed, start, end = span
        seen = self._seen_in(framed)
        if not self._as_run:
            for part in list(self._unseen(framed, start, end)):
                yield from self._marked(part)
        elif start < end:
            if seen[start]:
                self._repeated += framed.start(end) - framed.start(start) + _CALL_COST
            if self._repeated > limits.REPEATED_DWORDS:
                raise LimitError(
                    f"{framed.buffer.name}: repeated calls expand past the limit of {limits.REPEATED_DWORDS:,} dwords"
                )
            yield from self._marked(span)
        seen[start:end] = b"\1" * (end - start)

    def _marked(self, span: Span) -> Iterator[StreamEvent]:
        framed, start, end = span
        if framed.buffer not in self._marks:
            found = _marks_of(framed)
            self._marks[framed.buffer] = sorted(found), found
        numbers, marks = self._marks[framed.buffer]
        is_last = end == len(framed)
        for number in numbers[bisect_left(numbers, start) : bisect_left(numbers, end + is_last)]:
            yield from framed.read(start, number)
            yield from marks[number]
            start = number
        yield from framed.read(start, end)


def _validity(caller: Packet, framed: Framed) -> Iterator[Finding]:
    if (caller.layout.target.is_mec or caller.name == "PM4_IB") and not caller.number("valid"):
        message = f"{caller.name} lacks the VALID bit, so a compute queue never runs it"
        severity: Severity = "warning" if framed.codec.any_queue else "error"
        yield Finding(severity, "ib-not-valid", message, caller.buffer, caller.offset)


def _marks_of(framed: Framed) -> dict[int, list[Mark]]:
    buffer, ring = framed.buffer, framed.buffer.ring
    places = [(buffer.index(offset), text) for offset, text in buffer.labels.items()]
    if ring and ring.rptr is not None and not ring.is_idle:
        index = buffer.index(ring.rptr)
        inside = 0 <= index < buffer.size and framed.start(framed.number_at(index)) != index
        reader = "engine" if framed.codec.target.queue is Queue.SDMA else "command processor"
        where = ", inside the next packet" if inside else ""
        places.append((index, f"rptr {ring.rptr}{where}: the {reader} has fetched up to here"))
    if ring and ring.wptr is not None:
        index = buffer.index(ring.wptr)
        text = (
            f"rptr = wptr {ring.wptr}: idle, all is history"
            if ring.is_idle
            else f"wptr {ring.wptr}: the newest packet ends here"
        )
        places.append((buffer.size if index == 0 and buffer.size == ring.size else index, text))
    marks: dict[int, list[Mark]] = {}
    for index, text in places:
        if 0 <= index <= buffer.size:
            marks.setdefault(framed.number_at(index), []).append(Mark(text))
    return marks


def is_pending(framed: Framed, number: int) -> bool:
    """Whether any dword of a ring's packet is still to be fetched."""
    buffer = framed.buffer
    assert buffer.ring is not None
    ends = (framed.start(number), framed.start(number + 1) - 1)
    return any(buffer.ring.is_pending(buffer.offset(index)) for index in ends)


def _pending_spans(framed: Framed) -> Iterator[tuple[int, int]]:
    start = None
    for number in range(len(framed) + 1):
        inside = number < len(framed) and is_pending(framed, number)
        if inside and start is None:
            start = number
        elif not inside and start is not None:
            yield start, number
            start = None


def _live_calls(framed: Framed, calls: list[int]) -> list[int]:
    """Memory is reused, so of the calls that a ring's history holds for an address only the last can be right."""
    targets = {number: framed.packet(number) for number in calls}
    last = {(call.number("address"), call.number("vmid")): number for number, call in targets.items()}
    newest = set(last.values())
    return [number for number in calls if number in newest or is_pending(framed, number)]
