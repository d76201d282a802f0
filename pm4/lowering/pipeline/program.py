"""What the driver makes of a shader of any stage: where its code is, and which user-data register holds what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.radv.facts import PipelineFacts, ProgramFacts
from pm4.radv.meta import MetaShader
from pm4.radv.user_data import UserData, UserSgpr
from pm4.shader.model import Shader
from pm4.support.dwords import align_up


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    """The code of one hardware stage (radv_shader). Where a recording lacks the shader, only its address is of use."""

    user_data_prefix: str  # Each hardware stage has user-data registers of its own.
    name: str
    shader: Shader | None
    merged: tuple[Shader, ...] = ()  # Those of later stages that run in the same program, as from gfx9 on.
    meta: MetaShader | None = None  # If it is one of the driver's own.
    address: GpuAddress
    code_bytes: Number
    wave_size: int = 64
    scratch_bytes: int = 0
    user_data: UserData = field(default_factory=UserData)
    push_bytes: int = 0
    dynamic_buffers: int = 0
    has_dynamic_pointer: bool = False  # Whether those do not follow the push constants.
    has_facts: bool = False  # Whether its user data is known, and not foreseen.
    facts: ProgramFacts = field(default_factory=ProgramFacts)
    code_register: str = "COMPUTE_PGM_LO"
    vertex_descriptors: int = 0
    is_task: bool = False

    @cached_property
    def slots(self) -> Mapping[UserSgpr, int]:
        return self.user_data.slots

    @property
    def shaders(self) -> tuple[Shader, ...]:
        return (self.shader, *self.merged) if self.shader else self.merged

    @property
    def sets(self) -> list[int]:
        """The descriptor sets that its shaders use."""
        return sorted({number for shader in self.shaders for number in shader.sets})

    @cached_property
    def pushed_bytes(self) -> int:
        """The size of what its pointer to the push constants leads to."""
        return self.push_bytes + (0 if self.has_dynamic_pointer else 16 * self.dynamic_buffers)

    @property
    def dynamic_start(self) -> int:
        """The byte behind their pointer at which the dynamic buffers' descriptors start."""
        return self.push_bytes if self.user_data.dynamic_pointer == self.user_data.push_pointer else 0

    def user_data_register(self, number: int) -> str:
        return f"{self.user_data_prefix}{number}"

    def register_of(self, slot: UserSgpr) -> str:
        return f"{self.user_data_prefix}{self.slots[slot]}"


def copied_push_bytes(
    declared: int, shaders: Iterable[Shader | None], facts: PipelineFacts | None, driver: Driver
) -> int:
    """How many bytes of push constants the driver copies for a pipeline whose layout has `declared` of them."""
    if not driver.does(Behaviour.PUSHES_STAGE_BY_STAGE):
        return align_up(declared, 16)
    if facts and facts.push_bytes is not None:
        return facts.push_bytes
    read = [dword for shader in filter(None, shaders) for dword in (*shader.push_dwords, *shader.other_push_dwords)]
    return 4 * (max(read, default=-1) + 1)
