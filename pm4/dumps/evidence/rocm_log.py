"""The AQL packets that ROCm's runtime logs with AMD_LOG_LEVEL=4, and the names of their kernels."""

import re

from pm4.hardware.generations import Queue
from pm4.stream.dump import Dump, DumpBuffer
from pm4.stream.hang_record import AqlQueue, HangRecord, Source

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
    "BarrierValue": {"AmdFormat": (2, 1), "signal": (8, 8), "value": (16, 8), "mask": (24, 8), "cond": (32, 4)},
}


_NUMBERS_IN = {"dep_signal": 5, "grid": 3, "workgroup": 3}  # Any other field has one.


def _slot(kind: str, header: int, values: dict[str, list[int]]) -> bytes:
    slot = header | (2 << 16 if kind == "BarrierValue" else 0)
    for key, (start, size) in (_LAYOUTS.get(kind, {"dep_signal": (8, 8)}) | {"completion_signal": (56, 8)}).items():
        for i, number in enumerate(values.get(key, [])[: _NUMBERS_IN.get(key, 1)]):
            slot |= number % (1 << 8 * size) << 8 * (start + size * i)
    return slot.to_bytes(64, "little")


_CONDITIONS = ("EQ", "NE", "LT", "GTE")
_KERNEL = re.compile(r"(?:ShaderName ?:|Kernel Name:|shader name ?:|kernel name:) *(\S[^\n]{0,300})")


def _values(body: str) -> dict[str, list[int]]:
    body = body.replace("0x0x", "0x")  # CLR puts 0x before a pointer that has its own.
    values = {
        key: [int(number, 16 if "x" in number else 10) for number in re.findall(_NUMBER, many or one)]
        for key, many, one in reversed(_VALUE.findall(body))
    }
    if condition := re.search(r"cond: ?(EQ|NE|LT|GTE)", body):
        values["cond"] = [_CONDITIONS.index(condition[1])]
    return values


def read(text: str, dump: Dump, record: HangRecord) -> None:
    packets = list(_PACKET.finditer(text)) if " Header" in text else []
    queues: dict[str, list[bytes]] = {}
    numbers: dict[str, int] = {}
    for packet, following in zip(packets, [*(later.start() for later in packets[1:]), len(text)], strict=False):
        values = _values(text[packet.end() : min(following, packet.end() + _REACH)])
        owner = "".join(re.findall(r"HWq=(\w+)", text[max(packet.start() - 80, 0) : packet.start()])[-1:])
        numbers.setdefault(owner, len(numbers))
        # The queue with the last dispatch comes last.
        slots = queues.pop(owner, []) if packet[1] == "Dispatch" else queues.get(owner, [])
        slots.append(_slot(packet[1], int(packet[2], 16), values))
        queues[owner] = slots
        if "rptr" in values and "wptr" in values:
            record.aql_queue = AqlQueue(values["rptr"][0], values["wptr"][0])
    dump.buffers += [
        DumpBuffer(f"queue{numbers[owner]}", b"".join(slots), Queue.AQL) for owner, slots in queues.items()
    ]
    names = _KERNEL.findall(text) if packets or "ShaderName" in text or "HSA_STATUS" in text else []
    record.shader_names += [name.strip() for name in names[-1:]]
    if packets or names:
        record.sources.append(Source.ROCM_LOG)
