"""What lowering needs to know about a shader, and what a learner wants to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import accumulate
from typing import Literal, NamedTuple

from pm4.hardware.compute import Triple
from pm4.hardware.gpus import Gpu
from pm4.support.errors import InputError, suggestion


class Resource(NamedTuple):
    """A descriptor binding. `kind` is the descriptor type's name, less its prefix."""

    set: int
    binding: int
    kind: str
    count: int  # type: ignore[assignment]  # It hides tuple.count, which nothing needs.
    name: str
    is_read: bool
    is_written: bool


class Carrier(StrEnum):
    """How an argument reaches the shader."""

    DESCRIPTOR = "descriptor"  # A buffer or an image of its own.
    PUSH_CONSTANT = "push constant"
    BLOCK = "block"  # A value inside a buffer that the runtime fills.
    LOCAL = "local"  # Only its length, as a specialization constant or a share of LDS.
    KERNARG = "kernarg"


class Argument(NamedTuple):
    """`scalars` has the offset and type, such as f32, of each number in a value or in a buffer's element."""

    name: str
    type_name: str
    carrier: Carrier
    is_pointer: bool = False
    set: int = 0
    binding: int = 0
    offset: int = 0
    size: int = 0
    spec_id: int = 0
    scalars: tuple[tuple[int, str], ...] = ()
    opaque: str = ""  # `sampler`, or an image's kind: 1D, 2D, 3D, 1D_ARRAY, 2D_ARRAY or BUFFER.


class Implicit(NamedTuple):
    """A value that the runtime passes unasked, such as `global_offset`: at an offset, or by constant ids."""

    name: str
    offset: int = 0
    size: int = 0
    spec_ids: tuple[int, ...] = ()


class Supplied(NamedTuple):
    """What an OpenCL runtime makes and passes for a whole program: by descriptor, or at `offset` of the push constants.

    The last three kinds are numbers that tell of the argument `ordinal`; with a binding, `offset` is in that buffer.
    """

    kind: Literal[
        "literal sampler",
        "constant data",
        "program variables",
        "printf buffer",
        "channel order",
        "channel type",
        "sampler mask",
    ]
    set: int | None = None
    binding: int = 0
    offset: int = 0
    data: bytes = b""
    number: int = 0  # A sampler's mask, a buffer's size, or the ordinal.


class CodeObject(NamedTuple):
    """A compiled kernel states its registers. `user_data` lists the inputs it wants, with their dwords."""

    gpu: Gpu | None
    rsrc1: int
    rsrc2: int
    rsrc3: int
    wave_size: int
    code_bytes: int
    kernarg_bytes: int
    user_data: tuple[tuple[str, int], ...]
    first_preloaded: int = 0  # The dword of the arguments at which `preloaded_arguments` start.
    entry_offset: int = 0  # From the descriptor to the code; 0 until the object is linked.
    image_bytes: int = 0  # Of all that has to be loaded, in which
    code_offset: int = 0  # the kernel's code starts here.

    @property
    def first_register(self) -> dict[str, int]:
        """For each input, the user-data register in which it starts."""
        starts = accumulate((count for _, count in self.user_data), initial=0)
        return {what: start for (what, _), start in zip(self.user_data, starts, strict=False)}


class StageInterface(NamedTuple):
    """What a shader of a graphics stage declares. `modes` and `built_ins` go by SPIR-V's names, in upper case."""

    modes: Mapping[str, int]  # Each with its operand, or 0.
    built_ins: frozenset[str]
    inputs: frozenset[int]  # By location.
    outputs: frozenset[int]
    is_per_sample: bool
    can_discard: bool
    feedback_strides: Mapping[int, int]  # In bytes, by buffer.
    feedback_streams: Mapping[int, int]
    workgroup_size: tuple[int, int, int] = (1, 1, 1)  # Of a task or a mesh shader.


@dataclass(frozen=True)
class Shader:
    """What a shader of any stage has. The uses are those that are left once dead code is gone."""

    entry_point: str
    scratch_bytes: int = 0
    resources: tuple[Resource, ...] = ()
    push_dwords: frozenset[int] = frozenset()  # Read whole, at offsets known before the dispatch.
    other_push_dwords: frozenset[int] = frozenset()  # Read in parts, or perhaps reached by a varying index.
    unrolled_push_dwords: frozenset[int] = frozenset()  # Behind a pointer, if a compiler keeps their loop.
    push_bytes: int = 0
    float_mode: int = 0xC0
    instructions: int = 0
    uses_addresses: bool = False  # Whether it may reach memory that no descriptor names.
    interface: StageInterface | None = field(default=None, compare=False)
    operations: frozenset[int] = frozenset()  # The opcodes of its arithmetic on values that vary.
    spec_bytes: dict[int, int] = field(default_factory=dict)  # The size of each specialization constant.
    caveats: tuple[str, ...] = ()

    @property
    def sets(self) -> list[int]:
        return sorted({resource.set for resource in self.resources if resource.is_read or resource.is_written})


@dataclass(frozen=True, kw_only=True)
class ComputeShader(Shader):
    """What a compute shader needs from its launch."""

    workgroup_size: Triple
    lds_bytes: int = 0
    least_lds_bytes: int | None = None  # What is left if the compiler keeps only one component of each shared vector.
    group_ids: tuple[bool, bool, bool] = (False, False, False)
    local_id_dimensions: int = 1
    uses_grid_size: bool = False
    uses_group_info: bool = False
    needs_full_subgroups: bool = False
    size_spec_ids: tuple[int | None, ...] = (None, None, None)  # The constants that set the work-group size.
    arguments: tuple[Argument, ...] = ()
    implicit: tuple[Implicit, ...] = ()
    supplied: tuple[Supplied, ...] = ()
    is_opencl: bool = False
    code_object: CodeObject | None = None

    @property
    def work_items(self) -> int:
        x, y, z = self.workgroup_size
        return x * y * z


def pick_entry_point(name: str | None, names: list[str], what: str = "kernel") -> str:
    """The entry point that is meant. Where there is only one, it needs no name."""
    if not names:
        raise InputError(f"there is no {'compute kernel' if what == 'kernel' else what} in it")
    if name is None:
        if len(names) > 1:
            raise InputError(f"it has several {what}s, so name one of {', '.join(names)}")
        return names[0]
    if name not in names:
        raise InputError(f"it has no {what} {name!r}{suggestion(name, names)}")
    return name
