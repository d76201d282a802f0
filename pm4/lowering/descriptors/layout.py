"""Where the descriptors of a set lie, and what a shader finds behind each of its pointers."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from pm4.hardware.chips import Chip
from pm4.lowering.pipeline.program import Program
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import ComputeShader
from pm4.stream.memory import GRID_SIZE, KnownShader, Slot
from pm4.support.dwords import align_up
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Binding

DESCRIPTOR_BYTES, _IMAGE_BYTES = 16, 32
_MAX_SLOTS = 1024  # Of one binding.
_PARAMETERS = (UserSgpr.BASE_VERTEX, UserSgpr.BASE_INSTANCE, UserSgpr.DRAW_ID, UserSgpr.VIEW_INDEX)


class SetLayout:
    """Where a set's descriptors lie (radv_CreateDescriptorSetLayout). Dynamic buffers are not among them."""

    def __init__(self, bindings: Sequence[Binding], driver: Driver, chip: Chip) -> None:
        self.bindings = bindings
        self.strides = {
            binding.binding: max(
                driver.descriptor_size(kind, chip) for kind in binding.descriptor_types or [binding.descriptor_type]
            )
            for binding in bindings
        }
        self.offsets: dict[int, int] = {}
        self.size = 0
        # Images need twice the alignment of the rest, so the two lie apart, with the last binding's kind at the end.
        is_wide = {number: stride >= _IMAGE_BYTES for number, stride in self.strides.items()}
        for binding in sorted(bindings, key=lambda given: is_wide[given.binding] == is_wide[bindings[-1].binding]):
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
            if kind == "INLINE_UNIFORM_BLOCK":  # Its count is of bytes.
                label = f"set {number}, binding {binding.binding}"
                yield Slot(self.offset(binding, 0), "constants", binding.descriptor_count // 4, label)
                continue
            for element in range(0 if binding.is_dynamic else min(binding.descriptor_count, _MAX_SLOTS)):
                at, label = self.offset(binding, element), f"set {number}, {label_of(binding, element)}"
                if "ACCELERATION_STRUCTURE" in kind:
                    yield Slot(at, "constants", 2, label)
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
        number: tuple(SetLayout(trace.bindings(layout, number), driver, chip).slots(number))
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
    if UserSgpr.STREAMOUT_BUFFERS in program.slots:
        pointers[program.slots[UserSgpr.STREAMOUT_BUFFERS]] = tuple(
            Slot(DESCRIPTOR_BYTES * i, "buffer", 4, f"feedback buffer {i}") for i in range(4)
        )
    if user_data.grid is not None and not chip.loads_grid_size_into_registers:
        pointers[user_data.grid] = (Slot(0, "constants", 3, GRID_SIZE),)
    if isinstance(shader, ComputeShader) and shader.code_object and program.push_bytes:
        inputs = shader.code_object.user_data
        before = sum(count for _, count in takewhile(lambda entry: entry[0] != "kernarg", inputs))
        pointers[before] = (Slot(0, "constants", min(program.push_bytes // 4, _MAX_SLOTS), "kernel arguments"),)
    numbers = [
        *range(user_data.first_inline, user_data.first_inline + len(user_data.inline)),
        *(program.slots[slot] for slot in _PARAMETERS if slot in program.slots),
    ]
    named = {program.user_data_register(number): slots for number, slots in pointers.items()}
    return KnownShader(program.name, identity, named, values=list(map(program.user_data_register, numbers)))
