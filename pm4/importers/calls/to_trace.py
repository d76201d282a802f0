"""From a program's recorded calls to a trace, whole or in parts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from pm4.importers.calls.call import SENSELESS, Call, Recorded, RecordedCommands, Trimmed, refusal
from pm4.importers.calls.command_buffers import RecordedCommandBuffers
from pm4.importers.calls.commands import imported_as
from pm4.importers.calls.descriptor_sets import RecordedSets
from pm4.importers.calls.devices import LogicalDevice, RecordedDevices
from pm4.importers.calls.memory import RecordedMemory
from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.objects import RecordedObjects
from pm4.importers.calls.pipelines import RecordedPipelines
from pm4.importers.calls.synchronisation import RecordedSynchronisation
from pm4.importers.calls.values import Args, items, number
from pm4.support import limits
from pm4.support.errors import LimitError
from pm4.support.memo import Memo
from pm4.support.selection import Window
from pm4.support.text import counted
from pm4.trace.commands import record_of
from pm4.trace.complete.recorded import Completion
from pm4.trace.model import Trace
from pm4.trace.scalars import U32
from pm4.vk.registry import core_name

_HOW_TO_GET_IT = (
    "if it is GFXReconstruct's JSON, import the .gfxr itself, or convert it with gfxrecon-convert 1.0 or later and"
    " --include-binaries"
)
_SUBMITS = ("vkQueueSubmit", "vkQueueSubmit2")
_OF_RECORDINGS = ("vkBeginCommandBuffer", "vkEndCommandBuffer")
# A command buffer stays valid when one of these objects goes.
_DESTROYING = (
    "vkDestroyPipelineLayout",
    "vkDestroyDescriptorUpdateTemplate",
    "vkDestroyRenderPass",
    "vkDestroyDescriptorSetLayout",
)
_SUCCESS = (0, "VK_SUCCESS", "VK_PIPELINE_COMPILE_REQUIRED")
_SUBMIT_WEIGHT = 50  # A submit's preamble is about as much work as so many commands.
_TAKERS = (
    RecordedObjects,
    RecordedPipelines,
    RecordedSets,
    RecordedDevices,
    RecordedMemory,
    RecordedCommandBuffers,
    RecordedSynchronisation,
)


@cache
def is_needed(call: str) -> bool:
    """Whether importing reads a call's parameters."""
    name = core_name(call)
    is_taken = any(hasattr(taker, name) for taker in _TAKERS)
    return (
        is_taken
        or bool(record_of(imported_as(call)))
        or name in (*_SUBMITS, *_OF_RECORDINGS, *_DESTROYING, "vkQueuePresent")
    )


def command_buffers_of(batch: Args) -> list[int]:
    """The handles in a VkSubmitInfo of either form."""
    handles = items(batch, "pCommandBuffers") or [info["commandBuffer"] for info in items(batch, "pCommandBufferInfos")]
    return list(map(number, handles))


class Importer:
    """Turns calls into a trace. `notes` takes what a user should know of the import.

    Only submits that lie in every one of `windows` are kept. `in_order` is that of `HandleNames`.
    """

    def __init__(self, notes: list[str], windows: Sequence[Window] = (), in_order: bool = False) -> None:
        self.objects = objects = RecordedObjects(HandleNames(in_order))
        self._trace, self._windows = objects.trace, windows
        self._trace.notes = notes
        self._buffers = RecordedCommandBuffers(objects)
        self._synchronisation = RecordedSynchronisation(objects.names, objects.name)
        self._completion = Completion(self._trace)
        takers = (
            objects,
            objects.pipelines,
            objects.sets,
            objects.devices,
            objects.memory,
            self._buffers,
            self._synchronisation,
        )
        self._methods = Memo[str, list[Callable[[Args], None]]](
            lambda name: [getattr(taker, name) for taker in takers if hasattr(taker, name)]
        )
        self.device: LogicalDevice | None = None  # That of the latest part.
        self._others: set[str] = set()
        self._submit = self._frame = self._run = self._skipped = self._unrecorded = 0
        self._is_rebuilding = False

    def parts(self, calls: Iterable[Recorded], commands: int | None = None) -> Iterator[Trace]:
        """The trace, each time that it has gained about so many `commands`, and before it turns to another device.

        It is the same trace each time. Its objects stay, and its submits, command buffers and descriptor sets are
        those of one part. Without `commands` there is one part.
        """
        for call in calls:
            if isinstance(call, RecordedCommands):
                self._buffers.take_whole(call)
            elif isinstance(call, Trimmed):
                self._is_rebuilding, self._frame = call
                self._trace.trimmed = True
            else:
                try:
                    name = core_name(call.name)
                    if name not in _SUBMITS:
                        self._take(name, call)
                    elif not self._is_rebuilding and call.args.get("return", 0) in _SUCCESS:
                        if any(window.is_past(self._submit, self._frame) for window in self._windows):
                            break
                        yield from self._take_submit(name, call.args, commands)
                except SENSELESS as error:
                    raise refusal(call, error) from None
        self._add_notes()
        yield self._part()

    def _take(self, name: str, call: Call) -> None:
        if name.startswith("vkCmd") or name in _OF_RECORDINGS:
            self._buffers.take(call)
        elif name == "vkQueuePresent":
            self._frame += not self._is_rebuilding
        elif name in _DESTROYING:
            self._buffers.read_all()
        elif name.startswith(("vk", "SetDevice", "Recorder")) and (
            call.args.get("return", 0) in _SUCCESS or name.endswith("Pipelines")
        ):
            for method in self._methods[name]:
                method(call.args)

    def _take_submit(self, name: str, args: Args, commands: int | None) -> Iterator[Trace]:
        trace, batches = self._trace, items(args, "pSubmits")
        if not batches and trace.submits:  # It only signals its fence, when all before it is done.
            trace.submits[-1].fence = trace.submits[-1].fence or self._synchronisation.fence(args)
        for info in batches:
            submit = self._synchronisation.batch(
                "vkQueueSubmit" if name == "vkQueueSubmit" else "vkQueueSubmit2", args, info
            )
            self._submit += 1
            if not all(window.holds(self._submit - 1, self._frame) for window in self._windows):
                continue
            handles = command_buffers_of(info)
            recordings = [recording for handle in handles if (recording := self._buffers.recording(handle))]
            self._unrecorded += len(handles) - len(recordings)
            self._skipped += sum(recording.queue is None for recording in recordings)
            device = recordings[0].device if recordings else self.device
            is_another = self.device is not None and device != self.device
            if (
                commands
                and trace.submits
                and not trace.trimmed
                and info is batches[0]
                and (is_another or self._weight() >= commands)
            ):
                yield self._part(goes_on=True)
                self._start_part()
            elif is_another and device:
                self._others.add(device.physical.name or "one without a name")
                device = self.device
            self.device = device
            if not trace.submits:
                trace.first_submit = U32(self._submit - 1)
            submit.command_buffers = [self._buffers.submitted(recording) for recording in recordings if recording.queue]
            submit.frame = U32(self._frame)
            submit.fence = self._synchronisation.fence(args) if info is batches[-1] else None
            trace.submits.append(submit)
            self._run += sum(len(recording.commands) for recording in recordings)
            if self._buffers.command_count > limits.COMMANDS:
                raise LimitError(
                    f"the capture is past the limit of {limits.COMMANDS:,} commands at once; --frames reads a part of"
                    " it"
                )

    def _weight(self) -> int:
        """How much work the part is, in commands. One that is submitted again counts again."""
        return max(self._run, self._buffers.command_count) + _SUBMIT_WEIGHT * len(self._trace.submits)

    def _part(self, goes_on: bool = False) -> Trace:
        self._trace.goes_on = goes_on
        device = self.device or self.objects.devices.of(None)
        self._trace.gpu, self._trace.device = device.physical.gpu, device.settings
        self._completion.catch_up()
        return self._trace

    def _start_part(self) -> None:
        trace = self._trace
        trace.submits, trace.command_buffers, trace.descriptor_sets = [], {}, {}
        self._buffers.command_count = self._run = 0

    def _add_notes(self) -> None:
        trace, notes = self._trace, self._trace.notes
        if self._others:
            notes.append(
                f"the program also submits to another device ({', '.join(sorted(self._others))}); all work is taken"
                " for the first one's"
            )
        if lacking := sum(
            any(stage.module is None for stage in pipeline.shader_stages) for pipeline in trace.pipelines.values()
        ):
            notes.append(
                f"the file lacks the SPIR-V of {counted(lacking, 'pipeline')}, so their registers"
                " and user data are unknown. A shader that a program names only by its identifier cannot be recorded."
                f" Otherwise, {_HOW_TO_GET_IT}"
            )
        if lacking := self._buffers.lost_values:
            notes.append(
                f"the file lacks the values of {counted(lacking, 'command')}, so they are unknown; {_HOW_TO_GET_IT}"
            )
        notes += [
            f"a pipeline sets {state}, which the trace leaves out"
            for state in sorted(self.objects.pipelines.unmodelled)
        ]
        if unknown := self.objects.devices.unknown_to_recorder:
            notes.append(
                f"the program uses {', '.join(unknown)}, which its recorder is too old to know, so calls and settings"
                " may be missing; `pm4 capture -- PROGRAM` records them"
            )
        if self._skipped:
            notes.append(
                f"{counted(self._skipped, 'command buffer')} for video queues, which do not run PM4, are left out"
            )
        if self._unrecorded:
            notes.append(f"the file lacks the recording of {counted(self._unrecorded, 'submitted command buffer')}")
