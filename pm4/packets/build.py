"""Making single packets by name."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from pm4.hardware.fields import Value
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_target
from pm4.hardware.registers import registers_of, space_of
from pm4.packets.codec import codec_for, encode
from pm4.packets.engines import schema_named, usual_queue
from pm4.packets.language.schema import Schema
from pm4.packets.packet import Packet
from pm4.support import dwords
from pm4.support.errors import EncodeError, InputError


def schema(name: str, *, gpu: Gpu | str = DEFAULT_GPU, queue: Queue | str | None = None) -> Schema:
    """The Construct of a packet, which parses and builds for this GPU and queue unless it is told another."""
    target = as_target(gpu, queue or usual_queue(name))
    return schema_named(name, target).for_target(target)


def packet(name: str, /, *, gpu: Gpu | str = DEFAULT_GPU, queue: Queue | str | None = None, **fields: Any) -> Packet:
    """Build a packet from its fields. Those left out are zero, and the count is derived."""
    target = as_target(gpu, queue or usual_queue(name))
    return codec_for(target).packet(encode(schema_named(name, target), target, fields))


def set_registers(
    writes: Mapping[str, Value | Mapping[str, Value]],
    *,
    gpu: Gpu | str = DEFAULT_GPU,
    queue: Queue | str = Queue.GRAPHICS,
) -> list[Packet]:
    """The SET_*_REG packets for these writes, in their order. Neighbouring registers share a packet."""
    if not isinstance(writes, Mapping):
        raise TypeError(f"writes is a mapping from registers to values, not {type(writes).__name__}")
    table = registers_of(as_target(gpu, queue).gpu)
    runs: list[tuple[str, list[tuple[str, Any]]]] = []
    following = None
    for name, value in writes.items():
        offset = table[name].offset
        space = space_of(offset)
        if space is None:
            raise EncodeError(f"no SET_*_REG packet reaches {name} at {offset:#x}; use WRITE_DATA")
        if offset != following or offset == space.start:
            runs.append((f"SET_{space.name}_REG", []))
        runs[-1][1].append((name, value))
        following = offset + 4
    return [packet(name, gpu=gpu, queue=queue, registers=run) for name, run in runs]


def set_register(
    name: str,
    value: Value | None = None,
    /,
    *,
    gpu: Gpu | str = DEFAULT_GPU,
    queue: Queue | str = Queue.GRAPHICS,
    **fields: Value,
) -> Packet:
    """The packet that writes one register, given its whole value or its fields."""
    if value is not None and fields:
        raise EncodeError(f"give {name} a whole value or fields, not both")
    return set_registers({name: fields if value is None else value}, gpu=gpu, queue=queue)[0]


def parse_packet(
    data: bytes | bytearray | memoryview | Sequence[int],
    *,
    gpu: Gpu | str = DEFAULT_GPU,
    queue: Queue | str = Queue.GRAPHICS,
) -> Packet:
    """Read `data` as exactly one packet."""
    try:
        data = dwords.pack(data) if isinstance(data, list | tuple) else memoryview(data).tobytes()  # type: ignore[arg-type]
    except (TypeError, struct.error):
        raise TypeError("a packet is given as a buffer, or as a list of numbers that each fit a dword") from None
    if not data or len(data) % 4:
        raise InputError(f"a packet is a whole number of dwords, not {len(data)} bytes")
    return codec_for(as_target(gpu, queue)).packet(data)
