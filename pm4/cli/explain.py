"""`pm4 explain`."""

from argparse import Namespace
from collections.abc import Iterable

from pm4.analysis.common.sources import as_stream, read_input
from pm4.analysis.explain.explain import explain, explain_dump
from pm4.analysis.explain.picking import Pick
from pm4.cli import terminal
from pm4.cli.inputs import read_trace, refuse_overwriting, trace_path, window_of
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.reader import read_dump, stream_of
from pm4.importers.single_kernel import is_kernel, kernel_trace
from pm4.render.explanation import dump_explanation_json, dump_explanation_text, explain_json, explain_text
from pm4.render.overview import overview_parts
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.support.errors import InputError
from pm4.support.findings import Finding, has_errors
from pm4.support.magic import GFXR
from pm4.trace.model import Trace

_LARGEST_BATCH = 10_000


def _subject(options: Namespace, path: str) -> Stream | Dump | Trace:
    is_large = CaptureLines.of_file(path) or (files.is_regular(path) and files.stored_start_of(path).startswith(GFXR))
    data = b"" if files.is_folder(path) or is_large else files.read(path)
    if data and is_kernel(data, path):
        if not options.global_size:
            raise InputError(
                f"{files.source_name(path)} is a kernel, so it needs --global X[,Y,Z]: the number of work-items"
            )
        return kernel_trace(
            data if path == "-" else path,
            options.global_size,
            options.local,
            kernel=options.kernel,
            arguments=dict(options.arg),
            offset=options.offset,
            queue=options.queue or "compute",
        )
    if options.global_size or options.local or options.offset or options.arg or options.kernel:
        raise InputError(
            f"{files.source_name(path)} is no kernel, and only a kernel takes --global,"
            " --local, --offset, --arg and --kernel"
        )
    if (capture := CaptureLines.of_file(path)) and capture.header().calls:
        options.dump = options.dump or path
        return read_trace(path, window_of(options))
    with terminal.progress("importing") as report:
        return read_input(path if path != "-" else data, report, options.spelling, window_of(options))


def _write_page(options: Namespace, page: Iterable[bytes], findings: list[Finding]) -> None:
    files.write_all({options.html: page})
    terminal.say(f"wrote {options.html}")
    for finding in findings:
        terminal.say(f"{finding.severity}: {finding.message}")


def _of_dump(options: Namespace, name: str, dump: Stream | Dump, pick: Pick) -> list[Finding]:
    if options.dump or options.facts:
        raise InputError(f"{name} is a dump, and --dump and --facts go with a trace")
    found = explain_dump(as_stream(dump, options.gpu, options.queue, dict(options.ib)))
    if options.html:
        from pm4.render.html.page import dump_page

        parts = list(overview_parts(found.overview, is_whole=True))
        _write_page(options, dump_page(name, found.stream, found.stream.events(), parts), [])
    if options.json:
        terminal.show_json(dump_explanation_json(found))
    elif not options.html:
        terminal.show(dump_explanation_text(terminal.paint(), found, pick, options.summary))
    return found.findings


def _of_trace(options: Namespace, name: str, trace: Trace, pick: Pick) -> list[Finding]:
    dump = options.dump and stream_of(
        read_dump(options.dump, spelling=options.spelling, window=window_of(options)),
        options.gpu,
        options.queue,
        dict(options.ib),
    )
    found = explain(trace, options.gpu, batch=options.batch, facts=options.facts, dump=dump, driver=options.driver)
    if options.html:
        from pm4.render.html.page import explanation_page

        _write_page(options, explanation_page(name, found), found.findings)
    if options.json:
        terminal.show_json(explain_json(found, pick))
    elif not options.html:
        terminal.show(explain_text(terminal.paint(), found, pick, options.summary))
    return found.findings


def run(options: Namespace) -> int:
    if not 1 <= options.batch <= _LARGEST_BATCH:
        raise InputError(f"--batch is between 1 and {_LARGEST_BATCH:,}")
    path = trace_path(options)
    refuse_overwriting([path, options.dump, options.facts], [options.html])
    subject, name = _subject(options, path), files.source_name(path)
    pick = Pick(tuple(options.commands), tuple(options.pipeline))
    if isinstance(subject, Trace):
        return int(has_errors(_of_trace(options, name, subject, pick)))
    return int(has_errors(_of_dump(options, name, subject, pick)))
