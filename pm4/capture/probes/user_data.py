"""Finding which user-data register holds which input of a shader.

A probe launches with everything bound, and again after each change of one input. The registers that then hold a
marker value, or another value than before, are those of that input. The order of the packets plays no part.
"""

from collections.abc import Iterable, Mapping
from enum import IntEnum, auto
from functools import cache

from pm4.capture.probes.plan import Results, Step
from pm4.execution.pointers import full_address, words_at
from pm4.hardware.chips import Chip
from pm4.hardware.compute import grid_registers
from pm4.radv.user_data import UserData, UserSgpr
from pm4.support.dwords import as_float
from pm4.vk.registry import PUSH_CONSTANT_BYTES

PUSH_MARKER = 0x5A5A_5A01
FIRST_VERTEX, FIRST_INSTANCE = 0x5A01, 0x5A02
VIEW_INDEX = 5
HALF_WIDTH = 1237.0
_MOST_REGISTERS = 32
_ADDRESSES_OF_SETS = range(4096, 1 << 30, 32)  # The lower halves. A packet's header lies above.


class Change(IntEnum):
    """What a step of a pipeline's probe changes before it launches again."""

    EVERYTHING = auto()
    NOTHING = auto()
    PUSH_CONSTANTS = auto()
    DYNAMIC_OFFSETS = auto()
    SET = auto()
    GRID = auto()
    DRAW_PARAMETERS = auto()
    STREAMOUT_BUFFERS = auto()
    VERTEX_BUFFERS = auto()
    UPLOAD = auto()
    VIEWPORT = auto()
    FACES = auto()
    TOPOLOGY = auto()
    OTHER_PATCH_SIZE = auto()
    PATCH_SIZE = auto()
    VIEW_MASK = auto()


Steps = dict[tuple[Change, int], Step]  # In order. The number is that of a set, or the size of a patch.


@cache
def _numbers(prefix: str) -> dict[str, int]:
    return {f"{prefix}{number}": number for number in range(_MOST_REGISTERS)}


class UserDataReader:
    """Reads the user data of one hardware stage off the steps of a probe."""

    def __init__(self, steps: Steps, results: Results, prefix: str) -> None:
        self._steps, self._results, self._prefix = steps, results, prefix
        self._written: dict[tuple[Change, int], dict[int, int]] = {}
        self._changed: dict[tuple[Change, int], dict[int, int]] = {}
        held: dict[int, int] = {}
        numbers = _numbers(prefix)
        for key, step in steps.items():
            written = {numbers[name]: value for name, value in step.writes if name in numbers}
            self._written[key] = self._changed[key] = written
            if written:
                self._written[key] = written = dict(sorted(written.items()))
                self._changed[key] = {number: value for number, value in written.items() if held.get(number) != value}
                held |= written
        self._slots: dict[UserSgpr, int] = {}
        self._taken: set[int] = set()

    def changed(self, change: Change, number: int = 0) -> dict[int, int]:
        """The registers that have no meaning yet, and that this step gave another value."""
        return {i: value for i, value in self._changed.get((change, number), {}).items() if i not in self._taken}

    def rewritten(self, change: Change, number: int = 0) -> dict[int, int]:
        """Those too that it gave their old value again. State that the pipeline ignores is written at every step."""
        if not (written := self._written.get((change, number))):
            return {}
        always = self._written[Change.NOTHING, 0].keys() - self._changed[change, number].keys()
        return {i: value for i, value in written.items() if i not in self._taken and i not in always}

    def _take(self, slot: UserSgpr, candidates: Iterable[int], width: int = 1) -> None:
        if (first := min(candidates, default=None)) is not None:
            self._slots[slot] = first
            self._taken.update(range(first, first + width))

    def _holding(self, change: Change, marker: int) -> list[int]:
        return [i for i, value in self.changed(change).items() if value == marker]

    def _is_table(self, register: int, number: int) -> bool:
        """Whether a register leads to a table of sets, whose entry is another set's address once another is bound.

        Otherwise it leads to a set, which the probes never write, and which holds what its memory held before.
        """
        entries = set[int]()
        for key in ((Change.EVERYTHING, 0), (Change.SET, number)):
            memory = self._results.stream.memories.get(self._steps[key].packets[0].buffer)
            table = full_address(self._results.gpu, self._written[key].get(register, 0))
            entries.update(words_at(memory, table + 4 * number, 1) or ())
        return len(entries) == 2 and all(entry in _ADDRESSES_OF_SETS for entry in entries)

    def _resources(self, has_set_table: bool = False) -> UserData:
        pushed = {i: value - PUSH_MARKER for i, value in self.changed(Change.EVERYTHING).items()}
        inline = {i: dword for i, dword in pushed.items() if 0 <= dword < PUSH_CONSTANT_BYTES // 4}
        self._take(UserSgpr.INLINE_PUSH, inline, len(inline))
        self._take(UserSgpr.PUSH_POINTER, self.changed(Change.PUSH_CONSTANTS))
        self._take(UserSgpr.DYNAMIC_BUFFERS, self.changed(Change.DYNAMIC_OFFSETS))
        numbers = [number for change, number in self._steps if change is Change.SET]
        sets = {number: min(found) for number in numbers if (found := self.rewritten(Change.SET, number))}
        is_shared = len(set(sets.values())) < len(sets)
        if has_set_table or is_shared or any(self._is_table(register, number) for number, register in sets.items()):
            self._take(UserSgpr.SET_TABLE, sets.values())
            sets = {}
        self._taken.update(sets.values())
        return UserData(sets, self._slots, tuple(inline.values()))

    def of_dispatch(self, chip: Chip) -> UserData:
        self._take(UserSgpr.GRID_SIZE, self.changed(Change.GRID), grid_registers(chip))
        return self._resources()

    def _take_grid(self, named: Mapping[UserSgpr, int]) -> None:
        """`named` has the registers that the launch's packet names for the firmware."""
        for slot, number in named.items():
            self._take(slot, [number], 3 if slot is UserSgpr.GRID_SIZE else 1)
        self._take(UserSgpr.GRID_SIZE, self.changed(Change.GRID), 3)
        self._take(
            UserSgpr.DRAW_ID,
            (
                i
                for i in self._written[Change.GRID, 0]
                if i not in self._taken and self._written[Change.GRID, 0][i] == 0
            ),
        )

    def of_task(self, named: Mapping[UserSgpr, int]) -> UserData:
        self._take_grid(named)
        return self._resources()

    def of_rays(self) -> UserData:
        """Each launch has new copies of its tables and of its size, and the size lies behind the tables."""
        copies = self.changed(Change.NOTHING)
        for slot, number in zip(
            (UserSgpr.RAY_TABLES, UserSgpr.RAY_LAUNCH_SIZE), sorted(copies, key=copies.__getitem__), strict=False
        ):
            self._take(slot, [number], 2)
        self._take(UserSgpr.GRID_SIZE, self.changed(Change.GRID), 3)
        found, left = self._resources(has_set_table=True), self.changed(Change.EVERYTHING)
        size = self._slots.get(UserSgpr.RAY_LAUNCH_SIZE, 0)
        self._take(UserSgpr.RAY_TRAVERSAL, (number for number in left if number < size))
        self._take(UserSgpr.RAY_STACK_BASE, (number for number in left if number > size))
        return found

    def of_mesh(self, named: Mapping[UserSgpr, int], has_lds_layout: bool) -> UserData:
        self._take_grid(named)
        return self.of_draw(False, False, has_lds_layout)

    def of_draw(self, is_pixel_shader: bool, has_prolog: bool, has_lds_layout: bool) -> UserData:
        found = self._resources()
        self._take(UserSgpr.VIEW_INDEX, self._holding(Change.VIEW_MASK, VIEW_INDEX))  # Each later draw writes it again.
        self._take(UserSgpr.BASE_VERTEX, self._holding(Change.DRAW_PARAMETERS, FIRST_VERTEX))
        self._take(UserSgpr.BASE_INSTANCE, self._holding(Change.DRAW_PARAMETERS, FIRST_INSTANCE))
        self._take(UserSgpr.DRAW_ID, self.rewritten(Change.DRAW_PARAMETERS))
        self._take(UserSgpr.STREAMOUT_BUFFERS, self.changed(Change.STREAMOUT_BUFFERS))
        self._take(UserSgpr.STREAMOUT_STATE, self.rewritten(Change.STREAMOUT_BUFFERS))
        self._take(UserSgpr.VERTEX_BUFFERS, self.changed(Change.VERTEX_BUFFERS))
        scales = (i for i, bits in self.changed(Change.VIEWPORT).items() if bits and as_float(bits) % HALF_WIDTH == 0)
        self._take(UserSgpr.CULLING_VIEWPORT, scales, 4)
        self._take(UserSgpr.CULLING, self.rewritten(Change.FACES))
        if UserSgpr.CULLING in self._slots and UserSgpr.CULLING_VIEWPORT not in self._slots:
            # With no samples to cover, the scale is 0, and it is written at each draw.
            self._take(UserSgpr.CULLING_VIEWPORT, self._written[Change.NOTHING, 0].keys() - self._taken, 4)
        if is_pixel_shader:
            self._take(UserSgpr.PS_STATE, self.rewritten(Change.TOPOLOGY) or self.rewritten(Change.VIEW_MASK))
            self._take(UserSgpr.EPILOG, self.changed(Change.EVERYTHING))
            return found
        patches = {
            i for change, size in self._written if change is Change.PATCH_SIZE for i in self.rewritten(change, size)
        }

        def untaken() -> list[int]:
            """In their order, and without the prolog's address, which comes first."""
            return sorted(self.changed(Change.EVERYTHING).keys() - patches)[2 if has_prolog else 0 :]

        # A pipeline that discards all primitives ignores the markers, and still has these registers, as its last.
        if UserSgpr.CULLING_VIEWPORT not in self._slots and len(left := untaken()) > 4:
            self._take(UserSgpr.CULLING_VIEWPORT, left[-4:], 4)
        if UserSgpr.CULLING_VIEWPORT in self._slots and UserSgpr.CULLING not in self._slots:
            self._take(UserSgpr.CULLING, [self._slots[UserSgpr.CULLING_VIEWPORT] - 1])
        self._take(UserSgpr.NGG_STATE, self.rewritten(Change.TOPOLOGY))
        self._take(UserSgpr.QUERY_COUNTERS, self.rewritten(Change.TOPOLOGY))
        if has_lds_layout:  # It is set once.
            self._take(UserSgpr.LDS_LAYOUT, left := untaken())
            if len(left) in (2, 3):  # With tessellation and no rasteriser, no step changes these.
                self._take(UserSgpr.NGG_STATE, left[1:])
                self._take(UserSgpr.QUERY_COUNTERS, left[2:])
        if has_prolog:
            self._take(UserSgpr.PROLOG, self.changed(Change.EVERYTHING).keys() - patches, 2)
        return found
