"""Opening any trace: pm4's own JSON, or a GFXReconstruct capture in any of its forms."""

import os
import re
from collections.abc import Mapping
from typing import Any

from pm4.importers.calls.to_trace import import_calls, is_needed
from pm4.importers.gfxr import binary, converted_json
from pm4.importers.gfxr.binary import Progress
from pm4.importers.opencl.ndrange import expand_launches
from pm4.support import files, jsonc, magic, text
from pm4.support.errors import InputError
from pm4.trace.complete.default_layouts import derive_command_layouts, derive_pipeline_layouts
from pm4.trace.complete.graphics_defaults import complete_graphics
from pm4.trace.complete.normalise import normalise
from pm4.trace.complete.shader_objects import derive_pipelines
from pm4.trace.complete.validate import validate
from pm4.trace.errors import path_of, refuse
from pm4.trace.json.from_json import to_trace
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import ShaderStage

TraceSource = Trace | Mapping[str, Any] | files.Source

_API_DUMP = re.compile(r'Thread \d+, Frame \d+|"frameNumber"\s*:|"apiCalls"\s*:|<title>Vulkan API Dump')
_API_DUMP_ADVICE = (
    "this is a log of Vulkan's api_dump layer, which prints addresses in place of push constants and specialization"
    " data and by default omits the SPIR-V, so it cannot be lowered; record the program with GFXReconstruct instead"
    " (VK_INSTANCE_LAYERS=VK_LAYER_LUNARG_gfxreconstruct) and give pm4 the .gfxr"
)


def _no_progress(done: int, total: int) -> None:
    pass


def load_trace(source: TraceSource, *, progress: Progress | None = None) -> Trace:
    """Read a trace from a path, from bytes, or from a mapping like its JSON.

    `progress` is called with the amount done and the total while a capture is imported.
    """
    if isinstance(source, Trace):
        return source
    if isinstance(source, Mapping):
        return from_document(dict(source), ".")
    return parse_trace(files.read(source), source, progress)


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


def parse_trace(data: bytes, source: files.Source, progress: Progress | None = None) -> Trace:
    """`data` is what `source` unpacks to."""
    folder = files.source_folder(source)
    try:
        return _completed(_as_given(data, folder, progress or _no_progress), folder)
    except InputError as error:
        raise type(error)(f"{files.source_name(source)}: {error}") from None


def _as_given(data: bytes, folder: str, progress: Progress) -> Trace:
    notes: list[str] = []
    if data.startswith(magic.GFXR):
        return import_calls(binary.calls(data, folder, notes, progress, is_needed), notes)
    content = text.decode(data)
    if content is None or not content.strip():
        why = "binary, but not a .gfxr capture; is it the dump, and not the trace?" if data.strip() else "empty"
        raise InputError(f"this is not a trace: it is {why}")
    if not content.lstrip().startswith(("{", "[{")) or "```" in content[-64:]:
        content = text.strip_log_noise(content)
    if converted_json.recognises(content):
        return import_calls(converted_json.calls(content, folder, notes, progress), notes)
    if _API_DUMP.search(content[: 1 << 16]) and "pm4-trace" not in content:
        raise InputError(_API_DUMP_ADVICE)
    if "pm4-capture" in content[:200]:
        raise InputError("this is a capture of packets, not a trace; `pm4 decode` reads it")
    document = jsonc.parse(content)
    if isinstance(document, dict):
        jsonc.check_depth(document)
    return to_trace(document)


def from_document(document: Any, folder: str) -> Trace:
    return _completed(to_trace(document), folder)


def _completed(trace: Trace, folder: str) -> Trace:
    _read_modules(trace, folder)
    derive_pipelines(trace)
    normalise(trace)
    validate(trace)
    complete_graphics(trace)
    derive_pipeline_layouts(trace)
    has_views = len(trace.image_views)
    expand_launches(trace)
    if len(trace.image_views) > has_views:
        complete_graphics(trace)
    derive_command_layouts(trace)
    return trace


def _read_modules(trace: Trace, folder: str) -> None:
    def read(stage: ShaderStage, path: str | None, *keys: str | int) -> None:
        if path is not None:
            try:
                trace.modules[path] = trace.modules.get(path) or files.read(
                    os.path.join(folder, path.replace("\\", "/"))
                )
            except InputError as error:
                raise refuse(path_of(*keys, "spirv" if stage.spirv else "codeObject"), str(error)) from None
            stage.module, stage.spirv = path, None

    for name, pipeline in trace.pipelines.items():
        for number, stage in enumerate(pipeline.shader_stages):
            read(
                stage,
                stage.spirv or pipeline.code_object,
                "pipelines",
                name,
                *(("stages", number) if pipeline.stages else ()),
            )
        pipeline.code_object = None
    for name, each in trace.shader_objects.items():
        read(each, each.spirv, "shaderObjects", name)
