"""How `check` finds a shader's inputs, and what it will and will not conclude without the compiler's facts."""

import copy
import re
from dataclasses import replace

import pytest

import pm4
from tests.analysis.test_check_rules import saved, with_kernel
from tests.analysis.test_seeded_faults import said, seeded, zero
from tests.helpers import SAMPLES, barrier, commands_of, example_document, need_radv
from tools.wrong_streams import bare, captured, dropped, in_field, in_register
from tools.wrong_trace import call, right_trace


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


def unverified(trace, dump, **options):
    report = pm4.check(trace, dump, **options)
    assert report.passed, said(trace, dump, **options)
    return " | ".join(report.unverified)


def with_sets(source, layouts, push, offsets=()):
    """Each set has one storage buffer, or two dynamic ones."""
    trace = with_kernel(source, push)
    kinds = {"plain": ["STORAGE_BUFFER"], "dynamic": ["STORAGE_BUFFER_DYNAMIC"] * 2}
    trace["setLayouts"] = {
        name: [{"binding": i, "descriptorType": kind} for i, kind in enumerate(each)] for name, each in kinds.items()
    }
    trace["pipelineLayouts"] = {"main": {"setLayouts": layouts, "pushConstantSize": 4 * len(push)}}
    trace["pipelines"]["k"]["layout"] = "main"
    trace["descriptorSets"] = {
        f"s{i}": {
            "layout": name,
            "bindings": {str(j): {"buffer": "a", "range": 64 + 16 * i + 4 * j} for j in range(len(kinds[name]))},
        }
        for i, name in enumerate(layouts)
    }
    trace["commands"].insert(
        1, call("BindDescriptorSets", descriptorSets=list(trace["descriptorSets"]), dynamicOffsets=list(offsets))
    )
    return trace


def summing(places, count):
    """A shader that adds up these sets' bindings and so many constants."""
    blocks = "".join(f"layout(set = {s}, binding = {b}) buffer B{s}_{b} {{ uint v; }} b{s}_{b};" for s, b in places)
    members, terms = (
        "".join(f"uint c{i};" for i in range(count)),
        [f"b{s}_{b}.v" for s, b in places] + [f"c{i} * {i + 3}" for i in range(count)],
    )
    return (
        f"{blocks} layout(push_constant) uniform P {{ {members} }}; void main() {{ {terms[0]} = {' ^ '.join(terms)}; }}"
    )


@pytest.mark.parametrize("wrong", range(4))
@pytest.mark.parametrize("facts", [False, True])
def test_dynamic_buffers_of_several_sets(wrong, facts):
    def trace(offsets):
        return with_sets(summing([(0, 0), (0, 1), (1, 0), (1, 1)], 1), ["dynamic"] * 2, [1], offsets)

    offsets = [0, 256, 512, 768]
    assert said(trace(offsets), captured(trace(offsets), "navi21"), facts=facts) == ""
    other = [each + 1024 * (i == wrong) for i, each in enumerate(offsets)]
    assert "dynamic binding" in said(trace(other), captured(trace(offsets), "navi21"), facts=facts)


@pytest.mark.parametrize("wrong", [0, 7, 8, 19])
def test_constants_that_overflow_the_registers(wrong):
    source, values = summing([(0, 0)], 20), list(range(100, 120))
    dump = captured(with_sets(source, ["plain"], values), "navi21")
    assert said(with_sets(source, ["plain"], values), dump, strict=True) == ""
    values[wrong] = 5
    assert f"byte {4 * wrong} " in said(with_sets(source, ["plain"], values), dump)
    if wrong > 8:  # A value that a recording lost does not hide a later one.
        values[8] = None
        assert f"byte {4 * wrong} " in said(with_sets(source, ["plain"], values), dump)


def test_a_table_of_sets():
    trace = with_sets(summing([(i, 0) for i in range(15)], 1), ["plain"] * 15, [1])
    dump = captured(trace, "navi21")
    assert said(trace, dump, strict=True) == "" and "table of sets" in unverified(trace, bare(dump))
    trace["descriptorSets"]["s14"]["bindings"]["0"]["range"] = 4
    assert "set 14, binding 0 should have 4 bytes" in said(trace, dump)


def test_a_pointer_to_constants_that_is_not_renewed():
    trace = right_trace("compute")
    trace["commandBuffers"]["main"]["commands"][12] = call("PushConstants", layout="main", offset=16, values=[99])
    dump = bare(captured(trace, "navi21"))
    first = next(each.dispatch.user_data[4] for each in pm4.state(dump) if each.dispatch.lds_bytes)
    stale = seeded(dump, in_register("USER_DATA_4", None, lambda old: first if 0 < old - first < 4096 else old))
    assert said(trace, dump) == "" and "byte 16 of the push constants is at the same address" in said(trace, stale)


@pytest.mark.parametrize(
    ("kept", "passes"), [((0, 2, 3), True), ((1, 2), True), ((2, 0, 3), False), ((0, 2, 4), False)]
)
def test_a_compiler_may_drop_reads_but_not_reorder_them(kept, passes):
    values = [11, 12, 13, 14, 15]
    dump = bare(captured(with_sets(summing([(0, 0)], len(kept)), ["plain"], [values[i] for i in kept]), "navi21"))
    report = pm4.check(with_sets(summing([(0, 0)], 4), ["plain"], values[:4]), dump)
    assert report.passed == passes == any("not laid out" in what for what in report.unverified)


@pytest.mark.parametrize(
    ("fault", "words", "is_error"),
    [
        (in_register("PGM_RSRC2", "tgid_z_en", lambda _: 1), "Z id", False),
        (in_register("PGM_RSRC2", "tg_size_en", lambda old: 1 - old), "wave's place", False),
        (in_register("PGM_RSRC2", "tgid_y_en", zero), "Y id", True),
        (in_register("NUM_THREAD_Y", "num_thread_full", lambda _: 1), "work-group size", True),
        (in_register("PGM_RSRC2", "lds_size", lambda old: old and 3), "LDS should be", True),
    ],
)
@pytest.mark.parametrize("is_recorded", [False, True])
def test_what_reflection_can_decide(fault, words, is_error, is_recorded):
    trace = right_trace("compute") | {"recorded": is_recorded}
    dump = bare(seeded(captured(right_trace("compute"), "navi21"), fault))
    assert words in (said if is_error else unverified)(trace, dump)


def test_a_group_is_folded_only_where_it_would_hang():
    trace, dump = SAMPLES / "mesa26" / "trace.json", pm4.decode(SAMPLES / "mesa26" / "bonaire.pm4").dump
    assert "folded" in unverified(trace, bare(dump))
    dump.buffers = [
        replace(each, name="commands")
        if any(p.name == "DISPATCH_DIRECT" for p in pm4.decode(each.data, gpu="bonaire"))
        else each
        for each in dump.buffers
    ]
    assert "work-group size" in said(
        trace, bare(seeded(dump, in_register("NUM_THREAD_X", "num_thread_full", lambda _: 128)))
    )


@pytest.mark.parametrize("stage", ["TOP_OF_PIPE", "DRAW_INDIRECT", "COMPUTE_SHADER", "ALL_COMMANDS"])
def test_an_event_waits_only_for_its_stages(stage):
    commands = [call(f"{verb}Event", event="e", stageMask=[stage]) for verb in ("Set", "Reset")]
    trace = saved(commands_of(*commands))
    dump = captured(trace, "navi21")
    assert said(trace, dump, strict=True) == ""
    swapped = saved(commands_of(*reversed(commands)))
    assert said(swapped, dump)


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
    assert said(trace, lean) == ""
    assert "wait for dispatches" in said(saved(commands_of(*commands[:3], barrier(), again)), lean)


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
    assert "is not the fill of 8192 bytes" in said(trace, seeded(captured(trace, "navi21"), fault))


def test_a_small_update_must_be_of_its_size():
    def trace(*data):
        return saved(commands_of(call("UpdateBuffer", dstBuffer="a", data=list(data))))

    assert "lacks this update" in said(trace(1, 2), captured(trace(1), "navi21"))
    assert "dword 1 of the data" in said(trace(1, 2), captured(trace(1, 3), "navi21"))
    assert "lacks this copy" in said(
        saved(
            commands_of(
                call("CopyBuffer", srcBuffer="b", dstBuffer="a", regions=[{"srcOffset": 0, "dstOffset": 0, "size": 4}])
            )
        ),
        captured(trace(1), "navi21"),
    )


@pytest.mark.parametrize(("offset", "is_touched"), [(0, False), (4092, False), (4096, True), (8188, True)])
def test_extra_work_in_a_buffer_that_shares_memory(offset, is_touched):
    def trace(*more, **spare):
        buffers = {"x": {"size": 4096, "allocation": "one", "allocationOffset": 4096}, **spare}
        return {
            "format": "pm4-trace",
            "version": 1,
            "buffers": buffers,
            "commands": [call("FillBuffer", dstBuffer="x", size=4, data=1), *more],
        }

    wrong = captured(
        trace(
            call("FillBuffer", dstBuffer="all", dstOffset=offset, size=4, data=2),
            all={"size": 8192, "allocation": "one"},
        ),
        "navi21",
    )
    for dump in (wrong, bare(wrong)):
        assert said(trace(), dump).endswith("touches x") == is_touched


def test_a_reset_is_not_taken_for_the_first_half_of_a_doubled_set():
    trace = saved(
        commands_of(*(call(f"{verb}Event", event="e", stageMask=["ALL_COMMANDS"]) for verb in ("Reset", "Set")))
    )
    trace["commandBuffers"]["main"]["queue"] = "graphics"
    assert said(trace, captured(trace, "polaris10"), strict=True) == ""


def test_facts_of_release_1_0_decide_the_lds_though_they_have_no_registers():
    trace, dump = right_trace("compute"), captured(right_trace("compute"), "navi21")
    assert "LDS" not in unverified(trace, bare(dump))
    smaller = seeded(dump, in_register("PGM_RSRC2", "lds_size", zero))
    assert "LDS should be 512 bytes" in said(trace, _with_facts(smaller, registers={}))


def test_without_spirv_no_range_is_known_to_fall_short():
    trace = saved(commands_of(barrier(), call("Dispatch", groupCountX=1)))
    dump = seeded(bare(captured(trace, "navi21")), in_field("ACQUIRE_MEM", {"coher_size": lambda _: 1}))
    trace["pipelines"] = {name: {"layout": each["layout"]} for name, each in trace["pipelines"].items()}
    assert "on a range" in unverified(trace | {"recorded": True}, dump)


def _with_facts(dump, registers, lds_size=None):
    facts = copy.deepcopy(dump.facts)
    for pipeline in facts.pipelines.values():
        statistics = pipeline.programs[0].statistics
        pipeline.registers, statistics.lds_size = registers, lds_size or statistics.lds_size
    return replace(dump, facts=facts)


def test_lds_that_a_compiler_might_narrow_is_decided_by_facts():
    body = "s[gl_LocalInvocationIndex].x = n; barrier(); v = s[v].x;"
    source = "layout(local_size_x = 128) in; shared uvec4 s[256]; layout(binding = 0) buffer B { uint v; };"
    trace = with_sets(
        f"{source} layout(push_constant) uniform P {{ uint n; }}; void main() {{ {body} }}", ["plain"], [1]
    )
    narrowed = seeded(captured(trace, "navi21"), in_register("PGM_RSRC2", "lds_size", lambda _: 2))
    assert "LDS should be 4096" in said(trace, _with_facts(narrowed, registers={}, lds_size=4096))
    assert "less than reflection foresees" in unverified(trace, bare(narrowed))


def test_facts_of_a_register_that_the_table_lacks_or_of_bits_that_have_no_name():
    trace, dump = example_document("vector_add"), captured(example_document("vector_add"), "navi21")
    assert said(trace, _with_facts(dump, registers={"COMPUTE_PGM_RSRC9": 1})) == ""
    odd = seeded(dump, in_register("PGM_RSRC1", None, lambda old: old | 1 << 27))
    assert re.search(
        "COMPUTE_PGM_RSRC1 should be 0x[0-9a-f]+, as the compiler has it, and the dump has 0x", said(trace, odd)
    )
