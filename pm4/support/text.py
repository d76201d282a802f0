"""Text as people save and paste it, and text that is safe to print."""

import re
from collections.abc import Sequence

DECIMAL_BELOW = 1 << 16
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Logs hold escapes and bells, Mesa's dumps have 0x1d, and a crash leaves long runs of zeros. Those do not count.
_NOT_TEXT = r"(?<!\0)\0{1,15}(?!\0)|[\x01-\x06\x0e-\x19\x1c\x1e\x1f\ufffd]"
_COLOUR = r"(?:\x1b|\^\[|#033|\\033|\\x1b|\u241b)\[[0-9;]*[mK]|\x1d[<>#$]?"
_LOG_PREFIX = r"""(?mx)\n(?:
      [ \t]{0,8}>[ ]?                                                 # mail quoting
    | (?:[A-Z][a-z]{2}[ ]+\d{1,2}[ ]|\d{4}-\d\d-\d\d[T ])\d\d:\d\d:\d\d\S*
      (?:[ ]\S+[ ](?:kernel|[\w./-]+\[\d+\]):)?[ ]?                      # journal, syslog
    | (?:<\d>)?\[[ ]*\d+\.\d+\](?:\[[ ]*[TC]\d+\])?
      (?:[ ]\S+[ ](?:kernel|[\w./-]+\[\d+\]):)?[ ]?                   # dmesg
    | \[[A-Z][a-z]{2}[ ][A-Z][a-z]{2}[ ]+\d+[ ][\d:]{8}[ ]\d{4}\][ ]? # dmesg -T
    | kern[ ]*:\w+[ ]*:[ ] | kernel:[ ](?!\d+\.\d+\.\d\S*$) | \[drm\][ ]
    | amdgpu[ ][0-9a-f]{4}:[0-9a-f:.]{7}:[ ] | amdgpu:[ ]
)++"""
_FENCE = r"(?m)^[ \t]*(?:```|~~~).*$"
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def decode(data: bytes) -> str | None:
    """The text in `data` with Unix line ends, or None if it is binary."""
    import chardet

    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    text = data.decode(encoding or "utf-8", "replace").strip("\0\x1a\ufeff")
    return None if _is_binary(text[: 1 << 16]) else text.replace("\r\n", "\n").replace("\r", "\n")


def _is_binary(sample: str) -> bool:
    """A damaged byte here and there leaves a file text. One character in ten does not."""
    return 10 * len(re.findall(_NOT_TEXT, sample)) >= len(sample.replace("\0", ""))


def without_colours(text: str) -> str:
    has_colours = "\x1d" in text or re.search(
        r"\[[0-9;]*+[mK]", text
    )  # A search that starts with one letter is far quicker.
    return re.sub(_COLOUR, "", text) if has_colours else text


def strip_log_noise(text: str) -> str:
    """Drop colour codes, log prefixes, mail quoting and Markdown fences. Line numbers stay the same."""
    text = re.sub(_LOG_PREFIX, "\n", f"\n{without_colours(text)}")[1:]
    return re.sub(_FENCE, "", text) if "```" in text or "~~~" in text else text


def with_plain_spaces(text: str) -> str:
    """Browsers and chat programs put other kinds of space in what is pasted."""
    return text if text.isascii() else re.sub(r"[^\S\n\t]", " ", re.sub("[\u200b\u2060\ufeff]", "", text))


def printable(text: str) -> str:
    """`text` with each character that could steer a terminal spelt out."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "sh")) else "s"
    return f"{count:,} {noun}{ending}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def by(numbers: Sequence[int | None]) -> str:
    """A size in several dimensions, such as `64 x 1 x 1`."""
    text = f"{numbers[0]} x {numbers[1]} x {numbers[2]}" if len(numbers) == 3 else " x ".join(map(str, numbers))
    return text.replace("None", "?")


def number_text(value: int) -> str:
    return str(value) if value < DECIMAL_BELOW else hex(value)
