"""Comparing what lowering says lies behind a pointer with what a capture's memory holds there."""

from collections.abc import Iterator, Sequence

from pm4.analysis.compare.addresses import Place
from pm4.analysis.compare.context import Context
from pm4.analysis.compare.descriptors import descriptors
from pm4.analysis.compare.differences import Difference, Remark, Unverified, changes_result
from pm4.execution.pointers import full_address
from pm4.hardware.descriptors import DESCRIPTOR_DWORDS
from pm4.lowering.cs.addresses import AnyRow, DescriptorRow, DriverMemory, MemoryRow
from pm4.lowering.cs.unknowns import LOST, Estimate, GpuAddress, stand_in
from pm4.lowering.lowered import Lowered
from pm4.stream.memory import CapturedMemory, DumpMemory
from pm4.support import dwords
from pm4.support.dwords import DWORD_MASK

_MOST_DIFFERENCES = 3  # Behind one pointer.


class PointedAt:
    """Compares the memory behind a shader's pointers with what the model put there."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._judged: dict[tuple[str, int, int], list[Remark]] = {}
        self._tried: dict[tuple[str, int, int], bool] = {}

    def block(self, block: DriverMemory, address: int, memory: DumpMemory, lowered: Lowered) -> list[Remark]:
        """`address` is where the dump has it."""
        key = block.name, address, id(memory)
        if key not in self._judged:
            remarks = self._judged[key] = []
            distinct = block.distinct_rows
            rows = distinct(lambda offset, size: memory.read(address + offset, size)) if distinct else block.rows()
            for number, row in enumerate(rows):
                own = self._row(block, row, address, memory, lowered)
                if own is None:
                    remarks.append(self._lacking(block, address + row.offset, memory, is_first=not number))
                    break
                remarks += own
                if (
                    len(remarks) >= _MOST_DIFFERENCES
                    and sum(changes_result([remark]) for remark in remarks) >= _MOST_DIFFERENCES
                ):
                    break
        return self._judged[key]

    def could_be(self, block: DriverMemory, address: int, memory: DumpMemory, lowered: Lowered) -> bool:
        """Whether the dump may have the block there. Nothing is learnt from asking."""
        key = block.name, address, id(memory)
        if key not in self._tried:
            remarks = PointedAt(self._context.draft()).block(block, address, memory, lowered)
            self._tried[key] = not changes_result(remarks) and Unverified.NOT_KEPT not in remarks
        return self._tried[key]

    @staticmethod
    def _lacking(block: DriverMemory, address: int, memory: DumpMemory, is_first: bool) -> Remark:
        if isinstance(memory, CapturedMemory) and memory.buffer_at(address) is None:
            return Difference(f"the pointer to {block.name}", "an address that is mapped", f"{address:#x}")
        return Unverified.NOT_KEPT if is_first else Unverified.PART_OF_MEMORY

    def _row(
        self, block: DriverMemory, row: AnyRow, start: int, memory: DumpMemory, lowered: Lowered
    ) -> list[Remark] | None:
        """None if the memory lacks it."""
        data = memory.read(
            start + row.offset, 4 * (DESCRIPTOR_DWORDS[row.kind] if isinstance(row, DescriptorRow) else len(row.words))
        )
        if data is None:
            return None
        if not isinstance(row, DescriptorRow):
            words = dwords.unpack(data)
            return [] if words == tuple(row.words) else list(self._words(block, row, words, memory, lowered))
        found = int.from_bytes(data, "little")
        if found == row.bits and (row.address is None or row.address.symbol is None):
            return []
        what = f"{row.meaning.partition(' at 0x')[0]}, in {block.name},"
        return descriptors(self._context, what, row.kind, row.bits, row.known, found, row.reach)

    def _words(
        self, block: DriverMemory, row: MemoryRow, found: Sequence[int], memory: DumpMemory, lowered: Lowered
    ) -> Iterator[Remark]:
        for i, (word, value) in enumerate(zip(row.words, found, strict=True)):
            if word == value or isinstance(word, Estimate):
                if word is LOST:
                    yield Unverified.LOST_VALUES
                continue
            what = f"byte {row.offset + 4 * i} of {block.name}"
            if not isinstance(word, GpuAddress) or word.symbol is None:
                if stand_in(word) != value:
                    yield Difference(what, stand_in(word), value)
            elif inner := lowered.block(word.symbol):
                yield from self.block(inner, full_address(self._context.gpu, value), memory, lowered)
            elif not word.shift:  # The upper half of an address tells nothing more.
                self._context.open_symbols.setdefault(word.symbol, (0, None))
                yield from filter(
                    None, [self._context.book.sight(what, Place(word.symbol, word.offset), value, DWORD_MASK)]
                )
