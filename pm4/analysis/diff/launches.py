"""How two dispatches or two draws differ: in their grids, code, bindings, constants and registers."""

from collections.abc import Iterator, Sequence

from pm4.analysis.diff.addresses import AddressPairs
from pm4.analysis.diff.comparison import Remark
from pm4.execution.dispatch_state import address_at, dispatch_state
from pm4.execution.draw_meaning import DrawRegisters, draw_meaning, format_value
from pm4.execution.pointers import Pointee, PointerFollower, code_at, full_address
from pm4.execution.registers import Launch
from pm4.hardware.compute import COMPUTE_REGISTERS, RESERVED_REGISTERS
from pm4.hardware.registers import Register, registers_of
from pm4.radv.facts import Facts
from pm4.stream.memory import GRID_SIZE, CapturedMemory, DumpMemory, KnownShader
from pm4.stream.stream import Stream
from pm4.support.dwords import DWORD_MASK
from pm4.support.text import by

_POINTERS = range(1 << 16, 1 << 28)  # Where RADV's heap of descriptors and uploads lies, in its 32-bit window.
_COMPILERS_FIELDS = ("vgprs", "sgprs")
_PLACED_OR_COMPILED = ("PGM_LO", "PGM_HI", "PGM_RSRC3", "PGM_RSRC4", "PGM_CHKSUM", "_BASE", "TMPRING")
_SUMMED_UP = ("COMPUTE_USER_DATA", "COMPUTE_NUM_THREAD", "COMPUTE_START")
_GRID = {
    "groups": "the grid",
    "base": "base",
    "workgroup_size": "workgroup size",
    "last_group": "last group",
    "wave_size": "wave size",
}
_COMPILED = Remark("addresses and the compiler's registers differ", "note")
_CODE = Remark("the shaders' code, which one side does not hold or another compiler made", "unverified")
_BEHIND = Remark("descriptors and constants behind pointers, which one side does not hold", "unverified")
_TUNED = Remark(
    "registers of draws differ that only tune them, lay out their targets or follow from their shaders", "note"
)
_DRAWS_USER_DATA = Remark("user data of draws, which two compilers place differently", "unverified")
_GUESSED = Remark("user data that differs and looks like pointers", "unverified")


def _looks_like_pointers(a: int | None, b: int | None) -> bool:
    return a is not None and b is not None and (a | b) % 4 == 0 and max(a, b) in _POINTERS


def _hex(value: int | None) -> str:
    return "unknown" if value is None else hex(value)


def register_remarks(register: Register, a: int | None, b: int | None) -> Iterator[Remark]:
    if a is None or b is None or not register.fields or register.unnamed_bits(a ^ b):
        yield Remark(f"{register.name} is {_hex(a)} in A and {_hex(b)} in B")
    else:
        parts = (
            f"{each.name} is {each.read(a)} in A and {each.read(b)} in B"
            for each in register.fields
            if (a ^ b) & each.mask
        )
        yield Remark(f"{register.name}.{'; '.join(parts)}")


class LaunchComparison:
    def __init__(self, a: Stream, b: Stream, addresses: AddressPairs) -> None:
        self._streams, self._addresses = (a, b), addresses
        self._followers = PointerFollower(a), PointerFollower(b)
        self._table = registers_of(a.gpu)
        self._is_one_compiler = a.dump.driver == b.dump.driver and (a.dump.format == "lowered") == (
            b.dump.format == "lowered"
        )
        # Two replays that made the same objects in the same order have put them at the same addresses.
        replays = [each.dump.facts or Facts() for each in (a, b)]
        self._is_one_placement = (
            self._is_one_compiler
            and bool(replays[0].images)
            and len({repr((each.buffer_addresses, each.images, each.image_addresses)) for each in replays}) == 1
        )
        self._codes: dict[object, list[Remark]] = {}

    def compare(self, a: Launch, b: Launch) -> Iterator[Remark]:
        yield from self._dispatch(a, b) if a.is_dispatch else self._draw(a, b)
        # What a register means for a draw depends on the others, so where those are missing every difference counts.
        is_literal = a.is_dispatch or self._table["VGT_PRIMITIVE_TYPE"].offset not in a.registers.keys() & b.registers
        followed = {
            each.register
            for launch, follower in zip((a, b), self._followers, strict=True)
            for each in ([] if a.is_dispatch else follower.follow(launch))
        }
        for offset in sorted({offset for offset, _ in self._values(a).items() ^ self._values(b).items()}):
            one, other, register = a.registers.get(offset), b.registers.get(offset), self._table.at(offset)
            if register.name.startswith(_SUMMED_UP) or register.name in followed:
                continue
            if not (one and other):
                yield Remark(f"registers that only {'A' if one else 'B'} sets", "unverified")
            elif a.is_dispatch or "USER_DATA" not in register.name or self._is_one_compiler:
                for remark in self._register(register, one[0], other[0]):
                    is_meaningful = is_literal or remark.weight != "differs" or "USER_DATA" in register.name
                    yield remark if is_meaningful else _TUNED
            else:
                yield _DRAWS_USER_DATA

    def _draw(self, a: Launch, b: Launch) -> Iterator[Remark]:
        ours, others, addresses = a.packet.fields, b.packet.fields, [each.packet.addresses() for each in (a, b)]
        if a.packet.name != b.packet.name:
            yield Remark(f"A draws by {a.packet.name}, and B by {b.packet.name}")
        for name in sorted(ours.keys() & others.keys()):
            if name in addresses[0]:
                yield from self._addresses.compare(name, a.packet.number(name), b.packet.number(name))
            elif ours[name] != others[name]:
                yield Remark(
                    f"{name} is {ours[name]} in A and {others[name]} in B",
                    "note" if name.endswith("_loc") else "differs",
                )
        if "INDIRECT" in a.packet.name and a.indirect_base and b.indirect_base:
            yield from self._addresses.compare("the arguments", a.indirect_base, b.indirect_base)
        reads = DrawRegisters(a), DrawRegisters(b)
        mine, theirs = (draw_meaning(each, min(one.viewports_set for one in reads)) for each in reads)
        for what in (
            what for what in mine if what in theirs and format_value(mine[what]) != format_value(theirs[what])
        ):
            yield Remark(f"{what} is {format_value(mine[what])} in A and {format_value(theirs[what])} in B")
        for slot in reads[0].colour_targets().keys() & reads[1].colour_targets().keys():
            bases = [each.value(f"CB_COLOR{slot}_BASE") for each in reads]
            if self._is_one_placement and bases[0] != bases[1]:
                yield Remark(f"colour target {slot} is at {bases[0] << 8:#x} in A and {bases[1] << 8:#x} in B")
            elif not self._addresses.pair(("target", bases[0]), ("target", bases[1])):
                yield Remark(f"colour target {slot} is not the image that it is paired with elsewhere")
        yield Remark("which images the targets are", "unverified")
        places = [follower.shader_addresses(each) for follower, each in zip(self._followers, (a, b), strict=True)]
        for pair in zip(*places, strict=False) if self._is_one_compiler else ():
            yield from self._same_code(pair, a, b)
        followed = [
            {each.register: each for each in follower.follow(launch)}
            for follower, launch in zip(self._followers, (a, b), strict=True)
        ]
        for name in sorted(followed[0].keys() & followed[1].keys()) if self._is_one_compiler else ():
            yield from self._pointees(followed[0][name], followed[1][name])
        yield from (_BEHIND,) if self._is_one_compiler else (_CODE, _BEHIND)

    def _same_code(self, places: Sequence[int], a: Launch, b: Launch) -> list[Remark]:
        known = [stream.dump.shaders.get(place) for stream, place in zip(self._streams, places, strict=True)]
        memories = [stream.memories.get(each.packet.buffer) for stream, each in zip(self._streams, (a, b), strict=True)]
        if (key := (*places, *memories)) not in self._codes:
            self._codes[key] = list(self._code(list(places), known, memories))
        return self._codes[key]

    @staticmethod
    def _values(launch: Launch) -> dict[int, int | None]:
        is_dispatch = launch.is_dispatch
        return {
            offset: each[0] for offset, each in launch.registers.items() if (offset in COMPUTE_REGISTERS) == is_dispatch
        }

    @staticmethod
    def _register(register: Register, a: int | None, b: int | None) -> Iterator[Remark]:
        if any(part in register.name for part in _PLACED_OR_COMPILED):
            yield _COMPILED
        elif "USER_DATA" in register.name and _looks_like_pointers(a, b):
            yield _GUESSED
        elif a is None or b is None:
            yield from register_remarks(register, a, b)
        else:
            compiled = sum(each.mask for each in register.fields if each.name in (*_COMPILERS_FIELDS, "user_sgpr"))
            yield from [_COMPILED] if (a ^ b) & compiled else []
            yield from register_remarks(register, a & ~compiled, b & ~compiled) if (a ^ b) & ~compiled else ()

    def _dispatch(self, a: Launch, b: Launch) -> Iterator[Remark]:
        mine, theirs = dispatch_state(a), dispatch_state(b)
        for name, words in _GRID.items():
            values = getattr(mine, name), getattr(theirs, name)
            if values[0] != values[1]:
                first, second = (by(value) if isinstance(value, tuple) else value or "not given" for value in values)
                yield Remark(f"{words} is {first} in A and {second} in B")
        if a.is_in_doubt or b.is_in_doubt:
            yield Remark("dwords of dispatches that a file leaves out", "unverified")
        elif mine.is_enabled != theirs.is_enabled:
            yield Remark(f"compute_shader_en is 0 in {'B' if mine.is_enabled else 'A'}, so it launches nothing there")
        if a.arguments is not None and b.arguments is not None:
            yield from self._addresses.compare("the grid's size", a.arguments, b.arguments)
        places = [
            full_address(stream.gpu, (state.shader_address or 0) & DWORD_MASK)
            for stream, state in zip(self._streams, (mine, theirs), strict=True)
        ]
        known = [stream.dump.shaders.get(place) for stream, place in zip(self._streams, places, strict=True)]
        yield from self._same_code(places, a, b)
        yield from self._user_data((a, b), mine.user_data, theirs.user_data, known)

    def _code(
        self, places: list[int], known: list[KnownShader | None], memories: list[DumpMemory | None]
    ) -> Iterator[Remark]:
        a, b = known
        codes = [memory and code_at(memory, place) for memory, place in zip(memories, places, strict=True)]
        is_one_compiler = self._streams[0].dump.driver == self._streams[1].dump.driver
        are_captured = all(isinstance(each, CapturedMemory) for each in memories)
        if are_captured and any(codes) and (is_one_compiler or codes[0] == codes[1]):
            yield from [] if codes[0] == codes[1] else [Remark("the shaders' code differs")]
        elif a and b:
            yield from [] if a.identity == b.identity else [Remark(f"A runs {a.name}, and B another shader, {b.name}")]
        elif self._addresses.pair(("code", a.identity if a else places[0]), ("code", b.identity if b else places[1])):
            yield _CODE
        else:
            yield Remark(
                f"A runs the shader at {places[0]:#x} and B the one at {places[1]:#x}, which elsewhere are not a pair"
            )

    def _has_scratch(self, launch: Launch) -> bool:
        rsrc2, ring = (self._table[f"COMPUTE_{name}"] for name in ("PGM_RSRC2", "TMPRING_SIZE"))
        value, size = (launch.registers.get(each.offset, (0,))[0] or 0 for each in (rsrc2, ring))
        return bool(size or rsrc2.field("scratch_en").number(value))

    def _user_data(
        self,
        launches: tuple[Launch, Launch],
        a: Sequence[int | None],
        b: Sequence[int | None],
        known: list[KnownShader | None],
    ) -> Iterator[Remark]:
        if len(a) != len(b):
            shorter, longer = sorted((a, b), key=len)
            rest = iter(longer)
            is_kept = not all(known) and all(
                value in rest for value in shorter if value is not None and not _looks_like_pointers(value, value)
            )
            message = f"the user data takes {len(a)} registers in A and {len(b)} in B"
            yield Remark(f"{message}, with the same values", "note") if is_kept else Remark(message)
            yield _BEHIND
            return
        layout = next(filter(None, known), None)
        followed = [
            {each.register: each for each in follower.follow(launch)}
            for follower, launch in zip(self._followers, launches, strict=True)
        ]
        number = RESERVED_REGISTERS if all(map(self._has_scratch, launches)) else 0
        while number < len(a):
            name, mine, theirs = f"COMPUTE_USER_DATA_{number}", a[number], b[number]
            slots = layout.pointers.get(name) if layout else None
            wide = [address_at(each, number) for each in (a, b)]
            if slots and slots[0].label == GRID_SIZE:  # The grids have been compared.
                number += 1
            elif name in followed[0] and name in followed[1] and (slots is not None or not layout):
                yield from self._pointees(followed[0][name], followed[1][name])
            elif slots is not None or (not layout and _looks_like_pointers(mine, theirs)):
                yield _BEHIND if slots is not None or mine == theirs else _GUESSED
            elif wide[0] >> 32 and wide[1] >> 32 and any(map(self._addresses.is_named, (0, 1), wide)):
                yield from self._addresses.compare(f"the address in {name}", *wide)
                number += 1
            elif mine != theirs and (number >= RESERVED_REGISTERS or None not in (mine, theirs)):
                yield Remark(f"{name} is {_hex(mine)} in A and {_hex(theirs)} in B")
            number += 1

    def _pointees(self, a: Pointee, b: Pointee) -> Iterator[Remark]:
        if a.is_by_look or b.is_by_look:
            yield Remark("how much lies behind pointers whose layout a capture does not give", "unverified")
        elif len(a.items) != len(b.items):
            yield Remark(f"{a.register} points at {len(a.items)} things in A and {len(b.items)} in B")
        for mine, theirs in zip(a.items, b.items, strict=False):
            what = f"{mine.label} behind {a.register}"
            if mine.words is None or theirs.words is None:
                yield _BEHIND
            elif mine.descriptor and theirs.descriptor:
                here, there = mine.descriptor.address, theirs.descriptor.address
                if here and there:
                    yield from self._addresses.compare(what, here, there)
                elif here or there:
                    yield Remark(f"{what} is null in {'B' if here else 'A'}")
                ours, others = mine.descriptor.fields, theirs.descriptor.fields
                for name in (name for name in ours if ours[name] != others.get(name)):
                    yield Remark(f"{what} has {name}={ours[name]} in A and {others.get(name)} in B")
            elif a.is_by_look or b.is_by_look:  # What follows the constants may be anything.
                yield from [_GUESSED] if mine.words != theirs.words else []
            else:
                yield from words_remarks(what, mine.words, theirs.words)


def words_remarks(what: str, a: Sequence[int], b: Sequence[int]) -> Iterator[Remark]:
    if (i := next((i for i, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), None)) is not None:
        yield Remark(f"byte {4 * i} of {what} is {a[i]:#x} in A and {b[i]:#x} in B")
