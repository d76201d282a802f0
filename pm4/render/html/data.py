"""What the page's script draws from. Things refer to each other by their index in a list.

A page may hold a million dwords, so whatever repeats is kept once.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct

from pm4.execution.sync_actions import SYNCHRONISING, actions_of
from pm4.hardware.compute import COMPUTE_REGISTERS
from pm4.hardware.fields import Field, Style
from pm4.hardware.flush_bits import ACTION_NAMES
from pm4.hardware.registers import registers_of
from pm4.packets.language.cells import Cell
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.type3 import header
from pm4.render.packet_text import has_parts, one_line
from pm4.render.stream_text import FILLERS, buffer_title
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.findings import Finding

Json = dict[str, Any]
T = TypeVar("T", bound=Hashable)


class Numbering(dict[T, int], Generic[T]):
    """Gives each new key the next number."""

    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


class PacketRow(Struct, array_like=True, omit_defaults=True, gc=False):
    """`form` is its dwords with their reading. Fillers that follow each other are one row."""

    buffer: int
    offset: int
    form: int
    count: int = 1
    command: int | None = None
    why: int | None = None
    causes: tuple[int, ...] = ()


def _fields(fields: Iterable[Field]) -> list[object]:
    return [[field.name, field.low, field.high, dict(field.names), field.style is Style.ADDRESS] for field in fields]


def _cell(cell: Cell, fixed: Iterable[Field] = ()) -> Json:
    if cell is header.TYPE3_CELL:
        fixed = (header.OPCODE, header.COUNT, header.TYPE)
    named = cell.register or cell
    return {"dwords": cell.dwords, "name": named.name, "fields": _fields((*named.fields, *fixed))}


def _form(number: int, key: tuple[Layout, bytes]) -> tuple[int, str, str, int]:
    layout, packet = key[0], Packet(key[1], key[0])
    actions = actions_of(packet.fields) if layout.name in SYNCHRONISING and layout.is_whole else 0
    return number, dwords.to_hex(packet.data), one_line(packet)[len(layout.name) :], actions


class PageData:
    """The packets, commands and findings of the page, as its script reads them."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.buffers = {buffer.name: i for i, buffer in enumerate(stream.dump.buffers)}
        self.texts: Numbering[str] = Numbering()
        self.packets: list[PacketRow] = []
        self.commands: list[Json] = []
        self.marks: dict[int, list[str]] = defaultdict(list)  # By packet.
        self.own_work: dict[int, str] = {}  # By packet: the purpose of each of the driver's own launches.
        self.tree: Sequence[object] = []
        self.code: list[Json] = []
        self.callees: dict[int, int] = {}
        self.registers: set[int] = set()
        self._findings: list[Json] = []
        self._forms: Numbering[tuple[Layout, bytes]] = Numbering()
        self._index: dict[str, dict[int, int]] = defaultdict(dict)

    def index(self, buffer: str, offset: int) -> int | None:
        return self._index[buffer].get(offset)

    def add_packet(self, packet: Packet) -> PacketRow:
        buffer, form = self.buffers[packet.buffer], self._forms[packet.layout, packet.data]
        last = self.packets[-1] if self.packets and len(self.packets) not in self.marks else None
        if last and packet.data in FILLERS and (last.buffer, last.form) == (buffer, form):
            last.count += 1
        else:
            self.packets.append(PacketRow(buffer, packet.offset, form))
        self._index[packet.buffer][packet.offset] = len(self.packets) - 1
        return self.packets[-1]

    def mark(self, packet: Packet, text: str) -> None:
        if (at := self.index(packet.buffer, packet.offset)) is not None:
            self.marks[at].append(text)

    def add_finding(self, finding: Finding) -> None:
        packet = self.index(finding.buffer or "", -1 if finding.offset is None else finding.offset)
        self._findings.append({"severity": finding.severity, "text": finding.message, "packet": packet})

    def to_json(self) -> Json:
        stream, layouts, table = self.stream, Numbering[Layout](), registers_of(self.stream.gpu)
        numbers = [layouts[layout] for layout, _ in self._forms]
        return {
            "buffers": [
                {
                    "name": buffer.name,
                    "title": buffer_title(stream, buffer, None),
                    "size": buffer.size,
                    "first": buffer.first,
                    "ring": buffer.ring and buffer.ring._asdict(),
                }
                for buffer in stream.dump.buffers
            ],
            "layouts": [
                {
                    "name": layout.name,
                    "meaning": layout.schema.meaning if layout.schema else "",
                    "cells": [
                        _cell(layout.cells[0], getattr(layout.schema, "fixed", ())),
                        *map(_cell, layout.cells[1:]),
                    ],
                }
                for layout in layouts
            ],
            "registers": {
                register.offset: [register.name, _fields(register.fields if has_parts(register) else ())]
                for register in map(table.at, self.registers)
            },
            "forms": map(_form, numbers, self._forms),
            "packets": self.packets,
            "texts": list(self.texts),
            "commands": self.commands,
            "marks": self.marks,
            "ownWork": self.own_work,
            "tree": self.tree,
            "code": self.code,
            "callees": self.callees,
            "findings": self._findings,
            "actions": list(ACTION_NAMES.items()),
            "hasGl1": stream.gpu.chip.has_gl1,
            "computeRegisters": [COMPUTE_REGISTERS.start, COMPUTE_REGISTERS.stop],
        }
