"""A trace that draws with all state in use, and faults to seed in what RADV submits for it."""

import pm4
from pm4.execution.registers import DrawLaunch, run_state
from pm4.hardware.registers import registers_of
from pm4.packets.packet import Packet
from pm4.stream.dump import Dump
from tools.wrong_trace import Json, call, compiled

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
    tests = {f"{each}Enable": True for each in ("depthTest", "depthWrite", "depthBoundsTest", "stencilTest")}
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
        **{f"{each}AttachmentFormat": "D32_SFLOAT_S8_UINT" for each in ("depth", "stencil")},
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
        name: None if (given := replaced.get(name, {})) is None else given if "cmd" in given else each | given
        for name, each in commands.items()
    }
    formats = {"picture": "R8G8B8A8_UNORM", "other": "R8G8B8A8_UNORM", "depth": "D32_SFLOAT_S8_UINT"}
    other = _pipeline() | {"stages": [{"stage": "VERTEX", "module": "vert"}, {"stage": "FRAGMENT", "module": "other"}]}
    return {
        "format": "pm4-trace",
        "version": 1,
        "buffers": {name: {"size": 1 << 16} for name in ("vertices", "indices", "uniforms", "pixels")},
        "images": {name: {"format": each, "extent": _SIZE} for name, each in formats.items()},
        "imageViews": {name: {"image": name} for name in formats},
        "queryPools": {"samples": {"queryType": "OCCLUSION", "queryCount": 2}},
        "modules": {stage: _module(stage, source) for stage, source in _SOURCES.items()}
        | {"other": _module("frag", _SOURCES["frag"].replace("(tint)", "(tint * 3)"))},
        "pipelines": {"draw": _pipeline(), "other": other},
        "descriptorSets": {
            name: {"bindings": {"0": {"buffer": "uniforms", "offset": 256 * i}}}
            for i, name in enumerate(("first", "second"))
        },
        "commands": [each for each in changed.values() if each],
    }


# The lowest bit of a field is flipped where the first draw finds it. Of several names, the GPU's own is taken.
FLIPPED = {
    "topology": "VGT_PRIMITIVE_TYPE.prim_type",
    "instances": "VGT_NUM_INSTANCES",
    "index type": "VGT_INDEX_TYPE.index_type",
    "primitive restart": "GE_MULTI_PRIM_IB_RESET_EN.reset_en VGT_MULTI_PRIM_IB_RESET_EN.reset_en",
    "viewport": "PA_CL_VPORT_YOFFSET",
    "depth range": "PA_SC_VPORT_ZMAX_0",
    "scissor": "PA_SC_VPORT_SCISSOR_0_BR.br_x",
    "scissors off": "PA_SC_MODE_CNTL_0.vport_scissor_enable",
    "depth clamp": "DB_VIEWPORT_CONTROL.disable_viewport_clamp DB_RENDER_OVERRIDE.disable_viewport_clamp",
    "clipping": "PA_CL_CLIP_CNTL.zclip_far_disable",
    "all discarded": "PA_CL_CLIP_CNTL.dx_rasterization_kill",
    "culling": "PA_SU_SC_MODE_CNTL.face",
    "provoking vertex": "PA_SU_SC_MODE_CNTL.provoking_vtx_last",
    "polygon mode": "PA_SU_SC_MODE_CNTL.poly_mode",
    "sample mask": "PA_SC_AA_MASK_X0Y1_X1Y1",
    "alpha to coverage": "DB_ALPHA_TO_MASK.alpha_to_mask_enable",
    "depth test": "DB_DEPTH_CONTROL.zfunc",
    "depth write": "DB_DEPTH_CONTROL.z_write_enable",
    "depth bounds": "DB_DEPTH_BOUNDS_MAX",
    "depth bias": "PA_SU_POLY_OFFSET_FRONT_OFFSET",
    "depth format": "DB_Z_INFO.format",
    "depth target's view": "DB_DEPTH_VIEW.slice_max",
    "no stencil target": "DB_STENCIL_INFO.format",
    "stencil test": "DB_DEPTH_CONTROL.stencilfunc_bf",
    "stencil action": "DB_STENCIL_CONTROL.stencilzpass",
    "stencil reference": "DB_STENCIL_REF DB_STENCILREFMASK",
    "write mask": "CB_TARGET_MASK",
    "colour format": "CB_COLOR0_INFO.comp_swap",
    "colour target's view": "CB_COLOR0_VIEW.slice_max",
    "blend factor": "CB_BLEND0_CONTROL.color_destblend",
    "blend constants": "CB_BLEND_BLUE",
    "logic operation": "CB_COLOR_CONTROL.rop3",
}
_FACTS, _PLACE = "facts", "layout of targets"
# RADV records a trace with these changes. Each has words of what a bare dump may leave unverified in its place.
CHANGED: dict[str, tuple[dict[str, Json | None], str | None]] = {
    "draw dropped": ({"again": None}, None),
    "stray draw": ({"stray": call("Draw", vertexCount=3)}, None),
    "index count": ({"draw": {"indexCount": 33}}, None),
    "first index": ({"draw": {"firstIndex": 9}}, None),
    "vertex offset": ({"draw": {"vertexOffset": 78}}, None),
    "first instance": ({"draw": {"firstInstance": 6}}, _FACTS),
    "index buffer": ({"indices": {"buffer": "vertices"}}, None),
    "vertex buffer": ({"vertices": {"offsets": [64]}}, _FACTS),
    "draw's arguments": ({"indirect": {"offset": 2048}}, None),
    "draws' stride": ({"indirect": {"stride": 32}}, None),
    "draw's shader": ({"bind": {"pipeline": "other"}}, _FACTS),
    "draw's set": ({"sets": {"descriptorSets": ["second"]}}, _FACTS),
    "draw's constant": ({"push": {"values": [0x1111, 0x2223]}}, _FACTS),
    "another target": (
        {
            "begin": {
                "colorAttachments": [
                    {
                        "imageView": "other",
                        "loadOp": "CLEAR",
                        "clearValue": {"color": {"float32": [0.25, 0.5, 0.75, 1]}},
                    }
                ]
            }
        },
        _PLACE,
    ),
    "clear dropped": ({"begin": {"colorAttachments": [{"imageView": "picture"}]}}, "only metadata"),
    "clear's colour": ({"begin": {"colorAttachments": [{"imageView": "picture", "loadOp": "CLEAR"}]}}, "only metadata"),
    "another query": ({"query": {"query": 1}, "end_query": {"query": 1}}, None),
    "query dropped": ({"query": None, "end_query": None}, None),
    "targets not flushed": ({"barrier": None}, None),
    "copy's extent": ({"download": {"regions": [{"imageExtent": {"width": 64, "height": 96}}]}}, None),
    "copy dropped": ({"download": None}, None),
}


def flipped(right: Dump, names: str) -> tuple[Packet, dict[int, int]]:
    """The packet that gives the first draw a register, and its dword with the bit flipped."""
    stream = pm4.decode(right)
    launch = next(
        each
        for each in run_state(stream.events(as_run=True))
        if isinstance(each, DrawLaunch) and each.packet.name == "DRAW_INDEX_2"
    )
    register, field = next(
        (found, name.partition(".")[2])
        for name in names.split()
        if (found := registers_of(stream.gpu).find(name.partition(".")[0]))
    )
    packet = next(each for each in stream if (each.buffer, each.offset) == launch.registers[register.offset][1:3])
    place = next(
        (packet.layout.positions[cell] for cell, each in packet.layout.registers if each.offset == register.offset), 1
    )
    return packet, {place: packet.dwords[place] ^ (register.field(field).place(1) if field else 1)}
