"""Copying bytes and boxes of images by SDMA (radv_sdma_copy_buffer_image, radv_sdma_copy_image)."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

from pm4.hardware.compute import Triple
from pm4.hardware.generations import GFX10, GFX10_3, GFX12
from pm4.lowering.cs.unknowns import Estimate, GpuAddress, stand_in
from pm4.lowering.image.surface import Surface
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.sdma.control import NOP as SDMA_NOP
from pm4.packets.sdma.linear import COPY_LINEAR
from pm4.packets.sdma.surfaces import COPY_LINEAR_SUBWIN, COPY_T2T, COPY_TILED_SUBWIN
from pm4.radv.behaviours import Behaviour
from pm4.support.dwords import align_up, log2
from pm4.support.text import by
from pm4.trace.fingerprints import window_fingerprint
from pm4.trace.objects.images import Extent3D, Offset3D
from pm4.trace.objects.subresources import Rect, View, in_blocks, whole_level

_LAYOUT = "the layout of the image"
_OF_TILING = ("width", "height", "depth", "element_size", "swizzle_mode", "dimension", "epitch", "mip_max", "mip_id")
# What a box must be aligned to between two tiled images, by the size of a block: in a flat image, and in a volume.
_FLAT_TILES = ((16, 16, 1), (16, 8, 1), (8, 8, 1), (8, 4, 1), (4, 4, 1))
_VOLUME_TILES = ((8, 4, 8), (4, 4, 8), (4, 4, 4), (4, 2, 4), (2, 2, 4))
_VOLUME = 2  # As a `dimension`.
_STAGING_BYTES = 1 << 19


class Window(NamedTuple):
    """A surface and a corner in it, as the fields of a packet without their prefix. A linear one has a `pitch`."""

    fields: Mapping[str, Any]
    is_buffer: bool = False
    is_volume: bool = False

    @property
    def is_linear(self) -> bool:
        return "pitch" in self.fields

    def named(self, prefix: str, *names: str) -> dict[str, Any]:
        return {prefix + name: self.fields[name] for name in names if name in self.fields}

    def moved(self, rows: int, slices: int) -> "Window":
        return Window({**self.fields, "y": self.fields["y"] + rows, "z": self.fields["z"] + slices})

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
    return Window({"address": address, "pitch": rows[0] - 1, "slice_pitch": rows[0] * rows[1] - 1}, is_buffer=True)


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
    corner = {"x": start.x * _blocks_per_texel(surface), "y": start.y, "z": layer}
    return Window(fields | corner, is_volume=surface.image.image_type == "3D")


def copy_bytes(state: CommandBufferState, source: GpuAddress, destination: GpuAddress, size: int) -> None:
    """Copy a run of bytes. Whole dwords go faster, so a few last bytes get a packet of their own."""
    most, done = (1 << 30) - 256 if state.chip.generation >= GFX10_3 else (1 << 22) - 32, 0
    tail = size % 4 if source % 4 == destination % 4 == 0 and size > 4 else 0
    while done < size:
        count = min(size - done - tail, most) or tail
        state.cs.emit(
            COPY_LINEAR,
            f"copy {count} bytes",
            count=count - 1,
            src_address=source + done,
            dst_address=destination + done,
        )
        done += count


def _needs_staging(state: CommandBufferState, source: Window, destination: Window, size: Triple) -> bool:
    """Whether the engine cannot do it in one go, so that RADV goes through a buffer of its own."""
    element = max(window.fields.get("element_size", 0) for window in (source, destination))
    if source.is_buffer or destination.is_buffer:
        buffer, image = (source, destination) if source.is_buffer else (destination, source)
        step = max(4 >> element, 1) if state.chip.generation >= GFX10 else 4
        is_deep = not image.is_linear and (image.fields["z"] or size[2] > 1)
        return bool((buffer.fields["pitch"] + 1) % step or (is_deep and (buffer.fields["slice_pitch"] + 1) % 4))
    if source.is_linear or destination.is_linear:
        return False
    ends = source.fields, destination.fields
    # Up to gfx11, the low bits of a swizzle mode give the order of a tile's pixels: depth, standard, display or render.
    modes = [stand_in(end.get("swizzle_mode", 0)) % (4 if state.chip.generation < GFX12 else 8) for end in ends]
    is_thick = ends[0].get("dimension") == _VOLUME and modes[0] in (1, 2)
    if state.chip.generation >= GFX12:
        is_thick = source.is_volume
        modes = modes if state.driver.does(Behaviour.COMPARES_SWIZZLE_MODES) else [0, 0]
    tile = (_VOLUME_TILES if is_thick else _FLAT_TILES)[element]
    places = [size, *((end["x"], end["y"], end["z"]) for end in ends)]
    return (
        any(value % step for place in places for value, step in zip(place, tile, strict=True))
        or modes[0] != modes[1]
        or all("meta_address" in end for end in ends)
        or (state.chip.generation < GFX10 and any(end.get("mip_max") for end in ends))
    )


def _copy_rows(state: CommandBufferState, source: Window, destination: Window, size: Triple, block_bytes: int) -> None:
    """Between two buffers, whose rows may start anywhere."""
    for row in range(size[1]):
        start, end = (
            window.fields["address"] + row * (window.fields["pitch"] + 1) * block_bytes
            for window in (source, destination)
        )
        copy_bytes(state, start, end, size[0] * block_bytes)


def _band_of(window: Window, row: int, slice: int, block_bytes: int) -> Window:
    """The window from a row of one of its slices on."""
    if not window.is_buffer:
        return window.moved(row, slice)
    blocks = slice * (window.fields["slice_pitch"] + 1) + row * (window.fields["pitch"] + 1)
    return window._replace(fields={**window.fields, "address": window.fields["address"] + blocks * block_bytes})


def _copy_in_bands(state: CommandBufferState, source: Window, destination: Window, size: Triple, view: View) -> None:
    """Each band of rows goes into the staging buffer, and from there to its place."""
    (width, height, depth), pitch = size, align_up(size[0], 4)
    block_bytes = 1 << max(window.fields.get("element_size", 0) for window in (source, destination))
    band = 1 << log2(min(_STAGING_BYTES // (pitch * block_bytes), height * state.surface(view).format.block_height))
    staging = state.addresses.alloc_64bit(f"the staging buffer of {state.name}", _STAGING_BYTES)
    for slice, row in product(range(depth), range(0, height, band)):
        box = width, min(band, height - row), 1
        between = buffer_window(staging, (pitch, box[1], 1))
        read, written = (_band_of(window, row, slice, block_bytes) for window in (source, destination))
        for start, end in ((read, between), (between, written)):
            if start.is_buffer and end.is_buffer:
                _copy_rows(state, start, end, box, block_bytes)
            else:
                _copy_box(state, start, end, box)
            state.cs.emit(SDMA_NOP, "wait for those copies, since the next ones use the staging buffer too")


def copy_window(state: CommandBufferState, source: Window, destination: Window, size: Triple, view: View) -> None:
    """`view` is the part of the image that is copied, or of the source if both are images."""
    if _needs_staging(state, source, destination, size):
        _copy_in_bands(state, source, destination, size, view)
    else:
        _copy_box(state, source, destination, size)


def _copy_box(state: CommandBufferState, source: Window, destination: Window, size: Triple) -> None:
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
