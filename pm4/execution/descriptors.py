"""Reading the descriptors through which shaders reach buffers, images and samplers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from pm4.hardware.fields import Value
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import RegisterTable, image_words_of, registers_of
from pm4.stream.memory import DumpMemory

_FIRST_IMAGE_TYPE = 8  # The top four bits of dword 3 tell the kinds apart.


class ReadDescriptor(NamedTuple):
    """`fields` leave out the address, which a sampler lacks."""

    kind: str
    address: int | None
    fields: dict[str, Value]

    def __str__(self) -> str:
        field = self.fields
        if self.kind == "sampler":
            names = ("xy_mag_filter", "xy_min_filter", "mip_filter", "clamp_x", "clamp_y", "clamp_z")
            return f"sampler, {' '.join(f'{name}={field[name]}' for name in names)}"
        if not self.address:
            return f"null {self.kind}"
        if self.kind == "buffer":
            size = (
                f"{field['num_records']} records of {field['stride']} bytes"
                if field["stride"]
                else f"{field['num_records']} bytes"
            )
            return f"buffer, {size} at {self.address:#x}"
        format = field.get("format") or f"{field.get('data_format')} {field.get('num_format')}"
        return f"image, {field['type']} of {field['width']} x {field['height']} in {format} at {self.address:#x}"


def _fields(table: RegisterTable, prefix: str, words: Sequence[int]) -> dict[str, Value]:
    registers = (table.find(f"{prefix}_WORD{i}") for i in range(len(words)))
    return {
        name: value
        for register, word in zip(registers, words, strict=True)
        if register
        for name, value in register.unpack(word).items()
    }


def read_descriptor(gpu: Gpu, kind: str, words: Sequence[int]) -> ReadDescriptor:
    return _read(gpu, kind, tuple(words))


@lru_cache(maxsize=4096)  # Most launches have the descriptors of earlier ones.
def _read(gpu: Gpu, kind: str, words: tuple[int, ...]) -> ReadDescriptor:
    if kind == "sampler":
        return ReadDescriptor(kind, None, _fields(image_words_of(gpu), "SQ_IMG_SAMP", words))
    if kind == "buffer":
        fields = _fields(registers_of(gpu), "SQ_BUF_RSRC", words) | {"num_records": words[2]}
    else:
        fields = _fields(image_words_of(gpu), "SQ_IMG_RSRC", words)
        # Sizes are stored less one, and from gfx10 on the width's two lowest bits are in the dword before.
        width = (
            fields.pop("width") if "width" in fields else int(fields.pop("width_lo")) | int(fields.pop("width_hi")) << 2
        )
        fields |= {"width": int(width) + 1, "height": int(fields["height"]) + 1}
    fields.pop("base_address", None)
    address = words[0] | int(fields.pop("base_address_hi")) << 32
    return ReadDescriptor(kind, address << 8 if kind == "image" else address, fields)


def kind_by_look(words: Sequence[int], memory: DumpMemory) -> Literal["buffer", "image"] | None:
    """What four dwords seem to start: a descriptor of something that was mapped."""
    if words[3] >> 28 >= _FIRST_IMAGE_TYPE:
        return "image" if memory.buffer_at((words[0] | (words[1] & 0xFF) << 32) << 8) else None
    is_buffer = words[3] >> 30 == 0 and words[3] >> 12 and memory.buffer_at(words[0] | (words[1] & 0xFFFF) << 32)
    return "buffer" if is_buffer else None
