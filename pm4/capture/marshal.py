"""A record as the arguments of its Vulkan call, or as its struct, by the signatures of vk.xml."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

from pm4.capture.vulkan_ffi import Struct
from pm4.trace.command import Command
from pm4.trace.objects.images import ClearColor, ClearValue
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.record import Record, RecordField, Section, Shape, fields_of
from pm4.trace.scalars import DwordValue, Enumerant, Values, address_parts
from pm4.vk.registry import Member, members_of

_Plan = tuple[list[tuple[Member, RecordField | None]], dict[str, list[str]]]


@cache
def _plan(name: str, kind: type[Record]) -> _Plan:
    """Each member that a record can fill, with its field; and each count with the members that it counts."""
    fields, members = fields_of(kind), members_of(name)
    counts: dict[str, list[str]] = defaultdict(list)
    filled: list[tuple[Member, RecordField | None]] = []
    for member in members:
        if member.name == "ppGeometries":  # Vulkan takes them in either of two forms.
            continue
        if member.key in fields:
            filled.append((member, fields[member.key]))
            if member.length.isidentifier():
                counts[member.length].append(member.name)
        elif member.struct and name.startswith("vk") and not member.length:
            filled.append((member, None))  # The record has this struct's members as its own.
    return filled, counts


class Marshal:
    """`handle` gives the handle of an object by its name, and `packed` the bytes of some values."""

    def __init__(self, handle: Callable[[Section, str], Any], packed: Callable[[list[DwordValue]], bytes]) -> None:
        self.handle = handle
        self._packed = packed

    def arguments(self, call: str, command: Command) -> list[Any]:
        """Those after the command buffer."""
        values = self.members(call, command)
        listed = members_of(call)[1:]
        return [values.get(parameter.name, getattr(command, parameter.key, None)) for parameter in listed]

    def struct(self, name: str, record: Record, **more: Any) -> Struct:
        members = self.members(name, record) | more
        if (
            record.chained
            and any(member.name == "pNext" for member in members_of(name))
            and name not in record.chained
            and not name.startswith("VkSubpassBegin")
        ):
            for link in record.chained:
                if given := self.members(link, record, is_link=True):
                    members["pNext"] = Struct(link.removeprefix("Vk"), **given, pNext=members.get("pNext"))
        return Struct(name.removeprefix("Vk"), **{key: value for key, value in members.items() if value is not None})

    def members(self, name: str, record: Record, is_link: bool = False) -> dict[str, Any]:
        filled, counts = _plan(name, type(record))
        values: dict[str, Any] = {
            member.name: self._value(getattr(record, field.attribute), field.shape, member)
            if field
            else self.struct(member.struct or "", record)
            for member, field in filled
        }
        if is_link and not any(value is not None for value in values.values()):
            return {}
        for count, counted in counts.items():
            if values.get(count) is None:
                values[count] = max(len(values[array] or ()) for array in counted)
        return values

    def _value(self, value: Any, shape: Shape, member: Member) -> Any:
        if isinstance(value, int | float):
            return [value] if member.type.startswith("*") and not member.length and shape.is_optional else value
        if value is None:
            return None
        if shape.section:
            return self.handle(shape.section, value)
        if shape.item:
            return [self._value(item, shape.item, member) for item in value] or None
        if isinstance(value, ClearValue | ClearColor):  # Unions, of which any member will do.
            colour = Struct("ClearColorValue", uint32=list(value.dwords))
            return colour if isinstance(value, ClearColor) else Struct("ClearValue", color=colour)
        if isinstance(value, DeviceAddress):
            halves = address_parts({"address": value.buffer, "offset": value.offset}) if value.buffer else None
            address = int.from_bytes(self._packed(halves), "little") if halves else value.offset
            return Struct(member.struct.removeprefix("Vk"), deviceAddress=address) if member.struct else address
        if shape.record:
            return self.struct(member.struct or "", value)
        if shape.kind is Values:
            return self._packed(value) if member.type.startswith("*") else value[0]
        return value.number if isinstance(value, Enumerant) else value
