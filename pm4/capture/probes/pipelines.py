"""The probe of a pipeline: the commands that launch it with marked inputs, and the facts that their packets give."""

import json
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from functools import cache, cached_property

import msgspec
from msgspec.structs import replace

from pm4.capture.driver_process import Repeat
from pm4.capture.probes.plan import Json, Plan, Results, Step
from pm4.capture.probes.user_data import (
    FIRST_INSTANCE,
    FIRST_VERTEX,
    HALF_WIDTH,
    PUSH_MARKER,
    VIEW_INDEX,
    Change,
    Steps,
    UserDataReader,
)
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.effects import Transfer
from pm4.execution.pointers import full_address
from pm4.execution.registers import Launch
from pm4.hardware.compute import PROGRAM_REGISTERS
from pm4.hardware.registers import SH
from pm4.lowering.descriptors.layout import DESCRIPTOR_BYTES
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, FRAGMENT, MESH, TASK, VERTEX
from pm4.lowering.pipeline.stages import COARSE_SHADING_REGISTERS, place_stages, shader_runs, uses_ngg
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import HardwareStage
from pm4.radv.facts import PipelineFacts, ProgramFacts, Registers, Statistics
from pm4.radv.user_data import UserData, UserSgpr
from pm4.shader.model import StageInterface
from pm4.support import dwords
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.trace.commands.generated import CmdExecuteGeneratedCommands
from pm4.trace.fingerprints import generation_fingerprint
from pm4.trace.json.to_json import record_json
from pm4.trace.objects.pipeline_create_info import InputAssemblyState, TessellationState
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.resources import DeviceAddress, dynamic_count
from pm4.trace.objects.shaders import shader_of
from pm4.trace.record import BufferName
from pm4.trace.state.draw_state import MAX_TARGETS, dynamic_keys, formats_of
from pm4.vk.registry import COMPUTE_STAGE, PUSH_CONSTANT_BYTES, RAY_STAGES

_AREA = {"extent": {"width": 8, "height": 8}}
_UPLOADED_DWORDS = 257  # The driver puts so long an update straight after its last upload.
_EXPORT_REGISTERS = (
    "SPI_SHADER_COL_FORMAT",
    "SPI_SHADER_Z_FORMAT",
    "CB_SHADER_MASK",
    "DB_SHADER_CONTROL",
)
_DRAW = {"cmd": "vkCmdDraw", "vertexCount": 3}
_COMPUTE_DATA = "COMPUTE_USER_DATA_"
_END = {"cmd": "vkCmdEndRendering"}
_DISPATCH = {"cmd": "vkCmdDispatch", "groupCountX": 3, "groupCountY": 5, "groupCountZ": 7}
_MESH_DRAW = _DISPATCH | {"cmd": "vkCmdDrawMeshTasks"}
_TRACE = {"cmd": "vkCmdTraceRays", "raygenShaderBindingTable": {}, "width": 300, "height": 500, "depth": 7}
_NAMED_BY_PACKET = {"ring_entry_loc": UserSgpr.TASK_RING_ENTRY, "xyz_dim_loc": UserSgpr.GRID_SIZE}
_WITH_EFFECTS = (Change.EVERYTHING, Change.UPLOAD, Change.OTHER_PATCH_SIZE, Change.PATCH_SIZE)
_Changes = Iterator[tuple[Change, int, list[Json]]]


class PipelineProbes:
    """`patch_sizes` are those that the trace sets dynamically, and `pushed_layouts` its layouts of pushed sets."""

    def __init__(self, plan: Plan, patch_sizes: Collection[int], pushed_layouts: Container[str | None]) -> None:
        self._plan, self._trace = plan, plan.trace
        self._patch_sizes, self._pushed_layouts = patch_sizes, pushed_layouts
        self._any_push = plan.add("pipelineLayouts", {"pushConstantSize": PUSH_CONSTANT_BYTES})
        self._generations: dict[str, list[str]] = defaultdict(list)
        self._steps: dict[str, list[tuple[Change, int]]] = {}
        self._repeats: dict[bytes, Repeat] = {}

    @cached_property
    def _target(self) -> Json:
        image = self._plan.add("images", {"format": "R8G8B8A8_UNORM", "usage": "COLOR_ATTACHMENT", **_AREA})
        return {"imageView": self._plan.add("imageViews", {"image": image})}

    @cache  # noqa: B019
    def _empty_set(self, layout: str, number: int, copy: int) -> str:
        return self._plan.add("descriptorSets", {"layout": layout})

    def _bind_set(self, pipeline: Pipeline, number: int, copy: int = 0, offset: int = 0) -> list[Json]:
        set_layout = self._trace.pipeline_layouts[pipeline.layout].set_layouts[number]
        shared = {"layout": pipeline.layout, "pipelineBindPoint": pipeline.bind_point}
        if set_layout is None:
            return []
        if set_layout in self._pushed_layouts:
            return [{"cmd": "vkCmdPushDescriptorSet", "set": number, "descriptorWrites": [], **shared}]
        count = dynamic_count(self._trace.set_layouts[set_layout])
        sets = {"descriptorSets": [self._empty_set(set_layout, number, copy)], "dynamicOffsets": [offset] * count}
        return [{"cmd": "vkCmdBindDescriptorSets", "firstSet": number, **sets, **shared}]

    def bind(self, name: str) -> Json:
        pipeline = self._trace.pipelines[name]
        if pipeline.objects:
            stages = [stage.stage for stage in pipeline.stages]
            return {"cmd": "vkCmdBindShaders", "stages": stages, "shaders": pipeline.objects}
        return {"cmd": "vkCmdBindPipeline", "pipelineBindPoint": pipeline.bind_point, "pipeline": name}

    def _resource_changes(self, name: str, before: list[Json]) -> _Changes:
        pipeline = self._trace.pipelines[name]
        numbers = range(len(self._trace.pipeline_layouts[pipeline.layout].set_layouts))
        markers = [PUSH_MARKER + i for i in range(PUSH_CONSTANT_BYTES // 4)]
        push = {"cmd": "vkCmdPushConstants", "layout": self._any_push, "stageFlags": "ALL", "values": markers}

        sets = [command for number in numbers for command in self._bind_set(pipeline, number)]
        yield Change.EVERYTHING, 0, [self.bind(name), *before, *sets, push]
        yield Change.NOTHING, 0, []
        yield Change.PUSH_CONSTANTS, 0, [push]
        moved = (command for number in numbers for command in self._bind_set(pipeline, number, offset=256))
        yield Change.DYNAMIC_OFFSETS, 0, [command for command in moved if command.get("dynamicOffsets")]
        for number in numbers:
            yield Change.SET, number, self._bind_set(pipeline, number, copy=1)

    def _state_for_parts(self, name: str) -> Iterator[Json]:
        """A prolog or an epilog is compiled for the plainest state that gives the shader all that it declares."""
        dynamic, vertex = dynamic_keys(self._trace.pipelines[name]), self._interfaces_before_raster(name).get(VERTEX)
        if "vertex_input" in dynamic:
            locations = vertex.inputs if vertex else ()
            yield {
                "cmd": "vkCmdSetVertexInput",
                "vertexBindingDescriptions": [{"binding": 0, "stride": 4}],
                "vertexAttributeDescriptions": [{"location": i, "format": "R32_SFLOAT"} for i in locations],
            }
        if "color_write_mask" in dynamic:
            yield {"cmd": "vkCmdSetColorWriteMask", "colorWriteMasks": [15] * MAX_TARGETS}
        yield from self.state_for_drawing(name)

    def draw(self, name: str) -> Json:
        return _MESH_DRAW if MESH & self._stages(name) else _DRAW

    def state_for_drawing(self, name: str) -> Iterator[Json]:
        """The dynamic state without which the driver would not set a draw up as usual."""
        dynamic = dynamic_keys(self._trace.pipelines[name])
        if "viewport_with_count" in dynamic:
            yield {"cmd": "vkCmdSetViewportWithCount", "viewports": [{"width": 8, "height": 8}]}
        if "rasterization_samples" in dynamic:
            yield {"cmd": "vkCmdSetRasterizationSamples", "rasterizationSamples": 4}
        if "primitive_topology" in dynamic and not CONTROL & self._stages(name):
            yield {"cmd": "vkCmdSetPrimitiveTopology", "primitiveTopology": "TRIANGLE_LIST"}
        if "patch_control_points" in dynamic:
            yield {"cmd": "vkCmdSetPatchControlPoints", "patchControlPoints": min(self._patch_sizes, default=1)}

    def _stages(self, name: str) -> int:
        return sum(stage.stage for stage in self._trace.pipelines[name].stages)

    def _interfaces_before_raster(self, name: str) -> dict[int, StageInterface]:
        """Most of a program's shaders are fragment shaders, and a probe does without reflecting those."""
        stages = (stage for stage in self._trace.pipelines[name].stages if stage.stage != FRAGMENT)
        shaders = {stage.stage: shader_of(stage, self._trace.modules) for stage in stages}
        return {stage: shader.interface for stage, shader in shaders.items() if shader and shader.interface}

    def _sizes_of_patches(self, name: str) -> Collection[int]:
        pipeline = self._trace.pipelines[name]
        if not CONTROL & self._stages(name):
            return ()
        if "patch_control_points" in dynamic_keys(pipeline):
            return self._patch_sizes
        return [(pipeline.tessellation_state or TessellationState()).patch_control_points]

    def _draw_changes(self, name: str, begin: Json) -> _Changes:
        """RADV lets a command set even the state that a pipeline fixes, so markers can go into any of it."""
        spare = {"buffers": [self._plan.spare], "offsets": [256]}
        is_mesh = MESH & self._stages(name)
        yield from self._resource_changes(name, [begin, *self._state_for_parts(name)])
        if is_mesh:
            yield Change.GRID, 0, []
        if any("XFB" in interface.modes for interface in self._interfaces_before_raster(name).values()):
            yield Change.STREAMOUT_BUFFERS, 0, [{"cmd": "vkCmdBindTransformFeedbackBuffers", **spare}]
        yield Change.VERTEX_BUFFERS, 0, [{"cmd": "vkCmdBindVertexBuffers", **spare}]
        update = {"cmd": "vkCmdUpdateBuffer", "dstBuffer": self._plan.spare, "data": [0] * _UPLOADED_DWORDS}
        yield Change.UPLOAD, 0, [update]
        for size in self._sizes_of_patches(name):
            for change, points in ((Change.OTHER_PATCH_SIZE, size % 32 + 1), (Change.PATCH_SIZE, size)):
                yield change, size, [{"cmd": "vkCmdSetPatchControlPoints", "patchControlPoints": points}]
        viewport = {"width": 2 * HALF_WIDTH, "height": 2, "x": 1}
        yield Change.VIEWPORT, 0, [{"cmd": "vkCmdSetViewport", "viewports": [viewport]}]
        yield Change.FACES, 0, [{"cmd": "vkCmdSetCullMode", "cullMode": "FRONT_AND_BACK"}]
        topology = (self._trace.pipelines[name].input_assembly_state or InputAssemblyState()).topology
        other = "POINT_LIST" if topology == "LINE_STRIP" else "LINE_STRIP"
        yield (
            Change.TOPOLOGY,
            0,
            [
                {"cmd": "vkCmdSetPrimitiveTopology", "primitiveTopology": other},
                {"cmd": "vkCmdSetProvokingVertexMode", "provokingVertexMode": "LAST_VERTEX"},
            ],
        )
        yield Change.VIEW_MASK, 0, [_END, begin | {"viewMask": 1 << VIEW_INDEX}]
        if not is_mesh:
            yield Change.DRAW_PARAMETERS, 0, [_DRAW | {"firstVertex": FIRST_VERTEX, "firstInstance": FIRST_INSTANCE}]

    def _rendering(self, name: str) -> Json:
        targets = [self._target] * max(len(formats_of(self._trace, self._trace.pipelines[name]).colours), 1)
        return {"cmd": "vkCmdBeginRendering", "renderArea": _AREA, "colorAttachments": targets}

    def add(self, name: str) -> None:
        """Pipelines whose probes differ in nothing else share one, which is repeated."""
        pipeline = self._trace.pipelines[name]
        if pipeline.stages:
            changes, end = list(self._draw_changes(name, self._rendering(name))), [_END]
            launch = self.draw(name)
        else:
            changes, end = [*self._resource_changes(name, []), (Change.GRID, 0, [])], []
            launch = _TRACE if pipeline.ray_stages else _DISPATCH
        self._steps[name] = [(change, number) for change, number, _ in changes]
        bind, *first_step = changes[0][2]
        key = msgspec.json.encode((bind | {"pipeline": None}, first_step, changes[1:], launch), enc_hook=int)
        if key in self._repeats:
            self._repeats[key].others.append(name)
            return
        other_grid = launch | {"width" if pipeline.ray_stages else "groupCountX": 1100}
        commands = []
        for change, number, given in changes:
            launches = [] if change is Change.UPLOAD else [other_grid if change is Change.GRID else launch]
            options = {"keeps_shaders": bool(pipeline.objects), "only_writes": change not in _WITH_EFFECTS}
            commands += self._plan.step((name, change, number), *given, *launches, **options)
        probe = self._plan.submit(commands + end, "graphics" if pipeline.stages else "compute")
        self._repeats[key] = self._plan.repeats[probe] = Repeat(name, [])

    def add_generation(self, command: CmdExecuteGeneratedCommands) -> None:
        """The packets are to be generated into the spare buffer, whose address each marker gives."""
        name, key = command.pipeline, generation_fingerprint(self._trace, command)
        if name not in self._steps or key in self._generations[name]:
            return
        self._generations[name].append(key)
        given = json.loads(
            record_json(replace(command, preprocess_address=DeviceAddress(BufferName(self._plan.spare))))
        )
        first, last = ([self._rendering(name)], [_END]) if self._trace.pipelines[name].stages else ([], [])
        bound = next(self._resource_changes(name, [*first, *self._state_for_parts(name)]))[2]
        self._plan.submit([*bound, *self._plan.step((name, key), given), *last])

    def read(
        self, results: Results, statistics: Mapping[str, Mapping[str, int]]
    ) -> Iterator[tuple[str, PipelineFacts]]:
        """Each pipeline's facts. `statistics` has what the compiler reports of each compute pipeline."""
        for name, keys in self._steps.items():
            steps = {key: results.steps[name, *key] for key in keys}
            if self._trace.pipelines[name].stages:
                facts = _graphics_facts(results, steps, self._stages(name) & ~TASK)
            elif self._trace.pipelines[name].ray_stages:
                facts = _ray_facts(results, steps)
            else:
                facts = _compute_facts(results, steps, statistics[name])
            for key in self._generations[name]:
                marker, *packets = results.marked(name, key)
                if call := next((packet for packet in packets if packet.name == "INDIRECT_BUFFER"), None):
                    offset = call.number("address") - marker.number("address") & ADDRESS_MASK
                    facts.generated[key] = offset, 4 * call.number("ib_size")
            yield name, facts

    def traversal_code(self, results: Results, name: str, facts: PipelineFacts) -> str | None:
        """The hash of the shader that walks acceleration structures for a pipeline, if it has one."""
        if (number := facts.programs[0].user_data.slots.get(UserSgpr.RAY_TRAVERSAL)) is None:
            return None
        launch = results.steps[name, Change.EVERYTHING, 0].launches[0]
        return results.code(launch, results.value(launch, f"{_COMPUTE_DATA}{number}") >> 8).code_hash


def _push_bytes(results: Results, launch: Launch, programs: Iterable[tuple[str, ProgramFacts]]) -> int:
    """How far the markers reach in the stages' registers, and in the copy that they point at."""
    count, memory = 0, results.stream.memories.get(launch.packet.buffer)
    for prefix, program in programs:
        count = max(count, max(program.user_data.inline, default=-1) + 1)
        if memory and program.user_data.push_pointer is not None:
            address = full_address(results.gpu, results.value(launch, f"{prefix}{program.user_data.push_pointer}"))
            while memory.read(address + 4 * count, 4) == dwords.pack([PUSH_MARKER + count]):
                count += 1
    return 4 * count


def _compute_facts(results: Results, steps: Steps, reported: Mapping[str, int]) -> PipelineFacts:
    launch = steps[Change.EVERYTHING, 0].launches[0]
    settings = results.table["COMPUTE_PGM_RSRC2"].unpack(results.value(launch, "COMPUTE_PGM_RSRC2"))
    user_data = UserDataReader(steps, results, _COMPUTE_DATA).of_dispatch(results.gpu.chip)
    statistics = Statistics(
        reported["VGPRs"],
        reported["SGPRs"],
        reported["LDS size"],
        reported["Scratch size"],
        reported.get("Subgroups per SIMD", 0),
        (bool(settings["tgid_x_en"]), bool(settings["tgid_y_en"]), bool(settings["tgid_z_en"])),
        int(settings["tidig_comp_cnt"]) + 1,
        bool(settings["tg_size_en"]),
    )
    program = replace(
        results.code(launch, results.value(launch, "COMPUTE_PGM_LO"), reported["Code size"]),
        stages=COMPUTE_STAGE,
        user_data=replace(user_data, count=int(settings["user_sgpr"])),
        wave_size=reported["Subgroup size"],
        statistics=statistics,
    )
    names = filter(results.table.find, PROGRAM_REGISTERS)
    registers = {name: results.value(launch, name) for name in names}
    return PipelineFacts([program], registers, push_bytes=_push_bytes(results, launch, [(_COMPUTE_DATA, program)]))


def _named_registers(results: Results, launch: Launch, prefix: str) -> dict[UserSgpr, int]:
    first = (results.table[f"{prefix}0"].offset - SH.start) // 4
    named = {slot: launch.packet.number(field) for field, slot in _NAMED_BY_PACKET.items()}
    return {slot: index - first for slot, index in named.items() if index}


def _adapted_facts(results: Results, step: Step, stages: int, user_data: UserData) -> PipelineFacts:
    """Of a program that runs as a compute shader, and of which the compiler reports nothing."""
    launch, written = step.launches[0], dict(reversed(step.writes))
    registers = {name: written[name] for name in PROGRAM_REGISTERS if name in written}
    count = results.table["COMPUTE_PGM_RSRC2"].field("user_sgpr").number(registers["COMPUTE_PGM_RSRC2"])
    program = replace(
        results.code(launch, written["COMPUTE_PGM_LO"]),
        stages=stages,
        user_data=replace(user_data, count=count),
        wave_size=32 if launch.packet.number("cs_w32_en") else 64,
    )
    return PipelineFacts([program], registers, push_bytes=_push_bytes(results, launch, [(_COMPUTE_DATA, program)]))


def _ray_facts(results: Results, steps: Steps) -> PipelineFacts:
    first, user_data = steps[Change.EVERYTHING, 0], UserDataReader(steps, results, _COMPUTE_DATA).of_rays()
    facts = _adapted_facts(results, first, RAY_STAGES, user_data)
    facts.has_ray_stack = bool(DrawRegisters(first.launches[0]).field("COMPUTE_PGM_RSRC2", "scratch_en"))
    for axis in "XYZ":  # A launch of rays writes its last group's size there too.
        facts.registers[f"COMPUTE_NUM_THREAD_{axis}"] &= 0xFFFF

    if (number := user_data.slots.get(UserSgpr.RAY_STACK_BASE)) is not None:
        facts.registers[f"{_COMPUTE_DATA}{number}"] = results.value(first.launches[0], f"{_COMPUTE_DATA}{number}")
    return facts


def _task_facts(results: Results, steps: Steps) -> PipelineFacts:
    own = {key: step.task for key, step in steps.items() if step.task}
    named = _named_registers(results, own[Change.EVERYTHING, 0].launches[0], _COMPUTE_DATA)
    user_data = UserDataReader(own, results, _COMPUTE_DATA).of_task(named)
    return _adapted_facts(results, own[Change.EVERYTHING, 0], TASK, user_data)


def _tessellation(steps: Steps, results: Results, size: int) -> Registers:
    """The registers that follow the size of a patch, in the order of their writes."""
    always = {name for name, _ in steps[Change.NOTHING, 0].writes}
    writes = steps[Change.OTHER_PATCH_SIZE, size].writes + steps[Change.PATCH_SIZE, size].writes
    names = [name for name, _ in writes if name.startswith(("VGT_LS_HS", "SPI_SHADER_")) and name not in always]
    names.append("VGT_LS_HS_CONFIG")  # From gfx12 on it may be the same for both sizes.
    return {name: results.value(steps[Change.PATCH_SIZE, size].launches[0], name) for name in names}


def _graphics_facts(results: Results, steps: Steps, stages: int) -> PipelineFacts:
    first_draw, chip = steps[Change.EVERYTHING, 0], results.gpu.chip
    launch, first, again = first_draw.launches[0], dict[str, int](), dict[str, int]()
    for name, value in first_draw.writes:
        (again if name in first else first)[name] = value
    placed = place_stages(stages, uses_ngg(first), chip)
    programs = []
    for stage in placed:
        if (register := stage.code_register(chip)) in first:
            reader = UserDataReader(steps, results, stage.user_data_prefix(chip))
            has_layout = stage.hardware is HardwareStage.NGG and results.driver.does(Behaviour.GIVES_LDS_LAYOUT)
            if stage.stages & MESH:
                user_data = reader.of_mesh(_named_registers(results, launch, stage.user_data_prefix(chip)), has_layout)
            else:
                user_data = reader.of_draw(stage.hardware is HardwareStage.PS, register in again, has_layout)
            programs.append(replace(results.code(launch, first[register]), stages=stage.stages, user_data=user_data))
    runs = shader_runs(placed, [program.user_data for program in programs], results.gpu, results.driver)
    names = [name for run in runs for name in run.names]
    names += [name for name in COARSE_SHADING_REGISTERS if first.get(name)]
    registers = {
        name: first[name] for name in names if name in first and "_PGM_LO_" not in name and "_PGM_HI_" not in name
    }
    set_by_draws = ("SPI_PS_INPUT_ENA",) if results.driver.does(Behaviour.SETS_PIXEL_INPUTS_PER_DRAW) else ()
    facts = PipelineFacts(
        programs, registers | {name: results.value(launch, name) for name in (*_EXPORT_REGISTERS, *set_by_draws)}
    )
    prefixes = [stage.user_data_prefix(chip) for stage in placed]
    facts.push_bytes = _push_bytes(results, launch, zip(prefixes, programs, strict=False))
    if first_draw.task:
        facts.task = _task_facts(results, steps)
        facts.push_bytes = max(facts.push_bytes, facts.task.push_bytes or 0)
        facts.is_task_linear = bool(launch.packet.number("linear_dispatch_enable"))
    for name, value in again.items():
        if "_PGM_RSRC" in name:
            (facts.epilog if name.endswith("_PS") else facts.prolog)[name] = value
    facts.tessellation = {
        int(size): _tessellation(steps, results, size) for change, size in steps if change is Change.PATCH_SIZE
    }
    if (slot := programs[0].user_data.slots.get(UserSgpr.VERTEX_BUFFERS)) is not None:
        pointer = dict(steps[Change.VERTEX_BUFFERS, 0].writes)[f"{placed[0].user_data_prefix(chip)}{slot}"]
        facts.vertex_descriptors = (_next_upload(steps[Change.UPLOAD, 0]) - pointer & DWORD_MASK) // DESCRIPTOR_BYTES
    read = DrawRegisters(launch)
    if chip.has_shading_rates or read.field("PA_SC_AA_CONFIG", "msaa_num_samples"):
        is_finest = chip.has_shading_rates and read.field("PA_CL_VRS_CNTL", "sample_iter_combiner_mode")
        facts.shades_once = not (is_finest or read.field("PA_SC_MODE_CNTL_1", "ps_iter_sample"))
    return facts


def _next_upload(step: Step) -> int:
    return min(effect.source for effect in step.effects if isinstance(effect, Transfer) and effect.source is not None)
