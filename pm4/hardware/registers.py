"""Register tables. tools/register_tables.py derives the files in tables/; a register is parsed on first use."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from pm4.hardware.extra_registers import FIELDS_NAMED_LATE, extra_registers
from pm4.hardware.fields import Field, Value
from pm4.hardware.gpus import Gpu
from pm4.support.errors import EncodeError, require_text, suggestion
from pm4.support.memo import Memo

_WHOLE = Field("value", 0, 31)


class Space(NamedTuple):
    """The byte offsets that one family of SET_*_REG packets reaches."""

    name: str
    start: int
    end: int

    def holds(self, offset: int) -> bool:
        return self.start <= offset < self.end


CONFIG = Space("CONFIG", 0x8000, 0xB000)
SH = Space("SH", 0xB000, 0xC000)
CONTEXT = Space("CONTEXT", 0x28000, 0x30000)
UCONFIG = Space("UCONFIG", 0x30000, 0x40000)
SPACES = (CONFIG, SH, CONTEXT, UCONFIG)


def space_of(offset: int) -> Space | None:
    return next((space for space in SPACES if space.holds(offset)), None)


class Register(NamedTuple):
    """An unknown register has its byte offset for a name, and no fields."""

    name: str
    offset: int
    fields: tuple[Field, ...] = ()

    @property
    def is_known(self) -> bool:
        return not self.name.startswith("0x")

    def unpack(self, value: int) -> dict[str, Value]:
        return {field.name: field.read(value) for field in self.fields}

    def unnamed_bits(self, value: int) -> int:
        """The bits of `value` that lie between the fields."""
        return value & ~sum(field.mask for field in self.fields) if self.fields else 0

    def field(self, name: str) -> Field:
        for field in self.fields:
            if field.name == name:
                return field
        hint = suggestion(name, (field.name for field in self.fields))
        raise EncodeError(f"{self.name} has no field {name!r} on this generation{hint}")

    def pack(self, value: Value | Mapping[str, Value]) -> int:
        """The dword for a whole value, or for fields by name."""
        try:
            if isinstance(value, Mapping):
                return sum(self.field(name.lower()).place(part) for name, part in value.items())
            return _WHOLE.place(value)
        except EncodeError as error:
            raise EncodeError(str(error) if self.name in str(error) else f"{self.name}: {error}") from None


class RegisterTable:
    """The registers of one GPU, by name and by offset."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._parsed: dict[int, Register] = {}
        self._found = Memo(self._find)
        self._entries, self._enums = _read_table(gpu.register_table)

    def at(self, offset: int) -> Register:
        """The register at a byte offset."""
        register = self._parsed.get(offset)
        if register is None:
            entry = self._entries.get(f"{offset:05x}")
            if entry is None:
                return Register(self._extra.get(offset, f"{offset:#x}"), offset)
            register = self._parsed[offset] = self._register(offset, entry)
        return register

    def _register(self, offset: int, entry: str) -> Register:
        name, *rows = entry.rstrip().split("\n")
        rows += FIELDS_NAMED_LATE.get((self._gpu.generation, name), [])
        return Register(name, offset, tuple(map(self._field, rows)))

    @cached_property
    def of_kernel(self) -> dict[str, Register]:
        """By name: the status and queue registers that dumps of a hang show, and no driver's packets write."""
        with open(_path(f"{self._gpu.generation!s}.kernel"), encoding="ascii") as file:
            registers = (self._register(int(entry[:5], 16), entry[6:]) for entry in file.read().split("\n0x")[1:])
            return {register.name: register for register in registers}

    def find_any(self, name: str) -> Register | None:
        """Like `find`, among the kernel's registers too."""
        found = self.find(name) or self.of_kernel.get(re.sub("^(REG|MM)", "", name.upper()))
        # Linux logs gfx12's status of a fault under its older name.
        return found or (self.find_any(f"{name}_LO32") if name.upper().endswith("FAULT_STATUS") else None)

    def any_at(self, offset: int) -> Register:
        """Like `at`, among the kernel's registers too."""
        own = self.at(offset)
        return (
            own
            if own.is_known
            else next((register for register in self.of_kernel.values() if register.offset == offset), own)
        )

    def find(self, name: str) -> Register | None:
        """The register of this name, with or without Linux's or Mesa's prefix, or at this `0x…` offset."""
        require_text(name, "a register's name")
        return self._found[name]

    def _find(self, name: str) -> Register | None:
        if name in self._offsets:
            return self.at(self._offsets[name])
        if name[:2].lower() == "0x":
            try:
                offset = int(name, 16)
            except ValueError:
                return None
            return None if offset % 4 else self.at(offset)
        key = name.upper()
        for bare in (key, key.removeprefix("REG"), key.removeprefix("MM"), key.split("_", 2)[-1]):
            if bare in self._offsets and (key.startswith(("R_", "REG", "MM")) or bare == key):
                return self.at(self._offsets[bare])
        return None

    def __getitem__(self, name: str) -> Register:
        register = self._found[name] if type(name) is str else self.find(name)
        if register is None:
            raise EncodeError(f"{self._gpu} has no register {name!r}{suggestion(name, self)}")
        return register

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    @cached_property
    def _extra(self) -> dict[int, str]:
        return extra_registers(self._gpu.generation)

    @cached_property
    def _offsets(self) -> dict[str, int]:
        offsets = {name: offset for offset, name in self._extra.items()}
        for offset, entry in self._entries.items():
            offsets[entry.partition("\n")[0]] = int(offset, 16)
        return offsets

    def _field(self, row: str) -> Field:
        low, high, name, *enum = row.split()
        names = None
        if enum:
            words = self._enums[enum[0]].split()
            names = dict(zip(map(int, words[::2]), words[1::2], strict=True))
        return Field(name, int(low), int(high), names)


def _path(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), "tables", f"{name}.txt")


@cache
def _read_table(name: str) -> tuple[dict[str, str], dict[str, str]]:
    with open(_path(name), encoding="ascii") as file:
        registers, *enums = file.read().split("\nenum ")
    entries = {entry[:5]: entry[6:] for entry in registers.split("\n0x")[1:]}
    return entries, dict(enum.split("\n", 1) for enum in enums)


@cache
def registers_of(gpu: Gpu) -> RegisterTable:
    return RegisterTable(gpu)


def image_words_of(gpu: Gpu) -> RegisterTable:
    """The dwords of image and sampler descriptors. They have fields as registers do, but made-up offsets."""
    return registers_of(gpu._replace(register_table=f"{gpu.register_table}.images"))
