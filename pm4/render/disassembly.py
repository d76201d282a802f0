"""Instructions as text and as JSON."""

from collections.abc import Iterable, Iterator

from pm4.analysis.common.shader_code import ShaderCode
from pm4.render.style import Paint
from pm4.shader.disassembly import Instruction
from pm4.support.text import counted, printable


def instruction_lines(paint: Paint, shader: ShaderCode, instructions: Iterable[Instruction]) -> Iterator[str]:
    for offset, words, text in instructions:
        count = shader.waves.get(offset)
        encoding = " ".join(f"{word:08x}" for word in words)
        line = f"  {'->' if count else '  '} {offset:6x}  {encoding:26}  {printable(text)}".rstrip()
        yield (paint("warning", f"{line}  <- {counted(count, 'wave')}") if count else line) + "\n"


def shader_text(paint: Paint, shader: ShaderCode) -> Iterator[str]:
    yield f"\n{paint('bold', f'{printable(shader.name)} at {shader.address:#x}')}\n"
    yield from instruction_lines(paint, shader, shader.instructions)


def shader_json(shader: ShaderCode) -> dict[str, object]:
    instructions = [
        {"offset": offset, "dwords": words, "text": text or None, "waves": shader.waves.get(offset, 0)}
        for offset, words, text in shader.instructions
    ]
    return {"name": shader.name, "address": hex(shader.address), "note": shader.note, "instructions": instructions}
