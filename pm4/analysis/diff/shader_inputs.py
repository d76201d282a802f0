"""A dump as the reference: the code and the user data of each launch, and all that they point at."""

from collections.abc import Container, Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from pm4.analysis.compare.context import Context, Trust
from pm4.analysis.compare.descriptors import descriptors
from pm4.analysis.compare.differences import Difference, Remark, Unverified, Weight, changes_result
from pm4.analysis.compare.steps import Step
from pm4.analysis.diff.addresses import DumpPlaces
from pm4.execution.dispatch_state import address_at
from pm4.execution.pointers import Item, Pointee, PointerFollower, code_at, full_address, words_at
from pm4.execution.registers import Launch
from pm4.execution.stages import stages_of, user_data_of
from pm4.hardware.compute import RESERVED_REGISTERS
from pm4.hardware.descriptors import descriptor_format
from pm4.stream.memory import CapturedMemory, KnownShader
from pm4.stream.stream import Stream
from pm4.support import dwords
from pm4.support.digest import code_hash
from pm4.support.dwords import ADDRESS_MASK, DWORD_MASK, ceil_div

_SMALLEST_POINTER = 1 << 12  # In bare packets, a value that differs is taken for a constant below this.
_STATISTICS = ("vgprs", "sgprs", "lds_size", "scratch_size")


def _looks_like_a_pointer(value: int | None) -> bool:
    """Floats and small counts do not."""
    return value is not None and _SMALLEST_POINTER <= value < 1 << 28 and value % 4 == 0


class _Shaders(NamedTuple):
    """Those of one launch on one side."""

    known: list[KnownShader | None]
    codes: list[bytes | None]
    addresses: list[int]


class DumpReference:
    """Compares the code and the inputs of two dumps' launches."""

    def __init__(self, context: Context, streams: tuple[Stream, Stream], places: DumpPlaces) -> None:
        self._context, self._streams, self._places = context, streams, places
        self._sides = context.reference, context.subject
        self._followers = PointerFollower(streams[0]), PointerFollower(streams[1])
        self._trust = context.trust
        self._shaders: dict[Hashable, _Shaders] = {}
        self._code_remarks: dict[tuple[int, int], list[Remark]] = {}
        self._latest: dict[bool, tuple[int, int]] = {}

    def _shaders_of(self, side: int, step: Step) -> _Shaders:
        launch, memory = cast(Launch, step.work), self._sides[side].memory_of(step)
        key = (side, launch.submission, launch.is_dispatch, *map(launch.registers.get, self._deciding))
        if key not in self._shaders:
            addresses = [
                full_address(self._context.gpu, stage.address & DWORD_MASK)
                for stage in stages_of(launch)
                if stage.address
            ]
            known = [self._followers[side].known_shader(address, memory) for address in addresses]
            self._shaders[key] = _Shaders(
                known, [code_at(memory, address) if memory else None for address in addresses], addresses
            )
        return self._shaders[key]

    @cached_property
    def _deciding(self) -> list[int]:
        """The registers that say which shaders run."""
        table = self._context.table
        return [table[name].offset for name in table if "_PGM_LO" in name or name == "VGT_SHADER_STAGES_EN"]

    def trust(self, expected: Step, found: Step) -> Trust:
        """The same code has to be launched in the same way."""
        mine, theirs = self._shaders_of(0, expected), self._shaders_of(1, found)
        is_same_code = mine.codes == theirs.codes and None not in mine.codes and bool(mine.codes)
        return self._trust._replace(knows_compiler=is_same_code and self._trust.is_same_driver)

    def uploaded(self, step: Step, address: int, size: int) -> Sequence[int | None] | None:
        return (
            None
            if self._places.name_of(address)
            else words_at(self._sides[0].memory_of(step), address, size // 4) or None
        )

    def behind(self, step: Step, pointer: int, size: int) -> bytes | None:
        memory = self._sides[0].memory_of(step)
        return memory.read(pointer, size) if memory and pointer & DWORD_MASK >= _SMALLEST_POINTER else None

    def inputs(self, expected: Step, found: Step, touched: set[int]) -> list[Remark]:
        mine, theirs = self._shaders_of(0, expected), self._shaders_of(1, found)
        launches, key = (cast(Launch, expected.work), cast(Launch, found.work)), (id(mine), id(theirs))
        if key not in self._code_remarks:
            self._code_remarks[key] = list(self._code(mine, theirs))
        is_new, self._latest[launches[0].is_dispatch] = self._latest.get(launches[0].is_dispatch) != key, key
        remarks = self._code_remarks[key] + self._of_dispatches(expected, found)
        if not (is_new or touched) or changes_result(self._code_remarks[key]):
            return remarks
        if launches[0].loaded_from and launches[1].loaded_from and launches[0].arguments:
            remarks += self._context.address(
                "the address that user data is loaded from", launches[0].loaded_from, launches[1].loaded_from
            )
        if mine.codes != theirs.codes or (
            expected.state and found.state and len(expected.state.user_data) != len(found.state.user_data)
        ):
            return remarks + self._by_meaning((expected, found), (mine, theirs))
        return remarks + self._by_register((expected, found), mine, None if is_new else touched)

    @staticmethod
    def _of_dispatches(expected: Step, found: Step) -> list[Remark]:
        """A compiler may round LDS up, but it needs no less."""
        mine, theirs = expected.state, found.state
        if not (mine and theirs) or ceil_div(mine.lds_bytes or 0, 1024) == ceil_div(theirs.lds_bytes or 0, 1024):
            return []
        return [Difference("LDS", mine.lds_bytes, theirs.lds_bytes)]

    def _code(self, mine: _Shaders, theirs: _Shaders) -> Iterator[Remark]:
        if bool(mine.codes) != bool(theirs.codes):
            yield Difference.of("the shader", ("set" if side.codes else None for side in (mine, theirs)))
            return
        identities = [{shader.identity for shader in side.known if shader} for side in (mine, theirs)]
        names = [
            ", ".join(dict.fromkeys(shader.name for shader in side.known if shader)) or "unnamed code"
            for side in (mine, theirs)
        ]
        has_code = None not in (*mine.codes, *theirs.codes)
        if has_code and mine.codes == theirs.codes:
            return
        if all(identities) and identities[0] != identities[1] and not (has_code and mine.codes == theirs.codes):
            is_meta = any(shader and shader.meta for shader in (*mine.known, *theirs.known))
            yield Difference.of(
                "the pipeline",
                names,
                reason="" if names[0] != names[1] or is_meta else "they are compiled from different things",
            )
        elif not has_code:
            yield from self._without_code(mine, theirs)
        elif self._trust.is_same_driver and self._streams[0].dump.driver == self._streams[1].dump.driver:
            yield Difference.of(
                "the code",
                (
                    f"{name}, {sum(map(len, cast(list[bytes], side.codes)))} bytes, hash"
                    f" {code_hash(b''.join(cast(list[bytes], side.codes)))[:8]}"
                    for name, side in zip(names, (mine, theirs), strict=True)
                ),
            )
        elif all(identities):
            sizes = (f"{sum(map(len, cast(list[bytes], side.codes)))} bytes" for side in (mine, theirs))
            yield Difference.of(
                f"the code of {names[0]}", sizes, Weight.COMPILER, reason="it is compiled from the same pipeline"
            )
            yield from self._statistics(names[0], min(identities[0]))
        else:
            yield Unverified.CODE

    def _without_code(self, mine: _Shaders, theirs: _Shaders) -> Iterator[Remark]:
        if not all(self._is_captured):
            yield Unverified.NO_MEMORY
            for first, second in (
                zip(mine.addresses, theirs.addresses, strict=False)
                if self._trust.is_same_driver and not any((*mine.known, *theirs.known))
                else ()
            ):
                self._places.identities.setdefault(symbol := f"the shader that A has at {first:#x}", symbol)
                yield from filter(None, [self._context.book.bind("the shader's address", symbol, second)])
        elif (None in mine.codes) != (None in theirs.codes):
            yield Difference.of(
                "what the shaders' addresses lead to",
                ("no code" if None in side.codes else "code" for side in (mine, theirs)),
            )
        else:
            yield Unverified.NOT_KEPT

    @cached_property
    def _is_captured(self) -> list[bool]:
        return [
            any(isinstance(memory, CapturedMemory) for memory in stream.memories.values()) for stream in self._streams
        ]

    def _statistics(self, name: str, identity: str) -> Iterator[Remark]:
        known = [stream.dump.facts.pipelines.get(identity) if stream.dump.facts else None for stream in self._streams]
        first, second = (facts.programs[0].statistics if facts and facts.programs else None for facts in known)
        for what in _STATISTICS if first and second else ():
            if getattr(first, what) != getattr(second, what):
                yield Difference(f"{what} of {name}", getattr(first, what), getattr(second, what), Weight.COMPILER)

    def _user_data(self, step: Step) -> dict[str, int | None]:
        """That of the stages that run, as far as their shaders take it."""
        launch, table = cast(Launch, step.work), self._context.table
        if step.state:
            first = (
                RESERVED_REGISTERS
                if launch.has_reserved_registers
                and (
                    launch.registers.get(table["COMPUTE_TMPRING_SIZE"].offset)
                    or None in step.state.user_data[:RESERVED_REGISTERS]
                )
                else 0
            )
            return {f"COMPUTE_USER_DATA_{i}": value for i, value in enumerate(step.state.user_data) if i >= first}
        return dict(user_data_of(launch))

    def _pointees(self, side: int, step: Step, only: Container[str] | None = None) -> dict[str, Pointee]:
        return {pointee.register: pointee for pointee in self._followers[side].follow(cast(Launch, step.work), only)}

    def _by_register(self, steps: tuple[Step, Step], shaders: _Shaders, touched: set[int] | None) -> list[Remark]:
        """Both run the same code, so each register has the same use."""
        table, remarks = self._context.table, list[Remark]()
        mine, theirs = map(self._user_data, steps)
        names = [name for name in mine if touched is None or table[name].offset in touched]
        layouts = {name for shader in shaders.known if shader for name in shader.pointers}
        first, second = (self._pointees(side, step, names) for side, step in enumerate(steps))
        upper_halves = set()
        for name in names:
            value, other = mine[name], theirs.get(name)
            following = table.at(table[name].offset + 4).name
            wide = [(side.get(name) or 0) | (side.get(following) or 0) << 32 for side in (mine, theirs)]
            if name in first and name in second:
                remarks += self._items(first[name], second[name], value == other)
            elif name in upper_halves:
                continue
            elif all(address >> 32 for address in wide) and self._is_address(steps[0], wide[0]):
                remarks += self._context.address(
                    f"the address in {name}", wide[0] & ADDRESS_MASK, wide[1] & ADDRESS_MASK
                )
                upper_halves.add(following)
            elif name in layouts and not all(self._is_captured):
                remarks.append(Unverified.NO_MEMORY)
            elif (
                value != other
                and not any(shaders.known)
                and all(map(_looks_like_a_pointer, (value, other)))
                and not all(self._is_captured)
            ):
                remarks.append(Unverified.POINTERS_BY_LOOK)
            elif value != other and not self._are_both_mapped(steps, value, other, shaders):
                remarks.append(Difference(name, value, other))
        return remarks

    def _is_address(self, step: Step, address: int) -> bool:
        memory = self._sides[0].memory_of(step)
        is_canonical = address >> 47 in (0, 0x1FFFF)
        return is_canonical and (
            self._places.name_of(address) is not None or (memory is not None and memory.buffer_at(address) is not None)
        )

    def _are_both_mapped(
        self, steps: tuple[Step, Step], value: int | None, other: int | None, shaders: _Shaders
    ) -> bool:
        """Whether both lead to the same bytes: the driver's pointers to prologs, epilogs and its own tables."""
        if None in (value, other) or min(value or 0, other or 0) < _SMALLEST_POINTER:
            return False
        memories = [side.memory_of(step) for side, step in zip(self._sides, steps, strict=True)]
        held = [
            words_at(memory, full_address(self._context.gpu, pointer or 0), 4)
            for memory, pointer in zip(memories, (value, other), strict=True)
        ]
        return held[0] is not None and any(held[0]) and held[0] == held[1]

    def _items(self, mine: Pointee, theirs: Pointee, is_same_pointer: bool) -> Iterator[Remark]:
        for first, second in zip(mine.items, theirs.items, strict=False):
            if mine.is_by_look and not first.descriptor:  # What follows the constants may be anything.
                if first.words != second.words:
                    yield Difference(f"{first.label} behind {mine.register}", first.words, second.words, Weight.UNSURE)
            else:
                yield from self._item(f"{first.label} behind {mine.register}", first, second)

    def _item(self, what: str, mine: Item, theirs: Item) -> Iterator[Remark]:
        if mine.words is None or theirs.words is None:
            if (mine.words is None) != (theirs.words is None) and all(self._is_captured):
                yield Difference.of(
                    what, ("in memory" if item.words else "at an address that was not kept" for item in (mine, theirs))
                )
            else:
                yield Unverified.PART_OF_MEMORY if all(self._is_captured) else Unverified.NO_MEMORY
        elif mine.descriptor and theirs.descriptor:
            format = descriptor_format(self._context.gpu, mine.descriptor.kind)
            first, second = (int.from_bytes(dwords.pack(words), "little") for words in (mine.words, theirs.words))
            if format.kind == "image" and first and second and self._context.place(format.address(first)):
                known = format.all_bits & ~format.mask(name for name in format.fields if "meta_data_address" in name)
            else:
                known = format.all_bits
            yield from descriptors(self._context, what, format.kind, first, known, second)
        elif (
            i := next(
                (i for i, pair in enumerate(zip(mine.words, theirs.words, strict=False)) if pair[0] != pair[1]), None
            )
        ) is not None:
            wide = [address_at(words, i) for words in (mine.words, theirs.words)]
            if all(address >> 32 for address in wide) and self._places.name_of(wide[0]):
                yield from self._context.address(
                    f"byte {4 * i} of {what}", wide[0] & ADDRESS_MASK, wide[1] & ADDRESS_MASK
                )
            else:
                yield Difference(f"byte {4 * i} of {what}", mine.words[i], theirs.words[i])

    def _by_meaning(self, steps: tuple[Step, Step], shaders: tuple[_Shaders, _Shaders]) -> list[Remark]:
        """Two compilers place the same inputs in other registers, so bindings go by their labels, and constants by
        value.
        """
        pointees = [self._pointees(side, step) for side, step in enumerate(steps)]
        mine, theirs = (
            {item.label: item for pointee in side.values() if not pointee.is_by_look for item in pointee.items}
            for side in pointees
        )
        remarks = [
            remark for label in mine if label in theirs for remark in self._item(label, mine[label], theirs[label])
        ]
        constants = []
        for step, followed, known in zip(steps, pointees, shaders, strict=True):
            pointers = {*followed, *(name for shader in known.known if shader for name in shader.pointers)}
            given = self._constants(step, known)
            constants.append(
                [
                    value
                    for name, value in given.items()
                    if name not in pointers
                    and value is not None
                    and (any(known.known) or not _looks_like_a_pointer(value))
                ]
            )
        behind = [
            {word for item in side.values() if not item.descriptor for word in item.words or ()}
            for side in (mine, theirs)
        ]
        lone = [
            [value for value in constants[side] if value not in constants[1 - side] and value not in behind[1 - side]]
            for side in (0, 1)
        ]
        if any(lone) and (steps[0].state or all(lone)):
            weight = Weight.RESULT if all(lone) else Weight.COMPILER
            remarks.append(
                Difference.of(
                    "the constants in the user data", (", ".join(map(hex, side)) or "none" for side in lone), weight
                )
            )
        return remarks + (
            []
            if all(any(side.known) for side in shaders)
            else [Unverified.USER_DATA if all(self._is_captured) else Unverified.NO_MEMORY]
        )

    def _constants(self, step: Step, shaders: _Shaders) -> dict[str, int | None]:
        """The user data, or where the shaders are known only that which holds the program's own values."""
        given, named = self._user_data(step), [shader for shader in shaders.known if shader]
        if step.state or not named or not all(shader.values is not None for shader in named):
            return given if step.state else {}
        return {name: given.get(name) for shader in named for name in shader.values or ()}
