"""A draw summed up from the registers that it finds."""

import re
from functools import lru_cache

from pm4.execution.registers import Launch
from pm4.hardware.fields import Value
from pm4.hardware.registers import RegisterTable, registers_of
from pm4.support.text import by

_PRIMITIVES = {
    "POINTLIST": "points", "LINELIST": "lines", "LINESTRIP": "a line strip", "TRILIST": "triangles",
    "TRISTRIP": "a triangle strip", "TRIFAN": "a triangle fan", "PATCH": "patches", "RECTLIST": "rectangles",
}  # fmt: skip
# The order of the channels in memory, by their number and the swap.
_CHANNELS = {(4, "SWAP_STD"): "RGBA", (4, "SWAP_ALT"): "BGRA", (2, "SWAP_STD"): "RG", (1, "SWAP_STD"): "R"}
_MAX_TARGETS = 8


@lru_cache(maxsize=4096)
def _unpacked(table: RegisterTable, offset: int, value: int) -> dict[str, Value]:
    return table.at(offset).unpack(value)


def _fields(launch: Launch, name: str) -> dict[str, Value]:
    table = registers_of(launch.packet.layout.target.gpu)
    register = table.find(name)
    value = launch.registers.get(register.offset) if register else None
    return {} if register is None or value is None else _unpacked(table, register.offset, value)


def _format(info: dict[str, Value]) -> str:
    bits = re.findall(r"\d+", name := str(info["format"]).removeprefix("COLOR_"))
    channels, number = (
        _CHANNELS.get((len(bits), str(info["comp_swap"]))),
        str(info["number_type"]).removeprefix("NUMBER_"),
    )
    return (channels + bits[0] if channels and len(set(bits)) == 1 else name) + (
        f" {number}" if number != "UNORM" else ""
    )


def _targets(launch: Launch) -> str:
    """Before gfx9 no register has a target's size, so the window's stands in for it."""
    masks = _fields(launch, "CB_TARGET_MASK")
    infos = {i: _fields(launch, f"CB_COLOR{i}_INFO") for i in range(_MAX_TARGETS) if masks.get(f"target{i}_enable")}
    formats = {i: _format(info) for i, info in infos.items() if info and info["format"] != "COLOR_INVALID"}
    if not formats:
        return " with no colour target" if masks and not infos else ""
    size, window = _fields(launch, f"CB_COLOR{min(formats)}_ATTRIB2"), _fields(launch, "PA_SC_WINDOW_SCISSOR_BR")
    if size:
        view = _fields(launch, f"CB_COLOR{min(formats)}_VIEW2") or _fields(launch, f"CB_COLOR{min(formats)}_VIEW")
        width, height = (
            max(int(size[f"mip0_{side}"]) + 1 >> int(view.get("mip_level", 0)), 1) for side in ("width", "height")
        )
        extent = f"{width} x {height} "
    else:
        extent = f"a window of {window['br_x']} x {window['br_y']} in " if window else ""
    return f" into {extent}{' and '.join(formats.values())}"


def describe_draw(launch: Launch) -> str:
    fields, table = launch.packet.fields, registers_of(launch.packet.layout.target.gpu)
    what = f"{fields['index_count']} indices" if "index_count" in fields else "counts from memory or a grid"
    if "MESH" in launch.packet.name:
        grid = by([launch.packet.number(f"dim_{axis}") for axis in "xyz"]) if "dim_x" in fields else None
        source = "that task shaders ask for" if "TASK" in launch.packet.name else "as memory says"
        what = f"{grid} groups of a mesh shader" if grid else f"groups of a mesh shader {source}"
    elif kind := str(_fields(launch, "VGT_PRIMITIVE_TYPE").get("prim_type", "")).removeprefix("DI_PT_"):
        what += f" as {_PRIMITIVES.get(kind, kind)}"
    parts, depth = [what + _targets(launch)], _fields(launch, "DB_DEPTH_CONTROL")
    parts += [f"depth {str(depth['zfunc']).removeprefix('FRAG_')}"] if depth.get("z_enable") else []
    parts += [f"stencil {str(depth['stencilfunc']).removeprefix('REF_')}"] if depth.get("stencil_enable") else []
    for stage in ("VS", "ES", "PS"):
        low, high = (table.find(f"SPI_SHADER_PGM_{half}_{stage}") for half in ("LO", "HI"))
        if low and (value := launch.registers.get(low.offset)) is not None:
            upper = (launch.registers.get(high.offset) or 0) if high else 0
            parts.append(f"{stage} at {value << 8 | (upper & 0xFF) << 40:#x}")
    return ", ".join(parts)
