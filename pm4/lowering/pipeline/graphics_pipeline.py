"""What the driver makes of a graphics pipeline: its programs, the registers that set them up, and its static state.

In RADV: radv_graphics_pipeline_init.
"""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property, reduce
from typing import NamedTuple

import msgspec

from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import Number
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.dirty import ALL_DYNAMIC, BIT, bits
from pm4.lowering.pipeline.program import Program
from pm4.radv.meta import MetaShader
from pm4.radv.user_data import UserSgpr
from pm4.shader.model import StageInterface
from pm4.trace.state.draw_state import MAX_TARGETS, STATE_KEYS, DrawState, Formats, StateEntries
from pm4.vk.registry import SHADER_STAGE

VERTEX, CONTROL, EVALUATION, GEOMETRY, FRAGMENT = (
    SHADER_STAGE(name) for name in ("VERTEX", "TESSELLATION_CONTROL", "TESSELLATION_EVALUATION", "GEOMETRY", "FRAGMENT")
)
TASK, MESH = SHADER_STAGE("TASK"), SHADER_STAGE("MESH")
POINTS, LINES, TRIANGLES, RECTANGLES = range(4)  # What reaches the rasteriser, as VGT_GS_OUT_PRIM_TYPE has it.
FLOAT_POSITION, COVERAGE, FIXED_POSITION = 0x300, 0x4000, 0x8000  # Inputs of a pixel shader, in SPI_PS_INPUT_ENA.
COMPILER = "the compiler's choice"
_EXEC_ON_HIER_FAIL, _EXEC_ON_NOOP = 1 << 9, 1 << 10  # Of DB_SHADER_CONTROL.
_WITHOUT_RASTER = bits(
    "primitive_topology primitive_restart_enable rasterizer_discard_enable vertex_input patch_control_points"
    " tessellation_domain_origin"
)
_INPUT_ASSEMBLY = bits("primitive_topology primitive_restart_enable vertex_input")
_STENCIL = bits("stencil_op stencil_compare_mask stencil_write_mask stencil_reference")


def first_stage(stages: int) -> int:
    """The stage at which a draw enters a pipeline of these stages."""
    return MESH if stages & MESH else VERTEX


class Ring(Enum):
    """Memory through which stages hand on their results. The preamble sets it up."""

    TESSELLATION = auto()
    GEOMETRY = auto()
    TASK = auto()


class Exports(NamedTuple):
    """The formats in which a pixel shader hands over each colour and depth, and the channels that it writes."""

    colours: tuple[int, ...] = (0,) * MAX_TARGETS
    depth: int = 0
    mask: int = 0
    is_estimated: bool = False


class Patches(NamedTuple):
    """How tessellation is set up for one size of patch. `count` patches share a work-group."""

    writes: Sequence[Write]
    count: Number  # type: ignore[assignment]  # It hides tuple.count, which nothing needs.


@dataclass(eq=False, kw_only=True)
class GraphicsPipeline:
    """`programs` are by Vulkan stage; merged stages share one. `writes` bind them all."""

    name: str
    programs: Mapping[int, Program]
    writes: Sequence[Write]
    exports: Exports
    shader_control: Number
    copy_program: Program | None = None  # It moves a geometry shader's output to the rasteriser, where NGG does not.
    task: ComputeProgram | None = None  # It is not among `programs`, since it runs on another stream.
    is_task_linear: bool = False
    is_ngg: bool = False
    is_estimated: bool = False  # Whether even the packets' places and number may be wrong.
    vertex_descriptors: int = 0
    prolog_writes: Sequence[Write] = ()
    epilog_writes: Sequence[Write] = ()
    patches: Callable[[int], Patches] = lambda _: Patches((), 0)
    pixel_inputs: Number = 0  # SPI_PS_INPUT_ENA, with all that a draw can choose from.
    shading_override: int = 0  # The value of the register that overrides the shading rate.
    primitives_per_group: Number = 0  # Of a geometry shader without NGG.
    interfaces: Mapping[int, StageInterface] = field(default_factory=dict)
    static: StateEntries = field(default_factory=dict)
    needed: int = ALL_DYNAMIC  # The state that its draws emit.
    sample_shading: float | None = None  # The share of samples that it asks to have shaded.
    has_dynamic_strides: bool = False
    has_rate_attachment: bool = False
    is_of_objects: bool = False  # Whether it stands for shader objects that are bound together.
    discard_rectangles: int = 0  # How many it uses, if it says.
    declared_topology: str = "NONE"  # Even if it is dynamic.
    meta: MetaShader | None = None  # Only the driver's own have these three.
    colour_mode: int = 0
    render_control: tuple[str, ...] = ()

    @cached_property
    def stages(self) -> int:
        return sum(self.programs)

    @cached_property
    def bound_programs(self) -> Mapping[int, Program]:
        """All that take descriptors and push constants."""
        return {**self.programs, TASK: self.task} if self.task else self.programs

    @cached_property
    def parts(self) -> list[list[Write]]:
        """Its writes, cut where pairing starts or ends, and before the pixel shader."""
        parts: list[list[Write]] = []
        for write in self.writes:
            if not parts or write.is_paired != parts[-1][0].is_paired or write.first == "SPI_SHADER_PGM_LO_PS":
                parts.append([])
            parts[-1].append(write)
        return parts

    @cached_property
    def first_program(self) -> Program:
        """The one that takes a draw's parameters."""
        return self.programs[first_stage(self.stages)]

    @cached_property
    def all_programs(self) -> list[Program]:
        """In the order of the pipeline."""
        before = dict.fromkeys(program for stage, program in self.programs.items() if stage != FRAGMENT)
        return [*before, *filter(None, [self.copy_program, self.programs.get(FRAGMENT)])]

    @cached_property
    def last_geometry_stage(self) -> int:
        return max(program for program in self.programs if program != FRAGMENT)

    @cached_property
    def before_raster(self) -> Program:
        return self.programs[self.last_geometry_stage]

    def modes(self, stages: int) -> dict[str, int]:
        return {
            name: value
            for stage, interface in self.interfaces.items()
            if stage & stages
            for name, value in interface.modes.items()
        }

    def reads(self, built_in: str, stages: int) -> bool:
        return any(built_in in interface.built_ins for stage, interface in self.interfaces.items() if stage & stages)

    @cached_property
    def reads_coverage(self) -> bool:
        return self.reads("SAMPLE_MASK", FRAGMENT)

    @property
    def guesses_sample_shading(self) -> bool:
        """Whether it has to do with samples, and no facts tell what the compiler has kept of the pixel shaders."""
        program = self.programs.get(FRAGMENT)
        minds_samples = self.reads_coverage or self.is_per_sample or self.sample_shading is not None
        return bool(program and not program.has_facts and not program.meta and minds_samples)

    @cached_property
    def reads_own_pixel(self) -> bool:
        """Whether its pixel shader has input attachments."""
        shaders = self.programs[FRAGMENT].shaders if FRAGMENT in self.programs else ()
        return any(
            resource.kind == "INPUT_ATTACHMENT" and resource.is_read
            for shader in shaders
            for resource in shader.resources
        )

    @cached_property
    def may_store(self) -> bool:
        """Whether its shaders may write memory other than its targets."""
        shaders = (shader for program in self.bound_programs.values() for shader in program.shaders)
        return any(
            shader.uses_addresses or any(resource.is_written for resource in shader.resources) for shader in shaders
        )

    @cached_property
    def pixels_store(self) -> bool:
        """Whether its pixel shader writes memory, for which it has to run even where the tests fail early."""
        if isinstance(self.shader_control, int):
            return bool(self.shader_control & (_EXEC_ON_HIER_FAIL | _EXEC_ON_NOOP))
        shaders = self.programs[FRAGMENT].shaders if FRAGMENT in self.programs else ()
        return any(resource.is_written for shader in shaders for resource in shader.resources)

    @cached_property
    def has_epilog(self) -> bool:
        return FRAGMENT in self.programs and UserSgpr.EPILOG in self.programs[FRAGMENT].slots

    @cached_property
    def culls(self) -> bool:
        """Whether its NGG shader culls primitives itself."""
        return not self.before_raster.slots.keys().isdisjoint((UserSgpr.CULLING, UserSgpr.CULLING_VIEWPORT))

    @cached_property
    def buffers_taken(self) -> int:
        """The dirty bits of the buffers whose descriptors a draw has to upload."""
        has_vertices = UserSgpr.VERTEX_BUFFERS in self.first_program.slots
        return bits("vertex_buffers streamout_buffers" if has_vertices else "streamout_buffers")

    @cached_property
    def stages_with_constants(self) -> int:
        """Those that take push constants or dynamic buffers."""
        return sum(stage for stage, program in self.bound_programs.items() if program.pushed_bytes)

    @cached_property
    def draw_parameters(self) -> list[UserSgpr]:
        """Those that its first program takes, in the order of their registers."""
        every = UserSgpr.BASE_VERTEX, UserSgpr.DRAW_ID, UserSgpr.BASE_INSTANCE
        return [parameter for parameter in every if parameter in self.first_program.slots]

    @cached_property
    def rings(self) -> frozenset[Ring]:
        needed = {
            Ring.TASK: self.task is not None,
            Ring.TESSELLATION: CONTROL in self.programs,
            Ring.GEOMETRY: self.copy_program is not None,
        }
        return frozenset(ring for ring, is_needed in needed.items() if is_needed)

    @cached_property
    def is_per_sample(self) -> bool:
        return FRAGMENT in self.interfaces and self.interfaces[FRAGMENT].is_per_sample

    @cached_property
    def output_primitive(self) -> int | None:
        """None if the topology decides it."""
        if not self.stages & (GEOMETRY | CONTROL | MESH):
            return None
        modes = self.modes(GEOMETRY if GEOMETRY in self.programs else CONTROL | EVALUATION | MESH)
        is_lines = modes.keys() & {"OUTPUT_LINE_STRIP", "OUTPUT_LINES_EXT", "ISOLINES"}
        return POINTS if modes.keys() & {"OUTPUT_POINTS", "POINT_MODE"} else LINES if is_lines else TRIANGLES

    def take_state(self, given: DrawState, dynamic: Collection[str], formats: Formats) -> None:
        """Keep the static state that its draws need. What they do not need is neither bound nor emitted."""

        def may_be(key: str) -> bool:
            return key in dynamic or bool(getattr(given, key))

        blends = {"color_blend_enable", "color_write_mask"} & {*dynamic} or any(
            mask and is_on for mask, is_on in zip(given.color_write_mask, given.color_blend_enable, strict=True)
        )
        unneeded = {
            BIT["depth_bias"]: not may_be("depth_bias_enable"),
            BIT["depth_bounds"]: not may_be("depth_bounds_test_enable"),
            _INPUT_ASSEMBLY: MESH in self.programs,
            BIT["discard_rectangle"]: not may_be("discard_rectangle_enable"),
            BIT["sample_locations"]: not may_be("sample_locations_enable"),
            _STENCIL: not may_be("stencil_test_enable"),
            BIT["blend_constants"]: not (blends and (formats.has_colour or self.is_of_objects)),
            bits("patch_control_points tessellation_domain_origin"): CONTROL not in self.programs,
            ALL_DYNAMIC & ~_WITHOUT_RASTER: given.rasterizer_discard_enable
            and "rasterizer_discard_enable" not in dynamic,
        }
        self.needed = ALL_DYNAMIC & ~reduce(
            operator.or_, (mask for mask, is_unneeded in unneeded.items() if is_unneeded), 0
        )
        if not may_be("logic_op_enable"):
            given = msgspec.structs.replace(given, logic_op="CLEAR")
        self.has_dynamic_strides = "vertex_input_binding_stride" in dynamic
        self.declared_topology = given.primitive_topology
        self.static = {key: getattr(given, key) for key in STATE_KEYS if self.needed & BIT[key] and key not in dynamic}

    @property
    def pixel_code(self) -> str | None:
        """The same for pipelines that share their pixel shader."""
        program = self.programs.get(FRAGMENT)
        return None if program is None else f"{program.facts.code_hash or program.name} {program.facts.instance}"
