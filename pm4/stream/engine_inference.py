"""Telling SDMA and AQL from PM4 by content, for buffers that the file does not name."""

from collections.abc import Sequence

from pm4.hardware.generations import GFX6, GFX7, GFX8, GFX9, GFX10_3, GFX12, Queue
from pm4.hardware.gpus import Gpu, Target, find_gpu
from pm4.packets.aql.engine import AQL
from pm4.packets.masked_engine import MaskedEngine
from pm4.packets.sdma.engine import SDMA
from pm4.packets.type3 import header
from pm4.packets.type3.catalog import CATALOG
from pm4.stream.dump import DumpBuffer
from pm4.support import dwords

_SAMPLE_DWORDS = 2048
_MAX_STRAYS = 32
_SDMA_FAMILIES = (GFX10_3, GFX12, GFX9, GFX8, GFX7, GFX6)
_SAY_NOTHING = ("NOP", "VENDOR_SPECIFIC")  # Zeros read as these.


def _sample(buffer: DumpBuffer, step: int) -> Sequence[int]:
    """From the first packet that is not all zeros."""
    zeros = (len(buffer.data) - len(buffer.data.lstrip(b"\0"))) // 4
    start = zeros + -buffer.offset(zeros) % step if buffer.is_ring else zeros - zeros % step
    return dwords.view(buffer.data)[start:]


def fit(engine: MaskedEngine, buffer: DumpBuffer, gpu: Gpu) -> tuple[int, int]:
    """How many of the first dwords lie in faultless packets that do something, and how many in no faultless one."""
    words, target = _sample(buffer, engine.step), Target(gpu, engine.queues[0])
    at = good = strays = 0
    while at < min(len(words), _SAMPLE_DWORDS) and strays <= _MAX_STRAYS:
        length, schema = engine.clean_dwords(words[at:], target), engine.schema_of(words[at], target)
        is_idle = schema is not None and schema.packet_name in _SAY_NOTHING
        if length and is_idle and any(words[at + (engine.step == 1) : at + length]):
            length = 0  # Any small number would pass otherwise.
        good += 0 if is_idle else length
        strays += 0 if length else engine.step
        at += length or engine.step
    return good, strays


def _is_good(good: int, strays: int) -> bool:
    return good >= 4 and strays <= min(good // 4, _MAX_STRAYS)


def _has_aql_work(buffer: DumpBuffer) -> bool:
    """Whether a slot has the header of a dispatch, also a consumed one, of a barrier or of AMD's own packets."""
    headers = _sample(buffer, AQL.step)[: _SAMPLE_DWORDS : AQL.step]
    return any((word & 0xFF <= 2 and word >> 16 in (1, 2, 3)) or word & 0xFF in (3, 4, 5) for word in headers)


def other_engine(buffer: DumpBuffer, gpu: Gpu | None) -> Queue | None:
    """SDMA or AQL, if the buffer reads as that. It takes no time for one that starts as PM4."""
    words = _sample(buffer, 1)
    if not words or words[0] in (header.NOP_FILLER, header.TYPE2_FILLER):
        return None
    if header.TYPE.number(words[0]) == 3 and header.OPCODE.number(words[0]) in CATALOG.by_opcode:
        return None
    gpus = [gpu] if gpu else [find_gpu(str(family)) for family in _SDMA_FAMILIES]
    fits = [fit(SDMA, buffer, gpu) for gpu in gpus]
    is_faultless_sdma = any(good and not strays for good, strays in fits)
    if not is_faultless_sdma and _has_aql_work(buffer) and _is_good(*fit(AQL, buffer, gpus[0])):
        return Queue.AQL
    return Queue.SDMA if any(_is_good(*fit) for fit in fits) else None
