"""`check` on transfers, events and timestamps that are done in another way than RADV's, rightly or wrongly."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.builders import faults_in
from tests.analysis.check.listings import (
    DMA_DONE,
    DRAW,
    EVENT,
    FENCE,
    RESET,
    SET,
    THEN_COPY,
    TIME,
    UPDATE,
    A,
    B,
    checked,
    copy,
    dma,
    fill,
    halves,
    release,
    shader,
    trace_of,
    write,
)
from tests.helpers import barrier, commands_of, document, need_radv
from tools.seeding.edits import bare, captured, dropped, edited, in_any_register, in_field, seeded, zero
from tools.traces.calls import call


def wait(to=0x30_0000_0000):
    return f"WAIT_REG_MEM function=EQUAL mem_space=MEMORY mask=0xffffffff reference=1 address={to}\n"


WAIT = call("WaitEvents", events=["e"], srcStageMask="HOST", dstStageMask="TRANSFER")


@pytest.mark.parametrize(
    ("commands", "listing", "may_be_right"),
    [
        ([fill()], dma(), True),
        ([fill()], write(7, 7), True),
        ([fill()], dma(4) + dma(4, A + 4), True),
        ([fill()], dma(4, A + 4) + dma(4), True),
        ([fill()], dma(4) + dma(4), False),
        ([fill()], dma(4) + dma(4, A + 4, data=8), False),
        ([fill()], dma(4) + write(7, to=A + 4), False),
        ([fill()], dma(data=8), False),
        ([fill()], write(7, 8), False),
        ([fill()], write(7), False),
        ([fill()], dma(source=B), False),
        ([fill()], DRAW, False),
        ([copy()], dma(source=B), True),
        ([copy()], dma(source=B + 4), False),
        ([copy()], dma(), False),
        ([copy()], write(7, 7), False),
        ([copy(source=32, buffer="a")], dma(source=A + 32), True),
        ([copy()], dma(to=EVENT, source=EVENT + 32) + dma(source=B), True),
        ([UPDATE], write(7, 7), True),
        ([UPDATE], write(7, 8), False),
        ([UPDATE], dma(source=EVENT), True),
        ([UPDATE], dma(), True),
        ([SET], release(), True),
        ([SET], write(1, to=EVENT), True),
        ([SET], write(1, 1, to=EVENT), False),
        ([SET], dma(4, EVENT, data=1), True),
        ([SET], release("VALUE_64BIT"), False),
        ([SET], release("GPU_CLOCK"), False),
        ([SET], release(data=0), False),
        ([SET], release(event=FENCE), False),
        ([RESET], release(data=0), True),
        ([RESET], "WRITE_DATA dst_sel=MEMORY engine_sel=PFP address=0x800000001000 data=[0]\n", False),
        ([TIME], release("GPU_CLOCK"), True),
        ([TIME], release(), False),
        ([WAIT], wait(), True),
        ([WAIT], release(event=FENCE) + wait(), False),
        ([SET], f"COND_EXEC address={B} exec_count=8\n" + release(), False),
        ([WAIT], f"COND_EXEC address={B} exec_count=7\n" + wait(), False),
        ([fill(64)], shader(4, A, 48, 7), True),
        ([fill(1040)], shader(64, A, 1024, 7, groups=(1, 1, 1)), False),
        ([fill(1024)], shader(64, A, 1008, 7, groups=(2, 1, 1)), False),
        ([fill(2048)], shader(64, A, 2032, 7, groups=(1, 2, 1)), False),
        ([fill(2048)], shader(64, A, 2032, 7, groups=(1, 1, 2)), False),
        ([fill(64)], shader(5, A, 48, 7), False),
        ([fill(64)], shader(4, A, 48, 7, ids=0), False),
        ([fill(64)], shader(4, A, 48, 7).partition("\n")[2], False),
        ([copy(64)], shader(4, B, *halves(A), 48), True),
        ([copy(64)], shader(4, B + 16, *halves(A), 48), False),
        ([fill(16)], shader(1, A, 0, 7), True),
    ],
)
def test_one_command(commands, listing, may_be_right):
    report = checked(trace_of(*commands), listing)
    assert (report.verdict is not pm4.Verdict.FAIL) == may_be_right


@pytest.mark.parametrize(
    ("last", "listing", "passes"),
    [
        (SET, dma() + release(), False),
        (SET, dma() + DMA_DONE + release(), True),
        (SET | {"stageMask": "VERTEX_SHADER"}, dma() + release(), True),
        (TIME, dma() + release("GPU_CLOCK"), True),
    ],
)
def test_an_event_waits_for_dma_in_its_stages(last, listing, passes):
    assert checked(trace_of(fill(), last), listing).passed == passes


def test_a_transfer_that_does_nothing_needs_no_packet():
    assert checked(trace_of(copy(buffer="a"), fill()), dma()).passed


@pytest.mark.parametrize(
    "fault",
    [
        in_any_register("COMPUTE_NUM_THREAD_Y", lambda old: old + 1),
        in_any_register("COMPUTE_NUM_THREAD_Y", lambda old: old + (1 << 16)),
        in_any_register("COMPUTE_NUM_THREAD_X", lambda old: old & 0xFFFF | 1 << 16),
        in_any_register("COMPUTE_USER_DATA_5", lambda old: old + 1),
        in_any_register("COMPUTE_PGM_RSRC1", lambda old: old + 1),
        in_any_register("COMPUTE_PGM_LO", lambda old: old + 1),
        in_field("DISPATCH_DIRECT", {"cs_w32_en": lambda old: 1 - old}),
        in_field("DISPATCH_DIRECT", {"compute_shader_en": zero}),
        dropped("SET_SH_REG"),
    ],
)
def test_the_drivers_fill_shader(fault):
    need_radv()
    trace = document(buffers={"a": {"size": 8192}}, commands=[fill(8000)])
    dump = captured(trace, "navi21")
    assert faults_in(trace, dump, strict=True) == set() != faults_in(trace, seeded(dump, fault))


def test_an_event_is_at_the_start_of_its_allocation():
    need_radv()
    trace = document(events={"e": {}}, commands=[SET])
    dump = captured(trace, "navi21")
    for distance in (8, 1 << 36):
        wrong = seeded(dump, in_field("RELEASE_MEM", {"address": lambda old, distance=distance: old + distance}))
        assert faults_in(trace, wrong) and not faults_in(trace, bare(wrong))


@pytest.mark.parametrize(("queue", "passes"), [("graphics", False), ("compute", True)])
def test_dma_runs_beside_shaders_only_on_a_graphics_queue(queue, passes):
    need_radv()
    commands = [fill(), barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_WRITE"), fill(8192)]
    trace = document(buffers={"a": {"size": 8192}}, queue=queue, commands=commands)
    dump, fault = captured(trace, "navi21"), in_field("DMA_DATA", {"cp_sync": zero})
    unsynchronised = edited(dump, [(packet, words) for packet in pm4.decode(dump) for words in fault(packet)])
    assert pm4.check(trace, unsynchronised).passed == passes


def test_only_the_reset_of_a_query_pool_may_run_under_a_condition_that_it_stands_under():
    begin, end = call("BeginConditionalRendering", buffer="b"), call("EndConditionalRendering")
    reset = call("ResetQueryPool", queryPool="q", queryCount=1)
    conditional = f"COND_EXEC address={B} exec_count=7\n" + dma(to=EVENT, data=0xFFFFFFFF)
    assert checked(trace_of(begin, reset, end), conditional).passed
    assert not checked(trace_of(reset), conditional).passed


def test_a_large_updates_data_is_compared_where_its_shader_reads_it():
    need_radv()

    def trace(last):
        return document(buffers={"a": {"size": 8192}}, commands=[UPDATE | {"data": [7] * 1023 + [last]}])

    dump = captured(trace(8), "navi21")
    assert not faults_in(trace(8), dump, strict=True) and faults_in(trace(9), dump)


def _write_back(address, blocks=1):
    return f"ACQUIRE_MEM coher_base={address >> 8} coher_size={blocks} gl2_wb=1\n"


@pytest.mark.parametrize("is_placed", [True, False])
@pytest.mark.parametrize(
    ("source", "start", "between", "passes"),
    [
        ("a", 0, "", False),
        ("a", 0, _write_back(A), True),
        ("a", 0, _write_back(B), False),
        ("a", 256, _write_back(EVENT), True),
        ("b", 0, _write_back(EVENT), True),
    ],
)
def test_a_dma_that_reads_past_l2_needs_what_it_reads_written_back(source, start, between, passes, is_placed):
    reading = call(
        "CopyBuffer", srcBuffer=source, dstBuffer="b", regions=[{"srcOffset": start, "dstOffset": 4096, "size": 8}]
    )
    trace = trace_of(fill(256), THEN_COPY, reading)
    trace |= {} if is_placed else {"buffers": {name: {"size": 8192} for name in "ab"}}
    past_l2 = dma(to=B + 4096, source={"a": A, "b": B}[source] + start).replace("ADDRESS_L2", "ADDRESS")
    assert checked(trace, dma(256) + between + past_l2).passed == passes


def test_a_wait_for_an_event_that_was_only_reset_orders_nothing():
    trace = trace_of(
        fill(), RESET | {"stageMask": "TOP_OF_PIPE"}, THEN_COPY | call("WaitEvents", events=["e"]), fill(64)
    )
    assert checked(trace, dma() + write(0, to=EVENT) + wait() + shader(4, A, 48, 7)).passed


def test_an_event_that_a_write_sets_has_waited_for_nothing():
    assert not checked(trace_of(fill(64), SET), shader(4, A, 48, 7) + write(1, to=EVENT)).passed


def test_a_copy_by_a_shader_after_dma_needs_no_wait_for_dispatches():
    caches = "ACQUIRE_MEM coher_size=0xffffffffffffff glv_inv=1 gl1_inv=1\n"
    listing = dma(to=B) + DMA_DONE + caches + shader(4, B, *halves(A), 48)
    assert checked(trace_of(fill() | {"dstBuffer": "b"}, THEN_COPY, copy(64)), listing).passed


def test_the_drivers_shader_starts_at_the_first_group():
    listing = "SET_SH_REG COMPUTE_START_X=1\n" + shader(64, A, 1008, 7, groups=(2, 1, 1))
    assert not checked(trace_of(fill(1024)), listing).passed


@pytest.mark.parametrize(("address", "passes"), [(B, False), (B - 1, True)])
def test_the_byte_before_a_buffer_is_not_in_it(address, passes):
    assert checked(trace_of(fill()), dma() + shader(1, address, 0, 0)).passed == passes


def test_before_gfx9_a_condition_shows_only_40_bits_of_its_address():
    begin, end = call("BeginConditionalRendering", buffer="a"), call("EndConditionalRendering")
    trace = commands_of(begin, call("Dispatch", groupCountX=1), end)
    trace["commandBuffers"]["main"]["queue"] = "graphics"
    trace["buffers"]["a"]["address"] = 1 << 44
    direct = pm4.encode("SET_PREDICATION pred_op=BOOL32 pred_bool=1 address=0", gpu="polaris10")
    packets = [each for each in pm4.lower(trace, "polaris10") if each.name != "COPY_DATA"]
    data = b"".join(direct if each.fields.get("pred_op") == "BOOL64" else each.data for each in packets)
    assert not faults_in(trace, data, gpu="polaris10")


def test_a_capture_does_not_show_which_allocation_is_a_buffers():
    need_radv()
    trace = document(buffers={"a": {"size": 64}}, commands=[fill()])
    dump = captured(trace, "navi21")
    dump = replace(dump, facts=dump.facts.without_addresses())
    trace["buffers"]["a"] |= {"allocation": "m"}
    assert not faults_in(trace, dump) and faults_in(trace, dump, strict=True)
