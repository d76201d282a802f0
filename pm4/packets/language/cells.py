"""What a schema comes down to once generation, engine and selectors are known: a row of cells."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any

from construct import BitsInteger, BitStruct, ByteSwapped, Default

from pm4.hardware.fields import Field, Style
from pm4.hardware.registers import Register


class Role(Enum):
    FIELDS = auto()
    INDEX = auto()  # Says which registers follow; `registers` carries that, so the indexes are not shown.
    VALUE = auto()  # The value of one register.
    DATA = auto()  # Dwords with no structure.


class Cell:
    """One dword, two that are read as one number, or a run of data."""

    def __init__(
        self,
        dwords: int,
        fields: Iterable[Field] = (),
        role: Role = Role.FIELDS,
        *,
        name: str = "",
        register: Register | None = None,
        alias: str | None = None,
        known: int = 0,
    ) -> None:
        self.dwords = dwords
        self.fields = tuple(sorted(fields, key=lambda field: field.low))
        self.role = role
        self.name = name
        self.register = register
        self.alias = alias  # A keyword that sets the whole cell at once.
        self.by_name = {field.name: field for field in self.fields}
        self.shown_fields = tuple(
            field for field in self.fields if role is not Role.INDEX or field.style is not Style.REGISTER
        )
        self.misaligned = sum((field.align - 1) & field.mask for field in self.fields)
        self.reserved = 0
        if role in (Role.FIELDS, Role.INDEX):
            self.reserved = ((1 << 32 * dwords) - 1) & ~known & ~sum(field.mask for field in self.fields)
        self._bit_struct: Any = None

    @property
    def lone_number(self) -> Field | None:
        """The field of a cell that holds just a count, a value or an address."""
        field = self.fields[0] if len(self.fields) == 1 else None
        return None if field is None or field.names or field.quiet or field.style is Style.REGISTER else field

    def parse_with_construct(self, data: bytes) -> dict[str, int]:
        """Each field's bits in place, and the bits between the fields as `reserved`."""
        parsed = self._construct().parse(data)
        placed = {field.name: parsed[f"f{field.low}"] << field.low for field in self.fields}
        gaps = sum(value << int(name[1:]) for name, value in parsed.items() if name[0] == "r")
        return placed | {"reserved": gaps & self.reserved}

    def build_with_construct(self, placed: Mapping[str, int]) -> bytes:
        values = {f"f{field.low}": placed.get(field.name, 0) >> field.low for field in self.fields}
        for low, width in self._gaps():
            values[f"r{low}"] = placed.get("reserved", 0) >> low & (1 << width) - 1
        data: bytes = self._construct().build(values)
        return data

    def _gaps(self) -> list[tuple[int, int]]:
        ends = [0, *(field.high + 1 for field in self.fields)]
        starts = [*(field.low for field in self.fields), 32 * self.dwords]
        return [(end, start - end) for end, start in zip(ends, starts, strict=True) if start != end]

    def _construct(self) -> Any:
        if self._bit_struct is None:
            spans = [(field.low, field.high - field.low + 1, "f") for field in self.fields]
            spans += [(low, width, "r") for low, width in self._gaps()]
            members = [
                f"{kind}{low}" / Default(BitsInteger(width), 0) for low, width, kind in sorted(spans, reverse=True)
            ]
            self._bit_struct = ByteSwapped(BitStruct(*members))
        return self._bit_struct
