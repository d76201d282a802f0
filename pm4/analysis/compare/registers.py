"""Comparing all registers that a pair of launches runs with.

Only those that were written since the last pair are looked at anew.
"""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple, cast

from pm4.analysis.compare.allowed import allowed_in
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified, changes_result, unsure
from pm4.analysis.compare.may_differ import Entry
from pm4.analysis.compare.preambles import has_preamble, preamble_registers
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.registers import Launch, Registers
from pm4.hardware.compute import COMPUTE_REGISTERS
from pm4.hardware.fields import Field
from pm4.hardware.generations import Queue
from pm4.hardware.registers import Register
from pm4.packets.unresolved import Uncertain, unknown_bits
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.support.memo import Memo

_WHOLE = Field("", 0, 31)
# The registers that hold the bits of an address from the 8th up, or from the first.
_ADDRESSES = {
    r"CB_COLOR\d_(BASE|CMASK|FMASK|DCC_BASE)|DB_(.*_(READ|WRITE)|HTILE_DATA)_BASE|PA_SC_(HI.|VRS_RATE)_BASE": 8,
    "VGT_DMA_BASE": 0,
}


class _Kind(NamedTuple):
    """How one register is compared."""

    register: Register
    is_input: bool  # Whether it is user data or points at code, which `check` and `diff` compare in their own ways.
    is_compute: bool
    address_shift: int | None
    upper: int | None  # The offset of the register that has the rest of the address.


class RegisterComparison:
    """Compares the registers of each pair of launches, and remembers which still differ."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._kinds = Memo(self._kind)
        self._has_preamble = has_preamble(context.reference), has_preamble(context.subject)
        # By whether they are for dispatches: the registers that wait to be looked at, with whether the reference wrote
        # them, and those that were found to differ.
        self._pending: dict[tuple[Queue, bool], dict[int, bool]] = defaultdict(dict)
        self._differing: dict[tuple[Queue, bool], dict[int, bool]] = defaultdict(dict)

    def _kind(self, offset: int) -> _Kind:
        table = self._context.table
        register = table.at(offset)
        shift = next((shift for pattern, shift in _ADDRESSES.items() if re.fullmatch(pattern, register.name)), None)
        uppers = (table.find(f"{register.name}{ending}") for ending in ("_EXT", "_HI", "_BASE_EXT"))
        upper = next((found.offset for found in uppers if found), None) if shift is not None else None
        is_input = bool(re.fullmatch(r".*USER_DATA_(\w\w_)?\d+|.*_PGM_LO.*", register.name))
        return _Kind(register, is_input, offset in COMPUTE_REGISTERS, shift, upper)

    def compare(
        self, expected: Launch, found: Launch, written: Registers, others: Registers
    ) -> tuple[list[Remark], set[int]]:
        """`written` and `others` are what each side wrote since the last pair.

        Also gives the shaders' inputs among those.
        """
        key, kinds, is_dispatch = (expected.queue, expected.is_dispatch), self._kinds, expected.is_dispatch
        touched = self._pending.pop(key, {}) | dict.fromkeys(others, False) | dict.fromkeys(written, True)
        mine, theirs, differing, inputs = expected.registers, found.registers, self._differing[key], set()
        for offset, is_ours in touched.items():
            _, is_input, is_compute, shift, _ = kinds[offset]
            if is_compute != is_dispatch:
                self._pending[expected.queue, is_compute][offset] = is_ours
            elif is_input:
                inputs.add(offset)
            elif shift is not None or mine.get(offset) != theirs.get(offset):
                differing[offset] = is_ours
                if (low := self._low_of.get(offset)) is not None:
                    differing[low] = is_ours
            else:
                differing.pop(offset, None)
        remarks: list[Remark] = []
        if differing:
            read = DrawRegisters(expected), DrawRegisters(found)
            for offset, is_ours in list(differing.items()):
                own = self._differences(kinds[offset], is_ours, read)
                remarks += own or ()
                if own is not None and not changes_result(
                    own
                ):  # An idle one may come to matter, and a wrong one stays wrong.
                    del differing[offset]
        return remarks, inputs

    @cached_property
    def _low_of(self) -> dict[int, int]:
        """For the upper part of each address, the register with the lower."""
        table = self._context.table
        return {
            kind.upper: kind.register.offset
            for name in table
            if "BASE" in name or "MASK" in name
            if (kind := self._kinds[table[name].offset]).upper
        }

    def _differences(
        self, kind: _Kind, is_ours: bool, read: tuple[DrawRegisters, DrawRegisters]
    ) -> list[Remark] | None:
        """None if it differs only in what is idle at this launch."""
        register, context = kind.register, self._context
        mine, theirs = (side.launch.registers.get(register.offset) for side in read)
        if (mine is None and (theirs is None or is_ours)) or (theirs is None and not is_ours):
            return []  # Only a write counts against a side that does not tell the value.
        if (
            None in (mine, theirs)
            and not self._has_preamble[theirs is None]
            and register.offset in preamble_registers(context.gpu)
        ):
            return [Unverified.NO_PREAMBLE]
        is_address = (
            kind.address_shift is not None
            and mine
            and theirs is not None
            and (not unknown_bits(mine) or cast(Uncertain, mine).address)
        )
        bits = (
            DWORD_MASK if is_address else ((mine or 0) ^ (theirs or 0)) & ~(unknown_bits(mine) | unknown_bits(theirs))
        )
        entries, is_idle = [], False
        for entry, mask, number in allowed_in(register):
            if mask & bits and entry.when is None:
                entries.append((entry, mask))
            elif mask & bits and entry.when and all(self._holds(entry, side, number) for side in read):
                bits, is_idle = bits & ~mask, True
        if is_address and bits:
            found = (remark for remark in self._address(kind, read) if isinstance(remark, Difference))
            return [remark for wrong in found for remark in self._weighed(wrong, [entry for entry, _ in entries])]
        fields = [field for field in register.fields if field.mask & bits]
        remarks = []
        for field in fields if not bits & ~sum(field.mask for field in fields) else [_WHOLE]:
            values = (None if value is None else field.read(value) for value in (mine, theirs))
            difference = Difference.of(f"{register.name}.{field.name}".rstrip("."), values, register=register.offset)
            remarks += self._weighed(difference, [entry for entry, mask in entries if not field.mask & bits & ~mask])
        if None in (mine, theirs) and not context.trust.is_same_driver:
            remarks = unsure(remarks)
        return None if is_idle and not remarks else remarks

    def _weighed(self, difference: Difference, entries: list[Entry]) -> list[Remark]:
        """What the first entry that applies here makes of a difference."""
        for entry in entries:
            if (weighed := self._context.excused(difference, entry)) is not difference:
                return [weighed] if weighed else []
        return [difference]

    def _holds(self, entry: Entry, read: DrawRegisters, number: int) -> bool:
        """A fragment of a stream may leave unsaid what would make a register idle."""
        read.unset.clear()
        return bool(entry.when and entry.when(read, number)) and (self._context.has_defaults or not read.unset)

    def _address(self, kind: _Kind, read: tuple[DrawRegisters, DrawRegisters]) -> list[Remark]:
        shift, addresses = kind.address_shift or 0, []
        uppers = [side.launch.registers.get(kind.upper or -1) for side in read]
        for side, upper in zip(read, uppers, strict=True):
            addresses.append(((side.launch.registers[kind.register.offset] or 0) | (upper or 0) << 32) << shift)
        mask = (ADDRESS_MASK if None not in uppers else (1 << 32 + shift) - 1) >> shift << shift
        return self._context.address(
            kind.register.name,
            addresses[0],
            addresses[1],
            mask,
            is_target=bool(re.fullmatch(r"CB_COLOR._BASE|DB_Z_.*", kind.register.name)),
        )
