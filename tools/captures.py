"""Regenerate captures/: each example on each GPU, from real RADV on the amdgpu drm-shim.

Mesa 25.0 gives captures/EXAMPLE/GPU.pm4. Any other gives the recent GPUs, packed, in captures/mesa-SERIES/.
The tutorial's captures also go to pm4/examples/, so that an installed package has them.
"""

import lzma
import tempfile
from pathlib import Path

import pm4
from pm4.hardware.chips import CHIPS
from pm4.hardware.generations import GFX10_3
from pm4.hardware.gpus import find_gpu
from pm4.radv.versions import DEFAULT_DRIVER, mesa_series

ROOT = Path(__file__).parent.parent
RECENT_GPUS = ("navi21", "rembrandt", "navi31", "navi33", "phoenix", "strix1", "gfx1201")
IN_THE_TUTORIAL = ("vector_add", "saxpy", "reduce", "triangle")
_ONLY_ON_THE_FIRST_SHIM = ("gfx1150", "gfx12")
_ONLY_ON_LATER_SHIMS = ("vega20", "rembrandt", "navi33", "phoenix", "strix1", "gfx1201")


def captured(example: Path, gpu: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        pm4.capture_trace(example, Path(folder, "capture"), gpu)
        return Path(folder, "capture").read_bytes()


def installed_series() -> str | None:
    """Such as `25.0`."""
    return mesa_series(pm4.decode(captured(ROOT / "pm4" / "examples" / "vector_add.json", "navi21")).dump.driver)


def shim_gpus(series: str | None) -> list[str]:
    """The GPUs that the drm-shim of a Mesa can pretend to be."""
    if series == DEFAULT_DRIVER.name:
        return list(CHIPS)
    return [*(gpu for gpu in CHIPS if gpu not in _ONLY_ON_THE_FIRST_SHIM), *_ONLY_ON_LATER_SHIMS]


def main() -> None:
    examples = sorted((ROOT / "pm4" / "examples").glob("*.json"))
    series = installed_series()
    is_default = series == DEFAULT_DRIVER.name
    for example in examples:
        folder = ROOT / "captures" / ("" if is_default else f"mesa-{series}") / example.stem
        folder.mkdir(parents=True, exist_ok=True)
        for gpu in shim_gpus(series) if is_default else RECENT_GPUS:
            if example.stem == "mesh" and find_gpu(gpu).generation < GFX10_3:
                continue
            if is_default:
                (folder / f"{gpu}.pm4").write_bytes(captured(example, gpu))
            else:
                (folder / f"{gpu}.pm4.xz").write_bytes(lzma.compress(captured(example, gpu)))
        if is_default and example.stem in IN_THE_TUTORIAL:
            example.with_suffix(".pm4.xz").write_bytes(lzma.compress((folder / "navi21.pm4").read_bytes()))
        print(folder.relative_to(ROOT))


if __name__ == "__main__":
    main()
