"""Barriers, and the work that a change of an image's layout needs (radv_barrier, radv_handle_image_transition)."""

from collections.abc import Sequence

from pm4.hardware import flush_bits
from pm4.lowering.cs.barrier_flushes import (
    ANY_MEMORY,
    DMA_STAGES,
    after_writes,
    before_generated_commands,
    before_reads,
    waits_for,
)
from pm4.lowering.drawing.hiz import note_hiz
from pm4.lowering.drawing.targets import note_stale_l2
from pm4.lowering.image.surface import ALL_QUEUES, COMPUTE_QUEUE, Fmask
from pm4.lowering.launching import cp_dma
from pm4.lowering.meta import decompress, metadata
from pm4.lowering.meta.saving import command_scope
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.radv.behaviours import Behaviour
from pm4.trace.objects.subresources import DEPTH, STENCIL, View
from pm4.trace.work import Barrier, LayoutChange
from pm4.vk.registry import ANY_FAMILY, STAGE

_BOTTOM = STAGE("BOTTOM_OF_PIPE")
# Those that stand for one layout of depth and another of stencil.
_SHARED_LAYOUTS = {
    "ATTACHMENT_OPTIMAL",
    "READ_ONLY_OPTIMAL",
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL",
    "DEPTH_STENCIL_READ_ONLY_OPTIMAL",
    "DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL",
    "DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL",
}
_FIRST_USE = "the image's contents are undefined"


def _owner(state: CommandBufferState, family: int) -> int:
    return state.queue_family if family == ANY_FAMILY else 1 << family if family < 8 else ALL_QUEUES


def _start_depth(state: CommandBufferState, view: View) -> None:
    surface = state.surface(view)
    state.add_flush_bits(state.after_writes("DEPTH_STENCIL_ATTACHMENT_WRITE", view))
    if surface.format.has_stencil and view.aspects != DEPTH | STENCIL:  # The other aspect's bits are read, and kept.
        state.add_flush_bits(state.before_reads("SHADER_READ", view))
    state.add_flush_bits(metadata.fill_htile(state, view, metadata.expanded_htile(surface), _FIRST_USE))
    metadata.store_depth_values(state, view, 0, 0, False)


def _start_hiz(state: CommandBufferState, view: View) -> None:
    state.add_flush_bits(state.after_writes("DEPTH_STENCIL_ATTACHMENT_WRITE", view))
    state.add_flush_bits(metadata.reset_hiz(state, view, _FIRST_USE))
    note_hiz(state, view, (view.layer, view.layers) == (0, state.surface(view).image.array_layers))


def _start_colour(state: CommandBufferState, view: View, will_use_dcc: bool) -> None:
    surface = state.surface(view)
    state.add_flush_bits(state.after_writes("COLOR_ATTACHMENT_WRITE", view))
    actions = metadata.fill_cmask(state, view, None, _FIRST_USE) | metadata.reset_fmask(state, view, _FIRST_USE)
    if surface.is_compressed_at(view.level):
        actions |= metadata.reset_dcc(state, view, 0 if will_use_dcc else metadata.UNCOMPRESSED, _FIRST_USE)
    if surface.facts.cmask or surface.is_compressed_at(view.level):
        metadata.note_fast_clear(state, view, False)
        metadata.store_clear_colour(state, view, (0, 0))
    state.add_flush_bits(actions)


def _change_colour(state: CommandBufferState, view: View, old: tuple[str, int], new: tuple[str, int]) -> None:
    """`old` and `new` are a layout and the queues that may use the image in it."""
    surface, why = state.surface(view), f"that is not understood in the layout {new[0]}"
    has_dcc = surface.is_compressed_at(view.level)
    if old[0] == "UNDEFINED":
        _start_colour(state, view, surface.uses_dcc(view.level, *new))
        return
    drops_dcc = surface.uses_dcc(view.level, *old) and not surface.uses_dcc(view.level, *new)
    drops_clear = not drops_dcc and surface.may_be_fast_cleared(*old) and not surface.may_be_fast_cleared(*new)
    before, after = surface.fmask_use(*old), surface.fmask_use(*new)
    drops_samples = before == Fmask.COMPRESSED and after < before
    drops_dcc_too = drops_samples and has_dcc and not surface.facts.has_dcc_stores
    if state.driver.does(Behaviour.ORDERS_DECOMPRESSION):
        if drops_dcc or drops_dcc_too:
            decompress.decompress_dcc(state, view, why)
        elif drops_samples or (drops_clear and surface.hides_samples):
            if surface.has_dcc and not surface.comp_to_single:
                decompress.eliminate_fast_clear(state, view, why)
            decompress.decompress_fmask(state, view, why)
        elif drops_clear and not surface.comp_to_single:
            decompress.eliminate_fast_clear(state, view, why)
    else:
        if has_dcc and old[0] == "PREINITIALIZED":
            state.add_flush_bits(
                metadata.reset_dcc(state, view, metadata.UNCOMPRESSED, "the host wrote the pixels plainly")
            )
        elif drops_dcc:
            decompress.decompress_dcc(state, view, why)
        elif drops_clear:
            decompress.finish_fast_clear(state, view, why)
        if drops_dcc_too and not drops_dcc:
            decompress.decompress_dcc(state, view, why)
        elif drops_samples and not drops_clear:
            decompress.finish_fast_clear(state, view, why)
    if after == Fmask.EXPANDED and after < before:
        decompress.expand_fmask(state, view, f"FMASK is not understood in the layout {new[0]}")


def change_layout(state: CommandBufferState, change: LayoutChange) -> None:
    is_apart = state.driver.does(Behaviour.CHANGES_ASPECTS_APART) and not _SHARED_LAYOUTS.isdisjoint(
        (change.old, change.new)
    )
    for view in change.view.each_aspect() if is_apart else [change.view]:
        _change_layout(state, change._replace(view=view))


def _change_layout(state: CommandBufferState, change: LayoutChange) -> None:
    view, surface = change.view, state.surface(change.view)
    giver, taker = (_owner(state, family) for family in change.families)
    if surface.image.sharing_mode == "EXCLUSIVE" and change.families[0] != change.families[1]:
        is_left_to_graphics = state.queue_family == COMPUTE_QUEUE and 0 in change.families
        if (
            giver == ALL_QUEUES or is_left_to_graphics
        ):  # Of the two barriers that hand an image over, one does the work.
            return
    old, new = (change.old, surface.queues(giver)), (change.new, surface.queues(taker))
    if (
        change.old == "UNDEFINED" != change.new
        and "HIZ" in surface.coarse_tests
        and state.driver.does(Behaviour.GUARDS_HIZ)
    ):
        _start_hiz(state, view)
    if old == new or not (surface.is_compressed_at(view.level) or surface.facts.cmask or surface.facts.fmask):
        return
    if surface.format.is_colour:
        _change_colour(state, view._replace(format=surface.image.format), old, new)
    elif change.old == "UNDEFINED":
        _start_depth(state, view)
    elif surface.uses_htile(*old) and not surface.uses_htile(*new):
        state.add_flush_bits(flush_bits.ALL_OF_DEPTH)
        decompress.expand_htile(state, view, f"HTILE is not understood in the layout {change.new}")
        state.add_flush_bits(flush_bits.ALL_OF_DEPTH)


def barrier(state: CommandBufferState, barriers: Sequence[Barrier]) -> None:
    """Leave what the barriers need pending. Only layout changes and a wait for DMA are emitted at once."""
    if state.graphics.is_rendering:
        note_stale_l2(state)
    sources = destinations = before = after = 0
    changes = []
    for barrier in barriers:
        memory = ANY_MEMORY
        if barrier.change:
            changes.append(barrier.change)
            memory = state.surface(barrier.change.view).memory(barrier.change.view)
        sources |= barrier.src_stages
        destinations |= barrier.dst_stages
        before |= after_writes(barrier.src_stages, barrier.src_access, state.driver, memory)
        after |= before_reads(barrier.dst_stages, barrier.dst_access, state.chip, memory, state.graphics.is_l2_stale)
        if state.device.generates_commands:
            after |= before_generated_commands(barrier.dst_stages, barrier.dst_access, state.chip)
    state.add_flush_bits(before | (waits_for(sources) if changes or destinations not in (0, _BOTTOM) else 0))
    state.gang.barrier(sources, 0, state.pending_flush_bits, state.is_dma_busy)
    if changes or state.driver.does(Behaviour.RESTORES_ONCE):
        with command_scope(state):
            for change in changes:
                change_layout(state, change)
    state.gang.barrier(0, destinations, state.pending_flush_bits, state.is_dma_busy)
    if sources & DMA_STAGES:
        cp_dma.wait_until_idle(state)
    state.add_flush_bits(after)
