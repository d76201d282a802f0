"""`pm4 hang`."""

from argparse import Namespace
from pathlib import Path

from pm4.analysis.hang.evidence import evidence_of
from pm4.analysis.hang.hang import diagnose
from pm4.cli import terminal
from pm4.cli.inputs import refuse_overwriting, window_of
from pm4.render.diagnosis import hang_json, hang_text
from pm4.support import files
from pm4.support.errors import InputError
from pm4.support.findings import has_errors


def _collected(folder: str) -> list[str]:
    from pm4.capture.collect import collect

    try:
        found = collect(Path(folder))
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    for line in [*(f"saved {path}" for path in found.saved), *found.lacking]:
        terminal.say(line)
    return list(map(str, found.saved))


def run(options: Namespace) -> int:
    paths = [*(_collected(options.collect) if options.collect else ()), *options.dumps]
    if not paths:
        raise InputError("there is nothing to diagnose; give some files, or --collect FOLDER")
    refuse_overwriting(paths, [options.html])
    evidence = evidence_of(
        paths,
        options.gpu,
        options.queue,
        dict(options.ib),
        incident=options.incident,
        spelling=options.spelling,
        window=window_of(options),
    )
    found = diagnose(evidence)
    if options.html:
        from pm4.render.html.page import hang_page

        files.write_all({options.html: hang_page(files.source_name(paths[0]), evidence.stream, found)})
        terminal.say(f"wrote {options.html}")
    if options.json:
        terminal.show_json(hang_json(found))
    elif not options.html:
        terminal.show(hang_text(terminal.paint(), found))
    return int(has_errors(found.findings))
