"""Logs as incidents. The right answers are those of the READMEs beside the inputs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4
from pm4.dumps.evidence.messages import MESSAGES, SIGNS
from tests.helpers import codes, shared


def hang(*names, **options):
    folders = {"L": "logs", "P": "producers/hang"}
    return pm4.hang(*(shared(f"cases-1.1/{folders[name[0]]}/{name[2:]}") for name in names), **options)


def facts(found):
    fault = found.fault
    return {
        "gpu": found.gpu_words or (found.gpu and found.gpu.name),
        "process": found.process,
        "incidents": len(found.incidents),
        "fence": found.timeouts and found.timeouts[0].signaled + 1,
        "fault": fault and (fault.client, fault.access, fault.address),
        "suspects": " ".join(found.suspects),
        "ib": found.running_ib,
        "shaders": found.shader_names,
        "kernel": found.kernel,
        "stop": found.stopped_at and found.stopped_at.place,
        "launch": found.last_launch and found.last_launch.place,
        "advice": "".join(name for name in ("RADV_DEBUG", "AMD_LOG_LEVEL") if name in " ".join(found.advice)),
    }


CASES = {
    "L two_gpus_boot.txt": {"gpu": "renoir", "process": "viewer PID: 300"},
    "L two_gpus_interleaved.txt": {
        "incidents": 2,
        "process": "rank1 PID: 701",
        "fault": ("TCP", "write", 0x7F2000200000),
    },
    "L two_hangs.txt": {"incidents": 2, "process": "desktop PID: 200", "fence": 881},
    "L old_fault.txt": {"process": "game PID: 900", "fault": ("CPG", "read", 0x800155550000)},
    "L newest_first.txt": {"incidents": 1, "fence": 51},
    "L fault_after_reset.txt": {"fault": None, "suspects": ""},
    "L status_zero.txt": {"fault": (None, None, 0x7F0000300000)},
    "L status_all_ones.txt": {"fault": (None, None, 0x7F0000400000), "suspects": "hardware"},
    "L status_bits.txt": {"fault": ("SDMA0", "write", 0x7F0000500000), "suspects": "driver hardware"},
    "L prefix_stripped.txt": {"incidents": 1, "advice": "AMD_LOG_LEVEL"},
    "L mes_old_wording.txt": {"suspects": "firmware", "gpu": "gfx11 or gfx11.5"},
    "L kfd_fence.txt": {"incidents": 1, "advice": "AMD_LOG_LEVEL"},
    "L sq_intr.txt": {"suspects": "program"},
    "L smu_stuck.txt": {"suspects": "firmware", "advice": ""},
    "L vm_id.txt": {"gpu": None, "fault": ("TCP", "read", 0x104400000)},
    "L radv_stderr.txt": {"fault": ("TCP", "read", 0x800100660000), "advice": "RADV_DEBUG"},
    "L hsa_status.txt": {"suspects": "program", "advice": "AMD_LOG_LEVEL"},
    "L debug_agent.txt": {"gpu": None, "shaders": ["scale(float*)"]},
    "L radeon_lockup.txt": {"gpu": None, "fence": 0x41},
    "L no_packets.txt": {"gpu": None},
    "L empty_process.txt": {"process": None, "fence": 21},
    "L rocm_kernarg.txt": {"gpu": None, "shaders": ["_Z5scalePf"]},
    "L rocm_advice.txt": {"gpu": None, "advice": "AMD_LOG_LEVEL"},
    "L generation_in_log.txt": {"gpu": "gfx12"},
    "L parked_on_a_wait.txt": {"stop": "ib0+0", "launch": None, "fault": None},
    "P two_gpus.txt": {"gpu": "gfx11 or gfx11.5", "fault": ("TCP", "write", 0x900000)},
    "P old_fault.txt": {"fault": ("SQC (data)", "read", 0x800100400000)},
    "P two_hangs.txt": {"fence": 7001, "process": "game PID: 900"},
    "P rocm_two_queues.txt": {"launch": "queue0+16"},
    "P mi300_xcc_fault.txt": {"fault": ("TCP", "read", 0x7F1200400000), "advice": "AMD_LOG_LEVEL"},
    **{
        f"P {name}.txt": {"ib": 0x100BBB000} for name in ("mi300_sdma", "navi21_sdma", "gfx1250_sdma", "vega_page_ring")
    },
    "P mes_gfx12.txt": {"suspects": "firmware"},
    "P shader_error.txt": {"suspects": "program"},
    "P sdma_illegal.txt": {"incidents": 1, "suspects": "driver"},
    "P rocr_gpu_hang.txt": {"advice": "AMD_LOG_LEVEL"},
    "P gfx6_fault.txt": {"gpu": "gfx6"},
    "P gc_11_7.txt": {"gpu": "GC 11.7.0, read as gfx11.5"},
    "P radv_report": {"kernel": "6.18.4-arch1", "fault": ("JPEG", "read", 0x800100200000)},
    "P device_fault_report.txt": {"kernel": "6.18.4-arch1", "gpu": "gfx1201"},
}


@pytest.mark.parametrize("name", CASES)
def test_a_case(name):
    found = facts(hang(name))
    assert {key: found[key] for key in CASES[name]} == CASES[name]


def test_an_incident_can_be_picked():
    assert facts(hang("L two_hangs.txt", incident=1)).items() >= {"fence": 11, "process": "game PID: 500"}.items()
    with pytest.raises(pm4.InputError):
        hang("L two_hangs.txt", incident=3)


def test_a_devcoredump_joins_only_its_own_incident():
    found = hang("P two_hangs.txt", "P raphael_dmesg.txt", "P raphael_core.txt")
    assert (found.gpu.name, found.process, codes(found.findings)) == ("raphael", "demo PID: 70", [])
    other = hang("P two_hangs.txt", "P raphael_dmesg.txt", "P raphael_core.txt", incident=1)
    assert (other.gpu, other.running_ib, codes(other.findings)) == (None, None, ["other-incident"])


def test_one_unreadable_file_among_several_is_a_warning():
    found = pm4.hang(shared("cases-1.1/logs/two_hangs.txt"), b"Dear maintainers, it hangs.\n")
    assert found.timeouts and codes(found.findings) == ["unread-file"]


def test_an_error_that_the_table_lacks_is_quoted():
    line = "[drm:amdgpu_new_thing [amdgpu]] *ERROR* the flux is low"
    log = (
        "[ 5.000000] amdgpu 0000:03:00.0: amdgpu: ring gfx timeout, signaled seq=1, emitted seq=2\n[ 6.000000]"
        f" {line}\n"
    )
    assert pm4.hang(log.encode()).unknown_lines == [line]


def test_the_numbers_of_a_log_are_no_ib():
    with pytest.raises(pm4.InputError):
        pm4.decode(b"[ 1.000000] usb 1-1: status\n[ 2.000000] 0xA0003028 0x00000006\n[ 3.000000] 0x200000C0\n")


def test_decimal_numbers_among_hex_ones():
    stream = pm4.decode(shared("cases-1.1/logs/pascal_array.pas"), gpu="gfx7")
    assert list(stream)[1].registers[0].name == "SPI_SHADER_PGM_RSRC3_ES"


@settings(max_examples=200)
@given(st.data())
def test_no_message_is_lost_to_the_first_look_at_a_line(data):
    message = data.draw(st.sampled_from(MESSAGES))
    assert SIGNS.search(data.draw(st.from_regex(message.pattern, fullmatch=True)))


def lines_of(kind, pid):
    """Each with its delay in seconds."""
    process = f" Process app{pid} pid {pid} thread app{pid} pid {pid}"
    fault = [
        (0, f"[gfxhub] page fault (src_id:0 ring:24 vmid:{pid % 7 + 1} pasid:32770)"),
        (0, process),
        (0, f"  in page starting at address {pid << 16:#018x} from client 10"),
        (0, "GCVM_L2_PROTECTION_FAULT_STATUS:0x00301031"),
    ]
    timeout = [(10, f"ring gfx_0.0.0 timeout, signaled seq={pid}, emitted seq={pid + 2}"), (10, process)]
    reset = [
        (11, "GPU reset begin!"),
        (12, "MES failed to respond to msg=REMOVE_QUEUE"),
        (13, "GPU reset(2) succeeded!"),
    ]
    return {"fault": fault, "hang": timeout + reset, "both": fault + timeout + reset}[kind]


FORMS = {
    "dmesg": lambda time: f"[{time:12.6f}]",
    "journal": lambda time: f"Jul  1 {int(time) // 3600:02}:{int(time) // 60 % 60:02}:{int(time) % 60:02} box kernel:",
    "mail": lambda time: (
        f"> 2026-07-01T{int(time) // 3600:02}:{int(time) // 60 % 60:02}:{time % 60:09.6f}+00:00 box kernel:"
    ),
}


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 3), st.sampled_from(["fault", "hang", "both"])),
        min_size=2,
        max_size=6,
        unique_by=lambda case: case[:2],
    ),
    st.sampled_from(list(FORMS)),
    st.booleans(),
    st.sampled_from("\n\n "),
)
def test_incidents_in_one_log_come_out_as_they_do_alone(cases, form, is_reversed, separator):
    def log(lines):
        return separator.join(line for _, line in sorted(lines, reverse=is_reversed)).encode() + b"\n"

    alone = {}
    for pid, (device, slot, kind) in enumerate(cases, 100):
        times = [(100 + 200 * slot + delay + i / 1000, text) for i, (delay, text) in enumerate(lines_of(kind, pid))]
        alone[f"app{pid} PID: {pid}"] = [
            (time, f"{FORMS[form](time)} amdgpu 0000:0{device}:00.0: amdgpu: {text}") for time, text in times
        ]
    if form == "mail":
        separator = "\n"
    together = log(line for lines in alone.values() for line in lines)
    incidents = pm4.hang(together).incidents
    assert sorted(incident.process for incident in incidents) == sorted(alone)
    for incident in incidents:
        found, expected = pm4.hang(together, incident=incident.number), pm4.hang(log(alone[incident.process]))
        assert (found.device, found.fault, found.timeouts, found.suspects) == (
            expected.device,
            expected.fault,
            expected.timeouts,
            expected.suspects,
        )
        assert found.fault or found.timeouts
