"""What a trace demands of a dump: its work and its barriers, in the order of execution."""

from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar, NamedTuple

from msgspec import Struct

from pm4.analysis.check.model_draws import ModelDraws
from pm4.execution.registers import DrawLaunch
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.query_layout import FEEDBACK_QUERIES, query_layout, sample_offset
from pm4.lowering.cs.unknowns import GpuAddress, known
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.support.dwords import DWORD_MASK
from pm4.support.findings import CommandRef
from pm4.trace.model import Trace, as_run
from pm4.trace.objects.subresources import Rect
from pm4.trace.record import EVENTS, QUERY_POOLS
from pm4.trace.scalars import DwordValue
from pm4.trace.state.bind_state import BindState, BoundSet
from pm4.trace.state.draw_state import VertexInput
from pm4.trace.state.rendering import Targets
from pm4.trace.work import (
    Attaching,
    Barrier,
    Counting,
    Dispatching,
    Drawing,
    ImageWork,
    Ordering,
    Predicating,
    Region,
    Signalling,
    Timestamping,
    Transferring,
)
from pm4.vk import sync_scopes


class Site(NamedTuple):
    """Where a command runs."""

    command: CommandRef
    queue: Queue
    submit: int


class ConditionDemand(NamedTuple):
    address: GpuAddress
    is_inverted: bool


class DispatchDemand(Struct, gc=False):
    """In `push`, None is a value that the trace leaves open. `pushed` has the addresses among those."""

    site: Site
    program: ComputeProgram
    groups: tuple[int, int, int] | None
    base: tuple[int, int, int]
    indirect: GpuAddress | None
    push: dict[int, int | None]
    pushed: dict[int, DwordValue]
    push_commands: dict[int, CommandRef]
    sets: dict[int, BoundSet]
    condition: ConditionDemand | None
    kind: ClassVar[str] = "dispatch"
    stage: ClassVar[int] = sync_scopes.COMPUTE


class TransferDemand(NamedTuple):
    """`kind` is copy, fill or update. A query reset is a fill that belongs to no stage."""

    site: Site
    kind: str
    stage: int
    source: GpuAddress | None
    destination: GpuAddress
    size: int
    data: tuple[int | None, ...]
    may_be_conditional: bool = False


class StoreDemand(Struct, gc=False):
    """Setting or resetting an event, or with no `value` a timestamp, once work has left the stages `after`."""

    site: Site
    kind: str
    destination: GpuAddress
    value: int | None
    after: int
    event: str | None = None
    stage: ClassVar[int] = 0


class WaitDemand(Struct, gc=False):
    site: Site
    address: GpuAddress
    kind: ClassVar[str] = "wait for an event"
    stage: ClassVar[int] = 0


class BarrierDemand(NamedTuple):
    site: Site
    barriers: list[Barrier]
    events: Sequence[str]
    is_under_condition: bool


class DrawDemand(Struct, gc=False):
    """One draw packet. `model` is lowering's, with the registers that the trace's state puts it under."""

    site: Site
    work: Drawing
    pipeline: GraphicsPipeline
    model: DrawLaunch
    viewports: int
    images: dict[str, str]  # The targets, by the register that has each one's address.
    vertex_input: VertexInput
    vertex_buffers: dict[int, Region | None]
    push: dict[int, int | None]
    pushed: dict[int, DwordValue]
    sets: dict[int, BoundSet]
    condition: ConditionDemand | None
    kind: ClassVar[str] = "draw"
    stage: ClassVar[int] = sync_scopes.VERTEX


class ExpectedMetaOp(NamedTuple):
    """Work on an area, or on so many queries, that the driver may do by any draw or dispatch of its own."""

    site: Site
    kind: str
    stage: int
    area: Rect
    aspects: int = 0
    value: Sequence[int] = ()
    may_be_fast: bool = False


class SampleDemand(Struct, gc=False):
    """Writing counters into a query, as it begins or ends."""

    site: Site
    kind: str
    destination: GpuAddress
    is_copied: bool  # From where shaders count, and not by an event.
    stage: ClassVar[int] = 0


class Allowance(NamedTuple):
    """Here the driver may do more work of its own, which may touch these of the trace's objects."""

    names: Collection[str] = ()


WorkDemand = DispatchDemand | DrawDemand | ExpectedMetaOp | TransferDemand | SampleDemand | StoreDemand | WaitDemand


def _targets(bound: BindState) -> dict[str, str]:
    targets = bound.targets or Targets()
    found = {f"CB_COLOR{slot}_BASE": each.view.image for slot, each in enumerate(targets.colours) if each}
    parts = {"Z": targets.depth, "STENCIL": targets.stencil}
    return found | {
        f"DB_{part}_{use}_BASE": each.view.image for part, each in parts.items() if each for use in ("READ", "WRITE")
    }


def _counting(
    lowered: Lowered, site: Site, work: Counting, is_under_condition: bool
) -> Iterator[WorkDemand | Allowance]:
    yield Allowance([*(each.region.name for each in work.touched), f"query pool {work.pool}"])
    if work.pool is None or not work.queries:
        return
    pool, chip = lowered.trace.query_pools[work.pool], lowered.gpu.chip
    layout = query_layout(pool, chip)
    address = lowered.addresses.of(Region(work.pool, layout.stride * work.queries.start, 0, QUERY_POOLS))
    if work.kind == "reset":
        yield TransferDemand(
            site, "fill", 0, None, address, layout.stride * len(work.queries), (0,), is_under_condition
        )
    elif work.kind == "copy":
        yield ExpectedMetaOp(site, "copy of results", sync_scopes.COPY, Rect(0, 0, len(work.queries), 1))
    else:
        is_copied = chip.has_ngg_streamout and pool.query_type in FEEDBACK_QUERIES
        address += sample_offset(pool, Target(lowered.gpu, site.queue), work.kind == "end")
        # An event writes both of a stream's counts, and a copy only one.
        for offset in (0, 8) if is_copied and pool.query_type == "TRANSFORM_FEEDBACK_STREAM" else (0,):
            yield SampleDemand(site, f"{work.kind} of a query", address + offset, is_copied)
    yield Allowance([f"query pool {work.pool}"])


def demands_of(
    lowered: Lowered, models: ModelDraws, unchecked: list[CommandRef]
) -> Iterator[WorkDemand | BarrierDemand | Allowance]:
    """Commands whose work no demand can state are added to `unchecked`."""
    trace, addresses = lowered.trace, lowered.addresses

    def number(value: DwordValue) -> int | None:
        return value & DWORD_MASK if type(value) is int else known(addresses.dword(value))

    for submit, primary, ref, command, bound in as_run(trace):
        for work in command.parts_of_work(bound):
            site = Site(ref, trace.queue(primary), submit)
            predicate = bound.predicate
            condition = ConditionDemand(addresses.of(predicate.condition), predicate.is_inverted) if predicate else None
            match work:
                case Drawing() if bound.graphics.pipeline:
                    pipeline, push = (
                        lowered.graphics_pipelines[bound.graphics.pipeline],
                        {dword: number(value) for dword, value in bound.push.items()},
                    )
                    for _ in range(
                        0 if work.is_empty else max(len(work.ranges), 1) * max(bound.formats.view_mask.bit_count(), 1)
                    ):
                        viewports = pipeline.static.get("viewport_with_count", bound.viewport_count)
                        inputs = (
                            bound.vertex_input,
                            dict(bound.vertex_buffers),
                            push,
                            dict(bound.push),
                            dict(bound.graphics.sets),
                        )
                        yield DrawDemand(
                            site, work, pipeline, next(models.draws), viewports, _targets(bound), *inputs, condition
                        )
                case ImageWork():
                    allowance = Allowance([each.region.name for each in work.touched])
                    wanted = ExpectedMetaOp(
                        site,
                        f"{work.kind} of {work.area}",
                        work.stage,
                        work.area,
                        work.aspects,
                        work.value,
                        work.may_be_fast,
                    )
                    yield from (allowance, wanted, allowance) if all(work.area[2:]) else (allowance,)
                case Attaching():
                    yield Allowance()
                case Counting():
                    yield from _counting(lowered, site, work, predicate is not None)
                case Dispatching():
                    point = bound.compute
                    yield DispatchDemand(
                        site,
                        lowered.programs[point.pipeline or ""],
                        work.groups,
                        work.base,
                        work.indirect and addresses.of(work.indirect),
                        {dword: number(value) for dword, value in bound.push.items()},
                        dict(bound.push),
                        dict(point.push_commands),
                        dict(point.sets),
                        condition,
                    )
                case Transferring():
                    source, destination = work.source and addresses.of(work.source), addresses.of(work.destination)
                    if (size := work.destination.size) and source != destination:
                        data, is_reset = tuple(map(number, work.data)), not work.stages and bound.predicate is not None
                        yield TransferDemand(site, work.kind, work.stages, source, destination, size, data, is_reset)
                case Ordering():
                    yield from (WaitDemand(site, addresses.of(Region(name, 0, 4, EVENTS))) for name in work.events)
                    yield BarrierDemand(site, work.barriers, work.events, bound.predicate is not None)
                    yield from [Allowance()] * any(each.change for each in work.barriers)
                case Signalling():
                    kind, address = "set" if work.value else "reset", addresses.of(Region(work.event, 0, 4, EVENTS))
                    yield StoreDemand(
                        site, f"{kind} of event {work.event}", address, work.value, work.after, work.event
                    )
                case Timestamping():
                    yield StoreDemand(site, "timestamp", addresses.of(work.destination), None, work.after)
                case Predicating():
                    pass  # It is demanded with each dispatch that it governs.
                case _:
                    unchecked.append(ref)


def regions_of(
    demand: WorkDemand, trace: Trace, addresses: AddressSpace, is_write: bool
) -> Iterator[tuple[GpuAddress, int]]:
    """The addresses and sizes that work writes, or those that it reads."""
    if (
        isinstance(demand, TransferDemand)
        and (address := demand.destination if is_write else demand.source) is not None
    ):
        yield address, demand.size
    elif isinstance(demand, DispatchDemand):
        yield from [(demand.indirect, 12)] if demand.indirect is not None and not is_write else []
        for each in demand.program.shader.resources if demand.program.shader else ():
            if (each.is_written if is_write else each.is_read) and each.set in demand.sets:
                yield from ((addresses.of(one), one.size) for one in demand.sets[each.set].regions(each.binding, trace))
