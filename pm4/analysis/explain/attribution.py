"""Putting a real driver's packets under the commands that caused them.
`check` pairs each command's work with the dump's, which pins the dump to the lowered trace. Between two pins, a packet
takes the reason of the lowered one of its kind. So reasons are inferred, and commands too unless the capture has them.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import cast

from msgspec.structs import replace

from pm4.analysis.check.exact import kind_of
from pm4.analysis.check.sides import has_the_traces_calls
from pm4.analysis.compare.alignment import equal_items
from pm4.analysis.compare.pairing import call_key
from pm4.execution.registers import is_launch
from pm4.lowering.lowered import Lowered
from pm4.lowering.meta.opaque import is_opaque
from pm4.lowering.submit.ibs import Ib
from pm4.packets.packet import Origin, Packet
from pm4.packets.unresolved import slots
from pm4.radv.meta import OPAQUE_OPS, MetaOp, MetaShader
from pm4.stream.stream import Stream
from pm4.support.findings import CommandRef

_NUMBER = re.compile(r"\b(\d+|0x[0-9a-f]+)\b")
_OTHER_VALUES = "the modelled driver has a packet like this here, with other values"


def _pins(
    model: list[tuple[int, Packet]], actual: list[Packet], pairs: Sequence[tuple[Packet, Packet]]
) -> Iterator[tuple[int, int]]:
    """Positions of the same work in both, rising in both."""
    mine, theirs = _positions(packet for _, packet in model), _positions(actual)
    last = -1, -1
    for expected, found in pairs:
        i, j = (
            _after(mine[expected.buffer, expected.offset], last[0]),
            _after(theirs[found.buffer, found.offset], last[1]),
        )
        if i is not None and j is not None:
            yield (last := (i, j))


def _positions(packets: Iterable[Packet]) -> dict[tuple[str, int], list[int]]:
    positions = defaultdict(list)
    for position, packet in enumerate(packets):
        positions[packet.buffer, packet.offset].append(position)
    return positions


def _after(positions: list[int], last: int) -> int | None:
    at = bisect_right(positions, last)
    return positions[at] if at < len(positions) else None


def _fitting(model: Packet, actual: Packet) -> Origin:
    """The lowered packet's origin, less a reason whose numbers need not be the real packet's."""
    origin = cast(Origin, model.origin)
    if model.data == actual.data or not _NUMBER.search(origin.why):
        return origin
    differing = int.from_bytes(model.data, "little") ^ int.from_bytes(actual.data, "little")
    for slot in slots(model):
        if slot.unresolved.symbol:
            differing &= ~(slot.field.mask << 32 * slot.position)
    if not differing:
        return origin
    return replace(origin, why=f"a part of the driver's {origin.meta.title}" if origin.meta else _OTHER_VALUES)


def _matches(model: list[Packet], actual: list[Packet]) -> dict[int, int]:
    return {j: i for i, j in equal_items(list(map(kind_of, model)), list(map(kind_of, actual)))}


def _as_run(lowered: Lowered) -> Iterator[tuple[int, Packet]]:
    """Each lowered packet, with the number of its submit."""
    secondaries = {ib.address: ib for ib in lowered.ibs if ib.role == "secondary"}

    def run(ib: Ib) -> Iterator[Packet]:
        for packet in ib.packets:
            yield packet
            if packet.name == "INDIRECT_BUFFER" and (called := secondaries.get(packet.number("address"))):
                yield from run(called)

    for command, ibs in lowered.submissions:
        for ib in ibs:
            for packet in run(ib):
                origin = packet.origin
                if origin and not ib.command_buffer:  # Submits share a preamble.
                    origin = replace(origin, command=command)
                yield command.position or 0, Packet(packet.data, packet.layout, packet.buffer, packet.offset, origin)


def _unmatched(packet: Packet, command: CommandRef, model: list[Packet]) -> Origin:
    """Another driver may write the same registers at another time, or with other packets."""
    written = {register.offset for _, register in packet.layout.registers}
    likes = [
        expected.origin
        for expected in model
        if expected.origin
        and not is_launch(expected.name)
        and (
            any(r.offset in written for _, r in expected.layout.registers)
            if written
            else kind_of(expected) == kind_of(packet)
        )
    ]
    likes = [like for like in likes if like.command == command] or likes[-1:]
    if not likes and packet.name == "INDIRECT_BUFFER":
        return Origin(command, "run the packets of another buffer")
    if not likes:
        return Origin(command, "the modelled driver has nothing like this here")
    causes = dict.fromkeys(cause for like in likes for cause in (like.command, *like.causes) if cause != command)
    reasons = dict.fromkeys(like.why for like in likes if not _NUMBER.search(like.why))
    return Origin(command, "; ".join(reasons) or _OTHER_VALUES, tuple(causes))


def _stretch(model: list[Packet], actual: list[Packet], before: Packet | None, submit: CommandRef) -> Iterator[Packet]:
    """The real packets between two pins, each with an origin. Both lists end with the second pin, if there is one.

    A packet with no match goes with the next in its buffer that has one, and a whole such buffer with the `submit`.
    """
    origins = {j: _fitting(model[i], actual[j]) for j, i in _matches(model[:-1], actual[:-1]).items()}
    if model and actual and model[-1].name == actual[-1].name:
        origins[len(actual) - 1] = _fitting(model[-1], actual[-1])
    for buffer, group in groupby(range(len(actual)), lambda j: actual[j].buffer):
        indexes = list(group)
        known = [(j, origin) for j in indexes if (origin := origins.get(j))]
        fallback = known[-1][1] if known else before.origin if before and before.buffer == buffer else None
        for j in indexes:
            packet, origin = actual[j], origins.get(j)
            if origin is None:
                near = next((origin for k, origin in known if k > j), fallback)
                origin = _unmatched(packet, near.command if near else submit, model)
            yield Packet(packet.data, packet.layout, buffer, packet.offset, replace(origin, unresolved=()))


def _ibs(stream: Stream, packets: list[Packet], begun: set[str | None]) -> Iterator[Ib]:
    """A buffer, cut wherever it goes on to another command buffer, as files of IBs back to back do."""
    buffer = next(buffer for buffer in stream.dump.buffers if buffer.name == packets[0].buffer)
    for owner, group in groupby(packets, _owner):
        own = list(group)
        role = "commands" if owner else "preamble or postamble"
        yield Ib(buffer.name, role, stream.queue_of(buffer), buffer.address or 0, own, owner, owner in begun)
        begun.add(owner)


def _owner(packet: Packet) -> str | None:
    assert packet.origin is not None
    return None if "Queue" in packet.origin.command.cmd else packet.origin.command.command_buffer


def _opaque_work(model: Iterable[Packet]) -> dict[Hashable, tuple[Origin, bool]]:
    """For each call with work that pm4 does not imitate: an origin for its packets, and whether that is all it does."""
    found = {}
    for packet in filter(is_opaque, model):
        origin = cast(Origin, packet.origin)
        assert origin.meta is not None
        part = Origin(origin.command, f"a part of the driver's {origin.meta.title}", meta=origin.meta)
        found[call_key(origin.command)] = part, not OPAQUE_OPS[origin.meta.op]
    return found


def attributed(lowered: Lowered, stream: Stream, pairs: Sequence[tuple[Packet, Packet]]) -> list[Ib]:
    """The dump's buffers, each once, with an origin on every packet."""
    rings = {buffer.name for buffer in stream.dump.buffers if buffer.ring}
    model = list(_as_run(lowered))
    actual = [packet for packet in stream.packets(as_run=True) if packet.buffer not in rings]
    has_calls = has_the_traces_calls(lowered.trace, stream)
    # Without facts, the driver's own work may be paired with like work of another command buffer.
    pairs = [
        (expected, found) for expected, found in pairs if expected.layout.target.queue is found.layout.target.queue
    ]
    partners = {(found.buffer, found.offset): expected for expected, found in pairs if is_launch(found.name)}
    pins = [(-1, -1), *_pins(model, actual, pairs), (len(model) - 1, len(actual) - 1)]
    buffers: dict[str, dict[int, Packet]] = defaultdict(dict)
    opaque = _opaque_work(packet for _, packet in model)
    before, submits = None, {submission.command.position: submission.command for submission in lowered.submissions}
    for (i, j), (end, other_end) in pairwise(pins):
        mine = [packet for _, packet in model[i + 1 : end + 1]]
        submit = submits.get(model[end][0] if model else 0, CommandRef("submits", None, "vkQueueSubmit"))
        for packet in _stretch(mine, actual[j + 1 : other_end + 1], before, submit):
            partner = partners.get((packet.buffer, packet.offset))
            if partner:  # Task streams run out of order, so their launches are paired but pin nothing.
                packet.origin = replace(_fitting(partner, packet), unresolved=())
            elif (
                has_calls
                and packet.origin
                and (recorded := stream.call_at(packet.buffer, packet.offset))
                and recorded[1:] != packet.origin.command[1:]
            ):
                packet.origin = _unmatched(packet, recorded, mine)
            if packet.origin and not partner and (work := opaque.get(call_key(packet.origin.command))):
                part, is_whole_call = work
                if packet.name == "DISPATCH_DIRECT" or (is_whole_call and not packet.origin.causes):
                    packet.origin = part
            if packet.origin and is_launch(packet.name) and not (packet.origin.program or packet.origin.meta):
                packet.origin = replace(packet.origin, meta=MetaShader(MetaOp.UNIDENTIFIED))
            before = buffers[packet.buffer].setdefault(packet.offset, packet)
    begun: set[str | None] = set()
    return [ib for packets in buffers.values() for ib in _ibs(stream, list(packets.values()), begun)]
