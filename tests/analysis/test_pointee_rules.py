"""`check` on what lies behind the pointers of dispatches and draws, in captures of real RADV."""

from dataclasses import replace

import pytest

import pm4
from pm4.execution.pointers import with_pointees
from tests.analysis.test_check_inputs import summing, unverified, with_sets
from tests.analysis.test_diff_memory import with_memory
from tests.analysis.test_seeded_faults import said, seeded
from tests.analysis.test_user_data_rules import THREE, reading
from tests.helpers import CAPTURES, SAMPLES, example_document, need_radv
from tools.wrong_draws import right_draws
from tools.wrong_streams import bare, captured, in_any_register, never_set
from tools.wrong_trace import VARIANTS, call, compiled, right_trace


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


def table_of_sets():
    return with_sets(summing([(i, 0) for i in range(15)], 1), ["plain"] * 15, [1])


def two_streams(**changes):
    """Draws from two vertex buffers through a prolog, into two viewports, with a dynamic buffer."""
    bindings = [{"binding": i, "stride": 32} for i in (0, 1)]
    attributes = [{"location": i, "binding": i, "offset": 16 * i, "format": "R32G32B32A32_SFLOAT"} for i in (0, 1)]
    scissors = [{"extent": {"width": 8, "height": 8}}] * 2
    trace = right_draws(
        vertices={"buffers": ["vertices", "pixels"], "offsets": [0, changes.get("vertices", 64)]},
        sets={"dynamicOffsets": [changes.get("dynamic", 256)]},
        push={"values": [changes.get("push", 1), 2]},
        query=call("SetVertexInputEXT", vertexBindingDescriptions=bindings, vertexAttributeDescriptions=attributes),
        **dict.fromkeys(("prepare", "reset", "again", "indirect", "end_query", "barrier", "download")),
    )
    viewports = [{"width": 8, "height": 8}, {"width": changes.get("width", 4), "height": 8}]
    trace["commands"][2:2] = [
        call("SetViewportWithCount", viewports=viewports),
        call("SetScissorWithCount", scissors=scissors),
    ]
    inputs = (
        "layout(location = 0) in vec4 a; layout(location = 1) in vec4 b; layout(binding = 0) uniform U { vec4 u; };"
    )
    body = "layout(push_constant) uniform P { float shift; }; void main() { gl_Position = a + b + u + shift; }"
    trace["modules"]["vert"] = compiled(f"#version 450\n{inputs}{body}", "vert")
    dynamic = {"dynamicStates": ["VERTEX_INPUT_EXT", "VIEWPORT_WITH_COUNT", "SCISSOR_WITH_COUNT"]}
    pipeline = trace["pipelines"]["draw"] | {"dynamicState": dynamic, "viewportState": {}, "layout": "main"}
    return trace | {
        "pipelines": {"draw": pipeline},
        "setLayouts": {"one": [{"binding": 0, "descriptorType": "UNIFORM_BUFFER_DYNAMIC", "stageFlags": "VERTEX"}]},
        "pipelineLayouts": {"main": {"setLayouts": ["one"], "pushConstantSize": 8}},
        "descriptorSets": {"first": {"layout": "one", "bindings": {"0": {"buffer": "uniforms", "range": 16}}}},
    }


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, ""),
        ({"vertices": 128}, "vertex binding 1 should be at"),
        ({"dynamic": 512}, "dynamic binding 0 should be at"),
        ({"push": 3}, "should hold push constant byte 0, 0x3"),
        ({"push": None}, ""),
        ({"width": 2}, "viewport 1 should be 2.0 x 8.0"),
    ],
)
def test_each_input_of_a_draw(changes, words):
    found = said(two_streams(**changes), captured(two_streams(), "navi21"))
    assert words in found and bool(words) == bool(found)


def _pointees(dump):
    stream = pm4.decode(dump)
    return [each for each in with_pointees(stream, stream.events()) if hasattr(each, "items")]


def _code_of(dump):
    return sorted(each % (1 << 32) for each, shader in dump.shaders.items() if shader.name.endswith("of draw"))


def test_the_code_of_each_stage_is_compared():
    dump = captured(two_streams(), "navi21")
    for address in _code_of(dump):
        wrong = with_memory(dump, lambda at, data, address=address: bytes(len(data)) if at == address else data)
        assert "shader of draw" in said(two_streams(), wrong)
    assert "prologs" in unverified(two_streams(), dump)


@pytest.mark.parametrize("make", [lambda: right_trace("compute"), table_of_sets, right_draws])
def test_no_byte_is_asked_for_past_what_a_shader_reads(make):
    dump = captured(make(), "navi21")
    ends = {
        (item.address + 4 * len(item.words)) % (1 << 32)
        for each in _pointees(dump)
        for item in each.items
        if item.words
    }
    ends |= {each.address % (1 << 32) + 60 for each in _pointees(dump) if len(each.items) == 15}
    trimmed = with_memory(
        dump, lambda at, data: None if any(0 < at + len(data) - end <= 8 and at < end for end in ends) else data
    )
    assert unverified(make(), trimmed) == unverified(make(), dump)


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda: right_trace("compute"), "the descriptors"),
        (lambda: right_trace("compute"), "the push constants"),
        (table_of_sets, "the shaders' code"),
        (table_of_sets, "the table of sets"),
        (two_streams, "the vertex buffers' descriptors"),
    ],
)
def test_a_pointer_to_no_memory_fails_and_one_to_memory_that_was_not_kept_is_not_verified(make, what):
    dump = captured(make(), "navi21")
    lost = with_memory(dump, lambda at, data: None)
    assert f"{what}, which this dump does not hold" in unverified(make(), lost)
    type(lost.buffers[0].memory).buffer_at = lambda self, address: None
    assert f"the pointer to {what} leads to" in said(make(), lost)


def test_a_vertex_buffer_with_no_records_may_be_anywhere():
    dump = captured(two_streams(), "navi21")
    *_, table = (each.value for packet in pm4.decode(dump) for each in packet.registers if each.name.endswith("GS_2"))
    emptied = with_memory(dump, lambda at, data: data[:16] + bytes(12) + data[28:] if at == table else data)
    assert said(two_streams(), emptied) == ""


def test_code_is_found_where_only_its_low_address_is_set():
    trace, dump = example_document("vector_add"), pm4.decode(CAPTURES / "vector_add/navi21.pm4").dump
    assert said(trace, seeded(dump, never_set("COMPUTE_PGM_HI")), strict=True) == ""


def test_facts_place_the_user_data_of_a_driver_that_keeps_none_for_scratch():
    dump = pm4.decode(SAMPLES / "mesa26" / "gfx12.pm4.xz").dump
    assert said(right_trace("compute"), dump) == ""
    assert "should be at" in said(VARIANTS["descriptor's buffer"][0]("compute"), dump)


def _pushing(*sizes):
    trace = reading(THREE, [1, 2, 3])
    trace["setLayouts"] = {"pushed": [{"binding": 0, "descriptorType": "STORAGE_BUFFER"}]}
    trace["pipelineLayouts"] = {"main": {"setLayouts": ["pushed"], "pushConstantSize": 12}}
    trace["pipelines"]["k"]["layout"] = "main"
    bind, _, push, dispatch = trace["commands"]
    writes = ([{"dstBinding": 0, "bufferInfo": [{"buffer": "a", "range": size}]}] for size in sizes)
    pairs = [(call("PushDescriptorSetKHR", layout="main", set=0, descriptorWrites=each), dispatch) for each in writes]
    return trace | {"descriptorSets": {}, "commands": [bind, push, *(each for pair in pairs for each in pair)]}


def test_each_push_of_descriptors_is_compared():
    trace = _pushing(6, 64)
    dump = captured(trace, "navi21")
    first = next(iter(pm4.state(dump))).dispatch.user_data[2]
    stale = seeded(dump, in_any_register("COMPUTE_USER_DATA_2", lambda _: first))
    assert said(trace, dump, strict=True) == said(trace, bare(dump)) == ""
    assert "should have 64 bytes" in said(trace, stale) and "same address" in said(trace, bare(stale))


def test_a_binding_that_a_recording_never_wrote():
    trace, dump = example_document("vector_add"), CAPTURES / "vector_add/navi21.pm4"
    del trace["descriptorSets"]["args"]["bindings"]["0"]
    assert said(trace | {"recorded": True}, dump) == ""


def test_dynamic_buffers_after_a_set_that_is_not_bound():
    def trace(offset):
        made = with_sets(summing([(1, 0)], 1), ["dynamic"] * 2, [1])
        made["commands"][1] |= {"firstSet": 1, "descriptorSets": ["s1"], "dynamicOffsets": [offset, 0]}
        return made

    dump = captured(trace(256), "navi21")
    assert said(trace(256), dump, strict=True) == "" and "set 1, dynamic binding 0" in said(trace(0), dump)


def test_facts_of_another_run_do_not_place_its_objects():
    for name in ("triangle", "vector_add"):
        trace, dump = example_document(name), pm4.decode(CAPTURES / name / "navi21.pm4").dump
        moved = {key: dict.fromkeys(dump.replay.get(key, ()), "0x1000000") for key in ("addresses", "image_addresses")}
        other = replace(dump, replay=dump.replay | moved)
        assert said(trace, replace(dump, replay=None), facts=other) == "" != said(trace, other)
