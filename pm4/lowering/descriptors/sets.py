"""What a descriptor set holds (radv_update_descriptor_sets)."""

import struct
from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from pm4.hardware.descriptors import descriptor_format
from pm4.lowering.cs.addresses import AnyRow, DescriptorRow, MemoryRow, Reader
from pm4.lowering.cs.unknowns import Number
from pm4.lowering.descriptors.buffers import buffer_row, null_row, texel_row
from pm4.lowering.descriptors.images import filter_row, hiz_row, image_row, operand_row, sampler_row
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES, SetLayout, label_of
from pm4.lowering.state.command_buffer import DeviceState
from pm4.lowering.state.operands import BufferOperand, MetaInputs
from pm4.trace.commands.rays import structure_address
from pm4.trace.objects.resources import Binding, Descriptor
from pm4.trace.state.bind_state import BoundSet

_FEW_ELEMENTS, _ELEMENTS_AT_ONCE = 64, 4096


def _kind_written(given: Descriptor, binding: Binding) -> str:
    """A mutable descriptor is of the first of its types that suits what it was given."""
    if not binding.descriptor_types:
        return binding.descriptor_type
    held = {"TEXEL": given.buffer_view, "_BUFFER": given.buffer, "IMAGE": given.image_view}
    wanted = next((word for word, name in held.items() if name), "SAMPLER")
    return next((kind for kind in binding.descriptor_types if wanted in kind), "")


def _made(
    device: DeviceState, given: Descriptor, kind: str, stride: int, has_own_sampler: bool, is_mutable: bool
) -> Iterator[DescriptorRow]:
    if given.buffer is not None and "BUFFER" in kind:
        yield buffer_row(device, given)
    elif given.buffer_view is not None and "TEXEL" in kind:
        yield texel_row(device, given.buffer_view)
    elif given.image_view is not None and kind.endswith(("IMAGE", "IMAGE_SAMPLER", "ATTACHMENT")):
        row = image_row(device, given.image_view, kind == "STORAGE_IMAGE")
        if is_mutable:  # It may have been written as the other kind of image.
            other = image_row(device, given.image_view, kind != "STORAGE_IMAGE")
            row = replace(
                row, known=row.known & other.known & ~(row.bits ^ other.bits), reach=max(row.reach, other.reach)
            )
        yield row
    if given.sampler is not None and "SAMPLER" in kind and has_own_sampler:
        row = sampler_row(device.gpu, device.trace.samplers[given.sampler], given.sampler)
        yield replace(row, offset=stride - DESCRIPTOR_BYTES if kind != "SAMPLER" else 0)


def _distinct(descriptors: Sequence[Descriptor], start: int, stride: int, read: Reader | None) -> Iterator[int]:
    """The elements, less those that repeat another both in what they should hold and in what they do."""
    if read is None or len(descriptors) < _FEW_ELEMENTS:
        yield from range(len(descriptors))
        return
    seen: set[tuple[int, tuple[bytes]]] = set()
    for first in range(0, len(descriptors), _ELEMENTS_AT_ONCE):
        some = descriptors[first : first + _ELEMENTS_AT_ONCE]
        held = read(start + stride * first, stride * len(some)) if stride else None
        if held is None:
            yield from range(first, first + len(some))
            continue
        pairs = zip(map(id, some), struct.iter_unpack(f"{stride}s", held), strict=True)
        elements = dict(zip(pairs, count(first), strict=False))
        yield from sorted(elements[pair] for pair in elements.keys() - seen)
        seen.update(elements)


def set_rows(device: DeviceState, bound: BoundSet, read: Reader | None = None) -> Iterator[AnyRow]:
    """The descriptors that were written. One that never was may hold anything."""
    layout = SetLayout(bound.layout, device.driver, device.gpu.chip)
    for binding in sorted(bound.layout, key=lambda binding: layout.offsets.get(binding.binding, 0)):
        if binding.is_dynamic:
            continue
        start, stride = layout.offsets[binding.binding], layout.strides[binding.binding]
        descriptors = bound.descriptors.get(binding.binding, ())
        for element in _distinct(descriptors, start, stride, None if descriptors and descriptors[0].data else read):
            given = descriptors[element]
            if given.is_null and bound.name and not device.trace.recorded and "BUFFER" in binding.descriptor_type:
                yield replace(
                    null_row(device.gpu, "buffer"),
                    offset=start + stride * element,
                    meaning=f"{label_of(binding, element)}: null",
                )
            elif given.data:
                yield MemoryRow(start + element, given.data, f"{label_of(binding, 0)}: inline data")
                continue
            elif given.acceleration_structure:
                address = device.addresses.place(structure_address(device.trace, given.acceleration_structure))
                meaning = f"{label_of(binding, element)}: {given.acceleration_structure}"
                yield MemoryRow(start + stride * element, address.halves, meaning)
                continue
            how = _kind_written(given, binding), stride, not binding.immutable_samplers, bool(binding.descriptor_types)
            key = (given.buffer, given.offset, given.range, given.buffer_view, given.image_view, given.sampler, how)
            if key not in device.descriptors:
                device.descriptors[key] = tuple(_made(device, given, *how))
            for row in device.descriptors[key]:
                yield DescriptorRow(
                    start + stride * element + row.offset,
                    row.kind,
                    row.bits,
                    row.known,
                    f"{label_of(binding, element)}: {row.meaning}",
                    row.address,
                    row.reach,
                )


def operand_rows(device: DeviceState, inputs: MetaInputs) -> Iterator[DescriptorRow]:
    """The set of one of the driver's own shaders."""
    layout, buffers = SetLayout(inputs.layout, device.driver, device.gpu.chip), descriptor_format(device.gpu, "buffer")
    for number, operand in enumerate(inputs.operands):
        start, use = layout.offsets[number], "the destination" if operand.is_written else "the source"
        if isinstance(operand, BufferOperand):
            bits = buffers.with_address(operand.address.stand_in)
            yield DescriptorRow(start, "buffer", bits, 0, f"{use} at {operand.address.stand_in:#x}", operand.address)
            continue
        row = hiz_row(device, operand.view) if operand.is_hiz else operand_row(device, operand)
        yield replace(row, offset=start, meaning=f"{use}: {row.meaning}")
        if operand.filter:
            yield replace(
                filter_row(device.gpu, operand.filter), offset=start + layout.strides[number] - DESCRIPTOR_BYTES
            )


def value_rows(words: Sequence[Number]) -> list[MemoryRow]:
    return [MemoryRow(4 * i, words[i : i + 4], "values") for i in range(0, len(words), 4)]
