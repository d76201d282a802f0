"""One packet as text: each dword in the margin, and its reading beside it."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import groupby

from pm4.execution.operations import OPERATIONS, phrase_of
from pm4.hardware.fields import Field, Style
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, registers_of
from pm4.packets.formatters import FormatterCompiler, PacketFormatter, number
from pm4.packets.language.cells import Cell, Role
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.render.style import Paint
from pm4.stream.packet_runs import Run
from pm4.support import dwords
from pm4.support.memo import Memo
from pm4.support.text import DECIMAL_BELOW, number_text

MARGIN = " " * 8
_CELL_TEXTS = 512  # For each cell with fields; such a dword rarely takes more values than that.


def field_text(field: Field, word: int, target: Target | None = None) -> str:
    value = field.read(word)
    if isinstance(value, str):
        return value
    if field.style is Style.REGISTER and target:
        register = registers_of(target.gpu).at(field.base + 4 * value)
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


def _register_field(all_fields: bool, field: Field, word: int) -> str:
    return f" {field.name}={field_text(field, word)}" if all_fields or word & field.mask else ""


@lru_cache(maxsize=4096)
def _register_formatter(register: Register, all_fields: bool) -> Callable[[int], str]:
    formatter = FormatterCompiler()
    formatter.fields("w", register.fields if has_parts(register) else (), partial(_register_field, all_fields))
    return formatter.of_word()


def register_fields(register: Register, value: int) -> str:
    return _register_formatter(register, False)(value)[1:]


def _cell_field(cell: Cell, target: Target, all_fields: bool, field: Field, word: int) -> str:
    """A zero is hidden if it shares its dword, unless it has a name."""
    is_telling = len(cell.fields) == 1 or (0 in field.names and field.name.endswith(("_sel", "function")))
    is_shown = all_fields or word & field.mask or (is_telling and not field.quiet)
    return f" {field.name}={field_text(field, word, target)}" if is_shown else ""


def _add_fields(formatter: FormatterCompiler, word: str, cell: Cell, target: Target, all_fields: bool) -> None:
    formatter.fields(word, cell.shown_fields, partial(_cell_field, cell, target, all_fields))
    if cell.reserved:
        formatter.add(f"(' reserved=' + hex(v) if (v := {word} & {cell.reserved}) else '')")


@lru_cache(maxsize=4096)
def _cell_formatter(cell: Cell, target: Target, all_fields: bool) -> Callable[[int], str]:
    _add_fields(formatter := FormatterCompiler(), "w", cell, target, all_fields)
    return formatter.of_word()


def _add_value(formatter: FormatterCompiler, word: str, register: Register, zero: str) -> None:
    formatter.add(f"(hex({word}) if {word} else '{zero}')" if reads_as_hex(register) else number(word, DECIMAL_BELOW))


@lru_cache(maxsize=2048)
def _line_formatter(layout: Layout) -> Callable[[bytes], str]:
    formatter = FormatterCompiler()
    formatter.text(layout.name)
    for i, cell in enumerate(layout.cells):
        if cell.register:
            formatter.text(f" {cell.register.name}=")
            _add_value(formatter, f"w{i}", cell.register, "0x0")
        elif cell.role is not Role.DATA:
            _add_fields(formatter, f"w{i}", cell, layout.target, False)
        elif cell.dwords > 2:
            formatter.text(f" ({cell.dwords} dwords)")
        else:
            formatter.call(lambda data: "".join(f" {word:#x}" for word in dwords.unpack(data)), f"w{i}")
    return formatter.of_packet(layout)


def one_line(packet: Packet) -> str:
    """The packet without its dwords, for lists."""
    return _line_formatter(packet.layout)(packet.data)


def format_run(template: str, run: Run, spelling: PacketFormatter) -> str:
    """`template` takes a packet's offset and its text. One `%` for all packets is twice as quick as one for each."""
    values: list[object] = [None] * (2 * len(run.offsets))
    values[::2] = run.offsets
    values[1::2] = spelling.of_all(run.layouts, run.datas)
    return template * len(run.offsets) % tuple(values)


class PacketText:
    """`spelling` gives all of a packet's text that follows its offset."""

    def __init__(self, paint: Paint, all_fields: bool = False) -> None:
        self._paint = paint
        self._all_fields = all_fields
        self._cells: dict[tuple[Cell, Target, str], Memo[int, str]] = {}
        self.spelling = PacketFormatter(
            lambda layout: self._compiler(layout).of_packet(layout),
            lambda layout: self._compiler(layout).of_packets(layout),
        )

    def of(self, packet: Packet) -> str:
        return f"{packet.offset:6}{self.spelling.of(packet.layout, packet.data)}"

    def _compiler(self, layout: Layout) -> FormatterCompiler:
        name = self._paint("bold" if layout.schema or layout.name.startswith("TYPE") else "error", layout.name)
        formatter = FormatterCompiler()
        for i, (cell, position) in enumerate(zip(layout.cells, layout.positions, strict=True)):
            lead = MARGIN if i else "  "
            if cell.role is Role.DATA:
                formatter.call(partial(_data, lead, f"  {cell.name}" if i else name), f"w{i}")
                continue
            if not cell.register and not (i and cell.lone_number):
                lines = Memo(partial(self._lines, cell, layout.target, lead, " " if i else name), _CELL_TEXTS)
                formatter.add(
                    f"{formatter.constant(self._cells.setdefault((cell, layout.target, layout.name), lines))}[w{i}]"
                )
                continue
            formatter.text(lead)
            formatter.digits(position)
            if cell.register:
                self._add_register(formatter, f"w{i}", cell.register)
            else:  # A count or an address, which seldom repeats.
                formatter.text("   ")
                _add_fields(formatter, f"w{i}", cell, layout.target, self._all_fields)
            if cell.dwords == 2:
                formatter.text(f"\n{MARGIN}")
                formatter.digits(position + 1)
            formatter.text("\n")
        if layout.name in OPERATIONS:
            formatter.call(partial(self._phrase, layout), "data")
        return formatter

    def _lines(self, cell: Cell, target: Target, lead: str, title: str, word: int) -> str:
        reading = _cell_formatter(cell, target, self._all_fields)(word)
        line = f"{lead}{word & 0xFFFF_FFFF:08x}  {title}{reading}".rstrip()
        return f"{line}\n" if cell.dwords == 1 else f"{line}\n{MARGIN}{word >> 32:08x}\n"

    def _add_register(self, formatter: FormatterCompiler, word: str, register: Register) -> None:
        formatter.text(f"    {self._paint('register', register.name)} =")
        if has_parts(register):
            fields = formatter.constant(_register_formatter(register, self._all_fields))
            formatter.add(f"({fields}({word}) or ' ' + {number(word, DECIMAL_BELOW)})")
        else:
            formatter.text(" ")
            _add_value(formatter, word, register, "0")

    def _phrase(self, layout: Layout, data: bytes) -> str:
        phrase = phrase_of(Packet(data, layout))
        return f"{MARGIN}{self._paint('good', f'= {phrase}')}\n" if phrase else ""


def _data(lead: str, title: str, data: bytes) -> str:
    lines, words = [], dwords.to_hex(data).split()
    if words and len(set(words)) > len(words) - 3:  # Nothing comes four times.
        return f"\n{MARGIN}".join([f"{lead}{words[0]}  {title}".rstrip(), *words[1:]]) + "\n"
    for word, same in groupby(words):
        count = len(list(same))
        for note in [""] * count if count < 4 else [f"  x {count}"]:
            lines.append(f"{lead}{word}  {title}{note}".rstrip() + "\n")
            lead, title = MARGIN, ""
    return "".join(lines)
