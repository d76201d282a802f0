"""What Vulkan's wide stage and access masks stand for."""

from functools import cache

from pm4.vk.registry import ACCESS, SHADER_STAGE, STAGE, TABLES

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
_ALL_WORK = COMPUTE | INDIRECT | COPY | CLEAR | CONDITION


@cache
def waited_for(stages: int) -> int:
    """Which of compute's stages a source mask waits for: those it names, and those before them."""
    if stages & STAGE("ALL_COMMANDS BOTTOM_OF_PIPE"):
        return _ALL_WORK
    return _named(stages) | (INDIRECT if stages & COMPUTE else 0)


@cache
def held_back(stages: int) -> int:
    """Which of them a destination mask holds back: those it names, and those after them."""
    if stages & STAGE("ALL_COMMANDS TOP_OF_PIPE"):
        return _ALL_WORK
    named = _named(stages)
    return named | (COMPUTE if named & INDIRECT else 0)


def _named(stages: int) -> int:
    transfers = COPY | CLEAR if stages & STAGE("ALL_TRANSFER") else 0
    return stages & _ALL_WORK | transfers | (INDIRECT | CONDITION if stages & STAGE("ALL_GRAPHICS") else 0)


@cache
def of_shader(shader_stage: int) -> int:
    """The pipeline stage in which a shader runs."""
    return STAGE(f"{SHADER_STAGE.in_words(shader_stage)}_SHADER")


@cache
def accessing(stages: int) -> int:
    """The stages whose accesses a mask covers: only those that it names."""
    return _ALL_WORK if stages & _ALL_COMMANDS else _named(stages)
