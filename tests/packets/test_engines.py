"""SDMA and AQL, against real RADV's transfer queue, tinygrad's queues and umr's readings."""

import json
import re
import sys

import pytest

import pm4
from pm4.execution.operations import OPERATIONS, phrase_of, written_by
from pm4.packets.type3.catalog import CATALOG
from tests.helpers import OUR_DATA, codes, errors, need_radv, shared, words

SDMA, CASES = OUR_DATA / "sdma", OUR_DATA / "cases" / "packets"
COPY = "1 ff 0 100000 0 200000 0"


def assert_does(stream, said):
    packets = list(stream)
    copies = [
        [hex(each.fields["src_address"]), hex(each.fields["dst_address"]), written_by(each).size]
        for each in packets
        if each.name == "COPY_LINEAR"
    ]
    fills = [
        [hex(each.fields["dst_address"]), written_by(each).size, each.fields["data"]]
        for each in packets
        if each.name == "CONSTANT_FILL"
    ]
    boxes = {(each.fields["rect_x"] + 1, each.fields["rect_y"] + 1) for each in packets if "rect_x" in each.fields}
    assert (copies[:3], fills, boxes) == (said["copies"], said["fills"], {tuple(said["image_extent"])})
    assert pm4.lint(stream) == []


@pytest.mark.parametrize("gpu", ["vega10", "navi21", "navi31", "gfx12"])
def test_radvs_transfer_queue(gpu):
    assert_does(pm4.decode(SDMA / f"{gpu}.bin", gpu=gpu), json.loads((SDMA / f"{gpu}.json").read_text()))


@pytest.mark.parametrize("gpu", ["raven", "navi10", "gfx1150"])
def test_capturing_the_transfer_queue(gpu, tmp_path, capfd):
    need_radv()
    assert pm4.capture_program([sys.executable, SDMA / "sdma_app.py", "7"], tmp_path / "capture", gpu, sdma=True) == 0
    assert_does(pm4.decode(tmp_path / "capture"), json.loads(capfd.readouterr().out))


def test_every_sample_reads_whole_and_comes_back(cli):
    for path in [*shared("engines/tinygrad").glob("*.bin"), *SDMA.glob("*.bin"), shared("engines/aql/raven.hex")]:
        gpu = re.split(r"[-.]", path.name)[0]
        stream = pm4.decode(path, gpu=gpu)
        assert not errors(pm4.lint(stream)) and "reserved-bits" not in codes(stream.findings), path
        listing = cli("decode", path, "--gpu", gpu, "--asm").out
        assert ".dword" not in listing and pm4.encode(listing) == b"".join(map(bytes, stream)), path


def test_aql_agrees_with_umr():
    text, ours = shared("engines/aql/raven.umr.txt"), list(pm4.decode(shared("engines/aql/raven.hex")))
    assert list(pm4.decode(text)) == ours
    for packet, reading in zip(ours, text.read_text().split("Opcode")[1:], strict=True):
        theirs = {name.removeprefix("setup_"): int(value, 0) for name, value in re.findall(r"> (\w+)=(\w+)", reading)}
        assert {
            name: value for name, value in theirs.items() if "reserved" not in name
        }.items() <= packet.fields.items()


def test_content_tells_the_engine():
    assert [phrase_of(each) or each.name for each in pm4.decode(CASES / "sdma.hex")] == [
        "copy 256 bytes from 0x100000 to 0x200000",
        "write 0x12345678 to 0x300000",
        "write 0x7 to 0x400000",
        "TRAP",
    ]
    (state,) = pm4.state(CASES / "aql.hex")
    assert (state.dispatch.groups, state.dispatch.workgroup_size, state.dispatch.lds_bytes) == (
        (32, 1, 1),
        (32, 1, 1),
        256,
    )


@pytest.mark.parametrize(
    ("gpu", "data", "size"),
    [
        ("gfx8", COPY, 255),
        ("gfx9", COPY, 256),
        ("gfx6", "34000010 200000 100000 0 0", 16),
        ("gfx6", "30000010 200000 100000 0 0", 64),
    ],
)
def test_counts_by_generation(gpu, data, size):
    assert written_by(pm4.parse_packet(words(data), gpu=gpu, queue="sdma"))[:2] == (0x200000, size)


def test_calls_are_followed():
    called = pm4.Builder("navi21", "sdma").indirect(address=0x1000, ib_size=7).trap()
    assert [each.name for each in pm4.decode(called, ibs={0x1000: words(COPY)})] == ["INDIRECT", "COPY_LINEAR", "TRAP"]
    vendor = (
        pm4.Builder("navi21", "aql").pm4_ib(pm4_header=0xC0023F00, address=0x1000, ib_size=5, valid=1).barrier_and()
    )
    for queue in (None, "aql"):
        stream = pm4.decode(bytes(vendor), queue=queue, ibs={0x1000: words("c0031500 1 1 1 1")})
        assert [each.name for each in stream] == ["PM4_IB", "DISPATCH_DIRECT", "BARRIER_AND"]


def test_a_rings_name_tells_the_engine(tmp_path):
    for name, packets in (("sdma0", {"NOP"}), ("vcn_dec", set())):
        (path := tmp_path / f"amdgpu_ring_{name}").write_bytes(bytes(4 * (3 + 64)))
        stream = pm4.decode(path)
        assert {each.name for each in stream} == packets and not errors(stream.findings)


@pytest.mark.parametrize(("data", "code"), [("1 ff 0", "truncated-packet"), (f"{COPY} 99 98 {COPY}", "unknown-opcode")])
def test_damage_is_a_finding_and_loses_no_dword(data, code):
    stream = pm4.decode(words(data), raw=True, gpu="navi21", queue="sdma")
    assert codes(pm4.lint(stream)) == [code] and b"".join(map(bytes, stream)) == words(data)
    assert list(stream)[-1].name == "COPY_LINEAR"


DISPATCH = {"dimensions": 1, "kernel_object": 64} | {
    f"{what}_size_{axis}": 1 for what in ("grid", "workgroup") for axis in "xyz"
}


@pytest.mark.parametrize(
    ("name", "fields", "found"),
    [
        ("KERNEL_DISPATCH", DISPATCH, []),
        ("KERNEL_DISPATCH", DISPATCH | {"kernel_object": 0}, ["null-address"]),
        ("KERNEL_DISPATCH", DISPATCH | {"workgroup_size_x": 2048}, ["group-size"]),
        ("KERNEL_DISPATCH", DISPATCH | {"grid_size_y": 2}, ["grid-dimensions"]),
        ("KERNEL_DISPATCH", DISPATCH | {"group_segment_size": 1 << 17}, ["too-much-lds"]),
        ("CONSTANT_FILL", {"dst_address": 2, "fillsize": "DWORD"}, ["misaligned-address"]),
        ("POLL_REGMEM", {"mem_space": 1, "address": 8, "function": "EQUAL", "reference": 1}, ["endless-wait"]),
    ],
)
def test_lint(name, fields, found):
    assert codes(pm4.lint([pm4.packet(name, **fields)])) == found


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        (f"0 0 {COPY}", True),
        ("1 ff 0 200000 0 100000 0", False),
        ("1 7f 0 100000 0 200000 0", False),
        (f"{COPY} 6 0", False),
    ],
)
def test_diff(other, is_same):
    assert pm4.diff(words(COPY), words(other), gpu="navi21", queue="sdma").is_same == is_same


def test_lookup_state_and_the_page(cli, tmp_path):
    assert "less one from gfx9 on" in cli("lookup", "SDMA_PKT_COPY_LINEAR").out
    assert "FENCE" in cli("lookup", "0x30005", "--queue", "sdma").out
    assert (
        next(each["name"] for each in cli("state", CASES / "sdma.hex", "--json").of_kind("operation")) == "COPY_LINEAR"
    )
    assert cli("decode", CASES / "aql.hex", "--html", tmp_path / "page").status == 0
    assert "32 x 1 x 1 groups" in (tmp_path / "page").read_text()


def test_no_operation_shares_its_name_with_pm4():
    assert not OPERATIONS & CATALOG.by_name.keys()
