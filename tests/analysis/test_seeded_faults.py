"""One fault at a time in what real RADV submits."""

from dataclasses import replace

import pytest

import pm4
from tests.helpers import SAMPLES, errors, need_radv, program
from tools.wrong_draws import FLIPPED, right_draws
from tools.wrong_streams import (
    FAULTS,
    KINDS,
    KINDS_IN_DRAWS,
    answer,
    bare,
    captured,
    dropped,
    edited,
    in_field,
    in_register,
    measure_draws,
    wrong_draw_dumps,
    wrong_dumps,
)
from tools.wrong_trace import VARIANTS, barrier, call, changing, right_trace

TARGETS = [("navi21", "compute"), ("bonaire", "graphics")]


@pytest.fixture(autouse=True)
def _driver():
    need_radv()
    program("glslangValidator")


def seeded(dump, fault, which=slice(None)):
    edits = [(packet, words) for packet in pm4.decode(dump) for words in fault(packet)][which]
    assert edits
    return edited(dump, edits)


def said(trace, dump, **options):
    return " | ".join(each.message for each in errors(pm4.check(trace, dump, **options).findings))


@pytest.mark.parametrize(
    ("gpu", "queue"),
    [*TARGETS, ("pitcairn", "graphics"), ("vega10", "graphics"), ("navi31", "graphics"), ("bonaire", "compute")],
)
def test_the_right_stream_passes_and_leaves_nothing_unverified(gpu, queue):
    trace = right_trace(queue)
    dump = captured(trace, gpu)
    for exact in (False, True):
        report = pm4.check(trace, dump, exact=exact, strict=True)
        assert (errors(report.findings), report.unverified) == ([], {}) and report.equal == report.compared > 15
        assert {row.status for row in report.rows} == {"ok"}
        assert pm4.check(trace, bare(dump), exact=exact).passed
        assert not pm4.check(trace, bare(dump), exact=exact, strict=True).passed
    assert pm4.diff(dump, dump).is_same and not pm4.diff(dump, dump).unverified
    assert pm4.diff(trace, dump).is_same and pm4.diff(bare(dump), trace).is_same


@pytest.mark.parametrize(
    ("kind", "gpu", "queue"),
    [(kind, *each) for kind in KINDS for each in TARGETS[: 2 if kind in FAULTS or "cond" in kind else 1]],
)
def test_no_wrong_stream_passes(kind, gpu, queue):
    trace, right = pm4.load_trace(right_trace(queue)), captured(right_trace(queue), gpu)
    wrong = list(wrong_dumps(right, gpu, queue, [kind]))
    assert wrong or (kind, gpu) == ("wave size", "bonaire")
    for _, dump, excuse in wrong:
        assert (answer(trace, dump, None), pm4.check(trace, dump, exact=True).passed) == ("fails", False)
        assert answer(trace, bare(dump), excuse) != "PASSES"
        comparison = pm4.diff(right, dump)
        assert not comparison.is_same or kind == "register count"


@pytest.mark.parametrize("kind", VARIANTS)
def test_diff_tells_each_variant_from_the_trace(kind):
    assert not pm4.diff(right_trace("graphics"), VARIANTS[kind][0]("graphics"), gpu="navi21").is_same


def zero(_):
    return 0


ACQUIRE = "ACQUIRE_MEM SURFACE_SYNC"
NO_L2 = in_field(f"{ACQUIRE} RELEASE_MEM EVENT_WRITE_EOP", dict.fromkeys(("tc_action_ena", "tc_wb_action_ena"), zero))


@pytest.mark.parametrize(
    ("gpu", "queue", "fault", "words"),
    [
        ("navi21", "graphics", in_field("DMA_DATA", {"cp_sync": zero}), "does not wait for DMA"),
        ("pitcairn", "graphics", NO_L2, "write back L2"),
        ("pitcairn", "graphics", NO_L2, "invalidate L2"),
        ("navi21", "compute", in_field(ACQUIRE, {"glk_inv": zero}), "invalidate the scalar cache"),
        ("navi21", "compute", in_field(ACQUIRE, {"gl1_inv": zero}), "invalidate GL1"),
        ("navi21", "compute", in_field(ACQUIRE, {"gl1_range": lambda _: 1}), "invalidate the vector cache"),
        ("navi21", "compute", in_register("USER_DATA_6", None, lambda old: old + 1), "should be told a grid"),
        (
            "navi21",
            "compute",
            in_field("LOAD_SH_REG_INDEX", {"address": lambda old: old + 4}),
            "grid's size for the shader",
        ),
        ("navi21", "compute", dropped("LOAD_SH_REG_INDEX"), "not given the grid's size"),
        ("bonaire", "graphics", in_register("USER_DATA_6", None, lambda old: old + 4), "byte 0 of the grid's size"),
        ("bonaire", "graphics", in_register("USER_DATA_6", None, lambda old: old + 4), "grid's size for the shader"),
        ("bonaire", "graphics", dropped("SET_BASE"), "does not say where"),
        ("bonaire", "graphics", dropped("COPY_DATA"), "tests something else"),
        ("navi21", "compute", in_field("COND_EXEC", {"exec_count": lambda old: old - 1}), "tests something else"),
        ("navi21", "graphics", dropped("SET_PREDICATION", pred_op="BOOL32"), "always runs it"),
        ("navi21", "compute", in_field("WAIT_REG_MEM", {"reference": lambda _: 2}), "wait until the event is 1"),
        ("navi21", "compute", in_field("WAIT_REG_MEM", {"function": lambda _: 2}), "wait until the event is 1"),
        ("navi21", "compute", in_field("WAIT_REG_MEM", {"address": lambda old: old + 4}), "for the event"),
        ("navi21", "compute", in_register("USER_DATA_4", None, lambda _: 0x7000_0000), "where no memory is"),
        (
            "navi21",
            "compute",
            in_field("DMA_DATA", {"src_address": lambda old: old + 4}, dst_sel="ADDRESS_L2"),
            "the source should be",
        ),
        ("navi21", "compute", in_field("DISPATCH_DIRECT", {"partial_tg_en": lambda old: 1}), "last work-group is cut"),
    ],
)
def test_each_comparison(gpu, queue, fault, words):
    trace = right_trace(queue)
    assert words in said(trace, seeded(captured(trace, gpu), fault))


@pytest.mark.parametrize("size", [0x10_0000, 0x7FFF_FFFF])
def test_a_range_that_may_cover_all_is_not_verified_until_the_addresses_are_known(size):
    trace = right_trace("compute")
    dump = seeded(captured(trace, "navi21"), in_field(ACQUIRE, {"coher_size": lambda _: size}))
    assert "for all that they share" in said(trace, dump)
    moved = pm4.check(trace, seeded(dump, in_field(ACQUIRE, {"coher_base": lambda _: 0x80_0100_0000})))
    assert moved.passed and any("on a range" in what for what in moved.unverified)


@pytest.mark.parametrize(
    ("extra", "offence"),
    [
        (
            call(
                "CopyBuffer", srcBuffer="a", dstBuffer="spare", regions=[{"srcOffset": 0, "dstOffset": 0, "size": 64}]
            ),
            "touches a",
        ),
        (call("FillBuffer", dstBuffer="e", size=8192, data=0), "touches e"),
        (call("SetEvent", event="done", stageMask=["ALL_COMMANDS"]), "touches event done"),
        (barrier() | call("WaitEvents", events=["done"]), "waits on event done"),
        (call("FillBuffer", dstBuffer="spare", size=64, data=0), None),
        (call("FillBuffer", dstBuffer="spare", size=8192, data=0), None),
    ],
)
def test_work_that_no_command_explains(extra, offence):
    wrong = changing(extra=extra)("compute")
    wrong["buffers"]["spare"] = {"size": 8192}
    report = pm4.check(right_trace("compute"), captured(wrong, "navi21"))
    (found,) = (each for each in report.findings if each.code in ("extra-work", "drivers-choice"))
    assert found.message.endswith(offence or "driver's own") and report.passed == (offence is None)
    assert bool(report.unverified) == (offence is None and extra["size"] == 8192)


def test_another_shader_over_the_traces_buffers():
    trace = changing(rebind=None, other_sets=None, second=None, begin=None, indirect=None, end=None)("compute")
    wrong = changing(begin=None, indirect=None, end=None)("compute")
    assert said(trace, captured(wrong, "navi21")).endswith("which touches b")


def test_facts_of_another_mesa_are_refused():
    trace = right_trace("compute")
    dump = captured(trace, "navi21")
    with pytest.raises(pm4.InputError, match="say nothing of"):
        pm4.check(trace, replace(bare(dump), driver="radv, Mesa 26.1.6"), facts=dump)
    assert pm4.check(trace, bare(dump), facts=dump).passed


@pytest.mark.parametrize(
    ("index", "bit", "words"), [(1, 16, "stride=0"), (3, 0, "dst_sel_x="), (2, 2, "4096 bytes"), (1, 0, "should be at")]
)
def test_a_damaged_descriptor(index, bit, words):
    trace = right_trace("compute")
    dump = captured(trace, "navi21")
    address = list(pm4.state(dump))[1].dispatch.user_data[2] + 4 * index

    class Damaged(type(dump.buffers[0].memory)):
        def read(self, start, size):
            data, at = super().read(start, size), address - start % (1 << 32)
            return (
                (int.from_bytes(data, "little") ^ 1 << 8 * at + bit).to_bytes(size, "little")
                if 0 <= at < size
                else data
            )

    wrong = replace(dump, buffers=[replace(each, memory=Damaged(*each.memory)) for each in dump.buffers])
    assert words in said(trace, wrong) and not pm4.diff(dump, wrong).is_same


def test_mesa_26_2_keeps_no_user_data_for_scratch():
    dump = pm4.decode(SAMPLES / "mesa26" / "gfx12.pm4.xz").dump
    assert "Mesa 26.2" in dump.driver
    for each in (dump, bare(dump), replace(bare(dump), driver=None)):
        assert said(right_trace("compute"), each, facts=False) == ""
        assert "push constant at byte 0" in said(VARIANTS["constant in a register"][0]("compute"), each, facts=False)


@pytest.mark.parametrize("kind", KINDS_IN_DRAWS)
def test_no_wrong_draw_passes(kind):
    gpu = "navi21" if kind in FLIPPED else "polaris10"
    assert {answer for _, _, answer in measure_draws(gpu, [kind])} <= {"fails", "not verified"}
    right = captured(right_draws(), gpu)
    ((_, dump, _),) = wrong_draw_dumps(right, gpu, [kind])
    assert not pm4.check(right_draws(), dump, exact=True, facts=kind != "draw's shader" or right).passed
    assert not pm4.diff(right, dump).is_same
