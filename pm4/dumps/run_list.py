"""KFD's run lists, from /sys/kernel/debug/kfd/rls."""

import re

from pm4.hardware.generations import Queue
from pm4.stream.dump import Dump, DumpBuffer
from pm4.support import dwords

_NODE = re.compile(r"Node (\d{1,6}), gpu_id [0-9a-fA-F]+:")
_ROW = re.compile(r"(?m)^[ \t]*[0-9a-fA-F]{8}:((?:[ \t]+[0-9a-fA-F]{8}\b)+)")


def recognises(text: str) -> bool:
    return bool(_NODE.search(text))


def read(text: str) -> Dump:
    dump = Dump("kfd-run-list", [])
    _, *parts = _NODE.split(text)
    for node, body in zip(parts[::2], parts[1::2], strict=True):
        words = [int(word, 16) for row in _ROW.findall(body) for word in row.split()]
        if words:
            dump.buffers.append(DumpBuffer(f"node{node}", dwords.pack(words), Queue.COMPUTE))
        else:
            dump.note("empty-buffer", f"node {node} has no run list")
    return dump
