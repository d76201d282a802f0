"""A graphics trace with two passes, a texture, queries and the driver's own work."""

from tools.traces.calls import Json, call, compiled

_INPUTS = """#version 450
layout(push_constant) uniform P { float shift; float tint; };
layout(binding = 0) uniform U { vec4 u; };
"""
_SOURCES = {
    "vert": "layout(location = 0) in vec4 place; void main() { gl_Position = place + u + shift + gl_InstanceIndex; }",
    "frag": "layout(location = 0) out vec4 colour; void main() { colour = vec4(tint); }",
}
_SIZE = {"width": 128, "height": 96}


def _module(stage: str, source: str) -> str:
    return compiled(_INPUTS + source, stage)


def _to_layout(image: str, old: str, new: str, source: tuple[str, str], destination: tuple[str, str]) -> Json:
    masks = dict(
        zip(("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask"), source + destination, strict=True)
    )
    return call("PipelineBarrier2", imageMemoryBarriers=[{"image": image, "oldLayout": old, "newLayout": new, **masks}])


def _pipeline() -> Json:
    face = {
        "compareOp": "LESS",
        "passOp": "REPLACE",
        "failOp": "INVERT",
        "compareMask": 255,
        "writeMask": 255,
        "reference": 3,
    }
    tests = {f"{test}Enable": True for test in ("depthTest", "depthWrite", "depthBoundsTest", "stencilTest")}
    blend = {"blendEnable": True, "srcColorBlendFactor": "CONSTANT_COLOR", "dstColorBlendFactor": "ONE"}
    return {
        "stages": [{"stage": "VERTEX", "module": "vert"}, {"stage": "FRAGMENT", "module": "frag"}],
        "vertexInputState": {
            "vertexBindingDescriptions": [{"stride": 16}],
            "vertexAttributeDescriptions": [{"format": "R32G32B32A32_SFLOAT"}],
        },
        "inputAssemblyState": {"topology": "TRIANGLE_STRIP", "primitiveRestartEnable": True},
        "viewportState": {"viewports": [_SIZE], "scissors": [{"extent": {"width": 100, "height": 50}}]},
        "rasterizationState": {"cullMode": "BACK", "depthBiasEnable": True, "depthBiasConstantFactor": 2},
        "depthStencilState": tests | {"depthCompareOp": "LESS", "maxDepthBounds": 0.5, "front": face, "back": face},
        "colorBlendState": {"attachments": [blend], "blendConstants": [0.5] * 4},
        "colorAttachmentFormats": ["R8G8B8A8_UNORM"],
        **{f"{aspect}AttachmentFormat": "D32_SFLOAT_S8_UINT" for aspect in ("depth", "stencil")},
    }


def right_draws(**replaced: Json | None) -> Json:
    """Each command has a name, by which it can be changed in part or left out."""
    output, depth = ("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE"), {"imageView": "depth"}
    colour = {"imageView": "picture", "loadOp": "CLEAR", "clearValue": {"color": {"float32": [0.25, 0.5, 0.75, 1]}}}
    commands = {
        "prepare": _to_layout("picture", "UNDEFINED", "GENERAL", ("NONE", "NONE"), output),
        "reset": call("ResetQueryPool", queryPool="samples", queryCount=2),
        "begin": call("BeginRendering", colorAttachments=[colour], depthAttachment=depth, stencilAttachment=depth),
        "bind": call("BindPipeline", pipeline="draw"),
        "sets": call("BindDescriptorSets", descriptorSets=["first"]),
        "push": call("PushConstants", values=[0x1111, 0x2222]),
        "vertices": call("BindVertexBuffers", buffers=["vertices"]),
        "indices": call("BindIndexBuffer", buffer="indices"),
        "query": call("BeginQuery", queryPool="samples"),
        "draw": call("DrawIndexed", indexCount=36, instanceCount=2, firstIndex=6, vertexOffset=77, firstInstance=5),
        "again": call("DrawIndexed", indexCount=12),
        "indirect": call("DrawIndirect", buffer="indices", offset=1024, drawCount=2, stride=16),
        "end_query": call("EndQuery", queryPool="samples"),
        "stray": call("SetLineWidth", lineWidth=1),
        "end": call("EndRendering"),
        "barrier": _to_layout("picture", "GENERAL", "GENERAL", output, ("COPY", "TRANSFER_READ")),
        "download": call("CopyImageToBuffer", srcImage="picture", dstBuffer="pixels", regions=[{"imageExtent": _SIZE}]),
    }
    changed = {
        name: None if (given := replaced.get(name, {})) is None else given if "cmd" in given else command | given
        for name, command in commands.items()
    }
    formats = {"picture": "R8G8B8A8_UNORM", "other": "R8G8B8A8_UNORM", "depth": "D32_SFLOAT_S8_UINT"}
    other = _pipeline() | {"stages": [{"stage": "VERTEX", "module": "vert"}, {"stage": "FRAGMENT", "module": "other"}]}
    return {
        "format": "pm4-trace",
        "version": 1,
        "buffers": {name: {"size": 1 << 16} for name in ("vertices", "indices", "uniforms", "pixels")},
        "images": {name: {"format": format, "extent": _SIZE} for name, format in formats.items()},
        "imageViews": {name: {"image": name} for name in formats},
        "queryPools": {"samples": {"queryType": "OCCLUSION", "queryCount": 2}},
        "modules": {stage: _module(stage, source) for stage, source in _SOURCES.items()}
        | {"other": _module("frag", _SOURCES["frag"].replace("(tint)", "(tint * 3)"))},
        "pipelines": {"draw": _pipeline(), "other": other},
        "descriptorSets": {
            name: {"bindings": {"0": {"buffer": "uniforms", "offset": 256 * i}}}
            for i, name in enumerate(("first", "second"))
        },
        "commands": [command for command in changed.values() if command],
    }


_FACTS, _PLACE = "facts", "layout of targets"
