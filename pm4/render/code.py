"""`explain --code` as text and as JSON."""

from collections.abc import Iterator, Sequence

from pm4.analysis.explain.arguments import ArgumentPath
from pm4.analysis.explain.code import KernelCode, Link
from pm4.render.style import Paint
from pm4.support.text import printable

_MOST_LINES = 6


def instruction_texts(code: KernelCode) -> list[str]:
    return [
        f"{offset:4x}  {text or ' '.join(f'{word:08x}' for word in words)}" for offset, words, text in code.instructions
    ]


def _listing(
    paint: Paint, title: str, lines: Sequence[str], names: dict[int, list[str]], is_numbered: bool
) -> Iterator[str]:
    if lines:
        yield f"\n{paint('bold', title)}\n"
    for i, line in enumerate(lines):
        tag = f"  {paint('good', '<- ' + ', '.join(names[i]))}" if i in names else ""
        yield f"  {f'{i + 1:4}  ' if is_numbered else ''}{printable(line.expandtabs(4))}{tag}\n"


def _names(code: KernelCode, *parts: str) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for link in code.links:
        for line in {line for part in parts for line in getattr(link, part)}:
            names.setdefault(line, []).append(link.name)
    return names


def _chain(paint: Paint, code: KernelCode, link: Link, path: ArgumentPath | None) -> Iterator[str]:
    machine = instruction_texts(code)
    steps = {
        "source": [f"{i + 1:4}  {code.source[i].strip()}" for i in link.source],
        "SPIR-V": [code.spirv[i] for i in link.spirv],
        "call": [path.vulkan] if path else [],
        "descriptor": [link.descriptor] if link.descriptor else [],
        "register": [path.hardware] if path else link.registers,
        "loaded by": [machine[i] for i in link.loads],
        "used by" if path else "machine code": [machine[i] for i in link.uses],
    }
    yield f"\n{paint('good', link.name)}\n"
    for step, lines in steps.items():
        shown = list(lines[:_MOST_LINES])
        if len(lines) > _MOST_LINES:
            shown.append(f"and {len(lines) - _MOST_LINES:,} more")
        yield from (f"  {'' if i else step:12}  {printable(line)}\n" for i, line in enumerate(shown))
    if link.note:
        yield f"  {link.note}\n"


def code_text(paint: Paint, code: KernelCode, paths: Sequence[ArgumentPath]) -> Iterator[str]:
    """Each linked thing on its way down, and then the whole listings."""
    yield from (paint("warning", f"{code.pipeline}: {note}") + "\n" for note in code.notes)
    by_name = {path.name: path for path in paths}
    for link in code.links:
        yield from _chain(paint, code, link, by_name.get(link.name))
    yield from _listing(paint, f"The source of {code.pipeline}", code.source, {}, True)
    yield from _listing(paint, f"The SPIR-V of {code.pipeline}", code.spirv, _names(code, "spirv"), False)
    machine = instruction_texts(code)
    yield from _listing(paint, f"The machine code of {code.pipeline}", machine, _names(code, "loads", "uses"), False)


def code_json(code: KernelCode) -> dict[str, object]:
    return {
        "pipeline": code.pipeline,
        "source": code.source,
        "spirv": code.spirv,
        "machine_code": instruction_texts(code),
        "links": [link._asdict() for link in code.links],
        "notes": code.notes,
    }
