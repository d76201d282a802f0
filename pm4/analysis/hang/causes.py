"""What a hung GPU was busy with: a wait or a launch."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pm4.analysis.hang.diagnosis import LISTED, Diagnosis, place_of
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import describe
from pm4.execution.memory import MEMORY_WRITERS, WAITS, Memory, wait_of
from pm4.execution.operations import OPERATIONS, kernel_dispatch, phrase_of
from pm4.execution.registers import Launch, run_state
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.findings import Finding
from pm4.support.text import listed

KERNEL_DISPATCHES = ("KERNEL_DISPATCH", "EXT_KERNEL_DISPATCH")
_HERE = Finding("note", "here", "")  # Markers that pass through `run_state`.
_DONE = Finding("note", "done", "")


class Reached(NamedTuple):
    """How far the GPU has come: up to and including `packet`, if that is known."""

    packet: Packet | None = None
    looks_ahead: bool = False  # Where no launch lies before it, the next one is of interest.
    is_blind: bool = False  # The dump lacks the running IB, so the launches in it say nothing.
    since: Packet | None = None  # All up to here is known to be done.
    is_bounded: bool = False  # Whether `since` is known, even if as the start.
    within: frozenset[str] | None = None  # The buffers of the ring or job in question, if others are there too.


def tell_causes(stream: Stream, reached: Reached, result: Diagnosis) -> None:
    memory = Memory()
    rings = {buffer.name: buffer.ring for buffer in stream.dump.buffers}
    neighbours = {neighbour.place for neighbour in result.neighbours}
    last: Launch | None = None
    following: Launch | None = None
    wait: str | None = None
    kernel: Packet | None = None
    unfinished: list[Packet] = []
    is_past, is_placed = False, reached.packet is not None
    events = _split(_split(stream.events(as_run=True), reached.since, _DONE), reached.packet, _HERE)
    watched = set(KERNEL_DISPATCHES)
    if is_placed:
        watched |= {*MEMORY_WRITERS, *OPERATIONS, *WAITS}
    for event in run_state(events, watched, snapshots=True):
        if isinstance(event, Finding):
            is_past |= event is _HERE
            result.findings += [event] if event.severity != "note" else []
            if event is _DONE:
                unfinished.clear()
        elif (
            reached.within is not None
            and (event.packet if isinstance(event, Launch) else event).buffer not in reached.within
        ):
            if isinstance(event, Packet) and event.name not in WAITS:
                memory.take(event)
        elif isinstance(event, Packet) and event.name in KERNEL_DISPATCHES:
            kernel = kernel if is_past else event
        elif isinstance(event, Launch):
            if not is_past:
                unfinished.append(event.packet)
                last, wait = event, None
            following = following or (event if is_past else None)
        elif event.name not in WAITS:
            memory.take(event)
        elif not is_past or (wait is None and event.place in neighbours):
            is_old = (ring := rings[event.buffer]) is not None and not ring.is_pending(event.offset)
            wait = None if is_old else f"{event.name} at {event.place} waits for {_wait_words(event, memory)}"
    if wait:
        result.say("wait", wait)
    high = stream.dump.hang.address32_hi if stream.dump.hang else None
    if kernel:
        result.say("last dispatch", f"{kernel.name} at {kernel.place}: {phrase_of(kernel)}")
        result.last_launch = kernel
        result.dispatch = kernel_dispatch(kernel) if kernel.name == "KERNEL_DISPATCH" else None
    elif last and not reached.is_blind:
        _tell_launch(stream, "last", last, is_placed, high, result)
    elif following and reached.looks_ahead:
        _tell_launch(stream, "next", following, is_placed, high, result)
    if reached.is_bounded and len(unfinished) > 1:
        places = listed([f"{packet.name} at {packet.place}" for packet in unfinished], LISTED)
        result.say(
            "suspects", f"the dump does not tell which of these {len(unfinished)} launches it is: {places}", True
        )
    elif reached.is_bounded and last and not unfinished:
        result.say(
            "suspects", "no launch lies in that stretch, so it is a wait, or earlier work that had not drained", True
        )


def _split(events: Iterable[StreamEvent], stop: Packet | None, marker: Finding) -> Iterator[StreamEvent]:
    """The same events, with a marker after this packet."""
    for event in events:
        if stop and isinstance(event, Run) and event.buffer.name == stop.buffer and stop.offset in event.offsets:
            end, stop = event.offsets.index(stop.offset) + 1, None
            yield from (event.part(0, end), marker)
            if end < len(event.offsets):
                yield event.part(end)
        else:
            yield event


def _tell_launch(
    stream: Stream, which: str, launch: Launch, is_inferred: bool, address32_hi: int | None, result: Diagnosis
) -> None:
    if address32_hi is not None:  # RADV sets the shaders' upper address bits in a preamble that its report leaves out.
        table = registers_of(launch.packet.layout.target.gpu)
        high = address32_hi >> 8 & 0xFF
        launch.registers = {table[name].offset: high for name in table if "_PGM_HI" in name} | launch.registers
    topic = f"{which} {'dispatch' if launch.is_dispatch else 'draw'}"
    result.say(topic, f"{launch.packet.name} at {place_of(stream, launch.packet)}: {describe(launch)}", is_inferred)
    result.last_launch = launch.packet
    result.dispatch = dispatch_state(launch) if launch.is_dispatch else None


def _wait_words(packet: Packet, memory: Memory) -> str:
    wait = wait_of(packet)
    if wait is None and "poll_reg" not in packet.fields:
        return "its test to pass"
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
