"""Reflecting any shader: the content tells SPIR-V from a code object."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from pm4.hardware.compute import Triple
from pm4.shader.model import ComputeShader, Shader
from pm4.shader.spirv.constant_folding import Evaluator
from pm4.shader.spirv.module import Module
from pm4.shader.spirv.reflect import reflect_compute, reflect_graphics
from pm4.support import magic
from pm4.support.errors import Error, InputError


@lru_cache(maxsize=8)
def _module(code: bytes) -> Module:
    return Module(code)


def reflect(
    code: bytes,
    entry_point: str | None = None,
    specialization: Mapping[int, int] | None = None,
    workgroup_size: Triple | None = None,
) -> ComputeShader:
    """Reflect a compute shader. `workgroup_size` is for code objects that leave it open."""
    if not code.startswith(magic.ELF):
        with refusing_damage("the SPIR-V"):
            return reflect_compute(_module(code), entry_point, specialization or {})
    from pm4.shader.code_object import reflect_code_object

    with refusing_damage("the code object"):
        return reflect_code_object(code, entry_point, workgroup_size)


def constant_sizes(code: bytes) -> dict[int, int]:
    """The bytes of each specialization constant of some SPIR-V. This takes far less than reflecting it."""
    with refusing_damage("the SPIR-V"):
        return Evaluator(Module(code, with_functions=False), {}).spec_bytes


def reflect_stage(code: bytes, stage: int, entry_point: str | None, specialization: Mapping[int, int]) -> Shader:
    """Reflect the SPIR-V of a graphics stage."""
    with refusing_damage("the SPIR-V"):
        return reflect_graphics(_module(code), stage, entry_point, specialization)


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """Neither format is validated first, so damage shows as an id, operand or section that is not there."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise InputError(f"{what} is damaged or not valid ({type(error).__name__}: {error})") from None
