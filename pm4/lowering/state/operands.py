"""What the driver gives one of its own shaders to work on: push constants, and the contents of one descriptor set."""

from collections.abc import Sequence
from typing import NamedTuple

from pm4.lowering.cs.unknowns import GpuAddress, Number
from pm4.trace.objects.resources import Binding
from pm4.trace.objects.subresources import View
from pm4.trace.scalars import DescriptorType


class ImageOperand(NamedTuple):
    """A view of an image. With a `filter` it comes with a sampler."""

    view: View
    is_written: bool = False
    is_storage: bool = False
    filter: str | None = None
    is_hiz: bool = False  # Whether it is the image's HiZ that is meant, as an image of its own.

    @property
    def descriptor_type(self) -> str:
        if self.is_written or self.is_storage:
            return "STORAGE_IMAGE"
        return "COMBINED_IMAGE_SAMPLER" if self.filter else "SAMPLED_IMAGE"


class BufferOperand(NamedTuple):
    """Memory from an address on. With a `format` it is read as texels."""

    address: GpuAddress
    is_written: bool = False
    format: str | None = None

    @property
    def descriptor_type(self) -> str:
        return "STORAGE_TEXEL_BUFFER" if self.format else "STORAGE_BUFFER"


Operand = ImageOperand | BufferOperand


class MetaInputs(NamedTuple):
    """`meaning` says what the `constants` are. Each operand is one binding of set 0."""

    constants: Sequence[Number] = ()
    meaning: str = ""
    operands: Sequence[Operand] = ()
    spare_bindings: int = 0  # How many more like the last the set has room for.

    @property
    def layout(self) -> list[Binding]:
        kinds = [DescriptorType(operand.descriptor_type) for operand in self.operands]
        return [Binding(i, kinds[min(i, len(kinds) - 1)]) for i in range(len(kinds) + self.spare_bindings)]
