"""SPIR-V as text, by SPIRV-Tools, and which of its lines tell of a variable."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import lru_cache

from pm4.shader.spirv.grammar import WITH_TYPED_RESULT, Decoration, Op, Storage
from pm4.shader.spirv.module import Module, instructions_of
from pm4.support import limits

_LINE = re.compile(r"(?s)\s*?(\S.*?)\s*; 0x([0-9a-f]{8})\n")
_REACHING = (Op.ACCESS_CHAIN, Op.IN_BOUNDS_ACCESS_CHAIN, Op.LOAD)


@lru_cache(maxsize=16)
def _disassembled(code: bytes) -> dict[int, str]:
    """Each instruction by the index of its first word. There are none unless spirv-dis reads them all."""
    if not (program := shutil.which("spirv-dis")):
        return {}
    command = [program, "--offsets", "--no-header", "--no-indent", "--no-color", "-"]
    try:
        text = subprocess.check_output(command, input=code, stderr=subprocess.DEVNULL, timeout=limits.COMPILER_SECONDS)
    except subprocess.SubprocessError:
        return {}
    return {
        int(offset, 16) // 4: " ".join(line.split()) for line, offset in _LINE.findall(text.decode(errors="replace"))
    }


class Listing:
    """The methods give indexes into `lines`."""

    def __init__(self, code: bytes) -> None:
        texts, self._module = _disassembled(code), Module(code)
        listed = [(texts[at], op, words) for at, op, words in instructions_of(code) if at in texts]
        self.lines = [text for text, _, _ in listed]
        self._instructions = [(op, words) for _, op, words in listed]

    def _of_variable(self, variable: int) -> Iterator[int]:
        for line, (op, words) in enumerate(self._instructions):
            is_decoration = op == Op.DECORATE and words[0] == variable
            is_use = op in _REACHING and words[2] == variable
            if is_decoration or is_use or (op in WITH_TYPED_RESULT and words[1] == variable):
                yield line

    def _variables(self, storage: int) -> list[tuple[int, int]]:
        """Each with the type of what it holds."""
        return [
            (variable.result, self._module.types[variable.type].operands[1])
            for variable in self._module.globals
            if variable.op == Op.VARIABLE and variable.operands[0] == storage
        ]

    def of_binding(self, set_number: int, binding: int) -> list[int]:
        decorations = self._module.decorations
        variables = [
            target
            for (target, decoration), value in decorations.items()
            if (decoration, value) == (Decoration.BINDING, binding)
            and decorations.get((target, Decoration.DESCRIPTOR_SET), 0) == set_number
        ]
        return sorted(line for variable in variables for line in self._of_variable(variable))

    def _members_at(self, struct: int, offset: int) -> Iterator[tuple[int, int]]:
        """The struct and the member that hold a byte, and then those within that member."""
        described = self._module.types.get(struct)
        if described and described.op == Op.TYPE_STRUCT:
            starts = (
                self._module.member_decorations.get((struct, i, Decoration.OFFSET), 0)
                for i in range(len(described.operands))
            )
            start, member = max(((start, i) for i, start in enumerate(starts) if start <= offset), default=(0, None))
            if member is not None:
                yield struct, member
                if described.operands[member] < struct:  # Which also ends a damaged module's circle.
                    yield from self._members_at(described.operands[member], offset - start)

    def of_push_constant(self, offset: int) -> list[int]:
        found = []
        for variable, held in self._variables(Storage.PUSH_CONSTANT):
            members = set(self._members_at(held, offset))
            found += [
                line
                for line, (op, words) in enumerate(self._instructions)
                if (op == Op.VARIABLE and words[1] == variable) or (op == Op.MEMBER_DECORATE and words[:2] in members)
            ]
        return sorted(found)

    def of_shared_memory(self, spec_id: int | None = None) -> list[int]:
        """All of it, or the array whose length is this specialization constant."""
        found: list[int] = []
        for variable, held in self._variables(Storage.WORKGROUP):
            array = self._module.types[held]
            length = array.operands[1] if array.op == Op.TYPE_ARRAY else 0
            if spec_id is None:
                found += self._of_variable(variable)
            elif self._module.decorations.get((length, Decoration.SPEC_ID)) == spec_id:
                found += (*self._of_variable(length), *self._of_variable(variable))
        return sorted(found)

    def of_barriers(self) -> list[int]:
        return [line for line, (op, _) in enumerate(self._instructions) if op == Op.CONTROL_BARRIER]
