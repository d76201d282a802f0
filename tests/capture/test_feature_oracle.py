"""Random traces of mesh shaders, rays, generated commands and more, on real RADV. PM4_ORACLE_CASES sets how many."""

import os
from random import Random

import pytest

import pm4
from pm4.analysis.compare.differences import Unverified
from pm4.radv.meta import MetaOp
from tests.helpers import errors, example_document, need_any_radv
from tools.seeding.edits import captured
from tools.traces.calls import call
from tools.traces.random_features import MAKERS

pytestmark = [pytest.mark.any_driver, pytest.mark.oracle]
CASES = int(os.environ.get("PM4_ORACLE_CASES", "1"))
SUBJECTS = [
    *(("mesh", gpu) for gpu in ("raphael_mendocino", "navi31", "gfx1201")),
    *(("rays", gpu) for gpu in ("navi21", "gfx1201")),
    *(("generated", gpu) for gpu in ("vega10", "navi21", "navi31")),
    *(("raster", gpu) for gpu in ("vega10", "gfx1201")),
    *(("transfer", gpu) for gpu in ("navi10", "navi31")),
]


@pytest.mark.parametrize(("feature", "gpu"), SUBJECTS)
def test_lowering_equals_radv_and_lint_is_quiet(feature, gpu, tmp_path):
    need_any_radv()
    for case in range(CASES):
        trace, capture = MAKERS[feature](Random(f"{gpu} {case}")), tmp_path / "capture"
        pm4.capture_trace(trace, capture, gpu)
        report = pm4.check(capture, exact=True)
        assert (report.verdict, report.unit, report.equal) == (pm4.Verdict.PASS, "packets", report.compared)
        findings = pm4.lint(capture, ignore="unknown-register")  # Mesa 25.0 writes some of gfx11's on gfx12.
        assert [finding for finding in findings if finding.severity != "note" and finding.code != "other-chip"] == []
        assert errors(pm4.check(trace, capture, facts=False).findings) == []
        assert pm4.explain(capture).overview.dwords > 0


def test_a_build_into_another_structure_fails(tmp_path):
    need_any_radv()
    trace = MAKERS["rays"](Random(0))
    pm4.capture_trace(trace, tmp_path / "capture", "navi21")
    trace["commandBuffers"]["main"]["commands"][0]["infos"][0]["dstAccelerationStructure"] = "second"
    findings = errors(pm4.check(trace, tmp_path / "capture").findings)
    assert {(finding.code, finding.command.position) for finding in findings} == {("mismatch", 0), ("missing", 0)}


@pytest.mark.parametrize(
    ("owner", "change"),
    [
        ("range", {"primitiveCount": 11}),
        ("range", {"primitiveOffset": 96}),
        ("geometry", {"geometryType": "INSTANCES"}),
        ("build", {"flags": "LOW_MEMORY"}),
    ],
    ids=str,
)
def test_a_build_from_other_primitives_fails(owner, change):
    need_any_radv()
    trace = MAKERS["rays"](Random(0))
    dump, build = captured(trace, "navi21"), trace["commandBuffers"]["main"]["commands"][0]
    info = build["infos"][0]
    {"range": build["buildRangeInfos"][0][0], "geometry": info["geometries"][0], "build": info}[owner].update(change)
    (finding,) = errors(pm4.check(trace, dump).findings)
    assert finding.command.position == 0


def test_the_verdict_says_that_generated_packets_are_not_in_the_dump(tmp_path):
    need_any_radv()
    pm4.capture_trace(MAKERS["generated"](Random(0)), tmp_path / "capture", "navi21")
    report = pm4.check(tmp_path / "capture")
    assert report.passed and Unverified.GENERATED in report.not_compared


def test_commands_of_another_layout_fail():
    need_any_radv()
    trace = MAKERS["generated"](Random(0))
    dump = captured(trace, "navi21")
    trace["indirectCommandsLayouts"]["sequence"]["indirectStride"] = 48
    assert {finding.command.cmd for finding in errors(pm4.check(trace, dump).findings)} == {
        "vkCmdExecuteGeneratedCommands"
    }


def test_a_build_is_explained_as_a_build(tmp_path):
    need_any_radv()
    pm4.capture_trace(MAKERS["rays"](Random(0)), tmp_path / "capture", "navi21")
    work = pm4.explain(tmp_path / "capture").overview.own_work["vkCmdBuildAccelerationStructures"]
    assert work.most_common(1)[0][0] == ("dispatch", MetaOp.BUILD_STRUCTURES.purpose)


def test_diff_sees_another_structure_and_no_other_difference(tmp_path):
    need_any_radv()
    trace = MAKERS["rays"](Random(1))
    for name in "ab":
        pm4.capture_trace(trace, tmp_path / name, "navi21")
    trace["descriptorSets"]["set1"]["bindings"]["1"] = {"accelerationStructure": "first"}
    pm4.capture_trace(trace, tmp_path / "c", "navi21")
    assert [pm4.diff(tmp_path / "a", tmp_path / other).verdict for other in "bc"] == ["pass", "fail"]


@pytest.mark.parametrize("gpu", ["vega10", "navi31"])
def test_shader_objects_with_a_transfer_between_their_draws(gpu, tmp_path):
    need_any_radv()
    trace = example_document("triangle")
    vertex, fragment = trace.pop("pipelines")["triangle"]["stages"]
    trace["shaderObjects"] = {"vertex": vertex | {"nextStage": "FRAGMENT"}, "fragment": fragment}
    trace["buffers"] = {"numbers": {"size": 64}}
    barrier, begin, _, viewport, scissor, draw, end = trace["commands"]
    state = [
        call("BindShaders", stages=["VERTEX", "FRAGMENT"], shaders=["vertex", "fragment"]),
        call("SetViewportWithCount", viewports=viewport["viewports"]),
        call("SetScissorWithCount", scissors=scissor["scissors"]),
        call("SetVertexInput"),
        call("SetPrimitiveTopology", primitiveTopology="TRIANGLE_LIST"),
        call("SetRasterizationSamples", rasterizationSamples=1),
        call("SetColorWriteMask", colorWriteMasks=[15]),
    ]
    update = call("UpdateBuffer", dstBuffer="numbers", data=[1])
    loading = begin | {"colorAttachments": [begin["colorAttachments"][0] | {"loadOp": "LOAD"}]}
    trace["commands"] = [barrier, begin, *state, draw, end, update, loading, draw, end]
    pm4.capture_trace(trace, tmp_path / "capture", gpu)
    report = pm4.check(tmp_path / "capture", exact=True)
    assert (errors(report.findings), report.verdict) == ([], pm4.Verdict.PASS)


def test_a_compute_shader_object_is_set_up_as_it_is_bound():
    need_any_radv()
    trace = example_document("vector_add")
    trace["shaderObjects"] = {"kernel": trace.pop("pipelines")["vector_add"] | {"stage": "COMPUTE"}}
    trace["commandBuffers"]["main"]["commands"][0] = call("BindShaders", stages=["COMPUTE"], shaders=["kernel"])
    assert pm4.check(trace, captured(trace, "navi21"), exact=True).passed


def test_a_null_address_is_no_count_of_sequences():
    need_any_radv()
    trace = MAKERS["generated"](Random(1))
    for command in trace["commandBuffers"]["main"]["commands"]:
        if "maxSequenceCount" in command:
            command["sequenceCountAddress"] = {"offset": 0}
    assert pm4.check(trace, captured(trace, "navi21"), exact=True).passed


@pytest.mark.parametrize(("gpu", "version"), [("vangogh", 98), ("navi21", 104)])
def test_task_draws_with_a_count_depend_on_the_firmware(gpu, version, tmp_path):
    """The versions are those that Mesa's drm-shim reports. Below 100, RADV guards against a count of 0."""
    need_any_radv()
    pm4.capture_trace(MAKERS["mesh"](Random(5005)), tmp_path / "capture", gpu)
    assert pm4.decode(tmp_path / "capture").dump.facts.device_sizes.mec_firmware == version
    assert pm4.check(tmp_path / "capture", exact=True).passed


@pytest.mark.parametrize(
    ("source", "target", "extent"),
    [((256, 256, 32), (256, 256, 32), (64, 64, 2)), ((16, 16, 1), (1024, 1024, 1), (16, 16, 1))],
    ids=["thin slices of a volume", "two swizzle modes"],
)
def test_gfx12_copies_some_tiled_boxes_through_a_buffer(source, target, extent):
    need_any_radv()

    def sized(size):
        return dict(zip(("width", "height", "depth"), size, strict=True))

    def image(size):
        kind = "3D" if size[2] > 1 else "2D"
        return {
            "format": "R16_UINT",
            "imageType": kind,
            "extent": sized(size),
            "usage": ["TRANSFER_SRC", "TRANSFER_DST"],
        }

    copy = call("CopyImage", srcImage="source", dstImage="target", regions=[{"extent": sized(extent)}])
    images = {"source": image(source), "target": image(target)}
    trace = {"format": "pm4-trace", "version": 1, "images": images, "queue": "transfer", "commands": [copy]}
    assert pm4.check(trace, captured(trace, "gfx1201"), exact=True).passed
