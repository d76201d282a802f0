"""What a program needs for its Vulkan calls to be recorded: GFXReconstruct's layer, and somewhere to put a window."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from pm4.support import files
from pm4.support.errors import DriverError

LAYER = "VK_LAYER_LUNARG_gfxreconstruct"
# Otherwise the window system copies each frame on a queue that the drm-shim lacks.
SOFTWARE_WINDOWS = {"MESA_VK_WSI_DEBUG": "sw,linear"}


def layer_version() -> str:
    """The version of Vulkan that the layer was written for."""
    from pm4.capture.vulkan_ffi import Api

    for each in Api().listed("EnumerateInstanceLayerProperties"):
        if each["layerName"] == LAYER:
            return f"{each['specVersion'] >> 22}.{each['specVersion'] >> 12 & 0x3FF}.{each['specVersion'] & 0xFFF}"
    raise DriverError(
        f"recording Vulkan calls needs the layer {LAYER}; install gfxreconstruct (Debian 12 has it) or LunarG's"
        " Vulkan SDK, or name its folder in VK_ADD_LAYER_PATH"
    )


def recording_calls(path: files.PathLike) -> dict[str, str]:
    layer_version()
    return {
        "VK_INSTANCE_LAYERS": ":".join(filter(None, [os.environ.get("VK_INSTANCE_LAYERS"), LAYER])),
        "GFXRECON_CAPTURE_FILE": os.path.abspath(path),
        "GFXRECON_CAPTURE_FILE_TIMESTAMP": "false",
        "GFXRECON_CAPTURE_FILE_FLUSH": "true",  # So that a crash loses nothing.
        "GFXRECON_MEMORY_TRACKING_MODE": "assisted",
        "GFXRECON_LOG_LEVEL": "warning",
    }


@contextmanager
def a_display() -> Iterator[dict[str, str]]:
    """On a machine with no screen, an X server that lasts as long as the program, if Xvfb is installed."""
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or not shutil.which("Xvfb"):
        yield {}
        return
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout is not None
            number = server.stdout.readline().strip()
            yield {"DISPLAY": f":{number}"} if number else {}
        finally:
            server.terminate()
