"""`lint` on a stream: all that decoding finds, and the rules that need more than one packet."""

from collections.abc import Iterable, Iterator

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.memory import MEMORY_WRITERS, WAITS, Memory, wait_of
from pm4.execution.registers import Launch, run_state
from pm4.hardware.compute import LARGEST_GROUP, RESERVED_REGISTERS
from pm4.hardware.registers import registers_of
from pm4.packets.language.cells import Role
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.type3 import header
from pm4.packets.type3.framing import headers_of
from pm4.packets.type3.schema import Packet3
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.findings import Finding, Severity
from pm4.support.memo import Memo
from pm4.support.text import by


def _finding(severity: Severity, code: str, message: str, packet: Packet) -> Finding:
    return Finding(severity, code, message, packet.buffer, packet.offset)


def lint_stream(stream: Stream) -> Iterator[Finding]:
    memory = Memory()
    rings = {buffer.name for buffer in stream.dump.buffers if buffer.ring}
    said: set[object] = set()  # A buffer that is called twice, or a state that lasts, is reported once.
    for event in run_state(_with_packet_rules(stream, stream.events(as_run=True)), MEMORY_WRITERS | set(WAITS)):
        if isinstance(event, Launch):
            found = _dispatch_rules(event) if event.is_dispatch else []
        elif isinstance(event, Finding):
            found = [event]
        elif event.name in WAITS:
            found = _wait_rule(event, memory, event.buffer in rings)
        else:
            memory.take(event)
            continue
        for finding in found:
            key = (
                finding[:3]
                if finding.code in ("user-data-unset", "unknown-register") or finding.severity == "note"
                else finding
            )
            if key not in said:
                said.add(key)
                yield finding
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


def _dispatch_rules(launch: Launch) -> list[Finding]:
    state, packet, found = dispatch_state(launch), launch.packet, []
    table = registers_of(packet.layout.target.gpu)
    if state.shader_address is None:
        found.append(
            _finding(
                "note", "no-shader", "COMPUTE_PGM_LO is not set in this stream; an earlier IB may have set it", packet
            )
        )
    elif not state.shader_address and table["COMPUTE_PGM_HI"].offset in launch.registers:
        found.append(_finding("error", "no-shader", "the shader's address is 0", packet))
    if (size := state.workgroup_size) and not 0 < size[0] * size[1] * size[2] <= LARGEST_GROUP:
        found.append(
            _finding(
                "error",
                "group-size",
                f"a work-group of {by(size)} is not between 1 and {LARGEST_GROUP} work-items",
                packet,
            )
        )
    # RADV always declares the first two, and sets them only if there is scratch memory.
    if None in (state.user_data[RESERVED_REGISTERS:] or state.user_data):
        first, count = table["COMPUTE_USER_DATA_0"].offset, len(state.user_data)
        unset = [i for i in range(count) if first + 4 * i not in launch.registers]
        if unset and (unset[-1] >= RESERVED_REGISTERS or count <= RESERVED_REGISTERS):
            message = (
                f"the shader declares {count} user-data registers, and this stream has"
                f" not set {', '.join(map(str, unset))}"
            )
            found.append(_finding("note", "user-data-unset", message, packet))
    return found


def _wait_rule(packet: Packet, memory: Memory, is_in_ring: bool) -> list[Finding]:
    wait = wait_of(packet)
    write = wait and memory.last_write(wait.address)
    if wait is None or (write and wait.is_ended_by(write)):
        return []
    why = "nothing earlier in this stream writes there"
    if write:
        why = (
            f"the last write there, {write.packet.name} at {write.packet.place}, leaves"
            f" {(write.value_at(wait.address) or 0) & wait.mask:#x}"
        )
    message = f"{packet.name} waits for {wait}, and {why}; only the CPU, a shader or another queue can end it"
    return [_finding("note" if is_in_ring else "warning", "unsatisfied-wait", message, packet)]


def _chain_rule(stream: Stream) -> Iterator[Finding]:
    for buffer in stream.dump.buffers:
        framed = stream.framed(buffer)
        for number in framed.calls if not buffer.ring else ():
            call = framed.packet(number)
            following = (framed.packet(later) for later in range(number + 1, len(framed)))
            if call.number("chain") and (
                dead := next((each for each in following if each.name not in ("NOP", "TYPE2")), None)
            ):
                message = f"{dead.name} follows the chain at offset {call.offset}, so it never runs"
                yield _finding("warning" if buffer.address is None else "error", "after-chain", message, dead)
