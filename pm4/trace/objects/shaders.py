"""The shaders of a trace's pipelines, reflected once each."""

from collections.abc import Mapping
from functools import lru_cache

from pm4.hardware.compute import Triple
from pm4.shader.model import Shader
from pm4.shader.reflect import reflect, reflect_stage
from pm4.trace.objects.pipelines import Pipeline, ShaderStage
from pm4.vk.registry import COMPUTE_STAGE


def shader_of(stage: ShaderStage, modules: Mapping[str, bytes]) -> Shader | None:
    if stage.module is None:
        return None
    sizes = [*stage.workgroup_size, 1, 1] if isinstance(stage, Pipeline) and stage.workgroup_size else []
    if not sizes and 0 in stage.specialization:
        sizes = [stage.specialization.get(axis, 1) for axis in range(3)]
    size = (sizes[0], sizes[1], sizes[2]) if sizes else None
    return _reflect(modules[stage.module], stage.stage, stage.entry_point, tuple(stage.specialization.items()), size)


@lru_cache(maxsize=4096)
def _reflect(
    code: bytes, stage: int, entry_point: str | None, specialization: tuple[tuple[int, int], ...], size: Triple | None
) -> Shader:
    if stage == COMPUTE_STAGE:
        return reflect(code, entry_point, dict(specialization), size)
    return reflect_stage(code, stage, entry_point, dict(specialization))
