"""`Builder`: a buffer of packets for one GPU and queue, made to be appended to quickly."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from pm4.hardware.fields import Field, Value
from pm4.hardware.generations import PM4_QUEUES, Queue
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, Target, as_target
from pm4.hardware.registers import Register, registers_of, space_of
from pm4.packets.codec import assemble
from pm4.packets.engines import engine_of, schema_named
from pm4.packets.language.cells import Role
from pm4.packets.language.visitors import Writing
from pm4.packets.packers import DECLINED, MAX_SHAPES, Packer, compile_packer
from pm4.packets.packet import Packet
from pm4.stream.dump import Dump, DumpBuffer
from pm4.stream.kernel import Kernel, three
from pm4.stream.packet_methods import PacketMethods, QueueKind
from pm4.stream.slots import Place, Slot
from pm4.stream.stream import Stream
from pm4.support.errors import EncodeError

_IN_BLOCKS = re.compile(r"PGM_LO|SCRATCH_BASE_LO|T[BM]A_LO|^(CB|DB|TA)_\w*BASE")  # These count 256 bytes.
_BLOCK_BITS = 8
_ONE_VALUE = struct.Struct("<8sI").pack


class _Known:
    """What builders for one target have already checked."""

    def __init__(self) -> None:
        self.packers: dict[tuple[str, ...], list[Packer]] = {}
        self.starts: dict[str, bytes] = {}  # By register: the header and the index that come before one value.
        self.runs: dict[tuple[str, int], tuple[Callable[..., bytes], bytes]] = {}
        self.addresses: dict[str, tuple[bytes, Place]] = {}


_known_for = cache(lambda target: _Known())


def _now(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(item, Slot) for item in value):
        return list(map(_now, value))
    return value.value if isinstance(value, Slot) else value


class Builder(PacketMethods[QueueKind]):
    """It has a method for each packet, named in lower case. Each checks its fields, and returns the builder."""

    __slots__ = ("_data", "_known", "_packers", "_places", "_starts", "target")

    # These tell mypy which packets a builder has.
    @overload
    def __init__(
        self: "Builder[Literal['pm4']]", gpu: Gpu | str = ..., queue: Literal["graphics", "compute"] = ...
    ) -> None: ...
    @overload
    def __init__(self: "Builder[Literal['sdma']]", gpu: Gpu | str = ..., *, queue: Literal["sdma"]) -> None: ...
    @overload
    def __init__(self: "Builder[Literal['aql']]", gpu: Gpu | str = ..., *, queue: Literal["aql"]) -> None: ...
    @overload
    def __init__(self: "Builder[Any]", gpu: Gpu | str = ..., queue: Queue | str = ...) -> None: ...

    def __init__(self, gpu: Gpu | str = DEFAULT_GPU, queue: Queue | str = Queue.GRAPHICS) -> None:
        self.target: Target = as_target(gpu, queue)
        self._data = bytearray()
        self._known = _known_for(self.target)
        self._packers, self._starts = self._known.packers, self._known.starts
        self._places: dict[Slot, list[Place]] = {}

    def packet(self, name: str, /, **fields: Any) -> Self:
        """Append a packet by its name."""
        schema, values = schema_named(name, self.target), {key: _now(value) for key, value in fields.items()}
        written = schema.write(self.target, values)
        data = assemble(schema, written)
        if any(values[key] is not fields[key] for key in fields):
            self._remember(list(self._slots_in(written, fields)))
        elif len(packers := self._packers.setdefault((name, *fields), [])) < MAX_SHAPES:
            packers += filter(None, [compile_packer(written, fields, data)])
        self._data += data
        return self

    def _slots_in(self, written: Writing, fields: dict[str, Any]) -> Iterator[tuple[Slot, Place]]:
        byte, taken = len(self._data), 0
        for name, value in fields.items():
            if isinstance(value, Slot) and name in written.selectors:
                raise EncodeError(f"{name} decides the packet's shape, so it cannot be a slot")
            if isinstance(value, Slot) and name.startswith("reserved_"):
                raise EncodeError("reserved bits cannot be a slot")
        for cell in written.cells:
            if cell.role in (Role.DATA, Role.VALUE):
                given = fields.get(cell.name or "data", ())
                items = list(given) if isinstance(given, list | tuple) else [given]
                for i, item in enumerate(items[taken : taken + cell.dwords]):
                    if isinstance(item, Slot):
                        yield item, Place(byte + 4 * i, 4, Field(cell.name or "data", 0, 31))
                taken += cell.dwords
            for field in (Field(cell.alias or "", 0, 31), *cell.fields):
                if isinstance(slot := fields.get(field.name), Slot):
                    yield slot, Place(byte, 4 * cell.dwords, field)
            byte += 4 * cell.dwords

    def _remember(self, places: Iterable[tuple[Slot, Place]]) -> None:
        for slot, place in places:
            self._places.setdefault(slot, []).append(place)

    def _set(
        self, register: str, value: Value | Slot | Sequence[Value | Slot] | None = None, /, **fields: Value | Slot
    ) -> Self:
        """Write a register, by its value or its fields, or with a list a run of registers that starts with it.

        A value of more than 32 bits for a register that ends in _LO goes to it and to its _HI.
        """
        if not fields:
            try:
                if value.__class__ is int:
                    self._data += _ONE_VALUE(self._starts[register], value)
                    return self
                if value.__class__ in (list, tuple):
                    pack, start = self._known.runs[register, len(value)]
                    self._data += pack(start, *value)
                    return self
            except (KeyError, *DECLINED):
                pass
        elif value is None and register in self._starts and Slot not in map(type, fields.values()):
            self._data += _ONE_VALUE(self._starts[register], registers_of(self.target.gpu)[register].pack(fields))  # type: ignore[arg-type]
            return self
        return self._set_with_checks(register, value, fields)

    if not TYPE_CHECKING:  # The stubs have a signature for each register.
        set = _set

    def _set_with_checks(self, name: str, value: Any, fields: dict[str, Any]) -> Self:
        if (value is None) == (not fields):
            raise EncodeError(f"give {name} a whole value or fields{', not both' if fields else ''}")
        register, byte = registers_of(self.target.gpu)[name], len(self._data) + 8
        if isinstance(value, int) and value >> 32 and (pair := self._pair(register)):
            return self._append_pair(register, Place(0, 8, pair), value)
        given = list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [fields or value]
        values = [{key: _now(member) for key, member in fields.items()}] if fields else _now(given)
        data = self._run(register, values)
        self._starts[name] = self._run(register, [0])[:8]
        self._known.runs[name, len(values)] = struct.Struct(f"<8s{len(values)}I").pack, data[:8]
        whole = Field(register.name, 0, 31)
        self._remember((item, Place(byte + 4 * i, 4, whole)) for i, item in enumerate(given) if isinstance(item, Slot))
        self._remember(
            (member, Place(byte, 4, register.field(key.lower())))
            for key, member in fields.items()
            if isinstance(member, Slot)
        )
        self._data += data
        return self

    def _run(self, first: Register, values: Sequence[Any]) -> bytes:
        if self.target.queue not in PM4_QUEUES:
            raise EncodeError(f"{self.target.queue.with_article} queue has no SET_*_REG packets")
        if (space := space_of(first.offset)) is None:
            raise EncodeError(f"no SET_*_REG packet reaches {first.name} at {first.offset:#x}; use WRITE_DATA")
        schema = schema_named(f"SET_{space.name}_REG", self.target)
        writes = [(first.offset + 4 * i, value) for i, value in enumerate(values)]
        return assemble(schema, schema.write(self.target, {"registers": writes}))

    def _pair(self, low: Register) -> Field | None:
        """The bits that a register and the next hold, if those are the halves of one number."""
        high = registers_of(self.target.gpu).at(low.offset + 4)
        if high.name not in (low.name.replace("_LO", "_HI"), f"{low.name}_HI") or high.name == low.name:
            return None
        return Field(low.name, 0, 32 + (high.fields[0].high if high.fields else 31))

    def _append_pair(self, low: Register, place: Place, value: int | Slot) -> Self:
        data = self._run(low, [0, 0])[:8] + place.bits(_now(value)).to_bytes(8, "little")
        self._remember([(value, place._replace(byte=len(self._data) + 8))] if isinstance(value, Slot) else [])
        self._data += data
        return self

    def set_address(self, register: str, address: int | Slot) -> Self:
        """Write a byte address to a _LO register and its _HI, shifted as they need it, or to two of user data."""
        known = self._known.addresses.get(register)
        if known and address.__class__ is int:
            self._data += known[0] + known[1].bits(address).to_bytes(8, "little")
            return self
        low = registers_of(self.target.gpu)[register]
        pair = Field(low.name, 0, 63) if "USER_DATA" in low.name else self._pair(low)
        if pair is None:
            raise EncodeError(f"{low.name} and the register after it are not the halves of an address")
        place = Place(0, 8, pair, _BLOCK_BITS if _IN_BLOCKS.search(low.name) else 0)
        self._known.addresses[register] = self._run(low, [0, 0])[:8], place
        return self._append_pair(low, place, address)

    def launch(
        self,
        kernel: Kernel,
        image: int,
        arguments: int | None,
        groups: int | Sequence[int],
        group_size: int | Sequence[int] | None = None,
        *,
        dynamic_lds: int = 0,
        dispatch_packet: int | None = None,
        queue: int | None = None,
    ) -> Self:
        """Set a kernel's registers, and dispatch so many work-groups. It adds no wait and no cache flush.

        `image` and `arguments` are the addresses of `kernel.image` and of what `kernel.pack_arguments` gave.
        """
        words = kernel.user_data_words({"arguments": arguments, "dispatch_packet": dispatch_packet, "queue": queue})
        (x, y, z), own = three(groups), Builder(*self.target)
        own.set_address("COMPUTE_PGM_LO", image + kernel.code_offset)
        for register, values in kernel.settings(self.target.gpu, dynamic_lds):
            own._set(register, values)
        if words:
            own._set("COMPUTE_USER_DATA_0", words)
        own._set("COMPUTE_NUM_THREAD_X", kernel.size_of_group(group_size))
        narrow = {"cs_w32_en": 1} if kernel.wave_size == 32 else {}
        fields = {"shader_type": "COMPUTE", "compute_shader_en": 1, "force_start_at_000": 1, **narrow}
        return self.append(own.packet("DISPATCH_DIRECT", dim_x=x, dim_y=y, dim_z=z, **fields))

    def append(self, *packets: "Packet | Builder") -> Self:
        """Append packets that are already built, or all of another builder's, with its slots."""
        for packet in packets:
            gpu, queue = packet.target if isinstance(packet, Builder) else packet.layout.target
            if gpu.generation != self.target.generation or engine_of(queue) is not engine_of(self.target.queue):
                raise EncodeError(f"this was built for {gpu}'s {queue} queue")
            if isinstance(packet, Builder):
                start = len(self._data)
                self._remember(
                    [
                        (slot, place._replace(byte=start + place.byte))
                        for slot, places in packet._places.items()
                        for place in places
                    ]
                )
            self._data += bytes(packet)
        return self

    def pad(self) -> Self:
        """Append what the queue needs at the end of a buffer."""
        self._data += engine_of(self.target.queue).padding(len(self), self.target)
        return self

    def patch(self, slot: Slot, value: Value, into: Any = None) -> Self:
        """Change a slot wherever it stands: in the builder or, with `into`, in a writable copy of its bytes."""
        if slot not in self._places:
            raise EncodeError("this slot has not been given to this builder")
        buffer = self._data if into is None else memoryview(into).cast("B")
        if len(buffer) < len(self._data):
            raise EncodeError(f"into has {len(buffer)} bytes, and the builder {len(self._data)}")
        for place, bits in [(place, place.bits(value)) for place in self._places[slot]]:  # All are checked first.
            place.write(buffer, bits)
        return self

    def clear(self) -> Self:
        """Start again, with no packets and no slots."""
        self._data.clear()
        self._places.clear()
        return self

    def __bytes__(self) -> bytes:
        return bytes(self._data)

    def __len__(self) -> int:
        """In dwords."""
        return len(self._data) >> 2

    def __iter__(self) -> Iterator[Packet]:
        return iter(Stream(self.to_dump()))

    def __repr__(self) -> str:
        return f"<pm4.Builder for {self.target.gpu}'s {self.target.queue} queue, {len(self)} dwords>"

    def to_dump(self) -> Dump:
        return Dump("packets", [DumpBuffer("ib0", bytes(self), self.target.queue)], self.target.gpu)
