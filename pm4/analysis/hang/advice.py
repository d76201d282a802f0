"""What to collect next time, where the files cannot tell."""

from collections.abc import Iterator

from pm4.analysis.hang.diagnosis import Diagnosis
from pm4.hardware.faults import is_shaders
from pm4.stream.hang_record import HangRecord


def advice(record: HangRecord, result: Diagnosis) -> Iterator[str]:
    ring, fault = result.ring or "", result.fault
    runs_shaders = not ring or ring.startswith(("gfx", "comp", "ring"))
    is_rocm = "ROCm's log" in record.sources or any(block.startswith("node") for block in record.registers)
    if "a kernel log" not in record.sources:
        yield "`dmesg` from that boot, which has the fences and says whether a fault belongs to this hang"
    if record.timeouts and "a devcoredump" not in record.sources:
        yield "/sys/class/drm/card*/device/devcoredump/data, within five minutes, for the rings and registers"
    if is_rocm:
        yield "a run with AMD_LOG_LEVEL=4 and AMD_SERIALIZE_KERNEL=3, whose last dispatch is then the one that hung"
    elif runs_shaders and record.last_trace_point is None:
        yield "a run with RADV_DEBUG=hang, whose report names the command" + (
            " and the buffer" if fault and not fault.buffer else ""
        )
    if record.is_log_cut:
        yield "the whole of trace.log, since this one is cut short"
    if runs_shaders and not record.waves and not (fault and fault.client and not is_shaders(fault.client)):
        yield "the waves, by `umr -O halt_waves -wa RING` while it hangs; amdgpu.gpu_recovery=0 keeps it hanging"
