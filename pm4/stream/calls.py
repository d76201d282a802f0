"""Which recorded Vulkan call wrote which dwords of an IB."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from pm4.support.findings import CommandRef


class CallSpan(NamedTuple):
    """A part of an IB that holds one chunk of one command buffer, from the dword `start` on.

    `ends` has the end of each call that finished in the chunk, counted from `start`. The first of those is call number
    `first`, where vkBeginCommandBuffer is 0. What follows the last end belongs to the next call.
    """

    command_buffer: str
    names: Sequence[str]  # Of all the command buffer's calls.
    positions: Sequence[int] | None  # Each command's place in the trace, where that is not simply its number.
    first: int
    ends: Sequence[int]
    start: int
    stop: int

    def call(self, number: int) -> CommandRef:
        number = min(number, len(self.names) - 1)
        if number in (0, len(self.names) - 1):
            return CommandRef(self.command_buffer, None, self.names[number])
        position = number - 1 if self.positions is None else self.positions[number - 1]
        return CommandRef(self.command_buffer, position, self.names[number])

    def call_at(self, offset: int) -> CommandRef:
        return self.call(self.first + bisect_right(self.ends, offset - self.start))


def call_at(spans: Sequence[CallSpan], offset: int) -> CommandRef | None:
    """The call that wrote a dword. A secondary that was copied in has a later span, within that of its caller."""
    for span in reversed(spans):
        if span.start <= offset < span.stop:
            return span.call_at(offset)
    return None
