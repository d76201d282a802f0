"""The words that a set's pointer leads to. A buffer's descriptor is four dwords: address, size and format."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from pm4.hardware.chips import Chip
from pm4.hardware.fields import Value
from pm4.hardware.generations import GFX10, GFX11
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.lowering.cs.addresses import MemoryRow
from pm4.lowering.cs.unknowns import Estimate, Number
from pm4.lowering.pipeline.graphics_pipeline import COMPILER, VERTEX, GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.command_buffer import DeviceState
from pm4.shader.model import ComputeShader
from pm4.stream.memory import GRID_SIZE, KnownShader, Slot
from pm4.support.dwords import DWORD_MASK, align_up
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Binding, Descriptor
from pm4.trace.state.bind_state import BoundSet
from pm4.trace.state.draw_state import VertexInput
from pm4.trace.work import Region

DESCRIPTOR_BYTES, _IMAGE_BYTES = 16, 32
_MAX_SLOTS = 1024  # Of one binding.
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
    """Where each binding starts, and the set's size. Dynamic buffers go with the push constants instead.

    Images need twice the alignment of the rest, so the two lie apart, with the last binding's kind at the end.
    """
    offsets, end = {}, 0
    is_last_wide = bool(layout) and _size(layout[-1]) >= _IMAGE_BYTES
    for each in sorted(layout, key=lambda each: (_size(each) >= _IMAGE_BYTES) == is_last_wide):
        if not each.is_dynamic:
            offsets[each.binding] = end = align_up(
                end, _IMAGE_BYTES if _size(each) >= _IMAGE_BYTES else DESCRIPTOR_BYTES
            )
            end += _size(each) * each.descriptor_count
    return offsets, end


def _size(binding: Binding) -> int:
    return max(
        _OTHER_SIZES.get(each, DESCRIPTOR_BYTES) for each in binding.descriptor_types or [binding.descriptor_type]
    )


def element_offset(offsets: Mapping[int, int], binding: Binding, element: int) -> int:
    return offsets[binding.binding] + _size(binding) * element


def label_of(binding: Binding, element: int) -> str:
    return f"binding {binding.binding}" + (f"[{element}]" if binding.descriptor_count > 1 else "")


def set_slots(layout: list[Binding], number: int) -> Iterator[Slot]:
    """What a set of this layout holds, for a reader of its memory."""
    offsets, _ = binding_offsets(layout)
    for binding in layout:
        kind = binding.descriptor_type
        for element in range(0 if binding.is_dynamic else min(binding.descriptor_count, _MAX_SLOTS)):
            at, label = element_offset(offsets, binding, element), f"set {number}, {label_of(binding, element)}"
            if "BUFFER" in kind:
                yield Slot(at, "buffer", 4, label)
            if "IMAGE" in kind or "ATTACHMENT" in kind:
                yield Slot(at, "image", 8, label)
            if "SAMPLER" in kind:
                yield Slot(at + _size(binding) - DESCRIPTOR_BYTES, "sampler", 4, label)


def known_shader(trace: Trace, pipeline: str, program: Program, identity: str, chip: Chip) -> KnownShader:
    """What lies behind each of a program's pointers."""
    user_data, shader = program.user_data, program.shader
    layout = trace.pipelines[pipeline].layout if pipeline in trace.pipelines else ""
    slots = {
        number: tuple(set_slots(trace.bindings(layout, number), number)) for number in user_data.sets or program.sets
    }
    pointers: dict[int, tuple[Slot, ...]] = {register: slots[number] for number, register in user_data.sets.items()}
    if user_data.set_table is not None:
        pointers[user_data.set_table] = tuple(
            Slot(4 * number, "pointer", 1, f"set {number}", inner) for number, inner in slots.items()
        )
    if user_data.push_pointer is not None and program.push_bytes:
        pointers[user_data.push_pointer] = (
            Slot(0, "constants", trace.pipeline_layouts[layout].push_constant_size // 4, "push constants"),
        )
    if (register := user_data.dynamic_pointer) is not None:
        pointers[register] = pointers.get(register, ()) + tuple(
            Slot(program.dynamic_start + DESCRIPTOR_BYTES * i, "buffer", 4, f"dynamic buffer {i}")
            for i in range(program.dynamic_buffers)
        )
    if "vertex_buffers" in program.slots:
        pointers[program.slots["vertex_buffers"]] = tuple(
            Slot(DESCRIPTOR_BYTES * i, "buffer", 4, f"vertex buffer {i}") for i in range(program.vertex_descriptors)
        )
    if user_data.grid is not None and not chip.loads_grid_size_into_registers:
        pointers[user_data.grid] = (Slot(0, "constants", 3, GRID_SIZE),)
    if isinstance(shader, ComputeShader) and shader.code_object and program.push_bytes:
        inputs = shader.code_object.user_data
        before = sum(count for _, count in takewhile(lambda each: each[0] != "kernarg", inputs))
        pointers[before] = (Slot(0, "constants", min(program.push_bytes // 4, _MAX_SLOTS), "kernel arguments"),)
    return KnownShader(
        program.name, identity, {program.user_data_register(number): each for number, each in pointers.items()}
    )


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
                yield descriptor_row(
                    device, element_offset(offsets, binding, element), label_of(binding, element), given
                )


def value_rows(words: Sequence[Number]) -> list[MemoryRow]:
    return [(4 * i, words[i : i + 4], "values") for i in range(0, len(words), 4)]


def vertex_sources(trace: Trace, pipeline: GraphicsPipeline, given: VertexInput) -> list[tuple[int, int]]:
    """The binding and the offset of each descriptor. With a prolog or robustness, each attribute has its own."""
    vertex, attributes = pipeline.interfaces.get(VERTEX), {each.location: each for each in given.attributes}
    read = sorted(vertex.inputs if vertex else attributes)
    if "prolog" in pipeline.programs[VERTEX].slots:
        return [
            (attributes[i].binding, attributes[i].offset) if i in attributes else (-1, 0)
            for i in range(max(read, default=-1) + 1)
        ]
    sources = [(attributes[i].binding, 0) for i in read if i in attributes]
    return sources if trace.device is None or trace.enables("robustBufferAccess") else sorted(set(sources))


def vertex_rows(
    device: DeviceState,
    pipeline: GraphicsPipeline,
    given: VertexInput,
    bound: Mapping[int, Region | None],
    strides: Mapping[int, int],
) -> Iterator[MemoryRow]:
    for i, (binding, offset) in enumerate(vertex_sources(device.trace, pipeline, given)):
        if region := bound.get(binding):
            address, stride = device.addresses.of(region).stand_in + offset, strides.get(binding, 0)
            low, high, *rest = buffer_descriptor(device.gpu, address, region.size)
            words: list[Number] = [low, high | (stride & 0x3FFF) << 16, *(Estimate(each, COMPILER) for each in rest)]
            yield (
                DESCRIPTOR_BYTES * i,
                words,
                f"vertex binding {binding}: {region.name} at {address:#x}, {stride} bytes a vertex",
            )
