"""RADV's lists of what was mapped where, and its report of a fault."""

import re

from pm4.stream.dump import Dump
from pm4.stream.hang_record import Allocation, AllocationKind, HangRecord, Source
from pm4.stream.incidents import Fault
from pm4.support.dwords import ADDRESS_MASK

_ROW = re.compile(
    r"VA=([0-9a-f]{1,16})-([0-9a-f]{1,16}), (?:handle=(\d{1,10})|destroyed=(\d)"
    r"|binding_type=(bind|unbind), object_type=VK_OBJECT_TYPE_(\w+), object_handle=(\w+))"
)


def read(text: str, dump: Dump, record: HangRecord) -> None:
    latest: dict[Allocation, Allocation] = {}
    for first, last, handle, destroyed, binding, object_type, owner in _ROW.findall(text) if "VA=" in text else ():
        start = int(first, 16) & ADDRESS_MASK
        end = start + int(last, 16) - int(first, 16)
        if object_type:
            kind = AllocationKind.RESOURCE if object_type in ("BUFFER", "IMAGE") else AllocationKind.OTHER_OBJECT
            allocation = Allocation(start, end, kind, f"Vk{object_type.title().replace('_', '')}", owner)
        else:
            allocation = Allocation(start, end, AllocationKind.BUFFER_OBJECT, "buffer object", handle)
        latest.pop(allocation, None)  # So that they stay in the order of their last events.
        latest[allocation] = allocation._replace(is_freed=destroyed == "1" or binding == "unbind")
    record.allocations += latest.values()
    if page := re.search(r"Failing VM page: 0x([0-9a-fA-F]{1,16})", text):
        status = re.search(
            r"FAULT_STATUS\w*(?::| <-) (?:\S+ \()?0x([0-9a-fA-F]{1,8})", text[page.end() : page.end() + 400]
        )
        hub = "gfxhub" if "GCVM_" in text else None
        record.faults.append(Fault("RADV's report", int(page[1], 16), int(status[1], 16) if status else None, hub))
    if latest or page:
        record.sources.append(Source.RADV_BUFFERS if latest else Source.RADV_FAULT)
