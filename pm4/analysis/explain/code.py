"""A kernel at each step of its way: source, SPIR-V and machine code, with the lines that stand for the same thing."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from pm4.analysis.explain.dispatches import ExplainedDispatch
from pm4.hardware.descriptors import DESCRIPTOR_DWORDS
from pm4.lowering.descriptors.layout import SetLayout
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.shader.disassembly import Instruction, disassemble
from pm4.shader.model import Argument, Carrier, ComputeShader
from pm4.shader.scalar_flow import Pointer, Touches, Word, follow_inputs
from pm4.shader.source import lines_with
from pm4.shader.spirv.listing import Listing
from pm4.support import dwords

_CONSTANTS = "constants"  # The table of push constants, or of a code object's arguments. A set goes by its number.
_END_OF_CODE = dwords.pack([0xBF9F_0000])
_NO_PACKET = (
    "It makes the waves of one work-group wait for each other. That is the shader's own doing: no packet is involved."
)
_NO_INSTRUCTION = " The compiler left no s_barrier, which it needs only where a group has several waves that must meet."
_SHARED = "It lies in the compute unit's LDS. A register says how much each group gets, and ds_ instructions reach it."


class Link(NamedTuple):
    """One thing at each step. The numbers are indexes of lines. `loads` and `uses` are of the machine code."""

    name: str
    source: Sequence[int]
    spirv: Sequence[int]
    loads: Sequence[int]
    uses: Sequence[int]
    registers: Sequence[str] = ()
    descriptor: str = ""
    note: str = ""


class KernelCode(NamedTuple):
    """`notes` say why a listing is missing. The first links are the kernel's arguments, in order."""

    pipeline: str
    source: list[str]
    spirv: list[str]
    instructions: list[Instruction]
    links: list[Link]
    notes: list[str]


def _inputs(program: ComputeProgram, shader: ComputeShader) -> dict[int, Pointer | Word]:
    """Each wave starts with the user data in its first scalar registers."""
    if code := shader.code_object:
        first = code.first_register
        inputs: dict[int, Pointer | Word] = {first["kernarg"]: Pointer(_CONSTANTS)} if "kernarg" in first else {}
        for i in range(dict(code.user_data).get("preloaded_arguments", 0)):
            inputs[first["preloaded_arguments"] + i] = Word(_CONSTANTS, 4 * (code.first_preloaded + i))
        return inputs
    layout = program.user_data
    inputs = {register: Pointer(number) for number, register in layout.sets.items()}
    inputs |= {layout.first_inline + i: Word(_CONSTANTS, 4 * dword) for i, dword in enumerate(layout.inline)}
    return inputs if layout.push_pointer is None else inputs | {layout.push_pointer: Pointer(_CONSTANTS)}


class _Linker:
    """Finds each input of one kernel in its source, its SPIR-V and its machine code."""

    def __init__(self, lowered: Lowered, dispatch: ExplainedDispatch) -> None:
        self._lowered, self._dispatch, self._program = lowered, dispatch, lowered.programs[dispatch.pipeline]
        self._shader = cast(ComputeShader, self._program.shader)
        self._pipeline = lowered.trace.pipelines[dispatch.pipeline]
        module = self._pipeline.module or ""
        self.notes: list[str] = []
        self.source = lowered.trace.sources.get(module, "")
        if not self.source:
            self.notes.append('there is no source; give the .cl or .comp file, or name it as "source" in the trace')
        self.listing = None if self._shader.code_object else Listing(lowered.trace.modules[module])
        if self.listing and not self.listing.lines:
            self.notes.append(
                "listing the SPIR-V needs a spirv-dis that is recent enough for it: `apt install spirv-tools`"
            )
        self.instructions = self._machine_code()
        self._touched = follow_inputs(self.instructions, _inputs(self._program, self._shader))

    def _machine_code(self) -> list[Instruction]:
        if not (code := self._lowered.code_of(self._program)):
            self.notes.append("there is no machine code, since the driver has not compiled this kernel for this GPU")
            return []
        instructions, why = disassemble(code.partition(_END_OF_CODE)[0], self._lowered.gpu, self._program.wave_size)
        self.notes += [why] if why else []
        return instructions

    def _matching(self, pattern: str) -> list[int]:
        return [i for i, instruction in enumerate(self.instructions) if re.match(pattern, instruction.text)]

    def _touching(self, table: object, offsets: range) -> tuple[list[int], list[int]]:
        def lines(part: int) -> list[int]:
            touched: Iterator[tuple[int, Touches]] = iter(sorted(self._touched.items()))
            return [
                i for i, words in touched if any(word.table == table and word.offset in offsets for word in words[part])
            ]

        return lines(0), lines(1)

    def _descriptor(self, argument: Argument) -> tuple[range, str]:
        """Its bytes in the set, and its words as the first dispatch has them."""
        lowered = self._lowered
        layout = SetLayout(
            lowered.trace.bindings(self._pipeline.layout, argument.set), lowered.driver, lowered.gpu.chip
        )
        if (start := layout.offsets.get(argument.binding)) is None:
            return range(0), ""
        block = self._dispatch.sets.get(argument.set)
        row = next((row for row in block.rows() if row.offset == start), None) if block else None
        words = " ".join(f"{word:08x}" for word in row.words if isinstance(word, int)) if row else ""
        size = min(layout.strides[argument.binding], 4 * DESCRIPTOR_DWORDS["image"])
        return range(start, start + size), f"{words}  {row.meaning}" if row else ""

    def _of_argument(self, argument: Argument, registers: Sequence[str]) -> Link:
        kernel, listing = self._shader.entry_point if self._shader.is_opencl else None, self.listing
        source = lines_with(self.source, rf"\b{re.escape(argument.name)}\b", kernel)
        if argument.carrier is Carrier.LOCAL:
            spirv = listing.of_shared_memory(argument.spec_id) if listing else []
            return Link(argument.name, source, spirv, [], [], registers, note=_SHARED)
        if argument.carrier in (Carrier.PUSH_CONSTANT, Carrier.KERNARG):
            touching = self._touching(_CONSTANTS, range(argument.offset & ~3, argument.offset + argument.size))
            return Link(
                argument.name,
                source,
                listing.of_push_constant(argument.offset) if listing else [],
                *touching,
                registers,
            )
        offsets, descriptor = self._descriptor(argument)
        loads, uses = self._touching(argument.set, offsets)
        spirv = listing.of_binding(argument.set, argument.binding) if listing else []
        return Link(
            argument.name,
            source,
            spirv,
            loads,
            uses if argument.carrier is Carrier.DESCRIPTOR else [],
            registers,
            descriptor,
        )

    def links(self) -> Iterator[Link]:
        for argument, path in zip(self._shader.arguments, self._dispatch.arguments, strict=False):
            yield self._of_argument(argument, path.registers)
        if self._program.lds_bytes:
            yield Link(
                "__local memory" if self._shader.is_opencl else "shared memory",
                lines_with(self.source, r"\b(__local|local|shared)\b"),
                self.listing.of_shared_memory() if self.listing else [],
                [],
                self._matching(r"ds_(?!swizzle|b?permute)"),
                ["COMPUTE_PGM_RSRC2"],
                note=_SHARED,
            )
        spirv, uses = self.listing.of_barriers() if self.listing else [], self._matching("s_barrier")
        if spirv or uses:
            is_dropped = not uses and any(instruction.text for instruction in self.instructions)
            source = lines_with(self.source, r"\b(work_group_)?barrier\s*\(")
            yield Link("barrier()", source, spirv, [], uses, note=_NO_PACKET + (_NO_INSTRUCTION if is_dropped else ""))


def kernel_code(lowered: Lowered, dispatch: ExplainedDispatch) -> KernelCode:
    linker = _Linker(lowered, dispatch)
    spirv = linker.listing.lines if linker.listing else []
    source = linker.source.rstrip("\n").split("\n") if linker.source else []
    return KernelCode(dispatch.pipeline, source, spirv, linker.instructions, list(linker.links()), linker.notes)
