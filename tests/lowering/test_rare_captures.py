"""Random traces that take a rare path in RADV, as the real driver recorded them. A file's name says which path."""

import pytest

import pm4
from tests.helpers import OUR_DATA, errors, need_any_radv

RARE = OUR_DATA / "radv" / "rare"


@pytest.mark.parametrize("capture", sorted(RARE.iterdir()), ids=lambda path: path.name.partition(".")[0])
def test_lowering_equals_the_driver(capture):
    report = pm4.check(capture, exact=True)
    assert report.passed and report.unit == "packets"
    assert [finding for finding in report.findings if finding.severity != "note"] == []


@pytest.mark.parametrize("capture", sorted(RARE.iterdir()), ids=lambda path: path.name.partition(".")[0])
def test_a_wrong_guess_at_the_compiler_fails_no_right_stream(capture):
    assert errors(pm4.check(capture, facts=False).findings) == []


@pytest.mark.parametrize(
    ("name", "gpu"),
    [("discarded_triangles", "vangogh"), pytest.param("discarded_patches", "phoenix", marks=pytest.mark.newest_driver)],
)
def test_probes_find_all_user_data_of_a_pipeline_that_discards_its_primitives(name, gpu, tmp_path):
    need_any_radv()
    pm4.capture_trace(pm4.load_trace(RARE / f"{name}.{gpu}.pm4.xz"), tmp_path / "capture", gpu)
    assert pm4.check(tmp_path / "capture", exact=True).passed
