"""Hex as people paste it: bare, as a C array, or from od, xxd and hexdump."""

import re
from typing import NamedTuple

from pm4.dumps.binary import read_binary
from pm4.stream.dump import Dump
from pm4.support import limits
from pm4.support.errors import InputError, LimitError

_COMMENT = re.compile(r"(?:#|//).*")
_WORD = re.compile(r"(?:0[xX])?([0-9a-fA-F]+)(?:[uU]?[lL]{0,2}|h)")
_OFFSET_ROW = re.compile(r"\s*(?:0x)?([0-9a-fA-F]{4,16})(?:(:)\s*|\s+|$)(.*)")
_CUT = re.compile(r"\[?\.\.\.\]?|…")


class _Row(NamedTuple):
    line: int
    offset: str
    data: bytes
    follows_repeat: bool


def read(text: str, name: str) -> Dump | None:
    """None if the text is not hex."""
    lines = text.split("\n")
    skipped: list[int] = []
    data = _with_offsets(lines, name)
    if data is None:
        data = _c_array(text, name) if "{" in text else None
    if data is None:
        data = _bare(lines, name, skipped)
    if not data:
        return None
    dump = read_binary(data, "hex")
    if skipped:
        dump.warn("skipped-text", f"from line {skipped[0]} on there is no more hex, and the text is left out")
    return dump


def _row_bytes(body: str, is_xxd: bool) -> bytes | None:
    """Groups of four digits are two bytes in file order for xxd, and one little-endian number elsewhere."""
    body = re.split(r"\s[|>]", f" {body}", maxsplit=1)[0].strip()
    groups = body.split()
    if is_xxd and groups:
        # xxd's column of characters may itself look like hex. It is one character for each byte.
        groups = re.split(r"\s\s+(?=\S)|\t(?!\w+(?:\t|$))", body)[0].split() if len(groups[0]) > 2 else groups
        width = len(groups[0].removeprefix("0x"))
        ends = (
            i for i, group in enumerate(groups) if not _WORD.fullmatch(group) or len(group.removeprefix("0x")) > width
        )
        groups = groups[: next(ends, len(groups))] if len(groups[0]) > 2 else _before_characters(body)
    digits = [group.removeprefix("0x") for group in groups]
    if any(len(group) not in (2, 4, 6, 8, 16) or not re.fullmatch(r"[0-9a-fA-F]+", group) for group in digits):
        return None
    in_file_order = is_xxd and digits and len(digits[0]) <= 4
    return b"".join(bytes.fromhex(group)[:: 1 if in_file_order else -1] for group in digits)


def _before_characters(body: str) -> list[str]:
    match = re.match(r"(?:[0-9a-fA-F]{2}(?:\s|$))+", body)
    return match[0].split() if match else []


def _with_offsets(lines: list[str], name: str) -> bytes | None:
    rows: list[_Row] = []
    has_colons, repeats = False, False
    for number, line in enumerate(lines, 1):
        if line.strip() == "*":
            repeats = True
        elif match := _OFFSET_ROW.fullmatch(line.rstrip()):
            data = _row_bytes(match[3], bool(match[2]))
            if data is not None and (data or rows):
                rows.append(_Row(number, match[1], data, repeats))
                has_colons, repeats = has_colons or bool(match[2]), False
    if not rows:
        return None
    scales = [(radix, unit) for unit in (1, 4) for radix in (16, 8, 10)]
    if len(rows) == 1:
        return rows[0].data if has_colons or rows[0].offset in ("000000", "0000000") else None
    for radix, unit in scales:
        try:
            offsets = [int(row.offset, radix) * unit for row in rows]
        except ValueError:
            continue
        step, size = offsets[1] - offsets[0], len(rows[0].data)
        is_even = step == size or (rows[1].follows_repeat and step > 0 and step % size == 0)
        if is_even and _first_gap(rows, offsets) is None:
            return _joined(rows, offsets, name)
    if has_colons or len(rows[0].offset) in (6, 7):
        gap = _first_gap(rows, [int(row.offset, 16) for row in rows]) or rows[1]
        raise InputError(
            f"{name}, line {gap.line}: offset {gap.offset} does not follow the row before; are rows missing?"
        )
    return None


def _first_gap(rows: list[_Row], offsets: list[int]) -> _Row | None:
    for earlier, row, start, end in zip(rows, rows[1:], offsets, offsets[1:], strict=False):
        size = len(earlier.data)
        is_padded_end = row is rows[-1] and not row.data and 0 < end - start <= size
        if end - start != size and not is_padded_end and not (row.follows_repeat and size and end > start):
            return row
    return None


def _joined(rows: list[_Row], offsets: list[int], name: str) -> bytes:
    if offsets[-1] - offsets[0] > limits.UNPACKED_BYTES:
        raise LimitError(f"{name} expands past the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB")
    parts = []
    for row, start, end in zip(rows, offsets, offsets[1:], strict=False):
        if row.data:
            parts.append((row.data * ((end - start) // len(row.data) + 1))[: end - start])
    return b"".join([*parts, rows[-1].data])


def _without_block_comments(text: str) -> str:
    head, *rest = text.split("/*")
    return head + "".join("\n" * part.partition("*/")[0].count("\n") + part.partition("*/")[2] for part in rest)


def _c_array(text: str, name: str) -> bytes | None:
    text = _COMMENT.sub("", _without_block_comments(text))
    head, _, body = text.partition("{")
    body = body.rpartition("}")[0] or body
    if "0x" not in body.lower() or '"' in body:
        return None
    values = []
    for number, line in enumerate(body.split("\n"), head.count("\n") + 1):
        for token in re.findall(r"[^\s,{}]+", line):
            match = re.fullmatch(r"(?:0[xX]([0-9a-fA-F]{1,8})|(\d{1,10}))[uUlL]{0,3}", token)
            value = match and (int(match[1], 16) if match[1] else int(match[2]))
            if value is None or value >> 32:
                raise InputError(f"{name}, line {number}: {token[:40]!r} is not a dword")
            values.append(value)
    width = 1 if max(values, default=0) <= 0xFF else 4
    return b"".join(value.to_bytes(width, "little") for value in values)


def _bare(lines: list[str], name: str, skipped: list[int]) -> bytes | None:
    words: list[str] = []
    stray: tuple[int, str] | None = None
    for number, line in enumerate(_without_block_comments("\n".join(lines)).split("\n"), 1):
        tokens = re.findall(r"[^\s,;\[\]'\"]+", _COMMENT.sub("", line))
        matches = [_WORD.fullmatch(token) for token in tokens]
        if all(matches):
            if tokens and stray:
                raise InputError(f"{name}, line {stray[0]}: {stray[1][:40]!r} is not a hex dword")
            words += [match[1] for match in matches if match]
            continue
        bad = next(token for token, match in zip(tokens, matches, strict=True) if not match)
        starts_like_data = matches[0] is not None and len(matches[0][1]) == 8
        if starts_like_data and not _CUT.fullmatch(bad):
            raise InputError(f"{name}, line {number}: {bad[:40]!r} is not a hex dword")
        if starts_like_data:
            words += [match[1] for match in matches[: tokens.index(bad)] if match]
        if any(len(word) >= 8 for word in words[:64]) or len(words) >= 8:
            stray = stray or (number, bad)
        else:
            words = []
    if stray:
        skipped.append(stray[0])
    lengths = {len(word) for word in words}
    if lengths == {2} and len(words) >= 4:
        return bytes.fromhex("".join(words))
    if max(lengths, default=0) > 8:
        if any(length % 2 for length in lengths) or len(words[0]) <= 8:
            raise InputError(f"{name}: {max(words, key=len)[:40]!r} is too long for a dword")
        return bytes.fromhex("".join(words))  # xxd -p
    return b"".join(int(word, 16).to_bytes(4, "little") for word in words) if 8 in lengths else None
