"""Chips that are modelled as a relative with some properties of their own.
The differences are facts from Mesa's ac_gpu_info.c and LLVM's list of processors. Where no sizes are given, they stay
the relative's, since they differ from one product to the next anyway. A capture has those of its own device.
"""

from typing import Any, NamedTuple

from pm4.hardware.device_sizes import DeviceSizes


class Relative(NamedTuple):
    """A chip that is lowered as another one is, but for its `own` properties."""

    stand_in: str
    own: dict[str, Any]


def _sizes(engines: int, units: int, units_per_array: int, backends: int, l2_blocks: int, pipes: int) -> dict[str, Any]:
    """Those of the product that Mesa 26's drm-shim presents."""
    return DeviceSizes(engines, 0, units, units_per_array, backends, l2_blocks)._asdict() | {"pipes": pipes}


_VEGA20 = _sizes(4, 60, 15, 16, 2, 4)
_COHERENT = {"has_l2_coherent_backends": True}
_APU = {"is_discrete": False}
_ONE_ENGINE = {"has_distributed_tessellation": False}
_COUNTS_THREADS = {"counts_threads_on_compute": True, "needs_aligned_dma": True}
_NO_HANG = {"hangs_on_large_groups": False}
_LATE_VEGA = {"has_scissor_bug": False, "flushes_between_binning_modes": True}
_CDNA = {**_LATE_VEGA, "is_compute_only": True}
_XCCS = {"has_several_xccs": True}
_CDNA2 = {**_CDNA, "vgprs_per_simd": 512, "has_unified_vgprs": True}
_SMALL_NAVI = {"needs_vgt_flush_for_ngg": False}
_TEN_SLOTS = {"has_eight_wave_slots": False}
_FEWER_VGPRS = {"vgprs_per_simd": 512}

_FAMILIES: list[tuple[str, str, dict[str, Any]]] = [
    ("pitcairn", "tahiti verde capeverde oland hainan gfx600 gfx602", {}),
    ("bonaire", "hawaii gfx701 gfx702", _NO_HANG),
    ("bonaire", "kaveri liverpool gfx700", _APU | _NO_HANG),
    ("bonaire", "kabini mullins gfx703 gfx705", _APU),
    ("stoney", "carrizo gfx801", {"has_rbplus": False, "allows_rbplus": False}),
    ("polaris10", "tonga gfx802 gfx805", _COUNTS_THREADS | _TEN_SLOTS),
    ("polaris10", "iceland topaz", _COUNTS_THREADS | _ONE_ENGINE | _TEN_SLOTS),
    ("polaris10", "fiji", _TEN_SLOTS),
    ("polaris10", "polaris11 vegam", {}),
    ("vega10", "vega12 gfx904", _LATE_VEGA | {"allows_rbplus": True}),
    ("vega10", "vega20 gfx906", _LATE_VEGA | _VEGA20),
    ("vega10", "arcturus mi100 gfx908", _CDNA),
    ("vega10", "aldebaran mi200 gfx90a", _CDNA2),
    ("vega10", "mi300 gfx9.4 gfx940 gfx941 gfx942", _CDNA2 | _XCCS),
    ("vega10", "mi350 gfx950", _CDNA2 | _XCCS | {"more_lds": (163_840, 1280)}),
    ("raven", "picasso", {}),
    ("renoir", "cezanne lucienne barcelo green_sardine", {}),
    ("navi10", "navi12 navi14 gfx1011 gfx1012", {}),
    ("navi10", "cyan_skillfish gfx1013", _APU),
    ("navi21", "sienna_cichlid", {}),
    ("navi21", "navi22 navi23 navi24 navy_flounder dimgrey_cavefish beige_goby gfx1031 gfx1032 gfx1034", _SMALL_NAVI),
    ("vangogh", "rembrandt yellow_carp gfx1035", _sizes(1, 12, 6, 4, 4, 4)),
    ("raphael_mendocino", "raphael mendocino", {}),
    ("navi31", "navi32 gfx1101", {}),
    ("navi31", "navi33 gfx1102", _FEWER_VGPRS | _COHERENT | _sizes(2, 32, 8, 8, 8, 8)),
    (
        "navi31",
        "phoenix phoenix2 hawk_point gfx1103 gfx1103_r1 gfx1103_r2",
        _APU | _FEWER_VGPRS | _COHERENT | {"has_zpass_packet": False} | _sizes(1, 12, 6, 4, 4, 4),
    ),
    ("gfx1150", "strix strix1 strix_point krackan krackan1 gfx1152 gfx1153", {}),
    ("gfx1150", "strix_halo gfx1151", {"vgprs_per_simd": 768}),
    ("gfx1150", "gfx1170", {}),
    ("gfx12", "navi44 gfx1200", {}),
    ("gfx12", "navi48 gfx1201", _sizes(4, 64, 8, 16, 32, 32)),
    (
        "gfx12",
        "gfx1250 gfx1251",
        _FEWER_VGPRS | _XCCS | {"is_gfx125": True, "is_compute_only": True, "more_lds": (327_680, 2048)},
    ),
]
RELATIVES = {name: Relative(chip, own) for chip, names, own in _FAMILIES for name in names.split()}

# By the version of the graphics core, as Linux's IP discovery gives it.
CHIP_OF_CORE = {
    "9.0.1": "vega10", "9.1.0": "raven", "9.2.1": "vega12", "9.2.2": "raven2", "9.3.0": "renoir", "9.4.0": "vega20",
    "9.4.1": "arcturus", "9.4.2": "aldebaran", "9.4.3": "mi300", "9.4.4": "mi300", "9.5.0": "mi350",
    "10.1.10": "navi10", "10.1.1": "navi14", "10.1.2": "navi12", "10.1.3": "cyan_skillfish", "10.1.4": "cyan_skillfish",
    "10.3.0": "navi21", "10.3.1": "vangogh", "10.3.2": "navi22", "10.3.3": "rembrandt", "10.3.4": "navi23",
    "10.3.5": "navi24", "10.3.6": "raphael", "10.3.7": "mendocino",
    "11.0.0": "navi31", "11.0.1": "phoenix", "11.0.2": "navi33", "11.0.3": "navi32", "11.0.4": "phoenix2",
    "11.5.0": "gfx1150", "11.5.1": "strix_halo", "11.5.2": "krackan", "11.5.3": "gfx1153",
    "12.0.0": "navi44", "12.0.1": "navi48", "12.1.0": "gfx1250",
}  # fmt: skip
