"""What a hung GPU was busy with: a wait, a launch, or a packet that points near the fault."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pm4.analysis.hang.diagnosis import Diagnosis
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import describe
from pm4.execution.memory import MEMORY_WRITERS, WAITS, Memory, wait_of
from pm4.execution.registers import Launch, run_state
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import Finding

LISTED = 4  # Of each kind of thing, so that the answer fits one screen.
_NEAR_BYTES = 1 << 20
_PAGE = 4096
_HERE = Finding("note", "here", "")  # A marker that passes through `run_state`.


class Reached(NamedTuple):
    """How far the GPU has come: up to and including `packet`, if that is known."""

    packet: Packet | None = None
    looks_ahead: bool = False  # Where no launch lies before it, the next one is of interest.
    is_blind: bool = False  # The dump lacks the running IB, so the launches in it say nothing.


def tell_causes(stream: Stream, reached: Reached, result: Diagnosis) -> None:
    memory = Memory()
    rings = {buffer.name: buffer.ring for buffer in stream.dump.buffers}
    neighbours = {each.place for each in result.neighbours}
    last: Launch | None = None
    following: Launch | None = None
    wait: str | None = None
    is_past, is_placed = False, reached.packet is not None
    events = _split(_with_fault_search(stream.events(as_run=True), result), reached.packet)
    for event in run_state(events, MEMORY_WRITERS | set(WAITS) if is_placed else ()):
        if isinstance(event, Finding):
            is_past |= event is _HERE
            result.findings += [event] if event.severity != "note" else []
        elif isinstance(event, Launch):
            if not is_past:
                last, wait = event, None
            following = following or (event if is_past else None)
        elif event.name not in WAITS:
            memory.take(event)
        elif not is_past or (wait is None and event.place in neighbours):
            is_old = (ring := rings[event.buffer]) is not None and not ring.is_pending(event.offset)
            wait = None if is_old else f"{event.name} at {event.place} waits for {_wait_words(event, memory)}"
    if wait:
        result.say("wait", wait)
    if last and not reached.is_blind:
        _tell_launch("last", last, is_placed, result)
    elif following and reached.looks_ahead:
        _tell_launch("next", following, is_placed, result)
    if result.fault_address is not None:
        _tell_fault(result.fault_address, result)


def _split(events: Iterable[StreamEvent], stop: Packet | None) -> Iterator[StreamEvent]:
    """The same events, with a marker after the packet up to which the GPU has come."""
    for event in events:
        if stop and isinstance(event, Run) and event.buffer.name == stop.buffer and stop.offset in event.offsets:
            end, stop = event.offsets.index(stop.offset) + 1, None
            yield from (event.part(0, end), _HERE)
            yield from [event.part(end)] if end < len(event.offsets) else []
        else:
            yield event


def _tell_launch(which: str, launch: Launch, is_inferred: bool, result: Diagnosis) -> None:
    topic = f"{which} {'dispatch' if launch.is_dispatch else 'draw'}"
    result.say(topic, f"{launch.packet.name} at {launch.packet.place}: {describe(launch)}", is_inferred)
    result.last_launch = launch.packet
    result.dispatch = dispatch_state(launch) if launch.is_dispatch else None


def _wait_words(packet: Packet, memory: Memory) -> str:
    wait = wait_of(packet)
    if wait is None:
        register = registers_of(packet.layout.target.gpu).at(4 * packet.number("poll_reg")).name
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


def _tell_fault(fault: int, result: Diagnosis) -> None:
    for packet in result.near_fault[-LISTED:]:
        result.say("near fault", f"{packet.name} at {packet.place} points at {_address_near(fault, packet) or 0:#x}")
    if not result.near_fault:
        result.say("near fault", "no packet points near it, so a shader probably made the access", True)


def _address_near(fault: int, packet: Packet) -> int | None:
    """An address in the packet that is a little below the faulting page, or on it."""
    fault &= ADDRESS_MASK
    writes = packet.registers
    addresses = list(packet.addresses().values())
    for low, high in zip(writes, [*writes[1:], None], strict=False):
        if "_LO" in low.name or low.name.endswith("_BASE"):
            addresses.append(low.value << 8 | fault >> 40 << 40)  # It holds bits 8 to 39; the rest are set elsewhere.
        if "USER_DATA" in low.name and high:
            addresses.append(low.value | high.value << 32)
    return next((each for each in addresses if each and -_PAGE < fault - (each & ADDRESS_MASK) < _NEAR_BYTES), None)


def _with_fault_search(events: Iterable[StreamEvent], result: Diagnosis) -> Iterator[StreamEvent]:
    for event in events:
        if result.fault_address is not None and isinstance(event, Run):
            result.near_fault += [each for each in event.packets() if _address_near(result.fault_address, each)]
        yield event
