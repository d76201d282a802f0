"""Having the installed driver compile a trace's kernels, for their machine code and the compiler's facts."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from pm4.capture.session import record_trace
from pm4.capture.shim import shim_for
from pm4.dumps.reader import read_dump
from pm4.hardware.gpus import Gpu
from pm4.stream.dump import Dump
from pm4.support.errors import DriverError
from pm4.trace.model import Trace

_MOST_COMMANDS = 5_000


def has_kernels_to_compile(trace: Trace) -> bool:
    """Whether it is a small, hand-written trace with compute shaders in SPIR-V."""
    shaders = [trace.shader(name) for name, pipeline in trace.pipelines.items() if not pipeline.stages]
    is_small = sum(len(described.commands) for described in trace.command_buffers.values()) <= _MOST_COMMANDS
    return (
        is_small
        and not trace.recorded
        and bool(shaders)
        and all(shader and not shader.code_object for shader in shaders)
    )


def compiled_by_driver(trace: Trace, gpu: Gpu) -> Dump:
    """A capture on the drm-shim, whose facts hold for any sizes of the buffers."""
    if shim_for(gpu.name).is_stand_in:
        raise DriverError(f"the installed drm-shim has no {gpu.name}")
    with tempfile.TemporaryDirectory() as folder:
        record_trace(trace, path := Path(folder, "kernels.pm4"), gpu, True, False, None)
        dump = read_dump(path)
    dump.facts = dump.facts and replace(dump.facts, buffer_addresses={}, image_addresses={})
    return dump
