"""Copying a box of an image by SDMA (radv_sdma_copy_buffer_image, radv_sdma_copy_image)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pm4.hardware.compute import Triple
from pm4.hardware.generations import GFX10
from pm4.lowering.cs.unknowns import Estimate, GpuAddress, stand_in
from pm4.lowering.image.surface import Surface
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.sdma.surfaces import COPY_LINEAR_SUBWIN, COPY_T2T, COPY_TILED_SUBWIN
from pm4.support.dwords import log2
from pm4.support.text import by
from pm4.trace.fingerprints import window_fingerprint
from pm4.trace.objects.images import Extent3D, Offset3D
from pm4.trace.objects.subresources import Rect, View, in_blocks, whole_level

_LAYOUT = "the layout of the image"
_OF_TILING = ("width", "height", "depth", "element_size", "swizzle_mode", "dimension", "epitch", "mip_max", "mip_id")
_TILE_TO_TILE = ((16, 16), (16, 8), (8, 8), (8, 4), (4, 4))  # What a box must be aligned to, by the size of a block.


class Window(NamedTuple):
    """A surface and a corner in it, as the fields of a packet without their prefix. A linear one has a `pitch`."""

    fields: Mapping[str, Any]

    @property
    def is_linear(self) -> bool:
        return "pitch" in self.fields

    def named(self, prefix: str, *names: str) -> dict[str, Any]:
        return {prefix + name: self.fields[name] for name in names if name in self.fields}

    def corner(self, prefix: str) -> dict[str, Any]:
        return self.named(prefix, "address", "x", "y", "z", "pitch", "slice_pitch")

    @property
    def compression(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.fields.items() if name not in (*_OF_TILING, "address", "x", "y", "z")
        }


def _blocks_per_texel(surface: Surface) -> int:
    """Pixels of 96 bits are moved as three of 32."""
    return 3 if surface.format.block_bytes == 12 else 1


def size_in_blocks(state: CommandBufferState, view: View, extent: Extent3D) -> Triple:
    surface = state.surface(view)
    area = in_blocks(Rect(0, 0, extent.width, extent.height), surface.format)
    return (
        area.width * _blocks_per_texel(surface),
        area.height,
        extent.depth if surface.image.image_type == "3D" else view.layers,
    )


def buffer_window(address: GpuAddress, rows: Triple) -> Window:
    return Window({"address": address, "pitch": rows[0] - 1, "slice_pitch": rows[0] * rows[1] - 1})


def _usual_fields(state: CommandBufferState, view: View) -> dict[str, Any]:
    surface = state.surface(view)
    image, size = surface.image, in_blocks(whole_level(surface.image, 0), surface.format)
    fields: dict[str, Any] = {
        "address": 0,
        "element_size": log2(surface.format.block_bytes // _blocks_per_texel(surface)),
    }
    if image.tiling == "LINEAR":
        return fields | {
            "pitch": Estimate(size.width - 1, _LAYOUT),
            "slice_pitch": Estimate(size.width * size.height - 1, _LAYOUT),
        }
    fields |= {
        "width": size.width - 1,
        "height": size.height - 1,
        "depth": max(image.extent.depth, image.array_layers) - 1,
    }
    return fields | {
        "swizzle_mode": Estimate(0, _LAYOUT),
        "dimension": Estimate(1, _LAYOUT),
        "mip_max": image.mip_levels - 1,
        "mip_id": view.level,
    }


def image_window(state: CommandBufferState, view: View, offset: Offset3D | None) -> Window:
    surface, offset = state.surface(view), offset or Offset3D()
    probed = state.device.facts.sdma_windows.get(window_fingerprint(state.trace, view))
    if probed is None:
        state.device.estimates[f"image {view.image}"] = None
    fields = {
        name: surface.address + value if name.endswith("address") else value
        for name, value in (probed or _usual_fields(state, view)).items()
    }
    start = in_blocks(Rect(offset.x, offset.y, 0, 0), surface.format)
    layer = offset.z if surface.image.image_type == "3D" else view.layer
    return Window(fields | {"x": start.x * _blocks_per_texel(surface), "y": start.y, "z": layer})


def _needs_staging(state: CommandBufferState, source: Window, destination: Window, size: Triple) -> bool:
    """Whether the engine cannot do it in one go, so that RADV goes through a buffer of its own, row by row."""
    element = max(window.fields.get("element_size", 0) for window in (source, destination))
    if source.is_linear or destination.is_linear:
        linear, other = sorted((source, destination), key=lambda window: "element_size" in window.fields)
        if "element_size" in linear.fields:
            return False
        step = max(4 >> element, 1) if state.chip.generation >= GFX10 else 4
        is_deep = not other.is_linear and (other.fields["z"] or size[2] > 1)
        return bool((linear.fields["pitch"] + 1) % step or (is_deep and (linear.fields["slice_pitch"] + 1) % 4))
    ends = source.fields, destination.fields
    places = [size[:2], *((end["x"], end["y"]) for end in ends)]
    return (
        any(value % step for place in places for value, step in zip(place, _TILE_TO_TILE[element], strict=True))
        or len({stand_in(end.get("swizzle_mode", 0)) % 4 for end in ends}) > 1
        or all("meta_address" in end for end in ends)
        or (state.chip.generation < GFX10 and any(end.get("mip_max") for end in ends))
    )


def copy_window(state: CommandBufferState, source: Window, destination: Window, size: Triple) -> None:
    if _needs_staging(state, source, destination, size):
        state.device.not_lowered[state.cs.command] = f"{state.cs.command.cmd} (that SDMA has to do row by row)"
        return
    why, fields = (
        f"copy {by(size)} blocks",
        {f"rect_{axis}": length - 1 for axis, length in zip("xyz", size, strict=True)},
    )
    if source.is_linear and destination.is_linear:
        fields |= source.named("", "element_size") | destination.named("", "element_size")
        state.cs.emit(COPY_LINEAR_SUBWIN, why, **fields, **source.corner("src_"), **destination.corner("dst_"))
    elif source.is_linear or destination.is_linear:
        tiled, linear = (destination, source) if source.is_linear else (source, destination)
        fields |= tiled.corner("tiled_") | tiled.named("", *_OF_TILING) | tiled.compression | linear.corner("linear_")
        if tiled is source and "write_compress_enable" in fields:
            fields["write_compress_enable"] = 0
        state.cs.emit(COPY_TILED_SUBWIN, why, detile=tiled is source, **fields)
    else:
        for prefix, window in (("src_", source), ("dst_", destination)):
            tiling = [name for name in _OF_TILING if state.chip.generation >= GFX10 or not name.startswith("mip_")]
            fields |= window.corner(prefix) | window.named(prefix, *tiling) | window.compression
        if "meta_address" in source.fields:
            fields |= {"dcc_dir": 1, "write_compress_enable": 0}
        state.cs.emit(COPY_T2T, why, **fields)
