"""`check` on queries and on what the driver may do around them and around images, in RADV's way and in others."""

import pytest

import pm4
from tests.analysis.builders import faults_in, with_kernel
from tests.analysis.check.listings import (
    EVENT,
    SET,
    B,
    checked,
    dma,
    fill,
    trace_of,
)
from tests.helpers import codes, document, errors, need_radv
from tools.seeding.edits import captured
from tools.traces.calls import call

RESET = call("ResetQueryPool", queryPool="q", queryCount=1)
SAMPLING = [call("BeginQuery", queryPool="q"), call("EndQuery", queryPool="q")]
CHANGE = call(
    "PipelineBarrier2", imageMemoryBarriers=[{"image": "i", "oldLayout": "UNDEFINED", "newLayout": "GENERAL"}]
)
POOL, METADATA = EVENT, 0x40_0000_0000
RESETTING = dma(32, POOL, data=0)


def of(*commands):
    pools = {"q": {"queryType": "TRANSFORM_FEEDBACK_STREAM", "queryCount": 1}}
    images = {"i": {"format": "R8G8B8A8_UNORM", "extent": {"width": 8, "height": 8}}}
    return trace_of(*commands, queryPools=pools, images=images, events={"e": {}} if SET in commands else {})


def test_the_reset_of_a_pool_of_counters_may_run_under_a_condition_that_it_stands_under():
    trace = of(call("BeginConditionalRendering", buffer="b"), RESET, call("EndConditionalRendering"))
    assert checked(trace, f"COND_EXEC address={B} exec_count=7\n" + RESETTING).passed


def test_of_two_like_fills_that_nothing_tells_apart_the_first_is_taken():
    trace = of(CHANGE, fill()) | {"buffers": {"a": {"size": 64}}}
    assert checked(trace, dma() + dma(to=METADATA)).rows[1].place == "ib0+0"
    assert codes(errors(checked(of(CHANGE, fill()), dma(to=METADATA) * 2).findings)) == ["mismatch"]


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
    assert not faults_in(trace, dump)
    assert faults_in(trace | {"commands": [each | {"query": 1} for each in SAMPLING]}, dump)


def test_a_programs_changed_dispatch_is_not_passed_over_like_the_drivers():
    def trace(first):
        more = [CHANGE, *(call("Dispatch", groupCountX=each) for each in (first, 2, 1))]
        made = with_kernel("layout(push_constant) uniform P { uint n; }; void main() {}", [0], after=more)
        return made | {"images": of()["images"]}

    report = pm4.check(trace(1), pm4.lower(trace(9), "navi21").to_dump())
    assert [each.status == "differs" for each in report.rows[-3:]] == [True, False, False]
