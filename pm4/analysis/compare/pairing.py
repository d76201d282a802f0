"""Which step of one side is which of the other.

The program's own draws and dispatches are paired first, and anchor the rest. Where both sides know their calls, those
say which is which. Otherwise the steps are aligned by what they do.
"""

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import cast

from pm4.analysis.compare.alignment import Keys, Pair, aligned, equal_items, stretches
from pm4.analysis.compare.steps import Step, transfer_key
from pm4.execution.effects import Poll, Store, Transfer
from pm4.execution.registers import Launch
from pm4.support.findings import CommandRef

Paired = tuple[Step | None, Step | None]
# Gives more telling keys for some launches of both sides. It is asked only if their plain keys differ.
Signatures = Callable[[Sequence[Step], Sequence[Step]], tuple[Sequence[Hashable], Sequence[Hashable]]]


def _by(key: Callable[[Step], Hashable], mine: Sequence[Step], theirs: Sequence[Step]) -> Keys:
    return lambda: (list(map(key, mine)), list(map(key, theirs)))


def call_key(call: CommandRef | None) -> Hashable:
    """A recording is one to the dump, whatever its sets held when it was submitted."""
    return call and (call.command_buffer.partition("@")[0], call.position, call.cmd == "vkEndCommandBuffer")


def _call_key(step: Step) -> Hashable:
    return call_key(step.call)


def _plain_key(step: Step) -> Hashable:
    return step.key


def _kind(step: Step) -> Hashable:
    return step.kind


def _value(step: Step) -> Hashable:
    work = step.transfer or step.work
    return step.key, work.data if isinstance(work, Transfer) else (work.value,) if isinstance(work, Store) else None


def _value_and_place(step: Step) -> Hashable:
    work = step.transfer or step.work
    if isinstance(work, Launch):
        return _value(step), None
    return _value(step), work.wait.address if isinstance(work, Poll) else work.destination


def _follows(earlier: Transfer, later: Transfer) -> bool:
    source = None if earlier.source is None else earlier.source + earlier.size
    return (later.source, later.destination, later.data, later.condition) == (
        source,
        earlier.destination + earlier.size,
        earlier.data,
        earlier.condition,
    )


def _joined(steps: Sequence[Step], sizes: Counter[Hashable] | None) -> list[Step]:
    """The steps with the pieces of one DMA as one.

    Those of one call are joined; or with `sizes`, those that add up to one of them.
    """
    joined, at = [], 0
    while at < len(steps):
        step = whole = steps[at]
        at = end = at + 1
        while (
            isinstance(step.work, Transfer)
            and step.work.is_dma
            and end < len(steps)
            and not (sizes and sizes[whole.key])
        ):
            following, so_far = steps[end], cast(Transfer, step.transfer)
            if not (isinstance(more := following.work, Transfer) and more.is_dma) or (
                sizes is None and following.call != step.call
            ):
                break
            if not (_follows(so_far, more) or _follows(more, so_far)):  # Old chips copy an unaligned start last.
                break
            transfer = min(so_far, more, key=lambda piece: piece.destination)._replace(size=so_far.size + more.size)
            step, end = replace(step, last=following.last, transfer=transfer, key=transfer_key(transfer)), end + 1
            if sizes is None or sizes[step.key]:
                whole, at = step, end
        if sizes and sizes[whole.key]:
            sizes[whole.key] -= 1
        joined.append(whole)
    return joined


def _side_by_side(mine: Sequence[Step], theirs: Sequence[Step], pairs: list[Pair]) -> Iterator[Paired]:
    for own, others, pair in stretches(pairs, (len(mine), len(theirs))):
        yield from ((mine[i], None) for i in own)
        yield from ((None, theirs[j]) for j in others)
        if pair:
            yield mine[pair[0]], theirs[pair[1]]


def _between_anchors(mine: Sequence[Step], theirs: Sequence[Step]) -> list[Paired]:
    if list(map(_plain_key, mine)) == list(map(_plain_key, theirs)):
        return list(zip(mine, theirs, strict=True))
    mine = _joined(mine, None)
    theirs = _joined(theirs, Counter(step.key for step in mine) or Counter([None]))
    # An anchor that has no partner is paired here only with what is surely the same.
    passes = (_value_and_place, _value, _plain_key, lambda step: id(step) if step.is_anchor else step.kind)
    return list(
        _side_by_side(mine, theirs, aligned((len(mine), len(theirs)), (_by(key, mine, theirs) for key in passes)))
    )


def _call_by_call(mine: Sequence[Step], theirs: Sequence[Step]) -> Iterator[list[Paired]]:
    own, others = ([list(steps) for _, steps in groupby(side, _call_key)] for side in (mine, theirs))
    pairs = equal_items(*([_call_key(steps[0]) for steps in side] for side in (own, others)))
    for left, right, pair in stretches(pairs, (len(own), len(others))):
        if left or right:  # One driver may leave to a later call what another does at once.
            yield _between_anchors([step for i in left for step in own[i]], [step for j in right for step in others[j]])
        if pair:
            yield _between_anchors(own[pair[0]], others[pair[1]])


def paired(
    reference: Sequence[Step], subject: Sequence[Step], by_calls: bool, signatures: Signatures
) -> Iterator[list[Paired]]:
    """All steps of both sides in order, in groups: a pair of anchors, or what lies between two."""
    own, others = ([i for i, step in enumerate(side) if step.is_anchor] for side in (reference, subject))
    mine, theirs = [reference[i] for i in own], [subject[j] for j in others]
    passes = [_by(_call_key if by_calls else _plain_key, mine, theirs), _by(_kind, mine, theirs)]
    if not by_calls and not operator.eq(*passes[0]()):
        passes.insert(0, partial(signatures, mine, theirs))
    anchors = [(own[i], others[j]) for i, j in aligned((len(mine), len(theirs)), passes)]
    for left, right, pair in stretches(anchors, (len(reference), len(subject))):
        if left or right:
            between = reference[left.start : left.stop], subject[right.start : right.stop]
            yield from _call_by_call(*between) if by_calls else [_between_anchors(*between)]
        if pair:
            yield [(reference[pair[0]], subject[pair[1]])]
