"""`check` on the driver's own draws and dispatches, and on work that no command accounts for."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.builders import POINTER, faults_in, with_kernel
from tests.helpers import barrier, codes, document, errors, need_radv
from tools.seeding.edits import bare, captured, dropped, in_field, seeded, zero
from tools.traces.calls import call
from tools.traces.graphics import right_draws


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


def clearing(width=8, red=0.25, after=()):
    """Part of a target, which no metadata can clear."""
    value = {"color": {"float32": [red, 0.5, 0.75, 1]}}
    rectangle = {"rect": {"offset": {"x": 2}, "extent": {"width": width, "height": 8}}, "layerCount": 1}
    commands = [
        call("BeginRendering", colorAttachments=[{"imageView": "i"}]),
        call("ClearAttachments", attachments=[{"aspectMask": "COLOR", "clearValue": value}], rects=[rectangle]),
        call("EndRendering"),
        *after,
    ]
    images = {"i": {"format": "R8G8B8A8_UNORM", "extent": {"width": 16, "height": 16}}}
    return document(images=images, imageViews={"i": {"image": "i"}}, buffers={"b": {"size": 8192}}, commands=commands)


@pytest.mark.parametrize(
    ("changes", "fault", "is_wrong"),
    [
        ({}, None, False),
        ({"width": 9}, None, True),
        ({"red": 0.125}, None, True),
        ({}, in_field("DRAW_INDEX_AUTO", {"index_count": zero}), True),
        ({}, in_field("NUM_INSTANCES", {"num_instances": zero}), True),
    ],
)
def test_a_slow_clear(changes, fault, is_wrong):
    dump = bare(captured(clearing(**changes), "navi21"))
    found = faults_in(clearing(), seeded(dump, fault) if fault else dump)
    assert is_wrong == bool(found)


@pytest.mark.parametrize("size", [64, 8192])
def test_a_fill_is_no_clear_of_part_of_a_target(size):
    after = [call("FillBuffer", dstBuffer="b", size=size, data=0)]
    assert faults_in(clearing(), seeded(bare(captured(clearing(after=after), "navi21")), dropped("DRAW_INDEX_AUTO")))


def test_a_rectangle_where_no_command_needs_one():
    trace = clearing() | {"commands": [call("FillBuffer", dstBuffer="b", size=64, data=0)]}
    dump = bare(captured(clearing(after=trace["commands"]), "navi21"))
    assert faults_in(trace, dump)
    unknown = trace | {"commands": [call("DrawClusterHUAWEI"), *trace["commands"]]}
    assert "extra-work" not in codes(pm4.check(unknown, dump).findings)


def test_a_copy_of_an_image_must_be_enabled():
    dump = seeded(bare(captured(right_draws(), "navi21")), in_field("DISPATCH_DIRECT", {"compute_shader_en": zero}))
    assert faults_in(right_draws(), dump)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_the_drivers_work_for_an_image_may_not_touch_a_buffer(is_recorded):
    trace = clearing() | {"recorded": is_recorded}
    dump = captured(clearing(after=[call("FillBuffer", dstBuffer="b", size=8192, data=0)]), "navi21")
    assert faults_in(trace, dump)


def _filling_after_a_layout_change(command):
    image = {"format": "R8G8B8A8_UNORM", "extent": {"width": 1024, "height": 1024}, "usage": "COLOR_ATTACHMENT"}
    change = {"image": "i", "oldLayout": "UNDEFINED", "newLayout": "COLOR_ATTACHMENT_OPTIMAL"}
    return document(
        images={"i": image},
        buffers={"b": {"size": 1 << 16}},
        queryPools={"q": {"queryCount": 4096}},
        commands=[call("PipelineBarrier2", imageMemoryBarriers=[change]), *command],
    )


@pytest.mark.parametrize("kind", ["buffer", "query pool"])
def test_a_fill_of_metadata_is_not_taken_for_one_just_like_it(kind):
    (fill,) = pm4.state(captured(_filling_after_a_layout_change([]), "navi21"))
    last, value = fill.dispatch.user_data[4:]
    commands = [call("FillBuffer", dstBuffer="b", size=last + 16, data=value)]
    if kind == "query pool":
        commands = [call("ResetQueryPool", queryPool="q", queryCount=(last + 16) // 8)]
        commands += [call("WriteTimestamp", pipelineStage="TOP_OF_PIPE", queryPool="q", query=0)]
    trace = _filling_after_a_layout_change(commands)
    dump = captured(trace, "navi21")
    assert len({each.dispatch.user_data[4:] for each in pm4.state(dump)}) == 1
    assert faults_in(trace, dump) == faults_in(trace, bare(dump)) == set()


def feedback():
    pools = {"q": {"queryType": "TRANSFORM_FEEDBACK_STREAM", "queryCount": 1}}
    commands = [call("BeginQuery", queryPool="q"), call("EndQuery", queryPool="q")]
    return document(queryPools=pools, queue="graphics", commands=commands)


@pytest.mark.parametrize(
    ("fault", "passes"),
    [(None, True), (dropped("WRITE_DATA"), False), (in_field("WRITE_DATA", {"address": lambda old: old + 64}), False)],
)
def test_a_count_that_is_copied_is_marked_as_written(fault, passes):
    dump = bare(captured(feedback(), "navi31"))
    assert pm4.check(feedback(), seeded(dump, fault) if fault else dump).passed == passes


def test_a_dump_of_nothing_but_housekeeping_agrees_with_an_empty_trace():
    empty = document(queue="graphics", commands=[])
    dump = replace(captured(empty, "vega10"), facts=None)
    assert errors(pm4.check(empty, dump, strict=True).findings) == []


def test_a_clear_of_depth_implies_the_graphics_queue():
    image = {"format": "D16_UNORM", "extent": {"width": 8, "height": 8}}
    clear = call("ClearDepthStencilImage", image="i", depthStencil={}, ranges=[{"aspectMask": "DEPTH"}])
    trace = document(images={"i": image}, commands=[clear])
    assert not faults_in(trace, captured(trace, "navi21"), exact=True)


def _transfers(*order):
    regions = [{"imageExtent": {"width": 16, "height": 16}}]
    commands = {
        "up": call("CopyBufferToImage", srcBuffer="b", dstImage="i", regions=regions),
        "down": call("CopyImageToBuffer", srcImage="i", dstBuffer="b", regions=regions),
        "barrier": barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ"),
    }
    return clearing() | {"queue": "compute", "commands": [commands[each] for each in order]}


@pytest.mark.parametrize(
    ("size", "before"), [("8, local_size_y = 8", []), ("8, local_size_y = 8", ["up"]), ("64", ["up"])]
)
def test_a_stray_dispatch_that_is_given_a_buffer(size, before):
    source = f"layout(local_size_x = {size}) in; {POINTER} void main() {{ b.v[0] = n; }}"
    stray = with_kernel(source, [{"address": "a"}, 5])
    trace = _transfers(*before, "barrier") | {"buffers": stray["buffers"]}
    dump = captured(stray | trace | {"commands": trace["commands"] + stray["commands"]}, "navi21")
    assert faults_in(trace, dump)


def test_a_programs_dispatch_is_no_fast_clear():
    source = (
        "layout(local_size_x = 8, local_size_y = 8) in; layout(push_constant) uniform P { uint n; }; void main() {}"
    )
    whole = call("ClearColorImage", image="i", color={"float32": [0] * 4}, ranges=[{"aspectMask": "COLOR"}])
    assert faults_in(clearing() | {"commands": [whole]}, bare(captured(with_kernel(source, [0]), "navi21")))


def test_a_count_must_be_marked_in_its_own_high_half():
    fault = in_field("WRITE_DATA", {"address": lambda old: old - 4})
    assert faults_in(feedback(), seeded(bare(captured(feedback(), "navi31")), fault))


def test_a_copy_of_nothing_needs_no_work():
    trace = _transfers("up")
    trace["commands"][0]["regions"] = [{"imageExtent": {"width": 0, "height": 16}}]
    assert not faults_in(trace, bare(captured(_transfers("barrier"), "navi21")))
