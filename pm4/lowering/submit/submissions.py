"""What surrounds the command buffers of a submit: the driver's preambles and postambles, and the kernel's ring.

In RADV: radv_queue_submit_normal.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from pm4.hardware.chips import Chip
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, Target
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.emitter import Emitter
from pm4.lowering.pipeline.graphics_pipeline import Ring
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.submit import preamble
from pm4.lowering.submit.ibs import Ib, Submission
from pm4.lowering.submit.kernel_ring import SMALLEST_RING, KernelRing
from pm4.packets.type3 import header
from pm4.radv.driver import Driver
from pm4.support import dwords
from pm4.support.findings import CommandRef

_NO_RINGS = frozenset[Ring]()


class Surroundings:
    """Makes each preamble and postamble once. A queue gets a new preamble when its scratch memory or its rings grow."""

    def __init__(self, gpu: Gpu, driver: Driver, addresses: AddressSpace, name_for: Callable[[str], str]) -> None:
        self._gpu, self._driver, self._addresses, self._name_for = gpu, driver, addresses, name_for
        self._made: dict[tuple[str, Queue, int, frozenset[Ring]], Ib | None] = {}
        self._scratch_bytes: Counter[Queue] = Counter()
        self._rings = _NO_RINGS
        self.handshake: list[Ib] = []  # What makes a gang start and end as one, once there has been a gang.

    def submission(
        self, command: CommandRef, states: Sequence[CommandBufferState], primaries: list[Ib], task_streams: list[Ib]
    ) -> Submission:
        """The next submit. `states` are its command buffers as they were recorded, and `primaries` their IBs."""
        queue = primaries[0].queue
        self._scratch_bytes[queue] = max(self._scratch_bytes[queue], *(state.scratch_bytes for state in states))
        self._rings = self._rings.union(*(state.rings for state in states))
        rings = self._rings if queue is Queue.GRAPHICS else _NO_RINGS
        first = self._around("preamble", queue, command, self._scratch_bytes[queue], rings)
        last = self._around("postamble", queue, command)
        if task_streams:
            of_tasks = self._around("preamble", Queue.COMPUTE, command, rings=frozenset([Ring.TASK]))
            handshake = self._handshake(command)
            ibs = [first, *handshake[:2], of_tasks, *task_streams, *primaries, *handshake[2:]]
        else:
            ibs = [first, *primaries, last]
        return Submission(command, [ib for ib in ibs if ib])

    def _handshake(self, command: CommandRef) -> list[Ib]:
        if not self.handshake:
            made = preamble.gang_handshake(self._gpu, self._driver, self._addresses, command, self._name_for)
            self.handshake = list(map(self._placed, made, preamble.HANDSHAKE_ROLES))
        return self.handshake

    def _around(
        self, role: str, queue: Queue, command: CommandRef, scratch_bytes: int = 0, rings: frozenset[Ring] = _NO_RINGS
    ) -> Ib | None:
        key = role, queue, scratch_bytes, rings
        if key not in self._made:
            name, target = self._name_for(role), Target(self._gpu, queue)
            made: Emitter | None
            if queue is Queue.SDMA:
                made = None
            elif role == "preamble":
                made = preamble.preamble(name, target, self._driver, self._addresses, scratch_bytes, rings, command)
            else:
                made = preamble.postamble(name, target, self._driver, command)
            self._made[key] = self._placed(made, role) if made else None
        return self._made[key]

    def _placed(self, made: Emitter, role: str) -> Ib:
        address = self._addresses.alloc_64bit(made.name, 4 * made.size).stand_in
        return Ib(made.name, role, made.target.queue, address, made.packets)


def kernel_rings(gpu: Gpu, driver: Driver, submissions: list[Submission], name_for: Callable[[str], str]) -> list[Ib]:
    """The ring of each graphics or compute queue, up to its write pointer."""
    rings: dict[Queue, KernelRing] = {}
    for command, ibs in submissions:
        for queue in dict.fromkeys(ib.queue for ib in ibs if ib.queue is not Queue.SDMA):
            if queue not in rings:
                rings[queue] = KernelRing(name_for(f"{queue}_ring"), Target(gpu, queue), driver, command)
            own = [ib for ib in ibs if ib.queue is queue and not ib.is_chained]
            rings[queue].submit(command, [(ib.address, ib.size, ib.name) for ib in own])
    return [Ib(ring.name, "ring", queue, 0, ring.packets) for queue, ring in rings.items()]


def ring_contents(ring: Ib, chip: Chip) -> bytes:
    """A whole ring, filled up to a power of two."""
    size = max(SMALLEST_RING, 1 << ring.size.bit_length())
    filler = header.TYPE2_FILLER if chip.pads_with_type2 else header.NOP_FILLER
    return ring.data + dwords.pack([filler]) * (size - ring.size)
