"""SDMA as an engine."""

from collections.abc import Iterable

from pm4.hardware.generations import GFX6, Queue
from pm4.hardware.gpus import Target
from pm4.packets.catalog import Catalog
from pm4.packets.language.masked import MaskedPacket
from pm4.packets.masked_engine import MaskedEngine
from pm4.packets.sdma import control, gfx6, linear, page_tables, surfaces
from pm4.support import dwords

_IB_ALIGNMENT = 8  # In dwords.


class _Sdma(MaskedEngine):
    """The DMA engine."""

    name = "SDMA"
    package = "sdma"
    queues = (Queue.SDMA,)
    calls = frozenset({"INDIRECT"})
    catalog = Catalog(
        (linear, surfaces, control, page_tables, gfx6),
        prefixes=("SDMA_PKT_", "SDMA_OP_"),
        # What Linux, Mesa and ROCr call some of them.
        other_names={
            "WRITE_LINEAR": "WRITE_UNTILED",
            "GEN_PTEPDE": "WRITE_INCR",
            "CONST_FILL": "CONSTANT_FILL",
            "COPY_LINEAR_RECT": "COPY_LINEAR_SUBWIN",
            "COPY_T2T_SUBWIN": "COPY_T2T",
        },
    )

    def candidates(self, target: Target) -> Iterable[MaskedPacket]:
        """gfx6's headers are another language, and no sign of a wrong generation."""
        is_old = target.generation == GFX6
        return (candidate for candidate in super().candidates(target) if (candidate.on.last == GFX6) == is_old)

    def padding(self, length: int, target: Target) -> bytes:
        return dwords.pack([self.catalog.named("NOP", target).opcode] * (-length % _IB_ALIGNMENT))


SDMA = _Sdma()


SDMA_FILLERS = (control.NOP.opcode, gfx6.NOP.opcode)
