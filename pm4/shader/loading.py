"""`load_code_object`: a kernel for ROCm, ready for `Builder.launch`."""

from pm4.shader.code_object import has_relocations, image_of, required_group_size
from pm4.shader.model import Argument
from pm4.shader.reflect import reflect, refusing_damage
from pm4.stream.kernel import Kernel, KernelArgument
from pm4.support import files, magic
from pm4.support.errors import InputError

_INTEGERS = {1: "b", 2: "h", 4: "i", 8: "q"}
_FLOATS = {"f16": "e", "f32": "f", "f64": "d"}


def _format(argument: Argument) -> str:
    if argument.is_pointer:
        return _INTEGERS[argument.size].upper()
    codes = (_FLOATS.get(kind) or _INTEGERS[int(kind[1:]) // 8] for _, kind in argument.scalars)
    return "".join(
        code.upper() if kind[0] == "u" else code for code, (_, kind) in zip(codes, argument.scalars, strict=True)
    )


def load_code_object(source: files.Source, kernel: str | None = None) -> Kernel:
    """Read one kernel of an AMDGPU code object. Where the file has only one, it needs no name."""
    data, name = files.read(source), files.source_name(source)
    if not data.startswith(magic.ELF):
        raise InputError(f"{name} is not an AMDGPU code object")
    shader = reflect(data, kernel)
    code = shader.code_object
    assert code is not None
    with refusing_damage(name):
        if has_relocations(data):
            raise InputError(f"{name} has addresses that are still to be filled in, which pm4 does not do")
        counts = {implicit.name: 1 if implicit.name == "work_dim" else 3 for implicit in shader.implicit}
        return Kernel(
            name=shader.entry_point,
            gpu=code.gpu,
            image=image_of(data),
            code_offset=code.code_offset,
            wave_size=code.wave_size,
            group_size=required_group_size(data, shader.entry_point),
            lds_bytes=shader.lds_bytes,
            scratch_bytes=shader.scratch_bytes,
            arguments=tuple(
                KernelArgument(given.name, given.offset, given.size, _format(given)) for given in shader.arguments
            ),
            hidden=tuple(
                KernelArgument(what, offset, size, _INTEGERS[size // counts[what]].upper() * counts[what])
                for what, offset, size, _ in shader.implicit
            ),
            argument_bytes=code.kernarg_bytes,
            rsrc=(code.rsrc1, code.rsrc2, code.rsrc3),
            user_data=code.user_data,
        )
