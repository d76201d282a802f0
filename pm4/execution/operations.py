"""What SDMA and AQL packets do. They carry all their operands, so no register matters."""

from typing import NamedTuple

from pm4.execution.dispatch_state import DispatchState
from pm4.hardware.generations import GFX6, GFX7, GFX9
from pm4.packets.aql.engine import AQL
from pm4.packets.packet import Packet
from pm4.packets.sdma.engine import SDMA
from pm4.support.dwords import ceil_div
from pm4.support.text import by, counted

_IDLE = {"NOP", "INVALID", "VENDOR_SPECIFIC"}
OPERATIONS = frozenset(name for engine in (SDMA, AQL) for name in engine.catalog.by_name.keys() - engine.calls - _IDLE)
_LINEAR_COPIES = ("COPY_LINEAR", "COPY_LINEAR_BC", "COPY_BROADCAST_LINEAR", "COPY_PHYSICAL_LINEAR")


class Written(NamedTuple):
    """`value` is all the bytes as one number, if the packet tells them."""

    address: int
    size: int
    value: int | None = None


def address_of(numbers: dict[str, int], side: str) -> int:
    """gfx6 keeps the halves apart."""
    return numbers.get(
        f"{side}_address", numbers.get(f"{side}_address_lo", 0) | numbers.get(f"{side}_address_hi", 0) << 32
    )


def written_by(packet: Packet) -> Written | None:
    """The run of bytes that an SDMA packet writes, unless it writes none or a box."""
    name, numbers, generation = packet.name, packet.numbers(), packet.layout.target.generation
    count = numbers.get("count", 0) + (generation >= GFX9)
    if name in (*_LINEAR_COPIES, "CONSTANT_FILL"):
        return Written(
            address_of(numbers, "dst"), 4 * count if generation == GFX6 and not numbers.get("in_bytes") else count
        )
    if name == "WRITE_UNTILED":
        data = packet.data[len(packet.data) - 4 * count :]
        return Written(numbers["dst_address"], len(data), int.from_bytes(data, "little"))
    if name == "WRITE_INCR":
        return Written(numbers["dst_address"], count * (4 if generation == GFX6 else 8))
    if name == "FENCE":
        return Written(numbers["address"], 4, numbers["data"])
    if name in ("TIMESTAMP_GET", "TIMESTAMP_GET_GLOBAL", "ATOMIC", "MEM_INCR", "POLL_REG_WRITE_MEM"):
        return Written(numbers["address"], 4 if name == "POLL_REG_WRITE_MEM" else 8)
    return None


def kernel_dispatch(packet: Packet) -> DispatchState:
    """The wave size is in the kernel's descriptor, which the packet only points at."""
    numbers = packet.numbers()
    x, y, z = ((numbers[f"grid_size_{axis}"], numbers[f"workgroup_size_{axis}"]) for axis in "xyz")
    size = x[1], y[1], z[1]
    groups = (ceil_div(*x), ceil_div(*y), ceil_div(*z)) if all(size) else None
    is_ragged = all(size) and any(items % step for items, step in (x, y, z))
    last = ((x[0] - 1) % x[1] + 1, (y[0] - 1) % y[1] + 1, (z[0] - 1) % z[1] + 1) if is_ragged else None
    wave_size = None if packet.layout.target.gpu.chip.has_wave32 else 64
    return DispatchState(None, groups, (0, 0, 0), None, size, last, wave_size, numbers["group_segment_size"], (), True)


def _dispatch_phrase(packet: Packet) -> str:
    state, numbers = kernel_dispatch(packet), packet.numbers()
    parts = [
        f"{by(state.groups)} groups of {by(state.workgroup_size or ())}" if state.groups else "an empty work-group"
    ]
    parts += [f"{state.lds_bytes} bytes of LDS"] if state.lds_bytes else []
    parts += [f"kernel at {numbers['kernel_object']:#x}", f"arguments at {numbers['kernarg_address']:#x}"]
    return ", ".join(parts)


def _box_phrase(packet: Packet) -> str:
    numbers = packet.numbers()
    box = by([numbers[f"rect_{axis}"] + (packet.layout.target.generation > GFX7) for axis in "xyz"])
    sides = (
        [numbers["linear_address"], numbers["tiled_address"]]
        if "detile" in numbers
        else [numbers["src_address"], numbers["dst_address"]]
    )
    source, destination = reversed(sides) if numbers.get("detile") else sides
    return f"copy {box} texels from {source:#x} to {destination:#x}"


def phrase_of(packet: Packet) -> str | None:
    """What the packet does, where its fields leave some arithmetic to the reader."""
    name, numbers = packet.name, packet.numbers()
    if name not in OPERATIONS or not packet.layout.is_whole:
        return None
    if name == "KERNEL_DISPATCH":
        return _dispatch_phrase(packet)
    if name == "EXT_KERNEL_DISPATCH":
        clusters, groups, size = (
            by([numbers[f"{stem}_{axis}"] for axis in "xyz"])
            for stem in ("cluster_count", "cluster_size", "workgroup_size")
        )
        return f"{clusters} clusters of {groups} groups of {size}, kernel at {numbers['kernel_object']:#x}"
    if "rect_x" in numbers:
        return _box_phrase(packet)
    if (written := written_by(packet)) is None:
        return None
    size, place = counted(written.size, "byte"), hex(written.address)
    if name in _LINEAR_COPIES:
        return f"copy {size} from {address_of(numbers, 'src'):#x} to {place}"
    if name == "CONSTANT_FILL":
        return f"fill {size} at {place} with {numbers['data']:#x}"
    what = hex(written.value) if written.value is not None and written.size <= 8 else size
    return f"write {what} to {place}" if name in ("WRITE_UNTILED", "WRITE_INCR", "FENCE") else None


def describe_operation(packet: Packet) -> str:
    meaning = packet.layout.schema.meaning if packet.layout.schema else ""
    return phrase_of(packet) or meaning[:1].lower() + meaning[1:].rstrip(".")
