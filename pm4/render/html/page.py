"""The one-file pages of `decode`, `explain` and `hang`."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import jinja2
import msgspec
from markupsafe import Markup

from pm4.render.html.data import PageData
from pm4.render.html.steps import Stepper
from pm4.render.stream_text import about
from pm4.render.style import Part
from pm4.stream.follow_ibs import Mark, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support import glossary
from pm4.support.findings import Finding
from pm4.support.text import printable

if TYPE_CHECKING:
    from pm4.analysis.explain.explain import Explanation
    from pm4.analysis.hang.diagnosis import Diagnosis
    from pm4.packets.packet import Packet

_ITEMS_AT_ONCE = 4096
_DATA = b'<script id="data" type="application/json">'


def _with_code(text: object) -> Markup:
    """What stands in backticks becomes code, and all else stays text."""
    parts = re.split("`([^`]+)`", str(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))


def _page(
    name: str, subtitle: str, notes: list[str], data: PageData, stepper: Stepper, lead: tuple[str, Sequence[Part]]
) -> Iterator[bytes]:
    """`lead` is the title and the parts of what the page starts with."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pm4.render.html", "assets"), autoescape=True)
    environment.filters["with_code"] = _with_code
    title = printable(os.path.basename(name.rstrip("/")))
    text = environment.get_template("page.html").render(
        title=title, subtitle=subtitle, notes=notes, lead=lead, terms=glossary.terms()
    )
    start, _, end = text.encode(errors="backslashreplace").partition(_DATA)
    yield start + _DATA + b"{"
    for number, (key, value) in enumerate((data.to_json() | stepper.to_json()).items()):
        yield f'{"," if number else ""}"{key}":'.encode()
        yield from (piece.replace(b"<", b"\\u003c") for piece in _in_pieces(value))
    yield b"}" + end


def _in_pieces(value: object) -> Iterator[bytes]:
    """Its JSON. That of a long list is never held whole."""
    if not isinstance(value, list | Iterator):
        yield msgspec.json.encode(value)
        return
    items, start = iter(value), b"["
    while some := list(islice(items, _ITEMS_AT_ONCE)):
        yield start + msgspec.json.encode(some)[1:-1]
        start = b","
    yield b"[]" if start == b"[" else b"]"


def _listed(stream: Stream, events: Iterable[StreamEvent]) -> PageData:
    data = PageData(stream)
    for event in events:
        if isinstance(event, Run):
            for packet in event.packets():
                data.add_packet(packet)
        elif isinstance(event, Mark):
            data.marks[len(data.packets)].append(event.text)
        elif isinstance(event, Finding):
            data.add_finding(event)
    if data.packets and (past_the_end := data.marks.pop(len(data.packets), None)):
        data.marks[len(data.packets) - 1] += [f"after this: {text}" for text in past_the_end]
    return data


def dump_page(
    name: str, stream: Stream, events: Iterable[StreamEvent], overview: Sequence[Part] = ()
) -> Iterator[bytes]:
    stepper = Stepper(data := _listed(stream, events))
    stepper.follow(stream.events())
    return _page(name, f"{stream.gpu}, {about(stream)}", stream.assumptions, data, stepper, ("Overview", overview))


def _last_reached(stream: Stream, found: "Diagnosis") -> "Packet | None":
    """Where the steps end. Without a packet to blame, that is the call of the running IB, or else the read pointer."""
    calls = [call for submission in found.pending for call in submission.calls]
    rings = {buffer.name: buffer.ring for buffer in stream.dump.buffers if buffer.ring}
    ahead = [packet for packet in stream if packet.buffer in rings and rings[packet.buffer].is_pending(packet.offset)]
    running = (
        packet
        for packet in [*calls, *reversed(list(stream))]
        if packet.name.startswith("INDIRECT_BUFFER") and packet.number("address") == found.running_ib
    )
    ahead.sort(key=lambda packet: packet.buffer != found.ring)
    return found.stopped_at or next(running, None) or next(iter(calls + ahead), None)


def hang_page(name: str, stream: Stream, found: "Diagnosis") -> Iterator[bytes]:
    from pm4.analysis.hang.trace_points import stretch_of, trace_points
    from pm4.render.diagnosis import diagnosis_parts, gpu_title

    data, stop, record = _listed(stream, stream.events()), _last_reached(stream, found), stream.dump.hang
    if record and record.last_trace_point is not None:
        stretch = stretch_of(trace_points(stream), record)
        for point, words in ((stretch.after, "last trace point passed"), (stretch.before, "trace point not reached")):
            if point:
                data.mark(point.packet, f"{words}: {point.id}")
    if stop:
        data.mark(stop, "stopped about here" if found.stopped_at else "stopped in or after this")
    stepper = Stepper(data, stop)
    stepper.follow(stream.events())
    if not stop:
        stepper.steps.clear()  # Nothing says how far the GPU got.
    for packet in stream:
        if packet.name.startswith("INDIRECT_BUFFER") and data.index(packet.buffer, packet.offset) not in data.callees:
            data.mark(packet, "IB not in the dump")
    lead = "Diagnosis", list(diagnosis_parts(found))
    return _page(
        name, ", ".join(filter(None, [gpu_title(found), about(stream)])), found.assumptions, data, stepper, lead
    )


def explanation_page(name: str, explanation: "Explanation") -> Iterator[bytes]:
    from pm4.render.explanation import about_explanation
    from pm4.render.html.program import ProgramPanes, add_commands
    from pm4.render.overview import overview_parts

    lowered = explanation.lowered
    stream = explanation.dump or Stream(lowered.to_dump(with_rings=True))
    stepper = Stepper(data := PageData(stream))
    numbers = add_commands(data, stepper, lowered, explanation.ibs + ([] if explanation.dump else lowered.rings))
    for packet in stream if explanation.dump else ():
        if data.index(packet.buffer, packet.offset) is None:  # A real ring's are not attributed.
            data.add_packet(packet)
    stepper.follow(stream.events(pending=not explanation.dump, as_run=True))
    ProgramPanes(explanation, data, stepper, numbers).add()
    for finding in explanation.findings:
        data.add_finding(finding)
    source, notes = about_explanation(explanation)
    parts = list(overview_parts(explanation.overview, lowered.trace, explanation.merging, is_whole=True))
    return _page(name, f"{lowered.gpu}, {source}", notes, data, stepper, ("Overview", parts))
