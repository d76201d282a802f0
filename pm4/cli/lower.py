"""`pm4 lower`."""

import shlex
from argparse import Namespace

from pm4.cli import terminal
from pm4.cli.inputs import read_trace_or_kernel, refuse_overwriting, trace_path
from pm4.dumps.capture.records import Region, buffer_lines, header_line, line_of
from pm4.lowering.lower import lower, own_facts
from pm4.lowering.lowered import ESTIMATES, Lowered
from pm4.lowering.memory_image import Holds, MemoryRange
from pm4.lowering.submit.ibs import Ib
from pm4.render.lowered_text import lowered_text, memory_text, rocm_json, rocm_text
from pm4.render.packet_records import lowered_records
from pm4.render.records import line
from pm4.render.style import finding_line, preface
from pm4.support import dwords, files
from pm4.support.dwords import align_up
from pm4.support.errors import InputError
from pm4.support.findings import has_errors
from pm4.support.text import counted, listed
from pm4.trace.fingerprints import with_facts


def _everything(lowered: Lowered) -> list[Ib]:
    ibs = [*(ib for submission in lowered.submissions for ib in submission.ibs), *lowered.ibs, *lowered.rings]
    return list({ib.name: ib for ib in ibs}.values())


def _is_region(memory: MemoryRange) -> bool:
    """IBs and rings have records of their own. Code that pm4 lacks is left out, or it would read as zeros."""
    return bool(memory.data) if memory.kind is Holds.CODE else memory.kind not in (Holds.IB, Holds.RING)


def _region_line(region: MemoryRange) -> bytes:
    words = dwords.to_hex(region.data.ljust(align_up(len(region.data), 4), b"\0"))
    return line_of(Region(region.name, hex(region.address), region.size, words, region.kind))


def _files(options: Namespace, lowered: Lowered) -> dict[str, bytes]:
    contents = {}
    if options.output:
        contents[options.output] = bytes(lowered)
    if options.ring and not lowered.rings:
        raise InputError("the trace submits nothing, so there is no ring to write")
    for i, ring in enumerate(lowered.rings if options.ring else []):
        contents[f"{options.ring}.{ring.queue}" if i else options.ring] = lowered.ring_file(ring)
    if options.capture:
        contents[options.capture] = b"".join(
            [
                header_line(lowered.gpu.name, None, "pm4 lower: a model, not the driver"),
                *map(_region_line, filter(_is_region, lowered.memory)),
                *buffer_lines(lowered.to_dump(with_rings=True).buffers),
            ]
        )
    if options.save_trace:
        contents[options.save_trace] = (
            with_facts(lowered.trace, lowered.facts).to_json().encode(errors="backslashreplace")
        )
    return contents


def run(options: Namespace) -> int:
    path = trace_path(options)
    refuse_overwriting([path, options.facts], [options.output, options.ring, options.capture, options.save_trace])
    facts = options.facts or (path if own_facts(path) else None)
    lowered = lower(read_trace_or_kernel(path, options), options.gpu, facts=facts, driver=options.driver)
    contents = _files(options, lowered)
    files.write_all(contents)
    assumptions = lowered.assumptions if facts else [*lowered.assumptions, ESTIMATES]
    ibs, paint = _everything(lowered) if options.submit else lowered.ibs, terminal.paint()
    if "-" in contents:
        for finding in lowered.findings:
            terminal.say(f"{finding.severity}: {finding.message}")
    elif options.json:
        terminal.show(lowered_records(lowered, ibs, assumptions))
        terminal.show(line("aql", **packet) for packet in rocm_json(lowered))
    else:
        terminal.show(preface(paint, lowered.gpu, f"modelled on {lowered.driver}", assumptions))
        if not options.output:
            terminal.show(lowered_text(paint, lowered, ibs, options.all_fields))
            terminal.show(rocm_text(paint, lowered))
            terminal.show(memory_text(paint, lowered) if options.submit else ())
        terminal.show(finding_line(paint, finding) for finding in lowered.findings)
    if options.capture and (
        names := [region.name for region in lowered.memory if region.kind is Holds.CODE and not region.data]
    ):
        terminal.say(f"{options.capture} lacks {listed(names, 2)}; `pm4 capture` gets that, and --facts passes it on")
    for name, data in contents.items():
        terminal.say(f"wrote {counted(len(data), 'byte')} to {name}")
    if options.ring and options.output:
        follow = [
            "pm4",
            "decode",
            options.ring,
            "--gpu",
            lowered.gpu.name,
            "--ib",
            f"{lowered.address:#x}={options.output}",
        ]
        terminal.say(f"to follow the ring into the command buffers: {shlex.join(follow)}")
    return int(has_errors(lowered.findings))
