"""A trace's buffers, layouts, pipelines and sets, made on a Vulkan device."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from pm4.capture.device import DEVICE_LOCAL, HOST_VISIBLE_AND_COHERENT, VulkanDevice
from pm4.capture.marshal import Marshal
from pm4.capture.pipelines import PipelineMaker
from pm4.capture.valid_forms import descriptor_writes, pushed_layouts
from pm4.capture.vulkan_ffi import Output, Struct, mapped
from pm4.radv.facts import Extent
from pm4.support import dwords
from pm4.support.errors import DriverError
from pm4.trace.model import Trace
from pm4.trace.objects.images import GENERAL_LAYOUT, Image, ImageTiling, ImageUsage, ImageView
from pm4.trace.record import (
    BUFFER_VIEWS,
    BUFFERS,
    COMMAND_LAYOUTS,
    DESCRIPTOR_SETS,
    EVENTS,
    FRAMEBUFFERS,
    IMAGE_VIEWS,
    IMAGES,
    PIPELINE_LAYOUTS,
    PIPELINES,
    QUERY_POOLS,
    RENDER_PASSES,
    SAMPLERS,
    SET_LAYOUTS,
    SHADER_OBJECTS,
    STRUCTURES,
    Record,
    Section,
)
from pm4.trace.scalars import AddressPart, DescriptorType, DwordValue
from pm4.vk.registry import SHADER_STAGE, WHOLE_SIZE, names_of

_usage = names_of("VkBufferUsageFlagBits")
_USAGE = _usage(
    "TRANSFER_SRC TRANSFER_DST UNIFORM_TEXEL_BUFFER STORAGE_TEXEL_BUFFER UNIFORM_BUFFER STORAGE_BUFFER INDEX_BUFFER"
    " VERTEX_BUFFER INDIRECT_BUFFER SHADER_DEVICE_ADDRESS"
)
_USAGE_BY_EXTENSION = {
    "VK_EXT_conditional_rendering": _usage("CONDITIONAL_RENDERING"),
    "VK_KHR_acceleration_structure": _usage(
        "ACCELERATION_STRUCTURE_STORAGE ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY"
    ),
    "VK_KHR_ray_tracing_pipeline": _usage("SHADER_BINDING_TABLE"),
    "VK_EXT_transform_feedback": _usage("TRANSFORM_FEEDBACK_BUFFER TRANSFORM_FEEDBACK_COUNTER_BUFFER"),
}
_WITH_DEVICE_ADDRESS = names_of("VkMemoryAllocateFlagBits")("DEVICE_ADDRESS")
_PUSH_DESCRIPTORS = names_of("VkDescriptorSetLayoutCreateFlagBits")("PUSH_DESCRIPTOR")
_format_feature = names_of("VkFormatFeatureFlagBits")
_FEATURE_OF_USAGE = {
    "SAMPLED": "SAMPLED_IMAGE",
    "STORAGE": "STORAGE_IMAGE",
    **{usage: usage for usage in ("TRANSFER_SRC", "TRANSFER_DST", "COLOR_ATTACHMENT", "DEPTH_STENCIL_ATTACHMENT")},
}
_IMAGELESS = names_of("VkFramebufferCreateFlagBits")("IMAGELESS")
_IMAGE_DESCRIPTORS = (("SAMPLED_IMAGE", "SAMPLED INPUT_ATTACHMENT"), ("STORAGE_IMAGE", "STORAGE"))


class DeviceObjects:
    """Handles by name. Buffers hold their data. With `reads_back`, all are in memory that the host can read."""

    def __init__(self, device: VulkanDevice, trace: Trace, reads_back: bool) -> None:
        self.device, self.trace = device, trace
        self._api = device.api
        self.buffers: dict[str, Any] = {}
        self.addresses: dict[str, int] = {}
        self.contents: dict[str, Any] = {}
        self._make_buffers(reads_back)
        self.pushed_layouts = pushed_layouts(trace)
        self._memories: dict[Any, tuple[Any, int]] = {}
        makers: dict[Section, Callable[[str], Any]] = {
            BUFFERS: self.buffers.__getitem__,
            BUFFER_VIEWS: lambda name: self._create("BufferView", trace.buffer_views[name]),
            IMAGES: self._image,
            IMAGE_VIEWS: lambda name: self.view(trace.image_views[name]),
            SAMPLERS: lambda name: self._create("Sampler", trace.samplers[name]),
            SET_LAYOUTS: self._set_layout,
            PIPELINE_LAYOUTS: self._layout,
            PIPELINES: lambda name: self._pipelines.pipeline(name),
            SHADER_OBJECTS: lambda name: self._pipelines.shader_object(name),
            DESCRIPTOR_SETS: self._descriptor_set,
            EVENTS: lambda name: device.create("Event"),
            QUERY_POOLS: lambda name: self._create("QueryPool", trace.query_pools[name]),
            RENDER_PASSES: lambda name: self._api.make(
                "CreateRenderPass2",
                device.handle,
                self._marshal.struct("VkRenderPassCreateInfo2", trace.render_passes[name]),
                None,
            ),
            FRAMEBUFFERS: self._framebuffer,
            STRUCTURES: lambda name: self._create_by_extension(
                "AccelerationStructure", "KHR", trace.acceleration_structures[name]
            ),
            COMMAND_LAYOUTS: lambda name: self._create_by_extension(
                "IndirectCommandsLayout", "EXT", trace.indirect_commands_layouts[name]
            ),
        }
        self.handle = cache(lambda section, name: makers[section](name))  # Each is made when it is first needed.
        self._marshal = Marshal(self.handle, self.packed)
        self._pipelines: PipelineMaker = PipelineMaker(device, trace, self._marshal, self._layout_members)
        for name, image in trace.images.items():  # The driver varies their layouts by their order.
            if image.format != "UNDEFINED":
                self.handle(IMAGES, name)

    def _create(self, kind: str, record: Record, **more: Any) -> Any:
        return self.device.create(kind, **self._marshal.members(f"Vk{kind}CreateInfo", record) | more)

    def _create_by_extension(self, kind: str, ending: str, record: Record) -> Any:
        call = self.device.spelling(f"vkCreate{kind}").removeprefix("vk")
        return self._api.make(
            call, self.device.handle, self._marshal.struct(f"Vk{kind}CreateInfo{ending}", record), None
        )

    def view(self, described: ImageView) -> Any:
        return self._create("ImageView", described)

    def _image(self, name: str) -> Any:
        image = self.trace.images[name]
        usage = image.usage or self._all_usages(image)
        more = (
            {"tiling": ImageTiling("LINEAR").number} if image.swapchain else {}
        )  # As the software window system has it.
        info = self._marshal.struct("VkImageCreateInfo", image, usage=usage, **more)
        return self._with_memory("Image", self._api.make("CreateImage", self.device.handle, info, None))

    def image_extent(self, name: str) -> Extent:
        """Its address and its size. Only a buffer in the same memory can be asked for the address."""
        memory, size = self._memories[self.handle(IMAGES, name)]
        buffer = self.device.create("Buffer", size=size, usage=_USAGE)
        self._api.call("BindBufferMemory", self.device.handle, buffer, memory, 0)
        return self._api.call(
            "GetBufferDeviceAddress", self.device.handle, Struct("BufferDeviceAddressInfo", buffer=buffer)
        ), size

    def descriptors(self, view: str) -> dict[bool, int]:
        """An image view's descriptors as numbers, by whether they are for storage."""
        described, found = self.trace.image_views[view], {}
        image = self.trace.images[described.image]
        for is_storage, (kind, usages) in enumerate(_IMAGE_DESCRIPTORS):
            if (described.usage or image.usage or self._all_usages(image)) & ImageUsage.of(usages):
                given = Struct(
                    "DescriptorImageInfo", imageView=self.handle(IMAGE_VIEWS, view), imageLayout=GENERAL_LAYOUT.number
                )
                data = Struct("DescriptorDataEXT", **{"pStorageImage" if is_storage else "pSampledImage": given})
                words = bytearray(128)
                info = Struct("DescriptorGetInfoEXT", type=DescriptorType(kind).number, data=data)
                self._api.call("GetDescriptorEXT", self.device.handle, info, len(words), words)
                found[bool(is_storage)] = int.from_bytes(words[:32], "little")
        return found

    def statistics(self, name: str) -> dict[str, int]:
        """What the compiler reports of a compute pipeline."""
        device, pipeline = self.device.handle, self.handle(PIPELINES, name)
        executables = self._api.listed(
            "GetPipelineExecutablePropertiesKHR", device, Struct("PipelineInfoKHR", pipeline=pipeline)
        )
        listed = self._api.listed(
            "GetPipelineExecutableStatisticsKHR", device, Struct("PipelineExecutableInfoKHR", pipeline=pipeline)
        )
        return {row["name"]: row["value"]["u64"] for row in listed} | {"Subgroup size": executables[0]["subgroupSize"]}

    def _all_usages(self, image: Image) -> int:
        properties = Output("FormatProperties")
        self._api.call("GetPhysicalDeviceFormatProperties", self.device.physical, image.format.number, properties)
        features = (
            properties["linearTilingFeatures"] if image.tiling == "LINEAR" else properties["optimalTilingFeatures"]
        )
        if not features:
            raise DriverError(f"{self.device.name} has no images of the format {image.format}")
        allowed = (usage for usage, feature in _FEATURE_OF_USAGE.items() if features & _format_feature(feature))
        return ImageUsage.of(" ".join(usage for usage in allowed if usage != "STORAGE" or image.samples == 1))

    def _framebuffer(self, name: str) -> Any:
        framebuffer = self.trace.framebuffers[name]
        count = len(self.trace.render_passes[framebuffer.render_pass].attachments)
        if framebuffer.attachments or not count:
            return self._create("Framebuffer", framebuffer)
        return self._create("Framebuffer", framebuffer, flags=_IMAGELESS, attachmentCount=count)

    def _with_memory(self, kind: str, handle: Any) -> Any:
        device, needs = self.device, Output("MemoryRequirements")
        self._api.call(f"Get{kind}MemoryRequirements", device.handle, handle, needs)
        memory_type = device.memory_type(needs["memoryTypeBits"], DEVICE_LOCAL, avoided=0)
        flags = Struct("MemoryAllocateFlagsInfo", flags=_WITH_DEVICE_ADDRESS)
        info = Struct("MemoryAllocateInfo", pNext=flags, allocationSize=needs["size"], memoryTypeIndex=memory_type)
        self._memories[handle] = self._api.make("AllocateMemory", device.handle, info, None), needs["size"]
        self._api.call(f"Bind{kind}Memory", device.handle, handle, self._memories[handle][0], 0)
        return handle

    def _make_buffers(self, reads_back: bool) -> None:
        device, api = self.device, self._api
        usage = _USAGE | sum(
            flags for extension, flags in _USAGE_BY_EXTENSION.items() if extension in device.extensions
        )
        sharing: dict[tuple[str, str], list[str]] = {}
        for name, buffer in self.trace.buffers.items():
            self.buffers[name] = device.create("Buffer", size=buffer.size, usage=usage)
            sharing.setdefault(("memory", buffer.allocation) if buffer.allocation else ("buffer", name), []).append(
                name
            )
        for names in sharing.values():
            size, allowed, needs = 0, -1, Output("MemoryRequirements")
            offsets = {name: self.trace.buffers[name].allocation_offset for name in names}
            for name, offset in offsets.items():
                api.call("GetBufferMemoryRequirements", device.handle, self.buffers[name], needs)
                size, allowed = max(size, offset + needs["size"]), allowed & needs["memoryTypeBits"]
            is_mapped = reads_back or any(len(self.trace.buffers[name].data) for name in names)
            if reads_back or self.trace.buffers[names[0]].memory == "host":
                kind = device.memory_type(allowed, HOST_VISIBLE_AND_COHERENT, avoided=DEVICE_LOCAL)
            elif is_mapped:
                kind = device.memory_type(allowed, DEVICE_LOCAL | HOST_VISIBLE_AND_COHERENT, avoided=0)
            else:
                kind = device.memory_type(allowed, DEVICE_LOCAL, avoided=0)
            flags = Struct("MemoryAllocateFlagsInfo", flags=_WITH_DEVICE_ADDRESS)
            memory = api.make(
                "AllocateMemory",
                device.handle,
                Struct("MemoryAllocateInfo", pNext=flags, allocationSize=size, memoryTypeIndex=kind),
                None,
            )
            view = mapped(api.make("MapMemory", device.handle, memory, 0, WHOLE_SIZE, 0), size) if is_mapped else None
            for name, offset in offsets.items():
                api.call("BindBufferMemory", device.handle, self.buffers[name], memory, offset)
                self.addresses[name] = api.call(
                    "GetBufferDeviceAddress",
                    device.handle,
                    Struct("BufferDeviceAddressInfo", buffer=self.buffers[name]),
                )
                if view is not None:
                    self.contents[name] = view[offset : offset + self.trace.buffers[name].size]
        for view in self.contents.values() if reads_back else ():  # RADV's new memory is clear, and others' may not be.
            view[:] = bytes(len(view))
        for name, view in self.contents.items():
            data = self.packed(self.trace.buffers[name].data)[: len(view)]
            view[: len(data)] = data

    def packed(self, values: Iterable[DwordValue]) -> bytes:
        return dwords.pack(
            [
                (self.addresses[value.buffer] + value.offset >> (32 if value.is_high else 0)) & dwords.DWORD_MASK
                if isinstance(value, AddressPart)
                else value or 0
                for value in values
            ]
        )

    def _set_layout(self, name: str | None) -> Any:
        given = self.trace.set_layouts.get(name or "", [])
        bindings = [self._marshal.struct("VkDescriptorSetLayoutBinding", binding) for binding in given]
        is_pushed = name in self.pushed_layouts
        if is_pushed:
            self.device.require("VK_KHR_push_descriptor")
        lists = [
            Struct(
                "MutableDescriptorTypeList",
                descriptorTypeCount=len(binding.descriptor_types),
                pDescriptorTypes=[kind.number for kind in binding.descriptor_types],
            )
            for binding in given
        ]
        mutable = Struct(
            "MutableDescriptorTypeCreateInfo",
            mutableDescriptorTypeListCount=len(lists),
            pMutableDescriptorTypeLists=lists,
        )
        return self.device.create(
            "DescriptorSetLayout",
            pNext=mutable if any(binding.descriptor_types for binding in given) else None,
            flags=(_PUSH_DESCRIPTORS if is_pushed else 0),
            bindingCount=len(bindings),
            pBindings=bindings,
        )

    def _layout_members(self, name: str) -> dict[str, Any]:
        layout = self.trace.pipeline_layouts[name]
        sets = [self.handle(SET_LAYOUTS, set_layout) for set_layout in layout.set_layouts]
        stages = SHADER_STAGE("ALL")
        ranges = (
            [Struct("PushConstantRange", stageFlags=stages, size=layout.push_constant_size)]
            if layout.push_constant_size
            else []
        )
        return {
            "setLayoutCount": len(sets),
            "pSetLayouts": sets,
            "pushConstantRangeCount": len(ranges),
            "pPushConstantRanges": ranges,
        }

    def _layout(self, name: str) -> Any:
        return self.device.create(
            "PipelineLayout", flags=self.trace.pipeline_layouts[name].flags, **self._layout_members(name)
        )

    def empty_set(self, layout: str | None) -> Any:
        counts: Counter[int] = Counter()
        bindings = self.trace.set_layouts.get(layout or "", [])
        for binding in bindings:
            counts[binding.descriptor_type.number] += binding.descriptor_count
        sizes = [
            Struct("DescriptorPoolSize", type=kind, descriptorCount=count) for kind, count in counts.items() if count
        ]
        inline = Struct("DescriptorPoolInlineUniformBlockCreateInfo", maxInlineUniformBlockBindings=len(bindings))
        pool = self.device.create("DescriptorPool", pNext=inline, maxSets=1, poolSizeCount=len(sizes), pPoolSizes=sizes)
        info = Struct(
            "DescriptorSetAllocateInfo",
            descriptorPool=pool,
            descriptorSetCount=1,
            pSetLayouts=[self.handle(SET_LAYOUTS, layout)],
        )
        return self._api.make("AllocateDescriptorSets", self.device.handle, info)

    def _descriptor_set(self, name: str) -> Any:
        described = self.trace.descriptor_sets[name]
        handle = self.empty_set(described.layout)
        ranges = [
            (binding, element, descriptor)
            for binding, given in described.bindings.items()
            for element, descriptor in enumerate(given)
        ]
        writes = [
            self._marshal.struct("VkWriteDescriptorSet", write, dstSet=handle)
            for write in descriptor_writes(self.trace.set_layouts.get(described.layout, []), ranges)
        ]
        self._api.call("UpdateDescriptorSets", self.device.handle, len(writes), writes, 0, None)
        return handle
