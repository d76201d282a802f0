"""Like pipelines and images share a probe, and each still gets the facts that real RADV has for it."""

import pytest

import pm4
from pm4.capture.probes.probes import Probes
from tests.helpers import document, example_document, need_any_radv
from tools.seeding.edits import captured
from tools.traces.calls import call, compiled

pytestmark = pytest.mark.any_driver
IMAGES = 40
FRAGMENT_SHADER = """#version 450
layout(push_constant) uniform Pushed { float values[32]; };
layout(location = 0) out vec4 colour;
void main() { colour = vec4(%s); }"""


def many_targets(usage):
    image = {"format": "R8G8B8A8_UNORM", "extent": {"width": 512, "height": 512}, "mipLevels": 2, "usage": usage}
    names = [f"image{i}" for i in range(IMAGES)]
    views = {name: {"image": name, "subresourceRange": {"levelCount": 1}} for name in names}
    commands = []
    for name in names:
        target = {"imageView": name, "loadOp": "CLEAR", "clearValue": {"color": {"float32": [0.5] * 4}}}
        commands += call("BeginRendering", colorAttachments=[target]), call("EndRendering")
    return document(images=dict.fromkeys(names, image), imageViews=views, commands=commands)


@pytest.mark.parametrize("gpu", ["polaris10", "vega10", "navi21"])
@pytest.mark.parametrize("usage", [["COLOR_ATTACHMENT", "SAMPLED"], ["COLOR_ATTACHMENT"]], ids=["twins", "repeats"])
def test_like_images_keep_their_own_swizzles(gpu, usage):
    need_any_radv()
    dump = captured(many_targets(usage), gpu)
    assert pm4.check(many_targets(usage), dump, exact=True).passed
    assert 1 < len({repr(facts.levels) for facts in dump.facts.images.values()}) < IMAGES


def like_pipelines():
    trace = example_document("triangle")
    reads = ["1", "values[3]", "values[0] + values[31]", "values[int(gl_FragCoord.x)]"]
    triangle, draw = trace["pipelines"].pop("triangle"), trace["commands"][-2]
    trace["pipelineLayouts"] = {"layout": {"pushConstantSize": 128}}
    trace["modules"] = {read: compiled(FRAGMENT_SHADER % read, "frag") for read in reads}
    for read in reads:
        stages = [triangle["stages"][0], {"stage": "FRAGMENT", "module": read}]
        trace["pipelines"][read] = triangle | {"stages": stages, "layout": "layout"}
    push = call("PushConstants", layout="layout", stageFlags="ALL", values=list(range(1, 33)))
    draws = [command for read in reads for command in (call("BindPipeline", pipeline=read), push, draw)]
    others = [command for command in trace["commands"][:-2] if command["cmd"] != "vkCmdBindPipeline"]
    return trace | {"commands": [*others, *draws, trace["commands"][-1]]}


def test_like_pipelines_have_one_probe():
    probes = Probes(pm4.load_trace(like_pipelines())).trace.command_buffers.values()
    assert sum(command.cmd == "vkCmdBindPipeline" for probe in probes for command in probe.commands) == 1


def test_like_pipelines_keep_their_own_user_data():
    need_any_radv()
    dump = captured(like_pipelines(), "navi21")
    assert pm4.check(like_pipelines(), dump, exact=True).passed
    assert len({repr(facts.programs[-1].user_data) for facts in dump.facts.pipelines.values()}) == 4
