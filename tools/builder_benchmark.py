"""Time a launch sequence with `pm4.Builder`, against `pm4.packet` and against bare lists that check nothing."""

import struct
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import pm4

WHERE = {"gpu": "navi31", "queue": "compute"}
_LAUNCHES = 200
_CODE, _ARGUMENTS, _FENCE = 0x7F12_3456_7800, 0x7F00_0010_0000, 0x7F00_0020_0000


def with_builder() -> bytes:
    queue = pm4.Builder(**WHERE)
    for i in range(_LAUNCHES):
        queue.acquire_mem(coher_size=0xFFFF_FFFF, glk_inv=1, glv_inv=1, gl1_inv=1)
        queue.set("COMPUTE_PGM_LO", [_CODE >> 8 & 0xFFFF_FFFF, _CODE >> 40])
        queue.set("COMPUTE_PGM_RSRC1", [0x600C_0040, 0x84])
        queue.set("COMPUTE_PGM_RSRC3", 0)
        queue.set("COMPUTE_USER_DATA_0", [_ARGUMENTS + 256 * i & 0xFFFF_FFFF, _ARGUMENTS >> 32])
        queue.set("COMPUTE_START_X", [0, 0, 0, 64, 1, 1])
        queue.dispatch_direct(dim_x=1 + i, dim_y=1, dim_z=1, compute_shader_en=1, force_start_at_000=1, cs_w32_en=1)
        queue.event_write(event_type="CS_PARTIAL_FLUSH", event_index="PARTIAL_FLUSH")
        queue.release_mem(
            event_type="BOTTOM_OF_PIPE_TS", event_index="END_OF_PIPE", data_sel="VALUE_32BIT", address=_FENCE, data=i
        )
    return bytes(queue)


def with_packet() -> bytes:
    """It uses only what release 1.0 has."""
    packets = []
    for i in range(_LAUNCHES):
        packets.append(pm4.packet("ACQUIRE_MEM", coher_size=0xFFFF_FFFF, glk_inv=1, glv_inv=1, gl1_inv=1, **WHERE))
        for run in (
            {"PGM_LO": _CODE >> 8 & 0xFFFF_FFFF, "PGM_HI": _CODE >> 40},
            {"PGM_RSRC1": 0x600C_0040, "PGM_RSRC2": 0x84},
            {"PGM_RSRC3": 0},
            {"USER_DATA_0": _ARGUMENTS + 256 * i & 0xFFFF_FFFF, "USER_DATA_1": _ARGUMENTS >> 32},
            {"START_X": 0, "START_Y": 0, "START_Z": 0, "NUM_THREAD_X": 64, "NUM_THREAD_Y": 1, "NUM_THREAD_Z": 1},
        ):
            packets.append(
                pm4.packet("SET_SH_REG", registers={f"COMPUTE_{name}": value for name, value in run.items()}, **WHERE)
            )
        flags: dict[str, Any] = {"compute_shader_en": 1, "force_start_at_000": 1, "cs_w32_en": 1}
        packets.append(pm4.packet("DISPATCH_DIRECT", dim_x=1 + i, dim_y=1, dim_z=1, **flags, **WHERE))
        packets.append(pm4.packet("EVENT_WRITE", event_type="CS_PARTIAL_FLUSH", event_index="PARTIAL_FLUSH", **WHERE))
        event = {"event_type": "BOTTOM_OF_PIPE_TS", "event_index": "END_OF_PIPE"}
        packets.append(pm4.packet("RELEASE_MEM", **event, data_sel="VALUE_32BIT", address=_FENCE, data=i, **WHERE))
    return b"".join(map(bytes, packets))


def unchecked() -> bytes:
    """The least that a runtime in Python could do: numbers worked out by hand, and one helper for the header."""
    words: list[int] = []

    def packet(opcode: int, *body: int) -> None:
        words.extend((3 << 30 | len(body) - 1 << 16 | opcode << 8, *body))

    for i in range(_LAUNCHES):
        packet(0x58, 0, 0xFFFF_FFFF, 0, 0, 0, 0, 0x380)
        packet(0x76, 0x20C, _CODE >> 8 & 0xFFFF_FFFF, _CODE >> 40)
        packet(0x76, 0x212, 0x600C_0040, 0x84)
        packet(0x76, 0x228, 0)
        packet(0x76, 0x240, _ARGUMENTS + 256 * i & 0xFFFF_FFFF, _ARGUMENTS >> 32)
        packet(0x76, 0x204, 0, 0, 0, 64, 1, 1)
        packet(0x15, 1 + i, 1, 1, 0x8005)
        packet(0x46, 0x407)
        packet(0x49, 0x528, 1 << 29, _FENCE & 0xFFFF_FFFF, _FENCE >> 32, i, 0, 0)
    return struct.pack(f"<{len(words)}I", *words)


def microseconds(make: Callable[[], bytes]) -> float:
    return min(timeit.repeat(make, number=1, repeat=25)) / _LAUNCHES * 1e6


def rows() -> Iterator[str]:
    ours = microseconds(with_builder)
    for name, peer in (("`pm4.packet`", with_packet), ("bare lists", unchecked)):
        theirs = microseconds(peer)
        yield f"| `pm4.Builder`, a launch | {ours:.1f} us | {name} | {theirs:.1f} us | {ours / theirs:.2f} |"


if __name__ == "__main__":
    print(*rows(), sep="\n")
