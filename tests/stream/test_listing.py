import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4
from pm4.stream.listing import listing
from tests.helpers import hardware, words
from tests.stream.test_damage import pieces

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
