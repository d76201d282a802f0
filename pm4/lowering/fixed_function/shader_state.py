"""Fixed-function state that shaders apply themselves, and so are given in user data.

In RADV: radv_emit_fs_state, radv_emit_ngg_state, radv_emit_ngg_culling_state.
"""

from collections.abc import Iterator, Sequence

from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.fixed_function.rasteriser import primitive_of
from pm4.lowering.fixed_function.viewports import axis
from pm4.lowering.pipeline.graphics_pipeline import (
    COVERAGE,
    FIXED_POSITION,
    FLOAT_POSITION,
    FRAGMENT,
    GEOMETRY,
    TRIANGLES,
    VERTEX,
    GraphicsPipeline,
)
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.user_data import UserSgpr
from pm4.support.dwords import log2
from pm4.trace.state.draw_state import Viewport, as_bits

_LINE_MODES = ("DEFAULT", "RECTANGULAR", "BRESENHAM", "RECTANGULAR_SMOOTH")
_SHADED_MASKS = {1: 0xFF, 2: 0x55, 4: 0x11, 8: 0x01}
_INPUT_VERTICES = {"INPUT_LINES": 2, "TRIANGLES": 3, "INPUT_LINES_ADJACENCY": 4, "INPUT_TRIANGLES_ADJACENCY": 6}
_SUBPIXEL_BITS = 8


def culling_viewport(
    pipeline: GraphicsPipeline, viewport: Sequence[Viewport], rasterization_samples: int
) -> Iterator[Write]:
    program = pipeline.before_raster
    if UserSgpr.CULLING_VIEWPORT in program.slots:
        across, down = axis(viewport[0].x, viewport[0].width), axis(viewport[0].y, viewport[0].height)
        terms = across.scale, abs(down.scale), across.offset, -down.offset if down.scale < 0 else down.offset
        values = as_bits(*(term * rasterization_samples for term in terms))
        yield Write(
            program.register_of(UserSgpr.CULLING_VIEWPORT),
            values,
            "give the viewport to the shader, which culls small triangles itself",
        )


def culling(
    driver: Driver,
    primitive: int,
    pipeline: GraphicsPipeline,
    viewport: Sequence[Viewport],
    primitive_topology: str,
    rasterizer_discard_enable: int,
    front_face: str,
    cull_mode: int,
    samples: int,
    conservative_rasterization_mode: str,
    sample_locations_enable: int,
) -> Iterator[Write]:
    program, is_counter_clockwise = (
        pipeline.before_raster,
        (front_face == "COUNTER_CLOCKWISE") != (viewport[0].height < 0),
    )
    settings = cull_mode & 3 | is_counter_clockwise << 2
    if not sample_locations_enable:  # Only then is it known which triangles are too small to cover a sample.
        settings |= 1 << 3 | (log2(samples) - _SUBPIXEL_BITS & 0xFF) << 24
    if not driver.does(Behaviour.CULLS_AFTER_TESSELLATION):
        primitive = primitive_of(primitive_topology, True)
    if primitive != TRIANGLES or conservative_rasterization_mode == "OVERESTIMATE":
        settings = 0
    elif rasterizer_discard_enable:
        settings = 3
    if UserSgpr.CULLING in program.slots:
        yield Write(program.register_of(UserSgpr.CULLING), [settings], "tell the shader which triangles to cull")


def _unused_inputs(pipeline: GraphicsPipeline, samples: int, shades_samples: bool, has_coarse_rate: bool) -> int:
    """A shader that was compiled not knowing the state has code for both cases, and is told which one holds."""
    inputs, program, unused = pipeline.pixel_inputs, pipeline.programs.get(FRAGMENT), 0
    if not (isinstance(inputs, int) and program and UserSgpr.PS_STATE in program.slots):
        return 0
    if inputs & FIXED_POSITION and inputs & FLOAT_POSITION:
        unused |= FIXED_POSITION if shades_samples or has_coarse_rate else FLOAT_POSITION
    if samples == 1 and not (shades_samples or has_coarse_rate):
        unused |= COVERAGE
    return unused & inputs


def pixel_inputs(
    driver: Driver, pipeline: GraphicsPipeline, samples: int, shades_samples: bool, has_coarse_rate: bool
) -> Iterator[Write]:
    inputs, picks = pipeline.pixel_inputs, driver.does(Behaviour.PICKS_PIXEL_INPUTS)
    unused = _unused_inputs(pipeline, samples, shades_samples, has_coarse_rate) if picks else 0
    yield Write(
        "SPI_PS_INPUT_ENA",
        [inputs & ~unused if isinstance(inputs, int) else inputs],
        "say which inputs the pixel shader is given",
        True,
    )


def pixel(
    driver: Driver,
    pipeline: GraphicsPipeline,
    samples: int,
    shaded_samples: int,
    line_mode: str,
    primitive: int,
    raster_primitive: int,
    shades_samples: bool,
    has_coarse_rate: bool,
) -> Iterator[Write]:
    program = pipeline.programs.get(FRAGMENT)
    if not program or UserSgpr.PS_STATE not in program.slots:
        return
    value = samples | _LINE_MODES.index(line_mode) << 4 | _SHADED_MASKS.get(shaded_samples, 1) << 6
    if driver.does(Behaviour.PICKS_PIXEL_INPUTS) and isinstance(pipeline.pixel_inputs, int):
        unused = _unused_inputs(pipeline, samples, shades_samples, has_coarse_rate)
        uses_coverage = pipeline.pixel_inputs & ~unused & COVERAGE and not shades_samples
        value |= raster_primitive << 22 | bool(unused & FIXED_POSITION) << 24 | bool(uses_coverage) << 26
    else:
        value |= primitive << 22
    yield Write(
        program.register_of(UserSgpr.PS_STATE), [value], "tell the pixel shader the samples and the kind of primitive"
    )


def ngg(
    pipeline: GraphicsPipeline, primitive_topology: str, provoking_vertex_mode: str, counted: int, counters: GpuAddress
) -> Iterator[Write]:
    program, stage = pipeline.before_raster, pipeline.last_geometry_stage
    if UserSgpr.NGG_STATE not in program.slots:
        return
    corners = primitive_of(primitive_topology, True) + 1 if stage == VERTEX else 0
    given = max([corners, 1, *(_INPUT_VERTICES.get(mode, 1) for mode in pipeline.modes(stage & GEOMETRY))])
    provoking = given - 1 if provoking_vertex_mode == "LAST_VERTEX" else 0
    yield Write(
        program.register_of(UserSgpr.NGG_STATE),
        [corners | provoking << 3 | counted << 6],
        "tell the shader a primitive's vertices, and which queries count",
    )
    if UserSgpr.QUERY_COUNTERS in program.slots:
        yield Write(
            program.register_of(UserSgpr.QUERY_COUNTERS), [counters.low], "point at the counters of those queries"
        )
