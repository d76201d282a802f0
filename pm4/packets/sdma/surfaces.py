"""Copies of rectangles, and to and from tiled surfaces. The `_BC` packets keep gfx8's tile modes on later chips."""

from pm4.hardware.generations import GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.packets.language.parts import (
    ANYWHERE,
    Bits,
    ByField,
    CountedData,
    Dword,
    Dwords,
    Group,
    On,
    OneBit,
    Part,
    Qword,
    Where,
    only,
    since,
    until,
)
from pm4.packets.sdma.common import (
    BEFORE_GFX12,
    LEGACY,
    PROTECTED,
    TMZ,
    Fields,
    Pointer,
    access,
    byte_count,
    compression,
    policy_valid,
    sdma,
)

_TILE_MODE = {
    "array_mode": (3, 6), "mit_mode": (8, 10), "tilesplit_size": (11, 13), "bank_w": (15, 16), "bank_h": (18, 19),
    "num_bank": (21, 22), "mat_aspt": (24, 25), "pipe_config": (26, 30),
}  # fmt: skip
_DETILE: Fields = {"detile": OneBit(31)}
_MIP_MAX: Fields = {"mip_max": Bits(20, 23, on=only(GFX9))}
_DCC: Fields = {"dcc": OneBit(19, on=since(GFX10))}


def _length(low: int, on: Where = ANYWHERE) -> list[Bits]:
    """A coordinate or a size along x or y."""
    return [Bits(low, low + 13, on=on & BEFORE_GFX12), Bits(low, low + 15, on=on & only(GFX12))]


def _depth(low: int, on: Where = ANYWHERE) -> list[Bits]:
    widths = ((until(GFX8), 12), (only(GFX9), 11), (only(GFX10, GFX11_5), 13), (only(GFX12), 14))
    return [Bits(low, low + width - 1, on=on & where) for where, width in widths]


def _xy(prefix: str) -> Dword:
    return Dword(**{f"{prefix}x": _length(0), f"{prefix}y": _length(16)})


def _tiling(prefix: str, is_legacy: bool) -> Dword:
    fields: Fields = {name: Bits(*bits) for name, bits in _TILE_MODE.items()}
    if not is_legacy:
        fields = {
            "swizzle_mode": Bits(3, 7),
            "dimension": Bits(9, 10),
            "epitch": Bits(16, 31, on=only(GFX9)),
            "mip_max": [Bits(16, 19, on=only(GFX10, GFX11_5)), Bits(16, 20, on=only(GFX12))],
            "mip_id": [Bits(20, 23, on=only(GFX10, GFX11_5)), Bits(24, 28, on=only(GFX12))],
        }
    return Dword(**{prefix + name: bits for name, bits in {"element_size": Bits(0, 2), **fields}.items()})


def _tiled_window(corner: str, prefix: str, is_compatible: bool = False) -> Part:
    """A tiled surface, and a corner in it."""
    z = {f"{corner}z": _depth(0)}
    legacy = (
        Dword(**z, **{f"{prefix}pitch_in_tile": Bits(16, 27)}),
        Dword(**{f"{prefix}slice_pitch": Bits(0, 21)}),
        _tiling(prefix, True),
    )
    later = (
        Dword(**z, **{f"{prefix}width": _length(16)}),
        Dword(**{f"{prefix}height": _length(0), f"{prefix}depth": _depth(16)}),
        _tiling(prefix, is_compatible),
    )
    return Group(Pointer(f"{corner}address"), _xy(corner), On(LEGACY, *legacy, otherwise=later))


def _whole_surface(is_compatible: bool = False) -> Part:
    legacy = Dword(pitch_in_tile=Bits(0, 10), height=_length(16)), Dword(slice_pitch=Bits(0, 21)), _tiling("", True)
    later = Dword(width=_length(0)), Dword(height=_length(0), depth=_depth(16)), _tiling("", is_compatible)
    return Group(On(LEGACY, *legacy, otherwise=later), _xy(""))


def _linear_window(prefix: str, pitch: list[Bits]) -> Part:
    return Group(
        Pointer(f"{prefix}address"),
        _xy(prefix),
        Dword(**{f"{prefix}z": _depth(0), f"{prefix}pitch": pitch}),
        Dword(**{f"{prefix}slice_pitch": [Bits(0, 27, on=BEFORE_GFX12), Bits(0, 31, on=only(GFX12))]}),
    )


def _rectangle(first: str, second: str) -> Part:
    return Group(_xy("rect_"), Dword(rect_z=_depth(0), **access(16, first), **access(24, second)))


_LONG_PITCH = [*_length(16, LEGACY), Bits(13, 31, on=only(GFX9, GFX11_5)), Bits(16, 31, on=only(GFX12))]
_LINEAR_PAIR = _linear_window("src_", _LONG_PITCH), _linear_window("dst_", _LONG_PITCH), _rectangle("dst_", "src_")
_LINEAR_SIDE = Group(_linear_window("linear_", _length(16)), _rectangle("linear_", "tile_"))
_LINEAR_RUN = Group(
    Pointer("linear_address"),
    Dword(linear_pitch=Bits(0, 18)),
    On(since(GFX9), Dwords("linear_slice_pitch")),
    Dword(count=byte_count()),
)
_SWAPS = access(16, "linear_", has_host_bit=False) | access(24, "tile_", has_host_bit=False)
_METADATA = Group(
    Pointer("meta_address"),
    Dword(
        data_format=Bits(0, 6),
        color_transform_disable=OneBit(7),
        alpha_is_on_msb=OneBit(8),
        number_type=Bits(9, 11),
        surface_type=Bits(12, 13),
        meta_llc=OneBit(14, on=since(GFX10_3)),
        max_comp_block_size=Bits(24, 25),
        max_uncomp_block_size=Bits(26, 27),
        write_compress_enable=OneBit(28),
        meta_tmz=OneBit(29),
        pipe_aligned=OneBit(31),
    ),
)
_IF_COMPRESSED = On(
    since(GFX10), ByField("dcc", {(1,): On(only(GFX12), compression(), otherwise=[_METADATA])}, Group())
)

COPY_LINEAR_SUBWIN = sdma(
    "COPY_LINEAR_SUBWIN",
    1,
    4,
    "Copy a box between two linear surfaces.",
    *_LINEAR_PAIR,
    flags=TMZ | policy_valid(19) | {"element_size": Bits(29, 31)},
)
COPY_TILED_SUBWIN = sdma(
    "COPY_TILED_SUBWIN",
    1,
    5,
    "Copy a box between a tiled surface and a linear one.",
    _tiled_window("tiled_", ""),
    _LINEAR_SIDE,
    _IF_COMPRESSED,
    flags=TMZ | _DCC | _MIP_MAX | policy_valid(28) | _DETILE | {"mip_id": Bits(24, 27, on=only(GFX9))},
)
COPY_T2T = sdma(
    "COPY_T2T",
    1,
    6,
    "Copy a box between two tiled surfaces.",
    _tiled_window("src_", "src_"),
    _tiled_window("dst_", "dst_"),
    _rectangle("dst_", "src_"),
    _IF_COMPRESSED,
    flags=TMZ
    | _DCC
    | _MIP_MAX
    | policy_valid(28)
    | {"mip_id": Bits(24, 27, on=only(GFX9)), "dcc_dir": OneBit(31, on=since(GFX10))},
)
COPY_TILED = sdma(
    "COPY_TILED",
    1,
    1,
    "Copy a run of texels between a tiled surface and a linear one.",
    Pointer("tiled_address"),
    _whole_surface(),
    Dword(z=_depth(0), **_SWAPS),
    _LINEAR_RUN,
    flags=PROTECTED | policy_valid(19) | _MIP_MAX | _DETILE,
    broadcast=0,
)
COPY_L2T_BROADCAST = sdma(
    "COPY_L2T_BROADCAST",
    1,
    1,
    "Copy a run of texels from a linear surface to two tiled ones.",
    Pointer("tiled_address"),
    Pointer("tiled2_address"),
    _whole_surface(),
    Dword(z=_depth(0)),
    Dword(**access(8, "dst2_"), **_SWAPS),
    _LINEAR_RUN,
    flags=PROTECTED | policy_valid(19) | _MIP_MAX | {"videocopy": OneBit(26)},
    broadcast=1,
)
WRITE_TILED = sdma(
    "WRITE_TILED",
    2,
    1,
    "Write the dwords that the packet holds to a tiled surface.",
    Pointer("tiled_address"),
    _whole_surface(),
    Dword(z=_depth(0), **access(24, has_host_bit=False)),
    Dword(count=[Bits(0, 21, on=LEGACY), Bits(0, 19, on=since(GFX9))]),
    CountedData(less_one=since(GFX9)),
    flags=PROTECTED | _MIP_MAX | policy_valid(28),
)
COPY_LINEAR_SUBWIN_LARGE = sdma(
    "COPY_LINEAR_SUBWIN_LARGE",
    1,
    36,
    "Copy a box between two linear surfaces, with a dword for each number.",
    Pointer("src_address"),
    Dwords("src_x", "src_y", "src_z", "src_pitch"),
    Qword(src_slice_pitch=Bits(0, 47)),
    Pointer("dst_address"),
    Dwords("dst_x", "dst_y", "dst_z", "dst_pitch"),
    Qword(dst_slice_pitch=Bits(0, 47), **access(48, "dst_"), **access(56, "src_")),
    Dwords("rect_x", "rect_y", "rect_z"),
    flags=TMZ | policy_valid(19),
    on=since(GFX11),
)
COPY_LINEAR_SUBWIN_BC = sdma(
    "COPY_LINEAR_SUBWIN_BC",
    1,
    20,
    "COPY_LINEAR_SUBWIN for surfaces that are laid out as on gfx8.",
    *_LINEAR_PAIR,
    flags={"element_size": Bits(29, 31)},
    on=since(GFX10),
)
COPY_TILED_SUBWIN_BC = sdma(
    "COPY_TILED_SUBWIN_BC",
    1,
    21,
    "COPY_TILED_SUBWIN with gfx8's tile modes.",
    _tiled_window("tiled_", "", is_compatible=True),
    _LINEAR_SIDE,
    flags=_DETILE,
    on=since(GFX10),
)
COPY_T2T_BC = sdma(
    "COPY_T2T_BC",
    1,
    22,
    "COPY_T2T with gfx8's tile modes.",
    *(_tiled_window(side, side, is_compatible=True) for side in ("src_", "dst_")),
    _rectangle("dst_", "src_"),
    on=since(GFX10),
)
COPY_TILED_BC = sdma(
    "COPY_TILED_BC",
    1,
    17,
    "COPY_TILED with gfx8's tile modes.",
    Pointer("tiled_address"),
    _whole_surface(is_compatible=True),
    Dword(z=_depth(0), **_SWAPS),
    Pointer("linear_address"),
    Dword(linear_pitch=Bits(0, 18)),
    On(since(GFX11), Dwords("linear_slice_pitch")),
    Dword(count=Bits(2, 21)),
    flags=_DETILE,
    on=since(GFX10),
)
WRITE_TILED_BC = sdma(
    "WRITE_TILED_BC",
    2,
    17,
    "WRITE_TILED with gfx8's tile modes.",
    Pointer("tiled_address"),
    _whole_surface(is_compatible=True),
    Dword(z=_depth(0), sw=Bits(24, 25)),
    Dword(count=Bits(2, 21)),
    CountedData(less_one=ANYWHERE),
    on=since(GFX10),
)
