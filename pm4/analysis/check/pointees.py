"""Holding what a dispatch or a draw points at to the trace: its code, its descriptors and its constants.

Where the dump has no memory, two dispatches of one submit that need different words still cannot share a pointer.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from pm4.analysis.check.dispatch_match import register_problems
from pm4.analysis.check.expected import DispatchDemand, DrawDemand, Site, TransferDemand
from pm4.analysis.check.transfer_match import own_addresses
from pm4.analysis.check.verdict import AddressUse, Verdict
from pm4.execution.descriptors import read_descriptor
from pm4.execution.dispatch_state import DispatchState, address_at, dispatch_state, with_reserved_registers
from pm4.execution.effects import ObservedWork, Transfer
from pm4.execution.pointers import full_address, words_at
from pm4.execution.registers import Launch
from pm4.hardware.fields import Value
from pm4.lowering.cs.unknowns import NULL
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import code_signature
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.descriptors import DESCRIPTOR_BYTES, SetLayout, buffer_descriptor, label_of, vertex_sources
from pm4.radv.facts import ProgramFacts
from pm4.radv.meta import MetaOp, MetaShader
from pm4.radv.user_data import UserData, UserSgpr
from pm4.radv.versions import DEFAULT_DRIVER, mesa_series
from pm4.stream.memory import CapturedMemory, DumpMemory
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, align_up
from pm4.support.findings import CommandRef
from pm4.trace.fingerprints import code_hash
from pm4.trace.objects.resources import Binding, Descriptor
from pm4.trace.scalars import AddressPart, DwordValue
from pm4.trace.state.bind_state import BoundSet

_NO_MEMORY = "{}, which this dump does not hold"
_NOT_FOLLOWED = {
    "streamout": "the buffers of transform feedback",
    "prolog": "the code of vertex shaders' prologs",
    "epilog": "the code of fragment shaders' epilogs",
}
_BUFFERS = ("STORAGE_BUFFER", "UNIFORM_BUFFER")


class _Stage(NamedTuple):
    """A program of a dispatch or a draw, with what is bound for it."""

    site: Site
    pipeline: str
    program: Program
    layout: UserData
    sets: Mapping[int, BoundSet]
    push: Mapping[int, int | None]
    pushed: Mapping[int, DwordValue]


def _pointer(
    program: Program, register: int | None, what: str, values: Sequence[int | None], verdict: Verdict
) -> Iterator[int]:
    """Its value, if the program takes such a pointer and the dump sets it."""
    if register is None:
        return
    if (pointer := values[register]) is None:
        verdict.problems.append(f"{program.user_data_register(register)} should point at {what}, and is not set")
    else:
        yield pointer


def _code_sighting(program: Program, address: int) -> AddressUse:
    """Only the low half counts, since the high one is set in a preamble that the dump may lack."""
    return AddressUse("the code", program.address, address, DWORD_MASK)


class Pointees:
    def __init__(self, lowered: Lowered, stream: Stream) -> None:
        self._trace, self._addresses, self._gpu = lowered.trace, lowered.addresses, lowered.gpu
        self._memories, self._own_code = stream.memories, lowered.facts.meta
        self._is_modelled_driver = mesa_series(stream.dump.driver) in (None, DEFAULT_DRIVER.name)
        self._needed: dict[Hashable, tuple[Hashable, CommandRef]] = {}  # By submit, pointer and place behind it.
        self._done: dict[Hashable, Verdict] = {}
        self._format = self._fields(buffer_descriptor(self._gpu, 0, 0))

    def dispatch(self, demand: DispatchDemand, launch: Launch, state: DispatchState, verdict: Verdict) -> None:
        program, layout = demand.program, verdict.user_data
        values = (state if program.has_facts else with_reserved_registers(launch, state)).user_data
        memory = self._memories.get(launch.packet.buffer)
        self._once(
            verdict,
            (demand.site.submit, program, state.shader_address),
            partial(self._code, demand, state, memory),
        )
        if layout is None or program.shader is None:
            return
        if program.shader.code_object:
            verdict.unverified.append("kernel arguments, which are behind a pointer")
            return
        self._inputs(
            _Stage(demand.site, program.name, program, layout, demand.sets, demand.push, demand.pushed),
            values,
            memory,
            verdict,
        )
        if layout.grid is not None and demand.groups and not self._gpu.chip.loads_grid_size_into_registers:
            address = address_at(values, layout.grid)
            self._words(demand.site, "the grid's size", address, enumerate(demand.groups), memory, verdict)

    def stage(
        self,
        demand: DrawDemand,
        program: Program,
        launch: Launch,
        code: int,
        values: Sequence[int | None],
        verdict: Verdict,
    ) -> None:
        """One program of a draw, whose facts are known. `code` is the low half of its address."""
        memory, site = self._memories.get(launch.packet.buffer), demand.site
        verdict.addresses.append(_code_sighting(program, code))
        known = program.facts
        self._once(
            verdict,
            (site.submit, program, code),
            partial(self._known_code, known, program.name, full_address(self._gpu, code), memory),
        )
        for register, dword in enumerate(program.user_data.inline, program.user_data.first_inline):
            if (wanted := demand.push.get(dword)) not in (None, values[register]):
                verdict.problems.append(
                    f"{program.user_data_register(register)} should hold push constant byte {4 * dword}, {wanted:#x}, "
                    f"and the dump has {values[register] or 0:#x}"
                )
        self._inputs(
            _Stage(site, demand.pipeline.name, program, program.user_data, demand.sets, demand.push, demand.pushed),
            values,
            memory,
            verdict,
        )
        for pointer in _pointer(
            program, program.slots.get(UserSgpr.VERTEX_BUFFERS), "its vertex buffers", values, verdict
        ):
            self._vertex_buffers(demand, full_address(self._gpu, pointer), memory, verdict)
        verdict.unverified += [what for slot, what in _NOT_FOLLOWED.items() if slot in program.slots]

    def _vertex_buffers(self, demand: DrawDemand, address: int, memory: DumpMemory | None, verdict: Verdict) -> None:
        sources = vertex_sources(self._trace, demand.pipeline, demand.vertex_input)
        words = words_at(memory, address, 4 * len(sources))
        if len(sources) != demand.pipeline.vertex_descriptors:
            verdict.unverified.append("vertex buffers of which the compiler has dropped some")
        elif words is None:
            self._lacks("the vertex buffers' descriptors", address, memory, verdict)
        else:
            for i, (binding, offset) in enumerate(sources):
                if (region := demand.vertex_buffers.get(binding)) and words[4 * i + 2]:
                    found = words[4 * i] | (words[4 * i + 1] & 0xFFFF) << 32
                    verdict.addresses.append(
                        AddressUse(f"vertex binding {binding}", self._addresses.of(region) + offset, found)
                    )
            verdict.unverified.append("the strides, sizes and formats in vertex buffers' descriptors")

    def _inputs(
        self, demand: _Stage, values: Sequence[int | None], memory: DumpMemory | None, verdict: Verdict
    ) -> None:
        program, layout = demand.program, demand.layout
        for number, pointer in self._set_pointers(layout, program, values, memory, verdict):
            if bound := demand.sets.get(number):
                key = (demand.site.submit, program, number, pointer, bound.name or id(bound))
                self._once(verdict, key, partial(self._set, demand, number, bound, pointer, memory))
        for register, dword in enumerate(layout.inline, layout.first_inline):
            if demand.push.get(dword) is None:
                self._open_constant(demand.pushed.get(dword), values[register], verdict)
        for at, behind in ((layout.push_pointer, self._constants), (layout.dynamic_pointer, self._dynamic)):
            for pointer in _pointer(program, at, "its constants", values, verdict):
                behind(demand, pointer, memory, verdict)

    def _once(self, verdict: Verdict, key: Hashable, judge: Callable[[Verdict], None]) -> None:
        """The same question is asked of many dispatches. Its addresses need taking in only once."""
        if key not in self._done:
            judge(self._done.setdefault(key, Verdict()))
            verdict.addresses += self._done[key].addresses
        verdict.problems += self._done[key].problems
        verdict.unverified += self._done[key].unverified

    def need(self, site: Site, place: Hashable, wanted: Hashable, what: str, verdict: Verdict) -> None:
        earlier, command = self._needed.setdefault((site.submit, place), (wanted, site.command))
        if earlier != wanted:
            verdict.problems.append(f"{what} is at the same address as for {command}, which needs it to be different")

    def _code(self, demand: DispatchDemand, state: DispatchState, memory: DumpMemory | None, verdict: Verdict) -> None:
        program, facts = demand.program, demand.program.facts
        if program.shader and not program.shader.code_object:
            signature = code_signature(program.shader, self._trace.pipelines[program.name].facts, self._trace.recorded)
            self.need(demand.site, ("code", state.shader_address), signature, f"the code of {program.name}", verdict)
        verdict.addresses.append(_code_sighting(program, self._code_address(state)))
        self._known_code(facts, program.name, self._code_address(state), memory, verdict)

    def _code_address(self, state: DispatchState) -> int:
        address = state.shader_address or 0
        return address if state.has_high_address_bits else full_address(self._gpu, address & DWORD_MASK)

    def _known_code(
        self, known: ProgramFacts | None, name: str, address: int, memory: DumpMemory | None, verdict: Verdict
    ) -> None:
        if not isinstance(memory, CapturedMemory):
            verdict.unverified.append(_NO_MEMORY.format("the shaders' code"))
        elif known is None or not known.code_hash:
            verdict.unverified.append("the shaders' code, which only the compiler's facts identify")
        elif (code := memory.read(address, known.code_size)) is None:
            self._lacks("the shaders' code", address, memory, verdict)
        elif code_hash(code) != known.code_hash:
            verdict.problems.append(f"the code at {address:#x} is not that of {name}")

    def _set_pointers(
        self,
        layout: UserData,
        program: Program,
        values: Sequence[int | None],
        memory: DumpMemory | None,
        verdict: Verdict,
    ) -> Iterator[tuple[int, int]]:
        for number, register in layout.sets.items():
            yield from ((number, each) for each in _pointer(program, register, f"set {number}", values, verdict))
        for pointer in _pointer(program, layout.set_table, "the table of sets", values, verdict):
            table = full_address(self._gpu, pointer)
            for number in program.sets:
                if words := words_at(memory, table + 4 * number, 1):
                    yield number, words[0]
                else:
                    self._lacks("the table of sets", table, memory, verdict)

    def _lacks(self, what: str, address: int, memory: DumpMemory | None, verdict: Verdict) -> None:
        if isinstance(memory, CapturedMemory) and memory.buffer_at(address) is None:
            verdict.problems.append(f"the pointer to {what} leads to {address & ADDRESS_MASK:#x}, where no memory is")
        else:
            verdict.unverified.append(_NO_MEMORY.format(what))

    def _used(self, program: Program, number: int, bound: BoundSet) -> Iterator[Binding]:
        resources = (each for shader in program.shaders for each in shader.resources)
        used = {each.binding for each in resources if each.set == number and (each.is_read or each.is_written)}
        return (each for each in bound.layout if each.binding in used)

    def _set(
        self,
        demand: _Stage,
        number: int,
        bound: BoundSet,
        pointer: int,
        memory: DumpMemory | None,
        verdict: Verdict,
    ) -> None:
        layout = SetLayout(bound.layout, DEFAULT_DRIVER)
        size = layout.size
        if bound.name and self._trace.descriptor_sets[bound.name].in_descriptor_buffer:
            verdict.unverified.append("descriptor buffers")
        elif bound.name and size:
            placed = self._addresses.alloc_32bit(f"descriptor set {bound.name}", size)
            verdict.addresses.append(AddressUse(f"set {number}", placed, pointer, DWORD_MASK))
        is_laid_out = self._is_modelled_driver or all("BUFFER" in each.descriptor_type for each in bound.layout)
        for binding in self._used(demand.program, number, bound):
            for element, given in enumerate(() if binding.is_dynamic else bound.descriptors.get(binding.binding, ())):
                label = f"set {number}, {label_of(binding, element)}"
                place = (pointer, binding.binding, element)
                if binding.descriptor_type not in _BUFFERS:
                    verdict.unverified.append("descriptors of images, samplers and texel buffers")
                elif is_laid_out:
                    address = full_address(self._gpu, pointer) + layout.offset(binding, element)
                    self._descriptor(demand.site, label, place, given, 0, address, memory, verdict)
                else:
                    verdict.unverified.append("sets with images, whose layout is known only for RADV 25.0")

    def _dynamic(self, demand: _Stage, pointer: int, memory: DumpMemory | None, verdict: Verdict) -> None:
        program, layout = demand.program, self._trace.pipelines[demand.pipeline].layout
        if not program.dynamic_buffers:
            return
        if not (program.has_facts or self._is_modelled_driver):
            verdict.unverified.append("dynamic buffers, which only facts can place for this version of the driver")
            return
        address = full_address(self._gpu, pointer) + program.dynamic_start
        for number in range(len(self._trace.pipeline_layouts[layout].set_layouts)):
            bound = demand.sets.get(number)
            used = list(self._used(program, number, bound)) if bound else []
            for i, (binding, given, extra) in enumerate(bound.dynamic_descriptors() if bound else ()):
                if binding in used:
                    label, at = f"set {number}, dynamic binding {binding.binding}", address + DESCRIPTOR_BYTES * i
                    self._descriptor(
                        demand.site, label, (pointer, layout, number, i), given, extra, at, memory, verdict
                    )
            address += DESCRIPTOR_BYTES * sum(
                each.descriptor_count for each in self._trace.bindings(layout, number) if each.is_dynamic
            )

    def _fields(self, words: Sequence[int]) -> dict[str, Value]:
        """How a descriptor is read. Later drivers also choose whether writes through it are compressed."""
        fields = read_descriptor(self._gpu, "buffer", words).fields
        return {name: value for name, value in fields.items() if name != "num_records" and "compress" not in name}

    def _descriptor(
        self,
        site: Site,
        label: str,
        place: Hashable,
        given: Descriptor,
        extra: int,
        address: int,
        memory: DumpMemory | None,
        verdict: Verdict,
    ) -> None:
        if given.buffer is None:
            if self._trace.recorded:  # It may never have been written.
                return
            placed, size = NULL, 0
        else:
            placed = self._addresses.buffer(given.buffer, given.offset + extra)
            size = self._trace.buffers[given.buffer].extent(given.offset, given.range)
        words = words_at(memory, address, 4)
        if words is None:
            self.need(site, place, (placed, size), label, verdict)
            self._lacks("the descriptors", address, memory, verdict)
            return
        verdict.addresses.append(AddressUse(label, placed, words[0] | (words[1] & 0xFFFF) << 32))
        if words[2] not in (size, align_up(size, 4) & DWORD_MASK):
            verdict.problems.append(f"{label} should have {size} bytes, and its descriptor has {words[2]}")
        if size and (found := self._fields(words)) != self._format:
            name = next(name for name in found if found[name] != self._format[name])
            verdict.problems.append(f"{label} should have {name}={self._format[name]}, and has {found[name]}")

    def _open_constant(self, value: DwordValue, found: int | None, verdict: Verdict) -> None:
        if not isinstance(value, AddressPart) or found is None:
            verdict.unverified.append("push constants whose values the trace leaves open")
        elif value.is_high:  # A carry from the low half keeps the offset from being taken off.
            verdict.unverified.append("the high halves of addresses that the trace leaves open")
        else:
            verdict.addresses.append(
                AddressUse("a pushed address", self._addresses.buffer(value.buffer, value.offset), found, DWORD_MASK)
            )

    def _constants(self, demand: _Stage, pointer: int, memory: DumpMemory | None, verdict: Verdict) -> None:
        read = {
            dword
            for each in demand.program.shaders
            for dword in each.other_push_dwords | each.unrolled_push_dwords | each.push_dwords - {*demand.layout.inline}
        }
        wanted = [
            (dword, demand.push[dword])
            for dword in sorted(read)
            if dword in demand.push and 4 * dword < demand.program.push_bytes
        ]
        self._words(demand.site, "the push constants", full_address(self._gpu, pointer), wanted, memory, verdict)

    def _words(
        self,
        site: Site,
        what: str,
        address: int,
        wanted: Iterable[tuple[int, int | None]],
        memory: DumpMemory | None,
        verdict: Verdict,
    ) -> None:
        values = dict(wanted)
        if not values:
            return
        if None in values.values():
            verdict.unverified.append(f"values of {what} that the trace leaves open")
        words = words_at(memory, address, max(values) + 1)
        if words is None:
            self._lacks(what, address, memory, verdict)
        count = len(verdict.problems)
        for i, value in values.items():
            if value is None or len(verdict.problems) > count:
                continue
            if words is None:
                self.need(site, address + 4 * i, value, f"byte {4 * i} of {what}", verdict)
            elif words[i] != value:
                verdict.problems.append(
                    f"byte {4 * i} of {what} at {address & ADDRESS_MASK:#x} should be"
                    f" {value} ({value:#x}), and is {words[i]} ({words[i]:#x})"
                )

    def transfer(self, demand: TransferDemand, works: Sequence[ObservedWork], verdict: Verdict) -> None:
        """The code of the driver's own shader, and the data of an update that was uploaded."""
        work = works[0]
        memory = self._memories.get(work.packet.buffer)
        if isinstance(work, Launch):
            state, shader = (
                dispatch_state(work),
                MetaShader(MetaOp.FILL_BUFFER if demand.kind == "fill" else MetaOp.COPY_BUFFER),
            )
            name, facts = str(shader), self._own_code.get(shader.key)
            known = facts.programs[0] if facts else None
            self.need(demand.site, ("code", state.shader_address), name, name, verdict)
            self._known_code(known, name, self._code_address(state), memory, verdict)
            verdict.problems += register_problems(facts.registers if facts else {}, work)
            if known and known.wave_size != state.wave_size:
                verdict.problems.append(
                    f"the waves of {name} should have {known.wave_size} lanes, and have {state.wave_size}"
                )
            source: int | None = own_addresses(with_reserved_registers(work, state))[0]
        else:
            source = min((each.source for each in works if isinstance(each, Transfer) and each.source), default=None)
        if demand.kind == "update" and source is not None:
            self._words(demand.site, "the update's data", source, enumerate(demand.data), memory, verdict)
        elif None in demand.data:
            verdict.unverified.append(f"values of a {demand.kind} that the trace leaves open")
