"""User data: the registers whose values a wave finds in its first SGPRs. RADV's names for them start with AC_UD."""

from enum import StrEnum
from functools import cached_property

import msgspec


class UserSgpr(StrEnum):
    """An input of a shader that lies in user data. The values are stored in captures."""

    SET_TABLE = "sets"  # With too many sets, one pointer leads to a table of them all.
    PUSH_POINTER = "push"
    INLINE_PUSH = "inline"
    DYNAMIC_BUFFERS = "dynamic"
    GRID_SIZE = "grid"
    PROLOG = "prolog"
    VERTEX_BUFFERS = "vertex_buffers"
    BASE_VERTEX = "base_vertex"
    DRAW_ID = "draw_id"
    BASE_INSTANCE = "base_instance"
    VIEW_INDEX = "view_index"
    STREAMOUT_BUFFERS = "streamout"
    STREAMOUT_STATE = "streamout_offsets"
    NGG_STATE = "ngg_state"
    LDS_LAYOUT = "lds_layout"
    QUERY_COUNTERS = "counters"
    CULLING = "culling"
    CULLING_VIEWPORT = "culling_viewport"
    PS_STATE = "pixel_state"
    EPILOG = "epilog"
    TASK_RING_ENTRY = "ring_entry"  # The firmware fills it, to tie a mesh shader's groups to their task shader's.
    RAY_TABLES = "ray_tables"
    RAY_TRAVERSAL = "ray_traversal"
    RAY_LAUNCH_SIZE = "ray_launch_size"
    RAY_STACK_BASE = "ray_stack_base"


class UserData(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """Which user-data register holds what, by the register's number."""

    sets: dict[int, int] = {}  # By the number of the descriptor set.
    slots: dict[UserSgpr, int] = {}  # The first register of each other input.
    inline: tuple[int, ...] = ()  # The dwords of the push constants that are in registers themselves.
    count: int = 0  # Of all registers, where that is known.

    @cached_property
    def set_table(self) -> int | None:
        return self.slots.get(UserSgpr.SET_TABLE)

    @cached_property
    def push_pointer(self) -> int | None:
        return self.slots.get(UserSgpr.PUSH_POINTER)

    @cached_property
    def dynamic_pointer(self) -> int | None:
        """Dynamic buffers follow the push constants, unless they have a pointer of their own."""
        return self.slots.get(UserSgpr.DYNAMIC_BUFFERS, self.push_pointer)

    @cached_property
    def first_inline(self) -> int:
        return self.slots.get(UserSgpr.INLINE_PUSH, 0)

    @cached_property
    def grid(self) -> int | None:
        return self.slots.get(UserSgpr.GRID_SIZE)
