"""How `check` finds a shader's inputs, and what it will and will not conclude without the compiler's facts."""

import copy
from dataclasses import replace

import pytest

from tests.analysis.builders import faults_in, saved, summing, unverified, with_sets
from tests.helpers import barrier, commands_of, need_radv
from tools.seeding.edits import bare, captured, dropped, in_field, in_register, seeded, zero
from tools.traces.calls import call
from tools.traces.compute import right_trace


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


@pytest.mark.parametrize("wrong", range(4))
@pytest.mark.parametrize("facts", [False, True])
def test_dynamic_buffers_of_several_sets(wrong, facts):
    def trace(offsets):
        return with_sets(summing([(0, 0), (0, 1), (1, 0), (1, 1)], 1), ["dynamic"] * 2, [1], offsets)

    offsets = [0, 256, 512, 768]
    assert not faults_in(trace(offsets), captured(trace(offsets), "navi21"), facts=facts)
    other = [each + 1024 * (i == wrong) for i, each in enumerate(offsets)]
    assert faults_in(trace(other), captured(trace(offsets), "navi21"), facts=facts)


@pytest.mark.parametrize("wrong", [0, 7, 8, 19])
def test_constants_that_overflow_the_registers(wrong):
    source, values = summing([(0, 0)], 20), list(range(100, 120))
    dump = captured(with_sets(source, ["plain"], values), "navi21")
    assert not faults_in(with_sets(source, ["plain"], values), dump, strict=True)
    values[wrong] = 5
    assert faults_in(with_sets(source, ["plain"], values), dump)
    if wrong > 8:  # A value that a recording lost does not hide a later one.
        values[8] = None
        assert faults_in(with_sets(source, ["plain"], values), dump)


@pytest.mark.parametrize("stage", ["TOP_OF_PIPE", "DRAW_INDIRECT", "COMPUTE_SHADER", "ALL_COMMANDS"])
def test_an_event_waits_only_for_its_stages(stage):
    commands = [call(f"{verb}Event", event="e", stageMask=[stage]) for verb in ("Set", "Reset")]
    trace = saved(commands_of(*commands))
    dump = captured(trace, "navi21")
    assert not faults_in(trace, dump, strict=True)
    swapped = saved(commands_of(*reversed(commands)))
    assert faults_in(swapped, dump)


def test_a_wait_for_an_event_covers_only_the_work_before_it_was_set():
    again = call("Dispatch", groupCountX=2)
    commands = [
        call("SetEvent", event="e", stageMask=["COMPUTE_SHADER"]),
        again,
        barrier() | call("WaitEvents", events=["e"]),
        again,
    ]
    trace = saved(commands_of(*commands))
    lean = seeded(captured(trace, "navi21"), dropped("EVENT_WRITE", event_type="CS_PARTIAL_FLUSH"))
    assert not faults_in(trace, lean)
    assert faults_in(saved(commands_of(*commands[:3], barrier(), again)), lean)


@pytest.mark.parametrize(
    "fault",
    [
        in_field("DISPATCH_DIRECT", {"dim_y": lambda _: 2}, dim_x=8),
        in_field("DISPATCH_DIRECT", {"dim_z": lambda _: 2}, dim_x=8),
        in_register("NUM_THREAD_X", "num_thread_partial", lambda old: old and old - 1),
    ],
)
def test_the_drivers_shader_must_cover_just_the_transfer(fault):
    trace = right_trace("compute")
    assert faults_in(trace, seeded(captured(trace, "navi21"), fault))


def test_a_small_update_must_be_of_its_size():
    def trace(*data):
        return saved(commands_of(call("UpdateBuffer", dstBuffer="a", data=list(data))))

    assert faults_in(trace(1, 2), captured(trace(1), "navi21"))
    assert faults_in(trace(1, 2), captured(trace(1, 3), "navi21"))
    assert faults_in(
        saved(
            commands_of(
                call("CopyBuffer", srcBuffer="b", dstBuffer="a", regions=[{"srcOffset": 0, "dstOffset": 0, "size": 4}])
            )
        ),
        captured(trace(1), "navi21"),
    )


def test_a_reset_is_not_taken_for_the_first_half_of_a_doubled_set():
    trace = saved(
        commands_of(*(call(f"{verb}Event", event="e", stageMask=["ALL_COMMANDS"]) for verb in ("Reset", "Set")))
    )
    trace["commandBuffers"]["main"]["queue"] = "graphics"
    assert not faults_in(trace, captured(trace, "polaris10"), strict=True)


def test_facts_of_release_1_0_decide_the_lds_though_they_have_no_registers():
    trace, dump = right_trace("compute"), captured(right_trace("compute"), "navi21")
    assert "LDS" not in unverified(trace, bare(dump))
    smaller = seeded(dump, in_register("PGM_RSRC2", "lds_size", zero))
    assert faults_in(trace, _with_facts(smaller, registers={}))


def _with_facts(dump, registers, lds_size=None):
    facts = copy.deepcopy(dump.facts)
    for pipeline in facts.pipelines.values():
        statistics = pipeline.programs[0].statistics
        pipeline.registers, statistics.lds_size = registers, lds_size or statistics.lds_size
    return replace(dump, facts=facts)
