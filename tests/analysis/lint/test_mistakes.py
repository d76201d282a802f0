"""Hand-written traces that Vulkan forbids, that are too large, or that are only spelt in an unusual way."""

import pytest

import pm4
from tests.helpers import codes, errors, example_document, shared

MISTAKES = [
    "area", "bc_target", "clear_index", "colour_as_depth", "compute_queue", "copy_in_pass", "copy_past_image",
    "depth_as_colour", "end_renderpass", "format_mismatch", "index_past_end", "no_end", "no_formats", "no_transition",
    "no_vertexbuffer", "resolve_1x", "samples", "small_staging", "three_samples", "usage", "view_layer", "view_level",
    "zero_layers", "zero_viewport",
]  # fmt: skip
TOO_LARGE = [
    "blit_z", "clear_layers", "copy_depth", "copy_layers", "firstviewport", "linewidth", "queries", "samples",
    "timestamps", "viewport_float",
]  # fmt: skip


def case(name):
    return shared(f"cases-1.1/scale/{name}")


def test_a_pass_that_never_ends_is_blamed_on_its_start():
    trace = example_document("triangle")
    trace["commands"].pop()
    (finding,) = errors(pm4.lint(trace, gpu="navi21"))
    assert (finding.code, finding.command.cmd) == ("invalid-trace", "vkCmdBeginRendering")


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_an_error_for_lint_and_a_warning_elsewhere(name):
    path = case(f"bad_{name}.json")
    assert "invalid-trace" in codes(errors(pm4.lint(path, gpu="navi21")))
    found = pm4.lower(path, "navi21").findings
    assert "invalid-trace" in codes(found) and not errors(found)


@pytest.mark.parametrize(
    "name", [*(f"huge_{name}.json" for name in TOO_LARGE), "dma.json", "first_scissor.gfxr", "viewport_inf.gfxr"]
)
def test_what_no_gpu_could_take_gets_one_line(name, cli):
    status, out, err = cli("lower", case(name), "-o", "/dev/null", "--gpu", "gfx12")
    assert (status, out, err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("name", ["vk_true", "stype", "suspend"])
def test_an_unusual_spelling_is_no_mistake(name):
    assert not errors(pm4.lint(case(f"odd_{name}.json"), gpu="navi21"))
