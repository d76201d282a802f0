"""Reflecting any shader: the content tells SPIR-V from a code object."""

from collections.abc import Mapping
from functools import lru_cache

from pm4.shader.model import Shader, Size
from pm4.shader.spirv.module import Module
from pm4.shader.spirv.reflect import reflect_spirv
from pm4.support import magic
from pm4.support.errors import Error, InputError


@lru_cache(maxsize=8)
def _module(code: bytes) -> Module:
    return Module(code)


def reflect(
    code: bytes,
    entry_point: str | None = None,
    specialization: Mapping[int, int] | None = None,
    workgroup_size: Size | None = None,
) -> Shader:
    """`entry_point` may be left out if there is only one. `workgroup_size` is for code objects that leave it open."""
    is_elf = code.startswith(magic.ELF)
    try:
        if is_elf:
            from pm4.shader.code_object import reflect_code_object

            return reflect_code_object(code, entry_point, workgroup_size)
        return reflect_spirv(_module(code), entry_point, specialization or {})
    except Error:
        raise
    except Exception as error:
        # Neither format is validated first, so damage shows as an id, operand or section that is not there.
        what = "the code object" if is_elf else "the SPIR-V"
        raise InputError(f"{what} is damaged or not valid ({type(error).__name__}: {error})") from None
