"""`check` on what lies behind the pointers of dispatches and draws, in captures of real RADV."""

from dataclasses import replace

import msgspec
import pytest

import pm4
from pm4.execution.pointers import with_pointees
from tests.analysis.builders import INDEXED, THREE, faults_in, reading, summing, unverified, with_memory, with_sets
from tests.helpers import CAPTURES, example_document, need_radv
from tools.seeding.edits import bare, captured, in_any_register, never_set, seeded
from tools.traces.calls import call, compiled
from tools.traces.compute import right_trace
from tools.traces.graphics import right_draws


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
    ("changes", "is_wrong"),
    [
        ({}, False),
        ({"vertices": 128}, True),
        ({"dynamic": 512}, True),
        ({"push": 3}, True),
        ({"push": None}, False),
        ({"width": 2}, False),
    ],
)
def test_each_input_of_a_draw(changes, is_wrong):
    found = faults_in(two_streams(**changes), captured(two_streams(), "navi21"))
    assert is_wrong == bool(found)


def _pointees(dump):
    stream = pm4.decode(dump)
    return [each for each in with_pointees(stream, stream.events()) if hasattr(each, "items")]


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


def test_a_vertex_buffer_with_no_records_may_be_anywhere():
    dump = captured(two_streams(), "navi21")
    *_, table = (each.value for packet in pm4.decode(dump) for each in packet.registers if each.name.endswith("GS_2"))
    emptied = with_memory(dump, lambda at, data: data[:16] + bytes(12) + data[28:] if at == table else data)
    assert not faults_in(two_streams(), emptied)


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
    assert faults_in(trace, dump, strict=True) == faults_in(trace, bare(dump)) == set()
    assert faults_in(trace, stale) and faults_in(trace, bare(stale))


def _pushing_after(count, element):
    """Before the trace's own push comes one to this element of an array of so many, and so through another layout."""
    trace = _pushing(64)
    trace["setLayouts"]["array"] = [trace["setLayouts"]["pushed"][0] | {"descriptorCount": count}]
    trace["pipelineLayouts"]["other"] = {"setLayouts": ["array"], "pushConstantSize": 12}
    writes = [{"dstBinding": 0, "dstArrayElement": element, "bufferInfo": [{"buffer": "a", "range": 32}]}]
    trace["commands"].insert(0, call("PushDescriptorSetKHR", layout="other", set=0, descriptorWrites=writes))
    return trace


def test_descriptors_that_were_pushed_through_another_layout_are_gone():
    trace = _pushing_after(3, 2)
    assert not faults_in(trace, captured(trace, "navi21"), strict=True)


def test_descriptors_that_were_pushed_through_a_like_layout_stay():
    trace, dump = _pushing_after(1, 0), captured(_pushing(64), "navi21")
    trace["commands"][3]["descriptorWrites"] = []
    assert faults_in(trace, dump)


def test_a_binding_that_a_recording_never_wrote():
    trace, dump = example_document("vector_add"), CAPTURES / "vector_add/navi21.pm4"
    del trace["descriptorSets"]["args"]["bindings"]["0"]
    assert not faults_in(trace | {"recorded": True}, dump)


def test_dynamic_buffers_after_a_set_that_is_not_bound():
    def trace(offset):
        made = with_sets(summing([(1, 0)], 1), ["dynamic"] * 2, [1])
        made["commands"][1] |= {"firstSet": 1, "descriptorSets": ["s1"], "dynamicOffsets": [offset, 0]}
        return made

    dump = captured(trace(256), "navi21")
    assert not faults_in(trace(256), dump, strict=True) and faults_in(trace(0), dump)


def test_facts_of_another_run_do_not_place_its_objects():
    for name in ("triangle", "vector_add"):
        trace, dump = example_document(name), pm4.decode(CAPTURES / name / "navi21.pm4").dump
        moved = {
            key: dict.fromkeys(getattr(dump.facts, key), 0x1000000) for key in ("buffer_addresses", "image_addresses")
        }
        other = replace(dump, facts=msgspec.structs.replace(dump.facts, **moved))
        assert faults_in(trace, replace(dump, facts=None), facts=other) == set() != faults_in(trace, other)


@pytest.mark.parametrize(
    ("make", "register", "what"),
    [
        (table_of_sets, "COMPUTE_USER_DATA_2", "the table of sets"),
        (two_streams, "SPI_SHADER_USER_DATA_GS_2", "its vertex"),
    ],
)
def test_a_pointer_that_is_not_set(make, register, what):
    assert faults_in(make(), seeded(captured(make(), "navi21"), never_set(register)))


def test_a_constant_past_the_layouts_size_is_not_uploaded():
    def trace(last):
        made = reading(INDEXED.replace("c[4]", "c[3]"), [1, 2, 3, 4, last])
        made["commands"][2]["layout"] = "long"
        made["pipelines"]["k"]["layout"] = "short"
        layouts = {
            name: {"setLayouts": ["one"], "pushConstantSize": size} for name, size in (("long", 20), ("short", 16))
        }
        made["descriptorSets"]["s"]["layout"] = "one"
        return made | {
            "setLayouts": {"one": [{"binding": 0, "descriptorType": "STORAGE_BUFFER"}]},
            "pipelineLayouts": layouts,
        }

    assert not faults_in(trace(5), captured(trace(5), "navi21"))
