"""Dumps that a program holds in memory: buffers, lists of dwords or packets, and what `lower` gives."""

import operator
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from contextlib import suppress
from typing import Any, Protocol, SupportsIndex, runtime_checkable

from pm4.dumps.binary import read_binary
from pm4.packets.packet import Packet
from pm4.stream.dump import Dump, DumpBuffer
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.errors import InputError


@runtime_checkable
class SupportsDump(Protocol):
    """Anything that can stand for a dump, such as a lowered trace."""

    def to_dump(self) -> Dump: ...


# A buffer is anything that `memoryview` takes, such as an `array`, an `mmap` or NumPy's arrays.
InMemory = Stream | Dump | SupportsDump | Packet | bytearray | memoryview | Iterable[int] | Iterable[Packet]


def dump_in_memory(source: object) -> Dump | bytes:
    """The dump or, for a buffer of single bytes, those bytes, which may be of any format."""
    if isinstance(source, Stream | Dump):
        return source if isinstance(source, Dump) else source.dump
    if isinstance(source, SupportsDump):
        return source.to_dump()
    if isinstance(source, Packet):
        return _of_packets([source])
    with suppress(TypeError), memoryview(source) as view:  # type: ignore[arg-type]
        if view.itemsize == 1:
            return view.tobytes()
        if view.itemsize == 4 and view.format[-1] in "iIlL":
            return read_binary(view.tobytes())
    if not isinstance(source, Iterable) or isinstance(source, Mapping | AbstractSet):
        raise TypeError(f"a dump is a path, a buffer, or a list of dwords or packets, not {type(source).__name__}")
    items = list(source)
    if items and all(isinstance(item, Packet) for item in items):
        return _of_packets(items)
    return read_binary(dwords.pack([_dword(item, i) for i, item in enumerate(items)]))


def _dword(item: Any, position: int) -> int:
    if not isinstance(item, SupportsIndex):
        raise TypeError(f"item {position} is {type(item).__name__}, and a list must be all dwords or all packets")
    if not 0 <= operator.index(item) <= dwords.DWORD_MASK:
        raise InputError(f"item {position}, {operator.index(item):#x}, does not fit a dword")
    return operator.index(item)


def _of_packets(packets: list[Packet]) -> Dump:
    """The packets know their GPU, and their queue too if they agree on it."""
    targets = {packet.layout.target for packet in packets}
    if len({target.gpu for target in targets}) > 1:
        raise InputError(
            f"the packets are for several GPUs: {', '.join(sorted({target.gpu.name for target in targets}))}"
        )
    gpu, queue = packets[0].layout.target
    return Dump(
        "packets", [DumpBuffer("ib0", b"".join(map(bytes, packets)), queue if len(targets) == 1 else None)], gpu
    )
