"""Cutting a buffer into PM4 packets, and finding the way again after damage."""

from collections.abc import Sequence
from functools import cache

from pm4.hardware.gpus import Target
from pm4.hardware.registers import registers_of
from pm4.packets.framing import Frameable, Framing
from pm4.packets.language.schema import Schema
from pm4.packets.layout import EMPTY, UNDECODABLE
from pm4.packets.type3 import header
from pm4.packets.type3.catalog import CATALOG, type3_schema
from pm4.support import dwords
from pm4.support.findings import Severity
from pm4.support.memo import Memo
from pm4.support.text import counted

CALLS = ("INDIRECT_BUFFER", "INDIRECT_BUFFER_SI", "INDIRECT_BUFFER_CONST", "RUN_LIST")
_CALL_OPCODES = {schema.opcode for name in CALLS for schema in CATALOG.by_name[name]}
_FILLERS = (header.NOP_FILLER, header.TYPE2_FILLER)
_SHORT = 64  # Data is very unlikely to look like the header of a known packet that is this short.
_EMPTY_RUN = 8


class Headers:
    """What a dword would mean as a header, to any of these readers."""

    def __init__(self, readers: tuple[Target, ...]) -> None:
        self.target = readers[0]
        self.length: Memo[int, int] = Memo(self._valid_length)  # 0 unless it is a known packet of a fit length.
        self.plain: dict[int, int] = {}  # The lengths of those that need no further thought.
        self._readers = readers

    def schema(self, first: int) -> Schema | None:
        return type3_schema(first, self.target)

    def _valid_length(self, first: int) -> int:
        if header.TYPE.number(first) != 3:
            return int(first == header.TYPE2_FILLER)
        schema, length = self.schema(first), header.claimed_dwords(first)
        return length if schema and any(schema.allows_length(reader, length) for reader in self._readers) else 0

    def is_flexible(self, first: int) -> bool:
        """Whether a wrong count in this header could have passed for a right one."""
        schema = self.schema(first) if first not in _FILLERS and self.length[first] else None
        variants = schema.variants(self.target) if schema else []
        return any(variant.step or variant.dwords != variants[0].dwords for variant in variants)


headers_of = cache(Headers)


class RepairingFraming(Framing):
    """Every header states its length, so after a wrong one the next packet can be sought."""

    def __init__(self, buffer: Frameable, headers: Headers) -> None:
        super().__init__(buffer)
        self._headers = headers
        self._words: Sequence[int] = dwords.view(buffer.data)
        self._frame()

    def _frame(self) -> None:
        words, size, add, plain = self._words, self._size, self.starts.append, self._headers.plain.get
        at = 0
        while at < size:
            end = at + plain(words[at], size + 1)
            if end <= size:
                add(at)
                at = end
            else:
                at = self._consider(at)
        add(size)

    def _consider(self, at: int) -> int:
        first = self._words[at]
        length = self._headers.length[first]
        if length and at + length <= self._size:
            self.starts.append(at)
            if header.OPCODE.number(first) in _CALL_OPCODES:
                self.calls.append(at)
            else:
                self._headers.plain[first] = length
            return at + length
        if (resumed := self._shorten_previous(at)) is not None:
            return resumed
        kind, claimed_end = header.TYPE.number(first), at + header.claimed_dwords(first)
        if kind == 3 and not first & header.TYPE3_CELL.reserved:
            if self._headers.schema(first):
                return self._miscounted(at, claimed_end)
            if claimed_end - at <= _SHORT or self._goes_on(claimed_end):
                return self._unknown(at, claimed_end)
        elif kind != 1 and self._is_old_style(at, kind, claimed_end):
            self._suspect_previous(at, "warning")
            self.starts.append(at)
            if kind == 0:
                self.report(at, "warning", "type0-packet", "drivers do not write type-0 packets on these GPUs")
            return claimed_end
        return self._garbage(at)

    def _is_start(self, at: int) -> bool:
        """Whether there is good evidence that a packet starts here."""
        first = self._words[at]
        length = self._headers.length[first]
        if not length or first & header.TYPE3_CELL.reserved or at + length > self._size:
            return False
        if length <= _SHORT and first != header.TYPE2_FILLER:
            return True
        return at + length == self._size or self._headers.length[self._words[at + length]] > 0

    def _goes_on(self, at: int) -> bool:
        return at == self._size or (at < self._size and self._is_start(at))

    def _next_start(self, at: int) -> int:
        words = self._words
        return next((i for i in range(at, self._size) if words[i] >> 31 and self._is_start(i)), self._size)

    def _swallowed(self, start: int, end: int, overshoot: bool) -> int | None:
        """The first packet inside start..end from which packets run on past `end`, or just up to it."""
        leads_out: dict[int, bool] = {}  # For each such packet: whether more than padding lies on its way.
        for at in range(end - 1, start, -1):
            if self._words[at] >> 31 and self._is_start(at):
                following = at + self._headers.length[self._words[at]]
                if following in leads_out or (following > end if overshoot else following == end):
                    leads_out[at] = self._words[at] not in _FILLERS or leads_out.get(following, False)
        return min((at for at, is_work in leads_out.items() if is_work), default=None)

    def _flexible_previous(self) -> int | None:
        previous = self.starts[-1] if self.starts else None
        if previous is None or previous in self.irregular or not self._headers.is_flexible(self._words[previous]):
            return None
        return previous

    def _shorten_previous(self, at: int) -> int | None:
        """A count that is too large lands inside a later packet."""
        previous = self._flexible_previous()
        inner = None if previous is None else self._swallowed(previous, at, overshoot=True)
        if previous is not None and inner is not None:
            self._blame_count(previous, inner)
        return inner

    def _blame_count(self, at: int, real_end: int) -> None:
        self.irregular[at] = None
        claimed = header.claimed_dwords(self._words[at])
        message = (
            f"{self._name(at)}'s count is probably wrong: it claims {claimed} dwords,"
            f" but the next packet starts after {real_end - at}"
        )
        self.report(at, "error", "wrong-length", message)

    def _suspect_previous(self, at: int, severity: Severity) -> None:
        if (previous := self._flexible_previous()) is not None:
            message = (
                f"{self._name(previous)}'s count is probably wrong:"
                f" what follows it, at offset {self._buffer.offset(at)}, looks more like data than a packet"
            )
            self.report(previous, severity, "suspect-count", message)

    def _miscounted(self, at: int, claimed_end: int) -> int:
        """A known packet whose count does not suit it, or runs past the end."""
        self.starts.append(at)
        schema = self._headers.schema(self._words[at])
        assert schema is not None
        variants = schema.variants(self._headers.target)
        ends = {claimed_end, *(at + variant.dwords for variant in variants if not variant.step)}
        end = min((end for end in ends if self._goes_on(end)), default=None)
        if end is None and claimed_end > self._size:
            end = self._swallowed(at, self._size, overshoot=False) if self._size - at <= header.MAX_DWORDS else None
            if end is None:
                return self._truncated(at, claimed_end)
        if end is None:
            end = self._next_start(at + 1)
        if end != claimed_end:
            self._blame_count(at, end)
        return end

    def _truncated(self, at: int, claimed_end: int) -> int:
        self.truncated(at, self._name(at), claimed_end - at)
        return self._size

    def _unknown(self, at: int, claimed_end: int) -> int:
        self.starts.append(at)
        opcode = header.OPCODE.number(self._words[at])
        self.report(at, "error", "unknown-opcode", f"opcode {opcode:#04x} is not a known packet")
        following = self._words[claimed_end] if claimed_end < self._size else 0
        if self._goes_on(claimed_end) or (
            header.TYPE.number(following) == 3 and not following & header.TYPE3_CELL.reserved
        ):
            return claimed_end
        end = self._next_start(at + 1)
        if end == self._size and claimed_end > end:
            return self._truncated(at, claimed_end)
        if end < claimed_end:
            self.irregular[at] = None
        return min(end, claimed_end)

    def _is_old_style(self, at: int, kind: int, claimed_end: int) -> bool:
        """Almost any small number reads as a type-0 header, so it takes more than a fitting length."""
        first = self._words[at]
        if kind != 0:
            return kind == 2 and self._goes_on(claimed_end)
        if not header.BASE_INDEX.number(first) or claimed_end > self._size or (at == 0 and self._buffer.is_ring):
            return False
        table = registers_of(self._headers.target.gpu)
        is_known = table.at(4 * header.BASE_INDEX.number(first)).is_known
        if not self._goes_on(claimed_end):
            return is_known and table.at(4 * header.BASE_INDEX.number(self._words[claimed_end])).is_known
        return claimed_end - at <= _SHORT and (is_known or self._flexible_previous() is None)

    def _garbage(self, at: int) -> int:
        end = self._next_start(at + 1)
        length, zeros = end - at, sum(not self._words[i] for i in range(at, end))
        is_ring = self._buffer.is_ring
        is_long = length >= _EMPTY_RUN or length == self._size
        name = EMPTY if is_long and 4 * zeros >= 3 * length else UNDECODABLE
        if name == EMPTY:
            what = "the buffer looks empty" if length == self._size else "this part looks empty"
            message = f"{what}: {zeros:,} of {counted(length, 'dword')} are zero"
            self.report(at, "note" if is_ring else "warning", "empty-buffer", message)
        elif at == 0 and end < self._size:
            message = f"the buffer starts inside a packet; the first whole one comes after {counted(length, 'dword')}"
            self.report(at, "note" if is_ring else "error", "starts-inside-packet", message)
        else:
            self._suspect_previous(at, "error")
            resumes = f"; packets go on at offset {self._buffer.offset(end)}" if end < self._size else ""
            self.report(at, "error", "undecodable", f"no packet starts in {counted(length, 'dword')}{resumes}")
        self.starts.append(at)
        self.irregular[at] = name
        return end

    def _name(self, at: int) -> str:
        schema = self._headers.schema(self._words[at])
        return schema.packet_name if schema else "the packet"
