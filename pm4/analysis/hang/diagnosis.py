"""What `hang` answers. Each statement says whether the dump shows it or it is inferred."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pm4.analysis.common.shader_code import ShaderCode
from pm4.analysis.hang.cp_position import RingSubmission
from pm4.execution.dispatch_state import DispatchState
from pm4.hardware.gpus import Gpu
from pm4.packets.packet import Packet
from pm4.stream.incidents import Suspect, Timeout
from pm4.stream.stream import Stream
from pm4.support.findings import Finding

LISTED = 4  # Of each kind of thing, so that the answer fits one screen.


class PageFault(NamedTuple):
    """None stands for what the files do not tell. `client` is the kernel's name, and `buffer` a phrase."""

    address: int | None
    hub: str | None
    client: str | None
    access: str | None
    vmid: int | None
    buffer: str | None


class WaveGroup(NamedTuple):
    """Waves at one place. `launches` are those that have this shader."""

    shader: int | None
    pc: int
    count: int  # type: ignore[assignment]  # It hides tuple.count, which nothing needs.
    instruction: str | None
    launches: list[Packet]


class IncidentSummary(NamedTuple):
    """One of the incidents in the logs. `number` counts from 1, and `--incident` takes it."""

    number: int
    when: str | None
    device: str | None
    process: str | None
    what: str
    is_explained: bool


class Statement(NamedTuple):
    """One sentence of a diagnosis. It is marked if the evidence only suggests it."""

    topic: str
    text: str
    is_inferred: bool = False


@dataclass
class Diagnosis:
    """`statements` tell it all in words; the other fields hold the same for programs."""

    gpu: Gpu | None  # None where nothing in the files shows it.
    assumptions: list[str]
    gpu_words: str | None = None
    process: str | None = None
    device: str | None = None
    ring: str | None = None
    fault_address: int | None = None
    pending: list[RingSubmission] = field(default_factory=list)
    running_ib: int | None = None
    stopped_at: Packet | None = None
    neighbours: list[Packet] = field(default_factory=list)
    first_unreached_trace_point: int | None = None
    commands: list[str] = field(default_factory=list)
    last_launch: Packet | None = None
    dispatch: DispatchState | None = None
    near_fault: list[Packet] = field(default_factory=list)
    kernel: str | None = None
    fault: PageFault | None = None
    timeouts: list[Timeout] = field(default_factory=list)
    busy: list[str] = field(default_factory=list)
    last_packets: dict[str, list[str]] = field(default_factory=dict)  # By engine, the newest first.
    waves: list[WaveGroup] = field(default_factory=list)
    shaders: list[ShaderCode] = field(default_factory=list)
    incidents: list[IncidentSummary] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    shader_names: list[str] = field(default_factory=list)
    firmware: dict[str, str] = field(default_factory=dict)
    unknown_lines: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def say(self, topic: str, text: str, is_inferred: bool = False) -> None:
        self.statements.append(Statement(topic, text, is_inferred))


def place_of(stream: Stream, packet: Packet) -> str:
    """Where a packet lies, with the Vulkan call that wrote it if a capture tells that."""
    call = stream.call_at(packet.buffer, packet.offset)
    return f"{packet.place}, of {call}" if call else packet.place
