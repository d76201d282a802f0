"""`pm4 encode`."""

from argparse import Namespace

from pm4.cli import terminal
from pm4.cli.inputs import refuse_overwriting
from pm4.hardware.gpus import as_gpu, as_queue
from pm4.render.records import finding_json
from pm4.stream.assembler import Assembler
from pm4.support import files, text
from pm4.support.errors import InputError


def run(options: Namespace) -> int:
    refuse_overwriting([options.listing], [options.output])
    name, stored = files.source_name(options.listing), files.read(options.listing)
    content = text.decode(stored)
    if content is None or not content.strip():
        raise InputError(
            f"{name} is"
            f" {'binary, not a listing; `pm4 decode --asm` makes one of it' if content is None and stored else 'empty'}"
        )
    assembler = Assembler(options.gpu and as_gpu(options.gpu), options.queue and as_queue(options.queue))
    data = assembler.assemble(content, name)
    files.write_all({options.output: data})
    if options.json and options.output != "-":
        terminal.show_json(
            {
                "gpu": assembler.target.gpu.name,
                "bytes": len(data),
                "findings": list(map(finding_json, assembler.findings)),
            }
        )
    else:
        for finding in assembler.findings:
            terminal.say(f"{finding.severity}: {finding.message}")
    return 0
