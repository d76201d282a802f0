"""Fixed-function state that shaders apply themselves, and so are given in user data."""

from collections.abc import Iterator, Sequence

from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.fixed_function.rasteriser import primitive_of
from pm4.lowering.fixed_function.viewports import transform
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT, GEOMETRY, TRIANGLES, VERTEX, GraphicsPipeline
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
        half_width, x, half_height, y = (each * rasterization_samples for each in transform(viewport[0]))
        values = as_bits(half_width, abs(half_height), x, -y if half_height < 0 else y)
        yield Write(
            program.register_of(UserSgpr.CULLING_VIEWPORT),
            values,
            "give the viewport to the shader, which culls small triangles itself",
        )


def culling(
    pipeline: GraphicsPipeline,
    viewport: Sequence[Viewport],
    primitive_topology: str,
    rasterizer_discard_enable: int,
    front_face: str,
    cull_mode: int,
    samples: int,
) -> Iterator[Write]:
    program, is_counter_clockwise = (
        pipeline.before_raster,
        (front_face == "COUNTER_CLOCKWISE") != (viewport[0].height < 0),
    )
    settings = cull_mode & 3 | is_counter_clockwise << 2 | 1 << 3 | (log2(samples) - _SUBPIXEL_BITS & 0xFF) << 24
    settings = (
        0 if primitive_of(primitive_topology, True) != TRIANGLES else 3 if rasterizer_discard_enable else settings
    )
    if UserSgpr.CULLING in program.slots:
        yield Write(program.register_of(UserSgpr.CULLING), [settings], "tell the shader which triangles to cull")


def pixel(
    pipeline: GraphicsPipeline, samples: int, shaded_samples: int, line_mode: str, primitive: int
) -> Iterator[Write]:
    program = pipeline.programs.get(FRAGMENT)
    if program and UserSgpr.PS_STATE in program.slots:
        value = (
            samples | _LINE_MODES.index(line_mode) << 4 | _SHADED_MASKS.get(shaded_samples, 1) << 6 | primitive << 22
        )
        yield Write(
            program.register_of(UserSgpr.PS_STATE),
            [value],
            "tell the pixel shader the samples and the kind of primitive",
        )


def ngg(
    pipeline: GraphicsPipeline, primitive_topology: str, provoking_vertex_mode: str, counted: int, counters: GpuAddress
) -> Iterator[Write]:
    program, stage = pipeline.before_raster, pipeline.last_geometry_stage
    if UserSgpr.NGG_STATE not in program.slots:
        return
    corners = primitive_of(primitive_topology, True) + 1 if stage == VERTEX else 0
    given = max([corners, 1, *(_INPUT_VERTICES.get(each, 1) for each in pipeline.modes(stage & GEOMETRY))])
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
