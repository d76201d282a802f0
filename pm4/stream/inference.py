"""Telling the generation and the queue from the packets, for dumps that name neither."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from pm4.hardware.generations import (
    GFX6,
    GFX7,
    GFX8,
    GFX9,
    GFX10,
    GFX10_3,
    GFX11,
    GFX11_5,
    GFX12,
    Generation,
    Queue,
)
from pm4.hardware.gpus import Gpu, Target, find_gpu
from pm4.packets.codec import codec_for
from pm4.packets.packet import Packet
from pm4.packets.sdma.engine import SDMA
from pm4.packets.type3 import header
from pm4.packets.type3.catalog import CATALOG
from pm4.packets.type3.set_registers import SET_CONTEXT_REG, SET_SH_REG, SET_UCONFIG_REG
from pm4.stream.dump import DumpBuffer
from pm4.stream.engine_inference import fit
from pm4.support import dwords

_LIKELIEST_FIRST = (GFX10_3, GFX10, GFX11, GFX11_5, GFX12, GFX9, GFX8, GFX7, GFX6)
_SAMPLE_DWORDS = 4000
_SAMPLE_PACKETS = 160
_SAMPLE_BUFFERS = 4
_REGISTER_SETTERS = {schema.opcode for schema in (SET_CONTEXT_REG, SET_SH_REG, SET_UCONFIG_REG)}


def _sample(buffers: Iterable[DumpBuffer]) -> list[bytes]:
    """A few of each kind of packet. No generation is known yet, so the headers' counts are trusted."""
    sample: dict[tuple[int, ...], bytes] = {}
    kinds: Counter[int] = Counter()
    for buffer in buffers:
        words, at = dwords.unpack(buffer.data[: 4 * _SAMPLE_DWORDS]), 0
        while at < len(words) and len(sample) < _SAMPLE_PACKETS:
            first = words[at]
            opcode, end = header.OPCODE.number(first), at + header.claimed_dwords(first)
            is_known = header.TYPE.number(first) == 3 and opcode in CATALOG.by_opcode
            if end > len(words) or not (is_known or first == header.TYPE2_FILLER):
                at += 1
                continue
            is_setter = opcode in _REGISTER_SETTERS
            key = words[at : min(at + 2, end)] + (() if is_setter else (words[end - 1],))
            if key not in sample and kinds[opcode] < (60 if is_setter else 4):
                kinds[opcode] += 1
                sample[key] = buffer.data[4 * at : 4 * end]
            at = end
    return list(sample.values())


def _misfit(packet: Packet) -> int:
    """How badly a packet reads for the target that it was read for."""
    layout = packet.layout
    misfit = 10 * len(layout.problems) + (3 if int.from_bytes(packet.data, "little") & layout.must_be_zero else 0)
    for write in packet.registers:
        misfit += (2 if not write.register.is_known else 0) + bool(write.register.unnamed_bits(write.value))
    return misfit


def _broken_habits(packets: list[Packet], generation: Generation) -> Iterator[bool]:
    """What the drivers always do on some generations, though the packets would allow otherwise."""
    names = {packet.name for packet in packets}
    written = {write.name: write for packet in packets for write in packet.registers}
    yield "TYPE2" in names and generation != GFX6
    yield "FRAME_CONTROL" in names and "SWITCH_BUFFER" not in names and generation <= GFX10_3
    if program := written.get("COMPUTE_PGM_RSRC1"):
        modes = program.fields
        yield generation >= GFX10 and not modes["wgp_mode"] and not modes["mem_ordered"]
        yield bool(modes.get("wg_rr_en")) or (GFX10 <= generation < GFX12 and not modes["dx10_clamp"])
    for packet in packets:
        fields = packet.fields
        if fields.get("gl2_wb"):
            yield bool(fields.get("glm_wb")) == (generation == GFX12)
        yield bool(fields.get("gl2_discard"))
        yield "tcp_watch_cntl0" in fields and generation != GFX9
        if packet.name == "DMA_DATA" and fields.get("src_address", 0) == fields.get("dst_address") != 0:
            yield (fields["dst_sel"] == "NOWHERE") != (generation >= GFX9)


def infer_generations(buffers: Mapping[DumpBuffer, Queue | None]) -> list[Generation]:
    """The generations that fit best, likeliest first. Each buffer comes with its queue, if that is known."""
    of_pm4 = [buffer for buffer, queue in buffers.items() if queue not in (Queue.SDMA, Queue.AQL)]
    of_sdma = [buffer for buffer, queue in buffers.items() if queue is Queue.SDMA][:_SAMPLE_BUFFERS]
    sample, queue = _sample(of_pm4), buffers[of_pm4[0]] if of_pm4 else None
    scores = {}
    for generation in _LIKELIEST_FIRST:
        gpu = find_gpu(str(generation))
        codec = codec_for(Target(gpu, queue or Queue.GRAPHICS), any_queue=True)
        packets = [codec.packet(data) for data in sample]
        scores[generation] = sum(map(_misfit, packets)) + sum(_broken_habits(packets, generation))
        scores[generation] += sum(fit(SDMA, buffer, gpu)[1] for buffer in of_sdma)
    return [generation for generation, score in scores.items() if score == min(scores.values())]


def infer_queue(buffer: DumpBuffer, gpu: Gpu) -> Queue:
    graphics, compute = (codec_for(Target(gpu, queue)) for queue in (Queue.GRAPHICS, Queue.COMPUTE))
    is_compute = False
    for data in _sample([buffer]):
        packet = graphics.packet(data)
        lead = _misfit(packet) - _misfit(compute.packet(data))
        if lead < 0:
            return Queue.GRAPHICS
        is_valid_call = packet.name == "INDIRECT_BUFFER" and packet.number("valid") > packet.number("chain")
        is_compute |= lead > 0 or is_valid_call or packet.name.startswith("DISPATCH")
    return Queue.COMPUTE if is_compute else Queue.GRAPHICS
