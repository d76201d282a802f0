"""Random traces on real RADV. PM4_ORACLE_CASES sets how many there are for each GPU."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

import pm4
from tests.helpers import GPUS, errors, need_radv
from tools.traces.random_compute import traces

pytestmark = pytest.mark.oracle
CASES = int(os.environ.get("PM4_ORACLE_CASES", "2"))


def hold_to_radv(gpu, capture, cases, is_simplified):
    need_radv()

    @seed(GPUS.index(gpu))
    @settings(
        max_examples=cases,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(traces(GPUS.index(gpu) >= GPUS.index("navi10"), is_simplified))
    def case(document):
        trace = pm4.load_trace(document)
        pm4.capture_trace(trace, capture, gpu, facts=is_simplified)
        report = pm4.check(trace, capture, gpu=gpu, exact=True, facts=is_simplified)
        assert [finding for finding in report.findings if finding.severity != "note"] == []
        assert report.equal == report.compared > 0
        assert errors(pm4.check(trace, capture, gpu=gpu, facts=is_simplified).findings) == []

    case()


@pytest.mark.parametrize("gpu", GPUS)
def test_lowering_equals_radv_from_reflection_alone(gpu, tmp_path):
    hold_to_radv(gpu, tmp_path / "capture", CASES, is_simplified=False)


@pytest.mark.parametrize("gpu", GPUS if CASES > 2 else GPUS[::5])
def test_simplified_kernels_equal_radv_with_the_compilers_facts(gpu, tmp_path):
    hold_to_radv(gpu, tmp_path / "capture", max(CASES // 5, 2), is_simplified=True)
