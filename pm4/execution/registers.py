"""Running a stream through the registers, to see what each dispatch and draw finds in them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from pm4.execution.conditions import Condition
from pm4.hardware.fields import Style
from pm4.hardware.generations import Queue
from pm4.hardware.registers import CONTEXT, SPACES, registers_of
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.support.findings import Finding
from pm4.support.memo import Memo

# A value, or None if it is unknown; then the buffer, offset and name of the packet that wrote it.
Write = tuple[int | None, str, int, str]
Registers = dict[int, Write]  # By byte offset.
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
    """A dispatch or a draw. `written` has the writes since the launch before it on its queue."""

    is_dispatch: ClassVar[bool]
    packet: Packet
    queue: Queue
    registers: Registers
    written: Registers
    indirect_base: int | None
    # `effects_of` fills in the rest.
    condition: Condition | None = None
    is_in_doubt: bool = False  # The file left out some of the packet's dwords.
    has_reserved_registers: bool = True  # Whether its user data starts with the two for scratch memory.
    arguments: int | None = None  # Where indirect arguments come from, before any copy.
    loaded_from: int | None = None  # The address of the last load into the shaders' registers.


class DispatchLaunch(Launch):
    __slots__ = ()
    is_dispatch = True


class DrawLaunch(Launch):
    __slots__ = ()
    is_dispatch = False


class _Queue:
    def __init__(self) -> None:
        self.registers: Registers = {}
        self.written: Registers = {}  # Not yet merged into `registers`.
        self.indirect_base: int | None = None
        self.pushed: _Changes = []

    def value(self, offset: int) -> int | None:
        write = self.written.get(offset) or self.registers.get(offset)
        return write[0] if write else None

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
    return [(_indexed(packet, field.name), None) for field in fields if packet.number(field.name)]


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
# For a layout: its cells that hold registers, whether more than those matters, and what else it writes.
_Plan = tuple[list[tuple[int, int]], bool, _Writer | None]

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


def run_state(events: Iterable[StreamEvent], watch: Collection[str] = ()) -> Iterator[Launch | Packet | Finding]:
    """Each launch and each finding, and the other packets that `watch` names, in order."""
    queues = {queue: _Queue() for queue in Queue}

    def plan(layout: Layout) -> _Plan:
        name = layout.name
        writer = _filled_by_firmware if is_draw(name) else _OTHER_WRITERS.get(name)
        is_special = layout.is_whole and (writer is not None or name in watch or name in DISPATCHES)
        return [(i, register.offset) for i, register in layout.registers], is_special, writer

    plans = Memo(plan)
    for event in events:
        if isinstance(event, Finding):
            yield event
        if not isinstance(event, Run):
            continue
        kind, buffer = event.buffer.queue or event.layouts[0].target.queue, event.buffer.name
        queue = queues[kind]
        written = queue.written
        for offset, data, layout in zip(event.offsets, event.datas, event.layouts, strict=True):
            cells, is_special, writer = plans[layout]
            name = layout.name
            if cells:
                words = layout.unpack(data)
                for i, register in cells:
                    written[register] = (words[i], buffer, offset, name)
            if not is_special:
                continue
            packet = Packet(data, layout, buffer, offset)
            if writer:
                written.update((register, (value, buffer, offset, name)) for register, value in writer(queue, packet))
            if name in watch:
                yield packet
            elif name not in _OTHER_WRITERS:
                queue.registers = queue.registers | written
                launch = DispatchLaunch if name in DISPATCHES else DrawLaunch
                yield launch(packet, kind, queue.registers, written, queue.indirect_base)
                written = queue.written = {}
