"""What `explain` says of frames, passes and calls."""

import pytest

import pm4
from pm4.analysis.explain.explain import explain_briefly
from pm4.importers import load
from pm4.radv.meta import MetaOp
from pm4.render.overview import overview_json
from tests.analysis.lint.frames import WASTEFUL_AND_MENDED
from tests.helpers import CAPTURES, shared


def test_a_decompression_is_named_and_ranked_under_its_barrier():
    found = pm4.explain(
        shared("cases-1.1/programs/wasteful_frame.json"), dump=shared("cases-1.1/programs/wasteful_frame.vega10.pm4.xz")
    )
    call = next(call for call in found.overview.frames.costliest if MetaOp.DECOMPRESS_DCC in call.cost.own_work)
    assert (call.command.position, call.cost.waits > 0) == (11, True)


def test_each_pass_has_its_own_draws():
    (frame,) = pm4.explain(WASTEFUL_AND_MENDED["redundant-bind"][0], "navi21").overview.frames.frames
    assert [(shown.targets, shown.cost.draws) for shown in frame.passes] == [(["picture"], 2)]


def test_a_mesh_draw_with_a_task_shader_is_one_draw_of_the_programs():
    overview = pm4.explain(CAPTURES / "mesh" / "navi31.pm4").overview
    assert (overview.draws, overview.dispatches, list(overview.pipelines)) == (1, 0, ["mesh"])


@pytest.mark.parametrize("name", ["graphics/godot_mobile.navi21.gfxr", "apps/llama.navi21.gfxr"])
def test_a_summary_by_parts_is_that_of_the_whole(name, monkeypatch):
    whole = pm4.explain(shared(name))
    monkeypatch.setattr(load.trace_parts, "__defaults__", (*load.trace_parts.__defaults__[:-1], 60))
    by_parts = explain_briefly(shared(name))
    mine, theirs = (overview_json(found.overview) for found in (by_parts, whole))
    for key in ("submits", "passes", "draws", "dispatches", "barriers", "pipelines", "own_work", "frames"):
        assert mine[key] == theirs[key]
    assert by_parts.merging.merged.submits == whole.merging.merged.submits


def test_a_reason_never_gives_other_numbers_than_its_packet():
    found = pm4.explain(CAPTURES / "saxpy" / "navi21.pm4")
    trace = pm4.load_trace(found.lowered.trace.to_json().replace('"groupCountX": 8', '"groupCountX": 9').encode())
    launches = [p for ib in pm4.explain(trace, dump=found.dump).ibs for p in ib.packets if p.name == "DISPATCH_DIRECT"]
    assert [(packet.number("dim_x"), "9" in packet.origin.why) for packet in launches] == [(8, False)]
