"""`Stream`: a dump with its GPU and queues settled, ready to be walked."""

from collections.abc import Iterator

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, Target, find_gpu
from pm4.packets.codec import codec_for
from pm4.packets.packet import Packet
from pm4.stream.dump import Buffer, Dump
from pm4.stream.follow_ibs import Event, Walk
from pm4.stream.inference import infer_generations, infer_queue
from pm4.stream.packet_runs import Framed, Run
from pm4.support.findings import Finding


class Stream:
    """The packets of a dump. `assumptions` say, in words, what had to be inferred."""

    def __init__(self, dump: Dump, gpu: Gpu | None = None, queue: Queue | None = None) -> None:
        self.dump = dump
        self.assumptions: list[str] = []
        self._queue = queue
        self._framed: dict[Buffer, Framed] = {}
        self._inferred_queues: dict[Buffer, Queue] = {}
        _make_names_unique(dump.buffers)
        self.is_gpu_assumed = not (gpu or dump.gpu)
        self.gpu = gpu or dump.gpu or self._infer_gpu()
        if dump.buffers and not (queue or dump.buffers[0].queue):
            self.assumptions.append(
                f"assumed a {self.queue_of(dump.buffers[0])} queue from the packets; --queue sets it"
            )

    def _infer_gpu(self) -> Gpu:
        buffers = self.dump.buffers
        best, *others = infer_generations(buffers, self._queue or (buffers[0].queue if buffers else None))
        also = f" ({', '.join(map(str, sorted(others)))} would fit as well)" if others else ""
        self.assumptions.append(f"assumed {best!s} from the packets{also}; --gpu sets it")
        return find_gpu(str(best))

    def stated_queue(self, buffer: Buffer) -> Queue | None:
        """The queue, if the user or the file gave it."""
        return self._queue or buffer.queue

    def queue_of(self, buffer: Buffer) -> Queue:
        if stated := self.stated_queue(buffer):
            return stated
        if buffer not in self._inferred_queues:
            self._inferred_queues[buffer] = infer_queue(buffer, self.gpu)
        return self._inferred_queues[buffer]

    def framed(self, buffer: Buffer, caller: Buffer | None = None) -> Framed:
        if buffer not in self._framed:
            if caller is not None:
                buffer.queue = buffer.queue or caller.queue
                self._inferred_queues.setdefault(buffer, self.queue_of(caller))
            target = Target(self.gpu, self.queue_of(buffer))
            codec = codec_for(target, any_queue=not self.stated_queue(buffer))
            self._framed[buffer] = Framed(buffer, codec)
        return self._framed[buffer]

    def events(self, *, pending: bool = False, as_run: bool = False) -> Iterator[Event]:
        """Everything in the dump, with each called buffer at its call.

        Each packet comes once. With `as_run` it comes as often as the GPU would run it.
        """
        yield from self.dump.findings
        yield from Walk(self.dump.buffers, self.framed, pending=pending, as_run=as_run)

    def packets(self, *, pending: bool = False, as_run: bool = False) -> Iterator[Packet]:
        for event in self.events(pending=pending, as_run=as_run):
            if isinstance(event, Run):
                yield from event.packets()

    def __iter__(self) -> Iterator[Packet]:
        return self.packets()

    @property
    def findings(self) -> list[Finding]:
        return [event for event in self.events() if isinstance(event, Finding)]


def _make_names_unique(buffers: list[Buffer]) -> None:
    taken: dict[str, int] = {}
    for buffer in buffers:
        wanted = buffer.name
        while buffer.name in taken:
            taken[wanted] += 1
            buffer.name = f"{wanted}#{taken[wanted]}"
        taken[buffer.name] = 1
