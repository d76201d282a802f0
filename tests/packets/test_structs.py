"""The Construct side of a schema. The dwords are RADV's, from the captures of the examples."""

import construct
import pytest

import pm4
from pm4.packets.language import parts, register_parts
from pm4.packets.type3.schema import Packet3
from tests.helpers import words

DISPATCH, WRITE = words("c0031502 10 1 1 2045"), words("c0043700 40100500 1000 0 1 2")


def test_members_have_names_enums_and_switches():
    parsed = pm4.schema("DISPATCH_DIRECT").struct().parse(DISPATCH)
    assert (parsed.header.count, parsed.header.shader_type, parsed.dim_x) == (3, "COMPUTE", 16)
    assert parsed.dispatch_initiator.compute_shader_en == 1
    write = pm4.schema("WRITE_DATA").struct(gpu="navi21", queue="graphics")
    assert isinstance(write.by_dst_sel.subcon, construct.Switch)
    assert write.parse(WRITE).by_dst_sel == {"address": 0x1000, "data": [1, 2]}


@pytest.mark.parametrize("memory", ["MEMORY", 5])
def test_building_derives_the_count_and_leaves_the_rest_zero(memory):
    given = {
        "dword1": {"dst_sel": memory, "wr_confirm": 1, "engine_sel": "PFP"},
        "by_dst_sel": {"address": 0x1000, "data": [1, 2]},
    }
    assert pm4.schema("WRITE_DATA").struct().build(given) == WRITE


def test_registers_are_named_and_a_wrong_name_is_refused():
    struct, data = pm4.schema("SET_SH_REG").struct(), words("c0017600 243 3e8")
    assert struct.parse(data).registers == [{"name": "COMPUTE_USER_DATA_3", "value": 1000}]
    assert struct.build({"dword1": {"reg_offset": 0x243}, "registers": [1000]}) == data
    with pytest.raises(construct.ValidationError, match="COMPUTE_USER_DATA_3"):
        struct.build({"dword1": {"reg_offset": 0x243}, "registers": [{"name": "COMPUTE_PGM_LO", "value": 1}]})


def test_a_struct_nests_and_compiles():
    both = construct.Struct("write" / pm4.schema("WRITE_DATA").struct(), "rest" / pm4.schema("DISPATCH_DIRECT")[1])
    for each in (both, both.compile()):
        parsed = each.parse(WRITE + DISPATCH)
        assert (parsed.write.by_dst_sel.data, parsed.rest[0].dim_x) == ([1, 2], 16)
    assert both.build(both.parse(WRITE + DISPATCH)) == WRITE + DISPATCH


def test_a_schema_honours_its_gpu():
    """ACQUIRE_MEM gained a dword in gfx10."""
    assert [len(pm4.schema("ACQUIRE_MEM", gpu=gpu).build({})) for gpu in ("gfx9", "navi21")] == [28, 32]
    assert pm4.schema("ACQUIRE_MEM", gpu="gfx9").struct().sizeof() == 28
    assert pm4.schema("ACQUIRE_MEM", gpu="gfx9").sizeof(gpu="navi21") == 32
    with pytest.raises(pm4.InputError, match="gfx6"):
        pm4.schema("ACQUIRE_MEM").struct(gpu="gfx6")


def test_an_open_ended_packet_has_no_size():
    with pytest.raises(construct.SizeofError):
        pm4.schema("WRITE_DATA").sizeof()


def test_a_nop_with_no_body():
    assert pm4.schema("NOP").parse(words("ffff1000")) == {"data": []}
    assert pm4.schema("NOP").struct().build({}) == words("ffff1000")


@pytest.mark.parametrize("data", ["c0041502 10 1 1 2045 0", "c0021502 10 1 1", "c0031602 10 1 1 2045"])
def test_a_wrong_header_does_not_parse(data):
    for each in (pm4.schema("DISPATCH_DIRECT"), pm4.schema("DISPATCH_DIRECT").struct()):
        with pytest.raises(construct.ConstructError):
            each.parse(words(data))


@pytest.mark.parametrize("kind", [construct.ConstructError, pm4.EncodeError])
def test_a_failed_build_is_an_error_of_both_libraries(kind):
    with pytest.raises(kind, match="does not fit"):
        pm4.schema("DISPATCH_DIRECT").build({"dim_x": -1})


@pytest.mark.parametrize(
    ("selector", "value", "complaint"),
    [("spce", "MEMORY", "did you mean space"), ("space", "MEMROY", "never reads as"), ("space", 1, "never reads as")],
)
def test_a_selector_is_checked_at_declaration(selector, value, complaint):
    first = parts.Dword(space=parts.OneBit(0, parts.choice("REGISTER", "MEMORY")))
    with pytest.raises(ValueError, match=complaint):
        Packet3("TRIAL", 1, "", first, parts.ByField(selector, {(value,): parts.Qword()}, otherwise=parts.Dword()))


def test_the_language_reuses_none_of_constructs_names():
    named = [item for module in (parts, register_parts) for item in vars(module).items()]
    ours = {name for name, each in named if getattr(each, "__module__", "").startswith("pm4")}
    assert "ByField" in ours and not ours & set(construct.__all__)


def test_a_misspelt_field_is_not_zero():
    packet = pm4.parse_packet(DISPATCH, gpu="gfx9")
    assert (packet.number("ib_size"), packet.number("cs_w32_en")) == (0, 0)
    with pytest.raises(KeyError, match="dimx"):
        packet.number("dimx")
