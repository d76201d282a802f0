"""What the page's script draws from. Things refer to each other by their index in a list."""

from collections.abc import Iterable
from typing import Any

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.effects import describe
from pm4.execution.operations import OPERATIONS, describe_operation
from pm4.execution.registers import Launch, run_state
from pm4.execution.sync_actions import SYNCHRONISING, actions_of
from pm4.hardware.compute import COMPUTE_REGISTERS
from pm4.hardware.fields import Field, Style
from pm4.hardware.flush_bits import ACTION_NAMES
from pm4.hardware.registers import registers_of
from pm4.packets.language.cells import Cell
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.type3 import header
from pm4.render.packet_text import one_line, register_fields
from pm4.render.stream_text import FILLERS, buffer_title
from pm4.stream.follow_ibs import Enter, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.findings import Finding
from pm4.support.text import counted

Json = dict[str, Any]
_LONGEST_LINE = 300


def _cell(cell: Cell, fixed: Iterable[Field] = ()) -> Json:
    fields = cell.register.fields if cell.register else cell.fields
    if cell is header.TYPE3_CELL:
        fixed = (header.OPCODE, header.COUNT, header.TYPE)
    fields += tuple(fixed)
    return {
        "dwords": cell.dwords,
        "name": cell.register.name if cell.register else cell.name,
        "fields": [
            [field.name, field.low, field.high, dict(field.names), field.style is Style.ADDRESS] for field in fields
        ],
    }


class PageData:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._buffers = {buffer.name: i for i, buffer in enumerate(stream.dump.buffers)}
        self._layouts: dict[Layout, int] = {}
        self.index: dict[tuple[str, int], int] = {}
        self.packets: list[Json] = []
        self.launches: list[Json] = []
        self.commands: list[Json] = []
        self.steps: list[Json] = []
        self.findings: list[Json] = []

    def add_packet(self, packet: Packet) -> Json:
        """A filler joins the fillers before it."""
        buffer, last = self._buffers[packet.buffer], self.packets[-1] if self.packets else {}
        if packet.data in FILLERS and last.get("buffer") == buffer and last["words"] == packet.dwords:
            last["count"] = last.get("count", 1) + 1
        else:
            layout = self._layouts.setdefault(packet.layout, len(self._layouts))
            entry = {
                "buffer": buffer,
                "offset": packet.offset,
                "layout": layout,
                "words": packet.dwords,
                "text": one_line(packet)[len(packet.name) :][:_LONGEST_LINE],
            }
            actions = actions_of(packet.fields) if packet.name in SYNCHRONISING and packet.layout.is_whole else 0
            self.packets.append(
                entry | ({"actions": [name for bit, name in ACTION_NAMES.items() if actions & bit]} if actions else {})
            )
        self.index[packet.buffer, packet.offset] = len(self.packets) - 1
        return self.packets[-1]

    def add_finding(self, finding: Finding) -> None:
        packet = self.index.get((finding.buffer or "", -1 if finding.offset is None else finding.offset))
        self.findings.append({"severity": finding.severity, "text": finding.message, "packet": packet})

    def step(self, phase: str, text: str, **what: int | None) -> None:
        self.steps.append({"phase": phase, "text": text, **what})

    def follow(self, events: Iterable[StreamEvent]) -> None:
        """Add the steps and the launches, in the order in which the GPU meets them."""
        for event in run_state(self._with_steps(events), OPERATIONS):
            if isinstance(event, Packet):
                text = f"{event.name} at {event.place}: {describe_operation(event)}."
                self.step(
                    "dispatch" if event.name == "KERNEL_DISPATCH" else "IB",
                    text,
                    packet=self.index.get((event.buffer, event.offset)),
                )
            if (
                isinstance(event, Launch)
                and (at := self.index.get((event.packet.buffer, event.packet.offset))) is not None
            ):
                self.packets[at].setdefault("launch", len(self.launches))
                self.step(
                    "dispatch",
                    f"{event.packet.name} at {event.packet.place}: {describe(event)}.",
                    packet=at,
                    launch=len(self.launches),
                )
                self.launches.append(self._launch(event, at))

    def _with_steps(self, events: Iterable[StreamEvent]) -> Iterable[StreamEvent]:
        for event in events:
            if isinstance(event, Enter) and not event.buffer.ring:
                if event.caller and (call := self.index.get((event.caller.buffer, event.caller.offset))) is not None:
                    self.packets[call]["callee"] = self._buffers[event.buffer.name]
                size = counted(event.buffer.size, "dword")
                self.step(
                    "IB",
                    f"The command processor runs the {size} of {event.buffer.name}.",
                    packet=self.index.get((event.buffer.name, event.buffer.offset(0))),
                )
            elif isinstance(event, Run) and event.buffer.ring:
                for packet in event.packets():
                    self._ring_step(packet)
            yield event

    def _ring_step(self, packet: Packet) -> None:
        at = self.index.get((packet.buffer, packet.offset))
        if at is None or packet.name in ("NOP", "TYPE2"):
            return
        entry = self.packets[at]
        if "submit" in entry:
            self.steps.append(entry.pop("submit"))
        if "why" in entry or packet.name.startswith(("INDIRECT_BUFFER", "RELEASE_MEM", "EVENT_WRITE_EOP")):
            why = entry.get("why") or (packet.layout.schema.meaning if packet.layout.schema else "")
            self.step("ring", f"{packet.name} in the ring: {why}", packet=at)

    def _launch(self, launch: Launch, at: int) -> Json:
        """Only what was written since the launch before; the script adds those up."""
        table = registers_of(self._stream.gpu)
        writes = [
            [
                offset,
                table.at(offset).name,
                value,
                self.index.get((buffer, position)),
                register_fields(table.at(offset), value or 0),
            ]
            for offset, (value, buffer, position, _) in launch.written.items()
        ]
        entry: Json = {
            "packet": at,
            "queue": launch.packet.layout.target.queue,
            "writes": writes,
            "text": describe(launch),
        }
        if launch.is_dispatch:
            state = dispatch_state(launch)
            entry |= {"groups": state.groups, "base": state.base, "size": state.workgroup_size, "wave": state.wave_size}
        return entry

    def to_json(self) -> Json:
        stream = self._stream
        return {
            "buffers": [
                {
                    "name": each.name,
                    "title": buffer_title(stream, each, None),
                    "size": each.size,
                    "first": each.first,
                    "ring": each.ring and each.ring._asdict(),
                }
                for each in stream.dump.buffers
            ],
            "layouts": [
                {
                    "name": each.name,
                    "meaning": each.schema.meaning if each.schema else "",
                    "cells": [_cell(each.cells[0], getattr(each.schema, "fixed", ())), *map(_cell, each.cells[1:])],
                }
                for each in self._layouts
            ],
            "packets": self.packets,
            "launches": self.launches,
            "commands": self.commands,
            "steps": self.steps,
            "findings": self.findings,
            "hasGl1": stream.gpu.chip.has_gl1,
            "computeRegisters": [COMPUTE_REGISTERS.start, COMPUTE_REGISTERS.stop],
        }
