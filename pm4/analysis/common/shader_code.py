"""The shaders whose code a dump holds, as instructions, with the waves that stand on them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pm4.execution.dispatch_state import dispatch_state
from pm4.execution.pointers import PointerFollower, code_at
from pm4.execution.registers import Launch, run_state
from pm4.hardware.gpus import Gpu
from pm4.shader.disassembly import Instruction, disassemble
from pm4.stream.hang_record import CodeRow
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.digest import code_hash


class ShaderCode(NamedTuple):
    """`waves` counts those at each offset. `note` says why there is no more than dwords."""

    name: str
    address: int
    instructions: list[Instruction]
    waves: dict[int, int]
    note: str | None


def of_code(name: str, address: int, code: bytes, gpu: Gpu, wave_size: int | None = None) -> ShaderCode:
    instructions, note = disassemble(code, gpu, wave_size)
    return ShaderCode(name, address, instructions, {}, note)


def _of_listing(address: int, rows: dict[int, CodeRow], gpu: Gpu) -> ShaderCode:
    """umr knew the chip, so its own reading stands where it gave one. `;;` marks an instruction's further dwords."""
    instructions: list[Instruction] = []
    for offset, (word, text) in sorted(rows.items()):
        if text == ";;" and instructions:
            instructions[-1] = instructions[-1]._replace(words=(*instructions[-1].words, word))
        else:
            instructions.append(Instruction(offset, (word,), "" if text in ("...", ";;") else " ".join(text.split())))
    first, note = min(rows), None
    if not any(instruction.text for instruction in instructions) and max(rows) - first == 4 * len(rows) - 4:
        read, note = disassemble(dwords.pack([row.dword for _, row in sorted(rows.items())]), gpu)
        instructions = [instruction._replace(offset=first + instruction.offset) for instruction in read]
    return ShaderCode("shader", address, instructions, {}, note)


def _captured(stream: Stream) -> Iterator[tuple[int, bytes, int | None]]:
    follower, seen = PointerFollower(stream), set[tuple[int, object]]()
    for launch in run_state(stream.events()) if stream.memories else ():
        if isinstance(launch, Launch) and (memory := stream.memories.get(launch.packet.buffer)):
            for address in follower.shader_addresses(launch):
                if (address, memory) not in seen and (code := code_at(memory, address)) and (address, code) not in seen:
                    yield address, code, dispatch_state(launch).wave_size if launch.is_dispatch else None
                    seen.add((address, code))
                seen.add((address, memory))


def shaders_of(stream: Stream, only_with_waves: bool = False) -> Iterator[ShaderCode]:
    record = stream.dump.hang
    counters = Counter(wave.pc for wave in record.waves) if record else Counter()

    def with_waves(shader: ShaderCode) -> ShaderCode:
        return shader._replace(
            waves={
                instruction.offset: count
                for instruction in shader.instructions
                if (count := counters[shader.address + instruction.offset])
            }
        )

    listed = record.code if record else {}
    yield from (with_waves(_of_listing(address, rows, stream.gpu)) for address, rows in listed.items())
    for address, code, wave_size in _captured(stream):
        if address not in listed and (not only_with_waves or any(0 <= pc - address < len(code) for pc in counters)):
            known = stream.dump.shaders.get(address) or stream.dump.shaders_by_code.get(code_hash(code))
            yield with_waves(of_code(known.name if known else "shader", address, code, stream.gpu, wave_size))
