"""Write the tables of status and queue registers from Linux's headers. The argument is its drivers/gpu/drm/amd.

They have what devcoredumps, KFD and umr print and Mesa's tables lack.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TABLES = Path(__file__).parent.parent / "pm4" / "hardware" / "tables"
_VEGA, _NAVI = (0x2000, 0xA000), (0x1260, 0xA000)  # In dwords: where the segments of the graphics core start.
_HEADERS: dict[str, list[tuple[str, tuple[int, ...]]]] = {
    "gfx6": [("gca/gfx_6_0", (0,))],
    "gfx7": [("gca/gfx_7_2", (0,))],
    "gfx8": [("gca/gfx_8_0", (0,))],
    "gfx9": [("gc/gc_9_0", _VEGA), ("sdma0/sdma0_4_0", (0x1260,))],
    "gfx10": [("gc/gc_10_1_0", _NAVI)],
    "gfx10.3": [("gc/gc_10_3_0", _NAVI)],
    "gfx11": [("gc/gc_11_0_0", _NAVI)],
    "gfx11.5": [("gc/gc_11_5_0", _NAVI)],
    "gfx12": [("gc/gc_12_0_0", _NAVI)],
}
_QUEUES = r"CP_(GFX_)?(HQD|MQD)_\w+|CP_RB0?_[RW]PTR|CP_IB[12]_\w+|CP_\w+_HEADER_DUMP|COMPUTE_DIM_[XYZ]"
_STATUS = r"(GRBM|SRBM)_STATUS\w*|CP_(CP[CF]_)?(STAT|STATUS|BUSY_STAT\d?|STALLED_STAT\d)"
_STATUS += r"|(GC)?VM_L2_PROTECTION_FAULT_STATUS\w*"


def _dumped(driver: Path) -> set[str]:
    """The registers that some generation's devcoredump lists."""
    sources = (path.read_text() for pattern in ("gfx_v*.c", "sdma_v*.c") for path in driver.glob(f"amdgpu/{pattern}"))
    return {name for text in sources for name in re.findall(r"REG_ENTRY_STR\(\w+, 0, (?:reg|mm)(\w+)", text)}


def _entries(driver: Path, stem: str, bases: tuple[int, ...], wanted: set[str]) -> Iterator[tuple[int, str]]:
    start = driver / "include" / "asic_reg" / stem
    offsets = Path(f"{start}_{'d' if 'gca' in stem else 'offset'}.h").read_text()
    segments = dict(re.findall(r"(?:reg|mm)(\w+)_BASE_IDX\s+(\d)", offsets))
    fields: dict[str, list[tuple[int, str]]] = {}
    for name, field, mask in re.findall(
        r"#define (\w+?)__(\w+)_MASK\s+0x([0-9a-fA-F]+)", Path(f"{start}_sh_mask.h").read_text()
    ):
        fields.setdefault(name, []).append((int(mask, 16), field.lower()))
    for name, offset in re.findall(r"#define (?:reg|mm)(\w+)\s+0x(\w+)", offsets):
        if name in wanted or re.fullmatch(f"{_QUEUES}|{_STATUS}", name):
            byte = 4 * (bases[int(segments.get(name, 0))] + int(offset, 16))
            rows = (
                f" {(mask & -mask).bit_length() - 1} {mask.bit_length() - 1} {field}"
                for mask, field in sorted(set(fields.get(name, [])))
            )
            yield byte, "\n".join([f"{byte:#07x} {name}", *rows])


def main() -> None:
    driver = Path(sys.argv[1])
    wanted = _dumped(driver)
    for table, headers in _HEADERS.items():
        known = (TABLES / f"{table}.txt").read_text()
        entries = sorted(entry for header in headers for entry in _entries(driver, *header, wanted))
        texts = [text for _, text in entries if f" {text.split()[1]}\n" not in known]
        title = "# Facts from the register headers of Linux's amdgpu (MIT). tools/kernel_registers.py writes this file."
        (TABLES / f"{table}.kernel.txt").write_text("\n".join([title, *texts]) + "\n")


if __name__ == "__main__":
    main()
