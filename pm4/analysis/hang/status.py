"""What the status registers, the header dumps and the queues' own registers say."""

import re
from collections.abc import Mapping

from pm4.analysis.hang.cp_position import blocks_of
from pm4.analysis.hang.diagnosis import LISTED, Diagnosis
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, Target
from pm4.hardware.registers import registers_of
from pm4.packets.type3.engine import PM4
from pm4.stream.hang_record import CHIP, HangRecord
from pm4.support.text import by, counted, listed

_MAX_NAMES = 10
_UNREADABLE = 0xFFFF_FFFF
_SHOWN_HEADERS = 3


def _set_fields(gpu: Gpu, registers: Mapping[str, int], which: str, fields: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, value in registers.items():
        register = registers_of(gpu).find_any(name) if re.fullmatch(which, name) and value != _UNREADABLE else None
        names = (
            [field.name for field in register.fields if value & field.mask and re.search(fields, field.name)]
            if register
            else []
        )
        found |= {name: names} if names else {}
    return found


def _tell_blocks(gpu: Gpu, registers: Mapping[str, int], result: Diagnosis) -> None:
    if registers.get("GRBM_STATUS") == _UNREADABLE:
        result.say("busy", "GRBM_STATUS reads as all ones, as it does when the GPU is powered down or off the bus")
    elif "GRBM_STATUS" in registers:
        busy = _set_fields(gpu, registers, "GRBM_STATUS[23]?", "_busy$")
        names = [name.removesuffix("_busy").upper() for blocks in busy.values() for name in blocks]
        result.busy += names
        result.say(
            "busy", f"{listed(names, _MAX_NAMES) or 'no block'}, by GRBM_STATUS {registers['GRBM_STATUS']:#010x}"
        )
    parts = _set_fields(gpu, registers, r"CP_(CP[CF]_)?BUSY_STAT", "")
    stalls = _set_fields(gpu, registers, r"CP_(CP[CF]_)?STALLED_STAT\d", "")
    for topic, found in (("busy", parts), ("stalled", stalls)):
        if found:
            result.say(topic, "; ".join(f"{name}: {listed(names, LISTED)}" for name, names in found.items()))


def _tell_headers(gpu: Gpu, engine: str, headers: list[int], result: Diagnosis) -> None:
    schemas = [
        PM4.schema_of(header, Target(gpu, Queue.GRAPHICS)) for header in headers if header >> 20 != 0xDEF
    ]  # Else unused.
    names = [
        schema.packet_name if schema else "something that is no known packet" for schema in schemas[:_SHOWN_HEADERS]
    ]
    if any(schemas) and engine != "MES":
        result.last_packets[engine] = names
        result.say("last packets", f"{engine} took {', after '.join(names)}, by its header dump")


def _queue_words(registers: Mapping[str, int]) -> str:
    parts = [f"VMID {registers['CP_HQD_VMID'] & 15}"] if "CP_HQD_VMID" in registers else []
    if "CP_HQD_PQ_BASE" in registers:
        parts.append(f"ring at {(registers.get('CP_HQD_PQ_BASE_HI', 0) << 32 | registers['CP_HQD_PQ_BASE']) << 8:#x}")
    pointers = {
        "rptr": "CP_HQD_PQ_RPTR",
        "wptr": "CP_HQD_PQ_WPTR_LO" if "CP_HQD_PQ_WPTR_LO" in registers else "CP_HQD_PQ_WPTR",
    }
    parts += [f"{name} {registers[register]:#x}" for name, register in pointers.items() if register in registers]
    parts += [f"CP_HQD_ERROR {registers['CP_HQD_ERROR']:#x}"] if registers.get("CP_HQD_ERROR") else []
    return ", ".join(parts)


def _tell_queues(record: HangRecord, ring: str | None, result: Diagnosis) -> None:
    """The ring's own queue or, with no ring, all that are in use."""
    blocks = blocks_of(ring, record) if ring else list(record.registers)
    queues = {
        block: each
        for block in blocks
        if (each := record.registers.get(block, {})).get("CP_HQD_ACTIVE", 1) & 1 and _queue_words(each)
    }
    for block, registers in list(queues.items())[: 2 * LISTED]:
        state = " is active" if "CP_HQD_ACTIVE" in registers else ""
        result.say("queue", f"{block or 'the one that was selected'}{state}: {_queue_words(registers)}")
    if len(queues) > 2 * LISTED:
        result.say("queue", f"and {len(queues) - 2 * LISTED} more")
    elif (
        record.registers
        and not queues
        and any("CP_HQD_ACTIVE" in register for register in record.registers.values())
        and not ring
    ):
        result.say("queue", "none is active")


def _tell_compute_registers(known: Mapping[str, int], result: Diagnosis) -> None:
    parts = []
    for stem, words in (("DIM", "{} groups"), ("NUM_THREAD", "of {}")):
        sizes = [
            known[name] & (0xFFFF if stem != "DIM" else -1)
            for axis in "XYZ"
            if (name := f"COMPUTE_{stem}_{axis}") in known
        ]
        parts += [words.format(by(sizes))] if sizes else []
    if "COMPUTE_PGM_LO" in known:
        parts.append(f"with the shader at {known['COMPUTE_PGM_LO'] << 8 | known.get('COMPUTE_PGM_HI', 0) << 40:#x}")
    if parts:
        result.say("last dispatch", f"{' '.join(parts)}, by the COMPUTE registers")


def tell_status(gpu: Gpu, record: HangRecord, ring: str | None, result: Diagnosis) -> None:
    own = blocks_of(ring, record)
    xcc = own[0].partition(" mec")[0] if own and own[0].startswith("xcc") else None
    _tell_blocks(gpu, record.registers.get(xcc or CHIP) or record.registers.get(CHIP, {}), result)
    headers: dict[str, list[int]] = {}
    for block in reversed(own):
        headers |= record.headers.get(block, {})
    for engine, values in headers.items():
        _tell_headers(gpu, engine, values, result)
    _tell_queues(record, ring, result)
    _tell_compute_registers(record.registers.get(CHIP, {}), result)
    if queue := record.aql_queue:
        result.say(
            "queue",
            f"rptr {queue.rptr}, wptr {queue.wptr}: {counted(max(queue.wptr + 1 - queue.rptr, 0), 'packet')} pending"
            " when "
            "ROCm logged its last",
        )
