"""What each field of a packet means, from glossary.txt."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path


@cache
def _entries() -> list[tuple[str, str]]:
    entries = []
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="ascii").splitlines():
        patterns, _, meaning = line.partition("#")[0].partition(": ")
        meaning = f"{meaning[2:]} (judged by its name)" if meaning.startswith("?") else meaning
        entries += [(each if "." in each else f"*.{each}", meaning) for each in patterns.split()]
    return entries


def meaning_of(packet: str, field: str) -> str:
    return next((meaning for pattern, meaning in _entries() if fnmatchcase(f"{packet}.{field}", pattern)), "")
