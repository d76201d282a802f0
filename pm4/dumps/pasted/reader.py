"""Trying each way in which pasted text can hold dwords."""

import re
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from pm4.dumps import pal
from pm4.dumps.binary import packet_share, read_binary
from pm4.dumps.pasted import offset_rows
from pm4.dumps.pasted.literals import byte_string, literals
from pm4.dumps.pasted.numbers import Numeral, Reading, chosen, numeral, readings
from pm4.dumps.prefixes import without_shared_starts
from pm4.dumps.unread import account_for
from pm4.stream.dump import Dump, joined
from pm4.support.errors import InputError, LimitError

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|(?:#|//)[^\n]*", re.DOTALL)
_CUT = re.compile(r"\.\.\.|…")
_NARROWEST_TERMINAL = 40
_NOISE = 0.02  # Shares of packets that differ by less count as equal.


def _unwrapped(text: str) -> str:
    """With the lines joined that a terminal has broken at its width."""
    lines = text.split("\n")
    width = max(map(len, lines))
    if width < _NARROWEST_TERMINAL:
        return text
    return "".join(line if len(line) == width else f"{line}\n" for line in lines)


def _is_wrapped(text: str) -> bool:
    """Whether joining mends numbers that were split: they get one width, or their commas back."""
    joined_text = _unwrapped(text)
    widths = [set(map(len, re.findall(r"\b(?:0x)?[0-9a-fA-F]+\b", version))) for version in (text, joined_text)]
    has_lost_commas = "," in text and re.search(r"\w\n\w", text) and not re.search(r"\w\n\w", joined_text)
    return bool(has_lost_commas) or (0 < len(widths[1]) < len(widths[0]) and max(widths[1]) <= max(widths[0]))


class _Pasted:
    """Tries the layouts in which people paste dwords."""

    def __init__(self, text: str, name: str, spelling: str | None) -> None:
        self._text, self._name, self._spelling = text, name, spelling
        self.left_out = 0  # The digits on lines that the last reading did not take.
        self._plain = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)

    def _dump(self, possible: list[Reading], is_plain: bool) -> Dump:
        if not possible:
            raise InputError(
                f"{self._name}: the numbers are too long for dwords or pairs of them, and are no whole bytes"
            )
        reading, assumed = chosen(possible, self._name, self._spelling, is_plain)
        dump = pal.read(reading.data) if pal.recognises(reading.data) else read_binary(reading.data, "hex")
        if assumed:
            dump.note("assumed", assumed)
        return dump

    def _account(self, dump: Dump, taken: set[int]) -> Dump:
        rest = ("" if number in taken else line for number, line in enumerate(self._plain.split("\n"), 1))
        text = "\n".join(rest)
        self.left_out = len(re.findall(r"\d", text))
        account_for(dump, text, "$")
        return dump

    def with_offsets(self) -> Dump | None:
        rows = offset_rows.rows_of(self._text)
        possible = offset_rows.readings_of(rows, self._name) if rows and rows[0].numerals else []
        if not possible:
            return None
        is_padded = len({len(numeral.digits) for row in rows[:-1] for numeral in row.numerals}) <= 1
        return self._account(self._dump(possible, is_padded), {row.line for row in rows})

    def as_arrays(self) -> Dump | None:
        if data := byte_string(self._text):
            return read_binary(data, "hex")
        found = list(literals(self._plain, self._name))
        if not found:
            return None
        dumps, taken = [], set[int]()
        for reading in found:
            is_hex = all(len(number.digits) == 8 and not number.radix for number in reading.numerals)
            dumps.append(self._dump(list(readings(reading.numerals, "hex" if is_hex else "decimal")), True))
            taken.update(
                range(self._plain.count("\n", 0, reading.start) + 1, self._plain.count("\n", 0, reading.end) + 2)
            )
        return self._account(joined(dumps), taken)

    def bare(self, with_labels: bool) -> Dump | None:
        """A label, such as `IB:`, may stand before a line's numbers."""
        numerals: list[Numeral] = []
        taken: set[int] = set()
        stray: tuple[int, str] | None = None
        for number, line in enumerate(self._plain.split("\n"), 1):
            line = re.split(r"[:=](?!.*[:=])", line)[-1] if with_labels else line
            line, *cut = _CUT.split(line, maxsplit=1)
            tokens = re.findall(r"[^\s,;\[\]'\"]+", line)
            found = [number for number in map(numeral, tokens) if number]
            if len(found) == len(tokens):
                if tokens and stray:
                    raise InputError(f"{self._name}, line {stray[0]}: {stray[1][:40]!r} is not a hex dword")
                numerals += found
                taken.add(number)
                if not cut:
                    continue
            bad = next((token for token in tokens if not numeral(token)), "...")
            if not cut and (first := numeral(tokens[0])) and len(first.digits) == 8:
                raise InputError(f"{self._name}, line {number}: {bad[:40]!r} is not a hex dword")
            if any(len(numeral.digits) >= 8 for numeral in numerals[:64]) or len(numerals) >= 8:
                stray = stray or (number, bad)
            else:
                numerals, taken = [], set()
        widths = {len(numeral.digits) for numeral in numerals}
        if not (
            max(widths, default=0) >= 8
            or (
                len(numerals) >= 4
                and (
                    (widths <= {1, 2, 3} and self._spelling)
                    or widths == {2}
                    or all(numeral.radix for numeral in numerals)
                )
            )
        ):
            return None
        is_plain = (
            (widths <= set(range(9)) and 8 in widths)
            or (len(widths) == 1 and widths != {16})
            or any(numeral.radix for numeral in numerals)
        )
        # Where most numbers say that they are hex, the short ones that do not say so are decimal.
        bare = [numeral for numeral in numerals if not numeral.radix]
        is_mixed = 2 * len(bare) < len(numerals) and all(len(number.digits) != 8 for number in bare)
        dump = self._dump(list(readings(numerals, "decimal" if is_mixed else "hex")), is_plain)
        if stray:
            dump.warn("skipped-text", f"from line {stray[0]} on there is no more hex, and the text is left out")
        return self._account(dump, taken)


def _attempts(text: str, name: str, spelling: str | None) -> Iterator[tuple[_Pasted, Callable[[], Dump | None]]]:
    """A terminal may have wrapped the lines before they got their prefix, or after."""
    text = textwrap.dedent(text)
    whole = _unwrapped(text) if _is_wrapped(text) else text
    for form in chain([whole], without_shared_starts(whole), without_shared_starts(text) if whole != text else ()):
        pasted = _Pasted(_unwrapped(form) if _is_wrapped(form) else form, name, spelling)
        for attempt in (pasted.with_offsets, pasted.as_arrays, partial(pasted.bare, False), partial(pasted.bare, True)):
            yield pasted, attempt


def read(text: str, name: str, spelling: str | None = None) -> Dump | None:
    """The reading that is most like packets, and then leaves out the least. None if there are no such numbers."""
    found: list[tuple[float, int, Dump]] = []
    errors: list[InputError] = []
    for pasted, attempt in _attempts(text, name, spelling):
        try:
            dump = attempt()
        except (LimitError, offset_rows.GapError):
            raise
        except InputError as error:
            errors.append(error)
            continue
        if dump:
            found.append(
                (min((packet_share(buffer.data) for buffer in dump.buffers), default=0), -pasted.left_out, dump)
            )
            if found[-1][:2] == (1, 0):
                return dump
    most = max((share for share, *_ in found), default=0)
    best = max(
        (score for score in found if score[0] > most - _NOISE), key=lambda score: (score[1], score[0]), default=None
    )
    if errors and (best is None or (best[1] < 0 and best[0] < 1 - _NOISE)):
        raise errors[0]
    return best and best[2]
