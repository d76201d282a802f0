"""`pm4 decode`."""

from argparse import Namespace

from pm4.cli import terminal
from pm4.cli.inputs import refuse_overwriting, window_of
from pm4.dumps.binary import read_binary
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.reader import decode, parse_dump, read_dump, stream_of, with_packets
from pm4.render import records
from pm4.render.stream_text import about, stream_text
from pm4.render.style import preface
from pm4.stream.selection import select
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.support.errors import InputError, LimitError


def _for_listing(options: Namespace) -> Stream:
    """Any bytes at all have a listing, so what no reader takes is listed as it is."""
    if CaptureLines.of_file(options.dump) or not window_of(options).is_whole:
        return stream_of(
            read_dump(options.dump, window=window_of(options)), options.gpu, options.queue, dict(options.ib)
        )
    stored = files.read_stored(options.dump)
    try:
        data = files.unpack(stored, files.source_name(options.dump))
        dump = with_packets(parse_dump(data, options.dump, options.spelling))
    except LimitError:
        raise
    except InputError as error:
        dump = read_binary(stored)
        dump.warn("not-a-dump", f"listed byte for byte, since {error}")
    return stream_of(dump, options.gpu, options.queue, dict(options.ib))


def run(options: Namespace) -> int:
    is_filtered = options.packet or options.register or options.range is not None
    if options.asm and (options.json or options.summary or options.html or options.pending or is_filtered):
        raise InputError("--asm lists every dword as text, so it takes no filter and no other kind of output")
    refuse_overwriting([options.dump], [options.html])
    if options.asm and not options.raw and not files.is_folder(options.dump):
        stream = _for_listing(options)
    else:
        stream = decode(
            options.dump,
            gpu=options.gpu,
            queue=options.queue,
            ibs=dict(options.ib),
            raw=options.raw,
            spelling=options.spelling,
            window=window_of(options),
        )
    outcome, paint = terminal.ExitStatus(), terminal.paint()
    events = outcome.watch(stream.events(pending=options.pending))
    if is_filtered:
        events = select(events, options.packet, options.register, options.range)
    if options.html:
        from pm4.render.html.page import dump_page

        kept = list(events) if options.json or options.summary else events
        files.write_all({options.html: dump_page(files.source_name(options.dump), stream, kept)})
        terminal.say(f"wrote {options.html}")
        if not (options.json or options.summary):
            return outcome.status
        events = iter(kept)
    if options.asm:
        from pm4.stream.listing import listing

        terminal.show(line for line in outcome.watch(listing(stream)) if isinstance(line, str))
    elif options.summary:
        from pm4.analysis.summary import summarise
        from pm4.render.summary import summary_json, summary_text

        summary = summarise(events)
        if options.json:
            terminal.show(
                [records.header_line(stream.gpu, stream.assumptions), records.line("summary", **summary_json(summary))]
            )
            terminal.show(records.line("finding", **records.finding_json(finding)) for finding in summary.findings)
        else:
            terminal.show(
                [*preface(paint, stream.gpu, about(stream), stream.assumptions), *summary_text(paint, summary)]
            )
    elif options.json:
        from pm4.render.packet_records import stream_records

        terminal.show(stream_records(stream, events))
    else:
        terminal.show(stream_text(paint, stream, events, options.all_fields))
    return outcome.status
