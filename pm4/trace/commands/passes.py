"""Beginning and ending render passes and dynamic rendering, and clearing inside them."""

from collections.abc import Sequence

from pm4.support.findings import CommandRef
from pm4.trace.command import GraphicsCommand
from pm4.trace.errors import Broken, refuse_command
from pm4.trace.objects.device import Objects
from pm4.trace.objects.images import GENERAL_LAYOUT, ClearValue, Extent2D, ImageAspect, ImageLayout, Rect2D
from pm4.trace.objects.render_passes import (
    LOAD,
    STORE,
    AttachmentLoadOp,
    AttachmentStoreOp,
    Rendering,
    ResolveMode,
    SubpassContents,
)
from pm4.trace.objects.subresources import COLOUR, DEPTH, STENCIL, Rect, rect_of, view_named
from pm4.trace.record import FramebufferName, ImageViewName, Record, RenderPassName
from pm4.trace.scalars import U32
from pm4.trace.state.bind_state import BindState
from pm4.trace.state.draw_state import MAX_TARGETS
from pm4.trace.state.rendering import Attached, EndOfRendering, PassInstance, Resolve, Targets, resumed
from pm4.trace.work import ClearingTargets, Passing, Work

_INLINE = SubpassContents("INLINE")


class PassCommand(GraphicsCommand):
    """A command that begins, advances or ends a render pass."""

    def work(self, trace: Objects) -> Sequence[Work]:
        return (Passing(),)


class Begins(PassCommand):
    """A command that begins a render pass."""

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

    def check(self, trace: Objects) -> None:
        described = trace.render_passes[self.render_pass].attachments
        given = self.attachments or trace.framebuffers[self.framebuffer].attachments
        if not trace.recorded and len(given) != len(described):
            raise Broken(f"the pass has {len(described)} attachments, and is given {len(given)}", "framebuffer")
        cleared = [
            i for i, attachment in enumerate(described) if "CLEAR" in (attachment.load_op, attachment.stencil_load_op)
        ]
        if not trace.recorded and cleared and cleared[-1] >= len(self.clear_values):
            raise Broken(f"attachment {cleared[-1]} is cleared, and has no value", "clearValues")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        super().apply(bound, ref)
        trace = bound.trace
        framebuffer = trace.framebuffers[self.framebuffer]
        area = rect_of(self.render_area) if self.render_area else Rect(0, 0, framebuffer.width, framebuffer.height)
        views = self.attachments or framebuffer.attachments
        bound.render_pass = PassInstance(
            trace, trace.render_passes[self.render_pass], views, area, framebuffer.layers, self.clear_values
        )
        bound.take_steps(bound.render_pass.begin_subpass())


class CmdNextSubpass(PassCommand):
    also = ("vkCmdNextSubpass2",)
    contents: SubpassContents = _INLINE

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        current = bound.render_pass
        if (current is None or current.is_in_last_subpass) and not bound.trace.recorded:
            raise refuse_command(ref, "has no subpass to go on to")
        bound.take_steps(current.end_subpass() + current.begin_subpass() if current else [])


class RenderingAttachment(Record):
    """Vulkan's VkRenderingAttachmentInfo."""

    image_view: ImageViewName | None = None
    image_layout: ImageLayout = GENERAL_LAYOUT
    load_op: AttachmentLoadOp = LOAD
    store_op: AttachmentStoreOp = STORE
    clear_value: ClearValue | None = None
    resolve_mode: ResolveMode = ResolveMode(0)
    resolve_image_view: ImageViewName | None = None
    resolve_image_layout: ImageLayout = GENERAL_LAYOUT

    def attached(self, trace: Objects, aspect: int) -> Attached | None:
        if self.image_view is None:
            return None
        clear = (self.clear_value or ClearValue()).dwords if self.load_op == "CLEAR" else None
        resolve = None
        if self.resolve_mode and self.resolve_image_view is not None:
            resolve = Resolve(view_named(trace, self.resolve_image_view), self.resolve_image_layout, self.resolve_mode)
        view = view_named(trace, self.image_view)._replace(aspects=aspect)
        return Attached(view, self.image_layout, clear, resolve, None, self.load_op, self.store_op)


class CmdBeginRendering(Begins):
    """The area is the whole of the first attachment unless it is given. `image_view` holds shading rates."""

    chained = ("VkRenderingFragmentShadingRateAttachmentInfoKHR",)
    render_area: Rect2D | None = None
    layer_count: U32 = 1
    view_mask: U32 = 0
    flags: Rendering = Rendering(0)
    color_attachments: list[RenderingAttachment] = []
    depth_attachment: RenderingAttachment | None = None
    stencil_attachment: RenderingAttachment | None = None
    image_view: ImageViewName | None = None
    image_layout: ImageLayout | None = None
    shading_rate_attachment_texel_size: Extent2D | None = None

    @property
    def attachments(self) -> list[RenderingAttachment]:
        return [
            attachment
            for attachment in (*self.color_attachments, self.depth_attachment, self.stencil_attachment)
            if attachment and attachment.image_view
        ]

    def check(self, trace: Objects) -> None:
        if self.render_area is None and not self.attachments:
            raise Broken("with no attachment, the key 'renderArea' is needed")
        if len(self.color_attachments) > MAX_TARGETS:
            raise Broken(f"there can be {MAX_TARGETS} at the most", "colorAttachments")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        super().apply(bound, ref)
        trace = bound.trace
        targets = Targets(
            rect_of(self.render_area) if self.render_area else Rect(0, 0, 0, 0),
            tuple(attachment.attached(trace, COLOUR) for attachment in self.color_attachments),
            self.depth_attachment.attached(trace, DEPTH) if self.depth_attachment else None,
            self.stencil_attachment.attached(trace, STENCIL) if self.stencil_attachment else None,
            self.layer_count,
            self.view_mask,
            shading_rates=view_named(trace, self.image_view) if self.image_view else None,
        )
        bound.take_steps([resumed(targets) if self.flags & Rendering.of("RESUMING") else targets])


class CmdEndRenderPass(PassCommand):
    also = ("vkCmdEndRenderPass2", "vkCmdEndRendering")

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.require_pass(ref, is_inside=True)
        if bound.render_pass:
            bound.take_steps(bound.render_pass.end())
        else:
            bound.take_steps([EndOfRendering(bound.targets)] if bound.targets else [])
        bound.is_in_pass, bound.render_pass = False, None


class ClearedAttachment(Record):
    """Vulkan's VkClearAttachment."""

    clear_value: ClearValue
    aspect_mask: ImageAspect = ImageAspect.of("COLOR")
    color_attachment: U32 = 0


class ClearedRect(Record):
    """Vulkan's VkClearRect."""

    rect: Rect2D
    base_array_layer: U32 = 0
    layer_count: U32 = 1


class CmdClearAttachments(GraphicsCommand):
    attachments: list[ClearedAttachment]
    rects: list[ClearedRect]

    def apply(self, bound: BindState, ref: CommandRef) -> None:
        bound.require_pass(ref, is_inside=True)

    def work(self, trace: Objects) -> Sequence[Work]:
        cleared = [
            (attachment.aspect_mask, attachment.color_attachment, attachment.clear_value.dwords)
            for attachment in self.attachments
        ]
        return (ClearingTargets(cleared, [rect_of(rect.rect) for rect in self.rects]),)
