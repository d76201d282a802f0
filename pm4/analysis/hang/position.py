"""Which ring hung, what was pending on it, and how far the GPU had come."""

from pm4.analysis.hang import cp_position
from pm4.analysis.hang.causes import Reached
from pm4.analysis.hang.diagnosis import LISTED, Diagnosis
from pm4.analysis.hang.trace_points import stretch_of, trace_points
from pm4.dumps.rings import is_readable
from pm4.execution.memory import WAITS
from pm4.packets.layout import EMPTY, UNDECODABLE
from pm4.packets.packet import Packet
from pm4.stream.dump import DumpBuffer
from pm4.stream.hang_record import HangRecord
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.support.text import listed

_NEIGHBOURS = 3


def _call_words(call: Packet) -> str:
    return f"{call.number('address'):#x} ({call.number('ib_size')} dwords, VMID {call.number('vmid')})"


class Position:
    """Works out from the pointers and trace points at which packet the GPU stopped."""

    def __init__(self, stream: Stream, record: HangRecord, result: Diagnosis) -> None:
        self._stream, self._record, self.result = stream, record, result
        self._buffers = {buffer.name: buffer for buffer in stream.dump.buffers}
        self._name = result.ring
        self._suspect_call: Packet | None = None
        self._submissions: list[cp_position.RingSubmission] = []
        self._owed: cp_position.RingSubmission | None = None  # By the log.
        self._reached = Reached()
        self._say = result.say

    def find(self) -> Reached:
        ring = self._ring()
        is_told = self._by_registers()
        is_told = self._by_trace_points() or is_told
        running = self.result.running_ib
        is_told = is_told or self._by_pointers(ring)
        is_told = self._by_job(running) or is_told
        if not is_told and self._buffers and not self._record.aql_queue:
            self._say("position", "the dump has no registers, trace points or pending packets that would tell it")
        if self._reached.within is None and self._name and self._record.last_trace_point is None:
            others = {buffer.name for buffer in self._buffers.values() if buffer.ring and buffer is not ring}
            is_other = ring is None and not self._record.job_ibs and self._reached.packet is None
            return self._reached._replace(within=frozenset(() if is_other else self._buffers.keys() - others))
        return self._reached

    def _by_job(self, by_registers: int | None) -> bool:
        """The kernel dumps the IBs of the job that timed out, and the processor may have fetched on past those."""
        job = [buffer for buffer in self._buffers.values() if buffer.address in self._record.job_ibs]
        running, stop = (by_registers or 0) & ADDRESS_MASK, self.result.stopped_at
        if (
            not job
            or (stop and not self._buffers[stop.buffer].ring)
            or running in [ib & ADDRESS_MASK for ib in self._record.job_ibs]
        ):
            return False
        self._say("job", f"the one that timed out has {listed([f'{ib.address:#x} ({ib.name})' for ib in job], LISTED)}")
        if running:
            self._say(
                "job", "the processor has fetched on into another IB, so this job's last work had not finished", True
            )
        else:
            self.result.running_ib = job[-1].address
        names = frozenset(buffer.name for buffer in self._buffers.values() if not buffer.ring)
        framed = self._stream.framed(job[-1])
        last = framed.packet(len(framed) - 1) if len(framed) else None
        if not running and self._suspect_call and self._suspect_call.number("address") == job[-1].address:
            return True  # The ring's pointers lead to the same job.
        self._reached = Reached(last, is_blind=last is None or last.name == EMPTY, is_bounded=True, within=names)
        return True

    def _ring(self) -> DumpBuffer | None:
        rings = [buffer for buffer in self._buffers.values() if buffer.ring]
        named = [ring for ring in rings if ring.name.partition("#")[0] == self._name] if self._name else rings
        ring = max(named, key=lambda buffer: (bool(buffer.ring and not buffer.ring.is_idle), buffer.size), default=None)
        if ring is None or ring.ring is None:
            why = (
                "the dump does not hold its packets"
                if is_readable(self._name or "")
                else "pm4 does not read that engine's packets"
            )
            if self._name and (self._record.ring or self._buffers):
                self._say("ring", f"{self._name} timed out; {why}")
            return None
        self.result.ring = self._name or ring.name
        timed_out = " timed out" if self._name else ""
        self._say(
            "ring",
            f"{self.result.ring}{timed_out}: rptr {ring.ring.rptr}, wptr"
            f" {ring.ring.wptr}{', idle' if ring.ring.is_idle else ''}",
        )
        submissions = cp_position.submissions_of(self._stream.framed(ring))
        self._submissions = submissions
        self.result.pending = pending = [submission for submission in submissions if submission.is_pending]
        for waiting in pending[:LISTED]:
            fence = "a fence that is cut off" if waiting.fence is None else f"fence {waiting.fence:#x}"
            self._say(
                "pending",
                f"{fence}, from ring dword {waiting.offset}, runs"
                f" {', '.join(map(_call_words, waiting.calls[:LISTED]))}",
            )
        if len(pending) > LISTED:
            self._say("pending", f"and {len(pending) - LISTED} more")
        fetched = [
            submission for submission in submissions if not submission.is_pending and submission.fence is not None
        ]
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
        signaled = next((timeout.signaled for timeout in self._record.timeouts if timeout.ring == self._name), None)
        if signaled is not None and (
            owed := [
                submission
                for submission in submissions
                if (submission.fence or 0) & DWORD_MASK == signaled + 1 & DWORD_MASK
            ]
        ):
            suspect = self._owed = owed[-1]
            self._say(
                "job",
                f"fence {signaled + 1}, the first unfinished, runs "
                f"{', '.join(map(_call_words, suspect.calls[:LISTED]))}",
            )
        self._suspect_call = suspect.calls[-1] if suspect else None
        return ring

    def _stop_at(self, buffer: DumpBuffer, index: int) -> Packet:
        framed = self._stream.framed(buffer)
        number = framed.number_at(max(min(index, buffer.size - 1), 0))
        around = range(max(number - _NEIGHBOURS, 0), min(number + _NEIGHBOURS + 1, len(framed)))
        self.result.neighbours = [framed.packet(neighbour) for neighbour in around]
        self.result.stopped_at = packet = framed.packet(number)
        self._reached = Reached(packet)
        return packet

    def _parked_on(self, buffer: DumpBuffer, fetched: int) -> Packet | None:
        """The wait that the header dump shows over and over. Of several, the last that was fetched."""
        header, framed = cp_position.repeated_header(self._record, self._name), self._stream.framed(buffer)
        if header is None:
            return None
        packets = map(framed.packet, range(framed.number_at(fetched), -1, -1))
        return next((packet for packet in packets if packet.name in WAITS and packet.dwords[0] == header), None)

    def _by_registers(self) -> bool:
        found = cp_position.fetching(self._stream, cp_position.registers_of_ring(self._record, self._name))
        if found is None:
            return False
        self.result.running_ib = found.address
        calls = [
            (submission, call)
            for submission in [*self.result.pending, *reversed(self._submissions)]
            for call in submission.calls
            if call.number("address") & ADDRESS_MASK == found.address
        ]
        called, size = "", f"{found.size} dwords" if found.size else "dwords"
        if calls:
            self.result.running_ib = calls[0][1].number("address")
            called = f", called from ring dword {calls[0][1].offset} for fence {calls[0][0].fence or 0:#x}"
        self._say("running IB", f"{self.result.running_ib:#x}, by {found.registers}_BASE{called}")
        self._say(
            "position",
            f"{found.fetched} of its {size} are fetched, by those registers; execution may be further back",
            True,
        )
        if found.buffer is None or found.at >= found.buffer.size:
            self._say(
                "position", f"the dump lacks that part of the IB; add it with --ib {self.result.running_ib:#x}=FILE"
            )
        elif wait := self._parked_on(found.buffer, found.at):
            self._stop_at(found.buffer, found.buffer.index(wait.offset))
            self._say(
                "position",
                f"the queue is parked on {wait.name} at {wait.place}, since its header fills the header dump",
                True,
            )
            return True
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
        points = trace_points(self._stream) if last is not None else []
        if last is None or not points:
            return False
        after, before, is_in_doubt, is_narrowed = stretch_of(points, self._record)
        reached = f"{last} is the last that was reached" if last else "none was reached"
        if before is None:
            if self._record.is_log_cut or after is None or after.id & 0xFFFF != last & 0xFFFF:
                self._say(
                    "trace points", f"{reached}, and the log ends before the one after it, so the place is not in it"
                )
                self._reached = Reached(is_blind=True)
            else:
                self._say("trace points", f"all {len(points)} were reached, so the processor got to the end of this IB")
            return True
        self.result.first_unreached_trace_point = before.id
        of_secondary = f", and in a secondary {self._record.last_secondary_trace_point}" if is_narrowed else ""
        self._say(
            "trace points", f"{reached}{of_secondary}; the first not reached is {before.id}, at {before.packet.place}"
        )
        if is_in_doubt:
            self._say("trace points", "several markers have these 16 bits, and the first of them is taken", True)
        buffer = self._buffers[before.packet.buffer]
        self._stop_at(buffer, buffer.index(before.packet.offset))
        since = after.packet.place if after else "the start of the IB"
        self._say("position", f"between {since} and {before.packet.place}, by the trace points", True)
        labels = sorted(buffer.labels.items())
        earlier = [label for offset, label in labels if offset <= before.packet.offset]
        self.result.commands = (earlier[-1:] or [labels[0][1]])[0].split(" -> ") if labels else []
        if self.result.commands:
            self._say("commands", f"{'at that point' if earlier else 'next'}: {', '.join(self.result.commands)}")
        self._reached = Reached(
            self.result.stopped_at, looks_ahead=True, since=after.packet if after else None, is_bounded=True
        )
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
        which = "the first unfinished" if self._owed else "the oldest pending" if self.result.pending else "the last"
        self._say("running IB", f"probably {_call_words(call)}, of {which} submission", True)
        found = cp_position.find_ib(self._stream.dump.buffers, call.number("address"), call.number("vmid"))
        if found is None:
            self._say("running IB", f"the dump does not hold it; add it with --ib {call.number('address'):#x}=FILE")
            self._reached = Reached(call, is_blind=True)
        else:
            framed = self._stream.framed(ring)
            after_call = min(framed.number_at(ring.index(call.offset)) + 1, len(framed) - 1)
            self._reached = Reached(framed.packet(after_call))
        return True
