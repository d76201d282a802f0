"""What a log tells of the machine: the kernel's version, and each GPU's chip and firmware."""

import re
from collections import defaultdict

from pm4.dumps.evidence.log_lines import LogLine
from pm4.hardware.gpus import find_gpu, known_gpu
from pm4.stream.incidents import GpuHint, Incident

_KERNEL = re.compile(r"Linux version (\d\S{0,60})|[Tt]ainted:? [A-Z ]{0,24}(\d+\.\d+\.\d\S{0,50})")
_CHIP = re.compile(r"initializing kernel modesetting \((\w+)")
_INITIALISED = re.compile(r"Initialized (?:amdgpu|radeon) .* for ([0-9a-f:.]{12})")
_BLOCK = re.compile(r"\b(gfx|gmc|mes)_v(\d\d?_\d(?:_\d)?)")
_CARD = re.compile(r"/sys/class/drm/(card\d+)/device/devcoredump")
_SMU = re.compile(r"smu fw version = 0x\w+ \(([\d.]+)\)")
# By the version in the name of the kernel's code for a block: a GPU that it drives, and all that it may.
_DRIVEN_BY = {
    "6_0": ("gfx6", None), "7_0": ("gfx7", None), "8_0": ("gfx8", None), "9_0": ("gfx9", None),
    "9_4_3": ("gfx9.4", None), "10_0": ("gfx10.3", "gfx10 or gfx10.3"), "11_0": ("gfx11", "gfx11 or gfx11.5"),
    "12_0": ("gfx12", None), "12_1": ("gfx1250", None),
}  # fmt: skip
# Wordings that only some generations' code has.
_WORDINGS = (
    (re.compile(r"VM fault \(.*(?:read|write) from \d"), "gfx6", None),
    (re.compile("GPU fault detected: "), "gfx8", "gfx6 to gfx8"),
)


def driven_by(version: str) -> GpuHint | None:
    name, words = _DRIVEN_BY.get(version) or _DRIVEN_BY.get(version.rpartition("_")[0]) or ("", None)
    return GpuHint(find_gpu(name), words) if name else None


def _hint_in(text: str) -> tuple[int, GpuHint] | None:
    """With a rank: the higher, the more it tells."""
    if (chip := _CHIP.search(text)) and (gpu := known_gpu(chip[1])):
        return 4, GpuHint(gpu)
    for block, version in _BLOCK.findall(text):
        # The memory controller's code for gfx7 also drives two chips of gfx8.
        if (hint := driven_by(version)) and (block, version[0]) != ("gmc", "7"):
            return 3 if block == "gfx" else 2, hint
    for pattern, name, words in _WORDINGS:
        if pattern.search(text):
            return int(words is None), GpuHint(find_gpu(name), words)
    return None


class Machine:
    """Takes a log's lines in order. Older kernels name a GPU's address only once they have described the GPU."""

    def __init__(self) -> None:
        self._kernels: dict[int, str] = {}
        self._hints: defaultdict[str | None, list[tuple[int, GpuHint]]] = defaultdict(list)
        self._described: list[tuple[int, GpuHint]] = []
        self._cards: dict[str | None, str] = {}
        self._firmware: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        self._last_device: str | None = None

    def take(self, line: LogLine) -> None:
        text = line.text
        if kernel := _KERNEL.search(text):
            self._kernels[line.boot] = kernel[1] or kernel[2]
        self._last_device = line.device or self._last_device
        is_of_boot = "ip block" in text or "modesetting" in text
        if hint := _hint_in(text):
            hints = self._described if is_of_boot and not line.device else self._hints[self._last_device]
            if hint not in hints:
                hints.append(hint)
        if initialised := _INITIALISED.search(text):
            self._hints[initialised[1]] += self._described
            self._described = []
        if card := _CARD.search(text):
            self._cards[self._last_device] = card[1]
        if smu := _SMU.search(text):
            self._firmware[self._last_device]["SMU"] = smu[1]

    def describe(self, incident: Incident) -> None:
        device = incident.device
        hints = self._hints.get(device, [])
        if device is None or not any(self._hints[other] for other in self._hints if other not in (device, None)):
            # Without an address to go by, the hints count only if they agree.
            unplaced = [*self._described, *(hint for hints in self._hints.values() for hint in hints)]
            chips = {hint.gpu for rank, hint in unplaced if rank == 4}
            if len({hint.gpu.generation // 10 for rank, hint in unplaced if rank > 1}) <= 1 and len(chips) <= 1:
                hints = unplaced
        incident.gpu = max(hints, key=lambda ranked: ranked[0])[1] if hints else None
        incident.kernel = self._kernels.get(incident.events[0].boot)
        incident.card, incident.firmware = self._cards.get(device), self._firmware.get(device, {})
