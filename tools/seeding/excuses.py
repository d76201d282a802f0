"""Looking a change up in the table of what may differ, without asking the comparison that is under test."""

from collections.abc import Sequence

import pm4
from pm4.analysis.compare.allowed import allowed_in, entry_for, table_name
from pm4.analysis.compare.may_differ import Entry, Excuse
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.registers import Launch
from pm4.execution.sync_actions import actions_of
from pm4.hardware.registers import Register

UNREAD = "no launch runs with that value"
# The other entries only say where else a field is compared.
_FREE = (Excuse.IDLE, Excuse.SPEED, Excuse.DRIVERS, Excuse.BARRIERS)


def _in_words(entry: Entry | None) -> str | None:
    return entry.excuse.value if entry and entry.excuse in _FREE else None


def register_excuse(register: Register, bits: int, launches: Sequence[Launch]) -> str | None:
    """Why some bits of a register may differ for all these launches."""
    excuse: str | None = UNREAD
    for launch in launches:
        if launch.is_dispatch != register.name.startswith("COMPUTE_"):
            continue
        read, free = DrawRegisters(launch), 0
        number = register.name.removeprefix("COMPUTE_USER_DATA_")
        if number.isdigit() and int(number) >= read.number("COMPUTE_PGM_RSRC2", "user_sgpr"):
            continue
        for entry, mask, index in allowed_in(register):
            if mask & bits and entry.excuse in _FREE and (entry.when is None or entry.when(read, index)):
                excuse, free = _in_words(entry), free | mask
        if bits & ~free:
            return None
    return excuse


def packet_excuse(packet: pm4.Packet, field: str) -> str | None:
    if packet.name == "EVENT_WRITE" and field == "event_type" and actions_of(packet.fields):
        return Excuse.BARRIERS.value
    return _in_words(entry_for(True, table_name(packet), field))


def descriptor_excuse(kind: str, field: str) -> str | None:
    return _in_words(entry_for(False, kind, field))
