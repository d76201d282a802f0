"""A dispatch summed up from the registers that it finds."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from pm4.execution.registers import Launch
from pm4.hardware.compute import USER_DATA_REGISTERS, Triple
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, registers_of
from pm4.packets import build
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.support.dwords import ceil_div
from pm4.support.memo import Memo
from pm4.support.text import by


class DispatchState(NamedTuple):
    """None stands for what the stream does not tell. `user_data` has as many values as the shader declares."""

    shader_address: int | None
    groups: Triple | None
    base: Triple
    indirect_address: int | None
    workgroup_size: Triple | None
    last_group: Triple | None
    wave_size: int | None
    lds_bytes: int | None
    user_data: tuple[int | None, ...]
    has_high_address_bits: bool
    is_enabled: bool = True

    @property
    def waves(self) -> int | None:
        if self.groups is None or self.workgroup_size is None or self.wave_size is None:
            return None
        x, y, z = self.workgroup_size
        return self.groups[0] * self.groups[1] * self.groups[2] * ceil_div(x * y * z, self.wave_size)

    @property
    def work_items(self) -> tuple[int, ...]:
        """How many there are in each dimension. It is empty if the stream does not tell."""
        if not (self.groups and self.workgroup_size):
            return ()
        sizes = zip(self.groups, self.workgroup_size, self.last_group or self.workgroup_size, strict=True)
        return tuple((groups - 1) * size + last for groups, size, last in sizes)

    def __str__(self) -> str:
        grid = f"{by(self.groups)} groups" if self.groups else "an indirect grid"
        waves = "waves" if (count := self.waves) is None else "1 wave" if count == 1 else f"{count:,} waves"
        size, rest = _shader_words(
            self.workgroup_size, self.wave_size, self.lds_bytes, self.shader_address, self.has_high_address_bits
        )
        return f"{grid} of {size}, {waves} of {rest}"


@lru_cache(maxsize=1024)
def _shader_words(
    size: Triple | None, wave_size: int | None, lds_bytes: int | None, address: int | None, has_high_bits: bool
) -> tuple[str, str]:
    lds = f"{lds_bytes} bytes of LDS, " if lds_bytes else ""
    where = "shader at" if has_high_bits else "shader's low 40 address bits"
    shader = "shader not set" if address is None else f"{where} {address:#x}"
    return by(size) if size else "unknown size", f"{wave_size or '32 or 64'}, {lds}{shader}"


_PROGRAM = ("NUM_THREAD_X", "NUM_THREAD_Y", "NUM_THREAD_Z", "PGM_LO", "PGM_HI", "PGM_RSRC2")


class _Program(NamedTuple):
    """What a dispatch's initiator and the registers of `_PROGRAM` say. Streams repeat it, so it is cached."""

    address: int | None
    size: Triple | None
    last_group: Triple | None
    wave_size: int
    lds_bytes: int | None
    user_data: list[int]
    counts_threads: bool
    is_enabled: bool
    start: list[int]  # The registers that hold the first group, unless that is forced to 0.


class _Reader:
    """For the dispatches of one layout."""

    def __init__(self, layout: Layout) -> None:
        self._table = registers_of(layout.target.gpu)
        self._granule = layout.target.gpu.chip.lds_granule
        self.initiator = next(i for i, cell in enumerate(layout.cells) if cell.alias == "dispatch_initiator")
        self._flags = layout.cells[self.initiator].fields
        self.offsets = [self._register(name).offset for name in _PROGRAM]
        self.high = self._register("PGM_HI").offset
        self.is_indirect = "INDIRECT" in layout.name
        self.is_relative = "data_offset" in layout.cells[1].by_name
        self.programs = Memo(self._program)

    def _register(self, name: str) -> Register:
        return self._table[f"COMPUTE_{name}"]

    def _threads(self, field: str, *values: int) -> Triple:
        x, y, z = (
            self._register(name).field(field).number(value) for name, value in zip(_PROGRAM, values, strict=False)
        )
        return x, y, z

    def _program(self, key: tuple[int | None, ...]) -> _Program:
        x, y, z, low, high, rsrc2, initiator = key
        flags = {field.name for field in self._flags if field.number(initiator or 0)}
        size = last = None
        if x is not None and y is not None and z is not None:
            size = self._threads("num_thread_full", x, y, z)
            last = self._threads("num_thread_partial", x, y, z) if "partial_tg_en" in flags else None
        lds_size, user_sgpr = map(self._register("PGM_RSRC2").field, ("lds_size", "user_sgpr"))
        count = min(user_sgpr.number(rsrc2 or 0), USER_DATA_REGISTERS)
        return _Program(
            None if low is None else low << 8 | ((high or 0) & 0xFF) << 40,
            size,
            last,
            32 if "cs_w32_en" in flags else 64,
            None if rsrc2 is None else lds_size.number(rsrc2) * self._granule,
            [self._register(f"USER_DATA_{i}").offset for i in range(count)],
            "use_thread_dimensions" in flags,
            "compute_shader_en" in flags,
            [] if "force_start_at_000" in flags else [self._register(f"START_{axis}").offset for axis in "XYZ"],
        )


_readers = Memo(_Reader)


@cache
def _any_indirect_dispatch(target: Target) -> Packet:
    return build.packet("DISPATCH_INDIRECT", gpu=target.gpu, queue=target.queue, compute_shader_en=1)


def dispatch_state(launch: Launch) -> DispatchState:
    packet, get = launch.packet, launch.registers.get
    if packet.name == "INDIRECT_BUFFER":  # Only the packets that the GPU generates will tell the rest.
        packet = _any_indirect_dispatch(packet.layout.target)
    reader, words = _readers[packet.layout], packet.layout.unpack(packet.data)
    key = (*map(get, reader.offsets), words[reader.initiator])
    address, size, last, wave_size, lds_bytes, user_data, counts_threads, is_enabled, start = reader.programs[key]
    groups, base, indirect = None, (0, 0, 0), None
    if not reader.is_indirect:
        groups = words[1], words[2], words[3]
        if counts_threads and size and all(size):
            groups = ceil_div(groups[0], size[0]), ceil_div(groups[1], size[1]), ceil_div(groups[2], size[2])
        if start:
            x, y, z = (get(offset) or 0 for offset in start)
            base, groups = (x, y, z), (max(groups[0] - x, 0), max(groups[1] - y, 0), max(groups[2] - z, 0))
    elif not reader.is_relative:
        indirect = words[1]
    elif launch.indirect_base is not None:
        indirect = launch.indirect_base + words[1]
    values = tuple(map(get, user_data))
    return DispatchState(
        address,
        groups,
        base,
        indirect,
        size,
        last,
        wave_size,
        lds_bytes,
        values,
        reader.high in launch.registers,
        is_enabled,
    )


def with_reserved_registers(launch: Launch, state: DispatchState) -> DispatchState:
    """With its user data where RADV 25 would have it."""
    return state if launch.has_reserved_registers else state._replace(user_data=(None, None, *state.user_data))


def address_at(user_data: Sequence[int | None], first: int) -> int:
    """What two registers make. One that is not set, or that the shader does not declare, counts as 0."""
    return sum((value or 0) << 32 * half for half, value in enumerate(user_data[first : first + 2]))
