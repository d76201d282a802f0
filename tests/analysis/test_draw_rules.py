"""The comparisons of draws in `check` and `diff` that the seeded faults do not reach, on what real RADV submits."""

from dataclasses import replace

import msgspec
import pytest

import pm4
from pm4.analysis.check.model_draws import ModelDraws
from pm4.hardware.flush_bits import ACTION_NAMES
from pm4.hardware.registers import registers_of
from tests.analysis.test_query_rules import launch
from tests.analysis.test_seeded_faults import said, seeded, zero
from tests.helpers import barrier, need_radv
from tools.wrong_draws import right_draws
from tools.wrong_streams import bare, captured, dropped, edited, in_any_register, in_field, never_set
from tools.wrong_trace import call

COUNTED = call(
    "DrawIndexedIndirectCount", buffer="indices", offset=1024, countBuffer="uniforms", maxDrawCount=2, stride=32
)


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


def more(amount):
    return lambda old: old + amount


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (None, ""),
        (in_field("DRAW_INDEX_INDIRECT_MULTI", {"count_address": more(4)}), "the count should be at"),
        (in_field("DRAW_INDEX_INDIRECT_MULTI", {"data_offset": more(4)}), "the arguments should be at"),
        (in_field("DRAW_INDEX_INDIRECT_MULTI", {"stride": more(4)}), "the stride should be 32"),
        (in_field("DRAW_INDEX_INDIRECT_MULTI", {"start_inst_loc": more(1)}), "start_inst_loc should be"),
        (dropped("SET_BASE"), "does not say where the arguments are"),
        (in_field("INDEX_BASE", {"address": more(4)}), "the indices should be at"),
        (in_field("INDEX_BASE", {"address": more(1 << 32)}), "the indices should be at"),
        (in_any_register("CB_COLOR0_BASE_EXT", more(1)), "the target picture should be at"),
        (in_any_register("DB_Z_READ_BASE_HI", more(1)), "the target depth should be at"),
        (in_field("INDEX_BUFFER_SIZE", {"index_buffer_size": more(1)}), "indices left"),
        (in_field("DRAW_INDEX_2", {"max_size": more(1)}), "indices left"),
        (in_any_register("SPI_SHADER_PGM_RSRC1_PS", more(1)), "SPI_SHADER_PGM_RSRC1_PS should be"),
        (in_any_register("CB_COLOR0_BASE", more(1)), "the target picture should be at"),
        (in_any_register("DB_STENCIL_WRITE_BASE", more(1)), "the target depth should be at"),
    ],
)
def test_each_comparison(fault, words):
    trace = right_draws(indirect=COUNTED)
    right = captured(trace, "navi21")
    dump = seeded(right, fault) if fault else right
    found = said(trace, dump)
    assert words in found and bool(words) == bool(found)
    if words.startswith(("the count", "the arguments", "the stride")):
        assert not pm4.diff(right, dump).is_same


@pytest.mark.parametrize(
    ("drawn", "instead", "passes"),
    [
        ({"drawCount": 1, "stride": 16}, {"drawCount": 1, "stride": 32}, True),
        ({"drawCount": 0}, None, True),
        ({}, call("DrawIndexedIndirect", buffer="indices", offset=1024, drawCount=2, stride=16), False),
    ],
)
def test_indirect_draws(drawn, instead, passes):
    dump = bare(captured(right_draws(indirect=instead), "navi21"))
    assert pm4.check(right_draws(indirect=drawn), dump).passed == passes


@pytest.mark.parametrize(("count", "position"), [(36, 9), (12, 10)])
def test_a_changed_draw_is_paired_with_its_command(count, position):
    fault = in_field("DRAW_INDEX_2", {"index_count": more(3)}, index_count=count)
    dump = seeded(captured(right_draws(), "navi21"), fault)
    wrong = [row for row in pm4.check(right_draws(), dump).rows if row.status in ("differs", "missing")]
    assert [(row.command.position, row.status) for row in wrong] == [(position, "differs")]


def test_what_is_not_verified_of_draws():
    dump = captured(right_draws(), "navi21")
    always = {
        "what the driver's own draws and dispatches for images and queries read and write",
        "which counters a query takes",
    }
    assert set(pm4.check(right_draws(), dump).unverified) == always | {
        "the strides, sizes and formats in vertex buffers' descriptors"
    }
    without = {what.split(" of draws")[0] for what in pm4.check(right_draws(), bare(dump)).unverified}
    assert without > always | {
        "the code",
        "the first instance",
        "the vertex buffers",
        "the bindings",
        "the push constants",
    }


def passes_into(*views):
    trace = right_draws(barrier=None, download=None, query=None, end_query=None)
    first = trace["commands"][2:]
    begins = [first[0] | {"colorAttachments": [{"imageView": each}]} for each in views]
    return trace | {"commands": [each for begin in begins for each in (begin, *first[1:])]}


def test_two_targets_cannot_have_one_address():
    dump = bare(captured(passes_into("picture", "picture"), "navi21"))
    assert "the target other" in said(passes_into("picture", "other"), dump)
    assert said(passes_into("picture", "other") | {"recorded": True}, dump) == ""


PIXELS, VERTICES, DISPATCHES = (f"wait for {each}" for each in ("pixel shaders", "vertex shaders", "dispatches"))
NEAR = ["invalidate the scalar cache", "invalidate the vector cache", "invalidate GL1"]
COLOUR = ("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE")
DEPTH = ("LATE_FRAGMENT_TESTS", "DEPTH_STENCIL_ATTACHMENT_WRITE")
FILLED, COPIED = ("TRANSFER", "TRANSFER_WRITE"), ("TRANSFER", "TRANSFER_READ")


@pytest.mark.parametrize(
    ("first", "source", "destination", "second", "needs"),
    [
        ("draw", COLOUR, COPIED, "download", [PIXELS, "flush colour targets", NEAR[1]]),
        ("draw", DEPTH, COPIED, "download", [PIXELS, "flush depth targets", NEAR[1]]),
        ("draw", COLOUR, COPIED, "copy", [PIXELS]),
        ("draw", ("VERTEX_SHADER", "SHADER_WRITE"), COPIED, "download", [VERTICES]),
        ("draw", COLOUR, ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ"), "indirect", [PIXELS]),
        ("clear", FILLED, COPIED, "download", [PIXELS, "flush colour targets", NEAR[1]]),
        ("clear depth", FILLED, COPIED, "download", [PIXELS, "flush depth targets", NEAR[1]]),
        ("fill", FILLED, ("FRAGMENT_SHADER", "UNIFORM_READ"), "draw", [DISPATCHES, *NEAR]),
        ("fill", FILLED, ("VERTEX_INPUT", "VERTEX_ATTRIBUTE_READ"), "draw", [DISPATCHES, *NEAR[1:]]),
        ("fill", FILLED, ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ"), "indirect", [DISPATCHES]),
    ],
)
def test_what_barriers_need_around_draws(first, source, destination, second, needs):
    trace = right_draws(prepare=None, reset=None, begin={"colorAttachments": [{"imageView": "picture"}]})
    *start, _, draw, _, indirect, _, _, end, _, download = trace["commands"]
    trace["images"]["picture"]["tiling"] = "LINEAR"
    trace["images"]["plain"] = {"format": "S8_UINT", "extent": {"width": 8, "height": 8}}
    work = {
        "draw": [*start, draw, end],
        "indirect": [*start, indirect, end],
        "download": [download],
        "copy": [call("CopyBuffer", srcBuffer="pixels", dstBuffer="indices", regions=[{"size": 16}])],
        "fill": [call("FillBuffer", dstBuffer="indices", size=8192, data=0)],
        "clear": [call("ClearColorImage", image="picture", color={}, ranges=[{"aspectMask": "COLOR"}])],
        "clear depth": [
            call("ClearDepthStencilImage", image="plain", depthStencil={}, ranges=[{"aspectMask": "STENCIL"}])
        ],
    }
    trace["queue"] = "graphics"
    trace["commands"] = [*work[first], barrier(*source, *destination), *work[second]]
    dump = captured(trace, "navi21")
    assert said(trace, dump) == ""
    fault = dropped("EVENT_WRITE ACQUIRE_MEM RELEASE_MEM WAIT_REG_MEM")
    found = said(trace, edited(dump, [(packet, words) for packet in pm4.decode(dump) for words in fault(packet)]))
    assert {name for name in ACTION_NAMES.values() if name in found} == set(needs)


def test_diff_of_draws_by_two_compilers():
    dump = bare(captured(right_draws(), "navi21"))
    other = replace(seeded(dump, in_any_register("SPI_SHADER_USER_DATA_PS_2", more(1))), driver="radv, Mesa 26.1.6")
    comparison = pm4.diff(dump, other)
    assert comparison.is_same and any("two compilers" in what for what in comparison.unverified)
    assert any("shaders' code" in what for what in comparison.unverified)
    assert not pm4.diff(dump, replace(other, driver=dump.driver)).is_same
    assert not pm4.diff(dump, seeded(other, in_any_register("CB_BLEND_RED", zero))).is_same


@pytest.mark.parametrize(
    "fault",
    [
        (in_any_register("PA_SC_BINNER_CNTL_0", lambda old: old ^ 4)),
        (in_any_register("CB_COLOR0_BASE", more(1))),
        (in_field("SET_BASE", {"address": more(8)})),
    ],
)
def test_diff_takes_tuning_and_placement_for_notes(fault):
    dump = bare(captured(right_draws(), "navi21"))
    assert pm4.diff(dump, seeded(dump, fault)).is_same


def test_a_draw_must_be_of_its_kind():
    trace = right_draws(again=call("Draw", vertexCount=12))
    assert "it should be a DRAW_INDEX_AUTO" in said(trace, bare(captured(right_draws(), "navi21")))


def test_state_that_a_dump_never_sets_is_not_verified():
    report = pm4.check(right_draws(), seeded(bare(captured(right_draws(), "navi21")), never_set("DB_ALPHA_TO_MASK")))
    assert report.passed and any("never sets" in what for what in report.unverified)


def test_without_facts_a_draw_is_given_its_first_vertex():
    dump = bare(captured(right_draws(), "navi21"))
    assert "the first vertex should be 78" in said(right_draws(draw={"vertexOffset": 78}), dump)


def test_what_is_not_verified_of_transform_feedback():
    counted = call("DrawIndirectByteCountEXT", counterBuffer="indices", vertexStride=16, instanceCount=1)
    trace = right_draws(again=counted)
    report = pm4.check(trace, captured(trace, "navi21"))
    assert report.passed and any("byte count" in what for what in report.unverified)


def test_diff_holds_targets_to_each_other_where_it_cannot_place_them():
    def into(*views):
        return bare(captured(passes_into(*views), "navi21"))

    assert pm4.diff(into("picture", "picture"), into("other", "other")).is_same
    assert not pm4.diff(into("picture", "picture"), into("picture", "other")).is_same


def test_the_vertex_buffer_of_an_empty_range_may_be_anywhere():
    empty = call("BindVertexBuffers2", buffers=["vertices"], offsets=[0], sizes=[0])
    trace = right_draws(vertices=empty)
    assert said(trace, captured(trace, "navi21")) == ""


def _with_draw_packet(trace, listing):
    """RADV's stream with other packets for its one indirect draw. They are given its registers and its base."""
    dump = bare(captured(trace, "navi21"))
    base, draw = (
        next(each for each in pm4.decode(dump) if each.name == name) for name in ("SET_BASE", "DRAW_INDIRECT")
    )
    slots = " ".join(f"{name}={draw.number(name)}" for name in ("start_vtx_loc", "start_inst_loc", "source_select"))
    other = pm4.encode(listing.format(slots=slots, before=base.number("address") - 16), gpu="navi21")
    return replace(dump, buffers=[replace(each, data=each.data.replace(draw.data, other)) for each in dump.buffers])


@pytest.mark.parametrize(
    ("listing", "passes"),
    [
        ("DRAW_INDIRECT_MULTI {slots} count=1 stride=64", True),
        ("DRAW_INDIRECT_MULTI {slots} count=2 stride=16", False),
        ("SET_BASE base_index=INDIRECT_ARGUMENTS address={before}\nDRAW_INDIRECT {slots} data_offset=16", True),
    ],
)
def test_other_packets_for_one_indirect_draw(listing, passes):
    trace = right_draws(indirect={"drawCount": 1})
    assert pm4.check(trace, _with_draw_packet(trace, listing)).passed == passes


@pytest.mark.parametrize("name", ["pass#1", "preamble"])
def test_draws_in_a_secondary_that_runs_twice(name):
    trace = right_draws(**dict.fromkeys(("prepare", "reset", "query", "end_query", "barrier", "download")))
    begin, *inside, end = trace.pop("commands")
    twice = call("ExecuteCommands", commandBuffers=[name, name])
    main = [begin | {"flags": "CONTENTS_SECONDARY_COMMAND_BUFFERS"}, twice, end]
    trace |= {
        "commandBuffers": {"main": {"commands": main}, name: {"commands": inside}},
        "submits": [{"commandBuffers": ["main"]}] * 2,
    }
    report = pm4.check(trace, captured(trace, "navi21"))
    assert report.passed and sum("Draw" in row.command.cmd for row in report.rows) == 12


def test_direct_and_indirect_draws_agree_on_where_their_indices_are():
    trace = right_draws(indices={"offset": 64}, indirect=COUNTED)
    assert said(trace, bare(captured(trace, "navi21"))) == ""


def test_a_target_on_gfx8_has_all_its_address_in_one_register():
    dump = seeded(captured(right_draws(), "polaris10"), in_any_register("CB_COLOR0_BASE", more(1 << 30)))
    assert "the target picture should be at" in said(right_draws(), dump)


def test_an_exact_check_with_the_facts_of_another_run():
    dump = captured(right_draws(), "navi21")
    exact, by_effect = (pm4.check(right_draws(), bare(dump), facts=dump, exact=each) for each in (True, False))
    assert exact.passed and by_effect.unverified.items() <= exact.unverified.items()


def test_a_register_that_lowering_has_not_set_has_no_address():
    lowered = pm4.lower(right_draws(), "navi21")
    models, table = ModelDraws(lowered), registers_of(lowered.gpu)
    draw = next(models.draws)
    assert [models.address_in(draw, table[f"CB_COLOR{slot}_BASE"]) is None for slot in (0, 7)] == [False, True]


def test_harmless_dispatches_around_a_draw_are_not_taken_for_it():
    trace = right_draws(**dict.fromkeys(("again", "barrier", "download")))
    stray = pm4.encode(launch(8, 8), gpu="navi21")
    data = b"".join(
        stray + each.data + stray if each.name == "DRAW_INDEX_2" else each.data for each in pm4.lower(trace, "navi21")
    )
    assert said(trace, data, gpu="navi21") == ""


def test_where_a_target_lies_is_not_verified_without_its_address():
    trace = passes_into("picture")
    dump = captured(trace, "navi21")
    unplaced = replace(dump, facts=msgspec.structs.replace(dump.facts, image_addresses={}))
    assert ["only held to each other" in said(trace, each, strict=True) for each in (dump, unplaced)] == [False, True]
