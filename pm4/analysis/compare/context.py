"""What the parts of the engine share, and what `check` and `diff` each have to supply."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import NamedTuple

from pm4.analysis.compare.addresses import AddressBook, Place
from pm4.analysis.compare.differences import Difference, Remark, Unverified, Weight
from pm4.analysis.compare.may_differ import Entry, Excuse
from pm4.analysis.compare.steps import Side
from pm4.hardware.registers import registers_of
from pm4.stream.memory import DumpMemory
from pm4.support.dwords import ADDRESS_MASK

_TILE_SWIZZLE = 0x3_FF00  # The bits of a target's address in which the driver may put a pattern of pipes and banks.


class Trust(NamedTuple):
    """How far the reference is to be believed."""

    # Whether the subject's driver is the reference's own, so that any difference in its ways is a fault.
    is_same_driver: bool
    knows_compiler: bool  # Whether the compiler's choices must agree, and
    knows_layouts: bool  # whether the layouts of images must.
    notes_choices: bool = False  # Whether to list those that differ even so.
    knows_shading: bool = True  # Whether it is known which pixel shaders run for each sample.


class Context:
    """The two sides, and the addresses that tie them together."""

    def __init__(
        self, reference: Side, subject: Side, book: AddressBook, place: Callable[[int], Place | None], trust: Trust
    ) -> None:
        self.reference, self.subject, self.book, self.trust = reference, subject, book, trust
        self.gpu, self.table = subject.gpu, registers_of(subject.gpu)
        self.place = place  # None for an address that must be the same in the subject.
        # The images within which the reference only estimates where things lie, and whether each has only one level.
        self.loose: Mapping[str, bool] = {}
        self.loose_ranges: Sequence[tuple[range, bool]] = ()  # The same for those whose addresses are known.
        self.has_defaults = True  # Whether a register that nothing has set can be taken to be 0.
        self.open_symbols: dict[str, tuple[int, DumpMemory | None]] = {}  # With their starts, as the subject has them.

    def draft(self) -> "Context":
        """For trying a guess, whose addresses must not be held against later packets."""
        draft = copy(self)
        draft.book, draft.open_symbols = self.book.draft(), {}
        return draft

    def address(
        self,
        what: str,
        expected: int,
        found: int,
        mask: int = ADDRESS_MASK,
        memory: DumpMemory | None = None,
        is_target: bool = False,
    ) -> list[Remark]:
        """Compare two addresses, of which the packets show the bits in `mask`."""
        place = self.place(expected) if expected & mask and (found & mask or mask != ADDRESS_MASK) else None
        if place is None:
            if not (expected ^ found) & mask or self._may_be_guessed(expected, found, mask, is_target):
                return []
            return [Difference(what, f"{expected & mask:#x}", f"{found & mask:#x}")]
        if place.symbol in self.loose and not (is_target and place.offset == 0 and self.loose[place.symbol]):
            return []
        if mask == ADDRESS_MASK or place.symbol not in self.open_symbols:
            self.open_symbols[place.symbol] = found - place.offset & mask, memory if mask == ADDRESS_MASK else None
        difference = self.book.sight(what, place, found, mask)
        return [difference] if difference else []

    def _may_be_guessed(self, expected: int, found: int, mask: int, is_target: bool) -> bool:
        """Whether `expected` only guesses where a part of an image lies, and `found` could be the truth."""
        for span, has_one_level in self.loose_ranges:
            if 0 <= (offset := (expected & mask) - (span.start & mask)) < len(span):
                is_start = is_target and offset == 0 and has_one_level
                return not (is_start and (expected ^ found) & mask & ~_TILE_SWIZZLE)
        return False

    def excused(self, difference: Difference, entry: Entry) -> Remark | None:
        """A difference as an entry of the table weighs it. None if it is not worth a word."""
        if entry.excuse is Excuse.SHADING:
            return difference if self.trust.knows_shading else Unverified.COMPILER
        if entry.excuse is Excuse.VERSION:
            is_certain = self.trust.is_same_driver or self.trust.notes_choices
            return difference if is_certain else difference._replace(weight=Weight.UNSURE)
        if entry.excuse is Excuse.METHOD:
            return difference if self.trust.is_same_driver else None
        if entry.excuse in (Excuse.COMPILER, Excuse.LAYOUT):
            if self.trust.knows_compiler if entry.excuse is Excuse.COMPILER else self.trust.knows_layouts:
                return difference
            return (
                difference._replace(weight=Weight.COMPILER, reason=entry.reason) if self.trust.notes_choices else None
            )
        return difference._replace(weight=Weight.SPEED, reason=entry.reason) if entry.excuse is Excuse.SPEED else None
