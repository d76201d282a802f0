"""Random passes, by dynamic rendering or by render pass objects, with their draws, clears and queries."""

from typing import NamedTuple

from tools.traces.calls import call, compiled
from tools.traces.random_graphics.pipelines import add_pipeline
from tools.traces.random_graphics.scene import COLOURS, DEPTHS, SIZES, aspects

_KERNEL = "#version 450\nlayout(local_size_x = 64) in; void main() {}"


class Pass(NamedTuple):
    formats: list
    depth: str | None
    samples: int
    view_mask: int
    area: dict
    described: dict  # What a pipeline is told of it.


def _add_inputs(scene):
    if "pipelineLayouts" in scene.document:
        return
    view = scene.add("imageViews", {"image": scene.image("R8G8B8A8_UNORM", (16, 16))})
    picture = {"imageView": view, "sampler": scene.add("samplers", {}), "imageLayout": "GENERAL"}
    kinds = [["UNIFORM_BUFFER"], [scene.pick(["UNIFORM_BUFFER", "UNIFORM_BUFFER_DYNAMIC"]), "COMBINED_IMAGE_SAMPLER"]]
    layouts = {
        f"of{i}": [
            {"binding": j, "descriptorType": kind, "stageFlags": "ALL_GRAPHICS"} for j, kind in enumerate(target_kind)
        ]
        for i, target_kind in enumerate(kinds)
    }
    sets = {
        f"first{i}": {"layout": "of0", "bindings": {"0": {"buffer": "arguments", "offset": 4096 * i, "range": 256}}}
        for i in range(2)
    }
    sets["second"] = {"layout": "of1", "bindings": {"0": {"buffer": "arguments", "range": 64}, "1": picture}}
    scene.document |= {
        "setLayouts": layouts,
        "descriptorSets": sets,
        "pipelineLayouts": {"layout": {"setLayouts": list(layouts), "pushConstantSize": 64}},
    }


def _inputs(scene):
    pick, shared = scene.pick, {"layout": "layout", "pipelineBindPoint": "GRAPHICS"}
    offsets = [pick([0, 256])] * scene.document["setLayouts"]["of1"][0]["descriptorType"].endswith("DYNAMIC")
    return [
        {
            "cmd": "vkCmdBindDescriptorSets",
            "descriptorSets": [pick(["first0", "first1"]), "second"],
            "dynamicOffsets": offsets,
            **shared,
        },
        {
            "cmd": "vkCmdPushConstants",
            "layout": "layout",
            "stageFlags": "ALL_GRAPHICS",
            "values": [scene.random.getrandbits(30) for _ in range(16)],
        },
        {"cmd": "vkCmdBindVertexBuffers", "buffers": ["vertices"] * 2, "offsets": [pick([0, 64]), 4096]},
        {
            "cmd": "vkCmdBindIndexBuffer",
            "buffer": "indices",
            "offset": pick([0, 128]),
            "indexType": pick(["UINT16", "UINT32"] + ["UINT8"] * scene.is_since("stoney")),
        },
    ]


def _draw(scene):
    pick = scene.pick
    instances = {"instanceCount": pick([1, 1, 2, 50, 0]), "firstInstance": pick([0, 7])}
    buffer = {"buffer": "arguments", "offset": pick([0, 64]), "stride": 32}

    def vertices():
        return {"vertexCount": pick([3, 36, 3000]), "firstVertex": pick([0, 12])}

    def indices():
        return {"indexCount": pick([3, 600]), "firstIndex": pick([0, 30]), "vertexOffset": pick([0, -2, 5])}

    indexed = pick(["", "Indexed"])
    return pick(
        [
            *[{"cmd": "vkCmdDraw", **vertices(), **instances}, {"cmd": "vkCmdDrawIndexed", **indices(), **instances}]
            * 2,
            {"cmd": "vkCmdDrawMultiEXT", "vertexInfo": [vertices() for _ in range(3)], **instances},
            {
                "cmd": "vkCmdDrawMultiIndexedEXT",
                "indexInfo": [indices() for _ in range(3)],
                **instances,
                **pick([{}, {"vertexOffset": 4}]),
            },
            {"cmd": f"vkCmdDraw{indexed}Indirect", "drawCount": pick([1, 4]), **buffer},
            {
                "cmd": f"vkCmdDraw{indexed}IndirectCount",
                "countBuffer": "arguments",
                "countBufferOffset": 2048,
                "maxDrawCount": 9,
                **buffer,
            },
            {
                "cmd": "vkCmdDrawIndirectByteCountEXT",
                "counterBuffer": "arguments",
                "vertexStride": 16,
                "counterOffset": pick([0, 32]),
            },
        ]
    )


def _clear(scene, pass_):
    choices = [({"colorAttachment": i}, format) for i, format in enumerate(pass_.formats)]
    choices += (
        [({"aspectMask": scene.pick([aspects(pass_.depth), aspects(pass_.depth)[:1]])}, pass_.depth)]
        if pass_.depth
        else []
    )
    which, format = scene.pick(choices)
    return {
        "cmd": "vkCmdClearAttachments",
        "attachments": [which | {"clearValue": scene.clear_value(format)}],
        "rects": [{"rect": pass_.area}],
    }


def _contents(scene, pass_):
    commands = _inputs(scene)
    for _ in range(scene.random.randint(1, 2)):
        has_feedback = scene.maybe(0.15) and not pass_.view_mask
        name, settings = add_pipeline(scene, pass_, has_feedback)
        commands += [{"cmd": "vkCmdBindPipeline", "pipelineBindPoint": "GRAPHICS", "pipeline": name}, *settings()]
        counters = scene.pick([{}, {"counterBuffers": ["results"], "counterBufferOffsets": [1 << 20]}])
        if has_feedback:
            commands += [
                {
                    "cmd": "vkCmdBindTransformFeedbackBuffersEXT",
                    "buffers": ["results"],
                    "offsets": [1 << 21],
                    "sizes": [4096],
                },
                {"cmd": "vkCmdBeginTransformFeedbackEXT", **counters},
            ]
        for _ in range(scene.random.randint(1, 3)):
            commands.append(_draw(scene))
            changes = settings() + _inputs(scene) + [_clear(scene, pass_) for _ in range(2 * (not has_feedback))]
            commands += scene.random.sample(changes, scene.random.randint(0, 3))
        commands += [{"cmd": "vkCmdEndTransformFeedbackEXT", **counters}] * has_feedback
    return commands


def _within_query(scene, commands):
    """Returns what goes before the pass, in it and after it."""
    kind = scene.pick(
        ["OCCLUSION", "OCCLUSION", "PIPELINE_STATISTICS", "TRANSFORM_FEEDBACK_STREAM", "PRIMITIVES_GENERATED"]
    )
    pool = {
        "queryPool": scene.add(
            "queryPools",
            {"queryType": kind, "queryCount": 64, "pipelineStatistics": scene.pick([1, 0x7FF]) * ("STAT" in kind)},
        )
    }
    count = {"queryCount": scene.pick([4, 64])}
    begin = {"cmd": "vkCmdBeginQuery", "flags": scene.pick([0, 1]) * (kind == "OCCLUSION"), **pool}
    copy = {
        "cmd": "vkCmdCopyQueryPoolResults",
        "dstBuffer": "results",
        "stride": 128,
        "flags": scene.pick([0, 1, 3, 7]),
        "queryCount": 1,
        **pool,
    }
    return (
        [{"cmd": "vkCmdResetQueryPool", **pool, **count}],
        [begin, *commands, {"cmd": "vkCmdEndQuery", **pool}],
        [copy],
    )


class _Target(NamedTuple):
    format: str
    image: str
    view: str
    layout: str
    load: str
    samples: int


def _target(scene, format, size, samples, layers):
    level = scene.pick([0, 0, 0, 1]) * (samples == 1)
    image = scene.image(
        format, [length << level for length in size], samples, layers, level + scene.pick([1, 1, 2]), may_be_unread=True
    )
    view = scene.add("imageViews", {"image": image, "subresourceRange": {"baseMipLevel": level, "levelCount": 1}})
    best = "COLOR_ATTACHMENT_OPTIMAL" if format in COLOURS else "DEPTH_STENCIL_ATTACHMENT_OPTIMAL"
    return _Target(
        format,
        image,
        view,
        scene.pick([best, best, best, "GENERAL"]),
        scene.pick(["CLEAR", "CLEAR", "LOAD", "DONT_CARE"]),
        samples,
    )


def _by_rendering(scene, targets, resolves, pass_, layers):
    def attachment(each):
        described = {
            "imageView": each.view,
            "imageLayout": each.layout,
            "loadOp": each.load,
            "clearValue": scene.clear_value(each.format),
        }
        into, mode = (
            resolves.get(each),
            "AVERAGE" if each.format in COLOURS and "INT" not in each.format else "SAMPLE_ZERO",
        )
        return described | (
            {"resolveMode": mode, "resolveImageView": into.view, "resolveImageLayout": into.layout} if into else {}
        )

    begin = {
        "cmd": "vkCmdBeginRendering",
        "renderArea": pass_.area,
        "layerCount": layers,
        "viewMask": pass_.view_mask,
        "colorAttachments": [attachment(target) for target in targets if target.format in COLOURS],
    }
    pass_.described.update(colorAttachmentFormats=pass_.formats, viewMask=pass_.view_mask)
    for aspect in aspects(pass_.depth) if pass_.depth else ():
        begin[f"{aspect.lower()}Attachment"] = attachment(targets[-1])
        pass_.described[f"{aspect.lower()}AttachmentFormat"] = pass_.depth
    return [*(scene.to_layout(target.image, target.layout) for target in (*targets, *resolves.values())), begin], [
        {"cmd": "vkCmdEndRendering"}
    ]


def _by_render_pass(scene, targets, resolves, pass_, layers, size):
    listed = [*targets, *resolves.values()]

    def reference(each):
        return {"attachment": listed.index(each), "layout": each.layout} if each else {"attachment": 0xFFFF_FFFF}

    colours = [target for target in targets if target.format in COLOURS]
    subpass = {
        "viewMask": pass_.view_mask,
        "colorAttachments": list(map(reference, colours)),
        "resolveAttachments": [reference(resolves.get(target)) for target in colours],
    }
    subpass |= {"depthStencilAttachment": reference(targets[-1])} if pass_.depth else {}
    scene.layouts |= {target.image: scene.pick([target.layout, "GENERAL"]) for target in listed}
    attachments = [
        {
            "format": target.format,
            "samples": target.samples,
            "loadOp": target.load,
            "stencilLoadOp": scene.pick([target.load, "CLEAR"]),
            "finalLayout": scene.layouts[target.image],
        }
        for target in listed
    ]
    masks = {
        "srcStageMask": "ALL_GRAPHICS",
        "dstStageMask": "ALL_GRAPHICS",
        "srcAccessMask": "MEMORY_WRITE",
        "dstAccessMask": ["MEMORY_READ", "MEMORY_WRITE"],
    }
    has_two = scene.maybe(0.3)
    name = scene.add(
        "renderPasses",
        {
            "attachments": attachments,
            "subpasses": [subpass] * (1 + has_two),
            "dependencies": [{"srcSubpass": 0, "dstSubpass": 1, **masks}] * has_two,
        },
    )
    frame = {
        "renderPass": name,
        "width": size[0],
        "height": size[1],
        "layers": layers,
        "attachments": [target.view for target in listed],
    }
    pass_.described.update(renderPass=name)
    begin = {
        "cmd": "vkCmdBeginRenderPass",
        "renderPass": name,
        "framebuffer": scene.add("framebuffers", frame),
        "renderArea": pass_.area,
        "clearValues": [scene.clear_value(target.format) for target in listed],
    }
    return [begin], [{"cmd": "vkCmdNextSubpass"}] * has_two + [{"cmd": "vkCmdEndRenderPass"}]


def _dispatch(scene):
    module = scene.add("modules", compiled(_KERNEL))
    return [
        call("BindPipeline", pipeline=scene.add("pipelines", {"module": module})),
        *[call("Dispatch", groupCountX=3)] * scene.pick([0, 1, 1]),
    ]


def add_pass(scene):
    _add_inputs(scene)
    pick, is_object = scene.pick, scene.maybe()
    formats = [pick(COLOURS) for _ in range(pick([0, 1, 1, 1, 2, 3]))]
    depth = pick(DEPTHS) if not formats or scene.maybe() else None
    size, samples, view_mask = pick(SIZES), pick([1, 1, 1, 2, 4, 8]), pick([0] * 6 + [3, 5])
    layers = view_mask.bit_length() or pick([1, 1, 1, 1, 2])
    pass_ = Pass(formats, depth, samples, view_mask, scene.part_of(*size), {})
    targets = [_target(scene, format, size, samples, layers) for format in (*formats, depth) if format]
    resolves = {
        target: _target(scene, target.format, size, 1, layers)
        for target in targets
        if samples > 1 and scene.maybe() and (target.format in COLOURS or not is_object)
    }
    shared = scene, targets, resolves, pass_, 1 if view_mask else layers
    begin, end = _by_render_pass(*shared, size) if is_object else _by_rendering(*shared)
    before, inside, after = [], _contents(scene, pass_), []
    if scene.maybe(0.15):
        secondary = scene.add("commandBuffers", {"level": "secondary", "queue": "graphics", "commands": inside})
        inside = [{"cmd": "vkCmdExecuteCommands", "commandBuffers": [secondary]}]
    elif scene.maybe(0.3):
        before, inside, after = _within_query(scene, inside)
    elif scene.maybe(0.2):
        condition = {
            "cmd": "vkCmdBeginConditionalRenderingEXT",
            "buffer": "arguments",
            "offset": 8192,
            "flags": pick([0, 1]),
        }
        inside = [condition, *inside, {"cmd": "vkCmdEndConditionalRenderingEXT"}]
    image = pick(targets).image
    is_read = "SAMPLED" in scene.document["images"][image]["usage"]
    return [
        *(_dispatch(scene) if scene.maybe(0.15) else ()),
        *before,
        *begin,
        *inside,
        *end,
        *after,
        scene.to_layout(image, "SHADER_READ_ONLY_OPTIMAL" if is_read else "GENERAL"),
    ]
