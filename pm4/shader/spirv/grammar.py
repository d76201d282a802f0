"""SPIR-V's numbers and operands, from the table that tools/spirv_tables.py derives."""

import json
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

_TABLES = json.loads(Path(__file__).with_suffix(".json").read_bytes())
_INSTRUCTIONS: dict[str, tuple[int, str, str]] = _TABLES["instructions"]

MAGIC = 0x07230203
Op = SimpleNamespace(**{name: number for name, (number, _, _) in _INSTRUCTIONS.items()})
BuiltIn = SimpleNamespace(**_TABLES["BuiltIn"])
Capability = SimpleNamespace(**_TABLES["Capability"])
Decoration = SimpleNamespace(**_TABLES["Decoration"])
Dim = SimpleNamespace(**_TABLES["Dim"])
Mode = SimpleNamespace(**_TABLES["ExecutionMode"])
Model = SimpleNamespace(**_TABLES["ExecutionModel"])
Storage = SimpleNamespace(**_TABLES["StorageClass"])

_LETTERS = {number: letters for number, _, letters in _INSTRUCTIONS.values()}
WITH_TYPED_RESULT = frozenset(number for number, letters in _LETTERS.items() if letters.startswith("tr"))
TYPES = frozenset(
    number for name, (number, _, letters) in _INSTRUCTIONS.items() if name.startswith("TYPE_") and letters[:1] == "r"
)
ATOMICS = frozenset(number for number, kind, _ in _INSTRUCTIONS.values() if kind == "Atomic")
ARITHMETIC = frozenset(number for number, kind, _ in _INSTRUCTIONS.values() if kind in ("Arithmetic", "Bit"))
# Conversions, arithmetic, comparisons and bit operations, where each component depends on its own only.
COMPONENTWISE = frozenset(
    number
    for first, last in (
        (Op.CONVERT_F_TO_U, Op.QUANTIZE_TO_F16),
        (Op.BITCAST, Op.BITCAST),
        (Op.S_NEGATE, Op.VECTOR_TIMES_SCALAR),
        (Op.IS_NAN, Op.BIT_COUNT),
    )
    for number in range(first, last + 1)
)
# These use no value that would otherwise be dead.
INERT = frozenset(
    (
        Op.NOP, Op.LINE, Op.NO_LINE, Op.CONTROL_BARRIER, Op.MEMORY_BARRIER, Op.LOOP_MERGE, Op.SELECTION_MERGE,
        Op.UNREACHABLE, Op.LIFETIME_START, Op.LIFETIME_STOP,
    )
)  # fmt: skip

# GLSL.std.450's determinant to frexp, packing, and geometry mix their components.
GLSL_MIXING = frozenset([33, 34, 35, 36, 51, 52, *range(54, 73)])
GLSL_U_MIN, GLSL_U_MAX = 38, 41


def id_operands(op: int, operands: Sequence[int]) -> list[int]:
    """The ids among the operands that follow an instruction's result. Of a newer instruction, all may be."""
    letters = _LETTERS.get(op, "*").removeprefix("tr")
    rest = operands[len(letters) - 1 :] if letters.endswith("*") else ()
    return [operand for operand, letter in zip(operands, letters, strict=False) if letter == "i"] + list(rest)
