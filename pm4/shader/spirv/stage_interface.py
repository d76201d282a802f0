"""What a graphics shader declares: its execution modes, its built-ins, and the locations of its inputs and outputs."""

from collections.abc import Iterable
from types import SimpleNamespace

from pm4.shader.model import StageInterface
from pm4.shader.spirv.grammar import BuiltIn, Decoration, Mode, Op, Storage
from pm4.shader.spirv.module import Instruction, Module
from pm4.shader.spirv.types import Types
from pm4.support.dwords import ceil_div

_LOCATION_BYTES, _MAX_LOCATIONS = 16, 32
_DISCARDS = (Op.KILL, Op.TERMINATE_INVOCATION, Op.DEMOTE_TO_HELPER_INVOCATION)


def _names(kind: SimpleNamespace) -> dict[int, str]:
    return {number: name for name, number in reversed(vars(kind).items())}


def _locations(module: Module, types: Types, variables: Iterable[Instruction], storage: int) -> frozenset[int]:
    found: set[int] = set()
    for variable in variables:
        if (
            variable.operands[0] == storage
            and (first := module.decorations.get((variable.result, Decoration.LOCATION))) is not None
        ):
            count = ceil_div(types.natural(types.pointee(variable.type))[0], _LOCATION_BYTES)
            found.update(range(first, min(first + count, _MAX_LOCATIONS)))
    return frozenset(found)


def stage_interface(module: Module, types: Types, entry: int, variables: list[Instruction]) -> StageInterface:
    """`variables` are those that the entry point mentions."""
    modes, built_ins = _names(Mode), _names(BuiltIn)

    def decorated(decoration: int) -> dict[int, int]:
        return {
            variable.result: module.decorations[variable.result, decoration]
            for variable in variables
            if (variable.result, decoration) in module.decorations
        }

    outputs = {variable.result for variable in variables if variable.operands[0] == Storage.OUTPUT}
    named = ((variable, built_ins.get(number, "")) for variable, number in decorated(Decoration.BUILT_IN).items())
    used = frozenset(name for variable, name in named if name != "SAMPLE_MASK" or variable not in outputs)
    buffers, strides, streams = (
        decorated(decoration) for decoration in (Decoration.XFB_BUFFER, Decoration.XFB_STRIDE, Decoration.STREAM)
    )
    instructions = (
        instruction
        for function in module.functions.values()
        for block in function.blocks.values()
        for instruction in block
    )
    return StageInterface(
        {modes.get(mode, ""): [*operands, 0][0] for mode, *operands in module.modes[entry]},
        used,
        _locations(module, types, variables, Storage.INPUT),
        _locations(module, types, variables, Storage.OUTPUT),
        is_per_sample=bool(decorated(Decoration.SAMPLE) or used & {"SAMPLE_ID", "SAMPLE_POSITION"}),
        can_discard=any(instruction.op in _DISCARDS for instruction in instructions),
        feedback_strides={buffer: strides[variable] for variable, buffer in buffers.items() if variable in strides},
        feedback_streams={buffer: streams.get(variable, 0) for variable, buffer in buffers.items()},
    )
