"""Limits and conventions of compute shaders that both lowering and the analyses need."""

from pm4.hardware.chips import Chip

Triple = tuple[int, int, int]  # A size or a place, in X, Y and Z.

USER_DATA_REGISTERS = 16  # Of a compute shader.
RESERVED_REGISTERS = 2  # The first two describe scratch memory, and the queue's preamble sets them.
LARGEST_GROUP = 1024
SAFE_GROUP = 256  # The largest on a chip that `hangs_on_large_groups`.
# With the address of its code, these describe a shader to the hardware.
PROGRAM_REGISTERS = (*(f"COMPUTE_PGM_RSRC{i}" for i in (1, 2, 3)), *(f"COMPUTE_NUM_THREAD_{axis}" for axis in "XYZ"))
COMPUTE_REGISTERS = range(0xB800, 0xBA00)  # Their byte offsets.


def grid_registers(chip: Chip) -> int:
    """The user-data registers that the size of the grid takes: the size itself, or a pointer to it."""
    return 3 if chip.loads_grid_size_into_registers else 2
