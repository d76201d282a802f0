"""Reading a pipeline's user-data layout off its probe.

The probe dispatches with everything bound, then with nothing changed, then with only the push constants set
again, then with each set bound again. The registers that each step rewrites are the ones that hold its input.
"""

from collections.abc import Iterator

from pm4.execution.registers import Launch
from pm4.hardware.compute import RESERVED_REGISTERS, USER_DATA_REGISTERS
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.trace.model import Trace
from pm4.trace.objects import CompiledShaderInfo

PUSH_MARKER = 0x5A5A_5A01
GRID = (3, 5, 7)


def read_probe(
    launches: Iterator[Launch], trace: Trace, name: str, gpu: Gpu, statistics: dict[str, int]
) -> CompiledShaderInfo:
    """The facts of one pipeline."""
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
    sets = {
        number: found for number, written in enumerate(rebound) if (found := written.keys() & pointers - push_pointer)
    }
    register = table["COMPUTE_PGM_RSRC2"]
    settings = register.unpack(everything.registers[register.offset][0] or 0)
    return CompiledShaderInfo(
        gpu=gpu.chip_name,
        vgprs=statistics["VGPRs"],
        sgprs=statistics["SGPRs"],
        code_size=statistics["Code size"],
        lds_size=statistics["LDS size"],
        scratch_size=statistics["Scratch size"],
        subgroup_size=statistics["Subgroup size"],
        sets=list(sets),
        indirect_sets=len(sets) > len(pointers - push_pointer),
        push_pointer=bool(push_pointer),
        inline_push_constants=list(inline.values()),
        grid_size=bool(grid),
        group_ids=(bool(settings["tgid_x_en"]), bool(settings["tgid_y_en"]), bool(settings["tgid_z_en"])),
        local_id_dimensions=int(settings["tidig_comp_cnt"]) + 1,
        group_info=bool(settings["tg_size_en"]),
    )
