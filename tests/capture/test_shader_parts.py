"""Prologs, epilogs and the descriptors of compressed images are compared with what probes of real RADV found."""

from dataclasses import replace

import msgspec
import pytest

import pm4
from pm4.analysis.compare.differences import Unverified
from tests.helpers import document, errors, example_document, need_any_radv
from tools.seeding.edits import captured
from tools.seeding.in_captures import outcomes
from tools.seeding.tally import CAUGHT
from tools.traces.calls import call, compiled

pytestmark = pytest.mark.any_driver
VERTEX_SHADER = "#version 450\nlayout(location = 0) in vec4 place; void main() { gl_Position = place; }"


def drawing(divisor=3, alpha_to_one=False):
    trace = example_document("triangle")
    trace["buffers"], trace["modules"] = {"places": {"size": 4096}}, {"vertex": compiled(VERTEX_SHADER, "vert")}
    pipeline = trace["pipelines"]["triangle"]
    pipeline["stages"][0] = {"stage": "VERTEX", "module": "vertex"}
    pipeline["dynamicState"] = {"dynamicStates": ["VIEWPORT", "SCISSOR", "VERTEX_INPUT", "ALPHA_TO_ONE_ENABLE"]}
    binding = {"binding": 0, "stride": 16, "inputRate": "INSTANCE", "divisor": divisor}
    attribute = {"location": 0, "format": "R32G32B32A32_SFLOAT"}
    trace["commands"][-2:-2] = [
        call("SetVertexInput", vertexBindingDescriptions=[binding], vertexAttributeDescriptions=[attribute]),
        call("BindVertexBuffers", buffers=["places"]),
        call("SetAlphaToOneEnable", alphaToOneEnable=alpha_to_one),
    ]
    return trace


def test_the_right_parts_pass_strictly():
    need_any_radv()
    report = pm4.check(drawing(), captured(drawing(), "navi21"), strict=True, exact=True)
    assert report.passed and Unverified.COMPILER not in report.not_compared


def test_parts_that_no_probe_has_seen_leave_the_verdict_open():
    need_any_radv()
    dump = captured(drawing(), "navi21")
    report = pm4.check(drawing(), replace(dump, facts=msgspec.structs.replace(dump.facts, parts={})))
    assert report.verdict is pm4.Verdict.INCONCLUSIVE and Unverified.CODE in report.not_compared


@pytest.mark.parametrize("change", [{"divisor": 5}, {"divisor": 0}, {"alpha_to_one": True}], ids=str)
def test_the_parts_for_another_state_fail(change):
    need_any_radv()
    (finding, *_) = errors(pm4.check(drawing(), captured(drawing(**change), "navi21")).findings)
    assert finding.command.cmd == "vkCmdDraw"


@pytest.mark.parametrize("field", ["height", "base_level", "base_array"])
def test_a_copy_from_another_part_of_a_compressed_image_fails(field):
    need_any_radv()
    image = {"format": "BC7_UNORM_BLOCK", "extent": {"width": 100, "height": 60}, "mipLevels": 3, "arrayLayers": 2}
    region = {"imageSubresource": {"mipLevel": 2, "baseArrayLayer": 1}, "imageExtent": {"width": 25, "height": 15}}
    copy = call("CopyImageToBuffer", srcImage="blocks", dstBuffer="bytes", regions=[region])
    trace = document(buffers={"bytes": {"size": 4096}}, images={"blocks": image}, commands=[copy])
    assert {found.result for found in outcomes(trace, "navi21", None, f"image descriptor's {field}")} == {CAUGHT}


def test_a_copy_from_another_slice_of_a_volume_fails():
    need_any_radv()
    image = {"format": "R8_UNORM", "imageType": "3D", "extent": {"width": 16, "height": 16, "depth": 4}}
    region = {"imageOffset": {"z": 2}, "imageExtent": {"width": 16, "height": 16}}
    copy = call("CopyImageToBuffer", srcImage="volume", dstBuffer="bytes", regions=[region])
    trace = document(buffers={"bytes": {"size": 4096}}, images={"volume": image}, commands=[copy])
    assert {found.result for found in outcomes(trace, "navi21", None, "image descriptor's base_array")} == {CAUGHT}


def test_a_blit_sees_the_pixels_of_a_compressed_image_and_a_copy_its_blocks():
    need_any_radv()
    size = {"width": 64, "height": 64}
    images = {"blocks": {"format": "BC7_UNORM_BLOCK", "extent": size}, "pixels": {"format": "R8_UNORM", "extent": size}}
    corners = [{}, {"x": 64, "y": 64, "z": 1}]
    commands = [
        call("CopyImageToBuffer", srcImage="blocks", dstBuffer="bytes", regions=[{"imageExtent": size}]),
        call(
            "BlitImage", srcImage="blocks", dstImage="pixels", regions=[{"srcOffsets": corners, "dstOffsets": corners}]
        ),
    ]
    trace = document(buffers={"bytes": {"size": 4096}}, images=images, commands=commands)
    assert pm4.check(trace, captured(trace, "navi21"), exact=True).passed


def blitting(format, aspect, filter):
    image = {"format": format, "extent": {"width": 4, "height": 4}}
    corners, layer = [{}, {"x": 4, "y": 4, "z": 1}], {"aspectMask": aspect}
    region = {"srcOffsets": corners, "dstOffsets": corners, "srcSubresource": layer, "dstSubresource": layer}
    blit = call("BlitImage", srcImage="a", dstImage="b", filter=filter, regions=[region])
    return document(images={"a": image, "b": image}, commands=[blit])


def test_diff_finds_the_sampler_of_a_blit_and_not_what_lies_before_it(tmp_path):
    need_any_radv()
    for name in "ab":
        pm4.capture_trace(blitting("D32_SFLOAT_S8_UINT", "STENCIL", "NEAREST"), tmp_path / name, "navi21")
    assert pm4.diff(tmp_path / "a", tmp_path / "b").is_same
    dumps = [captured(blitting("R8_UNORM", "COLOR", filter), "navi31") for filter in ("LINEAR", "NEAREST")]
    assert pm4.diff(*dumps).verdict is pm4.Verdict.FAIL
