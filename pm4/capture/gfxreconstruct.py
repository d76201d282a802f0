"""Recording a program's calls with GFXReconstruct's layer as well, for those who want a .gfxr file."""

import os

from pm4.support import files
from pm4.support.errors import DriverError

LAYER = "VK_LAYER_LUNARG_gfxreconstruct"


def layer_version() -> str:
    """The version of Vulkan that the layer was written for."""
    from pm4.capture.vulkan_ffi import Api

    for layer in Api().listed("EnumerateInstanceLayerProperties"):
        if layer["layerName"] == LAYER:
            return f"{layer['specVersion'] >> 22}.{layer['specVersion'] >> 12 & 0x3FF}.{layer['specVersion'] & 0xFFF}"
    raise DriverError(
        f"--trace needs the layer {LAYER}; install gfxreconstruct (Debian 12 has it) or LunarG's"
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
