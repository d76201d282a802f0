"""`hang`: where the GPU stopped."""

from pm4.analysis.common.sources import Input, as_stream
from pm4.analysis.hang import cp_position
from pm4.analysis.hang.causes import LISTED, Reached, tell_causes
from pm4.analysis.hang.diagnosis import Diagnosis
from pm4.hardware.gpus import Gpu
from pm4.packets.layout import EMPTY, UNDECODABLE
from pm4.packets.packet import Packet
from pm4.stream.dump import DumpBuffer, HangRecord
from pm4.stream.follow_ibs import AddressMap
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK

_NEIGHBOURS = 3


def _call_words(call: Packet) -> str:
    return f"{call.number('address'):#x} ({call.number('ib_size')} dwords, VMID {call.number('vmid')})"


class _Doctor:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._record = record = stream.dump.hang or HangRecord()
        self._buffers = {buffer.name: buffer for buffer in stream.dump.buffers}
        self._addresses = AddressMap(stream.dump.buffers)
        assumptions = list(stream.gpu_assumptions)
        self.result = Diagnosis(stream.gpu, assumptions, record.process, record.ring, record.fault_address)
        self._suspect_call: Packet | None = None
        self._reached = Reached()
        self._say = self.result.say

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
        tell_causes(self._stream, self._reached, self.result)

    def _ring(self) -> DumpBuffer | None:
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
        submissions = cp_position.submissions_of(self._stream.framed(ring))
        self.result.pending = pending = [each for each in submissions if each.is_pending]
        for each in pending[:LISTED]:
            fence = "a fence that is cut off" if each.fence is None else f"fence {each.fence:#x}"
            self._say(
                "pending",
                f"{fence}, from ring dword {each.offset}, runs {', '.join(map(_call_words, each.calls[:LISTED]))}",
            )
        if len(pending) > LISTED:
            self._say("pending", f"and {len(pending) - LISTED} more")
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

    def _stop_at(self, buffer: DumpBuffer, index: int) -> Packet:
        framed = self._stream.framed(buffer)
        number = framed.number_at(max(min(index, buffer.size - 1), 0))
        around = range(max(number - _NEIGHBOURS, 0), min(number + _NEIGHBOURS + 1, len(framed)))
        self.result.neighbours = [framed.packet(each) for each in around]
        self.result.stopped_at = packet = framed.packet(number)
        self._reached = Reached(packet)
        return packet

    def _by_registers(self) -> bool:
        found = cp_position.fetching(self._stream)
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
        self._reached = Reached(is_blind=True)
        return True

    def _by_trace_points(self) -> bool:
        last = self._record.last_trace_point
        points = cp_position.trace_points(self._stream) if last is not None else []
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
        self._reached = Reached(self.result.stopped_at, looks_ahead=True)
        return True

    def _by_pointers(self, ring: DumpBuffer | None) -> bool:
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
            self._reached = Reached(call, is_blind=True)
        else:
            framed = self._stream.framed(ring)
            after_call = min(framed.number_at(ring.index(call.offset)) + 1, len(framed) - 1)
            self._reached = Reached(framed.packet(after_call))
        return True


def hang(dump: Input, *, gpu: Gpu | str | None = None) -> Diagnosis:
    """Where the GPU stopped, and on what."""
    doctor = _Doctor(as_stream(dump, gpu))
    doctor.examine()
    return doctor.result
