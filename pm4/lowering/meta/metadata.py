"""Filling an image's metadata: DCC, CMASK, FMASK and HTILE. Each function returns the flush that its writes need."""

import math
import operator
from collections.abc import Sequence
from functools import reduce

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX9
from pm4.lowering.drawing.targets import note_compression, store_value, wait_for_clear_values
from pm4.lowering.image.surface import ImageWord, Surface
from pm4.lowering.meta import buffers
from pm4.lowering.meta.saving import meta_scope
from pm4.lowering.meta.scope import run_kernel
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import BufferOperand, ImageOperand, MetaInputs
from pm4.radv.behaviours import Behaviour
from pm4.radv.facts import Extent
from pm4.radv.meta import MetaOp, MetaShader
from pm4.support.dwords import DWORD_MASK, ceil_div, log2, single
from pm4.trace.objects.subresources import DEPTH, STENCIL, View, level_size

UNCOMPRESSED = DWORD_MASK  # As a key of DCC.
MASKED_CLEAR_BYTES = 1024  # What one work-group of a masked clear of HTILE covers.
_PLAIN_CMASK = (0xFFFF_FFFF, 0xDDDD_DDDD, 0xEEEE_EEEE, 0xFFFF_FFFF)  # By the logarithm of the samples.
_PLAIN_FMASK = (0, 0x0202_0202, 0xE4E4_E4E4, 0x7654_3210)  # Each sample has a fragment of its own.
_WIDEST_RANGE = 0xFFFF_0000  # Of a tile of HiZ.
_RATE_BITS = 0xCC0  # Of a dword of HTILE.


def after_shader(state: CommandBufferState, view: View | None, is_whole: bool = True) -> int:
    return flush_bits.WAIT_COMPUTE | state.after_writes("SHADER_WRITE", view, is_whole)


def _fill(
    state: CommandBufferState, view: View, part: str, extent: Extent, value: int, why: str, is_by_layer: bool = True
) -> int:
    surface, (offset, size) = state.surface(view), extent
    layer_bytes = size // surface.image.array_layers
    address = surface.at(offset, part)
    if is_by_layer:
        address, size = address + layer_bytes * view.layer, layer_bytes * view.layers
    with state.cs.estimating(surface.estimated):
        is_by_shader = buffers.fill(
            state, address, size, value, why=f"{why}, so fill the {part} of {view.image} with {value:#x}"
        )
    return after_shader(state, view) | flush_bits.INVALIDATE_VECTOR if is_by_shader else 0


def fill_cmask(state: CommandBufferState, view: View, value: int | None, why: str) -> int:
    surface = state.surface(view)
    value = _PLAIN_CMASK[log2(surface.image.samples) & 3] if value is None else value
    return (
        _fill(state, view, "CMASK", surface.facts.cmask, value, why, state.chip.generation != GFX9)
        if surface.facts.cmask
        else 0
    )


def reset_fmask(state: CommandBufferState, view: View, why: str) -> int:
    surface = state.surface(view)
    return (
        _fill(state, view, "FMASK", surface.facts.fmask, _PLAIN_FMASK[log2(surface.image.samples) & 3], why)
        if surface.facts.fmask
        else 0
    )


def fill_dcc(state: CommandBufferState, view: View, value: int, why: str) -> int:
    note_compression(state, view, True)
    extents = list(enumerate(state.surface(view).facts.metadata))[view.level : view.level + view.levels]
    return reduce(
        operator.or_, [_fill(state, view, f"DCC of level {level}", extent, value, why) for level, extent in extents], 0
    )


def reset_dcc(state: CommandBufferState, view: View, value: int, why: str) -> int:
    actions, tail = fill_dcc(state, view, value, why), state.surface(view).facts.dcc_tail
    return actions | (_fill(state, view, "rest of the DCC", tail, UNCOMPRESSED, why, False) if tail else 0)


def expanded_htile(surface: Surface) -> int:
    """The value that says that a tile is stored plainly, and that nothing is known of its range."""
    return 0xFFFC_000F if not surface.htile_holds_stencil else 0xFFFF_F33F if surface.has_rate_htile else 0xFFFF_F3FF


def cleared_htile(surface: Surface, depth: float) -> int:
    bound = math.floor(single(depth * 0x3FFF) + 0.5) & 0x3FFF if math.isfinite(depth) else 0
    return bound << 18 | ((0x30 if surface.has_rate_htile else 0xF0) if surface.htile_holds_stencil else bound << 4)


def fill_htile(state: CommandBufferState, view: View, value: int, why: str, is_clear: bool = False) -> int:
    surface, mask, actions = state.surface(view), DWORD_MASK, 0
    if surface.htile_holds_stencil:
        masks = state.driver.rate_htile_masks if surface.has_rate_htile else state.driver.htile_masks
        mask = (masks.depth if view.aspects & DEPTH else 0) | (masks.stencil if view.aspects & STENCIL else 0)
        mask &= ~_RATE_BITS if is_clear and surface.has_rate_htile else DWORD_MASK
    parts = [
        (f"HTILE of level {level}", extent)
        for level, extent in enumerate(surface.facts.metadata)
        if level in view.level_numbers
    ]
    if view.levels == surface.image.mip_levels and surface.facts.all_htile:
        parts = [("HTILE", surface.facts.all_htile)]
    for part, extent in parts:
        if mask == DWORD_MASK:
            actions |= _fill(state, view, part, extent, value, why)
            continue
        groups = ceil_div(extent[1] // surface.image.array_layers * view.layers, MASKED_CLEAR_BYTES)
        with state.cs.estimating(surface.estimated), meta_scope(state, draws=False):
            reason = f"{why}, so change some bits of the {part} of {view.image}"
            start = surface.at(extent[0], part) + extent[1] // surface.image.array_layers * view.layer
            inputs = MetaInputs((value & mask, ~mask), "the bits to set and to keep", [BufferOperand(start, True)])
            if state.driver.does(Behaviour.PASSES_ADDRESSES):
                inputs = MetaInputs((*start.halves, *inputs.constants), f"the address, and {inputs.meaning}")
            run_kernel(state, MetaShader(MetaOp.CLEAR_HTILE_MASK), [groups], reason, inputs, in_groups=True)
        actions |= after_shader(state, view)
    return actions


def store_depth_values(state: CommandBufferState, view: View, depth: int, stencil: int, is_zero: bool) -> None:
    why = "keep the values of the fast clear behind the image, for later passes to load"
    if view.aspects == DEPTH | STENCIL:
        store_value(state, view, ImageWord.CLEAR_VALUE, (stencil, depth), why, is_conditional=True)
    for level in view.each_level() if view.aspects != DEPTH | STENCIL else ():
        store_value(
            state,
            level,
            ImageWord.CLEAR_VALUE,
            [depth if view.aspects == DEPTH else stencil],
            why,
            (4 if view.aspects == DEPTH else 0),
            True,
        )
    wait_for_clear_values(state)
    if view.aspects & DEPTH:
        store_value(
            state,
            view,
            ImageWord.CLEARED_TO_ZERO,
            [(DWORD_MASK if is_zero else 0)],
            "note whether the depth is cleared to 0",
            is_conditional=True,
        )


def note_fast_clear(state: CommandBufferState, view: View, is_pending: bool) -> None:
    why = f"note that {'a' if is_pending else 'no'} fast clear has yet to be written to the pixels"
    store_value(state, view, ImageWord.NEEDS_ELIMINATING, (int(is_pending), 0), why)


def store_clear_colour(state: CommandBufferState, view: View, words: Sequence[int]) -> None:
    store_value(
        state,
        view,
        ImageWord.CLEAR_VALUE,
        words,
        "keep the colour of the fast clear behind the image, for later passes to load",
        is_conditional=True,
    )
    if state.surface(view).value_address(ImageWord.CLEAR_VALUE, view.level) is not None:
        wait_for_clear_values(state)


def reset_hiz(state: CommandBufferState, view: View, why: str) -> int:
    """Give each tile the widest range of depths (radv_clear_hiz)."""
    surface = state.surface(view)
    size = surface.level_facts(0).registers.get("PA_SC_HIZ_SIZE_XY")
    width, height = (
        ((size & 0xFFFF) + 1, (size >> 16) + 1)
        if size
        else (ceil_div(side, 8) for side in level_size(surface.image, 0)[:2])
    )
    with state.cs.estimating(surface.estimated):
        for level in view.each_level():
            for layer in level.each_layer():
                inputs = MetaInputs(
                    [_WIDEST_RANGE], "the range of depths", [ImageOperand(layer, is_written=True, is_hiz=True)]
                )
                tiles = [max(side >> level.level, 1) for side in (width, height)]
                run_kernel(
                    state,
                    MetaShader.of(MetaOp.CLEAR_HIZ, surface.image.samples),
                    tiles,
                    f"{why}, so reset the HiZ of {view.image}",
                    inputs,
                )
    return after_shader(state, view, is_whole=False)


def bypasses_metadata(state: CommandBufferState, view: View, layout: str) -> bool:
    """Whether a shader that writes this view leaves its DCC or HTILE wrong."""
    surface, queues = state.surface(view), state.queues(view)
    if surface.format.is_colour:
        return surface.uses_dcc(view.level, layout, queues) and not surface.facts.has_dcc_stores
    return surface.uses_htile(layout, queues) and not surface.stores_expand_htile


def mark_plain(state: CommandBufferState, view: View) -> None:
    """Reset the metadata after a shader has written the pixels."""
    surface, why = state.surface(view), "a shader wrote the pixels plainly"
    if surface.format.is_colour:
        state.add_flush_bits(reset_dcc(state, view, UNCOMPRESSED, why))
    else:
        state.add_flush_bits(fill_htile(state, view, expanded_htile(surface), why))
