"""A recorded program's queues, semaphores and fences, and what its host waits for."""

from itertools import islice, zip_longest
from typing import Any, Literal

from pm4.importers.calls.names import FENCES, SEMAPHORES, HandleNames
from pm4.importers.calls.records import Namer
from pm4.importers.calls.values import Args, has_flag, items, next_chain, number
from pm4.trace.record import EVENTS
from pm4.trace.scalars import U64, Stages, decode_scalar
from pm4.trace.submits import HostCall, SemaphoreUse, Submit

_WAIT_ANY = 1


class RecordedSynchronisation:
    """Methods that are named after calls take those calls."""

    def __init__(self, names: HandleNames, name_of: Namer) -> None:
        self._names, self._name_of = names, name_of
        self._queues: dict[int, str] = {}
        self._host_calls: list[HostCall] = []

    def batch(self, cmd: Literal["vkQueueSubmit", "vkQueueSubmit2"], args: Args, info: Args) -> Submit:
        """One batch of a submit, as yet without its command buffers and its fence."""
        before, self._host_calls = self._host_calls, []
        return Submit([], cmd, self._queue(args), self._uses(info, "Wait"), self._uses(info, "Signal"), before=before)

    def fence(self, args: Args) -> str | None:
        return self._name_of(FENCES, args["fence"]) if number(args.get("fence")) else None

    def _queue(self, args: Args) -> str:
        return self._queues.setdefault(number(args.get("queue")), f"queue{len(self._queues)}")

    def _uses(self, info: Args, side: str) -> list[SemaphoreUse]:
        if given := items(info, f"p{side}SemaphoreInfos"):
            return [self._use(use["semaphore"], use["value"], use["stageMask"]) for use in given]
        values = [value for link in next_chain(info) for value in items(link, f"p{side}SemaphoreValues")]
        stages = items(info, f"p{side}DstStageMask")
        handles = items(info, f"p{side}Semaphores")
        return [self._use(*use) for use in islice(zip_longest(handles, values, stages), len(handles))]

    def _use(self, handle: Any, value: Any, stages: Any = None) -> SemaphoreUse:
        use = SemaphoreUse(self._name_of(SEMAPHORES, handle), decode_scalar(U64, number(value)))
        if stages is not None:
            use.stage_mask = decode_scalar(Stages, stages)
        return use

    def _note(self, call: HostCall) -> None:
        if call not in self._host_calls[-4:]:  # A program may poll.
            self._host_calls.append(call)

    def vkCreateSemaphore(self, args: Args) -> None:
        self._names.new(SEMAPHORES, args["pSemaphore"])

    def vkCreateFence(self, args: Args) -> None:
        self._names.new(FENCES, args["pFence"])

    def vkWaitForFences(self, args: Args) -> None:
        """A wait for any one of several says nothing certain of each."""
        handles = items(args, "pFences")
        if len(handles) == 1 or args.get("waitAll") in (1, "VK_TRUE"):
            self._note(HostCall("vkWaitForFences", fences=[self._name_of(FENCES, handle) for handle in handles]))

    def vkGetFenceStatus(self, args: Args) -> None:
        self.vkWaitForFences({"pFences": [args["fence"]]})

    def vkQueueWaitIdle(self, args: Args) -> None:
        self._note(HostCall("vkQueueWaitIdle", queue=self._queue(args)))

    def vkDeviceWaitIdle(self, args: Args) -> None:
        self._note(HostCall("vkDeviceWaitIdle"))

    def vkWaitSemaphores(self, args: Args) -> None:
        info = args["pWaitInfo"]
        uses = list(map(self._use, items(info, "pSemaphores"), items(info, "pValues")))
        if len(uses) == 1 or not has_flag(info["flags"], "ANY", _WAIT_ANY):
            self._note(HostCall("vkWaitSemaphores", semaphores=uses))

    def vkGetSemaphoreCounterValue(self, args: Args) -> None:
        self._note(HostCall("vkWaitSemaphores", semaphores=[self._use(args["semaphore"], args["pValue"])]))

    def vkSignalSemaphore(self, args: Args) -> None:
        info = args["pSignalInfo"]
        self._note(HostCall("vkSignalSemaphore", semaphores=[self._use(info["semaphore"], info["value"])]))

    def vkSetEvent(self, args: Args) -> None:
        self._host_calls.append(HostCall("vkSetEvent", event=self._name_of(EVENTS, args["event"])))

    def vkResetEvent(self, args: Args) -> None:
        self._host_calls.append(HostCall("vkResetEvent", event=self._name_of(EVENTS, args["event"])))
