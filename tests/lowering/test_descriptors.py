"""Descriptor words are in no stream, so the driver is asked for them, through VK_EXT_descriptor_buffer."""

import json
import os
import subprocess
import sys

import pytest

from pm4.capture.shim import shim_for
from pm4.hardware.gpus import find_gpu
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.descriptors.buffers import raw_buffer_row
from tests.helpers import ROOT, need_radv

ADDRESS, SIZE = 0xFFFF_8001_2345_6700, 1002
ASK = f"""
import struct
import pm4
from pm4.capture.device import VulkanDevice
from pm4.capture.vulkan_ffi import Struct
from pm4.vk.registry import names_of

radv, words = VulkanDevice(None, pm4.load_trace({{"format": "pm4-trace", "version": 1}})), bytearray(16)
data = Struct("DescriptorDataEXT", pStorageBuffer=Struct("DescriptorAddressInfoEXT", address={ADDRESS}, range={SIZE}))
info = Struct("DescriptorGetInfoEXT", type=names_of("VkDescriptorType")("STORAGE_BUFFER"), data=data)
radv.api.call("GetDescriptorEXT", radv.handle, info, 16, words)
print(list(struct.unpack("<4I", words)))
"""


@pytest.mark.parametrize("name", ["pitcairn", "polaris10", "vega10", "navi10", "navi21", "navi31", "gfx12"])
def test_a_buffers_descriptor_is_radvs(name):
    need_radv()
    gpu = find_gpu(name)
    variables = os.environ | shim_for(gpu).environment()
    result = subprocess.run([sys.executable, "-c", ASK], env=variables, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert list(raw_buffer_row(gpu, GpuAddress(ADDRESS, None), SIZE, "").words) == json.loads(result.stdout)
