"""Holding the driver's own work for images and queries to the trace. How it is done is the driver's choice."""

from collections.abc import Sequence

from pm4.analysis.check.expected import ExpectedMetaOp, SampleDemand
from pm4.analysis.check.verdict import AddressUse, Verdict
from pm4.execution.dispatch_state import DispatchState, dispatch_state
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.effects import ObservedWork, Store, Transfer
from pm4.execution.registers import DispatchLaunch, DrawLaunch
from pm4.trace.objects.subresources import Rect

_INSIDE = "what the driver's own draws and dispatches for images and queries read and write"
_FAST = "clears that write only metadata, or that go by a dispatch"


def may_be_own(work: ObservedWork) -> bool:
    """Whether it is of a kind that a driver adds. Only in such a dispatch is the last group smaller, as a rule."""
    if isinstance(work, DrawLaunch):
        return DrawRegisters(work).is_drivers_own
    if isinstance(work, DispatchLaunch):
        state = dispatch_state(work)
        return state.last_group is not None or state.workgroup_size == (64, 1, 1)
    return True


def _work_items(state: DispatchState) -> tuple[int, ...]:
    sizes = zip(state.groups or (), state.workgroup_size or (), state.last_group or (), strict=False)
    return tuple((groups - 1) * size + last for groups, size, last in sizes)


def judge_own(demand: ExpectedMetaOp, work: ObservedWork) -> Verdict:
    is_clear = demand.kind.startswith("clear")
    if isinstance(work, DrawLaunch) and (read := DrawRegisters(work)).is_drivers_own:
        problems = (
            []
            if read.scissor() == demand.area
            else [f"it should cover {demand.area}, and the dump's rectangle covers {Rect(*read.scissor())}"]
        )
        if not work.packet.number("index_count") or not read.value("VGT_NUM_INSTANCES"):
            problems.append("the dump's rectangle is empty")
        given = read.user_data()
        if demand.value and not any(given[i : i + len(demand.value)] == list(demand.value) for i in range(len(given))):
            problems.append(
                f"it should clear to {', '.join(map(hex, demand.value))}, which the dump's rectangle is not given"
            )
        return Verdict(problems=problems, unverified=[_INSIDE])
    if isinstance(work, DispatchLaunch) and may_be_own(work):
        state = dispatch_state(work)
        is_right = demand.may_be_fast if is_clear else _work_items(state)[:2] == demand.area[2:]
        problem = f"it should cover {demand.area}, and the dump has a dispatch of {state}"
        return Verdict(
            problems=[problem] * (not (is_right and state.is_enabled)), unverified=[_FAST if is_clear else _INSIDE]
        )
    if isinstance(work, Transfer) and work.is_dma and work.source is None and demand.may_be_fast:
        return Verdict(unverified=[_FAST])
    return Verdict(problems=[f"the dump has {work.packet.name} here"])


def judge_sample(demand: SampleDemand, work: ObservedWork, following: Sequence[ObservedWork]) -> Verdict:
    """A count that is copied is then marked as written, unlike that of a feedback buffer."""
    name = work.packet.name
    if not isinstance(work, Store) or work.is_bookkeeping:
        return Verdict(problems=[f"the dump has {name} here"])
    is_marked = any(isinstance(each, Transfer) and each.destination == work.destination + 4 for each in following)
    if not (name == "COPY_DATA" and is_marked if demand.is_copied else name in ("EVENT_WRITE", "EVENT_WRITE_ZPASS")):
        return Verdict(problems=[f"the dump has {name} here"])
    return Verdict(
        taken=1 + demand.is_copied,
        addresses=[AddressUse("the query", demand.destination, work.destination)],
        unverified=["which counters a query takes"],
    )
