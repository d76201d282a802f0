"""What release 1.1 (commit 8db78e3) wrote must open whole. Never regenerate these files.

The captures are real RADV 25.0.7 on the amdgpu drm-shim. The program is tests/data/programs/game.c.
"""

import json
import lzma
from pathlib import Path

import pytest

import pm4

HERE = Path(__file__).parent
TRACE, CAPTURE = HERE / "trace.json.xz", HERE / "capture.pm4.xz"
RECORDING, PROGRAM, FACTS = HERE / "program.gfxr", HERE / "program.pm4.xz", HERE / "program_facts.pm4.xz"


def stored(path):
    return lzma.decompress(path.read_bytes()).decode()


def test_a_graphics_trace_opens_whole():
    assert json.loads(pm4.load_trace(TRACE).to_json()) == json.loads(stored(TRACE))


@pytest.mark.parametrize("path", [CAPTURE, PROGRAM, FACTS])
def test_a_capture_keeps_every_dword(path):
    records = [json.loads(line) for line in stored(path).splitlines()]
    words = [int(word, 16) for record in records for word in record.get("dwords", "").split()]
    assert sorted(word for packet in pm4.decode(path) for word in packet.dwords) == sorted(words)


@pytest.mark.parametrize(("trace", "dump", "facts"), [(TRACE, CAPTURE, True), (RECORDING, PROGRAM, FACTS)])
def test_stored_facts_still_give_the_drivers_packets(trace, dump, facts):
    report = pm4.check(trace, dump, exact=True, facts=facts)
    assert (report.passed, report.unit, report.equal) == (True, "packets", report.compared)


@pytest.mark.parametrize(("trace", "facts"), [(TRACE, CAPTURE), (RECORDING, FACTS)])
def test_no_stored_fact_is_orphaned(trace, facts):
    lowered = pm4.lower(trace, facts=facts)
    estimates = {value.about for packet in lowered for value in packet.origin.unresolved if not value.symbol}
    assert estimates == set()
