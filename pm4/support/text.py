"""Text as people save and paste it, and text that is safe to print."""

import codecs
import re

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_BINARY = r"[\x00-\x06\x0e-\x19\x1c\x1e\x1f]"
_COLOUR = r"(?:\x1b|\^\[|#033|\\033|\\x1b|\u241b)\[[0-9;]*[mK]|\x1d[<>#$]?"
_LOG_PREFIX = r"""(?mx)^(?:
      [ \t]{0,8}>[ ]?                                                 # mail quoting
    | (?:[A-Z][a-z]{2}[ ]+\d{1,2}[ ]|\d{4}-\d\d-\d\d[T ])\d\d:\d\d:\d\d\S*
      (?:[ ]\S+[ ][\w./-]+(?:\[\d+\])?:)?[ ]?                         # journal, syslog
    | (?:<\d>)?\[[ ]*\d+\.\d+\](?:\[[ ]*[TC]\d+\])?
      (?:[ ]\S+[ ](?:kernel|[\w./-]+\[\d+\]):)?[ ]?                   # dmesg
    | \[[A-Z][a-z]{2}[ ][A-Z][a-z]{2}[ ]+\d+[ ][\d:]{8}[ ]\d{4}\][ ]? # dmesg -T
    | kern[ ]*:\w+[ ]*:[ ] | kernel:[ ] | \[drm\][ ]
    | amdgpu[ ][0-9a-f]{4}:[0-9a-f:.]{7}:[ ] | amdgpu:[ ]
)++"""
_FENCE = r"(?m)^[ \t]*(?:```|~~~).*$"
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def decode(data: bytes) -> str | None:
    """The text in `data` with Unix line ends, or None if it is binary."""
    encoding = _encoding(data)
    sample = data[:4096].decode(encoding, "replace").rstrip("\0")
    odd = len(re.findall(_BINARY, sample))
    if not sample or odd * 50 > len(sample) or sample.count("\ufffd") * 8 > len(sample):
        return None
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8-sig" else encoding, "replace")
    return text.rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:64]
    for encoding, letters, gaps in (("utf-16-le", head[::2], head[1::2]), ("utf-16-be", head[1::2], head[::2])):
        if len(head) >= 16 and sum(map(bool, gaps)) * 4 <= len(gaps) and all(letters):
            readable = sum(32 <= letter < 127 or letter in b"\t\r\n\x1b" for letter in letters)
            if readable * 4 >= len(letters) * 3:
                return encoding
    return "utf-8-sig"


def strip_log_noise(text: str) -> str:
    """Drop colour codes, log prefixes, mail quoting and Markdown fences. Line numbers stay the same."""
    text = re.sub(_LOG_PREFIX, "", re.sub(_COLOUR, "", text))
    return re.sub(_FENCE, "", text) if "```" in text or "~~~" in text else text


def printable(text: str) -> str:
    """`text` with each character that could steer a terminal spelt out."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "sh")) else "s"
    return f"{count:,} {noun}{ending}"


def by(numbers: tuple[int | None, ...]) -> str:
    """A size in several dimensions, such as `64 x 1 x 1`."""
    text = f"{numbers[0]} x {numbers[1]} x {numbers[2]}" if len(numbers) == 3 else " x ".join(map(str, numbers))
    return text.replace("None", "?")
