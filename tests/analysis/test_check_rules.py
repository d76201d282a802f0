"""The comparisons of `check` that the seeded faults do not reach, on what real RADV submits."""

import base64
import json
from dataclasses import replace

import pytest

import pm4
from tests.analysis.test_seeded_faults import ACQUIRE, said, seeded, zero
from tests.helpers import barrier, codes, commands_of, errors, example_document, glsl, need_radv
from tools.wrong_streams import bare, captured, dropped, in_field, in_register, never_set
from tools.wrong_trace import call, changing, right_trace


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


def saved(document):
    return json.loads(pm4.load_trace(document).to_json())


def nested(queue, dispatches=2):
    """Two primaries in one submit, of which the first calls a secondary."""
    trace = example_document("vector_add")
    commands = trace["commandBuffers"]["main"]["commands"]
    more = [each for i in range(dispatches) for each in (commands[2] | {"values": [i]}, commands[3], barrier())]
    trace["commandBuffers"] = {
        "main": {
            "queue": queue,
            "commands": [*commands, call("ExecuteCommands", commandBuffers=["inner"]), *commands[:2], *more],
        },
        "inner": {"queue": queue, "commands": [*commands[:3], call("Dispatch", groupCountX=77)]},
        "last": {"queue": queue, "commands": [*commands[:3], call("Dispatch", groupCountX=99)]},
    }
    trace["submits"] = [{"commandBuffers": ["main", "last"]}, {"commandBuffers": ["last"]}]
    return saved(trace)


@pytest.mark.parametrize(
    ("gpu", "queue", "dispatches"),
    [("navi21", "graphics", 2), ("navi21", "compute", 2), ("pitcairn", "graphics", 2), ("navi21", "graphics", 1200)],
)
def test_calls_and_chains_are_followed_exactly(gpu, queue, dispatches):
    trace = nested(queue, dispatches)
    dump = captured(trace, gpu)
    report = pm4.check(trace, dump, exact=True, strict=True)
    assert errors(report.findings) == [] and report.equal == report.compared > 4 * dispatches
    for count in (77, 99) if dispatches == 2 else ():
        wrong = seeded(
            dump,
            in_field(
                "DISPATCH_DIRECT",
                {"order_mode": lambda old: 1 - old, "tunnel_enable": zero, "ordered_append_enbl": lambda _: 1},
                dim_x=count,
            ),
        )
        assert "ordered_append_enbl should be 0" in said(trace, wrong, exact=True)


def test_a_secondary_that_the_dump_lacks_is_not_verified():
    trace = nested("graphics")
    dump = bare(captured(trace, "navi21"))
    kept = [
        each
        for each in dump.buffers
        if not any(one.number("dim_x") == 77 for one in pm4.decode(each.data, gpu="navi21"))
    ]
    report = pm4.check(trace, replace(dump, buffers=kept), exact=True)
    assert report.passed and any("secondaries" in what for what in report.unverified)
    (warning,) = (each for each in report.findings if "does not hold it" in each.message)
    assert warning[:2] == ("warning", "unverified")
    assert (warning.buffer, warning.command.cmd) == ("commands", "vkCmdExecuteCommands")


@pytest.mark.parametrize("extra", [call("Dispatch", groupCountX=1), call("FillBuffer", dstBuffer="a", size=4, data=0)])
def test_exact_fails_work_after_the_last_command_buffer(extra):
    right, more = (bytes(pm4.lower(commands_of(*each), "navi21")) for each in ((), [extra]))
    (packet,) = [each for each in pm4.decode(more, gpu="navi21") if each.name in ("DISPATCH_DIRECT", "DMA_DATA")][2:3]
    assert codes(errors(pm4.check(commands_of(), right + packet.data, gpu="navi21", exact=True).findings)) == [
        "extra-work"
    ]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (in_register("PGM_LO", None, lambda old: old + 1), "code of pipeline"),
        (in_field("DMA_DATA", {"dst_address": lambda old: old + (1 << 32)}, byte_count=128), "puts buffer"),
        (in_field("COND_EXEC", {"address": lambda old: old + 4}), "puts buffer grid"),
        (in_field("WAIT_REG_MEM", {"address": lambda old: old + 8}), "puts event done"),
        (in_field("DMA_DATA", {"dst_address": lambda old: 0x8001_0008_0100}, byte_count=128), "inside buffer a"),
    ],
)
def test_exact_holds_bare_addresses_to_each_other(fault, words):
    trace = (
        changing(extra=call("FillBuffer", dstBuffer="e", dstOffset=512, size=4, data=0))("compute")
        if words == "puts buffer"
        else right_trace("compute")
    )
    assert words in said(trace, bare(seeded(captured(trace, "navi21"), fault)), exact=True)


@pytest.mark.parametrize("keeps", ["memory", "facts", "addresses", "recorded"])
def test_exact_checks_by_effect_whenever_that_can_tell_more(keeps):
    trace, dump = right_trace("compute"), captured(right_trace("compute"), "navi21")
    if keeps == "addresses":
        trace["buffers"]["a"]["address"] = dump.facts.buffer_addresses["a"]
    given = {"memory": replace(dump, facts=None), "facts": replace(bare(dump), facts=dump.facts)}.get(keeps, bare(dump))
    report = pm4.check(trace | {"recorded": keeps == "recorded"}, given, exact=True)
    assert report.passed and not any("preambles" in what for what in report.unverified)


def with_kernel(source, push, **more):
    code = base64.b64encode(glsl(f"#version 450\n#extension GL_EXT_buffer_reference : require\n{source}")).decode()
    commands = [call("BindPipeline", pipeline="k"), call("PushConstants", values=push), call("Dispatch", groupCountX=1)]
    sections = {
        "buffers": {name: {"size": 4096} for name in "ab"},
        "modules": {"k": code},
        "pipelines": {"k": {"module": "k"}},
    }
    return {"format": "pm4-trace", "version": 1, **sections, "commands": commands + more.get("after", [])}


POINTER = "layout(buffer_reference) buffer B { uint v[]; }; layout(push_constant) uniform P { B b; uint n; };"


def test_a_pushed_address_is_its_buffers():
    def trace(offset):
        fill = call("FillBuffer", dstBuffer="a", size=4, data=0)
        return with_kernel(
            POINTER + "void main() { b.v[0] = n; }", [{"address": "a", "offset": offset}, 5], after=[fill]
        )

    right, wrong = (bare(captured(trace(each), "navi21")) for each in (16, 32))
    assert said(trace(16), right) == "" and "puts buffer a" in said(trace(16), wrong)
    assert any("high halves" in what for what in pm4.check(trace(16), right).unverified)


def test_scratch_memory_needs_a_ring():
    body = "void main() { uint kept[600]; for (uint i = 0; i < n; i++) kept[b.v[i]] = i; b.v[0] = kept[b.v[1]]; }"
    trace = with_kernel(POINTER + body, [{"address": "a"}, 5], after=[call("Dispatch", groupCountX=2)])
    dump = captured(trace, "navi21")
    assert said(trace, dump) == said(trace, seeded(dump, never_set("COMPUTE_TMPRING_SIZE"))) == ""
    first = next(each for each in pm4.decode(dump) if each.name == "DISPATCH_DIRECT")
    at, no_ring = 4 * (first.offset + 5), pm4.encode("SET_SH_REG COMPUTE_TMPRING_SIZE=0", gpu="navi21")
    buffers = [
        replace(each, data=each.data[:at] + no_ring + each.data[at:]) if each.name == first.buffer else each
        for each in dump.buffers
    ]
    assert "gives it none" in said(trace, replace(dump, buffers=buffers))
    for field in ("waves", "wavesize"):
        assert "gives it none" in said(trace, _without(dump, field))


def _without(dump, field):
    def fault(packet):
        for (cell, register), write in zip(packet.layout.registers, packet.registers, strict=True):
            if register.name == "COMPUTE_TMPRING_SIZE":
                yield {packet.layout.positions[cell]: write.value & ~register.field(field).mask}

    return seeded(dump, fault)


@pytest.mark.parametrize(
    ("first", "blocks", "passes"), [(0, 1, True), (0, 2, True), (-1, 2, True), (1, 1, False), (-1, 1, False)]
)
@pytest.mark.parametrize("is_indirect", [False, True])
def test_a_cache_action_on_just_the_bytes_that_are_shared(first, blocks, passes, is_indirect):
    """A fill writes 256 bytes at 1024 of `a`, and the dispatch reads all of `a`."""
    trace = example_document("vector_add")
    commands = trace["commandBuffers"]["main"]["commands"]
    fill = call("FillBuffer", dstBuffer="a", dstOffset=1024, size=256, data=1)
    commands[:0] = [fill, barrier("TRANSFER", "TRANSFER_WRITE")]
    if is_indirect:
        commands[-1] = call("DispatchIndirect", buffer="b")
    dump = captured(saved(trace), "navi21")
    base = (dump.facts.buffer_addresses["a"] % (1 << 48) + 1024 >> 8) + first
    ranged = seeded(dump, in_field(ACQUIRE, {"coher_base": lambda _: base, "coher_size": lambda _: blocks}))
    assert pm4.check(trace, ranged).passed == passes


@pytest.mark.parametrize(
    ("fault", "command"),
    [
        (in_field("DMA_DATA", {"byte_count": lambda _: 124}, byte_count=128), "vkCmdCopyBuffer"),
        (in_field("DMA_DATA", {"byte_count": lambda _: 252}, byte_count=256), "vkCmdFillBuffer"),
        (in_field("RELEASE_MEM", {"data": lambda _: 2}, event_type="CS_DONE"), "vkCmdSetEvent"),
        (in_field("DISPATCH_DIRECT", {"dim_x": lambda _: 9}, dim_x=8), "vkCmdFillBuffer"),
    ],
)
def test_changed_work_is_paired_with_its_command(fault, command):
    trace = right_trace("compute")
    rows = pm4.check(trace, seeded(captured(trace, "navi21"), fault)).rows
    assert next((row.command.cmd, row.status) for row in rows if row.status != "ok") == (command, "differs")


@pytest.mark.parametrize("gpu", ["navi21", "pitcairn", "stoney"])
def test_a_transfer_in_several_pieces(gpu):
    region = {"srcOffset": 1, "dstOffset": 3, "size": (1 << 26) + 101}
    trace = saved(
        commands_of(call("CopyBuffer", srcBuffer="from", dstBuffer="to", regions=[region]))
        | {"buffers": example_document("vector_add")["buffers"] | {name: {"size": 1 << 27} for name in ("from", "to")}}
    )
    dump = captured(trace, gpu)
    assert said(trace, dump, strict=True) == ""
    for field in ("src_address", "dst_address"):

        def shifted(packet, field=field):
            if packet.name in ("DMA_DATA", "CP_DMA") and packet.number("byte_count") > 1 << 20:
                yield from in_field(packet.name, {field: lambda old: old + 32})(packet)

        assert said(trace, seeded(dump, shifted, slice(-1, None)))


def test_a_transfer_must_not_be_conditional():
    trace = right_trace("graphics")
    wrong = seeded(captured(trace, "navi21"), dropped("SET_PREDICATION", pred_op="CLEAR"))
    assert "should always run" in said(
        trace, seeded(wrong, in_field("DMA_DATA", {"predicate": lambda _: 1}, byte_count=128))
    )


@pytest.mark.parametrize("change", ["dropped", "added"])
def test_exact_names_a_lone_packet_and_goes_on(change):
    trace = right_trace("compute")
    packets = list(
        pm4.decode(
            next(each.data for each in captured(trace, "navi21").buffers if each.name == "commands"),
            gpu="navi21",
            queue="compute",
        )
    )
    at = next(i for i, each in enumerate(packets) if each.name == "WRITE_DATA")
    packets[at : at + 1] = (
        [] if change == "dropped" else [pm4.packet("EVENT_WRITE", gpu="navi21", event_type="VGT_FLUSH"), packets[at]]
    )
    found = said(trace, b"".join(each.data for each in packets), gpu="navi21", queue="compute", exact=True)
    assert (
        found.startswith("the dump lacks WRITE_DATA" if change == "dropped" else "the dump also has EVENT_WRITE")
        and "|" not in found
    )
