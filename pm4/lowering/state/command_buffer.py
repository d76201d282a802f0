"""The state that RADV keeps while it records (radv_cmd_buffer): what is bound, dirty and waiting to be flushed."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from pm4.hardware import flush_bits
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, Target, is_same_chip
from pm4.lowering.cs.addresses import AddressSpace, AnyRow, DescriptorRow, DriverMemory, Reader
from pm4.lowering.cs.barrier_flushes import ANY_MEMORY, after_writes, before_reads
from pm4.lowering.cs.cache_flush import CacheFlusher
from pm4.lowering.cs.emitter import Causes, Emitter, Prepared
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.image.surface import COMPUTE_QUEUE, GRAPHICS_QUEUE, Surface
from pm4.lowering.pipeline.compute_program import compute_program
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline, Ring
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.setup import graphics_pipeline
from pm4.lowering.state.gang import Gang
from pm4.lowering.state.graphics import GraphicsState
from pm4.lowering.state.operands import MetaInputs
from pm4.packets.packet import Packet
from pm4.radv.driver import Driver
from pm4.radv.facts import Facts, PipelineFacts
from pm4.radv.meta import MetaShader
from pm4.support.dwords import align_up
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo
from pm4.trace.fingerprints import fingerprint, fingerprint_without_options, image_fingerprint
from pm4.trace.mistakes import mistakes_in_objects
from pm4.trace.model import Trace
from pm4.trace.objects.resources import Binding, dynamic_count
from pm4.trace.objects.subresources import View
from pm4.trace.work import Opaque, Work
from pm4.vk.formats import can_be_target
from pm4.vk.registry import ACCESS, COMPUTE_BIND_POINT, COMPUTE_STAGE, RAY_STAGES, STAGE

_FIRST_UPLOAD_BUFFER = 16384
_CAUSES_KEPT = 8
_ALL_COMMANDS = STAGE("ALL_COMMANDS")


class RocmLaunch(NamedTuple):
    """What ROCm would put in its queue for a dispatch of a code object."""

    command: CommandRef
    packet: Packet
    arguments: GpuAddress | None


class DeviceState:
    """What all command buffers of a trace share."""

    def __init__(
        self,
        trace: Trace,
        gpu: Gpu,
        record: Callable[["DeviceState", str, Queue], "CommandBufferState"],
        driver: Driver,
        facts: Facts,
    ) -> None:
        self.driver = driver
        self.facts = facts
        self.trace = trace
        self.gpu = gpu
        self.addresses = AddressSpace(trace, gpu.chip, facts, driver.prefers_ngg)
        self.programs: dict[str, Mapping[int, Program]] = {}
        self.blocks: dict[str, DriverMemory] = {}  # By symbol.
        self.graphics_pipelines: dict[str, GraphicsPipeline] = {}  # The driver's own too.
        self.surfaces = Memo(self._surface, sys.maxsize)
        self.dynamic_places = Memo(self._dynamic_places)  # By pipeline.
        # Groups of registers, by their maker and its inputs.
        self.prepared: dict[Hashable, dict[Hashable, Sequence[Prepared]]] = defaultdict(dict)
        self.descriptors: dict[Hashable, Sequence[DescriptorRow]] = {}  # By what they were made of.
        self.parts: dict[str | None, ShaderPart] = {}  # By symbol.
        self.divisors: dict[str | None, list[int]] = {}  # Those that a prolog is given, by the symbol of their upload.
        self.meta_programs: dict[MetaShader, Mapping[int, Program]] = {}
        self.meta_pipelines: dict[MetaShader, GraphicsPipeline] = {}
        self.estimates: dict[
            str, None
        ] = {}  # The pipelines and images for which even the packets' number is estimated.
        self.dma_bytes = 0
        self.generates_commands = trace.enables("deviceGeneratedCommands") or bool(trace.indirect_commands_layouts)
        self.not_lowered: dict[CommandRef, str] = {}  # With what is left out of each.
        self.opaque: dict[CommandRef, list[Opaque]] = {}  # The driver's work that is not imitated.
        # The calls into packets that the GPU writes, with their bind points.
        self.generated: dict[CommandRef, int] = {}
        self.generated_otherwise: set[CommandRef] = set()  # Those whose pipeline has facts only for other layouts.
        self.mistakes = mistakes_in_objects(trace)
        self.rocm_launches: list[RocmLaunch] = []
        self.recorded = cache(partial(record, self))  # A command buffer, by its name and its queue.

    def describe(
        self,
        address: GpuAddress,
        rows: Callable[[], Iterable[AnyRow]],
        distinct_rows: Callable[[Reader], Iterable[AnyRow]] | None = None,
    ) -> None:
        """Note what the driver puts at an address."""
        if address.symbol and address.symbol not in self.blocks:
            self.blocks[address.symbol] = DriverMemory(address.symbol, address, rows, distinct_rows)

    def place(self, part: ShaderPart, size: int = 256) -> GpuAddress:
        address = self.addresses.alloc_32bit(str(part), size)
        self.parts[address.symbol] = part
        return address

    def _surface(self, image: str) -> Surface:
        facts, described = self.facts.images.get(image_fingerprint(self.trace, image)), self.trace.images[image]
        if facts is None and can_be_target(described.format):  # Any other has no metadata, and so no facts.
            self.estimates[f"image {image}"] = None
        return Surface(
            self.trace, image, self.gpu.chip, self.addresses, facts, self.facts.image_addresses.get(image), self.driver
        )

    def _dynamic_places(self, pipeline: str) -> list[tuple[int, int, list[Binding]]]:
        """For each set that has dynamic buffers: its number, how many of them come before it, and its bindings."""
        layout, places, first = self.trace.pipelines[pipeline].layout, [], 0
        for number in range(len(self.trace.pipeline_layouts[layout].set_layouts)):
            if count := dynamic_count(bindings := self.trace.bindings(layout, number)):
                places.append((number, first, bindings))
                first += count
        return places

    def start_part(self) -> None:
        """Forget the command buffers of the last part of a long trace. Pipelines, images and buffers stay."""
        self.recorded.cache_clear()
        self.addresses.forget(self.blocks)
        self.blocks, self.not_lowered, self.rocm_launches, self.descriptors = {}, {}, [], {}
        self.opaque, self.generated, self.divisors = {}, {}, {}
        self.prepared.clear()
        self.dma_bytes = 0

    def pipeline_facts(self, name: str) -> PipelineFacts | None:
        """What the capture says of a pipeline, or else what the trace does."""
        key_of = fingerprint_without_options if self.facts.ignores_device else fingerprint
        if self.facts.pipelines and (probed := self.facts.pipelines.get(key_of(self.trace, name))):
            return probed
        own = self.trace.pipelines[name].facts
        return own if own and is_same_chip(own.gpu, self.gpu) else None

    def graphics_pipeline(self, name: str) -> GraphicsPipeline:
        if name not in self.graphics_pipelines:
            facts = self.pipeline_facts(name)
            if facts is None:
                self.estimates[f"pipeline {name}"] = None
            self.graphics_pipelines[name] = graphics_pipeline(
                self.trace, name, self.gpu, self.driver, self.addresses, facts
            )
        return self.graphics_pipelines[name]

    def programs_of(self, pipeline: str) -> Mapping[int, Program]:
        """A pipeline's programs, by shader stage."""
        if pipeline not in self.programs:
            facts = self.pipeline_facts(pipeline)
            program = compute_program(self.trace, pipeline, self.gpu, self.driver, self.addresses, facts)
            has_rays = bool(self.trace.pipelines[pipeline].ray_stages)
            if has_rays and facts is None:
                self.estimates[f"pipeline {pipeline}"] = None
            self.programs[pipeline] = {RAY_STAGES if has_rays else COMPUTE_STAGE: program}
        return self.programs[pipeline]


class Saved(Enum):
    """A part of the program's state that the driver's own work may change, and then restores (RADV_META_SAVE_*)."""

    GRAPHICS_PIPELINE = auto()
    COMPUTE_PIPELINE = auto()
    GRAPHICS_SET = auto()
    COMPUTE_SET = auto()
    CONSTANTS = auto()


class BindPointState:
    """The programs and the sets of one bind point. Programs are by shader stage."""

    def __init__(self) -> None:
        self.programs: Mapping[int, Program] = {}
        self.emitted_programs: Mapping[int, Program] = {}
        self.set_addresses: dict[int, GpuAddress] = {}
        self.dirty_sets: set[int] = set()
        self.are_dynamic_buffers_dirty = False
        self.needs_prefetch = False
        self.was_ever_bound = False

    def mark_sets_dirty(self) -> None:
        self.dirty_sets.update(self.set_addresses)
        self.are_dynamic_buffers_dirty = True


class CommandBufferState:
    """RADV's radv_cmd_buffer. `cs` is its command stream."""

    def __init__(self, device: DeviceState, name: str, queue: Queue) -> None:
        self.name = name
        self.target = Target(device.gpu, queue)
        self.chip = device.gpu.chip
        self.driver = device.driver
        self.cs = Emitter(name, self.target, self.driver, CommandRef(name, None, "vkBeginCommandBuffer"))
        self.flusher = CacheFlusher(self.cs)
        self.gang = Gang(self.flusher, self.upload)
        self.device = device
        self.trace = device.trace
        self.addresses = device.addresses
        self.bound = device.trace.bind_state(name)
        self.bind_points: dict[int, BindPointState] = defaultdict(BindPointState)
        self.compute = self.bind_points[COMPUTE_BIND_POINT]
        self.graphics = GraphicsState(device.trace, self.chip, self.driver)
        self.dirty_push_stages = 0
        self.has_ray_stack = False
        self.meta_inputs: MetaInputs | None = None  # Set while the driver runs a shader of its own.
        self.meta_restores: dict[Saved, Callable[[], None]] | None = (
            None  # Not None while the driver does work of its own.
        )
        self.is_reset_pending = False  # Whether a shader is resetting queries.
        self.is_dma_busy = False
        self.is_predicated = False
        self.predicate: tuple[GpuAddress, str, bool] | None = None  # What SET_PREDICATION was given for the program.
        self.inverted_condition: GpuAddress | None = None
        self.is_inversion_done = False
        self.pending_flush_bits = 0
        self._possible_flush_bits = ~flush_bits.GRAPHICS_ONLY if queue is Queue.COMPUTE else ~0
        self.query_flush_bits = 0  # Emitted only before a pool is reset, and at the end.
        self.scratch_bytes = 0
        self.rings: set[Ring] = set()  # Those that its draws need the preamble to set up.
        self.secondaries: list[CommandBufferState] = []
        self.works: dict[
            int, list[Work]
        ] = {}  # What each command asks for, by its position, but for launches and state.
        self._flush_causes: list[CommandRef] = []
        self.knows_upload_alignment = True  # Not after work that is not imitated, which uploads too.
        self._uploads = 0
        self._upload_offset = self._upload_size = 0

    def stream_of(self, program: Program) -> Emitter:
        """The stream that a program's registers go to."""
        return self.gang.cs if program.is_task else self.cs

    def add_flush_bits(self, actions: int) -> None:
        """Leave waits and cache actions pending until the next command that does work."""
        self.pending_flush_bits |= actions
        if actions and self.cs.command not in self._flush_causes and len(self._flush_causes) < _CAUSES_KEPT:
            self._flush_causes.append(self.cs.command)

    @contextmanager
    def unconditional(self) -> Iterator[None]:
        """Conditional rendering does not apply to transfers."""
        was_predicated, self.is_predicated = self.is_predicated, False
        yield
        self.is_predicated = was_predicated

    @property
    def queue_family(self) -> int:
        return GRAPHICS_QUEUE if self.target.queue is Queue.GRAPHICS else COMPUTE_QUEUE

    def surface(self, view: View) -> Surface:
        return self.device.surfaces[view.image]

    def queues(self, view: View) -> int:
        """The families that may be using an image that this command buffer uses."""
        return self.surface(view).queues(self.queue_family)

    def after_writes(self, access: str, view: View | None = None, is_whole: bool = False) -> int:
        """The cache actions for writes by the driver's own work, to an image or to any memory."""
        memory = self.surface(view).memory(None if is_whole else view) if view else ANY_MEMORY
        return after_writes(_ALL_COMMANDS, ACCESS(access), self.driver, memory)

    def before_reads(self, access: str, view: View | None = None, is_whole: bool = False) -> int:
        memory = self.surface(view).memory(None if is_whole else view) if view else ANY_MEMORY
        return before_reads(_ALL_COMMANDS, ACCESS(access), self.chip, memory, self.graphics.is_l2_stale)

    def emit_cache_flush(self) -> None:
        """Emit the waits and cache actions that earlier commands left pending."""
        self.pending_flush_bits &= self._possible_flush_bits
        if self.pending_flush_bits:
            causes: Causes = tuple([cause for cause in self._flush_causes if cause is not self.cs.command])
            self.cs.reserve(128)
            self.flusher.flush(self.pending_flush_bits, causes)
            self.query_flush_bits &= ~self.pending_flush_bits
            self.graphics.is_l2_stale &= not self.pending_flush_bits & flush_bits.INVALIDATE_L2
            self.pending_flush_bits, self.is_reset_pending = 0, False
        self._flush_causes.clear()

    def after_launch(self, wait: int) -> None:
        """With RADV_DEBUG=syncshaders, wait for it at once (radv_cmd_buffer_after_draw)."""
        if not self.driver.overlaps_launches:
            self.flusher.flush(wait)

    def upload(self, what: str, size: int, alignment: int = 4) -> GpuAddress:
        """Take memory from the upload buffer.

        Old chips' DMA depends on where in a cache line it starts, so the alignment is that of
        radv_cmd_buffer_upload_alloc_aligned.
        """
        line = self.chip.scalar_cache_line
        offset = self._upload_offset
        if size % line > -offset % line:
            offset = align_up(offset, line)
        offset = align_up(offset, alignment)
        if offset + size > self._upload_size:
            self._upload_size, offset = max(size, _FIRST_UPLOAD_BUFFER, 2 * self._upload_size), 0
        self._upload_offset = offset + size
        self._uploads += 1
        symbol = f"{what} ({self.name}, upload {self._uploads})"
        return self.addresses.alloc_upload(symbol, size, line, offset % line)
