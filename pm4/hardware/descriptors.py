"""The fields of the descriptors through which shaders reach buffers, images and samplers."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Literal

from pm4.hardware.fields import Field
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import image_words_of, registers_of
from pm4.support.dwords import DWORD_MASK

DescriptorKind = Literal["buffer", "image", "sampler"]
DESCRIPTOR_DWORDS = {"buffer": 4, "image": 8, "sampler": 4}
_REGISTERS = {"buffer": "SQ_BUF_RSRC", "image": "SQ_IMG_RSRC", "sampler": "SQ_IMG_SAMP"}
# The dwords that the tables give no fields.
_WHOLE_DWORDS = {
    ("buffer", 0): "base_address",
    ("buffer", 2): "num_records",
    ("image", 0): "base_address",
    ("image", 7): "meta_data_address_main",
}
_ADDRESS_BITS = {"buffer": 48, "image": 40, "sampler": 0}  # An image's address is kept without its lowest 8 bits.


class DescriptorFormat:
    """One kind of descriptor on one GPU, taken as a single number with the first dword lowest."""

    def __init__(self, gpu: Gpu, kind: str) -> None:
        table = registers_of(gpu) if kind == "buffer" else image_words_of(gpu)
        self.kind, self.size = kind, 4 * DESCRIPTOR_DWORDS[kind]
        self.all_bits = (1 << 8 * self.size) - 1
        self.address_bits = (1 << _ADDRESS_BITS[kind]) - 1
        self.fields: dict[str, tuple[int, Field]] = {}  # Each with the number of its dword.
        for dword in range(DESCRIPTOR_DWORDS[kind]):
            register = table.find(f"{_REGISTERS[kind]}_WORD{dword}")
            whole = [Field(_WHOLE_DWORDS[kind, dword], 0, 31)] if (kind, dword) in _WHOLE_DWORDS else []
            self.fields |= {field.name: (dword, field) for field in (register and register.fields) or whole}

    def mask(self, names: Iterable[str]) -> int:
        """The bits of those fields that this GPU has."""
        return sum(self.fields[name][1].mask << 32 * self.fields[name][0] for name in set(names) & self.fields.keys())

    def pack(self, values: Mapping[str, int]) -> int:
        """A field that this GPU lacks is left out, and a value that is too wide is cut."""
        placed = ((self.fields[name], value) for name, value in values.items() if name in self.fields)
        return sum((int(value) << field.low & field.mask) << 32 * dword for (dword, field), value in placed)

    def number(self, bits: int, name: str) -> int:
        dword, field = self.fields[name]
        return field.number(bits >> 32 * dword & DWORD_MASK)

    def enumerant(self, name: str, ending: str) -> int | None:
        """The value of a field whose name, after its prefix, is this."""
        names = self.fields[name][1].names.items()
        return next((value for value, full in names if full.partition("FORMAT_")[2] == ending), None)

    def address(self, bits: int) -> int:
        return (bits & self.address_bits) << (8 if self.kind == "image" else 0)

    def with_address(self, address: int) -> int:
        return address >> (8 if self.kind == "image" else 0) & self.address_bits

    def moved(self, bits: int, distance: int) -> int:
        """An image's descriptor for the same image at another address. Its metadata moves with it."""
        parts = [
            (name, shift)
            for name, shift in _METADATA_ADDRESS["meta_data_address_lo" in self.fields]
            if name in self.fields
        ]
        if "compression_access_mode" not in self.fields and (
            metadata := sum(self.number(bits, name) << shift for name, shift in parts)
        ):
            bits = bits & ~self.mask(name for name, _ in parts) | self.pack(
                {name: metadata + distance >> shift for name, shift in parts}
            )
        return bits & ~self.address_bits | self.with_address(self.address(bits) + distance)


# Each field that holds a part of the address of DCC or HTILE, with its lowest bit: before gfx10, and from then on.
_METADATA_ADDRESS = {
    False: (("meta_data_address_main", 8), ("meta_data_address", 40)),
    True: (("meta_data_address_lo", 8), ("meta_data_address_main", 16)),
}
descriptor_format = cache(DescriptorFormat)
