"""Where a recorded program's buffers and images lie."""

from pm4.importers.calls.devices import RecordedDevices
from pm4.importers.calls.names import MEMORY, HandleNames
from pm4.importers.calls.records import Namer
from pm4.importers.calls.values import Args, items, number
from pm4.support.dwords import ADDRESS_MASK
from pm4.trace.model import Trace
from pm4.trace.objects.resources import DeviceAddress
from pm4.trace.record import BUFFERS, IMAGES
from pm4.trace.scalars import U64, decode_scalar


class RecordedMemory:
    """Methods are named after the calls that they take. pm4's layer adds to a call the buffers that it `mapped`."""

    def __init__(self, trace: Trace, names: HandleNames, name_of: Namer, devices: RecordedDevices) -> None:
        self._trace, self._names, self._name_of, self._devices = trace, names, name_of, devices
        self._in_host: set[str] = set()
        self._starts: dict[str, int] = {}
        self.buffer_addresses: dict[str, int] = {}
        self.image_addresses: dict[str, int] = {}

    def vkAllocateMemory(self, args: Args) -> None:
        name = self._names.new(MEMORY, args["pMemory"])
        if number(args["pAllocateInfo"]["memoryTypeIndex"]) in self._devices.of(args.get("device")).host_types:
            self._in_host.add(name)
        if args.get("mapped"):
            self._starts[name] = args["mapped"][0][0]

    def vkBindBufferMemory(self, args: Args) -> None:
        name = self._name_of(BUFFERS, args["buffer"])
        buffer = self._trace.buffers[name]
        buffer.allocation = self._name_of(MEMORY, args["memory"])
        buffer.allocation_offset = decode_scalar(U64, args["memoryOffset"])
        buffer.memory = "host" if buffer.allocation in self._in_host else "device"
        self._place(self.buffer_addresses, name, args)

    def vkBindBufferMemory2(self, args: Args) -> None:
        for info in items(args, "pBindInfos"):
            self.vkBindBufferMemory(info)

    def vkBindImageMemory(self, args: Args) -> None:
        self._place(self.image_addresses, self._name_of(IMAGES, args["image"]), args)

    def vkBindImageMemory2(self, args: Args) -> None:
        for info in items(args, "pBindInfos"):
            self.vkBindImageMemory(info)

    def tie_to_buffer(self, place: DeviceAddress) -> None:
        """Name the buffer that an address lies in. Memory is reused, so the newest that fits is meant."""
        for name, start in reversed(self.buffer_addresses.items()) if place else ():
            if (offset := place.offset - start & ADDRESS_MASK) < self._trace.buffers[name].size:
                place.buffer, place.offset = name, offset
                return

    def _place(self, addresses: dict[str, int], name: str, args: Args) -> None:
        if start := self._starts.get(self._name_of(MEMORY, args["memory"])):
            addresses.setdefault(name, start + number(args["memoryOffset"]))
