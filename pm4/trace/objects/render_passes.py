"""Render passes and framebuffers. One record serves both of Vulkan's forms."""

from pm4.trace.objects.images import (
    GENERAL_LAYOUT,
    UNDEFINED_LAYOUT,
    Extent2D,
    Format,
    ImageAspect,
    ImageLayout,
    SampleCount,
)
from pm4.trace.record import ImageViewName, Record, RenderPassName
from pm4.trace.scalars import I32, U32, Accesses, DependencyFlags, Enumerant, Flags, Stages
from pm4.vk.registry import TABLES


class AttachmentLoadOp(Enumerant):
    """Vulkan's VkAttachmentLoadOp."""


class AttachmentStoreOp(Enumerant):
    """Vulkan's VkAttachmentStoreOp."""


class SubpassContents(Enumerant):
    """Vulkan's VkSubpassContents."""


class ResolveMode(Flags):
    """Vulkan's VkResolveModeFlagBits."""


class Rendering(Flags):
    """Vulkan's VkRenderingFlagBits."""


UNUSED = TABLES["constants"]["VK_ATTACHMENT_UNUSED"]  # As a subpass it stands for all that is outside the pass.
LOAD, STORE = AttachmentLoadOp("LOAD"), AttachmentStoreOp("STORE")


class Attachment(Record):
    """Vulkan's VkAttachmentDescription."""

    ignored = ("flags",)
    format: Format
    samples: SampleCount = SampleCount(1)
    load_op: AttachmentLoadOp = LOAD
    store_op: AttachmentStoreOp = STORE
    stencil_load_op: AttachmentLoadOp = LOAD
    stencil_store_op: AttachmentStoreOp = STORE
    initial_layout: ImageLayout = UNDEFINED_LAYOUT
    final_layout: ImageLayout = GENERAL_LAYOUT


class AttachmentReference(Record):
    """Vulkan's VkAttachmentReference."""

    attachment: U32
    layout: ImageLayout = GENERAL_LAYOUT
    aspect_mask: ImageAspect = ImageAspect(0)


class Subpass(Record):
    """Vulkan's VkSubpassDescription."""

    ignored = ("flags", "pipelineBindPoint")
    chained = ("VkSubpassDescriptionDepthStencilResolve", "VkFragmentShadingRateAttachmentInfoKHR")
    view_mask: U32 = 0
    input_attachments: list[AttachmentReference] = []
    color_attachments: list[AttachmentReference] = []
    resolve_attachments: list[AttachmentReference] = []
    depth_stencil_attachment: AttachmentReference | None = None
    preserve_attachments: list[U32] = []
    depth_resolve_mode: ResolveMode | None = None
    stencil_resolve_mode: ResolveMode | None = None
    depth_stencil_resolve_attachment: AttachmentReference | None = None
    fragment_shading_rate_attachment: AttachmentReference | None = None
    shading_rate_attachment_texel_size: Extent2D | None = None

    @property
    def references(self) -> list[AttachmentReference]:
        alone = filter(
            None,
            (
                self.depth_stencil_attachment,
                self.depth_stencil_resolve_attachment,
                self.fragment_shading_rate_attachment,
            ),
        )
        return [*self.input_attachments, *self.color_attachments, *self.resolve_attachments, *alone]


class SubpassDependency(Record):
    """Vulkan's VkSubpassDependency."""

    src_subpass: U32
    dst_subpass: U32
    src_stage_mask: Stages = 0
    dst_stage_mask: Stages = 0
    src_access_mask: Accesses = 0
    dst_access_mask: Accesses = 0
    dependency_flags: DependencyFlags = 0
    view_offset: I32 = 0


class RenderPass(Record):
    """Vulkan's VkRenderPassCreateInfo."""

    ignored = ("flags", "correlatedViewMasks")
    subpasses: list[Subpass]
    attachments: list[Attachment] = []
    dependencies: list[SubpassDependency] = []


class Framebuffer(Record):
    """One with no `attachments` is given them when its pass begins."""

    ignored = ("flags",)
    render_pass: RenderPassName
    width: U32
    height: U32
    layers: U32 = 1
    attachments: list[ImageViewName] = []
