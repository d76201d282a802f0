"""Bounds on input, each well above what a real dump needs. docs/limits.md lists them for users."""

MIB = 1 << 20

FILE_BYTES = 1024 * MIB
LINE_BYTES = 128 * MIB  # Of a capture. One line holds the calls of one command buffer.
UNPACKED_BYTES = 256 * MIB
COMPRESSION_LAYERS = 4
COMPRESSION_RATIO = 16  # Of all the calls in a .gfxr file.
NESTING = 64
IB_DEPTH = 16
REPEATED_DWORDS = 8 * MIB
REBUILT_DWORDS = 4 * MIB
COMMANDS = 2_000_000
SECONDARY_DEPTH = 8
VALUE_DWORDS = 4 * MIB
DMA_BYTES = 16 << 30  # That the command processor moves in one part of a run, at as little as 32 KiB a packet.
SHADER_STEPS = 2_000_000
ARCHIVE_MEMBERS = 10_000
PASTED_NUMBERS = 16 * MIB
COMMAND_DWORDS = 1 << 15  # Twice what vkCmdUpdateBuffer takes.
IMAGE_LAYERS = 16384  # Or slices. RADV offers half as many.
QUERIES = 1 << 18  # In one pool.
COORDINATE = 1 << 24  # Of a viewport, or the width of a line.
COMPILER_SECONDS = 60
REQUEST_BYTES = 1 << 17  # Of one request to `pm4 serve`.
CODE_OBJECT_BYTES = 256 * MIB
