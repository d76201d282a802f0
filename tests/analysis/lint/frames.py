"""A frame for each kind of waste, and the same frame without it."""

from tests.helpers import example_document
from tools.traces.calls import call

OUTPUT = {
    "srcStageMask": "COLOR_ATTACHMENT_OUTPUT",
    "srcAccessMask": "COLOR_ATTACHMENT_WRITE",
    "dstStageMask": "COLOR_ATTACHMENT_OUTPUT",
    "dstAccessMask": "COLOR_ATTACHMENT_READ|COLOR_ATTACHMENT_WRITE",
}
EVERYTHING = dict(
    zip(OUTPUT, ("ALL_COMMANDS", "MEMORY_WRITE", "ALL_COMMANDS", "MEMORY_READ|MEMORY_WRITE"), strict=True)
)
SIZE = {"width": 1920, "height": 1080}
VIEWPORT, DRAW = call("SetViewport", viewports=[SIZE]), call("Draw", vertexCount=3)


def to_layout(old, new):
    return call(
        "PipelineBarrier2", imageMemoryBarriers=[{"image": "picture", "oldLayout": old, "newLayout": new} | OUTPUT]
    )


def barrier(masks):
    return call("PipelineBarrier2", memoryBarriers=[masks])


def a_pass(load="CLEAR", more=(), **options):
    colour = {"imageView": "target", "imageLayout": "COLOR_ATTACHMENT_OPTIMAL", "loadOp": load}
    begin = call("BeginRendering", colorAttachments=[colour], **options)
    return [begin, DRAW, *more, call("EndRendering")]


def frame(*commands):
    trace = example_document("triangle")
    trace["images"]["picture"] |= {"extent": SIZE, "usage": "COLOR_ATTACHMENT|SAMPLED|TRANSFER_SRC"}
    state = [call("BindPipeline", pipeline="triangle"), VIEWPORT, call("SetScissor", scissors=[{"extent": SIZE}])]
    return trace | {"commands": [to_layout("UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL"), *state, *commands]}


def two_passes(*between, second="LOAD"):
    return frame(*a_pass(), *between, *a_pass(second))


CLEAN = two_passes(barrier(OUTPUT))
WASTEFUL_AND_MENDED = {
    "repeated-barrier": (two_passes(barrier(OUTPUT), barrier(OUTPUT)), CLEAN),
    "wide-barrier": (two_passes(barrier(EVERYTHING)), CLEAN),
    "needless-decompression": (
        two_passes(to_layout("COLOR_ATTACHMENT_OPTIMAL", "GENERAL"), to_layout("GENERAL", "COLOR_ATTACHMENT_OPTIMAL")),
        CLEAN,
    ),
    "redundant-bind": (frame(*a_pass(more=[VIEWPORT, DRAW])), frame(*a_pass(more=[DRAW]))),
    "overwritten-target": (two_passes(barrier(OUTPUT), second="CLEAR"), frame(*a_pass())),
    "slow-clear": (frame(*a_pass(renderArea={"extent": {"width": 1900, "height": 1080}})), frame(*a_pass())),
}
