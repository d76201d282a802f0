"""Mesa's amdgpu drm-shim, which lets the real driver run for a GPU that is not there, and finding RADV."""

import glob
import os
import platform
from typing import NamedTuple

from pm4.hardware.gpus import Gpu, as_gpu, find_gpu
from pm4.hardware.relatives import RELATIVES
from pm4.support import files
from pm4.support.errors import DriverError

_SHIM = "libamdgpu_noop_drm_shim.so"
_LIBRARY_FOLDERS = (
    f"/usr/lib/{platform.machine()}-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib*",
    "/usr/local/lib/*",
)
_LATER_NAMES = {"gfx1150": "strix1", "gfx12": "gfx1201"}  # As Mesa 26's drm-shim calls them.
# Chips that the driver tells from their stand-ins only by the revision, which the tap can change.
_REVISIONS = {
    "hawaii": 0x28, "iceland": 0x01, "tonga": 0x14, "fiji": 0x3C, "vega12": 0x14, "vega20": 0x28, "navi22": 0x32,
    "navi23": 0x3C, "navi24": 0x46,
}  # fmt: skip
_MESA_HINT = "on Debian 12 take it from bookworm-backports"


class Shim(NamedTuple):
    """The drm-shim, set up as one GPU. `gpu` may be a stand-in for the one that was `asked` for."""

    library: str
    gpu: Gpu
    asked: Gpu
    variables: dict[str, str]

    @property
    def is_stand_in(self) -> bool:
        """Whether a chip was asked for, and it is another. A generation has no chip of its own."""
        return self.asked.name != self.gpu.name and self.asked.name in RELATIVES

    def environment(self) -> dict[str, str]:
        """The variables under which RADV runs on the shim, with nothing recorded."""
        driver = {"VK_DRIVER_FILES": radv_manifest(), "MESA_SHADER_CACHE_DISABLE": "true"}
        return self.variables | driver | {"LD_PRELOAD": self.library}


def _find(variable: str, patterns: list[str], missing: str) -> str:
    for pattern in [glob.escape(os.environ[variable])] if os.environ.get(variable) else patterns:
        if found := sorted(glob.glob(pattern), key=lambda path: platform.machine() not in path):
            return os.path.abspath(found[0])
    raise DriverError(f"{missing}, or set {variable} to its path")


def shim_for(given: Gpu | str) -> Shim:
    """The shim as this GPU or, if it lacks that, as the nearest chip that it has."""
    asked = as_gpu(given)
    library = _find(
        "PM4_DRM_SHIM",
        [f"{folder}/{_SHIM}" for folder in _LIBRARY_FOLDERS],
        f"Mesa's amdgpu drm-shim, {_SHIM}, is missing; install mesa-drm-shim ({_MESA_HINT})",
    )
    content = files.read_stored(library)

    def own_name(name: str) -> str | None:
        return next(
            (spelt for spelt in (_LATER_NAMES.get(name), name) if spelt and f"{spelt}\0".encode() in content), None
        )

    if asked.name in RELATIVES and (name := own_name(asked.name)):
        return Shim(library, asked, asked, {"AMDGPU_GPU_ID": name})
    gpu = find_gpu(asked.chip_name)
    if asked.name in _REVISIONS:
        return Shim(library, asked, asked, {"AMDGPU_GPU_ID": gpu.name, "PM4_TAP_REVISION": str(_REVISIONS[asked.name])})
    if gpu.name == "gfx12" and not own_name(gpu.name):  # Mesa 25.0 lacks it, but can be told to treat another as one.
        return Shim(library, gpu, asked, {"AMDGPU_GPU_ID": "navi31", "AMD_FORCE_FAMILY": "gfx12"})
    return Shim(library, gpu, asked, {"AMDGPU_GPU_ID": own_name(gpu.name) or gpu.name})


def radv_manifest() -> str:
    """The file that tells Vulkan's loader of RADV."""
    return _find(
        "PM4_RADV_ICD",
        [f"{root}/vulkan/icd.d/radeon_icd*.json" for root in ("/usr/share", "/usr/local/share", "/etc")],
        f"the RADV driver is missing; install mesa-vulkan-drivers ({_MESA_HINT})",
    )
