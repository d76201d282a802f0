"""A compiled kernel as a runtime needs it: what to load, how to pack its arguments, and the registers of a launch."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from pm4.hardware.compute import LARGEST_GROUP
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.support.dwords import DWORD_MASK, align_up, ceil_div
from pm4.support.errors import EncodeError
from pm4.support.text import by, counted

_POINTERS = {"kernarg": "arguments", "dispatch_packet": "dispatch_packet", "queue": "queue"}


class KernelArgument(NamedTuple):
    """`format` is `struct`'s code for it, or empty if it is given as bytes."""

    name: str
    offset: int
    size: int
    format: str


def three(sizes: int | Sequence[int]) -> tuple[int, int, int]:
    x, y, z, *_ = (*([sizes] if isinstance(sizes, int) else sizes), 1, 1, 1)
    return x, y, z


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """One kernel of a code object. `image` is loaded at a multiple of 256, and the code starts at `code_offset` in it.

    `group_size` is None if the kernel leaves that open. `hidden` are the arguments that a runtime adds.
    """

    name: str
    gpu: Gpu | None
    image: bytes
    code_offset: int
    wave_size: int
    group_size: tuple[int, int, int] | None
    lds_bytes: int
    scratch_bytes: int
    arguments: tuple[KernelArgument, ...]
    hidden: tuple[KernelArgument, ...]
    argument_bytes: int
    rsrc: tuple[int, int, int]
    user_data: tuple[tuple[str, int], ...]

    def size_of_group(self, given: int | Sequence[int] | None) -> tuple[int, int, int]:
        size = self.group_size if given is None else three(given)
        if size is None:
            raise EncodeError(f"{self.name} leaves the size of a work-group open, so give group_size")
        if self.group_size not in (None, size):
            raise EncodeError(f"{self.name} requires work-groups of {by(self.group_size or ())}")
        if not 0 < prod(size) <= LARGEST_GROUP:
            raise EncodeError(f"a work-group of {by(size)} is not between 1 and {LARGEST_GROUP} work-items")
        return size

    def pack_arguments(
        self,
        *values: int | float | bytes | Sequence[int | float],
        groups: int | Sequence[int] | None = None,
        group_size: int | Sequence[int] | None = None,
    ) -> bytes:
        """The bytes that the kernel's pointer has to lead to. A pointer is given as its address.

        A kernel with hidden arguments reads its sizes from there, and so needs `groups`.
        """
        if len(values) != len(self.arguments):
            raise EncodeError(f"{self.name} takes {counted(len(self.arguments), 'argument')}, and not {len(values)}")
        given = list(zip(self.arguments, values, strict=True))
        if self.hidden:
            if groups is None:
                raise EncodeError(f"{self.name} reads its sizes from hidden arguments, so give groups")
            counts, size = three(groups), self.size_of_group(group_size)
            dimensions = max(axis for axis in (1, 2, 3) if axis == 1 or counts[axis - 1] * size[axis - 1] > 1)
            sizes: dict[str, Sequence[int]] = {"group_count": counts, "local_size": size, "work_dim": [dimensions]}
            given += [(hidden, sizes[hidden.name]) for hidden in self.hidden if hidden.name in sizes]
        data = bytearray(self.argument_bytes)
        for (name, offset, width, format), value in given:
            try:
                if not isinstance(value, bytes):
                    value = struct.pack(f"<{format}", *(value if isinstance(value, Sequence) else [value]))
            except (struct.error, OverflowError) as error:
                raise EncodeError(f"{self.name}'s argument {name} cannot be {value!r}: {error}") from None
            if len(value) > width:
                raise EncodeError(f"{self.name}'s argument {name} has {width} bytes, and not {len(value)}")
            data[offset : offset + len(value)] = value
        return bytes(data)

    def settings(self, gpu: Gpu, dynamic_lds: int) -> Iterator[tuple[str, list[int]]]:
        """The runs of registers that the kernel's descriptor decides."""
        if self.gpu and self.gpu.generation != gpu.generation:
            raise EncodeError(f"{self.name} is compiled for {self.gpu}, and cannot run on {gpu}")
        if self.scratch_bytes:
            raise EncodeError(f"{self.name} needs scratch memory, which `launch` does not set up")
        lds, table = align_up(self.lds_bytes, 16) + dynamic_lds, registers_of(gpu)
        if lds > gpu.chip.lds_bytes:
            raise EncodeError(f"{lds} bytes of LDS are more than the {gpu.chip.lds_bytes} of a work-group")
        field = table["COMPUTE_PGM_RSRC2"].field("lds_size")
        yield (
            "COMPUTE_PGM_RSRC1",
            [self.rsrc[0], self.rsrc[1] & ~field.mask | field.place(ceil_div(lds, gpu.chip.lds_granule))],
        )
        if table.find("COMPUTE_PGM_RSRC3"):
            yield "COMPUTE_PGM_RSRC3", [self.rsrc[2]]
        yield "COMPUTE_RESOURCE_LIMITS", [0]

    def user_data_words(self, addresses: dict[str, int | None]) -> list[int]:
        """`addresses` has what its pointers lead to, by the names of `launch`'s parameters."""
        words: list[int] = []
        for what, count in self.user_data:
            if what in _POINTERS:
                if (address := addresses[_POINTERS[what]]) is None:
                    raise EncodeError(
                        f"{self.name} takes a pointer to its {what.replace('_', ' ')}, so give {_POINTERS[what]}"
                    )
                words += address & DWORD_MASK, address >> 32
            elif what in ("preloaded_arguments", "unnamed"):
                raise EncodeError(
                    f"{self.name} wants {what.replace('_', ' ')} in its registers, which `launch` cannot give"
                )
            else:  # These serve scratch memory and debuggers.
                words += [0] * count
        return words
