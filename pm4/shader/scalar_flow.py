"""Following a shader's inputs through its scalar registers, to find the instructions that load and use each.

A register is known at an instruction only if every path that leads there leaves the same in it.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pm4.shader.disassembly import Instruction

_REGISTERS = re.compile(r"\bs(?:(\d+)\b|\[(\d+):(\d+)\])")
_WRITES_NOTHING = re.compile(r"s_(cmp|bitcmp|c?branch|set(pc|reg)|(buffer_|scratch_)?store|wait|sendmsg$|prefetch)")
_WRITES_SECOND = re.compile(r"v_(\w+_co_|div_scale|mad_[iu]64|(addc|subb|subbrev)_)")
_ALSO_READS_FIRST = ("s_addk", "s_mulk", "s_cmov", "s_bitset")
_Known = dict[int, "Pointer | Word"]


class Pointer(NamedTuple):
    """The lower half of the address of some `table`, such as a descriptor set."""

    table: Hashable


class Word(NamedTuple):
    """The dword at a byte offset of a table."""

    table: Hashable
    offset: int


class Touches(NamedTuple):
    """The instructions that load an input, and those that use it."""

    loads: list[Word]
    uses: list[Word]


def _registers(operand: str) -> list[int]:
    found = _REGISTERS.search(operand)
    return list(range(int(found[1] or found[2]), int(found[1] or found[3]) + 1)) if found else []


def _immediate(operand: str) -> int | None:
    """The offset of a load, unless a register adds to it."""
    found = re.fullmatch(r"(?:null ?)?(?:offset:)?(0x[0-9a-f]+|\d+)?(?: (?:glc|dlc|nv|scope:\w+))*", operand)
    return int(found[1] or "0", 0) if found else None


def _step(text: str, before: _Known) -> tuple[_Known, Touches]:
    name, _, rest = text.partition(" ")
    operands = [operand.strip() for operand in rest.split(",")]
    written_count = 0 if _WRITES_NOTHING.match(name) else 2 if _WRITES_SECOND.match(name) else 1
    written = [register for operand in operands[:written_count] for register in _registers(operand)]
    sources = operands[0 if name.startswith(_ALSO_READS_FIRST) else written_count :]
    read = [before.get(register) for operand in sources for register in _registers(operand)]
    after, loads = {register: held for register, held in before.items() if register not in written}, []
    if name.startswith("s_mov_b"):
        after |= {register: held for register, held in zip(written, read, strict=False) if held}
        return after, Touches([], [])
    base = read[0] if name.startswith("s_load_") and len(operands) == 3 and read else None
    if isinstance(base, Pointer) and (offset := _immediate(operands[2])) is not None:
        loads = [Word(base.table, offset + 4 * i) for i in range(len(written))]
        after |= zip(written, loads, strict=True)
    return after, Touches(loads, [held for held in read if isinstance(held, Word)])


def _successors(instruction: Instruction) -> Iterator[int]:
    """Their offsets."""
    name, following = instruction.text.partition(" ")[0], instruction.offset + 4 * len(instruction.words)
    if name.startswith(("s_branch", "s_cbranch")):
        yield following + 4 * ((instruction.words[0] & 0xFFFF ^ 0x8000) - 0x8000)
    if name and not name.startswith(("s_branch", "s_endpgm", "s_setpc", "s_swappc")):
        yield following


def follow_inputs(instructions: Sequence[Instruction], inputs: Mapping[int, Pointer | Word]) -> dict[int, Touches]:
    """What each instruction touches, by its index. `inputs` is what the scalar registers hold at the start."""
    indexes = {instruction.offset: i for i, instruction in enumerate(instructions)}
    known, touched = {0: dict(inputs)}, dict[int, Touches]()
    pending = {0} if instructions else set()
    while pending:
        pending.remove(index := min(pending))
        after, touched[index] = _step(instructions[index].text, known[index])
        for target in (indexes[offset] for offset in _successors(instructions[index]) if offset in indexes):
            agreed = dict(after.items() & known[target].items()) if target in known else after
            if known.get(target) != agreed:
                known[target] = agreed
                pending.add(target)
    return touched
