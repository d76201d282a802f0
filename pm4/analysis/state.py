"""`state`: the registers at each dispatch and draw."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pm4.analysis.common.sources import Input, as_stream
from pm4.execution.dispatch_state import DispatchState, dispatch_state
from pm4.execution.operations import kernel_dispatch
from pm4.execution.registers import Launch, Write, run_state
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import Register, registers_of
from pm4.packets.packet import Packet


class RegisterState(NamedTuple):
    """`value` is None if it came from memory or from CLEAR_STATE. The rest names the packet that wrote it."""

    register: Register
    value: int | None
    buffer: str
    offset: int
    packet: str


class State(NamedTuple):
    """The registers at one dispatch or draw."""

    packet: Packet
    dispatch: DispatchState | None
    registers: dict[str, RegisterState]


def state(source: Input, *, gpu: Gpu | str | None = None) -> Iterator[State]:
    """Each dispatch and draw in the order of execution, with every register that the stream has set by then."""
    stream = as_stream(source, gpu)
    table, writes = registers_of(stream.gpu), defaultdict[Queue, dict[int, Write]](dict)
    for event in run_state(stream.events(as_run=True), {"KERNEL_DISPATCH"}, writers=True):
        if isinstance(event, Packet):
            yield State(event, kernel_dispatch(event), {})
        elif isinstance(event, Launch):
            writes[event.queue].update(event.writes())
            registers = (
                RegisterState(table.at(offset), value, *writer)
                for offset, (value, writer) in sorted(writes[event.queue].items())
            )
            summary = dispatch_state(event) if event.is_dispatch else None
            yield State(event.packet, summary, {register.register.name: register for register in registers})
