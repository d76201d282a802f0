"""`lint` on images, passes and work that it cannot see into. The expected answers are Vulkan's rules."""

import json

import pytest

import pm4
from tests.analysis.builders import POINTER, with_kernel
from tests.helpers import SAMPLES, barrier, codes, document
from tools.traces.calls import call, compiled
from tools.traces.graphics import right_draws

SIZE = {"width": 16, "height": 16}
WRITTEN, READ = ("COPY", "TRANSFER_WRITE"), ("COPY", "TRANSFER_READ")
DRAWN = ("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE")


def _region(x=0, width=16, level=0, layer=0, offset=0):
    return {
        "bufferOffset": offset,
        "imageSubresource": {"mipLevel": level, "baseArrayLayer": layer},
        "imageOffset": {"x": x},
        "imageExtent": {"width": width, "height": 8},
    }


def upload(*more, **region):
    return call("CopyBufferToImage", srcBuffer="from", dstImage="i", regions=[_region(**region), *more])


def download(**region):
    return call("CopyImageToBuffer", srcImage="i", dstBuffer="to", regions=[_region(**region)])


def between(source, destination, image="i", old="GENERAL", **subresources):
    names = ("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask")
    change = {"image": image, "oldLayout": old, "newLayout": "GENERAL", "subresourceRange": subresources}
    return call("PipelineBarrier2", imageMemoryBarriers=[change | dict(zip(names, source + destination, strict=True))])


PASS = [call("BeginRendering", colorAttachments=[{"imageView": "i", "loadOp": "CLEAR"}]), call("EndRendering")]


def trace_of(**sections):
    image = {"format": "R8G8B8A8_UNORM", "extent": SIZE, "mipLevels": 2, "arrayLayers": 2}
    view = {"image": "i", "subresourceRange": {"levelCount": 1, "layerCount": 1}}
    buffers = {name: {"size": 4096} for name in ("from", "to")}
    return document(buffers=buffers, images={"i": image, "other": image}, imageViews={"i": view}, **sections)


def hazards(trace):
    return [each for each in pm4.lint(trace) if each.code == "missing-barrier"]


@pytest.mark.parametrize(
    ("commands", "is_race"),
    [
        ([upload(), download()], True),
        ([download(), upload()], True),
        ([download(), download(offset=2048)], False),
        ([upload(), download(layer=1)], False),
        ([upload(), download(level=1, width=8)], False),
        ([upload(width=8), download(x=8, width=8)], False),
        ([upload(width=9), download(x=8, width=8)], True),
        ([upload(width=8), upload(x=8, width=8), download(width=8)], True),
        ([upload(_region(width=4))], False),
        ([upload(), between(WRITTEN, READ), download()], False),
        ([upload(), between(WRITTEN, READ, image="other"), download()], True),
        ([upload(), between(WRITTEN, READ, baseArrayLayer=1), download()], True),
        ([upload(), between(("NONE", "NONE"), READ), download()], True),
        ([upload(), between(("COPY", "NONE"), WRITTEN, old="UNDEFINED"), upload()], True),
        ([upload(), between(("COPY", "NONE"), WRITTEN, image="other", old="UNDEFINED"), upload()], True),
        (PASS, False),
        ([upload(), *PASS], True),
        ([upload(), between(WRITTEN, DRAWN), *PASS], False),
        ([*PASS, download()], True),
        ([*PASS, between(DRAWN, READ), download()], False),
        ([*PASS, between(WRITTEN, READ), download()], True),
    ],
)
def test_images(commands, is_race):
    found = hazards(trace_of(commands=commands))
    assert [finding.severity for finding in found] == (["error"] if is_race else [])


@pytest.mark.parametrize(("submits", "severity"), [([["a", "b"]], "error"), ([["a"], ["b"]], "note")])
def test_between_submits_a_semaphore_may_do(submits, severity):
    buffers = {"a": {"commands": [upload()]}, "b": {"commands": [download()]}}
    (found,) = hazards(trace_of(commandBuffers=buffers, submits=[{"commandBuffers": each} for each in submits]))
    assert (found.severity, "semaphore" in found.message) == (severity, severity == "note")


def test_a_command_that_runs_twice_conflicts_with_itself():
    assert hazards(trace_of(commandBuffers={"a": {"commands": [upload()]}}, submits=[{"commandBuffers": ["a", "a"]}]))


def _fill(offset, size, buffer="to"):
    return call("FillBuffer", dstBuffer=buffer, dstOffset=offset, size=size, data=0)


def _copy(offset):
    return call("CopyBuffer", srcBuffer="to", dstBuffer="from", regions=[{"srcOffset": offset, "size": 16}])


def _for_bytes(offset, size, read="TRANSFER_READ", source=("TRANSFER", "TRANSFER_WRITE")):
    masks = {"srcStageMask": source[0], "srcAccessMask": source[1], "dstStageMask": "TRANSFER", "dstAccessMask": read}
    return call("PipelineBarrier2", bufferMemoryBarriers=[{"buffer": "to", "offset": offset, "size": size, **masks}])


@pytest.mark.parametrize(("offset", "is_safe"), [(0, False), (16, True), (32, False)])
def test_a_barrier_serves_only_its_bytes(offset, is_safe):
    assert (not hazards(trace_of(commands=[_fill(0, 48), _for_bytes(16, 16), _copy(offset)]))) == is_safe


@pytest.mark.parametrize(("edges", "offset"), [((16, 32), 0), ((0, 32), 32)])
def test_a_barrier_at_one_end_of_a_write(edges, offset):
    assert hazards(trace_of(commands=[_fill(0, 48), _for_bytes(*edges), _copy(offset)]))


def test_a_write_that_is_available_becomes_visible_only_in_a_barriers_bytes():
    available = _for_bytes(0, 48, read="NONE")
    for start, is_safe in ((0, True), (16, False)):
        commands = [_fill(0, 48), available, _for_bytes(start, 16, source=("TRANSFER", "NONE")), _copy(0)]
        assert (not hazards(trace_of(commands=commands))) == is_safe


@pytest.mark.parametrize(
    ("source", "is_useless"),
    [
        ("layout(push_constant) uniform P { uint n; }; void main() {}", True),
        (POINTER + "void main() { b.v[0] = n; }", False),
    ],
)
def test_a_shader_that_follows_addresses_may_touch_anything(source, is_useless):
    trace = with_kernel(
        source, [0] * (1 if is_useless else 3), after=[barrier(destination="TRANSFER"), _fill(0, 4, "a")]
    )
    assert ("useless-barrier" in codes(pm4.lint(trace))) == is_useless


def test_a_draw_reads_what_is_bound():
    for buffer in ("vertices", "indices", "uniforms", "pixels"):
        found = hazards(right_draws(prepare=_fill(0, 4096, buffer)))
        readers = {each.command.cmd for each in found if f"reads {buffer}" in each.message}
        assert ("vkCmdDrawIndexed" in readers) == (buffer != "pixels")


@pytest.mark.parametrize("other", [_fill(0, 16, "from"), download(offset=2048)])
def test_one_access_that_is_repeated_pushes_no_other_out_of_memory(other):
    found = hazards(trace_of(commands=[_fill(0, 16), *[other] * 300, _copy(0)]))
    assert any("reads to, which main[0]" in each.message for each in found)


def test_a_write_is_not_made_available_by_a_barrier_for_other_bytes():
    everything = barrier("TRANSFER", "TRANSFER_READ", "TRANSFER", "TRANSFER_READ")
    for offset, is_safe in ((0, True), (16, False)):
        commands = [_fill(0, 16), _for_bytes(offset, 16, read="NONE"), everything, _copy(0)]
        assert (not hazards(trace_of(commands=commands))) == is_safe


def test_all_of_an_image_meets_a_part_of_it():
    clear = call("ClearColorImage", image="i", color={}, ranges=[{"aspectMask": "COLOR"}])
    assert hazards(trace_of(commands=[upload(width=8), clear])) and hazards(trace_of(commands=[clear, download()]))


def test_a_barrier_in_one_write_leaves_the_next_write_in_mind():
    commands = [_fill(0, 48), _fill(64, 16), _fill(96, 16), _for_bytes(16, 16), _copy(64)]
    assert ["main[1]" in each.message for each in hazards(trace_of(commands=commands))] == [True]


TO_COPIES = barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ")
TO_SHADERS = barrier("TRANSFER", "TRANSFER_WRITE")


@pytest.mark.parametrize("later", [_copy(0), _fill(0, 16)])
def test_a_second_barrier_takes_nothing_from_the_first(later):
    assert hazards(trace_of(commands=[_fill(0, 16), TO_COPIES, TO_SHADERS, later])) == []


def test_a_second_event_takes_nothing_from_the_first():
    sets = [call("SetEvent", event=each, stageMask="TRANSFER") for each in "ef"]
    wait = TO_COPIES | call("WaitEvents", events=["e"])
    assert hazards(trace_of(events={"e": {}, "f": {}}, commands=[_fill(0, 16), *sets, wait, _copy(0)])) == []


def test_a_barrier_serves_a_write_that_follows_a_read():
    commands = [_copy(0), _fill(64, 16), TO_COPIES, _copy(64)]
    assert hazards(trace_of(commands=commands)) == []


def _is_useless(*commands, **sections):
    return "useless-barrier" in codes(pm4.lint(trace_of(commands=list(commands)) | sections))


def test_a_change_of_layout_is_never_useless():
    assert _is_useless(TO_COPIES) and not _is_useless(between(WRITTEN, READ, old="UNDEFINED"))


def test_work_that_may_touch_anything_needs_the_barriers_before_it():
    unknown = call("DrawClusterHUAWEI")
    assert not _is_useless(_fill(0, 16), TO_COPIES, _fill(0, 16, "from"), unknown)
    assert _is_useless(TO_COPIES, unknown)


@pytest.mark.parametrize(("source", "is_useless"), [("", True), (POINTER.replace("uint n;", ""), False)])
def test_a_draw_that_follows_addresses_may_touch_anything(source, is_useless):
    trace = right_draws(**dict.fromkeys(("prepare", "reset", "query", "end_query", "barrier", "download")))
    body = "b.v[0] = 1;" if source else ""
    text = f"#version 450\n#extension GL_EXT_buffer_reference : require\n{source} void main() {{ {body} }}"
    trace["modules"]["frag"] = compiled(text, "frag")
    trace["commands"] += [barrier("FRAGMENT_SHADER", destination="TRANSFER"), _fill(0, 4, "pixels")]
    assert ("useless-barrier" in codes(pm4.lint(trace))) == is_useless


def test_a_code_object_may_touch_anything():
    trace = json.loads(pm4.kernel_trace(SAMPLES / "code_object/scale.hsaco", [128], [64]).to_json())
    trace["buffers"] = trace.get("buffers", {}) | {"to": {"size": 4}}
    (main,) = trace["commandBuffers"].values()
    main["commands"] += [barrier(destination="TRANSFER"), _fill(0, 4)]
    assert "useless-barrier" not in codes(pm4.lint(trace))


def test_a_draws_write_does_not_hide_its_own_read_in_a_later_stage():
    trace = right_draws(**dict.fromkeys(("prepare", "push", "again", "indirect", "barrier", "download")))
    for stage, access, body in (("vert", "writeonly", "n = 1;"), ("frag", "readonly", "gl_FragDepth = n;")):
        text = f"#version 450\nlayout(binding = 0) {access} buffer B {{ uint n; }}; void main() {{ {body} }}"
        trace["modules"][stage] = compiled(text, stage)
    del trace["pipelines"]["other"]
    for source, is_safe in (("VERTEX_SHADER", False), ("ALL_GRAPHICS", True)):
        after = [barrier(source, destination="TRANSFER"), _fill(0, 4, "uniforms")]
        assert (not hazards(trace | {"commands": trace["commands"] + after})) == is_safe


@pytest.mark.parametrize(("size", "words"), [(8, ["leave at least 24 lanes"]), (64, [])])
def test_lanes_that_a_group_leaves_idle(size, words):
    source = f"layout(local_size_x = {size}) in; layout(push_constant) uniform P {{ uint n; }}; void main() {{}}"
    found = [each for each in pm4.lint(with_kernel(source, [0])) if each.code == "idle-lanes"]
    assert [(each.command.position, words[0] in each.message) for each in found] == [(2, True)] * len(words)
