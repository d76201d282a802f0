"""Which memory a step of the driver's own touches, and how much of it, judged from the step alone."""

from collections.abc import Sequence
from typing import NamedTuple

from pm4.analysis.compare.steps import Step
from pm4.execution.dispatch_state import address_at
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.effects import Poll, Store, Transfer
from pm4.execution.pointers import PointerFollower
from pm4.execution.stages import user_data_of
from pm4.support.dwords import ADDRESS_MASK
from pm4.trace.state.draw_state import MAX_TARGETS

_DEPTH_TARGETS = {"DB_Z_WRITE_BASE": "DB_Z_INFO", "DB_STENCIL_WRITE_BASE": "DB_STENCIL_INFO"}


class Touches(NamedTuple):
    """`reached` has what a shader is given, which it may read or write. `values` are those of its user data."""

    written: list[int]
    reached: list[int]
    area: tuple[int, int, int, int] | None  # Of a rectangle.
    work_items: tuple[int, ...]  # Of a dispatch.
    values: list[int | None]
    described: Sequence[int] = ()  # Those of `reached` that are in descriptors, and so are surely addresses.


def touches(step: Step, follower: PointerFollower | None) -> Touches:
    """A launch has to have its registers at this moment."""
    work = step.transfer or step.work
    if isinstance(work, Poll):
        return Touches([], [work.wait.address], None, (), [])
    if isinstance(work, Store):
        return Touches([work.destination], [], None, (), [work.value])
    if isinstance(work, Transfer):
        return Touches([work.destination], [] if work.source is None else [work.source], None, (), list(work.data))
    pointees = follower.follow(work) if follower else []
    # Nothing says where a set of the driver's ends, and what follows may be another's. None has more than these.
    described = [
        item.descriptor.address
        for pointee in pointees
        for item in pointee.items[:2]
        if item.descriptor and item.descriptor.address
    ]
    if state := step.state:
        given = [address_at(state.user_data, i) & ADDRESS_MASK for i, high in enumerate(state.user_data[1:]) if high]
        items = state.work_items if state.is_enabled else ()
        return Touches([], described + given, None, items, list(state.user_data), described)
    read = DrawRegisters(work)
    names = [f"CB_COLOR{slot}_BASE" for slot in range(MAX_TARGETS) if read.number(f"CB_COLOR{slot}_INFO", "format")]
    names += [name for name, info in _DEPTH_TARGETS.items() if read.number(info, "format")]
    is_empty = not work.packet.number("index_count") or not read.number("VGT_NUM_INSTANCES")
    return Touches(
        [read.number(name) << 8 for name in names],
        described,
        None if is_empty else read.scissor(),
        (),
        [value for _, value in user_data_of(work)],
        described,
    )
