"""Small inputs with one thing wrong each, and the right answers."""

import os
import subprocess
import sys

import pytest

import pm4
from tests.helpers import OUR_DATA, ROOT, codes, errors, need, need_lavapipe, program, run_process, shared
from tools import second_opinion

VERDICTS, LINT = OUR_DATA / "cases/verdicts", OUR_DATA / "cases/lint"


@pytest.mark.parametrize(
    ("trace", "dump", "words"),
    [
        ("same_shader_twice", None, "the code of saxpy is at the same address"),
        ("no_rebind", None, "binding 0 is at the same address"),
        ("extra_fill", None, "touches a"),
        ("no_set_event", None, "lacks this set of event"),
        ("no_condition", None, "always runs it"),
        ("no_raw", None, "does not wait for dispatches"),
        ("../../radv/traces/local_memory", "shader_en0", "compute_shader_en is 0"),
        ("../../radv/traces/vector_add", "user_sgpr_short", "reads 4 user-data registers"),
    ],
)
def test_wrong_captures_of_release_1_0_fail(trace, dump, words):
    paths = VERDICTS / f"{trace}.json", VERDICTS / f"{dump or trace}.pm4"
    assert words in errors(pm4.check(*paths).findings)[0].message
    assert not pm4.check(*paths, exact=True).passed


def test_a_lone_wrong_constant_in_llama():
    report = pm4.check(shared("apps/llama.navi21.gfxr"), shared("cases/verdicts/llama_push.bin"), gpu="navi21")
    assert "is 64 (0x40)" in errors(report.findings)[0].message


@pytest.mark.parametrize(
    ("pattern", "gpu", "words"),
    [
        ("n_*.json", "navi21", "USER_DATA_3 is 0x186a0 in A and 0x30d40 in B"),
        ("ud0_*", "navi21", "USER_DATA_0 is 0x3f800000 in A"),
        ("copy_reversed*", "navi21", "the destination is a in A and b in B"),
        ("state_only_*", "gfx7", "CB_TARGET_MASK.target0_enable is 15 in A"),
    ],
)
def test_differences(pattern, gpu, words):
    a, b = sorted(VERDICTS.glob(pattern))
    comparison = pm4.diff(a, b, gpu=gpu)
    assert not comparison.is_same and words in comparison.differences[0].message and pm4.diff(a, a, gpu=gpu).is_same


def test_bare_addresses_must_stand_for_each_other():
    def copies(*pairs):
        listing = "".join(f"DMA_DATA src_address={a} dst_address={b} byte_count=4\n" for a, b in pairs)
        return pm4.encode(listing, gpu="navi21")

    def outcome(*pairs):
        comparison = pm4.diff(copies((16, 32), (32, 48)), copies(*pairs), gpu="navi21")
        return comparison.is_same, bool(comparison.is_same and comparison.unverified)

    assert [outcome((16, 32), (32, 48)), outcome((64, 80), (80, 96))] == [(True, False), (True, True)]
    assert outcome((32, 16), (16, 48)) == outcome((64, 80), (96, 112)) == outcome((64, 80), (80, 64)) == (False, False)


def test_the_last_line_says_how_much_was_not_verified():
    bare = [OUR_DATA / "radv/traces/saxpy.json", OUR_DATA / "radv/mesa-26.1.6/saxpy.navi31.bin", "--gpu", "navi31"]
    lines = [run_process("check", *each, text=True).stdout.splitlines()[-1] for each in (bare, [*bare, "--strict"])]
    assert lines[0].startswith("PASS: 1 of 1 commands agree; not verified: ")
    assert lines[1].startswith("FAIL: ") and "agree" not in lines[1]


@pytest.mark.parametrize(("name", "status"), [("no_raw", 1), ("../../radv/traces/saxpy", 1), ("missing", 2)])
@pytest.mark.parametrize("closed", ["pipe", ">&-", "2>&-", "<&-"])
def test_a_closed_stream_keeps_the_status(name, status, closed):
    command = [sys.executable, "-m", "pm4", "check", VERDICTS / f"{name}.json", VERDICTS / "no_raw.pm4"]
    reading, writing = os.pipe()
    os.close(reading)
    script = f'"$@" {closed * (closed != "pipe")}'
    result = subprocess.run(["sh", "-c", script, "sh", *command], stdout=writing, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writing)
    assert (result.returncode, b"Traceback" in result.stderr) == (status, False)


@pytest.mark.parametrize(
    ("name", "gpu", "expected"),
    [
        ("sync_all_graphics.json", None, []),
        ("sync_chain_ok.json", None, []),
        ("sync_condition_right.json", None, []),
        ("sync_partial_range.json", None, ["missing-barrier"]),
        ("sync_condition_missing.json", None, ["missing-barrier"]),
        ("independent.json", None, ["idle-lanes", "useless-barrier"]),
        ("occlusion.pm4", None, []),
        ("copy_data_relative.hex", "gfx12", ["unknown-register"]),
        ("ce_packet_in_de.hex", "liverpool", ["wrong-engine"]),
    ],
)
def test_lint(name, gpu, expected):
    assert codes(pm4.lint(LINT / name, gpu=gpu)) == expected
    assert pm4.lint(LINT / name, gpu=gpu, ignore=expected) == []


def test_ignoring_a_rule_that_does_not_exist():
    result = run_process("lint", LINT / "independent.json", "--ignore", "idle-lane", text=True)
    assert result.returncode == 2 and "idle-lanes" in result.stderr


@pytest.mark.parametrize(
    ("seed", "outcome"),
    [
        (3, "only lint finds one"),
        (70, "only the layer finds WRITE-AFTER-WRITE"),
        *((seed, None) for seed in range(4, 10)),
    ],
)
def test_khronos_validation_as_a_second_opinion(seed, outcome):
    """The two that differ are the disagreements that docs/limits.md lists."""
    need_lavapipe()
    program("glslangValidator")
    need(os.path.exists("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"), "the validation layer")
    agreed = ["both find a hazard", "neither finds one"]
    assert second_opinion.compare(seed) in ([outcome, agreed[seed == 70]] if outcome else agreed)
