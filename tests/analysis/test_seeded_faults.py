"""A quick batch of the faults that tools/seeding generates. docs/figures.md has the counts of full runs."""

from collections import Counter

import pytest

from tests.helpers import need_any_radv
from tools.seeding import in_captures, in_traces
from tools.seeding.excuses import UNREAD
from tools.seeding.subjects import subjects
from tools.seeding.tally import CAUGHT, MISSED

pytestmark = [pytest.mark.any_driver, pytest.mark.oracle]


@pytest.mark.parametrize(
    ("seeder", "gpu", "trace", "sample"),
    [
        (in_captures, "navi21", "compute", 150),
        (in_captures, "navi31", "passes", 150),
        (in_captures, "polaris10", "triangle", 150),
        (in_captures, "navi21", "mesh", 60),
        (in_captures, "navi31", "transfer", 60),
        (in_traces, "vega10", "compute", 12),
        (in_traces, "navi21", "passes", 12),
    ],
)
def test_no_fault_is_missed(seeder, gpu, trace, sample):
    need_any_radv()
    outcomes = list(seeder.outcomes(subjects(gpu)[trace], gpu, sample))
    assert [outcome.change for outcome in outcomes if outcome.result == MISSED] == []
    assert Counter(outcome.result for outcome in outcomes)[CAUGHT] >= sample // 6


@pytest.mark.parametrize(
    ("gpu", "trace", "change"),
    [
        ("polaris10", "triangle", "INDIRECT_BUFFER.address"),
        ("navi31", "passes", "RELEASE_MEM.data_sel"),
        ("navi21", "generated", "WAIT_REG_MEM.mem_space"),
        ("navi21", "rays", "DISPATCH_DIRECT.compute_shader_en"),
        ("navi21", "mesh", "RELEASE_MEM.data_sel"),
        ("navi21", "transfer", "COPY_LINEAR.src_address"),
        ("gfx1201", "compute", "COMPUTE_NUM_THREAD_X.interleave_bits_x"),
    ],
)
def test_faults_that_a_sample_would_seldom_draw(gpu, trace, change):
    need_any_radv()
    outcomes = in_captures.outcomes(subjects(gpu)[trace], gpu, None, change)
    assert {outcome.result for outcome in outcomes} - {UNREAD} == {CAUGHT}
