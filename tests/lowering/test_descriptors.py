"""Descriptor words are in no stream, so the driver is asked for them, through VK_EXT_descriptor_buffer."""

import json
import subprocess
import sys

import pytest

from pm4.capture import environment
from pm4.hardware.gpus import find_gpu
from pm4.lowering.state.descriptors import buffer_descriptor
from tests.helpers import ROOT, need_radv

ADDRESS, SIZE = 0xFFFF_8001_2345_6700, 1002
ASK = f"""
from pm4.capture import device
from pm4.capture.vulkan_ffi import Struct, ffi, vulkan

device._EXTENSIONS["VK_EXT_descriptor_buffer"] = "DescriptorBufferFeaturesEXT"
radv, words = device.VulkanDevice(), ffi.new("uint32_t[4]")
data = Struct("DescriptorDataEXT", pStorageBuffer=Struct("DescriptorAddressInfoEXT", address={ADDRESS}, range={SIZE}))
info = Struct("DescriptorGetInfoEXT", type=vulkan.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, data=data)
radv.api.call("GetDescriptorEXT", radv.handle, info, 16, words)
print(list(words))
"""


@pytest.mark.parametrize("name", ["pitcairn", "polaris10", "vega10", "navi10", "navi21", "navi31", "gfx12"])
def test_a_buffers_descriptor_is_radvs(name):
    need_radv()
    gpu = find_gpu(name)
    variables = environment.recording_to("", gpu.chip) | environment.only_radv()
    result = subprocess.run([sys.executable, "-c", ASK], env=variables, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert buffer_descriptor(gpu, ADDRESS, SIZE) == json.loads(result.stdout)
