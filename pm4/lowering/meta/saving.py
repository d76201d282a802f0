"""Setting the program's state aside while the driver does work of its own (radv_meta_save, radv_meta_restore)."""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from pm4.hardware import flush_bits
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.drawing import binding
from pm4.lowering.drawing.targets import set_targets
from pm4.lowering.launching.user_data import bind_programs
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT
from pm4.lowering.pipeline.graphics_pipeline import GraphicsPipeline
from pm4.lowering.pipeline.program import Program
from pm4.lowering.state.command_buffer import BindPointState, CommandBufferState, Saved
from pm4.radv.behaviours import Behaviour
from pm4.trace.state.draw_state import (
    STATE_KEYS,
    StateEntries,
)
from pm4.vk.registry import (
    COMPUTE_BIND_POINT,
    COMPUTE_STAGE,
    GRAPHICS_BIND_POINT,
    GRAPHICS_STAGES,
)

_QUERY_TYPES_WITH_STATISTICS = ("PIPELINE_STATISTICS", "PRIMITIVES_GENERATED", "TRANSFORM_FEEDBACK_STREAM")


def statistics_users(state: CommandBufferState) -> int:
    """How many queries need the hardware's statistics to count."""
    kinds = _QUERY_TYPES_WITH_STATISTICS[: 1 if state.chip.has_ngg_streamout else None]
    return sum(state.graphics.queries.by_type[kind] for kind in kinds)


def switch_statistics(state: CommandBufferState, is_on: bool) -> None:
    state.pending_flush_bits &= ~(flush_bits.START_STATISTICS | flush_bits.STOP_STATISTICS)
    state.add_flush_bits(flush_bits.START_STATISTICS if is_on else flush_bits.STOP_STATISTICS)


def _switch_queries(state: CommandBufferState, is_on: bool) -> None:
    graphics, active = state.graphics, state.graphics.queries.by_type
    if statistics_users(state):
        switch_statistics(state, is_on)
    if active["OCCLUSION"] > 0:
        graphics.dirty |= BIT["occlusion"]
    if active["PRIMITIVES_GENERATED"] > 0 and not state.chip.has_ngg_streamout:
        graphics.dirty |= BIT["streamout"]
    if active["PIPELINE_STATISTICS"] > 0 or +graphics.queries.emulated:
        graphics.dirty |= BIT["ngg_user_data"]


def _restore_graphics(state: CommandBufferState, pipeline: GraphicsPipeline | None, values: StateEntries) -> None:
    if pipeline:
        binding.bind_pipeline(state, pipeline)
    state.graphics.values.update(values)
    state.graphics.dirty |= ALL_DYNAMIC | BIT["guardband"]


def _restore_compute(state: CommandBufferState, programs: Mapping[int, Program]) -> None:

    if programs:
        bind_programs(state, COMPUTE_BIND_POINT, programs)


def _restore_set(point: BindPointState, address: GpuAddress | None) -> None:
    if address is not None and point.set_addresses[0] is not address:
        point.set_addresses[0] = address
        point.dirty_sets.add(0)


def _restore_constants(state: CommandBufferState, saved: Container[Saved]) -> None:
    if Saved.COMPUTE_PIPELINE in saved or not state.driver.does(Behaviour.RESTORES_ONCE):
        state.dirty_push_stages |= COMPUTE_STAGE
    if Saved.GRAPHICS_PIPELINE in saved:
        state.dirty_push_stages |= GRAPHICS_STAGES


def save(state: CommandBufferState, *parts: Saved) -> None:
    """Keep parts of the state as they are now, unless the present scope has kept them already."""
    restores, graphics = state.meta_restores, state.graphics
    assert restores is not None
    for part in parts:
        if part in restores:
            continue
        if part is Saved.GRAPHICS_PIPELINE:
            values = {key: getattr(graphics.values, key) for key in STATE_KEYS}
            restores[part] = partial(_restore_graphics, state, graphics.pipeline, values)
        elif part is Saved.COMPUTE_PIPELINE:
            restores[part] = partial(_restore_compute, state, state.compute.programs)
        elif part is Saved.CONSTANTS:
            restores[part] = partial(_restore_constants, state, restores)
        else:
            point = state.bind_points[GRAPHICS_BIND_POINT if part is Saved.GRAPHICS_SET else COMPUTE_BIND_POINT]
            restores[part] = partial(_restore_set, point, point.set_addresses.get(0))


@contextmanager
def _scope(state: CommandBufferState) -> Iterator[None]:
    """Queries do not count meanwhile, and all that is saved meanwhile is restored at the end."""
    graphics, restores = state.graphics, dict[Saved, Callable[[], None]]()
    outer = state.meta_restores, state.meta_inputs, graphics.is_suspended
    state.meta_restores, graphics.is_suspended = restores, True
    _switch_queries(state, False)
    yield
    for restore in restores.values():
        restore()
    if (bound := graphics.pipeline) and bound.is_of_objects and state.driver.does(Behaviour.RESTORES_ONCE):
        state.bind_points[GRAPHICS_BIND_POINT].programs = {}
        binding.bind_pipeline(state, bound, even_if_bound=True)  # Also where nothing has replaced them.
    state.meta_restores, state.meta_inputs, graphics.is_suspended = outer
    _switch_queries(state, True)


def command_scope(state: CommandBufferState) -> AbstractContextManager[None]:
    """The one scope for all work of a command, for a driver that has such."""
    has_scope = state.driver.does(Behaviour.RESTORES_ONCE) and state.meta_restores is None
    return _scope(state) if has_scope else nullcontext()


@contextmanager
def meta_scope(
    state: CommandBufferState, *, draws: bool, is_conditional: bool = True, keeps_targets: bool = False
) -> Iterator[None]:
    """The scope of one piece of work. Within `command_scope` it leaves the restoring to that."""
    graphics = state.graphics
    with nullcontext() if is_conditional else state.unconditional():
        if state.driver.does(Behaviour.RESTORES_ONCE):
            with command_scope(state):
                yield
            return
        targets, was_rendering = graphics.targets, graphics.is_rendering
        with _scope(state):
            save(state, Saved.GRAPHICS_PIPELINE if draws else Saved.COMPUTE_PIPELINE, Saved.CONSTANTS)
            yield
        if keeps_targets:
            set_targets(state, targets)
            graphics.is_rendering, graphics.dirty = was_rendering, graphics.dirty | BIT["targets"]
