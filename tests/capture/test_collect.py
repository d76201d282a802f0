"""`hang --collect`, on a mock of sysfs."""

from pathlib import Path

import pytest

from pm4.capture.collect import collect

LOG = "[ 5.000000] amdgpu 0000:03:00.0: amdgpu: ring gfx timeout, signaled seq=1, emitted seq=2"


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    root = tmp_path / "sys"
    for number, (driver, address) in enumerate((("amdgpu", "0000:03:00.0"), ("iwlwifi", "0000:04:00.0"))):
        device, dump = root / "devices" / address, root / f"class/devcoredump/devcd{number}"
        for folder in (device, dump, root / "drivers" / driver):
            folder.mkdir(parents=True)
        (device / "driver").symlink_to(root / "drivers" / driver)
        (dump / "failing_device").symlink_to(device)
        (dump / "data").write_text(f"of {driver}")
    (tmp_path / "dmesg").write_text(f"#!/bin/sh\necho '{LOG}'\n")
    (tmp_path / "dmesg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return root


def test_it_saves_amdgpus_dump_and_the_log_and_changes_nothing(sysfs, tmp_path):
    first, second = (collect(tmp_path / "out", sysfs) for _ in range(2))
    assert [path.read_text().strip() for path in first.saved] == ["of amdgpu", LOG] and not first.lacking
    assert not {*first.saved} & {*second.saved} and all(path.stat().st_mode & 0o777 == 0o600 for path in first.saved)
    assert (sysfs / "class/devcoredump/devcd0/data").read_text() == "of amdgpu"


def test_it_says_what_needs_root(sysfs, tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError

    (tmp_path / "dmesg").write_text("#!/bin/sh\nexit 1\n")
    monkeypatch.setattr(Path, "read_bytes", refuse)
    found = collect(tmp_path / "out", sysfs)
    assert not found.saved and len(found.lacking) == 2 and all("root" in line for line in found.lacking)


def test_the_command_diagnoses_what_it_saved(sysfs, tmp_path, monkeypatch, cli):
    monkeypatch.setattr("pm4.capture.collect.collect", lambda folder: collect(folder, sysfs))
    assert cli("hang", "--collect", tmp_path / "out", "--json").records[0]["ring"] == "gfx"
