"""The scalar types of a trace, and the many ways in which people write them."""

import math
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from pm4.hardware.generations import Queue
from pm4.support import dwords, limits
from pm4.support.errors import suggestion
from pm4.vk import registry


class AddressPart(msgspec.Struct, frozen=True):
    """The low or the high dword of a buffer's device address, which only lowering or the driver knows."""

    buffer: str = msgspec.field(name="address")
    offset: int
    half: str

    @property
    def is_high(self) -> bool:
        return self.half == "high"


Dword = int | AddressPart | None  # None is a value that a recording lost.

if TYPE_CHECKING:
    U32 = int
    U64 = int
    Size = int
    Constant = int
    Stages = int
    Accesses = int
    ShaderStages = int
    BindPoint = int
    Dependency = int
    Condition = int
    DescriptorType = str
    QueueName = Queue
    Values = list[Dword]
else:
    # To msgspec these are types of their own, which sends them through `decode_scalar`.
    U32, U64, Size, Constant, Stages, Accesses, ShaderStages, BindPoint, Dependency, Condition = (
        type(name, (int,), {"__slots__": ()})
        for name in "U32 U64 Size Constant Stages Accesses ShaderStages BindPoint Dependency Condition".split()  # noqa: SIM905
    )
    DescriptorType = type("DescriptorType", (str,), {"__slots__": ()})
    QueueName = type("QueueName", (str,), {"__slots__": ()})
    Values = type("Values", (list,), {"__slots__": ()})

SCALAR_CODES = {
    "u8": "B", "i8": "b", "u16": "H", "i16": "h", "u32": "I", "i32": "i", "u64": "Q", "i64": "q",
    "f16": "e", "f32": "f", "f64": "d",
}  # fmt: skip


def integer(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str):
        text = value.strip()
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
    is_whole = value == -1 or (isinstance(value, str) and value.upper().endswith(("WHOLE_SIZE", "UINT64_MAX")))
    return registry.WHOLE_SIZE if is_whole else _unsigned(value, 64)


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


def typed_bytes(value: dict[str, Any]) -> bytes:
    """`{"f32": 2.0}`, `{"f32": [1, 2]}`, or the ramp `{"f32": 0, "step": 1, "count": 8}`."""
    kinds = [key for key in value if key not in ("step", "count")]
    if len(kinds) != 1 or kinds[0] not in SCALAR_CODES:
        odd = next((key for key in kinds if key not in SCALAR_CODES), "")
        hint = suggestion(odd, [*SCALAR_CODES, "address", "step", "count"]) if odd else ""
        raise ValueError(f"unknown key {odd!r}{hint}" if odd else 'a typed value has one type, as in {"f32": 2.0}')
    kind, given = kinds[0], value[kinds[0]]
    if not isinstance(given, list):
        count = _unsigned(value.get("count", 1), 32)
        if count > limits.VALUE_DWORDS:
            raise ValueError(f"count is past the limit of {limits.VALUE_DWORDS:,}")
        convert: Callable[[Any], Any] = float if kind[0] == "f" else integer
        start, step = convert(given), convert(value.get("step", 0))
        given = [start + i * step if i else start for i in range(count)]
    return b"".join(scalar_bytes(kind, each) for each in given)


def address_parts(value: dict[str, Any]) -> list[Dword]:
    for key in value.keys() - {"address", "offset", "half"}:
        raise ValueError(f"unknown key {key!r}{suggestion(key, ['address', 'offset', 'half'])}")
    if not isinstance(value["address"], str):
        raise ValueError("address takes the name of a buffer")
    offset = _unsigned(value.get("offset", 0), 48)
    if value.get("half", "low") not in ("low", "high"):
        raise ValueError("half is low or high")
    return [AddressPart(value["address"], offset, half) for half in ("low", "high") if value.get("half", half) == half]


def _values(given: Any) -> list[Dword]:
    result: list[Dword] = []
    for i, value in enumerate(given if isinstance(given, list) else [given]):
        if value is None or (type(value) is int and 0 <= value <= dwords.DWORD_MASK):
            result.append(value)
            continue
        try:
            if isinstance(value, dict) and "address" in value:
                result += address_parts(value)
            else:
                data = typed_bytes(value) if isinstance(value, dict) else scalar_bytes("u32", value)
                result += dwords.unpack(data + bytes(-len(data) % 4))
        except (ValueError, TypeError) as error:
            raise ValueError(f"item {i}: {error}") from None
        if len(result) > limits.VALUE_DWORDS:
            raise ValueError(f"the values expand past the limit of {limits.VALUE_DWORDS:,} dwords")
    return result


def _constant(value: Any) -> int:
    if isinstance(value, dict):
        return int.from_bytes(typed_bytes(value)[:8], "little")
    return int(value) if isinstance(value, bool) else int.from_bytes(scalar_bytes("u64", value), "little")


@lru_cache(maxsize=4096)
def _named_mask(names: registry.Names, text: str) -> int:
    mask = 0
    for part in text.replace(",", "|").split("|"):
        if part.strip():
            mask |= _unsigned(part, 64) if part.strip()[0].isdigit() and "_" not in part else names.value(part)
    return mask


def mask_of(names: registry.Names, value: Any) -> int:
    mask = 0
    for part in value if isinstance(value, list) else [value]:
        mask |= _named_mask(names, part) if isinstance(part, str) else _unsigned(part, 64)
    return mask


def _descriptor_type(value: Any) -> str:
    names = registry.DESCRIPTOR_TYPE
    return names.bare(names.name(names.value(value) if isinstance(value, str) else integer(value)))


def _queue(value: Any) -> str:
    name = str(value).strip().lower()
    if name not in tuple(Queue):
        raise ValueError(f"unknown queue {value!r}{suggestion(name, Queue)}")
    return name


_FLAGS: dict[type, registry.Names] = {
    Stages: registry.STAGE,
    Accesses: registry.ACCESS,
    ShaderStages: registry.SHADER_STAGE,
    BindPoint: registry.BIND_POINT,
    Dependency: registry.DEPENDENCY,
    Condition: registry.CONDITION,
}
_DECODERS: dict[type, Callable[[Any], Any]] = {
    U32: lambda value: _unsigned(value, 32), U64: lambda value: _unsigned(value, 64), Size: _size,
    Constant: _constant, Values: _values, DescriptorType: _descriptor_type, QueueName: _queue,
}  # fmt: skip


def decode_scalar(kind: type, value: Any) -> Any:
    if kind is U32 and type(value) is int and not value >> 32:  # By far the commonest case.
        return U32(value)
    return kind(mask_of(_FLAGS[kind], value) if kind in _FLAGS else _DECODERS[kind](value))


def encode_scalar(value: Any) -> Any:
    """The inverse of `decode_scalar`, in the spelling that Vulkan's specification uses."""
    kind = type(value)
    if kind in (Stages, Accesses):
        return _FLAGS[kind].flags(value)
    if kind is DescriptorType:  # One that is newer than our table has its number for a name.
        names = registry.DESCRIPTOR_TYPE
        return int(value, 16) if value.startswith("0X") else names.name(names.value(value))
    if isinstance(value, str):
        return "".join(value)
    return "VK_WHOLE_SIZE" if kind is Size and value == registry.WHOLE_SIZE else int(value)
