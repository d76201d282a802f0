"""Vulkan's values, as the binary capture and the two forms of its JSON spell them."""

from collections.abc import Iterator
from typing import Any

from pm4.support import dwords
from pm4.trace.scalars import integer

Args = dict[str, Any]


def number(value: Any) -> int:
    """A handle, a size or a word of flags."""
    if type(value) is int:
        return value
    return 0 if value is None else integer(value)


def has_flag(value: Any, name: str, bit: int) -> bool:
    is_named = isinstance(value, list) or (isinstance(value, str) and not value[:1].isdigit())
    return name in str(value) if is_named else bool(number(value) & bit)


def blob(value: Any, width: int = 1) -> bytes | None:
    """The bytes of a `void*` or of SPIR-V's words, if the file has them."""
    if isinstance(value, list):
        return bytes(map(number, value)) if width == 1 else dwords.pack([number(item) for item in value])
    if isinstance(value, str):
        return bytes.fromhex(value)
    return value if isinstance(value, bytes) else None


def next_chain(struct: Args) -> Iterator[Args]:
    while isinstance(struct := struct.get("pNext"), dict):  # type: ignore[assignment]
        yield struct


def items(args: Args, key: str) -> list[Any]:
    found = args.get(key) or []
    return [found] if isinstance(found, dict) else found  # Some writers store an array of one as a plain pointer.
