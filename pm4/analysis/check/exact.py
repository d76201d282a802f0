"""`check --exact`: a dump against the lowered trace, packet by packet."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import dropwhile, groupby
from typing import cast

from pm4.analysis.check.packet_match import differences, differing_bits, learn_addresses, packet_title
from pm4.analysis.check.report import Report, Row, Status, span
from pm4.analysis.compare.addresses import AddressBook
from pm4.analysis.compare.alignment import equal_items
from pm4.analysis.compare.allowed import table_name
from pm4.analysis.compare.differences import Unverified
from pm4.analysis.compare.pairing import call_key
from pm4.analysis.compare.wording import against_trace
from pm4.execution.registers import is_launch
from pm4.lowering.cs.emitter import CHAIN_DWORDS, FIRST_CHUNK_DWORDS, before_jump
from pm4.lowering.lowered import Lowered
from pm4.lowering.meta.opaque import is_opaque, stands_in
from pm4.lowering.submit.ibs import Ib
from pm4.packets.packet import Origin, Packet
from pm4.packets.type3.header import NOP_FILLER
from pm4.packets.unresolved import is_estimated_whole, slots
from pm4.radv.meta import OPAQUE_OPS, MetaShader
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.findings import CommandRef, Finding

_PROBE = 48  # Packets that are compared to find where a command buffer starts.
_WINDOW = 256  # Packets that are aligned at a time, to get back in step. That decides how errors are told, not whether.
_SEARCH = 4096
_FIRST_CHUNK_DWORDS = FIRST_CHUNK_DWORDS - 8192  # From here on RADV may find its memory too full, and chain to more.

_Pair = tuple[Packet | None, Packet | None]


def _is_padding(packet: Packet) -> bool:
    return packet.name in ("NOP", "TYPE2")


def _is_work(packet: Packet) -> bool:
    return is_launch(packet.name) or packet.name in ("DMA_DATA", "CP_DMA")


def _is_chain(packet: Packet) -> bool:
    return packet.name == "INDIRECT_BUFFER" and bool(packet.number("chain"))


def kind_of(packet: Packet) -> Hashable:
    registers = packet.layout.registers
    return packet.name, registers[0][1].offset if registers else packet.number("event_type")


class _Comparison:
    """Walks the dump's packets beside the model's, one submit at a time."""

    def __init__(self, lowered: Lowered, stream: Stream, report: Report) -> None:
        self._report, self._stream = report, stream
        self._book = AddressBook(lowered.addresses.identities)
        self._lacks_facts = not lowered.facts.gpu
        self._is_recorded = lowered.trace.recorded
        self._secondaries = {ib.address: ib for ib in lowered.ibs if ib.role == "secondary"}
        self._once_chained: set[str | None] = set()  # Command buffers that an earlier submit may have chained.
        self._uncalled: list[Ib] = []  # Files of IBs back to back have secondaries after their primary, and no calls.
        self._actual: list[Packet] = []
        self._at = 0
        for event in stream.events(as_run=True):
            if isinstance(event, Run):
                self._actual += event.packets()
            elif isinstance(event, Finding):
                report.findings.append(event)

    def _peek(self) -> Packet | None:
        return self._actual[self._at] if self._at < len(self._actual) else None

    def submit(self, primaries: list[Ib]) -> None:
        for ib in primaries:
            self._compare(ib, may_chain=ib is not primaries[-1])
            while self._uncalled:
                self._compare(self._uncalled.pop(0), may_chain=False)
        self._once_chained.update(ib.command_buffer for ib in primaries[:-1])

    def _compare(self, ib: Ib, may_chain: bool) -> None:
        self._seek(ib)
        self._record(ib, list(self._pairs(ib, may_chain)))

    def finish(self) -> None:
        if extra := next((packet for packet in self._actual[self._at :] if _is_work(packet)), None):
            self._report.add(
                "error", "extra-work", f"the dump has a {extra.name} after all of the trace's commands", extra
            )

    def _seek(self, ib: Ib) -> None:
        """Skip preambles, postambles and the kernel's packets, but never any work."""
        actual, body = self._actual, before_jump(ib.packets)[:_PROBE]
        if self._stream.calls and any(map(stands_in, body)):  # Its start is not known, but the recorded calls tell it.
            while (
                (found := self._peek()) and not _is_work(found) and not self._stream.call_at(found.buffer, found.offset)
            ):
                self._at += 1
            return
        # What follows a call is another buffer's, so the comparison ends there.
        probe = body[: next((i + 1 for i, packet in enumerate(body) if packet.name == "INDIRECT_BUFFER"), len(body))]
        best, best_score = self._at, -1
        has_calls = bool(self._stream.calls) and ib.role == "commands"
        for start in range(self._at, min(self._at + _SEARCH, len(actual))):
            here, before = actual[start], actual[start - 1]
            is_edge = (
                start == self._at
                or here.offset == 0
                or (before.buffer == here.buffer and _is_padding(before) and len(here.data) > 4)
            )
            if is_edge or not differing_bits(probe[0], here):
                pairs = zip(probe, actual[start : start + len(probe)], strict=False)
                score = 2 * sum((kind_of(a) == kind_of(b)) + (not differing_bits(a, b)) for a, b in pairs) + is_edge
                # A preamble may look the same, but no recorded call wrote it.
                is_unrecorded = has_calls and not self._stream.call_at(here.buffer, here.offset)
                score -= is_unrecorded
                if score > best_score:
                    best, best_score = start, score
                # Only an empty buffer looks like another's padding. Of others that look alike, the first is meant.
                if score >= 4 * len(probe) and (is_edge or not _is_padding(here)) and not is_unrecorded:
                    break
            if _is_work(here):
                break
        self._at = best

    def _pairs(self, ib: Ib, may_chain: bool) -> Iterator[_Pair]:
        """Expected and actual packets side by side. None stands opposite one that the other side lacks."""
        expected, end = ib.packets, len(before_jump(ib.packets))
        is_shifted, i, length = False, 0, 0
        while i < end:
            wanted, found = expected[i], self._peek()
            length = max(length, wanted.offset)
            may_be_full = length > _FIRST_CHUNK_DWORDS
            if found and found.layout is wanted.layout and found.layout.registers and not stands_in(wanted):
                yield wanted, found  # Most packets set the registers that were expected.
                i, self._at = i + 1, self._at + 1
            # Once packets lie at other offsets, the padding is another too.
            elif found and ((_is_padding(found) and (is_shifted or may_be_full)) or (_is_chain(found) and may_be_full)):
                self._at += 1
                is_shifted = True
            elif _is_padding(wanted) and is_shifted and not is_opaque(wanted):
                i += 1
            elif stands_in(wanted):
                if is_opaque(wanted):
                    self._skip_opaque(wanted, expected[i + 1])
                i, is_shifted = i + 1, True
            elif wanted.name == "INDIRECT_BUFFER" and wanted.number("address") in self._secondaries:
                yield from self._call(wanted)
                i += 1
            else:
                skipped, extra = self._realignment(expected, i)
                is_shifted |= skipped != extra or (found is not None and len(found.data) != len(wanted.data))
                yield from ((packet, None) for packet in expected[i : i + skipped])
                yield from ((None, packet) for packet in self._actual[self._at : self._at + extra])
                if not skipped and not extra:
                    yield wanted, found
                    skipped = extra = 1
                i, self._at = i + skipped, self._at + extra
        yield from self._tail(self._fillers(ib), may_chain, is_shifted)

    def _skip_opaque(self, marker: Packet, following: Packet) -> None:
        """Pass over the dump's packets for work that is not imitated: a whole call, or one dispatch."""
        origin = cast(Origin, marker.origin)
        if OPAQUE_OPS[cast(MetaShader, origin.meta).op]:
            while (found := self._peek()) and found.name != "DISPATCH_DIRECT":
                self._at += 1
            self._at += 1
            if (found := self._peek()) and table_name(found) == "prefetch" != table_name(following):
                self._at += 1
            return
        while (found := self._peek()) and call_key(self._stream.call_at(found.buffer, found.offset)) == call_key(
            origin.command
        ):
            self._at += 1

    def _fillers(self, ib: Ib) -> list[Packet]:
        """Taking a chain out again leaves type-3 fillers even on gfx6 (radv_amdgpu_cs_unchain)."""
        found = self._peek()
        if (self._is_recorded or ib.command_buffer in self._once_chained) and found and found.dwords == (NOP_FILLER,):
            return [found] * CHAIN_DWORDS
        return ib.packets[len(before_jump(ib.packets)) :]

    def _call(self, call: Packet) -> Iterator[_Pair]:
        secondary, found = self._secondaries[call.number("address")], self._peek()
        if found is None or found.name != call.name:
            self._uncalled.append(secondary)
            self._report.not_compared[Unverified.SECONDARIES] += 1
            return
        self._at += 1
        following = self._peek()
        yield call, found
        if following and (following.buffer, following.offset) != (found.buffer, found.offset + len(found.dwords)):
            yield from self._pairs(secondary, may_chain=False)
        else:
            message = f"the dump calls the secondary {secondary.name}, but does not hold it"
            self._report.add("warning", "unverified", message, found, call.origin.command if call.origin else None)
            self._report.not_compared[Unverified.SECONDARIES] += 1

    def _tail(self, fillers: list[Packet], may_chain: bool, is_shifted: bool) -> Iterator[_Pair]:
        """The last four fillers give way to a chain if another command buffer follows in the submit."""
        while is_shifted and (found := self._peek()) and _is_padding(found):
            self._at += 1
        found = self._peek()
        if found and may_chain and _is_chain(found):
            self._at += 1
        elif not is_shifted and not (may_chain and found and found.data != fillers[0].data):
            for filler in fillers:
                found = self._peek()
                is_there = found is not None and len(found.data) == len(filler.data)
                yield filler, found if is_there else None
                self._at += is_there

    def _realignment(self, expected: list[Packet], at: int) -> tuple[int, int]:
        """How many packets to pass over on each side until they are of one kind again."""
        found = self._peek()
        if found is None:
            return 1, 0
        if kind_of(expected[at]) == kind_of(found):
            return 0, 0
        mine, theirs = (
            list(map(kind_of, packets))
            for packets in (expected[at : at + _WINDOW], self._actual[self._at : self._at + _WINDOW])
        )
        skipped, extra = next(iter(equal_items(mine, theirs)), (0, 0))
        return (0, 0) if skipped == extra else (skipped - min(skipped, extra), extra - min(skipped, extra))

    def _record(self, ib: Ib, pairs: list[_Pair]) -> None:
        # A packet that the trace does not ask for counts against the command that the next one is for.
        commands, command = [], CommandRef(ib.name, None, "vkEndCommandBuffer")
        for expected, _ in reversed(pairs):
            command = expected.origin.command if expected and expected.origin else command
            commands.append(command)
        for command, group in groupby(zip(reversed(commands), pairs, strict=True), lambda entry: entry[0]):
            own = [pair for _, pair in group]
            problems = [problem for pair in own for problem in self._judge(command, *pair)]
            if not (problems or self._report.has_room_for_good_rows):
                continue
            found = [actual for _, actual in own if actual]
            status: Status = "ok" if not problems else "differs" if found else "missing"
            self._report.add_row(Row(command, status, span(found), problems[0] if problems else ""))

    def _judge(self, command: CommandRef, expected: Packet | None, actual: Packet | None) -> list[str]:
        report = self._report
        report.compared += 1
        if (
            expected
            and actual
            and expected.data == actual.data
            and not (expected.origin and expected.origin.unresolved)
        ):
            report.equal += 1
            return []
        if expected is None or actual is None:
            lone = expected or actual
            assert lone is not None
            problems = [f"the dump {'lacks' if expected else 'also has'} {packet_title(lone)}"]
        elif is_estimated_whole(expected) and table_name(expected) == table_name(actual) == "prefetch":
            problems = []  # After work that is not imitated, it is not known in how many cache lines an upload lies.
        else:
            problems = list(differences(expected, actual)) if differing_bits(expected, actual) else []
            if not problems:
                problems = [
                    f"{expected.name}: {mismatch}"
                    for mismatch in map(against_trace, learn_addresses(self._book, expected, actual))
                ]
                self._report_estimates(command, expected, actual)
        report.equal += not problems
        for problem in problems:
            causes = expected.origin.causes if expected and expected.origin else ()
            caused_by = f" (caused by {', '.join(map(str, causes))})" if causes else ""
            report.add("error", "mismatch", problem + caused_by, actual, command)
        return problems

    def _report_estimates(self, command: CommandRef, expected: Packet, actual: Packet) -> None:
        for slot in slots(expected):
            if slot.unresolved.symbol:
                continue
            self._report.not_compared[Unverified.COMPILER] += self._lacks_facts
            if (found := slot.read(actual)) != (estimated := slot.read(expected)):
                message = f"{slot.label} is {slot.unresolved.about}: lowering has {estimated}, and the dump {found}"
                self._report.note("estimate", message, actual, command)


def _whole(chunks: Iterable[Ib]) -> list[Ib]:
    """Long command buffers in one chunk each. Where one that is recorded again gets full depends on its past."""
    joined: list[Ib] = []
    for chunk in chunks:
        if chunk.is_chained:
            body = joined[-1].packets
            if not cast(Origin, body[-1].origin).program:  # The jump to generated packets is work, and stays.
                body = list(dropwhile(_is_padding, body[-2::-1]))[::-1]
            joined[-1] = joined[-1]._replace(packets=body + chunk.packets)
        else:
            joined.append(chunk)
    return joined


def check_exact(lowered: Lowered, stream: Stream, report: Report) -> None:
    comparison = _Comparison(lowered, stream, report)
    for submission in lowered.submissions:
        for role in ("task", "commands"):
            comparison.submit(_whole(ib for ib in submission.ibs if ib.role == role))
    comparison.finish()
