"""What to collect next time, where the files cannot tell. The advice fits the software that was in use."""

import re
from collections.abc import Iterator

from pm4.analysis.hang.diagnosis import Diagnosis
from pm4.analysis.hang.evidence import Evidence
from pm4.hardware.faults import is_shaders
from pm4.hardware.generations import GFX10
from pm4.stream.hang_record import Source
from pm4.stream.incidents import Role, Stack, Suspect

_FIRST_VMID_OF_KFD = 8
_ROCM_SOURCES = {Source.ROCM_LOG, Source.DEBUG_AGENT}
_VULKAN_SOURCES = {Source.RADV_BUFFERS, Source.RADV_FAULT, Source.BREADCRUMBS}
_ROCM_LOG = (
    "a run with AMD_LOG_LEVEL=4 AMD_SERIALIZE_KERNEL=3, whose last dispatch is then the one that failed;"
    " the kernels of HIP graphs are logged only at level 5"
)


def stack_of(evidence: Evidence, result: Diagnosis) -> Stack | None:
    """None if it could be either."""
    record = evidence.record
    told = [found for found in (evidence.incident, *evidence.reports) if found]
    # A reset stops ROCm's queues too, whoever caused it.
    events = (
        event
        for found in told
        for event in found.before_reset
        if not record.timeouts or event.role is not Role.AFTERMATH
    )
    if named := next((event.message.stack for event in events if event.message.stack), None):
        return named
    is_kfds_vmid = result.fault and (result.fault.vmid or 0) >= _FIRST_VMID_OF_KFD and result.fault.hub != "mmhub"
    has_kfd_queues = any(block.startswith("node") for block in record.registers)
    if _ROCM_SOURCES & {*record.sources} or has_kfd_queues or (result.gpu and result.gpu.chip.is_compute_only):
        return Stack.ROCM
    if _VULKAN_SOURCES & {*record.sources} or evidence.stream.dump.driver or record.last_trace_point is not None:
        return Stack.VULKAN
    return Stack.ROCM if is_kfds_vmid and not record.timeouts and not record.ring else None


def _of_program(evidence: Evidence, result: Diagnosis, stack: Stack | None) -> Iterator[str]:
    record = evidence.record
    if stack is Stack.ROCM:
        if Source.ROCM_LOG not in record.sources:
            yield _ROCM_LOG
        if not record.waves:
            yield (
                "a run with HSA_TOOLS_LIB=librocm-debug-agent.so.2 HSA_ENABLE_DEBUG=1, which prints the waves and"
                " their kernel"
            )
        return
    if record.last_trace_point is None:
        what = "the command and the buffer" if result.fault and not result.fault.buffer else "the command"
        which = "" if stack is Stack.VULKAN else "if it is a Vulkan program, "
        yield f"{which}a run with RADV_DEBUG=hang, whose report names {what}"
    if stack is None and not result.ring:  # ROCm's queues are none of the kernel's rings.
        yield f"if it is a ROCm program, {_ROCM_LOG}"


def _umr_command(result: Diagnosis) -> str:
    """GFXOFF has to be off while the waves are read."""
    device = f" --by-pci {result.device}" if result.device and ":" in result.device else ""
    ring = result.ring if result.ring and re.fullmatch(r"[\w.]+", result.ring) else "gfx_0.0.0"
    if not result.ring and result.gpu and result.gpu.generation < GFX10:
        ring = "gfx"
    return f"sudo umr{device} -O bits,halt_waves -go 0 -wa {ring} -go 1"


def advice(evidence: Evidence, result: Diagnosis) -> Iterator[str]:
    record, incident, stack = evidence.record, evidence.incident, stack_of(evidence, result)
    if Source.KERNEL_LOG not in record.sources:
        yield "`sudo dmesg` from that boot, which has the fences and says whether a fault belongs to this hang"
    if (
        incident
        and (incident.is_hang or incident.card)
        and Source.DEVCOREDUMP not in record.sources
        and stack is not Stack.RADEON
    ):
        path = f"/sys/class/drm/{incident.card or 'card*'}/device/devcoredump/data"
        yield (
            f"{path}, for the rings and registers; `sudo pm4 hang --collect hang` saves it, within five minutes of"
            " the hang"
        )
    if record.is_log_cut:
        yield "the whole of trace.log, since this one is cut short"
    if result.suspects == [Suspect.FIRMWARE] and not result.firmware:
        yield (
            f"the firmware's versions, by `sudo cat /sys/kernel/debug/dri/{result.device or '*'}/amdgpu_firmware_info`"
        )
    if result.suspects == [Suspect.HARDWARE]:
        yield "whether it also happens at stock clocks and with another power supply or slot"
    is_power = result.suspects in ([Suspect.FIRMWARE], [Suspect.HARDWARE]) and stack is None and not result.ring
    runs_shaders = not result.ring or result.ring.startswith(("gfx", "comp", "ring"))
    if is_power or not runs_shaders or stack is Stack.RADEON:
        return
    yield from _of_program(evidence, result, stack)
    is_no_shader = result.fault and result.fault.client and not is_shaders(result.fault.client)
    if stack is not Stack.ROCM and not record.waves and not is_no_shader:
        yield (
            f"the waves, by `{_umr_command(result)}` while it hangs. Booting with amdgpu.gpu_recovery=0 keeps it"
            " hanging,"
            " and the screen then stays frozen, so log in from a second machine first"
        )
