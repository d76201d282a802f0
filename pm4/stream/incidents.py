"""What a log tells: events, and the incidents that they make up. An incident is one hang or fault of one GPU."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pm4.hardware.gpus import Gpu


class Timeout(NamedTuple):
    """`signaled` is the last fence that was done, and `emitted` the last that was submitted."""

    ring: str
    signaled: int | None = None
    emitted: int | None = None
    is_recovered: bool = False  # By killing its waves, without a reset.


class Process(NamedTuple):
    """The kernel's own jobs have the PID 0."""

    name: str
    pid: int | None = None

    def __str__(self) -> str:
        return self.name if self.pid is None else f"{self.name} PID: {self.pid}".strip()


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
    process: Process | None = None
    may_be_old: bool = False  # A devcoredump has the last fault since the boot.


class Role(Enum):
    """The part that a message plays in an incident."""

    TIMEOUT = auto()
    FAULT = auto()
    ERROR = auto()  # Something else that can be the first cause.
    REPORT = auto()  # A driver or a runtime in the process has noticed that the GPU failed.
    RESET = auto()  # Recovery begins or goes on.
    RECOVERED = auto()
    AFTERMATH = auto()
    UNKNOWN = auto()  # An error that the table lacks.


class Suspect(StrEnum):
    """What evidence points at."""

    PROGRAM = "program"
    DRIVER = "driver"
    FIRMWARE = "firmware"
    HARDWARE = "hardware"
    LONG_JOB = "long job"


class Stack(StrEnum):
    """The software that submitted the work."""

    VULKAN = "vulkan"
    ROCM = "rocm"
    RADEON = "radeon"  # The older kernel driver, which has no devcoredump.


class Message(NamedTuple):
    """A row of the table of messages. `meaning` may name the groups of `pattern` in braces."""

    pattern: str
    role: Role
    meaning: str
    suspect: Suspect | None = None
    stack: Stack | None = None


class Moment(NamedTuple):
    """When a line was logged: in `seconds`, and as the log puts it. `is_uptime` if it counts from the boot."""

    seconds: float
    text: str
    is_uptime: bool


@dataclass
class Event:
    """One message, with what the lines after it add. `text` is its first line, without the log's prefixes."""

    message: Message
    meaning: str
    text: str
    line: int
    moment: Moment | None = None
    boot: int = 0
    device: str | None = None  # Its PCI address.
    process: Process | None = None
    timeout: Timeout | None = None
    fault: Fault | None = None

    @property
    def role(self) -> Role:
        return self.message.role


class GpuHint(NamedTuple):
    """What a log shows of the chip.

    Where that is only a range of generations, `words` say so, and `gpu` is one of them.
    """

    gpu: Gpu
    words: str | None = None


@dataclass
class Incident:
    """`events` are in the order in which they happened."""

    events: list[Event]
    device: str | None = None
    gpu: GpuHint | None = None
    kernel: str | None = None
    card: str | None = None  # The folder in /sys/class/drm, if the log announces a devcoredump.
    firmware: dict[str, str] = field(default_factory=dict)
    is_of_kernel: bool = True  # Whether it is from the kernel's log, and not from a program's output.

    def of_role(self, *roles: Role) -> list[Event]:
        return [event for event in self.events if event.role in roles]

    @property
    def before_reset(self) -> list[Event]:
        """What may be a cause. Once recovery has begun, errors follow from that."""
        count = next(
            (i for i, event in enumerate(self.events) if event.role in (Role.RESET, Role.RECOVERED)), len(self.events)
        )
        return self.events[:count] + [event for event in self.events[count:] if event.role is Role.REPORT]

    @property
    def first_cause(self) -> Event | None:
        events = self.before_reset
        causes = (event for event in events if event.role in (Role.TIMEOUT, Role.FAULT, Role.ERROR))
        return next(causes, next((event for event in events if event.role is Role.REPORT), None))

    @property
    def process(self) -> Process | None:
        """The first that is named before the reset."""
        named = (event.process for event in self.before_reset)
        return next(filter(None, named), None)

    @property
    def processes(self) -> list[Process]:
        return list(dict.fromkeys(event.process for event in self.events if event.process))

    @property
    def is_hang(self) -> bool:
        return bool(self.of_role(Role.TIMEOUT, Role.RESET, Role.RECOVERED))
