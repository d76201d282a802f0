"""`diff` where a dump names its objects and its shaders, or holds what its packets point at."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.builders import INDEXED, reading, with_memory
from tests.analysis.diff.listings import outcome
from tests.helpers import CAPTURES, need_radv
from tools.seeding.edits import captured
from tools.traces.graphics import right_draws


def _capture(name="vector_add", gpu="navi21"):
    return pm4.decode(CAPTURES / name / f"{gpu}.pm4").dump


def _set_of(dump):
    return next(iter(pm4.state(dump))).dispatch.user_data[2]


@pytest.mark.parametrize("has_names", [False, True])
def test_a_descriptor_that_has_lost_only_its_address(has_names):
    dump = _capture() if has_names else replace(_capture(), named_ranges=[])
    assert outcome(dump, with_memory(dump, lambda at, data: bytes(6) + data[6:] if at == _set_of(dump) else data)) == (
        "differs"
    )


def test_a_draws_pointer_that_can_be_followed_is_not_a_guess():
    need_radv()
    right, other = (captured(right_draws(sets={"descriptorSets": [each]}), "navi21") for each in ("first", "second"))
    assert not pm4.diff(right, other).is_same
    moved = right_draws(sets={"descriptorSets": ["second"]})
    moved["descriptorSets"]["second"] = moved["descriptorSets"]["first"]
    assert "looks like" not in outcome(right, captured(moved, "navi21")) != "differs"


def test_constants_of_two_lengths_are_compared_as_far_as_both_go():
    def trace(*push):
        return reading(INDEXED.replace("c[4]", f"c[{len(push) - 2}]"), list(push))

    found = pm4.diff(trace(1, 2, 3, 4), trace(1, 2, 3, 4, 5)).differences
    assert not any("push constants" in each.message for each in found) and found
