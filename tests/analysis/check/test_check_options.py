"""What `check` takes from its arguments and from a dump: the GPU, the queue, the facts, and dwords that are lost."""

from dataclasses import replace

import pytest

import pm4
from tests.helpers import CAPTURES, codes, document, errors, example_document
from tools.seeding.edits import bare, in_any_register, in_field, seeded, zero

ADD, QUEUES = example_document("vector_add"), ("graphics", "compute")


def capture(name="vector_add", gpu="navi21"):
    return pm4.decode(CAPTURES / name / f"{gpu}.pm4").dump


@pytest.mark.parametrize(
    ("of_trace", "of_dump", "taken"),
    [
        ("vangogh", None, "vangogh"),
        ("vangogh", "gfx10.3", "vangogh"),
        ("vangogh", "navi21", "navi21"),
        ("vega10", "gfx10.3", "navi21"),
    ],
)
def test_a_chip_tells_more_than_its_generation(of_trace, of_dump, taken):
    dump = replace(bare(capture()), gpu=of_dump)
    assert pm4.check(ADD | {"gpu": of_trace}, dump).gpu.name == taken


@pytest.mark.parametrize(("gpu", "taken"), [("vangogh", "vangogh"), (None, "raphael_mendocino")])
def test_a_stream_brings_its_gpu_unless_that_was_a_guess(gpu, taken):
    stream = pm4.decode(replace(bare(capture()), gpu=None), gpu=gpu)
    assert pm4.check(ADD | {"gpu": "raphael_mendocino"}, stream).gpu.name == taken


def test_a_log_without_packets_is_refused_and_an_empty_dump_is_not():
    with pytest.raises(pm4.InputError):
        pm4.check(ADD, b"amdgpu 0000:03:00.0: amdgpu: ring gfx_0.0.0 timeout, signaled seq=5, emitted seq=7\n")
    assert pm4.check(document(), replace(bare(capture()), buffers=[])).passed


def test_what_equal_packets_point_at_shows_in_their_row():
    trace = example_document("vector_add")
    trace["descriptorSets"]["args"]["bindings"]["0"] |= {"range": 64}
    report = pm4.check(trace, capture(), exact=True)
    assert [row.command.cmd for row in report.rows if row.status != "ok"] == ["vkCmdDispatch"]
    assert all(row.status == "ok" for row in pm4.check(ADD, capture(), exact=True).rows)


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_dword_that_the_file_left_out_decides_nothing(is_lost):
    right = bare(capture())
    dump = seeded(right, in_field("DISPATCH_DIRECT", {"compute_shader_en": zero}))
    (launch,) = (each for each in pm4.decode(dump) if each.name == "DISPATCH_DIRECT")
    lost = {launch.buffer: [launch.offset + 4] * is_lost}
    dump = replace(dump, buffers=[replace(each, rebuilt=lost.get(each.name, [])) for each in dump.buffers])
    report = pm4.check(ADD, dump)
    assert report.passed == any("leaves out" in each for each in report.unverified) == is_lost
    assert pm4.diff(right, dump).is_same == pm4.diff(dump, right).is_same == is_lost
    assert codes(errors(pm4.lint(dump))) == ["launch-disabled"] * (not is_lost)
    too_large = seeded(dump, in_any_register("COMPUTE_NUM_THREAD_Y", lambda _: 64))
    assert "group-size" in codes(pm4.lint(too_large))


def test_the_queue_that_is_given_counts():
    lowered = bytes(pm4.lower(example_document("triangle"), "navi21"))
    assert [
        pm4.check(example_document("triangle"), lowered, gpu="navi21", queue=each).verdict is not pm4.Verdict.FAIL
        for each in QUEUES
    ] == [
        True,
        False,
    ]


def test_with_no_gpu_named_the_guess_is_stated():
    report = pm4.check({key: each for key, each in ADD.items() if key != "gpu"}, replace(bare(capture()), gpu=None))
    assert report.passed and any("--gpu" in each for each in report.assumptions)


@pytest.mark.parametrize(("is_recorded", "taken"), [(False, "navi21"), (True, "navi22")])
def test_a_recording_names_the_chip_that_the_drm_shim_stood_in_for(is_recorded, taken):
    trace = ADD | {"gpu": "navi22", "recorded": is_recorded}
    assert pm4.check(trace, bare(capture())).gpu.name == taken
    assert pm4.check(trace | {"gpu": "vangogh"}, bare(capture())).gpu.name == "navi21"


def test_an_exact_check_keeps_its_own_findings_and_counts_beside_those_by_effect():
    trace, dump = example_document("triangle"), replace(capture("triangle"), findings=[])
    dump.warn("other-gpu", "the files are of different GPUs")
    exact, by_effect = (pm4.check(trace, dump, exact=each) for each in (True, False))
    assert "other-gpu" in codes(exact.findings) and by_effect.unverified.items() <= exact.unverified.items()


def test_an_exact_check_that_falls_back_on_effects_warns():
    report = pm4.check(example_document("triangle"), capture("triangle"), exact=True, facts=False)
    assert [each.code for each in report.findings if each.severity == "warning"] == ["unverified"]
