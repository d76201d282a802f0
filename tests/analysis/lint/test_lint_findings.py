"""What each of `lint`'s findings is blamed on, how grave it is, and how often it is given."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.lint.listings import CALL, DISPATCH, PROGRAM, STREAMS, lint
from tests.helpers import barrier, codes, commands_of, errors, words

FILLER = "ffff1000"


def of_listing(listing, gpu="navi21"):
    return pm4.lint(pm4.encode(listing, gpu=gpu), gpu=gpu)


@pytest.mark.parametrize(
    ("code", "offset", "message"),
    [
        ("after-chain", 4, "DISPATCH_DIRECT follows the chain at offset 1"),
        ("swallowed-packet", 0, "its last 3 dwords read as whole packets"),
        ("unknown-register", 0, "SET_SH_REG writes"),
        ("no-shader", 4, "the shader's address is 0"),
        ("group-size", 5, "1024 x 2 x 1"),
        ("user-data-unset", 15, "has not set 0, 1, 3"),
        ("endless-wait", 0, "no value can satisfy"),
        ("launch-disabled", 0, "launches nothing"),
        ("too-much-lds", 3, "66048 bytes"),
        ("event-packet", 0, "which belongs in RELEASE_MEM"),
        ("null-address", 0, "WRITE_DATA writes to address 0"),
        ("unsatisfied-wait", 0, "nothing earlier in this stream writes there"),
    ],
)
def test_a_finding_is_at_its_packet(code, offset, message):
    (found,) = (each for each in lint(words(f"{FILLER} {STREAMS[code]}")) if each.code == code)
    assert (found.buffer, found.offset) == ("ib0", 1 + offset) and message in found.message


@pytest.mark.parametrize(
    ("code", "times"),
    [("launch-disabled", 2), ("null-address", 2), ("unknown-register", 1), ("user-data-unset", 1)],
)
def test_a_fault_is_given_for_each_packet_and_a_lasting_state_once(code, times):
    assert codes(lint(words(f"{STREAMS[code]} {STREAMS[code]}"))).count(code) == times


def test_an_unknown_register_is_given_once_whatever_it_is_copied_to():
    assert codes(lint(words("c0044000 100200 1380 0 1000 0 c0044000 100200 1380 0 2000 0"))) == ["unknown-register"]


def test_a_buffer_is_looked_at_in_the_state_of_each_call():
    call = f"{CALL} 800005"
    found = lint(words(f"{PROGRAM} {call} c0037600 207 400 2 1 {call}"), ibs={0x1000: words(DISPATCH)})
    assert codes(found) == ["group-size"]


@pytest.mark.parametrize(
    ("event", "index"),
    [
        ("VS_PARTIAL_FLUSH", "PARTIAL_FLUSH"),
        ("PS_PARTIAL_FLUSH", "PARTIAL_FLUSH"),
        ("SAMPLE_PIPELINESTAT", "SAMPLE_PIPELINESTAT"),
        ("CACHE_FLUSH_AND_INV_TS_EVENT", "END_OF_PIPE"),
        ("CS_DONE", "SHADER_DONE"),
    ],
)
def test_the_index_of_an_event(event, index):
    """The right pairs are those that RADV sends."""
    name = "RELEASE_MEM" if index in ("END_OF_PIPE", "SHADER_DONE") else "EVENT_WRITE"
    (found,) = of_listing(f"{name} event_type={event} event_index=0")
    assert found.code == "event-index" and f"needs event_index={index}" in found.message


@pytest.mark.parametrize(
    "packet",
    [
        "DMA_DATA src_sel=ADDRESS_L2 dst_address={} src_address={} byte_count=4",
        "COPY_DATA src_sel=MEMORY dst_sel=MEMORY dst_address={} src_address={}",
        "COPY_DATA src_sel=TC_L2 dst_sel=MEMORY dst_address={} src_address={}",
    ],
)
def test_each_way_to_read_address_0(packet):
    assert codes(of_listing(packet.format(16, 0))) == ["null-address"] and of_listing(packet.format(16, 32)) == []


@pytest.mark.parametrize(("register", "expected"), [(0x2E07, []), (0x1380, ["unknown-register"])])
def test_the_register_that_a_copy_writes(register, expected):
    assert codes(of_listing(f"COPY_DATA src_sel=MEMORY src_address=16 dst_reg={register}")) == expected


@pytest.mark.parametrize(
    ("text", "is_swallowed"),
    [
        ("c0027600 240 1 ffff1000", True),
        ("c0037600 240 1 c0004600 407", True),
        ("c0047600 240 1 2 c0004600 407", True),
        ("c0031502 1 1 c0004600 407", False),
    ],
)
def test_only_data_can_swallow_a_packet(text, is_swallowed):
    assert ("swallowed-packet" in codes(lint(words(text)))) == is_swallowed


def test_a_chain_may_be_followed_by_fillers_of_gfx6():
    data = words(f"{CALL} 100004 80000000")
    assert "after-chain" not in codes(pm4.lint(data, gpu="pitcairn"))


def test_a_ring_goes_on_after_a_chain():
    dump = pm4.lower(commands_of(), "navi21").to_dump(with_rings=True)
    ring = replace(
        dump.buffers[0], data=words(STREAMS["after-chain"]), ring=dump.buffers[0].ring._replace(rptr=0, wptr=9)
    )
    assert "after-chain" not in codes(pm4.lint(replace(dump, buffers=[ring])))


@pytest.mark.parametrize("code", ["null-address", "event-index", "endless-wait"])
def test_a_dword_that_the_file_left_out_is_no_fault(code):
    dump = pm4.decode(words(STREAMS[code]), gpu="navi21").dump
    assert codes(pm4.lint(dump, gpu="navi21")) == [code]
    assert pm4.lint(replace(dump, buffers=[replace(dump.buffers[0], rebuilt=[1])]), gpu="navi21") == []


def test_the_queue_decides_which_packets_may_be_there():
    data = words(STREAMS["wrong-queue"])
    assert [codes(pm4.lint(data, gpu="navi21", queue=each)) for each in ("graphics", "compute")] == [
        [],
        ["wrong-queue"],
    ]


def test_what_the_files_reader_found_can_be_ignored_too():
    dump = pm4.decode(words(PROGRAM), gpu="navi21").dump
    dump.warn("other-gpu", "the files are of different GPUs")
    assert codes(pm4.lint(dump)) == ["other-gpu"] and pm4.lint(dump, ignore=["other-gpu"]) == []


def _aql(dimensions=1, **sizes):
    ones = {f"{what}_size_{axis}": 1 for what in ("workgroup", "grid") for axis in "xyz"}
    return pm4.packet("KERNEL_DISPATCH", **{"kernel_object": 0x1000, "dimensions": dimensions} | ones | sizes)


@pytest.mark.parametrize(
    ("packet", "code"),
    [
        (_aql(), None),
        (_aql(kernel_object=0), "null-address"),
        (_aql(workgroup_size_x=2048), "group-size"),
        (_aql(group_segment_size=1 << 20), "too-much-lds"),
        (_aql(grid_size_y=2), "grid-dimensions"),
        (_aql(2, workgroup_size_z=2), "grid-dimensions"),
        (_aql(2, grid_size_y=2, workgroup_size_y=2), None),
        (_aql(3), None),
        (pm4.packet("CONSTANT_FILL", dst_address=0x1008, fillsize=2, count=3), None),
        (pm4.packet("CONSTANT_FILL", dst_address=0x1002, fillsize=2, count=3), "misaligned-address"),
        (pm4.packet("COPY_LINEAR", dst_address=0x1000, count=3), "null-address"),
    ],
    ids=range(11),
)
def test_errors_in_packets_of_the_other_engines(packet, code):
    assert codes(errors(pm4.lint([packet]))) == [code] * bool(code)


def test_notes_on_a_trace_name_their_commands():
    trace = commands_of(barrier(), barrier())
    useless = [each for each in pm4.lint(trace) if each.code == "useless-barrier"]
    assert [each.command.position for each in useless] == [4, 5] and "unrelated work" in useless[0].message


def test_a_note_is_given_once_for_all_buffers():
    found = lint(words(f"{DISPATCH} {CALL} 800005"), ibs={0x1000: words(DISPATCH)})
    assert codes(found) == ["no-shader"]
