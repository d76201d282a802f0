"""Reflecting an AMDGPU ELF: a kernel for ROCm (HSA) or for AMD's own Vulkan driver (PAL)."""

import io
import re
import struct
from typing import Any, NamedTuple

import msgspec
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

from pm4.hardware.compute import Triple
from pm4.hardware.generations import GFX10
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, find_gpu, known_gpu
from pm4.hardware.registers import registers_of
from pm4.shader.model import Argument, Carrier, CodeObject, ComputeShader, Implicit, pick_entry_point
from pm4.support import limits
from pm4.support.dwords import align_up
from pm4.support.errors import InputError, LimitError

_AMDGPU_MACHINES = (224, "EM_AMDGPU")
_METADATA_NOTE = 32
_DESCRIPTOR = struct.Struct("<III4xq20xIIIHH")
_WAVE32_PROPERTY, _DYNAMIC_STACK_PROPERTY = 1 << 10, 1 << 11
_PRELOAD_LENGTH_BITS = 7
_USUAL_GROUP = 64
_CODE_ALIGNMENT = 256
# In the order of their bits in the descriptor, which is also their order in the registers.
_USER_DATA = (
    ("scratch_descriptor", 4), ("dispatch_packet", 2), ("queue", 2), ("kernarg", 2), ("dispatch_id", 2),
    ("flat_scratch", 2), ("scratch_size", 1),
)  # fmt: skip
_HIDDEN = {
    "block_count": "group_count",
    "group_size": "local_size",
    "global_offset": "global_offset",
    "grid_dims": "work_dim",
}
_SCALARS = {
    "char": "i8", "uchar": "u8", "short": "i16", "ushort": "u16", "int": "i32", "uint": "u32", "long": "i64",
    "ulong": "u64", "half": "f16", "float": "f32", "double": "f64",
}  # fmt: skip


def _opened(code: bytes) -> ELFFile:
    elf = ELFFile(io.BytesIO(code))
    if elf["e_machine"] not in _AMDGPU_MACHINES:
        raise InputError(f"this ELF file is for {elf['e_machine']}, not for an AMD GPU")
    if elf["e_shnum"] * 64 > len(code) or any(section["sh_size"] > len(code) << 8 for section in elf.iter_sections()):
        raise InputError("the code object is cut short or damaged")
    return elf


def _symbols(elf: ELFFile) -> dict[str, Any]:
    return {
        symbol.name: symbol
        for section in elf.iter_sections()
        if isinstance(section, SymbolTableSection)
        for symbol in section.iter_symbols()
    }


def _gpu(code: bytes) -> Gpu | None:
    target = re.search(rb"amdgcn-amd-amd(?:hsa|pal)-\w*-(gfx[0-9a-f]+(?:(?:-\d)?-generic)?)", code)
    return known_gpu(target[1].decode()) if target else None


def _loaded(elf: ELFFile) -> list[tuple[int, Any]]:
    """The sections that a GPU needs, with their offsets in the image.

    Those of an object that is not linked follow each other.
    """
    placed, end = [], 0
    for section in elf.iter_sections():
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
            start = align_up(end, _CODE_ALIGNMENT) if elf["e_type"] == "ET_REL" else section["sh_addr"]
            placed.append((start, section))
            end = start + section["sh_size"]
            if end > limits.CODE_OBJECT_BYTES:
                raise LimitError(f"the code object loads more than the limit of {limits.CODE_OBJECT_BYTES >> 20} MiB")
    return placed


def _extent(elf: ELFFile, function: Any) -> tuple[int, int]:
    """The size of the image, and where a function starts in it."""
    placed, own = _loaded(elf), elf.get_section(function["st_shndx"])
    start = next(start for start, section in placed if section.name == own.name)
    size = max(start + section["sh_size"] for start, section in placed)
    return align_up(size, _CODE_ALIGNMENT), start + function["st_value"] - own["sh_addr"]


def image_of(code: bytes) -> bytes:
    """What has to lie in the GPU's memory for a code object's kernels to run. Relocations are not applied."""
    image = bytearray()
    for start, section in _loaded(_opened(code)):
        image = image.ljust(start + section["sh_size"], b"\0")
        image[start : start + section["sh_size"]] = section.data()
    return bytes(image.ljust(align_up(len(image), _CODE_ALIGNMENT), b"\0"))


def required_group_size(code: bytes, kernel: str) -> Triple | None:
    kernels = {described.get(".name"): described for described in _metadata(_opened(code)).get("amdhsa.kernels", [])}
    stated = kernels.get(kernel, {}).get(".reqd_workgroup_size")
    return (int(stated[0]), int(stated[1]), int(stated[2])) if stated else None


def has_relocations(code: bytes) -> bool:
    """Whether its code or data holds addresses that a loader would have to fill in."""
    elf = _opened(code)
    return any(
        section["sh_type"] == "SHT_RELA" and section["sh_size"] and section.name in (".rela.dyn", ".rela.text")
        for section in elf.iter_sections()
    )


def reflect_code_object(code: bytes, entry_point: str | None, workgroup_size: Triple | None) -> ComputeShader:
    elf = _opened(code)
    metadata, symbols, gpu = _metadata(elf), _symbols(elf), _gpu(code)
    if "amdhsa.kernels" in metadata:
        return _hsa_kernel(elf, symbols, metadata["amdhsa.kernels"], entry_point, workgroup_size, gpu)
    if "amdpal.pipelines" in metadata:
        return _pal_kernel(elf, symbols, metadata["amdpal.pipelines"][0], entry_point, workgroup_size, gpu)
    raise InputError("the code object has no HSA or PAL metadata; version 3 or later is needed")


class Function(NamedTuple):
    """The machine code of one function."""

    name: str
    address: int
    code: bytes
    wave_size: int | None


def functions_of(code: bytes) -> tuple[Gpu | None, list[Function]]:
    """The GPU that a code object is for, and the code of each of its functions."""
    elf = _opened(code)
    widths = {kernel.get(".name"): kernel.get(".wavefront_size") for kernel in _metadata(elf).get("amdhsa.kernels", [])}
    functions = []
    for name, symbol in _symbols(elf).items():
        if symbol["st_info"]["type"] == "STT_FUNC" and isinstance(symbol["st_shndx"], int):
            section = elf.get_section(symbol["st_shndx"])
            start = symbol["st_value"] - section["sh_addr"]
            functions.append(
                Function(name, symbol["st_value"], section.data()[start : start + symbol["st_size"]], widths.get(name))
            )
    return _gpu(code), sorted(functions, key=lambda function: function.address)


def _metadata(elf: ELFFile) -> dict[str, Any]:
    for section in elf.iter_sections():
        if isinstance(section, NoteSection):
            for note in section.iter_notes():
                if note["n_name"] == "AMDGPU" and note["n_type"] in (_METADATA_NOTE, "NT_AMDGPU_METADATA"):
                    return msgspec.msgpack.decode(note["n_descdata"], type=dict[str, Any])
    return {}


def _group(stated: list[int] | None, wanted: Triple | None, largest: int) -> tuple[Triple, list[str]]:
    if stated:
        x, y, z = map(int, stated)
        if wanted and wanted != (x, y, z):
            raise InputError(f"the kernel requires work-groups of {x} x {y} x {z}")
        return (x, y, z), []
    if wanted and wanted[0] * wanted[1] * wanted[2] > largest:
        raise InputError(f"the kernel was compiled for work-groups of at most {largest} work-items")
    if wanted:
        return wanted, []
    size = min(_USUAL_GROUP, largest)
    return (size, 1, 1), [
        f"the code object leaves the work-group size open, so {size} is assumed; workgroupSize sets it"
    ]


def _hsa_kernel(
    elf: ELFFile,
    symbols: dict[str, Any],
    kernels: list[dict[str, Any]],
    entry_point: str | None,
    workgroup_size: Triple | None,
    gpu: Gpu | None,
) -> ComputeShader:
    by_name = {str(kernel[".name"]): kernel for kernel in kernels}
    name = pick_entry_point(entry_point, list(by_name))
    kernel = by_name[name]
    symbol = symbols[kernel[".symbol"]]
    section = elf.get_section(symbol["st_shndx"])
    descriptor = _DESCRIPTOR.unpack_from(section.data(), symbol["st_value"] - section["sh_addr"])
    lds, scratch, kernarg_bytes, entry_offset, rsrc3, rsrc1, rsrc2, properties, preload = descriptor
    first, length = divmod(preload, 1 << _PRELOAD_LENGTH_BITS)
    size, caveats = _group(kernel.get(".reqd_workgroup_size"), workgroup_size, int(kernel[".max_flat_workgroup_size"]))
    if properties & _DYNAMIC_STACK_PROPERTY:
        caveats.append("the kernel's stack grows as it runs, so it may need more scratch memory than it states")
    arguments, implicit = [], []
    for ordinal, entry in enumerate(kernel.get(".args", [])):
        kind, offset, width = str(entry[".value_kind"]), int(entry[".offset"]), int(entry[".size"])
        if not 0 <= offset <= offset + width <= kernarg_bytes:
            raise InputError(f"argument {ordinal} lies outside the kernel's {kernarg_bytes} bytes of arguments")
        if not kind.startswith("hidden_"):
            arguments.append(_argument(entry, ordinal, kind, offset, width))
        elif what := _HIDDEN.get(kind.removeprefix("hidden_").removesuffix("_x")):
            implicit.append(Implicit(what, offset, width if what == "work_dim" else 3 * width))
    code = CodeObject(
        gpu,
        rsrc1,
        rsrc2,
        rsrc3,
        32 if properties & _WAVE32_PROPERTY else 64,
        symbols[name]["st_size"],
        kernarg_bytes,
        tuple(entry for bit, entry in enumerate(_USER_DATA) if properties >> bit & 1)
        + ((("preloaded_arguments", length),) if length else ()),
        first,
        entry_offset,
        *_extent(elf, symbols[name]),
    )
    return ComputeShader(
        name,
        workgroup_size=size,
        lds_bytes=lds,
        scratch_bytes=scratch,
        arguments=tuple(arguments),
        implicit=tuple(implicit),
        is_opencl=True,
        code_object=code,
        caveats=tuple(caveats),
    )


def _argument(entry: dict[str, Any], ordinal: int, kind: str, offset: int, size: int) -> Argument:
    type_name = str(entry.get(".type_name", "void*" if kind == "global_buffer" else f"{size} bytes"))
    scalars: tuple[tuple[int, str], ...] = ()
    if (match := re.fullmatch(r"([a-z]+?)(\d{0,2})\*?", type_name)) and (scalar := _SCALARS.get(match[1])):
        scalars = tuple((i * int(scalar[1:]) // 8, scalar) for i in range(int(match[2] or 1)))
    if not scalars and kind == "by_value":
        scalars = tuple((at, f"u{8 * min(size, 4)}") for at in range(0, min(size, 4096), 4))
    carrier = Carrier.LOCAL if kind == "dynamic_shared_pointer" else Carrier.KERNARG
    name = str(entry.get(".name", f"arg{ordinal}"))
    return Argument(name, type_name, carrier, kind != "by_value", offset=offset, size=size, scalars=scalars)


def _pal_kernel(
    elf: ELFFile,
    symbols: dict[str, Any],
    pipeline: dict[str, Any],
    entry_point: str | None,
    workgroup_size: Triple | None,
    gpu: Gpu | None,
) -> ComputeShader:
    functions = [name for name, symbol in symbols.items() if symbol["st_info"]["type"] == "STT_FUNC"]
    kernels = [name for name in functions if not name.startswith("__clang_ocl_kern_imp_")]
    name = pick_entry_point(entry_point, kernels)
    stage = pipeline[".hardware_stages"][".cs"]
    table = registers_of(gpu or find_gpu(DEFAULT_GPU))
    stated = {table.at(4 * int(index)).name: int(value) for index, value in pipeline.get(".registers", {}).items()}
    if "COMPUTE_PGM_RSRC1" not in stated:
        raise InputError("the PAL metadata does not list the registers; pm4 reads its version 2")
    rsrc2 = table["COMPUTE_PGM_RSRC2"].pack(stated.get("COMPUTE_PGM_RSRC2", 0))
    settings = table["COMPUTE_PGM_RSRC2"].unpack(rsrc2)
    required = [stated[key] for axis in "XYZ" if (key := f"COMPUTE_NUM_THREAD_{axis}") in stated]
    size, caveats = _group(required or stage.get(".threadgroup_dimensions"), workgroup_size, 1024)
    if len(kernels) > 1:
        caveats.append("PAL metadata ORs the registers of all kernels in a file together; compile one at a time")
    # The note does not say what the user data is for. The pointer to the arguments comes after any others.
    registers = int(settings["user_sgpr"])
    user_data = (("unnamed", registers - 2), ("kernarg", 2)) if registers >= 2 else ()
    if registers > 2:
        caveats.append(
            f"the kernel takes {registers} user-data registers; the last two are assumed to point at its arguments"
        )
    generation = (gpu or find_gpu(DEFAULT_GPU)).generation
    code = CodeObject(
        gpu,
        table["COMPUTE_PGM_RSRC1"].pack(stated["COMPUTE_PGM_RSRC1"]),
        rsrc2,
        stated.get("COMPUTE_PGM_RSRC3", 0),
        32 if int(stage.get(".wavefront_size", 32 if generation >= GFX10 else 64)) == 32 else 64,
        symbols[name]["st_size"],
        0,
        user_data,
        0,
        0,
        *_extent(elf, symbols[name]),
    )
    lds, scratch = (
        int(settings["lds_size"]) * (gpu or find_gpu(DEFAULT_GPU)).chip.lds_granule,
        int(stage.get(".scratch_memory_size", 0)),
    )
    return ComputeShader(
        name,
        workgroup_size=size,
        lds_bytes=lds,
        scratch_bytes=scratch,
        is_opencl=True,
        code_object=code,
        caveats=tuple(caveats),
    )
