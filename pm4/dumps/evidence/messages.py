"""What drivers and runtimes print when a GPU fails, and what each message means.

The wordings are facts from Linux (amdgpu, amdkfd and radeon, 4.15 to 7.2), Mesa, ROCr, CLR, DXVK and vkd3d-proton.
The first row that fits a line counts.
"""

import re
from functools import cache

from pm4.stream.incidents import Message, Role, Stack, Suspect

TIMEOUT, FAULT, ERROR, REPORT, RESET, RECOVERED, AFTERMATH, UNKNOWN = Role
PROGRAM, DRIVER, FIRMWARE, HARDWARE, LONG_JOB = Suspect
VULKAN, ROCM, RADEON = Stack

_RING = r"\bring (?P<ring>\S{1,40})"
_WAVE_ERROR = r"sq_intr: error.*\b(?:err_)?type {}\b"
_HSA = r"(?:aborting with error ?: |Queue error \(|Callback: .*)HSA_STATUS_ERROR_"

_SCHEDULER = [
    Message(
        rf"{_RING} timeout, (?:last )?signaled seq=(?P<signaled>\d{{1,20}}),"
        r" (?:last )?emitted seq=(?P<emitted>\d{1,20})",
        TIMEOUT,
        "ring {ring} timed out",
    ),
    Message(
        rf"{_RING} timeout, but (?P<soft>soft) recovered",
        TIMEOUT,
        "ring {ring} timed out, and killing its waves was enough",
    ),
    Message(rf"{_RING} timeout(?:$|,)", TIMEOUT, "ring {ring} timed out"),
    Message(
        r"GPU lockup \(current fence id (?P<signaled>0x[0-9a-f]{1,16})"
        r" last fence id (?P<emitted>0x[0-9a-f]{1,16}) on (?P<ring>ring \d{1,2})",
        TIMEOUT,
        "the radeon driver's {ring} locked up",
        stack=RADEON,
    ),
    Message(
        r"ring (?P<number>\d{1,2}) stalled for more than \d+ ?msec",
        AFTERMATH,
        "the radeon driver's ring {number} made no progress",
        stack=RADEON,
    ),
    Message("Guilty job already signaled", RESET, "the job finished after all, so the reset was skipped", LONG_JOB),
    Message(
        r"Fence fallback timer expired on ring (?P<name>\S+)",
        AFTERMATH,
        "a fence of {name} was done without its interrupt",
    ),
    Message("flip_done timed out|commit wait timed out", AFTERMATH, "the display did not finish a change of picture"),
    Message("Waiting for fences timed out", AFTERMATH, "the display waited in vain for a frame"),
]

_FAULTS = [
    Message(
        r"\[(?P<hub>gfxhub|mmhub)\w{0,4}\] [\w -]{0,12}page fault \(.{0,60}?vm_?id:(?P<vmid>\d{1,2})",
        FAULT,
        "a page fault",
    ),
    Message("GPU fault detected: ", FAULT, "a page fault"),
    Message(r"GPUVM fault detected at address (?P<address>0x[0-9a-f]{1,16})", FAULT, "a page fault", stack=VULKAN),
    Message(
        r"Memory access fault by GPU.{0,80}? on address (?P<address>0x[0-9a-f]{1,16}|\(nil\))"
        r"\.?(?: Reason: (?P<reason>[\w -]+))?",
        FAULT,
        "a page fault",
        stack=ROCM,
    ),
    Message(
        r"AMD-Vi: Event logged \[IO_PAGE_FAULT",
        ERROR,
        "the IOMMU refused the GPU an access to the host's memory",
        DRIVER,
    ),
]

_ENGINES = [
    Message(
        "Illegal instruction in SDMA command stream",
        ERROR,
        "the copy engine met a packet that it refuses, so its IB is wrong or was overwritten",
        DRIVER,
    ),
    Message(
        r"Illegal (?P<what>register access|instruction|opcode) in command stream",
        ERROR,
        "the command processor met an illegal {what}, so the IB is wrong or was overwritten",
        DRIVER,
    ),
    Message(_WAVE_ERROR.format(1), ERROR, "a wave met an illegal instruction", PROGRAM, ROCM),
    Message(_WAVE_ERROR.format(2), ERROR, "a wave reported a memory violation", PROGRAM, ROCM),
    Message(
        _WAVE_ERROR.format("[03]"), ERROR, "a wave reported an error in the chip's own memory (EDC)", HARDWARE, ROCM
    ),
    Message(
        r"uncorrectable (?:hardware )?error|ERREVENT_ATHUB_INTERRUPT|RAS poison consumption",
        ERROR,
        "the GPU found an error that it cannot correct",
        HARDWARE,
    ),
    Message(
        r"over temperature range|critical temperature fault|shutdown due to GPU \w+ CTF",
        ERROR,
        "the GPU is too hot",
        HARDWARE,
    ),
    Message(
        "device lost from bus|device unplugged skipping recovery",
        ERROR,
        "the GPU no longer answers on the PCIe bus",
        HARDWARE,
    ),
]

_FIRMWARE = [
    Message(
        r"MES(?:\([\d, ]+\))? failed to respon(?:d to|se) msg=(?P<request>\w+)",
        ERROR,
        "MES, the firmware's scheduler, stopped answering (request {request})",
        FIRMWARE,
    ),
    Message(
        r"MES(?:\([\d, ]+\))? ring buffer is full",
        ERROR,
        "MES, the firmware's scheduler, no longer takes requests",
        FIRMWARE,
    ),
    Message(
        "failed to remove hardware queue from MES", AFTERMATH, "MES did not give up one of ROCm's queues", stack=ROCM
    ),
    Message("MES might be in unrecoverable state", AFTERMATH, "KFD gave up on MES, and asked for a reset", stack=ROCM),
    Message(
        r"failed to (?:reg_write_reg_wait|unmap legacy queue|(?:write|read) reg )|reg_write_reg_wait",
        AFTERMATH,
        "a request to the firmware's scheduler failed",
    ),
    Message(
        r"SMU: (?:I'm not done with your previous command|No response|I'm very busy|bus error|response:0xFFFFFFFF)"
        r"|SMU is in hanged state|Msg issuing pre-check failed|[Ff]ailed to send message.*response",
        ERROR,
        "the power controller (SMU) stopped answering; no packet is implicated",
        FIRMWARE,
    ),
    Message(
        r"Failed to (?:disable|enable) gfxoff|Failed to export SMU metrics",
        AFTERMATH,
        "a request to the power controller failed",
    ),
    Message(
        r"TLB flush failed|[Tt]imeout waiting for (?:VM flush|kiq fence|sem acquire)|failed to flush HDP via KIQ",
        ERROR,
        "a flush of the address translation caches did not finish",
    ),
]

_KFD = [
    Message(
        r"qcm fence wait loop timeout expired|[Qq]ueue preemption (?:time out|failed)|cp queue preemption time out",
        ERROR,
        "ROCm's compute queues could not be preempted",
        stack=ROCM,
    ),
    Message(
        "The cp might be in an unrecoverable state", ERROR, "ROCm's compute queues could not be preempted", stack=ROCM
    ),
    Message(r"Hang detected doorbell", ERROR, "MES found one of ROCm's queues hung", stack=ROCM),
    Message(
        r"Failed to (?:evict (?:process )?queues?|quiesce KFD|remove queue|restore (?:process )?queues?)",
        AFTERMATH,
        "KFD could not stop or restart ROCm's queues",
        stack=ROCM,
    ),
    Message(
        r"Resetting wave fronts|Queues reset on process|queue id 0x\w+ at pasid \w+ is reset",
        RESET,
        "KFD reset the process's waves or queues",
        stack=ROCM,
    ),
]

_RECOVERY = [
    Message(
        r"Starting (?P<name>\S+) ring reset|reset (?:compute|sdma|legacy) queue", RESET, "a reset of the ring began"
    ),
    Message(
        r"Ring (?P<name>\S+) reset succeeded|device wedged, but (?:recovered|no recovery needed)",
        RECOVERED,
        "the reset succeeded",
    ),
    Message(r"Ring (?P<name>\S+) reset fail", RESET, "the reset of the ring failed"),
    Message(r"GPU (?:reset|recovery)(?:\(\d+\))? succeeded", RECOVERED, "the reset of the GPU succeeded"),
    Message(
        r"GPU reset(?:\(\d+\))? failed|GPU Recovery Failed|(?:ASIC|mode\d) reset failed|GPU reset end with ret",
        RESET,
        "the reset of the GPU failed",
    ),
    Message(
        r"GPU (?:reset|recovery) begin|\b(?:MODE|mode)[012] reset|BACO reset"
        r"|GPU (?:softreset|pci config reset|link reset)",
        RESET,
        "a reset of the GPU began",
    ),
    Message("GPU recovery disabled", AFTERMATH, "recovery is switched off, so the GPU stays hung"),
    Message(
        "VRAM is lost", AFTERMATH, "the reset lost what was in VRAM, so every program that used the GPU has to restart"
    ),
    Message(
        "Failed to initialize parser -125|Skip scheduling IBs",
        AFTERMATH,
        "the kernel turned down further work of contexts that the reset had lost",
    ),
    Message(r"ring (?P<name>\S+) test failed|IB test failed on", AFTERMATH, "a ring failed the kernel's test"),
    Message("failed to halt cp gfx", AFTERMATH, "the command processor could not be halted"),
]

_IN_THE_PROCESS = [
    Message(
        "context is lost. This context is innocent",
        REPORT,
        "Mesa calls this context innocent: another's job caused the reset",
    ),
    Message(
        r"context is lost. This context is guilty of a (?P<kind>hard|soft) recovery",
        REPORT,
        "Mesa calls this context guilty of a {kind} recovery",
    ),
    Message(
        r"CS has been (?:cancelled|rejected)|amdgpu_cs_query_fence_status failed",
        REPORT,
        "the kernel turned down a submission, or lost its context",
    ),
    Message("radv: GPU hang detected|GPU hung", REPORT, "RADV found that the GPU hung", stack=VULKAN),
    Message(
        r"(?:err|ERROR|[Ee]rror|failed).*VK_ERROR_DEVICE_LOST",
        REPORT,
        "the program lost its Vulkan device",
        stack=VULKAN,
    ),
    Message("DXVK: Hang detected", REPORT, "DXVK found that the GPU hung", stack=VULKAN),
    Message("Device lost observed", REPORT, "vkd3d-proton lost its Vulkan device", stack=VULKAN),
    Message(
        r"HW Exception by GPU.*reason ?: ?(?P<reason>[\w ]+)",
        REPORT,
        "ROCr reports a hardware exception: {reason}",
        stack=ROCM,
    ),
    Message(
        rf"{_HSA}MEMORY_APERTURE_VIOLATION",
        ERROR,
        "the queue was aborted for an aperture violation: a kernel used an address beyond the largest legal one",
        PROGRAM,
        ROCM,
    ),
    Message(rf"{_HSA}ILLEGAL_INSTRUCTION", ERROR, "the queue was aborted for an illegal instruction", PROGRAM, ROCM),
    Message(rf"{_HSA}MEMORY_FAULT", ERROR, "the queue was aborted for a memory fault", PROGRAM, ROCM),
    Message(
        rf"{_HSA}EXCEPTION",
        ERROR,
        "the queue was aborted for an exception in a kernel, such as a failed assertion",
        PROGRAM,
        ROCM,
    ),
    Message(rf"{_HSA}(?P<name>\w+)", ERROR, "the queue was aborted with HSA_STATUS_ERROR_{name}", stack=ROCM),
]

MESSAGES = [*_SCHEDULER, *_FAULTS, *_ENGINES, *_FIRMWARE, *_KFD, *_RECOVERY, *_IN_THE_PROCESS]
NOT_IN_THE_TABLE = Message(
    r"\*ERROR\*|\b(?:[Ff]ail(?:ed|ure)|[Ee]rror|[Tt]imeout|timed out|hung|[Ii]llegal|[Cc]ouldn't)\b", UNKNOWN, ""
)

# A line is looked at only if it holds one of these. Each message has one, even where the log's prefixes were cut off.
SIGNS = re.compile(
    r"amdgpu|radeon|\[drm|drmn|kfd|KFD|radv|[Rr]ing |fault|FAULT|[Rr]eset|GPU|MES|SMU|HSA_|DXVK|DEVICE_LOST|Device lost"
    r"|Illegal|sq_intr|preempt|qcm|[Ff]ailed|[Tt]ime(?:d )?out| pid |at page|in page|CLIENT_ID|client ID|RW:|Linux v"
    r"|ainted|-- Boot|-- Reboot|device (?:lost|wedged|unplugged)|VRAM is|Guilty|context is|ip block|modesetting|CS has"
    r"|uncorrectable|ERREVENT|RAS poison|temperature|Hang detected|cp might|Skip sched|reg_write"
)


@cache
def _compiled() -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], Message]]]:
    unnamed = (re.sub(r"\(\?P<\w+>", "(?:", message.pattern) for message in MESSAGES)
    return re.compile("|".join(unnamed)), [(re.compile(message.pattern), message) for message in MESSAGES]


def message_in(text: str) -> tuple[Message, dict[str, str]] | None:
    """The row for a line, and the values of its groups."""
    any_message, each_message = _compiled()
    if any_message.search(text):
        for pattern, message in each_message:
            if found := pattern.search(text):
                return message, {name: value for name, value in found.groupdict().items() if value is not None}
    return None
