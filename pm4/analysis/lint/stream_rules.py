"""`lint` on a stream: all that decoding finds, and the rules that need more than one packet."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from pm4.analysis.lint.dispatch_rules import dispatch_rules
from pm4.analysis.lint.packet_rules import CE_PACKETS, Fault, blaming, operation_faults, packet_faults
from pm4.execution.memory import MEMORY_WRITERS, WAITS, Memory, memory_write, wait_of
from pm4.execution.operations import OPERATIONS
from pm4.execution.registers import Launch, run_state
from pm4.hardware.generations import Queue
from pm4.packets.language.cells import Role
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.type3 import header
from pm4.packets.type3.framing import headers_of
from pm4.packets.type3.schema import Packet3
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.generated import writes_way_back
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.findings import Finding
from pm4.support.memo import Memo


def lint_stream(stream: Stream, memory: Memory, said: set[object]) -> Iterator[Finding]:
    """`memory` and `said` go on from one part of a run to the next, so that each fault is reported once."""
    rings = {buffer.name for buffer in stream.dump.buffers if buffer.ring}
    of_gangs = _written_in_gangs(stream)
    launching: set[str] = set()
    of_constant_engine: dict[str, Packet] = {}
    faults: dict[bytes, list[Fault]] = {}
    for event in run_state(
        _with_packet_rules(stream, stream.events(as_run=True)), MEMORY_WRITERS | OPERATIONS | set(WAITS) | CE_PACKETS
    ):
        if isinstance(event, Launch):
            launching.add(event.packet.buffer)
            found = dispatch_rules(event) if event.is_dispatch else []
        elif isinstance(event, Finding):
            found = [event]
        elif event.name in WAITS:
            found = _wait_rule(event, memory, event.buffer in rings, of_gangs)
        else:
            if event.name in CE_PACKETS and event.buffer not in rings:
                of_constant_engine.setdefault(event.buffer, event)
            memory.take(event)
            if event.data not in faults:
                faults[event.data] = list((operation_faults if event.name in OPERATIONS else packet_faults)(event))
            is_kernels = event.buffer in rings  # The kernel uses registers that Mesa's tables lack.
            found = [
                blaming("note" if is_kernels and severity == "warning" else severity, code, message, event)
                for severity, code, message in faults[event.data]
            ]
        if (
            found
            and not isinstance(event, Finding)
            and stream.lacks_dwords_of(event.packet if isinstance(event, Launch) else event)
        ):
            found = [
                finding
                for finding in found
                if finding.code not in ("launch-disabled", "null-address", "event-index", "endless-wait")
            ]
        for finding in found:
            key = finding[:3] if finding.code == "unknown-register" or finding.severity == "note" else finding
            if key not in said:
                said.add(key)
                yield finding
    for name in sorted(launching & of_constant_engine.keys()):
        packet = of_constant_engine[name]
        message = (
            f"{packet.name} is for the constant engine, which needs an IB"
            " of its own, and this one has draws or dispatches"
        )
        yield blaming("error", "wrong-engine", message, packet)
    yield from _chain_rule(stream)


def _can_hide_a_packet(layout: Layout) -> bool:
    """Whether a packet of this layout could hide another packet in its data."""
    return (
        isinstance(layout.schema, Packet3)
        and layout.name != "NOP"
        and any(cell.role is not Role.FIELDS for cell in layout.cells)
    )


def _with_packet_rules(stream: Stream, events: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
    seen: set[Layout] = set()
    can_hide_a_packet: Memo[Layout, bool] = Memo(_can_hide_a_packet)
    for event in events:
        yield event
        if not isinstance(event, Run):
            continue
        for layout in set(event.layouts) - seen:
            seen.add(layout)
            unknown = [register.name for _, register in layout.registers if not register.is_known]
            if unknown and layout.name.startswith("SET_") and not layout.problems:
                # The kernel writes registers that Mesa's tables lack, so in a ring this says little.
                message = f"{layout.name} writes {', '.join(unknown[:4])}, which {stream.gpu}'s table does not have"
                offset = event.offsets[event.layouts.index(layout)]
                yield Finding(
                    "note" if event.buffer.ring else "warning", "unknown-register", message, event.buffer.name, offset
                )
        for i in [
            i
            for i, data in enumerate(event.datas)
            if len(data) > 12 and max(data[15::4]) >= 0xC0 and can_hide_a_packet[event.layouts[i]]
        ]:
            if writes_way_back(Packet(event.datas[i], event.layouts[i])):
                continue
            if swallowed := _swallowed(stream, event, event.datas[i]):
                message = (
                    f"{event.layouts[i].name}'s count is probably too large: its last"
                    f" {swallowed} dwords read as whole packets"
                )
                yield Finding("warning", "swallowed-packet", message, event.buffer.name, event.offsets[i])


def _swallowed(stream: Stream, run: Run, data: bytes) -> int:
    """The longest tail of a packet that is itself a row of valid packets."""
    words, length = dwords.unpack(data), headers_of(stream.framed(run.buffer).codec.readers).length
    leads_to_end = {len(words)}
    for at in range(len(words) - 1, 2, -1):
        word = words[at]
        is_header = header.TYPE.number(word) == 3 and not word & header.TYPE3_CELL.reserved
        if is_header and length[word] and at + length[word] in leads_to_end:
            leads_to_end.add(at)
    return len(words) - min(leads_to_end)


def _written_in_gangs(stream: Stream) -> dict[int, Queue]:
    """Where streams that are submitted together store counts for each other, and which of them does."""
    queues = Counter(
        submission for submission, _ in {(buffer.submission, buffer.queue) for buffer in stream.dump.buffers}
    )
    ganged = [buffer for buffer in stream.dump.buffers if queues[buffer.submission] > 1 and not buffer.ring]
    packets = (framed.packet(i) for framed in map(stream.framed, ganged) for i in range(len(framed)))
    writes = ((packet, memory_write(packet)) for packet in packets if packet.name in MEMORY_WRITERS)
    return {write.address: packet.layout.target.queue for packet, write in writes if write and write.value}


def _wait_rule(packet: Packet, memory: Memory, is_in_ring: bool, of_gangs: Mapping[int, Queue]) -> list[Finding]:
    wait = wait_of(packet)
    if wait and not wait.can_end:
        return [blaming("error", "endless-wait", f"{packet.name} waits for {wait}, which no value can satisfy", packet)]
    if wait and not wait.address:
        return [blaming("error", "null-address", f"{packet.name} polls address 0", packet)]
    write = wait and memory.last_write(wait.address)
    if (
        wait is None
        or wait.always_ends
        or (write and wait.is_ended_by(write))
        or of_gangs.get(wait.address) not in (None, packet.layout.target.queue)
    ):
        return []
    why = "nothing earlier in this stream writes there"
    if write:
        why = (
            f"the last write there, {write.packet.name} at {write.packet.place}, leaves"
            f" {(write.value_at(wait.address) or 0) & wait.mask:#x}"
        )
    message = f"{packet.name} waits for {wait}, and {why}; only the CPU, a shader or another queue can end it"
    return [blaming("note" if is_in_ring else "warning", "unsatisfied-wait", message, packet)]


def _chain_rule(stream: Stream) -> Iterator[Finding]:
    for buffer in stream.dump.buffers:
        framed = stream.framed(buffer)
        for number in framed.calls if not buffer.ring else ():
            call = framed.packet(number)
            following = (framed.packet(later) for later in range(number + 1, len(framed)))
            if call.number("chain") and (
                dead := next((later for later in following if later.name not in ("NOP", "TYPE2")), None)
            ):
                message = f"{dead.name} follows the chain at offset {call.offset}, so it never runs"
                yield blaming("warning" if buffer.address is None else "error", "after-chain", message, dead)
