"""Waits on memory, and the packets that could end them."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from pm4.execution.operations import OPERATIONS, written_by
from pm4.packets.packet import Packet
from pm4.packets.type3.common import Compare
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK

WAITS = ("WAIT_REG_MEM", "WAIT_REG_MEM64", "POLL_REGMEM")
MEMORY_WRITERS = frozenset(
    {
        "WRITE_DATA",
        "EVENT_WRITE",
        "EVENT_WRITE_ZPASS",
        "RELEASE_MEM",
        "EVENT_WRITE_EOP",
        "EVENT_WRITE_EOS",
        "COPY_DATA",
        "ATOMIC_MEM",
        "COND_WRITE",
        "DMA_DATA",
        "CP_DMA",
    }
)
_TESTS: dict[object, tuple[str, Callable[[int, int], bool]]] = {
    "LESS": ("<", operator.lt), "LESS_EQUAL": ("<=", operator.le), "EQUAL": ("==", operator.eq),
    "NOT_EQUAL": ("!=", operator.ne), "GREATER_EQUAL": (">=", operator.ge), "GREATER": (">", operator.gt),
}  # fmt: skip
# The others sample occlusion counters: 8 bytes for each render backend, 16 apart.
_SAMPLE_BYTES: dict[object, int] = {
    "SAMPLE_PIPELINESTAT": 88,
    **{f"SAMPLE_STREAMOUTSTATS{i}": 16 for i in ("", 0, 1, 2, 3)},
}
_LONG_WRITES_KEPT = 64
_SHORT_BYTES = 256


class MemoryWrite(NamedTuple):
    """`value` is all the bytes as one number, or None if the stream does not tell them."""

    packet: Packet
    address: int
    size: int
    value: int | None

    def value_at(self, address: int) -> int | None:
        return None if self.value is None else self.value >> 8 * (address - self.address)


class Wait(NamedTuple):
    """A packet that polls memory until a test passes."""

    packet: Packet
    address: int
    function: str
    reference: int
    mask: int

    def is_ended_by(self, write: MemoryWrite) -> bool:
        value = write.value_at(self.address)
        return value is None or self.passes(value)

    def passes(self, value: int) -> bool:
        return _TESTS[self.function][1](value & self.mask, self.reference)

    @property
    def always_ends(self) -> bool:
        return all(map(self.passes, (0, self.mask, self.reference)))

    @property
    def can_end(self) -> bool:
        return any(map(self.passes, (0, self.mask, self.reference)))

    def __str__(self) -> str:
        mask = "" if self.mask in (DWORD_MASK, (1 << 64) - 1) else f" & {self.mask:#x}"
        return f"memory at {self.address:#x}{mask} {_TESTS[self.function][0]} {self.reference:#x}"


def wait_of(packet: Packet) -> Wait | None:
    """None unless the packet waits for something in memory."""
    if packet.name not in WAITS:
        return None
    numbers = packet.numbers()
    function = str(Compare.get(numbers["function"]))
    if "address" not in numbers or function not in _TESTS:
        return None
    return Wait(packet, numbers["address"] & ADDRESS_MASK, function, numbers["reference"], numbers["mask"])


def memory_write(packet: Packet) -> MemoryWrite | None:
    name, numbers = packet.name, packet.numbers()
    if name in OPERATIONS:
        written = written_by(packet)
        return written and MemoryWrite(packet, written.address & ADDRESS_MASK, written.size, written.value)
    address = numbers.get("dst_address", numbers.get("write_address", numbers.get("address")))
    if address is None:
        return None
    size, value = 4, numbers.get("data", numbers.get("write_data"))
    if name == "WRITE_DATA":
        data = packet.data[16:]
        size, value = len(data), int.from_bytes(data, "little")
    elif name in ("DMA_DATA", "CP_DMA"):
        size, value = (0 if numbers.get("src_address") == address else numbers["byte_count"]), None
    elif name.startswith("EVENT_WRITE") and "data_sel" not in numbers:
        size = _SAMPLE_BYTES.get(
            packet.fields.get("event_index"), 16 * packet.layout.target.gpu.chip.render_backends - 8
        )
    elif name == "COND_WRITE":
        value = None
    elif name == "COPY_DATA":
        size = 4 << numbers["count_sel"]
    elif "data_sel" in numbers:
        kind = next(cell.by_name["data_sel"] for cell in packet.layout.cells if "data_sel" in cell.by_name).names.get(
            numbers["data_sel"]
        )
        size = 0 if kind == "NONE" else 4 if kind == "VALUE_32BIT" else 8
        value = value if kind in ("VALUE_32BIT", "VALUE_64BIT") else None
    if value is not None:
        value &= (1 << 8 * size) - 1
    return MemoryWrite(packet, address & ADDRESS_MASK, size, value) if size else None


class Memory:
    """The last write of a stream to each dword."""

    def __init__(self) -> None:
        self._dwords: dict[int, tuple[int, MemoryWrite]] = {}
        self._long: list[tuple[int, MemoryWrite]] = []
        self._count = 0

    def take(self, packet: Packet) -> MemoryWrite | None:
        write = memory_write(packet)
        self._count += 1
        if write and write.size <= _SHORT_BYTES:
            self._dwords.update(
                dict.fromkeys(range(write.address & ~3, write.address + write.size, 4), (self._count, write))
            )
        elif write:
            self._long = [*self._long[-_LONG_WRITES_KEPT:], (self._count, write)]
        return write

    def last_write(self, address: int) -> MemoryWrite | None:
        found = [
            write
            for write in (*self._long, self._dwords.get(address & ~3))
            if write and 0 <= address - write[1].address < write[1].size
        ]
        return max(found, key=lambda write: write[0])[1] if found else None
