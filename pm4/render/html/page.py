"""The one-file pages of `decode`, `explain` and `hang`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import jinja2
import msgspec

from pm4.render.html.data import PageData
from pm4.render.html.steps import Step, Stepper
from pm4.render.stream_text import about
from pm4.render.style import Part
from pm4.stream.follow_ibs import Mark, StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.findings import CommandRef, Finding
from pm4.support.text import counted, printable

if TYPE_CHECKING:
    from pm4.analysis.explain.explain import Explanation
    from pm4.analysis.hang.diagnosis import Diagnosis
    from pm4.lowering.lowered import Ib, Lowered
    from pm4.packets.packet import Packet

_ITEMS_AT_ONCE = 4096
_DATA = b'<script id="data" type="application/json">'


def _page(
    name: str, subtitle: str, notes: list[str], data: PageData, stepper: Stepper, lead: tuple[str, Sequence[Part]]
) -> Iterator[bytes]:
    """`lead` is the title and the parts of what the page starts with."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pm4.render.html", "assets"), autoescape=True)
    title = printable(os.path.basename(name.rstrip("/")))
    text = environment.get_template("page.html").render(title=title, subtitle=subtitle, notes=notes, lead=lead)
    start, _, end = text.encode(errors="backslashreplace").partition(_DATA)
    yield start + _DATA + b"{"
    for number, (key, value) in enumerate((data.to_json() | stepper.to_json()).items()):
        yield f'{"," * bool(number)}"{key}":'.encode()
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
    return data


def dump_page(
    name: str, stream: Stream, events: Iterable[StreamEvent], overview: Sequence[Part] = ()
) -> Iterator[bytes]:
    stepper = Stepper(data := _listed(stream, events))
    stepper.follow(stream.events())
    return _page(name, f"{stream.gpu}, {about(stream)}", stream.assumptions, data, stepper, ("Overview", overview))


def _last_reached(stream: Stream, found: "Diagnosis") -> "Packet | None":
    """Where the steps end. Without a packet to blame, that is the call of the running IB, or else the read pointer."""
    calls = [call for each in found.pending for call in each.calls]
    rings = {each.name: each.ring for each in stream.dump.buffers if each.ring}
    ahead = [each for each in stream if each.buffer in rings and rings[each.buffer].is_pending(each.offset)]
    running = (
        each
        for each in [*calls, *reversed(list(stream))]
        if each.name.startswith("INDIRECT_BUFFER") and each.number("address") == found.running_ib
    )
    ahead.sort(key=lambda each: each.buffer != found.ring)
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


def _add_commands(data: PageData, stepper: Stepper, lowered: "Lowered", ibs: "list[Ib]") -> dict[CommandRef, int]:
    from pm4.render.lowered_text import arguments, by_command, origin_of, reason

    numbers: dict[CommandRef, int] = {}
    not_lowered = set(lowered.not_lowered)

    def add(ref: CommandRef, given: str) -> None:
        numbers[ref], place = len(data.commands), str(ref).rpartition(" ")[0]
        data.commands.append({"name": ref.cmd, "place": place, "text": given, "isSubmit": "Queue" in ref.cmd})

    listed = [(ib, *each) for ib in ibs for each in by_command(lowered, ib)]
    for ib, ref, command, packets in listed:
        if ref not in numbers and "Queue" not in ref.cmd:
            add(ref, "not lowered" if ref in not_lowered else arguments(command, lowered.trace) if command else "")
            size = sum(len(packet.data) // 4 for packet in packets)
            effect = f"writes {counted(size, 'dword')} into {ib.name}, an indirect buffer (IB)"
            effect = effect if size else "writes nothing yet: the driver only takes note of it"
            text = f"{ref.cmd} {'is not lowered' if ref in not_lowered else effect}."
            stepper.steps.append(Step("record", text, command=numbers[ref]))
    for ref in dict.fromkeys([*(each.command for each in lowered.submissions), *(each[1] for each in listed)]):
        if ref not in numbers:
            add(ref, "")
    for _, ref, _, packets in listed:
        for packet in packets:
            row, origin = data.add_packet(packet), origin_of(packet)
            row.command, row.why = numbers[ref], data.texts[reason(origin)]
            row.causes = tuple(numbers[each] for each in origin.causes if each in numbers)
    return numbers


def explanation_page(name: str, explanation: "Explanation") -> Iterator[bytes]:
    from pm4.render.explanation import about_explanation, arithmetic
    from pm4.render.overview import overview_parts

    lowered = explanation.lowered
    stream = explanation.dump or Stream(lowered.to_dump(with_rings=True))
    stepper = Stepper(data := PageData(stream))
    numbers = _add_commands(data, stepper, lowered, explanation.ibs + ([] if explanation.dump else lowered.rings))
    for packet in stream if explanation.dump else ():
        if data.index(packet.buffer, packet.offset) is None:  # A real ring's are not attributed.
            data.add_packet(packet)
    stepper.follow(stream.events(pending=not explanation.dump, as_run=True))
    dispatches = {numbers.get(each.command): each for each in explanation.dispatches}
    for launch in stepper.launches:
        if dispatch := dispatches.get(data.packets[launch.packet].command):
            launch.arithmetic = data.texts["; ".join(arithmetic(dispatch))]
            launch.arguments = stepper.rows(
                (*path[:5], tuple(path.registers), tuple(numbers[each] for each in path.commands if each in numbers))
                for path in dispatch.arguments
            )
    for finding in explanation.findings:
        data.add_finding(finding)
    source, notes = about_explanation(explanation)
    parts = list(overview_parts(explanation.overview, lowered.trace, explanation.merging, is_whole=True))
    return _page(name, f"{lowered.gpu}, {source}", notes, data, stepper, ("Overview", parts))
