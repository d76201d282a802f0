import random
from collections import Counter
from dataclasses import replace

import pytest

import pm4
from pm4.analysis.lint.codes import RULES
from tests.analysis.lint.frames import WASTEFUL_AND_MENDED
from tests.analysis.lint.listings import CALL, DISPATCH, PROGRAM, STREAMS, lint
from tests.helpers import (
    GPUS,
    OUR_DATA,
    TRACES,
    barrier,
    codes,
    commands_of,
    document,
    errors,
    hardware,
    references,
    shared,
    submitted,
    words,
)
from tools.seeding import in_headers

COPY_OUT = {
    "cmd": "vkCmdCopyBuffer",
    "srcBuffer": "out",
    "dstBuffer": "a",
    "regions": [{"srcOffset": 0, "dstOffset": 0, "size": 16}],
}


CASES = {code: lambda text=text: lint(words(text)) for code, text in STREAMS.items()} | {
    "truncated-dword": lambda: lint(words(DISPATCH) + b"\1"),
    "ib-cycle": lambda: lint(words(f"{CALL} 800004"), ibs={0x1000: words(f"{CALL} 900004")}),
    "ib-mismatch": lambda: lint(words(f"{CALL} 800009"), ibs={0x1000: words(DISPATCH)}),
    "wrong-engine": lambda: pm4.lint(OUR_DATA / "cases/lint/ce_packet_in_de.hex", gpu="gfx7"),
    "grid-dimensions": lambda: pm4.lint([pm4.packet("KERNEL_DISPATCH")]),
    "no-packets": lambda: pm4.lint(b"Node 1, gpu_id 1234:\n"),
    "idle-lanes": lambda: pm4.lint(OUR_DATA / "cases/lint/independent.json"),
    "missing-barrier": lambda: pm4.lint(commands_of(COPY_OUT, COPY_OUT | {"srcBuffer": "a"})),
    "useless-barrier": lambda: pm4.lint(commands_of(barrier())),
}


TESTED_APART = {"invalid-trace", *WASTEFUL_AND_MENDED}


@pytest.mark.parametrize("code", [code for code in RULES if code not in TESTED_APART])
def test_each_rule(code):
    found = [finding.severity for finding in CASES[code]() if finding.code == code]
    order = ["note", "warning", "error"]
    assert found and max(map(order.index, found)) <= order.index(RULES[code].severity)
    assert RULES[code].severity in found or code == "after-chain"  # A bare file may hold several IBs.


def test_state_that_an_earlier_ib_may_have_set_is_a_note():
    assert {finding.severity for finding in lint(words(DISPATCH))} == {"note"}


def test_a_wait_that_a_write_satisfies():
    assert lint(words(f"c0033700 500 5000 0 1 {STREAMS['unsatisfied-wait']}")) == []


@pytest.mark.parametrize(
    ("between", "is_enough"),
    [
        (barrier(destination="TRANSFER", read="TRANSFER_READ"), True),
        (barrier(), False),
        (barrier(written=None, destination="TRANSFER"), False),
    ],
)
def test_a_barrier_has_to_cover_the_write_and_the_read(between, is_enough):
    assert ("missing-barrier" not in codes(pm4.lint(commands_of(between, COPY_OUT)))) == is_enough


def test_real_streams_have_no_errors():
    for path, facts in hardware().items():
        assert errors(pm4.lint(path, gpu=facts["gpu"])) == [], path
    for path in shared("apps").glob("*.bin"):
        assert errors(pm4.lint(path, gpu=path.name.split(".")[1])) == [], path
    for path in [*shared("dumps").iterdir(), *shared("hardware/kfd").iterdir(), *shared("hardware/umr-text").iterdir()]:
        assert errors(pm4.lint(path)) == [], path


def test_a_later_mesas_streams_have_no_errors():
    for path in (OUR_DATA / "radv/mesa-26.1.6").iterdir():
        assert errors(pm4.lint(path, gpu=path.name.split(".")[1])) == [], path


@pytest.mark.parametrize("name", TRACES)
def test_radvs_streams_and_ours_have_no_errors(name):
    trace = pm4.load_trace(OUR_DATA / f"radv/traces/{name}.json")
    for gpu in GPUS:
        assert errors(pm4.lint(submitted(references(name)[gpu]), gpu=gpu)) == [], gpu
        assert errors(pm4.lint(pm4.lower(trace, gpu).to_dump(with_rings=True))) == [], gpu


def test_nearly_all_wrong_counts_are_caught():
    chance = random.Random(2)
    counts = sum((in_headers.measure(*each, 3, chance) for each in list(in_headers.streams(None))[::4]), Counter())
    assert counts["count", "caught"] >= 0.95 * counts["count", "seeded"] > 100


@pytest.mark.parametrize(
    ("gpu", "listing", "code"),
    [
        ("navi21", "COMPUTE_PGM_RSRC2={lds_size=128}", None),
        ("navi21", "COMPUTE_PGM_RSRC2={user_sgpr=16}", None),
        ("navi21", "COMPUTE_PGM_RSRC1={vgprs=63}", None),
        (
            "navi21",
            "COMPUTE_PGM_RSRC1={vgprs=32}\nDISPATCH_DIRECT compute_shader_en=1 cs_w32_en=1",
            "too-many-registers",
        ),
        ("navi21", "COMPUTE_PGM_RSRC1={vgprs=31}\nDISPATCH_DIRECT compute_shader_en=1 cs_w32_en=1", None),
        ("vega10", "COMPUTE_PGM_RSRC1={vgprs=15}", None),
        ("vega10", "COMPUTE_PGM_RSRC1={vgprs=16}", "too-many-registers"),
        ("navi21", "COMPUTE_TMPRING_SIZE={waves=32}\nSET_SH_REG COMPUTE_PGM_RSRC2={scratch_en=1}", "no-scratch-ring"),
        ("navi21", "COMPUTE_TMPRING_SIZE={wavesize=1}\nSET_SH_REG COMPUTE_PGM_RSRC2={scratch_en=1}", "no-scratch-ring"),
        ("navi21", "COMPUTE_TMPRING_SIZE={waves=32 wavesize=1}\nSET_SH_REG COMPUTE_PGM_RSRC2={scratch_en=1}", None),
        ("navi21", "COMPUTE_START_X=0\nDMA_DATA dst_address=0x1000 byte_count=4", "null-address"),
        ("navi21", "COMPUTE_START_X=0\nWAIT_REG_MEM function=EQUAL mem_space=MEMORY mask=1", "null-address"),
    ],
)
def test_limits_of_a_chip(gpu, listing, code):
    size = "SET_SH_REG COMPUTE_NUM_THREAD_X=256 COMPUTE_NUM_THREAD_Y=2 COMPUTE_NUM_THREAD_Z=2"
    data = pm4.encode(f"{size}\nSET_SH_REG {listing}\nDISPATCH_DIRECT compute_shader_en=1", gpu=gpu)
    assert codes(errors(pm4.lint(data, gpu=gpu))) == [code] * bool(code)


def fill(buffer, offset=0):
    return {"cmd": "vkCmdFillBuffer", "dstBuffer": buffer, "dstOffset": offset, "size": 16, "data": 0}


def event(verb, stage="COMPUTE_SHADER"):
    return {"cmd": f"vkCmd{verb}Event", "event": "e", "stageMask": [stage]}


TO_COPY = barrier(destination="TRANSFER", read="TRANSFER_READ")
WAIT = TO_COPY | {"cmd": "vkCmdWaitEvents", "events": ["e"]}
AGAIN = {"cmd": "vkCmdDispatch", "groupCountX": 1}


@pytest.mark.parametrize(
    ("commands", "lack"),
    [
        ([fill("a")], "read, and no barrier makes it wait"),
        ([barrier(written=None, destination="TRANSFER"), fill("a")], None),
        ([barrier(written=None, destination="TRANSFER"), fill("out")], "available"),
        ([TO_COPY, fill("out"), fill("out", 16)], None),
        ([TO_COPY, fill("out", 16), fill("out")], None),
        ([TO_COPY, fill("out"), fill("out", 12)], "makes it wait"),
        ([barrier(), barrier("COMPUTE_SHADER", "SHADER_READ", "TRANSFER", "TRANSFER_READ"), COPY_OUT], None),
        ([barrier(), barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ"), COPY_OUT], "makes it wait"),
        ([barrier("BOTTOM_OF_PIPE", "MEMORY_WRITE", "TRANSFER", "TRANSFER_READ"), COPY_OUT], "visible"),
        ([barrier(destination="TOP_OF_PIPE", read="MEMORY_READ"), COPY_OUT], "visible"),
        ([event("Set"), WAIT, COPY_OUT], None),
        ([WAIT, COPY_OUT], "makes it wait"),
        ([event("Set", "TRANSFER"), WAIT, COPY_OUT], "makes it wait"),
        ([event("Set"), event("Reset"), WAIT, COPY_OUT], "makes it wait"),
        ([event("Set"), barrier(), AGAIN, WAIT, COPY_OUT], "makes it wait"),
    ],
)
def test_vulkans_rules(commands, lack):
    found = [
        each.message
        for each in pm4.lint(commands_of(*commands) | {"events": {"e": {}}})
        if each.code == "missing-barrier"
    ]
    assert lack in found[0] if lack else found == []


def test_buffers_that_share_memory_conflict():
    buffers = {name: {"size": 64, "allocation": "one", "allocationOffset": at} for name, at in (("x", 0), ("y", 32))}
    for offset, expected in ((48, ["missing-barrier"]), (16, [])):
        trace = document(buffers=buffers, commands=[fill("x", offset), fill("y", 16)])
        assert codes(pm4.lint(trace)) == expected


def test_a_barrier_for_one_buffer_or_one_kind_of_read_does_not_serve_another():
    of_b = {"srcAccessMask": "SHADER_WRITE", "dstAccessMask": "TRANSFER_READ", "buffer": "b"}
    only_b = barrier(written=None, source="ALL_COMMANDS", destination="TRANSFER") | {"bufferMemoryBarriers": [of_b]}
    for between in ([barrier(), only_b], [barrier(destination="TRANSFER", read="TRANSFER_WRITE")]):
        assert "visible" in next(
            each.message for each in pm4.lint(commands_of(*between, COPY_OUT)) if "reads" in each.message
        )


@pytest.mark.parametrize(
    ("commands", "is_useless"),
    [
        ([barrier(destination="HOST", read="HOST_READ")], False),
        ([barrier("HOST", "HOST_WRITE")], False),
        ([barrier(), {"cmd": "vkCmdDraw", "lowered": False}], False),
        (
            [
                {"cmd": "vkCmdDraw", "lowered": False},
                TO_COPY,
                {"cmd": "vkCmdFillBuffer", "dstBuffer": "spare", "size": 4, "data": 0},
            ],
            False,
        ),
        ([TO_COPY, {"cmd": "vkCmdFillBuffer", "dstBuffer": "spare", "size": 4, "data": 0}], True),
    ],
)
def test_a_barrier_is_not_called_useless_on_a_guess(commands, is_useless):
    trace = commands_of(*commands)
    trace["buffers"]["spare"] = {"size": 4}
    assert ("useless-barrier" in codes(pm4.lint(trace))) == is_useless


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"c0037600 207 0 1 1 {DISPATCH}", "group-size"),
        (f"c0037600 207 400 1 2 {DISPATCH}", "group-size"),
        ("c0044000 100200 2e07 0 1000 0", None),
        ("c0044000 100200 1380 0 1000 0", "unknown-register"),
        (f"{PROGRAM} c0017600 213 6 c0017600 242 1 {DISPATCH}", None),
        (f"{PROGRAM} c0017600 213 6 {DISPATCH}", "user-data-unset"),
        (f"{PROGRAM} c0017600 213 4 {DISPATCH}", "user-data-unset"),
        (f"{PROGRAM} c0017600 213 4 c0027600 240 1 2 {DISPATCH}", None),
    ],
)
def test_edges(text, expected):
    assert [code for code in codes(lint(words(text))) if code != "no-shader"] == [expected] * bool(expected)


GO, MANY = "DISPATCH_DIRECT compute_shader_en=1", ["too-many-registers"]
LOAD = "LOAD_SH_REG_INDEX reg_offset=0x242 num_dwords=1 address=0x1000\n"
SIZE = "SET_SH_REG COMPUTE_NUM_THREAD_X=256 COMPUTE_NUM_THREAD_Y={} COMPUTE_NUM_THREAD_Z=1\n"


@pytest.mark.parametrize(
    ("gpu", "listing", "expected"),
    [
        ("navi21", "DMA_DATA src_address=0x1000 dst_sel=NOWHERE byte_count=4", []),
        ("navi21", "DMA_DATA src_address=0x1000 dst_sel=GDS byte_count=4", []),
        ("navi21", "DMA_DATA src_address=0x1000 das=REGISTER byte_count=4", []),
        ("navi21", "DMA_DATA cp_sync=1", []),
        ("navi21", "RELEASE_MEM event_type=CS_PARTIAL_FLUSH event_index=PARTIAL_FLUSH", ["event-packet"]),
        ("navi21", "INDIRECT_BUFFER address=0x1000 ib_size=4 valid=1 chain=1\nNOP", []),
        ("navi21", "NOP data=[1,2,0xc0017600,0x240,1]", []),
        ("navi21", "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[0xc0017600,0x240,1]", ["swallowed-packet"]),
        ("navi21", "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[0xc0007600,0x240,1]", []),
        ("navi21", "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[0xc0017680,0x240,1]", []),
        ("navi21", "WRITE_DATA dst_sel=MEMORY address=0x1000 data=[0xc0ffffff,0x80000000]", []),
        ("navi21", "SET_SH_REG COMPUTE_PGM_LO=1\nSET_SH_REG COMPUTE_TMPRING_SIZE=0\n" + GO, []),
        ("navi21", "SET_SH_REG COMPUTE_PGM_LO=1\nSET_SH_REG COMPUTE_PGM_RSRC2={user_sgpr=3}\n" + LOAD + GO, []),
        ("navi21", f"{GO}\n{GO}", ["no-shader"]),
        (
            "gfx942",
            "SET_SH_REG COMPUTE_PGM_LO=1\nSET_SH_REG COMPUTE_PGM_RSRC1={vgprs=31}\n" + SIZE.format(4) + GO,
            MANY,
        ),
        ("gfx942", "SET_SH_REG COMPUTE_PGM_LO=1\nSET_SH_REG COMPUTE_PGM_RSRC1={vgprs=15}\n" + SIZE.format(4) + GO, []),
        (
            "vega10",
            "SET_SH_REG COMPUTE_PGM_LO=1\nSET_SH_REG COMPUTE_PGM_RSRC1={vgprs=15}\n" + SIZE.format(8) + GO,
            ["group-size"],
        ),
    ],
)
def test_what_only_looks_like_a_fault(gpu, listing, expected):
    assert codes(pm4.lint(pm4.encode(listing, gpu=gpu), gpu=gpu)) == expected


def test_a_wait_that_the_last_write_does_not_end():
    (found,) = lint(words(f"c0033700 500 5000 0 2 {STREAMS['unsatisfied-wait']}"))
    assert found.severity == "warning" and "leaves 0x2" in found.message


@pytest.mark.parametrize(("ibs", "severity"), [(False, "warning"), (True, "error")])
def test_a_packet_after_a_chain_is_an_error_only_in_one_ib(ibs, severity):
    dead = words(STREAMS["after-chain"])
    found = lint(words("c0023f00 2000 0 800009"), ibs={0x2000: dead}) if ibs else lint(dead)
    assert [each.severity for each in found if each.code == "after-chain"] == [severity]


@pytest.mark.parametrize("text", ["c0017600 3f0 1", "c0044000 100200 1380 0 1000 0", STREAMS["unsatisfied-wait"]])
def test_in_the_kernels_ring_some_warnings_are_notes(text):
    dump = pm4.lower(commands_of(), "navi21").to_dump(with_rings=True)
    ring = replace(
        dump.buffers[0], data=words(text), ring=dump.buffers[0].ring._replace(rptr=0, wptr=len(text.split()))
    )
    assert {each.severity for each in pm4.lint(replace(dump, buffers=[ring]))} == {"note"}
    assert {each.severity for each in lint(words(text))} == {"warning"}


def test_ignore_takes_one_code_or_several():
    data = pm4.decode(words(STREAMS["launch-disabled"]), gpu="navi21")
    assert codes(pm4.lint(data, ignore="no-shader")) == ["launch-disabled"]
    assert pm4.lint(data, ignore=["no-shader", "launch-disabled"]) == []
    with pytest.raises(pm4.InputError, match="no rule 'no-shaders'"):
        pm4.lint(data, ignore=["no-shaders"])


@pytest.mark.parametrize(("more", "is_too_much"), [(0, False), (1, True)])
def test_all_of_the_lds_for_an_aql_packet(more, is_too_much):
    packet = pm4.packet("KERNEL_DISPATCH", group_segment_size=65536 + more)
    assert ("too-much-lds" in codes(pm4.lint([packet]))) == is_too_much


@pytest.mark.parametrize(("fillsize", "expected"), [(0, []), (2, ["misaligned-address"])])
def test_only_a_fill_of_dwords_is_aligned(fillsize, expected):
    assert codes(pm4.lint([pm4.packet("CONSTANT_FILL", dst_address=0x1001, fillsize=fillsize, count=3)])) == expected


@pytest.mark.parametrize(("size", "is_wrong"), [(0, True), (1, False), (1024, False), (1025, True)])
def test_the_size_of_an_aql_packets_group(size, is_wrong):
    packet = pm4.packet("KERNEL_DISPATCH", workgroup_size_x=size, workgroup_size_y=1, workgroup_size_z=1)
    assert ("group-size" in codes(pm4.lint([packet]))) == is_wrong
