import pytest

import pm4
from tests.helpers import CAPTURES, words

DISPATCH = "c0031502 1 1 1 1"
DRAW = "c0012d00 3 2"


def registers(text, gpu="gfx11"):
    *_, last = pm4.state(pm4.decode(words(text), gpu=gpu, queue="graphics"))
    return {name: each.value for name, each in last.registers.items()}


@pytest.mark.parametrize(
    "writer",
    [
        "c0027600 240 5 6",
        "c0029b00 240 5 6",
        "c003ba00 241 6 240 5",
        "c003bb00 2 02410240 5 6",
        "c0043700 0 2e40 0 5 6",
    ],
    ids=["run", "indexed", "pairs", "packed pairs", "WRITE_DATA"],
)
def test_each_way_of_setting_a_register(writer):
    assert registers(f"{writer} {DISPATCH}") == {"COMPUTE_USER_DATA_0": 5, "COMPUTE_USER_DATA_1": 6}


def test_a_load_from_memory_makes_a_value_unknown():
    assert registers(f"c0027600 240 5 6 c0036300 1000 0 241 1 {DISPATCH}") == {
        "COMPUTE_USER_DATA_0": 5,
        "COMPUTE_USER_DATA_1": None,
    }


def test_clear_state_forgets_context_registers_only():
    assert registers(f"c0017600 240 5 c0016900 8e f c0001200 0 {DRAW}", "gfx10") == {
        "COMPUTE_USER_DATA_0": 5,
        "CB_TARGET_MASK": None,
    }


def test_a_dispatch_is_summed_up_and_writers_are_named():
    [state] = pm4.state(CAPTURES / "vector_add" / "navi21.pm4")
    assert (
        state.dispatch.groups,
        state.dispatch.workgroup_size,
        state.dispatch.waves,
        state.dispatch.user_data[3],
    ) == ((16, 1, 1), (64, 1, 1), 16, 1000)
    assert state.registers["COMPUTE_USER_DATA_3"][2:] == ("ib1", 10, "SET_SH_REG")


def test_changed_and_matching_registers(cli):
    def shown(*flags):
        return [
            [each["name"] for each in record["registers"]]
            for record in cli("state", CAPTURES / "reduce" / "navi21.pm4", "--json", *flags).of_kind("dispatch")
        ]

    assert shown("--changed")[1] == ["COMPUTE_USER_DATA_2"]
    assert shown("--match", "num_thread_[xy]") == [["COMPUTE_NUM_THREAD_X", "COMPUTE_NUM_THREAD_Y"]] * 2


def test_summary():
    context = "c0016900 8e f"
    summary = pm4.summary(words(f"{context} {DRAW} {DRAW} c0004600 410 c0004600 407 {context} {DRAW}"), gpu="gfx10")
    assert (summary.draws, summary.context_rolls, summary.barriers, summary.redundant_writes) == (
        3,
        2,
        1,
        {"CB_TARGET_MASK": 1},
    )
    assert summary.dwords["DRAW_INDEX_AUTO"] == 9


def test_a_filter_leaves_out_buffers_with_no_match(cli):
    records = cli("decode", CAPTURES / "vector_add" / "navi21.pm4", "--packet", "DISPATCH_*", "--json")
    assert [record["name"] for record in records.records[1:3]] == ["ib1", "DISPATCH_DIRECT"]


def test_a_filter_names_a_buffer_whose_first_match_follows_a_call(cli, tmp_path):
    (tmp_path / "caller").write_bytes(words(f"c0023f00 1000 0 800003 {DISPATCH}"))
    (tmp_path / "called").write_bytes(words("c0017600 240 5"))
    given = tmp_path / "caller", "--ib", f"0x1000={tmp_path / 'called'}", "--gpu", "navi21"
    result = cli("decode", *given, "--packet", "DISPATCH_*", "--json")
    assert [record["name"] for record in result.records[1:]] == ["ib0", "DISPATCH_DIRECT"]


@pytest.mark.parametrize(
    ("change", "value"),
    [
        ("CONTEXT_REG_RMW reg_offset=0x8e reg_mask=0xf0 reg_data=0x5a", 0x1254),
        ("REG_RMW mod_reg=0xa08e and_mask=0xff00 or_mask=7", 0x1207),
        ("REG_RMW mod_reg=0xa08e and_mask=0xff00 or_mask_src=REGISTER or_reg=0xa08e", 0x1234),
        ("REG_RMW mod_reg=0xa08e and_mask=0xff00 or_mask_src=REGISTER or_reg=0xa08f", None),
    ],
)
def test_read_modify_write(change, value):
    data = pm4.encode(f"SET_CONTEXT_REG CB_TARGET_MASK=0x1234\n{change}\nDRAW_INDEX_AUTO index_count=3")
    assert next(pm4.state(data, gpu="navi21")).registers["CB_TARGET_MASK"].value == value


def test_a_launch_names_its_recorded_call(cli):
    (dispatch,) = cli("state", CAPTURES / "vector_add" / "navi21.pm4", "--json").of_kind("dispatch")
    assert dispatch["command"] == {"commandBuffer": "main", "index": 3, "cmd": "vkCmdDispatch"}
