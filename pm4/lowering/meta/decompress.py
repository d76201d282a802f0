"""Writing out what metadata stands for, so that an image can be used where the metadata is not understood."""

from pm4.hardware import flush_bits
from pm4.lowering.cs.unknowns import NULL
from pm4.lowering.drawing.targets import note_compression
from pm4.lowering.image.surface import GRAPHICS_QUEUE
from pm4.lowering.launching.predication import set_predicate
from pm4.lowering.meta import metadata
from pm4.lowering.meta.scope import (
    DCC_DECOMPRESS_MODE_GFX11,
    STORED,
    MetaKernel,
    MetaPipeline,
    bind_meta_pipeline,
    cover,
    draw_rectangle,
    drawing_to,
    meta_scope,
    run_kernel,
)
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.trace.objects.subresources import DEPTH, STENCIL, View, level_size, whole_level
from pm4.trace.state.draw_state import Formats

_ELIMINATE, _DECOMPRESS_FMASK, _DECOMPRESS_DCC = 2, 5, 6  # Modes of CB_COLOR_CONTROL.
_DCC_KERNEL, _HTILE_KERNEL = (
    MetaKernel("decompression of DCC by compute", group=(16, 16, 1), set_bytes=2 * STORED),
    MetaKernel("expansion of HTILE by compute", set_bytes=2 * STORED),
)
THIN_LINES = {"line_width": 0.0}


def _draw_over(
    state: CommandBufferState, view: View, layout: str, why: str, skips_plain_levels: bool, flushes: bool = False
) -> None:
    surface = state.surface(view)
    for level in view.each_level():
        if surface.is_compressed_at(level.level) or not skips_plain_levels:
            cover(state, area := whole_level(surface.image, level.level))
            for layer in level.each_layer():
                with drawing_to(state, layer, layout, area):
                    state.add_flush_bits(state.before_reads("COLOR_ATTACHMENT_READ", view) if flushes else 0)
                    draw_rectangle(state, why)
                    state.add_flush_bits(state.after_writes("COLOR_ATTACHMENT_WRITE", view) if flushes else 0)


def _colour_pass(state: CommandBufferState, view: View, mode: int, what: str, flag: str, why: str) -> None:
    """The colour block does it in a special mode. The GPU skips it if the image's `flag` says that it can."""
    surface, is_dcc = state.surface(view), mode == _DECOMPRESS_DCC
    is_partial = surface.has_dcc and surface.is_compressed_at(view.level) and view.layers != surface.image.array_layers
    condition, was_predicated = None if is_partial else surface.value_address(flag, view.level), state.is_predicated
    own = MetaPipeline(
        what,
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
            f"{what} of {view.image}, since {why}",
            is_dcc,
            flushes=mode != _ELIMINATE,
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


def finish_fast_clear(state: CommandBufferState, view: View, why: str) -> None:
    surface = state.surface(view)
    hides_samples = surface.facts.fmask and not surface.tc_compatible_cmask
    if state.queue_family != GRAPHICS_QUEUE:
        return
    if surface.has_dcc if hides_samples else not surface.comp_to_single:
        _colour_pass(state, view, _ELIMINATE, "fast-clear elimination", "needs_eliminating", why)
    if hides_samples:
        _colour_pass(state, view, _DECOMPRESS_FMASK, "decompression of FMASK", "", why)


def _rewrite(state: CommandBufferState, kernel: MetaKernel, view: View, why: str) -> None:
    surface = state.surface(view)
    for level in filter(surface.is_compressed_at, view.level_numbers):
        for _ in range(view.layers):
            run_kernel(
                state,
                kernel,
                level_size(surface.image, level)[:2],
                f"read {view.image} and write it back plainly, since {why}",
            )


def decompress_dcc(state: CommandBufferState, view: View, why: str) -> None:
    view = view._replace(format=state.surface(view).image.format)
    if state.queue_family == GRAPHICS_QUEUE:
        _colour_pass(state, view, _DECOMPRESS_DCC, "decompression of DCC", "needs_decompressing", why)
        return
    state.add_flush_bits(state.before_reads("SHADER_READ", view))
    with meta_scope(state, draws=False):
        _rewrite(state, _DCC_KERNEL, view, why)
        note_compression(state, view, False)
    state.add_flush_bits(metadata.after_shader(state, view, False) | flush_bits.INVALIDATE_VECTOR)
    state.add_flush_bits(metadata.reset_dcc(state, view, metadata.UNCOMPRESSED, "the pixels are plain now"))


def expand_htile(state: CommandBufferState, view: View, why: str) -> None:
    surface = state.surface(view)
    if state.queue_family == GRAPHICS_QUEUE:
        samples, controls = int(surface.image.samples), ("depth_compress_disable", "stencil_compress_disable")
        own = MetaPipeline(
            f"expansion of HTILE at {samples}x",
            Formats(depth="D32_SFLOAT"),
            THIN_LINES | {"rasterization_samples": samples},
            render_control=controls,
        )
        with meta_scope(state, draws=True, keeps_targets=True):
            bind_meta_pipeline(state, own)
            _draw_over(
                state,
                view._replace(aspects=DEPTH | STENCIL),
                "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
                f"expand the depth of {view.image}, since {why}",
                True,
            )
        return
    with meta_scope(state, draws=False):
        _rewrite(state, _HTILE_KERNEL, view, why)
    state.add_flush_bits(metadata.after_shader(state, view, False) | flush_bits.INVALIDATE_VECTOR)
    state.add_flush_bits(metadata.fill_htile(state, view, metadata.expanded_htile(surface), "the pixels are plain now"))


def expand_fmask(state: CommandBufferState, view: View, why: str) -> None:
    image = state.surface(view).image
    with meta_scope(state, draws=False):
        state.add_flush_bits(state.before_reads("SHADER_READ", view))
        kernel = MetaKernel(f"expansion of FMASK at {int(image.samples)}x", dimensions=3)
        run_kernel(
            state,
            kernel,
            (*level_size(image, 0)[:2], view.layers),
            f"give each sample of {view.image} its own colour, since {why}",
        )
    state.add_flush_bits(metadata.after_shader(state, view, False))
    state.add_flush_bits(metadata.reset_fmask(state, view, "the samples are plain now"))
