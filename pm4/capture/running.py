"""Running a trace on a Vulkan device, for what it leaves in its buffers and images."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import png

from pm4.capture.driver_process import Job, run_job, trace_text
from pm4.capture.readback import with_readback
from pm4.capture.safety import require_executable
from pm4.importers.load import TraceSource, load_trace
from pm4.support import files
from pm4.trace.scalars import SCALAR_CODES


@dataclass(frozen=True)
class Picture:
    """An image's first level and layer, as rows of RGBA bytes from the top."""

    width: int
    height: int
    pixels: bytes

    def save_png(self, path: files.PathLike) -> None:
        with files.replacing(path) as draft, open(draft, "wb") as file:
            png.Writer(self.width, self.height, greyscale=False, alpha=True).write_array(file, self.pixels)


@dataclass(frozen=True)
class RunResult:
    """What a trace left in its buffers. `types` has each buffer's `type`, and `images` those that were asked for."""

    device: str
    buffers: dict[str, bytes]
    types: dict[str, str]
    images: dict[str, Picture]

    def values(self, name: str, kind: str | None = None) -> list[int | float]:
        code, data = SCALAR_CODES[kind or self.types[name]], self.buffers[name]
        return list(struct.unpack_from(f"<{len(data) // struct.calcsize(code)}{code}", data))


def run(trace: TraceSource, device: str | None = None, *, images: Sequence[str] = ()) -> RunResult:
    """Execute a trace on a Vulkan device, such as lavapipe. `device` is part of its name.

    The `images` that are named are read back too.
    """
    asked = load_trace(trace)
    loaded, copies = with_readback(asked, images)
    require_executable(loaded)
    outcome = run_job(Job(trace_text(loaded), device, reads_back=True), os.environ)
    pictures = {
        name: Picture(asked.images[name].extent.width, asked.images[name].extent.height, outcome.contents.pop(buffer))
        for name, buffer in copies.items()
    }
    return RunResult(
        outcome.device, outcome.contents, {name: buffer.type for name, buffer in asked.buffers.items()}, pictures
    )
