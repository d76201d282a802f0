"""The result of lowering: the command buffers, what surrounds them, and what their pointers lead to."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, pairwise

import msgspec

from pm4.dumps.binary import ring_file
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.lowering.commands.secondaries import address_of
from pm4.lowering.cs.addresses import AddressSpace, DriverMemory
from pm4.lowering.cs.modelled_memory import ModelledMemory
from pm4.lowering.cs.unknowns import NULL, GpuAddress
from pm4.lowering.descriptors.layout import known_shader
from pm4.lowering.descriptors.sets import set_rows
from pm4.lowering.image.surface import Surface
from pm4.lowering.memory_image import Holds, MemoryRange, captured_code, of_block, of_buffers, of_ring
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.lowering.pipeline.program import Program
from pm4.lowering.record import record
from pm4.lowering.state.command_buffer import CommandBufferState, DeviceState
from pm4.lowering.submit.ibs import Ib, Submission, dwords_in
from pm4.lowering.submit.submissions import Surroundings, kernel_rings, ring_contents
from pm4.packets.packet import Origin, Packet
from pm4.radv.driver import Driver
from pm4.radv.facts import Facts
from pm4.radv.meta import MetaShader
from pm4.shader.model import ComputeShader
from pm4.stream.dump import Dump, DumpBuffer, whole_ring
from pm4.stream.dump import Ring as RingPointers
from pm4.stream.memory import KnownShader
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.findings import CommandRef, Finding
from pm4.trace.command import Command
from pm4.trace.commands.control import CmdInsertDebugUtilsLabel
from pm4.trace.fingerprints import fingerprint
from pm4.trace.model import Trace
from pm4.trace.state.bind_state import Bindings
from pm4.trace.work import Opaque, Work
from pm4.vk.registry import COMPUTE_STAGE, RAY_STAGES

ESTIMATES = (
    "addresses are made up and image layouts and register counts are estimated, unless the trace or facts give them"
)


class Lowered:
    """A trace as packets. `ibs` has each command buffer in submit order, then the secondaries that it calls."""

    def __init__(
        self,
        trace: Trace,
        gpu: Gpu,
        driver: Driver,
        assumptions: list[str],
        facts: Facts | None = None,
        after: "Lowered | None" = None,
    ) -> None:
        """`after` is the last part of the same trace on the same device, which is of no more use from now on."""
        self.facts = facts or Facts()
        self.driver = driver
        self.trace = trace
        self.gpu = gpu
        self.assumptions = assumptions
        self.capture: Callable[[], Stream] | None = None  # Gives the one that has the machine code.
        self._device: DeviceState = after._device if after else DeviceState(trace, gpu, record, driver, self.facts)
        self._device.start_part()
        self._names: Counter[str] = Counter()
        self._surroundings = Surroundings(gpu, driver, self._device.addresses, self._unique)
        self._submitted = [
            [self._device.recorded(name, self.queue_of(name)) for name in submit.command_buffers]
            for submit in trace.submits
        ]
        # The primaries lie back to back, as `bytes` gives them, so that one file can stand for all.
        size = sum(dwords_in(chunk) for submit in self._submitted for state in submit for chunk in _chunks(state))
        self.address = self._device.addresses.alloc_64bit(f"command buffers {trace.first_submit}", 4 * size).stand_in
        self.ibs: list[Ib] = []
        self._task_streams: list[list[Ib]] = []
        self._primaries: list[list[Ib]] = []
        address, called = self.address, set()
        for submit in self._submitted:
            self._primaries.append([])
            self._task_streams.append([self._add_task_stream(state) for state in submit if state.gang.follower])
            for state in submit:
                for number, (chunk, following) in enumerate(pairwise([*_chunks(state), []])):
                    start, address = address, address + 4 * dwords_in(chunk)
                    packets = (
                        state.cs.chained(
                            number, GpuAddress(address, f"the chunk at {address:#x}"), dwords_in(following)
                        )
                        if following
                        else chunk
                    )
                    self._primaries[-1].append(self._add(state, packets, "commands", start, number > 0))
                for secondary in state.secondaries:
                    if secondary not in called:
                        called.add(secondary)
                        self._add(secondary, secondary.cs.packets, "secondary", address_of(secondary).stand_in)

    def _unique(self, wanted: str) -> str:
        while True:
            self._names[wanted] += 1
            name = wanted if self._names[wanted] == 1 else f"{wanted}#{self._names[wanted]}"
            if name == wanted or name not in self.trace.command_buffers:
                return name

    def _add(
        self, state: CommandBufferState, packets: list[Packet], role: str, address: int, is_chained: bool = False
    ) -> Ib:
        name = self._unique(state.name)
        if name != packets[0].buffer:
            packets = [Packet(packet.data, packet.layout, name, packet.offset, packet.origin) for packet in packets]
        self.ibs.append(Ib(name, role, state.target.queue, address, packets, state.name, is_chained))
        return self.ibs[-1]

    def _add_task_stream(self, state: CommandBufferState) -> Ib:
        cs = state.gang.cs
        address = self._device.addresses.alloc_64bit(f"command buffer {cs.name}", 4 * cs.size).stand_in
        self.ibs.append(Ib(self._unique(cs.name), "task", Queue.COMPUTE, address, cs.packets, state.name))
        return self.ibs[-1]

    def __iter__(self) -> Iterator[Packet]:
        return (packet for ib in self.ibs for packet in ib.packets)

    def __bytes__(self) -> bytes:
        """The submitted command buffers, back to back."""
        return b"".join(ib.data for ib in self.ibs if ib.role == "commands")

    @cached_property
    def programs(self) -> dict[str, ComputeProgram]:
        """The compute programs, by pipeline."""
        found = (
            (name, stages.get(COMPUTE_STAGE) or stages.get(RAY_STAGES))
            for name, stages in self._device.programs.items()
        )
        return {name: program for name, program in found if isinstance(program, ComputeProgram)}

    @property
    def graphics_pipelines(self) -> Mapping[str, GraphicsPipeline]:
        return self._device.graphics_pipelines

    @property
    def meta_pipelines(self) -> Mapping[MetaShader, GraphicsPipeline]:
        return self._device.meta_pipelines

    @property
    def addresses(self) -> AddressSpace:
        return self._device.addresses

    @property
    def doubts_facts(self) -> bool:
        """Whether the facts may be of other code than the program's device compiled."""
        return self.facts.ignores_device and self.trace.device is not None and not self.trace.has_graphics_objects

    @property
    def needing_facts(self) -> list[str]:
        """The pipelines and images for which even the number of packets is an estimate."""
        return list(self._device.estimates)

    @property
    def rocm_launches(self) -> list[tuple[CommandRef, Packet, DriverMemory | None]]:
        """For each direct dispatch of a code object: the AQL packet and the arguments that ROCm would write."""
        blocks: dict[GpuAddress | None, DriverMemory] = (
            {block.address: block for block in self.blocks()} if self._device.rocm_launches else {}
        )
        return [(launch.command, launch.packet, blocks.get(launch.arguments)) for launch in self._device.rocm_launches]

    def variant(self, command_buffer: str, commands: Mapping[int, Command | None], end: int) -> list[Packet]:
        """The packets of a command buffer up to `end`, if some of its commands were others. None leaves one out."""
        described = self.trace.command_buffers[command_buffer]
        nothing = CmdInsertDebugUtilsLabel("vkCmdInsertDebugUtilsLabel")
        changed = [
            commands.get(position, command) or nothing for position, command in enumerate(described.commands[:end])
        ]
        buffers = self.trace.command_buffers | {command_buffer: msgspec.structs.replace(described, commands=changed)}
        trace = msgspec.structs.replace(self.trace, command_buffers=buffers)
        device = DeviceState(trace, self.gpu, record, self.driver, self.facts)
        return list(chain(*_chunks(device.recorded(command_buffer, self.queue_of(command_buffer)))))

    def block(self, symbol: str | None) -> DriverMemory | None:
        return self._device.blocks.get(symbol or "")

    @property
    def parts(self) -> Mapping[str | None, ShaderPart]:
        """The prologs, epilogs and traversal shaders, by symbol."""
        return self._device.parts

    def divisors(self, symbol: str | None) -> list[int] | None:
        """Those that an upload tells a prolog of."""
        return self._device.divisors.get(symbol)

    def queue_of(self, command_buffer: str) -> Queue:
        return self.driver.queue_for(self.trace.queue(command_buffer), self.gpu.chip)

    def works(self, command_buffer: str, queue: Queue) -> Mapping[int, list[Work]]:
        """What the commands of a command buffer ask for, by their positions. Draws and dispatches are left out."""
        return self._device.recorded(command_buffer, queue).works

    @property
    def opaque(self) -> Mapping[CommandRef, Sequence[Opaque]]:
        """The driver's work that a NOP stands for, by its command."""
        return self._device.opaque

    @property
    def generated(self) -> Mapping[CommandRef, int]:
        """The commands that call packets which the GPU writes, each with the bind point that those launch."""
        return self._device.generated

    @property
    def generated_otherwise(self) -> Collection[CommandRef]:
        """Those among them for whose pipeline the facts tell only of other layouts or counts of sequences."""
        return self._device.generated_otherwise

    def programs_of(self, origin: Origin, is_dispatch: bool) -> Sequence[Program]:
        """Those that a draw or a dispatch of this origin runs."""
        if pipeline := self.pipeline_of(origin):
            return [pipeline.task] if is_dispatch and pipeline.task else pipeline.all_programs
        return list(
            (self._device.meta_programs[origin.meta] if origin.meta else self._device.programs[origin.program]).values()
        )

    def pipeline_of(self, origin: Origin) -> GraphicsPipeline | None:
        return self.meta_pipelines.get(origin.meta) if origin.meta else self.graphics_pipelines.get(origin.program)

    def runs(self) -> Iterator[Run]:
        """All packets with their origins, in the order in which the GPU would read them."""
        secondaries = {ib.address: ib for ib in self.ibs if ib.role == "secondary"}

        def of_ib(ib: Ib, submit: int | None) -> Iterator[Run]:
            buffer, start = DumpBuffer(ib.name, b"", ib.queue, ib.address, submission=submit), 0
            calls = (
                [i for i, packet in enumerate(ib.packets, 1) if packet.name == "INDIRECT_BUFFER"] if secondaries else []
            )
            for end in calls:
                if called := secondaries.get(ib.packets[end - 1].number("address")):
                    yield Run.of(buffer, ib.packets[start:end])
                    yield from of_ib(called, submit)
                    start = end
            yield Run.of(buffer, ib.packets[start:])

        for command, ibs in self.submissions:
            for ib in ibs:
                yield from of_ib(ib, command.position)

    @property
    def surfaces(self) -> Iterable[Surface]:
        """The images that have been used."""
        return self._device.surfaces.values()

    def surface(self, image: str) -> Surface:
        return self._device.surfaces[image]

    def blocks(self) -> Iterator[DriverMemory]:
        """The descriptors, push constants and arguments that the registers point at."""
        return iter(self._device.blocks.values())

    def set_memory(self, bindings: Bindings) -> dict[int, DriverMemory]:
        """The descriptors of each bound set."""
        return {
            number: DriverMemory(bound.name or "pushed", NULL, partial(set_rows, self._device, bound))
            for number, bound in bindings.sets.items()
        }

    def _image_of(self, program: Program) -> tuple[int, bytes]:
        """Where a program's code starts in what is loaded for it, and those bytes if they are known."""
        if isinstance(program.shader, ComputeShader) and (code := program.shader.code_object):
            from pm4.shader.code_object import image_of

            return code.code_offset, image_of(self.trace.modules[self.trace.pipelines[program.name].module or ""])
        return 0, captured_code(self.capture(), program.facts) if self.capture else b""

    def code_of(self, program: Program) -> bytes:
        """A program's machine code, which is empty unless a code object or a capture has it."""
        start, image = self._image_of(program)
        code = program.shader.code_object if isinstance(program.shader, ComputeShader) else None
        return image[start : start + (code.code_bytes if code else program.facts.code_size)]

    @cached_property
    def memory(self) -> list[MemoryRange]:
        """All that a GPU would need in its memory to run this, in the order of the addresses."""
        addresses, ibs = self.addresses, [*self.ibs, *(ib for submission in self.submissions for ib in submission.ibs)]
        ranges = [MemoryRange(ib.name, Holds.IB, ib.address, 4 * ib.size, ib.data) for ib in ibs]
        for ring in self.rings:
            ranges += of_ring(ring, self.gpu.chip, addresses)
        for program, _ in self.known_shaders():
            (start, image), name = self._image_of(program), program.address.symbol or program.name
            size = max(addresses.sizes.get(name, 0), len(image))
            ranges.append(MemoryRange(name, Holds.CODE, program.address.stand_in - start, size, image))
        ranges += [of_block(block, addresses.sizes.get(block.name, 0)) for block in list(self.blocks())]
        ranges += of_buffers(self.trace, addresses)
        ranges += [MemoryRange(image.name, Holds.IMAGE, image.address.stand_in, image.size) for image in self.surfaces]
        rest = [MemoryRange(symbol, Holds.OTHER, address, size) for symbol, address, size in addresses.placed() if size]
        by_address = {found.address: found for found in (*rest, *ranges)}
        return sorted(by_address.values(), key=lambda found: found.address)

    @cached_property
    def submissions(self) -> list[Submission]:
        """What each submit hands to the kernel. One with no command buffers hands it nothing."""
        return [
            self._surroundings.submission(
                CommandRef("submits", self.trace.first_submit + number, submit.cmd),
                self._submitted[number],
                self._primaries[number],
                self._task_streams[number],
            )
            for number, submit in enumerate(self.trace.submits)
            if self._submitted[number]
        ]

    def is_gang_handshake(self, buffer: str) -> bool:
        """Whether the IB of this name makes a gang start or end as one."""
        return any(ib.name == buffer for ib in self._surroundings.handshake)

    @cached_property
    def rings(self) -> list[Ib]:
        """The kernel's ring of each graphics or compute queue that is used, up to its write pointer."""
        return kernel_rings(self.gpu, self.driver, self.submissions, self._unique)

    def ring_file(self, ring: Ib) -> bytes:
        """In the debugfs layout, with every submission pending."""
        return ring_file(ring_contents(ring, self.gpu.chip), 0, ring.size)

    def to_dump(self, with_rings: bool = False) -> Dump:
        """What a capture of the driver would hold."""
        buffers, memory = [], ModelledMemory(self.blocks)
        for ring in self.rings if with_rings else ():
            data = ring_contents(ring, self.gpu.chip)
            buffers.append(whole_ring(ring.name, data, RingPointers(0, ring.size, len(data) // 4), ring.queue))
        ibs = [ib for submission in self.submissions for ib in submission.ibs]
        ibs += [ib for ib in self.ibs if ib.role == "secondary"]
        for ib in {ib.name: ib for ib in ibs}.values() if with_rings else ibs:
            buffers.append(DumpBuffer(ib.name, ib.data, ib.queue, ib.address, memory=memory))
        shaders = {program.address.stand_in & ADDRESS_MASK: shader for program, shader in self.known_shaders()}
        ranges = list(self.addresses.named_ranges())
        return Dump(
            "lowered",
            buffers,
            self.gpu,
            list(self.findings),
            shaders=shaders,
            named_ranges=ranges,
            driver=f"a model of RADV, Mesa {self.driver.release}",
        )

    def known_shaders(self) -> Iterator[tuple[Program, KnownShader]]:
        """Each program, with what lies behind its pointers."""
        device, chip = self._device, self.gpu.chip
        drawing = {name: pipeline.bound_programs for name, pipeline in device.graphics_pipelines.items()}
        for name, stages in (device.programs | drawing).items():
            identity = fingerprint(self.trace, name)
            for program in dict.fromkeys(stages.values()):
                yield program, known_shader(self.trace, name, program, identity, chip, self.driver)
        meta_drawing = {shader: pipeline.programs for shader, pipeline in device.meta_pipelines.items()}
        for shader, stages in (device.meta_programs | meta_drawing).items():
            yield from ((program, KnownShader(str(shader), shader.key, {})) for program in stages.values())

    @property
    def not_lowered(self) -> list[CommandRef]:
        """The commands that have no lowering, and barriers as far as they change an image's layout."""
        return list(self._device.not_lowered)

    @cached_property
    def findings(self) -> list[Finding]:
        findings = [Finding("warning", "trace-note", note) for note in self.trace.notes]
        findings += self._device.mistakes
        for program in self.programs.values():
            for caveat in program.shader.caveats if program.shader else ():
                findings.append(Finding("warning", "assumed", f"pipeline {program.name}: {caveat}"))
        if self.not_lowered:
            counts = Counter(self._device.not_lowered.values())
            listed = ", ".join(f"{name} x {count}" for name, count in counts.most_common())
            findings.append(Finding("error", "not-lowered", f"these commands are not lowered: {listed}"))
        return findings


def _chunks(state: CommandBufferState) -> list[list[Packet]]:
    return [*state.cs.full_chunks, state.cs.packets]
