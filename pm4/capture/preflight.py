"""What can be told of a program before it runs: whether it can start, and whether the tap can be loaded into it."""

import errno
import os
import shutil
import stat
import struct
from contextlib import suppress

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from pm4.support.errors import InputError


def find_program(name: str) -> str:
    """The file that would run."""
    if found := shutil.which(name):
        return found
    raise InputError(
        f"cannot run {name}: {os.strerror(errno.EACCES if '/' in name and os.path.exists(name) else errno.ENOENT)}"
    )


def why_untappable(path: str) -> str | None:
    """Why the dynamic loader would not preload the tap and the drm-shim into this program, if it would not."""
    status = os.stat(path)
    changes_user = status.st_mode & stat.S_ISUID and status.st_uid != os.geteuid()
    changes_group = status.st_mode & stat.S_ISGID and status.st_gid != os.getegid()
    with suppress(OSError):
        if changes_user or changes_group or (os.geteuid() and os.getxattr(path, "security.capability")):
            return "it has a set-id bit or file capabilities, so the loader ignores LD_PRELOAD"
    with suppress(OSError, ELFError), open(path, "rb") as file:
        if ELFFile(file).elfclass != 8 * struct.calcsize("P"):
            return "it is a 32-bit program, and the tap is built for 64 bits"
    return None
