"""Descriptors of buffers, texels and vertices (ac_build_buffer_descriptor, radv_write_vertex_descriptors)."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from pm4.hardware.chips import Chip
from pm4.hardware.descriptors import DescriptorKind, descriptor_format
from pm4.hardware.gpus import Gpu
from pm4.lowering.cs.addresses import DescriptorRow
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.descriptors.formats import SELECTS, W, X, Y, Z, channels, format_fields
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES
from pm4.lowering.pipeline.graphics_pipeline import VERTEX, GraphicsPipeline
from pm4.lowering.state.command_buffer import DeviceState
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, align_up, ceil_div
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Descriptor
from pm4.trace.state.draw_state import Attribute, VertexInput
from pm4.trace.work import Region
from pm4.vk.formats import texel_format

_STRUCTURED_WITH_OFFSET, _STRUCTURED, _RAW = 0, 1, 3  # How the hardware checks bounds: oob_select.
_FORMAT_FIELDS = ("format", "data_format", "num_format")
_RECORDS_BIT = 64
_IN_ORDER = dict(zip(SELECTS, (X, Y, Z, W), strict=True))
_OF_BYTES = _IN_ORDER | {"oob_select": _RAW}


@lru_cache(1 << 12)
def _without_address(
    gpu: Gpu, texels: str, fields: tuple[tuple[str, int], ...], unknown: tuple[str, ...]
) -> tuple[int, int]:
    """A descriptor's bits, and which of them are known."""
    format = descriptor_format(gpu, "buffer")
    named, selects = format_fields(format, texels), channels(texels)
    own = dict(zip(SELECTS, selects or (), strict=False)) | named | {"resource_level": 1} | dict(fields)
    if not named:
        unknown += _FORMAT_FIELDS
    if not selects:
        unknown += SELECTS
    return format.pack(own), format.all_bits & ~format.mask(unknown)


def _row(
    gpu: Gpu,
    address: GpuAddress,
    texels: str,
    records: int,
    fields: Mapping[str, int],
    meaning: str,
    unknown: tuple[str, ...] = (),
) -> DescriptorRow:
    bits, known = _without_address(gpu, texels, tuple(fields.items()), unknown)
    bits |= address.stand_in & ADDRESS_MASK | (records & DWORD_MASK) << _RECORDS_BIT
    return DescriptorRow(0, "buffer", bits, known, meaning, address)


def null_row(gpu: Gpu, kind: DescriptorKind) -> DescriptorRow:
    return DescriptorRow(0, kind, 0, descriptor_format(gpu, kind).all_bits, "null")


def raw_buffer_row(gpu: Gpu, address: GpuAddress, size: int, name: str) -> DescriptorRow:
    """A buffer of bytes, as for a uniform or a storage buffer."""
    records = min(align_up(size, 4), DWORD_MASK)
    return _row(gpu, address, "R32_SFLOAT", records, _OF_BYTES, f"{size} bytes of {name} at {address.stand_in:#x}")


def buffer_row(device: DeviceState, given: Descriptor, dynamic_offset: int = 0) -> DescriptorRow:
    if given.buffer is None:
        return null_row(device.gpu, "buffer")
    size = device.trace.buffers[given.buffer].extent(given.offset, given.range)
    return raw_buffer_row(
        device.gpu, device.addresses.buffer(given.buffer, given.offset + dynamic_offset), size, given.buffer
    )


def texel_row(device: DeviceState, name: str) -> DescriptorRow:
    view = device.trace.buffer_views[name]
    size, stride = (
        device.trace.buffers[view.buffer].extent(view.offset, view.range),
        texel_format(view.format).block_bytes,
    )
    records = size if device.gpu.chip.counts_records_in_bytes else size // stride
    address = device.addresses.buffer(view.buffer, view.offset)
    fields = {"stride": stride, "oob_select": _STRUCTURED_WITH_OFFSET}
    return _row(
        device.gpu,
        address,
        view.format,
        records,
        fields,
        f"{size // stride} texels of {view.buffer} at {address.stand_in:#x}",
    )


def _records_of_attribute(chip: Chip, attribute: Attribute, size: int, stride: int, is_fetched_by_prolog: bool) -> int:
    """How many whole values of one attribute the buffer holds, in the unit that the chip checks."""
    end = attribute.offset + texel_format(attribute.format).block_bytes
    if size < end:
        return 0
    records = (size - end) // stride + 1 if stride else 1
    records += attribute.offset // stride if stride and not is_fetched_by_prolog else 0
    in_bytes = chip.counts_records_in_bytes or not (stride or chip.checks_records_without_stride)
    return (records - 1) * stride + end if in_bytes else records


def _vertex_row(
    device: DeviceState, attribute: Attribute, region: Region | None, stride: int, has_prolog: bool, is_own: bool
) -> DescriptorRow:
    """`is_own` says that the descriptor is this attribute's alone, and not its whole binding's."""
    chip, size = device.gpu.chip, region.size if region else 0
    if is_own:
        records = _records_of_attribute(chip, attribute, size, stride, has_prolog)
    else:
        records = size if chip.counts_records_in_bytes or not stride else ceil_div(size, stride)
    if region is None or (is_own and not records):
        empty = null_row(device.gpu, "buffer")
        return (
            replace(empty, known=descriptor_format(device.gpu, "buffer").mask(["num_records"])) if has_prolog else empty
        )
    address = device.addresses.of(region) + (attribute.offset if has_prolog else 0)
    fields = {"stride": stride, "oob_select": _STRUCTURED if stride else _RAW}
    meaning = f"vertex binding {attribute.binding}: {region.name} at {address.stand_in:#x}, {stride} bytes a vertex"
    if not has_prolog:  # The shader itself knows the format.
        return _row(device.gpu, address, "R32_UINT", records, fields | _IN_ORDER, meaning)
    texel = texel_format(attribute.format)
    is_plain = (
        len({channel.bits for channel in texel.channels}) == 1
        and texel.block_bytes in (1, 2, 4, 8, 12, 16)
        and texel.order[0] == "R"
        and texel.channels[0].bits < 64
    )
    return _row(
        device.gpu, address, attribute.format, records, fields, meaning, () if is_plain else (*_FORMAT_FIELDS, *SELECTS)
    )


def _checks_vertices(trace: Trace, pipeline: str) -> bool:
    """Whether a pipeline's vertex shader keeps its loads of attributes within bounds."""
    stage = next((stage for stage in trace.pipelines[pipeline].stages if stage.stage == VERTEX), None)
    if stage and stage.robustness and stage.robustness.vertex_inputs != "DEVICE_DEFAULT":
        return stage.robustness.vertex_inputs != "DISABLED"
    return trace.device is None or trace.enables("robustBufferAccess")


@lru_cache(maxsize=1)  # Draws come in runs with one pipeline.
def _described(
    pipeline: GraphicsPipeline, given: VertexInput, has_prolog: bool, is_own: bool
) -> list[tuple[int, Attribute]]:
    """Each descriptor's number, and an attribute that it is for."""
    vertex = pipeline.interfaces.get(VERTEX)
    attributes = {attribute.location: attribute for attribute in given.attributes}
    read = sorted(vertex.inputs if vertex else attributes)
    sources = [attributes.get(location) for location in (range(max(read, default=-1) + 1) if has_prolog else read)]
    if not is_own:
        sources = [source for _, source in sorted({source.binding: source for source in sources if source}.items())]
    if len(sources) != pipeline.vertex_descriptors and not has_prolog:
        return []  # The compiler found some inputs dead, so which descriptor is which cannot be told.
    return [(i, source) for i, source in enumerate(sources[: pipeline.vertex_descriptors]) if source]


def vertex_rows(
    device: DeviceState,
    pipeline: GraphicsPipeline,
    given: VertexInput,
    bound: Mapping[int, Region | None],
    strides: Mapping[int, int],
) -> Iterator[DescriptorRow]:
    """With a prolog or with robustness each attribute has a descriptor, and otherwise each binding."""
    has_prolog = UserSgpr.PROLOG in pipeline.first_program.slots
    is_own = has_prolog or _checks_vertices(device.trace, pipeline.name)
    for i, source in _described(pipeline, given, has_prolog, is_own):
        row = _vertex_row(device, source, bound.get(source.binding), strides.get(source.binding, 0), has_prolog, is_own)
        yield replace(row, offset=DESCRIPTOR_BYTES * i)
