"""What a recorded program made and used: the addresses of its objects, and for each device what is worth probing."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pm4.dumps.capture.lines import CaptureLines
from pm4.importers import layer
from pm4.importers.calls.call import Call, Recorded
from pm4.importers.calls.devices import LogicalDevice
from pm4.importers.calls.to_trace import Importer
from pm4.importers.load import PART_COMMANDS
from pm4.radv.facts import Facts
from pm4.support.memo import Memo
from pm4.support.selection import Window
from pm4.trace.model import Trace
from pm4.trace.submits import Submit

_BINDING = ("vkCmdBindPipeline", "vkCmdPushDescriptor", "vkCmdSetPatchControlPoints")
# The commands that make up most of a frame, and that neither bind a shader nor run one of the driver's.
_PLAIN = (
    "vkCmdDraw",
    "vkCmdDispatch",
    "vkCmdSet",
    "vkCmdPushConstants",
    "vkCmdBindDescriptor",
    "vkCmdBindVertex",
    "vkCmdBindIndex",
)


# With the pipeline, these decide the code of prologs and epilogs.
_OF_PARTS = (
    "vkCmdSetVertexInput",
    "vkCmdSetColorWriteMask",
    "vkCmdSetColorBlendE",
    "vkCmdSetAlphaTo",
    "vkCmdSetRenderingAttachmentLocations",
)


class _NewParts:
    """Tells whether a recording draws in a state that may need a prolog or an epilog which none before it did."""

    def __init__(self) -> None:
        self.seen: set[Hashable] = set()

    def __call__(self, names: Sequence[str], arguments: Sequence[msgspec.Raw]) -> bool:
        if not any(name.startswith(_OF_PARTS) for name in set(names)):
            return False
        latest, before = dict[str, bytes](), len(self.seen)
        for name, given in zip(names, arguments, strict=True):
            if name.startswith((*_OF_PARTS, "vkCmdBindPipeline", "vkCmdBindShaders", "vkCmdBeginRendering")):
                latest[name] = bytes(given)
            elif name.startswith("vkCmdDraw"):
                self.seen.add(frozenset(latest.items()))
        return len(self.seen) > before


class _NewCommands:
    """Keeps of each recording the commands that can tell the probes something new."""

    def __init__(self) -> None:
        self._seen: set[Hashable] = set()
        self._has_new_parts = _NewParts()
        self._is_plain = Memo[str, bool](lambda name: name.startswith(_PLAIN) and not name.startswith(_BINDING))

    def __call__(self, names: Sequence[str], arguments: Sequence[msgspec.Raw]) -> list[int]:
        if self._has_new_parts(names, arguments):
            return list(range(len(names) - 1))
        kept, others, is_plain = [], [], self._is_plain
        for i in [i for i in range(len(names) - 1) if not is_plain[names[i]]]:
            call = names[i], bytes(arguments[i])
            if not names[i].startswith(_BINDING):
                others.append((i, call))
            elif call not in self._seen:
                self._seen.add(call)
                kept.append(i)
        together = tuple(call for _, call in others)
        if together not in self._seen or "vkCmdExecuteCommands" in names or b"pInheritanceInfo" in together[0][1]:
            self._seen.add(together)
            return sorted([*kept, *(i for i, _ in others)])
        return kept

    def watching(self, calls: Iterable[Recorded]) -> Iterator[Recorded]:
        for call in calls:
            yield call
            if isinstance(call, Call) and call.name.startswith("vkCreate"):  # A handle may now mean another object.
                self._seen.clear()
                if call.name.endswith(("Pipelines", "ShadersEXT")):
                    self._has_new_parts.seen.clear()


class Survey(NamedTuple):
    """Each of `to_probe` is a trace with the commands of one device that matter to the probes."""

    devices: list[LogicalDevice]
    to_probe: list[Trace]
    addresses: Facts
    sizes: dict[str, int]


def survey(log: CaptureLines, window: Window, with_commands: bool) -> Survey:
    importer, new = Importer([], [window], in_order=True), _NewCommands()
    calls = new.watching(layer.calls(log, [], new if with_commands else lambda names, arguments: ()))
    devices: list[LogicalDevice] = []
    traces: list[Trace] = []
    for part in importer.parts(calls, PART_COMMANDS):
        if importer.device is None:
            continue
        if importer.device not in devices:
            devices.append(importer.device)
            traces.append(replace(part, command_buffers={}, submits=[]))
        trace = traces[devices.index(importer.device)]
        used = {
            name: buffer
            for name, buffer in part.command_buffers.items()
            if buffer.commands or buffer.level == "secondary"
        }
        primaries = [
            name for name, buffer in used.items() if buffer.level == "primary" and name not in trace.command_buffers
        ]
        trace.submits += [Submit([name]) for name in primaries]
        trace.command_buffers |= used
    objects = importer.objects
    addresses = Facts(buffer_addresses=objects.memory.buffer_addresses, image_addresses=objects.memory.image_addresses)
    sizes = {name: int(objects.trace.buffers[name].size) for name in addresses.buffer_addresses}
    return Survey(devices or objects.devices.created[-1:], traces, addresses, sizes)
