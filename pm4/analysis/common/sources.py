"""What the analyses accept: a decoded stream, a trace, or a file that holds either."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from pm4.dumps.binary import holds_packets
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.in_memory import dump_in_memory
from pm4.dumps.reader import DumpSource, parse_dump, read_dump, stream_of, within
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.radv.driver import Driver
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.support.magic import GFXR
from pm4.support.selection import WHOLE_RUN, Window

if TYPE_CHECKING:
    from pm4.lowering.lowered import Lowered
    from pm4.trace.model import Trace

Input: TypeAlias = "DumpSource | Trace | Mapping[str, Any]"


def read_input(
    source: Input,
    progress: Callable[[int, int], None] | None = None,
    spelling: str | None = None,
    window: Window = WHOLE_RUN,
) -> "Stream | Dump | Trace":
    """A capture that has calls is both a trace and a dump, and is read here as a dump."""
    if isinstance(source, Stream):
        return source
    if isinstance(source, Mapping) or hasattr(source, "command_buffers"):  # Naming `Trace` would import all of it.
        from pm4.importers.load import load_trace

        return load_trace(cast("Trace", source), window=window)
    if not isinstance(source, str | bytes | os.PathLike):
        held = source if isinstance(source, Dump) else dump_in_memory(source)
        return within(window, held) if isinstance(held, Dump) else read_input(held, progress, spelling, window)
    if files.is_folder(source) or CaptureLines.of_file(source):
        return read_dump(source, window=window)
    if files.is_regular(source) and files.stored_start_of(source).startswith(GFXR):
        from pm4.importers.load import load_trace

        return load_trace(source, progress=progress, window=window)
    read = parse_input(files.read(source), source, progress, spelling)
    return within(window, read) if isinstance(read, Dump) else read if window.is_whole else read.within(window)


def is_recording(source: object) -> bool:
    """Whether it is a file of recorded calls, which can be read a part at a time."""
    if capture := CaptureLines.of_file(source):
        return capture.header().calls
    return (
        isinstance(source, str | os.PathLike)
        and files.is_regular(source)
        and files.stored_start_of(source).startswith(GFXR)
    )


def parse_input(
    data: bytes, source: files.Source, progress: Callable[[int, int], None] | None = None, spelling: str | None = None
) -> "Dump | Trace":
    # A binary dump is told at once, without waiting for the Vulkan side to be imported.
    if data.startswith(GFXR) or not holds_packets(data):
        from pm4.importers.load import is_trace, parse_trace

        if is_trace(data):
            return parse_trace(data, source, progress)
    return parse_dump(data, source, spelling)


def as_stream(
    source: Input,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    ibs: Mapping[int, DumpSource] | None = None,
    driver: "Driver | str | None" = None,
) -> Stream:
    """A trace is lowered, with its preambles and postambles."""
    read = read_input(source)
    if isinstance(read, Stream):
        if not (gpu or queue or ibs):
            return read
        gpu, read = gpu or (None if read.is_gpu_assumed else read.gpu), read.dump
    if isinstance(read, Dump):
        return stream_of(read, gpu, queue, ibs)
    from pm4.lowering.lower import lower

    return lowered_stream(lower(read, as_gpu(gpu) if gpu else None, driver=driver), queue)


def lowered_stream(lowered: "Lowered", queue: Queue | str | None = None) -> Stream:
    stream = Stream(lowered.to_dump(), lowered.gpu, as_queue(queue) if queue else None)
    stream.gpu_assumptions += lowered.assumptions
    stream.assumptions += lowered.assumptions
    return stream
