"""Running a stream through the registers, to see what each dispatch and draw finds in them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import ClassVar, NamedTuple

from pm4.execution.conditions import Condition
from pm4.hardware.fields import Style
from pm4.hardware.generations import Queue
from pm4.hardware.registers import CONTEXT, SPACES, registers_of
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.unresolved import register_values
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.support.findings import Finding
from pm4.support.memo import Memo

Writer = tuple[str, int, str]  # The buffer, the offset and the name of a packet.
Write = tuple[int | None, Writer]
Registers = dict[int, int | None]  # By byte offset. None is a value that the stream does not tell.
_Changes = list[tuple[int, int | None]]

_MAX_RANGES, _MAX_LOADED = 64, 1024  # More than a load could sensibly ask for.

DISPATCHES = frozenset(
    f"DISPATCH_{form}"
    for form in (
        "DIRECT",
        "INDIRECT",
        "DIRECT_INTERLEAVED",
        "INDIRECT_INTERLEAVED",
        "TASKMESH_DIRECT_ACE",
        "TASKMESH_INDIRECT_MULTI_ACE",
    )
)


def is_draw(name: str) -> bool:
    return name.startswith(("DRAW_IND", "DISPATCH_MESH", "DISPATCH_TASKMESH_GFX"))


def is_launch(name: str) -> bool:
    return name in DISPATCHES or is_draw(name)


@dataclass(slots=True)
class Launch:
    """A dispatch or a draw. `written` has the writes since the launch before it on its queue.
    `registers` is the queue's one register file, which later packets change, unless `run_state` was asked for
    snapshots.
    """

    is_dispatch: ClassVar[bool]
    packet: Packet
    queue: Queue
    registers: Registers
    written: Registers
    indirect_base: int | None
    submission: int | None = None
    writers: dict[int, Writer] | None = None  # Of `written`, if they were asked for.
    # `effects_of` fills in the rest.
    condition: Condition | None = None
    is_in_doubt: bool = False  # The file left out some of the packet's dwords.
    has_reserved_registers: bool = True  # Whether its user data starts with the two for scratch memory.
    arguments: int | None = None  # Where indirect arguments come from, before any copy.
    loaded_from: int | None = None  # The address of the last load into the shaders' registers.

    def writes(self) -> dict[int, Write]:
        """`written`, with the packet that wrote each value."""
        writers = self.writers
        assert writers is not None
        return {offset: (value, writers[offset]) for offset, value in self.written.items()}


class DispatchLaunch(Launch):
    """A dispatch, with the registers that it runs with."""

    __slots__ = ()
    is_dispatch = True


class DrawLaunch(Launch):
    """A draw, with the registers that it runs with."""

    __slots__ = ()
    is_dispatch = False


# For a call of packets that the GPU writes, gives the kind of launch that it stands for.
Generated = Callable[[Packet], type[Launch] | None]


class _Queue:
    """The registers of one queue."""

    def __init__(self) -> None:
        self.registers: Registers = {}
        self.written: Registers = {}  # Not yet merged into `registers`.
        self.writers: dict[int, Writer] = {}
        self.indirect_base: int | None = None
        self.pushed: _Changes = []

    def value(self, offset: int) -> int | None:
        return self.written.get(offset, self.registers.get(offset))

    def known_in(self, start: int, end: int) -> list[int]:
        return [offset for offset in self.registers.keys() | self.written.keys() if start <= offset < end]


def _indexed(packet: Packet, name: str) -> int:
    """The byte offset of the register that a field names."""
    field = next(cell.by_name[name] for cell in packet.layout.cells if name in cell.by_name)
    return field.base + 4 * packet.number(name)


def _load(queue: _Queue, packet: Packet) -> _Changes:
    first = _indexed(packet, "reg_offset")
    base = first - 4 * packet.number("reg_offset")
    if packet.number("data_format"):  # The memory holds the indexes too, so any register may be meant.
        space = next(space for space in SPACES if space.start == base)
        return [(offset, None) for offset in queue.known_in(space.start, space.end)]
    more = packet.fields.get("more_ranges")
    ranges = [(first, packet.number("num_dwords"))]
    if isinstance(more, list):
        ranges += [(base + 4 * (index & 0xFFFF), count) for index, count in zip(more[::2], more[1::2], strict=False)]
    return [(start + 4 * i, None) for start, count in ranges[:_MAX_RANGES] for i in range(min(count, _MAX_LOADED))]


def _clear_state(queue: _Queue, packet: Packet) -> _Changes:
    command, known = packet.fields["cmd"], queue.known_in(CONTEXT.start, CONTEXT.end)
    if command in ("PUSH_STATE", "PUSH_CLEAR_STATE"):
        queue.pushed = [(offset, queue.value(offset)) for offset in known]
    defaults: _Changes = [] if command == "PUSH_STATE" else [(offset, None) for offset in known]
    return defaults + (queue.pushed if command == "POP_STATE" else [])


def _modify_context(queue: _Queue, packet: Packet) -> _Changes:
    offset, mask = _indexed(packet, "reg_offset"), packet.number("reg_mask")
    old = 0 if mask == 0xFFFF_FFFF else queue.value(offset)
    return [(offset, None if old is None else old & ~mask | packet.number("reg_data") & mask)]


def _modify(queue: _Queue, packet: Packet) -> _Changes:
    offset, fields = _indexed(packet, "mod_reg"), packet.fields
    old, kept, added = (
        queue.value(offset),
        *(
            packet.number(f"{step}_mask") if f"{step}_mask" in fields else queue.value(_indexed(packet, f"{step}_reg"))
            for step in ("and", "or")
        ),
    )
    return [(offset, None if old is None or kept is None or added is None else old & kept | added)]


def _copy(queue: _Queue, packet: Packet) -> _Changes:
    fields = packet.fields
    if "dst_reg" not in fields:
        return []
    offset, halves = _indexed(packet, "dst_reg"), range(1 + packet.number("count_sel"))
    if "src_reg" in fields:
        return [(offset + 4 * i, queue.value(_indexed(packet, "src_reg") + 4 * i)) for i in halves]
    return [
        (offset + 4 * i, packet.number("data") >> 32 * i & 0xFFFF_FFFF if "data" in fields else None) for i in halves
    ]


def _write_before_wait(queue: _Queue, packet: Packet) -> _Changes:
    if "write_reg" not in packet.fields:
        return []
    return [(_indexed(packet, "write_reg"), packet.number("reference") if packet.name == "WAIT_REG_MEM" else None)]


def _set_base(queue: _Queue, packet: Packet) -> _Changes:
    if packet.fields["base_index"] == "INDIRECT_ARGUMENTS":
        queue.indirect_base = packet.number("address")
    return []


def _add_offset(queue: _Queue, packet: Packet) -> _Changes:
    count = 1 if packet.fields["index"] == "INDIRECT_1DW" else 2
    return [(_indexed(packet, "reg_offset") + 4 * i, None) for i in range(count)]


def _filled_by_firmware(queue: _Queue, packet: Packet) -> _Changes:
    """An indirect draw copies some of its arguments into user data."""
    fields = [field for cell in packet.layout.cells for field in cell.fields if field.style is Style.REGISTER]
    named = (
        (_indexed(packet, field.name), 3 if "xyz_dim" in field.name else 1)
        for field in fields
        if packet.number(field.name)
    )
    return [(first + 4 * i, None) for first, count in named for i in range(count)]


_SET_BY_FIRMWARE = {
    "NUM_INSTANCES": ("VGT_NUM_INSTANCES",),
    "INDEX_TYPE": ("VGT_INDEX_TYPE",),
    "INDEX_BASE": ("VGT_DMA_BASE", "VGT_DMA_BASE_HI"),
    "INDEX_BUFFER_SIZE": ("VGT_DMA_MAX_SIZE",),
}


def _set_by_firmware(queue: _Queue, packet: Packet) -> _Changes:
    registers = map(registers_of(packet.layout.target.gpu).find, _SET_BY_FIRMWARE[packet.name])
    return [(register.offset, value) for register, value in zip(registers, packet.dwords[1:], strict=False) if register]


_Writer = Callable[[_Queue, Packet], _Changes]


class _Plan(NamedTuple):
    """For one layout: the registers that it sets, whether more matters, and what else it writes."""

    registers: list[tuple[int, int]]  # The cell that holds each, and its offset.
    is_special: bool
    writer: _Writer | None


def _plan(watch: Collection[str], layout: Layout) -> _Plan:
    name = layout.name
    writer = _filled_by_firmware if is_draw(name) or "TASKMESH" in name else _OTHER_WRITERS.get(name)
    is_special = layout.is_whole and (writer is not None or name in watch or name in DISPATCHES)
    if is_draw(name) and not any(field.style is Style.REGISTER for cell in layout.cells for field in cell.fields):
        writer = None
    return _Plan([(cell, register.offset) for cell, register in layout.registers], is_special, writer)


_OTHER_WRITERS: dict[str, _Writer] = {
    **dict.fromkeys((f"LOAD_{space.name}_REG{form}" for space in SPACES for form in ("", "_INDEX")), _load),
    **dict.fromkeys(_SET_BY_FIRMWARE, _set_by_firmware),
    "CLEAR_STATE": _clear_state,
    "CONTEXT_REG_RMW": _modify_context,
    "REG_RMW": _modify,
    "COPY_DATA": _copy,
    "COND_WRITE": _write_before_wait,
    "WAIT_REG_MEM": _write_before_wait,
    "SET_BASE": _set_base,
    "SET_SH_REG_OFFSET": _add_offset,
}


def run_state(
    events: Iterable[StreamEvent],
    watch: Collection[str] = (),
    *,
    snapshots: bool = False,
    writers: bool = False,
    afresh: bool = False,
    generated: Generated | None = None,
) -> Iterator[Launch | Packet | Finding]:
    """Each launch and each finding, and the other packets that `watch` names, in order.

    `snapshots` gives each launch registers of its own, and `writers` notes who wrote them.
    With `afresh` no register outlasts its submission, since another process may run in between.
    """
    queues: dict[Queue, _Queue] = defaultdict(_Queue)
    plans, submission = Memo(partial(_plan, (*watch, "INDIRECT_BUFFER") if generated else watch)), None
    for event in events:
        if isinstance(event, Finding):
            yield event
        if not isinstance(event, Run) or not event.layouts:
            continue
        if afresh and event.buffer.submission != submission:
            queues.clear()
        kind, buffer, submission = (
            event.buffer.queue or event.layouts[0].target.queue,
            event.buffer.name,
            event.buffer.submission,
        )
        queue = queues[kind]
        written = queue.written
        for offset, data, layout, origin in zip(
            event.offsets, event.datas, event.layouts, event.origins or repeat(None), strict=False
        ):
            registers, is_special, writer = plans[layout]
            if registers:
                if origin and origin.unresolved:
                    written.update(register_values(Packet(data, layout, origin=origin)))
                else:
                    words = layout.unpack(data)
                    for cell, register in registers:
                        written[register] = words[cell]
                if writers:
                    by = buffer, offset, layout.name
                    for _, register in registers:
                        queue.writers[register] = by
            if not is_special:
                continue
            packet, name = Packet(data, layout, buffer, offset, origin), layout.name
            if writer:
                written.update(changes := writer(queue, packet))
                queue.writers.update({register: (buffer, offset, name) for register, _ in changes} if writers else ())
            if name in watch:
                yield packet
            elif name not in _OTHER_WRITERS:
                launch: type[Launch] | None = DispatchLaunch if name in DISPATCHES else DrawLaunch
                if name == "INDIRECT_BUFFER" and generated:
                    launch = generated(packet)
                if launch is None:
                    continue
                queue.registers.update(written)
                held = queue.registers.copy() if snapshots else queue.registers
                yield launch(packet, kind, held, written, queue.indirect_base, submission, queue.writers)
                written, queue.writers = {}, {}
                queue.written = written
