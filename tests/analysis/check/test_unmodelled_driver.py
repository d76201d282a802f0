"""Random traces as RADV 26.1.6 recorded them. pm4 knows that driver by its effects, and not packet for packet."""

import pytest

import pm4
from pm4.analysis.compare.differences import Unverified
from pm4.hardware.gpus import find_gpu
from pm4.hardware.registers import registers_of
from tests.helpers import OUR_DATA
from tools.seeding.edits import in_any_register, seeded

UNMODELLED = OUR_DATA / "radv" / "unmodelled"


@pytest.mark.parametrize("capture", sorted(UNMODELLED.iterdir()), ids=lambda path: path.name.partition(".")[0])
def test_a_right_stream_passes_by_effect(capture):
    assert pm4.check(capture).passed


def test_exact_is_inconclusive_and_says_why():
    report = pm4.check(UNMODELLED / "upload_by_compute.navi31.pm4.xz", exact=True)
    assert report.verdict is pm4.Verdict.INCONCLUSIVE and Unverified.EXACT_NEEDS_MODEL in report.not_compared


@pytest.mark.parametrize(
    ("register", "field", "verdict"),
    [
        ("PA_SU_SC_MODE_CNTL", "face", pm4.Verdict.FAIL),
        ("PA_SC_MODE_CNTL_1", "ps_iter_sample", pm4.Verdict.INCONCLUSIVE),
    ],
)
def test_a_wrong_stream_does_not_pass(register, field, verdict):
    capture = UNMODELLED / "eight_samples.navi31.pm4.xz"
    mask = registers_of(find_gpu("navi31"))[register].field(field).mask
    wrong = seeded(pm4.decode(capture).dump, in_any_register(register, lambda value: value ^ mask))
    assert pm4.check(capture, wrong).verdict is verdict
