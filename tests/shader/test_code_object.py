"""Code objects from Debian's clang, against llvm-objdump's reading of them."""

import re
import subprocess

import pytest

import pm4
from tests.helpers import program

SOURCE = """
kernel void scale(global float* out, const float a, global const int *in) {
    local float t[100];
    uint l = __builtin_amdgcn_workitem_id_x();
    uint i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + l;
    t[l] = a * in[i];
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
    __builtin_amdgcn_s_barrier();
    out[i] = t[99 - l];
}"""
FIELDS = {
    "dx10_clamp": ("RSRC1", "dx10_clamp"), "ieee_mode": ("RSRC1", "ieee_mode"),
    "memory_ordered": ("RSRC1", "mem_ordered"),
    "workgroup_processor_mode": ("RSRC1", "wgp_mode"), "system_sgpr_workgroup_id_x": ("RSRC2", "tgid_x_en"),
    "system_sgpr_workgroup_id_y": ("RSRC2", "tgid_y_en"), "system_vgpr_workitem_id": ("RSRC2", "tidig_comp_cnt"),
}  # fmt: skip


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def compiled(folder, system, target, *more):
    path = folder / "kernel.o"
    output(
        program("clang-22"),
        "-x",
        "cl",
        "-cl-std=CL1.2",
        "-target",
        f"amdgcn-amd-{system}",
        f"-mcpu={target}",
        "-nogpulib",
        "-O2",
        "-c",
        "-",
        "-o",
        path,
        *more,
        input=SOURCE,
    )
    return path


def launch(path):
    [state] = pm4.state(pm4.kernel_trace(path, [128], [64]))
    return state


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1201"])
def test_hsa_registers(target, tmp_path):
    path = tmp_path / "kernel.hsaco"
    output(program("ld.lld-22"), "-shared", compiled(tmp_path, "amdhsa", target), "-o", path)
    listing = output(program("llvm-objdump-22"), "-d", "-j", ".rodata", "--disassemble-symbols=scale.kd", path)
    theirs = {name: int(value) for name, value in re.findall(r"\.amdhsa_(\w+) (\d+)", listing)}
    state = launch(path)

    def field(register, name):
        written = state.registers[f"COMPUTE_PGM_{register}"]
        return written.register.field(name).number(written.value)

    assert {name: field(*FIELDS[name]) for name in FIELDS.keys() & theirs} == {
        name: theirs[name] for name in FIELDS.keys() & theirs
    }
    assert state.dispatch.wave_size == (32 if theirs.get("wavefront_size32") else 64)
    assert (field("RSRC1", "vgprs") + 1) * (8 if state.dispatch.wave_size == 32 else 4) == theirs["next_free_vgpr"]
    assert state.dispatch.lds_bytes == -(-theirs["group_segment_fixed_size"] // 512) * 512
    assert (
        len(state.dispatch.user_data)
        >= 4 * theirs.get("user_sgpr_private_segment_buffer", 0) + 2 * theirs["user_sgpr_kernarg_segment_ptr"]
    )


def test_arguments_go_through_the_kernarg_pointer(tmp_path):
    lowered = pm4.lower(pm4.kernel_trace(compiled(tmp_path, "amdhsa", "gfx1100"), [128], [64], arguments={"1": "2.5"}))
    [block], [state] = lowered.blocks(), pm4.state(lowered.trace)
    low, high = state.dispatch.user_data[:2]
    assert high << 32 | low == block.address.stand_in
    assert {row.offset + 4 * i: word for row in block.rows() for i, word in enumerate(row.words)}[8] == 0x4020_0000


def test_pal_registers(tmp_path):
    path = compiled(tmp_path, "amdpal", "gfx1030")
    notes = output(program("llvm-readelf-22"), "--notes", path)
    theirs = {int(index): int(value) for index, value in re.findall(r"(?m)^\s+(\d+):\s+(\d+)$", notes)}
    registers = launch(path).registers
    assert (registers["COMPUTE_PGM_RSRC1"].value, registers["COMPUTE_PGM_RSRC2"].value) == (
        theirs[0x2E12],
        theirs[0x2E13],
    )
