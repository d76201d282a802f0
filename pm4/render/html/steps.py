"""The steps of the page's stepper, and the draws and dispatches, in the order in which the GPU meets them."""

from collections.abc import Iterable, Iterator

from msgspec import Raw, Struct, json

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.draw_meaning import DrawRegisters, draw_meaning, format_value
from pm4.execution.effects import describe
from pm4.execution.operations import OPERATIONS, describe_operation
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch, run_state
from pm4.execution.stages import stages_of
from pm4.packets.packet import Packet
from pm4.render.html.data import Json, Numbering, PageData
from pm4.render.pointees import PointeeWriter
from pm4.render.style import Paint
from pm4.stream.follow_ibs import Enter, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.support.text import counted

_NOTABLE_IN_RING = ("INDIRECT_BUFFER", "RELEASE_MEM", "EVENT_WRITE_EOP")


class Step(Struct, omit_defaults=True, gc=False):
    """That of a launch has no `text` of its own. `rptr` is how far a lowered ring has been read."""

    phase: str
    text: str = ""
    packet: int | None = None
    command: int | None = None
    launch: int | None = None
    submit: int | None = None
    rptr: int = 0


class Submit(Struct):
    """`end` is where it leaves the write pointer of its `ring`."""

    command: int
    ring: int | None
    end: int = 0
    ibs: list[int] = []


class LaunchRow(Struct, omit_defaults=True, gc=False):
    """`writes` has a register, a value and a packet for each write since the launch before it on its queue.

    `grid` is a dispatch's. `state` is a draw's, and like `memory`, `arguments` and `objects` it stands for a list of
    rows.
    """

    packet: int
    queue: str
    text: int
    writes: Raw
    submit: int | None = None
    grid: int | None = None
    stages: int | None = None
    state: int | None = None
    memory: int | None = None
    arithmetic: int | None = None
    arguments: int | None = None
    objects: int | None = None
    code: int | None = None


class Stepper:
    """With a `stop`, the steps are those of its ring or buffer up to that packet."""

    def __init__(self, data: PageData, stop: Packet | None = None) -> None:
        self.steps: list[Step] = []
        self.launches: list[LaunchRow] = []
        self.shared: Numbering[tuple[object, ...]] = Numbering()
        self._submits: list[Submit] = []
        self._data, self._stop, self._has_stopped, self._rptr = data, stop, False, 0
        # Without a preamble, a register that the dump never sets may hold anything.
        self._is_fragment = not any(packet.name == "CONTEXT_CONTROL" for packet in data.stream)
        self._has_rings = any(buffer.ring for buffer in data.stream.dump.buffers)
        self._follower, self._pointees = PointerFollower(data.stream), PointeeWriter(data.stream)

    @property
    def _submit(self) -> int | None:
        return len(self._submits) - 1 if self._submits else None

    def step(self, phase: str, text: str = "", packet: int | None = None, launch: int | None = None) -> None:
        if not self._has_stopped:
            self.steps.append(Step(phase, text, packet, None, launch, self._submit, self._rptr))

    def follow(self, events: Iterable[StreamEvent]) -> None:
        for event in run_state(self._with_steps(events), OPERATIONS, writers=True):
            if isinstance(event, Packet):
                phase = "dispatch" if event.name == "KERNEL_DISPATCH" else "IB"
                text = f"{event.name} at {event.place}: {describe_operation(event)}."
                self.step(phase, text, self._data.index(event.buffer, event.offset))
            elif isinstance(event, Launch):
                self._launch(event)
        self._end_submit()
        # Rings are followed one after the other, and the program submits to them in turn.
        self.steps.sort(key=lambda step: -1 if step.submit is None else self._submits[step.submit].command)

    def _with_steps(self, events: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        stop = self._stop
        for event in events:
            if isinstance(event, Enter):
                self._enter(event)
            if not isinstance(event, Run):
                yield event
            elif stop and not self._has_stopped and event.buffer.name == stop.buffer and stop.offset in event.offsets:
                end = event.offsets.index(stop.offset) + 1
                yield self._through_ring(event.part(0, end))
                text = f"The steps end at {stop.name} at {stop.place}. The dump does not show that the GPU got further."
                self.step("stop", text, self._data.index(stop.buffer, stop.offset))
                self._has_stopped = True
                if end < len(event.offsets):
                    yield event.part(end)
            else:
                yield self._through_ring(event)

    def _enter(self, event: Enter) -> None:
        data, buffer = self._data, event.buffer
        number, first = data.buffers[buffer.name], data.index(buffer.name, buffer.offset(0))
        if self._stop and not (event.caller or self._has_stopped):
            self.steps.clear()  # Another ring's work is no part of the way to the stop.
        if buffer.ring:
            return
        if event.caller and (call := data.index(event.caller.buffer, event.caller.offset)) is not None:
            data.callees[call] = number
        if not self._has_rings and first is not None:
            self._start_submit(first, None)
        if self._submits and number not in self._submits[-1].ibs:
            self._submits[-1].ibs.append(number)
        self.step("IB", f"The command processor runs the {counted(buffer.size, 'dword')} of {buffer.name}.", first)

    def _start_submit(self, packet: int, ring: int | None) -> None:
        """If this packet is the first of one."""
        command = self._data.packets[packet].command
        if command is None or not self._data.commands[command]["isSubmit"]:
            return
        if not self._submits or self._submits[-1].command != command:
            self._end_submit()
            self._submits.append(Submit(command, ring))
            self._rptr = 0 if ring is None else self._data.packets[packet].offset
            text = (
                f"{self._data.commands[command]['name']} translates nothing. It hands the finished IBs to Linux,"
                " whose driver puts calls to them in the ring and moves the write pointer (wptr)."
            )
            self.steps.append(Step("submit", text, None, command, None, self._submit, self._rptr))

    def _end_submit(self) -> None:
        if self._submits and self._submits[-1].ring is not None:
            self._rptr = self._submits[-1].end
            self.step("done", "The read pointer (rptr) has caught up with wptr, so nothing of this submit is pending.")

    def _through_ring(self, run: Run) -> Run:
        data = self._data
        for packet in run.packets() if run.buffer.ring else ():
            if (at := data.index(packet.buffer, packet.offset)) is None:
                continue
            row = data.packets[at]
            self._start_submit(at, row.buffer)
            if self._submits:
                self._rptr = self._submits[-1].end = packet.offset + len(packet.data) // 4
            if packet.name not in ("NOP", "TYPE2") and (
                row.why is not None or packet.name.startswith(_NOTABLE_IN_RING)
            ):
                self.step("ring", packet=at)
        return run

    def rows(self, rows: Iterable[tuple[object, ...]]) -> int:
        return self.shared[tuple(self.shared[row] for row in rows)]

    def _stages(self, draw: Launch) -> int:
        if self._is_fragment and DrawRegisters(draw).table["VGT_SHADER_STAGES_EN"].offset not in draw.registers:
            return self.rows([])
        return self.rows((stage.name, stage.job, stage.needs.wave_size) for stage in stages_of(draw))

    def _state(self, draw: Launch) -> int:
        read = DrawRegisters(draw)
        meaning = draw_meaning(read, marks_unknown=self._is_fragment)
        rows = [(what, format_value(value)) for what, value in meaning.items()]
        if read.unset and not self._is_fragment:
            rows.append(("left at their defaults", ", ".join(sorted(read.unset))))
        return self.rows(rows)

    def _launch(self, launch: Launch) -> None:
        data, packet = self._data, launch.packet
        if (at := data.index(packet.buffer, packet.offset)) is None:
            return
        data.registers.update(launch.written)
        writes = [
            number
            for register, (value, (buffer, offset, _)) in launch.writes().items()
            for number in (register, value, data.index(buffer, offset))
        ]
        row = LaunchRow(at, launch.queue, data.texts[describe(launch)], Raw(json.encode(writes)), self._submit)
        if launch.is_dispatch:
            state = dispatch_state(launch)
            row.grid = self.shared[state.groups, state.base, state.workgroup_size, state.wave_size, state.last_group]
        else:
            row.stages, row.state = self._stages(launch), self._state(launch)
        if pointees := self._follower.follow(launch):
            row.memory = self.rows(
                (pointee.register, self._pointees.text(Paint(), pointee, "")) for pointee in pointees
            )
        self.step("dispatch" if launch.is_dispatch else "draw", packet=at, launch=len(self.launches))
        self.launches.append(row)

    def to_json(self) -> Json:
        return {"steps": self.steps, "launches": self.launches, "submits": self._submits, "shared": list(self.shared)}
