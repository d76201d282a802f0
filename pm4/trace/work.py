"""What a command makes the GPU do: in which stages, and what it reads and writes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from pm4.hardware.compute import Triple
from pm4.trace.record import BUFFERS, Section
from pm4.trace.scalars import DwordValue
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS, STAGE, WHOLE_SIZE

if TYPE_CHECKING:
    from pm4.trace.bind_state import BindState

TIMESTAMP_BYTES = 8
_TRANSFER_READ, _TRANSFER_WRITE = ACCESS("TRANSFER_READ"), ACCESS("TRANSFER_WRITE")
_INDIRECT_READ, _CONDITION_READ = ACCESS("INDIRECT_COMMAND_READ"), ACCESS("CONDITIONAL_RENDERING_READ")


class Region(NamedTuple):
    """Bytes of a buffer, a query pool or an event."""

    name: str
    offset: int
    size: int
    section: Section = BUFFERS


class Access(NamedTuple):
    """`kind` is one of Vulkan's access flags."""

    region: Region
    stage: int
    kind: int
    is_write: bool = False


class Barrier(msgspec.Struct, frozen=True, gc=False):
    """One dependency. Without a buffer or an image it is for all memory."""

    src_stages: int
    src_access: int
    dst_stages: int
    dst_access: int
    buffer: str | None = None
    offset: int = 0
    size: int = WHOLE_SIZE
    image: str | None = None


class Work(msgspec.Struct, gc=False):
    @property
    def stages(self) -> int:
        return 0

    def accesses(self, bound: "BindState") -> Iterable[Access]:
        return ()


class Dispatching(Work):
    """A grid of work-groups, or with `indirect` the place of its size."""

    groups: Triple | None
    base: Triple = (0, 0, 0)
    indirect: Region | None = None

    @property
    def stages(self) -> int:
        return sync_scopes.COMPUTE | (sync_scopes.INDIRECT if self.indirect else 0)

    def accesses(self, bound: "BindState") -> Iterator[Access]:
        if self.indirect:
            yield Access(self.indirect, sync_scopes.INDIRECT, _INDIRECT_READ)
        yield from bound.compute.accesses()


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

    def accesses(self, bound: "BindState") -> Iterator[Access]:
        if self.source:
            yield Access(self.source, self.stages, _TRANSFER_READ)
        if self.stages:
            yield Access(self.destination, self.stages, _TRANSFER_WRITE, is_write=True)


class Ordering(Work):
    """Barriers. With `events`, only the work before those were set is waited for."""

    barriers: list[Barrier]
    events: Sequence[str] = ()
    has_images: bool = False


class Signalling(Work):
    """Setting or resetting an event, once earlier work has left the stages `after`."""

    event: str
    value: int
    after: int


class Timestamping(Work):
    destination: Region
    after: int


class Predicating(Work):
    """Reading the dword that decides whether later dispatches and draws run."""

    condition: Region
    is_inverted: bool

    @property
    def stages(self) -> int:
        return sync_scopes.CONDITION

    def accesses(self, bound: "BindState") -> Iterator[Access]:
        yield Access(self.condition, sync_scopes.CONDITION, _CONDITION_READ)


class Unmodelled(Work):
    """Work of which pm4 knows nothing. It may do anything, and whoever meets it has to say so."""

    @property
    def stages(self) -> int:
        return sync_scopes.waited_for(STAGE("ALL_COMMANDS"))
