"""`check` on what lies behind the pointers of dispatches and draws, in captures of real RADV."""

from dataclasses import replace

import msgspec
import pytest

import pm4
from pm4.execution.pointers import with_pointees
from pm4.trace.fingerprints import fingerprint
from tests.analysis.test_check_inputs import summing, unverified, with_sets
from tests.analysis.test_diff_memory import with_memory
from tests.analysis.test_query_rules import UPLOAD
from tests.analysis.test_seeded_faults import said, seeded, zero
from tests.analysis.test_user_data_rules import INDEXED, THREE, reading
from tests.helpers import CAPTURES, SAMPLES, document, example_document, need_radv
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
    trace = pm4.load_trace(right_trace("compute"))
    facts = dict(
        zip((fingerprint(trace, name) for name in trace.pipelines), dump.facts.pipelines.values(), strict=True)
    )
    dump = replace(dump, facts=msgspec.structs.replace(dump.facts, pipelines=facts))
    assert "register counts" not in unverified(trace, dump)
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
    assert said(trace, captured(trace, "navi21"), strict=True) == ""


def test_descriptors_that_were_pushed_through_a_like_layout_stay():
    trace, dump = _pushing_after(1, 0), captured(_pushing(64), "navi21")
    trace["commands"][3]["descriptorWrites"] = []
    assert "should have 32 bytes" in said(trace, dump)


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
        moved = {
            key: dict.fromkeys(getattr(dump.facts, key), 0x1000000) for key in ("buffer_addresses", "image_addresses")
        }
        other = replace(dump, facts=msgspec.structs.replace(dump.facts, **moved))
        assert said(trace, replace(dump, facts=None), facts=other) == "" != said(trace, other)


def with_geometry(offset, push=3):
    """From gfx9 on the geometry shader is merged with the vertex shader. Only it reads set 0 and the third constant."""
    trace = right_draws(push={"values": [1, 2, push, 4]}, **dict.fromkeys(("prepare", "again", "barrier", "download")))
    sources = {
        "vert": "void main() { gl_Position = vec4(1); }",
        "geom": """layout(triangles) in; layout(points, max_vertices = 1) out;
            layout(push_constant) uniform P { float many[4]; }; layout(binding = 0) buffer U { vec4 u; };
            void main() { gl_Position = u = u + many[gl_PrimitiveIDIn]; gl_PointSize = 1; EmitVertex(); }""",
    }
    trace["modules"] |= {stage: compiled(f"#version 450\n{source}", stage) for stage, source in sources.items()}
    trace["modules"]["frag"] = compiled("#version 450\nvoid main() {}", "frag")
    pipeline = trace["pipelines"]["draw"]
    pipeline["stages"].insert(1, {"stage": "GEOMETRY", "module": "geom"})
    sets = {"first": {"bindings": {"0": {"buffer": "uniforms", "offset": offset}}}}
    return trace | {"pipelines": {"draw": pipeline}, "descriptorSets": sets}


def test_what_only_the_second_of_two_merged_shaders_reads():
    dump = captured(with_geometry(0), "navi21")
    assert said(with_geometry(0), dump) == "" and "set 0, binding 0 should" in said(with_geometry(256), dump)
    assert "byte 8 of the push constants" in said(with_geometry(0, push=9), dump)
    assert "the bindings of draws" in unverified(with_geometry(0), bare(dump))
    assert pm4.lower(with_geometry(0), "navi21").graphics_pipelines["draw"].may_store


@pytest.mark.parametrize(
    ("make", "register", "what"),
    [
        (table_of_sets, "COMPUTE_USER_DATA_2", "the table of sets"),
        (two_streams, "SPI_SHADER_USER_DATA_GS_2", "its vertex"),
    ],
)
def test_a_pointer_that_is_not_set(make, register, what):
    assert f"{register} should point at {what}" in said(make(), seeded(captured(make(), "navi21"), never_set(register)))


def test_code_at_the_very_start_of_the_window():
    trace, dump = example_document("vector_add"), pm4.decode(CAPTURES / "vector_add/navi21.pm4").dump
    memory, address = dump.buffers[0].memory, next(iter(pm4.state(dump))).dispatch.shader_address
    moved = seeded(seeded(dump, never_set("COMPUTE_PGM_HI")), in_any_register("COMPUTE_PGM_LO", zero))
    moved = with_memory(moved, lambda at, data: data if at else memory.read(address, len(data)))
    assert said(trace, moved, strict=True) == ""


def test_on_gfx12_the_driver_chooses_whether_writes_are_compressed():
    trace, dump = example_document("vector_add"), captured(example_document("vector_add"), "gfx12")
    first = next(iter(pm4.state(dump))).dispatch.user_data[2]
    compressing = with_memory(dump, lambda at, data: data[:15] + bytes([data[15] ^ 3]) if at == first else data)
    assert said(trace, compressing, strict=True) == "" and not pm4.diff(dump, compressing).is_same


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

    assert said(trace(5), captured(trace(5), "navi21")) == ""


def _stray(size):
    """An upload, and then a dispatch that is given a constant, a buffer that the trace lacks and one that it has."""
    blocks = "".join(f"layout(binding = {i}) buffer B{i} {{ uint v{i}; }};" for i in (0, 1))
    source = f"layout(local_size_x = {size}) in; {blocks} layout(push_constant) uniform P {{ uint n[2]; }};"
    made = reading(source + "void main() { v0 = n[v1]; }", [1, 2])
    made["descriptorSets"]["s"]["bindings"] = {"0": {"buffer": "spare"}, "1": {"buffer": "a"}}
    made["buffers"]["spare"] = {"size": 64}
    images = {"i": {"format": "R8G8B8A8_UNORM", "extent": {"width": 8, "height": 8}}}
    trace = document(buffers={name: made["buffers"][name] for name in "ab"}, images=images, commands=[UPLOAD])
    return trace, captured(made | {"images": images, "commands": [UPLOAD, *made["commands"]]}, "navi21")


@pytest.mark.parametrize(
    ("size", "has_layout", "is_blamed"), [(32, True, True), (32, False, True), (64, True, True), (64, False, False)]
)
def test_only_in_a_set_of_the_drivers_of_unknown_length_are_later_descriptors_passed_over(size, has_layout, is_blamed):
    trace, dump = _stray(size)
    assert said(trace, dump if has_layout else replace(dump, shaders={})).endswith("touches a") == is_blamed


def test_a_descriptor_of_the_byte_before_a_buffer_does_not_touch_it():
    trace, dump = _stray(32)
    addresses = dump.facts.buffer_addresses | {"a": dump.facts.buffer_addresses["a"] + 1}
    assert said(trace, replace(dump, facts=msgspec.structs.replace(dump.facts, buffer_addresses=addresses))) == ""
