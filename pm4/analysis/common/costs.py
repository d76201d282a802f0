"""What packets cost, as counts. None of them is a time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from pm4.execution.registers import is_draw, is_launch
from pm4.execution.sync_actions import SYNCHRONISING, actions_of
from pm4.hardware import flush_bits
from pm4.hardware.registers import CONTEXT
from pm4.packets.layout import Layout
from pm4.packets.packet import Packet
from pm4.radv.meta import MetaOp
from pm4.support.memo import Memo
from pm4.support.text import counted

_WAITS = flush_bits.WAIT_COMPUTE | flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX
_CACHE_ACTIONS = (
    flush_bits.FLUSH_TARGETS
    | flush_bits.WRITE_BACK_L2
    | flush_bits.INVALIDATE_L2
    | flush_bits.INVALIDATE_INSTRUCTIONS
    | flush_bits.INVALIDATE_SCALAR
    | flush_bits.INVALIDATE_VECTOR
)


@dataclass(slots=True)
class Cost:
    """`flushes` counts each cache that is flushed or invalidated. `own_work` has the driver's launches by purpose."""

    packets: int = 0
    dwords: int = 0
    draws: int = 0
    dispatches: int = 0
    context_rolls: int = 0
    waits: int = 0
    flushes: int = 0
    own_work: Counter[MetaOp] = field(default_factory=Counter)

    def add(self, other: "Cost", share: int = 1) -> None:
        """With a `share`, one of so many runs that `other` stands for."""
        for name in COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name) // share)
        for purpose, count in other.own_work.items():
            self.own_work[purpose] += count // share

    def saved_by(self, cheaper: "Cost") -> "Cost":
        counts = {name: getattr(self, name) - getattr(cheaper, name) for name in COUNTS}
        return Cost(**counts, own_work=self.own_work - cheaper.own_work)


COUNTS = ("packets", "dwords", "draws", "dispatches", "context_rolls", "waits", "flushes")


class Meter:
    """Adds packets to costs, in the order in which they run.

    A context rolls at a draw after any change of its state.
    """

    def __init__(self) -> None:
        self._is_context_dirty = False
        self._actions: dict[bytes, int] = {}

    def actions(self, layout: Layout, data: bytes) -> int:
        if data not in self._actions:
            self._actions[data] = actions_of(layout.fields(data)) if layout.is_whole else 0
        return self._actions[data]

    def count(self, cost: Cost, layout: Layout, data: bytes, purpose: MetaOp | None = None) -> None:
        """A launch with a `purpose` is the driver's own."""
        kind = _KINDS[layout]
        if kind is _Kind.PADDING:
            return
        cost.packets += 1
        cost.dwords += len(data) >> 2
        if kind is _Kind.CONTEXT:
            self._is_context_dirty = True
        elif kind is _Kind.SYNC:
            cost.waits += bool(self.actions(layout, data) & _WAITS)
            cost.flushes += (self.actions(layout, data) & _CACHE_ACTIONS).bit_count()
        elif kind is not _Kind.OTHER:
            if purpose is not None:
                cost.own_work[purpose] += 1
            elif kind is _Kind.DRAW:
                cost.draws += 1
            else:
                cost.dispatches += 1
            if kind is _Kind.DRAW:
                cost.context_rolls += self._is_context_dirty
                self._is_context_dirty = False


class _Kind(Enum):
    """What a packet counts as."""

    PADDING = auto()
    CONTEXT = auto()
    SYNC = auto()
    DRAW = auto()
    DISPATCH = auto()
    OTHER = auto()


def _kind_of(layout: Layout) -> _Kind:
    if layout.name in ("NOP", "TYPE2"):
        return _Kind.PADDING
    if is_launch(layout.name):
        return _Kind.DRAW if is_draw(layout.name) else _Kind.DISPATCH
    if layout.registers and CONTEXT.holds(layout.registers[0][1].offset):
        return _Kind.CONTEXT
    return _Kind.SYNC if layout.name in SYNCHRONISING else _Kind.OTHER


_KINDS = Memo(_kind_of)


def cost_of(packets: Iterable[Packet]) -> Cost:
    cost, meter = Cost(), Meter()
    for packet in packets:
        meta = packet.origin.meta if packet.origin else None
        meter.count(cost, packet.layout, packet.data, meta.op if meta else None)
    return cost


def cost_in_words(cost: Cost) -> str:
    """Those of its counts that are above 0."""
    nouns = {
        "packets": "packet",
        "draws": "draw",
        "context_rolls": "context roll",
        "waits": "wait",
        "flushes": "cache flush",
    }
    parts = [counted(getattr(cost, name), noun) for name, noun in nouns.items() if getattr(cost, name) > 0]
    return ", ".join(parts + [f"{count} x {op.purpose}" for op, count in cost.own_work.items()]) or "no packets"
