"""A Vulkan device that is like the one of a trace's program, and has all that a replay of the trace needs."""

import re
from functools import cache, cached_property
from typing import Any

from pm4.capture.vulkan_ffi import Api, Output, Struct
from pm4.hardware.generations import Queue
from pm4.support.errors import DriverError, suggestion
from pm4.trace.model import Trace
from pm4.trace.objects.device import DeviceSettings
from pm4.trace.state.draw_state import dynamic_keys
from pm4.vk.registry import MESH_STAGES, RAY_STAGES, TABLES, members_of, spellings, struct_named

_API_1_3, _API_1_4 = 1 << 22 | 3 << 12, 1 << 22 | 4 << 12
_GRAPHICS, _COMPUTE, _TRANSFER = 1, 2, 4
DEVICE_LOCAL, HOST_VISIBLE_AND_COHERENT = 1, 6
_EXTENSIONS = {
    "VK_KHR_push_descriptor",
    "VK_EXT_conditional_rendering",
    "VK_KHR_pipeline_executable_properties",
    "VK_KHR_workgroup_memory_explicit_layout",
    "VK_KHR_cooperative_matrix",
    "VK_EXT_shader_atomic_float",
    "VK_EXT_robustness2",
    "VK_EXT_descriptor_buffer",
    "VK_AMD_buffer_marker",
}
_FOR_GRAPHICS = {
    "VK_EXT_multi_draw",
    "VK_EXT_transform_feedback",
    "VK_EXT_primitives_generated_query",
    "VK_EXT_extended_dynamic_state2",
    "VK_EXT_extended_dynamic_state3",
    "VK_EXT_vertex_attribute_divisor",
    "VK_EXT_color_write_enable",
    "VK_EXT_line_rasterization",
    "VK_EXT_provoking_vertex",
    "VK_EXT_depth_clip_enable",
    "VK_EXT_depth_clip_control",
    "VK_KHR_fragment_shading_rate",
    "VK_EXT_mutable_descriptor_type",
    "VK_KHR_pipeline_library",
    "VK_EXT_graphics_pipeline_library",
    "VK_EXT_index_type_uint8",
    "VK_EXT_conservative_rasterization",
    "VK_EXT_discard_rectangles",
    "VK_EXT_sample_locations",
    "VK_KHR_dynamic_rendering_local_read",
    "VK_EXT_attachment_feedback_loop_layout",
    "VK_EXT_attachment_feedback_loop_dynamic_state",
}
# These change the packets, so a device has them only if the trace says so.
_ON_REQUEST = (
    "VK_EXT_depth_range_unrestricted",
    "primitivesGeneratedQuery",
    "attachmentFragmentShadingRate",
    "meshShaderQueries",
)
_FOR_RAYS = {
    f"VK_KHR_{name}"
    for name in (
        "acceleration_structure",
        "deferred_host_operations",
        "pipeline_library",
        "ray_query",
        "ray_tracing_pipeline",
        "ray_tracing_maintenance1",
    )
}
_FOR_REPLAY = ("bufferDeviceAddress", "pipelineExecutableInfo")


def _is_wanted(feature: str, trace: Trace) -> bool:
    """A recorded program's device has what it had. Any other has all that does not change the packets."""
    feature = feature.partition("With")[0] if feature.startswith(_ON_REQUEST) else feature
    return feature in _FOR_REPLAY or trace.enables(feature) or not (trace.device or feature in _ON_REQUEST)


def _extensions_for(trace: Trace) -> set[str]:
    wanted = _EXTENSIONS | set(filter(trace.enables, _ON_REQUEST))
    if trace.device:  # Those of the window system need more of the instance than a replay has.
        wanted |= {name for name in trace.device.extensions if not re.search("swapchain|present|display|hdr", name)}
    if trace.has_graphics_objects:
        wanted |= _FOR_GRAPHICS
    stages = [stage for pipeline in trace.pipelines.values() for stage in pipeline.shader_stages]
    if any(stage.stage & MESH_STAGES for stage in stages):
        wanted.add("VK_EXT_mesh_shader")
    if trace.acceleration_structures or any(stage.stage & RAY_STAGES for stage in stages):
        wanted |= _FOR_RAYS
    if trace.indirect_commands_layouts:
        wanted |= {"VK_EXT_device_generated_commands", "VK_KHR_maintenance5"}
    if trace.shader_objects:
        wanted.add("VK_EXT_shader_object")
    # This one makes RADV compile hundreds of prologs at once, which a capture would then hold.
    if any("vertex_input" in dynamic_keys(pipeline) for pipeline in trace.pipelines.values()):
        wanted.add("VK_EXT_vertex_input_dynamic_state")
    return wanted


class FoundDevice:
    """A physical device. `wanted` is part of its name; without it the first is taken."""

    def __init__(self, wanted: str | None, program: DeviceSettings | None) -> None:
        self.api = Api()
        offered = {row["extensionName"] for row in self.api.listed("EnumerateInstanceExtensionProperties", None)}
        self._instance_extensions = sorted(offered & {"VK_EXT_debug_utils"})
        self.physical = self._choose(self._physical_devices(program or DeviceSettings(application_name="pm4")), wanted)

    def _physical_devices(self, program: DeviceSettings) -> list[int]:
        application = Struct(
            "ApplicationInfo",
            pApplicationName=program.application_name,
            pEngineName=program.engine_name,
            engineVersion=program.engine_version,
            apiVersion=_API_1_4,
        )
        extensions = self._instance_extensions
        info = Struct(
            "InstanceCreateInfo",
            pApplicationInfo=application,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=extensions,
        )
        try:
            self.api.instance = self.api.make("CreateInstance", info, None)
            return self.api.listed("EnumeratePhysicalDevices", self.api.instance)
        except DriverError:
            return []

    def _choose(self, devices: list[int], wanted: str | None) -> int:
        names = []
        for device in devices:
            driver = Output("PhysicalDeviceDriverProperties")
            properties = Output("PhysicalDeviceProperties2", pNext=driver)
            self.api.call("GetPhysicalDeviceProperties2", device, properties)
            self.name: str = properties["properties"]["deviceName"]
            self.driver = f"{driver['driverName']}, {driver['driverInfo']}"
            self._version = properties["properties"]["apiVersion"]
            names.append(self.name)
            if self._version >= _API_1_3 and (wanted or "").lower() in self.name.lower():
                return device
        if wanted and names:
            raise DriverError(f"there is no Vulkan 1.3 device named {wanted!r}{suggestion(wanted, names)}")
        raise DriverError(
            "there is no Vulkan 1.3 device; mesa-vulkan-drivers has RADV, and lavapipe, which needs no GPU"
        )


class VulkanDevice(FoundDevice):
    """A logical device for one trace."""

    def __init__(self, wanted: str | None, trace: Trace) -> None:
        super().__init__(wanted, trace.device)
        api = self.api
        self.spelling = cache(self._spelling)
        self._memory = Output("PhysicalDeviceMemoryProperties")
        api.call("GetPhysicalDeviceMemoryProperties", self.physical, self._memory)
        self.families = self._families()
        offered = {
            row["extensionName"] for row in api.listed("EnumerateDeviceExtensionProperties", self.physical, None)
        }
        self.extensions = _extensions_for(trace) & offered
        self.handle = self._create(trace)
        self.queues = {
            queue: api.make("GetDeviceQueue", self.handle, family, 0) for queue, family in self.families.items()
        }

    def _families(self) -> dict[Queue, int]:
        flags = [row["queueFlags"] for row in self.api.listed("GetPhysicalDeviceQueueFamilyProperties", self.physical)]
        able = [i for i, own in enumerate(flags) if own & _COMPUTE]
        transfer = [i for i, own in enumerate(flags) if own & (_GRAPHICS | _COMPUTE | _TRANSFER) == _TRANSFER]
        return dict.fromkeys([Queue.SDMA] if transfer else [], max(transfer, default=0)) | {
            Queue.GRAPHICS: next((i for i in able if flags[i] & _GRAPHICS), able[0]),
            Queue.COMPUTE: next((i for i in able if not flags[i] & _GRAPHICS), able[0]),
        }

    def _features(self, trace: Trace) -> Output:
        """The chain of structs that switches on each feature that is wanted and that the device has."""
        core = [f"VkPhysicalDeviceVulkan1{minor}Features" for minor in (1, 2, 3)]
        own = {struct_named(name) for extension in self.extensions for name in TABLES["extensions"].get(extension, ())}
        in_core = {member.name for name in core for member in members_of(name)}
        # A struct that has become part of those of the core may not stand beside them.
        names = [*core, *(name for name in sorted(own) if not in_core >= {member.name for member in members_of(name)})]
        if self._version >= _API_1_4 and trace.device:
            names.append("VkPhysicalDeviceVulkan14Features")
        chain: list[Output] = []
        for name in (*names, "VkPhysicalDeviceFeatures2"):
            chain.append(Output(name, pNext=chain[-1] if chain else None))
        self.api.call("GetPhysicalDeviceFeatures2", self.physical, chain[-1])
        for features in (*chain[:-1], chain[-1]["features"]):
            for member in members_of(features.name):
                if member.name not in ("sType", "pNext") and not _is_wanted(member.name, trace):
                    features[member.name] = 0
        return chain[-1]

    def _create(self, trace: Trace) -> int:
        queues = [
            Struct("DeviceQueueCreateInfo", queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0])
            for family in set(self.families.values())
        ]
        info = Struct(
            "DeviceCreateInfo",
            pNext=self._features(trace),
            queueCreateInfoCount=len(queues),
            pQueueCreateInfos=queues,
            enabledExtensionCount=len(self.extensions),
            ppEnabledExtensionNames=sorted(self.extensions),
        )
        return self.api.make("CreateDevice", self.physical, info, None)

    def create(self, kind: str, **fields: Any) -> int:
        return self.api.make(f"Create{kind}", self.handle, Struct(f"{kind}CreateInfo", **fields), None)

    def _spelling(self, call: str) -> str:
        """The name under which this device has a call."""
        versions = [f"1.{minor}" for minor in range((min(self._version, _API_1_4) >> 12 & 0x3FF) + 1)]
        providers = {name: TABLES["commands"][name] for name in spellings(call)}
        for name, provider in providers.items():
            is_dynamic_state = provider == "VK_EXT_shader_object" and name.startswith(
                "vkCmdSet"
            )  # Two extensions have these.
            if is_dynamic_state or provider in (*versions, *self.extensions, *self._instance_extensions):
                return name
        raise DriverError(f"the trace needs {list(providers.values())[-1]} for {call}, which {self.name} lacks")

    def require(self, extension: str) -> None:
        if extension not in self.extensions:
            raise DriverError(f"the trace needs {extension}, which {self.name} lacks")

    @cached_property
    def _memory_flags(self) -> list[int]:
        return [kind["propertyFlags"] for kind in self._memory["memoryTypes"][: self._memory["memoryTypeCount"]]]

    def memory_type(self, allowed: int, needed: int, avoided: int) -> int:
        """The first type among the `allowed` that has the `needed` properties, and if it can be, not the `avoided`."""
        flags = {i: own for i, own in enumerate(self._memory_flags) if allowed >> i & 1}
        fitting = [i for i, own in flags.items() if own & needed == needed]
        if not fitting:
            raise DriverError(f"{self.name} has no memory of the kind that the trace needs")
        return min(fitting, key=lambda i: bool(flags[i] & avoided))
