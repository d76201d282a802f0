import json
import os
import subprocess
import sys

import pytest

import pm4
from tests.helpers import (
    EXAMPLES,
    ROOT,
    barrier,
    commands_of,
    document,
    example_document,
    glsl,
    need_lavapipe,
    need_radv,
    program,
    run_process,
)

OPENGL = """
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    eglInitialize(display, NULL, NULL);
    EGLint version[] = {EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    eglMakeCurrent(display, NULL, NULL, eglCreateContext(display, NULL, NULL, version));
    const char *source = "#version 310 es\\nlayout(local_size_x = 8) in; layout(binding = 0) buffer B { uint d[]; };"
        "void main() { d[gl_GlobalInvocationID.x] = 1u; }";
    glUseProgram(glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source));
    glDispatchCompute(7, 5, 3);
    glFinish();
    if (argc > 1) abort();
    eglMakeCurrent(display, NULL, NULL, NULL);
    eglTerminate(display);
}"""
UNROLLED = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer B { uint d[]; };
layout(push_constant) uniform P { uint k[3]; };
void main() { for (uint i = 0; i < d[9]; i++) d[3 * gl_LocalInvocationID.x + i] = k[i]; }
"""


@pytest.fixture(scope="module")
def opengl(tmp_path_factory):
    need_radv()
    path = tmp_path_factory.mktemp("opengl") / "program"
    subprocess.run(
        [program("cc"), "-x", "c", "-", "-o", path, "-lEGL", "-lGLESv2"], input=OPENGL, text=True, check=True
    )
    return path


def grids(path):
    return [state.dispatch.groups for state in pm4.state(path) if state.dispatch]


@pytest.mark.parametrize("crashes", [False, True])
def test_an_opengl_program_even_if_it_crashes(opengl, crashes, cli, tmp_path):
    result = cli("capture", "--gpu", "navi21", "-o", tmp_path / "out", "--", opengl, *["crash"] * crashes)
    assert (result.status, "SIGABRT" in result.err) == (crashes, crashes)
    assert (7, 5, 3) in grids(tmp_path / "out")


def test_radeonsis_own_log_holds_what_the_tap_saw(opengl, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GALLIUM_DDEBUG", "always")
    pm4.capture_program([str(opengl)], tmp_path / "out", "navi21")
    logs = [path for path in (tmp_path / "ddebug_dumps").iterdir() if "DISPATCH_DIRECT" in path.read_text()]
    logged = {packet for path in logs for packet in pm4.decode(path)}
    assert any((7, 5, 3) in grids(path) for path in logs) and logged <= set(pm4.decode(tmp_path / "out"))


def test_a_vulkan_program(tmp_path, monkeypatch):
    need_radv()
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert (
        pm4.capture_program([sys.executable, "-m", "pm4", "run", "--example", "reduce"], tmp_path / "out", "navi31")
        == 0
    )
    header = json.loads((tmp_path / "out").read_text().splitlines()[0])
    assert (header["gpu"], "Mesa 25.0.7" in header["driver"]) == ("navi31", True)
    assert grids(tmp_path / "out") == [(64, 1, 1), (1, 1, 1)]


@pytest.mark.parametrize("gpu", ["pitcairn", "navi21"])
def test_a_command_buffer_long_enough_to_be_chained(gpu, tmp_path):
    need_radv()
    trace = pm4.load_trace(
        commands_of(
            *(each for i in range(1500) for each in (barrier(), {"cmd": "vkCmdDispatch", "groupCountX": i + 1}))
        )
    )
    pm4.capture_trace(trace, tmp_path / "out", gpu)
    assert len(pm4.decode(tmp_path / "out").dump.buffers) > 2
    assert pm4.check(trace, tmp_path / "out", exact=True).passed and pm4.check(trace, tmp_path / "out").passed


@pytest.mark.parametrize(
    ("variable", "advice"),
    [("PM4_DRM_SHIM", "mesa-drm-shim"), ("PM4_RADV_ICD", "mesa-vulkan-drivers"), ("CC", "compiler")],
)
def test_what_is_missing_is_named(variable, advice, cli, tmp_path, monkeypatch):
    need_radv()
    monkeypatch.setenv(variable, str(tmp_path / "nothing"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    result = cli("capture", "--gpu", "navi21", "-o", tmp_path / "out", "--example", "saxpy")
    assert (result.status, advice in result.err, os.path.exists(tmp_path / "out")) == (2, True, False)


@pytest.mark.parametrize(
    ("example", "buffer", "expected"),
    [
        ("vector_add", "out", [i + 100 + 2 * i for i in range(1000)] + [0] * 24),
        ("saxpy", "out", [2.5 * i + 10 for i in range(256)]),
        ("reduce", "sum", [4096 * 4097 // 2]),
    ],
    ids=["vector_add", "saxpy", "reduce"],
)
def test_the_examples_are_true_programs(example, buffer, expected):
    need_lavapipe()
    assert pm4.run(EXAMPLES / f"{example}.json", "llvmpipe").values(buffer) == expected


def test_a_hanging_program_that_is_stopped_keeps_its_capture(opengl, tmp_path):
    hangs = f"{opengl}; kill -TERM $PPID; exec sleep 60"
    result = run_process("capture", "--gpu", "navi21", "-o", tmp_path / "out", "--", "sh", "-c", hangs)
    assert (result.returncode, b"SIGTERM" in result.stderr, os.listdir(tmp_path)) == (1, True, ["out"])
    assert (7, 5, 3) in grids(tmp_path / "out")


def test_facts_from_one_capture_serve_for_another_dump(cli, tmp_path):
    """The compiler guesses this loop's length from the array's and unrolls it, which reflection does not foresee."""
    need_radv()
    (tmp_path / "k.spv").write_bytes(glsl(UNROLLED))
    commands = [
        {"cmd": "vkCmdBindPipeline", "pipeline": "k"},
        {"cmd": "vkCmdBindDescriptorSets", "descriptorSets": ["s"]},
        {"cmd": "vkCmdPushConstants", "values": [7, 8, 9]},
        {"cmd": "vkCmdDispatch", "groupCountX": 1},
    ]
    objects = {"buffers": {"b": {"size": 256}}, "descriptorSets": {"s": {"bindings": {"0": {"buffer": "b"}}}}}
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps(document(pipelines={"k": {"spirv": "k.spv"}}, commands=commands, **objects)))
    pm4.capture_trace(trace, tmp_path / "facts", "navi21")
    pm4.capture_trace(trace, tmp_path / "dump", "navi21", facts=False)
    assert cli("check", trace, tmp_path / "dump", "--exact").status == 1
    assert cli("check", trace, tmp_path / "dump", "--exact", "--facts", tmp_path / "facts").status == 0


@pytest.mark.parametrize("work", ["draws", "dispatches"])
def test_a_long_command_buffer_is_cut_where_radv_cuts_it(work, tmp_path):
    need_radv()
    if work == "draws":
        trace = example_document("triangle")
        trace["commands"][-1:-1] = trace["commands"][3:6] * 2500
    else:
        trace = commands_of(*[barrier(), {"cmd": "vkCmdDispatch", "groupCountX": 1}] * 5000)
    pm4.capture_trace(trace, tmp_path / "capture", "navi21")
    pieces = [ib.size for ib in pm4.lower(trace, facts=tmp_path / "capture").ibs]
    assert len(pieces) > 2 and pieces == [
        each.size for each in pm4.decode(tmp_path / "capture").dump.buffers if each.size > 500
    ]
    assert pm4.check(trace, tmp_path / "capture", exact=True).passed
