"""`check` on barriers that are carried out in another way than RADV's: in another order, by events, or on ranges."""

import pytest

import pm4
from pm4.hardware.flush_bits import ACTION_NAMES
from tests.analysis.builders import computing, saved
from tests.helpers import barrier, errors, need_radv
from tools.seeding.edits import captured
from tools.traces.calls import call, compiled
from tools.traces.graphics import right_draws

SYNCHRONISING = ("EVENT_WRITE", "ACQUIRE_MEM", "SURFACE_SYNC", "RELEASE_MEM", "WAIT_REG_MEM", "PFP_SYNC_ME")
RUN, OUT = call("Dispatch", groupCountX=1), 0x10_0000_0000
FLUSH = "EVENT_WRITE event_index=PARTIAL_FLUSH event_type=CS_PARTIAL_FLUSH\n"
NEAR = "glv_inv=1 glk_inv=1 gl1_inv=1"
INVALIDATE = f"ACQUIRE_MEM coher_size=0xffffffffffffff {NEAR}\n"
RELEASE = "RELEASE_MEM event_index=END_OF_PIPE event_type=BOTTOM_OF_PIPE_TS data_sel=VALUE_32BIT address=16 data=1\n"
WAIT = "WAIT_REG_MEM function=EQUAL mem_space=MEMORY mask=0xffffffff address=16 reference=1\n"
DISPATCHES, PIXELS = "wait for dispatches", "wait for pixel shaders"
CACHES = {"invalidate the scalar cache", "invalidate the vector cache", "invalidate GL1"}


def lacking(trace, gpu, *listings, keeps=lambda packet: False):
    """RADV's packets with no synchronisation but these listings, which go before its last draws or dispatches."""
    need_radv()
    packets = [each for each in pm4.decode(captured(trace, gpu)) if each.name not in SYNCHRONISING or keeps(each)]
    launches = [each for each in packets if each.name.startswith(("DISPATCH", "DRAW"))]
    before = {id(launch): listing for launch, listing in zip(launches[::-1], listings[::-1], strict=False)}
    data = b"".join(
        (pm4.encode(before[id(each)], gpu=gpu) if before.get(id(each)) else b"") + each.data for each in packets
    )
    said = " ".join(each.message for each in errors(pm4.check(trace, data, gpu=gpu, queue="graphics").findings))
    found = {name for name in ACTION_NAMES.values() if name in said}
    assert bool(found) == bool(said), said
    return found


@pytest.mark.parametrize(
    ("listings", "lacks"),
    [
        ([FLUSH + INVALIDATE], set()),
        ([INVALIDATE + FLUSH], CACHES),
        ([FLUSH + INVALIDATE + FLUSH], set()),
        ([RELEASE + WAIT + INVALIDATE], set()),
        ([RELEASE.replace("data=1", "data=1 glv_inv=1 gl1_inv=1") + WAIT], {"invalidate the scalar cache"}),
        ([RELEASE + INVALIDATE + WAIT + INVALIDATE], set()),
        ([RELEASE, WAIT + INVALIDATE], {DISPATCHES}),
    ],
    ids=range(7),
)
def test_caches_are_emptied_after_a_wait_that_began_after_the_work(listings, lacks):
    assert lacking(saved(computing(RUN, barrier(), RUN)), "navi21", *listings) == lacks


@pytest.mark.parametrize(("listing", "lacks"), [(INVALIDATE, set()), ("", CACHES)])
def test_a_wait_for_an_event_needs_its_cache_actions(listing, lacks):
    event = call("SetEvent", event="e", stageMask="COMPUTE_SHADER")
    trace = saved(computing(RUN, event, barrier() | {"cmd": "vkCmdWaitEvents", "events": ["e"]}, RUN))

    def is_the_events(packet):
        return packet.name == "WAIT_REG_MEM" or packet.fields.get("event_type") == "CS_DONE"

    assert lacking(trace, "navi21", listing, keeps=is_the_events) == lacks


def test_a_condition_may_have_been_read_before_a_barrier_that_stands_under_it():
    begin, end = call("BeginConditionalRendering", buffer="out"), call("EndConditionalRendering")
    ordering = barrier(destination="CONDITIONAL_RENDERING", read="CONDITIONAL_RENDERING_READ")
    assert lacking(saved(computing(RUN, ordering, begin, RUN, end)), "navi21") == {DISPATCHES}
    assert lacking(saved(computing(RUN, begin, ordering, RUN, end)), "navi21") == set()


def on_blocks(*ranges):
    return "".join(
        f"ACQUIRE_MEM coher_base={(OUT >> 8) + first} coher_size={count} {NEAR}\n" for first, count in ranges
    )


@pytest.mark.parametrize(
    ("listing", "is_placed", "passes"),
    [
        (on_blocks((4, 2)), True, True),
        (on_blocks((4, 1)), True, False),
        (on_blocks((3, 2)), True, False),
        (on_blocks((5, 2)), True, False),
        (on_blocks((5, 1), (4, 1)), True, True),
        (on_blocks((3, 4), (4, 1)), True, True),
        (on_blocks((0, 1), (4, 2), (9, 1)), True, True),
        (on_blocks((3, 1), (5, 1)), True, False),
        (on_blocks((5, 1), (6, 1)), True, False),
        (on_blocks((0, 1)) + INVALIDATE, True, True),
        (on_blocks((0, 2)), False, True),
        (on_blocks((4, 1)), False, False),
    ],
    ids=range(12),
)
def test_ranges_together_must_cover_what_is_shared(listing, is_placed, passes):
    """Both dispatches write and read blocks 4 and 5 of one buffer, and only read the two after those."""
    trace = computing(RUN, barrier(), RUN)
    shared, only_read = ({"buffer": "a", "offset": offset, "range": 512} for offset in (1024, 1536))
    trace["descriptorSets"]["args"]["bindings"] = {"0": only_read, "1": shared, "2": shared}
    trace["buffers"]["a"] |= {"address": OUT} if is_placed else {}
    assert (not lacking(saved(trace), "navi21", FLUSH + listing)) == passes


def drawing(*order, fragment=None):
    trace = right_draws(prepare=None, reset=None, begin={"colorAttachments": [{"imageView": "picture"}]})
    *start, _, draw, _, indirect, _, _, end, _, _ = trace["commands"]
    if fragment:
        trace["modules"]["other"] = compiled(
            f"#version 450\nlayout(binding = 1) buffer B {{ uint n; }};{fragment}", "frag"
        )
        bindings = [{"binding": i, "descriptorType": f"{kind}_BUFFER"} for i, kind in enumerate(("UNIFORM", "STORAGE"))]
        trace["setLayouts"] = {"both": bindings}
        trace["pipelineLayouts"] = {"main": {"setLayouts": ["both"], "pushConstantSize": 8}}
        for pipeline in trace["pipelines"].values():
            pipeline["layout"] = "main"
        trace["descriptorSets"] = {"first": {"layout": "both", "bindings": {at: {"buffer": "uniforms"} for at in "01"}}}
    work = {
        "draw": [*start, draw, end],
        "indirect": [*start, indirect, end],
        "other": [*start, call("BindPipeline", pipeline="other"), draw, end],
        "fill": [call("FillBuffer", dstBuffer="indices", size=8192, data=0)],
        "if": [call("BeginConditionalRendering", buffer="indices"), *start, draw, end, call("EndConditionalRendering")],
    }
    commands = [one for each in order for one in (work[each] if isinstance(each, str) else [each])]
    return trace | {"queue": "graphics", "commands": commands}


@pytest.mark.parametrize("gpu", ["pitcairn", "navi21", "gfx12"])
@pytest.mark.parametrize(("body", "stores"), [("n = 1;", True), ("gl_FragDepth = n;", False)])
def test_what_a_draws_shader_stores_must_be_made_visible(gpu, body, stores):
    ordering = barrier("FRAGMENT_SHADER", "SHADER_WRITE", "VERTEX_SHADER", "UNIFORM_READ")
    trace = drawing("other", "draw", ordering, "draw", fragment=f"void main() {{ {body} }}")
    caches = CACHES if gpu == "navi21" else CACHES - {"invalidate GL1"}
    assert lacking(trace, gpu) == {PIXELS} | (caches if stores else set())
    assert pm4.check(trace, captured(trace, gpu)).passed


@pytest.mark.parametrize(
    ("destination", "read", "later", "lacks"),
    [
        ("CONDITIONAL_RENDERING", "CONDITIONAL_RENDERING_READ", "if", {DISPATCHES}),
        ("CONDITIONAL_RENDERING", "CONDITIONAL_RENDERING_READ", "draw", set()),
        ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ", "indirect", {DISPATCHES, "write back L2"}),
        ("DRAW_INDIRECT", "INDIRECT_COMMAND_READ", "draw", {DISPATCHES}),
    ],
)
def test_what_the_command_processor_reads_for_a_draw(destination, read, later, lacks):
    trace = drawing("fill", barrier("TRANSFER", "TRANSFER_WRITE", destination, read), later)
    assert lacking(trace, "bonaire") == lacks and pm4.check(trace, captured(trace, "bonaire")).passed


@pytest.mark.parametrize(("gpu", "waits"), [("polaris10", True), ("vega10", False)])
def test_after_gfx8_a_flush_that_names_the_targets_is_no_wait(gpu, waits):
    trace = drawing("draw", barrier("COLOR_ATTACHMENT_OUTPUT", None, "VERTEX_SHADER"), "draw")
    flush = "ACQUIRE_MEM coher_size=0xffffffffffffff cb_action_ena=1 cb0_dest_base_ena=1"
    assert lacking(trace, gpu, flush) == (set() if waits else {PIXELS})


def _copy(size):
    return call("CopyBuffer", srcBuffer="a", dstBuffer="b", regions=[{"size": size}])


def test_a_copy_by_dma_and_one_by_a_shader_each_have_their_needs():
    ordering = barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ")
    both = saved(computing(_copy(4096), ordering, _copy(16), _copy(4096)))
    assert lacking(both, "navi21") == {DISPATCHES, "invalidate the vector cache", "invalidate GL1"}
    assert DISPATCHES in lacking(saved(computing(_copy(4096), _copy(16), ordering, _copy(16))), "navi21")


def test_a_flush_of_depth_does_not_wait_for_a_draw_that_has_no_depth():
    trace = drawing("draw", barrier("COLOR_ATTACHMENT_OUTPUT", None, "VERTEX_SHADER"), "draw")
    trace["pipelines"]["draw"]["depthStencilState"] |= {"depthWriteEnable": False, "stencilTestEnable": False}
    flush = "ACQUIRE_MEM coher_size=0xffffffffffffff db_action_ena=1 db_dest_base_ena=1"
    assert lacking(trace, "polaris10", flush) == {PIXELS}


@pytest.mark.parametrize(("offset", "passes"), [(1024, True), (1268, True), (1272, False), (0, False)])
def test_a_write_back_on_a_range_must_cover_an_indirect_grid(offset, passes):
    ordering = barrier(destination="DRAW_INDIRECT", read="INDIRECT_COMMAND_READ")
    trace = computing(RUN, ordering, call("DispatchIndirect", buffer="out", offset=offset))
    trace["buffers"]["out"] |= {"address": OUT}
    data = b"".join(
        pm4.encode(f"ACQUIRE_MEM coher_base={(OUT >> 8) + 4} coher_size=1 tc_action_ena=1", gpu="bonaire")
        if each.name in ("ACQUIRE_MEM", "SURFACE_SYNC")
        else each.data
        for each in pm4.lower(trace, "bonaire")
    )
    assert pm4.check(trace, data, gpu="bonaire").passed == passes


@pytest.mark.parametrize(("size", "lacks"), [(0xFF_FFFF_FFFF, set()), (0, {"flush colour targets"})])
def test_a_flush_of_targets_on_an_empty_range_is_none(size, lacks):
    ordering = barrier("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE", "FRAGMENT_SHADER")
    wait = FLUSH.replace("CS_PARTIAL", "PS_PARTIAL")
    listing = (
        f"{wait}ACQUIRE_MEM coher_size={size} cb_action_ena=1\nACQUIRE_MEM coher_size=0xffffffffff tcl1_action_ena=1"
    )
    assert lacking(drawing("draw", ordering, "draw"), "polaris10", listing) == lacks


def test_a_draw_that_stores_and_has_a_target_needs_both_made_visible():
    ordering = barrier("ALL_GRAPHICS", "MEMORY_WRITE", "FRAGMENT_SHADER", "SHADER_READ")
    source = "layout(location = 0) out vec4 colour; void main() { n = 1; colour = vec4(1); }"
    assert lacking(drawing("other", ordering, "draw", fragment=source), "navi21") > CACHES | {"flush colour targets"}


def test_a_flush_of_targets_may_come_before_the_wait():
    ordering = barrier("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE", "FRAGMENT_SHADER")
    flush, invalidate = (f"ACQUIRE_MEM coher_size=0xffffffffff {each}_action_ena=1\n" for each in ("cb", "tcl1"))
    listing = flush + FLUSH.replace("CS_PARTIAL", "PS_PARTIAL") + invalidate
    assert lacking(drawing("draw", ordering, "draw"), "polaris10", listing) == set()


@pytest.mark.parametrize(("stage", "wait"), [("VERTEX_SHADER", "wait for vertex shaders"), ("FRAGMENT_SHADER", PIXELS)])
def test_an_event_waits_for_as_much_of_a_draw_as_its_stage(stage, wait):
    trace = drawing("draw", call("SetEvent", event="e", stageMask=stage)) | {"events": {"e": {}}}
    drawn = bytes(pm4.lower(drawing("draw"), "navi21"))
    at_once = pm4.encode("WRITE_DATA dst_sel=MEMORY address=0x3000000000 data=[1]", gpu="navi21")
    (found,) = errors(pm4.check(trace, drawn + at_once, gpu="navi21").findings)
    assert found.message.endswith(wait)


def test_a_draw_with_no_transform_feedback_has_written_none():
    ordering = barrier("TRANSFORM_FEEDBACK", "TRANSFORM_FEEDBACK_WRITE", "VERTEX_SHADER", "UNIFORM_READ")
    assert lacking(drawing("draw", ordering, "draw"), "navi21") == {"wait for vertex shaders"}
