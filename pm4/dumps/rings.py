"""What the readers of text share about the kernel's rings."""

from collections.abc import Iterator

from pm4.hardware.generations import Queue
from pm4.stream.dump import Dump, DumpBuffer, Ring, whole_ring
from pm4.support import dwords
from pm4.support.text import counted

_VIDEO = ("vcn", "jpeg", "uvd", "vce", "vpe", "umsch", "video")
_QUEUES = {
    "gfx": Queue.GRAPHICS,
    "comp": Queue.COMPUTE,
    "kiq": Queue.COMPUTE,
    "mes_kiq": Queue.COMPUTE,
    "sdma": Queue.SDMA,
    "dma": Queue.SDMA,
    "page": Queue.SDMA,
}


def is_readable(ring_name: str) -> bool:
    """Whether a ring of this name may hold packets that pm4 knows."""
    return queue_of_ring(ring_name) is not None or not ring_name.lower().startswith((*_VIDEO, "mes"))


def queue_of_ring(ring_name: str) -> Queue | None:
    return next((queue for start, queue in _QUEUES.items() if ring_name.lower().startswith(start)), None)


def skip(dump: Dump, what: str, ring_name: str) -> None:
    if ring_name.lower().startswith(_VIDEO):
        owner = "a video engine"
    elif ring_name.lower().startswith("mes"):
        owner = "the MES scheduler"
    else:
        owner = "another engine"
    dump.skipped.append(what)
    dump.note("not-pm4", f"{what} is for {owner}, whose packets pm4 does not read, and is skipped")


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
    if ring.size and (beyond := sum(offset >= ring.size for offset in rows)):
        dump.warn(
            "skipped-text",
            f"ring {name} has {ring.size} dwords, so {counted(beyond, 'row')} past its end cannot be placed",
        )
        rows = {offset: value for offset, value in rows.items() if offset < ring.size}
    if len(rows) == ring.size:
        dump.buffers.append(whole_ring(name, dwords.pack([rows[i] for i in range(len(rows))]), ring, queue))
        return
    parts = list(stretches(rows, ring.size)) or [(0, b"")]
    dump.buffers += [DumpBuffer(name, data, queue, ring=ring, first=first) for first, data in parts]
