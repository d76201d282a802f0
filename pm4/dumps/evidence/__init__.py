"""Readers of what tells about a hang without being packets. Any text may hold any of it, beside a dump or alone."""

from pm4.dumps.evidence import allocations, breadcrumbs, debug_agent, logs, registers, rocm_log, waves
from pm4.stream.dump import Dump
from pm4.stream.hang_record import HangRecord

_READERS = (registers, waves, debug_agent, rocm_log, breadcrumbs, allocations)


def rows_in(text: str) -> str:
    """A pattern for the lines with dwords that these readers take in this text."""
    rows = [waves.ROWS]
    if registers.has_kfd_queues(text):
        rows.append(registers.ROWS)
    if debug_agent.recognises(text):
        rows.append(debug_agent.ROWS)
    return "|".join(rows)


def add_evidence(dump: Dump, text: str, with_prefixes: str) -> bool:
    """Whether the text had any. `with_prefixes` is the same text as the log had it."""
    record = HangRecord()
    logs.read(with_prefixes, record)
    for reader in _READERS:
        reader.read(text, dump, record)
    if record.sources:
        dump.hang = dump.hang.joined(record) if dump.hang else record
    return bool(record.sources)
