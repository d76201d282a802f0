"""What release 1.1 (commit 8db78e3) wrote must open whole. Never regenerate these files.

The captures are real RADV 25.0.7 on the amdgpu drm-shim. The program is tests/data/programs/game.c.
"""

import json
import lzma
from pathlib import Path

import pytest

import pm4
from pm4.analysis.compare.differences import Unverified
from tests.helpers import errors
from tools.seeding.edits import edited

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


def test_the_verdict_names_the_code_that_stored_facts_have_no_hash_of():
    assert Unverified.OLD_FACTS in pm4.check(TRACE, CAPTURE).not_compared


def test_an_epilog_that_points_at_a_pipelines_shader_fails():
    stream = pm4.decode(CAPTURE)
    first_values = {write.name: write.value for packet in reversed(list(stream)) for write in packet.registers}
    pointer = next(p for p in stream if [write.name for write in p.registers] == ["SPI_SHADER_USER_DATA_PS_3"])
    pixel_shader = first_values["SPI_SHADER_PGM_LO_PS"] << 8 & 0xFFFF_FFFF
    report = pm4.check(TRACE, edited(stream.dump, [(pointer, {2: pixel_shader})]))
    assert [finding.command.cmd[:9] for finding in errors(report.findings)][:1] == ["vkCmdDraw"]
