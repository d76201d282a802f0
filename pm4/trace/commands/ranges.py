"""Ranges of buffers, checked against their sizes."""

from collections.abc import Iterable, Sequence

import msgspec

from pm4.support import limits
from pm4.trace.errors import Broken, named
from pm4.trace.objects.device import Objects
from pm4.trace.objects.resources import Descriptor, DeviceAddress
from pm4.trace.record import Record
from pm4.trace.scalars import AddressPart, DwordValue
from pm4.trace.work import Region
from pm4.vk.registry import WHOLE_SIZE


def check_range(trace: Objects, name: str, offset: int, size: int, *keys: str | int) -> None:
    buffer = named(trace.buffers, "buffer", name, *keys)
    end = offset if size == WHOLE_SIZE else offset + size
    if end > buffer.size:
        raise Broken(f"the range ends at byte {end}, and buffer {name!r} has {buffer.size}", *keys)


def check_descriptors(trace: Objects, descriptors: Iterable[Descriptor], *keys: str | int) -> None:
    for descriptor in descriptors:
        if descriptor.buffer is not None:
            check_range(trace, descriptor.buffer, descriptor.offset, descriptor.range, *keys)


def check_addresses(trace: Objects, values: Iterable[DwordValue], key: str) -> None:
    for value in values:
        if isinstance(value, AddressPart):
            check_range(trace, value.buffer, value.offset, 0, key)


def check_places(trace: Objects, **places: DeviceAddress | None) -> None:
    """`places` are by their keys."""
    for key, place in places.items():
        if place and place.buffer is not None:
            check_range(trace, place.buffer, place.offset, 0, key)


def regions_at(trace: Objects, place: DeviceAddress | None, size: int = WHOLE_SIZE) -> list[Region]:
    """The bytes from an address on, if it is known which buffer they are in."""
    if place is None or place.buffer is None:
        return []
    return [Region(place.buffer, place.offset, trace.buffers[place.buffer].extent(place.offset, size))]


def check_coordinate(value: float, *keys: str | int) -> None:
    if not abs(value) <= limits.COORDINATE:
        raise Broken(f"{value:g} is past the limit of {limits.COORDINATE:,}", *keys)


def check_viewports(viewports: Sequence[Record], *keys: str) -> None:
    for number, viewport in enumerate(viewports):
        for value in msgspec.structs.astuple(viewport):
            if not abs(value) <= limits.COORDINATE:
                check_coordinate(value, *keys, number)
