"""The packets that lead into device-generated commands, which the GPU writes later and no dump holds.

A graphics queue calls them. A compute queue cannot, so it jumps to them, and first writes the jump back at their end.
"""

from collections.abc import Sequence

from pm4.packets.packet import Packet
from pm4.stream.packet_runs import Framed
from pm4.support.findings import CommandRef

_JUMP_HEADER, _CHAIN = 0xC002_3F00, 1 << 20
_BETWEEN = ("NOP", "TYPE2", "ACQUIRE_MEM")  # What may stand between the write and the jump.


def is_chain(words: Sequence[int]) -> bool:
    """Whether these dwords are an INDIRECT_BUFFER that jumps."""
    return len(words) == 4 and words[0] == _JUMP_HEADER and bool(words[3] & _CHAIN)


def writes_way_back(packet: Packet) -> bool:
    return packet.name == "WRITE_DATA" and is_chain(packet.dwords[4:])


def way_back(framed: Framed, number: int) -> Packet | None:
    """If the chain with this number leads into generated commands, the jump that they will end in."""
    earlier = (framed.packet(before) for before in range(number - 1, -1, -1))
    write = next((packet for packet in earlier if packet.name not in _BETWEEN), None)
    if write is None or not writes_way_back(write):
        return None
    jump = framed.codec.packet(write.data[16:])
    return Packet(jump.data, jump.layout, write.buffer, write.offset)


def executes_generated(call: CommandRef | None) -> bool:
    return call is not None and call.cmd.startswith("vkCmdExecuteGeneratedCommands")
