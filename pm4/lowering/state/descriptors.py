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
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserSgpr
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


class SetLayout:
    """Where a set's descriptors lie (radv_CreateDescriptorSetLayout). Dynamic buffers are not among them."""

    def __init__(self, bindings: Sequence[Binding], driver: Driver) -> None:
        self.bindings = bindings
        self.strides = {
            binding.binding: max(
                driver.descriptor_bytes.get(kind, DESCRIPTOR_BYTES)
                for kind in binding.descriptor_types or [binding.descriptor_type]
            )
            for binding in bindings
        }
        self.offsets: dict[int, int] = {}
        self.size = 0
        # Images need twice the alignment of the rest, so the two lie apart, with the last binding's kind at the end.
        is_wide = {number: stride >= _IMAGE_BYTES for number, stride in self.strides.items()}
        for binding in sorted(bindings, key=lambda each: is_wide[each.binding] == is_wide[bindings[-1].binding]):
            if not binding.is_dynamic:
                start = align_up(self.size, _IMAGE_BYTES if is_wide[binding.binding] else DESCRIPTOR_BYTES)
                self.offsets[binding.binding] = start
                self.size = start + self.strides[binding.binding] * binding.descriptor_count

    def offset(self, binding: Binding, element: int) -> int:
        return self.offsets[binding.binding] + self.strides[binding.binding] * element

    def slots(self, number: int) -> Iterator[Slot]:
        """What set `number` holds, for a reader of its memory."""
        for binding in self.bindings:
            kind = binding.descriptor_type
            for element in range(0 if binding.is_dynamic else min(binding.descriptor_count, _MAX_SLOTS)):
                at, label = self.offset(binding, element), f"set {number}, {label_of(binding, element)}"
                if "BUFFER" in kind:
                    yield Slot(at, "buffer", 4, label)
                if "IMAGE" in kind or "ATTACHMENT" in kind:
                    yield Slot(at, "image", 8, label)
                if "SAMPLER" in kind:
                    yield Slot(at + self.strides[binding.binding] - DESCRIPTOR_BYTES, "sampler", 4, label)


def label_of(binding: Binding, element: int) -> str:
    return f"binding {binding.binding}" + (f"[{element}]" if binding.descriptor_count > 1 else "")


def known_shader(
    trace: Trace, pipeline: str, program: Program, identity: str, chip: Chip, driver: Driver
) -> KnownShader:
    """What lies behind each of a program's pointers."""
    user_data, shader = program.user_data, program.shader
    layout = trace.pipelines[pipeline].layout if pipeline in trace.pipelines else ""
    slots = {
        number: tuple(SetLayout(trace.bindings(layout, number), driver).slots(number))
        for number in user_data.sets or program.sets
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
    if UserSgpr.VERTEX_BUFFERS in program.slots:
        pointers[program.slots[UserSgpr.VERTEX_BUFFERS]] = tuple(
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
    layout = SetLayout(bound.layout, device.driver)
    for binding in bound.layout:
        if binding.descriptor_type in ("STORAGE_BUFFER", "UNIFORM_BUFFER"):
            for element, given in enumerate(bound.descriptors.get(binding.binding, ())):
                yield descriptor_row(device, layout.offset(binding, element), label_of(binding, element), given)


def value_rows(words: Sequence[Number]) -> list[MemoryRow]:
    return [(4 * i, words[i : i + 4], "values") for i in range(0, len(words), 4)]


def vertex_sources(trace: Trace, pipeline: GraphicsPipeline, given: VertexInput) -> list[tuple[int, int]]:
    """The binding and the offset of each descriptor. With a prolog or robustness, each attribute has its own."""
    vertex, attributes = pipeline.interfaces.get(VERTEX), {each.location: each for each in given.attributes}
    read = sorted(vertex.inputs if vertex else attributes)
    if UserSgpr.PROLOG in pipeline.first_program.slots:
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
