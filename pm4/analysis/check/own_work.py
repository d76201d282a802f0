"""Judging the driver's own work for images and queries where it is not the model's, step for step.

Another driver, or the same one for an image of which there are no facts, may go another way about it. Then each clear,
copy, blit and resolve must be there with its operands and its extent, and nothing else of the trace's may be written.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from pm4.analysis.compare.addresses import Placed, Places
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Problem, Remark, Unverified, Weight, changes_result
from pm4.analysis.compare.engine import Outcome
from pm4.analysis.compare.steps import Step
from pm4.analysis.compare.touches import Touches, touches
from pm4.execution.effects import Poll
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch
from pm4.hardware.generations import Queue
from pm4.lowering.lowered import Lowered
from pm4.packets.unresolved import is_estimated_whole
from pm4.stream.stream import Stream
from pm4.support.dwords import LOW_ADDRESS_BITS
from pm4.trace.record import BUFFERS, IMAGES, QUERY_POOLS
from pm4.trace.work import Attaching, Counting, ImageWork, Ordering, Region, Work
from pm4.vk.formats import can_be_target


def _is_free(work: Work) -> bool:
    """Whether a driver may choose how to do it."""
    return isinstance(work, ImageWork | Attaching | Counting) or (
        isinstance(work, Ordering) and any(barrier.change for barrier in work.barriers)
    )


def _may_touch(work: Work) -> Iterator[Region]:
    """The memory that a driver may write while it does some work."""
    if isinstance(work, ImageWork | Attaching | Counting):
        yield from (access.region for access in work.touched)
    if isinstance(work, Ordering):
        yield from (Region(barrier.change.view.image, 0, 0, IMAGES) for barrier in work.barriers if barrier.change)
    if isinstance(work, Counting) and work.pool:
        yield Region(work.pool, 0, 1 << 32, QUERY_POOLS)


def _is_open(remarks: list[Remark]) -> bool:
    return Unverified.OWN_WORK in remarks


def _open_if_only_foreseen(outcome: Outcome) -> Outcome:
    """A write to metadata that an image is only estimated to have may rightly be missing."""
    step = outcome.expected
    if step and outcome.found is None and not isinstance(step.work, Launch) and is_estimated_whole(step.packet):
        return outcome._replace(remarks=[Unverified.OWN_WORK])
    return outcome


def _holds(values: Sequence[int | None], wanted: Sequence[int]) -> bool:
    return any(values[i : i + len(wanted)] == list(wanted) for i in range(len(values)))


def _is_programs(step: Step) -> bool:
    """Those of the driver's dispatches that have whole groups have groups of 64 in a row."""
    return step.is_anchor and (step.state is None or step.state.workgroup_size != (64, 1, 1))


class OwnWork:
    """`works_of` gives what the call of one of the model's steps asks for."""

    def __init__(
        self, lowered: Lowered, context: Context, stream: Stream, works_of: Callable[[Step], Sequence[Work]]
    ) -> None:
        self._lowered, self._context, self._works_of = lowered, context, works_of
        self._follower = PointerFollower(stream)
        self._is_certain = context.trust.is_same_driver and context.trust.knows_layouts

    @cached_property
    def _given(self) -> Places:
        """The trace's objects whose addresses are known from the start."""
        trace, facts = self._lowered.trace, self._lowered.facts
        starts = {name: buffer.address or facts.buffer_addresses.get(name, 0) for name, buffer in trace.buffers.items()}
        placed = [Placed(start, trace.buffers[name].size, name) for name, start in starts.items() if start]
        return Places(
            [
                *placed,
                *(
                    Placed(surface.address.stand_in, surface.size, surface.name)
                    for surface in self._lowered.surfaces
                    if surface.address.symbol is None
                ),
            ]
        )

    def object_at(self, address: int) -> str | None:
        """The trace's object at an address of the dump, as far as addresses are known."""
        if place := self._given.at(address):
            return place.symbol
        book, addresses = self._context.book, self._lowered.addresses
        starts = ((symbol, book.address(symbol)) for symbol in addresses.open_objects)
        return next(
            (
                symbol
                for symbol, start in starts
                if start is not None and 0 <= (address - start) & LOW_ADDRESS_BITS < addresses.sizes[symbol]
            ),
            None,
        )

    def _is_within(self, address: int, region: Region) -> bool | None:
        """None if it is not known where the region's object lies."""
        if region.section is IMAGES:
            surface = self._lowered.surface(region.name)
            start, size = surface.address, surface.size
            if surface.is_estimated and start.symbol:
                return True if self._context.book.address(start.symbol) == address else None
        else:
            start = self._lowered.addresses.of(region._replace(offset=0))
            size = (
                self._lowered.trace.buffers[region.name].size
                if region.section is BUFFERS
                else region.offset + region.size
            )
        base = start.stand_in if start.symbol is None else self._context.book.address(start.symbol)
        return (
            None
            if base is None
            else 0 <= (address - base - (start.offset if start.symbol else 0)) & LOW_ADDRESS_BITS < size
        )

    def judged(self, group: list[Outcome]) -> list[Outcome]:
        """The same outcomes if all is well or certainly wrong, and otherwise those of a second look."""
        if not any(changes_result(outcome.remarks) for outcome in group):
            return group
        if not self._context.trust.knows_layouts:
            group = list(map(_open_if_only_foreseen, group))
        free = [
            outcome
            for outcome in group
            if outcome.expected is None or any(map(_is_free, self._works_of(outcome.expected)))
        ]
        lone = [outcome for outcome in free if None in outcome[:2]]
        is_another_way = any(outcome.expected for outcome in lone) and any(outcome.found for outcome in lone)
        calls = {outcome.expected.call: outcome.expected for outcome in free if outcome.expected}
        if not any(changes_result(outcome.remarks) for outcome in free) or not (calls or self._may_have_free_work):
            return group
        if self._is_certain and not is_another_way:
            return group
        troubled = {outcome.expected.call for outcome in free if outcome.expected and changes_result(outcome.remarks)}
        settled = [outcome for outcome in free if outcome.expected and outcome.expected.call not in troubled]
        second = settled + self._second_look([step for call, step in calls.items() if call in troubled], free)
        if self._is_certain and any(outcome.remarks for outcome in second):
            return group
        return sorted(
            [*(outcome for outcome in group if not any(outcome is other for other in free)), *second],
            key=lambda outcome: outcome.expected.first if outcome.expected else 1 << 62,
        )

    @cached_property
    def _may_have_free_work(self) -> bool:
        return self._lowered.trace.has_graphics_objects

    def stray(self, outcome: Outcome) -> Outcome:
        """A write or a wait of the driver's that touches nothing of the trace's is its own business."""
        step = outcome.found
        if outcome.expected or step is None or (isinstance(step.work, Launch) and not step.transfer):
            return outcome
        seen = touches(step, None)
        if name := next(filter(None, map(self.object_at, (*seen.written, *seen.reached))), None):
            if not self._context.trust.knows_layouts and not self._is_buffer(name):
                return outcome._replace(remarks=[Unverified.OWN_WORK])  # It may be an image's metadata.
            return outcome._replace(remarks=[Difference(f"{step}, which touches {name}", problem=Problem.EXTRA)])
        is_work = step.call is not None and self._is_certain and not self._lowered.facts.settings
        is_all_placed = all(
            self._context.book.address(symbol) is not None for symbol in self._lowered.addresses.open_objects
        )
        is_bulk = (
            step.transfer is not None
            and step.transfer.is_dma
            and not step.transfer.may_only_realign
            and not is_all_placed
        )
        return (
            outcome
            if is_work or is_bulk
            else outcome._replace(
                remarks=[
                    Difference(
                        str(step),
                        problem=Problem.EXTRA,
                        weight=Weight.SPEED,
                        reason="it touches nothing of the trace's",
                    )
                ]
            )
        )

    def _is_buffer(self, name: str) -> bool:
        """Whether an object is a buffer, or memory that holds no image."""
        lowered = self._lowered
        if name in lowered.trace.buffers:
            return True
        holds_images = name in lowered.addresses.allocations and bool(lowered.trace.images)
        return lowered.addresses.open_objects.get(name) is BUFFERS and not holds_images

    def _second_look(self, calls: list[Step], free: list[Outcome]) -> list[Outcome]:
        """`calls` has one step of the model for each command whose steps did not agree with the dump's."""
        seen = {outcome.found: touches(outcome.found, self._follower) for outcome in free if outcome.found}
        troubled, modelled = {step.call for step in calls}, [outcome for outcome in free if outcome.expected]
        settled = {found for expected, found, _ in modelled if expected and found and expected.call not in troubled}
        outcomes, taken = [], set(settled)
        for step in calls:
            works = list(self._works_of(step))
            demands = [work for work in works if isinstance(work, ImageWork) and all(work.area[2:])]
            outcomes += [self._demand(step, work, seen, taken, settled) for work in demands]
            rest = Work if self._is_certain else Ordering | Counting
            if not demands or any(isinstance(work, rest) and not isinstance(work, ImageWork) for work in works):
                outcomes.append(Outcome(step, None, self._rest_of(step, free, seen)))
            elif not self._context.trust.knows_layouts:
                outcomes.append(Outcome(step, None, [Unverified.COMPILER]))
        steps = {expected.call: expected for expected, _, _ in modelled if expected}.values()
        works = [work for step in steps for work in self._works_of(step)]
        permitted = [region for work in works for region in _may_touch(work)]
        if not self._is_certain and any(isinstance(work, ImageWork) and not work.touched for work in works):
            # A clear of attachments names no image, and a driver may do it in their metadata.
            permitted += [Region(surface.name, 0, 0, IMAGES) for surface in self._lowered.surfaces]
        return outcomes + [self._untaken(step, seen[step], permitted) for step in seen if step not in taken]

    def _demand(
        self, step: Step, work: ImageWork, seen: Mapping[Step, Touches], taken: set[Step], settled: set[Step]
    ) -> Outcome:
        """Find the dump's step that does some work. A `settled` one is another command's, unless that was mispaired."""
        fitting = [
            (found, remarks)
            for found, touched in seen.items()
            if (remarks := self._does(work, found, touched)) is not None
        ]
        found, remarks = min(
            fitting, key=lambda pair: (pair[0] in settled, _is_open(pair[1]), pair[0] in taken), default=(None, None)
        )
        if found is None or remarks is None:
            names = " to ".join(
                dict.fromkeys(access.region.name for access in sorted(work.touched, key=lambda access: access.is_write))
            )
            return Outcome(
                step,
                None,
                [
                    Difference(
                        f"this {work.kind} of {work.area}" + (f" of {names}" if names else ""), problem=Problem.MISSING
                    )
                ],
            )
        taken.add(found)
        return Outcome(step, found, [Unverified.OWN_WORK] if found in settled else remarks)

    def _does(self, work: ImageWork, step: Step, touched: Touches) -> list[Remark] | None:
        """None if this step is not that work. Otherwise what is left open about it."""
        if step.queue is Queue.SDMA and step.packet.name.startswith("COPY") and self._is_estimated(work):
            return [Unverified.OWN_WORK]  # The layout decides whether it goes in one piece, or in bands.
        if touched.area:
            has_value = not work.value or _holds(touched.values, work.value)
            fits, is_whole = touched.area == work.area and has_value and not step.is_anchor, True
        elif step.transfer:
            fits, is_whole = work.may_be_fast and step.transfer.source is None and step.transfer.is_dma, False
        else:
            is_whole = touched.work_items[:2] == work.area[2:] and (
                not work.value or _holds(touched.values, work.value)
            )
            fits = is_whole or (
                bool(touched.work_items) and (self._is_of_texels(work) or (work.may_be_fast and not _is_programs(step)))
            )
        if not fits:
            return None
        remarks: list[Remark] = [] if is_whole else [Unverified.OWN_WORK]
        addresses = (*touched.written, *touched.reached)
        for access in work.touched:
            places = [self._is_within(address, access.region) for address in addresses]
            if any(places):
                continue
            if self._context.subject.memory_of(step) is None:
                remarks.append(Unverified.OWN_WORK)
            elif None not in places:
                return None
            elif all(map(self.object_at, (*touched.written, *touched.described))):
                remarks.append(Unverified.OWN_WORK)
            else:  # It lies where no other object is known to.
                remarks.append(Unverified.OPEN_ADDRESSES)
        return remarks

    def _is_estimated(self, work: ImageWork) -> bool:
        regions = (access.region for access in work.touched)
        return any(region.section is IMAGES and self._lowered.surface(region.name).is_estimated for region in regions)

    def _is_of_texels(self, work: ImageWork) -> bool:
        """An image that cannot be drawn to is moved as texels of another size."""
        images = self._lowered.trace.images
        return any(
            access.region.section is IMAGES and not can_be_target(images[access.region.name].format)
            for access in work.touched
        )

    def _rest_of(self, step: Step, free: list[Outcome], seen: Mapping[Step, Touches]) -> list[Remark]:
        """What the model writes for a layout or a query, the dump has to write too."""
        own = [outcome for outcome in free if outcome.expected and outcome.expected.call == step.call]
        if not any(changes_result(outcome.remarks) for outcome in own):
            return []
        works = self._works_of(step)
        changed = {
            barrier.change.view.image
            for work in works
            if isinstance(work, Ordering)
            for barrier in work.barriers
            if barrier.change
        }
        modelled = [
            address
            for outcome in own
            if outcome.expected
            and not isinstance(outcome.expected.work, Poll)
            and (
                isinstance(outcome.expected.work, Launch)
                or (outcome.expected.transfer and outcome.expected.transfer.is_dma)
            )
            for address in touches(outcome.expected, None).written
        ]
        for name in changed if self._context.trust.knows_layouts else ():
            region = Region(name, 0, 0, IMAGES)
            is_needed = any(self._is_within(address, region) for address in modelled)
            if is_needed and not any(
                self._is_within(address, region) is not False
                for touched in seen.values()
                for address in (*touched.written, *touched.reached)
            ):
                return [Difference(f"the work that the new layout of {name} needs", problem=Problem.MISSING)]
        if any(isinstance(work, Counting) for work in works):
            return [
                remark
                for outcome in own
                if outcome.expected and not outcome.found and not outcome.expected.transfer
                for remark in outcome.remarks
            ] or [Unverified.OWN_WORK]
        return (
            []
            if self._context.trust.knows_layouts
            and not self._is_certain
            and not any(outcome.found and outcome.remarks for outcome in own)
            else [Unverified.OWN_WORK]
        )

    def _untaken(self, step: Step, touched: Touches, permitted: list[Region]) -> Outcome:
        if _is_programs(step):
            return Outcome(None, step, [Difference(str(step), problem=Problem.EXTRA)])
        for address in touched.written or touched.reached[:1]:
            name = self.object_at(address)
            if (
                name
                and (self._is_buffer(name) or self._context.trust.knows_layouts)
                and not any(self._is_within(address, region) for region in permitted)
            ):
                return Outcome(None, step, [Difference(f"{step}, which touches {name}", problem=Problem.EXTRA)])
        is_harmless = not isinstance(step.work, Launch) and not (step.transfer and step.transfer.is_dma)
        return Outcome(None, step, [] if is_harmless else [Unverified.OWN_WORK])
