"""What users of release 1.0 (commit c5e05b6) stored and wrote must keep working. Never regenerate these files.

That release wrote all of them but devcoredump.txt. capture.pm4 is real RADV 25.0.7 on the amdgpu drm-shim.
"""

import json
from pathlib import Path

import pytest

import pm4

HERE = Path(__file__).parent
TRACE, CAPTURE = HERE / "trace.json", HERE / "capture.pm4"
SHAPES = json.loads((HERE / "json_shapes.json").read_text())
DISPATCH = bytes.fromhex("001503c0 10000000 01000000 01000000 01000000")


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


def test_a_program_that_builds_packets():
    where = {"gpu": "navi21", "queue": "compute"}
    dispatch = pm4.packet("DISPATCH_DIRECT", dim_x=16, dim_y=1, dim_z=1, compute_shader_en=1, **where)
    assert isinstance(dispatch, pm4.Packet) and dispatch == pm4.parse_packet(DISPATCH, **where)
    assert (dispatch.name, dispatch.fields["dim_x"], dispatch.buffer, dispatch.offset) == ("DISPATCH_DIRECT", 16, "", 0)
    (write,) = pm4.set_register("COMPUTE_PGM_RSRC2", user_sgpr=4, tgid_x_en=1, **where).registers
    assert (write.name, write.value, write.fields["user_sgpr"]) == ("COMPUTE_PGM_RSRC2", 0x88, 4)
    (run,) = pm4.set_registers({"COMPUTE_START_X": 1, "COMPUTE_START_Y": 2}, **where)
    assert run.dwords == (0xC0027600, 0x204, 1, 2)
    assert pm4.HEADER.parse(DISPATCH).fields.count == 3
    assert pm4.encode("DISPATCH_DIRECT dim_x=16 dim_y=1 dim_z=1 compute_shader_en=1", **where) == DISPATCH

    event = pm4.schema("EVENT_WRITE").parse(bytes.fromhex("004600c007040000"), gpu="gfx9")
    assert event.event_type == "CS_PARTIAL_FLUSH"
    assert pm4.schema("EVENT_WRITE", **where).build(event, gpu="gfx9") == bytes.fromhex("004600c007040000")
    assert pm4.schema("SET_SH_REG").parse(bytes(run)).registers[1] == {"name": "COMPUTE_START_Y", "value": 2}
    with pytest.raises(pm4.EncodeError):
        pm4.schema("DISPATCH_DIRECT").build({"dim_x": 1 << 32})


def test_a_program_that_reads_dumps():
    stream = pm4.decode(CAPTURE, gpu="navi21", queue=None, ibs={}, raw=False)
    assert isinstance(stream, pm4.Stream) and (stream.gpu.name, stream.assumptions) == ("navi21", [])
    assert len(list(stream.packets(pending=True))) == len(list(stream))
    first = next(iter(pm4.state(stream, gpu="navi21")))
    assert (first.packet.name, first.dispatch.waves) == ("DISPATCH_DIRECT", 16)
    assert first.registers["COMPUTE_USER_DATA_3"].value == 1000
    summary = pm4.summary(stream, gpu="navi21")
    assert (summary.packets["DISPATCH_INDIRECT"], summary.dwords["DISPATCH_INDIRECT"]) == (1, 3)
    assert summary.barriers and summary.redundant_writes and summary.context_rolls == 0
    (finding,) = pm4.lint(DISPATCH[:8], gpu="navi21", queue="compute")
    assert isinstance(finding, pm4.Finding) and finding.message and finding.command is None
    assert (finding.severity, finding.code, finding.buffer, finding.offset) == ("error", "truncated-packet", "ib0", 0)
    same = pm4.diff(stream, stream, gpu="navi21", queue="graphics")
    assert same.is_same and same.differences == []
    hang = pm4.hang(HERE / "devcoredump.txt", gpu=None)
    assert hang.running_ib and hang.stopped_at.name and hang.dispatch is None and hang.pending and hang.statements
    assert hang.fault_address == 0x700000
    assert pm4.lookup("COMPUTE_PGM_RSRC2", 0x88, gpu="navi21")[0].register.name == "COMPUTE_PGM_RSRC2"


def test_a_program_that_lowers_traces():
    trace = pm4.load_trace(json.loads(TRACE.read_text()), progress=None)
    lowered = pm4.lower(trace, "navi21", facts=None)
    assert isinstance(trace, pm4.Trace) and bytes(lowered) == (HERE / "commands.bin").read_bytes()
    assert (len(lowered.ibs), len(lowered.rings), lowered.findings) == (2, 1, [])
    origin = next(packet.origin for packet in lowered if packet.name == "DISPATCH_DIRECT")
    assert (origin.command.cmd, origin.open) == ("vkCmdDispatch", ()) and "launch 16" in origin.why
    report = pm4.check(trace, CAPTURE, exact=True, facts=True)
    assert report.passed and report.rows and report.equal == report.compared and isinstance(report.findings, list)
    code = next(iter(trace.modules.values()))
    launch = pm4.kernel_trace(code, [96], [48], kernel=None, arguments={"n": 90}, offset=(), queue="compute")
    explanation = pm4.explain(launch, "navi21", batch=4)
    (dispatch,) = explanation.dispatches
    assert (len(dispatch.arguments), dispatch.waves, dispatch.idle_lanes) == (4, 2, 32)
    assert explanation.batching.dispatches == 4


def test_a_program_that_catches_errors():
    assert all(issubclass(each, pm4.Error) for each in (pm4.InputError, pm4.EncodeError, pm4.DriverError))
    assert issubclass(pm4.LimitError, pm4.InputError) and pm4.__version__
    with pytest.raises(pm4.InputError):
        pm4.capture_trace(HERE / "missing", HERE / "unwritten", "navi21", facts=False)
    with pytest.raises(pm4.InputError):
        pm4.capture_program(["true"], HERE / "unwritten", "navi99")
    with pytest.raises(pm4.InputError):
        pm4.run(HERE / "missing", device=None)
