"""What all text output shares: colour, tables, headings and findings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pm4.hardware.gpus import Gpu
from pm4.support.findings import Finding
from pm4.support.text import printable

_CODES = {"bold": 1, "dim": 2, "error": 31, "good": 32, "warning": 33, "note": 34, "register": 36}


class Part(NamedTuple):
    """A sentence with its table, for the terminal and the page alike."""

    text: str
    heads: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()


class Paint:
    """Wraps text in a colour, or leaves it alone. Either way a file's control characters are spelt out."""

    def __init__(self, is_on: bool = False) -> None:
        self.is_on = is_on

    def __call__(self, role: str, text: str) -> str:
        text = printable(text)
        return f"\x1b[{_CODES[role]}m{text}\x1b[0m" if self.is_on and text else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(paint: Paint, heads: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Columns of whole numbers are set to the right."""
    listed = list(rows)
    is_number = [all(isinstance(row[i], int) for row in listed) for i in range(len(heads))]
    cells = [
        list(heads),
        *([f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row] for row in listed),
    ]
    widths = [min(max(_width(row[i]) for row in cells), 64) for i in range(len(heads))]
    for row in cells:
        gaps = [" " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + text if right else text + gap for text, gap, right in zip(row, gaps, is_number, strict=True)
        ).rstrip()
        yield f"{indent}{paint('dim', line) if row is cells[0] else line}\n"


def preface(paint: Paint, gpu: Gpu, about: str, assumptions: Iterable[str]) -> Iterator[str]:
    yield paint("dim", f"# {gpu}, {about}") + "\n"
    yield from (paint("dim", f"# {assumption}") + "\n" for assumption in assumptions)


def finding_line(paint: Paint, finding: Finding, indent: str = "") -> str:
    offset = "" if finding.offset is None else f"+{finding.offset}"
    places = [str(finding.command or ""), f"{finding.buffer}{offset}" if finding.buffer else ""]
    where = " at ".join(filter(None, places))
    text = printable(f"{where}: {finding.message}" if where else finding.message)
    return f"{indent}{paint(finding.severity, finding.severity)}: {text} {paint('dim', f'[{finding.code}]')}\n"
