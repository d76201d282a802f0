"""Recording one probe again and again, each time for another pipeline or image."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from pm4.capture.driver_process import Repeat
from pm4.capture.marshal import Marshal
from pm4.capture.replay import Replay
from pm4.trace.command import Command
from pm4.trace.record import IMAGE_VIEWS, IMAGES, PIPELINES, Section, references


class Repeater:
    """The calls that do not name the object are marshalled only once."""

    def __init__(self, replay: Replay, probe: str, repeat: Repeat) -> None:
        self._replay, self._objects, self._trace = replay, replay.objects, replay.trace
        self._queue, self._first = self._trace.queue(probe), repeat.first
        self._section = IMAGES if repeat.is_of_images else PIPELINES
        self._commands = self._trace.command_buffers[probe].commands
        marshal = Marshal(self._objects.handle, self._objects.packed)
        self._prepared = {
            position: self._calls(command, marshal)
            for position, command in enumerate(self._commands)
            if not any(self._is_replaced(section, name) for section, name, _ in references(command))
        }

    def _is_replaced(self, section: Section, name: str) -> bool:
        if section is IMAGE_VIEWS:
            section, name = IMAGES, self._trace.image_views[name].image
        return section is self._section and name == self._first

    def _handle(self, other: str, section: Section, name: str) -> Any:
        if not self._is_replaced(section, name):
            return self._objects.handle(section, name)
        if section is IMAGE_VIEWS:
            return self._objects.view(replace(self._trace.image_views[name], image=other))
        return self._objects.handle(section, other)

    def _calls(self, command: Command, marshal: Marshal) -> list[Callable[[int], object]]:
        prepare = self._replay.device.api.prepare
        return [prepare(call, *arguments) for call, arguments in self._replay.calls(command, marshal)]

    def record(self, other: str) -> Any:
        """A new command buffer with the probe for this object."""
        marshal = Marshal(cache(partial(self._handle, other)), self._objects.packed)
        buffer = self._replay.begin(self._queue)
        for position, command in enumerate(self._commands):
            for call in self._prepared.get(position) or self._calls(command, marshal):
                call(buffer)
        self._replay.call("EndCommandBuffer", buffer)
        return buffer


def run_probes(replay: Replay, probes: list[str], repeats: Mapping[str, Repeat]) -> None:
    """One submit for each queue. A probe's repeats follow it."""

    def recorded(name: str) -> Iterator[Any]:
        yield replay.recorded(name, replay.trace.queue(name))
        if (repeat := repeats.get(name)) and repeat.others:
            yield from map(Repeater(replay, name, repeat).record, repeat.others)

    for queue in dict.fromkeys(map(replay.trace.queue, probes)):
        own = [name for name in probes if replay.trace.queue(name) is queue]
        replay.submit(queue, [buffer for name in own for buffer in recorded(name)])
