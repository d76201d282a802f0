"""What each field of a packet means, from an engine's glossary.txt."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path


@cache
def _entries(package: str) -> list[tuple[str, str]]:
    entries = []
    for line in (Path(__file__).parent / package / "glossary.txt").read_text(encoding="ascii").splitlines():
        patterns, _, meaning = line.partition("#")[0].partition(": ")
        meaning = f"{meaning[2:]} (judged by its name)" if meaning.startswith("?") else meaning
        entries += [(pattern if "." in pattern else f"*.{pattern}", meaning) for pattern in patterns.split()]
    return entries


def meaning_of(package: str, packet: str, field: str) -> str:
    return next((meaning for pattern, meaning in _entries(package) if fnmatchcase(f"{packet}.{field}", pattern)), "")
