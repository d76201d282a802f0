"""`pm4 diff`."""

from argparse import Namespace

from pm4.analysis.common.sources import Input
from pm4.analysis.diff.diff import diff
from pm4.cli import terminal
from pm4.cli.inputs import read_either, window_of
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.reader import add_ibs
from pm4.render.comparisons import diff_json, diff_text
from pm4.stream.dump import Dump
from pm4.support.errors import InputError


def _side(path: str, options: Namespace) -> Input:
    """A capture is left to be read part by part."""
    if CaptureLines.of_file(path) and not options.ib:
        return path
    read = read_either(path, Namespace(**vars(options) | {"frames": None, "submits": None}))
    return add_ibs(read, dict(options.ib)) if isinstance(read, Dump) else read


def run(options: Namespace) -> int:
    drivers = [name for given in options.driver for name in given.split(",")]
    if len(drivers) > 2 or (options.b is None and len(drivers) != 2):
        raise InputError("give two files, or one trace with two drivers: --driver 25.0,26.2")
    a = _side(options.a, options)
    b = a if options.b is None else _side(options.b, options)
    comparison = diff(
        a,
        b,
        gpu=options.gpu,
        queue=options.queue,
        drivers=[*drivers, *drivers, None, None][:2],
        window=window_of(options),
    )
    if options.json:
        terminal.show_json(diff_json(comparison))
    else:
        terminal.show(diff_text(terminal.paint(), comparison))
    return comparison.verdict.status
