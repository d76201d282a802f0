"""A whole trace from one kernel and an NDRange, with made-up buffers and defaults for its arguments."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from pm4.importers.load import from_document
from pm4.importers.modules import code_and_source
from pm4.importers.opencl.ndrange import local_size
from pm4.shader.compilers import is_source
from pm4.shader.model import Argument, Carrier, ComputeShader
from pm4.shader.reflect import reflect
from pm4.shader.spirv.module import is_spirv
from pm4.support import files, magic
from pm4.support.errors import InputError, suggestion
from pm4.trace import model
from pm4.trace.scalars import SCALAR_CODES

_LARGEST_IMAGE = 2048
_MOST_COUNTED_BITS = 20
_COUNT_NAMES = ("n", "count", "size", "length", "len")


def is_kernel(data: bytes, source: files.Source) -> bool:
    return is_spirv(data) or data.startswith(magic.ELF) or is_source(files.source_name(source))


def _parsed(argument: Argument, text: str) -> Any:
    """A value from the command line, where `2.5` needs no type since the kernel states it."""
    try:
        return [
            {"f64": float(part)}
            if "." in part or (not part.lower().startswith("0x") and not part.lstrip("+-").isdigit())
            else part.strip()
            for part in text.rstrip("f" if "x" not in text.lower() else "").split(",")
        ]
    except ValueError:
        raise InputError(f"{argument.name} takes a number, or several with commas, and not {text!r}") from None


def is_count(argument: Argument) -> bool:
    """Whether an argument looks like the number of a kernel's work-items."""
    return argument.name.lower() in _COUNT_NAMES and [kind[1:] for _, kind in argument.scalars] in (["32"], ["64"])


def _default(argument: Argument, sizes: Sequence[int], group: int) -> int:
    """Bytes for a buffer or for __local memory, and otherwise the value."""
    items = prod(sizes)
    width = max((at + int(kind[1:]) // 8 for at, kind in argument.scalars), default=4)
    if argument.carrier is Carrier.LOCAL:
        return group * (argument.size if not argument.scalars else width)
    if argument.is_pointer:
        return max(items * width, 4) if argument.type_name != "struct*" else max(4 * items, width)
    return sizes[0] if is_count(argument) and sizes[0] < 1 << 31 else 1


def _values(
    shader: ComputeShader, given: Mapping[str, Any], sizes: Sequence[int], group: int
) -> tuple[list[Any], dict[str, Any], list[str]]:
    names = [argument.name for argument in shader.arguments]
    for name in given.keys() - {*names, *map(str, range(len(names)))}:
        if (whole := name.partition(".")[0]) in names:
            raise InputError(
                f"{whole} is set as a whole: give all its members in order, as in --arg {whole}=2.0,1.0,1000"
            )
        raise InputError(f"the kernel has no argument {name!r}{suggestion(name, names)}")
    values: list[Any] = []
    buffers: dict[str, Any] = {}
    assumed = []
    for ordinal, argument in enumerate(shader.arguments):
        value = given.get(argument.name, given.get(str(ordinal)))
        if value is None:
            value = _default(argument, sizes, group)
            if argument.carrier is Carrier.LOCAL or not argument.is_pointer:
                assumed.append(f"{argument.name}={value}")
        if argument.carrier is Carrier.LOCAL or not argument.is_pointer:
            values.append(_parsed(argument, value) if isinstance(value, str) and not argument.is_pointer else value)
        elif argument.opaque:
            values.append(argument.name)
        elif argument.carrier is Carrier.DESCRIPTOR and not argument.type_name.endswith("*"):
            values.append(None)
        else:
            name = argument.name if argument.name not in buffers else f"{argument.name}{ordinal}"
            kinds = {kind for _, kind in argument.scalars} & SCALAR_CODES.keys()
            buffers[name] = {"size": value, "type": kinds.pop() if len(kinds) == 1 else "u32"}
            values.append(name)
    return values, buffers, assumed


def _opaque_objects(shader: ComputeShader, size: Sequence[int], buffers: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A sampler or an image for each such argument, with a texel for each work-item."""
    made: dict[str, dict[str, Any]] = {}
    width, height, depth = (min(extent, _LARGEST_IMAGE) for extent in (*size, 1, 1)[:3])
    for argument in shader.arguments:
        name, shape = argument.name, argument.opaque
        format = "R32G32B32A32_" + {"i": "SINT", "u": "UINT"}.get(
            argument.scalars[0][1][0] if argument.scalars else "", "SFLOAT"
        )
        if shape == "sampler":
            made.setdefault("samplers", {})[name] = {}
        elif shape == "BUFFER":
            buffers[name] = {"size": 16 * size[0]}
            made.setdefault("bufferViews", {})[name] = {"buffer": name, "format": format}
        elif shape:
            extent = {"width": width, "height": 1 if "1D" in shape else height, "depth": depth if shape == "3D" else 1}
            image = {"imageType": shape[:2], "format": format, "extent": extent, "usage": ["SAMPLED", "STORAGE"]}
            made.setdefault("images", {})[name] = image
            made.setdefault("imageViews", {})[name] = {"image": name, "viewType": shape}
    return made


class Kernel(NamedTuple):
    """Compiled code, with the name of its file and its text if that is known."""

    name: str
    code: bytes
    source: str | None = None


def read_kernel(given: files.Source) -> Kernel:
    name = files.source_name(given)
    return Kernel(name, *code_and_source(files.read(given), name))


def _count_up(shader: ComputeShader, buffers: dict[str, Any]) -> list[str]:
    """Fill the buffers that the kernel reads with 0, 1, 2 and so on, and name them."""
    read = {(resource.set, resource.binding) for resource in shader.resources if resource.is_read}
    names = [
        argument.name
        for argument in shader.arguments
        if argument.carrier is Carrier.DESCRIPTOR and (argument.set, argument.binding) in read
        if "type" in buffers.get(argument.name, {}) and str(buffers[argument.name]["size"]).isdigit()
    ]
    for buffer in map(buffers.__getitem__, names):
        bits = int(buffer["type"][1:])
        count = min(8 * int(buffer["size"]) // bits, 1 << min(bits - 1, _MOST_COUNTED_BITS))
        buffer["data"] = [{buffer["type"]: 0, "step": 1, "count": count}] if count else []
    return names


def kernel_trace(
    source: files.Source | Kernel,
    global_size: Sequence[int],
    local: Sequence[int] = (),
    *,
    kernel: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    offset: Sequence[int] = (),
    queue: str = "compute",
    with_data: bool = False,
) -> model.Trace:
    """The trace of one launch of a kernel: OpenCL C, GLSL, SPIR-V or a code object.

    `arguments` gives values by name or position; for a pointer, the value is the size of its buffer in bytes.
    `with_data` has the buffers that it reads count up from 0.
    """
    name, code, text = source if isinstance(source, Kernel) else read_kernel(source)
    if not global_size or min(global_size) < 1:
        raise InputError("the global size has one to three parts, each 1 or more")
    try:
        shader = reflect(code, kernel)
        group = prod(local_size(shader, list(global_size), list(local)))
        values, buffers, assumed = _values(shader, arguments or {}, global_size, group)
        notes = [f"assumed {', '.join(assumed)}; --arg NAME=VALUE sets an argument"] if assumed else []
        if with_data and (filled := _count_up(shader, buffers)):
            notes.append(f"filled {', '.join(filled)} with 0, 1, 2 and so on; a trace can give other data")
        launch = {
            "cmd": "clEnqueueNDRangeKernel", "kernel": shader.entry_point, "globalWorkSize": list(global_size),
            "localWorkSize": list(local), "globalWorkOffset": list(offset), "args": values,
        }  # fmt: skip
        document = {
            "format": model.FORMAT, "version": model.VERSION, "buffers": buffers, "modules": {"kernel": code},
            "pipelines": {shader.entry_point: {"module": "kernel", "entryPoint": shader.entry_point}},
            "sources": {} if text is None else {"kernel": text}, "notes": notes,
            "queue": queue, "commands": [launch], **_opaque_objects(shader, global_size, buffers),
        }  # fmt: skip
        return from_document(document, ".")
    except InputError as error:
        why = str(error).partition(": ")[2] if str(error).startswith("$") else error
        raise InputError(f"{name}: {why}{' with --kernel' if 'name one of' in str(why) else ''}") from None
