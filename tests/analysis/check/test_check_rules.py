"""The comparisons of `check` that the seeded faults do not reach, on what real RADV submits."""

from dataclasses import replace

import pytest

import pm4
from tests.analysis.builders import ACQUIRE, POINTER, faults_in, nested, saved, with_kernel
from tests.helpers import barrier, commands_of, errors, example_document, need_radv
from tools.seeding.edits import bare, captured, dropped, in_field, in_register, never_set, seeded, zero
from tools.traces.calls import call
from tools.traces.compute import changed_trace, right_trace


@pytest.fixture(autouse=True)
def _driver():
    need_radv()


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
        assert faults_in(trace, wrong, exact=True)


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
        changed_trace("compute", extra=call("FillBuffer", dstBuffer="e", dstOffset=512, size=4, data=0))
        if words == "puts buffer"
        else right_trace("compute")
    )
    assert faults_in(trace, bare(seeded(captured(trace, "navi21"), fault)), exact=True)


def test_scratch_memory_needs_a_ring():
    body = "void main() { uint kept[600]; for (uint i = 0; i < n; i++) kept[b.v[i]] = i; b.v[0] = kept[b.v[1]]; }"
    trace = with_kernel(POINTER + body, [{"address": "a"}, 5], after=[call("Dispatch", groupCountX=2)])
    dump = captured(trace, "navi21")
    assert faults_in(trace, dump) == faults_in(trace, seeded(dump, never_set("COMPUTE_TMPRING_SIZE"))) == set()
    first = next(each for each in pm4.decode(dump) if each.name == "DISPATCH_DIRECT")
    at, no_ring = 4 * (first.offset + 5), pm4.encode("SET_SH_REG COMPUTE_TMPRING_SIZE=0", gpu="navi21")
    buffers = [
        replace(each, data=each.data[:at] + no_ring + each.data[at:]) if each.name == first.buffer else each
        for each in dump.buffers
    ]
    assert faults_in(trace, replace(dump, buffers=buffers))
    for field in ("waves", "wavesize"):
        assert faults_in(trace, _without(dump, field))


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


@pytest.mark.parametrize("gpu", ["navi21", "pitcairn", "stoney"])
def test_a_transfer_in_several_pieces(gpu):
    region = {"srcOffset": 1, "dstOffset": 3, "size": (1 << 26) + 101}
    trace = saved(
        commands_of(call("CopyBuffer", srcBuffer="from", dstBuffer="to", regions=[region]))
        | {"buffers": example_document("vector_add")["buffers"] | {name: {"size": 1 << 27} for name in ("from", "to")}}
    )
    dump = captured(trace, gpu)
    assert not faults_in(trace, dump, strict=True)
    for field in ("src_address", "dst_address"):

        def shifted(packet, field=field):
            if packet.name in ("DMA_DATA", "CP_DMA") and packet.number("byte_count") > 1 << 20:
                yield from in_field(packet.name, {field: lambda old: old + 32})(packet)

        assert faults_in(trace, seeded(dump, shifted, slice(-1, None)))


def test_a_transfer_must_not_be_conditional():
    trace = right_trace("graphics")
    wrong = seeded(captured(trace, "navi21"), dropped("SET_PREDICATION", pred_op="CLEAR"))
    assert faults_in(trace, seeded(wrong, in_field("DMA_DATA", {"predicate": lambda _: 1}, byte_count=128)))
