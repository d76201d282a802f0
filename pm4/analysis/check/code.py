"""Comparing the machine code that a launch runs with the hashes in the facts."""

from functools import cached_property

from pm4.analysis.compare.context import Context
from pm4.analysis.compare.differences import Difference, Remark, Unverified
from pm4.execution.dispatch_state import address_at
from pm4.execution.pointers import PointerFollower, code_at, full_address, words_at
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import ComputeProgram
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.lowering.pipeline.program import Program
from pm4.packets.packet import Unresolved
from pm4.packets.unresolved import Uncertain
from pm4.stream.memory import CapturedMemory, DumpMemory
from pm4.stream.stream import Stream
from pm4.support.digest import code_hash
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK
from pm4.trace.fingerprints import fingerprint

_DIVISORS_START = 8  # They follow the address of the vertex shader.
_INSTANCES = (0, 1, 1000, 0x7FFF_FFFF, 0xFFFF_FFFE)


def without_code(what: str, address: int, memory: DumpMemory) -> Remark:
    """What to say of an address at which no code was found."""
    is_captured = isinstance(memory, CapturedMemory)
    if memory.read(address, 4) is not None or (is_captured and memory.buffer_at(address) is None):
        return Difference(what, "the address of code", f"{address:#x}")
    return Unverified.NOT_KEPT if is_captured else Unverified.NO_MEMORY


def _divides_by(divisor: int, shifts: int, factor: int) -> bool:
    """A prolog divides by multiplying. The first dword has a shift before that, an increment and a shift after it."""
    before, increment, after = shifts.to_bytes(4, "little")[:3]
    numbers = (*_INSTANCES, divisor - 1, divisor)
    return all(((number >> before) + increment) * factor >> 32 + after == number // divisor for number in numbers)


class CodeCheck:
    """With `waives_code` the user has asked to do without the facts, and so without comparing code."""

    def __init__(self, lowered: Lowered, context: Context, stream: Stream, waives_code: bool) -> None:
        self._lowered, self._context, self._stream, self._waives_code = lowered, context, stream, waives_code
        self._follower = PointerFollower(stream)
        self._judged: dict[tuple[Program | ShaderPart, int, int], list[Remark]] = {}
        self._stages: dict[tuple[int, int], str] = {}  # The register that first pointed at some code.

    def in_register(
        self, program: Program, expected: int | None, found: int | None, memory: DumpMemory | None
    ) -> list[Remark]:
        """`expected` and `found` are the values of the program's PGM_LO register."""
        what = f"{program.code_register}, the code of {program.name},"
        if found is None:
            is_placed_otherwise = not (program.has_facts or isinstance(program, ComputeProgram))
            return [Unverified.USER_DATA if is_placed_otherwise else Difference(what, "an address", found)]
        address = full_address(self._context.gpu, found << 8 & DWORD_MASK)
        symbol = expected.address.symbol if type(expected) is Uncertain and expected.address else None
        if memory is None:
            if symbol and not program.meta and isinstance(program, ComputeProgram):
                return [self._context.book.bind(what, symbol, address) or Unverified.NO_MEMORY]
            return [Unverified.NO_MEMORY]
        return self._at(self._lowered.parts.get(symbol, program), what, address, memory)

    def behind_user_data(
        self, program: Program, what: str, expected: Unresolved, address: int, memory: DumpMemory | None
    ) -> list[Remark]:
        """It leads to an epilog or a traversal shader, or it tells a prolog where the vertex shader is."""
        if memory is None:
            return [Unverified.NO_MEMORY]
        divisors = self._lowered.divisors(expected.symbol)
        if not divisors:
            return self._at(self._lowered.parts.get(expected.symbol, program), what, address - expected.offset, memory)
        words = words_at(memory, address, _DIVISORS_START // 4 + 2 * len(divisors))
        if words is None:
            return [without_code(what, address, memory)]
        wrong: list[Remark] = [
            Difference(f"the divisor behind {what}", divisor, "another")
            for divisor, shifts, factor in zip(divisors, words[2::2], words[3::2], strict=True)
            if not _divides_by(divisor, shifts, factor)
        ]
        return wrong + self._at(program, what, address_at(words, 0) & ADDRESS_MASK, memory)

    def _at(self, code: Program | ShaderPart, what: str, address: int, memory: DumpMemory) -> list[Remark]:
        if (key := (code, address, id(memory))) not in self._judged:
            if isinstance(code, ShaderPart):
                self._judged[key] = self._part(code, what, address, memory)
            else:
                self._judged[key] = self._program(code, what, address, memory)
        return self._judged[key]

    @property
    def _has_facts_for_all(self) -> bool:
        """The facts cover all that was run.

        A trace with notes is incomplete, so its pipelines may only look different.
        """
        facts = self._lowered.facts
        return bool(facts.pipelines) and not self._lowered.trace.notes and not facts.unprobed

    def _part(self, part: ShaderPart, what: str, address: int, memory: DumpMemory) -> list[Remark]:
        trace, known, code = self._lowered.trace, self._lowered.facts.parts, code_at(memory, address)
        if code is None:
            return [without_code(what, address, memory)]
        wanted = known.get(part.key(fingerprint(trace, part.pipeline)), ())
        if code_hash(code) in wanted:
            return []
        if wanted or (known and self._has_facts_for_all and not trace.recorded):
            return [Difference(what, f"what the driver compiles as {part}", "other code")]
        if not self._lowered.facts.covers_parts:
            named = self._follower.known_shader(address, memory)
            return [Difference(what, str(part), f"the code of {named.name}") if named else Unverified.OLD_FACTS]
        return [Unverified.CODE_WAIVED if self._waives_code else Unverified.CODE]

    def _program(self, program: Program, what: str, address: int, memory: DumpMemory) -> list[Remark]:
        facts, named = program.facts, self._follower.known_shader(address, memory)
        code = memory.read(address, facts.code_size) if facts.code_hash else code_at(memory, address)
        if code is None:
            return [without_code(what, address, memory)]
        other = f"that of {named.name}" if named else "other code"
        if facts.code_hash:
            if code_hash(code) == facts.code_hash:
                return []
            # A command that is not lowered, such as the bind of a descriptor heap, may come with another kind of
            # pipeline.
            is_in_doubt = self._lowered.doubts_facts or (self._lowered.not_lowered and not named)
            return [Unverified.CODE if is_in_doubt else Difference(what, "what the driver compiles for it", other)]
        if self._is_another_shaders(program, address, memory):
            return [Difference(what, "the address of its own code", f"{address:#x}")]
        if self._waives_code:
            return [Unverified.CODE_WAIVED]
        if program.meta:
            return [Unverified.COMPILER if self._lowered.facts.gpu else Unverified.CODE]
        if self._has_facts_for_all:
            found = f"{other}, which the capture's facts give for another"
            return [Difference(what, "compiled from the trace's pipeline", found)]
        return [Unverified.CODE]

    def _is_another_shaders(self, program: Program, address: int, memory: DumpMemory) -> bool:
        """A register that was left at 0 may happen to point at the driver's first shader."""
        if self._stages.setdefault((address, id(memory)), program.code_register) != program.code_register:
            return True
        return not address & DWORD_MASK and bool(self._prefetched) and address not in self._prefetched

    @cached_property
    def _prefetched(self) -> set[int]:
        """The addresses that the dump loads into the cache ahead of their use, as RADV does for every shader."""
        transfers = (packet.numbers() for packet in self._stream if packet.name == "DMA_DATA")
        return {
            numbers["dst_address"] & ADDRESS_MASK
            for numbers in transfers
            if numbers.get("src_address") == numbers["dst_address"] and numbers["byte_count"]
        }
