"""Following the pointers of a dispatch or a draw into the memory that a capture has kept."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from pm4.execution.descriptors import ReadDescriptor, kind_by_look, read_descriptor
from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.registers import DispatchLaunch, Launch, Registers, run_state
from pm4.hardware.compute import COMPUTE_REGISTERS
from pm4.hardware.descriptors import DESCRIPTOR_DWORDS
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import SH, registers_of
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.memory import CHUNK_BYTES, GRID_SIZE, DumpMemory, KnownShader, Slot
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.digest import code_hash
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK

_END_OF_CODE = dwords.pack([0xBF9F_0000] * 2)  # s_code_end, with which ACO ends every shader.
_LONGEST_CODE = 1 << 20
_DESCRIPTORS_BY_LOOK, _CONSTANTS_BY_LOOK = 32, 16


class Item(NamedTuple):
    """Dwords at an address. `words` is None where the capture lacks them."""

    address: int
    label: str
    words: tuple[int, ...] | None
    descriptor: ReadDescriptor | None = None


class Pointee(NamedTuple):
    """What a register points at. Unless the capture has the layout, kinds and sizes are judged by their look."""

    register: str
    address: int
    items: list[Item]
    is_by_look: bool = False


def words_at(memory: DumpMemory | None, address: int, count: int) -> tuple[int, ...] | None:
    data = memory.read(address, 4 * count) if memory else None
    return None if data is None else dwords.unpack(data)


def code_at(memory: DumpMemory, address: int) -> bytes | None:
    """A shader's instructions, up to the markers that end them."""
    code = bytearray()
    while len(code) < _LONGEST_CODE and (chunk := memory.read(address + len(code), CHUNK_BYTES)):
        code += chunk
        if (end := code.find(_END_OF_CODE, max(len(code) - CHUNK_BYTES - 4, 0))) >= 0:
            return bytes(code[:end])
    return None


def full_address(gpu: Gpu, pointer: int) -> int:
    """Where a pointer of one dword leads."""
    return (gpu.chip.address32_base | pointer) & ADDRESS_MASK


class PointerFollower:
    """Reads the descriptors and constants that a launch's user data points at."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._table = registers_of(stream.gpu)
        self._by_code: dict[int, KnownShader | None] = {}

    def known_shader(self, address: int, memory: DumpMemory | None) -> KnownShader | None:
        """What the capture's probes say of the code at an address."""
        dump = self._stream.dump
        if not (dump.shaders_by_code and memory):
            return dump.shaders.get(address)
        if address not in self._by_code:
            self._by_code[address] = dump.shaders_by_code.get(code_hash(code_at(memory, address) or b""))
        return self._by_code[address]

    def shader_addresses(self, launch: Launch) -> list[int]:
        """Where the code of each stage is."""
        values = map(launch.registers.get, self._code_registers[launch.is_dispatch])
        return [full_address(self._stream.gpu, value << 8 & DWORD_MASK) for value in values if value is not None]

    @cached_property
    def _code_registers(self) -> dict[bool, list[int]]:
        offsets = sorted({self._table[name].offset for name in self._table if "_PGM_LO" in name})
        return {
            is_dispatch: [offset for offset in offsets if (offset in COMPUTE_REGISTERS) == is_dispatch]
            for is_dispatch in (False, True)
        }

    def _of_its_kind(self, launch: Launch, registers: Registers) -> Iterator[tuple[int, int | None]]:
        return (
            written
            for written in registers.items()
            if SH.holds(written[0]) and (written[0] in COMPUTE_REGISTERS) == launch.is_dispatch
        )

    def follow(self, launch: Launch, only: Container[str] | None = None) -> list[Pointee]:
        """What the launch's pointers lead to, or `only` those in some registers."""
        memory = self._stream.memories.get(launch.packet.buffer)
        if memory is None:
            return []
        addresses = self.shader_addresses(launch)
        shaders = [shader for address in addresses if (shader := self.known_shader(address, memory))]
        has_layouts = any(not shader.meta for shader in shaders)  # What the driver's own are given is not kept.
        found = list(
            self._by_layout(launch, shaders, memory, only) if has_layouts else self._by_look(launch, addresses, memory)
        )
        return found + list(self._arguments(launch, memory))

    def _by_layout(
        self, launch: Launch, shaders: list[KnownShader], memory: DumpMemory, only: Container[str] | None
    ) -> Iterator[Pointee]:
        for name, slots in (
            pointer for shader in shaders for pointer in shader.pointers.items() if only is None or pointer[0] in only
        ):
            register = self._table.find(name)
            value = launch.registers.get(register.offset) if register else None
            is_in_buffer = "INDIRECT" in launch.packet.name and any(slot.label == GRID_SIZE for slot in slots)
            if value is not None and not is_in_buffer:
                address = full_address(self._stream.gpu, value)
                yield Pointee(name, address, list(self._items(address, slots, memory)))

    def _items(self, base: int, slots: Iterable[Slot], memory: DumpMemory) -> Iterator[Item]:
        for slot in slots:
            words = words_at(memory, base + slot.offset, DESCRIPTOR_DWORDS.get(slot.kind, slot.dwords))
            if words and slot.kind == "pointer":
                yield from self._items(full_address(self._stream.gpu, words[0]), slot.inner, memory)
            else:
                descriptor = (
                    read_descriptor(self._stream.gpu, slot.kind, words)
                    if words and slot.kind in DESCRIPTOR_DWORDS
                    else None
                )
                yield Item(base + slot.offset, slot.label, words, descriptor)

    def _by_look(self, launch: Launch, shaders: list[int], memory: DumpMemory) -> Iterator[Pointee]:
        """A small constant points into the heap of code, if anywhere, so that does not count."""
        gpu, code = self._stream.gpu, {memory.buffer_at(shader) for shader in shaders}
        user_data = {
            name: full_address(gpu, value)
            for offset, value in sorted(self._of_its_kind(launch, launch.registers))
            if value and value % 4 == 0 and "USER_DATA" in (name := self._table.at(offset).name)
        }
        if isinstance(launch, DispatchLaunch):
            declared = [f"COMPUTE_USER_DATA_{i}" for i in range(len(dispatch_state(launch).user_data))]
            user_data = {name: user_data[name] for name in declared if name in user_data}
        for name, address in user_data.items():
            if memory.buffer_at(address) not in code and memory.read(address, 4):
                end = min((other for other in user_data.values() if other > address), default=ADDRESS_MASK)
                yield Pointee(
                    name, address, list(self._items(address, self._slots_by_look(address, end, memory), memory)), True
                )

    @cached_property
    def _sampler_offset(self) -> int:
        """Where a sampler lies behind the image that it is combined with. What lies between the two may be anything."""
        from pm4.radv.versions import nearest_driver  # `decode` of a small dump would spend a tenth of its time on it.

        driver = nearest_driver(self._stream.dump.driver)
        return (
            driver.descriptor_size("COMBINED_IMAGE_SAMPLER", self._stream.gpu.chip) - 4 * DESCRIPTOR_DWORDS["sampler"]
        )

    def _slots_by_look(self, address: int, end: int, memory: DumpMemory) -> list[Slot]:
        slots: list[Slot] = []
        offset = 0
        while (
            len(slots) < _DESCRIPTORS_BY_LOOK
            and address + offset < end
            and (words := words_at(memory, address + offset, 4))
        ):
            if kind := kind_by_look(words, memory):
                slots.append(Slot(offset, kind, DESCRIPTOR_DWORDS[kind], f"+{offset}"))
                offset += 4 * DESCRIPTOR_DWORDS[kind]
            elif slots and slots[-1].kind == "image" and offset - slots[-1].offset <= self._sampler_offset:
                if offset - slots[-1].offset == self._sampler_offset and any(words):
                    slots.append(Slot(offset, "sampler", 4, f"+{offset}"))
                offset += 16
            elif slots and slots[-1].offset == offset - 16 and offset % 32:  # An image starts at a multiple of 32.
                offset += 16
            else:
                break
        return slots or [Slot(0, "constants", min(_CONSTANTS_BY_LOOK, (end - address) // 4), "+0")]

    def _arguments(self, launch: Launch, memory: DumpMemory) -> Iterator[Pointee]:
        if "INDIRECT" not in launch.packet.name or not launch.packet.layout.is_whole:
            return
        if isinstance(launch, DispatchLaunch):
            address, count = dispatch_state(launch).indirect_address, 3
        else:
            address = launch.indirect_base and launch.indirect_base + launch.packet.number("data_offset")
            count = 5 if "INDEX" in launch.packet.name else 4
        if address and (words := words_at(memory, address, count)):
            yield Pointee(
                "indirect arguments", address & ADDRESS_MASK, [Item(address & ADDRESS_MASK, "at the submit", words)]
            )


def with_pointees(stream: Stream, events: Iterable[StreamEvent]) -> Iterator[StreamEvent | Pointee]:
    """The events, and after each dispatch and draw what its new pointers lead to."""
    if not stream.memories:
        yield from events
        return
    follower = PointerFollower(stream)
    found: dict[str, dict[int, list[Pointee]]] = defaultdict(dict)
    earlier: list[Pointee] = []
    for launch in run_state(stream.events(as_run=True)):
        if isinstance(launch, Launch):
            pointees = follower.follow(launch)
            found[launch.packet.buffer].setdefault(
                launch.packet.offset, [pointee for pointee in pointees if pointee not in earlier]
            )
            earlier = pointees
    for event in events:
        if not isinstance(event, Run):
            yield event
            continue
        start, after = 0, found[event.buffer.name]
        for end in [i for i, offset in enumerate(event.offsets, 1) if after.get(offset)]:
            yield event.part(start, end)
            yield from after[event.offsets[end - 1]]
            start = end
        if start < len(event.offsets):
            yield event.part(start)
