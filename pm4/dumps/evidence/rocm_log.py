"""What ROCm's runtime logs with AMD_LOG_LEVEL=4, and when a kernel faults."""

import re

from pm4.hardware.generations import Queue
from pm4.stream.dump import Dump, DumpBuffer
from pm4.stream.hang_record import AqlQueue, Fault, HangRecord

_PACKET = re.compile(r"(Dispatch|BarrierAND|BarrierOR|BarrierValue) Header ?= ?0x([0-9a-fA-F]{1,4})\b")
_NUMBER = r"(?:0x[0-9a-fA-F]{1,16}|\d{1,20})"
_VALUE = re.compile(rf"(\w+) ?= ?(?:\[((?:{_NUMBER}(?:, *)?){{1,5}})\]|({_NUMBER}))")
_REACH = 600  # A packet's fields lie within this many characters.
# Each key with the byte at which it starts, and the bytes of each of its numbers.
_DISPATCH = {
    "setup": (2, 2), "workgroup": (4, 2), "grid": (12, 4), "private_seg_size": (24, 4), "group_seg_size": (28, 4),
    "kernel_obj": (32, 8), "kernarg_address": (40, 8), "correlation_id": (48, 8),
}  # fmt: skip
_LAYOUTS = {
    "Dispatch": _DISPATCH,
    "BarrierValue": {"AmdFormat": (2, 1), "signal": (8, 8), "value": (16, 8), "mask": (24, 8)},
}


def _slot(kind: str, header: int, values: dict[str, list[int]]) -> bytes:
    slot = header | (2 << 16) * (kind == "BarrierValue")
    for key, (start, size) in (_LAYOUTS.get(kind, {"dep_signal": (8, 8)}) | {"completion_signal": (56, 8)}).items():
        for i, number in enumerate(
            values.get(key, [])[: 5 if key == "dep_signal" else 3 if key in ("grid", "workgroup") else 1]
        ):
            slot |= number % (1 << 8 * size) << 8 * (start + size * i)
    return slot.to_bytes(64, "little")


def read(text: str, dump: Dump, record: HangRecord) -> None:
    packets = list(_PACKET.finditer(text)) if " Header" in text else []
    queues: dict[str, list[bytes]] = {}
    for packet, following in zip(packets, [*(each.start() for each in packets[1:]), len(text)], strict=False):
        body = text[packet.end() : min(following, packet.end() + _REACH)]
        values = {
            key: [int(each, 16 if "x" in each else 10) for each in re.findall(_NUMBER, many or one)]
            for key, many, one in reversed(_VALUE.findall(body))
        }
        owner = re.findall(r"HWq=(\w+)", text[max(packet.start() - 80, 0) : packet.start()])
        queues.setdefault(owner[-1] if owner else "", []).append(_slot(packet[1], int(packet[2], 16), values))
        if "rptr" in values and "wptr" in values:
            record.aql_queue = AqlQueue(values["rptr"][0], values["wptr"][0])
    dump.buffers += [DumpBuffer(f"queue{i}", b"".join(slots), Queue.AQL) for i, slots in enumerate(queues.values())]
    faults = re.findall(r"Memory access fault by GPU.{0,80}? on address (0x[0-9a-f]{1,16}|\(nil\))(.{0,60})", text)
    for address, reason in faults:
        access = "write" if "Write access" in reason else None
        record.faults.append(Fault("ROCm's log", 0 if "nil" in address else int(address, 16), access=access))
    if packets or faults:
        record.sources.append("ROCm's log")
