"""KFD's run lists, from /sys/kernel/debug/kfd/rls or from dmesg."""

import re

from pm4.dumps.evidence.registers import has_kfd_queues
from pm4.hardware.generations import Queue
from pm4.stream.dump import Dump, DumpBuffer
from pm4.support import dwords

_START = re.compile(r"Node (\d{1,6}), gpu_id [0-9a-fA-F]+:|Runlist dump:")
ROWS = r"[ \t]*[0-9a-fA-F]{1,8}:((?:[ \t]+(?:0x)?[0-9a-fA-F]{8}\b)+)"


def recognises(text: str) -> bool:
    return bool(_START.search(text)) and not has_kfd_queues(text)


def read(text: str) -> Dump:
    dump = Dump("kfd-run-list", [])
    head, *parts = _START.split(text)
    if re.search(f"(?m)^{ROWS}", head):
        dump.warn("skipped-text", "rows come before the first run list's heading, and are left out")
    for node, body in zip(parts[::2], parts[1::2], strict=True):
        words = [int(word, 16) for row in re.findall(f"(?m)^{ROWS}", body) for word in row.split()]
        if words:
            dump.buffers.append(DumpBuffer(f"node{node}" if node else "runlist", dwords.pack(words), Queue.COMPUTE))
        else:
            dump.note("empty-buffer", f"node {node} has no run list" if node else "a run list has no rows")
    return dump
