"""Raw IBs and the kernel's debugfs rings. Neither has a magic number, so the content tells them apart."""

from collections.abc import Sequence

from pm4.packets.type3 import header
from pm4.packets.type3.catalog import CATALOG
from pm4.stream.dump import Dump, DumpBuffer, Ring, whole_ring
from pm4.stream.engine_inference import other_engine
from pm4.support import dwords
from pm4.support.findings import Finding
from pm4.support.text import counted

RING_HEADER_DWORDS = 3
_SAMPLE_BYTES = 16384
_LARGEST_RING = 1 << 22
_POINTER_STEP = 8  # The kernel pads every submission to at least this.


def _looks_like_header(word: int) -> bool:
    is_known = header.OPCODE.number(word) in CATALOG.by_opcode and not word & header.TYPE3_CELL.reserved
    return word == header.NOP_FILLER or (word >> 24 == 0xC0 and is_known)


def _frames_cleanly(words: Sequence[int], at: int) -> bool:
    for seen in range(4):
        if at >= len(words):
            return seen > 0
        if not _looks_like_header(words[at]) and words[at] != header.TYPE2_FILLER:
            return False
        at += header.claimed_dwords(words[at])
    return True


def holds_packets(data: bytes) -> bool:
    """Whether a file is plainly dwords. Some streams would also pass for UTF-16."""
    head = data[: min(len(data) & ~3, _SAMPLE_BYTES)]
    return any(
        _looks_like_header(word) and _frames_cleanly(words, at)
        for words in (dwords.unpack(head), dwords.unpack(dwords.byte_swapped(head)))
        for at, word in enumerate(words)
    )


def packet_share(data: bytes) -> float:
    """How much of its start lies in packets of some engine, as a rough measure to compare readings by."""
    words = dwords.unpack(data[: min(len(data) & ~3, _SAMPLE_BYTES)])
    at = inside = 0
    while at < len(words):
        length = (
            header.claimed_dwords(words[at]) if _looks_like_header(words[at]) or words[at] == header.TYPE2_FILLER else 0
        )
        inside, at = inside + (length if at + length <= max(len(words), len(data) // 4) else 0), at + (length or 1)
    if 2 * inside < len(words) and other_engine(DumpBuffer("", dwords.pack(words)), None):
        return 1.0
    return min(inside / len(words), 1.0) if words else 0.0


def _is_byte_swapped(data: bytes) -> bool:
    head = data[:_SAMPLE_BYTES]
    straight, swapped = (
        sum(map(_looks_like_header, dwords.unpack(form))) for form in (head, dwords.byte_swapped(head))
    )
    return swapped > 4 * straight and (swapped >= 4 or _frames_cleanly(dwords.unpack(dwords.byte_swapped(head)), 0))


def read_binary(data: bytes, format: str = "raw", may_be_ring: bool = True) -> Dump:
    whole = len(data) & ~3
    dump = Dump(format, [], odd_bytes=data[whole:])
    data = data[:whole]
    if _is_byte_swapped(data):
        data, dump.byte_swapped = dwords.byte_swapped(data), True
        dump.note("byte-swapped", "the dwords are big-endian, and are read with their bytes swapped")
    buffer = (_as_ring(data, dump) if may_be_ring else None) or DumpBuffer("ib0", data)
    dump.buffers.append(buffer)
    if buffer.ring and format == "raw":
        dump.format = "ring"
    if dump.odd_bytes:
        message = f"the file ends with {counted(len(dump.odd_bytes), 'byte')} of a dword: {dump.odd_bytes.hex(' ')}"
        dump.findings.append(Finding("error", "truncated-dword", message, buffer.name, buffer.size))
    return dump


def _as_ring(data: bytes, dump: Dump) -> DumpBuffer | None:
    words = dwords.view(data)
    size = len(words) - RING_HEADER_DWORDS
    if size < 1:
        return None
    rptr, wptr, driver_wptr = pointers = words[:RING_HEADER_DWORDS]
    if size >= 8 and size & (size - 1) == 0 and max(pointers) < size:
        return whole_ring("ring0", data[12:], Ring(rptr, wptr, size, driver_wptr))
    is_padded = wptr % _POINTER_STEP == 0 and driver_wptr % _POINTER_STEP == 0
    if max(pointers) < _LARGEST_RING and is_padded and _frames_cleanly(words, RING_HEADER_DWORDS):
        dump.warn(
            "cut-short",
            f"the first three dwords are taken for a ring's pointers, but {counted(size, 'dword')} are not a whole"
            " ring; it is shown from its physical start",
        )
        return DumpBuffer("ring0", data[12:], ring=Ring(rptr, wptr, None, driver_wptr))
    return None


def ring_file(data: bytes, rptr: int, wptr: int) -> bytes:
    """A ring in the debugfs layout."""
    return dwords.pack([rptr, wptr, wptr]) + data
