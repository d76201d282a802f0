"""One side of a comparison: its work as steps, each with the call that it belongs to."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from pm4.execution.dispatch_state import DispatchState, address_at, dispatch_state, with_reserved_registers
from pm4.execution.effects import (
    Effect,
    ObservedWork,
    Operation,
    Poll,
    Store,
    Sync,
    Transfer,
    describe,
    effects_in,
    effects_of,
)
from pm4.execution.registers import DispatchLaunch, DrawLaunch, Generated, Launch, Registers
from pm4.hardware.compute import RESERVED_REGISTERS
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.stream.generated import executes_generated
from pm4.stream.memory import DumpMemory
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, ceil_div
from pm4.support.findings import CommandRef, Finding
from pm4.vk.registry import GRAPHICS_BIND_POINT

if TYPE_CHECKING:
    from pm4.lowering.lowered import Lowered

_MESH_DRAWS = ("DISPATCH_MESH_DIRECT", "DISPATCH_TASKMESH_GFX")
_BYTES_PER_ITEM = (16, 4, 1, 8, 32, 64)  # What one work-item of a driver's fill or copy may move.


@dataclass(slots=True, eq=False)
class Step:
    """Some work. `first` and `last` are its places among the side's effects.

    `transfer` is what it comes to if it fills or copies, whether by one DMA, by several, or by a shader.
    `key` is what is most often enough to tell it from its neighbours.
    """

    work: ObservedWork
    first: int
    last: int
    call: CommandRef | None
    key: Hashable
    is_anchor: bool = False  # Whether it is one of the program's own draws or dispatches.
    transfer: Transfer | None = None
    state: DispatchState | None = None
    submit: int | None = None

    @property
    def packet(self) -> Packet:
        return self.work.packet

    @property
    def queue(self) -> Queue:
        return self.work.queue if isinstance(self.work, Launch) else self.packet.layout.target.queue

    @property
    def kind(self) -> str:
        """Steps of one kind may be the same work gone wrong."""
        if self.transfer or (isinstance(self.work, Store) and self.work.kind == "value"):
            return "transfer"
        if isinstance(self.work, Launch):
            return "dispatch" if self.work.is_dispatch else "draw"
        if isinstance(self.work, Poll):
            return "wait"
        return self.packet.name if isinstance(self.work, Operation) else "write"

    def __str__(self) -> str:
        if self.transfer or not isinstance(self.work, Launch):
            return str(self.transfer or self.work)
        if self.packet.name == "INDIRECT_BUFFER" or self.packet.name in _MESH_DRAWS:
            return describe(self.work)
        if self.state:
            return f"a dispatch of {self.state}"
        if not self.is_anchor:
            return "a rectangle of the driver's own"
        if "INDIRECT" in self.packet.name:
            return "an indirect draw"
        return (
            f"a draw of {self.packet.number('index_count')} {'vertices' if 'AUTO' in self.packet.name else 'indices'}"
        )


def shader_transfer(launch: Launch, state: DispatchState) -> Transfer | None:
    """The fill or the copy that a dispatch looks like: one or two addresses, the last offset, and a fill's value."""
    given = with_reserved_registers(launch, state).user_data[RESERVED_REGISTERS:]
    shapes = list(filter(None, (state.groups, state.workgroup_size, state.last_group)))
    if len(given) not in (4, 5) or None in given or not (state.groups and state.workgroup_size) or any(state.base):
        return None
    if any(shape[1:] != (1, 1) for shape in shapes):
        return None
    width, is_fill = state.workgroup_size[0], len(given) == 4
    items = state.work_items[0]
    last_offset, slack = cast(int, given[2 if is_fill else 4]), 1 if state.last_group else width
    for step in _BYTES_PER_ITEM:
        size = last_offset + step & DWORD_MASK
        if 0 <= items - ceil_div(size, step) < slack:
            first, second = (address_at(given, at) & ADDRESS_MASK for at in (0, 2))
            data = (cast(int, given[3]),) if is_fill else ()
            return Transfer(
                launch.packet,
                None if is_fill else first,
                first if is_fill else second,
                size,
                data,
                False,
                launch.condition,
            )
    return None


def transfer_key(transfer: Transfer) -> Hashable:
    return "copy" if transfer.source is not None else "fill" if transfer.is_dma else "write", transfer.size


class RegisterFiles:
    """A side's registers, one file for each queue, brought forward launch by launch."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._launches = (step.work for step in steps if isinstance(step.work, Launch))
        self._files: dict[Queue, Registers] = defaultdict(dict)
        self._submission: int | None = None

    def advance(self, to: Launch) -> Registers:
        """Make `to.registers` what that launch finds, and return all that was written since the last such call."""
        written: Registers | None = None
        for launch in self._launches:
            if launch.submission != self._submission:
                self._submission, written = launch.submission, None
                self._files.clear()
            launch.registers = registers = self._files[launch.queue]
            registers.update(launch.written)
            if launch.queue is to.queue:
                written = launch.written if written is None else written | launch.written
            if launch is to:
                break
        return written or {}


class Side:
    """`call_of` gives the call that wrote a packet, where that is known."""

    def __init__(
        self,
        gpu: Gpu,
        effects: list[Effect],
        call_of: Callable[[Packet], CommandRef | None],
        memories: Mapping[str, DumpMemory],
    ) -> None:
        self.gpu, self.effects, self.memories = gpu, effects, memories
        self.bookkeeping: list[Step] = []
        self.steps: list[Step] = []
        self._primitive = registers_of(gpu)["VGT_PRIMITIVE_TYPE"]
        for index, work in enumerate(effects):
            if not isinstance(work, Sync) and not _draws_nothing(work.packet):
                is_bookkeeping = not isinstance(work, Launch) and work.is_bookkeeping
                (self.bookkeeping if is_bookkeeping else self.steps).append(
                    Step(work, index, index, call_of(work.packet), None)
                )
        files = RegisterFiles(self.steps)
        for step in self.steps:
            if isinstance(step.work, Launch):
                files.advance(step.work)
            self._classify(step)

    def memory_of(self, step: Step) -> DumpMemory | None:
        return self.memories.get(step.packet.buffer)

    def _classify(self, step: Step) -> None:
        work = step.work
        if isinstance(work, DrawLaunch):
            # Vulkan has no rectangles, so those are the driver's.
            step.is_anchor = (work.registers.get(self._primitive.offset) or 0) & 0x3F != _RECTANGLES
            name = work.packet.name
            step.key = (
                name.removesuffix("_MULTI"),
                0 if "INDIRECT" in name else work.packet.number("index_count"),
                step.is_anchor,
            )
        elif isinstance(work, Launch):
            step.state = state = dispatch_state(work)
            # Only the driver's dispatches have a smaller last group, though not all of them do.
            is_of_rays = step.call is not None and step.call.cmd.startswith("vkCmdTraceRays")
            step.is_anchor = (
                is_of_rays or work.packet.name == "INDIRECT_BUFFER" or (state.last_group is None and not _is_meta(step))
            )
            step.transfer = None if step.is_anchor else shader_transfer(work, state)
            step.key = transfer_key(step.transfer) if step.transfer else (state.groups, state.workgroup_size)
        elif isinstance(work, Transfer):
            step.transfer, step.key = work, transfer_key(work)
        elif isinstance(work, Store):
            step.key = (
                ("write", work.size)
                if work.kind == "value"
                else (work.kind, work.size, isinstance(work, Operation) and work.packet.name)
            )
        else:
            step.key = "wait"


_RECTANGLES = 0x11  # DI_PT_RECTLIST


def _draws_nothing(packet: Packet) -> bool:
    return (
        packet.layout.name.endswith("INDIRECT_MULTI") and packet.name.startswith("DRAW") and not packet.number("count")
    )


def _is_meta(step: Step) -> bool:
    """Whether its call is known, and is none that launches the program's shaders."""
    return step.call is not None and not step.call.cmd.startswith(("vkCmdDispatch", "vkCmdTraceRays", "vkCmdDraw"))


def _generated(
    call_of: Callable[[Packet], CommandRef | None], bind_points: Mapping[CommandRef, int], ibs: Iterable[int | None]
) -> Generated:
    """`ibs` has the addresses of the side's own. Without its bind point, a graphics queue's call is taken to draw."""

    def kind(packet: Packet) -> type[Launch] | None:
        call = call_of(packet)
        if call is None or not executes_generated(call):
            return None
        if packet.number("chain"):
            return None if packet.number("address") & ADDRESS_MASK in held else DispatchLaunch
        return DrawLaunch if points.get(_place(call), GRAPHICS_BIND_POINT) == GRAPHICS_BIND_POINT else DispatchLaunch

    points = {_place(call): point for call, point in bind_points.items()}
    held = {address & ADDRESS_MASK for address in ibs if address}
    return kind


def _place(call: CommandRef) -> tuple[str, int | None]:
    return call.command_buffer.partition("@")[0], call.position


def side_of_stream(stream: Stream, findings: list[Finding], bind_points: Mapping[CommandRef, int] = {}) -> Side:
    def call_of(packet: Packet) -> CommandRef | None:
        return stream.call_at(packet.buffer, packet.offset)

    generated = _generated(call_of, bind_points, (buffer.address for buffer in stream.dump.buffers))
    effects = effects_of(stream, findings, snapshots=False, generated=generated)
    return Side(stream.gpu, effects, call_of, stream.memories)


def side_of_model(lowered: "Lowered") -> Side:
    def call_of(packet: Packet) -> CommandRef | None:
        return packet.origin.command if packet.origin else None

    generated = _generated(call_of, lowered.generated, (ib.address for ib in lowered.ibs))
    effects = effects_in(lowered.runs(), lowered.gpu, f"Mesa {lowered.driver.release}", [], generated=generated)
    return Side(lowered.gpu, effects, call_of, {})
