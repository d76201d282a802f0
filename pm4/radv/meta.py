"""The driver's own shaders, with which it clears, copies and resolves. RADV calls this work meta operations."""

from collections.abc import Collection
from enum import StrEnum, auto
from typing import NamedTuple


class MetaOp(StrEnum):
    """What one of the driver's shaders does. The values are stored in captures."""

    FILL_BUFFER = auto()
    COPY_BUFFER = auto()
    COPY_QUERY_RESULTS = auto()
    CLEAR_COLOR = auto()
    CLEAR_DEPTH_STENCIL = auto()
    CLEAR_IMAGE_CS = auto()
    CLEAR_RGB32_CS = auto()
    CLEAR_DCC_BLOCKS = auto()
    CLEAR_HTILE_MASK = auto()
    CLEAR_HIZ = auto()
    BLIT = auto()
    COPY_BY_DRAW = auto()
    BUFFER_TO_IMAGE_CS = auto()
    BUFFER_TO_RGB32_CS = auto()
    IMAGE_TO_BUFFER_CS = auto()
    COPY_IMAGE_CS = auto()
    COPY_RGB32_CS = auto()
    COPY_FMASK = auto()
    ELIMINATE_FAST_CLEAR = auto()
    DECOMPRESS_FMASK = auto()
    DECOMPRESS_DCC = auto()
    DECOMPRESS_DCC_CS = auto()
    EXPAND_FMASK = auto()
    EXPAND_HTILE = auto()
    EXPAND_HTILE_CS = auto()
    RESOLVE_HARDWARE = auto()
    RESOLVE_FS = auto()
    RESOLVE_CS = auto()
    RESOLVE_DEPTH_STENCIL_FS = auto()
    RESOLVE_DEPTH_STENCIL_CS = auto()
    # pm4 does not imitate these.
    BUILD_STRUCTURES = auto()
    COPY_STRUCTURE = auto()
    PREPARE_COMMANDS = auto()
    COPY_SHADING_RATES = auto()
    UNIDENTIFIED = auto()  # A launch in a dump that matches none of the model's.

    @property
    def purpose(self) -> str:
        """What it does, for people."""
        return _TITLES[self]


_TITLES = {
    MetaOp.FILL_BUFFER: "fill",
    MetaOp.COPY_BUFFER: "copy",
    MetaOp.COPY_QUERY_RESULTS: "copy of query results",
    MetaOp.CLEAR_COLOR: "colour clear",
    MetaOp.CLEAR_DEPTH_STENCIL: "depth and stencil clear",
    MetaOp.CLEAR_IMAGE_CS: "image clear by compute",
    MetaOp.CLEAR_RGB32_CS: "clear of 96-bit pixels",
    MetaOp.CLEAR_DCC_BLOCKS: "clear of DCC blocks",
    MetaOp.CLEAR_HTILE_MASK: "masked clear of HTILE",
    MetaOp.CLEAR_HIZ: "HiZ clear",
    MetaOp.BLIT: "blit",
    MetaOp.COPY_BY_DRAW: "copy to an image",
    MetaOp.BUFFER_TO_IMAGE_CS: "copy to an image by compute",
    MetaOp.BUFFER_TO_RGB32_CS: "copy of a buffer to 96-bit pixels",
    MetaOp.IMAGE_TO_BUFFER_CS: "copy of an image to a buffer",
    MetaOp.COPY_IMAGE_CS: "image copy by compute",
    MetaOp.COPY_RGB32_CS: "copy of 96-bit pixels",
    MetaOp.COPY_FMASK: "copy of compressed samples",
    MetaOp.ELIMINATE_FAST_CLEAR: "fast-clear elimination",
    MetaOp.DECOMPRESS_FMASK: "FMASK decompression",
    MetaOp.DECOMPRESS_DCC: "DCC decompression",
    MetaOp.DECOMPRESS_DCC_CS: "DCC decompression by compute",
    MetaOp.EXPAND_FMASK: "FMASK expansion",
    MetaOp.EXPAND_HTILE: "HTILE expansion",
    MetaOp.EXPAND_HTILE_CS: "HTILE expansion by compute",
    MetaOp.RESOLVE_HARDWARE: "resolve by the colour block",
    MetaOp.RESOLVE_FS: "resolve",
    MetaOp.RESOLVE_CS: "resolve by compute",
    MetaOp.RESOLVE_DEPTH_STENCIL_FS: "depth or stencil resolve",
    MetaOp.RESOLVE_DEPTH_STENCIL_CS: "depth or stencil resolve by compute",
    MetaOp.BUILD_STRUCTURES: "build of acceleration structures",
    MetaOp.COPY_STRUCTURE: "copy of an acceleration structure",
    MetaOp.PREPARE_COMMANDS: "preparation of generated commands",
    MetaOp.COPY_SHADING_RATES: "copy of shading rates into HTILE",
    MetaOp.UNIDENTIFIED: "unidentified work",
}


# The work that pm4 does not imitate, and whether it is always one dispatch.
OPAQUE_OPS = {
    MetaOp.BUILD_STRUCTURES: False,
    MetaOp.COPY_STRUCTURE: False,
    MetaOp.PREPARE_COMMANDS: True,
    MetaOp.COPY_SHADING_RATES: True,
}


class MetaShader(NamedTuple):
    """One of the driver's shaders. `variant` holds what it is compiled for, such as a sample count."""

    op: MetaOp
    variant: tuple[str, ...] = ()

    @classmethod
    def of(cls, op: MetaOp, *variant: object) -> "MetaShader":
        return cls(op, tuple(str(int(part) if isinstance(part, int) else part) for part in variant))

    @classmethod
    def from_key(cls, key: str) -> "MetaShader":
        op, *variant = key.split("/")
        return cls(MetaOp(op), tuple(variant))

    @property
    def key(self) -> str:
        """What its facts are stored under."""
        return "/".join((self.op, *self.variant))

    @property
    def title(self) -> str:
        """What it does, for people."""
        return self.op.purpose

    def __str__(self) -> str:
        return f"the driver's {self.title} shader" + (f" ({', '.join(self.variant)})" if self.variant else "")


class MetaKernel(NamedTuple):
    """The interface of one of the driver's compute shaders."""

    reads: Collection[int] = ()  # The dwords of its push constants that it uses.
    group: tuple[int, int, int] = (8, 8, 1)
    dimensions: int = 2  # Those in which it asks for its work-group's id.
