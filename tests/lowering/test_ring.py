"""The model of the kernel's ring against rings from real hardware."""

from itertools import groupby

import pytest

import pm4
from tests.helpers import EXAMPLES, GPUS, RINGS, errors, example_document, shared


def is_subsequence(short, long):
    remaining = iter(long)
    return all(each in remaining for each in short)


def shapes(packets):
    """Addresses and sequence numbers differ between machines, and so does the number of IBs."""
    kept = [
        (each.name, len(each.data), each.fields.get("data_sel"), each.fields.get("int_sel"))
        for each in packets
        if each.name != "NOP"
    ]
    return [shape for shape, _ in groupby(kept)]


def modelled(name):
    trace = example_document("vector_add")
    trace["commandBuffers"]["main"]["queue"] = "graphics"
    return pm4.lower(trace, RINGS[name]).rings[0]


def newest_submission(name):
    stream = pm4.decode(shared(f"hardware/rings/{name}-gfx.ring"), gpu=RINGS[name])
    wptr = stream.dump.buffers[0].ring.wptr
    return [packet for packet in stream if wptr - 256 <= packet.offset < wptr]


@pytest.mark.parametrize("name", RINGS)
def test_a_real_submission_has_the_modelled_packets_in_the_same_order(name):
    """The model is a first submission. The kernel leaves waits and flushes out of later ones where it can."""
    real = shapes(newest_submission(name))
    if name == "phoenix":
        assert real.pop(-2)[0] == "COND_EXEC"  # Its kernel has one between the fences; the model has none.
    assert len(real) >= 7 and is_subsequence(real, shapes(modelled(name).packets))
    assert modelled(name).size == 256


def test_navi48s_submission_is_the_whole_model():
    assert shapes(newest_submission("navi48")) == shapes(modelled("navi48").packets)


@pytest.mark.parametrize("name", ["navi10", "navi48"])  # The other two rings come from kernels with other cache bits.
def test_the_fences_flush_the_same_caches(name):
    def events(packets):
        return [packet.dwords[1] for packet in packets if packet.name == "RELEASE_MEM"]

    assert events(newest_submission(name)) == events(modelled(name).packets) != []


@pytest.mark.parametrize("gpu", GPUS)
def test_decode_follows_the_ring_into_the_ibs(gpu, cli, tmp_path):
    ring, ib = tmp_path / "ring", tmp_path / "ib"
    hint = cli("lower", EXAMPLES / "reduce.json", "--gpu", gpu, "--ring", ring, "-o", ib).err.split()[-1]
    result = cli("decode", ring, "--gpu", gpu, "--ib", hint, "--pending", "--json")
    assert result.status == 0
    assert [each["fields"]["dim_x"] for each in result.of_kind("packet") if each["name"] == "DISPATCH_DIRECT"] == [
        64,
        1,
    ]
    assert errors(pm4.lint(ring, gpu=gpu)) == []
