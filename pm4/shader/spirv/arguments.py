"""A kernel's arguments: as clspv's reflection states them, or as a plain shader's declarations imply them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from pm4.shader.model import Argument, Carrier, Implicit, Resource, Supplied
from pm4.shader.spirv.abstract_values import number_of
from pm4.shader.spirv.constant_folding import Evaluator
from pm4.shader.spirv.grammar import Decoration, Op, Storage
from pm4.shader.spirv.module import Instruction
from pm4.shader.spirv.types import c_name

_MAX_SCALARS = 1024

# Instructions of NonSemantic.ClspvReflection.
_KERNEL, _ARGUMENT_INFO, _LOCAL = 1, 2, 11
_OWN_DESCRIPTOR = {3: "", 4: "", 8: "image", 9: "image", 10: "sampler", 34: "image", 35: "image"}
_DIMENSIONS = {0: "1D", 1: "2D", 2: "3D", 5: "BUFFER"}
_SUPPLIED: dict[int, Any] = {
    21: "constant data", 22: "constant data", 36: "constant data", 28: "program variables", 37: "program variables",
    23: "literal sampler", 39: "printf buffer", 40: "printf buffer", 30: "channel order", 32: "channel order",
    31: "channel type", 33: "channel type", 41: "sampler mask",
}  # fmt: skip
_WITH_DATA = (21, 22, 28, 36, 37)  # The last two are passed as pointers.
_IN_BLOCK = {5: False, 6: False, 27: True}  # Whether the value is a pointer.
_IN_PUSH_CONSTANTS = {7: False, 26: True}
_BY_SPECIALIZATION = {12: "local_size", 13: "global_offset", 14: "work_dim"}
_BY_PUSH_CONSTANT = {
    15: "global_offset", 16: "local_size", 17: "global_size", 18: "region_offset", 19: "group_count",
    20: "region_group_offset",
}  # fmt: skip


class Arguments:
    """Reads a kernel's arguments from clspv's reflection, or from a GLSL shader's variables."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._module = module = evaluator.module
        self._types = evaluator.types
        self._variables = [variable for variable in module.globals if variable.op == Op.VARIABLE]
        self._reflection = {
            variable.result: variable.operands[1:]
            for variable in module.globals
            if variable.op == Op.EXT_INST and module.names.get(variable.operands[0], "").startswith("NonSemantic.Clspv")
        }

    @property
    def is_opencl(self) -> bool:
        return bool(self._reflection)

    def _numbers(self, ids: tuple[int, ...]) -> list[int]:
        return [number_of(value) or 0 for value in self._evaluator.known(ids)]

    def implicit(self) -> Iterator[Implicit]:
        for kind, *operands in self._reflection.values():
            numbers = self._numbers(tuple(operands))
            if kind in _BY_SPECIALIZATION:
                yield Implicit(_BY_SPECIALIZATION[kind], spec_ids=tuple(numbers))
            elif kind in _BY_PUSH_CONSTANT:
                yield Implicit(_BY_PUSH_CONSTANT[kind], numbers[0], numbers[1])

    def supplied(self, entry: int) -> Iterator[Supplied]:
        kernels = self._kernels(entry)
        for kind, *operands in self._reflection.values():
            what, numbers = _SUPPLIED.get(kind), self._numbers(tuple(operands))
            if kind in _WITH_DATA:
                data = bytes.fromhex(self._module.names.get(operands[-1], ""))
                yield (
                    Supplied(_SUPPLIED[kind], numbers[0], numbers[1], data=data)
                    if kind < 36
                    else Supplied(_SUPPLIED[kind], offset=numbers[0], data=data)
                )
            elif kind in (23, 39):
                yield Supplied(_SUPPLIED[kind], numbers[0], numbers[1], number=numbers[2])
            elif kind == 40:
                yield Supplied(_SUPPLIED[kind], offset=numbers[0], number=numbers[2])
            elif what and operands[0] in kernels:
                place = (numbers[1], numbers[2], numbers[3]) if kind in (32, 33) else (None, 0, numbers[1])
                yield Supplied(_SUPPLIED[kind], place[0], place[1], place[2], number=numbers[0])

    def _kernels(self, entry: int) -> set[int]:
        return {result for result, (kind, *rest) in self._reflection.items() if kind == _KERNEL and rest[0] == entry}

    def _opaque(self, variable: Instruction | None) -> tuple[str, tuple[tuple[int, str], ...]]:
        """An image's kind, and the type of its texels' channels."""
        op, _, _, operands = self._module.types[self._types.pointee(variable.type)] if variable else (0, 0, 0, ())
        if op != Op.TYPE_IMAGE:
            return "2D", ()
        return _DIMENSIONS.get(operands[1], "2D") + ("_ARRAY" if operands[3] else ""), self._scalars_of(operands[0])

    def of_kernel(self, entry: int, used: set[int]) -> list[Argument]:
        """`used` has the variables that the kernel refers to; a file's kernels may share bindings."""
        kernels = self._kernels(entry)
        found = {}
        for kind, *operands in self._reflection.values():
            if operands and operands[0] in kernels:
                numbers = self._numbers(tuple(operands))
                if numbers and (argument := self._argument(kind, numbers[1:], used)):
                    info = self._reflection.get(operands[-1], ())
                    texts = (
                        [self._module.names.get(id, "") for id in info[1:3]] if info[:1] == (_ARGUMENT_INFO,) else []
                    )
                    name, type_name = [*texts, "", ""][:2]
                    found[numbers[0]] = argument._replace(
                        name=name or f"arg{numbers[0]}", type_name=type_name or argument.type_name
                    )
        return [found[ordinal] for ordinal in sorted(found)]

    def _argument(self, kind: int, numbers: list[int], used: set[int]) -> Argument | None:
        if kind == _LOCAL:
            return Argument(
                "", f"{self._local_type(numbers[0])}*", Carrier.LOCAL, True, spec_id=numbers[0], size=numbers[1]
            )
        if _OWN_DESCRIPTOR.get(kind):
            shape, scalars = (
                ("sampler", ()) if kind == 10 else self._opaque(self._variable(used, (numbers[0], numbers[1])))
            )
            type_name = "sampler_t" if kind == 10 else f"image{shape.lower().replace('buffer', '1d_buffer')}_t"
            return Argument(
                "", type_name, Carrier.DESCRIPTOR, True, numbers[0], numbers[1], scalars=scalars, opaque=shape
            )
        if kind in _OWN_DESCRIPTOR:
            scalars = self._scalars(self._variable(used, (numbers[0], numbers[1])))
            type_name = f"{c_name(scalars, False)}*"
            return Argument("", type_name, Carrier.DESCRIPTOR, True, numbers[0], numbers[1], scalars=scalars)
        if kind in _IN_BLOCK:
            place, (offset, size), carrier = (numbers[0], numbers[1]), numbers[2:4], Carrier.BLOCK
        elif kind in _IN_PUSH_CONSTANTS:
            place, (offset, size), carrier = None, numbers[:2], Carrier.PUSH_CONSTANT
        else:
            return None
        is_pointer = (_IN_BLOCK | _IN_PUSH_CONSTANTS)[kind]
        whole = self._scalars(self._variable(used, place))
        scalars = tuple((at - offset, scalar) for at, scalar in whole if offset <= at < offset + size)
        scalars = scalars or tuple((at, f"u{8 * min(size, 4)}") for at in range(0, min(size, _MAX_SCALARS), 4))
        type_name = "void*" if is_pointer else c_name(scalars, False)
        return Argument(
            "", type_name, carrier, is_pointer, *(place or (0, 0)), offset, size, 0, () if is_pointer else scalars
        )

    def _local_type(self, spec_id: int) -> str:
        for type_id, (op, _, _, operands) in self._module.types.items():
            if op == Op.TYPE_ARRAY and self._module.decorations.get((operands[1], Decoration.SPEC_ID)) == spec_id:
                return c_name(self._scalars_of(self._types.member(type_id, 0)), False)
        return "void"

    def _variable(self, used: set[int], place: tuple[int, int] | None) -> Instruction | None:
        """The variable at a set and binding or, for None, the push constants."""
        candidates = [
            variable
            for variable in self._variables
            if (self.place_of(variable) == place if place else variable.operands[0] == Storage.PUSH_CONSTANT)
        ]
        return max(candidates, key=lambda variable: variable.result in used, default=None)

    def place_of(self, variable: Instruction) -> tuple[int, int] | None:
        binding = self._module.decorations.get((variable.result, Decoration.BINDING))
        number = self._module.decorations.get((variable.result, Decoration.DESCRIPTOR_SET), 0)
        return None if binding is None else (number, binding)

    def _scalars(self, variable: Instruction | None) -> tuple[tuple[int, str], ...]:
        return self._scalars_of(self._types.pointee(variable.type)) if variable else ()

    def _scalars_of(self, type_id: int) -> tuple[tuple[int, str], ...]:
        return tuple(islice(self._types.scalars(type_id), _MAX_SCALARS))

    def of_declarations(self, resources: list[Resource], used: set[int]) -> Iterator[Argument]:
        for resource in resources:
            scalars = self._scalars(self._variable(used, resource[:2])) if "BUFFER" in resource.kind else ()
            type_name = f"{c_name(scalars, True)}*" if scalars else resource.kind.lower().replace("_", " ")
            yield Argument(resource.name, type_name, Carrier.DESCRIPTOR, True, *resource[:2], scalars=scalars)
        if block := self._variable(used, None):
            block_type = self._types.pointee(block.type)
            for index in range(min(self._types.count(block_type), _MAX_SCALARS)):
                member = self._types.member(block_type, index)
                scalars = self._scalars_of(member)
                is_pointer = self._types.kind(member) == Op.TYPE_POINTER
                yield Argument(
                    self._module.member_names.get((block_type, index)) or f"push{index}",
                    "void*" if is_pointer else c_name(scalars, True),
                    Carrier.PUSH_CONSTANT,
                    is_pointer,
                    offset=self._types.offset(block_type, index),
                    size=self._types.extent(member),
                    scalars=() if is_pointer else scalars,
                )
