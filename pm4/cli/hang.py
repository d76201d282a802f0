"""`pm4 hang`."""

from argparse import Namespace

from pm4.analysis.hang.hang import diagnose, evidence_of
from pm4.cli import terminal
from pm4.cli.inputs import refuse_overwriting, window_of
from pm4.dumps.reader import read_dump
from pm4.render.diagnosis import hang_json, hang_text
from pm4.support import files
from pm4.support.findings import has_errors


def run(options: Namespace) -> int:
    refuse_overwriting(options.dumps, [options.html])
    dumps = [read_dump(path, spelling=options.spelling, window=window_of(options)) for path in options.dumps]
    stream = evidence_of(dumps, options.gpu, options.queue, dict(options.ib))
    found = diagnose(stream)
    if options.html:
        from pm4.render.html.page import hang_page

        files.write_all({options.html: hang_page(files.source_name(options.dumps[0]), stream, found)})
        terminal.say(f"wrote {options.html}")
    if options.json:
        terminal.show_json(hang_json(found))
    elif not options.html:
        terminal.show(hang_text(terminal.paint(), found))
    return int(has_errors(found.findings))
