"""The registers that describe one target. Vulkan gives the format, the size and the view; the rest is layout.

In RADV: radv_initialise_color_surface, radv_initialise_ds_surface.
"""

from collections.abc import Iterable, Iterator, Mapping

from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX8, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12
from pm4.hardware.gpus import Target
from pm4.hardware.registers import Register, registers_of
from pm4.hardware.targets import COLOUR_FORMATS, RENDER_CONTROLS, address_register
from pm4.lowering.cs.emitter import Write
from pm4.lowering.cs.unknowns import NULL, Estimate, GpuAddress, Number, field_of
from pm4.lowering.image.surface import DECOMPRESSING_LAYOUT, LAYOUT, PLAIN_LAYOUT, Surface
from pm4.lowering.pipeline.exports import swap_of
from pm4.packets.language.parts import ANYWHERE, Where, only, since, until
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import log2
from pm4.trace.objects.subresources import DEPTH, STENCIL, View, whole_level
from pm4.vk.formats import texel_format

_NUMBER_TYPES = {
    "UNORM": 0,
    "SNORM": 1,
    "USCALED": 2,
    "SSCALED": 3,
    "UINT": 4,
    "SINT": 5,
    "SRGB": 6,
    "SFLOAT": 7,
    "UFLOAT": 7,
}
_Runs = tuple[tuple[Where, str, int], ...]


def _alone(where: Where, names: str) -> _Runs:
    return tuple((where, name, 1) for name in names.split())


# The runs of registers in which the driver writes them. A name that has no prefix is that of the target's slot.
_COLOUR_RUNS: _Runs = (
    (until(GFX8), "BASE", 6),
    (only(GFX8), "DCC_CONTROL", 1),
    (until(GFX8), "CMASK", 4),
    (only(GFX9, GFX10_3), "BASE", 11),
    (only(GFX9), "DCC_BASE", 2),
    (only(GFX9), "CB_MRT0_EPITCH", 1),
    (only(GFX8), "DCC_BASE", 1),
    *_alone(only(GFX10, GFX10_3), "DCC_BASE BASE_EXT CMASK_BASE_EXT FMASK_BASE_EXT DCC_BASE_EXT ATTRIB2 ATTRIB3"),
    (only(GFX11, GFX11_5), "VIEW", 4),
    *_alone(only(GFX11, GFX11_5), "BASE BASE_EXT DCC_BASE DCC_BASE_EXT ATTRIB2 ATTRIB3"),
    *_alone(since(GFX12), "BASE VIEW VIEW2 ATTRIB FDCC_CONTROL ATTRIB2 ATTRIB3 BASE_EXT INFO"),
)
_DEPTH_RUNS: _Runs = (
    *_alone(until(GFX11_5), "DB_RENDER_CONTROL DB_DEPTH_VIEW DB_HTILE_SURFACE"),
    (ANYWHERE, "DB_RENDER_OVERRIDE2", 1),
    (until(GFX8), "DB_HTILE_DATA_BASE", 1),
    (until(GFX8), "DB_DEPTH_INFO", 9),
    (only(GFX9), "DB_HTILE_DATA_BASE", 3),
    (only(GFX9), "DB_Z_INFO", 10),
    (only(GFX9), "DB_Z_INFO2", 2),
    *_alone(only(GFX10, GFX11_5), "DB_HTILE_DATA_BASE DB_DEPTH_SIZE_XY"),
    (only(GFX10, GFX10_3), "0x2803c", 7),
    (only(GFX11, GFX11_5), "DB_Z_INFO", 6),
    (only(GFX10, GFX11_5), "DB_Z_READ_BASE_HI", 5),
    *_alone(since(GFX12), "DB_DEPTH_VIEW DB_DEPTH_VIEW1 DB_DEPTH_SIZE_XY DB_Z_INFO DB_STENCIL_INFO"),
    *(
        run
        for part in ("Z_READ", "Z_WRITE", "STENCIL_READ", "STENCIL_WRITE")
        for run in _alone(since(GFX12), f"DB_{part}_BASE DB_{part}_BASE_HI")
    ),
    *_alone(since(GFX12), "PA_SC_HIZ_INFO PA_SC_HIS_INFO"),
    *(
        run
        for part in ("HIZ", "HIS")
        for run in _alone(since(GFX12), f"PA_SC_{part}_BASE PA_SC_{part}_BASE_EXT PA_SC_{part}_SIZE_XY")
    ),
)
_FOUR_BIT_RATES = 2
_TILES_IN_A_WAVE = {4: (15, 13), 8: (7, 6)}  # By samples: on an APU, and on a card.
# The fields that the view decides, by register. An address that is named here is 0.
_Known = Mapping[str, Mapping[str, Number | str]]


def target_runs(target: Target, is_colour: bool) -> list[list[Register]]:
    """The registers of slot 0, or those of depth and stencil."""
    table, runs = registers_of(target.gpu), _COLOUR_RUNS if is_colour else _DEPTH_RUNS
    firsts = (
        (name if name[:3] in ("CB_", "DB_", "PA_", "0x2") else f"CB_COLOR0_{name}", count)
        for where, name, count in runs
        if where.holds(target)
    )
    return [[table.at(table[name].offset + 4 * i) for i in range(count)] for name, count in firsts]


def _address(surface: Surface, view: View, name: str) -> GpuAddress:
    if not surface.is_estimated:
        offset = surface.level_facts(view.level).offsets.get(name)
        return NULL if offset is None else surface.address + offset
    is_used = {"DCC": surface.has_dcc, "HTILE": surface.has_htile}
    if any(part in name and not (has_it and surface.is_compressed_at(view.level)) for part, has_it in is_used.items()):
        return NULL
    part = name.replace("_WRITE", "").replace("_READ", "").removeprefix("CB_COLOR0_").removeprefix("DB_")
    has_own_place = {"CMASK": surface.facts.cmask, "FMASK": surface.facts.fmask}.get(part, True)
    return surface.at(0, f"{part if has_own_place else 'BASE'} of level {view.level}")


def _value(surface: Surface, view: View, register: Register, known: _Known) -> Number | dict[str, Number | str]:
    low, is_high = address_register(register.name)
    if low and low.removeprefix("CB_COLOR0_") in known:
        return 0
    if low:
        address = _address(surface, view, low)
        return address.bits(40, 8) if is_high else address.bits(8, 32)
    laid_out = (
        Estimate(0, LAYOUT) if surface.is_estimated else surface.level_facts(view.level).registers.get(register.name, 0)
    )
    if not register.fields or register.name.removeprefix("CB_COLOR0_") not in known:
        return laid_out
    return {field.name: field_of(laid_out, field) for field in register.fields} | dict(
        known[register.name.removeprefix("CB_COLOR0_")]
    )


def _in_drivers_order(runs: list[list[Register]], target: Target, driver: Driver) -> list[list[Register]]:
    """Only the depth target's registers differ."""
    names = [run[0].name for run in runs]
    if "DB_Z_INFO" not in names or not driver.does(Behaviour.COUNTS_SAMPLES_WITHOUT_DEPTH):
        return runs
    if target.generation >= GFX12:
        return [*runs[1:3], runs[0], *runs[3:]]
    at = names.index("DB_Z_INFO")  # From gfx11 on it is tracked, and so written on its own.
    return [*runs[:at], runs[at][:1], runs[at][1:], *runs[at + 1 :]] if target.generation >= GFX11 else runs


def _writes(surface: Surface, view: View, target: Target, known: _Known, slot: int | None, why: str) -> Iterator[Write]:
    for run in _in_drivers_order(target_runs(target, slot is not None), target, surface.driver):
        first = run[0].name if slot is None else run[0].name.replace("0_", f"{slot}_", 1)
        if first.startswith("PA_SC_HIS") and surface.driver.does(Behaviour.TRIMS_GFX12_STATE):
            continue
        if not first.startswith("PA_SC_HI") or first.endswith("INFO") or first[6:9] in surface.coarse_tests:
            yield Write(first, [_value(surface, view, register, known) for register in run], why)


def colour_info(name: str) -> dict[str, Number | str]:
    format = texel_format(name)
    is_clamped = format.numeric in ("UNORM", "SNORM", "SRGB")
    return {
        "format": f"COLOR_{format.widths if format.widths in COLOUR_FORMATS else 'INVALID'}",
        "number_type": _NUMBER_TYPES[format.numeric],
        "comp_swap": swap_of(format),
        "blend_clamp": is_clamped,
        "blend_bypass": format.is_integer,
        "simple_float": 1,
        "round_mode": not is_clamped,
    }


def colour_target(
    surface: Surface, view: View, target: Target, slot: int, uses_dcc: bool, uses_fmask: bool, layout: str
) -> Iterator[Write]:
    image, samples = surface.image, log2(surface.image.samples)
    depth = (image.extent.depth if image.image_type == "3D" else image.array_layers) - 1
    counts = {
        "num_samples": samples,
        "num_fragments": samples,
        "force_dst_alpha_1": "A" not in texel_format(view.format).order,
    }
    known: dict[str, Mapping[str, Number | str]] = {
        "INFO": colour_info(view.format) | {"dcc_enable": uses_dcc, "compression": uses_fmask},
        "ATTRIB": counts | {"mip0_depth": depth},
        "ATTRIB3": {"mip0_depth": depth},
        "FDCC_CONTROL": {"fdcc_enable": uses_dcc},
        "VIEW": {"slice_start": view.layer, "slice_max": view.layer + view.layers - 1},
    }
    if layout == DECOMPRESSING_LAYOUT:
        known["INFO"] = {**known["INFO"], "fmask_compress_1frag_only": 0}
    if layout == PLAIN_LAYOUT and surface.chip.has_fmask:
        known["DCC_BASE"] = {}
    if not surface.format.is_compressed:  # A view of blocks as pixels has a size and a level of addrlib's making.
        known["ATTRIB2"] = {"mip0_height": image.extent.height - 1, "max_mip": image.mip_levels - 1}
        if image.tiling == "OPTIMAL" and not image.swapchain:  # The width of a linear one may be its pitch.
            known["ATTRIB2"] = {**known["ATTRIB2"], "mip0_width": image.extent.width - 1}
        known["VIEW"] = {**known["VIEW"], "mip_level": view.level}
        known["VIEW2"] = {"mip_level": view.level}
    size = whole_level(image, view.level)
    return _writes(surface, view, target, known, slot, f"colour target {slot} is {view.image}, {size} of {view.format}")


def _depth_info(surface: Surface) -> dict[str, Number | str]:
    bits_of_depth = dict(surface.format.channels).get("D", 0)
    return {
        "format": {16: 1, 24: 2, 32: 3}.get(bits_of_depth, 0),
        "num_samples": log2(surface.image.samples),
        "maxmip": surface.image.mip_levels - 1,
    }


def depth_target(
    surface: Surface, view: View, target: Target, render_control: Iterable[str], holds_rates: bool
) -> Iterator[Write]:
    """The aspects of `view` are those that may be written."""
    image, chip, last = surface.image, target.gpu.chip, view.layer + view.layers - 1
    tiles = _TILES_IN_A_WAVE.get(image.samples, (0, 0))[chip.is_discrete]
    size = {"x_max": image.extent.width - 1, "y_max": image.extent.height - 1}
    slices = {
        "slice_start": view.layer,
        "slice_max": last,
        "slice_start_hi": view.layer >> 11,
        "slice_max_hi": last >> 11,
    }
    read_only = {"z_read_only": not view.aspects & DEPTH, "stencil_read_only": not view.aspects & STENCIL}
    known: _Known = {
        "DB_RENDER_CONTROL": dict.fromkeys(RENDER_CONTROLS, 0)
        | dict.fromkeys(render_control, 1)
        | {"max_allowed_tiles_in_wave": tiles},
        "DB_DEPTH_VIEW": slices | {"mipid": view.level} | read_only,
        "DB_DEPTH_VIEW1": {"mipid": view.level}
        | (read_only if surface.driver.does(Behaviour.TRIMS_GFX12_STATE) else {}),
        **(
            {"DB_HTILE_SURFACE": {"vrs_htile_encoding": _FOUR_BIT_RATES}}
            if holds_rates and surface.is_compressed_at(view.level)
            else {}
        ),
        "DB_DEPTH_SIZE": size,
        "DB_DEPTH_SIZE_XY": size,
        "DB_Z_INFO": _depth_info(surface),
        "DB_STENCIL_INFO": {"format": surface.format.has_stencil},
    }
    return _writes(
        surface,
        view,
        target,
        known,
        None,
        f"the depth and stencil target is {view.image}, {whole_level(image, view.level)} of {image.format}",
    )


def coarse_zrange(surface: Surface, view: View, target: Target) -> Write:
    value = _value(
        surface,
        view,
        registers_of(target.gpu)["DB_Z_INFO"],
        {"DB_Z_INFO": _depth_info(surface) | {"zrange_precision": 0}},
    )
    return Write("DB_Z_INFO", [value], "after a fast clear to 0, HTILE must keep its precision at the near end")


def hiz_switch(surface: Surface, view: View, target: Target, is_on: bool) -> Write:
    known: _Known = {"PA_SC_HIZ_INFO": {"surface_enable": is_on}}
    value = _value(surface, view, registers_of(target.gpu)["PA_SC_HIZ_INFO"], known)
    return Write("PA_SC_HIZ_INFO", [value], f"switch HiZ {'on' if is_on else 'off'}")


def no_depth_target(chip: Chip, driver: Driver) -> Iterator[Write]:
    why, is_gfx12 = "there is no depth or stencil target", chip.generation >= GFX12
    stencil = {"tile_stencil_disable": is_gfx12}
    if not driver.does(Behaviour.COUNTS_SAMPLES_WITHOUT_DEPTH):
        yield Write("DB_Z_INFO", [{"num_samples": 3 if chip.generation >= GFX11 else 0}, stencil], why)
    elif GFX11 <= chip.generation < GFX12:
        yield Write("DB_STENCIL_INFO", [stencil], why)
    else:
        yield Write("DB_Z_INFO", [0, stencil], why)
    yield Write("PA_SC_HIZ_INFO" if is_gfx12 else "DB_RENDER_CONTROL", [0], why)
    if is_gfx12 and not driver.does(Behaviour.TRIMS_GFX12_STATE):
        yield Write("PA_SC_HIS_INFO", [0], why)
    yield Write("DB_RENDER_OVERRIDE2", [{"centroid_computation_mode": 1}], why)
