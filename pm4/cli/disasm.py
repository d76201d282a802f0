"""`pm4 disasm`."""

from argparse import Namespace

from pm4.analysis.disasm import disasm
from pm4.cli import terminal
from pm4.render.disassembly import shader_json, shader_text
from pm4.render.style import preface


def run(options: Namespace) -> int:
    gpu, assumptions, shaders = disasm(options.file, gpu=options.gpu)
    if options.json:
        terminal.show_json({"gpu": gpu.name, "assumptions": assumptions, "shaders": list(map(shader_json, shaders))})
        return 0
    paint, notes = terminal.paint(), dict.fromkeys(shader.note for shader in shaders if shader.note)
    terminal.show(preface(paint, gpu, "disassembly", [*assumptions, *notes]))
    terminal.show(line for shader in shaders for line in shader_text(paint, shader))
    return 0
