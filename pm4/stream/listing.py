"""The listing that `decode --asm` prints: a line for each packet, which assembles to the same bytes."""

from collections.abc import Iterator
from itertools import groupby

from pm4.hardware.fields import Style
from pm4.hardware.gpus import Target
from pm4.packets.layout import RegisterWrite
from pm4.packets.packet import Packet
from pm4.stream.assembler import VERSION, assemble_packet
from pm4.stream.dump import DumpBuffer
from pm4.stream.packet_runs import Run
from pm4.stream.stream import Stream
from pm4.support.errors import Error
from pm4.support.findings import Finding
from pm4.support.memo import Memo
from pm4.support.text import printable

_WIDTH = 100


def listing(stream: Stream) -> Iterator[str | Finding]:
    """The lines of the listing. Each finding is also passed on as it is, after its comment."""
    dump = stream.dump
    yield f".version {VERSION}\n.gpu {stream.gpu.name}\n"
    yield from (f"# {assumption}\n" for assumption in stream.assumptions)
    yield from _commented(dump.findings)
    if dump.byte_swapped:
        yield ".byteswap\n"
    statements: Memo[Packet, tuple[str, Target]] = Memo(_statement)
    target = None
    for buffer in dump.buffers:
        yield _heading(buffer)
        framed = stream.framed(buffer)
        statements.clear()
        for event in framed.read(0, len(framed)):
            if not isinstance(event, Run):
                yield from _commented([event])
                continue
            for packet, same in groupby(event.packets()):
                text, reader = statements[packet]
                if reader != target:
                    target = reader
                    yield f".queue {target.queue}\n"
                count = sum(1 for _ in same)
                yield f"{text} * {count}\n" if count > 1 and "\n" not in text else f"{text}\n" * count
    if dump.odd_bytes:
        yield f".byte {' '.join(f'{byte:#04x}' for byte in dump.odd_bytes)}\n"


def _commented(findings: list[Finding]) -> Iterator[str | Finding]:
    for finding in findings:
        yield f"# {finding.severity}: {printable(finding.message)}\n"
        yield finding


def _heading(buffer: DumpBuffer) -> str:
    name = "".join(letter if letter.isalnum() or letter in "._" else "_" for letter in buffer.name)
    heading = f"\n.buffer {name}\n"
    if (ring := buffer.ring) and ring.rptr is not None and ring.wptr is not None:
        driver_wptr = ring.wptr if ring.driver_wptr is None else ring.driver_wptr
        first = buffer.first if buffer.size == ring.size else 0
        heading += f".ring rptr={ring.rptr} wptr={ring.wptr} driver_wptr={driver_wptr} first={first}\n"
    return heading


def _statement(packet: Packet) -> tuple[str, Target]:
    """By name if that is seen to give the same bytes again, else as raw dwords."""
    target = packet.layout.target
    text = _wrapped(packet.name, _assignments(packet))
    try:
        if assemble_packet(text, target) == packet.data:
            return text, target
    except Error:
        pass
    words = [f"{dword:#010x}" for dword in packet.dwords]
    if len(set(words)) == 1 and len(words) > 1:
        return f"# {packet.name}\n.dword {words[0]} * {len(words)}", target
    rows = (f".dword {' '.join(words[i : i + 8])}" for i in range(0, len(words), 8))
    return "\n".join([f"# {packet.name}", *rows]), target


def _assignments(packet: Packet) -> Iterator[str]:
    layout = packet.layout
    if layout.schema is None:
        return
    styles = {field.name: field.style for cell in layout.cells for field in cell.fields}
    for name, value in layout.fields(packet.data, brief=True).items():
        if isinstance(value, list):
            if value:
                items = [f"{dword:#x}" for dword in value]
                items[0] = f"{name}=[{items[0]}"
                items[-1] += "]"
                yield from items
        elif isinstance(value, str) or (styles.get(name) is Style.NUMBER and value < 1 << 16):
            yield f"{name}={value}"
        else:
            yield f"{name}={value:#x}"
    yield from map(_register_assignment, packet.registers)


def _register_assignment(write: RegisterWrite) -> str:
    register = write.register
    if len(register.fields) < 2 or not write.value or register.unnamed_bits(write.value):
        return f"{register.name}={write.value:#x}"
    fields = (f"{field.name}={field.read(write.value)}" for field in register.fields if write.value & field.mask)
    return f"{register.name}={{{' '.join(fields)}}}"


def _wrapped(name: str, items: Iterator[str]) -> str:
    lines = [name]
    for item in items:
        if len(lines[-1]) + len(item) >= _WIDTH and lines[-1] != name:
            lines.append("   ")
        lines[-1] += f" {item}"
    return "\n".join(lines)
