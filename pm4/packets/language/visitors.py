"""The two visitors of a schema's parts: one reads a packet's dwords, and one takes the fields to write."""

from collections.abc import Mapping, Sequence
from typing import Any

from pm4.hardware.fields import Field, Value
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, RegisterTable, Space, registers_of
from pm4.packets.language.cells import Cell, Role
from pm4.support.errors import EncodeError, suggestion


class Visitor:
    """Walks a schema's parts for one target, and collects the packet's cells."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.position = 0  # In dwords, from the header.
        self.cells: list[Cell] = []
        self.selectors: set[str] = set()  # The fields that have decided how the packet goes on.
        self._fields: dict[str, tuple[Field, int]] = {}

    @property
    def table(self) -> RegisterTable:
        return registers_of(self.target.gpu)

    def add(self, cell: Cell) -> None:
        for field in cell.fields:
            self._fields[field.name] = field, self.position
        self.cells.append(cell)
        self.position += cell.dwords

    def selector(self, name: str) -> Value:
        """The value of an earlier field that decides how the packet goes on; 0 where there is no such field."""
        self.selectors.add(name)
        if name not in self._fields:
            return 0
        field, position = self._fields[name]
        return field.read(self._word(field, position))

    def _word(self, field: Field, position: int) -> int:
        raise NotImplementedError


class Reading(Visitor):
    """Finds the cells of one packet, and notes which bits it had to look at."""

    def __init__(self, target: Target, dwords: Sequence[int]) -> None:
        super().__init__(target)
        self.dwords = dwords
        self.consulted = 0
        self.strays: list[tuple[Register, Space]] = []
        self.stated_writes: Value | None = None  # How many registers the packet says that it writes.

    @property
    def left(self) -> int:
        return len(self.dwords) - self.position

    def _word(self, field: Field, position: int) -> int:
        self.consulted |= field.mask << 32 * position
        return sum(dword << 32 * i for i, dword in enumerate(self.dwords[position : position + 2]))

    def add_value(self, offset: int, space: Space | None) -> None:
        register = self.table.at(offset)
        if space and not space.holds(offset):
            self.strays.append((register, space))
        self.add(Cell(1, role=Role.VALUE, register=register))


class Writing(Visitor):
    """Hands out the given fields to the cells that have them."""

    def __init__(self, target: Target, given: Mapping[str, Any]) -> None:
        super().__init__(target)
        self.given = dict(given)
        self.contents: list[dict[str, int] | list[int]] = []  # For each cell: its placed fields, or its dwords.
        self._placed: dict[int, dict[str, int]] = {}

    def add(self, cell: Cell) -> None:
        given, placed = self.given, {}
        if cell.alias in given:
            whole = Field(cell.alias, 0, 31).place(given.pop(cell.alias))
            placed = {field.name: whole & field.mask for field in cell.fields}
            placed["reserved"] = whole & cell.reserved
        for name in cell.by_name.keys() & given.keys():
            placed[name] = cell.by_name[name].place(given.pop(name))
        if given and (key := f"reserved_{self.position}") in given:
            placed["reserved"] = Field(key, 0, 32 * cell.dwords - 1).place(given.pop(key))
            if placed["reserved"] & ~cell.reserved:
                raise EncodeError(f"{key} sets bits that belong to a field")
        self._placed[self.position] = placed
        self.contents.append(placed)
        super().add(cell)

    def add_dwords(self, cell: Cell, dwords: list[int]) -> None:
        self.contents.append(dwords)
        Visitor.add(self, cell)

    def _word(self, field: Field, position: int) -> int:
        return self._placed[position].get(field.name, 0)

    def take_data(self, name: str) -> list[int]:
        data = self.given.pop(name, ())
        if isinstance(data, int | str) or not isinstance(data, Sequence):
            data = [data]
        dword = Field(name, 0, 31)
        return [dword.place(value) for value in data]

    def take_registers(self, space: Space | None) -> list[tuple[Register, int]]:
        """Writes given as {name: value}, as (name, value) pairs, or as parsing returns them."""
        given = self.given.pop("registers", ())
        if isinstance(given, str) or not isinstance(given, Mapping | Sequence):
            raise EncodeError("registers takes a mapping from names to values")
        writes = []
        for entry in given.items() if isinstance(given, Mapping) else given:
            name, value = (entry["name"], entry["value"]) if isinstance(entry, Mapping) else entry[:2]
            register = self.table[hex(name) if isinstance(name, int) else name]
            if space and not space.holds(register.offset):
                raise EncodeError(
                    f"{register.name} at {register.offset:#x} is outside the {space.name} range"
                    f" {space.start:#x} to {space.end - 4:#x}"
                )
            writes.append((register, register.pack(value)))
        if not writes:
            raise EncodeError("no register is given")
        return writes

    def finish(self) -> None:
        for name in self.given:
            hint = suggestion(name, self._fields)
            raise EncodeError(
                f"there is no field {name!r} on {self.target.gpu}'s"
                f" {self.target.queue} queue with these selectors{hint}"
            )
