"""Instructions from machine code, by LLVM's llvm-objdump where that is installed."""

import os
import re
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pm4.hardware.generations import GFX8
from pm4.hardware.gpus import Gpu, llvm_target
from pm4.support import dwords

_SECONDS = 120
_LINE = re.compile(r"(?m)^\s*(\S.*?)\s*// ([0-9A-F]+):((?: [0-9A-F]{8}\b)+)")


class Instruction(NamedTuple):
    """`text` is empty for a dword that was not read."""

    offset: int
    words: tuple[int, ...]
    text: str = ""


def _programs() -> list[str]:
    """The newest first."""
    if chosen := os.environ.get("PM4_LLVM_OBJDUMP"):
        return [chosen]
    folders = map(Path, [*os.get_exec_path(), os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "llvm", "bin")])
    found = [
        path
        for folder in folders
        for path in folder.glob("llvm-objdump*")
        if re.fullmatch(r"llvm-objdump(-\d+)?", path.name)
    ]
    return [
        str(path) for path in sorted(found, key=lambda path: -int(path.name.removeprefix("llvm-objdump")[1:] or 1000))
    ]


def _object_file(code: bytes) -> bytes:
    """The least ELF file for an AMD GPU that has this code as its text."""
    names, start = b"\0.text\0.shstrtab\0".ljust(24, b"\0"), 64 + 3 * 64
    header = struct.pack("<4s5B7xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 0, 0, 1, 224, 1, 0, 0, 64, 0, 64, 0, 0, 64, 3, 2)
    section = struct.Struct("<IIQQQQIIQQ").pack
    text, table = (
        section(1, 1, 6, 0, start + len(names), len(code), 0, 0, 4, 0),
        section(7, 3, 0, 0, start, len(names), 0, 0, 1, 0),
    )
    return header + bytes(64) + text + table + names + code


def _run(program: str, code: bytes, target: str, wave_size: int | None) -> list[Instruction] | None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "code.o")).write_bytes(_object_file(code))
        command = [
            program,
            "-d",
            "-z",
            "--triple=amdgcn",
            f"--mcpu={target}",
            *[f"--mattr=+wavefrontsize{wave_size}"] * bool(wave_size),
            str(path),
        ]
        try:
            result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
    if result.returncode or "not a recognized processor" in result.stderr:
        return None
    read = {int(offset, 16): (text, len(words.split())) for text, offset, words in _LINE.findall(result.stdout)}
    instructions, at = [], 0
    while at < len(code):
        text, size = read.get(at, ("", 1))
        instructions.append(
            Instruction(at, dwords.unpack(code[at : at + 4 * size]), "" if text.startswith(".long") else text)
        )
        at += 4 * size
    return instructions


@cache
def _program_for(target: str, programs: tuple[str, ...]) -> str | None:
    return next((each for each in programs if _run(each, bytes(4), target, None)), None)


def disassemble(code: bytes, gpu: Gpu, wave_size: int | None = None) -> tuple[list[Instruction], str | None]:
    """The instructions or else the bare dwords, and why that is all."""
    code, target, programs = code[: len(code) & ~3], llvm_target(gpu), tuple(_programs())
    if gpu.generation < GFX8:
        why = f"LLVM cannot disassemble {gpu.generation!s}"
    elif not programs:
        why = "llvm-objdump is not installed; install llvm, or set PM4_LLVM_OBJDUMP"
    elif (program := _program_for(target, programs)) is None:
        why = f"no llvm-objdump that runs here knows {target}; install a later LLVM"
    elif (instructions := _run(program, code, target, wave_size if gpu.chip.has_wave32 else None)) is not None:
        return instructions, None
    else:
        why = f"{os.path.basename(program)} failed on this code"
    return [
        Instruction(4 * i, (word,)) for i, word in enumerate(dwords.unpack(code))
    ], f"only the dwords are shown, since {why}"
