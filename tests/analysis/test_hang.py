import re

import pytest

import pm4
from tests.helpers import OUR_DATA, RINGS, SAMPLES, hardware, shared


def devcoredump():
    return shared("dumps/devcoredump-constructed.phoenix.txt").read_text()


def told(found):
    return " ".join(statement.text for statement in found.statements)


def test_the_constructed_devcoredump():
    found = pm4.hang(devcoredump().encode())
    assert (found.running_ib, found.ring, found.fault_address) == (0xFFFF8000003D8000, "gfx_0.0.0", None)
    assert (found.stopped_at.name, found.dispatch.groups) == ("DISPATCH_DIRECT", (30, 1053, 1))
    assert all(each.is_inferred for each in found.statements if each.topic == "position")


def test_a_devcoredump_without_its_ibs():
    found = pm4.hang(devcoredump().partition("IB #0")[0].encode())
    assert (found.running_ib, found.dispatch) == (0xFFFF8000003D8000, None)
    assert "--ib 0xffff8000003d8000=FILE" in told(found)


def test_a_devcoredump_whose_ibs_are_zeros():
    head, mark, rows = devcoredump().partition("232 dw")
    found = pm4.hang((head + mark + re.sub("0x[0-9a-f]+", "0x00000000", rows)).encode())
    assert (found.running_ib, found.dispatch) == (0xFFFF8000003D8000, None)
    assert "looks empty" in told(found)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6])
def test_a_devcoredump_that_is_cut_short(share):
    text = devcoredump()
    found = pm4.hang(text[: int(len(text) * share)].encode())
    assert (found.ring, found.gpu.name) == ("gfx_0.0.0", "phoenix")
    assert found.dispatch is None


def test_the_radv_report():
    found = pm4.hang(OUR_DATA / "dumps/radv-hang-navi21")
    assert (found.first_unreached_trace_point, found.gpu.name) == (1, "navi21")
    assert "CmdBindPipeline" in found.commands


@pytest.mark.parametrize("name", RINGS)
def test_a_real_rings_pending_ibs_are_those_that_amd_dumped_with_it(name):
    found = pm4.hang(shared(f"hardware/rings/{name}-gfx.ring"))
    pending = {call.fields["address"] & (1 << 48) - 1 for each in found.pending for call in each.calls}
    dumped = {int(path.name.split("-")[2], 16) for path in hardware() if path.name.startswith(f"{name}-vmid")}
    assert pending == dumped - {0x8000000A0000}  # That one is reached by a chain.


def test_a_fault_and_a_wait():
    found = pm4.hang(SAMPLES / "dump" / "devcoredump.txt")
    assert (found.fault_address, [packet.name for packet in found.near_fault]) == (0x700000, ["WAIT_REG_MEM"])
    assert re.search("WAIT_REG_MEM.*0x700040", told(found))


def test_a_wait_names_the_packet_that_should_end_it():
    listing = """.gpu navi21
.queue graphics
.ring rptr=8 wptr=15
RELEASE_MEM event_type=BOTTOM_OF_PIPE_TS event_index=END_OF_PIPE data_sel=VALUE_32BIT address=0x5000 data=3
WAIT_REG_MEM function=EQUAL mem_space=MEMORY address=0x5000 reference=3 mask=0xffffffff
.dword 0xffff1000 * 241
"""
    assert "RELEASE_MEM at ring0+0" in told(pm4.hang(pm4.encode(listing), gpu="navi21"))
