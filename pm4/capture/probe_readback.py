"""Reading a pipeline's user-data layout off its probe.

The probe dispatches with everything bound, then with nothing changed, then with only the push constants set
again, then with each set bound again. The registers that each step rewrites are the ones that hold its input.
"""

from collections.abc import Collection, Iterator, Mapping

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.pointers import full_address
from pm4.execution.registers import Launch, run_state
from pm4.hardware.compute import PROGRAM_REGISTERS, RESERVED_REGISTERS, USER_DATA_REGISTERS
from pm4.hardware.registers import registers_of
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.trace.captured_facts import code_hash
from pm4.trace.model import Trace
from pm4.trace.objects import CompiledShaderInfo

PUSH_MARKER = 0x5A5A_5A01
GRID = (3, 5, 7)


def _read_probe(
    stream: Stream,
    launches: Iterator[Launch],
    trace: Trace,
    name: str,
    statistics: dict[str, int],
    prefetch_sizes: Mapping[int, int],
) -> tuple[int, CompiledShaderInfo]:
    gpu = stream.gpu
    table = registers_of(gpu)
    first = table["COMPUTE_USER_DATA_0"].offset
    layout_name = trace.pipelines[name].layout
    layout = trace.pipeline_layouts[layout_name]

    def user_data(launch: Launch) -> dict[int, int]:
        numbers = range(RESERVED_REGISTERS, USER_DATA_REGISTERS)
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
    firsts["inline"] = min(inline, default=max(pointers, default=RESERVED_REGISTERS - 1) + 1)
    address = full_address(gpu, (dispatch_state(everything).shader_address or 0) & DWORD_MASK)
    memory = stream.memories.get(everything.packet.buffer)
    code = memory.read(address, statistics["Code size"]) if memory else None
    registers = (register for name in PROGRAM_REGISTERS if (register := table.find(name)))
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
        sets=list(sets),
        indirect_sets=is_indirect,
        push_pointer=bool(push_pointer),
        inline_push_constants=list(inline.values()),
        grid_size=bool(grid),
        group_ids=(bool(settings["tgid_x_en"]), bool(settings["tgid_y_en"]), bool(settings["tgid_z_en"])),
        local_id_dimensions=int(settings["tidig_comp_cnt"]) + 1,
        group_info=bool(settings["tg_size_en"]),
        code_hash=code_hash(code) if code else "",
        prefetch_size=prefetch_sizes.get(address, 0),
        user_data=firsts,
        registers={each.name: write[0] or 0 for each in registers if (write := everything.registers.get(each.offset))},
    )
    return address, facts


def _is_rewritten(registers: Collection[int], steps: list[dict[int, int]]) -> bool:
    return any(each in step for each in registers for step in steps)


def read_probes(
    stream: Stream, trace: Trace, statistics: Mapping[str, dict[str, int]]
) -> dict[str, tuple[int, CompiledShaderInfo]]:
    """For each pipeline that was probed, the address of its code and its facts."""
    launches = (event for event in run_state(stream.events(as_run=True)) if isinstance(event, Launch))
    prefetches = (packet.numbers() for packet in stream if packet.name == "DMA_DATA")
    sizes = {each.get("src_address", 0) & ADDRESS_MASK: each["byte_count"] for each in prefetches}
    return {name: _read_probe(stream, launches, trace, name, each, sizes) for name, each in statistics.items()}
