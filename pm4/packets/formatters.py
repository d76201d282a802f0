"""Compiled functions that format a dword or a packet. A loop over its fields would take several times as long."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from operator import call
from typing import Any

from pm4.hardware.fields import Field, SometimesNamed, Style
from pm4.packets.layout import Layout
from pm4.support.dwords import DWORD_MASK, to_hex
from pm4.support.memo import Memo
from pm4.support.text import DECIMAL_BELOW

_SHORT = 128
_REST = 15  # Runs that go past the cache, after one that it hardly helped.
_BULK = 16  # With fewer packets for each layout, sorting them by layout does not pay.
_TABLE_BITS = 11  # Fields of so many bits in all share a table of their texts.

FormatField = Callable[[Field, int], str]  # A field's text, given its whole cell.


@lru_cache(maxsize=1024)
def _maker(source: str) -> Callable[[list[object]], Callable[[Any], Any]]:
    namespace: dict[str, Any] = {}
    exec(source, namespace)  # The text has only numbers and names that are made here.
    return namespace["make"]  # type: ignore[no-any-return]


class FormatterCompiler:
    """Collects the expressions whose texts are joined. Strings stay out of the source, so like shapes share code."""

    def __init__(self) -> None:
        self._constants: list[object] = ["".join]
        self._parts: list[str] = []
        self._text = ""
        self._digits: list[int] = []  # The dwords whose hex digits are used.

    def constant(self, value: object) -> str:
        self._constants.append(value)
        return f"c{len(self._constants) - 1}"

    def text(self, text: str) -> None:
        self._text += text

    def add(self, expression: str) -> None:
        self._end_text()
        self._parts.append(expression)

    def digits(self, position: int) -> None:
        """The eight hex digits of a packet's dword."""
        self._digits.append(position)
        self.add(f"d{position}")

    def call(self, function: Callable[[Any], str], word: str) -> None:
        self.add(f"{self.constant(function)}({word})")

    def fields(
        self, word: str, fields: Iterable[Field], format_field: FormatField, hex_from: int = DECIMAL_BELOW
    ) -> None:
        """The text of a wide number must end with it, in hex if that is its style or from `hex_from` on."""
        narrow: list[Field] = []
        for field in fields:
            is_wide = field.mask.bit_count() > _TABLE_BITS and not field.names and field.style is not Style.REGISTER
            if is_wide or sum(member.mask.bit_count() for member in (*narrow, field)) > _TABLE_BITS:
                self._table(word, narrow, format_field)
                narrow = []
            if not is_wide:
                narrow.append(field)
                continue
            whole = format_field(field, field.mask)
            is_hex = whole.endswith(hex(field.number(field.mask)))
            below = 0 if field.style is not Style.NUMBER and is_hex else hex_from
            start = whole.removesuffix((hex if is_hex else str)(field.number(field.mask)))
            if field.mask == DWORD_MASK and format_field(field, 0) == start + ("0" if below else "0x0"):
                self.text(start)
                self.add(f"(hex({word}) if {word} >= {below} else str({word}))")
                continue
            value = number(f"({word} & {field.mask}) >> {field.shift}", below)
            self.add(
                f"({self.constant(start)} + {value} if {word} & {field.mask}"
                f" else {self.constant(format_field(field, 0))})"
            )
        self._table(word, narrow, format_field)

    def _table(self, word: str, fields: list[Field], format_field: FormatField) -> None:
        mask = 0
        for field in fields:
            mask |= field.mask | (field.unless if isinstance(field, SometimesNamed) else 0)
        if fields:
            self.add(f"{self.constant(Memo(partial(_format_value, fields, format_field)))}[{word} & {mask}]")

    def _end_text(self) -> None:
        if self._text:
            self._parts.append(self.constant(self._text))
            self._text = ""

    def of_word(self) -> Callable[[int], str]:
        """A function of `w`."""
        return self._compile("w", f"return {self._joined()}")

    def of_packet(self, layout: Layout) -> Callable[[bytes], str]:
        """A function of a packet's `data`, in which cell i is `wi`."""
        lines = [f"{_cells(layout)} = {self.constant(layout.unpack)}(data)"]
        if self._digits:  # Cutting them from those of all takes a third of the time.
            lines.append("h = data[::-1].hex()")
            lines += (f"d{at} = h[{-8 * at - 8}:{-8 * at or ''}]" for at in self._digits)
        return self._compile("data", "; ".join([*lines, f"return {self._joined()}"]))

    def of_packets(self, layout: Layout) -> Callable[[list[bytes]], list[str]]:
        """The same for many packets at once, which saves a sixth."""
        length = sum(cell.dwords for cell in layout.cells)
        names = "".join(f"d{at}, " for at in self._digits)
        columns = "".join(f"h[{at}::{length}], " for at in self._digits)
        loop = f"for {names}data, ({_cells(layout)}) in zip({columns}datas, map({self.constant(layout.unpack)}, datas))"
        body = f"h = {self.constant(_all_digits)}(datas); return [{self._joined()} {loop}]"
        return self._compile("datas", body)

    def _joined(self) -> str:
        """An f-string is the quickest to run, but a long one is slow to compile."""
        self._end_text()
        if len(self._parts) > _SHORT:
            return f"c0(({''.join(f'{part}, ' for part in self._parts)}))"
        return 'f"""' + "".join(f"{{{part}}}" for part in self._parts) + '"""'

    def _compile(self, parameter: str, body: str) -> Callable[[Any], Any]:
        names = "".join(f"c{i}, " for i in range(len(self._constants)))
        source = f"def make(c):\n {names}= c\n def format_field({parameter}): {body}\n return format_field"
        return _maker(source)(self._constants)


def _cells(layout: Layout) -> str:
    return "".join(f"w{i}, " for i in range(len(layout.cells)))


def _all_digits(datas: list[bytes]) -> list[str]:
    return to_hex(b"".join(datas)).split()


def _format_value(fields: list[Field], format_field: FormatField, word: int) -> str:
    return "".join([format_field(field, word) for field in fields])


def number(expression: str, hex_from: int) -> str:
    if hex_from and expression.isidentifier():
        return f"(str({expression}) if {expression} < {hex_from} else hex({expression}))"
    return f"(str(v) if (v := {expression}) < {hex_from} else hex(v))" if hex_from else f"hex({expression})"


class PacketFormatter:
    """The texts of packets, by a function for each layout. Those of recent packets are kept, since streams repeat."""

    def __init__(
        self,
        formatter_of: Callable[[Layout], Callable[[bytes], str]],
        bulk_formatter_of: Callable[[Layout], Callable[[list[bytes]], list[str]]] | None = None,
    ) -> None:
        self._bulk_formatters = Memo(bulk_formatter_of, 2048) if bulk_formatter_of else None
        self._formatters = Memo(formatter_of, 2048)
        self._recent: dict[tuple[Layout, bytes], str] = {}
        self._resting = 0

    def of(self, layout: Layout, data: bytes) -> str:
        return self._recent.get((layout, data)) or self.of_all([layout], [data])[0]

    def of_all(self, layouts: list[Layout], datas: list[bytes]) -> list[str]:
        recent, formatters = self._recent, self._formatters
        if self._resting:
            self._resting -= 1
            return self._afresh(layouts, datas)
        if len(recent) > 1 << 15:
            recent.clear()
        get, keep, before = recent.get, recent.setdefault, len(recent)
        texts = [get(key) or keep(key, formatters[key[0]](key[1])) for key in zip(layouts, datas, strict=True)]
        self._resting = _REST if len(recent) - before > max(len(datas) * 7 // 8, _SHORT) else 0
        return texts

    def _afresh(self, layouts: list[Layout], datas: list[bytes]) -> list[str]:
        groups: dict[Layout, list[bytes]] = {layout: [] for layout in set(layouts)}
        if self._bulk_formatters is None or len(groups) * _BULK > len(datas):
            return list(map(call, map(self._formatters.__getitem__, layouts), datas))
        for layout, data in zip(layouts, datas, strict=True):
            groups[layout].append(data)
        texts = {layout: iter(self._bulk_formatters[layout](group)) for layout, group in groups.items()}
        return list(map(next, map(texts.__getitem__, layouts)))
