"""A dump may lack its preambles. Then the registers that only those set are not there to compare."""

from functools import cache

from pm4.analysis.compare.steps import Side
from pm4.execution.registers import Launch
from pm4.hardware.gpus import Gpu
from pm4.hardware.registers import registers_of
from pm4.radv.versions import DRIVERS


@cache
def preamble_registers(gpu: Gpu) -> frozenset[int]:
    """The byte offsets of the registers that a modelled driver's preamble sets."""
    from pm4.lowering.lower import lower  # Two whole dumps are compared without it, and it is slow to load.

    empty: dict[str, object] = {queue: {"queue": queue, "commands": []} for queue in ("graphics", "compute")}
    trace = {"format": "pm4-trace", "version": 1, "commandBuffers": empty}
    submissions = (
        submission for driver in DRIVERS.values() for submission in lower(trace, gpu, driver=driver).submissions
    )
    packets = (packet for submission in submissions for ib in submission.ibs for packet in ib.packets)
    return frozenset(register.offset for packet in packets for _, register in packet.layout.registers)


def has_preamble(side: Side) -> bool:
    """Only a preamble sets the upper bits of the shaders' addresses."""
    table = registers_of(side.gpu)
    first = next((step.work for step in side.steps if isinstance(step.work, Launch)), None)
    return first is None or any("_PGM_HI" in table.at(offset).name for offset in first.written)
