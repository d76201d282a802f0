"""One packet as text: each dword in the margin, and its reading beside it."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from operator import call
from typing import Any

from pm4.execution.operations import OPERATIONS, phrase_of
from pm4.hardware.fields import Field, Style
from pm4.hardware.registers import Register, registers_of
from pm4.packets.language.cells import Cell, Role
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.render.style import Paint, number_text
from pm4.stream.packet_runs import Run
from pm4.support import dwords
from pm4.support.memo import Memo

MARGIN = " " * 8
_CELL_TEXTS = 512  # For each cell with fields; such a dword rarely takes more values than that.


def field_text(field: Field, word: int, layout: Layout | None = None) -> str:
    value = field.read(word)
    if isinstance(value, str):
        return value
    if field.style is Style.REGISTER and layout:
        register = registers_of(layout.target.gpu).at(field.base + 4 * value)
        return f"{value:#x} ({register.name})" if register.is_known else hex(value)
    return number_text(value) if field.style is Style.NUMBER else hex(value)


def has_parts(register: Register) -> bool:
    """Whether its fields say more than its value does."""
    return len(register.fields) > 1 or any(field.names or field.low for field in register.fields)


def reads_as_hex(register: Register) -> bool:
    """An address or a set of fields, as opposed to what may be a count."""
    return register.name.endswith(("_LO", "_HI")) or any(
        part in register.name for part in ("BASE", "ADDR", "_LO_", "RSRC", "MASK")
    )


def register_fields(register: Register, value: int, all_fields: bool = False) -> str:
    shown = register.fields if has_parts(register) else ()
    return " ".join([f"{field.name}={field_text(field, value)}" for field in shown if all_fields or value & field.mask])


def cell_reading(cell: Cell, layout: Layout, all_fields: bool, word: int) -> str:
    """A zero is hidden if it shares its dword, unless it has a name."""
    is_alone = len(cell.fields) == 1
    parts = [
        f"{field.name}={field_text(field, word, layout)}"
        for field in cell.shown_fields
        if all_fields
        or word & field.mask
        or (not field.quiet and (is_alone or (0 in field.names and field.name.endswith(("_sel", "function")))))
    ]
    return " ".join([*parts, f"reserved={word & cell.reserved:#x}"] if word & cell.reserved else parts)


def one_line(packet: Packet) -> str:
    """The packet without its dwords, for lists."""
    layout = packet.layout
    parts = [packet.name]
    for cell, word in zip(layout.cells, layout.unpack(packet.data), strict=True):
        if cell.register:
            parts.append(f"{cell.register.name}={hex(word) if reads_as_hex(cell.register) else number_text(word)}")
        elif cell.role is Role.DATA:
            parts.append(f"({cell.dwords} dwords)" if cell.dwords > 2 else " ".join(map(hex, dwords.unpack(word))))
        else:
            parts.append(cell_reading(cell, layout, False, word))
    return " ".join(filter(None, parts))


def format_run(template: str, run: Run, bodies: Memo[tuple[Layout, bytes], str]) -> str:
    """`template` takes a packet's offset and its body. One `%` for all packets is twice as quick as one for each."""
    values: list[object] = [None] * (2 * len(run.offsets))
    values[::2] = run.offsets
    values[1::2] = map(bodies.__getitem__, zip(run.layouts, run.datas, strict=True))
    return template * len(run.offsets) % tuple(values)


class PacketText:
    """`texts[layout, data]` is all of a packet's text that follows its offset."""

    def __init__(self, paint: Paint, all_fields: bool = False) -> None:
        self._paint = paint
        self._all_fields = all_fields
        self._formats: Memo[Layout, list[Callable[[Any], str]]] = Memo(self._format, 2048)
        self._registers: Memo[Register, Callable[[int], str]] = Memo(self._register, 2048)
        self.texts: Memo[tuple[Layout, bytes], str] = Memo(self._text)

    def of(self, packet: Packet) -> str:
        return f"{packet.offset:6}{self.texts[packet.layout, packet.data]}"

    def _text(self, key: tuple[Layout, bytes]) -> str:
        layout, data = key
        text = "".join(map(call, self._formats[layout], layout.unpack(data)))
        if layout.name in OPERATIONS and (phrase := phrase_of(Packet(data, layout))):
            return f"{text}{MARGIN}{self._paint('good', f'= {phrase}')}\n"
        return text

    def _format(self, layout: Layout) -> list[Callable[[Any], str]]:
        name = self._paint("bold" if layout.schema or layout.name.startswith("TYPE") else "error", layout.name)
        formats: list[Callable[[Any], str]] = []
        for cell in layout.cells:
            lead, title = (MARGIN, " ") if formats else ("  ", name)
            if cell.register:
                formats.append(self._registers[cell.register])
            elif cell.role is Role.DATA:
                formats.append(partial(_data, lead, f"  {cell.name}" if formats else name))
            elif formats and (field := cell.lone_number):
                formats.append(_number_format(field, cell.dwords, partial(self._fields, cell, layout, lead, title)))
            else:
                formats.append(Memo(partial(self._fields, cell, layout, lead, title), _CELL_TEXTS).__getitem__)
        return formats

    def _fields(self, cell: Cell, layout: Layout, lead: str, title: str, word: int) -> str:
        line = f"{lead}{word & 0xFFFF_FFFF:08x}  {title} {cell_reading(cell, layout, self._all_fields, word)}".rstrip()
        return f"{line}\n" if cell.dwords == 1 else f"{line}\n{MARGIN}{word >> 32:08x}\n"

    def _register(self, register: Register) -> Callable[[int], str]:
        middle = f"    {self._paint('register', register.name)} = "
        if not has_parts(register):
            decimal_below = 1 if reads_as_hex(register) else 1 << 16
            # Going through bytes takes half the time of the format `08x`, and this is the hottest line.
            return lambda word: (
                f"{MARGIN}{word.to_bytes(4).hex()}{middle}{word if word < decimal_below else hex(word)}\n"
            )

        def text(word: int) -> str:
            return (
                f"{MARGIN}{word:08x}{middle}{register_fields(register, word, self._all_fields) or number_text(word)}\n"
            )

        return Memo(text, _CELL_TEXTS).__getitem__


def _number_format(field: Field, size: int, in_general: Callable[[int], str]) -> Callable[[int], str]:
    """Such a cell seldom repeats, so it gets a short way instead of a cache."""
    middle, others, shift = f"    {field.name}=", ~field.mask, field.shift
    decimal_below = 1 << 16 if field.style is Style.NUMBER else 0

    def text(word: int) -> str:
        if word & others:
            return in_general(word)
        value, digits = word >> shift, word.to_bytes(4 * size).hex()
        line = f"{MARGIN}{digits[-8:]}{middle}{value if value < decimal_below else hex(value)}\n"
        return line if size == 1 else f"{line}{MARGIN}{digits[:8]}\n"

    return text


def _data(lead: str, title: str, data: bytes) -> str:
    lines = []
    for word, same in groupby(dwords.to_hex(data).split()):
        count = len(list(same))
        for note in [""] * count if count < 4 else [f"  x {count}"]:
            lines.append(f"{lead}{word}  {title}{note}".rstrip() + "\n")
            lead, title = MARGIN, ""
    return "".join(lines)
