"""Binding render targets, and emitting them at the next draw (radv_emit_framebuffer_state)."""

from collections.abc import Iterator, Sequence

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX9, GFX10_3, GFX11, GFX12
from pm4.hardware.registers import CONTEXT, registers_of
from pm4.hardware.targets import LARGEST_TARGET
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.lowering.drawing.target_registers import coarse_zrange, colour_target, depth_target, no_depth_target
from pm4.lowering.drawing.tracking import emit_group
from pm4.lowering.fixed_function.viewports import corners
from pm4.lowering.image.surface import DECOMPRESSING_LAYOUT, GRAPHICS_QUEUE, LAYOUT, Fmask, ImageWord
from pm4.lowering.pipeline.dirty import BIT, dirtied_by
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.packets.type3.flow import COND_EXEC
from pm4.packets.type3.memory import COPY_DATA, WRITE_DATA
from pm4.packets.type3.set_registers import LOAD_CONTEXT_REG_INDEX
from pm4.radv.behaviours import Behaviour
from pm4.trace.objects.subresources import View, in_blocks, level_size, whole_level
from pm4.trace.state.rendering import Attached, Targets

_DEPTH_SLOT = -1

_CLEAR_WORDS, _TARGET_STRIDE = 0x28C8C, 0x3C


def set_targets(state: CommandBufferState, targets: Targets) -> None:
    samples = [
        state.surface(target.view).image.samples if target else 0
        for target in (*targets.colours, targets.depth_stencil)
    ]
    has_hiz = bool(targets.depth_stencil and state.surface(targets.depth_stencil.view).coarse_tests)
    state.graphics.set_targets(targets, max(samples[:-1], default=0), samples[-1], has_hiz)


def bind_targets(state: CommandBufferState, targets: Targets) -> None:
    graphics, area = state.graphics, targets.area
    set_targets(state, targets)
    graphics.is_rendering = True
    graphics.dirty |= dirtied_by(state.driver, "targets rbplus")
    is_at_once = state.driver.does(Behaviour.EMITS_TARGETS_AT_ONCE)
    if state.chip.generation >= GFX12 and not is_at_once:
        graphics.dirty |= BIT["rasterization_samples"]
    _note_levels(state, targets)
    first, second = corners(state.chip, area.x, area.y, area.x + area.width, area.y + area.height)
    why = f"keep drawing within the render area, {area}"
    if not is_at_once:
        state.cs.write(Write("PA_SC_WINDOW_SCISSOR_TL", [first], why), Write("PA_SC_WINDOW_SCISSOR_BR", [second], why))
    elif not targets.is_resumed:
        with state.cs.pairing_context_registers():
            state.cs.write(Write("PA_SC_WINDOW_SCISSOR_TL", [first, second], why), _screen_scissor(state))
        if state.chip.has_fmask:
            state.cs.write(*_dcc_control(state))
        _emit_each_target(state)
        if targets.shading_rates and state.chip.generation >= GFX11:
            with state.cs.pairing_context_registers():
                state.cs.write(*_rate_image(state))


def _note_levels(state: CommandBufferState, targets: Targets) -> None:
    graphics = state.graphics
    for slot, target in (*enumerate(targets.colours), (_DEPTH_SLOT, targets.depth_stencil)):
        if target and state.chip.has_swizzle_modes and (old := graphics.levels.get(slot, 0)) != target.view.level:
            graphics.levels[slot], surface = target.view.level, state.surface(target.view)
            if surface.facts.cmask or surface.is_compressed_at(min(old, target.view.level)):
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
    is_coherent = all(state.surface(target.view).memory(target.view).is_l2_coherent for target in targets.attached)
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
        is_by_micro_engine = name is ImageWord.CLEAR_VALUE and state.driver.does(Behaviour.KEEPS_PREFETCHER_OUT)
        predicate = is_conditional and state.is_predicated
        engine = "ME" if is_by_micro_engine else "PFP"
        fields = {"dst_sel": "MEMORY", "wr_confirm": 1, "engine_sel": engine, "address": address + offset}
        with state.cs.estimating(LAYOUT if state.surface(view).is_estimated else None):
            state.cs.emit_data(WRITE_DATA, why, list(words) * view.levels, **fields, predicate=predicate)


def wait_for_clear_values(state: CommandBufferState) -> None:
    """The prefetcher loads them, and must not do so before the micro engine has written them."""
    is_at_risk = state.driver.does(Behaviour.KEEPS_PREFETCHER_OUT) and state.chip.loads_context_registers
    if is_at_risk and state.queue_family == GRAPHICS_QUEUE:
        state.flusher.pfp_sync_me(predicate=state.is_predicated)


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
        if not state.driver.does(Behaviour.KEEPS_PREFETCHER_OUT):
            state.flusher.pfp_sync_me(predicate=predicate)


def _emit_colour(state: CommandBufferState, slot: int, attached: Attached) -> None:
    view, surface, queues = attached.view, state.surface(attached.view), state.queues(attached.view)
    uses_dcc = surface.uses_dcc(view.level, attached.layout, queues)
    uses_fmask = surface.fmask_use(attached.layout, queues) != Fmask.EXPANDED
    with state.cs.pairing_context_registers():
        emit_group(state, colour_target, surface, view, state.target, slot, uses_dcc, uses_fmask, attached.layout)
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
    is_at_once = state.driver.does(Behaviour.EMITS_TARGETS_AT_ONCE)
    plain = [
        name
        for name, aspect in aspects.items()
        if (is_at_once and not (aspect and surface.is_compressed_at(attached.view.level)))
        or not surface.uses_htile(aspect.layout if aspect else "UNDEFINED", queues)
    ]
    view = attached.view._replace(aspects=sum(aspect.view.aspects for aspect in aspects.values() if aspect))
    controls = [f"{name}_compress_disable" for name in plain]
    if graphics.pipeline and not is_at_once:
        controls += graphics.pipeline.render_control
    holds_rates = graphics.targets.shading_rates is not None and state.chip.generation == GFX10_3
    with state.cs.pairing_context_registers():
        emit_group(state, depth_target, surface, view, state.target, tuple(controls), holds_rates)
    if (flag := surface.value_address(ImageWord.CLEARED_TO_ZERO, view.level)) is not None:
        state.cs.emit(COND_EXEC, "skip the next write unless the last fast clear was to 0", address=flag, exec_count=3)
        state.cs.write(coarse_zrange(surface, view, state.target))
    uses_htile = len(plain) < len(aspects) or attached.layout == DECOMPRESSING_LAYOUT
    if uses_htile and (address := surface.value_address(ImageWord.CLEAR_VALUE, view.level)) is not None:
        has_stencil, why = (
            surface.format.has_stencil,
            "load the values of the last fast clear, which are kept behind the image",
        )
        load_registers(
            state,
            "DB_STENCIL_CLEAR" if has_stencil else "DB_DEPTH_CLEAR",
            1 + has_stencil,
            address + (4 if not has_stencil else 0),
            why,
        )


def _dcc_control(state: CommandBufferState) -> Iterator[Write]:
    chip, attached = state.chip, state.graphics.targets.attached
    fields = {
        "overwrite_combiner_mrt_sharing_disable": chip.generation <= GFX9,
        "overwrite_combiner_watermark": 4 if chip.generation <= GFX9 else 6,
        "disable_constant_encode_ac01": any(state.surface(target.view).changes_sign_in_views for target in attached),
        "disable_constant_encode_reg": chip.has_dcc_constant_encode,
    }
    if chip.has_dcc:
        yield Write(
            "CB_DCC_CONTROL" if chip.has_fmask else "CB_FDCC_CONTROL",
            [fields if chip.has_fmask else 0],
            "set up DCC for all targets",
        )


def _screen_scissor(state: CommandBufferState) -> Write:
    surfaces = [(state.surface(target.view), target.view.level) for target in state.graphics.targets.attached]
    sizes = [in_blocks(whole_level(surface.image, level), surface.format) for surface, level in surfaces]
    width, height = (min([LARGEST_TARGET, *(size[axis] for size in sizes)]) for axis in (2, 3))
    return Write(
        "PA_SC_SCREEN_SCISSOR_BR", [{"br_x": width, "br_y": height}], "keep drawing within the smallest target"
    )


def _emit_each_target(state: CommandBufferState) -> None:
    graphics, targets = state.graphics, state.graphics.targets
    pretends = (
        state.driver.does(Behaviour.SPEEDS_UP_DEPTH_ONLY) and state.chip.allows_rbplus and not targets.formats.colours
    )
    for slot in range(max(len(targets.colours), len(targets.formats.colours), graphics.colour_slots, pretends)):
        if attached := targets.colours[slot] if slot < len(targets.colours) else None:
            _emit_colour(state, slot, attached)
        else:
            emit_group(state, _no_colour_target, slot, pretends and not slot)
    graphics.colour_slots = len(targets.formats.colours)
    if targets.depth_stencil:
        _emit_depth(state, targets.depth_stencil)
    else:
        with state.cs.pairing_context_registers():
            emit_group(state, no_depth_target, state.chip, state.driver)


def _rate_image(state: CommandBufferState) -> list[Write]:
    view = state.graphics.targets.shading_rates
    if view is None:
        return [Write("PA_SC_VRS_RATE_BASE", [0, 0, 0], "there is no image of shading rates")]
    surface, why = state.surface(view), f"take the shading rates from {view.image}"
    layout, (width, height, _) = surface.level_facts(0), level_size(surface.image, view.level)
    address = surface.address + layout.offsets.get("CB_COLOR0_BASE", 0)
    writes = [
        Write(
            "PA_SC_VRS_RATE_BASE",
            [address.bits(8, 32), address.bits(40, 8), {"x_max": width - 1, "y_max": height - 1}],
            why,
        )
    ]
    if state.chip.generation >= GFX12:
        tiling = registers_of(state.target.gpu)["CB_COLOR0_ATTRIB3"].field("color_sw_mode")
        writes.append(Write("PA_SC_VRS_INFO", [tiling.number(layout.registers.get("CB_COLOR0_ATTRIB3", 0))], why))
    return writes


def emit_targets(state: CommandBufferState) -> None:
    """For a driver that leaves this to the first draw."""
    _emit_each_target(state)
    if state.chip.generation >= GFX11:
        uses_image = {"vrs_surface_enable": state.graphics.targets.shading_rates is not None}
        switch = Write("PA_SC_VRS_OVERRIDE_CNTL", [uses_image], "say whether an image gives the shading rates")
        state.cs.write(*_rate_image(state)[::-1], switch)
    state.cs.write(*_dcc_control(state), _screen_scissor(state))
    state.graphics.dirty &= ~BIT["targets"]


def _no_colour_target(slot: int, pretends: bool) -> Iterator[Write]:
    if pretends:
        fields = {"format": "COLOR_32", "number_type": "NUMBER_FLOAT"}
        yield Write(
            "CB_COLOR0_INFO", [fields], "there is no colour target, but with this format RB+ doubles the rate of depth"
        )
    else:
        yield Write(f"CB_COLOR{slot}_INFO", [0], f"there is no colour target {slot}")
