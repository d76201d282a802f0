"""`lint`'s notes on waste. Each proposed change is lowered, so a note tells what the driver would write less."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from pm4.analysis.common.costs import Cost, cost_in_words, cost_of
from pm4.analysis.lint import waste_rules as rules
from pm4.analysis.lint.waste_rules import Proposal, Seen, Uses
from pm4.lowering.lowered import Lowered
from pm4.radv.meta import MetaOp
from pm4.support.dwords import align_up
from pm4.support.findings import CommandRef, Finding
from pm4.support.memo import Memo
from pm4.support.text import counted
from pm4.trace.commands.passes import Begins
from pm4.trace.model import Trace
from pm4.trace.record import IMAGES
from pm4.trace.state.bind_state import BindState
from pm4.trace.work import Access, Attaching, Counting, Signalling, Timestamping, Unmodelled, Work
from pm4.vk.registry import ACCESS

_SLOW_CLEARS = (MetaOp.CLEAR_COLOR, MetaOp.CLEAR_DEPTH_STENCIL, MetaOp.CLEAR_IMAGE_CS)
_ANY_STORAGE = ACCESS("SHADER_STORAGE_READ"), ACCESS("SHADER_STORAGE_WRITE")
_TARGET_READS = ACCESS("COLOR_ATTACHMENT_READ DEPTH_STENCIL_ATTACHMENT_READ INPUT_ATTACHMENT_READ")
_MOST_TRIES = 40  # Each lowers a command buffer again,
_NEAR = 512  # up to some hundreds of commands past the change.


class _Footprint(NamedTuple):
    """Some accesses, summed up."""

    images: dict[str, int]
    reads: int
    writes: int


def _footprint(accesses: Iterable[Access]) -> _Footprint:
    images: dict[str, int] = {}
    reads = writes = 0
    for access in accesses:
        if access.region.section is IMAGES:
            images[access.region.name] = images.get(access.region.name, 0) | access.kind
        reads, writes = (reads, writes | access.kind) if access.is_write else (reads | access.kind, writes)
    return _Footprint(images, reads, writes)


class _Survey:
    """Goes through a trace once, and notes what each command touches."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._of_bindings = trace, dict[Hashable, _Footprint]()
        self.uses, self.is_complete = Uses(0, 0, 0), True
        self.commands = {name: list(self._follow(name)) for name in trace.command_buffers}

    def _footprints(self, work: Work, bound: BindState) -> Iterator[_Footprint]:
        if direct := list(work.direct_accesses(bound)):
            yield _footprint(direct)
        if isinstance(work, Attaching):
            yield _Footprint({}, _TARGET_READS, 0)
        if work.bind_point is None:
            return
        point = bound.points[work.bind_point]
        if any(shader is None or shader.uses_addresses for shader in point.shaders.values()):
            yield _Footprint({}, *_ANY_STORAGE)
        for use in point.uses():
            if (identity := use.identity) not in self._of_bindings:
                self._of_bindings[identity] = _footprint(use.accesses(self._trace))
            yield self._of_bindings[identity]

    def _follow(self, name: str) -> Iterator[Seen]:
        bound = self._trace.bind_state(name)
        for ref, command in self._trace.commands(name):
            command.apply(bound, ref)
            works, writes_memory = command.parts_of_work(bound), False
            images: dict[str, int] = {}
            for work in works:
                self.is_complete &= not isinstance(work, Unmodelled)
                stages, reads, writes = self.uses
                for footprint in self._footprints(work, bound):
                    for image, kinds in footprint.images.items():
                        images[image] = images.get(image, 0) | kinds
                    reads, writes = reads | footprint.reads, writes | footprint.writes
                    writes_memory |= bool(footprint.writes) and not isinstance(work, Attaching)
                writes_memory |= isinstance(work, Counting | Timestamping | Signalling) or bound.is_feeding_back
                if (uses := (stages | work.stages, reads, writes)) != self.uses:
                    self.uses = Uses(*uses)
            yield Seen(
                ref, command, works, images, bound.targets if isinstance(command, Begins) else None, writes_memory
            )


def _is_worth_it(code: str, saved: Cost) -> bool:
    if code == "slow-clear":
        return any(op in saved.own_work for op in _SLOW_CLEARS)
    if code == "needless-decompression":
        return bool(saved.own_work)
    return code != "wide-barrier" or (min(saved.packets, saved.waits, saved.flushes) >= 0 and saved != Cost())


class WasteFinder:
    """A program repeats itself, so each kind of waste is noted once for a run."""

    def __init__(self) -> None:
        self._tried: set[Hashable] = set()

    def _proposals(
        self, commands: Sequence[Seen], survey: _Survey, lowered: Lowered, is_slow: set[CommandRef]
    ) -> Iterator[Proposal]:
        yield from rules.repeated_barriers(commands)
        yield from rules.redundant_binds(commands, lowered.trace)
        yield from rules.slow_clears(commands, lowered.trace, is_slow)
        if survey.is_complete:
            if survey.uses.stages:
                yield from rules.wide_barriers(commands, survey.uses)
            yield from rules.needless_decompressions(commands)
            yield from rules.overwritten_passes(commands)

    def notes(self, lowered: Lowered) -> Iterator[Finding]:
        survey = _Survey(lowered.trace)
        origins = (packet.origin for packet in lowered if packet.origin and packet.origin.meta)
        is_slow = {origin.command for origin in origins if origin.meta and origin.meta.op in _SLOW_CLEARS}
        for name in dict.fromkeys(ib.command_buffer for ib in lowered.ibs if ib.command_buffer):
            alike: dict[Hashable, list[Proposal]] = defaultdict(list)
            for proposal in self._proposals(survey.commands[name], survey, lowered, is_slow):
                is_of_one_image = proposal.code in ("needless-decompression", "overwritten-target")
                alike[
                    proposal.code,
                    proposal.command.cmd,
                    proposal.remedy,
                    is_of_one_image and proposal.problem.split(",")[0],
                ].append(proposal)
            new = {key: group for key, group in alike.items() if key not in self._tried}
            if new and len(self._tried) < _MOST_TRIES:
                self._tried.update(new)
                yield from self._costed(lowered, name, list(new.values())[:_MOST_TRIES])

    def _costed(self, lowered: Lowered, name: str, groups: list[list[Proposal]]) -> Iterator[Finding]:
        size = len(lowered.trace.command_buffers[name].commands)
        now, noted = Memo[int, Cost](lambda end: cost_of(lowered.variant(name, {}, end))), set()
        for group in sorted(groups, key=lambda group: group[0].command.position or 0):
            first = group[0]
            if (first.code, first.command) in noted:  # One remedy is enough.
                continue
            end = min(align_up(max(first.changes) + 2 * _NEAR, _NEAR), size)
            tried = [proposal for proposal in group if end == size or max(proposal.changes) < end - _NEAR]
            changes = {position: other for proposal in tried for position, other in proposal.changes.items()}
            saved = now[end].saved_by(cost_of(lowered.variant(name, changes, end)))
            if _is_worth_it(first.code, saved):
                noted.add((first.code, first.command))
                more = f", and the like goes for {counted(len(group) - 1, 'other command')}" if group[1:] else ""
                subject = "That costs" if len(tried) == len(group) else f"The first {len(tried):,} of them cost"
                cost = "the driver only CPU time, and no packets" if saved == Cost() else cost_in_words(saved)
                message = f"{first.problem}{more}. {subject} {cost}. To avoid it, {first.remedy}"
                yield Finding("note", first.code, message, command=first.command)
