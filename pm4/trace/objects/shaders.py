"""The shaders of a trace's pipelines, reflected once each."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from pm4.hardware.compute import Triple
from pm4.shader.model import ComputeShader, Resource, Shader
from pm4.shader.reflect import reflect, reflect_stage
from pm4.shader.spirv.reflect import KNOWN_STAGES
from pm4.trace.objects.pipelines import Pipeline, ShaderStage
from pm4.vk.registry import COMPUTE_STAGE


def can_reflect(stage: ShaderStage) -> bool:
    return stage.module is not None and bool(stage.stage & (KNOWN_STAGES | COMPUTE_STAGE))


def shader_of(stage: ShaderStage, modules: Mapping[str, bytes]) -> Shader | None:
    if stage.module is None or not can_reflect(stage):
        return None
    sizes = [*stage.workgroup_size, 1, 1] if isinstance(stage, Pipeline) and stage.workgroup_size else []
    if not sizes and 0 in stage.specialization:
        sizes = [stage.specialization.get(axis, 1) for axis in range(3)]
    size = (sizes[0], sizes[1], sizes[2]) if sizes else None
    return _reflect(modules[stage.module], stage.stage, stage.entry_point, tuple(stage.specialization.items()), size)


def as_one_dispatch(shaders: Sequence[Shader | None]) -> ComputeShader | None:
    """RADV runs the shaders of a ray-tracing pipeline in one compute dispatch, which has all their inputs."""
    known = list(filter(None, shaders))
    if len(known) < len(shaders):
        return None
    resources: dict[tuple[int, int], Resource] = {}
    for resource in (resource for shader in known for resource in shader.resources):
        other = resources.get(resource[:2], resource)
        resources[resource[:2]] = resource._replace(
            is_read=resource.is_read or other.is_read, is_written=resource.is_written or other.is_written
        )
    return ComputeShader(
        known[0].entry_point,
        workgroup_size=(8, 4, 1),
        resources=tuple(resources.values()),
        push_dwords=frozenset().union(*(shader.push_dwords for shader in known)),
        other_push_dwords=frozenset().union(*(shader.other_push_dwords for shader in known)),
        push_bytes=max(shader.push_bytes for shader in known),
        uses_addresses=True,
    )


@lru_cache(maxsize=4096)
def _reflect(
    code: bytes, stage: int, entry_point: str | None, specialization: tuple[tuple[int, int], ...], size: Triple | None
) -> Shader:
    if stage == COMPUTE_STAGE:
        return reflect(code, entry_point, dict(specialization), size)
    return reflect_stage(code, stage, entry_point, dict(specialization))
