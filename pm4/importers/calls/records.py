"""A call's recorded parameters as the record that has fields of the same names."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pm4.importers.calls.values import Args, blob, number
from pm4.support import dwords
from pm4.trace.record import Record, RecordField, Section, Shape, fields_of
from pm4.trace.scalars import I32, Values, decode_scalar
from pm4.vk.registry import Member

R = TypeVar("R", bound=Record)
Namer = Callable[[Section, Any], str]  # Gives the name of the object behind a handle.
_MAX_LOST_BYTES = 1 << 16


@cache
def _field_for(kind: type[Record], member: str) -> RecordField | None:
    return fields_of(kind).get(Member(member, "").key)


def flattened(kind: type[Record], args: Args) -> Args:
    """`args`, with the members of each struct that they point at and that `kind` has no field for."""
    for member, value in args.items():
        if isinstance(value, dict) and member.startswith("p") and not _field_for(kind, member):
            args = flattened(kind, value) | args
    return args


def to_record(kind: type[R], args: Args, name_of: Namer, **given: Any) -> R:
    """`given` sets fields that the call does not tell."""
    args = flattened(kind, args)
    for member, value in args.items():
        field = _field_for(kind, member)
        if field is None or field.attribute in given:
            continue
        if field.shape.kind is Values:
            given[field.attribute] = _dwords(value, args)
        elif (value is not None and value != []) or field.is_required:
            converted = _converted(value, field.shape, name_of)
            if converted != field.default:  # A saved trace is then short enough to read.
                given[field.attribute] = converted
    return kind(**given)


def _converted(value: Any, shape: Shape, name_of: Namer) -> Any:
    if shape.section:
        return None if shape.is_optional and not number(value) else name_of(shape.section, value)
    if shape.item:
        value = value if isinstance(value, list | tuple | bytes | None) else [value]
        return [_converted(each, shape.item, name_of) for each in value or ()]
    if shape.record:
        return to_record(shape.record, value, name_of)
    if shape.kind in (str, float):
        return shape.kind(value)
    return decode_scalar(shape.kind, value[0] if isinstance(value, list) and shape.kind is I32 else value)


def _dwords(value: Any, args: Args) -> Values:
    """One dword, or what a `void*` points at. Where the file lacks that, each dword is None."""
    if not isinstance(value, bytes | list | None):
        return Values([number(value)])
    data = blob(value)
    if data is None:
        return Values([None] * (min(number(args.get("dataSize", args.get("size"))), _MAX_LOST_BYTES) // 4))
    return Values(dwords.unpack(data))
