"""Finding a dispatch's push constants among its user data.

The compiler's facts give the layout. Without them it differs between versions of the driver, but in every version
the pointers come first, then the constants that have registers, in their order, then the grid.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pm4.analysis.compare.differences import Difference
from pm4.hardware.compute import USER_DATA_REGISTERS
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.user_data import INLINE_BESIDE_POINTER
from pm4.radv.user_data import UserData, UserSgpr

_RARE_FROM = 1 << 16
_SHOWN = 3


class _Reading(NamedTuple):
    """The registers from `first` on hold constants."""

    first: int
    has_pointer: bool


def _agree(wanted: int | None, found: int | None) -> bool:
    return wanted is None or wanted == found


def _last_used(values: Sequence[int | None], candidates: Sequence[int], push: dict[int, int | None]) -> int | None:
    """If the values are a subsequence of these dwords: how many of those it takes to hold them all."""
    at = 0
    for value in values:
        while at < len(candidates) and not _agree(push.get(candidates[at]), value):
            at += 1
        if at == len(candidates):
            return None
        at += 1
    return at


def _with_constants(foreseen: UserData, first: int, dwords: Sequence[int]) -> UserData:
    """A layout with these constants from a register on. Only the sets' pointers are sure to be where foreseen."""
    slots: dict[UserSgpr, int] = {slot: at for slot, at in foreseen.slots.items() if slot is UserSgpr.SET_TABLE}
    return UserData(foreseen.sets, slots | {UserSgpr.INLINE_PUSH: first}, tuple(dwords), foreseen.count)


class Found(NamedTuple):
    """`layout` is None if the constants are there, but their places are not certain."""

    layout: UserData | None
    differences: Sequence[Difference] = ()


def find_push_constants(
    program: ComputeProgram, push: dict[int, int | None], registers: Sequence[int | None], reserved: int, is_full: bool
) -> Found:
    """`registers` is the user data without the grid's size, of which the first so many are `reserved`.

    `is_full` says that no register is left free.
    """
    shader, layout = program.shader, program.user_data
    assert shader is not None
    # The compiler may find that an index has few values, and give all constants registers in place of the pointer.
    all_read = sorted(shader.push_dwords | shader.other_push_dwords)
    is_telling = any(push.get(dword) is not None for dword in shader.other_push_dwords) and len(all_read) <= len(
        registers
    )
    if is_telling and all(map(_agree, map(push.get, all_read), registers[-len(all_read) :])):
        return Found(_with_constants(layout, len(registers) - len(all_read), all_read))
    as_lowered = registers[layout.first_inline :]
    misplaced = [
        i
        for i, (dword, value) in enumerate(zip(layout.inline, as_lowered, strict=False))
        if not _agree(push.get(dword), value)
    ]
    if len(registers) == layout.first_inline + len(layout.inline) and not misplaced:
        return Found(layout)
    reads = sorted(shader.push_dwords)
    needs_pointer = bool(shader.other_push_dwords) and layout.push_pointer is not None
    sets = 1 if layout.set_table is not None else len(layout.sets)

    def readings(set_count: int) -> Iterator[_Reading]:
        first = reserved + set_count
        if program.dynamic_buffers:  # Their descriptors share the constants' pointer, or have one of their own.
            yield from (_Reading(first + 1, False), _Reading(first + 1, True), _Reading(first + 2, True))
        else:
            yield from (_Reading(first, False), _Reading(first + 1, True))

    def is_likely(reading: _Reading, left_over: int) -> bool:
        """A driver spends a register on a pointer only if the constants do not all fit."""
        if not reading.has_pointer or needs_pointer or shader.unrolled_push_dwords:
            return True
        is_crowded = is_full or len(registers) - reading.first >= INLINE_BESIDE_POINTER
        return is_crowded and left_over > (0 if program.dynamic_buffers else 1)

    closest: tuple[_Reading, list[int]] | None = None
    for reading in readings(sets):
        count = len(registers) - reading.first
        fits = count <= len(reads) if reading.has_pointer else count == len(reads) and not needs_pointer
        is_wasteful = needs_pointer and count < min(len(reads), INLINE_BESIDE_POINTER) and not is_full
        if count >= 0 and fits and not is_wasteful and is_likely(reading, len(reads) - count):
            wrong = [i for i in range(count) if not _agree(push.get(reads[i]), registers[reading.first + i])]
            if not wrong:
                return Found(_with_constants(layout, reading.first, reads[:count]))
            if closest is None or len(wrong) < len(closest[1]):
                closest = reading, wrong
    # The compiler may have dropped reads, or made fixed ones of a loop's. That shifts all later registers,
    # so it cannot explain one wrong value among right ones, unless that is another constant, and a rare one.
    odd = [registers[closest[0].first + i] or 0 for i in closest[1]] if closest else []
    is_lone = len(odd) == 1 and (odd[0] < _RARE_FROM or odd[0] not in push.values())
    if not is_lone:
        candidates = sorted({*reads, *shader.other_push_dwords, *shader.unrolled_push_dwords})
        for reading in (reading for count in range(sets, -1, -1) for reading in readings(count)):
            used = _last_used(registers[reading.first :], candidates, push) if reading.first <= len(registers) else None
            if used is not None and is_likely(reading, len(candidates) - used):
                return Found(None)
    if closest is None:
        shown = ", ".join(
            "unset" if value is None else hex(value) for value in registers[reserved + sets : USER_DATA_REGISTERS]
        )
        return Found(None, [Difference("the user data", "the push constants that the shader reads", shown or "none")])
    reading, wrong = closest
    names = {
        i: f"the push constant at byte {4 * reads[i]}, in COMPUTE_USER_DATA_{reading.first + i},"
        for i in wrong[:_SHOWN]
    }
    return Found(None, [Difference(name, push[reads[i]], registers[reading.first + i]) for i, name in names.items()])
