"""Capturing a trace on real RADV, and changing the dwords of the capture."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import pm4
from pm4.dumps.reader import read_dump
from pm4.stream.dump import Dump
from pm4.support import dwords
from tools.traces.calls import Json

Edit = dict[int, int]  # New dwords, by their place in a packet.
Fault = Callable[[pm4.Packet], Iterator[Edit]]
Change = Callable[[int], int]


def in_register(name: str, field: str | None, change: Change) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        for (cell, register), write in zip(packet.layout.registers, packet.registers, strict=True):
            if register.name == f"COMPUTE_{name}" and packet.buffer == "commands":
                found = register.field(field) if field else None
                old = found.number(write.value) if found else write.value
                new = write.value & ~found.mask | found.place(change(old)) if found else change(old)
                yield from [{packet.layout.positions[cell]: new}] if new != write.value else []

    return fault


def in_any_register(name: str, change: Change) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        for (cell, register), write in zip(packet.layout.registers, packet.registers, strict=True):
            if register.name == name:
                yield {packet.layout.positions[cell]: change(write.value)}

    return fault


def in_field(names: str, changes: Mapping[str, Change], **only: object) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        if packet.name not in names.split() or any(packet.fields.get(name) != value for name, value in only.items()):
            return
        number = int.from_bytes(packet.data, "little")
        for cell, position in zip(packet.layout.cells, packet.layout.positions, strict=True):
            for name in changes.keys() & cell.by_name.keys():
                field = cell.by_name[name]
                new = field.place(changes[name](packet.number(name)))
                number = number & ~(field.mask << 32 * position) | new << 32 * position
        words = dwords.unpack(number.to_bytes(len(packet.data), "little"))
        yield from [dict(enumerate(words))] if words != packet.dwords else []

    return fault


def _as_nop(packet: pm4.Packet) -> Edit:
    return {0: packet.dwords[0] & 0xFFFF_0000 | 0x1000}


def dropped(names: str, **only: object) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        if packet.name in names.split() and all(packet.fields.get(name) == value for name, value in only.items()):
            yield _as_nop(packet)

    return fault


def never_set(register: str) -> Fault:
    return lambda packet: (_as_nop(packet) for written in packet.registers if written.name == register)


def edited(dump: Dump, edits: list[tuple[pm4.Packet, Edit]]) -> Dump:
    buffers = {buffer.name: buffer for buffer in dump.buffers}
    for packet, words in edits:
        data = bytearray(buffers[packet.buffer].data)
        for index, word in words.items():
            data[4 * (packet.offset + index) : 4 * (packet.offset + index + 1)] = dwords.pack([word])
        buffers[packet.buffer] = replace(buffers[packet.buffer], data=bytes(data))
    return replace(dump, buffers=list(buffers.values()))


def bare(dump: Dump) -> Dump:
    """Only its packets."""
    return replace(
        dump, buffers=[replace(buffer, memory=None) for buffer in dump.buffers], facts=None, shaders={}, named_ranges=[]
    )


def captured(document: Json, gpu: str) -> Dump:
    """With the trace's own IB named `commands`."""
    return _captured(json.dumps(document), gpu)


@cache
def _captured(document: str, gpu: str) -> Dump:
    with tempfile.TemporaryDirectory() as folder:
        pm4.capture_trace(json.loads(document), Path(folder, "capture"), gpu)
        dump = read_dump(Path(folder, "capture"))
    max(
        dump.buffers,
        key=lambda buffer: sum(packet.name == "DISPATCH_DIRECT" for packet in pm4.decode(buffer.data, gpu=gpu)),
    ).name = "commands"
    return dump


def seeded(dump: Dump, fault: Fault, which: slice = slice(None)) -> Dump:
    """The dump with a fault in each packet that can have it, or in a slice of those."""
    edits = [(packet, words) for packet in pm4.decode(dump) for words in fault(packet)][which]
    assert edits
    return edited(dump, edits)


def zero(_: int) -> int:
    return 0
