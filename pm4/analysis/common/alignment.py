"""Pairing two sequences that are nearly the same, in time linear in their length."""

from collections.abc import Callable, Iterator

_EVIDENCE = 6

# For item i of the first and item j of the second: how many of the second's it takes up, or 0 if they differ.
Match = Callable[[int, int], int]


def align(
    sizes: tuple[int, int],
    match: Match,
    is_alike: Callable[[int, int], bool],
    is_incidental: Callable[[int], bool],
    reach: int,
) -> Iterator[tuple[int | None, range]]:
    """Each item of the first with its items of the second. None stands opposite one that only the second has.

    Where two differ, the repair that the most pairs after it bear out is taken: that they are a changed pair,
    that the first is missing, or that up to `reach` of the second are extra. Incidental items are passed over.
    """
    count, other_count = sizes

    def matching(i: int, j: int) -> range | None:
        for start in range(j, min(j + reach, other_count)):
            if taken := match(i, start):
                return range(start, start + taken)
            if not is_incidental(start):
                break
        return None

    def evidence(i: int, j: int) -> int:
        for run in range(_EVIDENCE):
            if i + run == count:
                return _EVIDENCE if all(map(is_incidental, range(j, min(j + reach, other_count)))) else run
            if (found := matching(i + run, j)) is None:
                return run
            j = found.stop
        return _EVIDENCE

    j = 0
    for i in range(count):
        found = matching(i, j)
        if found is None:
            window = range(j, min(j + reach, other_count))
            first = next((k for k in window if is_alike(i, k) or not is_incidental(k)), None)
            changed = [range(first, first + 1)] if first is not None and is_alike(i, first) else []
            later = next((range(k, k + taken) for k in window if (taken := match(i, k))), None)
            found = max(
                [*changed, range(j, j), *filter(None, [later])],
                key=lambda taken: (evidence(i + 1, taken.stop), taken is later and not changed),
            )
        yield from ((None, range(k, k + 1)) for k in range(j, found.start))
        yield i, found
        j = found.stop
    yield from ((None, range(k, k + 1)) for k in range(j, other_count))
