"""What Vulkan's wide stage and access masks stand for."""

import operator
from collections.abc import Iterable
from functools import cache, reduce
from itertools import dropwhile

from pm4.vk.registry import ACCESS, RAY_STAGES, SHADER_STAGE, STAGE, TABLES

_ALL_COMMANDS, _HOST = STAGE("ALL_COMMANDS"), STAGE("HOST")
_SHADER_READS = ACCESS("SHADER_SAMPLED_READ SHADER_STORAGE_READ SHADER_BINDING_TABLE_READ")


@cache
def _possible_in(stages: int, kind: str, end_of_pipe: str) -> int:
    """The reads or the writes that these stages can make. One end of the pipe stands for all stages."""
    groups, accesses = TABLES["stage_groups"], TABLES["enums"]["VkAccessFlagBits2"]
    for name, members in groups.items():
        stages |= members if stages & STAGE.value(name) else 0
    if stages & (_ALL_COMMANDS | STAGE(end_of_pipe)):
        stages |= ~_HOST
    return sum(
        {
            accesses[name]
            for name, supported in TABLES["stages_of_access"].items()
            if kind in name and supported & stages and name in accesses
        }
    )


def writes_made_available(stages: int, access: int) -> int:
    """A source access mask, with MEMORY_WRITE and SHADER_WRITE spelt out."""
    if access & ACCESS("MEMORY_WRITE"):
        access |= _possible_in(stages, "WRITE", "BOTTOM_OF_PIPE")
    return access | (ACCESS("SHADER_STORAGE_WRITE") if access & ACCESS("SHADER_WRITE") else 0)


def reads_made_visible(stages: int, access: int) -> int:
    """A destination access mask, with MEMORY_READ and SHADER_READ spelt out."""
    if access & ACCESS("MEMORY_READ"):
        access |= _possible_in(stages, "READ", "TOP_OF_PIPE")
    return access | (_SHADER_READS if access & ACCESS("SHADER_READ") else 0)


COMPUTE = STAGE("COMPUTE_SHADER")
INDIRECT = STAGE("DRAW_INDIRECT")
COPY = STAGE("COPY")
CLEAR = STAGE("CLEAR")
CONDITION = STAGE("CONDITIONAL_RENDERING")
FRAGMENT_TESTS = STAGE("EARLY_FRAGMENT_TESTS LATE_FRAGMENT_TESTS")
COLOUR_OUTPUT = STAGE("COLOR_ATTACHMENT_OUTPUT")
DRAWING = INDIRECT | FRAGMENT_TESTS | COLOUR_OUTPUT | STAGE("VERTEX_SHADER FRAGMENT_SHADER")
BLIT, RESOLVE = STAGE("BLIT"), STAGE("RESOLVE")
INDICES, ATTRIBUTES, FEEDBACK = STAGE("INDEX_INPUT"), STAGE("VERTEX_ATTRIBUTE_INPUT"), STAGE("TRANSFORM_FEEDBACK")
VERTEX, FRAGMENT = STAGE("VERTEX_SHADER"), STAGE("FRAGMENT_SHADER")
_OF_DRAWS = (
    INDIRECT,
    INDICES,
    ATTRIBUTES,
    VERTEX,
    *map(STAGE, ("TESSELLATION_CONTROL_SHADER", "TESSELLATION_EVALUATION_SHADER", "GEOMETRY_SHADER")),
    FEEDBACK,
    STAGE("EARLY_FRAGMENT_TESTS"),
    FRAGMENT,
    STAGE("LATE_FRAGMENT_TESTS"),
    COLOUR_OUTPUT,
)
TASK, MESH, RAYS = STAGE("TASK_SHADER"), STAGE("MESH_SHADER"), STAGE("RAY_TRACING_SHADER")
BUILD, STRUCTURE_COPY = STAGE("ACCELERATION_STRUCTURE_BUILD"), STAGE("ACCELERATION_STRUCTURE_COPY")
PREPROCESS = STAGE("COMMAND_PREPROCESS")
_OF_MESH_DRAWS = (INDIRECT, TASK, MESH, *_OF_DRAWS[_OF_DRAWS.index(FEEDBACK) + 1 :])
_PIPELINES = ((INDIRECT, COMPUTE), (INDIRECT, RAYS), _OF_DRAWS, _OF_MESH_DRAWS)
ALL_WORK = sum({COPY, CLEAR, BLIT, RESOLVE, CONDITION, BUILD, STRUCTURE_COPY, PREPROCESS}.union(*_PIPELINES))


def _from_first_named(named: int, order: Iterable[int]) -> int:
    return sum(dropwhile(lambda stage: not stage & named, order))


@cache
def waited_for(stages: int) -> int:
    """Which stages a source mask waits for: those it names, and those before them."""
    if stages & STAGE("ALL_COMMANDS BOTTOM_OF_PIPE"):
        return ALL_WORK
    named = _named(stages)
    return reduce(operator.or_, (_from_first_named(named, reversed(order)) for order in _PIPELINES), named)


@cache
def held_back(stages: int) -> int:
    """Which stages a destination mask holds back: those it names, and those after them."""
    if stages & STAGE("ALL_COMMANDS TOP_OF_PIPE"):
        return ALL_WORK
    named = _named(stages)
    return reduce(operator.or_, (_from_first_named(named, order) for order in _PIPELINES), named)


def _named(stages: int) -> int:
    for name, members in TABLES["stage_groups"].items():
        stages |= members if stages & STAGE.value(name) else 0
    return stages & ALL_WORK


@cache
def of_shader(shader_stage: int) -> int:
    """The pipeline stage in which a shader runs."""
    return RAYS if shader_stage & RAY_STAGES else STAGE(f"{SHADER_STAGE.in_words(shader_stage)}_SHADER")


@cache
def accessing(stages: int) -> int:
    """The stages whose accesses a mask covers: only those that it names."""
    return ALL_WORK if stages & _ALL_COMMANDS else _named(stages)
