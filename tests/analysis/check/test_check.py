import pytest

import pm4
from pm4.lowering.cs.unknowns import LOST, GpuAddress
from tests.analysis.builders import reference
from tests.helpers import (
    CAPTURES,
    OUR_DATA,
    SAMPLES,
    TRACES,
    barrier,
    changed,
    codes,
    document,
    errors,
    example_document,
    references,
    shared,
    submitted,
    without,
    words,
)

APPS = {"llama": "navi21", "wgpu": "raven"}


@pytest.fixture(scope="module", params=["llama", "wgpu", "mesa 26"])
def pair(request):
    """A trace, the stream that a real driver made of it, and the GPU."""
    gpu = APPS.get(request.param, "navi31")
    paths = (
        [shared(f"apps/{request.param}.{gpu}.{ending}") for ending in ("gfxr", "bin")]
        if request.param in APPS
        else [reference("two_kernels"), (OUR_DATA / "radv/mesa-26.1.6/two_kernels.navi31.bin")]
    )
    return pm4.load_trace(paths[0]), paths[1].read_bytes(), gpu


def first_error(trace, data, gpu, **options):
    report = pm4.check(trace, data, gpu=gpu, **options)
    assert not report.passed
    return errors(report.findings)[0]


def last_dispatch(data, gpu):
    return [state for state in pm4.state(data, gpu=gpu) if state.packet.name == "DISPATCH_DIRECT"][-1]


@pytest.mark.parametrize("name", TRACES)
def test_both_versions_of_mesa_carry_out_the_trace(name):
    trace, newer = pm4.load_trace(reference(name)), list((OUR_DATA / "radv/mesa-26.1.6").glob(f"{name}.*.bin"))
    assert len(newer) == 5
    for path in newer:
        assert errors(pm4.check(trace, path, gpu=path.name.split(".")[1]).findings) == [], path
    for gpu, record in references(name).items():
        for exact in (False, True):
            assert errors(pm4.check(trace, submitted(record), gpu=gpu, exact=exact).findings) == [], gpu


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize("exact", [False, True])
def test_real_applications(app, exact):
    report = pm4.check(
        *(shared(f"apps/{app}.{APPS[app]}.{ending}") for ending in ("gfxr", "bin")), gpu=APPS[app], exact=exact
    )
    assert report.passed and report.equal == report.compared > 20


def test_a_changed_grid(pair):
    trace, data, gpu = pair
    packet = last_dispatch(data, gpu).packet
    error = first_error(trace, changed(data, packet, 1, packet.dwords[1] + 1), gpu)
    assert (error.command.cmd, error.offset) == ("vkCmdDispatch", packet.offset)


def test_a_dropped_dispatch(pair):
    trace, data, gpu = pair
    assert first_error(trace, without(data, last_dispatch(data, gpu).packet), gpu).command.cmd == "vkCmdDispatch"


@pytest.mark.parametrize("lost", ["wait", "invalidation"])
def test_lost_synchronisation(pair, lost):
    trace, data, gpu = pair
    packets = list(pm4.decode(data, gpu=gpu))
    doomed = [
        each
        for each in packets
        if (each.fields.get("event_type") == "CS_PARTIAL_FLUSH" if lost == "wait" else each.name == "ACQUIRE_MEM")
    ]
    error = first_error(trace, without(data, *doomed), gpu)
    assert "Barrier" in error.command.cmd and lost[:4] in error.message


@pytest.mark.parametrize("gpu", ["pitcairn", "navi21", "gfx12"])
def test_one_flipped_bit_fails_the_exact_check(gpu):
    trace, record = pm4.load_trace(reference("two_kernels")), references("two_kernels")[gpu]
    data, start = submitted(record), len(" ".join(record["preambles"]).split())
    lowered = {packet.offset + start: packet for packet in pm4.lower(trace, gpu)}
    flips = 0
    for packet in pm4.decode(data, gpu=gpu):
        if (
            packet.offset in lowered
            and packet.name not in ("NOP", "TYPE2")
            and not lowered[packet.offset].origin.unresolved
        ):
            for index, word in enumerate(packet.dwords):
                flips += 1
                assert not pm4.check(
                    trace, changed(data, packet, index, word ^ 1 << flips % 32), gpu=gpu, exact=True
                ).passed, (packet, index)
    assert flips > 30


def test_an_exact_mismatch_names_command_packet_and_field():
    data = submitted(references("vector_add")["navi21"])
    packet = last_dispatch(data, "navi21").packet
    error = first_error(reference("vector_add"), changed(data, packet, 2, 7), "navi21", exact=True)
    assert str(error.command) == "main[3] vkCmdDispatch"
    assert "DISPATCH_DIRECT" in error.message and "dim_y" in error.message


def test_an_empty_trace_is_no_silent_pass():
    assert codes(pm4.check(document(), words("ffff1000"), gpu="navi21").findings)[-1] == "nothing-checked"
    assert first_error(document(), CAPTURES / "vector_add" / "navi21.pm4", "navi21").code == "extra-work"


@pytest.mark.parametrize("name", ["llama", "local_memory"])
def test_lost_lds(name):
    if name == "llama":
        trace, data = shared("apps/llama.navi21.gfxr"), shared("apps/llama.navi21.bin").read_bytes()
    else:
        trace, data = reference(name), submitted(references(name)["navi21"])
    state = next(
        each
        for each in pm4.state(data, gpu="navi21")
        if each.dispatch.lds_bytes and each.dispatch.workgroup_size[0] > 64
    )
    written = state.registers["COMPUTE_PGM_RSRC2"]
    packet = next(each for each in pm4.decode(data, gpu="navi21") if each.offset == written.offset)
    without_lds = written.value & ~written.register.field("lds_size").mask
    assert "LDS" in first_error(trace, changed(data, packet, len(packet.dwords) - 1, without_lds), "navi21").message


@pytest.mark.parametrize("is_lost_first", [False, True])
def test_an_estimate_is_never_taken_for_a_known_value(is_lost_first):
    """One dispatch's wave size is known to be 64, and the other's shader is lost. Both bits are 0."""
    trace = example_document("vector_add") | {"recorded": True}
    trace["pipelines"]["lost"] = {"layout": "main"}
    known = trace["commandBuffers"]["main"]["commands"]
    lost = [{"cmd": "vkCmdBindPipeline", "pipeline": "lost"}, {"cmd": "vkCmdDispatch", "groupCountX": 7}]
    trace["commandBuffers"]["main"]["commands"] = lost + known if is_lost_first else known + lost
    lowered = pm4.lower(trace, "navi21")
    passes = {
        packet.fields["dim_x"]: pm4.check(
            trace, changed(bytes(lowered), packet, 4, packet.dwords[4] ^ 1 << 15), gpu="navi21", exact=True
        ).passed
        for packet in lowered
        if packet.name == "DISPATCH_DIRECT"
    }
    assert passes == {16: False, 7: True}


@pytest.mark.parametrize(
    "use", [bool, int, hex, lambda value: value * 2, lambda value: value | 1, lambda value: -value]
)
@pytest.mark.parametrize("value", [LOST, GpuAddress(0x1000, "a buffer")])
def test_an_unknown_value_cannot_lose_its_mark(value, use):
    assert value != value.stand_in and len({value, value.stand_in}) == 2
    with pytest.raises(TypeError):
        use(value)


def test_descriptors_that_only_lie_behind_those_of_the_drivers_clear_are_not_its_own():
    assert errors(pm4.check(SAMPLES / "mesa26" / "draws.json.xz", SAMPLES / "mesa26" / "draws.pm4.xz").findings) == []


def test_on_gfx8_a_flush_that_names_the_targets_waits_for_their_draw():
    document = example_document("triangle") | {"buffers": {"out": {"size": 1 << 18}}}
    document["commands"] += [
        barrier("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE", "TRANSFER", "TRANSFER_READ"),
        {
            "cmd": "vkCmdCopyImageToBuffer",
            "srcImage": "picture",
            "srcImageLayout": "GENERAL",
            "dstBuffer": "out",
            "regions": [{"imageExtent": {"width": 256, "height": 256}}],
        },
    ]
    lowered = pm4.lower(document, "polaris10")
    packets = [each for submission in lowered.submissions for ib in submission.ibs for each in ib.packets]
    kept = [each for each in packets if each.fields.get("event_type") != "PS_PARTIAL_FLUSH"]
    assert len(kept) < len(packets) and pm4.check(document, kept, gpu="polaris10").passed
    unnamed = [
        pm4.packet(each.name, gpu="polaris10", **each.fields | {"cb0_dest_base_ena": 0})
        if each.name == "SURFACE_SYNC"
        else each
        for each in kept
    ]
    assert "wait for pixel shaders" in first_error(document, unnamed, "polaris10").message
