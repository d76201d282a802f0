"""`check` on a dispatch's user data and on what that points at, with RADV's stream or with other layouts."""

import pytest

import pm4
from tests.analysis.builders import INDEXED, OUT, THREE, faults_in, reading
from tests.helpers import CAPTURES, example_document, need_radv
from tools.seeding.edits import bare, captured, dropped, in_any_register, in_field, in_register, never_set, seeded
from tools.traces.calls import call
from tools.traces.compute import right_trace


def test_facts_decide_what_reflection_leaves_open():
    need_radv()
    trace = reading(THREE, [1, 2, 3])
    dump = captured(trace, "navi21")
    shorter = seeded(dump, in_any_register("COMPUTE_PGM_RSRC2", lambda old: old - 2))
    assert faults_in(trace, shorter) and not faults_in(trace, bare(shorter))


@pytest.mark.parametrize(
    ("register",),
    [("PGM_LO",), ("PGM_RSRC1",), ("PGM_RSRC2",)],
)
def test_a_register_that_is_never_set(register):
    need_radv()
    trace = reading(THREE, [1, 2, 3])
    dump = captured(trace, "navi21")
    unset = never_set(f"COMPUTE_{register}")
    assert faults_in(trace, seeded(dump, unset))
    assert faults_in(trace, bare(seeded(dump, unset)))


@pytest.mark.parametrize(
    ("fault",),
    [
        (in_any_register("COMPUTE_PGM_HI", lambda old: old ^ 1),),
        (in_field("DISPATCH_INDIRECT", {"address": lambda old: old + 4}),),
    ],
)
def test_each_comparison(fault):
    need_radv()
    trace = right_trace("compute")
    assert faults_in(trace, seeded(captured(trace, "navi21"), fault))


def test_a_null_descriptor():
    trace, dump = example_document("vector_add"), CAPTURES / "vector_add/navi21.pm4"
    trace["descriptorSets"]["args"]["bindings"]["0"] = {}
    assert faults_in(trace, dump)
    assert not faults_in(trace | {"recorded": True}, dump)  # A recording may lack the write.


@pytest.mark.parametrize(("is_recorded", "passes"), [(False, False), (True, True)])
@pytest.mark.parametrize(("field", "size"), [("tgid_x_en", 128), ("lds_size", 32)])
def test_specialization_may_have_made_something_dead_in_a_real_program(field, size, is_recorded, passes):
    need_radv()
    source = f"""layout(local_size_x = {size}) in; layout(constant_id = 5) const uint K = 1; shared uint s[{size}];
    {OUT} layout(push_constant) uniform P {{ uint n; }};
    void main() {{ s[gl_LocalInvocationIndex] = v[n]; barrier(); v[gl_WorkGroupID.x] = s[v[K]]; }}"""
    trace = reading(source, [1])
    trace["pipelines"]["k"]["specialization"] = {"5": 2}
    dump = bare(seeded(captured(trace, "navi21"), in_register("PGM_RSRC2", field, lambda _: 0)))
    assert pm4.check(trace | {"recorded": is_recorded}, dump).passed == passes


def test_a_set_has_one_address():
    need_radv()
    trace = reading(THREE, [1, 2, 3])
    trace["descriptorSets"]["other"] = {"bindings": {"0": {"buffer": "b"}}}
    for name in ("other", "s"):
        trace["commands"] += [call("BindDescriptorSets", descriptorSets=[name]), call("Dispatch", groupCountX=1)]
    dump = bare(captured(trace, "navi21"))
    moved = seeded(dump, in_any_register("COMPUTE_USER_DATA_2", lambda old: old + (1 << 20)), slice(-1, None))
    assert not faults_in(trace, dump) and faults_in(trace, moved)


@pytest.mark.parametrize(
    "fault", [dropped("LOAD_SH_REG_INDEX"), in_field("LOAD_SH_REG_INDEX", {"num_dwords": lambda _: 2})]
)
def test_all_of_an_indirect_grid_is_loaded_for_the_shader(fault):
    need_radv()
    trace = right_trace("compute")
    assert faults_in(trace, seeded(captured(trace, "navi21"), fault))


def test_a_chip_that_cannot_hang_does_not_fold_groups():
    need_radv()
    trace = reading("layout(local_size_x = 512) in;" + THREE, [1, 2, 3])
    folded = seeded(bare(captured(trace, "navi21")), in_register("NUM_THREAD_X", None, lambda _: 256))
    assert faults_in(trace, folded)


UNROLLED = OUT + "layout(push_constant) uniform P { uint a, c[4]; };"

UNROLLED += "void main() { for (int i = 0; i < 4; i++) v[i] = c[i] + a; }"

_EACH = " ".join(f"v[{i}] = c[{i}];" for i in range(20))

MANY = OUT + f"layout(push_constant) uniform P {{ uint c[20]; }}; void main() {{ {_EACH} }}"

GO = "DISPATCH_DIRECT dim_x=1 dim_y=1 dim_z=1 compute_shader_en=1"

PASS, FAIL = pm4.Verdict.PASS, pm4.Verdict.FAIL
SET, POINTER, RARE = 0x44000, 0x45000, 0x123456


def report_on(trace, values, go=GO, after=""):
    """For a dispatch with this user data after the two registers for scratch. None is one that is not set."""
    given = " ".join(f"COMPUTE_USER_DATA_{i}={value}" for i, value in enumerate(values, 2) if value is not None)
    listing = [
        "SET_SH_REG COMPUTE_NUM_THREAD_X=1 COMPUTE_NUM_THREAD_Y=1 COMPUTE_NUM_THREAD_Z=1",
        "SET_SH_REG COMPUTE_PGM_LO=16",
        "SET_SH_REG COMPUTE_PGM_RSRC1={float_mode=FP_16_64_DENORMS}",
        f"SET_SH_REG COMPUTE_PGM_RSRC2={{user_sgpr={len(values) + 2}}}",
        *(f"SET_SH_REG {each}" for each in given.split()),
        go,
        after,
    ]
    return pm4.check(trace, pm4.encode("\n".join(listing), gpu="vega10"), gpu="vega10")


@pytest.mark.parametrize(
    ("source", "push", "values", "verdict"),
    [
        (THREE, [1, 2, 3], [SET, 1, 2, 3], PASS),
        (THREE, [1, 2, 3], [SET, 1, 2, 4], FAIL),
        (THREE, [1, 2, 3], [SET, 1, None, 3], FAIL),
        (THREE, [1, 2, 3], [SET, 3, None], FAIL),
        (THREE, [1, 2, 3], [SET, 2, 3], PASS),
        (THREE, [1, 2, 3], [SET, 2, 2], FAIL),
        (THREE, [1, 2, 3], [], PASS),
        (THREE, [1, 2, None], [SET, 1, 2, 9], PASS),
        (INDEXED, [1, 2, 1 << 16, 4, 5, 6], [SET, POINTER, 1, 1 << 16], PASS),
        (THREE, [1, 2, 3], [None, 1, 2, 3], FAIL),
        (THREE, [1, 2, 3], [SET, 1, 3], PASS),
        (THREE, [1, 2, 3], [SET, 3, 1], FAIL),
        (THREE, [1, 2, 3], [SET, 3, 2, 1], FAIL),
        (THREE, [1, 2, 3], [SET, 1, 2, 3, 4], FAIL),
        (THREE, [1, 2, 3], [SET, POINTER, 1, 2, 3], FAIL),
        (THREE, [1, 2, 3], [1, 2, 3], PASS),
        (THREE, [1, 2, 3], [SET], PASS),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, 2], PASS),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, None, 1, 2], FAIL),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, 3], FAIL),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, 9], FAIL),
        (INDEXED, [1, 2, RARE, 4, 5, 6], [SET, POINTER, 1, RARE], PASS),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, RARE], FAIL),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 2], PASS),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 9], FAIL),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, 1, 2], PASS),
        (MANY, list(range(20)), [SET, POINTER, *range(8)], PASS),
        (MANY, list(range(20)), [SET, POINTER, *range(12)], PASS),
        (MANY, list(range(20)), [SET, POINTER, *range(11), 99], FAIL),
        (UNROLLED, [1, 2, 3, 4, 5], [SET, POINTER], PASS),
        (UNROLLED, [1, *[RARE] * 4], [SET, 9, *[RARE] * 4], FAIL),
        (UNROLLED, [1, 2, 3, 4, 5], [None, POINTER], FAIL),
        (MANY, list(range(20)), [None, POINTER, *range(12)], FAIL),
        (MANY, list(range(20)), [SET, POINTER, 0, 1], FAIL),
    ],
)
def test_layouts_of_other_compilers(source, push, values, verdict):
    assert report_on(reading(source, push), values).verdict is verdict
