"""A Vulkan device with everything switched on that a trace might need."""

from functools import cache
from typing import Any

from pm4.capture.vulkan_ffi import Api, Struct, ffi, new, text
from pm4.hardware.generations import Queue
from pm4.support.errors import DriverError, suggestion
from pm4.trace.model import Trace
from pm4.trace.objects.device import DeviceSettings
from pm4.vk.registry import TABLES, spellings

_API_1_3 = 1 << 22 | 3 << 12
_CORE_VERSIONS = ("1.0", "1.1", "1.2", "1.3")
_GRAPHICS, _COMPUTE = 1, 2
DEVICE_LOCAL, HOST_VISIBLE_AND_COHERENT = 1, 6
_CORE_FEATURES = ("Vulkan11Features", "Vulkan12Features", "Vulkan13Features")
_EXTENSIONS = {
    "VK_KHR_push_descriptor": None,
    "VK_EXT_conditional_rendering": "ConditionalRenderingFeaturesEXT",
    "VK_KHR_pipeline_executable_properties": "PipelineExecutablePropertiesFeaturesKHR",
    "VK_KHR_workgroup_memory_explicit_layout": "WorkgroupMemoryExplicitLayoutFeaturesKHR",
    "VK_KHR_cooperative_matrix": "CooperativeMatrixFeaturesKHR",
    "VK_EXT_shader_atomic_float": "ShaderAtomicFloatFeaturesEXT",
    "VK_EXT_robustness2": "Robustness2FeaturesEXT",
    "VK_EXT_descriptor_buffer": "DescriptorBufferFeaturesEXT",
}
_FOR_GRAPHICS = {
    "VK_EXT_multi_draw": "MultiDrawFeaturesEXT",
    "VK_EXT_transform_feedback": "TransformFeedbackFeaturesEXT",
    "VK_EXT_primitives_generated_query": "PrimitivesGeneratedQueryFeaturesEXT",
    "VK_EXT_extended_dynamic_state2": "ExtendedDynamicState2FeaturesEXT",
    "VK_EXT_extended_dynamic_state3": "ExtendedDynamicState3FeaturesEXT",
    "VK_EXT_vertex_input_dynamic_state": "VertexInputDynamicStateFeaturesEXT",
    "VK_EXT_vertex_attribute_divisor": "VertexAttributeDivisorFeaturesEXT",
    "VK_EXT_color_write_enable": "ColorWriteEnableFeaturesEXT",
    "VK_EXT_line_rasterization": "LineRasterizationFeaturesEXT",
    "VK_EXT_provoking_vertex": "ProvokingVertexFeaturesEXT",
    "VK_EXT_depth_clip_enable": "DepthClipEnableFeaturesEXT",
    "VK_EXT_depth_clip_control": "DepthClipControlFeaturesEXT",
    "VK_KHR_fragment_shading_rate": "FragmentShadingRateFeaturesKHR",
    "VK_EXT_mutable_descriptor_type": "MutableDescriptorTypeFeaturesEXT",
    "VK_EXT_shader_object": "ShaderObjectFeaturesEXT",
    "VK_KHR_pipeline_library": None,
    "VK_EXT_graphics_pipeline_library": "GraphicsPipelineLibraryFeaturesEXT",
    "VK_EXT_index_type_uint8": "IndexTypeUint8FeaturesEXT",
}


# These change the packets, so a device has them only if the trace says so.
_ON_REQUEST = ("VK_EXT_depth_range_unrestricted", "primitivesGeneratedQuery", "attachmentFragmentShadingRate")


def _is_wanted(feature: str, trace: Trace | None) -> bool:
    """A recorded program's device has what it had. Any other has all that does not change the packets."""
    if feature in ("bufferDeviceAddress", "pipelineExecutableInfo") or trace is None:
        return True
    feature = feature.partition("With")[0] if feature.startswith(_ON_REQUEST) else feature
    return trace.enables(feature) or not (trace.device or feature in _ON_REQUEST)


def _extensions_for(trace: Trace) -> set[str]:
    """Dynamic vertex input makes RADV compile hundreds of prologs at once, which a capture would then hold."""
    states = {
        each
        for pipeline in trace.pipelines.values()
        if pipeline.dynamic_state
        for each in pipeline.dynamic_state.dynamic_states
    }
    unused = set() if "VERTEX_INPUT" in states else {"VK_EXT_vertex_input_dynamic_state"}
    unused |= set() if trace.shader_objects else {"VK_EXT_shader_object"}
    asked = set(filter(trace.enables, _ON_REQUEST))
    return asked | {*_EXTENSIONS, *(_FOR_GRAPHICS if trace.has_graphics_objects else ())} - unused


class VulkanDevice:
    """`wanted` is part of the device's name; without it the first is taken."""

    def __init__(self, wanted: str | None = None, trace: Trace | None = None) -> None:
        self.api = api = Api()
        has_labels = any(
            text(each.extensionName) == "VK_EXT_debug_utils"
            for each in api.listed("EnumerateInstanceExtensionProperties", None)
        )
        extensions = ["VK_EXT_debug_utils"] * has_labels
        program = (trace and trace.device) or DeviceSettings(application_name="pm4")
        info = Struct(
            "InstanceCreateInfo",
            pApplicationInfo=Struct(
                "ApplicationInfo",
                pApplicationName=program.application_name,
                pEngineName=program.engine_name,
                engineVersion=program.engine_version,
                apiVersion=_API_1_3,
            ),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=extensions,
        )
        try:
            api.instance = api.make("CreateInstance", info, None)
            devices = list(api.listed("EnumeratePhysicalDevices", api.instance))
        except DriverError:
            devices = []
        self._instance_extensions = extensions
        self.spelling = cache(self._spelling)
        self.physical = self._choose(devices, wanted)
        self._memory_types = new("PhysicalDeviceMemoryProperties")
        api.call("GetPhysicalDeviceMemoryProperties", self.physical, self._memory_types)
        self.families = self._families()
        self.extensions = (_extensions_for(trace) if trace else _EXTENSIONS.keys()) & {
            text(each.extensionName) for each in api.listed("EnumerateDeviceExtensionProperties", self.physical, None)
        }
        self.handle = self._create(trace)
        self.queues = {
            queue: api.make("GetDeviceQueue", self.handle, family, 0) for queue, family in self.families.items()
        }

    def _choose(self, devices: list[Any], wanted: str | None) -> Any:
        names = []
        for device in devices:
            driver = new("PhysicalDeviceDriverProperties")
            properties = new("PhysicalDeviceProperties2", pNext=driver)
            self.api.call("GetPhysicalDeviceProperties2", device, properties)
            self.name, self.driver = (
                text(properties.properties.deviceName),
                f"{text(driver.driverName)}, {text(driver.driverInfo)}",
            )
            names.append(self.name)
            if properties.properties.apiVersion >= _API_1_3 and (wanted or "").lower() in self.name.lower():
                return device
        if wanted and names:
            raise DriverError(f"there is no Vulkan 1.3 device named {wanted!r}{suggestion(wanted, names)}")
        raise DriverError(
            "there is no Vulkan 1.3 device; mesa-vulkan-drivers has RADV, and lavapipe, which needs no GPU"
        )

    def _families(self) -> dict[Queue, int]:
        flags = [each.queueFlags for each in self.api.listed("GetPhysicalDeviceQueueFamilyProperties", self.physical)]
        able = [i for i, each in enumerate(flags) if each & _COMPUTE]
        return {
            Queue.GRAPHICS: next((i for i in able if flags[i] & _GRAPHICS), able[0]),
            Queue.COMPUTE: next((i for i in able if not flags[i] & _GRAPHICS), able[0]),
        }

    def _create(self, trace: Trace | None) -> Any:
        chain = [ffi.NULL]
        for name in [
            *_CORE_FEATURES,
            *filter(None, map((_EXTENSIONS | _FOR_GRAPHICS).get, self.extensions)),
            "Features2",
        ]:
            chain.append(new(f"PhysicalDevice{name}", pNext=chain[-1]))
        self.api.call("GetPhysicalDeviceFeatures2", self.physical, chain[-1])
        for features in (*(each[0] for each in chain[1:-1]), chain[-1].features):
            for name in dir(features):
                if name not in ("sType", "pNext") and not _is_wanted(name, trace):
                    setattr(features, name, 0)
        queues = [
            Struct("DeviceQueueCreateInfo", queueFamilyIndex=family, queueCount=1, pQueuePriorities=[1.0])
            for family in set(self.families.values())
        ]
        info = Struct(
            "DeviceCreateInfo",
            pNext=chain[-1],
            queueCreateInfoCount=len(queues),
            pQueueCreateInfos=queues,
            enabledExtensionCount=len(self.extensions),
            ppEnabledExtensionNames=list(self.extensions),
        )
        return self.api.make("CreateDevice", self.physical, info, None)

    def create(self, kind: str, **fields: Any) -> Any:
        return self.api.make(f"Create{kind}", self.handle, Struct(f"{kind}CreateInfo", **fields), None)

    def _spelling(self, call: str) -> str:
        """The name under which this device has a call."""
        providers = {name: TABLES["commands"][name] for name in spellings(call)}
        for name, provider in providers.items():
            is_dynamic_state = provider == "VK_EXT_shader_object" and name.startswith(
                "vkCmdSet"
            )  # Two extensions have these.
            if is_dynamic_state or provider in (*_CORE_VERSIONS, *self.extensions, *self._instance_extensions):
                return name
        raise DriverError(f"the trace needs {list(providers.values())[-1]} for {call}, which {self.name} lacks")

    def require(self, extension: str) -> None:
        if extension not in self.extensions:
            raise DriverError(f"the trace needs {extension}, which {self.name} lacks")

    def memory_type(self, allowed: int, needed: int, avoided: int) -> int:
        types = self._memory_types
        flags = {i: types.memoryTypes[i].propertyFlags for i in range(types.memoryTypeCount) if allowed >> i & 1}
        fitting = [i for i, each in flags.items() if each & needed == needed]
        if not fitting:
            raise DriverError(f"{self.name} has no memory of the kind that the trace needs")
        return min(fitting, key=lambda i: bool(flags[i] & avoided))
