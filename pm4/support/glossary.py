"""The terms that pm4's output and manual use. `lookup`, the page and docs/glossary.md all show these."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Term(NamedTuple):
    """An entry of the glossary."""

    term: str
    meaning: str


@cache
def _entries() -> list[tuple[list[str], str]]:
    """Each line has a term, any other names for it, and after a colon its meaning."""
    lines = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
    return [(names.split(", "), meaning) for names, _, meaning in (line.partition(": ") for line in lines)]


def terms() -> list[Term]:
    return sorted(
        (Term(", ".join(names), meaning) for names, meaning in _entries()), key=lambda entry: entry.term.lower()
    )


def find(word: str) -> Term | None:
    """Case, hyphens and a plural's ending do not count."""

    def plain(name: str) -> str:
        return re.sub(r"[-_ ]", "", name.lower()).removesuffix("s")

    return next((Term(names[0], meaning) for names, meaning in _entries() if plain(word) in map(plain, names)), None)
