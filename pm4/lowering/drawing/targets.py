"""Binding render targets, and emitting them at the next draw (radv_emit_framebuffer_state)."""

from collections.abc import Iterator, Sequence

from pm4.hardware import flush_bits
from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX9, GFX11, GFX12
from pm4.hardware.registers import CONTEXT, registers_of
from pm4.hardware.targets import LARGEST_TARGET
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.lowering.drawing.target_registers import coarse_zrange, colour_target, depth_target, no_depth_target
from pm4.lowering.drawing.tracking import emit_group
from pm4.lowering.fixed_function.viewports import corners
from pm4.lowering.image.surface import Fmask, ImageWord
from pm4.lowering.pipeline.dirty import BIT, bits
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.flow import COND_EXEC
from pm4.packets.type3.memory import COPY_DATA, WRITE_DATA
from pm4.packets.type3.set_registers import LOAD_CONTEXT_REG_INDEX
from pm4.trace.objects.subresources import View, in_blocks, whole_level
from pm4.trace.state.rendering import Attached, Targets

_ON_BINDING = bits("targets rbplus depth_bias stencil_test_enable color_blend_enable fragment_shading_rate")
_DEPTH_SLOT = -1

_CLEAR_WORDS, _TARGET_STRIDE = 0x28C8C, 0x3C


def set_targets(state: CommandBufferState, targets: Targets) -> None:
    samples = [
        state.surface(each.view).image.samples if each else 0 for each in (*targets.colours, targets.depth_stencil)
    ]
    has_hiz = bool(targets.depth_stencil and state.surface(targets.depth_stencil.view).coarse_tests)
    state.graphics.set_targets(targets, max(samples[:-1], default=0), samples[-1], has_hiz)


def bind_targets(state: CommandBufferState, targets: Targets) -> None:
    graphics, area = state.graphics, targets.area
    set_targets(state, targets)
    graphics.is_rendering = True
    graphics.dirty |= _ON_BINDING | (BIT["rasterization_samples"] if state.chip.generation >= GFX12 else 0)
    first, second = corners(state.chip, area.x, area.y, area.x + area.width, area.y + area.height)
    why = f"keep drawing within the render area, {area}"
    state.cs.write(Write("PA_SC_WINDOW_SCISSOR_TL", [first], why), Write("PA_SC_WINDOW_SCISSOR_BR", [second], why))
    for slot, each in (*enumerate(targets.colours), (_DEPTH_SLOT, targets.depth_stencil)):
        if each and state.chip.has_swizzle_modes and (old := graphics.levels.get(slot, 0)) != each.view.level:
            graphics.levels[slot], surface = each.view.level, state.surface(each.view)
            if surface.facts.cmask or surface.is_compressed_at(min(old, each.view.level)):
                _flush_for_levels(state, slot)


def _flush_for_levels(state: CommandBufferState, slot: int) -> None:
    """Small levels share their metadata, and the cache does not notice."""
    state.add_flush_bits(flush_bits.ALL_OF_DEPTH if slot == _DEPTH_SLOT else flush_bits.ALL_OF_COLOUR)


def return_to_level_0(state: CommandBufferState) -> None:
    """Another command buffer takes every target to have been at its first level."""
    for slot, level in state.graphics.levels.items():
        if level:
            _flush_for_levels(state, slot)
    state.graphics.levels.clear()


def note_stale_l2(state: CommandBufferState) -> None:
    targets = state.graphics.targets
    is_coherent = all(state.surface(each.view).memory(each.view).is_l2_coherent for each in targets.attached)
    state.graphics.is_l2_stale |= targets.inherited is not None or not is_coherent


def unbind_targets(state: CommandBufferState) -> None:
    state.graphics.set_targets(Targets())
    state.graphics.is_rendering = False


def store_value(
    state: CommandBufferState,
    view: View,
    name: ImageWord,
    words: Sequence[Number],
    why: str,
    offset: int = 0,
    is_conditional: bool = False,
) -> None:
    """Write one of the words that the driver keeps for each level of an image, if this image has it."""
    if (address := state.surface(view).value_address(name, view.level)) is not None:
        predicate = is_conditional and state.is_predicated
        state.cs.emit_data(
            WRITE_DATA,
            why,
            list(words) * view.levels,
            dst_sel="MEMORY",
            wr_confirm=1,
            engine_sel="PFP",
            address=address + offset,
            predicate=predicate,
        )


def note_compression(state: CommandBufferState, view: View, is_compressed: bool) -> None:
    store_value(
        state,
        view,
        ImageWord.NEEDS_DECOMPRESSING,
        (int(is_compressed), 0),
        f"note that the image is {'' if is_compressed else 'no longer '}compressed",
    )


def load_registers(
    state: CommandBufferState, first: str, count: int, address: GpuAddress, why: str, predicate: bool = False
) -> None:
    offset = registers_of(state.target.gpu)[first].offset
    if state.chip.loads_context_registers:
        state.cs.emit(
            LOAD_CONTEXT_REG_INDEX,
            why,
            address=address,
            reg_offset=(offset - CONTEXT.start) // 4,
            num_dwords=count,
            predicate=predicate,
        )
    else:
        state.cs.emit(
            COPY_DATA,
            why,
            src_sel="MEMORY",
            dst_sel="REGISTER",
            count_sel=count - 1,
            src_address=address,
            dst_reg=offset // 4,
            predicate=predicate,
        )
        state.flusher.pfp_sync_me(predicate=predicate)


def _emit_colour(state: CommandBufferState, slot: int, attached: Attached) -> None:
    view, surface, queues = attached.view, state.surface(attached.view), state.queues(attached.view)
    uses_dcc = surface.uses_dcc(view.level, attached.layout, queues)
    uses_fmask = surface.fmask_use(attached.layout, queues) != Fmask.EXPANDED
    emit_group(state, colour_target, surface, view, state.target, slot, uses_dcc, uses_fmask)
    if uses_dcc:
        note_compression(state, view, True)
    address = surface.value_address(ImageWord.CLEAR_VALUE, view.level)
    if (
        address is not None
        and (surface.facts.cmask or surface.is_compressed_at(view.level))
        and not surface.comp_to_single
    ):
        why = "load the colour of the last fast clear, which is kept behind the image"
        # RADV does this on gfx11 too, whose tables no longer name the register.
        load_registers(state, hex(_CLEAR_WORDS + _TARGET_STRIDE * slot), 2, address, why, state.is_predicated)


def _emit_depth(state: CommandBufferState, attached: Attached) -> None:
    graphics, surface, queues = state.graphics, state.surface(attached.view), state.queues(attached.view)
    aspects = {"depth": graphics.targets.depth, "stencil": graphics.targets.stencil}
    plain = [
        name for name, each in aspects.items() if not surface.uses_htile(each.layout if each else "UNDEFINED", queues)
    ]
    view = attached.view._replace(aspects=sum(each.view.aspects for each in aspects.values() if each))
    controls = (
        *(graphics.pipeline.render_control if graphics.pipeline else ()),
        *(f"{name}_compress_disable" for name in plain),
    )
    emit_group(state, depth_target, surface, view, state.target, controls)
    if (flag := surface.value_address(ImageWord.CLEARED_TO_ZERO, view.level)) is not None:
        state.cs.emit(COND_EXEC, "skip the next write unless the last fast clear was to 0", address=flag, exec_count=3)
        state.cs.write(coarse_zrange(surface, view, state.target))
    if len(plain) < len(aspects) and (address := surface.value_address(ImageWord.CLEAR_VALUE, view.level)) is not None:
        has_stencil, why = (
            surface.format.has_stencil,
            "load the values of the last fast clear, which are kept behind the image",
        )
        load_registers(
            state,
            "DB_STENCIL_CLEAR" if has_stencil else "DB_DEPTH_CLEAR",
            1 + has_stencil,
            address + 4 * (not has_stencil),
            why,
        )


def _shared_registers(chip: Chip, changes_sign: bool, width: int, height: int) -> Iterator[Write]:
    if chip.generation >= GFX11:
        yield Write("PA_SC_VRS_RATE_BASE", [0, 0, 0], "there is no image of shading rates")
        yield Write("PA_SC_VRS_OVERRIDE_CNTL", [0], "there is no image of shading rates")
    if chip.has_dcc:
        fields = {
            "overwrite_combiner_mrt_sharing_disable": chip.generation <= GFX9,
            "overwrite_combiner_watermark": 4 if chip.generation <= GFX9 else 6,
            "disable_constant_encode_ac01": changes_sign,
            "disable_constant_encode_reg": chip.has_dcc_constant_encode,
        }
        yield Write(
            "CB_DCC_CONTROL" if chip.has_fmask else "CB_FDCC_CONTROL",
            [fields if chip.has_fmask else 0],
            "set up DCC for all targets",
        )
    yield Write("PA_SC_SCREEN_SCISSOR_BR", [{"br_x": width, "br_y": height}], "keep drawing within the smallest target")


def emit_targets(state: CommandBufferState) -> None:
    graphics, targets = state.graphics, state.graphics.targets
    for slot in range(max(len(targets.colours), len(targets.formats.colours), graphics.colour_slots)):
        if attached := targets.colours[slot] if slot < len(targets.colours) else None:
            _emit_colour(state, slot, attached)
        else:
            emit_group(state, _no_colour_target, slot)
    graphics.colour_slots = len(targets.formats.colours)
    if targets.depth_stencil:
        _emit_depth(state, targets.depth_stencil)
    else:
        emit_group(state, no_depth_target, state.chip)
    surfaces = [(state.surface(each.view), each.view.level) for each in targets.attached]
    sizes = [in_blocks(whole_level(surface.image, level), surface.format) for surface, level in surfaces]
    width, height = (min([LARGEST_TARGET, *(each[axis] for each in sizes)]) for axis in (2, 3))
    emit_group(
        state, _shared_registers, state.chip, any(each.changes_sign_in_views for each, _ in surfaces), width, height
    )
    graphics.dirty &= ~BIT["targets"]


def _no_colour_target(slot: int) -> Iterator[Write]:
    yield Write(f"CB_COLOR{slot}_INFO", [0], f"there is no colour target {slot}")
