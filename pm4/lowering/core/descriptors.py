"""The words that a set's pointer leads to. A buffer's descriptor is four dwords: address, size and format."""

from collections.abc import Iterator

from pm4.hardware.fields import Value
from pm4.hardware.generations import GFX10, GFX11
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.core.addresses import MemoryRow
from pm4.lowering.core.state import DeviceState
from pm4.support.dwords import DWORD_MASK, align_up
from pm4.trace.bind_state import BoundSet
from pm4.trace.objects import Binding, Descriptor

DESCRIPTOR_BYTES = 16
_OTHER_SIZES = {
    "STORAGE_IMAGE": 32, "SAMPLED_IMAGE": 64, "INPUT_ATTACHMENT": 64, "COMBINED_IMAGE_SAMPLER": 96,
    "INLINE_UNIFORM_BLOCK": 1,
}  # fmt: skip
_SELECT_X = 4  # Then Y, Z and W.


def buffer_descriptor(gpu: Gpu, address: int, size: int) -> list[int]:
    format: dict[str, Value] = {f"dst_sel_{axis}": _SELECT_X + i for i, axis in enumerate("xyzw")}
    if gpu.generation >= GFX10:
        format.update(format=f"GFX{10 if gpu.generation < GFX11 else 11}_FORMAT_32_FLOAT", oob_select="OOB_SELECT_RAW")
        format.update({"resource_level": 1} if gpu.generation < GFX11 else {})
    else:
        format.update(num_format="BUF_NUM_FORMAT_FLOAT", data_format="BUF_DATA_FORMAT_32")
    table = registers_of(gpu)
    return [
        address & DWORD_MASK,
        table["SQ_BUF_RSRC_WORD1"].pack({"base_address_hi": address >> 32 & 0xFFFF}),
        align_up(size, 4) & DWORD_MASK,
        table["SQ_BUF_RSRC_WORD3"].pack(format),
    ]


def binding_offsets(layout: list[Binding]) -> tuple[dict[int, int], int]:
    """Where each binding starts, and the set's size. Dynamic buffers go with the push constants instead."""
    offsets, end = {}, 0
    for each in layout:
        if not each.is_dynamic:
            size = _OTHER_SIZES.get(each.descriptor_type, DESCRIPTOR_BYTES)
            offsets[each.binding] = end = align_up(end, 32 if size >= 32 else 16)
            end += size * each.descriptor_count
    return offsets, end


def descriptor_row(device: DeviceState, offset: int, label: str, given: Descriptor, extra: int = 0) -> MemoryRow:
    if given.buffer is None:
        return offset, [0] * 4, f"{label}: null"
    size = device.trace.buffers[given.buffer].extent(given.offset, given.range)
    address = device.addresses.buffer(given.buffer, given.offset + extra)
    return (
        offset,
        buffer_descriptor(device.gpu, address.stand_in, size),
        f"{label}: {size} bytes of {given.buffer} at {address.stand_in:#x}",
    )


def set_rows(device: DeviceState, bound: BoundSet) -> Iterator[MemoryRow]:
    offsets, _ = binding_offsets(bound.layout)
    for binding in bound.layout:
        if binding.descriptor_type in ("STORAGE_BUFFER", "UNIFORM_BUFFER"):
            for element, given in enumerate(bound.descriptors.get(binding.binding, ())):
                label = f"binding {binding.binding}" + (f"[{element}]" if binding.descriptor_count > 1 else "")
                yield descriptor_row(device, offsets[binding.binding] + DESCRIPTOR_BYTES * element, label, given)
