"""`hang`: where the GPU stopped, and on what. Each statement says whether the dump shows it or it is inferred."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pm4.analysis import position
from pm4.analysis.inputs import Input, as_stream
from pm4.analysis.launches import DispatchState, describe, dispatch_state
from pm4.analysis.position import Submission
from pm4.analysis.waits import MEMORY_WRITERS, WAITS, Memory, wait_of
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.packets.codec import EMPTY, UNDECODABLE
from pm4.packets.packet import Packet
from pm4.stream.dump import Buffer, HangRecord
from pm4.stream.framed import Run
from pm4.stream.state import Launch, run_state
from pm4.stream.stream import Stream
from pm4.stream.walk import AddressMap, Event
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import Finding

_NEIGHBOURS = 3
_NEAR_BYTES = 1 << 20
_PAGE = 4096
_LISTED = 4
_HERE = Finding("note", "here", "")  # A marker that passes through `run_state`.


class Statement(NamedTuple):
    topic: str
    text: str
    is_inferred: bool = False


@dataclass
class Diagnosis:
    """`statements` tell it all in words; the other fields hold the same for programs."""

    gpu: Gpu
    assumptions: list[str]
    process: str | None = None
    ring: str | None = None
    fault_address: int | None = None
    pending: list[Submission] = field(default_factory=list)
    running_ib: int | None = None
    stopped_at: Packet | None = None
    neighbours: list[Packet] = field(default_factory=list)
    first_unreached_trace_point: int | None = None
    commands: list[str] = field(default_factory=list)
    last_launch: Packet | None = None
    dispatch: DispatchState | None = None
    near_fault: list[Packet] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def _call_words(call: Packet) -> str:
    return f"{call.number('address'):#x} ({call.number('ib_size')} dwords, VMID {call.number('vmid')})"


class _Doctor:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._record = record = stream.dump.hang or HangRecord()
        self._buffers = {buffer.name: buffer for buffer in stream.dump.buffers}
        self._addresses = AddressMap(stream.dump.buffers)
        assumptions = [each for each in stream.assumptions if "--gpu" in each]
        self.result = Diagnosis(stream.gpu, assumptions, record.process, record.ring, record.fault_address)
        self._suspect_call: Packet | None = None
        self._examined_to: Packet | None = None  # The stream is run up to and including this packet.
        self._looks_ahead = False
        self._is_blind = False  # The dump lacks the running IB, so the launches in it say nothing.

    def _say(self, topic: str, text: str, is_inferred: bool = False) -> None:
        self.result.statements.append(Statement(topic, text, is_inferred))

    def examine(self) -> None:
        record = self._record
        self._say("GPU", str(self._stream.gpu), self._stream.is_gpu_assumed)
        if record.process:
            self._say("process", record.process)
        if record.fault_address is not None:
            status = "" if record.fault_status is None else f", status {record.fault_status:#x}"
            self._say("page fault", f"at {record.fault_address:#x}{status}")
        elif self._stream.dump.format == "devcoredump":
            self._say("page fault", "none is recorded")
        ring = self._ring()
        if not (self._by_registers() or self._by_trace_points() or self._by_pointers(ring)):
            self._say("position", "the dump has no registers, trace points or pending packets that would tell it")
        self._run_up_to_there()

    def _ring(self) -> Buffer | None:
        rings = [buffer for buffer in self._buffers.values() if buffer.ring]
        named = (
            [each for each in rings if each.name.partition("#")[0] == self._record.ring] if self._record.ring else rings
        )
        ring = max(named, key=lambda each: (bool(each.ring and not each.ring.is_idle), each.size), default=None)
        if ring is None or ring.ring is None:
            if self._record.ring:
                self._say("ring", f"{self._record.ring} timed out; the dump does not hold its packets")
            return None
        self.result.ring = self._record.ring or ring.name
        timed_out = " timed out" if self._record.ring else ""
        self._say(
            "ring",
            f"{self.result.ring}{timed_out}: rptr {ring.ring.rptr}, wptr"
            f" {ring.ring.wptr}{', idle' * ring.ring.is_idle}",
        )
        submissions = position.submissions_of(self._stream.framed(ring))
        self.result.pending = pending = [each for each in submissions if each.is_pending]
        for each in pending[:_LISTED]:
            fence = "a fence that is cut off" if each.fence is None else f"fence {each.fence:#x}"
            self._say(
                "pending",
                f"{fence}, from ring dword {each.offset}, runs {', '.join(map(_call_words, each.calls[:_LISTED]))}",
            )
        if len(pending) > _LISTED:
            self._say("pending", f"and {len(pending) - _LISTED} more")
        fetched = [each for each in submissions if not each.is_pending and each.fence is not None]
        if fetched:
            last = fetched[-1]
            self._say(
                "fetched",
                f"fence {last.fence:#x} and all before it; fetched is not finished, so its"
                f" {_call_words(last.calls[-1])} may still have run",
            )
        elif not submissions:
            self._say("pending", "no submission is to be seen in what the dump holds of the ring")
        suspect = pending[0] if pending else fetched[-1] if fetched else None
        self._suspect_call = suspect.calls[-1] if suspect else None
        return ring

    def _stop_at(self, buffer: Buffer, index: int) -> Packet:
        framed = self._stream.framed(buffer)
        number = framed.number_at(max(min(index, buffer.size - 1), 0))
        around = range(max(number - _NEIGHBOURS, 0), min(number + _NEIGHBOURS + 1, len(framed)))
        self.result.neighbours = [framed.packet(each) for each in around]
        self.result.stopped_at = self._examined_to = framed.packet(number)
        return self._examined_to

    def _by_registers(self) -> bool:
        found = position.fetching(self._stream)
        if found is None:
            return False
        self.result.running_ib = found.address
        calls = [
            (each, call)
            for each in self.result.pending
            for call in each.calls
            if call.number("address") & ADDRESS_MASK == found.address
        ]
        called = ""
        if calls:
            self.result.running_ib = calls[0][1].number("address")
            called = f", called from ring dword {calls[0][1].offset} for fence {calls[0][0].fence or 0:#x}"
        self._say("running IB", f"{self.result.running_ib:#x}, by {found.registers}_BASE{called}")
        self._say(
            "position", f"{found.fetched} of its {found.size} dwords are fetched; execution may be further back", True
        )
        if found.buffer is None or found.at >= found.buffer.size:
            self._say(
                "position", f"the dump lacks that part of the IB; add it with --ib {self.result.running_ib:#x}=FILE"
            )
        elif (packet := self._stop_at(found.buffer, found.at)).name in (EMPTY, UNDECODABLE):
            self.result.stopped_at, self.result.neighbours = None, []
            self._say(
                "position", f"{found.buffer.name} looks empty or stale there, so it is not what the GPU ran", True
            )
        else:
            self._say("position", f"the last packet fetched is {packet.name} at {packet.place}", True)
            return True
        self._examined_to, self._is_blind = None, True
        return True

    def _by_trace_points(self) -> bool:
        last = self._record.last_trace_point
        points = position.trace_points(self._stream) if last is not None else []
        if last is None or not points:
            return False
        unreached = next((i for i, point in enumerate(points) if point.id > last), None)
        if unreached is None:
            self._say(
                "trace points", f"all {len(points)} were reached, so the hang came after the last packet of this IB"
            )
            return True
        point, buffer = points[unreached], self._buffers[points[unreached].packet.buffer]
        self.result.first_unreached_trace_point = point.id
        reached = f"{last} is the last that was reached" if last else "none was reached"
        self._say("trace points", f"{reached}; the first not reached is {point.id}, at {point.packet.place}")
        self._stop_at(buffer, buffer.index(point.packet.offset))
        since = points[unreached - 1].packet.place if unreached else "the start of the IB"
        self._say("position", f"between {since} and {point.packet.place}", True)
        labels = sorted(buffer.labels.items())
        before = [label for offset, label in labels if offset <= point.packet.offset]
        self.result.commands = (
            (before[-1:] or [label for _, label in labels[:1]] or [""])[0].split(" -> ") if labels else []
        )
        if self.result.commands:
            self._say("commands", f"{'at that point' if before else 'next'}: {', '.join(self.result.commands)}")
        self._looks_ahead = True
        return True

    def _by_pointers(self, ring: Buffer | None) -> bool:
        if ring is None or ring.ring is None:
            return False
        if not ring.ring.is_idle and ring.ring.rptr is not None and 0 <= ring.index(ring.ring.rptr) < ring.size:
            packet = self._stop_at(ring, ring.index(ring.ring.rptr))
            self._say(
                "position",
                f"rptr is at {packet.name}, {packet.place}; it is written back late,"
                " so the processor may be further on",
                True,
            )
        call = self._suspect_call
        if call is None:
            return self.result.stopped_at is not None
        self.result.running_ib = call.number("address")
        which = "the oldest pending" if self.result.pending else "the last"
        self._say("running IB", f"probably {_call_words(call)}, of {which} submission", True)
        found = self._addresses.find(call.number("address"), call.number("vmid"), None)
        if found is None:
            self._say("running IB", f"the dump does not hold it; add it with --ib {call.number('address'):#x}=FILE")
            self._is_blind, self._examined_to = True, call
        else:
            ring_framed = self._stream.framed(ring)
            self._examined_to = ring_framed.packet(
                min(ring_framed.number_at(ring.index(call.offset)) + 1, len(ring_framed) - 1)
            )
        return True

    def _split(self, events: Iterable[Event]) -> Iterator[Event]:
        """The same events, with a marker after the packet up to which the GPU has come."""
        stop = self._examined_to
        for event in events:
            if stop and isinstance(event, Run) and event.buffer.name == stop.buffer and stop.offset in event.offsets:
                end, stop = event.offsets.index(stop.offset) + 1, None
                yield from (event.part(0, end), _HERE)
                yield from [event.part(end)] if end < len(event.offsets) else []
            else:
                yield event

    def _run_up_to_there(self) -> None:
        memory, result = Memory(), self.result
        last: Launch | None = None
        following: Launch | None = None
        wait: tuple[Packet, str] | None = None
        is_past = False
        is_placed = self._examined_to is not None
        watched = MEMORY_WRITERS | set(WAITS) if is_placed else ()
        for event in run_state(self._split(self._with_fault_search(self._stream.events(as_run=True))), watched):
            if isinstance(event, Finding):
                is_past |= event is _HERE
                result.findings += [event] if event is not _HERE and event.severity != "note" else []
            elif isinstance(event, Launch):
                if not is_past:
                    last, wait = event, None
                following = following or (event if is_past else None)
            elif event.name not in WAITS:
                memory.take(event)
            elif not is_past or (
                wait is None
                and any((each.buffer, each.offset) == (event.buffer, event.offset) for each in result.neighbours)
            ):
                is_old = (ring := self._buffers[event.buffer].ring) is not None and not ring.is_pending(event.offset)
                wait = None if is_old else (event, self._wait_words(event, memory))
        if wait:
            self._say("wait", f"{wait[0].name} at {wait[0].place} waits for {wait[1]}")
        self._tell_launch(None if self._is_blind else last, following if self._looks_ahead else None, is_placed)
        for packet in result.near_fault[-_LISTED:]:
            self._say("near fault", f"{packet.name} at {packet.place} points at {self._near_fault(packet) or 0:#x}")
        if result.fault_address is not None and not result.near_fault:
            self._say("near fault", "no packet points near it, so a shader probably made the access", True)

    def _tell_launch(self, last: Launch | None, following: Launch | None, is_placed: bool) -> None:
        if launch := last or following:
            topic = f"{'last' if last else 'next'} {'dispatch' if launch.is_dispatch else 'draw'}"
            self._say(topic, f"{launch.packet.name} at {launch.packet.place}: {describe(launch)}", is_placed)
            self.result.last_launch = launch.packet
            self.result.dispatch = dispatch_state(launch) if launch.is_dispatch else None

    def _wait_words(self, packet: Packet, memory: Memory) -> str:
        wait = wait_of(packet)
        if wait is None:
            register = registers_of(self._stream.gpu).at(4 * packet.number("poll_reg")).name
            return f"register {register} to pass its test; the hardware answers that, not a packet"
        write = memory.last_write(wait.address)
        if write is None:
            return f"{wait}; no earlier packet in the dump writes there"
        verdict = (
            "should satisfy it"
            if wait.is_ended_by(write)
            else f"is the last to write there, and leaves {(write.value_at(wait.address) or 0) & wait.mask:#x}"
        )
        return f"{wait}; {write.packet.name} at {write.packet.place} {verdict}"

    def _near_fault(self, packet: Packet) -> int | None:
        """An address in the packet that is a little below the faulting page, or on it."""
        fault = (self.result.fault_address or 0) & ADDRESS_MASK
        writes = packet.registers
        addresses = list(packet.addresses().values())
        for low, high in zip(writes, [*writes[1:], None], strict=False):
            if "_LO" in low.name or low.name.endswith(
                "_BASE"
            ):  # These hold bits 8 and up; the top ones are set elsewhere.
                addresses.append(low.value << 8 | fault >> 40 << 40)
            if "USER_DATA" in low.name and high:
                addresses.append(low.value | high.value << 32)
        return next((each for each in addresses if each and -_PAGE < fault - (each & ADDRESS_MASK) < _NEAR_BYTES), None)

    def _with_fault_search(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if self.result.fault_address is not None and isinstance(event, Run):
                self.result.near_fault += [packet for packet in event.packets() if self._near_fault(packet) is not None]
            yield event


def hang(dump: Input, *, gpu: Gpu | str | None = None) -> Diagnosis:
    """Where the GPU stopped, and on what."""
    doctor = _Doctor(as_stream(dump, gpu))
    doctor.examine()
    return doctor.result
