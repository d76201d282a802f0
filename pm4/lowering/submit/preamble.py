"""The small buffers that RADV submits before and after a program's own."""

from collections.abc import Callable, Collection
from functools import partial
from itertools import groupby

from pm4.hardware import flush_bits
from pm4.hardware.chips import Chip
from pm4.hardware.generations import GFX6, GFX7, GFX9, GFX10, GFX10_3, GFX11, GFX11_5, GFX12, Queue
from pm4.hardware.gpus import Gpu, Target
from pm4.hardware.registers import SH, registers_of, space_of
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.cs.cache_flush import CacheFlusher
from pm4.lowering.cs.emitter import Emitter
from pm4.lowering.cs.unknowns import Estimate
from pm4.lowering.pipeline.graphics_pipeline import Ring
from pm4.lowering.submit.graphics_preamble import set_draw_state, set_rings, set_task_rings
from pm4.packets.language.parts import ANYWHERE, Where, only, since, until
from pm4.packets.type3.set_registers import SET_SH_REG_PAIRS, SET_UCONFIG_REG_PAIRS
from pm4.packets.type3.sync import EVENT_WRITE
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Driver
from pm4.support.dwords import DWORD_MASK, ceil_div
from pm4.support.findings import CommandRef

_ALL_CACHES = (
    flush_bits.INVALIDATE_INSTRUCTIONS
    | flush_bits.INVALIDATE_SCALAR
    | flush_bits.INVALIDATE_VECTOR
    | flush_bits.INVALIDATE_L2
)
_SCRATCH_WAVES_PER_UNIT = 32
HANDSHAKE_ROLES = ("preamble", "preamble", "postamble", "postamble")
_SCRATCH = "the size of scratch memory"


_ALL_UNITS, _UNUSED = "let waves run on all compute units", "switch off what the driver does not use"
_BORDERS, _DELAY = "there are no custom border colours", "set how long a cache flush waits to start"
_INTERLEAVE = "send 64 work-items to a shader engine before the next"
_Row = tuple[Where, str, int | Callable[[Chip], int], str]


def _unit_masks(where: Where, name: str, *engines: int) -> list[_Row]:
    def mask(engine: int, chip: Chip) -> int:
        return DWORD_MASK if engine < chip.shader_engines + chip.fused_off_engines else 0

    return [(where, f"COMPUTE_{name}_SE{engine}", partial(mask, engine), _ALL_UNITS) for engine in engines]


def _code_high_bits(where: Where) -> _Row:
    why = "set the upper bits that all shaders' addresses share"
    return where, "COMPUTE_PGM_HI", lambda chip: chip.address32_base >> 40 & 0xFF, why


# The registers that no command buffer sets, in the order of ac_init_compute_preamble_state.
_COMPUTE_STATE: list[_Row] = [
    _code_high_bits(until(GFX9)),
    *_unit_masks(until(GFX9), "STATIC_THREAD_MGMT", 0, 1),
    *_unit_masks(only(GFX7, GFX9), "STATIC_THREAD_MGMT", 2, 3),
    (only(GFX9), "CP_COHER_START_DELAY", 0, _DELAY),
    (only(GFX10, GFX10_3), "CP_COHER_START_DELAY", 32, _DELAY),
    (ANYWHERE, "TA_CS_BC_BASE_ADDR", 0, _BORDERS),
    (since(GFX7), "TA_CS_BC_BASE_ADDR_HI", 0, _BORDERS),
    (since(GFX12), "COMPUTE_PERFCOUNT_ENABLE", 0, _UNUSED),
    _code_high_bits(since(GFX10)),
    *((since(GFX12), f"COMPUTE_DISPATCH_PKT_ADDR_{half}", 0, _UNUSED) for half in ("LO", "HI")),
    *_unit_masks(since(GFX10), "DESTINATION_EN", 0, 1, 2, 3),
    *_unit_masks(since(GFX12), "STATIC_THREAD_MGMT", 8),
    *((since(GFX10), f"COMPUTE_USER_ACCUM_{i}", 0, _UNUSED) for i in range(4)),
    *_unit_masks(since(GFX11), "STATIC_THREAD_MGMT", 4, 5, 6, 7),
    (only(GFX11, GFX11_5), "COMPUTE_DISPATCH_INTERLEAVE", 64, _INTERLEAVE),
    (since(GFX10), "COMPUTE_DISPATCH_TUNNEL", 0, _UNUSED),
    *((ANYWHERE, f"COMPUTE_START_{axis}", 0, "grids start at work-group 0") for axis in "XYZ"),
    (since(GFX12), "COMPUTE_DISPATCH_INTERLEAVE", 64, _INTERLEAVE),
]


def _set_state(out: Emitter) -> None:
    table = registers_of(out.target.gpu)
    writes = [
        (name, value if isinstance(value, int) else value(out.chip), why)
        for where, name, value, why in _COMPUTE_STATE
        if where.holds(out.target)
    ]
    if SET_UCONFIG_REG_PAIRS.on.holds(out.target):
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


def _set_scratch(out: Emitter, addresses: AddressSpace, bytes_per_wave: int) -> None:
    waves = max(_SCRATCH_WAVES_PER_UNIT * out.chip.compute_units, 32)
    address = addresses.alloc_64bit(f"scratch memory of {bytes_per_wave} bytes a wave", waves * bytes_per_wave)
    is_new = out.chip.has_scratch_base_register
    if is_new:
        out.set_registers(
            "COMPUTE_DISPATCH_SCRATCH_BASE_LO",
            [address.bits(8, 32), address.bits(40, 24)],
            "say where scratch memory is",
        )
    high = registers_of(out.target.gpu)["SQ_BUF_RSRC_WORD1"].pack(
        {"base_address_hi": address.stand_in >> 32 & 0xFFFF, "swizzle_enable": 1}
    )
    why = "give shaders the start of a descriptor for scratch memory, where they keep what does not fit in registers"
    out.set_registers("COMPUTE_USER_DATA_0", [address.low, Estimate(high, "the address of scratch memory")], why)
    size = {
        "waves": Estimate(waves // out.chip.shader_engines if is_new else waves, _SCRATCH),
        "wavesize": Estimate(min(ceil_div(bytes_per_wave, 256 if is_new else 1024), 0x1FFF), _SCRATCH),
    }
    out.set_registers("COMPUTE_TMPRING_SIZE", [size], "say how many waves have scratch memory, and how much each")


def preamble(
    name: str,
    target: Target,
    driver: Driver,
    addresses: AddressSpace,
    scratch_bytes: int,
    rings: Collection[Ring],
    submit: CommandRef,
) -> Emitter:
    out = Emitter(name, target, driver, submit)
    if target.queue is Queue.GRAPHICS:
        set_draw_state(out)
    _set_state(out)
    if target.queue is Queue.GRAPHICS:
        set_rings(out, addresses, rings)
    elif Ring.TASK in rings:
        out.emit(
            EVENT_WRITE,
            "let earlier dispatches finish before the rings change",
            event_type="CS_PARTIAL_FLUSH",
            event_index=4,
        )
        set_task_rings(out, addresses)
    if scratch_bytes:
        _set_scratch(out, addresses, scratch_bytes)
    CacheFlusher(out).flush(_ALL_CACHES)
    why = "let pipeline statistics count"
    if target.queue is Queue.COMPUTE:
        out.set_registers("COMPUTE_PIPELINESTAT_ENABLE", [1], why)
    else:
        out.emit(EVENT_WRITE, why, event_type="PIPELINESTAT_START")
    out.finish()
    return out


def postamble(name: str, target: Target, driver: Driver, submit: CommandRef) -> Emitter | None:
    """On the oldest chips the kernel driver flushes L2 without waiting for the shaders, so the driver must."""
    is_thorough, is_graphics = driver.does(Behaviour.FLUSHES_ALL_AFTER_SUBMIT), target.queue is Queue.GRAPHICS
    if target.generation > (GFX7 if is_thorough else GFX6):
        return None
    out = Emitter(name, target, driver, submit)
    flusher, actions = CacheFlusher(out), flush_bits.WAIT_COMPUTE | flush_bits.WRITE_BACK_L2
    if is_graphics and is_thorough:
        flusher.flush(flush_bits.WAIT_VERTEX)
        flusher.flush(flush_bits.WAIT_PIXEL)
        actions |= flush_bits.ALL_OF_COLOUR | flush_bits.ALL_OF_DEPTH
    elif is_graphics:
        actions |= flush_bits.WAIT_PIXEL
    flusher.flush(actions)
    out.finish()
    return out


def gang_handshake(
    gpu: Gpu, driver: Driver, addresses: AddressSpace, submit: CommandRef, name_for: Callable[[str], str]
) -> list[Emitter]:
    """What makes a gang start and end as one: the leader's and the follower's preamble, then their postambles."""
    queues = (Queue.GRAPHICS, Queue.COMPUTE, Queue.COMPUTE, Queue.GRAPHICS)
    names = (f"gang_{role}" for role in HANDSHAKE_ROLES)
    buffers = [
        Emitter(name_for(name), Target(gpu, queue), driver, submit) for name, queue in zip(names, queues, strict=True)
    ]
    leader_first, follower_first, follower_last, leader_last = buffers
    started = addresses.alloc_64bit("the gang's semaphores", 8)
    leader_first.write_dwords(started, [1], "let the task shaders' stream start")
    CacheFlusher(follower_last).at_end_of_pipe(
        "BOTTOM_OF_PIPE_TS", "say when the task shaders are done", started + 4, 1
    )
    for out, address, event in (
        (follower_first, started, "the graphics stream has started"),
        (leader_last, started + 4, "the task shaders are done"),
    ):
        may_yield = out is follower_first and driver.does(Behaviour.PREEMPTS_WAITING_TASKS)
        operation = "WAIT_PREEMPTABLE" if may_yield else "WAIT"
        CacheFlusher(out).wait_for(address, 1, f"wait until {event}", function="GREATER_EQUAL", operation=operation)
        out.write_dwords(address, [0], "reset that for the next submission")
    for out in buffers:
        out.finish()
    return buffers
