"""AQL as an engine."""

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.packets.aql import slots
from pm4.packets.catalog import Catalog
from pm4.packets.masked_engine import MaskedEngine


class _Aql(MaskedEngine):
    """The engine of ROCm's user queues."""

    name = "AQL"
    package = "aql"
    queues = (Queue.AQL,)
    calls = frozenset({"PM4_IB"})
    step = slots.SLOT_DWORDS
    catalog = Catalog([slots], prefixes=("HSA_PACKET_TYPE_", "HSA_", "AMD_AQL_FORMAT_"))

    def padding(self, length: int, target: Target) -> bytes:
        return b""


AQL = _Aql()
