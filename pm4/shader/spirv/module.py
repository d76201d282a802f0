"""A SPIR-V module, sorted into its sections."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pm4.shader.spirv.grammar import MAGIC, TYPES, WITH_TYPED_RESULT, Op
from pm4.support import dwords
from pm4.support.errors import InputError

_HEADER_WORDS = 5


class Instruction(NamedTuple):
    """`type` and `result` are 0 where the instruction has none."""

    op: int
    type: int
    result: int
    operands: tuple[int, ...]


class Function(NamedTuple):
    """A function's parameters and basic blocks."""

    parameters: list[int]
    blocks: dict[int, list[Instruction]]


def string_in(words: tuple[int, ...]) -> str:
    return dwords.pack(words).partition(b"\0")[0].decode(errors="replace")


def is_spirv(code: bytes) -> bool:
    return MAGIC in (int.from_bytes(code[:4], "little"), int.from_bytes(code[:4], "big"))


def instructions_of(code: bytes) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """The index of each instruction's first word, its opcode, and its other words."""
    if not is_spirv(code):
        raise InputError("this is neither SPIR-V nor an AMDGPU code object")
    if len(code) % 4 or len(code) < 4 * _HEADER_WORDS:
        raise InputError(f"the SPIR-V is cut short, at {len(code)} bytes")
    words = dwords.unpack(code if code[0] == MAGIC & 0xFF else dwords.byte_swapped(code))
    at = _HEADER_WORDS
    while at < len(words):
        length, op = divmod(words[at], 1 << 16)
        if not length or at + length > len(words):
            raise InputError(f"the SPIR-V is cut short or damaged at word {at}")
        yield at, op, words[at + 1 : at + length]
        at += length


class Module:
    """A SPIR-V module, with its types, constants and decorations indexed."""

    def __init__(self, code: bytes, with_functions: bool = True) -> None:
        self.capabilities: set[int] = set()
        self.names: dict[int, str] = {}  # Debug names, strings, and the names of instruction sets.
        self.member_names: dict[tuple[int, int], str] = {}
        self.entry_points: dict[int, dict[str, int]] = defaultdict(dict)  # By execution model, then by name.
        self.modes: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        self.decorations: dict[tuple[int, int], int] = {}
        self.member_decorations: dict[tuple[int, int, int], int] = {}
        self.types: dict[int, Instruction] = {}
        self.globals: list[Instruction] = []  # Constants, variables and reflection, in order.
        self.functions: dict[int, Function] = {}
        self._function: Function | None = None
        self._block: list[Instruction] | None = None
        for _, op, words in instructions_of(code):
            if op == Op.FUNCTION and not with_functions:
                break
            self._take(op, words)
        if self._function is not None:
            raise InputError("the SPIR-V is cut short inside a function")

    def _take(self, op: int, words: tuple[int, ...]) -> None:
        if self._function is not None:
            self._take_in_function(self._function, op, words)
        elif op in (Op.NAME, Op.STRING, Op.EXT_INST_IMPORT):
            self.names[words[0]] = string_in(words[1:])
        elif op == Op.MEMBER_NAME:
            self.member_names[words[0], words[1]] = string_in(words[2:])
        elif op == Op.CAPABILITY:
            self.capabilities.add(words[0])
        elif op == Op.ENTRY_POINT:
            self.entry_points[words[0]][string_in(words[2:])] = words[1]
        elif op in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID):
            self.modes[words[0]].append(words[1:])
        elif op == Op.DECORATE:
            self.decorations[words[0], words[1]] = words[2] if len(words) > 2 else 0
        elif op == Op.MEMBER_DECORATE:
            self.member_decorations[words[0], words[1], words[2]] = words[3] if len(words) > 3 else 0
        elif op in TYPES:
            self.types[words[0]] = Instruction(op, 0, words[0], words[1:])
        elif op == Op.FUNCTION:
            self._function = self.functions[words[1]] = Function([], {})
        elif op in WITH_TYPED_RESULT:
            self.globals.append(Instruction(op, words[0], words[1], words[2:]))

    def _take_in_function(self, function: Function, op: int, words: tuple[int, ...]) -> None:
        if op == Op.FUNCTION_END:
            self._function = self._block = None
        elif op == Op.FUNCTION_PARAMETER:
            function.parameters.append(words[1])
        elif op == Op.LABEL:
            self._block = function.blocks[words[0]] = []
        elif self._block is not None:
            has_result = op in WITH_TYPED_RESULT
            self._block.append(
                Instruction(op, words[0], words[1], words[2:]) if has_result else Instruction(op, 0, 0, words)
            )
