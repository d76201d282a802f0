"""What `capture` does when things go wrong around it."""

import errno
import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import pm4
from pm4.capture.program import run_program
from pm4.capture.shim import shim_for
from tests.helpers import EXAMPLES, ROOT, codes, compiled, document, need_any_radv, records_of

pytestmark = pytest.mark.any_driver


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    need_any_radv()
    return compiled("threads", tmp_path_factory.mktemp("threads"))


def capture(cli, output, *command):
    return cli("capture", "--gpu", "navi21", "--no-facts", "-o", output, "--", *command)


def submissions(path):
    return len(records_of(path, "submission"))


def test_no_output_replaces_the_program_its_input_or_a_trace(threads, cli, tmp_path):
    (given := tmp_path / "scene.txt").write_text("mine")
    (trace := tmp_path / "trace.json").write_text(json.dumps(document()))
    before = [path.read_bytes() for path in (threads, given, trace)]
    assert capture(cli, threads, threads).status == capture(cli, given, "cat", given).status == 2
    assert capture(cli, trace, threads).status == cli("capture", "-o", trace, "--example", "saxpy").status == 2
    assert [path.read_bytes() for path in (threads, given, trace)] == before


def test_a_program_that_fails_to_start_leaves_an_earlier_capture_and_its_mode(threads, cli, tmp_path):
    capture(cli, output := tmp_path / "run.pm4", threads, 1, 1)
    output.chmod(0o600)
    earlier = output.read_bytes()
    for command in (["no such program"], ["sh", "-c", "no_such_program"], ["false"]):
        assert (capture(cli, output, *command).status, output.read_bytes()) == (2, earlier)
    assert capture(cli, output, threads, 1, 2).status == 0
    assert (submissions(output), output.stat().st_mode & 0o777, os.listdir(tmp_path)) == (2, 0o600, ["run.pm4"])


def test_a_full_disk_is_status_2(threads, cli, tmp_path):
    result = capture(cli, tmp_path / "run.pm4", "env", "PM4_TAP_FILE=/dev/full", threads, 1, 1)
    assert (result.status, os.strerror(errno.ENOSPC) in result.err, os.listdir(tmp_path)) == (2, True, [])


def test_a_launcher_may_change_the_library_path_and_leave_before_its_program(threads, cli, tmp_path):
    capture(cli, tmp_path / "run.pm4", "sh", "-c", f"(sleep 0.5; LD_LIBRARY_PATH=. {threads} 1 3) &")
    assert submissions(tmp_path / "run.pm4") == 3


def test_a_capture_that_saw_nothing_says_so(cli, tmp_path):
    need_any_radv()
    capture(cli, tmp_path / "run.pm4", "true")
    assert [note["code"] for note in records_of(tmp_path / "run.pm4", "note")] == ["saw-nothing"]


def test_another_chip_than_the_one_named_is_told(tmp_path):
    need_any_radv()
    pm4.capture_trace(document(), tmp_path / "run.pm4", "navi32")
    assert "other-chip" in codes(pm4.decode(tmp_path / "run.pm4").findings)


def test_a_timeout_stops_a_program_that_ignores_signals_and_keeps_its_capture(threads, tmp_path):
    marker = f"600.{os.getpid()}"
    command = ["sh", "-c", f"{threads} 1 2; sleep {marker}"]
    assert pm4.capture_program(command, tmp_path / "run.pm4", "navi21", facts=False, timeout=4) == 0
    running = [path.read_bytes() for path in Path("/proc").glob("[0-9]*/cmdline") if path.exists()]
    assert submissions(tmp_path / "run.pm4") == 2 and not any(marker.encode() in line for line in running)


def test_a_killed_pm4_takes_the_program_with_it(tmp_path):
    need_any_radv()
    command = [sys.executable, "-m", "pm4", "capture", "--gpu", "navi21", "-o", tmp_path / "run.pm4", "--"]
    with subprocess.Popen(
        [*command, "sh", "-c", "echo started; sleep 600"], stdout=subprocess.PIPE, cwd=ROOT
    ) as process:
        assert process.stdout.readline() == b"started\n"
        process.kill()
        assert process.stdout.read() == b""  # It ends only when no process holds the pipe.
    assert os.listdir(tmp_path) == []


def test_a_shim_in_a_folder_with_a_space_is_loaded(tmp_path, monkeypatch):
    need_any_radv()
    (tmp_path / "my mesa").mkdir()
    monkeypatch.setenv("PM4_DRM_SHIM", shutil.copy(shim_for("navi21").library, tmp_path / "my mesa"))
    pm4.capture_trace(EXAMPLES / "saxpy.json", tmp_path / "run.pm4", "navi21", facts=False)
    assert submissions(tmp_path / "run.pm4") == 1


def test_nothing_is_submitted_if_the_shim_does_not_load(tmp_path, monkeypatch):
    need_any_radv()
    (tmp_path / "broken.so").write_bytes(b"navi21\0")
    monkeypatch.setenv("PM4_DRM_SHIM", str(tmp_path / "broken.so"))
    with pytest.raises(pm4.DriverError, match="did not load"):
        pm4.capture_trace(EXAMPLES / "saxpy.json", tmp_path / "run.pm4", "navi21")


def test_a_32_bit_program_is_refused_beforehand(threads, cli, tmp_path):
    header = b"\x7fELF\x01\x01\x01" + bytes(9) + struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, 0, 0, 0, 0, 52, 32, 0, 40, 0, 0)
    (path := tmp_path / "old").write_bytes(header)
    path.chmod(0o755)
    result = capture(cli, tmp_path / "run.pm4", path)
    assert (result.status, "32-bit" in result.err) == (2, True)


def test_a_program_that_is_stopped_within_a_submit_still_passes(threads, tmp_path, monkeypatch):
    def stopped_early(command, variables, timeout):
        ending, log = run_program(command, variables, timeout), Path(variables["PM4_TAP_FILE"])
        data = log.read_bytes()
        os.truncate(log, data.index(b"\n", data.rindex(b'"vkQueueSubmit')) + 1)
        return ending

    monkeypatch.setattr("pm4.capture.session.run_program", stopped_early)
    pm4.capture_program([str(threads), "1", "3"], tmp_path / "run.pm4", "navi21")
    report = pm4.check(tmp_path / "run.pm4")
    assert (report.passed, submissions(tmp_path / "run.pm4")) == (True, 2)
    assert "cut-short" in codes(report.findings)
