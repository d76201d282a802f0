"""Paths that random traces seldom take, against real RADV."""

import json

import pytest

import pm4
from tests.helpers import ROOT, commands_of, document, errors, example_document, need_radv
from tools.traces.calls import call
from tools.traces.graphics import right_draws

EVERY_COMMAND = ROOT / "tests" / "release_1_0" / "trace.json"


def lowered_as_radv_does(trace, gpu, folder):
    need_radv()
    pm4.capture_trace(trace, folder / "capture", gpu)
    for exact in (False, True):
        assert errors(pm4.check(trace, folder / "capture", gpu=gpu, exact=exact).findings) == []
    return list(pm4.lower(trace, gpu))


@pytest.mark.parametrize("gpu", ["pitcairn", "bonaire", "navi21"])
def test_every_command_on_a_compute_queue(gpu, tmp_path):
    trace = json.loads(EVERY_COMMAND.read_text())
    for command_buffer in trace["commandBuffers"].values():
        command_buffer["queue"] = "compute"
    assert any("invert the condition" in packet.origin.why for packet in lowered_as_radv_does(trace, gpu, tmp_path))


@pytest.mark.parametrize(("gpu", "name"), [("polaris10", "EVENT_WRITE_EOS"), ("navi31", "RELEASE_MEM")])
def test_events_after_one_kind_of_shader(gpu, name, tmp_path):
    events = [
        {"cmd": "vkCmdSetEvent", "event": "e", "stageMask": each} for each in ("FRAGMENT_SHADER", "COMPUTE_SHADER")
    ]
    trace = commands_of(*events)
    trace["commandBuffers"]["main"]["queue"] = "graphics"
    packets = lowered_as_radv_does(trace, gpu, tmp_path)
    assert [each.fields["event_type"] for each in packets if each.name == name] == ["PS_DONE", "CS_DONE"]


def test_lower_writes_a_capture_that_checks(cli, tmp_path):
    assert cli("lower", EVERY_COMMAND, "--capture", tmp_path / "capture").status == 0
    stream = pm4.decode(tmp_path / "capture")
    assert stream.dump.buffers[0].ring and pm4.check(EVERY_COMMAND, stream, exact=True).passed


@pytest.mark.parametrize("gpu", ["vega10", "gfx12"])
def test_a_secondary_leaves_known_what_it_does_not_set(gpu, tmp_path):
    need_radv()
    trace = right_draws()
    drawing, again = trace.pop("commands")[:-2], right_draws(bind={"pipeline": "other"})["commands"][1:]
    main = [*drawing, call("ExecuteCommands", commandBuffers=["inner"]), *again]
    inner = [call("FillBuffer", dstBuffer="pixels", size=4, data=0)]
    trace["commandBuffers"] = {"main": {"commands": main}, "inner": {"commands": inner}}
    lowered_as_radv_does(trace | {"submits": [{"commandBuffers": ["main"]}]}, gpu, tmp_path)


def test_the_coordinates_of_a_clear_are_not_taken_for_an_address():
    """Those of the second slice read as 1 << 32, where lowering puts the first thing that it places."""
    image = {"format": "R16G16_UNORM", "imageType": "3D", "extent": {"width": 16, "height": 16, "depth": 3}}
    clear = call("ClearColorImage", image="i", color={"float32": [0] * 4}, ranges=[{"aspectMask": "COLOR"}])
    commands = [call("FillBuffer", dstBuffer="b", size=4, data=0), clear]
    trace = document(buffers={"b": {"size": 4}}, images={"i": image}, submits=[{"commandBuffers": ["main"]}])
    trace["commandBuffers"] = {"main": {"queue": "compute", "commands": commands}}
    assert errors(pm4.check(trace, pm4.lower(trace, "bonaire").to_dump()).findings) == []


def test_a_batch_is_broken_between_two_of_the_drivers_shaders_with_the_same_code(tmp_path):
    images = {name: {"format": "R16G16_UNORM", "extent": {"width": 16, "height": 16}} for name in "ab"}
    rectangle = {"rect": {"extent": {"width": 8, "height": 8}}, "layerCount": 1}
    cleared = [{"aspectMask": "COLOR", "colorAttachment": slot, "clearValue": {}} for slot in (0, 1)]
    commands = [
        call("BeginRendering", colorAttachments=[{"imageView": name} for name in images]),
        call("ClearAttachments", attachments=cleared, rects=[rectangle]),
        call("EndRendering"),
    ]
    trace = document(images=images, imageViews={name: {"image": name} for name in images}, commands=commands)
    assert any("change of pixel shader" in each.origin.why for each in lowered_as_radv_does(trace, "raven2", tmp_path))


def test_a_clear_in_a_secondary_knows_the_attachments_that_it_inherits():
    clear = call(
        "ClearAttachments",
        attachments=[{"aspectMask": "COLOR", "clearValue": {}}],
        rects=[{"rect": {"extent": {"width": 8, "height": 8}}}],
    )
    trace = right_draws()
    commands = trace.pop("commands")
    start, end = (next(i for i, command in enumerate(commands) if name in command["cmd"]) for name in ("Begin", "End"))
    commands[start + 1 : end] = [call("ExecuteCommands", commandBuffers=["inner"])]
    trace["commandBuffers"] = {"main": {"commands": commands}, "inner": {"level": "secondary", "commands": [clear]}}
    commands_at_fault = [finding.command for finding in pm4.lower(trace, "navi21").findings]
    assert not any(command.command_buffer == "inner" for command in commands_at_fault)


@pytest.mark.parametrize("gpu", ["navi31", "gfx1201"])
def test_an_image_of_shading_rates_needs_no_facts(gpu):
    trace = example_document("triangle")
    size = {"width": 16, "height": 8}
    trace["images"]["rates"] = {"format": "R8_UINT", "extent": size, "usage": ["FRAGMENT_SHADING_RATE_ATTACHMENT"]}
    trace["imageViews"]["rates"] = {"image": "rates"}
    trace["commands"][1] |= {"imageView": "rates", "shadingRateAttachmentTexelSize": {"width": 8, "height": 8}}
    written = {register.name: register.value for packet in pm4.lower(trace, gpu) for register in packet.registers}
    assert written["PA_SC_VRS_RATE_SIZE_XY"] == 7 << 16 | 15
