import pytest

import pm4
from tests.helpers import CAPTURES, SAMPLES, program, shared, words

END = words("bf800000 bf810000")


@pytest.mark.parametrize("target", ["gfx90c", "gfx1010", "gfx1103", "gfx1201"])
def test_it_reads_the_instructions_that_umr_did(target):
    program("llvm-objdump-22")
    for path in shared("engines/shaders").glob(f"{target}-*.bin"):
        (ours,), (theirs,) = (pm4.disasm(each, gpu=target).shaders for each in (path, path.with_suffix(".umr.txt")))
        mnemonics = [
            {each.offset: each.text.split()[0] for each in shader.instructions if each.text}
            for shader in (ours, theirs)
        ]
        assert mnemonics[1].items() <= mnemonics[0].items(), path


def test_a_code_object_and_a_capture():
    program("llvm-objdump-22")
    for path, name in (
        (SAMPLES / "code_object" / "scale.hsaco", "scale"),
        (CAPTURES / "saxpy" / "navi31.pm4", "saxpy"),
    ):
        shader = next(each for each in pm4.disasm(path).shaders if each.name.startswith(name))
        assert "s_endpgm" in [each.text for each in shader.instructions] and shader.note is None


@pytest.mark.parametrize(("gpu", "why"), [("gfx7", "LLVM cannot disassemble gfx7"), ("gfx9", "not installed")])
def test_without_llvm_the_dwords_are_shown(gpu, why, cli, tmp_path, monkeypatch):
    (tmp_path / "code").write_bytes(END)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("disasm", tmp_path / "code", "--gpu", gpu)
    assert result.status == 0 and why in result.out and "bf810000" in result.out


def test_a_dump_without_code_says_so():
    with pytest.raises(pm4.InputError, match="holds no shader"):
        pm4.disasm(SAMPLES / "dump" / "mesa.txt")


def test_sources_that_mesa_26_fills_with_a_constant():
    """Both pairs of dwords are from RADV 26.2, and their second halves would read as v_cndmask_b32."""
    program("llvm-objdump-22")
    code = words("d6ff0000 02020082 d70f6a02 02020000 bf810000")
    (shader,) = pm4.disasm(code, gpu="navi21").shaders
    assert [found.text.split()[0] for found in shader.instructions] == ["v_lshlrev_b64", "v_add_co_u32", "s_endpgm"]
    assert shader.instructions[0].words == (0xD6FF0000, 0x02020082)
