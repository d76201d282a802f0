"""The program's draws as lowering makes them, each with the registers that it finds."""

from collections.abc import Callable, Iterator
from functools import cached_property

from pm4.analysis.check.packet_match import UnresolvedField, slots
from pm4.execution.registers import DrawLaunch, Launch, run_state
from pm4.hardware.registers import Register
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.lowering.lowered import Lowered
from pm4.packets.packet import Packet
from pm4.stream.stream import Stream


class ModelDraws:
    def __init__(self, lowered: Lowered) -> None:
        self._lowered = lowered
        self.draws = self._run()

    @cached_property
    def _packets(self) -> dict[tuple[str, int], Packet]:
        return {(each.buffer, each.offset): each for each in self._lowered}

    def _made(self, buffer: str, offset: int) -> Packet:
        """Lowering's own packet, which knows its origin."""
        return self._packets[buffer, offset]

    def _run(self) -> Iterator[DrawLaunch]:
        for each in run_state(Stream(self._lowered.to_dump()).events(as_run=True)):
            if isinstance(each, DrawLaunch):
                each.packet = self._made(each.packet.buffer, each.packet.offset)
                if each.packet.origin and each.packet.origin.program in self._lowered.trace.pipelines:
                    yield each

    def _placed(self, packet: Packet, is_wanted: Callable[[UnresolvedField], bool], value: int) -> GpuAddress:
        open_one = next((each.unresolved for each in slots(packet) if each.unresolved.symbol and is_wanted(each)), None)
        return GpuAddress(value, open_one.symbol, open_one.offset) if open_one else GpuAddress(value, None)

    def address_in(self, model: Launch, register: Register, shift: int = 0) -> GpuAddress | None:
        """What a register points at, if lowering has set it."""
        write = model.registers.get(register.offset)
        if write is None or write[0] is None:
            return None
        return self._placed(
            self._made(*write[1:3]), lambda each: each.unresolved.register in (register.name, None), write[0] << shift
        )

    def address_of(self, model: Launch, field: str) -> GpuAddress:
        return self._placed(model.packet, lambda each: each.field.name == field, model.packet.number(field))
