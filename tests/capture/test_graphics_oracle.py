"""Random graphics traces on real RADV. PM4_ORACLE_CASES sets how many there are for each GPU."""

import os

import pytest
from hypothesis import Phase, given, seed, settings

import pm4
from tests.helpers import GPUS, document, errors, example_document, need_radv
from tools.traces.calls import call, compiled
from tools.traces.random_graphics import graphics_traces

pytestmark = pytest.mark.oracle
CASES = int(os.environ.get("PM4_ORACLE_CASES", "1"))


@pytest.mark.parametrize("gpu", GPUS)
def test_lowering_equals_radv_with_facts_and_agrees_in_effect_without(gpu, tmp_path):
    need_radv()

    @seed(GPUS.index(gpu))
    @settings(max_examples=CASES, phases=[Phase.generate])
    @given(graphics_traces(gpu))
    def case(written):
        trace, capture = pm4.load_trace(written), tmp_path / "capture"
        pm4.capture_trace(trace, capture, gpu)
        report = pm4.check(trace, capture, exact=True)
        assert [finding for finding in report.findings if finding.severity != "note"] == []
        assert report.equal == report.compared > 0
        assert errors(pm4.check(trace, capture, facts=False).findings) == []
        estimated = pm4.lower(trace, gpu).to_dump()
        assert errors(pm4.check(trace, estimated).findings) == errors(pm4.lint(estimated)) == []

    case()


@pytest.mark.parametrize("gpu", ["pitcairn", "navi21"])
def test_a_compressed_texture_has_facts(gpu, tmp_path):
    need_radv()
    extent = {"width": 64, "height": 64}
    upload = {"cmd": "vkCmdCopyBufferToImage", "srcBuffer": "b", "dstImage": "i", "regions": [{"imageExtent": extent}]}
    image = {"format": "BC7_UNORM_BLOCK", "extent": extent}
    trace = document(buffers={"b": {"size": 4096}}, images={"i": image}, commands=[upload])
    pm4.capture_trace(trace, tmp_path / "capture", gpu)
    report = pm4.check(trace, tmp_path / "capture", exact=True)
    assert report.passed and report.unit == "packets"


@pytest.mark.parametrize("gpu", ["navi31", "gfx12"])
def test_a_new_patch_size_alone_between_two_draws(gpu, tmp_path):
    need_radv()
    sources = {
        "vert": "void main() {}",
        "tesc": "layout(vertices = 3) out; void main() { gl_TessLevelOuter[gl_InvocationID] = 2; }",
        "tese": "layout(triangles) in; void main() { gl_Position = vec4(gl_TessCoord, 1); }",
        "frag": "layout(location = 0) out vec4 colour; void main() { colour = vec4(1); }",
    }
    stages = "VERTEX", "TESSELLATION_CONTROL", "TESSELLATION_EVALUATION", "FRAGMENT"
    trace = example_document("triangle")
    trace["modules"] = {name: compiled(f"#version 450\n{text}", name) for name, text in sources.items()}
    trace["pipelines"]["triangle"] |= {
        "stages": [{"stage": stage, "module": name} for stage, name in zip(stages, sources, strict=True)],
        "inputAssemblyState": {"topology": "PATCH_LIST"},
        "dynamicState": {"dynamicStates": ["VIEWPORT", "SCISSOR", "PATCH_CONTROL_POINTS"]},
    }
    draw = trace["commands"][-2]
    trace["commands"][-2:-1] = [
        each for size in (3, 4) for each in (call("SetPatchControlPoints", patchControlPoints=size), draw)
    ]
    pm4.capture_trace(trace, tmp_path / "capture", gpu)
    report = pm4.check(trace, tmp_path / "capture", exact=True)
    assert report.passed and report.unit == "packets"
