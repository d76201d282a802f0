"""What the readers of text share about the kernel's rings."""

from collections.abc import Iterator

from pm4.hardware.generations import Queue
from pm4.stream.dump import Dump, DumpBuffer, Ring, whole_ring
from pm4.support import dwords

_NOT_PM4 = ("sdma", "page", "mes", "vcn", "jpeg", "uvd", "vce", "vpe", "umsch")


def holds_pm4(ring_name: str) -> bool:
    name = ring_name.lower()
    return name.startswith("mes_kiq") or not name.startswith(_NOT_PM4)


def queue_of_ring(ring_name: str) -> Queue | None:
    name = ring_name.lower()
    if name.startswith(("comp", "kiq", "mes_kiq")):
        return Queue.COMPUTE
    return Queue.GRAPHICS if name.startswith("gfx") else None


def skip(dump: Dump, name: str) -> None:
    dump.note("not-pm4", f"{name} does not hold PM4, and is skipped")


def stretches(rows: dict[int, int], size: int | None = None) -> Iterator[tuple[int, bytes]]:
    """The first offset and the dwords of each stretch of rows without a gap."""
    first = 0
    values: list[int] = []
    for offset, value in rows.items():
        expected = first + len(values)
        if values and offset != (expected % size if size else expected):
            yield first, dwords.pack(values)
            values = []
        first = first if values else offset
        values.append(value)
    if values:
        yield first, dwords.pack(values)


def add_ring(dump: Dump, name: str, rows: dict[int, int], ring: Ring) -> None:
    """Add a ring from the rows that the file has, by offset in dwords."""
    queue = queue_of_ring(name)
    if ring.size:
        rows = {offset: value for offset, value in rows.items() if offset < ring.size}
    if len(rows) == ring.size:
        dump.buffers.append(whole_ring(name, dwords.pack([rows[i] for i in range(len(rows))]), ring, queue))
        return
    parts = list(stretches(rows, ring.size)) or [(0, b"")]
    dump.buffers += [DumpBuffer(name, data, queue, ring=ring, first=first) for first, data in parts]
