"""The objects that a recorded program makes."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

from pm4.importers.calls.descriptor_sets import RecordedSets
from pm4.importers.calls.devices import RecordedDevices
from pm4.importers.calls.memory import RecordedMemory
from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.records import to_record
from pm4.importers.calls.values import Args, blob, has_flag, items, next_chain, number
from pm4.trace import model
from pm4.trace.model import Trace
from pm4.trace.objects.generated import IndirectCommandsLayout
from pm4.trace.objects.images import Extent3D, Format, Image, ImageView, Sampler
from pm4.trace.objects.pipeline_create_info import DynamicStates, GraphicsPipelineLibrary
from pm4.trace.objects.pipelines import Pipeline, ShaderCreate, ShaderObject, ShaderStage
from pm4.trace.objects.rays import AccelerationStructure
from pm4.trace.objects.render_passes import Framebuffer, RenderPass, SubpassDependency
from pm4.trace.objects.resources import (
    STRUCTURE_QUERIES,
    Binding,
    BufferView,
    DeviceBuffer,
    DeviceEvent,
    PipelineLayout,
    QueryPool,
)
from pm4.trace.record import (
    BUFFER_VIEWS,
    BUFFERS,
    COMMAND_LAYOUTS,
    EVENTS,
    FRAMEBUFFERS,
    IMAGE_VIEWS,
    IMAGES,
    MODULES,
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
    ShaderObjectName,
    fields_of,
)
from pm4.trace.scalars import U32, DescriptorType, ShaderStages, decode_scalar, mask_of
from pm4.vk.registry import MAX_SETS, SHADER_STAGE, names_of

_FULL_SUBGROUPS, _OPTIMISE_WHEN_LINKING = 2, 0x400
_LARGEST_BUFFER = (1 << 47) - 1
_LIBRARY_INFO = (1000320002, "VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT")
_FLAGS_2 = (1000470005, *(f"VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO{ending}" for ending in ("", "_KHR")))
_UNMODELLED = {"pDepthClampRange": "a range to clamp depth to", "advancedBlendOp": "advanced blending"}
_WITH_SHADING_RATES = 0x200000
_SPIRV_CODE = (1, "VK_SHADER_CODE_TYPE_SPIRV_EXT")
_PARTS = names_of("VkGraphicsPipelineLibraryFlagBitsEXT")
_STATE_OF_PARTS = {
    **dict.fromkeys(("vertex_input_state", "input_assembly_state"), "VERTEX_INPUT_INTERFACE"),
    **dict.fromkeys(("tessellation_state", "viewport_state", "rasterization_state"), "PRE_RASTERIZATION_SHADERS"),
    "depth_stencil_state": "FRAGMENT_SHADER",
    **dict.fromkeys(
        (
            "multisample_state",
            "color_blend_state",
            "color_attachment_formats",
            "depth_attachment_format",
            "stencil_attachment_format",
        ),
        "FRAGMENT_OUTPUT_INTERFACE",
    ),
}
_QUERY_TYPES = (
    "TIMESTAMP",
    "OCCLUSION",
    "PIPELINE_STATISTICS",
    "TRANSFORM_FEEDBACK_STREAM",
    "PRIMITIVES_GENERATED",
    *STRUCTURE_QUERIES,
)


def _creation_flags(info: Args) -> Any:
    """The flags of maintenance5, if the chain has them, replace the older ones."""
    return next((link["flags"] for link in next_chain(info) if link.get("sType") in _FLAGS_2), info["flags"])


def _keep_own_state(pipeline: Pipeline, info: Args) -> None:
    """A library holds some parts of a pipeline. What it says of the others may be garbage."""
    links = list(next_chain(info))
    parts = [link["flags"] for link in links if link.get("sType") in _LIBRARY_INFO]
    if parts or any(items(link, "pLibraries") for link in links):
        held = mask_of(_PARTS, parts[0]) if parts else 0
        pipeline.libraries = [GraphicsPipelineLibrary(held)] if held else []
        for attribute, owners in _STATE_OF_PARTS.items():
            if not held & _PARTS(owners):
                setattr(pipeline, attribute, [] if attribute == "color_attachment_formats" else None)


def _link(pipeline: Pipeline, library: Pipeline) -> None:
    states = [
        state for part in (pipeline, library) if part.dynamic_state for state in part.dynamic_state.dynamic_states
    ]
    for field in fields_of(Pipeline).values():
        if not getattr(pipeline, field.attribute) and field.key not in ("stages", "libraries"):
            setattr(pipeline, field.attribute, copy(getattr(library, field.attribute)))
    pipeline.stages += library.stages
    pipeline.libraries += library.libraries
    pipeline.dynamic_state = DynamicStates(list(dict.fromkeys(states)))


class RecordedObjects:
    """Fills in a trace's objects. Methods are named after the calls that they take."""

    def __init__(self, names: HandleNames) -> None:
        self.trace = Trace(format=model.FORMAT, version=model.VERSION, recorded=True)
        self.names, self.new_name = names, names.new
        self.devices = RecordedDevices()
        self.sets = RecordedSets(self.trace, self.name, names)
        self.memory = RecordedMemory(self.trace, names, self.name, self.devices)
        self.unmodelled: set[str] = set()
        # These join the trace only when they are used: a game makes thousands that a frame never binds.
        self._pipelines: dict[str, Pipeline] = {}
        self._modules: dict[str, bytes] = {}
        self._swapchains: dict[int, tuple[Image, list[Any]]] = {}

    def name(self, section: Section, handle: Any) -> str:
        """A trimmed or damaged capture may use an object that it never made; that gets a stand-in."""
        name = self.names.known(section, handle)
        if name is None:
            name = self.names.of_unmade(section, handle)
            if (stand_in := self._stand_in(section)) is not None:
                self.trace.section(section)[name] = stand_in
        return name

    def use_pipeline(self, name: str) -> None:
        if name not in self.trace.pipelines:
            self.trace.pipelines[name] = self._pipelines[name]
            self._use_modules(self._pipelines[name].shader_stages)

    def _use_modules(self, stages: Iterable[ShaderStage]) -> None:
        self.trace.modules.update({stage.module: self._modules[stage.module] for stage in stages if stage.module})

    def _stand_in(self, section: Section) -> object:
        makers: dict[Section, Callable[[], object]] = {
            BUFFERS: lambda: DeviceBuffer(_LARGEST_BUFFER >> 15),
            BUFFER_VIEWS: lambda: BufferView(self.name(BUFFERS, 0), Format("UNDEFINED")),
            IMAGES: lambda: Image(Format("UNDEFINED"), Extent3D(1)),
            IMAGE_VIEWS: lambda: ImageView(self.name(IMAGES, 0)),
            SAMPLERS: Sampler,
            EVENTS: DeviceEvent,
            SET_LAYOUTS: list,
            PIPELINE_LAYOUTS: lambda: PipelineLayout([None] * MAX_SETS),
            PIPELINES: Pipeline,
            SHADER_OBJECTS: ShaderObject,
            STRUCTURES: lambda: AccelerationStructure(self.name(BUFFERS, 0), 1),
            COMMAND_LAYOUTS: lambda: IndirectCommandsLayout(ShaderStages(0), 0, []),
            RENDER_PASSES: lambda: RenderPass([]),
            FRAMEBUFFERS: lambda: Framebuffer(self.name(RENDER_PASSES, 0), 1, 1),
        }
        return makers[section]() if section in makers else None

    def _create(self, section: Section, kind: type[Record], args: Args, handle: str) -> None:
        record = to_record(kind, args["pCreateInfo"], self.name)
        self.trace.section(section)[self.new_name(section, args[handle])] = record

    def vkSetDebugUtilsObjectName(self, args: Args) -> None:
        if label := args["pNameInfo"].get("pObjectName"):
            self.trace.labels |= dict.fromkeys(self.names.labelled(args["pNameInfo"]), str(label))

    vkDebugMarkerSetObjectName = vkSetDebugUtilsObjectName

    def vkCreateBuffer(self, args: Args) -> None:
        size = min(max(number(args["pCreateInfo"]["size"]), 1), _LARGEST_BUFFER)
        self.trace.buffers[name := self.new_name(BUFFERS, args["pBuffer"])] = DeviceBuffer(size)
        if args.get("mapped"):  # It is sparse.
            self.memory.buffer_addresses[name] = args["mapped"][0][0]

    def vkCreateEvent(self, args: Args) -> None:
        self.trace.events[self.new_name(EVENTS, args["pEvent"])] = DeviceEvent()

    def vkCreateBufferView(self, args: Args) -> None:
        self._create(BUFFER_VIEWS, BufferView, args, "pView")

    def vkCreateImage(self, args: Args) -> None:
        self._create(IMAGES, Image, args, "pImage")
        image = self.trace.images[name := self.name(IMAGES, args["pImage"])]
        if args.get("mapped"):  # It is sparse.
            self.memory.image_addresses[name] = args["mapped"][0][0]
        if image.sharing_mode == "EXCLUSIVE":
            image.queue_family_indices = []

    def vkCreateImageView(self, args: Args) -> None:
        self._create(IMAGE_VIEWS, ImageView, args, "pView")

    def vkCreateSampler(self, args: Args) -> None:
        self._create(SAMPLERS, Sampler, args, "pSampler")

    def vkCreateSwapchain(self, args: Args) -> None:
        info = args["pCreateInfo"]
        described = {
            member: info[f"image{member[0].upper()}{member[1:]}"]
            for member in ("format", "extent", "arrayLayers", "usage")
        }
        self._swapchains[number(args["pSwapchain"])] = (
            to_record(Image, described, self.name, swapchain=True),
            args.get("mapped", []),
        )

    def vkGetSwapchainImages(self, args: Args) -> None:
        handles = items(args, "pSwapchainImages")
        if handles and number(args["swapchain"]) in self._swapchains:  # Only the first such call brings new images.
            image, mapped = self._swapchains.pop(number(args["swapchain"]))
            names = [self.new_name(IMAGES, handle) for handle in handles]
            self.trace.images.update(dict.fromkeys(names, image))
            starts = [address for address, size in mapped if size >= image.extent.width * image.extent.height]
            if len(starts) == len(names):  # Otherwise the window system made buffers as large as they are.
                self.memory.image_addresses |= dict(zip(names, starts, strict=True))

    def vkCreateQueryPool(self, args: Args) -> None:
        name, info = self.new_name(QUERY_POOLS, args["pQueryPool"]), args["pCreateInfo"]
        pool = to_record(QueryPool, info, self.name)
        if pool.query_type in _QUERY_TYPES:
            self.trace.query_pools[name] = pool

    def vkCreateRenderPass(self, args: Args) -> None:
        self._create(RENDER_PASSES, RenderPass, args, "pRenderPass")
        made, info = self.trace.render_passes[self.name(RENDER_PASSES, args["pRenderPass"])], args["pCreateInfo"]
        for link in next_chain(info):  # The first form has its multiview beside the subpasses.
            for subpass, mask in zip(made.subpasses, items(link, "pViewMasks"), strict=False):
                subpass.view_mask = number(mask)
        for i, given in enumerate(items(info, "pDependencies")):
            for link in next_chain(given):  # A barrier there overrides the masks.
                made.dependencies[i] = to_record(SubpassDependency, given | link, self.name)

    vkCreateRenderPass2 = vkCreateRenderPass

    def vkCreateFramebuffer(self, args: Args) -> None:
        self._create(FRAMEBUFFERS, Framebuffer, args, "pFramebuffer")

    def vkCreateGraphicsPipelines(self, args: Args) -> None:
        """One that is linked from libraries becomes a whole pipeline."""
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pPipelines"), strict=False):
            name = self.new_name(PIPELINES, handle)
            layout = self.name(PIPELINE_LAYOUTS, info["layout"]) if number(info["layout"]) else ""
            self._pipelines[name] = pipeline = to_record(Pipeline, info, self.name, stages=[], layout=layout)
            for i, given in enumerate(items(info, "pStages")):
                pipeline.stages.append(ShaderStage(decode_scalar(ShaderStages, given["stage"])))
                self._fill_stage(pipeline.stages[-1], given, f"{name}.module{i}")
            pipeline.has_shading_rate_attachment = has_flag(
                _creation_flags(info), "SHADING_RATE_ATTACHMENT", _WITH_SHADING_RATES
            )
            _keep_own_state(pipeline, info)
            self._note_unmodelled(info, *(info.get(key) or {} for key in ("pViewportState", "pColorBlendState")))
            for library in (each for link in next_chain(info) for each in items(link, "pLibraries")):
                _link(pipeline, self._pipelines.get(self.name(PIPELINES, library), Pipeline()))
            if has_flag(_creation_flags(info), "LINK_TIME_OPTIMIZATION", _OPTIMISE_WHEN_LINKING):
                pipeline.libraries = []

    def vkCreateRayTracingPipelines(self, args: Args) -> None:
        """One that is linked from libraries gets a stage without code, since pm4 cannot make it again."""
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pPipelines"), strict=False):
            name = self.new_name(PIPELINES, handle)
            self._pipelines[name] = pipeline = to_record(Pipeline, info, self.name, stages=[], libraries=[])
            for i, given in enumerate(items(info, "pStages")):
                pipeline.ray_stages.append(ShaderStage(decode_scalar(ShaderStages, given["stage"])))
                self._fill_stage(pipeline.ray_stages[-1], given, f"{name}.module{i}")
            if items(info.get("pLibraryInfo") or {}, "pLibraries"):
                pipeline.ray_stages.append(ShaderStage(ShaderStages(SHADER_STAGE("CALLABLE"))))

    def vkCreateAccelerationStructure(self, args: Args) -> None:
        self._create(STRUCTURES, AccelerationStructure, args, "pAccelerationStructure")

    def vkCreateIndirectCommandsLayout(self, args: Args) -> None:
        self._create(COMMAND_LAYOUTS, IndirectCommandsLayout, args, "pIndirectCommandsLayout")

    def _note_unmodelled(self, *infos: Args) -> None:
        for link in (link for info in infos for link in next_chain(info)):
            self.unmodelled |= {
                what
                for member, what in _UNMODELLED.items()
                if link.get(member) not in (None, 0, "VK_FALSE") and "DISABLED" not in str(link[member])
            }

    def vkCreateShaders(self, args: Args) -> None:
        """One that is made from a driver's binary has no code in the trace."""
        linked: list[ShaderObjectName] = []
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pShaders"), strict=False):
            name = self.new_name(SHADER_OBJECTS, handle)
            self._add_layout(layout := f"{name}.layout", info | {"flags": 0})
            stages = (decode_scalar(ShaderStages, info[key]) for key in ("stage", "nextStage"))
            self.trace.shader_objects[name] = made = ShaderObject(next(stages), layout=layout, next_stage=next(stages))
            if decode_scalar(ShaderCreate, info.get("flags", 0)) & ShaderCreate.of("LINK_STAGE"):
                linked.append(ShaderObjectName(name))
                made.linked = linked
            code = {"pCode": info["pCode"]} if info["codeType"] in _SPIRV_CODE else None
            self._fill_stage(made, info | {"module": 0, "flags": 0, "pNext": code}, f"{name}.module")
            self._use_modules([made])

    def vkCreateDescriptorSetLayout(self, args: Args) -> None:
        bindings = [to_record(Binding, each, self.name) for each in items(args["pCreateInfo"], "pBindings")]
        for link in next_chain(args["pCreateInfo"]):
            for binding, given in zip(bindings, items(link, "pMutableDescriptorTypeLists"), strict=False):
                binding.descriptor_types = [
                    decode_scalar(DescriptorType, each) for each in items(given, "pDescriptorTypes")
                ]
        bindings.sort(key=lambda each: each.binding)
        self.trace.set_layouts[self.new_name(SET_LAYOUTS, args["pSetLayout"])] = bindings

    def vkCreatePipelineLayout(self, args: Args) -> None:
        self._add_layout(self.new_name(PIPELINE_LAYOUTS, args["pPipelineLayout"]), args["pCreateInfo"])

    def _add_layout(self, name: str, info: Args) -> None:
        ends = [number(each["offset"]) + number(each["size"]) for each in items(info, "pPushConstantRanges")]
        layout = to_record(PipelineLayout, info, self.name, push_constant_size=decode_scalar(U32, max(ends, default=0)))
        self.trace.pipeline_layouts[name] = layout

    def vkCreateShaderModule(self, args: Args) -> None:
        self._add_module(self.new_name(MODULES, args["pShaderModule"]), args["pCreateInfo"])

    def _add_module(self, name: str, info: Args) -> None:
        if code := blob(info["pCode"], 4):
            self._modules[name] = code

    def vkCreateComputePipelines(self, args: Args) -> None:
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pPipelines"), strict=False):
            name = self.new_name(PIPELINES, handle)
            self._pipelines[name] = pipeline = Pipeline(layout=self.name(PIPELINE_LAYOUTS, info["layout"]))
            self._fill_stage(pipeline, info["stage"], f"{name}.module")

    def _fill_stage(self, stage: ShaderStage, info: Args, name_for_own_code: str) -> None:
        stage.entry_point = None if info["pName"] is None else str(info["pName"])
        stage.require_full_subgroups = has_flag(info["flags"], "REQUIRE_FULL_SUBGROUPS", _FULL_SUBGROUPS)
        module = self.name(MODULES, info["module"])
        for link in next_chain(info):
            if "requiredSubgroupSize" in link:
                stage.required_subgroup_size = decode_scalar(U32, link["requiredSubgroupSize"])
            if "pCode" in link:
                self._add_module(module := name_for_own_code, link)
        constants = info.get("pSpecializationInfo") or {}
        data = blob(constants.get("pData"))
        if data is not None:
            stage.specialization = {
                number(entry["constantID"]): int.from_bytes(
                    data[number(entry["offset"]) :][: min(number(entry["size"]), 8)], "little"
                )
                for entry in items(constants, "pMapEntries")
            }
        if module in self._modules and (data is not None or not items(constants, "pMapEntries")):
            stage.module = module
