"""Comparing what the packets of two steps themselves say: counts, grids, addresses, data and conditions."""

from collections.abc import Callable, Container, Sequence
from itertools import islice
from typing import cast

from pm4.analysis.compare.allowed import entry_for, table_name
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified, Weight
from pm4.analysis.compare.may_differ import Excuse
from pm4.analysis.compare.steps import Step
from pm4.execution.conditions import UNKNOWN_CONDITION, Condition
from pm4.execution.dispatch_state import DispatchState
from pm4.execution.effects import Poll, Store, Transfer
from pm4.execution.pointers import words_at
from pm4.execution.registers import Launch
from pm4.hardware.compute import Triple
from pm4.hardware.fields import Style
from pm4.hardware.generations import Queue
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.packets.unresolved import is_estimated_whole, unknown_bits
from pm4.stream.memory import DumpMemory
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.support.memo import Memo
from pm4.support.text import by


def _unlike(subject: str, expected: object, found: object) -> list[Remark]:
    return [] if expected == found else [Difference(subject, expected, found)]


_STRUCTURE_ALIGNMENT = 256
_PADDED_HEADER_BYTES = 104  # Mesa 25.0's header of an acceleration structure. Its last dword is left uninitialised.


def conditions(context: Context, expected: Condition | None, found: Condition | None) -> list[Remark]:
    if expected and found and expected.is_inverted == found.is_inverted and UNKNOWN_CONDITION not in (expected, found):
        return context.address("the condition", expected.address, found.address, expected.mask & found.mask)
    return _unlike("when it runs", str(expected or "always"), str(found or "always"))


def packet_fields(
    context: Context, expected: Packet, found: Packet, memory: DumpMemory | None, skipped: Container[str] = ()
) -> list[Remark]:
    """Every field of two packets of one kind, other than the `skipped` ones."""
    is_resolved = not (expected.origin and expected.origin.unresolved)
    if expected.data == found.data and is_resolved and expected.name == found.name:
        return _equal_addresses(context, expected, memory, skipped)
    if expected.name != found.name:
        return [Difference("the packet", expected.name, found.name)]
    estimated = {part.field for part in expected.origin.unresolved if not part.symbol} if expected.origin else set()
    mine, theirs, addresses, remarks = expected.fields, found.fields, expected.addresses(), list[Remark]()
    for name in dict.fromkeys([*mine, *theirs]):
        entry = entry_for(True, table_name(expected), name)
        if name == "shader_type" and found.layout.target.queue is Queue.COMPUTE:
            continue  # Such a queue has only one kind of shader.
        if name in skipped or name in estimated or None in estimated or (entry and entry.excuse is Excuse.ELSEWHERE):
            continue
        if name in addresses and name in theirs and entry is None:
            remarks += context.address(f"{expected.name}.{name}", addresses[name], found.number(name), memory=memory)
        elif mine.get(name, 0) != theirs.get(name, 0):
            difference = Difference(f"{expected.name}.{name}", mine.get(name, 0), theirs.get(name, 0))
            remarks += filter(None, [context.excused(difference, entry) if entry else difference])
    return remarks


def _equal_addresses(
    context: Context, packet: Packet, memory: DumpMemory | None, skipped: Container[str]
) -> list[Remark]:
    """Even in equal packets, an address may contradict where an earlier packet put the same thing."""
    remarks: list[Remark] = []
    for name in _address_fields[packet.layout]:
        if name not in skipped and entry_for(True, table_name(packet), name) is None:
            address = packet.number(name)
            remarks += context.address(f"{packet.name}.{name}", address, address, memory=memory)
    return remarks


_address_fields = Memo[Layout, list[str]](
    lambda layout: [name for name, (_, field) in layout.places.items() if field.style is Style.ADDRESS]
)


def _grid(state: DispatchState) -> str:
    return (
        "indirect"
        if state.groups is None
        else by(state.groups) + (f" from {by(state.base)}" if any(state.base) else "")
    )


def _size(shape: Triple | None) -> str | None:
    return shape and by(shape)


def dispatches(context: Context, expected: Step, found: Step) -> list[Remark]:
    mine, theirs = cast(DispatchState, expected.state), cast(DispatchState, found.state)
    launch, other = cast(Launch, expected.work), cast(Launch, found.work)
    remarks: list[Remark] = [Unverified.LOST_DWORDS] if other.is_in_doubt else []
    if mine[1:3] != theirs[1:3] and not is_estimated_whole(expected.packet):
        remarks.append(Difference("the grid", _grid(mine), _grid(theirs)))
    elif launch.arguments is not None:
        remarks += context.address("the address of the grid's size", launch.arguments, other.arguments or 0)
    if (
        mine.workgroup_size
        and mine.workgroup_size != theirs.workgroup_size
        and not unknown_bits(launch.registers.get(context.table["COMPUTE_NUM_THREAD_X"].offset))
    ):
        remarks.append(Difference(WORKGROUP_SIZE, _size(mine.workgroup_size), _size(theirs.workgroup_size)))
    last_groups = [state.last_group or state.workgroup_size for state in (mine, theirs)]
    if (mine.last_group or theirs.last_group) and not is_estimated_whole(expected.packet):
        remarks += _unlike("the last work-group", *map(_size, last_groups))
    if other.is_in_doubt or launch.is_in_doubt:
        return remarks
    remarks += _unlike("compute_shader_en", int(mine.is_enabled), int(theirs.is_enabled))
    if mine.wave_size != theirs.wave_size and (context.trust.knows_compiler or context.trust.notes_choices):
        weight = Weight.RESULT if context.trust.knows_compiler else Weight.COMPILER
        remarks.append(Difference("the size of a wave", mine.wave_size, theirs.wave_size, weight))
    return remarks + (
        packet_fields(context, expected.packet, found.packet, None) if expected.packet.name == found.packet.name else []
    )


WORKGROUP_SIZE = "the work-group's size"
_ONE_OR_MANY = [{name, f"{name}_MULTI"} for name in ("DRAW_INDIRECT", "DRAW_INDEX_INDIRECT")]


def generated_calls(context: Context, expected: Packet, found: Packet) -> list[Remark]:
    if found.name != expected.name:
        return [Difference("this", "a call of generated packets", found.name)]
    if is_estimated_whole(expected):
        return [Unverified.GENERATED, Unverified.OWN_WORK]
    remarks = _unlike("the number of generated dwords", expected.number("ib_size"), found.number("ib_size"))
    remarks += context.address(
        "the address of the generated packets", expected.number("address"), found.number("address")
    )
    remarks += packet_fields(context, expected, found, None, skipped=("address", "ib_size"))
    return [*remarks, Unverified.GENERATED]


def draws(context: Context, expected: Launch, found: Launch) -> list[Remark]:
    if found.is_in_doubt:
        return [Unverified.LOST_DWORDS]
    if {expected.packet.name, found.packet.name} in _ONE_OR_MANY:
        many = max(expected.packet, found.packet, key=lambda packet: len(packet.data))
        remarks = _unlike(
            "the number of draws", 1, "from memory" if many.number("count_indirect_enable") else many.number("count")
        )
    else:
        remarks = packet_fields(context, expected.packet, found.packet, None)
    if "INDIRECT" in expected.packet.name and "INDIRECT" in found.packet.name:
        mine, theirs = (
            (launch.indirect_base or 0) + launch.packet.number("data_offset") for launch in (expected, found)
        )
        remarks += context.address("the address of the draws", mine, theirs)
    return remarks


_OPERANDS = frozenset(("address", "src_address", "dst_address", "byte_count", "data", "reference", "mask", "function"))


def _method(context: Context, expected: Step, found: Step, operands: Container[str] = _OPERANDS) -> list[Remark]:
    """The fields that say how a write or a wait is done. Another driver may take another way."""
    if (
        not context.trust.is_same_driver
        or expected.packet.name != found.packet.name
        or isinstance(expected.work, Launch)
    ):
        return []
    return packet_fields(context, expected.packet, found.packet, None, operands)


def _as_transfer(step: Step) -> Transfer:
    """A store of a value is a write like any other."""
    if step.transfer:
        return step.transfer
    store = cast(Store, step.work)
    words = tuple((store.value or 0) >> 32 * i & DWORD_MASK for i in range(store.size // 4))
    return Transfer(store.packet, None, store.destination, store.size, words, False, store.condition)


def _unknown_dwords(step: Step) -> Container[int]:
    """Which dwords of a transfer's data are stand-ins, or padding."""
    if step.call and step.call.cmd.startswith("vkCmdBuildAccelerationStructures") and step.packet.name == "WRITE_DATA":
        write = _as_transfer(step)
        ends_header = (write.destination + write.size) % _STRUCTURE_ALIGNMENT == _PADDED_HEADER_BYTES
        return (len(write.data) - 1,) if ends_header else ()
    parts = step.packet.origin.unresolved if step.packet.origin else ()
    if isinstance(step.work, Launch) or any(part.field in ("data", None) for part in parts):
        return range(1 << 32) if any(not part.symbol for part in parts) else ()
    return {int(part.field[5:-1]) for part in parts if part.field and part.field.startswith("data[")}


# Gives the words that the reference has uploaded to an address, if it has.
Uploads = Callable[[Step, int, int], Sequence[int | None] | None]


def transfers(context: Context, expected: Step, found: Step, uploaded: Uploads) -> list[Remark]:
    mine, theirs, memory = _as_transfer(expected), _as_transfer(found), context.subject.memory_of(found)
    is_estimated = is_estimated_whole(expected.packet)
    if mine.size != theirs.size and not is_estimated:
        return [Difference("this", str(mine), str(theirs))]
    remarks = conditions(context, mine.condition, theirs.condition) + _method(context, expected, found)
    if not is_estimated:
        remarks += context.address("the destination", mine.destination, theirs.destination, memory=memory)
    wanted = mine.data if mine.source is None else uploaded(expected, mine.source, mine.size)
    given: tuple[int, ...] | None = theirs.data
    if theirs.source is not None:
        given = words_at(memory, theirs.source, theirs.size // 4) if wanted else None
    if wanted is None:
        if mine.source is None or theirs.source is None:
            return [*remarks, Difference("this", str(mine), str(theirs))]
        return remarks + context.address("the source", mine.source, theirs.source, memory=memory)
    if given is None:
        is_copy_for_fill = mine.is_dma and mine.source is None
        if is_copy_for_fill:
            return [*remarks, Difference("this", str(mine), str(theirs))]
        return [*remarks, Unverified.NOT_KEPT if memory else Unverified.NO_MEMORY]
    unknown, count = _unknown_dwords(expected), max(len(wanted), len(given))
    for i in range(count):  # A fill has one dword, which stands for all.
        value, other = wanted[i % len(wanted)], given[i % len(given)]
        if value != other and value is not None and i not in unknown:
            return [*remarks, Difference(f"dword {i} of the data" if count > 1 else "the value", value, other)]
    return remarks


def _copied_data(context: Context, expected: Step, found: Step, uploaded: Uploads) -> list[Remark]:
    """An SDMA copy of data that the driver has uploaded must find the same data."""
    if not expected.packet.name == found.packet.name == "COPY_LINEAR":
        return []
    size, memory = cast(Store, expected.work).size, context.subject.memory_of(found)
    if not (wanted := uploaded(expected, expected.packet.number("src_address") & ADDRESS_MASK, size)):
        return []
    if (given := words_at(memory, found.packet.number("src_address") & ADDRESS_MASK, size // 4)) is None:
        return [Unverified.NOT_KEPT if memory else Unverified.NO_MEMORY]
    wrong = (i for i, (value, other) in enumerate(zip(wanted, given, strict=False)) if value not in (None, other))
    return [Difference(f"dword {i} of the data", wanted[i], given[i]) for i in islice(wrong, 1)]


def stores(context: Context, expected: Step, found: Step, uploaded: Uploads) -> list[Remark]:
    """Writes of the clock or of counters, and the packets of other engines."""
    mine, theirs, memory = cast(Store, expected.work), cast(Store, found.work), context.subject.memory_of(found)
    remarks = conditions(context, mine.condition, theirs.condition)
    if mine.kind == theirs.kind == "clock":  # What it has to wait for is a matter of barriers.
        remarks += _method(context, expected, found, ("address", "dst_address"))
        return remarks + context.address("the destination", mine.destination, theirs.destination, memory=memory)
    remarks += packet_fields(context, mine.packet, theirs.packet, memory)
    return remarks + _copied_data(context, expected, found, uploaded)


def waits(context: Context, expected: Step, found: Step) -> list[Remark]:
    mine, theirs = cast(Poll, expected.work), cast(Poll, found.work)
    remarks = conditions(context, mine.condition, theirs.condition) + _method(context, expected, found)
    # An event is 0 or 1, so any test that tells those apart will do for it.
    values = (
        {0, 1}
        if mine.wait.reference == 1
        else {0, 1, mine.wait.reference, mine.wait.reference - 1 & DWORD_MASK, DWORD_MASK, 1 << 31}
    )
    if any(mine.wait.passes(value) != theirs.wait.passes(value) for value in values):
        return [*remarks, Difference("this", str(mine), str(theirs))]
    return remarks + context.address(
        "the address that is waited on", mine.wait.address, theirs.wait.address, memory=context.subject.memory_of(found)
    )
