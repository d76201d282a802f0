"""What a schema comes down to once generation, processor and selectors are known: a row of cells."""

from collections.abc import Iterable
from enum import Enum, auto

from pm4.hardware.fields import Field, Style
from pm4.hardware.registers import Register


class Role(Enum):
    """What the dwords of a cell hold."""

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

    @property
    def lone_number(self) -> Field | None:
        """The field of a cell that holds just a count, a value or an address."""
        field = self.fields[0] if len(self.fields) == 1 else None
        return None if field is None or field.names or field.quiet or field.style is Style.REGISTER else field
