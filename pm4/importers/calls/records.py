"""A call's recorded parameters as the record that has fields of the same names."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from pm4.importers.calls.values import Args, blob, number
from pm4.support import dwords
from pm4.support.memo import Memo
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.record import Record, Section, Shape, fields_of
from pm4.trace.scalars import I32, U32, Values, decode_scalar
from pm4.vk.registry import Member

R = TypeVar("R", bound=Record)
Namer = Callable[[Section, Any], str]  # Gives the name of the object behind a handle.
_MAX_LOST_BYTES = 1 << 16


_Converter = Callable[[Any, Namer], Any]


class _FieldReader(NamedTuple):
    """`convert` is None for a field of dwords, whose length another parameter gives."""

    attribute: str
    convert: _Converter | None
    is_required: bool
    default: Any


@cache
def _readers(kind: type[Record]) -> Memo[str, _FieldReader | None]:
    """The reader for each member of a call or a struct, or None if the record has no field for it."""

    def reader(member: str) -> _FieldReader | None:
        field = fields_of(kind).get(Member(member, "").key)
        if field is None:
            return None
        convert = None if field.shape.kind is Values else _converter(field.shape)
        return _FieldReader(field.attribute, convert, field.is_required, field.default)

    return Memo(reader)


def flattened(kind: type[Record], args: Args) -> Args:
    """`args`, with the members of each struct that they point at and that `kind` has no field for."""
    for member, value in args.items() if dict in map(type, args.values()) else ():
        if type(value) is dict and member.startswith("p") and not _readers(kind)[member]:
            args = flattened(kind, value) | args
    return args


def to_record(kind: type[R], args: Args, name_of: Namer, **given: Any) -> R:
    """`given` sets fields that the call does not tell."""
    readers = _readers(kind)
    args = flattened(kind, args)
    for member, value in args.items():
        reader = readers[member]
        if reader is None or reader.attribute in given:
            continue
        if reader.convert is None:
            given[reader.attribute] = _dwords(member, value, args)
        elif (value is not None and value != []) or reader.is_required:
            converted = reader.convert(value, name_of)
            if converted != reader.default:  # A saved trace is then short enough to read.
                given[reader.attribute] = converted
    return kind(**given)


def _converter(shape: Shape) -> _Converter:
    """What turns a recorded value into that of a field."""
    section, kind = shape.section, shape.kind
    if section and shape.is_optional:
        return lambda value, name_of: name_of(section, value) if number(value) else None
    if section:
        return lambda value, name_of: name_of(section, value)
    if shape.item:
        convert = _converter(shape.item)
        return lambda value, name_of: [convert(item, name_of) for item in _listed(value)]
    if kind is DeviceAddress:
        return lambda value, _: DeviceAddress(
            None, number(value["deviceAddress"] if isinstance(value, dict) else value)
        )
    if shape.record:  # An array of pointers has each item in a list of its own.
        return lambda value, name_of: to_record(kind, value[0] if isinstance(value, list) else value, name_of)
    if kind in (str, float):
        return lambda value, _: kind(value)
    decoded = Memo(partial(decode_scalar, kind), 4096)
    return lambda value, _: (
        decoded[value]
        if type(value) is int
        else decode_scalar(kind, value[0] if isinstance(value, list) and kind in (I32, U32) else value)
    )


def _listed(value: Any) -> Iterable[Any]:
    return (value or ()) if type(value) is list or isinstance(value, tuple | bytes | None) else [value]


def _dwords(member: str, value: Any, args: Args) -> Values:
    """One dword, or what a `void*` points at. Where the file lacks that, each dword is None."""
    if not member.startswith("p"):
        return Values([number(value)])
    data = blob(value)
    if data is None:
        return Values([None] * (min(number(args.get("dataSize", args.get("size"))), _MAX_LOST_BYTES) // 4))
    return Values(dwords.unpack(data))


def addresses_in(value: object) -> Iterator[DeviceAddress]:
    """Each device address in a record, however deep."""
    if isinstance(value, DeviceAddress):
        yield value
    elif isinstance(value, Record | list):
        for part in value if isinstance(value, list) else msgspec.structs.astuple(value):
            yield from addresses_in(part)
