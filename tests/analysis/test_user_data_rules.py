"""`check` on a dispatch's user data and on what that points at, with RADV's stream or with other layouts."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.test_check_inputs import summing, with_sets
from tests.analysis.test_check_rules import with_kernel
from tests.analysis.test_seeded_faults import said, seeded
from tests.analysis.test_transfer_rules import A, shader
from tests.helpers import CAPTURES, errors, example_document, need_radv
from tools.wrong_streams import bare, captured, dropped, in_any_register, in_field, in_register, never_set
from tools.wrong_trace import VARIANTS, call, right_trace

OUT = "layout(binding = 0) buffer B { uint v[]; };"
THREE = OUT + "layout(push_constant) uniform P { uint a, b, c; }; void main() { v[a] = b; v[b] = c; }"
INDEXED = OUT + "layout(push_constant) uniform P { uint a, b, c[4]; }; void main() { v[a] = c[v[b]]; }"
UNROLLED = OUT + "layout(push_constant) uniform P { uint a, c[4]; };"
UNROLLED += "void main() { for (int i = 0; i < 4; i++) v[i] = c[i] + a; }"
_EACH = " ".join(f"v[{i}] = c[{i}];" for i in range(20))
MANY = OUT + f"layout(push_constant) uniform P {{ uint c[20]; }}; void main() {{ {_EACH} }}"
GO = "DISPATCH_DIRECT dim_x=1 dim_y=1 dim_z=1 compute_shader_en=1"
SET, POINTER, RARE = 0x44000, 0x45000, 0x123456


def reading(source, push):
    trace = with_kernel(source, push)
    trace["descriptorSets"] = {"s": {"bindings": {"0": {"buffer": "a"}}}}
    trace["commands"].insert(1, call("BindDescriptorSets", descriptorSets=["s"]))
    return trace


def report_on(trace, values, go=GO, after=""):
    """For a dispatch with this user data after the two registers for scratch. None is one that is not set."""
    given = " ".join(f"COMPUTE_USER_DATA_{i}={value}" for i, value in enumerate(values, 2) if value is not None)
    listing = [
        "SET_SH_REG COMPUTE_NUM_THREAD_X=1 COMPUTE_NUM_THREAD_Y=1 COMPUTE_NUM_THREAD_Z=1",
        "SET_SH_REG COMPUTE_PGM_LO=16",
        f"SET_SH_REG COMPUTE_PGM_RSRC2={{user_sgpr={len(values) + 2}}}",
        *(f"SET_SH_REG {each}" for each in given.split()),
        go,
        after,
    ]
    return pm4.check(trace, pm4.encode("\n".join(listing), gpu="vega10"), gpu="vega10")


def answer(trace, values, **more):
    report = report_on(trace, values, **more)
    unforeseen = any("not laid out as" in what for what in report.unverified)
    return errors(report.findings)[0].message if not report.passed else "unforeseen" if unforeseen else "as foreseen"


@pytest.mark.parametrize(
    ("source", "push", "values", "words"),
    [
        (THREE, [1, 2, 3], [SET, 1, 2, 3], "as foreseen"),
        (THREE, [1, 2, 3], [SET, 1, 2, 4], "but COMPUTE_USER_DATA_5 has 4"),
        (THREE, [1, 2, 3], [SET, 1, None, 3], "is not set"),
        (THREE, [1, 2, 3], [SET, 3, None], "the user data (0x3, unset) does not"),
        (THREE, [1, 2, 3], [SET, 2, 3], "unforeseen"),
        (THREE, [1, 2, 3], [SET, 2, 2], "does not hold the push constants"),
        (THREE, [1, 2, 3], [], "unforeseen"),
        (THREE, [1, 2, None], [SET, 1, 2, 9], "as foreseen"),
        (INDEXED, [1, 2, 1 << 16, 4, 5, 6], [SET, POINTER, 1, 1 << 16], "unforeseen"),
        (THREE, [1, 2, 3], [None, 1, 2, 3], "should point at set 0"),
        (THREE, [1, 2, 3], [SET, 1, 3], "unforeseen"),
        (THREE, [1, 2, 3], [SET, 3, 1], "does not hold the push constants"),
        (THREE, [1, 2, 3], [SET, 3, 2, 1], "at byte 0 is 1"),
        (THREE, [1, 2, 3], [SET, 1, 2, 3, 4], "does not hold the push constants"),
        (THREE, [1, 2, 3], [SET, POINTER, 1, 2, 3], "does not hold the push constants"),
        (THREE, [1, 2, 3], [1, 2, 3], "unforeseen"),
        (THREE, [1, 2, 3], [SET], "unforeseen"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, 2], "as foreseen"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, None, 1, 2], "should point at its constants"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, 3], "at byte 4 is 2"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, 9], "at byte 4 is 2"),
        (INDEXED, [1, 2, RARE, 4, 5, 6], [SET, POINTER, 1, RARE], "unforeseen"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 1, RARE], "at byte 4 is 2"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 2], "unforeseen"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, POINTER, 9], "does not hold the push constants"),
        (INDEXED, [1, 2, 3, 4, 5, 6], [SET, 1, 2], "unforeseen"),
        (MANY, list(range(20)), [SET, POINTER, *range(8)], "as foreseen"),
        (MANY, list(range(20)), [SET, POINTER, *range(12)], "unforeseen"),
        (MANY, list(range(20)), [SET, POINTER, *range(11), 99], "at byte 44 is 11"),
        (UNROLLED, [1, 2, 3, 4, 5], [SET, POINTER], "unforeseen"),
        (UNROLLED, [1, *[RARE] * 4], [SET, 9, *[RARE] * 4], "at byte 0 is 1"),
        (UNROLLED, [1, 2, 3, 4, 5], [None, POINTER], "should point at set 0"),
        (MANY, list(range(20)), [None, POINTER, *range(12)], "should point at set 0"),
        (MANY, list(range(20)), [SET, POINTER, 0, 1], "does not hold the push constants"),
    ],
)
def test_layouts_of_other_compilers(source, push, values, words):
    assert words in answer(reading(source, push), values)


def test_facts_decide_what_reflection_leaves_open():
    need_radv()
    trace = reading(THREE, [1, 2, 3])
    dump = captured(trace, "navi21")
    shorter = seeded(dump, in_any_register("COMPUTE_PGM_RSRC2", lambda old: old - 2))
    assert "user-data registers" in said(trace, shorter) and said(trace, bare(shorter)) == ""


@pytest.mark.parametrize(
    ("register", "words"),
    [("PGM_LO", "does not point it at a shader"), ("PGM_RSRC1", "not set COMPUTE_PGM_RSRC1"), ("PGM_RSRC2", "RSRC2")],
)
def test_a_register_that_is_never_set(register, words):
    need_radv()
    trace = reading(THREE, [1, 2, 3])
    dump = captured(trace, "navi21")
    unset = never_set(f"COMPUTE_{register}")
    assert words in said(trace, seeded(dump, unset))
    assert said(trace, bare(seeded(dump, unset)))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (in_any_register("COMPUTE_PGM_HI", lambda old: old ^ 1), "the shaders' code leads to"),
        (in_field("DISPATCH_INDIRECT", {"address": lambda old: old + 4}), "the grid's size should be at"),
    ],
)
def test_each_comparison(fault, words):
    need_radv()
    trace = right_trace("compute")
    assert words in said(trace, seeded(captured(trace, "navi21"), fault))


@pytest.mark.parametrize("driver", ["radv, Mesa 25.0.7", "radv, Mesa 26.1.6"])
def test_without_facts_only_one_version_places_dynamic_buffers(driver):
    need_radv()
    trace = right_trace("compute")
    plain, dynamic = (
        replace(captured(VARIANTS[kind][0]("compute"), "navi21"), driver=driver)
        for kind in ("descriptor's range", "dynamic offset")
    )
    report = pm4.check(trace, dynamic, facts=False)
    assert report.passed == any("dynamic buffers" in what for what in report.unverified) == ("26" in driver)
    assert "4096 bytes" in said(trace, plain, facts=False) and said(trace, dynamic)


@pytest.mark.parametrize(("driver", "passes"), [("radv, Mesa 25.0.7", False), ("radv, Mesa 26.1.6", True)])
def test_only_one_version_places_buffers_beside_images(driver, passes):
    need_radv()

    def trace(size):
        image = "layout(binding = 1, r32ui) uniform uimage2D picture;"
        body = "layout(push_constant) uniform P { uint n; }; void main() { v[n] = imageLoad(picture, ivec2(0)).x; }"
        made = reading(OUT + image + body, [1])
        made["descriptorSets"]["s"]["bindings"] = {"0": {"buffer": "a", "range": size}, "1": {"imageView": "i"}}
        images = {"i": {"format": "R32_UINT", "extent": {"width": 4, "height": 4}}}
        return made | {"images": images, "imageViews": {"i": {"image": "i"}}}

    report = pm4.check(trace(128), replace(captured(trace(64), "navi21"), driver=driver), facts=False)
    assert report.passed == any("sets with images" in what for what in report.unverified) == passes
    assert any("descriptors of images" in what for what in report.unverified)


def test_a_null_descriptor():
    trace, dump = example_document("vector_add"), CAPTURES / "vector_add/navi21.pm4"
    trace["descriptorSets"]["args"]["bindings"]["0"] = {}
    assert "should have 0 bytes" in said(trace, dump)
    assert said(trace | {"recorded": True}, dump) == ""  # A recording may lack the write.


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


def test_only_the_bindings_that_a_shader_uses_are_compared():
    need_radv()
    blocks = [
        f"layout(set = {at}, binding = {i}) buffer B{at}{i} {{ uint v{at}{i}; }};" for at in (0, 1) for i in (0, 1)
    ]
    source = "".join(blocks) + "layout(push_constant) uniform P { uint n; }; void main() { v00 = v11 + n; }"

    def trace(changed=None):
        made = with_kernel(source, [1])
        made["setLayouts"] = {"two": [{"binding": i, "descriptorType": "STORAGE_BUFFER"} for i in (0, 1)]}
        made["pipelineLayouts"] = {"main": {"setLayouts": ["two", "two"], "pushConstantSize": 4}}
        made["pipelines"]["k"]["layout"] = "main"
        made["descriptorSets"] = {
            at: {
                "layout": "two",
                "bindings": {i: {"buffer": "a", "range": 32 if at + i == changed else 64} for i in "01"},
            }
            for at in "01"
        }
        made["commands"].insert(1, call("BindDescriptorSets", descriptorSets=["0", "1"]))
        return made

    dump = captured(trace(), "navi21")
    assert [place for place in ("00", "01", "10", "11") if said(trace(place), dump)] == ["00", "11"]


def test_a_set_has_one_address():
    need_radv()
    trace = reading(THREE, [1, 2, 3])
    trace["descriptorSets"]["other"] = {"bindings": {"0": {"buffer": "b"}}}
    for name in ("other", "s"):
        trace["commands"] += [call("BindDescriptorSets", descriptorSets=[name]), call("Dispatch", groupCountX=1)]
    dump = bare(captured(trace, "navi21"))
    moved = seeded(dump, in_any_register("COMPUTE_USER_DATA_2", lambda old: old + (1 << 20)), slice(-1, None))
    assert said(trace, dump) == "" and "descriptor set s" in said(trace, moved)


def test_constants_behind_a_pointer_that_the_trace_leaves_open_or_never_pushes():
    need_radv()
    trace = reading(INDEXED, [1, 2, {"address": "a"}])
    dump = captured(trace, "navi21")
    assert said(trace, dump) == ""
    assert any(
        "push constants that the trace leaves open" in each for each in pm4.check(trace, dump, facts=False).unverified
    )


@pytest.mark.parametrize(
    "fault", [dropped("LOAD_SH_REG_INDEX"), in_field("LOAD_SH_REG_INDEX", {"num_dwords": lambda _: 2})]
)
def test_all_of_an_indirect_grid_is_loaded_for_the_shader(fault):
    need_radv()
    trace = right_trace("compute")
    assert "not given the grid's size" in said(trace, seeded(captured(trace, "navi21"), fault))


def test_a_dynamic_buffer_that_the_shader_does_not_use_is_not_compared():
    need_radv()
    source = summing([(0, 1)], 1)
    dump = captured(with_sets(source, ["dynamic"], [1], [0, 0]), "navi21")
    assert said(with_sets(source, ["dynamic"], [1], [256, 0]), dump) == ""
    assert said(with_sets(source, ["dynamic"], [1], [0, 256]), dump)


def test_a_chip_that_cannot_hang_does_not_fold_groups():
    need_radv()
    trace = reading("layout(local_size_x = 512) in;" + THREE, [1, 2, 3])
    folded = seeded(bare(captured(trace, "navi21")), in_register("NUM_THREAD_X", None, lambda _: 256))
    assert "work-group size should be 512" in said(trace, folded)


def test_with_no_register_left_a_pointer_takes_the_constants_that_do_not_fit():
    blocks = "".join(f"layout(set = {i}, binding = 0) buffer B{i} {{ uint v{i}; }};" for i in range(8))
    body = "".join(f"v{i} = c[{i}];" for i in range(8))
    source = f"{blocks} layout(push_constant) uniform P {{ uint c[8]; }}; void main() {{ {body} }}"
    trace, sets = with_sets(source, ["plain"] * 8, list(range(8))), [SET + 64 * i for i in range(8)]
    assert answer(trace, [*sets, POINTER, *range(5)]) == "as foreseen"
    assert answer(trace, [*sets, POINTER, 0, 1, 2, 3, 5]) != "as foreseen"
    assert answer(trace, [*sets, POINTER, 1, 2, 3, 4, 5]) == "unforeseen"
    assert "does not hold" in answer(trace, [*sets, POINTER, 1, 2, 3, 4])


@pytest.mark.parametrize(
    ("count", "values", "words"),
    [
        (2, [POINTER, 1, 2], "as foreseen"),
        (2, [POINTER, 1, 9], "at byte 4 is 2"),
        (2, [POINTER, 2], "unforeseen"),
        (2, [POINTER, POINTER, 1, 2], "does not hold"),
        (10, [POINTER, *range(1, 9)], "as foreseen"),
        (10, [POINTER, *range(1, 11)], "unforeseen"),
        (10, [POINTER, *range(1, 10), 99], "at byte 36 is 10"),
        (10, [POINTER, POINTER, *range(1, 10)], "unforeseen"),
        (10, [POINTER, POINTER, *range(1, 9), 99], "at byte 32 is 9"),
        (10, [POINTER, POINTER, *range(1, 11)], "does not hold"),
        (10, [POINTER, *range(1, 9), 99], "at byte 32 is 9"),
    ],
)
def test_dynamic_buffers_share_the_constants_pointer_or_have_their_own(count, values, words):
    trace = with_sets(summing([(0, 0)], count), ["dynamic"], list(range(1, count + 1)), [0, 0])
    assert words in answer(trace, [SET, *values])
    assert "does not hold" in answer(trace, [])


@pytest.mark.parametrize(
    ("values", "words"), [([1, 2], "as foreseen"), ([1, 9], "at byte 4 is 2"), ([2], "unforeseen")]
)
def test_a_table_of_sets_takes_one_register(values, words):
    trace = with_sets(summing([(i, 0) for i in range(15)], 2), ["plain"] * 15, [1, 2])
    assert words in answer(trace, [SET, *values])


def test_a_pushed_address_that_the_trace_gives():
    trace = reading(THREE, [1, {"address": "a", "offset": 16}])
    trace["buffers"]["a"]["address"] = 0x12_0000_1000
    assert answer(trace, [SET, 1, 0x1010, 0x12]) == "as foreseen" != answer(trace, [SET, 1, 0x1010, 0x13])


def test_in_a_layout_that_was_not_foreseen_a_pushed_address_is_still_its_buffers():
    trace = reading(MANY, [*range(10), {"address": "a"}, *range(8)])
    fill = "DMA_DATA src_sel=DATA dst_address=0x1200001000 byte_count=4"
    trace["commands"].append(call("FillBuffer", dstBuffer="a", size=4, data=0))
    for low, words in ((0x1000, "unforeseen"), (0x2000, "puts buffer a")):
        assert words in answer(trace, [SET, POINTER, *range(10), low, 0x12], after=fill)


@pytest.mark.parametrize(
    ("between", "words"),
    [
        ("SET_SH_REG COMPUTE_NUM_THREAD_Y=2", "should be 1 x 1 x 1, and the dump has 1 x 2 x 1"),
        ("", "the grid should be 2 x 1 x 1 from 1 x 0 x 0, and the dump has 1 x 1 x 1"),
    ],
)
def test_a_second_dispatch_of_one_program_is_compared_anew(between, words):
    trace = reading(THREE, [1, 2, 3])
    trace["commands"].append(trace["commands"][-1] if between else call("DispatchBase", baseGroupX=1, groupCountX=2))
    assert words in answer(trace, [SET, 1, 2, 3], after=f"{between}\n{GO}")


def test_a_dispatch_too_many_of_the_traces_shader():
    assert answer(reading(THREE, [1, 2, 3]), [SET, 1, 2, 3], after=GO).endswith("runs one of the trace's shaders")


@pytest.mark.parametrize(
    ("pointer", "words"),
    [
        ((0x1000, 0x12), "as foreseen"),
        ((None, 0x12), "not given the grid's size"),
        ((0x1000, None), "not given the grid's size"),
    ],
)
def test_before_gfx10_3_a_shader_is_given_the_address_of_an_indirect_grid(pointer, words):
    trace = reading(THREE.replace("= c;", "= c + gl_NumWorkGroups.x;"), [1, 2, 3])
    trace["commands"][-1] = call("DispatchIndirect", buffer="b")
    trace |= {"queue": "graphics"}
    go = "SET_BASE base_index=INDIRECT_ARGUMENTS address=0x1200001000\nDISPATCH_INDIRECT compute_shader_en=1"
    assert words in answer(trace, [SET, 1, 2, 3, *pointer], go=go)


def test_a_direct_grids_address_must_be_set():
    trace = reading(THREE.replace("= c;", "= c + gl_NumWorkGroups.x;"), [1, 2, 3])
    assert answer(trace, [SET, 1, 2, 3, 0x1000, 0x12]) == "as foreseen"
    assert "not given the address" in answer(trace, [SET, 1, 2, 3, None, 0x12])


@pytest.mark.parametrize(("is_recorded", "words"), [(False, "code of other"), (True, "as foreseen")])
def test_shaders_with_other_operations_cannot_share_their_code(is_recorded, words):
    trace, other = reading(THREE, [1, 2, 3]), reading(THREE.replace("= c;", "= c / a;"), [1, 2, 3])
    trace["modules"]["other"], trace["pipelines"]["other"] = other["modules"]["k"], {"module": "other"}
    trace["commands"] += [call("BindPipeline", pipeline="other"), trace["commands"][-1]]
    assert words in answer(trace | {"recorded": is_recorded}, [SET, 1, 2, 3], after=GO)


@pytest.mark.parametrize(("code", "words"), [(16, "fill shader is at the same address"), (32, "as foreseen")])
def test_a_programs_code_is_not_the_drivers(code, words):
    trace = reading(THREE, [1, 2, 3])
    trace["commands"].append(call("FillBuffer", dstBuffer="a", size=64, data=7))
    assert words in answer(trace, [SET, 1, 2, 3], after=shader(4, A, 48, 7, code=code))


@pytest.mark.parametrize(
    ("size", "words"),
    [
        ("SET_SH_REG COMPUTE_NUM_THREAD_X=1 COMPUTE_NUM_THREAD_Y=1 COMPUTE_NUM_THREAD_Z=1", ""),
        ("", "the dump has none"),
    ],
)
def test_a_shader_that_is_given_nothing(size, words):
    trace = with_kernel("layout(push_constant) uniform P { uint n; }; void main() {}", [0])
    data = pm4.encode(f"{size}\nSET_SH_REG COMPUTE_PGM_LO=16\nSET_SH_REG COMPUTE_PGM_RSRC2=0\n{GO}", gpu="navi31")
    dump = replace(pm4.decode(data, gpu="navi31").dump, driver="radv, Mesa 26.2.6", gpu=None)
    report = pm4.check(trace, dump, gpu="navi31")
    assert words in said(trace, dump, gpu="navi31") and report.passed != bool(words)
    assert not any("scratch" in what for what in report.unverified)


def test_a_dump_may_set_the_high_bits_of_the_codes_address_only_later():
    trace = reading(THREE, [1, 2, 3])
    trace["commands"].append(trace["commands"][-1])
    assert answer(trace, [SET, 1, 2, 3], after=f"SET_SH_REG COMPUTE_PGM_HI=0x7f\n{GO}") == "as foreseen"


def test_one_constant_that_would_fit_does_not_get_a_pointer():
    trace, sets = (
        with_sets(summing([(i, 0) for i in range(13)], 1), ["plain"] * 13, [1]),
        [SET + 64 * i for i in range(13)],
    )
    assert answer(trace, [*sets, 1]) == "as foreseen" and "at byte 0 is 1" in answer(trace, [*sets, POINTER])


def test_in_a_layout_that_was_not_foreseen_only_the_sets_pointers_are_followed():
    source = summing([(0, 0)], 14).replace("= b0_0.v", "= gl_NumWorkGroups.x ^ b0_0.v")
    trace = with_sets(source, ["dynamic"], list(range(14)), [0, 0])
    report = report_on(trace, [SET, POINTER, *range(10), 0x1000, 0x12])
    assert report.passed and [what for what in report.unverified if "does not hold" in what] == [
        "the shaders' code, which this dump does not hold"
    ]


def test_a_pushed_address_after_two_pointers():
    trace = with_sets(summing([(0, 0)], 12), ["dynamic"], [*range(8), {"address": "a"}, 0, 0], [0, 0])
    trace["pipelineLayouts"]["main"]["pushConstantSize"] = 48
    trace["commands"].append(call("FillBuffer", dstBuffer="a", size=4, data=0))
    fill = "DMA_DATA src_sel=DATA dst_address=0x1200001000 byte_count=4"
    assert answer(trace, [SET, POINTER, POINTER + 64, *range(8), 0x1000, 0x12], after=fill) == "unforeseen"
