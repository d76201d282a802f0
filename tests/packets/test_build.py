import pytest

import pm4
from tests.helpers import words


def test_packets_and_registers_by_name():
    built = pm4.packet(
        "PKT3_DISPATCH_DIRECT", shader_type="COMPUTE", dim_x=16, dim_y=1, dim_z=1, dispatch_initiator=0x2045
    )
    assert bytes(built) == words("c0031502 10 1 1 2045")
    assert bytes(pm4.set_register("COMPUTE_PGM_RSRC2", user_sgpr=4, tgid_x_en=1)) == words("c0017600 213 88")


def test_neighbouring_registers_share_a_packet():
    packets = pm4.set_registers({"COMPUTE_NUM_THREAD_X": 64, "COMPUTE_NUM_THREAD_Y": 1, "COMPUTE_USER_DATA_3": 1000})
    assert list(map(bytes, packets)) == [words("c0027600 207 40 1"), words("c0017600 243 3e8")]


@pytest.mark.parametrize(
    ("name", "fields", "complaint"),
    [
        ("DISPATCH_DIRECT", {"dim_x": 1 << 32}, "does not fit"),
        ("DISPATCH_DIRECT", {"dim_x": -1}, "does not fit"),
        ("DISPATCH_DIRECT", {"dimx": 1}, "dim_x"),
        ("ACQUIRE_MEM", {"gl2_inv": 1, "gpu": "gfx9"}, "no field 'gl2_inv'"),
        ("SET_SH_REG", {"registers": [("PA_SC_MODE_CNTL_1", 0)]}, "PA_SC_MODE_CNTL_1"),
        ("DRAW_INDEX_AUTO", {"queue": "compute"}, "does not have"),
        ("WRITE_DATA", {"dst_sel": "MEMORY", "data": [0] * 0x3FFE}, "14-bit"),
    ],
)
def test_refusals(name, fields, complaint):
    with pytest.raises(pm4.EncodeError, match=complaint):
        pm4.packet(name, **fields)
