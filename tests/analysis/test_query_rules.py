"""`check` on queries and on what the driver may do around them and around images, in RADV's way and in others."""

import pytest

import pm4
from tests.analysis.test_check_rules import with_kernel
from tests.analysis.test_seeded_faults import said
from tests.analysis.test_transfer_rules import (
    EVENT,
    SET,
    A,
    B,
    checked,
    copy,
    dma,
    fill,
    release,
    shader,
    trace_of,
    write,
)
from tests.helpers import codes, document, errors, need_radv
from tools.wrong_streams import captured
from tools.wrong_trace import call

RESET = call("ResetQueryPool", queryPool="q", queryCount=1)
RESULTS = call("CopyQueryPoolResults", queryPool="q", queryCount=1, dstBuffer="a", stride=8)
SAMPLING = [call("BeginQuery", queryPool="q"), call("EndQuery", queryPool="q")]
WHOLE = call("ClearColorImage", image="i", color={"float32": [0] * 4}, ranges=[{"aspectMask": "COLOR"}])
UPLOAD = call("CopyBufferToImage", srcBuffer="b", dstImage="i", regions=[{"imageExtent": {"width": 8, "height": 8}}])
CHANGE = call(
    "PipelineBarrier2", imageMemoryBarriers=[{"image": "i", "oldLayout": "UNDEFINED", "newLayout": "GENERAL"}]
)
POOL, METADATA = EVENT, 0x40_0000_0000
RESETTING = dma(32, POOL, data=0)


def of(*commands):
    pools = {"q": {"queryType": "TRANSFORM_FEEDBACK_STREAM", "queryCount": 1}}
    images = {"i": {"format": "R8G8B8A8_UNORM", "extent": {"width": 8, "height": 8}}}
    return trace_of(*commands, queryPools=pools, images=images, events={"e": {}} if SET in commands else {})


def launch(x, y=1, z=1, last=None):
    """A dispatch of one group that is given nothing."""
    sizes = zip("XYZ", (x, y, z), last or (0, 0, 0), strict=True)
    threads = " ".join(f"COMPUTE_NUM_THREAD_{axis}={size | cut << 16}" for axis, size, cut in sizes)
    return (
        f"SET_SH_REG {threads}\nSET_SH_REG COMPUTE_PGM_LO=32\nSET_SH_REG COMPUTE_PGM_RSRC2=0\n"
        f"DISPATCH_DIRECT dim_x=1 dim_y=1 dim_z=1 compute_shader_en=1 partial_tg_en={int(bool(last))}\n"
    )


def rectangle(width, height):
    return (
        f"SET_UCONFIG_REG VGT_PRIMITIVE_TYPE={{prim_type=DI_PT_RECTLIST}}\nNUM_INSTANCES num_instances=1\n"
        f"SET_CONTEXT_REG PA_SC_VPORT_SCISSOR_0_BR={width | height << 16}\nDRAW_INDEX_AUTO index_count=3\n"
    )


@pytest.mark.parametrize(
    ("command", "listing", "words"),
    [
        (WHOLE, launch(64), "only metadata"),
        (WHOLE, launch(8, 8), None),
        (WHOLE, launch(64, 2), None),
        (UPLOAD, launch(8, 8, last=(8, 8, 1)), "own draws and dispatches"),
        (UPLOAD, launch(8, 8, last=(8, 7, 1)), None),
        (UPLOAD, launch(64), None),
        (UPLOAD, rectangle(8, 8), "own draws and dispatches"),
        (RESULTS, launch(64, last=(1, 1, 1)), "own draws and dispatches"),
        (RESULTS, rectangle(1, 1), "own draws and dispatches"),
    ],
    ids=range(9),
)
def test_what_can_be_the_drivers_own_work(command, listing, words):
    report = checked(of(command), listing)
    assert [words in what for what in report.unverified] == [True] if words else not report.passed


@pytest.mark.parametrize(
    ("commands", "listing", "passes"),
    [
        ([UPLOAD], shader(4, B, 48, 7) + rectangle(8, 8), True),
        ([UPLOAD], shader(4, A, 48, 7) + rectangle(8, 8), False),
        ([RESULTS], write(0) + rectangle(1, 1), True),
        ([RESULTS], write(0, to=B) + rectangle(1, 1), False),
        ([RESET], RESETTING + write(0, to=POOL), True),
        ([RESET], write(0, to=POOL) + RESETTING, True),
        ([RESET | {"queryCount": 0}], "NOP", True),
        ([CHANGE], rectangle(8, 8), True),
        ([CHANGE, fill()], rectangle(8, 8) + dma(), True),
        ([CHANGE, fill()], dma() + rectangle(8, 8), False),
        ([CHANGE, fill()], dma(4, METADATA) * 100 + dma(), True),
        ([RESET], f"COND_EXEC address={B} exec_count=7\n" + RESETTING, False),
        ([RESET, SET], RESETTING + release(to=METADATA), True),
    ],
    ids=range(13),
)
def test_what_more_the_driver_may_do_for_a_command(commands, listing, passes):
    assert checked(of(*commands), listing).passed == passes


def test_the_reset_of_a_pool_of_counters_may_run_under_a_condition_that_it_stands_under():
    trace = of(call("BeginConditionalRendering", buffer="b"), RESET, call("EndConditionalRendering"))
    assert checked(trace, f"COND_EXEC address={B} exec_count=7\n" + RESETTING).passed


def test_a_later_commands_fill_tells_which_of_two_like_fills_is_a_buffers():
    trace = of(CHANGE, fill() | {"dstOffset": 16}, copy()) | {"buffers": {name: {"size": 64} for name in "ab"}}
    for fills in (dma(to=METADATA) + dma(to=A + 16), dma(to=A + 16) + dma(to=METADATA)):
        assert errors(checked(trace, fills + dma(source=B)).findings) == []


def test_of_two_like_fills_that_nothing_tells_apart_the_first_is_taken():
    trace = of(CHANGE, fill()) | {"buffers": {"a": {"size": 64}}}
    assert checked(trace, dma() + dma(to=METADATA)).rows[1].place == "ib0+0"
    assert codes(errors(checked(of(CHANGE, fill()), dma(to=METADATA) * 2).findings)) == ["mismatch"]


def test_like_work_that_follows_a_wait_already_stays_with_its_command():
    wait = "EVENT_WRITE event_index=PARTIAL_FLUSH event_type=PS_PARTIAL_FLUSH\n"
    rows = checked(of(UPLOAD, UPLOAD), (rectangle(8, 8) + wait) * 3).rows
    assert [row.place for row in rows] == ["ib0+8", "ib0+21"]


@pytest.mark.parametrize(
    ("kind", "gpu", "queue"),
    [
        ("OCCLUSION", "gfx12", "graphics"),
        ("PIPELINE_STATISTICS", "navi21", "compute"),
        ("TRANSFORM_FEEDBACK_STREAM", "navi21", "graphics"),
        ("TRANSFORM_FEEDBACK_STREAM", "navi31", "graphics"),
    ],
)
def test_a_query_is_sampled_into_its_place(kind, gpu, queue):
    need_radv()
    pool = {"queryType": kind, "queryCount": 2} | {"pipelineStatistics": "COMPUTE_SHADER_INVOCATIONS"}
    trace = document(queryPools={"q": pool}, queue=queue, commands=SAMPLING)
    dump = captured(trace, gpu)
    assert said(trace, dump) == ""
    assert "the query should be" in said(trace | {"commands": [each | {"query": 1} for each in SAMPLING]}, dump)


def test_the_mark_of_a_copied_count_follows_it_at_once():
    need_radv()
    pools = {"q": {"queryType": "PRIMITIVES_GENERATED", "queryCount": 1}}
    trace = document(queryPools=pools, queue="graphics", commands=SAMPLING)
    packets = [each for each in pm4.decode(captured(trace, "navi31")) if each.name in ("COPY_DATA", "WRITE_DATA")]
    at = 1 + next(i for i, each in enumerate(packets) if each.name == "COPY_DATA")
    before, after = (b"".join(each.data for each in part) for part in (packets[:at], packets[at:]))
    between = pm4.encode(write(0, to=METADATA), gpu="navi31")
    assert said(trace, before + after, gpu="navi31") == "" != said(trace, before + between + after, gpu="navi31")
    count, mark = packets[at - 1].data, packets[at].data
    assert said(trace, (before + after).replace(count + mark, mark + count + between), gpu="navi31")


def test_a_programs_changed_dispatch_is_not_passed_over_like_the_drivers():
    def trace(first):
        more = [CHANGE, *(call("Dispatch", groupCountX=each) for each in (first, 2, 1))]
        made = with_kernel("layout(push_constant) uniform P { uint n; }; void main() {}", [0], after=more)
        return made | {"images": of()["images"]}

    report = pm4.check(trace(1), pm4.lower(trace(9), "navi21").to_dump())
    assert [each.status == "differs" for each in report.rows[-3:]] == [True, False, False]


def test_two_commands_that_tell_where_a_buffer_is_before_a_choice_of_like_fills():
    trace = of(copy(), copy(), CHANGE, fill()) | {"buffers": {name: {"size": 64} for name in "ab"}}
    listing = dma(source=B) + dma(to=A + 4, source=B) + dma(to=METADATA) + dma()
    assert codes(errors(checked(trace, listing).findings)) == ["mismatch"]
