"""`pm4 explain`."""

from argparse import Namespace

from pm4.analysis.explain import explain
from pm4.cli import terminal
from pm4.cli.inputs import refuse_overwriting, trace_path
from pm4.importers.load import parse_trace
from pm4.importers.single_kernel import is_kernel, kernel_trace
from pm4.render.explanation import explain_json, explain_text
from pm4.support import files
from pm4.support.errors import InputError
from pm4.support.findings import has_errors
from pm4.trace.model import Trace

_LARGEST_BATCH = 10_000


def _trace(options: Namespace, path: str) -> Trace:
    data = files.read(path)
    if is_kernel(data, path):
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
            queue=options.queue,
        )
    if options.global_size or options.local or options.offset or options.arg or options.kernel:
        raise InputError(
            f"{files.source_name(path)} is no kernel, and only a kernel takes --global,"
            " --local, --offset, --arg and --kernel"
        )
    with terminal.progress("importing") as report:
        return parse_trace(data, path, report)


def run(options: Namespace) -> int:
    if not 1 <= options.batch <= _LARGEST_BATCH:
        raise InputError(f"--batch is between 1 and {_LARGEST_BATCH:,}")
    path = trace_path(options)
    refuse_overwriting([path], [options.html])
    explanation = explain(_trace(options, path), options.gpu, batch=options.batch)
    if options.html:
        from pm4.render.html.page import explanation_page

        files.write_all({options.html: explanation_page(files.source_name(path), explanation)})
        terminal.say(f"wrote {options.html}")
        for finding in explanation.lowered.findings:
            terminal.say(f"{finding.severity}: {finding.message}")
    if options.json:
        terminal.show_json(explain_json(explanation))
    elif not options.html:
        terminal.show(explain_text(terminal.paint(), explanation))
    return int(has_errors(explanation.lowered.findings))
