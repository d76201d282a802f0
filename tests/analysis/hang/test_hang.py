import json
import os
import re
import subprocess
import sys

import msgspec
import pytest

import pm4
from pm4.capture.driver_process import Job
from pm4.capture.shim import shim_for
from pm4.support import dwords
from tests.helpers import (
    CAPTURES,
    EXAMPLES,
    OUR_DATA,
    RINGS,
    ROOT,
    SAMPLES,
    example_document,
    hardware,
    need_radv,
    shared,
)


def devcoredump():
    return shared("dumps/devcoredump-constructed.phoenix.txt").read_text()


def told(found):
    return " ".join(statement.text for statement in found.statements)


def test_the_constructed_devcoredump():
    found = pm4.hang(devcoredump().encode())
    assert (found.running_ib, found.ring, found.fault_address) == (0xFFFF8000003D8000, "gfx_0.0.0", None)
    assert (found.stopped_at.name, found.dispatch.groups) == ("DISPATCH_DIRECT", (30, 1053, 1))
    assert all(each.is_inferred for each in found.statements if each.topic == "position")


def test_a_devcoredump_without_its_ibs():
    found = pm4.hang(devcoredump().partition("IB #0")[0].encode())
    assert (found.running_ib, found.dispatch) == (0xFFFF8000003D8000, None)
    assert "--ib 0xffff8000003d8000=FILE" in told(found)


def test_a_devcoredump_whose_ibs_are_zeros():
    head, mark, rows = devcoredump().partition("232 dw")
    found = pm4.hang((head + mark + re.sub("0x[0-9a-f]+", "0x00000000", rows)).encode())
    assert (found.running_ib, found.dispatch) == (0xFFFF8000003D8000, None)
    assert "looks empty" in told(found)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.6])
def test_a_devcoredump_that_is_cut_short(share):
    text = devcoredump()
    found = pm4.hang(text[: int(len(text) * share)].encode())
    assert (found.ring, found.gpu.name) == ("gfx_0.0.0", "phoenix")
    assert found.dispatch is None


def test_the_radv_report():
    found = pm4.hang(OUR_DATA / "dumps/radv-hang-navi21")
    assert (found.first_unreached_trace_point, found.gpu.name) == (1, "navi21")
    assert "CmdBindPipeline" in found.commands


@pytest.mark.parametrize("name", RINGS)
def test_a_real_rings_pending_ibs_are_those_that_amd_dumped_with_it(name):
    found = pm4.hang(shared(f"hardware/rings/{name}-gfx.ring"))
    pending = {call.fields["address"] & (1 << 48) - 1 for each in found.pending for call in each.calls}
    dumped = {int(path.name.split("-")[2], 16) for path in hardware() if path.name.startswith(f"{name}-vmid")}
    assert pending == dumped - {0x8000000A0000}  # That one is reached by a chain.


def test_a_fault_and_a_wait():
    found = pm4.hang(SAMPLES / "dump" / "devcoredump.txt")
    assert (found.fault_address, [packet.name for packet in found.near_fault]) == (0x700000, ["WAIT_REG_MEM"])
    assert re.search("WAIT_REG_MEM.*0x700040", told(found))


def test_a_wait_names_the_packet_that_should_end_it():
    listing = """.gpu navi21
.queue graphics
.ring rptr=8 wptr=15
RELEASE_MEM event_type=BOTTOM_OF_PIPE_TS event_index=END_OF_PIPE data_sel=VALUE_32BIT address=0x5000 data=3
WAIT_REG_MEM function=EQUAL mem_space=MEMORY address=0x5000 reference=3 mask=0xffffffff
.dword 0xffff1000 * 241
"""
    assert "RELEASE_MEM at ring0+0" in told(pm4.hang(pm4.encode(listing), gpu="navi21"))


CASES = OUR_DATA / "cases" / "hang"


@pytest.mark.parametrize(
    ("file", "said", "not_said"),
    [
        ("dmesg.txt", ["gfx_0.0.0 timed out: fence 41 is the first unfinished"], "gfx10"),
        ("fault_client.txt", ["CPC is the command processor", "may be older"], "shader's"),
        ("vcn_mmhub.txt", ["vcn_unified_0 timed out", "no shader"], "0x100aaa000"),
        ("sdma.txt", ["sdma0 timed out"], "0x100aaa000"),
        ("stale_rptr.txt", ["CP_RB_RPTR is 28", "fence 0x42 and all before it"], "fence 0x42, from"),
        (
            "header_dump.txt",
            ["ME took RELEASE_MEM, after DRAW_INDEX_AUTO", "PFP took ACQUIRE_MEM", "SQC (data) read"],
            "last packet fetched",
        ),
        ("registers_only.txt", ["SPI, CP, by GRBM_STATUS"], "0x100200000"),
        ("mi300.txt", ["0x100bbb000, by CP_HQD_IB_BASE", "17 of its 80", "mi300"], "0x100aaa000"),
        ("gfx_pipe1.txt", ["probably 0x100bbb000"], "0x100aaa000"),
        ("guilty_job.txt", ["77 x 1 x 1 groups"], "is the last"),
        ("secondary", ["5 x 1 x 1 groups", "shader at 0x800000000000"], "101 x"),
        ("fault_past_buffer", ["the first byte past the end of VkBuffer", "16 KiB"], "WRITE_DATA"),
        ("cut_trace.log", ["the log ends before"], "were reached"),
        ("trace_id_wrap.log", ["7 x 1 x 1 groups"], "were reached"),
        ("waves.txt", ["1 wave, halted, at 0x100004, on `s_branch -1`, in the shader at 0x100000"], "ring"),
        ("kfd_hqds.txt", ["pipe 0, queue 2 is active: VMID 8, ring at 0x200000, rptr 0x40"], "run list"),
        ("umr_registers.txt", ["8 groups of 64 with the shader at 0x100000", "rptr 0x10, wptr 0x30"], "pending"),
        ("rocm_dispatch_log.txt", ["16 x 1 x 1 groups of 64", "6 packets pending"], "DISPATCH_DIRECT"),
    ],
)
def test_a_case(file, said, not_said):
    text = told(pm4.hang(CASES / file))
    assert [each for each in said if each not in text] == [] and not_said not in text


@pytest.mark.parametrize(
    ("log", "fault"),
    [
        ((CASES / "dmesg.txt").read_text(), ("0x900000", "gfxhub", "TCP", "read", 3)),
        (
            "amdgpu: [gfxhub0] retry page fault (src_id:0 ring:0 vmid:4 pasid:32769, for process a pid 1 thread a "
            "pid 1)\n"
            "amdgpu:   in page starting at address 0x0000800100000000 from IH client 0x1b (UTCL2)\n"
            "amdgpu: VM_L2_PROTECTION_FAULT_STATUS:0x00440051\namdgpu: \t Faulty UTCL2 client ID: CB (0x0)\n",
            ("0x800100000000", "gfxhub", "CB", "write", 4),
        ),
        (
            "amdgpu 0000:01:00.0: GPU fault detected: 146 0x0c80440c\namdgpu:   VM_CONTEXT1_PROTECTION_FAULT_ADDR   "
            "0x00100190\n"
            "amdgpu:   VM_CONTEXT1_PROTECTION_FAULT_STATUS 0x0A04400C\n"
            "amdgpu: VM fault (0x0c, vmid 5, pasid 32770) at page 1048976, read from 'TC1' (0x54433100) (68)\n",
            ("0x100190000", None, "TC1", "read", 5),
        ),
    ],
    ids=["gfx10", "gfx9", "gfx8"],
)
def test_a_fault_in_each_generations_words(log, fault, cli, tmp_path):
    (tmp_path / "log").write_text(log)
    assert tuple(cli("hang", tmp_path / "log", "--json").records[0]["fault"].values()) == (*fault, None)


def test_a_log_and_a_devcoredump_together():
    log = (
        b"ring gfx_0.0.0 timeout, signaled seq=65, emitted seq=67\nring sdma0 timeout, signaled seq=1, emitted seq=2\n"
    )
    text = told(
        pm4.hang(
            log + b"[drm:gfx_v11_0_priv_reg_irq] *ERROR* Illegal register access in command stream",
            CASES / "stale_rptr.txt",
        )
    )
    assert "gfx_0.0.0 timed out first" in text and "sdma0 timed out later" in text and "Illegal register" in text
    assert "fence 66, the first unfinished, runs 0x200000" in text


def test_a_buffer_that_was_freed():
    history = "".join(
        f"timestamp={i}, VA=0000000000900000-0000000000904000, destroyed={i}, is_virtual=0\n" for i in (0, 1)
    )
    assert "has been freed" in pm4.hang(CASES / "dmesg.txt", history.encode()).fault.buffer


def test_a_capture_names_the_buffer_and_its_descriptor():
    capture = CAPTURES / "vector_add" / "navi21.pm4"
    out = next(each for each in pm4.decode(capture).dump.named_ranges if each.name == "out")
    log = (CASES / "dmesg.txt").read_text().replace("0000000000900000", f"{out.start:016x}")
    text = told(pm4.hang(log.encode(), capture))
    assert "the page is in buffer out" in text and "binding 2" in text


def test_real_waves_are_tied_only_to_their_own_process():
    found = pm4.hang(shared("engines/waves/cezanne.umr.txt"), shared("hardware/umr-text/cezanne1.txt"))
    assert [(each.count, each.pc, each.launches) for each in found.waves] == [
        (39, 0x8000002009DC, []),
        (3, 0x800000200910, []),
    ]


def test_a_wave_is_tied_to_its_dispatch():
    stream = (
        pm4.Builder()
        .set("COMPUTE_PGM_LO", 0x2000)
        .dispatch_direct()
        .set("COMPUTE_PGM_LO", 0x1000)
        .dispatch_direct(dim_x=9)
    )
    assert [each.fields["dim_x"] for each in pm4.hang(CASES / "waves.txt", stream).waves[0].launches] == [9]


def test_an_sdma_rings_submissions():
    ring = pm4.Builder("navi21", "sdma").indirect(address=0x1000, ib_size=7, vmid=2).fence(address=0x80, data=9).trap()
    listing = (
        f".ring rptr=0 wptr=16\n.dword {' '.join(map(hex, dwords.unpack(bytes(ring))))}\n.dword 0 * {64 - len(ring)}"
    )
    found = pm4.hang(pm4.encode(listing), gpu="navi21")
    assert ([each.fence for each in found.pending], found.running_ib) == ([9], 0x1000)


def report_of(document, folder):
    """Real RADV's report. The drm-shim runs nothing, so the driver takes its first submission for a hang."""
    need_radv()
    (folder / "trace.json").write_text(pm4.load_trace(document).to_json())
    job = msgspec.msgpack.encode(Job((folder / "trace.json").read_text()))
    variables = os.environ | shim_for("navi21").environment()
    variables |= {"RADV_DEBUG": "hang,noumr", "HOME": str(folder), "PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-m", "pm4.capture.child", "1"], input=job, env=variables, capture_output=True)
    return next(folder.glob("radv_dumps_*")) / "trace.log"


def _dispatches_with_a_secondary():
    document = example_document("vector_add")
    *setup, dispatch = document["commandBuffers"]["main"]["commands"][:4]
    launches = [dispatch | {"groupCountX": count} for count in (3, 4, 5, 6)]
    document["commandBuffers"]["inner"] = {"level": "SECONDARY", "queue": "compute", "commands": [*setup, launches[1]]}
    call = {"cmd": "vkCmdExecuteCommands", "commandBuffers": ["inner"]}
    document["commandBuffers"]["main"] = {
        "queue": "compute",
        "commands": [*setup, launches[0], call, *setup, *launches[2:]],
    }
    return document, [3, 5, 6]


def _draws():
    document = json.loads(pm4.load_trace(EXAMPLES / "triangle.json").to_json())
    commands = document["commandBuffers"]["main"]["commands"]
    at = next(i for i, each in enumerate(commands) if each["cmd"] == "vkCmdDraw")
    commands[at : at + 1] = [commands[at] | {"vertexCount": count} for count in (6, 9, 12)]
    return document, [6, 9, 12]


@pytest.mark.parametrize("make", [_dispatches_with_a_secondary, _draws])
def test_a_real_report_at_each_trace_point(make, tmp_path):
    document, sizes = make()
    log = report_of(document, tmp_path)
    text, named = log.read_text(), []
    for last in range(1, 12):
        log.write_text(re.sub(r"Trace ID: \w+", f"Trace ID: {last:x}", text))
        found = pm4.hang(log.parent)
        if (
            found.first_unreached_trace_point
            and (launch := found.last_launch)
            and launch.offset < found.stopped_at.offset
            and "no launch lies" not in told(found)
        ):
            named.append((launch.fields.get("dim_x") or launch.fields["index_count"], found.commands[-1]))
    assert [
        size for size, command in named if size in sizes and command.startswith(("CmdDraw", "CmdDispatch"))
    ] == sizes


def test_lookup_knows_the_registers_of_a_hang(cli):
    assert "queue_size" in cli("lookup", "regCP_HQD_PQ_CONTROL", "--gpu", "gfx11").out
    assert {"CP_STALLED_STAT1", "CP_STALLED_STAT3"} <= {each.register.name for each in pm4.lookup("cp_stalled*")}
