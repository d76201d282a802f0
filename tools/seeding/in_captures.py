"""Change each field of each packet, register and descriptor of a real capture in turn, and ask `check`.

The recorded calls stay as they were. A change that passes must have an entry in the table of what may differ.
Usage: python -m tools.seeding.in_captures GPU ... [--sample N]
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from random import Random
from typing import NamedTuple

import pm4
from pm4.analysis.compare.differences import Unverified
from pm4.analysis.compare.pairing import call_key
from pm4.execution.effects import effects_of
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch, run_state
from pm4.hardware.descriptors import descriptor_format
from pm4.packets.language.cells import Role
from pm4.stream.dump import Dump
from pm4.stream.memory import DumpMemory
from tools.seeding.edits import captured, edited
from tools.seeding.excuses import descriptor_excuse, packet_excuse, register_excuse
from tools.seeding.tally import CAUGHT, MISSED, Outcome, main
from tools.traces.calls import Json

OPAQUE = "lies in the driver's opaque work, which the verdict names as not compared"
OUT_OF_SIGHT = "inconclusive: it now points at memory that the capture did not keep"


class Change(NamedTuple):
    """`excuse` is why it may pass."""

    name: str
    apply: Callable[[], Dump]
    excuse: str | None


class _Flipped(NamedTuple):
    """A dump's memory with one bit inverted."""

    memory: DumpMemory
    bit: int

    def read(self, address: int, size: int) -> bytes | None:
        data, place = self.memory.read(address, size), self.bit - 8 * address
        if data is None or not 0 <= place < 8 * len(data):
            return data
        return (int.from_bytes(data, "little") ^ 1 << place).to_bytes(len(data), "little")

    def buffer_at(self, address: int) -> range | None:
        return self.memory.buffer_at(address)


def _with_memory_flipped(dump: Dump, bit: int) -> Dump:
    buffers = [replace(buffer, memory=buffer.memory and _Flipped(buffer.memory, bit)) for buffer in dump.buffers]
    return replace(dump, buffers=buffers)


def _with_packet_flipped(dump: Dump, packet: pm4.Packet, bit: int) -> Dump:
    return edited(dump, [(packet, {bit // 32: packet.dwords[bit // 32] ^ 1 << bit % 32})])


def _readers(stream: pm4.Stream) -> dict[tuple[str, int, int], list[Launch]]:
    """For each write of a register, by its packet's place and its offset, the launches that run with its value."""
    readers, writers = defaultdict(list), defaultdict[object, dict[int, tuple[str, int, str]]](dict)
    for launch in run_state(stream.events(as_run=True), snapshots=True, writers=True, afresh=True):
        if isinstance(launch, Launch):
            current = writers[launch.queue, launch.submission]
            current.update(launch.writers or {})
            for offset, (buffer, place, _) in current.items():
                readers[buffer, place, offset].append(launch)
    return readers


def _points_at_nothing(follower: PointerFollower, register: str, launches: list[Launch]) -> bool:
    if "USER_DATA" not in register:
        return False
    followed = (pointee for launch in launches for pointee in follower.follow(launch, only=[register]))
    pointees = [pointee for pointee in followed if pointee.register == register]
    return bool(pointees) and not any(pointee.items or pointee.is_by_look for pointee in pointees)


def _opaque_places(trace: pm4.Trace, stream: pm4.Stream) -> set[str]:
    """The places of the packets that pm4 does not imitate: all of a build, and the one dispatch of other such work."""
    kinds = {call_key(call): works[0].kind for call, works in pm4.lower(trace, stream.gpu).opaque.items()}
    return {
        packet.place
        for packet in stream
        if (kind := kinds.get(call_key(stream.call_at(packet.buffer, packet.offset))))
        and (packet.name == "DISPATCH_DIRECT" or not kind.is_one_dispatch)
    }


def _packet_changes(dump: Dump, stream: pm4.Stream, opaque: set[str]) -> Iterator[Change]:
    readers, follower = _readers(stream), PointerFollower(stream)
    for packet in stream:
        cells = list(zip(packet.layout.cells, packet.layout.positions, strict=True))
        last_writes = {cell.register: position for cell, position in cells}  # Pairs may repeat a register.
        for cell, position in cells:
            if (
                position in (0, len(packet.dwords)) or cell.role is Role.INDEX
            ):  # tools.seeding.in_headers changes these.
                continue
            fields = cell.register.fields if cell.register else cell.fields
            for name, low in [(field.name, field.low) for field in fields] or [(cell.name, 0)]:
                if cell.register:
                    launches = readers[packet.buffer, packet.offset, cell.register.offset]
                    if position != last_writes[cell.register]:
                        launches = []
                    owner, excuse = cell.register.name, register_excuse(cell.register, 1 << low, launches)
                    if not excuse and _points_at_nothing(follower, cell.register.name, launches):
                        excuse = descriptor_excuse("pointer", "empty_set")
                    if not excuse:
                        imitated = [launch for launch in launches if launch.packet.place not in opaque]
                        is_opaque = packet.place in opaque or register_excuse(cell.register, 1 << low, imitated)
                        excuse = OPAQUE if is_opaque else None
                else:
                    owner, excuse = packet.name, packet_excuse(packet, name)
                    excuse = excuse or (OPAQUE if packet.place in opaque else None)
                change = partial(_with_packet_flipped, dump, packet, 32 * position + low)
                yield Change(f"{owner}.{name} at {packet.place}", change, excuse)


def _memory_changes(dump: Dump, stream: pm4.Stream, opaque: set[str]) -> Iterator[Change]:
    follower = PointerFollower(stream)
    launches = (
        effect for effect in effects_of(stream, []) if isinstance(effect, Launch) and effect.packet.place not in opaque
    )
    # The driver's own shaders are followed by the look of things. What else no register points at is a buffer's data.
    pointees = (
        pointee for launch in launches for pointee in follower.follow(launch) if "USER_DATA" in pointee.register
    )
    items = {item.address: (item, pointee.is_by_look) for pointee in pointees for item in pointee.items}
    for address, (item, is_by_look) in items.items():
        if item.descriptor:
            kind = item.descriptor.kind
            for name, (dword, field) in descriptor_format(stream.gpu, kind).fields.items():
                change = partial(_with_memory_flipped, dump, 8 * address + 32 * dword + field.low)
                excuse = descriptor_excuse("operand" if is_by_look else kind, name)
                yield Change(f"{kind} descriptor's {name} in {item.label}", change, excuse)
        elif item.words and not is_by_look:
            yield Change(f"first dword of {item.label}", partial(_with_memory_flipped, dump, 8 * address), None)


def outcomes(document: Json, gpu: str, sample: int | None, only: str = "") -> Iterator[Outcome]:
    """`only` is the start of the names of the changes to try."""
    trace, dump = pm4.load_trace(document), captured(document, gpu)
    assert pm4.check(trace, dump).passed
    stream = pm4.decode(dump)
    opaque = _opaque_places(trace, stream)
    changes = [*_packet_changes(dump, stream, opaque), *_memory_changes(dump, stream, opaque)]
    changes = [change for change in changes if change.name.startswith(only)]
    for change in Random(0).sample(changes, min(sample, len(changes))) if sample else changes:
        report = pm4.check(trace, change.apply())
        if report.verdict is pm4.Verdict.INCONCLUSIVE and Unverified.NOT_KEPT in report.not_compared:
            yield Outcome(change.name, OUT_OF_SIGHT)
        else:
            yield Outcome(change.name, CAUGHT if report.verdict is pm4.Verdict.FAIL else change.excuse or MISSED)


if __name__ == "__main__":
    main(outcomes, __doc__)
