"""Beginning and ending render passes and dynamic rendering, and clearing inside them."""

from pm4.support.findings import CommandRef
from pm4.trace.bind_state import BindState
from pm4.trace.command import GraphicsCommand
from pm4.trace.errors import Broken
from pm4.trace.images import GENERAL_LAYOUT, ClearValue, ImageAspect, ImageLayout, Rect2D
from pm4.trace.model import Trace
from pm4.trace.record import FramebufferName, ImageViewName, Record, RenderPassName
from pm4.trace.render_passes import (
    LOAD,
    STORE,
    AttachmentLoadOp,
    AttachmentStoreOp,
    Rendering,
    ResolveMode,
    SubpassContents,
)
from pm4.trace.scalars import U32

_INLINE = SubpassContents("INLINE")


class Begins(GraphicsCommand):
    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.require_pass(ref, is_inside=False)
        bound.is_in_pass = True


class CmdBeginRenderPass(Begins):
    """`attachments` are for a framebuffer that has none."""

    also = ("vkCmdBeginRenderPass2",)
    chained = ("VkRenderPassAttachmentBeginInfo",)
    render_pass: RenderPassName
    framebuffer: FramebufferName
    render_area: Rect2D | None = None
    clear_values: list[ClearValue] = []
    contents: SubpassContents = _INLINE
    attachments: list[ImageViewName] = []

    def check(self, trace: Trace) -> None:
        described = trace.render_passes[self.render_pass].attachments
        given = self.attachments or trace.framebuffers[self.framebuffer].attachments
        if not trace.recorded and len(given) != len(described):
            raise Broken(f"the pass has {len(described)} attachments, and is given {len(given)}", "framebuffer")
        cleared = [i for i, each in enumerate(described) if "CLEAR" in (each.load_op, each.stencil_load_op)]
        if not trace.recorded and cleared and cleared[-1] >= len(self.clear_values):
            raise Broken(f"attachment {cleared[-1]} is cleared, and has no value", "clearValues")


class CmdNextSubpass(GraphicsCommand):
    also = ("vkCmdNextSubpass2",)
    contents: SubpassContents = _INLINE


class RenderingAttachment(Record):
    image_view: ImageViewName | None = None
    image_layout: ImageLayout = GENERAL_LAYOUT
    load_op: AttachmentLoadOp = LOAD
    store_op: AttachmentStoreOp = STORE
    clear_value: ClearValue | None = None
    resolve_mode: ResolveMode = ResolveMode(0)
    resolve_image_view: ImageViewName | None = None
    resolve_image_layout: ImageLayout = GENERAL_LAYOUT


class CmdBeginRendering(Begins):
    """The area is the whole of the first attachment unless it is given."""

    render_area: Rect2D | None = None
    layer_count: U32 = 1
    view_mask: U32 = 0
    flags: Rendering = Rendering(0)
    color_attachments: list[RenderingAttachment] = []
    depth_attachment: RenderingAttachment | None = None
    stencil_attachment: RenderingAttachment | None = None

    @property
    def attachments(self) -> list[RenderingAttachment]:
        return [
            each
            for each in (*self.color_attachments, self.depth_attachment, self.stencil_attachment)
            if each and each.image_view
        ]

    def check(self, trace: Trace) -> None:
        if self.render_area is None and not self.attachments:
            raise Broken("with no attachment, the key 'renderArea' is needed")


class CmdEndRenderPass(GraphicsCommand):
    also = ("vkCmdEndRenderPass2", "vkCmdEndRendering")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.require_pass(ref, is_inside=True)
        bound.is_in_pass = False


class ClearedAttachment(Record):
    clear_value: ClearValue
    aspect_mask: ImageAspect = ImageAspect.of("COLOR")
    color_attachment: U32 = 0


class ClearedRect(Record):
    rect: Rect2D
    base_array_layer: U32 = 0
    layer_count: U32 = 1


class CmdClearAttachments(GraphicsCommand):
    attachments: list[ClearedAttachment]
    rects: list[ClearedRect]

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.require_pass(ref, is_inside=True)
