"""Lining up two sequences: the cheapest way to turn one into the other.

Leaving an item out, adding one and changing one each cost 1 (Levenshtein's distance). There is no limit on the search.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from rapidfuzz.distance import Levenshtein

T = TypeVar("T")
Pair = tuple[int, int]
# Gives the keys of all items of both sequences.
Keys = Callable[[], tuple[Sequence[Hashable], Sequence[Hashable]]]


def equal_items(first: Sequence[Hashable], second: Sequence[Hashable]) -> list[Pair]:
    """The positions of the items that the cheapest alignment leaves as they are."""
    if first == second:
        return list(zip(range(len(first)), range(len(first)), strict=True))
    numbers: dict[Hashable, int] = {}
    mine, theirs = ([numbers.setdefault(key, len(numbers)) for key in side] for side in (first, second))
    blocks = Levenshtein.editops(mine, theirs).as_matching_blocks()
    return [(block.a + i, block.b + i) for block in blocks for i in range(block.size)]


def stretches(pairs: Iterable[Pair], sizes: Pair) -> Iterator[tuple[range, range, Pair | None]]:
    """What lies before each pair on both sides, with that pair; and last what follows them all."""
    i = j = 0
    for pair in pairs:
        yield range(i, pair[0]), range(j, pair[1]), pair
        i, j = pair[0] + 1, pair[1] + 1
    yield range(i, sizes[0]), range(j, sizes[1]), None


def aligned(sizes: Pair, passes: Iterable[Keys]) -> list[Pair]:
    """Pairs by the most telling keys first. Each later pass pairs what is left between the pairs so far."""
    pairs: list[Pair] = []
    for keys in passes:
        open_ones = [(mine, theirs) for mine, theirs, _ in stretches(pairs, sizes) if mine and theirs]
        if not open_ones:
            break
        first, second = keys()
        for mine, theirs in open_ones:
            found = equal_items(first[mine.start : mine.stop], second[theirs.start : theirs.stop])
            pairs += [(mine.start + i, theirs.start + j) for i, j in found]
        pairs.sort()
    return pairs
