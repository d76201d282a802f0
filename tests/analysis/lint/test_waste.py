"""Notes on waste. For each rule, real RADV writes less once the change that the note proposes is made."""

import pytest

import pm4
from pm4.analysis.common.costs import cost_of
from tests.analysis.lint.frames import WASTEFUL_AND_MENDED
from tests.helpers import EXAMPLES, codes, need_any_radv

GPU = "vega10"


@pytest.mark.parametrize("code", WASTEFUL_AND_MENDED)
def test_waste_gets_one_note_and_the_mended_frame_none(code):
    wasteful, mended = WASTEFUL_AND_MENDED[code]
    assert [(finding.severity, finding.code) for finding in pm4.lint(wasteful, gpu=GPU)] == [("note", code)]
    assert pm4.lint(mended, gpu=GPU) == []


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("wide-barrier", "flushes"),
        ("needless-decompression", "draws"),
        ("redundant-bind", "packets"),
        ("overwritten-target", "draws"),
        ("slow-clear", "draws"),
    ],
)
def test_the_change_removes_that_cost_on_real_radv(code, count, tmp_path):
    need_any_radv()
    counts = []
    for trace in WASTEFUL_AND_MENDED[code]:
        pm4.capture_trace(trace, tmp_path / "capture", GPU)
        counts.append(getattr(cost_of(pm4.decode(tmp_path / "capture")), count))
    assert counts[0] > counts[1]


def test_a_barrier_that_repeats_another_costs_real_radv_what_the_model_says(tmp_path):
    """The driver merges barriers with no work between them, unless a query or the like makes it emit the first."""
    need_any_radv()
    real, modelled = [], []
    for trace in WASTEFUL_AND_MENDED["repeated-barrier"]:
        pm4.capture_trace(trace, tmp_path / "capture", GPU)
        real.append(cost_of(pm4.decode(tmp_path / "capture")).packets)
        modelled.append(cost_of(pm4.lower(trace, GPU, facts=tmp_path / "capture")).packets)
    assert real[0] - real[1] == modelled[0] - modelled[1]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_the_examples_waste_nothing(path):
    assert codes(pm4.lint(path, gpu="navi21")) == []
