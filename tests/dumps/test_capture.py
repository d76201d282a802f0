"""Captures from machines that we do not have."""

import errno
import json

import pytest

import pm4
from tests.helpers import codes, shared

PRODUCERS = "cases-1.1/producers/capture"


def test_each_ib_belongs_to_its_own_device():
    stream = pm4.decode(shared(f"{PRODUCERS}/two_gpus.pm4"))
    assert str(stream.gpu.generation) == "gfx11" and pm4.lint(stream) == []


@pytest.mark.parametrize(("name", "gpu"), [("stoney", "stoney"), ("family_154", "gfx1170")])
def test_family_and_revision_name_the_chip(name, gpu):
    assert pm4.decode(shared(f"{PRODUCERS}/{name}.pm4")).gpu.name == gpu


def capture(*records):
    header = {"kind": "header", "format": "pm4-capture", "version": 1, "gpu": "navi21"}
    return "".join(f"{json.dumps(record)}\n" for record in (header, *records)).encode()


def ib(submission, words="ffff1000"):
    return {"kind": "ib", "queue": "compute", "address": "0x1000", "dwords": words, "submission": submission}


def test_a_refused_submission_and_unreadable_memory_are_marked():
    unreadable = {"kind": "unreadable", "submission": 0, "address": "0x2000", "bytes": 12}
    stream = pm4.decode(
        capture(unreadable, ib(0), {"kind": "submission", "submission": 1, "error": errno.ECANCELED}, ib(1))
    )
    assert [buffer.is_refused for buffer in stream.dump.buffers] == [False, True]
    assert sorted(codes(stream.findings)) == ["refused", "unreadable"]


def test_two_devices_of_different_generations_are_each_decoded_as_their_own():
    devices = [{"kind": "device", "fd": fd, "family": family, "revision": 1} for fd, family in ((3, 141), (4, 145))]
    work = [record for i in (0, 1) for record in ({"kind": "submission", "submission": i, "fd": 3 + i}, ib(i))]
    stream = pm4.decode(capture(*devices, *work))
    assert [packet.layout.target.gpu.name for packet in stream] == ["vega10", "navi31"]
