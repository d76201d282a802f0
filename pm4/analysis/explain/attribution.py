"""Putting a real driver's packets under the commands that caused them.

`check` pairs each command's work with the dump's, which pins the dump to the lowered trace. Between two pins,
a packet takes the reason of the lowered one of its kind. So the reasons are inferred.
"""

from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, pairwise

from pm4.analysis.check.exact import kind_of
from pm4.analysis.check.report import Report
from pm4.execution.registers import is_launch
from pm4.lowering.lowered import Ib, Lowered
from pm4.packets.packet import Origin, Packet
from pm4.stream.stream import Stream
from pm4.support.findings import CommandRef

_LONGEST_STRETCH = 4096  # Matching takes quadratic time, and is of little use so far from a pin.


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
                    origin = origin._replace(command=command)
                yield command.position or 0, Packet(packet.data, packet.layout, origin=origin)


def _pins(model: list[tuple[int, Packet]], actual: list[Packet], report: Report) -> Iterator[tuple[int, int]]:
    """Positions of the same work in both, rising in both."""
    made: dict[tuple[int, CommandRef], list[int]] = defaultdict(list)
    seen: dict[tuple[str, int], list[int]] = defaultdict(list)
    for i, (submit, packet) in enumerate(model):
        if packet.origin:
            made[submit, packet.origin.command].append(i)
    for j, packet in enumerate(actual):
        seen[packet.buffer, packet.offset].append(j)
    last = (-1, -1)
    for submit, command, work in report.paired:
        alike = (i for i in made[submit, command] if i > last[0] and model[i][1].name == work.name)
        later = (j for j in seen[work.buffer, work.offset] if j > last[1])
        if (pin := next(zip(alike, later, strict=False), None)) is not None:
            yield (last := pin)


def _matches(model: list[Packet], actual: list[Packet]) -> dict[int, int]:
    mine, theirs = (list(map(kind_of, each[:_LONGEST_STRETCH])) for each in (model, actual))
    if mine == theirs:
        return {i: i for i in range(len(mine))}
    blocks = SequenceMatcher(None, theirs, mine, autojunk=False).get_matching_blocks()
    return {j + k: i + k for j, i, size in blocks for k in range(size)}


def _unmatched(packet: Packet, command: CommandRef, model: list[Packet]) -> Origin:
    """Another driver may write the same registers at another time, or with other packets."""
    written = {register.offset for _, register in packet.layout.registers}
    likes = [
        each.origin
        for each in model
        if each.origin
        and not is_launch(each.name)
        and (
            any(r.offset in written for _, r in each.layout.registers) if written else kind_of(each) == kind_of(packet)
        )
    ]
    likes = [each for each in likes if each.command == command] or likes[-1:]
    if not likes:
        return Origin(command, "the modelled driver has nothing like this here")
    causes = dict.fromkeys(cause for each in likes for cause in (each.command, *each.causes) if cause != command)
    return Origin(command, "; ".join(dict.fromkeys(each.why for each in likes)), tuple(causes))


def _stretch(model: list[Packet], actual: list[Packet], before: Packet | None, submit: CommandRef) -> Iterator[Packet]:
    """It ends with a pin, unless it is the last.

    A packet with no match goes with the next in its buffer that has one, and a whole such buffer with the `submit`.
    """
    origins = {j: model[i].origin for j, i in _matches(model[:-1], actual[:-1]).items()}
    if model and actual and model[-1].name == actual[-1].name:
        origins[len(actual) - 1] = model[-1].origin
    for buffer, group in groupby(range(len(actual)), lambda j: actual[j].buffer):
        indexes = list(group)
        known = [(j, origin) for j in indexes if (origin := origins.get(j))]
        fallback = known[-1][1] if known else before.origin if before and before.buffer == buffer else None
        for j in indexes:
            packet, origin = actual[j], origins.get(j)
            if origin is None:
                near = next((each for k, each in known if k > j), fallback)
                origin = _unmatched(packet, near.command if near else submit, model)
            yield Packet(packet.data, packet.layout, buffer, packet.offset, origin._replace(unresolved=()))


def _ibs(stream: Stream, packets: list[Packet], begun: set[str | None]) -> Iterator[Ib]:
    """A buffer, cut wherever it goes on to another command buffer, as files of IBs back to back do."""
    buffer = next(each for each in stream.dump.buffers if each.name == packets[0].buffer)
    for owner, group in groupby(packets, _owner):
        own = list(group)
        role = "commands" if owner else "preamble or postamble"
        yield Ib(buffer.name, role, stream.queue_of(buffer), buffer.address or 0, own, owner, owner in begun)
        begun.add(owner)


def _owner(packet: Packet) -> str | None:
    assert packet.origin is not None
    return None if "Queue" in packet.origin.command.cmd else packet.origin.command.command_buffer


def attributed(lowered: Lowered, stream: Stream, report: Report) -> list[Ib]:
    """The dump's buffers, each once, with an origin on every packet."""
    rings = {each.name for each in stream.dump.buffers if each.ring}
    model = list(_as_run(lowered))
    actual = [each for each in stream.packets(as_run=True) if each.buffer not in rings]
    pins = [(-1, -1), *_pins(model, actual, report), (len(model) - 1, len(actual) - 1)]
    buffers: dict[str, dict[int, Packet]] = defaultdict(dict)
    before, submits = None, {each.command.position: each.command for each in lowered.submissions}
    for (i, j), (end, other_end) in pairwise(pins):
        mine = [packet for _, packet in model[i + 1 : end + 1]]
        submit = submits.get(model[end][0] if model else 0, CommandRef("submits", None, "vkQueueSubmit"))
        for packet in _stretch(mine, actual[j + 1 : other_end + 1], before, submit):
            before = buffers[packet.buffer].setdefault(packet.offset, packet)
    begun: set[str | None] = set()
    return [ib for packets in buffers.values() for ib in _ibs(stream, list(packets.values()), begun)]
