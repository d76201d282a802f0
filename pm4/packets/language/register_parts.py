"""The parts in which packets carry register writes: runs, pairs and packed pairs."""

from collections.abc import Iterator
from itertools import pairwise

from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, Space
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.parts import Bits, Declared, Dword, Earlier, Part, RegisterIndex, Variant, require_selector
from pm4.packets.language.visitors import Reading, Writing
from pm4.support.errors import EncodeError

_VALUE = Cell(1, role=Role.VALUE, register=Register("value", 0))


class _Index(Dword):
    """A dword whose fields are indexes of registers."""

    role = Role.INDEX


def _write_value(visitor: Writing, register: Register, value: int) -> None:
    visitor.add_dwords(Cell(1, role=Role.VALUE, register=register), [value])


def _write_run(visitor: Writing, writes: list[tuple[Register, int]]) -> None:
    for (earlier, _), (later, _) in pairwise(writes):
        if later.offset != earlier.offset + 4:
            raise EncodeError(f"{later.name} does not follow {earlier.name}; a run has no gaps")
    for register, value in writes:
        _write_value(visitor, register, value)


class RegisterRun(Part):
    """The index of a first register, then values for it and those after it."""

    def __init__(self, space: Space, **more_fields: Declared) -> None:
        self.space = space
        self.index = _Index(reg_offset=RegisterIndex(0, 15, space), **more_fields)

    def declare(self, earlier: Earlier) -> None:
        self.index.declare(earlier)

    def read(self, visitor: Reading) -> None:
        self.index.read(visitor)
        first = self.space.start + 4 * int(visitor.selector("reg_offset"))
        for i in range(max(visitor.left, 1)):
            visitor.add_value(first + 4 * i, self.space)

    def write(self, visitor: Writing) -> None:
        writes = visitor.take_registers(self.space)
        visitor.given["reg_offset"] = (writes[0][0].offset - self.space.start) // 4
        self.index.write(visitor)
        _write_run(visitor, writes)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self.index.cell(target), _VALUE), step=1)


class RegisterPairs(Part):
    """Records of one dword that holds `per_record` indexes, then as many values."""

    def __init__(self, space: Space, per_record: int = 1) -> None:
        self.space = space
        self.names = ["reg_offset"] if per_record == 1 else [f"reg_offset{i}" for i in range(per_record)]
        self.index = _Index(**{name: RegisterIndex(16 * i, 16 * i + 15, space) for i, name in enumerate(self.names)})

    def declare(self, earlier: Earlier) -> None:
        self.index.declare(earlier)

    def read(self, visitor: Reading) -> None:
        for _ in range(max(visitor.left // (1 + len(self.names)), 1)):
            self.index.read(visitor)
            for name in self.names:
                visitor.add_value(self.space.start + 4 * int(visitor.selector(name)), self.space)

    def write(self, visitor: Writing) -> None:
        self._write_records(visitor, visitor.take_registers(self.space))

    def _write_records(self, visitor: Writing, writes: list[tuple[Register, int]]) -> None:
        for start in range(0, len(writes), len(self.names)):
            record = writes[start : start + len(self.names)]
            for name, (register, _) in zip(self.names, record, strict=True):
                visitor.given[name] = (register.offset - self.space.start) // 4
            self.index.write(visitor)
            for register, value in record:
                _write_value(visitor, register, value)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self.index.cell(target), *[_VALUE] * len(self.names)), step=1 + len(self.names))


class PackedPairs(RegisterPairs):
    """A count, then records of two registers."""

    def __init__(self, space: Space) -> None:
        super().__init__(space, per_record=2)
        self.count = Dword(reg_writes_count=Bits(0, 15))

    def read(self, visitor: Reading) -> None:
        self.count.read(visitor)
        visitor.stated_writes = visitor.selector("reg_writes_count")
        super().read(visitor)

    def write(self, visitor: Writing) -> None:
        writes = visitor.take_registers(self.space)
        if len(writes) % 2:
            # The count must be even. Repeating a write is harmless, so long as it is the register's last.
            writes.append(next(write for write in reversed(writes) if write[0] == writes[0][0]))
        visitor.given.setdefault("reg_writes_count", len(writes))
        self.count.write(visitor)
        self._write_records(visitor, writes)

    def variants(self, target: Target) -> Iterator[Variant]:
        for records in super().variants(target):
            yield Variant((self.count.cell(target),)).then(records)


class RegisterData(Part):
    """Values for the register that the field `first` names and, unless `stay` is set, those after it."""

    def __init__(self, first: str, stay: str | None = None) -> None:
        self.first = first
        self.stay = stay

    def declare(self, earlier: Earlier) -> None:
        for name in filter(None, (self.first, self.stay)):
            require_selector(name, (), earlier)

    def _offsets(self, visitor: Reading | Writing, count: int) -> list[int]:
        step = 0 if self.stay and visitor.selector(self.stay) in (1, "DO_NOT_INCREMENT") else 4
        first = 4 * int(visitor.selector(self.first))
        return [first + step * i for i in range(max(count, 1))]

    def read(self, visitor: Reading) -> None:
        for offset in self._offsets(visitor, visitor.left):
            visitor.add_value(offset, None)

    def write(self, visitor: Writing) -> None:
        if "registers" not in visitor.given:
            values = visitor.take_data("data") or [0]
            visitor.given["registers"] = list(zip(self._offsets(visitor, len(values)), values, strict=True))
        writes = visitor.take_registers(None)
        for offset, (register, value) in zip(self._offsets(visitor, len(writes)), writes, strict=True):
            if register.offset != offset:
                raise EncodeError(f"{register.name} is not the register that {self.first} leads to, {offset:#x}")
            _write_value(visitor, register, value)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((_VALUE,), step=1)
