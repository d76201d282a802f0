"""Small inputs with one thing wrong each, and the right answers."""

import os
import subprocess
import sys

import pytest

import pm4
from tests.helpers import OUR_DATA, ROOT, codes, need, need_lavapipe, program, run_process
from tools import second_opinion

VERDICTS, LINT = OUR_DATA / "cases/verdicts", OUR_DATA / "cases/lint"


@pytest.mark.parametrize(
    ("trace", "dump"),
    [
        ("same_shader_twice", None),
        ("no_rebind", None),
        ("extra_fill", None),
        ("no_set_event", None),
        ("no_condition", None),
        ("no_raw", None),
        ("../../radv/traces/local_memory", "shader_en0"),
        ("../../radv/traces/vector_add", "user_sgpr_short"),
    ],
)
def test_wrong_captures_of_release_1_0_fail(trace, dump):
    paths = VERDICTS / f"{trace}.json", VERDICTS / f"{dump or trace}.pm4"
    assert pm4.check(*paths).verdict is pm4.check(*paths, exact=True).verdict is pm4.Verdict.FAIL


@pytest.mark.parametrize(
    ("pattern", "gpu"),
    [
        ("n_*.json", "navi21"),
        ("ud0_*", "navi21"),
        ("copy_reversed*", "navi21"),
        ("state_only_*", "gfx7"),
    ],
)
def test_differences(pattern, gpu):
    a, b = sorted(VERDICTS.glob(pattern))
    comparison = pm4.diff(a, b, gpu=gpu)
    assert comparison.verdict is pm4.Verdict.FAIL and pm4.diff(a, a, gpu=gpu).is_same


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
        ("independent.json", None, ["idle-lanes", "redundant-bind", "useless-barrier"]),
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
