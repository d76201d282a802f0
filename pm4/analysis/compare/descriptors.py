"""Comparing a descriptor with the one that the subject's memory holds."""

from pm4.analysis.compare.allowed import entry_for
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified
from pm4.hardware.descriptors import descriptor_format
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK


def descriptors(
    context: Context, what: str, kind: str, expected: int, known: int, found: int, reach: int = 0
) -> list[Remark]:
    """Both are whole descriptors as numbers. `known` has the bits of `expected` that count, besides its address.

    With a `reach`, the address may lie so many bytes further on.
    """
    format, remarks = descriptor_format(context.gpu, kind), list[Remark]()
    differing = (expected ^ found) & known & ~format.address_bits
    for name, (dword, field) in format.fields.items() if differing else ():
        if field.mask << 32 * dword & differing:
            mine, theirs = (field.read(bits >> 32 * dword & DWORD_MASK) for bits in (expected, found))
            difference, entry = Difference(f"{name} of {what}", mine, theirs), entry_for(False, kind, name)
            remarks += filter(None, [context.excused(difference, entry) if entry else difference])
    if differing & ~format.mask(format.fields):
        remarks.append(Difference(f"a reserved bit of {what}", 0, 1))
    mine, theirs = format.address(expected), format.address(found)
    if not reach:
        return remarks + context.address(
            f"the address of {what}", mine, theirs, ADDRESS_MASK & ~0xFF if kind == "image" else ADDRESS_MASK
        )
    place = context.place(mine)
    start = mine if place is None else context.book.address(place.symbol)
    if start is None or (place and place.symbol in context.loose):
        return [*remarks, Unverified.OPEN_ADDRESSES]
    if not 0 <= theirs - start < reach:
        remarks.append(Difference(f"the address of {what}", f"{start:#x}", f"{theirs:#x}"))
    return remarks
