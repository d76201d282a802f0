"""What a command makes the GPU do: in which stages, and what it reads and writes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from itertools import product
from typing import ClassVar, Literal, NamedTuple, Protocol

import msgspec

from pm4.hardware.compute import Triple
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.objects.subresources import COLOUR, DEPTH, Rect, View
from pm4.trace.record import BUFFERS, IMAGES, Section
from pm4.trace.scalars import DwordValue
from pm4.trace.state.draw_state import Formats
from pm4.vk import sync_scopes
from pm4.vk.formats import texel_format
from pm4.vk.registry import (
    ACCESS,
    ANY_FAMILY,
    COMPUTE_BIND_POINT,
    GRAPHICS_BIND_POINT,
    RAY_BIND_POINT,
    STAGE,
    WHOLE_SIZE,
)

TIMESTAMP_BYTES = 8
_MAX_LEVELS, _MAX_LAYERS = 32, 1 << 16
_TRANSFER_READ, _TRANSFER_WRITE = ACCESS("TRANSFER_READ"), ACCESS("TRANSFER_WRITE")
_INDIRECT_READ, _CONDITION_READ = ACCESS("INDIRECT_COMMAND_READ"), ACCESS("CONDITIONAL_RENDERING_READ")


class Region(NamedTuple):
    """Bytes of a buffer, a query pool or an event, or layers of an image."""

    name: str
    offset: int
    size: int
    section: Section = BUFFERS


class Access(NamedTuple):
    """`kind` is one of Vulkan's access flags. `area` narrows it to some pixels of an image."""

    region: Region
    stage: int
    kind: int
    is_write: bool = False
    area: Rect | None = None


def regions_of_view(view: View) -> Iterator[Region]:
    """An image counts in layers, with room for the most that each level of each aspect can have."""
    for aspect in view.each_aspect():
        for level in view.level_numbers:
            yield Region(
                view.image, (aspect.aspects * _MAX_LEVELS + level) * _MAX_LAYERS + view.layer, view.layers, IMAGES
            )


def level_of(region: Region) -> int:
    """The mip level of a region of an image."""
    return region.offset // _MAX_LAYERS % _MAX_LEVELS


def view_accesses(view: View, stage: int, kind: int, is_write: bool = False, area: Rect | None = None) -> list[Access]:
    return [Access(region, stage, kind, is_write, area) for region in regions_of_view(view)]


class LayoutChange(NamedTuple):
    """What a barrier says of an image. `families` are the queue families that give it up and take it over."""

    view: View
    old: str
    new: str
    families: tuple[int, int] = (ANY_FAMILY, ANY_FAMILY)


class Barrier(msgspec.Struct, frozen=True, gc=False):
    """One dependency. Without a buffer or an image it is for all memory."""

    src_stages: int
    src_access: int
    dst_stages: int
    dst_access: int
    buffer: str | None = None
    offset: int = 0
    size: int = WHOLE_SIZE
    change: LayoutChange | None = None
    is_of_pass: bool = False
    declared: "Barrier | None" = None  # For a render pass's transition, whose masks are Mesa's: what the pass promises.
    families: tuple[int, int] = (ANY_FAMILY, ANY_FAMILY)  # The queue families that give it up and take it over.


class Bound(Protocol):
    """What work asks of a command buffer's state, which `BindState` keeps."""

    index_buffer: Region | None

    @property
    def formats(self) -> Formats: ...
    def shader_accesses(self, bind_point: int) -> Iterator[Access]: ...
    def vertex_regions(self) -> Iterator[Region]: ...
    def work_of_steps(self) -> Iterator["Work"]: ...


class Work(msgspec.Struct, gc=False):
    """Something that a command makes the GPU do. One that runs the program's shaders has their `bind_point`."""

    bind_point: ClassVar[int | None] = None

    @property
    def stages(self) -> int:
        return 0

    def direct_accesses(self, bound: Bound) -> Iterable[Access]:
        """What it reads and writes other than through descriptors."""
        return ()

    def accesses(self, bound: Bound) -> Iterator[Access]:
        yield from self.direct_accesses(bound)
        if self.bind_point is not None:
            yield from bound.shader_accesses(self.bind_point)

    def parts(self, bound: Bound) -> Iterable["Work"]:
        """The plainer work that it stands for, given what is bound."""
        return (self,)


class Dispatching(Work):
    """A grid of work-groups, or with `indirect` the place of its size."""

    bind_point: ClassVar[int] = COMPUTE_BIND_POINT
    groups: Triple | None
    base: Triple = (0, 0, 0)
    indirect: Region | None = None

    @property
    def stages(self) -> int:
        return sync_scopes.COMPUTE | (sync_scopes.INDIRECT if self.indirect else 0)

    def direct_accesses(self, bound: Bound) -> Iterator[Access]:
        if self.indirect:
            yield Access(self.indirect, sync_scopes.INDIRECT, _INDIRECT_READ)


class Tracing(Work):
    """A grid of rays. `touched` has the reads of its shader binding tables and of its size."""

    bind_point: ClassVar[int] = RAY_BIND_POINT
    touched: Sequence[Access]

    @property
    def stages(self) -> int:
        return sync_scopes.RAYS

    def direct_accesses(self, bound: Bound) -> Iterable[Access]:
        return self.touched


class OpaqueKind(Enum):
    """The values say what it is, for people."""

    BUILD = "build acceleration structures"
    COPY = "copy an acceleration structure"
    PREPARE = "turn records into packets"
    COPY_RATES = "copy shading rates into HTILE"

    @property
    def is_one_dispatch(self) -> bool:
        return self in (OpaqueKind.PREPARE, OpaqueKind.COPY_RATES)


class GeometryInput(NamedTuple):
    """What a build reads of one geometry: so many primitives, from the places and in the form that these say."""

    name: str
    primitives: int
    places: Mapping[str, DeviceAddress]
    form: Mapping[str, int]


class Opaque(Work):
    """Dispatches of the driver's that pm4 does not imitate. They must be given each of the `operands`."""

    kind: OpaqueKind
    stage: int
    operands: Mapping[str, DeviceAddress]
    touched: Sequence[Access] = ()
    geometries: Sequence[GeometryInput] = ()
    build_flags: Sequence[tuple[str, int]] = ()  # For each structure that is built anew.

    @property
    def stages(self) -> int:
        return self.stage

    def direct_accesses(self, bound: Bound) -> Iterable[Access]:
        return self.touched


class Transferring(Work):
    """A copy has a `source`. A fill repeats its one dword of `data`, and an update writes all of them."""

    kind: Literal["copy", "fill", "update"]
    destination: Region
    source: Region | None = None
    data: Sequence[DwordValue] = ()

    @property
    def stages(self) -> int:
        """Resetting queries is ordered with their other commands, and belongs to no stage."""
        return sync_scopes.COPY if self.source else sync_scopes.CLEAR if self.destination.section is BUFFERS else 0

    def direct_accesses(self, bound: Bound) -> Iterator[Access]:
        if self.source:
            yield Access(self.source, self.stages, _TRANSFER_READ)
        if self.stages:
            yield Access(self.destination, self.stages, _TRANSFER_WRITE, is_write=True)


class Ordering(Work):
    """Barriers. With `events`, only the work before those were set is waited for."""

    barriers: list[Barrier]
    events: Sequence[str] = ()


class Signalling(Work):
    """Setting or resetting an event, once earlier work has left the stages `after`."""

    event: str
    value: int
    after: int


class Timestamping(Work):
    """Writing a value once earlier work has left some stages."""

    destination: Region
    after: int


class Predicating(Work):
    """Reading the dword that decides whether later dispatches and draws run."""

    condition: Region
    is_inverted: bool

    @property
    def stages(self) -> int:
        return sync_scopes.CONDITION

    def direct_accesses(self, bound: Bound) -> Iterator[Access]:
        yield Access(self.condition, sync_scopes.CONDITION, _CONDITION_READ)


class Drawing(Work):
    """Each of the `ranges` is a count, the first vertex or index, and what is added to indices.

    With `indirect` they are in a buffer instead: `most` records, a `stride` apart, or as many as `counter` says.
    With only a `counter`, that holds the bytes of vertices that transform feedback wrote, less `counter_bias`.
    """

    bind_point: ClassVar[int] = GRAPHICS_BIND_POINT
    ranges: Sequence[tuple[int, int, int]] = ()
    instances: int = 1
    first_instance: int = 0
    is_indexed: bool = False
    indirect: Region | None = None
    most: int = 0
    stride: int = 0
    counter: Region | None = None
    counter_bias: int = 0
    is_mesh: bool = False
    groups: Triple = (0, 0, 0)  # Of a direct draw by mesh shaders.

    @property
    def stages(self) -> int:
        return sync_scopes.DRAWING | (sync_scopes.TASK | sync_scopes.MESH if self.is_mesh else 0)

    @property
    def is_empty(self) -> bool:
        """Whether RADV skips it. It does not look at the count of an indirect draw."""
        return not self.indirect and not (self.instances and self.ranges and (self.ranges[0][0] or self.counter))

    def direct_accesses(self, bound: Bound) -> Iterator[Access]:
        """Those of the targets belong to the pass."""
        if self.indirect:
            yield Access(self.indirect, sync_scopes.INDIRECT, _INDIRECT_READ)
        if self.counter:
            yield Access(
                self.counter,
                sync_scopes.INDIRECT,
                _INDIRECT_READ if self.indirect else ACCESS("TRANSFORM_FEEDBACK_COUNTER_READ"),
            )
        if self.is_indexed and bound.index_buffer:
            yield Access(bound.index_buffer, sync_scopes.INDICES, ACCESS("INDEX_READ"))
        for region in () if self.is_mesh else bound.vertex_regions():
            yield Access(region, sync_scopes.ATTRIBUTES, ACCESS("VERTEX_ATTRIBUTE_READ"))


class Passing(Work):
    """A boundary of a pass. It stands for barriers, clears and resolves, which depend on the pass that is under way."""

    def parts(self, bound: Bound) -> Iterable[Work]:
        return bound.work_of_steps()


class Attaching(Work):
    """A pass uses its targets.

    `is_continued` marks its end, or where it resumes. All its draws are in order with each other.
    """

    touched: Sequence[Access]
    is_continued: bool = False

    def direct_accesses(self, bound: Bound) -> Iterable[Access]:
        return self.touched


class ImageWork(Work):
    """A copy, blit, resolve or clear of one area, which the driver does with draws and dispatches of its own.

    `area` is in blocks. `value` has the dwords of a clear that a shader would have to be given.
    """

    kind: Literal["copy", "blit", "resolve", "clear"]
    stage: int
    area: Rect
    aspects: int
    touched: Sequence[Access] = ()
    value: Sequence[int] = ()
    may_be_fast: bool = False  # Whether it clears whole levels, which metadata could do.

    @property
    def stages(self) -> int:
        return self.stage

    def direct_accesses(self, bound: Bound) -> Iterable[Access]:
        return self.touched


class ClearingTargets(Work):
    """Each of `cleared` is the aspects, the colour target's number and the value. All are cleared in each area."""

    cleared: Sequence[tuple[int, int, Sequence[int]]]
    areas: Sequence[Rect]

    def parts(self, bound: Bound) -> Iterator[Work]:
        formats = bound.formats
        for (aspects, slot, value), area in product(self.cleared, self.areas):
            if aspects == COLOUR:
                format = formats.colours[slot] if slot < len(formats.colours) else "UNDEFINED"
            else:
                format = formats.depth if aspects & DEPTH else formats.stencil
            if format != "UNDEFINED":
                yield clearing(format, aspects, area, value, stage_of_target(aspects))


def stage_of_target(aspects: int) -> int:
    return sync_scopes.COLOUR_OUTPUT if aspects == COLOUR else STAGE("LATE_FRAGMENT_TESTS")


def clearing(
    format: str, aspects: int, area: Rect, value: Sequence[int], stage: int, touched: Sequence[Access] = ()
) -> ImageWork:
    order = texel_format(format).order
    if aspects == COLOUR:
        is_in_order = (order.startswith("R") or len(order) > 2) and "E" not in order
        count = len(order) if is_in_order else 0
    else:
        count = 1 if aspects & DEPTH else 0
    return ImageWork("clear", stage, area, aspects, touched, value[:count], area[:2] == (0, 0))


class Counting(Work):
    """Starting, stopping, resetting or reading counters: those of some `queries`, or of transform feedback."""

    kind: Literal["begin", "end", "reset", "copy"]
    touched: Sequence[Access] = ()
    pool: str | None = None
    queries: range = range(0)

    def direct_accesses(self, bound: Bound) -> Iterable[Access]:
        return self.touched


class Unmodelled(Work):
    """Work of which pm4 knows nothing. It may do anything, and whoever meets it has to say so."""

    @property
    def stages(self) -> int:
        return sync_scopes.waited_for(STAGE("ALL_COMMANDS"))
