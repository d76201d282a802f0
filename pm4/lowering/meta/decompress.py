"""Writing out what metadata stands for, so that an image can be used where the metadata is not understood.

In RADV: radv_process_color_image, radv_decompress_dcc, radv_expand_depth_stencil.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX8
from pm4.lowering.cs.emitter import Event
from pm4.lowering.cs.unknowns import NULL
from pm4.lowering.drawing.targets import note_compression
from pm4.lowering.image.surface import DECOMPRESSING_LAYOUT, GRAPHICS_QUEUE, ImageWord
from pm4.lowering.launching.predication import set_predicate
from pm4.lowering.meta import metadata
from pm4.lowering.meta.saving import meta_scope
from pm4.lowering.meta.scope import (
    DCC_DECOMPRESS_MODE_GFX11,
    MetaPipeline,
    bind_meta_pipeline,
    cover,
    draw_rectangle,
    drawing_to,
    run_kernel,
)
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.operands import ImageOperand, MetaInputs
from pm4.radv.behaviours import Behaviour
from pm4.radv.meta import MetaOp, MetaShader
from pm4.trace.objects.subresources import DEPTH, STENCIL, Rect, View, level_size, whole_level
from pm4.trace.state.draw_state import Formats

_ELIMINATE, _DECOMPRESS_FMASK, _DECOMPRESS_DCC = 2, 5, 6  # Modes of CB_COLOR_CONTROL.
_MODES = {
    MetaOp.ELIMINATE_FAST_CLEAR: _ELIMINATE,
    MetaOp.DECOMPRESS_FMASK: _DECOMPRESS_FMASK,
    MetaOp.DECOMPRESS_DCC: _DECOMPRESS_DCC,
}
THIN_LINES = {"line_width": 0.0}


def _draw_over(
    state: CommandBufferState, view: View, layout: str, why: str, skips_plain_levels: bool, mode: int = 0
) -> None:
    surface, flushes = state.surface(view), mode in (_DECOMPRESS_FMASK, _DECOMPRESS_DCC)
    is_ordered = state.driver.does(Behaviour.ORDERS_DECOMPRESSION)
    for level in view.each_level():
        if skips_plain_levels and not surface.is_compressed_at(level.level):
            continue
        cover(state, area := whole_level(surface.image, level.level))
        for layer in level.each_layer():
            with drawing_to(
                state, layer, DECOMPRESSING_LAYOUT if flushes and is_ordered else layout, area, is_one_aspect=is_ordered
            ):
                state.add_flush_bits(state.before_reads("COLOR_ATTACHMENT_READ", view) if flushes else 0)
                draw_rectangle(state, why)
                if is_ordered and mode == _DECOMPRESS_FMASK and state.chip.generation <= GFX8:
                    state.cs.write(Event("FLUSH_AND_INV_CB_META", "flush the metadata that the draw has changed"))
                state.add_flush_bits(state.after_writes("COLOR_ATTACHMENT_WRITE", view) if flushes else 0)


def _colour_pass(state: CommandBufferState, view: View, op: MetaOp, flag: ImageWord | None, why: str) -> None:
    """The colour block does it in a special mode. The GPU skips it if the image's `flag` says that it can."""
    surface, shader, mode, is_dcc = state.surface(view), MetaShader(op), _MODES[op], op is MetaOp.DECOMPRESS_DCC
    is_partial = surface.has_dcc and surface.is_compressed_at(view.level) and view.layers != surface.image.array_layers
    condition, was_predicated = (
        None if is_partial or flag is None else surface.value_address(flag, view.level),
        state.is_predicated,
    )
    own = MetaPipeline(
        shader,
        Formats(("R8_UNORM",)),
        THIN_LINES,
        colour_mode=DCC_DECOMPRESS_MODE_GFX11 if is_dcc and not state.chip.has_fmask else mode,
    )
    with meta_scope(state, draws=True, keeps_targets=True):
        if condition is not None:
            set_predicate(state, "run the next draws only if the image needs them", condition, "BOOL64", False)
            state.is_predicated = True
        bind_meta_pipeline(state, own)
        _draw_over(
            state,
            view,
            "COLOR_ATTACHMENT_OPTIMAL",
            f"{shader.title} of {view.image}, since {why}",
            is_dcc,
            mode,
        )
        state.add_flush_bits(flush_bits.ALL_OF_COLOUR)
        if condition is not None:
            state.is_predicated = was_predicated
            set_predicate(state, "run all packets again", NULL, "CLEAR", True)
            if state.predicate:
                set_predicate(state, "go back to the program's condition", *state.predicate)
    metadata.note_fast_clear(state, view, False)
    if is_dcc:
        note_compression(state, view, False)


def eliminate_fast_clear(state: CommandBufferState, view: View, why: str) -> None:
    if state.queue_family == GRAPHICS_QUEUE:
        _colour_pass(state, view, MetaOp.ELIMINATE_FAST_CLEAR, ImageWord.NEEDS_ELIMINATING, why)


def decompress_fmask(state: CommandBufferState, view: View, why: str) -> None:
    if state.queue_family == GRAPHICS_QUEUE:
        _colour_pass(state, view, MetaOp.DECOMPRESS_FMASK, None, why)


def finish_fast_clear(state: CommandBufferState, view: View, why: str) -> None:
    surface = state.surface(view)
    if surface.has_dcc if surface.hides_samples else not surface.comp_to_single:
        eliminate_fast_clear(state, view, why)
    if surface.hides_samples:
        decompress_fmask(state, view, why)


def _rewrite(state: CommandBufferState, op: MetaOp, view: View, why: str) -> None:
    surface, why = state.surface(view), f"read {view.image} and write it back plainly, since {why}"
    for level in view.each_level():
        if surface.is_compressed_at(level.level):
            for layer in level.each_layer():
                inputs = MetaInputs(
                    operands=(ImageOperand(layer, is_storage=True), ImageOperand(layer, is_written=True))
                )
                run_kernel(state, MetaShader(op), level_size(surface.image, level.level)[:2], why, inputs)


def decompress_dcc(state: CommandBufferState, view: View, why: str) -> None:
    view = view._replace(format=state.surface(view).image.format)
    if state.queue_family == GRAPHICS_QUEUE:
        _colour_pass(state, view, MetaOp.DECOMPRESS_DCC, ImageWord.NEEDS_DECOMPRESSING, why)
        return
    state.add_flush_bits(state.before_reads("SHADER_READ", view))
    with meta_scope(state, draws=False):
        _rewrite(state, MetaOp.DECOMPRESS_DCC_CS, view, why)
        note_compression(state, view, False)
    state.add_flush_bits(metadata.after_shader(state, view, False) | flush_bits.INVALIDATE_VECTOR)
    state.add_flush_bits(metadata.reset_dcc(state, view, metadata.UNCOMPRESSED, "the pixels are plain now"))


def expand_htile(state: CommandBufferState, view: View, why: str) -> None:
    surface = state.surface(view)
    if state.queue_family == GRAPHICS_QUEUE:
        samples, controls = int(surface.image.samples), ("depth_compress_disable", "stencil_compress_disable")
        own = MetaPipeline(
            MetaShader.of(MetaOp.EXPAND_HTILE, samples),
            Formats(depth="D32_SFLOAT"),
            THIN_LINES | {"rasterization_samples": samples},
            render_control=controls,
        )
        with meta_scope(state, draws=True, keeps_targets=True):
            bind_meta_pipeline(state, own)
            is_apart = state.driver.does(Behaviour.CHANGES_ASPECTS_APART)
            _draw_over(
                state,
                view if is_apart else view._replace(aspects=DEPTH | STENCIL),
                DECOMPRESSING_LAYOUT if is_apart else "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
                f"expand the depth of {view.image}, since {why}",
                True,
            )
        if state.driver.does(Behaviour.FIXES_METADATA_IF_WHOLE):
            state.add_flush_bits(flush_bits.ALL_OF_DEPTH)
        return
    with meta_scope(state, draws=False):
        _rewrite(state, MetaOp.EXPAND_HTILE_CS, view, why)
    state.add_flush_bits(metadata.after_shader(state, view, False) | flush_bits.INVALIDATE_VECTOR)
    if not surface.stores_expand_htile:
        metadata.mark_plain(state, view)


def expand_fmask(state: CommandBufferState, view: View, why: str) -> None:
    image = state.surface(view).image
    with meta_scope(state, draws=False):
        state.add_flush_bits(state.before_reads("SHADER_READ", view))
        run_kernel(
            state,
            MetaShader.of(MetaOp.EXPAND_FMASK, image.samples),
            (*level_size(image, 0)[:2], view.layers),
            f"give each sample of {view.image} its own colour, since {why}",
            MetaInputs(operands=(ImageOperand(view), ImageOperand(view, is_written=True))),
        )
    state.add_flush_bits(metadata.after_shader(state, view, False))
    state.add_flush_bits(metadata.reset_fmask(state, view, "the samples are plain now"))


@contextmanager
def storing_to(state: CommandBufferState, view: View, layout: str, area: Rect) -> Iterator[None]:
    """Keep an image's metadata right around dispatches that write an area of it."""
    surface = state.surface(view)
    bypasses, is_whole = metadata.bypasses_metadata(state, view, layout), area == whole_level(surface.image, 0)
    for aspect in view.each_aspect() if bypasses and not is_whole else ():
        decompress = decompress_dcc if surface.format.is_colour else expand_htile
        decompress(state, aspect, "a shader is about to write a part of it")
    yield
    if bypasses and not state.driver.does(Behaviour.FIXES_METADATA_IF_WHOLE):
        state.add_flush_bits(flush_bits.WAIT_COMPUTE | flush_bits.INVALIDATE_VECTOR)
        metadata.mark_plain(state, view)
    elif bypasses and is_whole:
        metadata.mark_plain(state, view)
