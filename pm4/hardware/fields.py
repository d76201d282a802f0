"""A named range of bits, in a register or in a packet."""

from collections.abc import Mapping
from enum import Enum, auto

from pm4.support.errors import EncodeError, suggestion

Value = int | str


class Style(Enum):
    """How a field's value is shown."""

    NUMBER = auto()
    HEX = auto()
    ADDRESS = auto()  # Read in place, so the value is a byte address whatever its lowest bit.
    REGISTER = auto()  # The index, in dwords, of a register.


class Field:
    """A `quiet` field is left out of a packet's fields while it is zero."""

    __slots__ = ("align", "base", "high", "low", "mask", "name", "names", "quiet", "shift", "style")

    def __init__(
        self,
        name: str,
        low: int,
        high: int,
        names: Mapping[int, str] | None = None,
        style: Style = Style.NUMBER,
        *,
        align: int = 1,
        base: int = 0,
        quiet: bool = False,
    ) -> None:
        self.name = name
        self.low = low
        self.high = high
        self.names = names or {}
        self.style = style
        self.align = align
        self.base = base  # For Style.REGISTER: the byte offset that index 0 stands for.
        self.quiet = quiet
        self.mask = (2 << high) - (1 << low)
        self.shift = 0 if style is Style.ADDRESS else low

    def number(self, word: int) -> int:
        return (word & self.mask) >> self.shift

    def read(self, word: int) -> Value:
        """The enum's name for the field's value in `word`, or the number if it has none."""
        number = (word & self.mask) >> self.shift
        return self.names.get(number, number)

    def place(self, value: object) -> int:
        """`value` moved to the field's bits."""
        if isinstance(value, str):
            value = self._named(value)
        if not isinstance(value, int):
            raise EncodeError(f"{self.name} takes an integer or a name, not {value!r}")
        placed = value << self.shift
        if placed & ~self.mask:
            raise EncodeError(f"{self.name} = {value:#x} does not fit its {self.high - self.low + 1} bits")
        return placed

    def _named(self, text: str) -> int:
        for number, name in self.names.items():
            if name.upper() == text.upper():
                return number
        try:
            return int(text, 0)
        except ValueError:
            hint = suggestion(text, self.names.values())
            raise EncodeError(f"{self.name} has no value {text!r}{hint}") from None

    def __repr__(self) -> str:
        return f"Field({self.name!r}, {self.low}, {self.high})"


class SometimesNamed(Field):
    """An enum that is a plain number while any of some other bits of its dword is set."""

    __slots__ = ("unless",)

    def __init__(self, field: Field, unless: int) -> None:
        super().__init__(field.name, field.low, field.high, field.names)
        self.unless = unless

    def read(self, word: int) -> Value:
        return self.number(word) if word & self.unless else super().read(word)
