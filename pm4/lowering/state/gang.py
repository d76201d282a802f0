"""The compute stream that runs beside a graphics command buffer, for its task shaders (radv_cmd_buffer.gang).

The two are submitted together as a gang. The graphics stream leads, and tells the other through a counter in memory
how many of its barriers are done.
"""

from collections.abc import Callable

from pm4.hardware import flush_bits
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.lowering.cs.barrier_flushes import DMA_STAGES
from pm4.lowering.cs.cache_flush import CacheFlusher
from pm4.lowering.cs.emitter import Emitter
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.vk.registry import STAGE

_TASK_STAGES = STAGE("TASK_SHADER ALL_GRAPHICS ALL_COMMANDS PRE_RASTERIZATION_SHADERS")
_MAY_BE_TASK_WORK = _TASK_STAGES | STAGE("ALL_TRANSFER COMMAND_PREPROCESS BOTTOM_OF_PIPE")
_BLOCKS_TASKS = _TASK_STAGES | STAGE("TOP_OF_PIPE DRAW_INDIRECT")
_SHARED_CACHES = (
    flush_bits.INVALIDATE_INSTRUCTIONS
    | flush_bits.INVALIDATE_SCALAR
    | flush_bits.INVALIDATE_VECTOR
    | flush_bits.INVALIDATE_L2
    | flush_bits.WRITE_BACK_L2
)


class Gang:
    """`follower` is None until a task shader is bound."""

    def __init__(self, leader: CacheFlusher, upload: Callable[[str, int], GpuAddress]) -> None:
        self._leader, self._upload = leader, upload
        self.follower: CacheFlusher | None = None
        self.pending_flush_bits = 0
        self.counter: GpuAddress | None = None
        self._barriers = self._barriers_told = 0

    def start(self) -> CacheFlusher:
        if self.follower is None:
            leader = self._leader.cs
            target = Target(leader.target.gpu, Queue.COMPUTE)
            self.follower = CacheFlusher(Emitter(f"{leader.first_name}.task", target, leader.driver, leader.command))
        return self.follower

    @property
    def cs(self) -> Emitter:
        """The follower's stream, ready for the leader's present command."""
        cs = self.start().cs
        cs.command = self._leader.cs.command
        return cs

    def barrier(self, sources: int, destinations: int, leaders_flush_bits: int, is_dma_busy: bool) -> None:
        self.pending_flush_bits |= leaders_flush_bits & _SHARED_CACHES
        if sources & _MAY_BE_TASK_WORK:
            self.pending_flush_bits |= flush_bits.WAIT_COMPUTE
        if destinations & _BLOCKS_TASKS or (is_dma_busy and sources & DMA_STAGES):
            self._barriers += 1

    def signal(self) -> bool:
        """Have the leader count its new barriers once they are done. Returns whether there are any."""
        if self._barriers == self._barriers_told:
            return False
        self._barriers_told = self._barriers
        if self.counter is None:
            self.counter = self._upload("gang counters", 8)
        why = "tell the task shaders' stream when the work before the barrier is done"
        self._leader.at_end_of_pipe("BOTTOM_OF_PIPE_TS", why, self.counter, self._barriers)
        return True

    def wait(self) -> None:
        assert self.counter is not None
        why = "hold the task shaders back until the graphics stream has passed the barrier"
        CacheFlusher(self.cs).wait_for(self.counter, self._barriers, why, function="GREATER_EQUAL")

    def flush(self) -> None:
        CacheFlusher(self.cs).flush(self.pending_flush_bits)
        self.pending_flush_bits = 0

    def finish(self) -> None:
        if self.follower is None:
            return
        self.flush()
        if self.counter is not None:
            why = "reset the gang's counter, for the next submission"
            self.cs.write_dwords(self.counter, [0], why)
            self._leader.cs.write_dwords(self.counter + 4, [0], why)
        self.cs.finish()
