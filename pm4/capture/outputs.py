"""Making sure that a capture replaces nothing that cannot be made again."""

import os
from collections.abc import Iterable

from pm4.importers.load import is_trace
from pm4.support import files, magic
from pm4.support.errors import InputError


def require_replaceable(output: files.PathLike, inputs: Iterable[object]) -> None:
    """Refuse an output that is one of the `inputs`, a program or a trace. An earlier recording may be replaced."""
    if not os.path.exists(output):
        return
    name = os.fspath(output)
    if not os.path.isfile(output):
        raise InputError(f"cannot write {name}: it is not a regular file")
    if any(files.is_regular(given) and os.path.samefile(given, output) for given in inputs):
        raise InputError(f"{name} is named twice, so writing it would lose something")
    with open(output, "rb") as file:
        start = file.read(1 << 16)
    if start.startswith((magic.ELF, b"#!")) and os.access(output, os.X_OK):
        raise InputError(f"{name} is a program, and is not replaced; remove it first if that is meant")
    if not start.startswith(magic.GFXR) and is_trace(start):
        raise InputError(f"{name} is a trace, and is not replaced; remove it first if that is meant")
