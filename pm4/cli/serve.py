"""`pm4 serve`."""

import sys
import webbrowser
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from pm4.cli import terminal
from pm4.cli.inputs import EXAMPLES, kernel_launch, read_trace, trace_path
from pm4.hardware.gpus import DEFAULT_GPU, find_gpu
from pm4.importers.first_launch import first_launch
from pm4.importers.modules import source_text
from pm4.serve.launch import Launch
from pm4.shader.compilers import has_opencl_compiler, is_source
from pm4.support import files
from pm4.support.errors import DriverError, InputError

_SAMPLES = {"opencl": "matmul.cl", "glsl": "matmul.comp"}
_SAMPLE_SIZES = [64, 64], [16, 16]
_USUAL_SIZE = [1024]


def _first(options: Namespace, samples: dict[str, str]) -> Launch:
    """What the editor starts with. A source need not compile, since mending it is what the editor is for."""
    arguments: dict[str, str] = {}
    if options.trace is None and options.example is None:
        language = "opencl" if has_opencl_compiler() else "glsl"
        source, sizes = samples[language], _SAMPLE_SIZES
    elif is_source(path := trace_path(options)):
        language = "opencl" if path.lower().endswith(".cl") else "glsl"
        source, sizes = source_text(files.read(path), path), (_USUAL_SIZE, [])
    else:
        found = first_launch(trace := kernel_launch(path, options) or read_trace(path), path)
        if found.kernel.source is None:
            raise InputError(f"{path} has no source to edit; give a .cl or a .comp file")
        shader = next(filter(None, map(trace.shader, trace.pipelines)))
        language, source = "opencl" if shader.is_opencl else "glsl", found.kernel.source
        sizes = found.global_size, found.local_size
        arguments = {name: value for name, value in found.arguments.items() if name not in found.counts}
    return Launch(
        source,
        "opencl" if language == "opencl" else "glsl",
        options.global_size or sizes[0],
        options.local or ([] if options.global_size and len(options.global_size) < len(sizes[1]) else sizes[1]),
        arguments | dict(options.arg),
        options.kernel or "",
        find_gpu(options.gpu or DEFAULT_GPU).chip_name,
    )


def run(options: Namespace) -> int:
    if not find_spec("flask"):
        raise DriverError("`pm4 serve` needs Flask: `pip install 'pm4[serve]'`, or `pip install flask`")
    if not 0 <= options.port < 1 << 16:
        raise InputError("--port is between 1 and 65535")
    from pm4.serve.app import HOST, application, server

    samples = {language: Path(EXAMPLES, name).read_text(encoding="utf-8") for language, name in _SAMPLES.items()}
    listening = server(application(_first(options, samples), samples), options.port)
    address = f"http://{HOST}:{listening.socket.getsockname()[1]}/"
    if options.json:
        terminal.show_json({"url": address})
        sys.stdout.flush()
    terminal.say(f"serving {address}; Ctrl-C stops it")
    if not options.no_browser and sys.stdout.isatty():
        webbrowser.open(address)
    listening.serve_forever()
    return 0
