"""A kernel's source goes wherever a trace goes."""

import json
import os
import sys

import pytest

import pm4
from pm4.shader import compilers
from pm4.support import limits
from tests.helpers import EXAMPLES, document, need_any_radv, need_lavapipe, program

SCALE = """#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) writeonly buffer O { float o[]; };
layout(push_constant) uniform P { float k; uint n; };
void main() { uint i = gl_GlobalInvocationID.x; if (i < n) o[i] = a[i] * k; }
"""


@pytest.fixture
def scale(tmp_path):
    program("glslangValidator")
    (tmp_path / "scale.comp").write_text(SCALE)
    return tmp_path / "scale.comp"


@pytest.fixture
def clspv(tmp_path, monkeypatch):
    """Puts a program on the PATH that stands in for the compiler, and gives a source file for it."""

    def install(body):
        (tmp_path / "clspv").write_text(f"#!{sys.executable}\nimport os, shutil, sys, time\n{body}\n")
        (tmp_path / "clspv").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        (tmp_path / "own.cl").write_text((EXAMPLES / "vector_add.cl").read_text().replace("int n", "uint n"))
        return tmp_path / "own.cl"

    return install


def dispatch_of(result):
    return next(record for record in result.of_kind("packet") if record["name"] == "DISPATCH_DIRECT")["fields"]


def test_glsl_is_lowered(scale, cli):
    assert dispatch_of(cli("lower", scale, "--global", "128", "--json"))["dim_x"] == 4


def test_glsl_runs_on_data_that_counts_up(scale, cli):
    need_lavapipe()
    result = cli("run", scale, "--global", "32", "--arg", "k=2.5", "--buffer", "o", "--device", "llvmpipe")
    assert result.status == 0 and " 0 2.5 5 7.5 " in result.out


@pytest.mark.any_driver
def test_a_kernel_is_captured_and_checked(scale, cli, tmp_path):
    need_any_radv()
    capture = tmp_path / "scale.pm4"
    assert cli("capture", "--gpu", "navi21", "-o", capture, scale, "--global", "128").status == 0
    assert cli("check", scale, capture, "--global", "128", "--exact").status == 0
    assert cli("check", scale, capture, "--global", "256").status == 1
    assert cli("check", scale, capture, "--global", "128", "--arg", "k=3").status == 1


@pytest.mark.parametrize("key", ["source", "spirv"])
def test_a_trace_names_a_source_file_and_keeps_its_text(key, scale):
    path = scale.with_name("trace.json")
    path.write_text(json.dumps(document(pipelines={"scale": {key: scale.name}}, commands=[])))
    saved = pm4.load_trace(pm4.load_trace(path).to_json().encode())
    assert saved.shader("scale").workgroup_size == (32, 1, 1) and saved.sources == {scale.name: SCALE}


@pytest.mark.parametrize(
    ("options", "groups", "count"),
    [(("--local", "32"), 32, "1000"), (("--global", "256"), 4, "256"), (("--arg", "n=7"), 16, "7")],
)
def test_an_example_can_be_resized(options, groups, count, cli):
    (dispatch,) = cli("explain", "--example", "vector_add", "--json", *options).records[0]["dispatches"]
    assert (dispatch["groups"][0], dispatch["arguments"][3]["vulkan"]) == (groups, f"vkCmdPushConstants: {count}")


def test_an_error_has_its_line(scale):
    scale.write_text(SCALE.replace("* k", "* missing"))
    with pytest.raises(compilers.CompileError) as caught:
        compilers.compile_source(scale.read_text(), scale.name)
    assert [diagnostic.line for diagnostic in caught.value.diagnostics] == [6]


def test_the_types_are_the_sources(clspv):
    source = clspv(f"shutil.copy({str(EXAMPLES / 'vector_add.spv')!r}, sys.argv[-1])")
    (dispatch,) = pm4.explain(pm4.kernel_trace(source, [64])).dispatches
    assert [argument.source for argument in dispatch.arguments] == [*["__global float*"] * 3, "uint"]


@pytest.mark.parametrize("body", ["os.abort()", "time.sleep(60)", "sys.exit('own.cl:3:1: error: no')"])
def test_a_compiler_that_fails_in_any_way_gives_one_line(body, clspv, cli, monkeypatch):
    monkeypatch.setattr(limits, "COMPILER_SECONDS", 1)
    status, out, err = cli("explain", clspv(body), "--global", "64")
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_the_examples_are_copied_and_a_changed_one_is_kept(cli, tmp_path):
    assert cli("examples", tmp_path / "new").status == cli("examples", tmp_path / "new").status == 0
    assert pm4.lower(tmp_path / "new" / "matmul.json").findings == []
    (tmp_path / "new" / "matmul.cl").write_text("mine")
    assert cli("examples", tmp_path / "new").status == 2 and (tmp_path / "new" / "matmul.cl").read_text() == "mine"
