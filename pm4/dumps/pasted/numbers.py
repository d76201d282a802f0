"""The ways in which a list of numerals can stand for bytes, and which of them reads as packets."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pm4.dumps.binary import packet_share
from pm4.support.errors import InputError

SPELLINGS = ("hex", "decimal", "octal", "bytes")
_RADIXES = {"hex": 16, "decimal": 10, "octal": 8}
_NUMERAL = re.compile(
    r"(-?)(0[xX]|\$|0b(?=[01_]{9})|0o)?([0-9a-fA-F][0-9a-fA-F_']*?)_?(?:[uU]?[lL]{0,2}|h|[ui](?:8|16|32|64|size))"
)
_OWN_RADIX = {"0x": 16, "$": 16, "0b": 2, "0o": 8}
_CLEARLY = 0.5  # The share of packets by which one reading must beat the others.


class Numeral(NamedTuple):
    """One number as it was written."""

    digits: str
    radix: int | None  # If its own prefix gives it.
    is_negative: bool = False


def numeral(token: str) -> Numeral | None:
    found = _NUMERAL.fullmatch(token) if len(token) < 40 else re.fullmatch(r"()()([0-9a-fA-F]+)", token)
    if not found:
        return None
    radix = _OWN_RADIX.get((found[2] or "").lower(), 16 if token.endswith("h") else None)
    return Numeral(found[3].replace("_", "").replace("'", ""), radix, bool(found[1]))


class Reading(NamedTuple):
    """One way to read some pasted numbers, with the bytes that it gives."""

    spelling: str
    data: bytes
    size: int  # The bytes that each numeral stands for.


def _values(numerals: Sequence[Numeral], radix: int) -> list[int] | None:
    try:
        return [
            int(numeral.digits[:80], numeral.radix or radix) * (-1 if numeral.is_negative else 1)
            for numeral in numerals
        ]
    except ValueError:
        return None


def _size(numerals: Sequence[Numeral], values: Sequence[int], radix: int) -> int | None:
    """Numerals that are all padded to one width tell it by that, and others by their largest value."""
    widths = {len(numeral.digits) for numeral in numerals}
    by_width = {16: {2: 1, 4: 2, 8: 4, 16: 8}, 8: {3: 1, 6: 2, 11: 4, 22: 8}}.get(numerals[0].radix or radix, {})
    bits = max(max(values).bit_length(), (~min(min(values), -1)).bit_length() + 1)
    if len(widths) == 1 and (size := by_width.get(*widths)) and bits <= 8 * size and (size >= 4 or len(values) >= 4):
        return size
    if bits <= 8 and len(values) >= 4:
        return 1
    return next((size for size in (4, 8) if bits <= 8 * size), None)


def readings(numerals: Sequence[Numeral], usual: str = "hex", size: int | None = None) -> Iterator[Reading]:
    """Each that is possible, the likeliest first."""
    if max(len(numeral.digits) for numeral in numerals) <= 32:
        for spelling in dict.fromkeys([usual, *_RADIXES]):
            values = _values(numerals, _RADIXES[spelling])
            if (
                values
                and (each := size or _size(numerals, values, _RADIXES[spelling]))
                and max(map(abs, values)) >> 8 * each == 0
            ):
                yield Reading(
                    spelling, b"".join((value % (1 << 8 * each)).to_bytes(each, "little") for value in values), each
                )
    if not any(numeral.radix or numeral.is_negative or len(numeral.digits) % 2 for numeral in numerals):
        yield Reading(
            "bytes", bytes.fromhex("".join(numeral.digits for numeral in numerals)), len(numerals[0].digits) // 2
        )


def chosen(possible: Sequence[Reading], name: str, spelling: str | None, is_plain: bool) -> tuple[Reading, str | None]:
    """The reading, and what had to be assumed. With `is_plain`, the first stands unless another is clearly better."""
    if spelling:
        wanted = [reading for reading in possible if reading.spelling == spelling]
        if not wanted:
            raise InputError(f"{name}: the numbers cannot be read with --spelling {spelling}")
        return wanted[0], None
    distinct = list({reading.data: reading for reading in reversed(possible)}.values())
    distinct = sorted(distinct, key=possible.index)
    shares = [packet_share(reading.data) for reading in distinct] if len(distinct) > 1 else [1.0]
    best = distinct[shares.index(max(shares))]
    if len(distinct) == 1 or (is_plain and max(shares) - shares[0] < _CLEARLY):
        return distinct[0], None
    if sorted(shares)[-1] - sorted(shares)[-2] >= _CLEARLY:
        return best, f"the numbers are taken as {best.spelling}, since so they read as packets; --spelling sets it"
    choices = " or ".join(reading.spelling for reading in distinct)
    raise InputError(
        f"{name}: the numbers could be {choices}, and the packets do not tell which; say it with --spelling"
    )
