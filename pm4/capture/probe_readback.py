"""Reading a pipeline's user-data layout off its probe.

The probe dispatches with everything bound, then with nothing changed, then with only the push constants set
again, then with each set bound again. The registers that each step rewrites are the ones that hold its input.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.pointers import code_at, full_address
from pm4.execution.registers import Launch, run_state
from pm4.hardware.compute import PROGRAM_REGISTERS, RESERVED_REGISTERS, USER_DATA_REGISTERS
from pm4.hardware.generations import GFX11
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.stream.dump import mesa_version
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.trace.captured_facts import KnownCode, code_hash
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import CompiledShaderInfo

PUSH_MARKER = 0x5A5A_5A01
GRID = (3, 5, 7)


class Probed(NamedTuple):
    """The address of the code and what is known of it: for each pipeline, and for the driver's own shaders."""

    pipelines: dict[str, tuple[int, CompiledShaderInfo]]
    own: dict[str, tuple[int, KnownCode]]


def _code_address(gpu: Gpu, launch: Launch) -> int:
    return full_address(gpu, (dispatch_state(launch).shader_address or 0) & DWORD_MASK)


def _program_registers(gpu: Gpu, launch: Launch) -> dict[str, int]:
    registers = filter(None, map(registers_of(gpu).find, PROGRAM_REGISTERS))
    return {each.name: write[0] or 0 for each in registers if (write := launch.registers.get(each.offset))}


def _read_probe(
    stream: Stream,
    launches: Iterator[Launch],
    trace: Trace,
    name: str,
    statistics: dict[str, int],
    prefetched: Mapping[int, int],
) -> tuple[int, CompiledShaderInfo]:
    gpu, driver = stream.gpu, stream.dump.driver
    table = registers_of(gpu)
    first = table["COMPUTE_USER_DATA_0"].offset
    layout_name = trace.pipelines[name].layout
    layout = trace.pipeline_layouts[layout_name]

    reserved = 0 if gpu.generation >= GFX11 and (mesa_version(driver) or (0, 0)) >= (26, 2) else RESERVED_REGISTERS

    def user_data(launch: Launch) -> dict[int, int]:
        numbers = range(reserved, USER_DATA_REGISTERS)
        return {i: write[0] or 0 for i in numbers if (write := launch.written.get(first + 4 * i))}

    everything, unchanged, pushed = next(launches), next(launches), next(launches)
    rebound = [user_data(next(launches)) for _ in layout.set_layouts]
    grid = user_data(unchanged).keys()
    inline = {i: value - PUSH_MARKER for i, value in user_data(pushed).items() if 0 <= value - PUSH_MARKER < 64}
    pointers = user_data(everything).keys() - grid - inline.keys()
    push_pointer = user_data(pushed).keys() & pointers
    has_dynamic = any(each.is_dynamic for i in range(len(rebound)) for each in trace.bindings(layout_name, i))
    if has_dynamic and not layout.push_constant_size and pointers:
        push_pointer = {max(pointers)}
    own = pointers - push_pointer
    # Later drivers give the dynamic buffers a pointer of their own, after the others.
    dynamic = push_pointer if has_dynamic and (push_pointer and _is_rewritten(push_pointer, rebound)) else set()
    if has_dynamic and not dynamic and own:
        dynamic = {max(own)}
    sets = {number: found for number, written in enumerate(rebound) if (found := written.keys() & own - dynamic)}
    is_indirect = len(sets) > len(own - dynamic)
    firsts = {"sets": min(own)} if is_indirect else {f"set{number}": min(found) for number, found in sets.items()}
    firsts |= {
        key: min(found) for key, found in (("push", push_pointer), ("dynamic", dynamic), ("grid", grid)) if found
    }
    firsts["inline"] = min(inline, default=max(pointers, default=reserved - 1) + 1)
    address = _code_address(gpu, everything)
    memory = stream.memories.get(everything.packet.buffer)
    code = memory.read(address, statistics["Code size"]) if memory else None
    register = table["COMPUTE_PGM_RSRC2"]
    settings = register.unpack(everything.registers[register.offset][0] or 0)
    facts = CompiledShaderInfo(
        gpu=gpu.chip_name,
        vgprs=statistics["VGPRs"],
        sgprs=statistics["SGPRs"],
        code_size=statistics["Code size"],
        lds_size=statistics["LDS size"],
        scratch_size=statistics["Scratch size"],
        subgroup_size=statistics["Subgroup size"],
        subgroups_per_simd=statistics.get("Subgroups per SIMD", 0),
        sets=list(sets),
        indirect_sets=is_indirect,
        push_pointer=bool(push_pointer),
        inline_push_constants=list(inline.values()),
        grid_size=bool(grid),
        group_ids=(bool(settings["tgid_x_en"]), bool(settings["tgid_y_en"]), bool(settings["tgid_z_en"])),
        local_id_dimensions=int(settings["tidig_comp_cnt"]) + 1,
        group_info=bool(settings["tg_size_en"]),
        code_hash=code_hash(code) if code else "",
        prefetch_size=prefetched.get(address, 0),
        user_data=firsts,
        registers=_program_registers(gpu, everything),
    )
    return address, facts


def _is_rewritten(registers: Collection[int], steps: list[dict[int, int]]) -> bool:
    return any(each in step for each in registers for step in steps)


def _own_code(stream: Stream, launch: Launch, prefetched: Mapping[int, int]) -> KnownCode:
    memory = stream.memories.get(launch.packet.buffer)
    code = code_at(memory, _code_address(stream.gpu, launch)) if memory else None
    registers = {name: value for name, value in _program_registers(stream.gpu, launch).items() if "RSRC" in name}
    return KnownCode(
        code_hash(code) if code else "",
        len(code or b""),
        registers,
        prefetched.get(_code_address(stream.gpu, launch), 0),
        dispatch_state(launch).wave_size or 0,
    )


def read_probes(stream: Stream, trace: Trace, statistics: Mapping[str, dict[str, int]]) -> Probed:
    launches = (event for event in run_state(stream.events(as_run=True)) if isinstance(event, Launch))
    sizes = prefetch_sizes(stream)
    pipelines = {name: _read_probe(stream, launches, trace, name, each, sizes) for name, each in statistics.items()}
    return Probed(
        pipelines,
        {
            what: (_code_address(stream.gpu, each), _own_code(stream, each, sizes))
            for what, each in zip(("fill", "copy"), launches, strict=False)
        },
    )


def prefetch_sizes(stream: Stream) -> dict[int, int]:
    """How much the driver fetches ahead at each address."""
    prefetches = (packet.numbers() for packet in stream if packet.name == "DMA_DATA")
    return {each.get("src_address", 0) & ADDRESS_MASK: each["byte_count"] for each in prefetches}
