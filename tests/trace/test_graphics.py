"""Graphics traces: written by hand, imported, saved, and replayed on real drivers."""

import json
import shutil

import png
import pytest

import pm4
from tests.helpers import (
    CAPTURES,
    EXAMPLES,
    GPUS,
    codes,
    need_lavapipe,
    need_radv,
    program,
    run_process,
    shared,
)


def triangle():
    loaded = json.loads((EXAMPLES / "triangle.json").read_text())
    for stage in loaded["pipelines"]["triangle"]["stages"]:
        stage["spirv"] = str(EXAMPLES / stage["spirv"])
    return loaded


def with_render_pass():
    loaded = triangle()
    del loaded["pipelines"]["triangle"]["colorAttachmentFormats"]
    loaded["pipelines"]["triangle"]["renderPass"] = "only"
    attachment = {"format": "R8G8B8A8_UNORM", "loadOp": "CLEAR"}
    loaded["renderPasses"] = {
        "only": {"attachments": [attachment], "subpasses": [{"colorAttachments": [{"attachment": 0}]}]}
    }
    loaded["framebuffers"] = {"frame": {"renderPass": "only", "attachments": ["target"], "width": 256, "height": 256}}
    begin = {"renderPass": "only", "framebuffer": "frame", "clearValues": [{"color": {"float32": [0, 0, 0.25, 1]}}]}
    loaded["commands"] = [
        {"cmd": "vkCmdBeginRenderPass", **begin},
        *loaded["commands"][2:-1],
        {"cmd": "vkCmdEndRenderPass"},
    ]
    return loaded


@pytest.mark.parametrize("trace", [triangle, with_render_pass])
def test_lavapipe_draws_the_triangle(trace, tmp_path):
    need_lavapipe()
    (tmp_path / "trace.json").write_text(pm4.load_trace(trace()).to_json())
    result = run_process("run", tmp_path / "trace.json", "--device", "llvmpipe", "--png", tmp_path / "out.png")
    assert result.returncode == 0, result.stderr
    width, height, rows, _ = png.Reader(bytes=(tmp_path / "out.png").read_bytes()).read()
    rows = list(rows)
    assert (width, height, tuple(rows[0][:4])) == (256, 256, (0, 0, 64, 255))
    for channel, (x, y) in enumerate([(128, 32), (224, 227), (31, 227)]):
        pixel = list(rows[y][4 * x : 4 * x + 3])
        assert pixel.pop(channel) > 235 and max(pixel) < 15


@pytest.mark.parametrize("gpu", GPUS)
def test_radv_draws_the_triangle(gpu):
    last = run_process("state", CAPTURES / "triangle" / f"{gpu}.pm4", text=True).stdout.split("DRAW_INDEX_AUTO: ")[-1]
    assert (
        last.startswith("3 indices as triangles into ") and "256 x 256" in last and " RGBA8, " in last.splitlines()[0]
    )


def test_a_command_that_is_not_lowered_is_never_passed_in_silence():
    trace = triangle()
    trace["commands"].insert(-1, {"cmd": "vkCmdDrawMeshTasksEXT", "lowered": False})
    for findings in (pm4.lower(trace).findings, pm4.check(trace, CAPTURES / "triangle/navi21.pm4").findings):
        assert "not-lowered" in codes(findings)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda trace: trace["commands"].pop(0), "vkCmdDraw.*outside a render pass"),
        (lambda trace: trace["commands"].pop(1), "vkCmdDraw.*no pipeline bound"),
        (lambda trace: trace["commands"][0].pop("clearValues"), "clearValues: attachment 0 is cleared"),
        (lambda trace: trace["commands"].insert(1, trace["commands"][0]), "inside a render pass"),
        (lambda trace: trace["framebuffers"]["frame"].update(attachments=["targte"]), "did you mean target"),
        (lambda trace: trace["framebuffers"]["frame"].update(attachments=[]), "has 1 attachments, and is given 0"),
        (
            lambda trace: trace["renderPasses"]["only"].update(attachments=[]),
            r"subpasses\[0\]: the pass has no attachment 0",
        ),
        (lambda trace: trace["pipelines"]["triangle"]["stages"].pop(0), "has a vertex stage"),
        (lambda trace: trace["pipelines"]["triangle"]["stages"][1].pop("stage"), r"stages\[1\]: the key 'stage'"),
        (lambda trace: trace["pipelines"]["triangle"].update(subpass=1), "subpass: the render pass has 1"),
        (lambda trace: trace["images"]["picture"].update(mipLevels=10), "mipLevels: .* 1 to 9"),
    ],
)
def test_mistakes_are_named(spoil, words):
    trace = with_render_pass()
    spoil(trace)
    with pytest.raises(pm4.InputError, match=words):
        pm4.lower(trace)


def launches(dump):
    return [(each.packet.name, *map(each.packet.fields.get, ("index_count", "dim_x"))) for each in pm4.state(dump)]


@pytest.mark.parametrize(
    "name",
    [
        "vkcube.gfx12",
        "ffmpeg.navi21",
        "pygfx.navi31",
        "wgpu_indirect.raven",
        "wgpu_msaa.navi21",
        "wgpu_shadow.navi31",
        "zink_stages.vega10",
    ],
)
def test_a_saved_recording_replays_as_the_program_ran(name, tmp_path):
    need_radv()
    saved = pm4.load_trace(shared(f"graphics/{name}.gfxr")).to_json()
    trace = pm4.load_trace(saved.encode())
    assert trace.to_json() == saved and '"lowered"' not in saved
    pm4.capture_trace(trace, tmp_path / "capture", name.split(".")[1], facts=False)
    assert launches(tmp_path / "capture") == launches(shared(f"graphics/{name}.pm4.xz"))


def test_recordings_from_other_gpus_load():
    paths = list(shared("graphics/upstream").glob("*.gfxr"))
    assert len(paths) == 9 and all(pm4.load_trace(path).recorded for path in paths)


def test_one_command_records_a_program(tmp_path):
    """Debian 13 has no recording layer, and there the error must say how to get it."""
    need_radv()
    program("Xvfb")
    files = [tmp_path / "run.gfxr", tmp_path / "run.pm4"]
    result = run_process(
        "capture", "--gpu", "navi21", "--trace", files[0], "-o", files[1], "--", program("vkcube"), "--c", 2, text=True
    )
    if not shutil.which("gfxrecon-info"):
        assert result.returncode == 2 and "install gfxreconstruct" in result.stderr
        return
    draws = [
        each.vertex_count
        for commands in pm4.load_trace(files[0]).command_buffers.values()
        for each in commands.commands
        if each.cmd == "vkCmdDraw"
    ]
    assert draws == [36, 36] == [count for _, count, _ in launches(files[1]) if count == 36]


def test_graphics_that_cannot_be_replayed_are_left_out_and_listed(tmp_path):
    need_radv()
    trace = triangle() | {"setLayouts": {"heap": [{"binding": 0, "descriptorType": "MUTABLE"}]}}
    pm4.capture_trace(trace, tmp_path / "capture", "navi21")
    (finding,) = pm4.decode(tmp_path / "capture").findings
    assert finding.code == "not-replayed" and "vkCmdDraw x 1" in finding.message
    with pytest.raises(pm4.InputError, match="mutable descriptors"):
        pm4.run(trace)
