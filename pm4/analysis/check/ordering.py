"""Going through the trace's commands in order with the dump's work for each, to see that every barrier gets what it
needs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import cast

from pm4.analysis.check.barriers import BarrierCheck, Done, Need
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Problem, Remark, Unverified
from pm4.analysis.compare.steps import Step
from pm4.execution.effects import Store, Transfer
from pm4.execution.registers import Launch
from pm4.hardware import flush_bits
from pm4.hardware.flush_bits import ACTION_NAMES
from pm4.hardware.generations import Queue
from pm4.hardware.registers import RegisterTable
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.graphics_pipeline import MESH
from pm4.packets.packet import Origin, Packet
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo
from pm4.trace.model import as_run
from pm4.trace.record import BUFFERS
from pm4.trace.work import Access, Counting, ImageWork, Opaque, Ordering, Signalling, Timestamping, Transferring, Work
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS

_SHADER_WRITE, _TRANSFER_WRITE, _FEEDBACK_WRITE = map(
    ACCESS, ("SHADER_STORAGE_WRITE", "TRANSFER_WRITE", "TRANSFORM_FEEDBACK_WRITE")
)


@dataclass(slots=True)
class Executed:
    """One execution of a command, with the dump's steps for it and what there is to say of them."""

    call: CommandRef
    queue: Queue
    works: Sequence[Work]
    is_under_condition: bool = False
    # The model's step, the dump's, and its `Backends`.
    steps: list[tuple[Step, Step, int | None]] = field(default_factory=list)
    opaque_steps: Sequence[Step] = ()  # The dump's, for work that is not imitated.
    remarks: list[tuple[Remark, Packet | None]] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)


class Backends:
    """Tells for a draw the flushes that its writes to targets need."""

    def __init__(self, table: RegisterTable) -> None:
        self._depth_control = table["DB_DEPTH_CONTROL"]
        self._offsets = table["CB_TARGET_MASK"].offset, self._depth_control.offset, table["DB_STENCIL_CONTROL"].offset
        self._known = Memo(self._flushes)

    def __call__(self, launch: Launch) -> int | None:
        return None if launch.is_dispatch else self._known[tuple(map(launch.registers.get, self._offsets))]

    def _flushes(self, values: tuple[int | None, ...]) -> int:
        mask, depth_control, stencil_operations = values
        tests = self._depth_control.unpack(depth_control or 0)
        writes = (tests["z_enable"] and tests["z_write_enable"]) or (tests["stencil_enable"] and stencil_operations)
        return (flush_bits.FLUSH_COLOUR if mask else 0) | (flush_bits.FLUSH_DEPTH if writes else 0)


def _may_cover(addresses: range, first: int | None, size: int) -> bool:
    """Where the bytes' place is not known, any range that is long enough may be the right one."""
    first = addresses.start if first is None else first
    return addresses.start <= first and first + size <= addresses.stop


class OrderingCheck:
    """Judges whether the dump has the waits and cache actions that the trace's barriers and events need."""

    def __init__(self, lowered: Lowered, context: Context) -> None:
        self._lowered, self._context = lowered, context
        self._barriers = BarrierCheck(context.subject.effects, context.gpu.chip)
        self._of_pipelines: dict[str, tuple[list[int], int]] = {}

    def run(self, executed: Sequence[Executed]) -> None:
        """Give each command the `needs` that it causes, and a remark if one is not met."""
        for number, command in enumerate(executed):
            for need in self._needs_met_at(number, command):
                executed[need.owner].needs.append(need)
        for command in executed:
            if command.needs:
                self._judge(command)

    def _needs_met_at(self, number: int, command: Executed) -> Iterator[Need]:
        barriers = self._barriers
        steps = [step for step in command.steps if step[0].queue is command.queue]  # Task shaders are judged apart.
        for work in command.works:
            if isinstance(work, Ordering):
                barriers.barrier(number, command.queue, work, command.is_under_condition)
            elif isinstance(work, Opaque) and (own := command.opaque_steps):
                done = Done(command.call, command.queue, (work.stage,), own[0].first, own[-1].last, None, _SHADER_WRITE)
                yield from barriers.work(done)
            elif isinstance(work, Signalling | Timestamping) and steps:
                found = steps[-1][1]
                done = Done(command.call, command.queue, (0,), found.first, found.last)
                yield from barriers.store(number, work, done, found.work.after if isinstance(found.work, Store) else 0)
            elif isinstance(work, Transferring | ImageWork) or (
                isinstance(work, Counting) and work.kind in ("reset", "copy")
            ):
                stage = sync_scopes.COPY if isinstance(work, Counting) and work.kind == "copy" else work.stages
                for _, found, flushes in steps:
                    if isinstance(found.work, Launch) or (
                        isinstance(found.work, Transfer) and (found.work.is_dma or isinstance(work, Transferring))
                    ):
                        transfer = None if isinstance(found.work, Launch) else found.transfer
                        writes = _TRANSFER_WRITE if flushes is None else 0
                        yield from barriers.work(
                            Done(
                                command.call,
                                command.queue,
                                (stage,),
                                found.first,
                                found.last,
                                transfer,
                                writes,
                                flushes,
                                not isinstance(work, Transferring),
                            )
                        )
                steps = []
        launches = not command.works or command.call in self._lowered.generated
        for expected, found, flushes in steps if launches else ():
            if expected.is_anchor:
                yield from barriers.work(self._launch(command, expected, found, flushes))

    def _stages_and_writes(self, origin: Origin) -> tuple[list[int], int]:
        """Those of a launch's shaders."""
        pipeline = self._lowered.pipeline_of(origin)
        if pipeline is None:
            has_rays = self._lowered.trace.pipelines[origin.program].ray_stages
            return [sync_scopes.RAYS if has_rays else sync_scopes.COMPUTE], _SHADER_WRITE
        writes = _SHADER_WRITE if pipeline.may_store else 0
        programs = filter(None, (pipeline.before_raster, pipeline.copy_program))
        if any(UserSgpr.STREAMOUT_BUFFERS in program.slots for program in programs):
            writes |= _FEEDBACK_WRITE
        return [sync_scopes.MESH if MESH in pipeline.programs else sync_scopes.VERTEX, sync_scopes.FRAGMENT], writes

    def _launch(self, command: Executed, expected: Step, found: Step, flushes: int | None) -> Done:
        packet = expected.packet
        origin = cast(Origin, packet.origin)
        if origin.program not in self._of_pipelines:
            self._of_pipelines[origin.program] = self._stages_and_writes(origin)
        stages, writes = self._of_pipelines[origin.program]
        if "INDIRECT" in packet.name:
            stages = [*stages, sync_scopes.INDIRECT]
        if expected.work.condition:
            stages = [*stages, sync_scopes.CONDITION]
        return Done(command.call, command.queue, stages, found.first, found.last, None, writes, flushes)

    def _judge(self, command: Executed) -> None:
        if unmet := [need for need in command.needs if need.at is None or (need.ranges and self._falls_short(need))]:
            first, actions = unmet[0], ", ".join(dict.fromkeys(ACTION_NAMES[need.action] for need in unmet))
            where = "" if first.at is None else " for all that they share"
            subject = f"packets between {first.earlier.call} and {first.later.call} that {actions}{where}"
            command.remarks.append(
                (Difference(subject, problem=Problem.MISSING), self._context.subject.effects[first.later.first].packet)
            )
        elif any(need.ranges for need in command.needs):
            command.remarks.append((Unverified.RANGES, None))

    @cached_property
    def _accesses(self) -> dict[CommandRef, list[Access]]:
        """Few drivers confine a cache action to a range, so these are worked out only then."""
        return {
            ref: [access for work in command.parts_of_work(bound) for access in work.accesses(bound)]
            for *_, ref, command, bound in as_run(self._lowered.trace)
        }

    def _falls_short(self, need: Need) -> bool:
        """Whether actions on ranges surely leave out something that one side writes and the other may read."""
        addresses = self._lowered.addresses
        written, read = (
            [
                (addresses.of(access.region), access.region.size)
                for access in self._accesses.get(done.call, ())
                if access.is_write == is_write and access.region.section is BUFFERS
            ]
            for done, is_write in ((need.earlier, True), (need.later, False))
        )
        for (one, size), (other, other_size) in product(written, read):
            start, end = max(one.stand_in, other.stand_in), min(one.stand_in + size, other.stand_in + other_size)
            base = self._context.book.address(one.symbol) if one.symbol else one.stand_in - one.offset
            if one.symbol == other.symbol and start < end:
                first = None if base is None else base + one.offset + start - one.stand_in & ADDRESS_MASK
                if not any(_may_cover(covered, first, end - start) for covered in need.ranges):
                    return True
        return not any(need.ranges)
