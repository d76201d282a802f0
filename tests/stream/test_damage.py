import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4
from tests.helpers import changed, codes, errors, words
from tests.stream.builders import PACKETS, VALID, pieces


def call(address, size, chain=0):
    return bytes(pm4.packet("INDIRECT_BUFFER", address=address, ib_size=size, chain=chain))


def test_an_unknown_opcode_is_kept_and_decoding_goes_on():
    stream = pm4.decode(words("c001fe00 1 2") + VALID, gpu="navi21")
    assert [packet.name for packet in stream] == ["UNKNOWN_0xFE", *(packet.name for packet in PACKETS)]
    assert codes(stream.findings) == ["unknown-opcode"]


def test_the_framing_is_found_again_after_garbage():
    cut = 4 * PACKETS[3].offset
    stream = pm4.decode(VALID[:cut] + words("5badf00d 7badf00d 41414141") + VALID[cut:], gpu="navi21")
    assert [packet.data for packet in stream][4:] == [packet.data for packet in PACKETS[3:]]
    assert errors(stream.findings)


def test_a_start_inside_a_packet():
    stream = pm4.decode(VALID[8:], gpu="navi21")
    assert codes(stream.findings) == ["starts-inside-packet"]
    assert [packet.data for packet in stream][1:] == [packet.data for packet in PACKETS[1:]]


@pytest.mark.parametrize("change", [-1, 1, 2])
@pytest.mark.parametrize("name", ["DISPATCH_DIRECT", "SET_SH_REG", "ACQUIRE_MEM"])
def test_a_wrong_count_is_blamed_on_its_packet(name, change):
    victim = next(packet for packet in PACKETS if packet.name == name and len(packet.dwords) > 3)
    stream = pm4.decode(changed(VALID, victim, 0, victim.dwords[0] + (change << 16)), gpu="navi21")
    assert errors(stream.findings)[0].offset == victim.offset


def test_calls_and_chains_are_followed():
    ibs = {0x1000: call(0x2000, 2, chain=1), 0x2000: words("c0004600 407")}
    stream = pm4.decode(call(0x1000, 4) + words("c0004200 0"), gpu="navi21", ibs=ibs)
    assert [(packet.buffer, packet.name) for packet in stream] == [
        ("ib0", "INDIRECT_BUFFER"),
        ("ib1", "INDIRECT_BUFFER"),
        ("ib2", "EVENT_WRITE"),
        ("ib0", "PFP_SYNC_ME"),
    ]


def test_a_cycle_ends():
    assert codes(pm4.decode(call(0x1000, 4), gpu="navi21", ibs={0x1000: call(0x1000, 4, chain=1)}).findings) == [
        "ib-cycle"
    ]


@settings(max_examples=150)
@given(st.lists(pieces, min_size=1, max_size=12).map(b"".join).filter(len), st.sampled_from(["gfx6", "gfx9", "gfx12"]))
def test_no_dword_is_lost(data, gpu):
    stream = pm4.decode(data, gpu=gpu, raw=True)
    assert b"".join(packet.data for packet in stream) == stream.dump.buffers[0].data
