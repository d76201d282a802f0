"""The binary files in which PAL dumps command buffers with their headers. The layout is a fact from its cmdBuffer.h."""

import struct

from pm4.hardware.families import gpu_of_family
from pm4.stream.dump import Dump, DumpBuffer

_FILE = struct.Struct("<5I")  # Its own size, the version, the family, the revision and the first called buffer.
_LIST = struct.Struct("<3I")  # Its own size, the engine's index and the number of buffers.
_BUFFER = struct.Struct("<3I")  # Its own size, the buffer's and the sub-engine. A called buffer's address ends it.
_CALLED_HEADER_BYTES = 24


def recognises(data: bytes) -> bool:
    return data.startswith(struct.pack("<2I", _FILE.size, 1)) and data[_FILE.size :][:4] == struct.pack(
        "<I", _LIST.size
    )


def read(data: bytes) -> Dump:
    _, _, family, revision, _ = _FILE.unpack_from(data)
    dump, at = Dump("pal", [], gpu_of_family(family, revision)), _FILE.size
    while at + _LIST.size <= len(data) and _LIST.unpack_from(data, at)[0] == _LIST.size:
        count, at = _LIST.unpack_from(data, at)[2], at + _LIST.size
        while (
            count
            and at + _BUFFER.size <= len(data)
            and _BUFFER.unpack_from(data, at)[0] in (_BUFFER.size, _CALLED_HEADER_BYTES)
        ):
            header, size, _ = _BUFFER.unpack_from(data, at)
            address = int.from_bytes(data[at + 16 : at + header], "little") or None
            body = data[at + header : at + header + size]
            dump.buffers.append(DumpBuffer(f"ib{len(dump.buffers)}", body[: len(body) & ~3], address=address))
            if len(body) != size or size % 4:
                dump.warn(
                    "cut-short",
                    f"of {dump.buffers[-1].name} the file holds {len(body) // 4} dwords, and its header says {size} "
                    "bytes",
                )
            count, at = count - 1, at + header + size
        if count:
            dump.warn("cut-short", f"the file lacks {count} of the command buffers that it announces")
            break
    if len(data) - at >= 4:
        dump.warn("skipped-text", f"no header of PAL's stands at byte {at}, so the rest is read as one buffer")
        dump.buffers.append(DumpBuffer("rest", data[at : len(data) - (len(data) - at) % 4]))
    return dump
