"""From source to machine code, and the links between them."""

import pytest

import pm4
from pm4.shader.disassembly import Instruction
from pm4.shader.scalar_flow import Pointer, Word, follow_inputs
from tests.helpers import CAPTURES, EXAMPLES, SAMPLES, need_any_radv, program


def linked(code, name):
    link = next(link for link in code.links if link.name == name)
    machine = [[code.instructions[i].text for i in lines] for lines in (link.loads, link.uses)]
    return [code.source[i] for i in link.source], [code.spirv[i] for i in link.spirv], *machine


@pytest.fixture(autouse=True)
def tools():
    program("spirv-dis")
    program("llvm-objdump-22", "llvm-objdump")


@pytest.mark.parametrize("gpu", ["polaris10", "vega10", "navi21", "navi31", "gfx12"])
def test_an_argument_is_followed_into_the_real_drivers_code(gpu):
    (code,) = pm4.explain(CAPTURES / "matmul" / f"{gpu}.pm4").code
    for name, offset, verb in (("A", "", "load"), ("B", "0x10", "load"), ("C", "0x20", "store")):
        source, spirv, (load,), (use,) = linked(code, name)
        assert f"{name}[" in source[1] and any("OpVariable" in line for line in spirv)
        assert f"Binding {'ABC'.index(name)}" in " ".join(spirv)
        assert load.startswith("s_load_") and offset in load and use.startswith(f"buffer_{verb}")
    _, spirv, _, uses = linked(code, "barrier()")
    assert len(spirv) == 2 and uses and all(use.startswith("s_barrier") for use in uses)


def test_a_code_objects_arguments_are_found_in_its_own_code():
    (code,) = pm4.explain(pm4.kernel_trace(SAMPLES / "code_object/scale.hsaco", [256], [64])).code
    assert all(link.loads for link in code.links[:3]) and not code.spirv


def test_nothing_is_linked_to_code_that_is_not_known():
    (code,) = pm4.explain(EXAMPLES / "matmul.json").code
    assert code.notes and not code.instructions and not any(link.loads or link.uses for link in code.links)


@pytest.mark.any_driver
def test_one_command_goes_from_source_to_machine_code(cli):
    need_any_radv()
    (code,) = cli("explain", EXAMPLES / "matmul.comp", "--global", "64,64", "--code", "--json").records[0]["code"]
    assert [link["name"] for link in code["links"] if link["uses"]] == [
        "a",
        "b",
        "c",
        "n",
        "shared memory",
        "barrier()",
    ]


def test_a_register_that_one_path_overwrites_is_not_followed():
    lines = ["s_cbranch_scc0 1", "s_mov_b32 s2, s9", "s_load_dword s4, s[2:3], 0x8", "s_load_dword s5, s[6:7], 0x4"]
    instructions = [Instruction(4 * i, (1,), text) for i, text in enumerate(lines)]
    touched = follow_inputs(instructions, {2: Pointer(0), 6: Pointer(1)})
    assert (touched[2].loads, touched[3].loads) == ([], [Word(1, 4)])
