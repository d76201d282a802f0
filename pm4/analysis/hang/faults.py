"""A page fault: who made the access, which buffer it is in or near, and what points there."""

from collections.abc import Iterator

from pm4.analysis.hang.diagnosis import LISTED, Diagnosis, PageFault
from pm4.dumps.devcoredump import SOURCE as DEVCOREDUMP
from pm4.execution.pointers import PointerFollower
from pm4.execution.registers import Launch, run_state
from pm4.hardware.faults import client_name, is_shaders, read_status, role_of
from pm4.packets.packet import Packet
from pm4.stream.hang_record import Allocation, Fault, HangRecord
from pm4.stream.stream import Stream
from pm4.support.dwords import ADDRESS_MASK
from pm4.support.text import counted

_NEAR_BYTES = 1 << 20
_PAGE = 4096


def _decoded(fault: Fault, stream: Stream) -> PageFault:
    gpu = None if stream.is_gpu_assumed else stream.gpu
    status = read_status(fault.status, gpu and gpu.generation) if fault.status else None
    client = fault.client or (status and client_name(status, fault.hub, gpu))
    vmid = status.vmid if status and fault.vmid is None else fault.vmid
    return PageFault(
        fault.address, fault.hub, client or None, fault.access or (status.access if status else None), vmid, None
    )


def _first(record: HangRecord) -> Fault:
    """The first is the cause, as a rule. A log's counts for more than a devcoredump's, which may be older."""
    fault = min(record.faults, key=lambda each: (each.source == DEVCOREDUMP, each.address is None))
    same = (each for each in record.faults if each.address == fault.address)
    return max(
        same, key=lambda each: (bool(each.status), bool(each.hub), bool(each.client), each.source != DEVCOREDUMP)
    )


def _allocations(stream: Stream, record: HangRecord) -> list[Allocation]:
    named = [Allocation(each.start, each.start + each.size, f"buffer {each.name}") for each in stream.dump.named_ranges]
    newest = next(reversed(stream.memories.values()), None)
    pages = {(each.address or 0) - back for each in record.faults for back in (0, 1, _PAGE)}
    mapped = (newest.buffer_at(each) for each in pages if newest and each >= 0)
    return [
        *named,
        *record.allocations,
        *(Allocation(each.start, each.stop, "buffer object") for each in mapped if each),
    ]


def _buffer_words(each: Allocation) -> str:
    size = each.end - each.start
    return f"{each.what} of {f'{size >> 10:,} KiB' if size % 1024 == 0 else counted(size, 'byte')} at {each.start:#x}"


def _nearest(page: int, allocations: list[Allocation]) -> tuple[Allocation, str] | None:
    def rank(each: Allocation) -> tuple[bool, bool]:
        return each.what.startswith(("VkBuffer", "VkImage", "buffer ")) and "object" not in each.what, each.what[
            -1
        ].isdigit()

    over = [each for each in allocations if each.start < page + _PAGE and page < each.end]
    # A buffer that outlives its memory is still bound, so the memory's end decides.
    objects = [each for each in over if "object" in each.what]
    is_freed = all(each.is_freed for each in objects or over)
    if over and not is_freed:
        found = max((each for each in over if not each.is_freed), key=rank)
        return found, f"the page is in {_buffer_words(found)}, {max(page - found.start, 0):#x} bytes from its start"
    before = [each for each in allocations if not each.is_freed and 0 <= page - each.end < _NEAR_BYTES]
    if over:
        found = max(reversed(over), key=rank)
        return (
            found,
            f"the page was in {_buffer_words(found)}, {'whose memory' if not found.is_freed else 'which'} has been "
            "freed",
        )
    if not before:
        return None
    found = max(before, key=lambda each: (-((page - each.end) // _PAGE), rank(each)))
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
        if isinstance(launch, Launch):
            for pointee, item in ((each, item) for each in follower.follow(launch) for item in each.items):
                if item.descriptor and (item.descriptor.address or 0) & ADDRESS_MASK in suspects:
                    yield f"{item.label} behind {pointee.register} at {launch.packet.place}: {item.descriptor}"


def _tell_pointers(stream: Stream, page: int, suspects: range, result: Diagnosis) -> None:
    pointing = [
        (packet, each)
        for packet in stream
        for each in _addresses(packet, page)
        if each and each & ADDRESS_MASK in suspects
    ]
    result.near_fault = list({packet.place: packet for packet, _ in pointing}.values())
    descriptors = list(dict.fromkeys(_descriptors(stream, suspects)))
    for packet, address in pointing[-LISTED:]:
        result.say("near fault", f"{packet.name} at {packet.place} points at {address:#x}")
    for words in descriptors[-LISTED:]:
        result.say("near fault", words)
    if stream.dump.buffers and not (pointing or descriptors):
        lacking = "" if stream.memories else "; it does not hold the descriptors, which might"
        result.say("near fault", f"no packet in the dump points there{lacking}")


def tell_fault(stream: Stream, record: HangRecord, result: Diagnosis) -> None:
    if not record.faults:
        if "a devcoredump" in record.sources:
            result.say("page fault", "none is recorded")
        return
    given = _first(record)
    result.fault = fault = _decoded(given, stream)
    result.fault_address = fault.address
    unnamed = f"client {read_status(given.status, stream.gpu.generation).client_id:#x}" if given.status else None
    parts = [
        " ".join(
            filter(
                None, [fault.client or unnamed, fault.access, "" if fault.address is None else f"at {fault.address:#x}"]
            )
        ),
        "" if fault.vmid is None else f"VMID {fault.vmid}",
        fault.hub,
        f"status {given.status:#x}" if given.status else "",
        f"in {given.process}" if given.process and given.process != result.process else "",
    ]
    others = len({each.address for each in record.faults}) - 1
    result.say(
        "page fault",
        ", ".join(filter(None, parts)) + f"; {given.source} and the rest have {others} other addresses" * bool(others),
    )
    if role := fault.client and role_of(fault.client):
        result.say("page fault", f"{fault.client} is {role}")
    elif fault.hub == "mmhub":
        result.say("page fault", "the multimedia hub serves video, display and copy engines, and no shader")
    if given.source == DEVCOREDUMP:
        result.say(
            "page fault", "a devcoredump shows the last fault since boot, which may be older than this hang", True
        )
    if fault.address is None:
        return
    page = fault.address & ADDRESS_MASK
    suspects = range(max(page - _NEAR_BYTES + 1, 1), page + _PAGE)
    if page < _PAGE:
        result.say("buffer", "the address is on page 0, so a null pointer or a descriptor of zeros is likely", True)
    allocations = _allocations(stream, record)
    if nearest := _nearest(page, allocations):
        result.fault, suspects = fault._replace(buffer=nearest[1]), range(nearest[0].start, page + _PAGE)
        result.say("buffer", nearest[1])
    elif allocations:
        result.say(
            "buffer", f"none that the files list holds the address, or ends within {_NEAR_BYTES >> 20} MiB before it"
        )
    if fault.hub != "mmhub" or (fault.client or "").startswith("SDMA"):
        _tell_pointers(stream, page, suspects, result)
    if fault.client and is_shaders(fault.client) and nearest and "past the end" in nearest[1]:
        result.say("cause", f"a shader ran past the end of a buffer, since {fault.client} faulted just beyond it", True)
