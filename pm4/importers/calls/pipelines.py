"""The pipelines, shader objects and modules that a recorded program makes."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.records import Namer, to_record
from pm4.importers.calls.values import Args, blob, has_flag, items, next_chain, number
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import DynamicStates, GraphicsPipelineLibrary
from pm4.trace.objects.pipelines import (
    NO_FLAGS,
    Pipeline,
    PipelineCreate,
    Robustness,
    ShaderCreate,
    ShaderObject,
    ShaderStage,
)
from pm4.trace.objects.resources import PipelineLayout
from pm4.trace.record import MODULES, PIPELINE_LAYOUTS, PIPELINES, SHADER_OBJECTS, ShaderObjectName, fields_of
from pm4.trace.scalars import U32, ShaderStages, decode_scalar, mask_of
from pm4.vk.registry import SHADER_STAGE, Names, names_of

_LIBRARY_INFO = (1000320002, "VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT")
_FLAGS_2 = (1000470005, *(f"VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO{ending}" for ending in ("", "_KHR")))
_UNMODELLED = {"pDepthClampRange": "a range to clamp depth to", "advancedBlendOp": "advanced blending"}
_SPIRV_CODE = (1, "VK_SHADER_CODE_TYPE_SPIRV_EXT")
_PARTS = names_of("VkGraphicsPipelineLibraryFlagBitsEXT")
_STAGE_FLAGS = names_of("VkPipelineShaderStageCreateFlagBits")
# A trace keeps only the flags that change a pipeline's code or its registers.
_PIPELINE_FLAGS = (
    "DISABLE_OPTIMIZATION VIEW_INDEX_FROM_DEVICE_INDEX INDIRECT_BINDABLE RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT"
    " DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP RAY_TRACING_SKIP_TRIANGLES RAY_TRACING_SKIP_AABBS"
    " RAY_TRACING_NO_NULL_ANY_HIT_SHADERS RAY_TRACING_NO_NULL_CLOSEST_HIT_SHADERS RAY_TRACING_NO_NULL_MISS_SHADERS"
    " RAY_TRACING_NO_NULL_INTERSECTION_SHADERS"
)
_SHADER_FLAGS = "NO_TASK_SHADER INDIRECT_BINDABLE"
_STATE_OF_PARTS = {
    **dict.fromkeys(("vertex_input_state", "input_assembly_state"), "VERTEX_INPUT_INTERFACE"),
    **dict.fromkeys(("tessellation_state", "viewport_state", "rasterization_state"), "PRE_RASTERIZATION_SHADERS"),
    "depth_stencil_state": "FRAGMENT_SHADER",
    **dict.fromkeys(
        (
            "multisample_state",
            "color_blend_state",
            "color_attachment_formats",
            "depth_attachment_format",
            "stencil_attachment_format",
        ),
        "FRAGMENT_OUTPUT_INTERFACE",
    ),
}


def _flags_among(value: Any, names: Names, wanted: str) -> int:
    return sum(bit for name in wanted.split() if has_flag(value, name, bit := names(name)))


def _creation_flags(info: Args, wanted: str = _PIPELINE_FLAGS) -> PipelineCreate:
    """The flags of maintenance5, if the chain has them, replace the older ones."""
    given = next((link["flags"] for link in next_chain(info) if link.get("sType") in _FLAGS_2), info.get("flags", 0))
    return PipelineCreate(_flags_among(given, PipelineCreate.names(), wanted)) or NO_FLAGS


def _robustness(info: Args, name_of: Namer) -> Robustness | None:
    links = (link for link in next_chain(info) if "vertexInputs" in link)
    return next((to_record(Robustness, link, name_of) for link in links), None)


def _keep_own_state(pipeline: Pipeline, info: Args) -> None:
    """A library holds some parts of a pipeline. What it says of the others may be garbage."""
    links = list(next_chain(info))
    parts = [link["flags"] for link in links if link.get("sType") in _LIBRARY_INFO]
    if parts or any(items(link, "pLibraries") for link in links):
        held = mask_of(_PARTS, parts[0]) if parts else 0
        pipeline.libraries = [GraphicsPipelineLibrary(held)] if held else []
        for attribute, owners in _STATE_OF_PARTS.items():
            if not held & _PARTS(owners):
                setattr(pipeline, attribute, [] if attribute == "color_attachment_formats" else None)


def _link(pipeline: Pipeline, library: Pipeline) -> None:
    states = [
        state for part in (pipeline, library) if part.dynamic_state for state in part.dynamic_state.dynamic_states
    ]
    for field in fields_of(Pipeline).values():
        if not getattr(pipeline, field.attribute) and field.key not in ("stages", "libraries"):
            setattr(pipeline, field.attribute, copy(getattr(library, field.attribute)))
    pipeline.flags = PipelineCreate(pipeline.flags | library.flags) or NO_FLAGS
    pipeline.stages += library.stages
    pipeline.libraries += library.libraries
    pipeline.dynamic_state = DynamicStates(list(dict.fromkeys(states)))


class RecordedPipelines:
    """Methods are named after the calls that they take. `unmodelled` has the state that no record holds."""

    def __init__(self, trace: Trace, name: Namer, names: HandleNames) -> None:
        self._trace, self._name, self._new_name = trace, name, names.new
        self.unmodelled: set[str] = set()
        # These join the trace only when they are used: a game makes thousands that a frame never binds.
        self._pipelines: dict[str, Pipeline] = {}
        self._modules: dict[str, bytes] = {}

    def use(self, name: str) -> None:
        if name not in self._trace.pipelines:
            self._trace.pipelines[name] = self._pipelines[name]
            self._use_modules(self._pipelines[name].shader_stages)

    def _use_modules(self, stages: Iterable[ShaderStage]) -> None:
        self._trace.modules.update({stage.module: self._modules[stage.module] for stage in stages if stage.module})

    def vkCreatePipelineLayout(self, args: Args) -> None:
        self._add_layout(self._new_name(PIPELINE_LAYOUTS, args["pPipelineLayout"]), args["pCreateInfo"])

    def _add_layout(self, name: str, info: Args) -> None:
        ends = [number(entry["offset"]) + number(entry["size"]) for entry in items(info, "pPushConstantRanges")]
        size = decode_scalar(U32, max(ends, default=0))
        self._trace.pipeline_layouts[name] = to_record(PipelineLayout, info, self._name, push_constant_size=size)

    def vkCreateShaderModule(self, args: Args) -> None:
        self._add_module(self._new_name(MODULES, args["pShaderModule"]), args["pCreateInfo"])

    def _add_module(self, name: str, info: Args) -> None:
        if code := blob(info["pCode"], 4):
            self._modules[name] = code

    def _made(self, args: Args) -> Iterator[tuple[str, Args]]:
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pPipelines"), strict=False):
            yield self._new_name(PIPELINES, handle), info

    def vkCreateComputePipelines(self, args: Args) -> None:
        for name, info in self._made(args):
            layout, robustness = self._name(PIPELINE_LAYOUTS, info["layout"]), _robustness(info, self._name)
            self._pipelines[name] = Pipeline(layout=layout, flags=_creation_flags(info), robustness=robustness)
            self._fill_stage(self._pipelines[name], info["stage"], f"{name}.module")

    def vkCreateGraphicsPipelines(self, args: Args) -> None:
        """One that is linked from libraries becomes a whole pipeline."""
        for name, info in self._made(args):
            layout = self._name(PIPELINE_LAYOUTS, info["layout"]) if number(info["layout"]) else ""
            own = {"stages": self._stages(name, info), "layout": layout, "flags": _creation_flags(info)}
            self._pipelines[name] = pipeline = to_record(Pipeline, info, self._name, **own)
            _keep_own_state(pipeline, info)
            if not pipeline.stages:  # Linking compiles each shader as its library asked, if at all.
                pipeline.flags = PipelineCreate(pipeline.flags & ~PipelineCreate.of("DISABLE_OPTIMIZATION")) or NO_FLAGS
            self._note_unmodelled(info, *(info.get(key) or {} for key in ("pViewportState", "pColorBlendState")))
            for library in (handle for link in next_chain(info) for handle in items(link, "pLibraries")):
                _link(pipeline, self._pipelines.get(self._name(PIPELINES, library), Pipeline()))
            if _creation_flags(info, "LINK_TIME_OPTIMIZATION"):
                pipeline.libraries = []

    def vkCreateRayTracingPipelines(self, args: Args) -> None:
        """One that is linked from libraries gets a stage without code, since pm4 cannot make it again."""
        for name, info in self._made(args):
            own = {"stages": [], "libraries": [], "flags": _creation_flags(info)}
            self._pipelines[name] = pipeline = to_record(Pipeline, info, self._name, **own)
            pipeline.ray_stages = self._stages(name, info)
            if items(info.get("pLibraryInfo") or {}, "pLibraries"):
                pipeline.ray_stages.append(ShaderStage(ShaderStages(SHADER_STAGE("CALLABLE"))))

    def vkCreateShaders(self, args: Args) -> None:
        """One that is made from a driver's binary has no code in the trace."""
        linked: list[ShaderObjectName] = []
        for info, handle in zip(items(args, "pCreateInfos"), items(args, "pShaders"), strict=False):
            name, flags = self._new_name(SHADER_OBJECTS, handle), decode_scalar(ShaderCreate, info.get("flags", 0))
            self._add_layout(layout := f"{name}.layout", info | {"flags": 0})
            stage, next_stage = (decode_scalar(ShaderStages, info[key]) for key in ("stage", "nextStage"))
            kept = ShaderCreate(flags & ShaderCreate.of(_SHADER_FLAGS))
            self._trace.shader_objects[name] = made = ShaderObject(
                stage, layout=layout, flags=kept, next_stage=next_stage
            )
            if flags.has("LINK_STAGE"):
                linked.append(ShaderObjectName(name))
                made.linked = linked
            code = {"pCode": info["pCode"]} if info["codeType"] in _SPIRV_CODE else {}
            self._fill_stage(
                made, info | {"module": 0, "flags": 0, "pNext": code | {"pNext": info.get("pNext")}}, f"{name}.module"
            )
            made.require_full_subgroups = flags.has("REQUIRE_FULL_SUBGROUPS")
            made.allow_varying_subgroup_size = flags.has("ALLOW_VARYING_SUBGROUP_SIZE")
            self._use_modules([made])

    def _note_unmodelled(self, *infos: Args) -> None:
        for link in (link for info in infos for link in next_chain(info)):
            self.unmodelled |= {
                what
                for member, what in _UNMODELLED.items()
                if link.get(member) not in (None, 0, "VK_FALSE") and "DISABLED" not in str(link[member])
            }

    def _stages(self, pipeline: str, info: Args) -> list[ShaderStage]:
        stages = []
        for i, given in enumerate(items(info, "pStages")):
            stages.append(
                ShaderStage(decode_scalar(ShaderStages, given["stage"]), robustness=_robustness(info, self._name))
            )
            self._fill_stage(stages[-1], given, f"{pipeline}.module{i}")
        return stages

    def _fill_stage(self, stage: ShaderStage, info: Args, name_for_own_code: str) -> None:
        stage.entry_point = None if info["pName"] is None else str(info["pName"])
        stage.require_full_subgroups = bool(_flags_among(info["flags"], _STAGE_FLAGS, "REQUIRE_FULL_SUBGROUPS"))
        stage.allow_varying_subgroup_size = bool(
            _flags_among(info["flags"], _STAGE_FLAGS, "ALLOW_VARYING_SUBGROUP_SIZE")
        )
        stage.robustness = _robustness(info, self._name) or stage.robustness
        module = self._name(MODULES, info["module"])
        for link in next_chain(info):
            if "requiredSubgroupSize" in link:
                stage.required_subgroup_size = decode_scalar(U32, link["requiredSubgroupSize"])
            if "pCode" in link:
                self._add_module(module := name_for_own_code, link)
        constants = info.get("pSpecializationInfo") or {}
        data = blob(constants.get("pData"))
        if data is not None:
            stage.specialization = {
                number(entry["constantID"]): int.from_bytes(
                    data[number(entry["offset"]) :][: min(number(entry["size"]), 8)], "little"
                )
                for entry in items(constants, "pMapEntries")
            }
        if module in self._modules and (data is not None or not items(constants, "pMapEntries")):
            stage.module = module
