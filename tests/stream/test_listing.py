import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4
from pm4.packets.language.cells import Role
from pm4.stream.listing import listing
from pm4.support import dwords
from tests.helpers import CAPTURES, OUR_DATA, hardware, words
from tests.stream.builders import pieces

BY_HAND = """
.gpu navi21
.queue compute
SET_SH_REG COMPUTE_USER_DATA_3=1000   # the count
DISPATCH_DIRECT shader_type=COMPUTE dim_x=16 dim_y=1 dim_z=1
    compute_shader_en=1
.dword 0xffff1000 * 2
"""


def listed(stream):
    return "".join(line for line in listing(stream) if isinstance(line, str))


@settings(max_examples=150)
@given(st.binary(min_size=1, max_size=80) | st.lists(pieces, min_size=1, max_size=12).map(b"".join).filter(len))
def test_any_bytes_come_back(data):
    assert pm4.encode(listed(pm4.decode(data, raw=True))) == data


def test_real_dumps_come_back_and_are_listed_by_name():
    for path, facts in hardware().items():
        text = listed(pm4.decode(path, gpu=facts["gpu"]))
        assert pm4.encode(text) == path.read_bytes()
        assert text.count(".dword") <= 2, path


def test_a_listing_typed_by_hand():
    assert pm4.encode(BY_HAND) == words("c0017600 243 3e8 c0031502 10 1 1 1 ffff1000 ffff1000")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [("DISPATCH_DIRCT", "DISPATCH_DIRECT"), ("DISPATCH_DIRECT dim_x", "NAME=VALUE"), (".version 2", "version")],
)
def test_a_mistake_names_its_line(line, complaint):
    with pytest.raises(pm4.Error, match=rf"2\b.*{complaint}"):
        pm4.encode(f".gpu navi21\n{line}\n")


def with_other_values(packet, chance):
    words = list(packet.dwords)
    for cell, position in zip(packet.layout.cells, packet.layout.positions, strict=True):
        fields = cell.register.fields if cell.register else cell.shown_fields
        free = sum({field.mask for field in fields if chance.random() < 0.7}) if fields else -(cell.role is Role.DATA)
        if position and cell.dwords and cell.role is not Role.INDEX:
            words[position] ^= chance.getrandbits(32) & free & ~cell.misaligned
    return dwords.pack(words)


@pytest.mark.parametrize(
    "path",
    [CAPTURES / "triangle" / f"{gpu}.pm4" for gpu in ("pitcairn", "vega10", "navi31", "gfx12")]
    + sorted((OUR_DATA / "sdma").glob("*.bin"))[:3],
    ids=lambda path: path.name,
)
def test_later_packets_of_a_shape_come_back_as_the_first_does(path):
    """Only the first is assembled in full, both when it is listed and when it is read again."""
    chance, stream = random.Random(1), pm4.decode(path)
    data = b"".join(with_other_values(packet, chance) for packet in stream for _ in range(6))
    text = listed(pm4.decode(data, gpu=stream.gpu, queue=next(iter(stream)).layout.target.queue, raw=True))
    assert pm4.encode(text) == data


@pytest.mark.parametrize(
    "second",
    [
        "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[1 2 3]",
        "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[1, 2]",
        "WRITE_DATA dst_sel=MEMORY address=0x1001 data=[1 2]",
        "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[1 -2]",
        "WRITE_DATA dst_sel=REGISTER address=0x1000 data=[1 2]",
        "SET_SH_REG COMPUTE_PGM_RSRC2={user_sgpr=99}",
        "SET_SH_REG COMPUTE_PGM_RSRC2={USER_SGPR = 3}",
        "SET_SH_REG COMPUTE_PGM_RSRC2=0x100000000",
        "SET_SH_REG COMPUTE_PGM_RSRC2=-1",
    ],
)
def test_an_earlier_statement_changes_nothing_about_a_later_one(second):
    first = "WRITE_DATA dst_sel=MEMORY address=0x2000 data=[7 8]\nSET_SH_REG COMPUTE_PGM_RSRC2={user_sgpr=1}\n"

    def outcome(text):
        try:
            return pm4.encode(f".queue graphics\n{text}").removeprefix(pm4.encode(first))
        except pm4.Error as error:
            return str(error).partition(": ")[2]

    assert outcome(first + second) == outcome(second)


def test_lines_are_counted_through_continuations_and_blank_lines():
    with pytest.raises(pm4.Error, match="line 7:"):
        pm4.encode("DISPATCH_DIRECT\n  dim_x=1 # one\n \n\n  dim_y=2\n\nDISPATCH_DIRECT\n dim_q=1")
