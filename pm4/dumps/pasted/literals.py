"""Arrays as C, Python, Rust and their like spell them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pm4.dumps.pasted.numbers import Numeral, numeral
from pm4.support.errors import InputError

_OPENING = re.compile(
    r"[\[{(][\s\[{(]*['\"]?-?(?:[\d$]\w*|[0-9a-fA-F]{8})['\"]?\s*[,\n]"  # Its first number.
    r"|(?<==)\s*[\[{]\s*\d\w*\s*[\]}]|\[(?=\w{8,}(?: +\w+)+\s)"
)
_TOKEN = re.compile(r"[\[\]{}()]|[^\s,;\[\]{}()'\"]+")


class Literal(NamedTuple):
    """An array of numbers in source code."""

    numerals: list[Numeral]
    start: int
    end: int


def literals(text: str, name: str) -> Iterator[Literal]:
    """`text` has no comments. One that is cut short ends with the text."""
    at = 0
    while opening := _OPENING.search(text, at):
        numerals: list[Numeral] = []
        depth, at = 0, len(text)
        for token in _TOKEN.finditer(text, opening.start()):
            if token[0] in "[{(":
                depth += 1
            elif token[0] in "]})":
                depth -= 1
            elif found := numeral(token[0]):
                numerals.append(found)
            elif re.match(r"dtype|np\.|numpy\.|\.\.\.$", token[0]) or (len(numerals) < 2 and not token[0].isupper()):
                depth = 0  # The array is over, or this was prose.
                numerals = numerals if len(numerals) > 1 else []
            else:
                raise InputError(
                    f"{name}, line {text.count(chr(10), 0, token.start()) + 1}: {token[0][:40]!r} is not a dword"
                )
            if depth == 0:
                at = token.end()
                break
        if len(numerals) > 3 or any(len(numeral.digits) > 7 for numeral in numerals):
            yield Literal(numerals, opening.start(), at)


def byte_string(text: str) -> bytes | None:
    """Python's repr of bytes."""
    found = re.search(r"""\bb(['"])((?:(?!\1)[ -\[\]-~]|\\x[0-9a-f]{2}|\\[\\'"nrt])++)\1""", text)
    return found[2].encode().decode("unicode_escape").encode("latin-1") if found and "\\x" in found[2] else None
