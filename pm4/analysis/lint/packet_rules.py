"""`lint` on single packets whose fields are each well formed, and do not go together."""

import math
from collections.abc import Iterator

from pm4.execution.memory import memory_write
from pm4.execution.sync_actions import RELEASES
from pm4.hardware.compute import LARGEST_GROUP
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.support.findings import Finding, Severity
from pm4.support.text import by

Fault = tuple[Severity, str, str]  # With a code and a message.

CE_PACKETS = frozenset(
    {
        "LOAD_CONST_RAM",
        "WRITE_CONST_RAM",
        "DUMP_CONST_RAM",
        "DUMP_CONST_RAM_OFFSET",
        "INCREMENT_CE_COUNTER",
        "WAIT_ON_DE_COUNTER_DIFF",
    }
)
_NEVER_NULL = ("address", "src_address", "dst_address", "tiled_address", "linear_address", "kernel_object")
_RELEASED = ("END_OF_PIPE", "SHADER_DONE")
_INDEXES = {
    "CS_DONE": "SHADER_DONE",
    "PS_DONE": "SHADER_DONE",
    "ZPASS_DONE": "ZPASS_DONE",
    "SAMPLE_PIPELINESTAT": "SAMPLE_PIPELINESTAT",
}


def blaming(severity: Severity, code: str, message: str, packet: Packet) -> Finding:
    return Finding(severity, code, message, packet.buffer, packet.offset)


def _index_of(event: str) -> str | None:
    if event.endswith(("_TS", "_TS_EVENT")):
        return "END_OF_PIPE"
    return (
        "PARTIAL_FLUSH"
        if event in ("CS_PARTIAL_FLUSH", "VS_PARTIAL_FLUSH", "PS_PARTIAL_FLUSH")
        else _INDEXES.get(event)
    )


def packet_faults(packet: Packet) -> Iterator[Fault]:
    fields, name = packet.fields, packet.name
    event = str(fields.get("event_type"))
    if index := _index_of(event):
        if (index in _RELEASED) != (name in RELEASES):
            right = "RELEASE_MEM or an EVENT_WRITE_EOP or _EOS" if index in _RELEASED else "EVENT_WRITE"
            yield "error", "event-packet", f"{name} cannot send {event}, which belongs in {right}"
        elif fields["event_index"] != index:
            yield "error", "event-index", f"{event} needs event_index={index}, and has {fields['event_index']}"
    elif name == "RELEASE_MEM" and not (packet.number("event_type") or packet.number("event_index")):
        yield "warning", "event-packet", f"{name} has event_type and event_index 0, so it names no event to wait for"
    write = memory_write(packet)
    if (
        write
        and not write.address
        and fields.get("dst_sel") not in ("NOWHERE", "GDS")
        and fields.get("das") != "REGISTER"
    ):
        yield "error", "null-address", f"{name} writes to address 0"
    if (
        write
        and fields.get("src_sel") in ("ADDRESS", "ADDRESS_L2", "MEMORY", "TC_L2")
        and not packet.number("src_address")
    ):
        yield "error", "null-address", f"{name} reads from address 0"
    if name == "COPY_DATA":
        gpu = packet.layout.target.gpu
        for verb, field in (("reads", "src_reg"), ("writes", "dst_reg")):
            if field in fields and not registers_of(gpu).at(4 * (number := packet.number(field))).is_known:
                yield (
                    "warning",
                    "unknown-register",
                    f"{name} {verb} register {number:#x}, which {gpu}'s table does not have",
                )


def operation_faults(packet: Packet) -> Iterator[Fault]:
    """Those of an SDMA or AQL packet."""
    name, numbers = packet.name, packet.numbers()
    for field, address in packet.addresses().items():
        if not address and field in _NEVER_NULL:
            yield "error", "null-address", f"{name}'s {field} is 0"
    if name == "CONSTANT_FILL" and numbers.get("fillsize") == 2 and numbers["dst_address"] % 4:
        yield "error", "misaligned-address", f"{name} of dwords starts at {numbers['dst_address']:#x}"
    if name != "KERNEL_DISPATCH":
        return
    size, grid = ([numbers[f"{what}_size_{axis}"] for axis in "xyz"] for what in ("workgroup", "grid"))
    if not 0 < math.prod(size) <= LARGEST_GROUP:
        yield "error", "group-size", f"a work-group of {by(size)} is not between 1 and {LARGEST_GROUP} work-items"
    if not (dimensions := numbers["dimensions"]) or max([1, *size[dimensions:], *grid[dimensions:]]) > 1:
        yield (
            "error",
            "grid-dimensions",
            f"dimensions is {dimensions}, and the grid is {by(grid)} in groups of {by(size)}",
        )
    if (asked := numbers["group_segment_size"]) > (most := packet.layout.target.gpu.chip.lds_bytes):
        yield "error", "too-much-lds", f"it asks for {asked} bytes of LDS, and a work-group can have {most}"
