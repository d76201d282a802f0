"""Transfers on RADV's SDMA queue. usage: sdma_app.py SEED; prints what it recorded as JSON."""

import json
import random
import struct
import sys

import vulkan as vk
from vulkan import ffi

rng, keep = random.Random(int(sys.argv[1])), []


def hold(x):
    keep.append(x)
    return x


instance = vk.vkCreateInstance(
    vk.VkInstanceCreateInfo(pApplicationInfo=hold(vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0)))), None
)
gpu = vk.vkEnumeratePhysicalDevices(instance)[0]
family = [f.queueFlags & 7 for f in vk.vkGetPhysicalDeviceQueueFamilyProperties(gpu)].index(4)
features = hold(vk.VkPhysicalDeviceVulkan12Features(bufferDeviceAddress=1))
device = vk.vkCreateDevice(
    gpu,
    vk.VkDeviceCreateInfo(
        pNext=features,
        pQueueCreateInfos=[hold(vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0]))],
    ),
    None,
)


def memory(size):
    return vk.vkAllocateMemory(
        device,
        vk.VkMemoryAllocateInfo(
            pNext=hold(vk.VkMemoryAllocateFlagsInfo(flags=2)), allocationSize=size, memoryTypeIndex=0
        ),
        None,
    )


def buffer():
    made = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=1 << 22, usage=0x20003), None)
    vk.vkBindBufferMemory(device, made, memory(1 << 22), 0)
    address = ffi.cast("PFN_vkGetBufferDeviceAddress", vk.lib.vkGetDeviceProcAddr(device, b"vkGetBufferDeviceAddress"))
    return made, address(device, ffi.addressof(hold(vk.VkBufferDeviceAddressInfo(buffer=made))))


def image(tiling):
    made = vk.vkCreateImage(
        device,
        vk.VkImageCreateInfo(
            imageType=1,
            format=37,
            extent=vk.VkExtent3D(256, 256, 1),
            mipLevels=1,
            arrayLayers=1,
            samples=1,
            tiling=tiling,
            usage=3,
        ),
        None,
    )
    vk.vkBindImageMemory(device, made, memory(1 << 20), 0)
    return made


(a, at_a), (b, at_b), tiled, other, linear = buffer(), buffer(), image(0), image(0), image(1)
pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(queueFamilyIndex=family), None)
cb = vk.vkAllocateCommandBuffers(device, vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1))[0]
queries = vk.vkCreateQueryPool(device, vk.VkQueryPoolCreateInfo(queryType=2, queryCount=2), None)
vk.vkBeginCommandBuffer(cb, vk.VkCommandBufferBeginInfo())
said = {"copies": [], "fills": []}
for _ in range(3):
    source, target, size = (4 * rng.randrange(1, 9000) for _ in range(3))
    vk.vkCmdCopyBuffer(cb, a, b, 1, [hold(vk.VkBufferCopy(source, target, size))])
    said["copies"].append([hex(at_a + source), hex(at_b + target), size])
    target, size, value = 4 * rng.randrange(9000), 4 * rng.randrange(1, 9000), rng.getrandbits(32)
    vk.vkCmdFillBuffer(cb, b, target, size, value)
    said["fills"].append([hex(at_b + target), size, value])
vk.vkCmdUpdateBuffer(cb, a, 64, 12, ffi.from_buffer(hold(struct.pack("<3I", 1, 2, 3))))
layers, corner = hold(vk.VkImageSubresourceLayers(1, 0, 0, 1)), vk.VkOffset3D(0, 0, 0)
extent = vk.VkExtent3D(16 * rng.randrange(1, 16), 16 * rng.randrange(1, 16), 1)
region = hold(vk.VkBufferImageCopy(0, 0, 0, layers, corner, extent))
for each in (tiled, linear):
    vk.vkCmdCopyBufferToImage(cb, a, each, 1, 1, [region])
    vk.vkCmdCopyImageToBuffer(cb, each, 1, b, 1, [region])
vk.vkCmdCopyImage(cb, tiled, 1, other, 1, 1, [hold(vk.VkImageCopy(layers, corner, layers, corner, extent))])
vk.vkCmdWriteTimestamp(cb, 0x2000, queries, 0)
vk.vkEndCommandBuffer(cb)
queue = vk.vkGetDeviceQueue(device, family, 0)
vk.vkQueueSubmit(queue, 1, [hold(vk.VkSubmitInfo(pCommandBuffers=[cb]))], None)
vk.vkQueueWaitIdle(queue)
print(json.dumps(said | {"image_extent": [extent.width, extent.height]}))
