"""What a child process needs for its submissions to be recorded: the interposer, and perhaps the amdgpu drm-shim."""

import glob
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

from pm4.hardware.chips import Chip
from pm4.hardware.generations import Generation
from pm4.hardware.gpus import find_gpu
from pm4.support import files
from pm4.support.errors import DriverError, InputError

_SHIM = "libamdgpu_noop_drm_shim.so"
_LIBRARY_FOLDERS = (
    f"/usr/lib/{platform.machine()}-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib*",
    "/usr/local/lib/*",
)
_LATER_NAMES = {"gfx1150": "strix1", "gfx12": "gfx1201"}  # As Mesa 26's drm-shim calls them.
_SDMA_VERSIONS = dict(zip(Generation, ("1.0", "2.0", "3.1", "4.0", "5.0", "5.2", "6.0", "6.1", "7.0"), strict=True))
# Chips that the driver tells from their stand-ins only by the revision, which the interposer can change.
REVISIONS = {
    "hawaii": 0x28, "iceland": 0x01, "tonga": 0x14, "fiji": 0x3C, "vega12": 0x14, "vega20": 0x28, "navi22": 0x32,
    "navi23": 0x3C, "navi24": 0x46,
}  # fmt: skip
_MESA_HINT = "on Debian 12 take it from bookworm-backports"


def build_interposer() -> str:
    """The interposer's library, built once for each version of its source into the user's cache."""
    source = Path(__file__).with_name("interposer.c")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pm4"
    library = folder / f"interposer-{platform.machine()}-{digest}.so"
    if library.exists():
        return str(library)
    compiler = shlex.split(os.environ.get("CC", "")) or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    if not shutil.which(compiler[0]):
        raise DriverError(
            f"capturing builds a small C library, and there is no compiler {compiler[0]!r}; install gcc, or set CC"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with files.replacing(library) as draft:
            flags = ["-O2", "-shared", "-fPIC", "-o", draft, str(source), "-ldl", "-pthread"]
            built = subprocess.run([*compiler, *flags], capture_output=True, text=True, errors="replace")
            if built.returncode:
                why = next((line for line in built.stderr.splitlines() if "error" in line), "the compiler failed")
                raise DriverError(
                    f"cannot build the interposer ({why}); install gcc and the C library's headers (libc6-dev)"
                )
    except (OSError, InputError) as error:
        raise DriverError(
            f"cannot build the interposer into {folder} ({error}); XDG_CACHE_HOME sets another place"
        ) from None
    return str(library)


def _find(variable: str, patterns: list[str], missing: str) -> str:
    for pattern in [glob.escape(os.environ[variable])] if os.environ.get(variable) else patterns:
        if found := sorted(glob.glob(pattern), key=lambda path: platform.machine() not in path):
            return os.path.abspath(found[0])
    raise DriverError(f"{missing}, or set {variable} to its path")


def on_drm_shim(chip: Chip) -> dict[str, str]:
    """The variables under which Mesa's drivers run for a GPU that is not there."""
    shim = _find(
        "PM4_DRM_SHIM",
        [f"{folder}/{_SHIM}" for folder in _LIBRARY_FOLDERS],
        f"Mesa's amdgpu drm-shim, {_SHIM}, is missing; install mesa-drm-shim ({_MESA_HINT})",
    )
    variables = {"LD_PRELOAD": shim, "AMDGPU_GPU_ID": chip.name, "MESA_SHADER_CACHE_DISABLE": "true"}
    later_name = _LATER_NAMES.get(chip.name)
    if chip.name in REVISIONS:
        variables.update(AMDGPU_GPU_ID=find_gpu(chip.name).chip_name, PM4_TAP_REVISION=str(REVISIONS[chip.name]))
    elif later_name and f"{later_name}\0".encode() in files.read_stored(shim):
        variables["AMDGPU_GPU_ID"] = later_name
    elif chip.name == "gfx12":  # Mesa 25.0 lacks the chip, but the driver can be told to treat another as one.
        variables.update(AMDGPU_GPU_ID="navi31", AMD_FORCE_FAMILY="gfx12")
    return variables


def with_sdma(chip: Chip | None) -> dict[str, str]:
    """The variables for RADV's transfer queue. The drm-shim has no SDMA engine, so the interposer reports one."""
    tests = ",".join(filter(None, [os.environ.get("RADV_PERFTEST"), "transfer_queue"]))
    return {"RADV_PERFTEST": tests} | ({"PM4_TAP_SDMA": _SDMA_VERSIONS[chip.generation]} if chip else {})


def only_radv() -> dict[str, str]:
    manifest = _find(
        "PM4_RADV_ICD",
        [f"{root}/vulkan/icd.d/radeon_icd*.json" for root in ("/usr/share", "/usr/local/share", "/etc")],
        f"the RADV driver is missing; install mesa-vulkan-drivers ({_MESA_HINT})",
    )
    return {"VK_ICD_FILENAMES": manifest, "VK_DRIVER_FILES": manifest}


def recording_to(path: str, chip: Chip | None) -> dict[str, str]:
    """The whole environment for a child whose submissions go to `path`."""
    variables = on_drm_shim(chip) if chip else {}
    folder, name = os.path.split(build_interposer())
    # The interposer must come before the shim. It goes by name, since LD_PRELOAD cannot hold a path with a space.
    preloads = [name, variables.get("LD_PRELOAD"), os.environ.get("LD_PRELOAD")]
    variables["LD_PRELOAD"] = ":".join(filter(None, preloads))
    variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), folder]))
    return os.environ | variables | {"PM4_TAP_FILE": os.path.abspath(path)}
