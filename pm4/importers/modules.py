"""Reading the files of code that a trace names, and compiling those that are source."""

import os

from pm4.shader.compilers import compile_source, is_source
from pm4.shader.spirv.module import is_spirv
from pm4.support import files, magic, text
from pm4.support.errors import InputError
from pm4.trace.errors import path_of, refuse
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import ShaderStage


def source_text(data: bytes, name: str) -> str:
    if (decoded := text.decode(data)) is None:
        raise InputError(f"{name} is not text")
    return decoded.replace("\r\n", "\n")


def code_and_source(data: bytes, path: str) -> tuple[bytes, str | None]:
    """The code that a file's `data` is or compiles to, and its text if it is source."""
    if is_spirv(data) or data.startswith(magic.ELF) or not is_source(path):
        return data, None
    source = source_text(data, path)
    return compile_source(source, os.path.basename(path), os.path.dirname(path) or "."), source


def _read_stage(trace: Trace, stage: ShaderStage, code_file: str | None, folder: str) -> None:
    def located(path: str) -> str:
        return os.path.join(folder, path.replace("\\", "/"))

    if path := code_file or (None if stage.module else stage.source):
        if path not in trace.modules:
            trace.modules[path], source = code_and_source(files.read(located(path)), located(path))
            trace.sources |= {} if source is None else {path: source}
        stage.module = path
    if stage.source and stage.module and stage.module not in trace.sources:
        trace.sources[stage.module] = source_text(files.read(located(stage.source)), stage.source)
    stage.spirv = stage.source = None


def read_modules(trace: Trace, folder: str) -> None:
    """Afterwards every stage has its code in the trace's `modules`."""

    def read(stage: ShaderStage, code_object: str | None, *keys: str | int) -> None:
        key = "spirv" if stage.spirv else "codeObject" if code_object else "source"
        try:
            _read_stage(trace, stage, stage.spirv or code_object, folder)
        except InputError as error:
            raise refuse(path_of(*keys, key), str(error)) from None

    for name, pipeline in trace.pipelines.items():
        for number, stage in enumerate(pipeline.shader_stages):
            place = () if stage is pipeline else ("stages" if pipeline.stages else "rayStages", number)
            read(stage, pipeline.code_object, "pipelines", name, *place)
        pipeline.code_object = None
    for name, shader in trace.shader_objects.items():
        read(shader, None, "shaderObjects", name)
