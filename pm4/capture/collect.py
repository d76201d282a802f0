"""`hang --collect`: saving this machine's kernel log and devcoredumps. It only reads, and changes nothing."""

import os
import subprocess
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

_THIS_BOOT = (("dmesg",), ("journalctl", "-k", "-b", "-q", "--no-pager", "-o", "short-monotonic"))
_LAST_BOOT = ("journalctl", "-k", "-b", "-1", "-q", "--no-pager", "-o", "short-monotonic")
_NEEDS_ROOT = "needs root; run this again with sudo"


class Collected(NamedTuple):
    """The files that `hang --collect` saved, and what it could not get."""

    saved: list[Path]
    lacking: list[str]  # What could not be had, and why.


def _output(command: tuple[str, ...]) -> bytes | None:
    try:
        done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 and done.stdout.strip() else None


def _devcoredumps(sysfs: Path) -> Iterator[tuple[str, Path]]:
    """Those of amdgpu, by the address of their device. Other drivers leave theirs in the same place."""
    for folder in sorted(sysfs.glob("class/devcoredump/devcd*")):
        device = folder / "failing_device"
        if (device / "driver").resolve().name == "amdgpu":
            yield device.resolve().name, folder / "data"


def _save(folder: Path, name: str, data: bytes) -> Path:
    """A file of an earlier hang is kept. Only the user may read the new one, as the kernel has it."""
    names = (folder / f"{name}{f'-{number}' if number > 1 else ''}.txt" for number in count(1))
    path = next(path for path in names if not os.path.lexists(path))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        _give_to_user(file.fileno())
    return path


def _give_to_user(file: int | Path) -> None:
    """Under sudo, what is saved belongs to the one who asked for it."""
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        os.chown(file, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)))


def collect(folder: Path, sysfs: Path = Path("/sys")) -> Collected:
    """The devcoredump comes first, since the kernel drops it five minutes after the hang."""
    if not folder.is_dir():
        folder.mkdir(parents=True)
        _give_to_user(folder)
    found = Collected([], [])
    dumps = list(_devcoredumps(sysfs))
    for device, path in dumps:
        try:
            data = path.read_bytes()
        except OSError as error:
            found.lacking.append(
                f"{path} {_NEEDS_ROOT if isinstance(error, PermissionError) else f'is gone: {error.strerror}'}"
            )
        else:
            found.saved.append(_save(folder, f"devcoredump-{device.replace(':', '-')}", data))
    if not dumps:
        found.lacking.append("there is no devcoredump: the kernel keeps one for five minutes after a reset")
    if log := next(filter(None, map(_output, _THIS_BOOT)), None):
        if not dumps and (earlier := _output(_LAST_BOOT)):  # A hang may have forced a reboot.
            found.saved.append(_save(folder, "dmesg-last-boot", earlier))
        found.saved.append(_save(folder, "dmesg", log))
    else:
        found.lacking.append(f"the kernel's log {_NEEDS_ROOT}")
    return found
