"""Recordings of real programs, against what real RADV wrote for them on the drm-shim."""

import pytest

import pm4
from tests.helpers import SHARED, errors, need_radv, shared
from tools.call_share import compare

NAMES = sorted(path.stem for path in SHARED.glob("graphics/*.gfxr")) or ["vkcube.navi21"]
WITH_FACTS = [
    "godot_mobile.navi21",
    "vkcube.gfx12",
    "vkd3d_gears.navi21",
    "wgpu_msaa.polaris10",
    "wgpu_shadow.navi31",
    "zink_stages.vega10",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_agrees_with_its_dump(name):
    report = pm4.check(shared(f"graphics/{name}.gfxr"), shared(f"graphics/{name}.pm4.xz"))
    assert errors(report.findings) == [] and report.equal == report.compared > 0


@pytest.mark.oracle
@pytest.mark.parametrize("name", WITH_FACTS)
def test_with_facts_every_call_becomes_radvs_packets(name, tmp_path):
    need_radv()
    recording, facts = shared(f"graphics/{name}.gfxr"), tmp_path / "facts"
    pm4.capture_trace(recording, facts, name.partition(".")[2])
    assert [each.command for each in compare(recording, facts) if not each.is_equal] == []
    assert errors(pm4.check(recording, shared(f"graphics/{name}.pm4.xz"), exact=True, facts=facts).findings) == []


def test_recordings_from_other_gpus_lower():
    paths = list(shared("graphics/upstream").glob("*.gfxr"))
    assert len(paths) >= 9 and [each for path in paths for each in errors(pm4.lower(path).findings)] == []
