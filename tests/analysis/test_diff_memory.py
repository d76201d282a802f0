"""`diff` where a dump names its objects and its shaders, or holds what its packets point at."""

from dataclasses import replace

import msgspec
import pytest

import pm4
from pm4.stream.memory import GRID_SIZE, KnownShader, NamedRange, Slot
from tests.analysis.test_diff_rules import GO, given, outcome, sh
from tests.analysis.test_seeded_faults import seeded
from tests.analysis.test_user_data_rules import INDEXED, reading
from tests.helpers import CAPTURES, example_document, need_radv
from tools.wrong_draws import right_draws
from tools.wrong_streams import bare, captured, in_any_register

A, B, ELSEWHERE = 0x10_0000_0000, 0x20_0000_0000, 0x30_0000_0000


def naming(listing, shaders=None, **places):
    dump = pm4.decode(pm4.encode(listing, gpu="navi21"), gpu="navi21").dump
    known = {0x8000_0000_0000 | at << 8: KnownShader(name, name, {}) for at, name in (shaders or {}).items()}
    return replace(dump, named_ranges=[NamedRange(at, 256, name) for name, at in places.items()], shaders=known)


def fills(*addresses, **places):
    return naming("\n".join(f"DMA_DATA src_sel=DATA dst_address={each} byte_count=4" for each in addresses), **places)


@pytest.mark.parametrize(
    ("a", "b", "is_same"),
    [
        (fills(A, B, a=A, b=B), fills(B, A, x=B, y=A), True),
        (fills(A, A, a=A), fills(A, B, x=A, y=B), False),
        (fills(A, B + 16, a=A, b=B), fills(ELSEWHERE, ELSEWHERE + 16), False),
        (fills(A, B, a=A, b=B), fills(ELSEWHERE, ELSEWHERE + 256), True),
        (fills(A, A, a=A), fills(B, ELSEWHERE, x=B), False),
        (fills(A, a=A), fills(ELSEWHERE, a=A), False),
        (fills(A, B, a=A), fills(ELSEWHERE, ELSEWHERE), False),
    ],
    ids=range(7),
)
def test_an_object_stands_for_one_other_throughout(a, b, is_same):
    assert (outcome(a, b) != "differs") == is_same


def _halves(address):
    return address & 0xFFFF_FFFF, address >> 32


@pytest.mark.parametrize(
    ("a", "b", "places", "is_same"),
    [
        (_halves(A), _halves(B), {"a": B}, True),
        ((*_halves(A), 1), (*_halves(B), 2), {"a": B}, False),
        (_halves(A), _halves(B + 4), {"a": B}, False),
        (_halves(A), _halves(B), {}, True),
        (_halves(A), (4, 0), {}, False),
        (_halves(ELSEWHERE), _halves(B), {}, False),
    ],
)
def test_two_registers_are_an_address_only_if_they_lead_into_an_object(a, b, places, is_same):
    found = outcome(naming(given(None, None, *a), a=A), naming(given(None, None, *b), **places))
    assert (found != "differs") == is_same


def _running(*places):
    return "\n".join(sh(PGM_LO=each) + GO for each in places)


@pytest.mark.parametrize(("names", "is_same"), [({1: "add", 2: "add"}, True), ({1: "add", 2: "sum"}, False)])
def test_one_shader_in_two_places_stands_for_one_that_has_no_name(names, is_same):
    assert (outcome(naming(_running(1, 2), names), naming(_running(3, 3))) != "differs") == is_same


def _capture(name="vector_add", gpu="navi21"):
    return pm4.decode(CAPTURES / name / f"{gpu}.pm4").dump


def with_memory(dump, change):
    """`change` is given the low half of an address and the bytes there."""

    class Changed(type(dump.buffers[0].memory)):
        def read(self, address, size):
            data = super().read(address, size)
            return data and change(address % (1 << 32), data)

    return replace(dump, buffers=[replace(each, memory=Changed(*each.memory)) for each in dump.buffers])


def _set_of(dump):
    return next(iter(pm4.state(dump))).dispatch.user_data[2]


def test_descriptors_that_one_side_lacks_are_not_verified():
    dump = _capture()
    lacking = with_memory(dump, lambda address, data: None if address == _set_of(dump) else data)
    assert (outcome(dump, dump), "behind pointers" in outcome(dump, lacking)) == ("same", True)


@pytest.mark.parametrize("has_names", [False, True])
def test_a_descriptor_that_has_lost_only_its_address(has_names):
    dump = _capture() if has_names else replace(_capture(), named_ranges=[])
    assert outcome(dump, with_memory(dump, lambda at, data: bytes(6) + data[6:] if at == _set_of(dump) else data)) == (
        "differs"
    )


def test_without_a_layout_only_descriptors_count():
    dump = replace(_capture(), shaders={})
    assert "whose layout" in outcome(_capture(), dump) and "looks like" not in outcome(_capture(), dump)
    ones, twos = (
        with_memory(dump, lambda at, data, value=value: value * len(data) if at == _set_of(dump) else data)
        for value in (b"\1", b"\2")
    )
    assert "looks like" not in outcome(ones, ones)
    assert "looks like" in outcome(ones, twos) and "looks like" in outcome(_capture(), ones)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sets": {"descriptorSets": ["second"]}}, "behind SPI_SHADER_USER_DATA"),
        ({"bind": {"pipeline": "other"}}, "the shaders' code differs"),
        ({"begin": {"colorAttachments": [{"imageView": "other"}]}}, "colour target 0 is at"),
    ],
)
def test_draws_of_two_captures(change, words):
    need_radv()
    right, other = (captured(right_draws(**each), "navi21") for each in ({}, change))

    def is_said(a, b):
        return any(words in each.message for each in pm4.diff(a, b).differences if not each.is_note)

    assert is_said(right, other) and is_said(other, right) and not is_said(right, right)
    assert not is_said(right, replace(other, driver="radv, Mesa 26.1.6"))


@pytest.mark.parametrize("key", ["buffer_addresses", "images", "image_addresses"])
def test_targets_have_one_address_only_in_replays_that_made_the_same_objects(key):
    dump = _capture("triangle")
    moved = seeded(dump, in_any_register("CB_COLOR0_BASE", lambda old: old + 256))
    assert outcome(dump, moved) == "differs" != outcome(bare(dump), bare(moved))
    assert outcome(dump, replace(moved, facts=msgspec.structs.replace(dump.facts, **{key: {"more": 1}}))) != "differs"


def test_a_draws_code_is_compared_only_between_captures_of_one_driver():
    dump = _capture("triangle")
    others = (dump, replace(dump, driver="radv, Mesa 26.1.6"), example_document("triangle"))
    assert [any("code" in what for what in pm4.diff(dump, each).unverified) for each in others] == [False, True, True]


def test_lowerings_estimates_are_not_taken_for_a_drivers_user_data():
    lowered = pm4.lower(right_draws(), "navi21").to_dump()
    other = seeded(bare(lowered), in_any_register("SPI_SHADER_USER_DATA_PS_2", lambda old: old + 1))
    assert outcome(lowered, other) == "differs" != outcome(lowered, replace(other, format="binary"))


def test_a_draws_pointer_that_can_be_followed_is_not_a_guess():
    need_radv()
    right, other = (captured(right_draws(sets={"descriptorSets": [each]}), "navi21") for each in ("first", "second"))
    assert not pm4.diff(right, other).is_same
    moved = right_draws(sets={"descriptorSets": ["second"]})
    moved["descriptorSets"]["second"] = moved["descriptorSets"]["first"]
    assert "looks like" not in outcome(right, captured(moved, "navi21")) != "differs"


def test_the_register_after_the_pointer_to_a_grid_is_compared():
    shader = KnownShader("add", "add", {"COMPUTE_USER_DATA_2": (Slot(0, "constants", 3, GRID_SIZE),)})

    def dump(*values):
        return replace(naming(given(None, None, *values)), shaders={0x8000_0000_0000: shader})

    assert outcome(dump(1, 2, 3), dump(4, 5, 3)) == "same" and outcome(dump(1, 2, 3), dump(1, 2, 4)) == "differs"


def test_constants_of_two_lengths_are_compared_as_far_as_both_go():
    def trace(*push):
        return reading(INDEXED.replace("c[4]", f"c[{len(push) - 2}]"), list(push))

    found = pm4.diff(trace(1, 2, 3, 4), trace(1, 2, 3, 4, 5)).differences
    assert not any("push constants" in each.message for each in found) and found
