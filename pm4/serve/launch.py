"""From what the editor holds to a page. No request may make a compiler open a file."""

import re
from typing import Annotated, Literal

import msgspec

from pm4.analysis.explain.explain import explain
from pm4.capture.kernel_code import compiled_by_driver
from pm4.hardware.gpus import find_gpu
from pm4.importers.single_kernel import Kernel, kernel_trace
from pm4.lowering.lower import choose_gpu
from pm4.render.html.page import explanation_page
from pm4.shader.compilers import CompileError, Diagnostic, compile_source
from pm4.stream.dump import Dump
from pm4.support.errors import DriverError
from pm4.trace.fingerprints import fingerprint
from pm4.trace.model import Trace

_FILE_NAMES = {"opencl": "kernel.cl", "glsl": "kernel.comp"}
_JOINED_LINES = re.compile(r"(?:\\|\?\?/)[^\S\r\n]*(?:\r\n?|\n\r?)")
# Without these words a preprocessor opens nothing, and without pasting it cannot put one of them together.
_REACHES_FILES = re.compile(r"\b(?:include(?:_next)?|import|embed|dependency|module|__has_\w+)\b|(?:#|%:|\?\?=){2}")
_Sizes = Annotated[list[Annotated[int, msgspec.Meta(ge=1, le=1 << 32)]], msgspec.Meta(max_length=3)]


class Launch(msgspec.Struct, forbid_unknown_fields=True):
    """All that the editor's controls hold."""

    source: str
    language: Literal["opencl", "glsl"]
    global_size: _Sizes
    local_size: _Sizes = []
    arguments: dict[str, str] = {}
    kernel: str = ""
    gpu: str = "navi21"


class Explained(msgspec.Struct):
    """The page for one launch, and what was assumed for it."""

    page: str
    notes: list[str]


def _refuse_files(source: str) -> None:
    joined = _JOINED_LINES.sub("", source.replace("\0", ""))
    if found := _REACHES_FILES.search(joined):
        lines = [number for number, line in enumerate(source.split("\n"), 1) if found[0] in line]
        message = f"the editor does not take {found[0]}, even in a comment, since it could be used to read a file"
        raise CompileError(message, (Diagnostic(lines[0] if lines else 1, message),))


class _Compiled:
    """The driver's code for recent pipelines. A new global size or a new value needs none."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Dump | str] = {}

    def of(self, trace: Trace, gpu: str) -> Dump | str:
        """A capture, or why there is none."""
        key = gpu, " ".join(fingerprint(trace, name) for name in trace.pipelines)
        if key not in self._known:
            try:
                found: Dump | str = compiled_by_driver(trace, choose_gpu(trace, gpu)[0])
            except DriverError as error:
                found = f"There is no machine code: {error}"
            self._known = dict([*list(self._known.items())[-_KEPT:], (key, found)])
            return found
        return self._known[key]


_KEPT = 16
_compiled = _Compiled()


def explained(launch: Launch) -> Explained:
    _refuse_files(launch.source)
    name, gpu = _FILE_NAMES[launch.language], find_gpu(launch.gpu).name
    kernel = Kernel(name, compile_source(launch.source, name), launch.source)
    trace = kernel_trace(
        kernel, launch.global_size, launch.local_size, kernel=launch.kernel or None, arguments=launch.arguments
    )
    compiled = _compiled.of(trace, gpu)
    found = explain(trace, gpu, facts=None if isinstance(compiled, str) else compiled)
    notes = [note.partition("; --arg")[0] for note in trace.notes] + ([compiled] if isinstance(compiled, str) else [])
    return Explained(b"".join(explanation_page(name, found)).decode(), notes)
