"""Lowered packets as text, each under the Vulkan command that caused it."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import cache
from itertools import groupby

import msgspec

from pm4.lowering.cs.addresses import DriverMemory, MemoryRow
from pm4.lowering.cs.unknowns import stand_in
from pm4.lowering.lowered import Lowered
from pm4.lowering.submit.ibs import Ib
from pm4.packets.layout import Layout
from pm4.packets.packet import Origin, Packet
from pm4.render.packet_text import MARGIN, PacketText, one_line
from pm4.render.records import command_json
from pm4.render.stream_text import FILLERS, padding_line
from pm4.render.style import Paint
from pm4.support.findings import CommandRef
from pm4.support.memo import Memo
from pm4.support.text import counted, printable
from pm4.trace.command import Command, NotLowered
from pm4.trace.model import Trace
from pm4.trace.scalars import encode_scalar

_LONGEST_ARGUMENTS = 90
_NAME = re.compile(r"(?<=[=\[ ])[a-zA-Z][\w#@]*+(?!=)")
_encode = msgspec.json.Encoder(enc_hook=encode_scalar).encode


def origin_of(packet: Packet) -> Origin:
    assert packet.origin is not None
    return packet.origin


def arguments(command: Command, trace: Trace, longest: int = _LONGEST_ARGUMENTS) -> str:
    """A command's parameters as its JSON gives them, without the punctuation."""
    text = _encode(command).decode()[1:-1].partition(",")[2].replace('"', "").replace(":", "=").replace(",", " ")
    text = text if len(text) <= longest else f"{text[:longest]}..."
    return _NAME.sub(lambda name: trace.title(name[0]), text) if trace.recorded or trace.labels else text


def by_command(lowered: Lowered, ib: Ib) -> Iterator[tuple[CommandRef, Command | None, list[Packet]]]:
    """Every command of a buffer with its packets, those that make none too."""
    recorded = lowered.trace.command_buffers[ib.command_buffer].commands if ib.command_buffer else []
    first, last = (origin_of(ib.packets[i]).command.position for i in (0, -1))
    following, has_begun = (first or 0) if ib.is_chained else 0, False
    for ref, packets in groupby(ib.packets, lambda packet: origin_of(packet).command):
        is_own = ref.command_buffer == ib.command_buffer
        end = ref.position if ref.position is not None else (len(recorded) if "End" in ref.cmd or has_begun else 0)
        for position in range(following, end if is_own else 0):
            yield CommandRef(ref.command_buffer, position, recorded[position].cmd), recorded[position], []
        if is_own:
            following = max(following, end + (ref.position is not None))
        has_begun = True
        yield (
            ref,
            None
            if ref.position is None or not ib.command_buffer
            else lowered.trace.command_buffers[ref.command_buffer].commands[ref.position],
            list(packets),
        )
    goes_on = last is not None and ib.packets[-1].number("chain")
    for position in range(following, 0 if goes_on else len(recorded)):
        yield CommandRef(ib.command_buffer or "", position, recorded[position].cmd), recorded[position], []


def ib_title(ib: Ib, trace: Trace) -> str:
    what = {"commands": "command buffer", "secondary": "secondary command buffer", "ring": "kernel's ring"}.get(
        ib.role, ib.role
    )
    return f"{trace.title(ib.name)}: {what}, {ib.queue} queue, {counted(ib.size, 'dword')}" + (
        f" at {ib.address:#x}" if ib.address else ""
    )


def reason(origin: Origin) -> str:
    guesses = dict.fromkeys(part.field or part.register or part.about for part in origin.unresolved if not part.symbol)
    return origin.why + (f" (estimated: {', '.join(guesses)})" if guesses else "")


def lowered_text(
    paint: Paint,
    lowered: Lowered,
    ibs: Iterable[Ib],
    all_fields: bool = False,
    is_brief: bool = False,
    only: Container[CommandRef] | None = None,
) -> Iterator[str]:
    """`is_brief` gives each packet one line, without its dwords."""
    text_of = PacketText(paint, all_fields).of
    lead = MARGIN if is_brief else MARGIN + " " * 10
    comments = cache(lambda why: f"{lead}{paint('dim', f'# {why}')}\n")
    briefly: Memo[tuple[Layout, bytes], str] = Memo(lambda key: one_line(Packet(key[1], key[0])))
    not_lowered = set(lowered.not_lowered)
    for ib in ibs:
        commands = (group for group in by_command(lowered, ib) if only is None or group[0] in only)
        for shown, (ref, command, packets) in enumerate(commands):
            if not shown:
                yield f"\n{paint('bold', printable(ib_title(ib, lowered.trace)))}\n"
            number = "" if ref.position is None else f"[{ref.position}] "
            given = (
                f" {printable(arguments(command, lowered.trace))}"
                if command and not isinstance(command, NotLowered)
                else ""
            )
            if ref in not_lowered:
                note = paint("error", " (not lowered)")
            else:
                note = "" if packets else paint("dim", " (no packets)")
            lines, why = [f"{paint('good', number + ref.cmd)}{given.rstrip()}{note}\n"], None
            for i, packet in enumerate(packets):
                if packet.data in FILLERS:
                    if not i or packets[i - 1].data != packet.data:
                        count = next(
                            (n for n, later in enumerate(packets[i:]) if later.data != packet.data), len(packets) - i
                        )
                        lines.append(
                            f"{packet.offset:6}  {packet.name} x {count} (padding)\n"
                            if is_brief
                            else padding_line(paint, packet, count)
                        )
                    continue
                if why != (why := reason(origin_of(packet))):
                    lines.append(comments(why))
                lines.append(
                    f"{packet.offset:6}  {briefly[packet.layout, packet.data]}\n" if is_brief else text_of(packet)
                )
            yield "".join(lines)


def _block_text(paint: Paint, block: DriverMemory) -> Iterator[str]:
    yield f"\n{paint('bold', f'{block.name} at {block.address.stand_in:#x}')}\n"
    for row in _rows(block):
        yield f"{row.offset:+6}  {' '.join(f'{stand_in(word):08x}' for word in row.words)}  {printable(row.meaning)}\n"


def memory_text(paint: Paint, lowered: Lowered) -> Iterator[str]:
    shown_with_aql = {block.name for _, _, block in lowered.rocm_launches if block}
    for block in lowered.blocks():
        if block.name not in shown_with_aql:
            yield from _block_text(paint, block)


def rocm_text(paint: Paint, lowered: Lowered) -> Iterator[str]:
    """The fences' scopes and the signal are the runtime's choice; these are what a first launch usually has."""
    for command, packet, block in lowered.rocm_launches:
        title = f"ROCm would do {command} with one AQL packet, and the firmware would set the registers"
        yield f"\n{paint('bold', printable(title))}\n"
        yield PacketText(paint).of(packet)
        yield from _block_text(paint, block) if block else ()


def rocm_json(lowered: Lowered) -> Iterator[dict[str, object]]:
    for command, packet, block in lowered.rocm_launches:
        addresses = {name: hex(address) for name, address in packet.addresses().items()}
        rows = [
            {"offset": row.offset, "dwords": list(map(stand_in, row.words)), "meaning": row.meaning}
            for row in (_rows(block) if block else ())
        ]
        yield {
            "command": command_json(command),
            "name": packet.name,
            "dwords": packet.dwords,
            "fields": packet.fields | addresses,
            "arguments": rows,
        }


def _rows(block: DriverMemory) -> Iterator[MemoryRow]:
    return (MemoryRow(row.offset, row.words, row.meaning) for row in block.rows())
