"""Putting the writes of several packets into one packet of register pairs, as the firmware of gfx11 and gfx12 takes."""

from collections.abc import Sequence

from msgspec.structs import replace

from pm4.hardware.generations import GFX12
from pm4.hardware.gpus import Target
from pm4.packets.codec import codec_for, encode
from pm4.packets.layout import Layout
from pm4.packets.packet import Origin, Unresolved
from pm4.packets.type3.set_registers import SET_CONTEXT_REG_PAIRS, SET_CONTEXT_REG_PAIRS_PACKED, SET_SH_REG_PAIRS
from pm4.support import dwords
from pm4.support.memo import Memo

Held = tuple[bytes, Layout, Origin]  # A packet that has been made, and waits for its place in the stream.


def _unresolved(packets: Sequence[Held]) -> list[Unresolved]:
    """What the packets leave open. A register may be written twice, so each part says which write it is of."""
    found, written = list[Unresolved](), list[str]()
    for _, layout, origin in packets:
        found += [replace(part, nth=written.count(part.register or "")) for part in origin.unresolved]
        written += [register.name for _, register in layout.registers]
    return found


class Pairer:
    """Merges packets that set context registers, or else packets that set shader registers."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._forms = Memo(self._form)

    def _form(self, key: tuple[bool, tuple[int, ...]]) -> tuple[list[int], Layout]:
        """The dwords of a packet that sets the registers at these offsets to 0."""
        is_shader, offsets = key
        packed_or_not = SET_CONTEXT_REG_PAIRS if self._target.generation >= GFX12 else SET_CONTEXT_REG_PAIRS_PACKED
        fields = {"registers": [(offset, 0) for offset in offsets], "reset_filter_cam": not self._target.is_mec}
        data = encode(SET_SH_REG_PAIRS if is_shader else packed_or_not, self._target, fields)
        return list(dwords.unpack(data)), codec_for(self._target).packet(data).layout

    def merged(self, packets: Sequence[Held]) -> Held:
        registers = [register for _, layout, _ in packets for _, register in layout.registers]
        values = list(dwords.unpack(b"".join([data[8:] for data, _, _ in packets])))
        unresolved = _unresolved(packets)
        if self._target.generation < GFX12 and len(registers) % 2:  # A packed packet takes registers two by two.
            if len(registers) == 1:
                return packets[0]
            unresolved += [replace(part, nth=1) for part in unresolved if part.register == registers[0].name]
            registers.append(registers[0])
            values.append(values[0])
        offsets = [register.offset for register in registers]
        form, layout = self._forms[packets[0][1].name == "SET_SH_REG", tuple(offsets)]
        words = form.copy()
        for (index, _), value in zip(layout.registers, values, strict=True):
            words[index] = value
        origins = [origin for _, _, origin in packets]
        return (
            dwords.pack(words),
            layout,
            Origin(
                origins[0].command,
                "; ".join(dict.fromkeys([origin.why for origin in origins])),
                tuple(dict.fromkeys([cause for origin in origins for cause in origin.causes])),
                tuple(unresolved),
            ),
        )
