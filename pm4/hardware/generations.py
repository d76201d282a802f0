"""The generations of AMD's graphics core, and its kinds of queue."""

from enum import Enum, IntEnum, StrEnum, auto


class Generation(IntEnum):
    """A generation of AMD's graphics hardware."""

    GFX6 = 60
    GFX7 = 70
    GFX8 = 80
    GFX9 = 90
    GFX10 = 100
    GFX10_3 = 103
    GFX11 = 110
    GFX11_5 = 115
    GFX12 = 120

    def __str__(self) -> str:
        return self.name.lower().replace("_", ".")

    @classmethod
    def of_version(cls, major: int, minor: int) -> "Generation | None":
        """The generation of a graphics core with this IP version."""
        fitting = [level for level in cls if level // 10 == major and level % 10 <= minor]
        return fitting[-1] if fitting else None


GFX6 = Generation.GFX6
GFX7 = Generation.GFX7
GFX8 = Generation.GFX8
GFX9 = Generation.GFX9
GFX10 = Generation.GFX10
GFX10_3 = Generation.GFX10_3
GFX11 = Generation.GFX11
GFX11_5 = Generation.GFX11_5
GFX12 = Generation.GFX12


class Queue(StrEnum):
    """The kind of queue that reads a stream."""

    GRAPHICS = "graphics"
    COMPUTE = "compute"
    SDMA = "sdma"
    AQL = "aql"

    @property
    def with_article(self) -> str:
        return f"a {self}" if self in PM4_QUEUES else f"an {self.name}"


PM4_QUEUES = (Queue.GRAPHICS, Queue.COMPUTE)


class Processor(Enum):
    """The part of the command processor that serves a queue."""

    ME = auto()  # With its PFP and CE: graphics queues, and all of gfx6's.
    MEC = auto()
