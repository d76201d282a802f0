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
_VOP3, _CONSTANT_ZERO = 0b110101, 0x80  # The encoding from gfx10 on, and an operand.
_ATTEMPTS = 8  # A misread dword can hide the next refused instruction.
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
        command = [program, "-d", "-z", "--triple=amdgcn", f"--mcpu={target}", str(path)]
        if wave_size:
            command.append(f"--mattr=+wavefrontsize{wave_size}")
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


def _without_unused_source(operands: int) -> int:
    """The second dword of a VOP3 instruction, with the last source that is the constant 0 cleared."""
    for shift in (18, 9):
        source = operands >> shift & 0x1FF
        if source:
            return operands & ~(0x1FF << shift) if source == _CONSTANT_ZERO else operands
    return operands


def _read(program: str, code: bytes, target: str, wave_size: int | None) -> list[Instruction] | None:
    """Mesa 26 fills the sources that a VOP3 instruction lacks with a constant. LLVM wants zero bits there.

    It refuses the first dword, and would take the second for an instruction. So those sources are cleared for it.
    """
    words = list(dwords.unpack(code))
    for _ in range(_ATTEMPTS):
        if (instructions := _run(program, dwords.pack(words), target, wave_size)) is None:
            return None
        refused = [found.offset // 4 + 1 for found in instructions if not found.text and found.words[0] >> 26 == _VOP3]
        mended = {at: _without_unused_source(words[at]) for at in refused if at < len(words)}
        if all(words[at] == word for at, word in mended.items()):
            break
        for at, word in mended.items():
            words[at] = word
    return [
        found._replace(words=dwords.unpack(code[found.offset : found.offset + 4 * len(found.words)]))
        for found in instructions or ()
    ]


@cache
def _program_for(target: str, programs: tuple[str, ...]) -> str | None:
    return next((program for program in programs if _run(program, bytes(4), target, None)), None)


def disassemble(code: bytes, gpu: Gpu, wave_size: int | None = None) -> tuple[list[Instruction], str | None]:
    """The instructions or else the bare dwords, and why that is all."""
    code, target, programs = code[: len(code) & ~3], llvm_target(gpu), tuple(_programs())
    if gpu.generation < GFX8:
        why = f"LLVM cannot disassemble {gpu.generation!s}"
    elif not programs:
        why = "llvm-objdump is not installed; install llvm, or set PM4_LLVM_OBJDUMP"
    elif (program := _program_for(target, programs)) is None:
        why = f"no llvm-objdump that runs here knows {target}; install a later LLVM"
    elif (instructions := _read(program, code, target, wave_size if gpu.chip.has_wave32 else None)) is not None:
        return instructions, None
    else:
        why = f"{os.path.basename(program)} failed on this code"
    return [
        Instruction(4 * i, (word,)) for i, word in enumerate(dwords.unpack(code))
    ], f"only the dwords are shown, since {why}"
