"""Finding what a CI service, a container, a pager or a diff has put before each line, from the formats' own rows."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import islice

# How lines start that only one of the formats has.
_ANCHORS = re.compile(
    r"""(?x)
      \b[0-9a-f]{8}[ ]+[A-Z][A-Z_0-9]+(?:(?:\(.*\))?:|[ ]<-) | Trace[ ]ID:                     # Mesa
    | \*{4}[ ]AMDGPU | Ring[ ](?:buffer[ ]information|timed[ ]out[ ]details|contents)
    | ring[ ]name: | Rptr:[ ]0x | IB[ ]\#\d
    | (?<![\w.\[])(?:reg|mm)[A-Z]\w+[ \t]+0x                                                   # devcoredumps
    | (?<!\w)\[\w{1,10}@\w+[ ]*\+ | Decoding[ ]IB[ ]at | \bIB\[\d+@ | \b\w+\.[\w.]+\.ring\[    # umr
    | \b\w+\.\w+\.(?:reg|mm)\w+[ ]=[=>] | \bse\d+\.s[ha]\d | (?<=[ ]{4})pgm\[ | Main[ ]Registers: | SE[ ]S[HA][ ]
    | Node[ ]\d+,[ ]gpu_id | Runlist[ ]dump: | \{"kind": | VA=0[0-9a-f]{15}-(?=\w+,[ ]handle) | Memory-mapped
    """
)
_SAMPLES, _LONGEST_PREFIX, _MAX_SHAPES = 200, 300, 8
_MONTHS_AND_DAYS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun"


def _shape(prefix: str) -> str:
    """A pattern for the prefix, in which numbers, dates and padding may vary."""
    parts = re.findall(rf"\d+|\b(?:{_MONTHS_AND_DAYS})\b|\S", prefix)
    patterns = (r"\d++" if part.isdigit() else r"[A-Z][a-z]{2}" if len(part) > 1 else re.escape(part) for part in parts)
    return "".join(rf"[ \t]*+{pattern}" for pattern in patterns) + r"(?!\w)" * prefix.rstrip()[-1:].isalnum()


def _without(text: str, prefixes: list[str]) -> str:
    shapes = Counter(map(_shape, prefixes))
    if shapes[""] * 2 > len(prefixes) or not prefixes:
        return text
    usual = sorted((shape for shape, _ in shapes.most_common(_MAX_SHAPES) if shape), key=len, reverse=True)
    return re.sub(rf"(?m)^(?:{'|'.join(usual)})[ ]?", "", text)


def _sampled_lines(text: str) -> Iterator[str]:
    """The first lines, and some from all over the rest."""
    yield from islice((match[0] for match in re.finditer(r"[^\n]+", text)), 10 * _SAMPLES)
    for at in range(0, len(text), len(text) // _SAMPLES + 1) if text.count("\n") > 10 * _SAMPLES else ():
        yield text[at : at + 2000].partition("\n")[2].partition("\n")[0]


def without_prefix(text: str) -> str:
    """Line numbers stay the same."""
    found = (_ANCHORS.search(line[: 2 * _LONGEST_PREFIX]) for line in _sampled_lines(text))
    prefixes = [match.string[: match.start()] for match in found if match and match.start() <= _LONGEST_PREFIX]
    return _without(text, prefixes)


def without_shared_starts(text: str) -> Iterator[str]:
    """Bare numbers have no rows to go by, so this leaves out ever more of the start that the lines share."""
    lines = [line[:_LONGEST_PREFIX] for line in _sampled_lines(text) if line.strip()]
    model = lines[len(lines) // 2] if len(lines) > 1 else ""
    shapes = []
    for token in re.finditer(r"\w+|\S", model):
        shape = _shape(model[: token.end()])
        is_data = re.fullmatch(r"0[xX]\w+|[0-9a-fA-F]{8,}", token[0]) and not model[: token.start()].endswith(".")
        if (is_data and not all(token[0] in line for line in lines)) or 10 * sum(
            bool(re.match(shape, line)) for line in lines
        ) < 7 * len(lines):
            break
        shapes += [shape] if not is_data else []
    yield from (textwrap.dedent(re.sub(rf"(?m)^{shape}", "", text)) for shape in shapes[-_MAX_SHAPES:])
