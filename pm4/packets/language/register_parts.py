"""The parts in which packets carry register writes: runs, pairs and packed pairs."""

from collections.abc import Iterator
from itertools import pairwise

from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, Space
from pm4.packets.language.cells import Cell, Role
from pm4.packets.language.parts import Bits, Declared, Dword, Part, RegisterIndex, Variant
from pm4.packets.language.visitors import Reading, Writing
from pm4.support.errors import EncodeError

_VALUE = Cell(1, role=Role.VALUE, register=Register("value", 0))


class _Index(Dword):
    role = Role.INDEX


def _write_value(walk: Writing, register: Register, value: int) -> None:
    walk.add_dwords(Cell(1, role=Role.VALUE, register=register), [value])


def _write_run(walk: Writing, writes: list[tuple[Register, int]]) -> None:
    for (earlier, _), (later, _) in pairwise(writes):
        if later.offset != earlier.offset + 4:
            raise EncodeError(f"{later.name} does not follow {earlier.name}; a run has no gaps")
    for register, value in writes:
        _write_value(walk, register, value)


class RegisterRun(Part):
    """The index of a first register, then values for it and those after it."""

    def __init__(self, space: Space, **more_fields: Declared) -> None:
        self._space = space
        self._index = _Index(reg_offset=RegisterIndex(0, 15, space), **more_fields)

    def read(self, walk: Reading) -> None:
        self._index.read(walk)
        first = self._space.start + 4 * int(walk.selector("reg_offset"))
        for i in range(max(walk.left, 1)):
            walk.add_value(first + 4 * i, self._space)

    def write(self, walk: Writing) -> None:
        writes = walk.take_registers(self._space)
        walk.given["reg_offset"] = (writes[0][0].offset - self._space.start) // 4
        self._index.write(walk)
        _write_run(walk, writes)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self._index.cell(target), _VALUE), step=1)


class RegisterPairs(Part):
    """Records of one dword that holds `per_record` indexes, then as many values."""

    def __init__(self, space: Space, per_record: int = 1) -> None:
        self._space = space
        self._names = ["reg_offset"] if per_record == 1 else [f"reg_offset{i}" for i in range(per_record)]
        self._index = _Index(**{name: RegisterIndex(16 * i, 16 * i + 15, space) for i, name in enumerate(self._names)})

    def read(self, walk: Reading) -> None:
        for _ in range(max(walk.left // (1 + len(self._names)), 1)):
            self._index.read(walk)
            for name in self._names:
                walk.add_value(self._space.start + 4 * int(walk.selector(name)), self._space)

    def write(self, walk: Writing) -> None:
        self._write_records(walk, walk.take_registers(self._space))

    def _write_records(self, walk: Writing, writes: list[tuple[Register, int]]) -> None:
        for start in range(0, len(writes), len(self._names)):
            record = writes[start : start + len(self._names)]
            for name, (register, _) in zip(self._names, record, strict=True):
                walk.given[name] = (register.offset - self._space.start) // 4
            self._index.write(walk)
            for register, value in record:
                _write_value(walk, register, value)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((self._index.cell(target), *[_VALUE] * len(self._names)), step=1 + len(self._names))


class PackedPairs(RegisterPairs):
    """A count, then records of two registers."""

    def __init__(self, space: Space) -> None:
        super().__init__(space, per_record=2)
        self._count = Dword(reg_writes_count=Bits(0, 15))

    def read(self, walk: Reading) -> None:
        self._count.read(walk)
        super().read(walk)

    def write(self, walk: Writing) -> None:
        writes = walk.take_registers(self._space)
        if len(writes) % 2:
            # The count must be even. Repeating a write is harmless, so long as it is the register's last.
            writes.append(next(write for write in reversed(writes) if write[0] == writes[0][0]))
        walk.given.setdefault("reg_writes_count", len(writes))
        self._count.write(walk)
        self._write_records(walk, writes)

    def variants(self, target: Target) -> Iterator[Variant]:
        for records in super().variants(target):
            yield Variant((self._count.cell(target),)).then(records)


class RegisterData(Part):
    """Values for the register that the field `first` names and, unless `stay` is set, those after it."""

    def __init__(self, first: str, stay: str | None = None) -> None:
        self._first = first
        self._stay = stay

    def _offsets(self, walk: Reading | Writing, count: int) -> list[int]:
        step = 0 if self._stay and walk.selector(self._stay) in (1, "DO_NOT_INCREMENT") else 4
        first = 4 * int(walk.selector(self._first))
        return [first + step * i for i in range(max(count, 1))]

    def read(self, walk: Reading) -> None:
        for offset in self._offsets(walk, walk.left):
            walk.add_value(offset, None)

    def write(self, walk: Writing) -> None:
        if "registers" not in walk.given:
            values = walk.take_data("data") or [0]
            walk.given["registers"] = list(zip(self._offsets(walk, len(values)), values, strict=True))
        writes = walk.take_registers(None)
        for offset, (register, value) in zip(self._offsets(walk, len(writes)), writes, strict=True):
            if register.offset != offset:
                raise EncodeError(f"{register.name} is not the register that {self._first} leads to, {offset:#x}")
            _write_value(walk, register, value)

    def variants(self, target: Target) -> Iterator[Variant]:
        yield Variant((_VALUE,), step=1)
