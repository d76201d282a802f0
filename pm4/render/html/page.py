"""The one-file pages of `decode --html` and `explain --html`."""

import os
from typing import TYPE_CHECKING

import jinja2

from pm4.render.html.data import Json, PageData
from pm4.render.stream_text import about
from pm4.stream.follow_ibs import StreamEvent
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.findings import CommandRef, Finding
from pm4.support.text import counted, printable

if TYPE_CHECKING:
    from pm4.analysis.explain import Explanation
    from pm4.analysis.hang.diagnosis import Diagnosis
    from pm4.lowering.lowered import Lowered


def _page(name: str, subtitle: str, notes: list[str], data: Json) -> bytes:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pm4.render.html", "assets"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    title = printable(os.path.basename(name.rstrip("/")))
    return (
        environment.get_template("page.html")
        .render(title=title, subtitle=subtitle, notes=notes, data=data)
        .encode(errors="backslashreplace")
    )


def dump_page(name: str, stream: Stream, events: list[StreamEvent]) -> bytes:
    data = PageData(stream)
    for event in events:
        if isinstance(event, Run):
            for packet in event.packets():
                data.add_packet(packet)
        elif isinstance(event, Finding):
            data.add_finding(event)
    data.follow(stream.events())
    return _page(name, f"{stream.gpu}, {about(stream)}", stream.assumptions, data.to_json())


def _add_commands(data: PageData, lowered: "Lowered") -> dict[CommandRef, int]:
    from pm4.render.lowered_text import arguments, by_command, origin_of, reason

    numbers: dict[CommandRef, int] = {}
    around = {ib.name: ib for submission in lowered.submissions for ib in submission.ibs if not ib.command_buffer}
    not_lowered = set(lowered.not_lowered)
    for ib in (*lowered.ibs, *lowered.rings, *around.values()):
        for ref, command, packets in by_command(lowered, ib):
            if ref not in numbers:
                numbers[ref] = len(data.commands)
                given = "not lowered" if ref in not_lowered else arguments(command, lowered.trace) if command else ""
                data.commands.append({"name": ref.cmd, "place": str(ref).rpartition(" ")[0], "text": given})
                if ib.command_buffer:
                    size = counted(sum(len(packet.data) // 4 for packet in packets), "dword")
                    effect = (
                        f"writes {size} into the IB {ib.name}."
                        if packets
                        else "writes nothing yet: the driver only takes note of it."
                    )
                    data.step(
                        "record",
                        f"{ref.cmd} {'is not lowered.' if ref in not_lowered else effect}",
                        command=numbers[ref],
                    )
            for packet in packets:
                origin = origin_of(packet)
                causes = [numbers[each] for each in origin.causes if each in numbers]
                data.add_packet(packet).update(why=reason(origin), command=numbers[ref], causes=causes)
    return numbers


def explanation_page(name: str, explanation: "Explanation") -> bytes:
    from pm4.lowering.lowered import ESTIMATES
    from pm4.render.explanation import arithmetic

    lowered = explanation.lowered
    stream = Stream(lowered.to_dump(with_rings=True))
    data = PageData(stream)
    numbers = _add_commands(data, lowered)
    rings = {i for i, buffer in enumerate(stream.dump.buffers) if buffer.ring}
    first_in_ring = {each["command"]: each for each in reversed(data.packets) if each["buffer"] in rings}
    for command, ibs in lowered.submissions:
        text = (
            f"{command.cmd} translates nothing. It hands the kernel {', '.join(ib.name for ib in ibs)},"
            " and the kernel writes the ring and moves wptr."
        )
        first_in_ring[numbers[command]]["submit"] = {"phase": "submit", "text": text, "command": numbers[command]}
    data.follow(stream.events(pending=True, as_run=True))
    dispatches = {numbers[each.command]: each for each in explanation.dispatches if each.command in numbers}
    for launch in data.launches:
        if dispatch := dispatches.get(data.packets[launch["packet"]]["command"]):
            launch["arithmetic"] = arithmetic(dispatch)
            launch["arguments"] = [
                path._asdict() | {"commands": [numbers[each] for each in path.commands if each in numbers]}
                for path in dispatch.arguments
            ]
    for finding in lowered.findings:
        data.add_finding(finding)
    return _page(name, f"{lowered.gpu}, modelled on RADV 25.0.7", [*lowered.assumptions, ESTIMATES], data.to_json())


def hang_page(name: str, stream: Stream, found: "Diagnosis") -> bytes:
    return dump_page(name, stream, list(stream.events()))
