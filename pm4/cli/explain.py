"""`pm4 explain`."""

from argparse import Namespace
from collections.abc import Iterable
from typing import cast

from pm4.analysis.common.sources import as_stream, is_recording
from pm4.analysis.explain.explain import Explanation, explain, explain_briefly, explain_dump
from pm4.analysis.explain.picking import Pick
from pm4.cli import terminal
from pm4.cli.inputs import kernel_launch, read_either, read_trace, refuse_overwriting, trace_path, window_of
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.reader import DumpSource, read_dump, stream_of
from pm4.lowering.lower import choose_gpu
from pm4.render.code import code_json
from pm4.render.explanation import dump_explanation_json, dump_explanation_text, explain_json, explain_text
from pm4.render.overview import overview_parts
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.support.errors import DriverError, InputError
from pm4.support.findings import Finding, has_errors
from pm4.trace.model import Trace

_LARGEST_BATCH = 10_000


def _subject(options: Namespace, path: str) -> Stream | Dump | Trace:
    if launch := kernel_launch(path, options):
        return launch
    if (capture := CaptureLines.of_file(path)) and capture.header().calls:
        options.dump = options.dump or path
        return read_trace(path, window_of(options))
    return read_either(path, options)


def _facts(options: Namespace, trace: Trace) -> DumpSource | None:
    """To show machine code, the installed driver is asked for it."""
    if options.facts or options.dump or not (options.code or options.html):
        return cast(str | None, options.facts)
    from pm4.capture.kernel_code import compiled_by_driver, has_kernels_to_compile

    try:
        return compiled_by_driver(trace, choose_gpu(trace, options.gpu)[0]) if has_kernels_to_compile(trace) else None
    except DriverError as error:
        terminal.say(f"there is no machine code: {error}")
        return None


def _write_page(options: Namespace, page: Iterable[bytes], findings: list[Finding]) -> None:
    files.write_all({options.html: page})
    terminal.say(f"wrote {options.html}")
    for finding in findings:
        terminal.say(f"{finding.severity}: {finding.message}")


def _of_dump(options: Namespace, name: str, dump: Stream | Dump, pick: Pick) -> list[Finding]:
    if options.dump or options.facts or options.code:
        raise InputError(
            f"{name} is a dump, and --dump, --facts and --code go with a trace; `pm4 disasm` shows a dump's code"
        )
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
    found = explain(
        trace, options.gpu, batch=options.batch, facts=_facts(options, trace), dump=dump, driver=options.driver
    )
    return _show(options, name, found, pick)


def _show(options: Namespace, name: str, found: Explanation, pick: Pick) -> list[Finding]:
    if options.html:
        from pm4.render.html.page import explanation_page

        _write_page(options, explanation_page(name, found), found.findings)
    if options.json:
        code = {"code": list(map(code_json, found.code))} if options.code else {}
        terminal.show_json(explain_json(found, pick) | code)
    elif not options.html:
        terminal.show(explain_text(terminal.paint(), found, pick, options.summary, options.code))
    return found.findings


def run(options: Namespace) -> int:
    if not 1 <= options.batch <= _LARGEST_BATCH:
        raise InputError(f"--batch is between 1 and {_LARGEST_BATCH:,}")
    path = trace_path(options)
    refuse_overwriting([path, options.dump, options.facts], [options.html])
    name, pick = files.source_name(path), Pick(tuple(options.commands), tuple(options.pipeline))
    if (
        options.summary
        and pick.is_all
        and not (options.html or options.json or options.code or options.dump)
        and is_recording(path)
    ):
        with terminal.progress("explaining") as progress:
            found = explain_briefly(
                path,
                options.gpu,
                facts=options.facts,
                driver=options.driver,
                window=window_of(options),
                progress=progress,
            )
        return int(has_errors(_show(options, name, found, pick)))
    subject = _subject(options, path)
    if isinstance(subject, Trace):
        return int(has_errors(_of_trace(options, name, subject, pick)))
    return int(has_errors(_of_dump(options, name, subject, pick)))
