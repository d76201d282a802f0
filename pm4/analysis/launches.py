"""A dispatch or a draw summed up from the registers that it finds."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pm4.analysis.inputs import Input, as_stream
from pm4.hardware.fields import Field
from pm4.hardware.gpus import Gpu, lds_granule
from pm4.hardware.registers import USER_DATA_REGISTERS, Register, registers_of
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.stream.state import Launch, run_state
from pm4.support.dwords import ceil_div
from pm4.support.memo import Memo
from pm4.support.text import by

COMPUTE_REGISTERS = range(0xB800, 0xBA00)
Triple = tuple[int, int, int]


class DispatchState(NamedTuple):
    """None stands for what the stream does not tell. `user_data` has as many values as the shader declares."""

    shader_address: int | None
    groups: Triple | None
    base: Triple
    indirect_address: int | None
    workgroup_size: Triple | None
    last_group: Triple | None
    wave_size: int
    lds_bytes: int | None
    user_data: tuple[int | None, ...]
    has_high_address_bits: bool

    @property
    def waves(self) -> int | None:
        if self.groups is None or self.workgroup_size is None:
            return None
        x, y, z = self.workgroup_size
        return self.groups[0] * self.groups[1] * self.groups[2] * ceil_div(x * y * z, self.wave_size)

    def __str__(self) -> str:
        grid = f"{by(self.groups)} groups" if self.groups else "an indirect grid"
        size = by(self.workgroup_size) if self.workgroup_size else "unknown size"
        waves = "waves" if (count := self.waves) is None else "1 wave" if count == 1 else f"{count:,} waves"
        lds = f"{self.lds_bytes} bytes of LDS, " if self.lds_bytes else ""
        where = "shader at" if self.has_high_address_bits else "shader's low 40 address bits"
        shader = "shader not set" if self.shader_address is None else f"{where} {hex(self.shader_address)}"
        return f"{grid} of {size}, {waves} of {self.wave_size}, {lds}{shader}"


class RegisterState(NamedTuple):
    """`value` is None if it came from memory or from CLEAR_STATE. The rest names the packet that wrote it."""

    register: Register
    value: int | None
    buffer: str
    offset: int
    packet: str


class _Offsets:
    def __init__(self, gpu: Gpu) -> None:
        table = registers_of(gpu)
        self.low, self.high, self.rsrc2, self.threads, self.start, user_data = (
            table[f"COMPUTE_{name}"].offset
            for name in ("PGM_LO", "PGM_HI", "PGM_RSRC2", "NUM_THREAD_X", "START_X", "USER_DATA_0")
        )
        self.user_data = range(user_data, user_data + 4 * USER_DATA_REGISTERS, 4)
        self.user_sgpr, self.lds_size = (table.at(self.rsrc2).field(name) for name in ("user_sgpr", "lds_size"))
        self.granule = lds_granule(gpu.generation)
        self.full = [table.at(self.threads + 4 * axis).field("num_thread_full").mask for axis in range(3)]
        self.partial = table.at(self.threads).field("num_thread_partial").low


_offsets = cache(_Offsets)
_UNSET = (None,)
_INITIATOR = ("cs_w32_en", "partial_tg_en", "force_start_at_000", "use_thread_dimensions")


def _initiator(layout: Layout) -> tuple[_Offsets, int, list[int]]:
    """Which cell of a dispatch is its initiator, and the masks of the bits that matter here."""
    index = next(i for i, cell in enumerate(layout.cells) if cell.alias == "dispatch_initiator")
    fields: dict[str, Field] = layout.cells[index].by_name
    return _offsets(layout.target.gpu), index, [fields[name].mask if name in fields else 0 for name in _INITIATOR]


_initiators: Memo[Layout, tuple[_Offsets, int, list[int]]] = Memo(_initiator)


def dispatch_state(launch: Launch) -> DispatchState:
    packet, get = launch.packet, launch.registers.get
    at, index, (wave32, partial, from_zero, in_threads) = _initiators[packet.layout]
    words = packet.layout.unpack(packet.data)
    initiator = words[index]
    x, y, z = get(at.threads, _UNSET)[0], get(at.threads + 4, _UNSET)[0], get(at.threads + 8, _UNSET)[0]
    size = last = None
    if x is not None and y is not None and z is not None:
        size = x & at.full[0], y & at.full[1], z & at.full[2]
        last = (x >> at.partial, y >> at.partial, z >> at.partial) if initiator & partial else None
    groups, base, indirect = None, (0, 0, 0), None
    if "INDIRECT" in packet.layout.name:
        is_relative = "data_offset" in packet.layout.cells[1].by_name
        indirect = (
            words[1] if not is_relative else None if launch.indirect_base is None else launch.indirect_base + words[1]
        )
    else:
        groups = words[1], words[2], words[3]
        if initiator & in_threads and size and all(size):
            groups = ceil_div(groups[0], size[0]), ceil_div(groups[1], size[1]), ceil_div(groups[2], size[2])
        if not initiator & from_zero:
            base = (get(at.start, _UNSET)[0] or 0, get(at.start + 4, _UNSET)[0] or 0, get(at.start + 8, _UNSET)[0] or 0)
            groups = max(groups[0] - base[0], 0), max(groups[1] - base[1], 0), max(groups[2] - base[2], 0)
    low, rsrc2 = get(at.low, _UNSET)[0], get(at.rsrc2, _UNSET)[0]
    return DispatchState(
        None if low is None else low << 8 | ((get(at.high, _UNSET)[0] or 0) & 0xFF) << 40,
        groups,
        base,
        indirect,
        size,
        last,
        32 if initiator & wave32 else 64,
        None if rsrc2 is None else at.lds_size.number(rsrc2) * at.granule,
        tuple([get(offset, _UNSET)[0] for offset in at.user_data[: at.user_sgpr.number(rsrc2 or 0)]]),
        at.high in launch.registers,
    )


def describe(launch: Launch) -> str:
    if launch.is_dispatch:
        return str(dispatch_state(launch))
    fields, table = launch.packet.fields, registers_of(launch.packet.layout.target.gpu)
    parts = [f"{fields['index_count']} indices" if "index_count" in fields else "counts from memory or a grid"]
    for stage in ("VS", "ES", "PS"):
        low, high = (table.find(f"SPI_SHADER_PGM_{half}_{stage}") for half in ("LO", "HI"))
        if low and (value := launch.registers.get(low.offset, _UNSET)[0]) is not None:
            upper = (launch.registers.get(high.offset, _UNSET)[0] or 0) if high else 0
            parts.append(f"{stage} at {value << 8 | (upper & 0xFF) << 40:#x}")
    return ", ".join(parts)


class State(NamedTuple):
    """The registers at one dispatch or draw."""

    packet: Packet
    dispatch: DispatchState | None
    registers: dict[str, RegisterState]


def state(source: Input, *, gpu: Gpu | str | None = None) -> Iterator[State]:
    """Each dispatch and draw in the order of execution, with every register that the stream has set by then."""
    stream = as_stream(source, gpu)
    table = registers_of(stream.gpu)
    for event in run_state(stream.events(as_run=True)):
        if isinstance(event, Launch):
            registers = (RegisterState(table.at(offset), *write) for offset, write in sorted(event.registers.items()))
            summary = dispatch_state(event) if event.is_dispatch else None
            yield State(event.packet, summary, {each.register.name: each for each in registers})
