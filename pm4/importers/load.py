"""Opening any trace: pm4's own JSON, a capture with calls, or a GFXReconstruct capture in any of its forms."""

import gc
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

from pm4.dumps.capture import lines
from pm4.dumps.capture.lines import CaptureLines
from pm4.importers import layer
from pm4.importers.calls.call import Progress
from pm4.importers.calls.to_trace import Importer, is_needed
from pm4.importers.gfxr import binary, converted_json
from pm4.importers.modules import read_modules
from pm4.importers.opencl.ndrange import expand_launches
from pm4.support import files, jsonc, magic, text
from pm4.support.errors import InputError
from pm4.support.selection import WHOLE_RUN, Window
from pm4.trace.complete.default_layouts import derive_command_layouts, derive_pipeline_layouts
from pm4.trace.complete.graphics_defaults import complete_graphics
from pm4.trace.complete.normalise import normalise
from pm4.trace.complete.shader_objects import derive_pipelines
from pm4.trace.complete.validate import validate
from pm4.trace.json.from_json import to_trace
from pm4.trace.model import Trace

TraceSource = Trace | Mapping[str, Any] | files.Source

_API_DUMP = re.compile(r'Thread \d+, Frame \d+|"frameNumber"\s*:|"apiCalls"\s*:|<title>Vulkan API Dump')
_API_DUMP_ADVICE = (
    "this is a log of Vulkan's api_dump layer, which prints addresses in place of push constants and specialization"
    " data and by default omits the SPIR-V, so it cannot be lowered; record the program with `pm4 capture`, or with"
    " GFXReconstruct, instead"
)


PART_COMMANDS = 4_000  # About so many commands are read, lowered and checked at a time.


def load_trace(source: TraceSource, *, progress: Progress | None = None, window: Window = WHOLE_RUN) -> Trace:
    """Read a trace from a path, from bytes, or from a mapping like its JSON.

    `progress` is called with the amount done and the total while a capture is imported.
    """
    (trace,) = trace_parts(source, progress, window, commands=None)
    return trace


def trace_parts(
    source: TraceSource,
    progress: Progress | None = None,
    window: Window = WHOLE_RUN,
    commands: int | None = PART_COMMANDS,
) -> Iterator[Trace]:
    """Read a trace some submits at a time, so that a long one takes no more memory than a short one.

    Each part has all the objects so far, and lasts until the next is asked for. A trace in JSON is one part.
    """
    if isinstance(source, Trace | Mapping):
        trace = source if isinstance(source, Trace) else from_document(dict(source), ".")
        yield trace if window.is_whole else trace.within(window)
        return
    reading = _Reading(files.source_folder(source), progress, window, commands)
    capture = CaptureLines.of_file(source, progress)
    if capture:
        parts = reading.capture(capture)
    elif files.is_regular(source) and files.stored_start_of(source).startswith(magic.GFXR):
        parts = reading.gfxr(open(source, "rb"))  # noqa: SIM115
    else:
        parts = reading.content(files.read(source))
    for part in _naming(source, parts):
        yield part
        if part.goes_on:
            gc.collect()  # The command line turns the collector off, and what is made of a part has cycles.


def _naming(source: files.Source, parts: Iterator[Trace]) -> Iterator[Trace]:
    name = files.source_name(source)
    try:
        yield from parts
    except InputError as error:
        raise error if str(error).startswith(name) else type(error)(f"{name}: {error}") from None


def is_trace(data: bytes) -> bool:
    """For the commands that take either a trace or a dump."""
    if data.startswith(magic.GFXR):
        return True
    content = text.decode(data[: 1 << 16]) or ""
    is_ours = re.search(r'"(?:pm4-trace|commandBuffers|pipelines|setLayouts|buffers)"', content)
    return (
        bool(is_ours or converted_json.recognises(content) or _API_DUMP.search(content))
        and "pm4-capture" not in content[:200]
    )


def parse_trace(
    data: bytes, source: files.Source, progress: Progress | None = None, window: Window = WHOLE_RUN
) -> Trace:
    """`data` is what `source` unpacks to."""
    (trace,) = _naming(source, _Reading(files.source_folder(source), progress, window, None).content(data))
    return trace


class _Reading(NamedTuple):
    """What is asked of reading one file, with a method for each form of file."""

    folder: str
    progress: Progress | None
    window: Window
    commands: int | None

    def capture(self, capture: CaptureLines) -> Iterator[Trace]:
        header, notes = capture.header(), list[str]()
        if not header.calls:
            raise InputError(
                "this capture has no Vulkan commands, so it is not a trace; `pm4 decode` reads any packets in it"
            )
        if replayed := layer.replayed_trace(capture):
            return self.content(replayed)
        return Importer(notes, (self.window, header.window), in_order=True).parts(
            layer.calls(capture, notes), self.commands
        )

    def gfxr(self, file: BinaryIO) -> Iterator[Trace]:
        notes: list[str] = []
        with file:
            calls = binary.BinaryReader(self.folder, notes, is_needed).calls(file, self.progress)
            yield from Importer(notes, [self.window]).parts(calls, self.commands)

    def content(self, data: bytes) -> Iterator[Trace]:
        """`data` is a whole file, unpacked."""
        if data.startswith(magic.GFXR):
            yield from self.gfxr(io.BytesIO(data))
            return
        content = text.decode(data)
        if content is None or not content.strip():
            why = "binary, but not a .gfxr capture; is it the dump, and not the trace?" if data.strip() else "empty"
            raise InputError(f"this is not a trace: it is {why}")
        if not content.lstrip().startswith(("{", "[{")) or "```" in content[-64:]:
            content = text.strip_log_noise(content)
        if lines.recognises(content):
            yield from self.capture(CaptureLines.of_text(content, "the capture"))
        elif converted_json.recognises(content):
            notes: list[str] = []
            calls = converted_json.calls(content, self.folder, notes, self.progress or (lambda done, total: None))
            yield from Importer(notes, [self.window]).parts(calls, self.commands)
        elif _API_DUMP.search(content[: 1 << 16]) and "pm4-trace" not in content:
            raise InputError(_API_DUMP_ADVICE)
        else:
            document = jsonc.parse(content)
            if isinstance(document, dict):
                jsonc.check_depth(document)
            trace = from_document(document, self.folder)
            yield trace if self.window.is_whole else trace.within(self.window)


def from_document(document: Any, folder: str) -> Trace:
    return _completed(to_trace(document), folder)


def _completed(trace: Trace, folder: str) -> Trace:
    read_modules(trace, folder)
    derive_pipelines(trace)
    normalise(trace)
    validate(trace, trace)
    complete_graphics(trace, trace)
    derive_pipeline_layouts(trace, trace)
    has_views = len(trace.image_views)
    expand_launches(trace)
    if len(trace.image_views) > has_views:
        complete_graphics(trace, trace)
    derive_command_layouts(trace)
    return trace
