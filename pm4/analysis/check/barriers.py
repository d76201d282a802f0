"""What the hardware needs between two pieces of work that a barrier orders, and whether a dump has it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import msgspec

from pm4.execution.effects import Effect, Sync, Transfer
from pm4.hardware import flush_bits
from pm4.hardware.chips import Chip
from pm4.hardware.flush_bits import ACTION_NAMES, INVALIDATE_GL1, WAIT_DMA
from pm4.hardware.generations import GFX8, Queue
from pm4.support.findings import CommandRef
from pm4.trace.work import Barrier, Ordering, Signalling, Timestamping
from pm4.vk import sync_scopes
from pm4.vk.registry import ACCESS

_TRANSFER_WRITE, _TRANSFER_READ = ACCESS("TRANSFER_WRITE"), ACCESS("TRANSFER_READ")
_SAMPLED, _MAYBE_SCALAR = ACCESS("SHADER_SAMPLED_READ"), ACCESS("SHADER_STORAGE_READ UNIFORM_READ")
_INDIRECT_READ = ACCESS("INDIRECT_COMMAND_READ")
_BACKEND_WRITES = {
    flush_bits.FLUSH_COLOUR: ACCESS("COLOR_ATTACHMENT_WRITE"),
    flush_bits.FLUSH_DEPTH: ACCESS("DEPTH_STENCIL_ATTACHMENT_WRITE"),
}
_NAMES_TARGETS = {flush_bits.FLUSH_COLOUR: "cb0_dest_base_ena", flush_bits.FLUSH_DEPTH: "db_dest_base_ena"}
# The backends' flushes follow the draws down the pipeline. What DMA writes past L2, nothing may read until the barrier.
_NEED_NO_WAIT = flush_bits.FLUSH_TARGETS | flush_bits.INVALIDATE_L2
_READS_OF_STAGES = {
    sync_scopes.INDIRECT: _INDIRECT_READ,
    sync_scopes.COMPUTE: _SAMPLED | _MAYBE_SCALAR,
    sync_scopes.VERTEX: _SAMPLED | _MAYBE_SCALAR | ACCESS("VERTEX_ATTRIBUTE_READ"),
    sync_scopes.FRAGMENT: _SAMPLED | _MAYBE_SCALAR | ACCESS("INPUT_ATTACHMENT_READ"),
    **dict.fromkeys((sync_scopes.COPY, sync_scopes.BLIT), _TRANSFER_READ),
}
_OF_DRAWS = (sync_scopes.VERTEX, sync_scopes.FRAGMENT)
_OF_DISPATCHES = (sync_scopes.INDIRECT, sync_scopes.CONDITION, sync_scopes.COMPUTE)


class Done(msgspec.Struct, frozen=True, gc=False):
    """Work of the trace's, and where among the dump's effects it starts and ends."""

    call: CommandRef
    queue: Queue
    stages: Sequence[int]  # The first is the one that it counts as. Barriers before the others hold it back too.
    first: int
    last: int
    transfer: Transfer | None = None  # If a packet does it, and no shader.
    writes: int = 0  # The kind of access by which it writes memory, other than through the render backends.
    backends: int | None = None  # For a draw, the flushes that its writes to targets need.
    is_meta: bool = False


class Need(msgspec.Struct, frozen=True, gc=False):
    """`at` is the effect that meets it, if any does. If all that do are confined to addresses, `ranges` has those.

    `owner` stands for the barrier, the event or the timestamp that asks for it.
    """

    owner: int
    action: int
    earlier: Done
    later: Done
    at: int | None
    ranges: Sequence[range] = ()


def _wait(earlier: Done, later: Done, chip: Chip, sources: int) -> int:
    if earlier.backends is not None:
        is_whole = earlier.is_meta or sources & sync_scopes.FRAGMENT
        return flush_bits.WAIT_PIXEL if is_whole else flush_bits.WAIT_VERTEX
    if earlier.transfer is None:
        return flush_bits.WAIT_COMPUTE
    # DMA runs in order with itself, and beside other work only on a graphics queue after gfx6.
    runs_alongside = earlier.transfer.is_dma and earlier.queue is Queue.GRAPHICS and chip.has_dma_data
    return WAIT_DMA if runs_alongside and later.transfer is None else 0


def _cache_actions(barrier: Barrier, earlier: Done, later: Done, stage: int, chip: Chip) -> int:
    writes = sync_scopes.writes_made_available(barrier.src_stages, barrier.src_access)
    reads = sync_scopes.reads_made_visible(barrier.dst_stages, barrier.dst_access) & _READS_OF_STAGES.get(stage, 0)
    if not reads:
        return 0
    flushes = (earlier.backends or 0) & sum(
        flush
        for flush, access in _BACKEND_WRITES.items()
        if writes & (access | (_TRANSFER_WRITE if earlier.is_meta else 0))
    )
    is_for_shaders = later.transfer is None and stage != sync_scopes.INDIRECT  # Only they read images.
    actions = flushes | flush_bits.INVALIDATE_VECTOR if flushes and is_for_shaders else 0
    if not writes & earlier.writes:
        return actions
    wrote_past_l2 = earlier.transfer is not None and earlier.transfer.bypasses_l2
    if not is_for_shaders:
        reads_past_l2 = later.transfer.bypasses_l2 if later.transfer else not chip.cp_goes_through_l2
        return flush_bits.WRITE_BACK_L2 if reads_past_l2 and not wrote_past_l2 else 0
    actions |= flush_bits.INVALIDATE_VECTOR | (INVALIDATE_GL1 if chip.has_gl1 else 0)
    # The compiler reads buffers through the scalar cache where all lanes read the same address.
    actions |= flush_bits.INVALIDATE_SCALAR if reads & _MAYBE_SCALAR and not barrier.change else 0
    return actions | (flush_bits.INVALIDATE_L2 if wrote_past_l2 else 0)


class BarrierCheck:
    """Feed it the barriers and the work in order. A barrier is judged at the first work of each kind after it."""

    def __init__(self, effects: Sequence[Effect], chip: Chip) -> None:
        self._chip = chip
        syncs = [(i, sync) for i, sync in enumerate(effects) if isinstance(sync, Sync)]
        self._syncs = dict(syncs)
        self._places = {action: [i for i, sync in syncs if sync.actions & action] for action in ACTION_NAMES}
        self._latest: dict[Queue, dict[tuple[int, Hashable], Done]] = defaultdict(dict)
        self._at_event: dict[str, dict[tuple[int, Hashable], Done]] = {}
        self._waiting: dict[tuple[Queue, int, bool], list[tuple[int, Barrier, list[Done]]]] = defaultdict(list)

    def barrier(self, owner: int, queue: Queue, ordering: Ordering, is_under_condition: bool) -> None:
        scopes = [self._at_event.get(name, {}) for name in ordering.events] or [self._latest[queue]]
        for barrier in ordering.barriers:
            sources, destinations = (
                sync_scopes.waited_for(barrier.src_stages),
                sync_scopes.held_back(barrier.dst_stages),
            )
            destinations &= ~sync_scopes.CONDITION if is_under_condition else -1  # It may have been read by now.
            earlier = [done for scope in scopes for (stage, _), done in scope.items() if stage & sources]
            for stage in (*_OF_DISPATCHES, *_OF_DRAWS, sync_scopes.COPY, sync_scopes.CLEAR, sync_scopes.BLIT):
                if earlier and stage & destinations:
                    for by_shader in (True,) if stage in _OF_DISPATCHES + _OF_DRAWS else (True, False):
                        self._waiting[queue, stage, by_shader].append((owner, barrier, earlier))

    def work(self, later: Done) -> Iterator[Need]:
        for stage in later.stages:
            for owner, barrier, sources in self._waiting.pop((later.queue, stage, later.transfer is None), ()):
                for earlier in sources:
                    yield from self._needs(owner, barrier, earlier, later, stage)
        means = later.transfer.packet.name if later.transfer else (later.backends, later.writes)
        self._latest[later.queue][later.stages[0], means] = later

    def store(self, owner: int, work: Signalling | Timestamping, later: Done, own_waits: int) -> Iterator[Need]:
        """An event or a timestamp comes after the work in its stages. RADV's timestamps do not wait for DMA."""
        latest, sources = self._latest[later.queue], sync_scopes.waited_for(work.after)
        if isinstance(work, Signalling) and work.value:
            self._at_event[work.event] = dict(latest)
        for (stage, _), earlier in latest.items():
            wait = _wait(earlier, later, self._chip, sources) if stage & sources else 0
            if wait & ~own_waits and (isinstance(work, Signalling) or wait != WAIT_DMA):
                yield Need(owner, wait, earlier, later, self._first(wait, earlier.last, later.first))

    def _needs(self, owner: int, barrier: Barrier, earlier: Done, later: Done, stage: int) -> Iterator[Need]:
        start = earlier.last
        if wait := _wait(earlier, later, self._chip, sync_scopes.waited_for(barrier.src_stages)):
            at = self._first(wait, start, later.first)
            at = self._flush_that_waits(earlier, later) if at is None else at
            yield Need(owner, wait, earlier, later, at)
            start = start if at is None else at  # A cache that is emptied before the wait can fill again.
        actions = _cache_actions(barrier, earlier, later, stage, self._chip)
        for action in ACTION_NAMES:
            if actions & action:
                between = action, earlier.last if action & _NEED_NO_WAIT else start, later.first
                at = self._first(*between)
                is_confined = at is not None and self._syncs[at].addresses is not None
                yield Need(owner, action, earlier, later, at, self._ranges(*between) if is_confined else ())

    def _flush_that_waits(self, earlier: Done, later: Done) -> int | None:
        """Up to gfx8, a flush that names a draw's targets by their DEST_BASE bits also waits until the draw is done."""
        # A draw of the driver's that writes no target expands HTILE.
        targets = flush_bits.FLUSH_DEPTH if earlier.is_meta and earlier.backends == 0 else earlier.backends or 0
        for flush, field in _NAMES_TARGETS.items():
            at = self._first(flush, earlier.last, later.first) if targets & flush else None
            if at is not None and self._chip.generation <= GFX8 and self._syncs[at].packet.number(field):
                return at
        return None

    def _doing(self, action: int, start: int, end: int) -> Iterator[int]:
        places = self._places[action]
        for i in range(bisect_left(places, start), bisect_left(places, end)):
            since = self._syncs[places[i]].since
            if since is None or since > start or places[i] == start:
                yield places[i]

    def _first(self, action: int, start: int, end: int) -> int | None:
        return next(self._doing(action, start, end), None)

    def _ranges(self, action: int, start: int, end: int) -> list[range]:
        """In order, and joined where they meet. There are none if the action is done for all addresses."""
        found = []
        for at in self._doing(action, start, end):
            if (addresses := self._syncs[at].addresses) is None:
                return []
            found.append(addresses)
        joined: list[range] = []
        for span in sorted(found, key=lambda span: span.start):
            if joined and span.start <= joined[-1].stop:
                joined[-1] = range(joined[-1].start, max(joined[-1].stop, span.stop))
            else:
                joined.append(span)
        return joined
