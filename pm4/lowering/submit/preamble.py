"""The small buffers that RADV submits before and after a program's own."""

from collections.abc import Iterator
from itertools import groupby

from pm4.hardware import flush_bits
from pm4.hardware.generations import GFX6, GFX7, GFX9, GFX10, GFX11, GFX12, Queue
from pm4.hardware.gpus import Chip, Target
from pm4.hardware.registers import SH, registers_of, space_of
from pm4.lowering.core.addresses import Estimate, Places
from pm4.lowering.core.cache_flush import Flusher
from pm4.packets.type3.set_registers import SET_SH_REG_PAIRS, SET_UCONFIG_REG_PAIRS
from pm4.packets.type3.sync import EVENT_WRITE
from pm4.support.dwords import DWORD_MASK, ceil_div
from pm4.support.findings import CommandRef

_ALL_CACHES = (
    flush_bits.INVALIDATE_INSTRUCTIONS
    | flush_bits.INVALIDATE_SCALAR
    | flush_bits.INVALIDATE_VECTOR
    | flush_bits.INVALIDATE_L2
)
_SCRATCH_WAVES_PER_UNIT = 32
_SCRATCH = "the size of scratch memory"

Write = tuple[str, int, str]


def _compute_state(chip: Chip) -> Iterator[Write]:
    """The registers that no command buffer sets, with the reason for each, in the driver's order."""
    generation = chip.generation

    def engines(*numbers: int) -> Iterator[Write]:
        for number in numbers:
            # The tables renamed the first four in gfx10.
            name = "DESTINATION_EN" if generation >= GFX10 and number < 4 else "STATIC_THREAD_MGMT"
            mask = DWORD_MASK if number < chip.shader_engines + chip.fused_off_engines else 0
            yield f"COMPUTE_{name}_SE{number}", mask, "let waves run on all compute units"

    def cleared(why: str, *names: str) -> Iterator[Write]:
        return ((name, 0, why) for name in names)

    code = ("COMPUTE_PGM_HI", chip.pointer_window >> 40 & 0xFF, "set the upper bits that all shaders' addresses share")
    delay = ("CP_COHER_START_DELAY", 32 if generation >= GFX10 else 0, "set how long a cache flush waits to start")
    interleave = ("COMPUTE_DISPATCH_INTERLEAVE", 64, "send 64 work-items to a shader engine before the next")
    borders = cleared(
        "there are no custom border colours", "TA_CS_BC_BASE_ADDR", *["TA_CS_BC_BASE_ADDR_HI"] * (generation >= GFX7)
    )
    if generation < GFX10:
        yield from (code, *engines(*range(2 if generation == GFX6 else 4)))
        yield from (*[delay] * (generation == GFX9), *borders)
    else:
        unused = "switch off what the driver does not use"
        yield from (*[delay] * (generation < GFX11), *borders)
        if generation >= GFX12:
            yield from (*cleared(unused, "COMPUTE_PERFCOUNT_ENABLE"), code)
            yield from (
                *cleared(unused, "COMPUTE_DISPATCH_PKT_ADDR_LO", "COMPUTE_DISPATCH_PKT_ADDR_HI"),
                *engines(0, 1, 2, 3, 8),
            )
        else:
            yield from (code, *engines(0, 1, 2, 3))
        yield from cleared(unused, *(f"COMPUTE_USER_ACCUM_{i}" for i in range(4)))
        if generation >= GFX11:
            yield from (*engines(4, 5, 6, 7), *[interleave] * (generation < GFX12))
        yield from cleared(unused, "COMPUTE_DISPATCH_TUNNEL")
    yield from cleared("grids start at work-group 0", *(f"COMPUTE_START_{axis}" for axis in "XYZ"))
    if generation >= GFX12:
        yield interleave


def _set_state(out: Flusher) -> None:
    table = registers_of(out.target.gpu)
    writes = list(_compute_state(out.chip))
    if out.generation >= GFX12:
        for space, group in groupby(writes, lambda write: space_of(table[write[0]].offset)):
            schema = SET_SH_REG_PAIRS if space is SH else SET_UCONFIG_REG_PAIRS
            out.emit(
                schema,
                "set the compute state that no command buffer sets",
                registers=tuple(write[:2] for write in group),
            )
        return
    for _, run in groupby(enumerate(writes), lambda pair: table[pair[1][0]].offset - 4 * pair[0]):
        names, values, reasons = zip(*(write for _, write in run), strict=True)
        out.set_registers(names[0], values, "; ".join(dict.fromkeys(reasons)))


def _set_scratch(out: Flusher, places: Places, bytes_per_wave: int) -> None:
    waves = max(_SCRATCH_WAVES_PER_UNIT * out.chip.compute_units, 32)
    address = places.far(f"scratch memory of {bytes_per_wave} bytes a wave", waves * bytes_per_wave)
    is_new = out.generation >= GFX11
    if is_new:
        out.set_registers(
            "COMPUTE_DISPATCH_SCRATCH_BASE_LO",
            [address.bits(8, 32), address.bits(40, 24)],
            "say where scratch memory is",
        )
    high = registers_of(out.target.gpu)["SQ_BUF_RSRC_WORD1"].pack(
        {"base_address_hi": address >> 32 & 0xFFFF, "swizzle_enable": 1}
    )
    why = "give shaders the start of a descriptor for scratch memory, where they keep what does not fit in registers"
    out.set_registers("COMPUTE_USER_DATA_0", [address.low, Estimate(high, "the address of scratch memory")], why)
    size = {
        "waves": Estimate(waves // out.chip.shader_engines if is_new else waves, _SCRATCH),
        "wavesize": Estimate(min(ceil_div(bytes_per_wave, 256 if is_new else 1024), 0x1FFF), _SCRATCH),
    }
    out.set_registers("COMPUTE_TMPRING_SIZE", [size], "say how many waves have scratch memory, and how much each")


def preamble(name: str, target: Target, places: Places, scratch_bytes: int, submit: CommandRef) -> Flusher:
    """A graphics queue's real preamble also sets the state for drawing, which is not modelled."""
    out = Flusher(name, target, submit)
    _set_state(out)
    if scratch_bytes:
        _set_scratch(out, places, scratch_bytes)
    out.flush(_ALL_CACHES)
    why = "let pipeline statistics count"
    if target.queue is Queue.COMPUTE:
        out.set_registers("0xb828", [1], why)  # COMPUTE_PIPELINESTAT_ENABLE, which gfx6's table does not name.
    else:
        out.emit(EVENT_WRITE, why, event_type="PIPELINESTAT_START")
    out.finish()
    return out


def postamble(name: str, target: Target, submit: CommandRef) -> Flusher | None:
    """On gfx6 the kernel flushes L2 without waiting for the shaders, so the driver must."""
    if target.generation != GFX6:
        return None
    out = Flusher(name, target, submit)
    out.flush(
        flush_bits.WAIT_COMPUTE
        | flush_bits.WRITE_BACK_L2
        | (flush_bits.WAIT_PIXEL if target.queue is Queue.GRAPHICS else 0)
    )
    out.finish()
    return out
