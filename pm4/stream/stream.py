"""`Stream`: a dump with its GPU and queues settled, ready to be walked."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, Target, find_gpu
from pm4.packets.codec import codec_for
from pm4.packets.engines import engine_of
from pm4.packets.packet import Packet
from pm4.stream.calls import CallSpan, call_at
from pm4.stream.dump import Dump, DumpBuffer
from pm4.stream.engine_inference import other_engine
from pm4.stream.follow_ibs import IbFollower, StreamEvent
from pm4.stream.inference import infer_generations, infer_queue
from pm4.stream.memory import DumpMemory
from pm4.stream.packet_runs import Framed, Run
from pm4.support.findings import CommandRef, Finding


class Stream:
    """The packets of a dump. `assumptions` say, in words, what had to be inferred."""

    def __init__(self, dump: Dump, gpu: Gpu | None = None, queue: Queue | None = None) -> None:
        self.dump = dump = replace(dump, buffers=_with_unique_names(dump.buffers))  # Reading fills in their queues.
        self.assumptions: list[str] = []
        self.given_queue = queue
        self._framed: dict[DumpBuffer, Framed] = {}
        self._inferred_queues: dict[DumpBuffer, Queue] = {}
        self.gpu_assumptions: list[str] = []  # Those of `assumptions` that are about the GPU.
        self.is_gpu_assumed = not (gpu or dump.gpu)
        self.gpu = gpu or dump.gpu or self._infer_gpu()
        if dump.buffers and not (queue or dump.buffers[0].queue):
            assumed = self.queue_of(dump.buffers[0])
            self.assumptions.append(f"assumed {assumed.with_article} queue from the packets; --queue sets it")

    def _infer_gpu(self) -> Gpu:
        if not self.dump.buffers:
            self.gpu_assumptions.append(f"the GPU is not named, so {DEFAULT_GPU} is assumed; --gpu sets it")
            self.assumptions += self.gpu_assumptions
            return find_gpu(DEFAULT_GPU)
        queues = {buffer: self.stated_queue(buffer) or other_engine(buffer, None) for buffer in self.dump.buffers}
        best, *others = infer_generations(queues)
        seen = {gpu.generation: gpu for gpu in self.dump.gpu_candidates}
        if fitting := next((seen[generation] for generation in (best, *others) if generation in seen), None):
            self.gpu_assumptions.append(
                f"the program saw several GPUs, and the packets fit {fitting.name}; --gpu sets it"
            )
            self.assumptions += self.gpu_assumptions
            return fitting
        also = f" ({', '.join(map(str, sorted(others)))} would fit as well)" if others else ""
        self.gpu_assumptions.append(f"assumed {best!s} from the packets{also}; --gpu sets it")
        self.assumptions += self.gpu_assumptions
        return find_gpu(str(best))

    @cached_property
    def memories(self) -> dict[str, DumpMemory]:
        """What the packets of each buffer point at, by the buffer's name."""
        return {buffer.name: buffer.memory for buffer in self.dump.buffers if buffer.memory is not None}

    @cached_property
    def calls(self) -> dict[str, list[CallSpan]]:
        """The recorded calls of each buffer that has any, by the buffer's name."""
        return {buffer.name: buffer.calls for buffer in self.dump.buffers if buffer.calls}

    def call_at(self, buffer: str, offset: int) -> CommandRef | None:
        """The Vulkan call that wrote a packet, if the capture recorded that."""
        return call_at(self.calls.get(buffer, ()), offset)

    def by_call(self, run: Run) -> Iterator[tuple[CommandRef | None, Run]]:
        """A run of packets in parts, each with the recorded call that wrote it."""
        if not run.buffer.calls:
            yield None, run
            return
        start = 0
        for call, offsets in groupby(run.offsets, partial(call_at, run.buffer.calls)):
            yield call, run.part(start, start := start + len(list(offsets)))

    @cached_property
    def _rebuilt(self) -> dict[str, set[int]]:
        return {buffer.name: set(buffer.rebuilt) for buffer in self.dump.buffers if buffer.rebuilt}

    def lacks_dwords_of(self, packet: Packet) -> bool:
        """Whether some of its dwords are stand-ins for ones that the file left out, as umr's text does."""
        lost = self._rebuilt.get(packet.buffer)
        return bool(lost and lost.intersection(range(packet.offset, packet.offset + len(packet.data) // 4)))

    def stated_queue(self, buffer: DumpBuffer) -> Queue | None:
        """The queue, if the user or the file gave it. The user's does not move a buffer to another engine."""
        if self.given_queue and buffer.queue and engine_of(self.given_queue) is not engine_of(buffer.queue):
            return buffer.queue
        if self.given_queue is Queue.AQL and buffer.address is not None and buffer is not self.dump.buffers[0]:
            return other_engine(buffer, None) or Queue.COMPUTE  # What a vendor packet calls.
        return self.given_queue or buffer.queue

    def queue_of(self, buffer: DumpBuffer) -> Queue:
        if stated := self.stated_queue(buffer):
            return stated
        if buffer not in self._inferred_queues:
            self._inferred_queues[buffer] = other_engine(buffer, self.gpu) or infer_queue(buffer, self.gpu)
        return self._inferred_queues[buffer]

    def framed(self, buffer: DumpBuffer, caller: DumpBuffer | None = None) -> Framed:
        if buffer not in self._framed:
            if caller is not None and self.queue_of(caller) is Queue.AQL:
                buffer.queue = Queue.COMPUTE
            elif caller is not None:
                buffer.queue = buffer.queue or caller.queue
                self._inferred_queues.setdefault(buffer, self.queue_of(caller))
            target = Target(buffer.gpu or self.gpu, self.queue_of(buffer))
            codec = codec_for(target, any_queue=not self.stated_queue(buffer))
            self._framed[buffer] = Framed(buffer, codec)
        return self._framed[buffer]

    def events(self, *, pending: bool = False, as_run: bool = False) -> Iterator[StreamEvent]:
        """Everything in the dump, with each called buffer at its call.

        Each packet comes once. With `as_run` it comes as often as the GPU would run it.
        """
        yield from self.dump.findings
        yield from IbFollower(self.dump.buffers, self.framed, pending=pending, as_run=as_run)

    def packets(self, *, pending: bool = False, as_run: bool = False) -> Iterator[Packet]:
        for event in self.events(pending=pending, as_run=as_run):
            if isinstance(event, Run):
                yield from event.packets()

    def __iter__(self) -> Iterator[Packet]:
        return self.packets()

    @property
    def findings(self) -> list[Finding]:
        return [event for event in self.events() if isinstance(event, Finding)]


def _with_unique_names(buffers: list[DumpBuffer]) -> list[DumpBuffer]:
    """Copies of the buffers."""
    taken: dict[str, int] = {}
    copies = []
    for buffer in buffers:
        name = buffer.name
        while name in taken:
            taken[buffer.name] += 1
            name = f"{buffer.name}#{taken[buffer.name]}"
        taken[name] = 1
        copies.append(replace(buffer, name=name))
    return copies
