"""Readers of what tells about a hang without being packets. Any text may hold any of it, beside a dump or alone."""

from pm4.dumps.evidence import allocations, kernel_log, registers, rocm_log, waves
from pm4.stream.dump import Dump
from pm4.stream.hang_record import HangRecord

_READERS = (kernel_log, registers, waves, rocm_log, allocations)


def rows_in(text: str) -> str:
    """A pattern for the lines with dwords that these readers take in this text."""
    return f"{waves.ROWS}|{registers.ROWS}" if registers.has_kfd_queues(text) else waves.ROWS


def add_evidence(dump: Dump, text: str) -> bool:
    """Whether the text had any."""
    record = HangRecord()
    for reader in _READERS:
        reader.read(text, dump, record)
    if record.sources:
        dump.hang = dump.hang.joined(record) if dump.hang else record
    return bool(record.sources)
