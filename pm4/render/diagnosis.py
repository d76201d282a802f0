"""`pm4 hang` as text and as JSON."""

import re
import textwrap
from collections.abc import Iterator

from pm4.analysis.hang.diagnosis import Diagnosis, IncidentSummary
from pm4.render.disassembly import instruction_lines, shader_json
from pm4.render.packet_text import one_line
from pm4.render.records import address_json, finding_json, packet_json
from pm4.render.state import dispatch_json
from pm4.render.style import Paint, Part, finding_line
from pm4.support.text import counted, printable

_WIDTH = 110
_FINDINGS, _SHADERS, _INCIDENTS = 4, 2, 20


def gpu_title(found: Diagnosis) -> str | None:
    return found.gpu_words or (str(found.gpu) if found.gpu else None)


def _incident_words(incident: IncidentSummary) -> str:
    return ", ".join(filter(None, [incident.when, incident.device, incident.process, incident.what]))


def _incident_lines(paint: Paint, incidents: list[IncidentSummary]) -> Iterator[str]:
    yield f"\n{paint('bold', 'Incidents')} (--incident N explains another)\n"
    explained = next((incident.number for incident in incidents if incident.is_explained), len(incidents))
    first = max(min(explained - _INCIDENTS // 2, len(incidents) - _INCIDENTS), 0)
    for incident in incidents[first : first + _INCIDENTS]:
        start = f"  {'->' if incident.is_explained else '  '} {incident.number:<2} "
        yield (
            textwrap.fill(printable(_incident_words(incident)), _WIDTH, initial_indent=start, subsequent_indent=" " * 8)
            + "\n"
        )
    if len(incidents) > _INCIDENTS:
        yield f"     of {len(incidents):,} in all, which --json has\n"


def diagnosis_parts(found: Diagnosis) -> Iterator[Part]:
    if len(found.incidents) > 1:
        rows = [
            (f"{incident.number}{', explained here' if incident.is_explained else ''}", _incident_words(incident))
            for incident in found.incidents
        ]
        yield Part("Incidents", ("number", "what"), rows)
    for title, is_inferred in (("The dump shows", False), ("Inferred", True)):
        if rows := [statement[:2] for statement in found.statements if statement.is_inferred == is_inferred]:
            yield Part(title, ("about", "what"), rows)
    if found.advice:
        yield Part("To learn more, collect", notes=found.advice)


def _advice_lines(advice: str) -> str:
    """A command stays on one line, so that it can be pasted."""
    unbroken = re.sub(r"`[^`]+`", lambda command: command[0].replace(" ", "\xa0"), printable(advice))
    lines = textwrap.fill(
        unbroken,
        _WIDTH,
        initial_indent="  - ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\xa0", " ") + "\n"


def hang_text(paint: Paint, found: Diagnosis) -> Iterator[str]:
    title = ", ".join(filter(None, [gpu_title(found), "hang analysis"]))
    yield from (paint("dim", f"# {line}") + "\n" for line in (title, *found.assumptions))
    if len(found.incidents) > 1 or not all(incident.is_explained for incident in found.incidents):
        yield from _incident_lines(paint, found.incidents)
    for title, is_inferred in (("The dump shows", False), ("Inferred", True)):
        if statements := [statement for statement in found.statements if statement.is_inferred == is_inferred]:
            yield f"\n{paint('bold', title)}\n"
        for statement in statements:
            yield (
                textwrap.fill(
                    printable(statement.text),
                    _WIDTH,
                    initial_indent=f"  {statement.topic:13} ",
                    subsequent_indent=" " * 16,
                    break_on_hyphens=False,
                )
                + "\n"
            )
    if found.neighbours:
        yield f"\n{paint('bold', 'Around that packet')}\n"
    for packet in found.neighbours:
        is_it = found.stopped_at is not None and packet.place == found.stopped_at.place
        text = textwrap.shorten(one_line(packet), _WIDTH - 16, placeholder=" ...")
        yield paint("warning" if is_it else "dim", f"  {'->' if is_it else '  '} {packet.place:10} {text}") + "\n"
    for shader in found.shaders[:_SHADERS]:
        yield f"\n{paint('bold', f'Around the waves in the shader at {shader.address:#x}')}\n"
        busiest = max(shader.waves, key=shader.waves.__getitem__)
        at = next(i for i, instruction in enumerate(shader.instructions) if instruction.offset == busiest)
        yield from instruction_lines(paint, shader, shader.instructions[max(at - 3, 0) : at + 3])
        yield (f"  {shader.note}\n" if shader.note else "")
    yield (f"\n{paint('bold', 'To learn more, collect')}\n" if found.advice else "")
    yield from (_advice_lines(advice) for advice in found.advice)
    findings = sorted(
        (finding for finding in found.findings if finding.severity != "note"), key=lambda finding: finding.severity
    )
    yield ("\n" if findings else "")
    yield from (finding_line(paint, finding) for finding in findings[:_FINDINGS])
    if findings[_FINDINGS:]:
        yield f"and {counted(len(findings) - _FINDINGS, 'more finding')}; `pm4 lint` lists them\n"


def hang_json(found: Diagnosis) -> dict[str, object]:
    return {
        "gpu": found.gpu and found.gpu.name,
        "device": found.device,
        "incidents": [incident._asdict() for incident in found.incidents],
        "suspects": found.suspects,
        "shader_names": found.shader_names,
        "firmware": found.firmware,
        "unknown_lines": found.unknown_lines,
        "assumptions": found.assumptions,
        "process": found.process,
        "ring": found.ring,
        "pending": [
            {
                "offset": submission.offset,
                "fence": submission.fence,
                "ibs": [hex(call.number("address")) for call in submission.calls],
            }
            for submission in found.pending
        ],
        "running_ib": address_json(found.running_ib),
        "stopped_at": packet_json(found.stopped_at),
        "neighbours": list(map(packet_json, found.neighbours)),
        "first_unreached_trace_point": found.first_unreached_trace_point,
        "commands": found.commands,
        "last_launch": packet_json(found.last_launch),
        "dispatch": found.dispatch and dispatch_json(found.dispatch),
        "near_fault": list(map(packet_json, found.near_fault)),
        "kernel": found.kernel,
        "fault": found.fault and found.fault._asdict() | {"address": address_json(found.fault.address)},
        "timeouts": [timeout._asdict() for timeout in found.timeouts],
        "busy": found.busy,
        "last_packets": found.last_packets,
        "waves": [
            wave._asdict()
            | {
                "shader": address_json(wave.shader),
                "pc": hex(wave.pc),
                "launches": [packet.place for packet in wave.launches],
            }
            for wave in found.waves
        ],
        "shaders": list(map(shader_json, found.shaders)),
        "advice": found.advice,
        "statements": [
            {"topic": topic, "text": text, "inferred": is_inferred} for topic, text, is_inferred in found.statements
        ],
        "findings": list(map(finding_json, found.findings)),
    }
