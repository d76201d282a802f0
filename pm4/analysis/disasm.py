"""`disasm`: the instructions of raw code, of a code object, or of the shaders that a dump holds."""

from typing import NamedTuple

from pm4.analysis.common.shader_code import ShaderCode, of_code, shaders_of
from pm4.dumps import pal
from pm4.dumps.binary import packet_share
from pm4.dumps.reader import parse_dump, read_dump
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_gpu
from pm4.shader.reflect import refusing_damage
from pm4.stream.dump import Dump
from pm4.stream.memory import RegionMemory
from pm4.stream.stream import Stream
from pm4.support import archives, files, magic, text
from pm4.support.errors import InputError

_MOSTLY = 0.9  # Some instructions look like headers, but no shader is this much packets.


class Disassembly(NamedTuple):
    """The shaders that `disasm` found."""

    gpu: Gpu
    assumptions: list[str]
    shaders: list[ShaderCode]


def _choose(*gpus: Gpu | str | None) -> tuple[Gpu, list[str]]:
    stated = next(filter(None, gpus), None)
    return as_gpu(stated or DEFAULT_GPU), [] if stated else [
        f"the GPU is not named, so {DEFAULT_GPU} is assumed; --gpu sets it"
    ]


def _of_raw(code: bytes, name: str, gpu: Gpu | str | None) -> Disassembly:
    if len(code) % 4:
        raise InputError(f"{name} has {len(code)} bytes, and code is whole dwords")
    chosen, assumptions = _choose(gpu)
    return Disassembly(chosen, assumptions, [of_code("code", 0, code, chosen)])


def _why_no_code(dump: Dump) -> str:
    if dump.format != "capture":
        return "a capture does, and so do umr's listings and waves"
    if any(isinstance(buffer.memory, RegionMemory) for buffer in dump.buffers):
        return "`lower` knows the driver's code only from --facts CAPTURE"
    return "a capture keeps only code that lies where RADV puts it, and that a draw or a dispatch runs"


def disasm(source: files.Source, *, gpu: Gpu | str | None = None) -> Disassembly:
    """The instructions in a file. Without LLVM, each shader has its dwords and a `note` that says so."""
    name = files.source_name(source)
    data = b"" if files.is_folder(source) else files.read(source)
    if data.startswith(magic.ELF):
        from pm4.shader.code_object import functions_of

        with refusing_damage(name):
            own, functions = functions_of(data)
        chosen, assumptions = _choose(gpu, own)
        return Disassembly(
            chosen, assumptions, [of_code(*function[:3], chosen, function.wave_size) for function in functions]
        )
    if data.startswith((magic.SPIRV, magic.GFXR)):
        raise InputError(
            f"{name} has no machine code; `pm4 capture` gets that from the driver, and disasm reads the capture"
        )
    if (
        data
        and not (archives.is_archive(data) or pal.recognises(data))
        and (len(data) < 16 or text.decode(data) is None)
        and packet_share(data) < _MOSTLY
    ):
        return _of_raw(data, name, gpu)
    dump = parse_dump(data, source) if data else read_dump(source if files.is_folder(source) else data)
    if dump.format in ("hex", "raw") and packet_share(dump.buffers[0].data) < _MOSTLY:
        return _of_raw(data if dump.format == "raw" else dump.buffers[0].data, name, gpu)
    stream = Stream(dump, as_gpu(gpu) if gpu else None)
    if not (shaders := list(shaders_of(stream))):
        raise InputError(f"{name} holds no shader's code; {_why_no_code(dump)}")
    return Disassembly(stream.gpu, stream.gpu_assumptions, shaders)
