"""Building the library on first use, once for each version of its source, into the user's cache."""

import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

from pm4.support import files
from pm4.support.errors import DriverError, InputError
from pm4.vk.registry import TABLES

LAYER = "VK_LAYER_PM4_capture"
MANIFESTS = "vulkan/explicit_layer.d"  # Where Vulkan's loader looks, within a folder of data.
_HERE = Path(__file__).parent
_INPUTS = ("native/*.[ch]", "native/tables.py", "../vk/registry.json")


def _compiler() -> list[str]:
    compiler = shlex.split(os.environ.get("CC", "")) or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    if not shutil.which(compiler[0]):
        raise DriverError(
            f"capturing builds a small C library, and there is no compiler {compiler[0]!r}; install gcc, or set CC"
        )
    return compiler


def _compile(compiler: list[str], library: Path) -> None:
    from pm4.capture.native.tables import tables_source

    with files.replacing(library) as draft:
        flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete", f"-I{_HERE}", "-o", draft]
        command = [*compiler, *flags, *map(str, sorted(_HERE.glob("*.c"))), "-xc", "-", "-ldl", "-pthread"]
        built = subprocess.run(command, input=tables_source(), capture_output=True, text=True, errors="replace")
        if built.returncode:
            why = next((line for line in built.stderr.splitlines() if "error" in line), "the compiler failed")
            raise DriverError(
                f"cannot build the capture library ({why}); install gcc and the C library's headers (libc6-dev)"
            )


def built_library() -> Path:
    """The path of the library, whose folder also has the layer's manifest.
    `CC` may hold flags, such as a sanitizer's, and each `CC` gets a library of its own.
    """
    sources = (path.read_bytes() for pattern in _INPUTS for path in sorted(_HERE.parent.glob(pattern)))
    digest = hashlib.sha256(b"".join((*sources, os.environ.get("CC", "").encode()))).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "pm4"
    library = folder / f"capture-{platform.machine()}-{digest}" / "libpm4_capture.so"
    if not library.exists():
        compiler = _compiler()
        try:
            manifests = library.parent / MANIFESTS
            manifests.mkdir(parents=True, exist_ok=True)
            files.write_all({str(manifests / "layer.json"): _layer_manifest(f"../../{library.name}").encode()})
            _compile(compiler, library)
        except (OSError, InputError) as error:
            raise DriverError(
                f"cannot build the capture library into {folder} ({error}); XDG_CACHE_HOME sets another place"
            ) from None
    return library


def _layer_manifest(library: str) -> str:
    """What tells Vulkan's loader of the layer."""
    layer = {
        "name": LAYER,
        "type": "GLOBAL",
        "library_path": library,
        "api_version": f"1.4.{TABLES['source']['header']}",
        "implementation_version": "1",
        "description": "Records calls for pm4 capture",
        "functions": {
            "vkGetInstanceProcAddr": "pm4_get_instance_address",
            "vkGetDeviceProcAddr": "pm4_get_device_address",
        },
    }
    return json.dumps({"file_format_version": "1.1.0", "layer": layer})
