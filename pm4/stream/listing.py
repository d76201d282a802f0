"""The listing that `decode --asm` prints: a line for each packet, which assembles to the same bytes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter

from pm4.hardware.fields import Field, Style, Value
from pm4.hardware.registers import Register
from pm4.packets.formatters import FormatterCompiler, PacketFormatter
from pm4.packets.language.cells import Cell, Role
from pm4.packets.layout import Layout
from pm4.stream.assembler import VERSION, assemble_packet
from pm4.stream.dump import DumpBuffer
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.errors import Error
from pm4.support.findings import Finding
from pm4.support.text import number_text, printable

_WIDTH = 100
_INDENT = "    "
_GAP = "\0"  # Stands for a space at which the line may be broken.
_target_of = attrgetter("target")


def listing(stream: Stream) -> Iterator[str | Finding]:
    """The lines of the listing. Each finding is also passed on as it is, after its comment."""
    dump = stream.dump
    yield f".version {VERSION}\n.gpu {stream.gpu.name}\n"
    yield from (f"# {assumption}\n" for assumption in stream.assumptions)
    yield from _commented(dump.findings)
    if dump.byte_swapped:
        yield ".byteswap\n"
    statements, target = PacketFormatter(_statement_formatter), None
    for buffer in dump.buffers:
        yield _heading(buffer)
        framed = stream.framed(buffer)
        for event in framed.read(0, len(framed)):
            if not isinstance(event, Run):
                yield from _commented([event])
                continue
            texts, start = statements.of_all(event.layouts, event.datas), 0
            for reader, same in groupby(map(_target_of, event.layouts)):
                if reader != target:
                    target = reader
                    yield f".queue {target.queue}\n"
                yield _with_repeats(texts[start : (start := start + len(list(same)))])
    if dump.odd_bytes:
        yield f".byte {' '.join(f'{byte:#04x}' for byte in dump.odd_bytes)}\n"


def _commented(findings: list[Finding]) -> Iterator[str | Finding]:
    for finding in findings:
        yield f"# {finding.severity}: {printable(finding.message)}\n"
        yield finding


def _heading(buffer: DumpBuffer) -> str:
    name = "".join(letter if letter.isalnum() or letter in "._" else "_" for letter in buffer.name)
    heading = f"\n.buffer {name}\n"
    if (ring := buffer.ring) and ring.rptr is not None and ring.wptr is not None:
        driver_wptr = ring.wptr if ring.driver_wptr is None else ring.driver_wptr
        first = buffer.first if buffer.size == ring.size else 0
        heading += f".ring rptr={ring.rptr} wptr={ring.wptr} driver_wptr={driver_wptr} first={first}\n"
    return heading


def _with_repeats(texts: list[str]) -> str:
    counted = ((text, len(list(same))) for text, same in groupby(texts))
    return "".join([f"{text} * {n}\n" if n > 1 and "\n" not in text else f"{text}\n" * n for text, n in counted])


def _statement_formatter(layout: Layout) -> Callable[[bytes], str]:
    """By name if that is seen to give the same bytes again, else as raw dwords.

    Seeing it once is enough for a valid packet, since each of its bits is in one field or is the layout's own.
    """
    names = [field.name for cell in layout.cells for field in cell.shown_fields]
    is_regular, has_passed = len(set(names)) == len(names) and not layout.problems, False
    items, must_be_zero = _items_formatter(layout), layout.must_be_zero

    def statement(data: bytes) -> str:
        nonlocal has_passed
        text = _wrapped(items(data))
        is_valid = not (must_be_zero and int.from_bytes(data, "little") & must_be_zero)
        if has_passed and is_valid:
            return text
        with suppress(Error):
            if assemble_packet(text, layout.target) == data:
                has_passed = has_passed or (is_regular and is_valid)
                return text
        words = [f"{dword:#010x}" for dword in dwords.unpack(data)]
        if len(set(words)) == 1 and len(words) > 1:
            return f"# {layout.name}\n.dword {words[0]} * {len(words)}"
        rows = (f".dword {' '.join(words[i : i + 8])}" for i in range(0, len(words), 8))
        return "\n".join([f"# {layout.name}", *rows])

    return statement


def _value(field: Field, word: int) -> Value:
    """A name that several values share would not say which."""
    value = field.read(word)
    return value if field.place(value) == word & field.mask else field.number(word)


def _assignment(cell: Cell, field: Field, word: int) -> str:
    if not word & field.mask and (field.quiet or len(cell.fields) > 1):
        return ""
    value = _value(field, word)
    text = value if isinstance(value, str) else number_text(value) if field.style is Style.NUMBER else hex(value)
    return f"{_GAP}{field.name}={text}"


def _list(name: str, data: bytes) -> str:
    return f"{_GAP}{name}=[{_GAP.join(map(hex, dwords.unpack(data)))}]" if data else ""


@lru_cache(maxsize=4096)
def _register_formatter(register: Register) -> Callable[[int], str]:
    formatter = FormatterCompiler()
    formatter.fields(
        "w", register.fields, lambda field, w: f" {field.name}={_value(field, w)}" if w & field.mask else "", 1 << 32
    )
    fields, unnamed = formatter.of_word(), register.unnamed_bits(dwords.DWORD_MASK)
    return lambda word: f"{{{fields(word)[1:]}}}" if word and not word & unnamed else hex(word)


def _items_formatter(layout: Layout) -> Callable[[bytes], str]:
    formatter = FormatterCompiler()
    formatter.text(layout.name)
    for i, cell in enumerate(layout.cells if layout.schema else ()):
        if cell.role is Role.DATA:
            formatter.call(partial(_list, cell.name), f"w{i}")
        formatter.fields(f"w{i}", cell.shown_fields, partial(_assignment, cell))
        if cell.reserved:
            start = formatter.constant(f"{_GAP}reserved_{layout.positions[i]}=")
            formatter.add(f"({start} + hex(v) if (v := w{i} & {cell.reserved}) else '')")
    for i, register in layout.registers if layout.schema else ():
        formatter.text(f"{_GAP}{register.name}=")
        formatter.call(_register_formatter(register) if len(register.fields) > 1 else hex, f"w{i}")
    return formatter.of_packet(layout)


def _wrapped(text: str) -> str:
    """The first item stays beside the name, however long it is."""
    lines, start, room, first = [], 0, _WIDTH, text.find(_GAP) + 1
    while len(text) - start > room:
        end = text.rfind(_GAP, max(start, first), start + room + 1)
        if end < 0 and (end := text.find(_GAP, max(start, first))) < 0:
            break
        lines.append(text[start:end])
        start, room = end + 1, _WIDTH - len(_INDENT)
    return (f"\n{_INDENT}".join([*lines, text[start:]]) if lines else text).replace(_GAP, " ")
