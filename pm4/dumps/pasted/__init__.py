"""Dwords as people paste them: bare, as an array, or in the rows of od, xxd, hexdump or gdb."""
