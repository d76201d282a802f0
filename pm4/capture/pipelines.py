"""A trace's pipelines and shader objects, made on a Vulkan device."""

from collections.abc import Callable
from typing import Any, cast

import msgspec

from pm4.capture.device import VulkanDevice
from pm4.capture.marshal import Marshal
from pm4.capture.vulkan_ffi import Struct
from pm4.shader.model import Shader
from pm4.shader.reflect import constant_sizes
from pm4.support import dwords
from pm4.support.dwords import DWORD_MASK
from pm4.trace.json.to_json import record_json
from pm4.trace.model import Trace
from pm4.trace.objects.pipeline_create_info import GraphicsPipelineLibrary
from pm4.trace.objects.pipelines import Pipeline, PipelineCreate, ShaderCreate, ShaderStage
from pm4.trace.objects.shaders import shader_of
from pm4.trace.record import PIPELINE_LAYOUTS
from pm4.vk.registry import MESH_STAGES, SHADER_STAGE, names_of

_SPIRV = 1
_FRAGMENT = SHADER_STAGE("FRAGMENT")
_STAGE_FLAGS = names_of("VkPipelineShaderStageCreateFlagBits")


def _subgroup_flags(stage: ShaderStage) -> str:
    """Pipelines and shader objects have these flags under the same names."""
    wanted = {
        "REQUIRE_FULL_SUBGROUPS": stage.require_full_subgroups,
        "ALLOW_VARYING_SUBGROUP_SIZE": stage.allow_varying_subgroup_size,
    }
    return " ".join(name for name, is_wanted in wanted.items() if is_wanted)


def _chain(info: Struct, name: str, **members: Any) -> None:
    info.fields["pNext"] = Struct(name, pNext=info.fields.get("pNext"), **members)


def _part_of(stage: Struct) -> int:
    """The part of a graphics pipeline that a stage belongs to."""
    is_fragment = stage.fields["stage"] == _FRAGMENT
    return GraphicsPipelineLibrary.of("FRAGMENT_SHADER" if is_fragment else "PRE_RASTERIZATION_SHADERS")


class PipelineMaker:
    """`layout_members` gives the sets and the push constants of a pipeline layout, as members of a struct."""

    def __init__(
        self, device: VulkanDevice, trace: Trace, marshal: Marshal, layout_members: Callable[[str], dict[str, Any]]
    ) -> None:
        self._device, self._trace, self._marshal, self._layout_members = device, trace, marshal, layout_members
        self._states: dict[str, Struct] = {}  # Many pipelines differ only in their shaders.

    def pipeline(self, name: str) -> Any:
        pipeline = self._trace.pipelines[name]
        stages = list(map(self._stage, pipeline.shader_stages))
        if pipeline.ray_stages:
            self._device.require("VK_KHR_ray_tracing_pipeline")
            members = self._marshal.members("VkRayTracingPipelineCreateInfoKHR", pipeline)
            info = Struct("RayTracingPipelineCreateInfo", **members | {"stageCount": len(stages), "pStages": stages})
            return self._create("CreateRayTracingPipelinesKHR", info, pipeline.flags, None)
        flags: int = pipeline.flags
        if pipeline.stages:
            return self._graphics_pipeline(pipeline, stages, flags)
        if "VK_KHR_pipeline_executable_properties" in self._device.extensions:
            flags |= PipelineCreate.of("CAPTURE_STATISTICS")
        layout = self._marshal.handle(PIPELINE_LAYOUTS, pipeline.layout)
        info = Struct("ComputePipelineCreateInfo", stage=stages[0], layout=layout)
        return self._create("CreateComputePipelines", info, flags)

    def _create(self, call: str, info: Struct, flags: int, *leading: None) -> Any:
        info.fields["flags"] = flags & DWORD_MASK
        if flags > DWORD_MASK:
            _chain(info, "PipelineCreateFlags2CreateInfo", flags=flags)
        return self._device.api.make(call, self._device.handle, *leading, None, 1, info, None)

    def _stage(self, stage: ShaderStage) -> Struct:
        code = self._code(stage)
        module = self._device.create("ShaderModule", codeSize=len(code), pCode=code)
        flags = _STAGE_FLAGS(_subgroup_flags(stage))
        info = Struct("PipelineShaderStageCreateInfo", flags=flags, module=module, **self._stage_members(stage))
        if stage.robustness:
            members = self._marshal.members("VkPipelineRobustnessCreateInfo", stage.robustness)
            _chain(info, "PipelineRobustnessCreateInfo", **members)
        return info

    def _code(self, stage: ShaderStage) -> bytes:
        code = self._trace.modules[stage.module or ""]
        return code if code[0] == 3 else dwords.byte_swapped(code)

    def _stage_members(self, stage: ShaderStage) -> dict[str, Any]:
        """Those that a pipeline's stage and a shader object have in common."""
        sizes = constant_sizes(self._trace.modules[stage.module or ""]) if stage.specialization else {}
        given = {number: value for number, value in stage.specialization.items() if number in sizes}
        entries = [
            Struct("SpecializationMapEntry", constantID=number, offset=8 * i, size=sizes[number])
            for i, number in enumerate(given)
        ]
        data = b"".join(value.to_bytes(8, "little") for value in given.values())
        constants = Struct(
            "SpecializationInfo", mapEntryCount=len(entries), pMapEntries=entries, dataSize=len(data), pData=data
        )
        entry_point = stage.entry_point or cast(Shader, shader_of(stage, self._trace.modules)).entry_point
        members = {"stage": stage.stage, "pName": entry_point, "pSpecializationInfo": constants}
        if size := stage.required_subgroup_size:
            members["pNext"] = Struct("PipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=size)
        return members

    def _graphics_pipeline(self, pipeline: Pipeline, stages: list[Struct], flags: int) -> Any:
        state = msgspec.structs.replace(pipeline, stages=[])
        if (key := record_json(state)) not in self._states:
            self._states[key] = self._marshal.struct("VkGraphicsPipelineCreateInfo", state)

        def create(flags: int, stages: list[Struct], link: str = "", /, **given: Any) -> Any:
            members = self._states[key].fields | {"stageCount": len(stages), "pStages": stages or None}
            info = Struct("GraphicsPipelineCreateInfo", **members)
            if link:
                _chain(info, link, **given)
            return self._create("CreateGraphicsPipelines", info, flags)

        if any(stage.stage & MESH_STAGES for stage in pipeline.stages):
            self._device.require("VK_EXT_mesh_shader")
        if not pipeline.libraries:
            return create(flags, stages)
        libraries = [
            create(
                flags | PipelineCreate.of("LIBRARY"),
                [stage for stage in stages if parts & _part_of(stage)],
                "GraphicsPipelineLibraryCreateInfo",
                flags=parts,
            )
            for parts in pipeline.libraries
        ]
        return create(flags, [], "PipelineLibraryCreateInfo", libraryCount=len(libraries), pLibraries=libraries)

    def shader_object(self, name: str) -> Any:
        """Those that are linked have to be made in one call."""
        self._device.require("VK_EXT_shader_object")
        names = self._trace.shader_objects[name].linked or [name]
        infos, handles = list(map(self._shader_info, names)), bytearray(8 * len(names))
        self._device.api.call("CreateShadersEXT", self._device.handle, len(names), infos, None, handles)
        return memoryview(handles).cast("Q")[list(map(str, names)).index(name)]

    def _shader_info(self, name: str) -> Struct:
        given = self._trace.shader_objects[name]
        layout = given.layout or next(
            pipeline.layout
            for key, pipeline in self._trace.pipelines.items()
            if name in pipeline.objects or name == key
        )
        flags, code = given.flags | ShaderCreate.of(_subgroup_flags(given)), self._code(given)
        return Struct(
            "ShaderCreateInfo",
            flags=flags | ShaderCreate.of("LINK_STAGE") if given.linked else flags,
            nextStage=given.next_stage or (_FRAGMENT if given.stage < _FRAGMENT else 0),
            codeType=_SPIRV,
            codeSize=len(code),
            pCode=code,
            **self._stage_members(given),
            **self._layout_members(layout),
        )
