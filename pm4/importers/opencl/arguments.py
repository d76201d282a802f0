"""The values of a kernel's arguments, laid out as the kernel expects them."""

import struct
from collections.abc import Iterable
from typing import Any

from pm4.shader.model import Argument, Carrier, ComputeShader
from pm4.support import dwords
from pm4.support.dwords import align_up
from pm4.support.errors import suggestion
from pm4.trace.errors import Broken, named
from pm4.trace.model import Trace
from pm4.trace.scalars import SCALAR_CODES, DwordValue, Values, address_parts, integer, scalar_bytes, typed_bytes

_LARGEST_BLOCK = 1 << 16


def given_arguments(shader: ComputeShader, given: list[Any] | dict[str, Any]) -> list[tuple[Argument, Any]]:
    """Each argument with its value; those are given in order or by name."""
    arguments = shader.arguments
    if shader.code_object and not shader.code_object.kernarg_bytes and isinstance(given, list):
        arguments = tuple(_undeclared(given))
    names = [argument.name for argument in arguments]
    if isinstance(given, dict):
        for name in given:
            if name not in names:
                raise Broken(f"the kernel has no argument {name!r}{suggestion(name, names)}", "args")
        if missing := [name for name in names if name not in given]:
            raise Broken(f"no value is given for {', '.join(missing)}", "args")
        return [(argument, given[argument.name]) for argument in arguments]
    if len(given) != len(arguments):
        raise Broken(f"the kernel takes {len(arguments)} arguments ({', '.join(names)}), not {len(given)}", "args")
    return list(zip(arguments, given, strict=True))


def _undeclared(given: list[Any]) -> Iterable[Argument]:
    """PAL's metadata has no list of arguments, so their values must tell their types."""
    offset = 0
    for ordinal, value in enumerate(given):
        is_pointer = isinstance(value, str) and not value.startswith("0x")
        kind = next((key for key in value if key in SCALAR_CODES), "u32") if isinstance(value, dict) else "u32"
        size = 8 if is_pointer else int(kind[1:]) // 8
        offset = align_up(offset, size)
        yield Argument(
            f"arg{ordinal}", kind, Carrier.KERNARG, is_pointer, offset=offset, size=size, scalars=((0, kind),)
        )
        offset += size


def local_bytes(argument: Argument, value: Any) -> int:
    try:
        size = integer(value["local"] if isinstance(value, dict) and "local" in value else value)
    except ValueError:
        size = 0
    if not 0 < size < 1 << 32:
        raise Broken(f'{argument.name} is __local, and takes a size in bytes: {{"local": 1024}}', "args")
    return size


def _numbers(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [number for item in value for number in _numbers(item)]
    if isinstance(value, dict):
        data = typed_bytes(value)
        code = next(SCALAR_CODES[key] for key in value if key in SCALAR_CODES)
        return [number for (number,) in struct.iter_unpack(f"<{code}", data)]
    return [value if isinstance(value, str) and value[:2].lower() == "0x" else integer(value)]


class ArgumentBlock:
    """Bytes that hold several arguments: push constants, a uniform buffer or a kernarg segment."""

    def __init__(self, trace: Trace, size: int = 0) -> None:
        self._trace = trace
        self._data = bytearray(min(size, _LARGEST_BLOCK))
        self._addresses: dict[int, DwordValue] = {}

    def _write(self, offset: int, data: bytes) -> None:
        if offset + len(data) > _LARGEST_BLOCK:
            raise Broken(f"an argument lies past byte {_LARGEST_BLOCK}", "args")
        self._data += bytes(max(align_up(offset + len(data), 4) - len(self._data), 0))
        self._data[offset : offset + len(data)] = data

    def put_numbers(self, offset: int, width: int, numbers: Iterable[int]) -> None:
        width = min(width, 8)
        self._write(offset, b"".join((number % (1 << 8 * width)).to_bytes(width, "little") for number in numbers))

    def put(self, argument: Argument, value: Any) -> None:
        if argument.is_pointer:
            self._write(argument.offset, bytes(8))
            if value is not None:
                named(self._trace.buffers, "buffer", str(value), "args")
                self._addresses |= dict(enumerate(address_parts({"address": str(value)}), argument.offset // 4))
            return
        try:
            numbers = _numbers(value)
            if len(numbers) == 1:
                numbers *= len(argument.scalars)
            if len(numbers) != len(argument.scalars):
                raise ValueError(f"it takes {len(argument.scalars)} numbers, not {len(numbers)}")
            for (offset, kind), number in zip(argument.scalars, numbers, strict=True):
                # A hex string gives the bits themselves, even of a float.
                self._write(
                    argument.offset + offset, scalar_bytes(f"u{kind[1:]}" if isinstance(number, str) else kind, number)
                )
        except (ValueError, TypeError, KeyError) as error:
            raise Broken(f"{argument.name} ({argument.type_name}): {error}", "args") from None

    def values(self) -> Values:
        return Values(self._addresses.get(i, dword) for i, dword in enumerate(dwords.unpack(bytes(self._data))))
