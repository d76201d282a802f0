"""What the kernel, a driver or a debugger noted about a hang, apart from packets."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple


class Timeout(NamedTuple):
    """`signaled` is the last fence that was done, and `emitted` the last that was submitted."""

    ring: str
    signaled: int | None = None
    emitted: int | None = None
    is_recovered: bool = False  # By killing its waves, without a reset.


@dataclass
class Fault:
    """None stands for what the source does not print."""

    source: str
    address: int | None = None
    status: int | None = None
    hub: str | None = None
    vmid: int | None = None
    client: str | None = None
    access: str | None = None
    process: str | None = None


class Allocation(NamedTuple):
    start: int
    end: int
    what: str
    is_freed: bool = False


class Wave(NamedTuple):
    place: str
    pc: int
    status: int | None
    shader: int | None = None  # Where umr takes its shader to start.
    vmid: int | None = None


class CodeRow(NamedTuple):
    dword: int
    text: str


class AqlQueue(NamedTuple):
    """The pointers count packets, and do not wrap."""

    rptr: int
    wptr: int


CHIP = ""  # The block of the registers that are not one queue's.


@dataclass
class HangRecord:
    process: str | None = None
    kernel: str | None = None
    ring: str | None = None  # The one that a devcoredump is about.
    timeouts: list[Timeout] = field(default_factory=list)  # In the log's order.
    faults: list[Fault] = field(default_factory=list)
    events: list[str] = field(default_factory=list)  # Illegal packets and resets, as the log has them.
    registers: dict[str, dict[str, int]] = field(default_factory=dict)  # By block, such as "mec 0.1.2".
    headers: dict[str, dict[str, list[int]]] = field(default_factory=dict)  # By block and engine, the newest first.
    job_ibs: list[int] = field(default_factory=list)  # The addresses of the timed-out job's.
    last_trace_point: int | None = None
    last_secondary_trace_point: int | None = None
    is_log_cut: bool = False
    address32_hi: int | None = None
    allocations: list[Allocation] = field(default_factory=list)
    waves: list[Wave] = field(default_factory=list)
    code: dict[int, dict[int, CodeRow]] = field(default_factory=dict)  # By a shader's address and a byte in it.
    aql_queue: AqlQueue | None = None
    sources: list[str] = field(default_factory=list)  # The kinds of evidence that were found.

    def joined(self, other: "HangRecord") -> "HangRecord":
        """Both together. Where they disagree, this one counts."""
        both = HangRecord()
        for name in (each.name for each in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, dict):
                setattr(both, name, {key: theirs.get(key, {}) | mine.get(key, {}) for key in mine | theirs})
            else:
                setattr(
                    both,
                    name,
                    mine + theirs if isinstance(mine, list) else theirs if mine is None or mine is False else mine,
                )
        return both
