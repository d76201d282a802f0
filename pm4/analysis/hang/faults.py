"""A page fault: who made the access, which buffer it is in or near, and what points there."""

from collections.abc import Iterator

from pm4.analysis.hang.diagnosis import LISTED, Diagnosis, PageFault, place_of
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch, run_state
from pm4.hardware.faults import client_name, is_shaders, read_status, role_of, tells_nothing
from pm4.hardware.gpus import Gpu
from pm4.packets.packet import Packet
from pm4.stream.hang_record import Allocation, AllocationKind, HangRecord
from pm4.stream.incidents import Fault
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.text import counted

_NEAR_BYTES = 1 << 20
_PAGE = 4096


def decoded(fault: Fault, gpu: Gpu | None) -> PageFault:
    """The kernel prints a client's name even for a status that holds nothing."""
    if tells_nothing(fault.status):
        client = fault.client if fault.status is None else None
        return PageFault(fault.address, fault.hub, client, fault.access, fault.vmid, None)
    status = read_status(fault.status or 0, gpu and gpu.generation)
    client, vmid = (
        fault.client or client_name(status, fault.hub, gpu),
        status.vmid if fault.vmid is None else fault.vmid,
    )
    return PageFault(fault.address, fault.hub, client, fault.access or status.access, vmid, None)


def fault_words(fault: PageFault) -> str:
    place = None if fault.address is None else f"at {fault.address:#x}"
    access = " ".join(filter(None, [fault.client, fault.access, place]))
    return ", ".join(filter(None, [access, None if fault.vmid is None else f"VMID {fault.vmid}"])) or "no details"


def first_fault(record: HangRecord) -> Fault:
    """The first is the cause, as a rule. A log's counts for more than a devcoredump's, which may be older."""
    first = min(record.faults, key=lambda fault: (fault.may_be_old, fault.address is None))
    same = (fault for fault in record.faults if fault.address == first.address)
    return max(
        same,
        key=lambda fault: (not tells_nothing(fault.status), bool(fault.hub), bool(fault.client), not fault.may_be_old),
    )


def _allocations(stream: Stream, record: HangRecord) -> list[Allocation]:
    named = [
        Allocation(buffer.start, buffer.start + buffer.size, AllocationKind.RESOURCE, "buffer", buffer.name)
        for buffer in stream.dump.named_ranges
    ]
    newest = next(reversed(stream.memories.values()), None)
    pages = {(fault.address or 0) - back for fault in record.faults for back in (0, 1, _PAGE)}
    mapped = (newest.buffer_at(page) for page in pages if newest and page >= 0)
    return [
        *named,
        *record.allocations,
        *(Allocation(span.start, span.stop, AllocationKind.BUFFER_OBJECT, "buffer object") for span in mapped if span),
    ]


def _buffer_words(allocation: Allocation) -> str:
    size = allocation.end - allocation.start
    amount = f"{size >> 10:,} KiB" if size % 1024 == 0 else counted(size, "byte")
    return f"{allocation.what} of {amount} at {allocation.start:#x}"


def _nearest(page: int, allocations: list[Allocation]) -> tuple[Allocation, str] | None:
    def rank(allocation: Allocation) -> tuple[bool, bool]:
        return allocation.kind is AllocationKind.RESOURCE, bool(allocation.name)

    over = [allocation for allocation in allocations if allocation.start < page + _PAGE and page < allocation.end]
    # A buffer that outlives its memory is still bound, so the memory's end decides.
    objects = [allocation for allocation in over if allocation.kind is AllocationKind.BUFFER_OBJECT]
    is_freed = all(allocation.is_freed for allocation in objects or over)
    if over and not is_freed:
        found = max((allocation for allocation in over if not allocation.is_freed), key=rank)
        return found, f"the page is in {_buffer_words(found)}, {max(page - found.start, 0):#x} bytes from its start"
    before = [
        allocation for allocation in allocations if not allocation.is_freed and 0 <= page - allocation.end < _NEAR_BYTES
    ]
    if over:
        found = max(reversed(over), key=rank)
        return (
            found,
            f"the page was in {_buffer_words(found)}, {'whose memory' if not found.is_freed else 'which'} has been "
            "freed",
        )
    if not before:
        return None
    found = max(before, key=lambda allocation: (-((page - allocation.end) // _PAGE), rank(allocation)))
    distance = "the first byte" if page == found.end else f"{page - found.end:,} bytes"
    return found, f"the address is {distance} past the end of {_buffer_words(found)}"


def _addresses(packet: Packet, page: int) -> list[int]:
    writes, addresses = packet.registers, list(packet.addresses().values())
    for low, high in zip(writes, [*writes[1:], None], strict=False):
        if "_LO" in low.name or low.name.endswith("_BASE"):
            addresses.append(
                low.value and low.value << 8 | page >> 40 << 40
            )  # It holds bits 8 to 39; the rest are set elsewhere.
        if "USER_DATA" in low.name and high:
            addresses.append(low.value | high.value << 32)
    return addresses


def _descriptors(stream: Stream, suspects: range) -> Iterator[str]:
    follower = PointerFollower(stream)
    for launch in run_state(stream.events()) if stream.memories else ():
        if not isinstance(launch, Launch):
            continue
        for pointee in follower.follow(launch):
            for item in pointee.items:
                if item.descriptor and (item.descriptor.address or 0) & ADDRESS_MASK in suspects:
                    place = place_of(stream, launch.packet)
                    yield f"{item.label} behind {pointee.register} at {place}: {item.descriptor}"


def _tell_pointers(stream: Stream, page: int, suspects: range, result: Diagnosis) -> None:
    pointing = [
        (packet, address)
        for packet in stream
        for address in _addresses(packet, page)
        if address and address & ADDRESS_MASK in suspects
    ]
    result.near_fault = list({packet.place: packet for packet, _ in pointing}.values())
    descriptors = list(dict.fromkeys(_descriptors(stream, suspects)))
    for packet, address in pointing[-LISTED:]:
        result.say("near fault", f"{packet.name} at {place_of(stream, packet)} points at {address:#x}")
    for words in descriptors[-LISTED:]:
        result.say("near fault", words)
    if stream.dump.buffers and not (pointing or descriptors):
        lacking = "" if stream.memories else "; it does not hold the descriptors, which might"
        result.say("near fault", f"no packet in the dump points there{lacking}")


def _tell_access(given: Fault, fault: PageFault, record: HangRecord, result: Diagnosis) -> None:
    status = (
        None if tells_nothing(given.status) else read_status(given.status or 0, result.gpu and result.gpu.generation)
    )
    shown = fault._replace(client=fault.client or (status and f"client {status.client_id:#x}"))
    is_of_another = given.process and str(given.process) != result.process
    parts = [
        fault_words(shown),
        fault.hub,
        status and f"status {given.status:#x}",
        is_of_another and f"in {given.process}",
    ]
    others = len({other.address for other in record.faults if not other.may_be_old} - {given.address, None})
    more = f"; faults at {others} other {'address' if others == 1 else 'addresses'} follow" if others else ""
    result.say("page fault", ", ".join(part for part in parts if isinstance(part, str)) + more)
    if given.status == 0:
        result.say("page fault", "its status is 0, which holds nothing, so the client is unknown")
    elif given.status and status is None:
        result.say("page fault", "its status reads as all ones, so the client and the access are unknown")
    elif status and (status.walker_error or status.mapping_error):
        bits = {"WALKER_ERROR": status.walker_error, "MAPPING_ERROR": status.mapping_error}
        named = " and ".join(f"{name} is {value}" for name, value in bits.items() if value)
        result.say("page fault", f"{named}; for the usual stray access, neither a walker's nor a mapping error is set")
    if role := fault.client and role_of(fault.client):
        result.say("page fault", f"{fault.client} is {role}")
    elif fault.hub == "mmhub":
        result.say("page fault", "the multimedia hub serves video, display and copy engines, and no shader")
    if given.may_be_old:
        result.say(
            "page fault", "a devcoredump shows the last fault since boot, which may be older than this hang", True
        )


def _tell_buffer(stream: Stream, record: HangRecord, fault: PageFault, page: int, result: Diagnosis) -> None:
    suspects = range(max(page - _NEAR_BYTES + 1, 1), page + _PAGE)
    if page < _PAGE and fault.vmid != 0:
        result.say("buffer", "the address is on page 0, so a null pointer or a descriptor of zeros is likely", True)
    allocations = _allocations(stream, record)
    if nearest := _nearest(page, allocations):
        result.fault, suspects = fault._replace(buffer=nearest[1]), range(nearest[0].start, page + _PAGE)
        result.say("buffer", nearest[1], is_inferred=nearest[0] not in record.allocations)
    elif allocations:
        result.say(
            "buffer", f"none that the files list holds the address, or ends within {_NEAR_BYTES >> 20} MiB before it"
        )
    if fault.hub != "mmhub" or (fault.client or "").startswith("SDMA"):
        _tell_pointers(stream, page, suspects, result)
    if fault.client and is_shaders(fault.client) and nearest and nearest[0].end <= page:
        result.say("cause", f"a shader ran past the end of a buffer, since {fault.client} faulted just beyond it", True)


def tell_fault(stream: Stream, record: HangRecord, result: Diagnosis) -> None:
    if not record.faults:
        if record.shows_no_fault:
            result.say("page fault", "none is recorded")
        return
    given = first_fault(record)
    result.fault = fault = decoded(given, None if stream.is_gpu_assumed else stream.gpu)
    result.fault_address = fault.address
    _tell_access(given, fault, record, result)
    if fault.address is not None:
        _tell_buffer(stream, record, fault, fault.address & ADDRESS_MASK, result)
