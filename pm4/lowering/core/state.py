"""The state that a driver keeps while it records: what is bound, what is dirty, and what is owed."""

from collections.abc import Callable
from functools import cache

from pm4.hardware import flush_bits
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, Target
from pm4.lowering.core.addresses import Block, Placed, Places
from pm4.lowering.core.cache_flush import Flusher
from pm4.lowering.core.compute_program import Program, program_of
from pm4.lowering.core.emitter import Causes
from pm4.support.dwords import align_up
from pm4.support.findings import CommandRef
from pm4.trace.bind_state import Bound
from pm4.trace.model import Trace

_FIRST_UPLOAD_BUFFER = 16384
_CAUSES_KEPT = 8


class Device:
    """What all command buffers of a trace share."""

    def __init__(self, trace: Trace, gpu: Gpu) -> None:
        self.trace = trace
        self.gpu = gpu
        self.places = Places(trace, gpu.chip)
        self.programs: dict[str, Program] = {}
        self.blocks: dict[str, Callable[[], Block]] = {}  # Their words are worked out only if someone asks.
        self.dma_packets = 0

    def program(self, pipeline: str) -> Program:
        if pipeline not in self.programs:
            self.programs[pipeline] = program_of(self.trace, pipeline, self.gpu, self.places)
        return self.programs[pipeline]


class Recording(Flusher):
    def __init__(self, device: Device, name: str, queue: Queue) -> None:
        super().__init__(name, Target(device.gpu, queue), CommandRef(name, None, "vkBeginCommandBuffer"))
        self.device = device
        self.trace = device.trace
        self.places = device.places
        self.bound = Bound(device.trace)
        self.program: Program | None = None
        self.emitted_program: Program | None = None
        self.set_addresses: dict[int, Placed] = {}
        self.dirty_sets: set[int] = set()
        self.is_push_dirty = False
        self.is_dma_busy = False
        self.is_predicated = False
        self.inverted_condition: Placed | None = None
        self.is_inversion_done = False
        self.owed = 0
        self.owed_for_queries = 0  # Paid only before a pool is reset, and at the end.
        self.scratch_bytes = 0
        self.secondaries: list[Recording] = []
        self._creditors: list[CommandRef] = []
        self._uploads = 0
        self._upload_offset = self._upload_size = 0

    def owe(self, actions: int) -> None:
        self.owed |= actions
        if actions and self.command not in self._creditors and len(self._creditors) < _CAUSES_KEPT:
            self._creditors.append(self.command)

    def pay(self) -> None:
        """Emit the waits and cache actions that earlier commands only noted down."""
        if self.target.queue is Queue.COMPUTE:
            self.owed &= ~flush_bits.GRAPHICS_ONLY
        if self.owed:
            causes: Causes = tuple([each for each in self._creditors if each is not self.command])
            self.flush(self.owed, causes)
            self.owed_for_queries &= ~self.owed
            self.owed = 0
        self._creditors.clear()

    def upload(self, what: str, size: int, alignment: int = 4) -> Placed:
        """Room in the command buffer's own memory. Old chips' DMA depends on where in a cache line it starts."""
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
        return Placed(self.places.near(symbol, size + line, alignment=line) + offset % line, symbol)


@cache
def user_data_register(number: int) -> str:
    return f"COMPUTE_USER_DATA_{number}"
