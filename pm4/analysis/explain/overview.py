"""A stream on one screen: its work, its pipelines' waves, its synchronisation and the driver's own work."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from pm4.analysis.explain.frames import Frames, is_barrier
from pm4.execution.dispatch_state import DispatchState, dispatch_state
from pm4.execution.draw_meaning import MAX_TARGETS, DrawRegisters
from pm4.execution.effects import Operation, Transfer, effects_of
from pm4.execution.operations import kernel_dispatch
from pm4.execution.pointers import full_address
from pm4.execution.registers import Launch, Writer
from pm4.execution.stages import Stage, stages_of
from pm4.execution.sync_actions import SYNCHRONISING, actions_of
from pm4.hardware.occupancy import Occupancy, WaveNeeds, occupancy
from pm4.packets.packet import Origin, Packet
from pm4.radv.meta import MetaShader
from pm4.stream.stream import Stream
from pm4.support.dwords import DWORD_MASK, ceil_div
from pm4.support.findings import Finding

Origins = Callable[[str, int], Origin | None]  # By a packet's buffer and offset.
BARRIERS, OTHER_COMMANDS, SUBMITS, WHOLE_DUMP = "barriers", "other commands", "submits", "the dump"
_TARGET_BASES = (*(f"CB_COLOR{i}_BASE" for i in range(MAX_TARGETS)), "DB_Z_READ_BASE")


class StageUse(NamedTuple):
    """Where the counts of registers in `needs` are None, the occupancy is only an upper bound."""

    stage: str
    job: str
    needs: WaveNeeds
    occupancy: Occupancy


@dataclass
class PipelineUse:
    """`waves` and `idle_lanes` leave out the `indirect` launches, whose sizes are in memory or up to a mesh shader.

    For draws they are an estimate for the first stage alone: a lane for each index, with no vertex reused.
    """

    name: str
    is_compute: bool
    stages: list[StageUse]
    work: list[Launch | Packet] = field(default_factory=list)  # A packet is one of AQL. A summary keeps none.
    launches: int = 0
    indirect: int = 0
    waves: int = 0
    idle_lanes: int = 0
    lanes: int = 0

    def add(self, later: "PipelineUse") -> None:
        for name in ("launches", "indirect", "waves", "idle_lanes", "lanes"):
            setattr(self, name, getattr(self, name) + getattr(later, name))


@dataclass
class SyncCost:
    """`actions` counts the packets that ask for each set of waits and cache actions."""

    packets: int = 0
    dwords: int = 0
    actions: Counter[int] = field(default_factory=Counter)

    def times(self, wanted: int) -> int:
        return sum(count for actions, count in self.actions.items() if actions & wanted)


@dataclass
class Overview:
    """Of a dump alone, `passes` counts changes of targets, and only draws of rectangles count as the driver's own."""

    submits: int = 0
    passes: int = 0
    draws: int = 0
    dispatches: int = 0
    transfers: int = 0
    barriers: int | None = None
    dwords: int = 0
    pipelines: dict[str, PipelineUse] = field(default_factory=dict)
    synchronisation: dict[str, SyncCost] = field(default_factory=dict)  # By what it is for.
    own_work: dict[str, Counter[tuple[str, str]]] = field(default_factory=dict)  # By command: kinds and purposes.
    frames: Frames = field(default_factory=Frames)  # Only a trace tells these.

    def add(self, later: "Overview") -> None:
        """Take in the next part of a run, without its single draws and dispatches."""
        for name in ("submits", "passes", "draws", "dispatches", "transfers", "barriers", "dwords"):
            setattr(self, name, (getattr(self, name) or 0) + getattr(later, name))
        for name, use in later.pipelines.items():
            self.pipelines.setdefault(name, PipelineUse(name, use.is_compute, use.stages)).add(use)
        for cause, cost in later.synchronisation.items():
            total = self.synchronisation.setdefault(cause, SyncCost())
            total.packets, total.dwords = total.packets + cost.packets, total.dwords + cost.dwords
            total.actions += cost.actions
        for command, work in later.own_work.items():
            self.own_work.setdefault(command, Counter()).update(work)
        self.frames.add(later.frames)


def _cause(origin: Origin | None) -> str:
    if origin is None:
        return WHOLE_DUMP
    if origin.command.cmd.startswith("vkQueue"):
        return SUBMITS
    return BARRIERS if any(map(is_barrier, (origin.command, *origin.causes))) else OTHER_COMMANDS


class _Survey:
    """Fills an `Overview` from the effects of a stream."""

    def __init__(self, stream: Stream, origins: Origins) -> None:
        self.overview = Overview()
        self._stream, self._origins = stream, origins
        self._writers: dict[int, Writer] = {}
        self._targets: list[int] = []

    def _stage_use(self, launch: Launch, stage: Stage) -> StageUse:
        needs, writer = stage.needs, self._writers.get(DrawRegisters(launch).table[stage.register].offset)
        origin = writer and self._origins(writer[0], writer[1])
        if origin and any(part.register == stage.register for part in origin.unresolved):
            needs = needs._replace(vgprs=None, sgprs=None, keeps_to_one_unit=False)
        return StageUse(stage.name, stage.job, needs, occupancy(self._stream.gpu.chip, needs))

    def _name(self, stages: list[Stage]) -> str:
        stream, addresses = self._stream, [stage.address for stage in stages if stage.address]
        known = [stream.dump.shaders.get(full_address(stream.gpu, address & DWORD_MASK)) for address in addresses]
        if len(names := {pipeline and pipeline.name for pipeline in known}) == 1 and (name := names.pop()):
            return name
        return ", ".join(f"{stage.name} {stage.address:#x}" for stage in stages if stage.address) or "no shader set"

    def _meta_shader(self, stages: list[Stage]) -> MetaShader | None:
        shaders, gpu = self._stream.dump.shaders, self._stream.gpu
        known = (shaders.get(full_address(gpu, stage.address & DWORD_MASK)) for stage in stages if stage.address)
        found = {shader and shader.meta for shader in known}
        return found.pop() if len(found) == 1 else None

    def _own(self, command: str, kind: str, purpose: str) -> None:
        self.overview.own_work.setdefault(command, Counter())[kind, purpose] += 1

    def launch(self, launch: Launch) -> None:
        overview, packet = self.overview, launch.packet
        self._writers |= launch.writers or {}
        origin, kind = self._origins(packet.buffer, packet.offset), "dispatch" if launch.is_dispatch else "draw"
        if origin is None and not launch.is_dispatch and DrawRegisters(launch).is_drivers_own:
            self._own(WHOLE_DUMP, kind, "rectangles")
            return
        name = origin.program if origin else self._name(stages_of(launch))
        if (meta := origin.meta if origin else self._meta_shader(stages_of(launch))) or not name:
            self._own(origin.command.cmd if origin else WHOLE_DUMP, kind, meta.title if meta else "")
            return
        if packet.name.endswith("_ACE"):  # The task shaders' half of a draw.
            return
        if name not in overview.pipelines:
            stages = [self._stage_use(launch, stage) for stage in stages_of(launch)]
            overview.pipelines[name] = PipelineUse(name, launch.is_dispatch, stages)
        overview.pipelines[name].work.append(launch)
        if launch.is_dispatch:
            self._dispatch(overview.pipelines[name], dispatch_state(launch))
        else:
            self._draw(overview.pipelines[name], DrawRegisters(launch), origin is None)

    def _dispatch(self, use: PipelineUse, state: DispatchState) -> None:
        self.overview.dispatches += 1
        x, y, z = state.workgroup_size or (0, 0, 0)
        groups = state.groups and state.groups[0] * state.groups[1] * state.groups[2]
        _add(use, groups if x else None, x * y * z, state.wave_size or 64)

    def _draw(self, use: PipelineUse, read: DrawRegisters, counts_passes: bool) -> None:
        self.overview.draws += 1
        packet = read.launch.packet
        is_known = (
            "index_count" in packet.layout.places and not packet.number("use_opaque") and not read.runs_mesh_shader
        )
        indices = packet.number("index_count") * max(read.value("VGT_NUM_INSTANCES"), 1)
        _add(use, 1 if is_known else None, indices, use.stages[0].needs.wave_size)
        if counts_passes:
            targets, self._targets = self._targets, list(map(read.value, _TARGET_BASES))
            self.overview.passes += targets != self._targets

    def operation(self, packet: Packet) -> None:
        if packet.name != "KERNEL_DISPATCH":
            self.overview.transfers += packet.name.startswith(("COPY", "CONSTANT_FILL", "WRITE"))
            return
        name = f"kernel {packet.number('kernel_object'):#x}"
        use = self.overview.pipelines.setdefault(name, PipelineUse(name, True, []))
        use.work.append(packet)
        state = kernel_dispatch(packet)
        self._dispatch(use, state if state.wave_size else state._replace(groups=None))

    def transfer(self, transfer: Transfer) -> None:
        if transfer.is_dma and not (transfer.is_bookkeeping or transfer.may_only_realign):
            self.overview.transfers += 1
            if origin := self._origins(transfer.packet.buffer, transfer.packet.offset):
                plain = "fill" if transfer.source is None else "copy"
                self._own(origin.command.cmd, "DMA", origin.meta.title if origin.meta else plain)

    def packets(self) -> None:
        asked: dict[bytes, int] = {}
        for packet in self._stream.packets(as_run=True):
            self.overview.dwords += len(packet.data) // 4
            if packet.name in SYNCHRONISING and packet.layout.is_whole:
                if packet.data not in asked:
                    asked[packet.data] = actions_of(packet.fields)
                if asked[packet.data] or packet.name != "EVENT_WRITE":
                    cause = _cause(self._origins(packet.buffer, packet.offset))
                    cost = self.overview.synchronisation.setdefault(cause, SyncCost())
                    cost.packets += 1
                    cost.dwords += len(packet.data) // 4
                    cost.actions[asked[packet.data]] += 1


def _add(use: PipelineUse, groups: int | None, items: int, wave_size: int) -> None:
    use.launches += 1
    if groups is None:
        use.indirect += 1
        return
    waves = groups * ceil_div(items, wave_size)
    use.waves += waves
    use.lanes += waves * wave_size
    use.idle_lanes += waves * wave_size - groups * items


def overview_of(stream: Stream, origins: Origins, findings: list[Finding]) -> Overview:
    """All but the submits and what only a trace tells. The stream's findings are added to `findings`."""
    survey = _Survey(stream, origins)
    for effect in effects_of(stream, findings):
        if isinstance(effect, Launch):
            survey.launch(effect)
        elif isinstance(effect, Operation):
            survey.operation(effect.packet)
        elif isinstance(effect, Transfer):
            survey.transfer(effect)
    survey.packets()
    return survey.overview
