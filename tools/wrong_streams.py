"""Seed one fault at a time in what RADV submits, and count how `check` answers.

Faults go into the real dwords, or into a variant of the trace that RADV then records.
Usage: python -m tools.wrong_streams [GPU ...]
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import pm4
from pm4.dumps.reader import read_dump
from pm4.hardware.chips import CHIPS
from pm4.stream.dump import Dump
from pm4.support import dwords
from tools.wrong_draws import CHANGED, FLIPPED, flipped, right_draws
from tools.wrong_trace import VARIANTS, Json, right_trace

Edit = dict[int, int]  # New dwords, by their place in a packet.
Fault = Callable[[pm4.Packet], Iterator[Edit]]
Change = Callable[[int], int]


def in_register(name: str, field: str | None, change: Change) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        for (cell, register), write in zip(packet.layout.registers, packet.registers, strict=True):
            if register.name == f"COMPUTE_{name}" and packet.buffer == "commands":
                found = register.field(field) if field else None
                old = found.number(write.value) if found else write.value
                new = write.value & ~found.mask | found.place(change(old)) if found else change(old)
                yield from [{packet.layout.positions[cell]: new}] if new != write.value else []

    return fault


def in_any_register(name: str, change: Change) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        for (cell, register), write in zip(packet.layout.registers, packet.registers, strict=True):
            if register.name == name:
                yield {packet.layout.positions[cell]: change(write.value)}

    return fault


def in_field(names: str, changes: Mapping[str, Change], **only: object) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        if packet.name not in names.split() or any(packet.fields.get(name) != value for name, value in only.items()):
            return
        number = int.from_bytes(packet.data, "little")
        for cell, position in zip(packet.layout.cells, packet.layout.positions, strict=True):
            for name in changes.keys() & cell.by_name.keys():
                field = cell.by_name[name]
                new = field.place(changes[name](packet.number(name)))
                number = number & ~(field.mask << 32 * position) | new << 32 * position
        words = dwords.unpack(number.to_bytes(len(packet.data), "little"))
        yield from [dict(enumerate(words))] if words != packet.dwords else []

    return fault


def _as_nop(packet: pm4.Packet) -> Edit:
    return {0: packet.dwords[0] & 0xFFFF_0000 | 0x1000}


def dropped(names: str, **only: object) -> Fault:
    def fault(packet: pm4.Packet) -> Iterator[Edit]:
        if packet.name in names.split() and all(packet.fields.get(name) == value for name, value in only.items()):
            yield _as_nop(packet)

    return fault


def never_set(register: str) -> Fault:
    return lambda packet: (_as_nop(packet) for each in packet.registers if each.name == register)


def _zero(_: int) -> int:
    return 0


_DISPATCHES, _DMA, _ACQUIRE = "DISPATCH_DIRECT DISPATCH_INDIRECT", "DMA_DATA CP_DMA", "ACQUIRE_MEM SURFACE_SYNC"
_NEAR_CACHES = dict.fromkeys(("glv_inv", "tcl1_action_ena"), _zero)
# Each with words of what a bare dump may leave unverified in its place, and whether it goes into all its packets.
FAULTS = {
    "launch disabled": (in_field(_DISPATCHES, {"compute_shader_en": _zero}), None, False),
    "dispatch dropped": (dropped(_DISPATCHES), None, False),
    "grid": (in_field("DISPATCH_DIRECT", {"dim_x": lambda old: old + 1}), None, False),
    "wave size": (in_field(_DISPATCHES, {"cs_w32_en": lambda old: 1 - old}), "code", False),
    "shader's address": (in_register("PGM_LO", None, lambda old: old + 16), "code", False),
    "register count": (in_register("PGM_RSRC1", "vgprs", lambda old: old + 1), "code", False),
    "float mode": (in_register("PGM_RSRC1", "float_mode", lambda old: old ^ 1), "code", False),
    "user data cut short": (in_register("PGM_RSRC2", "user_sgpr", lambda old: old - 1), "user data", False),
    "no group id": (in_register("PGM_RSRC2", "tgid_x_en", _zero), None, False),
    "no local ids": (in_register("PGM_RSRC2", "tidig_comp_cnt", _zero), "work-item's ids", False),
    "no LDS": (in_register("PGM_RSRC2", "lds_size", _zero), None, False),
    "work-group size": (in_register("NUM_THREAD_Y", "num_thread_full", lambda old: old + 1), None, False),
    "pointer or address": (in_register("USER_DATA_2", None, lambda old: old + 32), "hold", False),
    "DMA's size": (in_field(_DMA, {"byte_count": lambda old: old and old + 4}, src_sel="DATA"), None, False),
    "DMA that does not advance": (in_field(_DMA, {"daic": lambda old: 1}, src_sel="DATA"), None, False),
    "event's value": (in_field("RELEASE_MEM EVENT_WRITE_EOS", {"data": _zero}, event_type="CS_DONE"), None, False),
    "wait dropped": (dropped("WAIT_REG_MEM", reference=1), None, True),
    "no wait for dispatches": (dropped("EVENT_WRITE", event_type="CS_PARTIAL_FLUSH"), None, True),
    "no invalidation": (in_field(_ACQUIRE, _NEAR_CACHES), None, True),
    "invalidation of an empty range": (in_field(_ACQUIRE, {"coher_size": _zero}), None, True),
    "invalidation of a short range": (in_field(_ACQUIRE, {"coher_size": lambda old: 1}), None, True),
}
KINDS = (*FAULTS, *VARIANTS)
KINDS_IN_DRAWS = (*FLIPPED, *CHANGED)


def edited(dump: Dump, edits: list[tuple[pm4.Packet, Edit]]) -> Dump:
    buffers = {each.name: each for each in dump.buffers}
    for packet, words in edits:
        data = bytearray(buffers[packet.buffer].data)
        for index, word in words.items():
            data[4 * (packet.offset + index) : 4 * (packet.offset + index + 1)] = dwords.pack([word])
        buffers[packet.buffer] = replace(buffers[packet.buffer], data=bytes(data))
    return replace(dump, buffers=list(buffers.values()))


def bare(dump: Dump) -> Dump:
    """Only its packets."""
    return replace(
        dump, buffers=[replace(each, memory=None) for each in dump.buffers], facts=None, shaders={}, named_ranges=[]
    )


def captured(document: Json, gpu: str) -> Dump:
    """With the trace's own IB named `commands`."""
    return _captured(json.dumps(document), gpu)


@cache
def _captured(document: str, gpu: str) -> Dump:
    with tempfile.TemporaryDirectory() as folder:
        pm4.capture_trace(json.loads(document), Path(folder, "capture"), gpu)
        dump = read_dump(Path(folder, "capture"))
    max(
        dump.buffers,
        key=lambda each: sum(packet.name == "DISPATCH_DIRECT" for packet in pm4.decode(each.data, gpu=gpu)),
    ).name = "commands"
    return dump


def wrong_dumps(right: Dump, gpu: str, queue: str, kinds: Iterable[str]) -> Iterator[tuple[str, Dump, str | None]]:
    """Each kind of fault, a dump that has it, and the words of its excuse."""
    packets = list(pm4.decode(right))
    read = {f"{each.buffer}+{each.offset}" for state in pm4.state(right) for each in state.registers.values()}
    overwritten = {packet.place for packet in packets if packet.registers} - read
    for kind in filter(FAULTS.__contains__, kinds):
        fault, excuse, is_everywhere = FAULTS[kind]
        edits = [(packet, words) for packet in packets for words in fault(packet) if packet.place not in overwritten]
        for chosen in filter(None, [edits] if is_everywhere else [[each] for each in edits]):
            yield kind, edited(right, chosen), excuse
    for kind in filter(VARIANTS.__contains__, kinds):
        variant, excuse = VARIANTS[kind]
        yield kind, captured(variant(queue), gpu), excuse


def wrong_draw_dumps(right: Dump, gpu: str, kinds: Iterable[str]) -> Iterator[tuple[str, Dump, str | None]]:
    for kind in kinds:
        if kind in FLIPPED:
            yield kind, edited(right, [flipped(right, FLIPPED[kind])]), None
        else:
            yield kind, captured(right_draws(**CHANGED[kind][0]), gpu), CHANGED[kind][1]


def answer(trace: pm4.Trace, dump: Dump, excuse: str | None, facts: bool | Dump = True) -> str:
    report = pm4.check(trace, dump, facts=facts)
    if not report.passed:
        return "fails"
    return "not verified" if excuse and any(excuse in what for what in report.unverified) else "PASSES"


def measure(gpu: str, queue: str, kinds: Iterable[str] = KINDS) -> Counter[tuple[str, str, str]]:
    """Counts by kind of fault, form of dump and answer."""
    trace, right = pm4.load_trace(right_trace(queue)), captured(right_trace(queue), gpu)
    counts: Counter[tuple[str, str, str]] = Counter()
    for exact in (False, True):
        for report in (pm4.check(trace, right, exact=exact, strict=True), pm4.check(trace, bare(right), exact=exact)):
            assert report.passed, (gpu, queue, [each for each in report.findings if each.severity == "error"])
    for kind, dump, excuse in wrong_dumps(right, gpu, queue, kinds):
        counts[kind, "capture", answer(trace, dump, None)] += 1
        counts[kind, "bare", answer(trace, bare(dump), excuse)] += 1
    return counts


def measure_draws(gpu: str, kinds: Iterable[str] = KINDS_IN_DRAWS) -> Counter[tuple[str, str, str]]:
    trace, right = pm4.load_trace(right_draws()), captured(right_draws(), gpu)
    assert pm4.check(trace, right, exact=True).passed and pm4.check(trace, bare(right)).passed, gpu
    counts: Counter[tuple[str, str, str]] = Counter()
    for kind, dump, excuse in wrong_draw_dumps(right, gpu, kinds):
        # A capture of a trace that binds another pipeline has no facts for the right one.
        counts[kind, "capture", answer(trace, dump, None, right if "bind" in CHANGED.get(kind, [()])[0] else True)] += 1
        counts[kind, "bare", answer(trace, bare(dump), excuse)] += 1
    return counts


def main(gpus: list[str]) -> None:
    counts: Counter[tuple[str, str, str]] = Counter()
    for gpu in gpus:
        for queue in ("compute", "graphics", "draws"):
            found = measure_draws(gpu) if queue == "draws" else measure(gpu, queue)
            print(gpu, queue, *(key[:2] for key in found if key[2] == "PASSES"), file=sys.stderr)
            counts += found
    print("| fault | seeded | capture: fails | bare: fails | bare: not verified | passes |\n" + "| --- " * 6 + "|")
    for kind in (*KINDS, *KINDS_IN_DRAWS):
        caught, missed = counts[kind, "capture", "fails"], counts[kind, "capture", "PASSES"]
        cells = (
            caught + missed,
            caught,
            counts[kind, "bare", "fails"],
            counts[kind, "bare", "not verified"],
            missed + counts[kind, "bare", "PASSES"],
        )
        print(f"| {kind} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(sys.argv[1:] or list(CHIPS))
