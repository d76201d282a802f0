"""Copies, blits, resolves and clears of images, between changes of their layouts."""

from tools.traces.random_graphics.scene import COLOURS, DEPTHS, SIZES, aspects

_COMPRESSED = ["BC1_RGBA_UNORM_BLOCK", "BC7_UNORM_BLOCK"]


def _region(scene, image, level):
    described = scene.document["images"][image]
    width, height, depth = (max(described["extent"].get(axis, 1) >> level, 1) for axis in ("width", "height", "depth"))
    part = (
        {"offset": {}, "extent": {"width": width, "height": height}}
        if "BLOCK" in described["format"]
        else scene.part_of(width, height)
    )
    first = scene.random.randrange(described["arrayLayers"])
    layers = {
        "aspectMask": scene.pick(aspects(described["format"])),
        "mipLevel": level,
        "baseArrayLayer": first,
        "layerCount": described["arrayLayers"] - first,
    }
    return layers, part["offset"], part["extent"] | {"depth": depth}


def _unusual_shapes(size):
    return [
        ((size[0], 1), {"imageType": "1D"}),
        ((size[1], size[1]), {"flags": "CUBE_COMPATIBLE", "layers": 6}),
        (size, {"flags": "MUTABLE_FORMAT"}),
        (size, {"tiling": "LINEAR", "layers": 1, "levels": 1}),
    ]


def add_transfer(scene):
    can_draw, pick = scene.queue == "graphics", scene.pick
    kind = pick(["upload", "download", "copy", "clear", "clear"] + ["blit", "resolve"] * can_draw)
    formats = (
        COLOURS + DEPTHS * (can_draw and kind != "resolve") + _COMPRESSED * 2 * (kind in ("upload", "download", "copy"))
    )
    format, size = pick(formats), pick(SIZES)
    shape = {
        "samples": pick([2, 4, 8])
        if kind == "resolve" or (kind in ("copy", "clear") and "BLOCK" not in format and scene.maybe(0.3))
        else 1
    }
    if format in COLOURS and shape["samples"] == 1 and scene.maybe(0.15):
        size, shape = (*size, 3), {"imageType": "3D"}
    else:
        shape["layers"] = pick([1, 1, 1, 2, 4])
    shape["levels"] = pick([1, 1, 3, 20])
    if format in COLOURS and shape.get("samples") == 1 and scene.maybe(0.25):
        size, unusual = pick(_unusual_shapes(size))
        shape |= unusual
    source, target = (
        scene.image(format, size, **shape),
        scene.image(format, size, **(shape | {"samples": 1, "levels": 1} if kind == "resolve" else shape)),
    )
    as_target = "COLOR_ATTACHMENT_OPTIMAL" if format in COLOURS else "DEPTH_STENCIL_ATTACHMENT_OPTIMAL"
    read, written = (
        pick(["TRANSFER_SRC_OPTIMAL", "GENERAL"]),
        pick(["TRANSFER_DST_OPTIMAL", "TRANSFER_DST_OPTIMAL", "GENERAL"]),
    )
    commands = [scene.to_layout(source, as_target)] if "BLOCK" not in format and scene.maybe() else []
    commands += [scene.to_layout(source, read), scene.to_layout(target, written)]
    level = scene.random.randrange(scene.document["images"][target]["mipLevels"])
    layers, offset, extent = _region(scene, target, level)
    from_image, to_image = {"srcImage": source, "srcImageLayout": read}, {"dstImage": target, "dstImageLayout": written}
    both = {"srcSubresource": layers, "dstSubresource": layers}
    with_buffer = [
        {"imageSubresource": layers, "imageOffset": offset, "imageExtent": extent, "bufferRowLength": pick([0, 2048])}
    ]
    if kind == "upload":
        commands.append({"cmd": "vkCmdCopyBufferToImage", "srcBuffer": "pixels", "regions": with_buffer, **to_image})
    elif kind == "download":
        commands.append({"cmd": "vkCmdCopyImageToBuffer", "dstBuffer": "pixels", "regions": with_buffer, **from_image})
    elif kind == "clear":
        ((key, value),) = scene.clear_value(format).items()
        ranges = pick(
            [
                {},
                {"baseMipLevel": level, "levelCount": 1},
                {"aspectMask": layers["aspectMask"], "baseArrayLayer": layers["baseArrayLayer"]},
            ]
        )
        commands.append(
            {
                "cmd": f"vkCmdClear{key[0].upper()}{key[1:]}Image",
                "image": target,
                "imageLayout": written,
                key: value,
                "ranges": [ranges],
            }
        )
    elif kind == "blit":
        corners = [
            offset,
            {"x": offset["x"] + extent["width"], "y": offset["y"] + extent["height"], "z": extent["depth"]},
        ]
        region = {
            "srcOffsets": corners[:: pick([1, 1, -1]) if extent["depth"] > 1 else 1],
            "dstOffsets": corners,
            **both,
        }
        commands.append({"cmd": "vkCmdBlitImage", "regions": [region], **from_image, **to_image})
    else:
        region = {"srcOffset": pick([{}, offset]), "dstOffset": offset, "extent": extent, **both}
        commands.append({"cmd": f"vkCmd{kind.title()}Image", "regions": [region], **from_image, **to_image})
    return [*commands, scene.to_layout(target, pick(["GENERAL", "TRANSFER_SRC_OPTIMAL"]))]
