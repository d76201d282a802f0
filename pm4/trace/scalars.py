"""The scalar types of a trace, and the many ways in which people write them."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Self

import msgspec

from pm4.hardware.generations import Queue
from pm4.support import dwords, limits
from pm4.support.errors import suggestion
from pm4.vk.registry import ACCESS, BIND_POINT, SHADER_STAGE, STAGE, TABLES, WHOLE_SIZE, Names, names_of


class AddressPart(msgspec.Struct, frozen=True):
    """The low or the high dword of a buffer's device address, which only lowering or the driver knows."""

    buffer: str = msgspec.field(name="address")
    offset: int
    half: str

    @property
    def is_high(self) -> bool:
        return self.half == "high"


DwordValue = int | AddressPart | None  # None is a value that a recording lost.


class Enumerant(str):
    """A value of one of Vulkan's enums, by its bare name. A subclass is named after the enum, less `Vk`."""

    __slots__ = ()

    @classmethod
    def names(cls) -> Names:
        return names_of(_in_registry(cls.__name__))

    @property
    def number(self) -> int:
        """One that is newer than the registry has its number for a name."""
        return int(self, 16) if self.startswith("0X") else self.names().value(self)


class Flags(int):
    """A mask. A subclass is named after the enum of its bits, less `Vk` and `FlagBits`."""

    __slots__ = ()

    @classmethod
    def names(cls) -> Names:
        return names_of(_in_registry(f"{cls.__name__}FlagBits"))

    @classmethod
    def of(cls, names: str) -> Self:
        return cls(cls.names()(names))

    def has(self, names: str) -> bool:
        return bool(self & self.names()(names))


@cache
def _in_registry(name: str) -> str:
    return next(each for ending in ("", "KHR", "EXT") if (each := f"Vk{name}{ending}") in TABLES["enums"])


class DescriptorType(Enumerant):
    """Vulkan's VkDescriptorType."""


if TYPE_CHECKING:
    U32 = int
    I32 = int
    U64 = int
    ByteSize = int
    Bool32 = int
    Constant = int
    Stages = int
    Accesses = int
    ShaderStages = int
    BindPoint = int
    DependencyFlags = int
    ConditionFlags = int
    QueueName = Queue
    Values = list[DwordValue]
else:
    # To msgspec these are types of their own, which sends them through `decode_scalar`.
    U32, I32, U64, ByteSize, Bool32, Constant = (
        type(name, (int,), {"__slots__": ()}) for name in ("U32", "I32", "U64", "ByteSize", "Bool32", "Constant")
    )
    Stages, Accesses, ShaderStages, BindPoint, DependencyFlags, ConditionFlags = (
        type(name, (int,), {"__slots__": ()})
        for name in ("Stages", "Accesses", "ShaderStages", "BindPoint", "DependencyFlags", "ConditionFlags")
    )
    QueueName = type("QueueName", (str,), {"__slots__": ()})
    Values = type("Values", (list,), {"__slots__": ()})

_CONSTANTS = TABLES["constants"] | {"UINT32_MAX": (1 << 32) - 1, "UINT64_MAX": WHOLE_SIZE, "VK_NULL_HANDLE": 0}

SCALAR_CODES = {
    "u8": "B", "i8": "b", "u16": "H", "i16": "h", "u32": "I", "i32": "i", "u64": "Q", "i64": "q",
    "f16": "e", "f32": "f", "f64": "d",
}  # fmt: skip


def integer(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str):
        text = value.strip()
        if named := [
            _CONSTANTS[spelling] for spelling in (text.upper(), f"VK_{text.upper()}") if spelling in _CONSTANTS
        ]:
            return int(named[0])
        try:
            return int(text, 0 if text[:2].lower() in ("0x", "0b") else 10)
        except ValueError:
            try:
                value = float(text)
            except ValueError:
                raise ValueError(f"{text[:40]!r} is not a number") from None
    if isinstance(value, float) and math.isfinite(value):
        if value.is_integer():
            return int(value)
        raise ValueError(f'{value} is not an integer; a float is written {{"f32": {value}}}')
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    raise ValueError(f"expected a number, not {_in_words(value)}")


def _in_words(value: Any) -> str:
    kinds: dict[type, str] = {list: "a list", dict: "an object", type(None): "null"}
    return kinds.get(type(value), str(value).lower())


def _unsigned(value: Any, bits: int) -> int:
    number = integer(value)
    if number >> bits:
        raise ValueError(f"{number} is not between 0 and {(1 << bits) - 1:#x}")
    return number


def _size(value: Any) -> int:
    return WHOLE_SIZE if value == -1 else _unsigned(value, 64)


def _signed(value: Any) -> int:
    number = integer(value)
    if not -(1 << 31) <= number < 1 << 31:
        raise ValueError(f"{number} does not fit 32 bits with a sign")
    return number


def scalar_bytes(kind: str, value: Any) -> bytes:
    """An integer may be given signed or unsigned, since both name the same bits."""
    code = SCALAR_CODES[kind]
    try:
        if kind[0] == "f":
            return struct.pack(f"<{code}", float(value))
        number = integer(value)
        return struct.pack(f"<{code.lower() if number < 0 else code.upper()}", number)
    except (struct.error, OverflowError, TypeError):
        raise ValueError(f"{value!r} does not fit {kind}") from None


def typed_bytes(value: dict[str, Any], most: int = 4 * limits.COMMAND_DWORDS) -> bytes:
    """`{"f32": 2.0}`, `{"f32": [1, 2]}`, or the ramp `{"f32": 0, "step": 1, "count": 8}`."""
    kinds = [key for key in value if key not in ("step", "count")]
    if len(kinds) != 1 or kinds[0] not in SCALAR_CODES:
        odd = next((key for key in kinds if key not in SCALAR_CODES), "")
        hint = suggestion(odd, [*SCALAR_CODES, "address", "step", "count"]) if odd else ""
        raise ValueError(f"unknown key {odd!r}{hint}" if odd else 'a typed value has one type, as in {"f32": 2.0}')
    kind, given = kinds[0], value[kinds[0]]
    if not isinstance(given, list):
        count = _unsigned(value.get("count", 1), 32)
        if count > most:
            raise ValueError(f"count is past the limit of {most:,}")
        convert: Callable[[Any], Any] = float if kind[0] == "f" else integer
        start, step = convert(given), convert(value.get("step", 0))
        given = [start + i * step if i else start for i in range(count)]
    return b"".join(scalar_bytes(kind, item) for item in given)


def address_parts(value: dict[str, Any]) -> list[DwordValue]:
    for key in value.keys() - {"address", "offset", "half"}:
        raise ValueError(f"unknown key {key!r}{suggestion(key, ['address', 'offset', 'half'])}")
    if not isinstance(value["address"], str):
        raise ValueError("address takes the name of a buffer")
    offset = _unsigned(value.get("offset", 0), 48)
    if value.get("half", "low") not in ("low", "high"):
        raise ValueError("half is low or high")
    return [AddressPart(value["address"], offset, half) for half in ("low", "high") if value.get("half", half) == half]


def _values(given: Any, first: int = 0, most: int = limits.COMMAND_DWORDS) -> list[DwordValue]:
    result: list[DwordValue] = []
    for i, value in enumerate(given if isinstance(given, list) else [given], first):
        if value is None or (type(value) is int and 0 <= value <= dwords.DWORD_MASK):
            result.append(value)
            continue
        try:
            if isinstance(value, dict) and "address" in value:
                result += address_parts(value)
            else:
                data = typed_bytes(value, 4 * most) if isinstance(value, dict) else scalar_bytes("u32", value)
                result += dwords.unpack(data + bytes(-len(data) % 4))
        except (ValueError, TypeError) as error:
            raise ValueError(f"item {i}: {error}") from None
        if len(result) > most:
            raise ValueError(f"the values expand past the limit of {most:,} dwords")
    return result


class Contents:
    """What a buffer starts with. Only a replay needs it, so a ramp stays as it was given until then."""

    def __init__(self, given: Any = ()) -> None:
        self.parts: list[Any] = []
        self._dwords = 0
        for i, value in enumerate(given if isinstance(given, list | tuple) else [given]):
            is_ramp = isinstance(value, dict) and "count" in value
            try:
                own = _ramp_dwords(value) if is_ramp else 0
            except (ValueError, TypeError) as error:
                raise ValueError(f"item {i}: {error}") from None
            parts = [value] if own else _values([value], first=i, most=limits.VALUE_DWORDS)
            self.parts += parts
            self._dwords += own or len(parts)
            if self._dwords > limits.VALUE_DWORDS:
                raise ValueError(f"the values expand past the limit of {limits.VALUE_DWORDS:,} dwords")

    def __len__(self) -> int:
        return self._dwords

    def __iter__(self) -> Iterator[DwordValue]:
        for part in self.parts:
            yield from _values([part], most=limits.VALUE_DWORDS) if isinstance(part, dict) else (part,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Contents) and self.parts == other.parts

    def __hash__(self) -> int:
        return self._dwords


def contents_of(values: Sequence[DwordValue]) -> Contents:
    contents = Contents([0] * len(values))
    contents.parts = list(values)
    return contents


def _ramp_dwords(ramp: dict[str, Any]) -> int:
    """Its length, once its two ends are seen to fit their type. 0 if it is no ramp after all."""
    first, count = typed_bytes(ramp | {"count": 1}), _unsigned(ramp["count"], 32)
    kind = next(key for key in ramp if key in SCALAR_CODES)
    if isinstance(ramp[kind], list) or count < 2:
        return 0
    convert: Callable[[Any], Any] = float if kind[0] == "f" else integer
    scalar_bytes(kind, convert(ramp[kind]) + (count - 1) * convert(ramp.get("step", 0)))
    return dwords.ceil_div(count * len(first), 4)


def _boolean(value: Any) -> bool:
    if value in ("VK_TRUE", "VK_FALSE"):
        return bool(value == "VK_TRUE")
    return value if isinstance(value, bool) else _unsigned(value, 32) != 0


def _constant(value: Any) -> int:
    if isinstance(value, dict):
        return int.from_bytes(typed_bytes(value)[:8], "little")
    return int(value) if isinstance(value, bool) else int.from_bytes(scalar_bytes("u64", value), "little")


@lru_cache(maxsize=4096)
def _named_mask(names: Names, text: str) -> int:
    mask = 0
    for part in text.replace(",", "|").split("|"):
        if part.strip():
            mask |= _unsigned(part, 64) if part.strip()[0].isdigit() and "_" not in part else names.value(part)
    return mask


def mask_of(names: Names, value: Any) -> int:
    mask = 0
    for part in value if isinstance(value, list) else [value]:
        mask |= _named_mask(names, part) if isinstance(part, str) else _unsigned(part, 64)
    return mask


QUEUES = {"graphics": Queue.GRAPHICS, "compute": Queue.COMPUTE, "transfer": Queue.SDMA}  # By Vulkan's names.


def _queue(value: Any) -> str:
    name = str(value).strip().lower()
    if name not in QUEUES:
        raise ValueError(f"unknown queue {value!r}{suggestion(name, QUEUES)}")
    return name


_FLAGS: dict[type, Names] = {
    Stages: STAGE,
    Accesses: ACCESS,
    ShaderStages: SHADER_STAGE,
    BindPoint: BIND_POINT,
    DependencyFlags: names_of("VkDependencyFlagBits"),
    ConditionFlags: names_of("VkConditionalRenderingFlagBitsEXT"),
}
_DECODERS: dict[type, Callable[[Any], Any]] = {
    U32: lambda value: _unsigned(value, 32),
    I32: _signed,
    U64: lambda value: _unsigned(value, 64),
    ByteSize: _size,
    Bool32: _boolean,
    Constant: _constant,
    Values: _values,
    QueueName: _queue,
}


def decode_scalar(kind: Any, value: Any) -> Any:
    """A value in any of its spellings, as one of the types above."""
    if kind is U32 and type(value) is int and not value >> 32:  # By far the commonest case.
        return U32(value)
    if kind is Contents:
        return Contents(value)
    if kind in _DECODERS:
        return kind(_DECODERS[kind](value))
    return (_decode_name if type(value) is str else _decode_name.__wrapped__)(kind, value)


@lru_cache(maxsize=1 << 12)
def _decode_name(kind: Any, value: Any) -> Any:
    """An enumerant or some flags."""
    if issubclass(kind, Enumerant):
        names = kind.names()
        is_name = isinstance(value, str) and not value.lower().startswith("0x")
        return kind(names.bare(names.name(names.value(value) if is_name else _unsigned(value, 32))))
    names = kind.names() if issubclass(kind, Flags) else _FLAGS[kind]
    return kind(mask_of(names, value))


def encode_scalar(value: Any) -> Any:
    """The inverse of `decode_scalar`, in the spelling that Vulkan's specification uses."""
    if type(value) is U32:  # By far the commonest case.
        return int(value)
    return value.parts if type(value) is Contents else _encode_hashable(value)


@lru_cache(maxsize=1 << 12, typed=True)
def _encode_hashable(value: Any) -> Any:
    kind = type(value)
    if kind in (Stages, Accesses):
        return _FLAGS[kind].flags(value)
    if isinstance(value, Flags):
        return value.names().flags(value)
    if isinstance(value, Enumerant):
        return value.number if value.startswith("0X") else value.names().name(value.number)
    if isinstance(value, str):
        return "".join(value)
    if kind is Bool32:
        return bool(value)
    return "VK_WHOLE_SIZE" if kind is ByteSize and value == WHOLE_SIZE else int(value)
