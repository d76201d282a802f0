"""The pieces of a trace's JSON."""

import base64
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def call(name: str, **parameters: Any) -> Json:
    return {"cmd": f"vkCmd{name}", **parameters}


@cache
def compiled(source: str, stage: str = "comp") -> str:
    """GLSL as SPIR-V, in the form that a trace's `modules` have."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.spv")
        command = ["glslangValidator", "--stdin", "-S", stage, "--target-env", "vulkan1.2", "-o", str(output)]
        subprocess.run(command, input=source, text=True, capture_output=True, check=True)
        return base64.b64encode(output.read_bytes()).decode()


def barrier(
    source: str = "COMPUTE_SHADER",
    written: str = "SHADER_WRITE",
    destination: str = "COMPUTE_SHADER",
    read: str = "SHADER_READ",
) -> Json:
    memory = [{"srcAccessMask": [written], "dstAccessMask": [read]}]
    return call("PipelineBarrier", srcStageMask=[source], dstStageMask=[destination], memoryBarriers=memory)
