"""Rows that start with an offset or an index, as od, xxd, hexdump, gdb and printf give them."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from pm4.dumps.pasted.numbers import Numeral, Reading, numeral, readings
from pm4.support import limits
from pm4.support.errors import InputError, LimitError

_ROW = re.compile(
    r"""(?x)[ \t]*(?:=>[ ])?(?:
        [\w.]*\[[ ]*(?:0x)?(?P<index>[0-9a-fA-F]{1,16})[ ]*\][ \t]*[:=]?
      | (?:(?:dword|dw|DW)[ ]?|\+)?(?:0x)?(?P<marked>[0-9a-fA-F]{1,16})(?:[ ]<[^>]{0,200}>)?[ ]?[:=]
      | (?:0x)?(?P<bare>[0-9a-fA-F]{1,16})(?=\s|$)
    )(?P<body>.*)"""
)


class GapError(InputError):
    """Rows are missing, so no other reading may pass over their offsets."""


class Row(NamedTuple):
    """A line of a hex dump that starts with its offset."""

    line: int
    offset: str
    is_marked: bool  # Whether punctuation shows that the first number is no data.
    numerals: list[Numeral]
    follows_repeat: bool


def _numerals(body: str, is_marked: bool) -> list[Numeral] | None:
    """Without the column of characters, which may itself look like hex."""
    body = re.split(r"\s[|>]", f" {body}", maxsplit=1)[0].strip()
    first = body.split()[0] if body else ""
    if is_marked and not first.startswith("0x") and len(first) in (2, 4, 8):
        # xxd sets it off by two spaces, but so do some tools the middle of a row.
        hexadecimal = re.match(r"(?:[0-9a-fA-F]{2}(?:\s|$))+", body) if len(first) == 2 else None
        head, *tail = re.split(r"\s\s+(?=\S)", body, maxsplit=1)
        is_more = (
            tail and all(len(token) == len(first) and numeral(token) for token in tail[0].split()) and len(first) == 8
        )
        body = body if is_more else hexadecimal[0] if hexadecimal else head
    found = list(map(numeral, re.findall(r"[^\s,;]+", body)))
    kept = [number for number in takewhile(bool, found) if number]
    return kept if len(kept) == len(found) or (is_marked and kept and "," not in body) else None


def rows_of(text: str) -> list[Row]:
    rows: list[Row] = []
    repeats = False
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() == "*":
            repeats = True
        elif found := _ROW.fullmatch(line.rstrip()):
            numerals = _numerals(found["body"], not found["bare"])
            if numerals or (numerals is not None and rows and found["bare"]):
                rows.append(
                    Row(
                        number, found["index"] or found["marked"] or found["bare"], not found["bare"], numerals, repeats
                    )
                )
                repeats = False
    marked = [row for row in rows if row.is_marked]
    return marked if 2 * len(marked) > len(rows) else [row for row in rows if not row.is_marked]


def _first_gap(rows: list[Row], offsets: list[int], step: float) -> Row | None:
    """`step` is what the offset grows by for each numeral."""
    for (earlier, row), (start, end) in zip(pairwise(rows), pairwise(offsets), strict=True):
        size = step * len(earlier.numerals)
        is_padded_end = row is rows[-1] and not row.numerals and 0 < end - start <= size
        if (
            end - start != size
            and not is_padded_end
            and not (row.follows_repeat and size and end > start and (end - start) % step == 0)
        ):
            return row
    return None


def _expanded(rows: list[Row], offsets: list[int], step: float, name: str) -> list[Numeral]:
    if (offsets[-1] - offsets[0]) / step > limits.PASTED_NUMBERS:
        raise LimitError(f"{name} expands past the limit of {limits.PASTED_NUMBERS:,} numbers")
    numerals = []
    for row, (start, end) in zip(rows, pairwise(offsets), strict=False):
        count = -int((start - end) // step)
        numerals += (row.numerals * (count // max(len(row.numerals), 1) + 1))[:count]
    return numerals + rows[-1].numerals


def _scales(rows: list[Row]) -> Iterator[tuple[list[int], float]]:
    for radix in (16, 8, 10):
        try:
            offsets = [int(row.offset, radix) for row in rows]
        except ValueError:
            continue
        yield from ((offsets, step) for step in (4, 1, 2, 8, 1 / len(rows[0].numerals)))


def _are_line_numbers(rows: list[Row]) -> bool:
    return all(row.offset.isdecimal() for row in rows) and len({int(row.offset) - row.line for row in rows}) == 1


def readings_of(rows: list[Row], name: str) -> list[Reading]:
    """None at all if the first column does not count the others."""
    is_sure = rows[0].is_marked or (len(rows[0].offset) in (6, 7) and not rows[0].offset.strip("0"))
    if len(rows) == 1:
        return _readings(rows, rows[0].numerals, None) if is_sure else []
    gaps = []
    for offsets, step in _scales(rows):
        gap = _first_gap(rows, offsets, step)
        # Two or three rows of bare dwords may count up by chance.
        if gap is None and (
            is_sure or len(rows) > 3 or len(rows[0].offset) != len(rows[0].numerals[0].digits) or not offsets[0]
        ):
            is_counting_rows = step < 1
            numerals = (
                [numeral for row in rows for numeral in row.numerals]
                if is_counting_rows
                else _expanded(rows, offsets, step, name)
            )
            found = _readings(rows, numerals, int(step) if step > 1 else None)
            return [
                reading._replace(data=reading.data[: offsets[-1] - offsets[0]])
                if step > 1 and not rows[-1].numerals
                else reading
                for reading in found
            ]
        gaps += [gap] if gap else []
    if is_sure and gaps and not _are_line_numbers(rows):
        gap = max(gaps)
        raise GapError(
            f"{name}, line {gap.line}: offset {gap.offset} does not follow the row before; are rows missing?"
        )
    return []


def _readings(rows: list[Row], numerals: list[Numeral], size: int | None) -> list[Reading]:
    width = len(numerals[0].digits)
    is_octal = width in (3, 6, 11, 22) and len({len(numeral.digits) for numeral in numerals}) == 1
    found = list(readings(numerals, "octal" if is_octal else "hex", size))
    is_xxd = rows[0].is_marked and width <= 4 and not numerals[0].radix  # It keeps the bytes in the file's order.
    return sorted(found, key=lambda reading: reading.spelling != "bytes") if is_xxd else found
