"""Streams from real RADV that pm4 once judged wrongly, each with the status that is true."""

import pytest

import pm4
from tests.helpers import shared

CASES = {
    "other texture": ("check --exact textured.json other_texture.pm4.xz", 1),
    "vertex stride": ("check textured.json vertex_stride.pm4.xz", 1),
    "source of a copy": ("check transfers.json copy_source.pm4.xz", 1),
    "colour of a fast clear": ("check passes.json clear_colour.pm4.xz", 1),
    "clear for load": ("check passes.json clear_for_load.pm4.xz", 1),
    "DCC never initialised": ("check passes.json no_init.pm4.xz", 1),
    "other shader": ("check --exact computed.json other_shader.pm4.xz", 1),
    "push constant without facts": ("check program.gfxr program_push.pm4.xz", 1),
    "null shader without facts": ("check cube.gfxr cube_null_shader.pm4.xz", 1),
    "first vertex without facts": ("check program.gfxr program_first_vertex.pm4.xz", 1),
    "no feedback without facts": ("check --no-facts fed_back.json no_feedback.pm4.xz", 1),
    "clip rule": ("check textured.json cliprect.pm4.xz", 1),
    "clip rule in diff": ("diff textured.pm4.xz cliprect.pm4.xz", 1),
    "depth target in diff": ("diff passes.pm4.xz other_depth.pm4.xz", 1),
    "preamble": ("check --exact textured.json preamble.pm4.xz", 1),
    "race after a clear": ("check cleared.json clear_race.pm4.xz", 1),
    "flush of stencil": ("check ordered.json stencil_flush.pm4.xz", 1),
    "other queue": ("check ordered.json other_queue.pm4.xz", 1),
    "wait for a query": ("check multisampled.json no_query_wait.pm4.xz", 1),
    "right textures": ("check --strict --exact textured.json textured.pm4.xz", 0),
    "right passes": ("check --strict passes.json passes.pm4.xz", 0),
    "decompression before a copy": ("check readback.json readback.polaris10.pm4.xz", 0),
    "layers": ("check layers.json layers.pm4.xz", 0),
    "timestamp of several views": ("check multiview_timestamp.json multiview_timestamp.pm4.xz", 0),
    "no draws": ("check zero_draws.json zero_draws.pm4.xz", 0),
    "clears of odd formats": ("check --exact odd_clears.json odd_clears.pm4.xz", 0),
    "96 bits on Mesa 26": ("check rgb32.json rgb32.mesa26.pm4.xz", 0),
    "chip from the capture": ("check --no-facts --gpu gfx10.3 multisampled.json occlusion.vangogh.pm4.xz", 0),
    "strict with a clear": ("check --strict readback.json readback.navi21.pm4.xz", 0),
    "race of two transfers": ("lint lint_race.json", 1),
    "race by a transition": ("lint lint_race_by_transition.json", 1),
    "race after 300 accesses": ("lint lint_race_after_300.json", 1),
}
PROGRAMS = {
    "linear target on gfx12": ("check vkcube.gfx12.gfxr vkcube.gfx12.pm4.xz", 3),
    "device of a compute program": (
        "check --exact --facts taichi.navi21.facts.pm4.xz taichi.navi21.gfxr taichi.navi21.pm4.xz",
        3,
    ),
    "null shaders on Mesa 26": ("check --exact --facts cube26.facts.pm4.xz cube26.gfxr cube26.null_ps.pm4.xz", 1),
    "no binning": ("diff one_draw.base.pm4.xz one_draw.nobinning.pm4.xz", 0),
    "no DCC": ("diff one_draw.base.pm4.xz one_draw.nodcc.pm4.xz", 0),
}


@pytest.mark.parametrize("name", [*CASES, *PROGRAMS])
def test_the_status_is_the_true_one(name, cli, monkeypatch):
    monkeypatch.chdir(shared("cases-1.1/verdicts" if name in CASES else "cases-1.1/programs"))
    command, status = (CASES | PROGRAMS)[name]
    assert cli(*command.split()).status == status


def test_diff_names_what_changes_only_speed():
    base, other, slow = (
        shared(f"cases-1.1/programs/one_draw.{name}.pm4.xz") for name in ("base", "nobinning", "nodcc")
    )
    assert any(
        "PA_SC_BINNER_CNTL_0" in found.message and found.effect == "speed"
        for found in pm4.diff(base, other).differences
    )
    assert any("DCC" in found.message and found.effect == "speed" for found in pm4.diff(base, slow).differences)
