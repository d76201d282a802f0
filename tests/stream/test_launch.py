"""What a runtime's author gets: a loaded code object, its launch, and the memory of a lowered trace."""

import struct
from itertools import pairwise

import pytest

import pm4
from pm4.support.digest import code_hash
from pm4.support.dwords import ADDRESS_MASK
from tests.helpers import CAPTURES, EXAMPLES, SAMPLES, codes, shared

SCALE = SAMPLES / "code_object/scale.hsaco"
IMAGE, ARGUMENTS = 0x7F00_0010_0000, 0x7F00_0020_0000


def read(memory, address, size):
    for found in memory:
        if 0 <= (start := (address - found.address) & ADDRESS_MASK) <= found.size - size:
            return found.data[start : start + size].ljust(size, b"\0")
    raise AssertionError(f"nothing lies at {address:#x}")


def test_a_launch_points_at_the_kernels_first_instruction():
    kernel = pm4.load_code_object(SCALE)
    builder = pm4.Builder(kernel.gpu, "compute").launch(kernel, IMAGE, ARGUMENTS, (4, 2), 64).pad()
    (state,) = pm4.state(builder)
    start = state.dispatch.shader_address - IMAGE
    (shader,) = (found for found in pm4.disasm(SCALE).shaders if found.name == kernel.name)
    assert struct.unpack_from("<I", kernel.image, start) == shader.instructions[0].words[:1]
    assert (state.dispatch.groups, state.dispatch.user_data[:2]) == ((4, 2, 1), (0x20_0000, 0x7F00))
    assert pm4.lint(builder, ignore="user-data-unset") == []  # For gfx11, clang declares more than it uses.


def test_a_launch_sets_what_lowering_sets():
    kernel = pm4.load_code_object(SCALE)
    (built,) = pm4.state(pm4.Builder(kernel.gpu, "compute").launch(kernel, IMAGE, ARGUMENTS, 4, 64))
    (lowered,) = pm4.state(pm4.kernel_trace(SCALE, [256], [64]))
    for name in ("COMPUTE_PGM_RSRC1", "COMPUTE_PGM_RSRC2", "COMPUTE_NUM_THREAD_X"):
        assert built.registers[name].value == lowered.registers[name].value


def test_arguments_lie_where_the_metadata_says():
    kernel = pm4.load_code_object(SCALE)
    packed = kernel.pack_arguments(0x1000, 2.5, 0x2000, groups=4, group_size=64)
    assert struct.unpack_from("<Qf4xQ", packed) == (0x1000, 2.5, 0x2000)
    with pytest.raises(pm4.EncodeError):
        kernel.pack_arguments(0x1000, 2.5)


def test_a_kernel_for_another_generation_is_refused():
    with pytest.raises(pm4.EncodeError):
        pm4.Builder("polaris10", "compute").launch(pm4.load_code_object(SCALE), IMAGE, ARGUMENTS, 1, 64)


def test_every_address_of_a_launch_leads_into_the_memory():
    lowered = pm4.lower(shared("cases-1.1/learner/va.gfx1100.json"), "navi31")
    (state,) = pm4.state(lowered)
    low, high = state.dispatch.user_data[:2]
    a, _, _, count = struct.unpack("<3Qi", read(lowered.memory, low | high << 32, 28))
    assert (struct.unpack("<3f", read(lowered.memory, a, 12)), count) == ((0, 1, 2), 1000)
    assert read(lowered.memory, state.dispatch.shader_address, 4) != bytes(4)
    for packet in lowered.rings[0].packets:
        if packet.name in ("INDIRECT_BUFFER", "RELEASE_MEM"):
            read(lowered.memory, packet.number("address"), 4)
    ends = [(found.address, found.address + found.size) for found in lowered.memory]
    assert all(end <= start for (_, end), (start, _) in pairwise(ends))


def test_the_drivers_code_comes_from_a_capture(cli, tmp_path):
    capture, trace = CAPTURES / "vector_add" / "navi21.pm4", EXAMPLES / "vector_add.json"
    lowered = pm4.lower(trace, facts=capture)
    (code,), facts = (found for found in lowered.memory if found.kind == "code"), lowered.programs["vector_add"].facts
    assert code_hash(code.data[: facts.code_size]) == facts.code_hash
    assert cli("lower", trace, "--facts", capture, "--capture", tmp_path / "model.pm4").status == 0
    assert pm4.disasm(tmp_path / "model.pm4").shaders[0].instructions == pm4.disasm(capture).shaders[0].instructions


def test_a_wait_that_always_ends_is_fine_and_a_release_needs_an_event():
    poll = pm4.Builder("navi31", "sdma").poll_regmem(function="GREATER_EQUAL", mem_space="MEMORY", address=4096, mask=1)
    fence = pm4.Builder("navi31", "compute").release_mem(data_sel="VALUE_32BIT", address=4096, data=1)
    assert (pm4.lint(poll), codes(pm4.lint(fence))) == ([], ["event-packet"])
