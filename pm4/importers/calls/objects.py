"""The objects that a recorded program makes."""

from collections.abc import Callable
from typing import Any

from pm4.importers.calls.descriptor_sets import RecordedSets
from pm4.importers.calls.devices import RecordedDevices
from pm4.importers.calls.memory import RecordedMemory
from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.pipelines import RecordedPipelines
from pm4.importers.calls.records import to_record
from pm4.importers.calls.values import Args, items, next_chain, number
from pm4.trace import model
from pm4.trace.model import Trace
from pm4.trace.objects.generated import IndirectCommandsLayout
from pm4.trace.objects.images import Extent3D, Format, Image, ImageView, Sampler
from pm4.trace.objects.pipelines import Pipeline, ShaderObject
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
from pm4.trace.scalars import DescriptorType, ShaderStages, decode_scalar
from pm4.vk.registry import MAX_SETS

_LARGEST_BUFFER = (1 << 47) - 1
_QUERY_TYPES = (
    "TIMESTAMP",
    "OCCLUSION",
    "PIPELINE_STATISTICS",
    "TRANSFORM_FEEDBACK_STREAM",
    "PRIMITIVES_GENERATED",
    *STRUCTURE_QUERIES,
)


class RecordedObjects:
    """Fills in a trace's objects. Methods are named after the calls that they take."""

    def __init__(self, names: HandleNames) -> None:
        self.trace = Trace(format=model.FORMAT, version=model.VERSION, recorded=True)
        self.names, self.new_name = names, names.new
        self.devices = RecordedDevices()
        self.sets = RecordedSets(self.trace, self.name, names)
        self.memory = RecordedMemory(self.trace, names, self.name, self.devices)
        self.pipelines = RecordedPipelines(self.trace, self.name, names)
        self._swapchains: dict[int, tuple[Image, list[Any]]] = {}

    def name(self, section: Section, handle: Any) -> str:
        """A trimmed or damaged capture may use an object that it never made; that gets a stand-in."""
        name = self.names.known(section, handle)
        if name is None:
            name = self.names.of_unmade(section, handle)
            if (stand_in := self._stand_in(section)) is not None:
                self.trace.section(section)[name] = stand_in
        return name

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

    def vkCreateAccelerationStructure(self, args: Args) -> None:
        self._create(STRUCTURES, AccelerationStructure, args, "pAccelerationStructure")

    def vkCreateIndirectCommandsLayout(self, args: Args) -> None:
        self._create(COMMAND_LAYOUTS, IndirectCommandsLayout, args, "pIndirectCommandsLayout")

    def vkCreateDescriptorSetLayout(self, args: Args) -> None:
        bindings = [to_record(Binding, binding, self.name) for binding in items(args["pCreateInfo"], "pBindings")]
        for link in next_chain(args["pCreateInfo"]):
            for binding, given in zip(bindings, items(link, "pMutableDescriptorTypeLists"), strict=False):
                binding.descriptor_types = [
                    decode_scalar(DescriptorType, kind) for kind in items(given, "pDescriptorTypes")
                ]
        bindings.sort(key=lambda binding: binding.binding)
        self.trace.set_layouts[self.new_name(SET_LAYOUTS, args["pSetLayout"])] = bindings
