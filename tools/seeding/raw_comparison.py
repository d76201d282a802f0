"""Whether two captures differ only in free choices, judged from their dwords and not by `check` or `diff`."""

from collections.abc import Iterator, Sequence

import pm4
from pm4.execution.effects import Effect, Sync, Transfer, effects_of
from pm4.execution.pointers import PointerFollower, code_at
from pm4.execution.registers import Launch
from pm4.hardware.registers import registers_of
from pm4.radv.facts import Facts
from pm4.stream.dump import Dump
from tools.seeding.excuses import register_excuse

SAME = "RADV's stream is the same"
FREE = "the stream differs only where the table allows it"
OTHER_BARRIERS = "only waits and cache actions differ, and those that the trace needs are there"


class _Capture:
    def __init__(self, dump: Dump) -> None:
        stream = pm4.decode(dump)
        effects = effects_of(stream, [])
        self.follower, self.memory = PointerFollower(stream), {buffer.name: buffer.memory for buffer in dump.buffers}
        self.work = [effect for effect in effects if not _synchronises(effect)]
        self.synchronisation = [effect.packet.data for effect in effects if _synchronises(effect)]
        facts = dump.facts or Facts()
        self.addresses = {("buffer", name): address for name, address in facts.buffer_addresses.items()}
        self.addresses |= {("image", name): address for name, address in facts.image_addresses.items()}

    def pointed_at(self, launch: Launch) -> list[int]:
        items = (item for pointee in self.follower.follow(launch) for item in pointee.items)
        return [word for item in items if any(item.words or ()) for word in item.words or ()]

    def pointers(self, launch: Launch) -> set[str]:
        return {pointee.register for pointee in self.follower.follow(launch)}

    def code(self, launch: Launch) -> list[bytes | None]:
        memory = self.memory[launch.packet.buffer]
        return [code_at(memory, address) for address in self.follower.shader_addresses(launch)] if memory else []


def _synchronises(effect: Effect) -> bool:
    return isinstance(effect, Sync) or (not isinstance(effect, Launch) and effect.is_bookkeeping)


def _without_padding(effect: Effect) -> Sequence[int]:
    """Mesa 25.0 leaves the last dword of an acceleration structure's header uninitialised."""
    is_header = isinstance(effect, Transfer) and effect.size > 4 and (effect.destination + effect.size) % 256 == 104
    return effect.packet.dwords[: -1 if is_header and effect.packet.name == "WRITE_DATA" else None]


def _differences(old: _Capture, new: _Capture) -> Iterator[bool]:
    """For each thing that differs, whether it is free to."""
    distances = {new.addresses.get(key, address) - address for key, address in old.addresses.items()}
    moves = {distance >> shift for distance in distances for shift in (0, 8)} | {0}

    def compare_words(ours: Sequence[int], theirs: Sequence[int]) -> Iterator[bool]:
        if list(ours) != list(theirs):
            yield len(ours) == len(theirs) and all(b - a in moves for a, b in zip(ours, theirs, strict=True))

    if list(map(type, old.work)) != list(map(type, new.work)):
        yield False
        return
    for ours, theirs in zip(old.work, new.work, strict=True):
        yield from compare_words(_without_padding(ours), _without_padding(theirs))
        if not isinstance(ours, Launch) or not isinstance(theirs, Launch):
            continue
        yield from compare_words(old.pointed_at(ours), new.pointed_at(theirs))
        if old.code(ours) != new.code(theirs):
            yield False
        for offset in ours.registers.keys() | theirs.registers.keys():
            a, b = (launch.registers.get(offset) or 0 for launch in (ours, theirs))
            if a != b:
                register = registers_of(ours.packet.layout.target.gpu).at(offset)
                is_followed = "_PGM_LO" in register.name or register.name in old.pointers(ours)
                yield is_followed or b - a in moves or register_excuse(register, a ^ b, [ours]) is not None


def free_choice(right: Dump, other: Dump) -> str | None:
    """Why the other capture is as right as the first, if it is."""
    old, new = _Capture(right), _Capture(other)
    differences = list(_differences(old, new))
    if not all(differences):
        return None
    if old.synchronisation != new.synchronisation:
        return OTHER_BARRIERS
    return FREE if differences else SAME
