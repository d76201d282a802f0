"""Dumps that AMD took on real hardware, against their known answers and against umr's and Mesa's readings."""

import os
import re
import subprocess

import pytest

import pm4
from pm4.capture.shim import shim_for
from tests.helpers import OUR_DATA, errors, hardware, need_radv, program, shared

# Names that umr gives on gfx10, from Linux's headers. Ours are Mesa's, for the same offsets.
UMR_SPELLINGS = {"_UMD": "", "_PREF_PRI_ACCUM_": "_USER_ACCUM_"}


def test_counts_pointers_and_dispatches():
    for path, facts in hardware().items():
        stream = pm4.decode(path, gpu=facts["gpu"])
        packets, ring = list(stream), stream.dump.buffers[0].ring
        assert len(packets) == facts["packets"], path
        assert errors(stream.findings) == []
        assert all(packet.layout.schema for packet in packets), path
        if "rptr" in facts:
            assert (ring.rptr, ring.wptr) == (facts["rptr"], facts["wptr"])
        else:
            assert [list(each.dwords[1:4]) for each in packets if each.name == "DISPATCH_DIRECT"] == facts["dispatches"]


def test_the_generation_is_inferred_for_every_ib():
    for path, facts in hardware().items():
        said = pm4.decode(path).assumptions[0]
        fitting = re.findall(r"gfx[\d.]+", said)
        assert facts["gpu"] in fitting and {each[:5] for each in fitting} == {facts["gpu"]}, (path, said)


def test_a_ring_leads_into_added_ibs_and_along_a_chain():
    ibs = {int(path.name.split("-")[2], 16): path for path in shared("hardware/ibs").glob("navi10-*")}
    packets = list(pm4.decode(shared("hardware/rings/navi10-gfx.ring"), gpu="gfx10", ibs=ibs).packets(pending=True))
    assert sum(packet.buffer != "ring0" for packet in packets) == 1767 + 2026


@pytest.mark.parametrize("name", ["cezanne1", "cezanne3", "navi10", "navi48", "phoenix"])
def test_register_names_and_values_are_umrs(name):
    text, compared = shared(f"hardware/umr-text/{name}.txt").read_text(), 0
    rows = re.findall(r"(?m)^\[\w+@(\w+) \+ (\w+)\].*\|---> \w+\.(?:mm|reg)(\w+)=(0x\w+)$", text)
    for path, facts in hardware().items():
        if path.name.startswith(f"{name}-vmid"):
            address = int(path.name.split("-")[2], 16)
            ours = {
                4 * (packet.offset + packet.layout.positions[i]): (
                    register.name,
                    packet.dwords[packet.layout.positions[i]],
                )
                for packet in pm4.decode(path, gpu=facts["gpu"])
                for i, register in packet.layout.registers
            }
            for _, offset, register, value in (row for row in rows if int(row[0], 16) == address):
                for theirs, mesas in UMR_SPELLINGS.items():
                    register = register.replace(theirs, mesas)
                assert ours[int(offset, 16)] == (register, int(value, 16))
                compared += 1
    assert compared > 50


@pytest.mark.parametrize("name", ["cezanne1", "navi10", "navi48", "phoenix"])
def test_umrs_text_gives_the_packets_of_the_binary(name):
    stream = pm4.decode(shared(f"hardware/umr-text/{name}.txt"))
    for path in shared("hardware/ibs").glob(f"{name}-*"):
        buffer = next(each for each in stream.dump.buffers if each.address == int(path.name.split("-")[2], 16))
        read = [(each.offset, each.name, each.registers) for each in stream if each.buffer == buffer.name]
        assert read == [(each.offset, each.name, each.registers) for each in pm4.decode(path, gpu=stream.gpu)]


def test_register_names_and_values_are_those_of_mesas_decoder():
    need_radv()
    for path, facts in hardware().items():
        if "rptr" not in facts:
            variables = os.environ | shim_for(facts["gpu"]).environment()
            result = subprocess.run(
                [program("vulkaninfo"), "--summary"],
                env=variables | {"AMD_PARSE_IB": str(path), "AMD_COLOR": "0"},
                capture_output=True,
                text=True,
            )
            rows = re.findall(r"(?m)^([0-9a-f]{8}) +(\w+) <- ", result.stdout + result.stderr)
            theirs = [(name, int(value, 16)) for value, name in rows]
            ours = [
                (each.name, each.value)
                for packet in pm4.decode(path, gpu=facts["gpu"])
                if packet.name.startswith("SET_")
                for each in packet.registers
            ]
            remaining = iter(theirs)  # Mesa prints the dwords of other packets in the same way.
            assert [each for each in ours if each not in remaining][:1] == [], path


def test_kfd_run_list():
    packets = list(pm4.decode(shared("hardware/kfd/rls-3nodes.txt")))
    assert {"pasid": 0x8000, "num_queues": 2}.items() <= packets[0].fields.items()
    assert {"doorbell_offset": 0x2200, "mqd_address": 0x171A000}.items() <= packets[1].fields.items()


@pytest.mark.parametrize(
    "path",
    [
        "hardware/umr-text/old-ib-excerpt.txt",
        "hardware/umr-text/polaris11-old-ring-excerpt.txt",
        "dumps/radv-hang-navi21",
        "dumps/mesa-26.1.6-dumpibs.gfx1201.txt",
        "dumps/mesa-26.1.6-dumpibs.navi31.txt",
        "dumps/devcoredump-constructed.phoenix.txt",
    ],
)
def test_other_texts_decode_with_no_unknown_packet(path):
    packets = list(pm4.decode(OUR_DATA / path if (OUR_DATA / path).exists() else shared(path)))
    assert packets
    assert [packet.name for packet in packets if packet.name.startswith("UNKNOWN")] == []
