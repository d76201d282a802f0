"""The bytes that binary files begin with."""

GFXR = b"GFXR"
SPIRV = b"\x03\x02\x23\x07"
ELF = b"\x7fELF"
