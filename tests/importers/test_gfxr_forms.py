"""Files in the forms that GFXReconstruct's encoders write, made by hand."""

import pytest

import pm4
from tests.helpers import shared


def load(name):
    return pm4.load_trace(shared(f"cases-1.1/producers/import/{name}.gfxr"))


def commands(trace, cmd):
    return [command for buffer in trace.command_buffers.values() for command in buffer.commands if command.cmd == cmd]


@pytest.mark.parametrize("name", ["push_template1", "push_template2"])
def test_a_push_by_template(name):
    (push,) = commands(load(name), "vkCmdPushDescriptorSet")
    (descriptor,) = push.descriptor_writes[0].descriptors
    assert (descriptor.buffer, descriptor.offset, descriptor.range) == ("buffer20", 256, 768)


@pytest.mark.parametrize("name", ["link_flags1", "link_flags2"])
def test_either_form_of_flags_asks_to_optimise_when_linking(name):
    assert [pipeline.libraries for pipeline in load(name).pipelines.values()] == [[]]


def test_the_recorders_own_submits_are_left_out():
    assert len(load("trimmed_queries").submits) == 1


def test_layer_settings_do_not_hide_the_programs_names():
    device = load("layer_settings").device
    assert (device.application_name, device.engine_name) == ("demo", "DXVK")


def test_a_clear_colours_bits_stay_as_they_are():
    assert "4286578943" in load("clear_uint").to_json()  # 0xff8000ff, a signalling NaN.


def test_a_recorder_that_is_too_old_is_told():
    (note,) = pm4.load_trace(shared("cases-1.1/programs/own_m6.navi31.gfxr")).notes
    assert "VK_KHR_maintenance6" in note
