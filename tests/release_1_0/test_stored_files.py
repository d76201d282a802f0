"""What release 1.0 (commit c5e05b6) wrote must open whole. Never regenerate these files.

capture.pm4 is real RADV 25.0.7 on the amdgpu drm-shim. flags.json and json_shapes.json list what the docs show.
"""

import json
from pathlib import Path

import pytest

import pm4

HERE = Path(__file__).parent
TRACE, CAPTURE = HERE / "trace.json", HERE / "capture.pm4"
SHAPES = json.loads((HERE / "json_shapes.json").read_text())


@pytest.mark.parametrize("name", ["trace.json", "graphics_trace.json"])
def test_a_trace_opens_whole(name):
    assert json.loads(pm4.load_trace(HERE / name).to_json()) == json.loads((HERE / name).read_text())


def test_a_listing_gives_the_same_bytes():
    assert pm4.encode((HERE / "listing.txt").read_text()) == (HERE / "listing.bin").read_bytes()


@pytest.mark.parametrize("name", ["capture.pm4", "lowered.pm4"])
def test_a_capture_opens_whole(name):
    records = [json.loads(line) for line in (HERE / name).read_text().splitlines()]
    stored = [int(word, 16) for record in records for word in record.get("dwords", "").split()]
    assert sorted(word for packet in pm4.decode(HERE / name) for word in packet.dwords) == sorted(stored)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("dump", ["capture.pm4", "lowered.pm4"])
def test_a_dump_still_checks(dump, exact):
    assert pm4.check(TRACE, HERE / dump, exact=exact).passed


@pytest.mark.parametrize(("command", "flags"), json.loads((HERE / "flags.json").read_text()).items())
def test_flags(command, flags, cli):
    assert set(flags) <= set(cli(command, "--help").out.replace(",", " ").split())


def assert_has_shape(value, shape, path):
    """Keys may be added, and none may go or change its type."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            assert_has_shape(value[key], inner, f"{path}.{key}")
    elif isinstance(shape, list):
        assert isinstance(value, list), path
        for each, inner in zip(value, shape, strict=False):
            assert_has_shape(each, inner, f"{path}[0]")
    elif shape and value is not None:
        assert type(value).__name__ == shape, path


@pytest.mark.parametrize("command", SHAPES)
def test_json(command, cli, monkeypatch):
    monkeypatch.chdir(HERE)
    firsts = {record.get("kind", ""): record for record in reversed(cli(*command.split(), "--json").records)}
    assert_has_shape(firsts, SHAPES[command], command)
