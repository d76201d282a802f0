"""Probes as named steps. A marker in the stream tells where each step starts."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from typing import Any, TypeVar

import msgspec

from pm4.capture.driver_process import Repeat
from pm4.execution.effects import Effect, effects_in
from pm4.execution.pointers import code_at, full_address
from pm4.execution.registers import Launch, is_launch
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.radv.facts import ProgramFacts
from pm4.radv.versions import nearest_driver
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.digest import code_hash
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.trace.complete.default_layouts import unused_name
from pm4.trace.json.to_json import to_document
from pm4.trace.model import Trace

_MARKER = 0x5A5A_0000
_SHORT_MARKER = 0xA500_0000
_MARKING = ("WRITE_DATA", "COPY_DATA")
_TASK_LAUNCH = "DISPATCH_TASKMESH_DIRECT_ACE"
SPARE_BYTES = 1 << 13
Json = dict[str, Any]
Labels = Sequence[Sequence[Hashable]]  # By the number of a step, and then by its run.
T = TypeVar("T")


class Plan:
    """The probes as the JSON of a trace. `spare` is a buffer for any of them to use."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        objects = msgspec.structs.replace(trace, command_buffers={}, submits=[], descriptor_sets={}, recorded=True)
        self.document: Json = to_document(objects)
        self.spare = self.add("buffers", {"size": SPARE_BYTES})
        self.primaries: list[str] = []
        self.labels: list[Hashable] = []
        self.only_writes: set[int] = set()
        self.repeats: dict[str, Repeat] = {}  # By probe.
        self._numbers: dict[str, range] = {}  # The numbers of each probe's steps.

    def add(self, section: str, described: object) -> str:
        objects = self.document.setdefault(section, {})
        objects[name := unused_name(f"probe {len(objects)}", objects)] = described
        return name

    def step(
        self, label: Hashable, *commands: Json, keeps_shaders: bool = False, only_writes: bool = False
    ) -> list[Json]:
        """Mesa 26 binds shader objects again after an update of a buffer, so `keeps_shaders` takes another marker.

        With `only_writes`, no effects are worked out for the step.
        """
        number = len(self.labels)
        if only_writes:
            self.only_writes.add(number)
        self.labels.append(label)
        marker: Json = {"cmd": "vkCmdUpdateBuffer", "data": [_MARKER, number]}
        if keeps_shaders:
            marker = {
                "cmd": "vkCmdWriteBufferMarkerAMD",
                "pipelineStage": "TOP_OF_PIPE",
                "marker": _SHORT_MARKER + number,
            }
        return [marker | {"dstBuffer": self.spare}, *commands]

    def submit(self, commands: list[Json], queue: str = "graphics") -> str:
        """Make a probe of the steps since the last one, and return its name."""
        first = next(reversed(self._numbers.values()), range(0)).stop
        name = self.add("commandBuffers", {"queue": queue, "commands": [*commands, *self.step(None)]})
        self.primaries.append(name)
        self._numbers[name] = range(first, len(self.labels))
        return name

    def labels_as_run(self, twins: Container[str]) -> list[list[Hashable]]:
        """For each step, its label in each run. That of a repeated step starts with the name of its object."""
        labels = [[label] for label in self.labels]
        for probe, repeat in self.repeats.items():
            others = repeat.without(twins).others
            for number in self._numbers[probe]:
                if isinstance(label := self.labels[number], tuple):
                    labels[number] += [(other, *label[1:]) for other in others]
        return labels


@dataclass
class Step:
    """What the driver wrote for one step of a probe."""

    packets: list[Packet]
    effects: list[Effect]
    task: "Step | None" = None  # What it wrote meanwhile to the task shaders' stream.

    @property
    def launches(self) -> list[Launch]:
        return [effect for effect in self.effects if isinstance(effect, Launch)]

    @cached_property
    def writes(self) -> list[tuple[str, int]]:
        """Each write of a register by name, up to the first draw or dispatch."""
        found = []
        for packet in self.packets:
            if registers := packet.layout.registers:
                words = packet.layout.unpack(packet.data)
                for cell, register in registers:
                    found.append((register.name, words[cell]))
            elif is_launch(packet.layout.name):
                break
        return found


def marked_step(packet: Packet) -> int | None:
    """The number of the step that a packet starts, if it does."""
    name = packet.layout.name
    if name == "COPY_DATA" and packet.number("data") >> 24 == _SHORT_MARKER >> 24:
        return packet.number("data") - _SHORT_MARKER
    if name == "WRITE_DATA" and len(packet.data) == 24 and (words := packet.dwords)[-2] == _MARKER:
        return words[-1]
    return None


def split(items: Iterable[T], packet_of: Callable[[T], Packet], labels: Labels) -> dict[Hashable, list[T]]:
    """What follows each step's marker. Of a step that runs more often than it has labels, the last run counts."""
    found: dict[Hashable, list[T]] = {}
    current: list[T] = []
    runs = [0] * len(labels)
    for item in items:
        packet = packet_of(item)
        if packet.layout.name not in _MARKING or (number := marked_step(packet)) is None:
            current.append(item)
        else:
            found[labels[number][runs[number]]] = current = []
            runs[number] = min(runs[number] + 1, len(labels[number]) - 1)
    return found


def _task_steps(packets: list[Packet], effects: list[Effect]) -> Iterator[Step]:
    """The task shaders' stream has no markers, so it is cut after each launch."""
    left = iter(packets)
    for launch in effects:
        if launch.packet.name == _TASK_LAUNCH:
            yield Step([*takewhile(lambda packet: packet.name != _TASK_LAUNCH, left), launch.packet], [launch])


def _without_steps(runs: Iterable[Run], numbers: Container[int], whole: Container[str]) -> Iterator[Run]:
    """The buffers that are named in `whole` have no markers."""
    is_kept = True
    for run in runs:
        kept = []
        for packet in run.packets():
            if packet.layout.name in _MARKING and (number := marked_step(packet)) is not None:
                is_kept = number not in numbers
            kept.append(is_kept)
        yield run if run.buffer.name in whole else run.only(kept)


class Results:
    """What the driver made of a plan."""

    def __init__(self, stream: Stream, labels: Labels, only_writes: Container[int]) -> None:
        self.stream, self.gpu, self.table = stream, stream.gpu, registers_of(stream.gpu)
        runs = [event for event in stream.events(as_run=True) if isinstance(event, Run)]
        all_packets = list(chain.from_iterable(map(Run.packets, runs)))
        of_tasks = {packet.buffer for packet in all_packets if packet.layout.name == _TASK_LAUNCH}
        kept = _without_steps(runs, only_writes, of_tasks)
        all_effects = effects_in(kept, stream.gpu, stream.dump.driver, [], snapshots=True)
        packets = split(
            (packet for packet in all_packets if packet.buffer not in of_tasks), lambda packet: packet, labels
        )
        effects = split(
            (effect for effect in all_effects if effect.packet.buffer not in of_tasks),
            lambda effect: effect.packet,
            labels,
        )
        self.steps = {label: Step(written, effects.get(label, [])) for label, written in packets.items()}
        tasks = _task_steps([packet for packet in all_packets if packet.buffer in of_tasks], all_effects)
        for step in self.steps.values() if of_tasks else ():
            if any(packet.name == "DISPATCH_TASKMESH_GFX" for packet in step.packets):
                step.task = next(tasks)
        markers = (packet for packet in all_packets if marked_step(packet) is not None)
        self._marker = next(packet for packet in markers if packet.name == "WRITE_DATA")
        self._memories = list(dict.fromkeys(stream.memories.values()))
        self.driver = nearest_driver(stream.dump.driver)
        self._prefetched = {
            packet.number("src_address") & ADDRESS_MASK: packet.number("byte_count")
            for packet in all_packets
            if packet.layout.name == "DMA_DATA"
        }

    def marked(self, *label: Hashable) -> list[Packet]:
        """The packets of a step, after a marker. All markers write to the start of the spare buffer."""
        return [self._marker, *self.steps[label].packets]

    def value(self, launch: Launch, register: str) -> int:
        return launch.registers.get(self.table[register].offset) or 0

    def code(self, launch: Launch, shifted_address: int, size: int | None = None) -> ProgramFacts:
        """The shader that a PGM_LO register points at. Its address serves as its `instance`."""
        address = full_address(self.gpu, shifted_address << 8 & DWORD_MASK)
        memory, code = self.stream.memories.get(launch.packet.buffer), None
        if memory:
            code = memory.read(address, size) if size else code_at(memory, address)
        return ProgramFacts(
            code_hash=code_hash(code) if code else "",
            code_size=len(code or b""),
            prefetch_size=self._prefetched.get(address, 0),
            instance=address,
        )

    def code_up_to_marker(self, address: int) -> str:
        """The hash of a shader as a reader finds it who does not know its size."""
        codes = (code_at(memory, address) for memory in self._memories)
        return code_hash(next(filter(None, codes), b""))
