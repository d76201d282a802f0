"""What the kernel, a driver or a debugger noted about a hang, apart from packets."""

from dataclasses import dataclass, field, fields
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pm4.stream.incidents import Fault, Incident, Process, Timeout


class AllocationKind(Enum):
    """What a range of addresses belongs to."""

    BUFFER_OBJECT = auto()  # The kernel's memory.
    RESOURCE = auto()  # A buffer or an image that is bound to it.
    OTHER_OBJECT = auto()


class Allocation(NamedTuple):
    """A range of GPU addresses that the driver logged."""

    start: int
    end: int
    kind: AllocationKind
    type_name: str
    name: str = ""
    is_freed: bool = False

    @property
    def what(self) -> str:
        return f"{self.type_name} {self.name}".strip()


class Wave(NamedTuple):
    """A wave that was still running at the hang."""

    place: str
    pc: int
    status: int | None
    shader: int | None = None  # Where umr takes its shader to start.
    vmid: int | None = None
    stop_reason: str | None = None
    function: str | None = None
    instruction: str | None = None


class CodeRow(NamedTuple):
    """One dword of a shader, with the text that the report has for it."""

    dword: int
    text: str


class AqlQueue(NamedTuple):
    """The pointers count packets, and do not wrap."""

    rptr: int
    wptr: int  # The index of the packet that was logged last.


CHIP = ""  # The block of the registers that are not one queue's.


class Source(StrEnum):
    """A kind of evidence."""

    KERNEL_LOG = "a kernel log"
    PROGRAM_OUTPUT = "a program's output"
    DEVCOREDUMP = "a devcoredump"
    REGISTERS = "registers"
    ROCM_LOG = "ROCm's log"
    DEBUG_AGENT = "the ROCr debug agent's waves"
    RADV_BUFFERS = "RADV's buffers"
    RADV_FAULT = "RADV's report of a fault"
    UMR_WAVES = "umr's waves"
    UMR_SHADERS = "umr's shaders"
    BREADCRUMBS = "the breadcrumbs of DXVK or vkd3d-proton"


@dataclass
class HangRecord:
    """All that the evidence says of one hang, other than packets."""

    process: Process | None = None
    kernel: str | None = None
    ring: str | None = None  # The one that a devcoredump is about.
    timeouts: list[Timeout] = field(default_factory=list)  # In the log's order.
    faults: list[Fault] = field(default_factory=list)
    incidents: list[Incident] = field(
        default_factory=list
    )  # Of logs. `timeouts` and `faults` get those of the one that is picked.
    uptime: float | None = None  # When a devcoredump was taken.
    shows_no_fault: bool = False
    gpu_words: str | None = None  # Where the dump's GPU stands for a range of generations.
    firmware: dict[str, str] = field(default_factory=dict)
    shader_names: list[str] = field(default_factory=list)  # Of the kernels or shaders that a runtime names.
    breadcrumbs: list[str] = field(default_factory=list)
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
    sources: list[Source] = field(default_factory=list)  # The kinds of evidence that were found.

    def joined(self, other: "HangRecord") -> "HangRecord":
        """Both together. Where they disagree, this one counts."""
        both = HangRecord()
        for name in (member.name for member in fields(self)):
            mine, theirs = getattr(self, name), getattr(other, name)
            if name == "firmware":
                both.firmware = theirs | mine
            elif isinstance(mine, dict):
                setattr(both, name, {key: theirs.get(key, {}) | mine.get(key, {}) for key in mine | theirs})
            else:
                if isinstance(mine, list):
                    setattr(both, name, mine + theirs)
                else:
                    setattr(both, name, theirs if mine is None or mine is False else mine)
        return both
