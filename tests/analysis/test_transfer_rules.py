"""`check` on transfers, events and timestamps that are done in another way than RADV's, rightly or wrongly."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.test_seeded_faults import said, seeded, zero
from tests.helpers import barrier, codes, commands_of, document, errors, need_radv
from tools.wrong_streams import bare, captured, dropped, edited, in_any_register, in_field
from tools.wrong_trace import call

A, B = 0x10_0000_0000, 0x20_0000_0000


def trace_of(*commands, **more):
    buffers = {"a": {"size": 8192, "address": A}, "b": {"size": 8192, "address": B}}
    pools = {"q": {"queryCount": 1}}
    return document(buffers=buffers, events={"e": {}}, queryPools=pools, queue="graphics", commands=[*commands]) | more


def fill(size=8, data=7):
    return call("FillBuffer", dstBuffer="a", size=size, data=data)


def copy(size=8, source=0, buffer="b"):
    return call("CopyBuffer", srcBuffer=buffer, dstBuffer="a", regions=[{"srcOffset": source, "size": size}])


def dma(size=8, to=A, source=None, data=7):
    origin = f"src_sel=DATA data={data}" if source is None else f"src_sel=ADDRESS_L2 src_address={source}"
    return f"DMA_DATA dst_sel=ADDRESS_L2 dst_address={to} {origin} byte_count={size}\n"


def write(*data, to=A):
    return f"WRITE_DATA dst_sel=MEMORY address={to} data=[{','.join(map(str, data))}]\n"


def release(kind="VALUE_32BIT", data=1, event="BOTTOM_OF_PIPE_TS", to=0x30_0000_0000):
    return f"RELEASE_MEM event_index=END_OF_PIPE event_type={event} data_sel={kind} address={to} data={data}\n"


def wait(to=0x30_0000_0000):
    return f"WAIT_REG_MEM function=EQUAL mem_space=MEMORY mask=0xffffffff reference=1 address={to}\n"


def halves(address):
    return address & 0xFFFF_FFFF, address >> 32


def shader(items, address, *more, groups=None, ids=1, code=16):
    """One of a driver's own: a group of 64 cut to so many work-items, or whole groups."""
    data = " ".join(f"COMPUTE_USER_DATA_{i}={value}" for i, value in enumerate((*halves(address), *more), 2))
    x, y, z = groups or (1, 1, 1)
    return (
        f"SET_SH_REG COMPUTE_PGM_RSRC2={{user_sgpr={len(more) + 4} tgid_x_en={ids}}}\n"
        f"SET_SH_REG COMPUTE_NUM_THREAD_X={64 | items << 16}\n"
        "SET_SH_REG COMPUTE_NUM_THREAD_Y=0x10001 COMPUTE_NUM_THREAD_Z=0x10001\n"
        f"SET_SH_REG COMPUTE_PGM_LO={code}\nSET_SH_REG {data}\n"
        f"DISPATCH_DIRECT dim_x={x} dim_y={y} dim_z={z} compute_shader_en=1 partial_tg_en={int(not groups)}\n"
    )


def checked(trace, listing):
    return pm4.check(trace, pm4.encode(listing, gpu="navi21"), gpu="navi21")


UPDATE = call("UpdateBuffer", dstBuffer="a", data=[7, 7])
SET, RESET = (call(f"{verb}Event", event="e", stageMask="ALL_COMMANDS") for verb in ("Set", "Reset"))
TIME = call("WriteTimestamp", pipelineStage="ALL_COMMANDS", queryPool="q", query=0)
WAIT = call("WaitEvents", events=["e"], srcStageMask="HOST", dstStageMask="TRANSFER")
EVENT, FENCE = 0x30_0000_0000, "CACHE_FLUSH_AND_INV_TS_EVENT"
DRAW, DMA_DONE = "DRAW_INDEX_AUTO index_count=3\n", "DMA_DATA cp_sync=1\n"


@pytest.mark.parametrize(
    ("commands", "listing", "status"),
    [
        ([fill()], dma(), "ok"),
        ([fill()], write(7, 7), "ok"),
        ([fill()], dma(4) + dma(4, A + 4), "ok"),
        ([fill()], dma(4, A + 4) + dma(4), "ok"),
        ([fill()], dma(4) + dma(4), "differs"),
        ([fill()], dma(4) + dma(4, A + 4, data=8), "differs"),
        ([fill()], dma(4) + write(7, to=A + 4), "differs"),
        ([fill()], dma(data=8), "differs"),
        ([fill()], write(7, 8), "missing"),
        ([fill()], write(7), "missing"),
        ([fill()], dma(source=B), "missing"),
        ([fill()], DRAW, "missing"),
        ([copy()], dma(source=B), "ok"),
        ([copy()], dma(source=B + 4), "differs"),
        ([copy()], dma(), "missing"),
        ([copy()], write(7, 7), "missing"),
        ([copy(source=32, buffer="a")], dma(source=A + 32), "ok"),
        ([copy()], dma(to=EVENT, source=EVENT + 32) + dma(source=B), "ok"),
        ([UPDATE], write(7, 7), "ok"),
        ([UPDATE], write(7, 8), "differs"),
        ([UPDATE], dma(source=EVENT), "unverified"),
        ([UPDATE], dma(), "missing"),
        ([SET], release(), "unverified"),
        ([SET], write(1, to=EVENT), "unverified"),
        ([SET], write(1, 1, to=EVENT), "missing"),
        ([SET], dma(4, EVENT, data=1), "missing"),
        ([SET], release("VALUE_64BIT"), "missing"),
        ([SET], release("GPU_CLOCK"), "missing"),
        ([SET], release(data=0), "differs"),
        ([SET], release(event=FENCE), "missing"),
        ([RESET], release(data=0), "unverified"),
        ([RESET], "WRITE_DATA dst_sel=MEMORY engine_sel=PFP address=0x800000001000 data=[0]\n", "missing"),
        ([TIME], release("GPU_CLOCK"), "unverified"),
        ([TIME], release(), "missing"),
        ([WAIT], wait(), "unverified"),
        ([WAIT], release(event=FENCE) + wait(), "missing"),
        ([SET], f"COND_EXEC address={B} exec_count=8\n" + release(), "differs"),
        ([WAIT], f"COND_EXEC address={B} exec_count=7\n" + wait(), "differs"),
        ([fill(64)], shader(4, A, 48, 7), "unverified"),
        ([fill(64)], shader(4, A, 48, 7, groups=(1, 1, 1)), "unverified"),
        ([fill(1024)], shader(64, A, 1008, 7, groups=(1, 1, 1)), "unverified"),
        ([fill(1040)], shader(64, A, 1024, 7, groups=(1, 1, 1)), "missing"),
        ([fill(1024)], shader(64, A, 1008, 7, groups=(2, 1, 1)), "missing"),
        ([fill(1040)], shader(64, A, 1024, 7, groups=(2, 1, 1)), "unverified"),
        ([fill(2048)], shader(64, A, 2032, 7, groups=(1, 2, 1)), "missing"),
        ([fill(2048)], shader(64, A, 2032, 7, groups=(1, 1, 2)), "missing"),
        ([fill(64)], shader(5, A, 48, 7), "differs"),
        ([fill(64)], shader(4, A, 48, 7, ids=0), "differs"),
        ([fill(64)], shader(4, A, 48, 7).partition("\n")[2], "differs"),
        ([copy(64)], shader(4, B, *halves(A), 48), "unverified"),
        ([copy(64)], shader(4, B + 16, *halves(A), 48), "differs"),
        ([fill(16)], shader(1, A, 0, 7), "unverified"),
    ],
)
def test_one_command(commands, listing, status):
    report = checked(trace_of(*commands), listing)
    assert (report.rows[0].status, report.passed) == (status, status in ("ok", "unverified"))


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


@pytest.mark.parametrize(
    ("extra", "is_recorded", "expected"),
    [
        (dma(to=B), False, ["extra-work"]),
        (dma(to=EVENT, source=B), False, ["extra-work"]),
        (dma(to=B, source=B + 32), False, ["extra-work"]),
        (dma(to=B, source=B + 32), True, []),  # A real program may have freed the buffer by then.
        (dma(to=B), True, ["extra-work"]),
        (dma(to=EVENT), False, ["drivers-choice"]),
        (dma(to=EVENT, source=EVENT + 32), False, []),
        (release(event=FENCE), False, []),
        (wait(B), False, ["extra-work"]),
        (wait(), False, ["drivers-choice", "unverified"]),
        (DRAW, False, ["extra-work"]),
    ],
)
def test_more_than_the_trace_asks_for(extra, is_recorded, expected):
    trace = trace_of(fill(), recorded=is_recorded, events={}, queryPools={})
    assert [code for code in codes(checked(trace, dma() + extra).findings) if code != "more-than-needed"] == expected


def test_a_write_may_be_harmful_while_some_object_is_not_placed():
    assert any("harmless" in what for what in checked(trace_of(fill()), dma() + dma(to=EVENT)).unverified)


def test_a_transfer_that_does_nothing_needs_no_packet():
    assert checked(trace_of(copy(buffer="a"), fill()), dma()).passed


def test_a_value_that_a_recording_lost_is_not_verified():
    report = checked(trace_of(UPDATE | {"data": [7, None]}, recorded=True), write(7, 9))
    assert report.passed and any("leaves open" in what for what in report.unverified)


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
    assert said(trace, dump, strict=True) == "" != said(trace, seeded(dump, fault))


def test_an_event_is_at_the_start_of_its_allocation():
    need_radv()
    trace = document(events={"e": {}}, commands=[SET])
    dump = captured(trace, "navi21")
    for distance in (8, 1 << 36):
        wrong = seeded(dump, in_field("RELEASE_MEM", {"address": lambda old, distance=distance: old + distance}))
        assert "is not that far into any allocation" in said(trace, wrong) and said(trace, bare(wrong)) == ""


def test_two_buffers_cannot_have_one_address():
    trace = trace_of(fill(), fill() | {"dstBuffer": "b"}, buffers={name: {"size": 8} for name in "ab"})
    assert "where buffer a is" in errors(checked(trace, dma() + dma()).findings)[0].message
    assert checked(trace, dma() + dma(to=A + 8)).passed and checked(trace | {"recorded": True}, dma() + dma()).passed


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


def test_the_drivers_fill_and_copy_are_two_shaders():
    trace = trace_of(fill(64), copy(64))
    for code, passes in ((32, True), (16, False)):
        assert checked(trace, shader(4, A, 48, 7) + shader(4, B, *halves(A), 48, code=code)).passed == passes


def test_a_large_updates_data_is_compared_where_its_shader_reads_it():
    need_radv()

    def trace(last):
        return document(buffers={"a": {"size": 8192}}, commands=[UPDATE | {"data": [7] * 1023 + [last]}])

    dump = captured(trace(8), "navi21")
    assert said(trace(8), dump, strict=True) == "" and "byte 4092 of the update's data" in said(trace(9), dump)


THEN_COPY = barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ")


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


def test_a_buffer_cannot_start_inside_another():
    trace = trace_of(fill(), fill() | {"dstBuffer": "b"}, buffers={name: {"size": 16} for name in "ab"})
    data = pm4.encode(dma() + dma(to=A + 8), gpu="navi21")
    (found,) = errors(pm4.check(trace, data, gpu="navi21").findings)
    assert (found.code, found.offset) == ("mismatch", 7) and found.message.endswith("inside buffer a")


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
    assert said(trace, data, gpu="polaris10") == ""


def test_a_capture_does_not_show_which_allocation_is_a_buffers():
    need_radv()
    trace = document(buffers={"a": {"size": 64}}, commands=[fill()])
    dump = captured(trace, "navi21")
    dump = replace(dump, facts=dump.facts.without_addresses())
    trace["buffers"]["a"] |= {"allocation": "m"}
    assert said(trace, dump) == "" and "only held to each other" in said(trace, dump, strict=True)
