"""Seed single faults in real streams, and count those that `lint` catches and those that it blames rightly.

Usage: python -m tools.seeding.in_headers SHARED_FOLDER
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import pm4
from pm4.packets.language.cells import Role
from pm4.packets.type3 import header
from pm4.support import dwords

FAULTS_OF_A_KIND = 12  # For each stream.
_HARDWARE = {"cezanne": "gfx9", "navi10": "gfx10", "phoenix": "gfx11", "navi48": "gfx12"}

OUR_DATA = Path(__file__).parents[2] / "tests" / "data"
Fault = Callable[[pm4.Packet, random.Random], tuple[int, int] | None]


def wrong_count(packet: pm4.Packet, chance: random.Random) -> tuple[int, int] | None:
    """Off by one or two, as a mistake in a driver would be."""
    change = chance.choice([step for step in (-2, -1, 1, 2) if header.COUNT.number(packet.dwords[0]) + step >= 0])
    return 0, packet.dwords[0] + (change << header.COUNT.low)


def wrong_opcode(packet: pm4.Packet, chance: random.Random) -> tuple[int, int] | None:
    return 0, packet.dwords[0] ^ 1 << header.OPCODE.low + chance.randrange(8)


def wrong_register_offset(packet: pm4.Packet, chance: random.Random) -> tuple[int, int] | None:
    if not packet.name.startswith("SET_") or not packet.registers or packet.layout.cells[1].role is not Role.INDEX:
        return None
    return 1, packet.dwords[1] ^ 1 << chance.randrange(16)


FAULTS: dict[str, Fault] = {"count": wrong_count, "opcode": wrong_opcode, "register offset": wrong_register_offset}


def streams(shared: Path | None) -> Iterator[tuple[bytes, str]]:
    for path in sorted(shared.glob("hardware/ibs/*.bin")) if shared else ():
        yield path.read_bytes(), next(gpu for name, gpu in _HARDWARE.items() if path.name.startswith(name))
    for path in sorted([*(shared.glob("apps/*.bin") if shared else ()), *OUR_DATA.glob("radv/mesa-26.1.6/*.bin")]):
        yield path.read_bytes(), path.name.split(".")[1]
    for path in sorted(OUR_DATA.glob("radv/mesa-25.0.7/*.jsonl")):
        for record in map(json.loads, path.read_text().splitlines()[::3]):
            yield dwords.pack([int(word, 16) for word in record["commands"].split()]), record["gpu"]


def _complaints(data: bytes, gpu: str, queue: str) -> set[tuple[str, int | None]]:
    stream = pm4.decode(data, gpu=gpu, queue=queue, raw=True)
    return {(finding.code, finding.offset) for finding in pm4.lint(stream) if finding.severity != "note"}


def measure(data: bytes, gpu: str, faults: int, chance: random.Random) -> Counter[tuple[str, str]]:
    """A fault is caught if it brings a new error or warning, and blamed rightly if one of those is at its packet."""
    stream = pm4.decode(data, gpu=gpu, raw=True)
    queue = stream.queue_of(stream.dump.buffers[0])
    packets, before = (
        [packet for packet in stream if packet.name not in ("NOP", "TYPE2")],
        _complaints(data, gpu, queue),
    )
    counts: Counter[tuple[str, str]] = Counter()
    for kind, fault in FAULTS.items():
        seeded = [(packet, change) for packet in packets if (change := fault(packet, chance))]
        for packet, (index, word) in chance.sample(seeded, min(faults, len(seeded))):
            at = 4 * (packet.offset + index)
            new = _complaints(data[:at] + dwords.pack([word]) + data[at + 4 :], gpu, queue) - before
            counts[kind, "seeded"] += 1
            counts[kind, "caught"] += bool(new)
            counts[kind, "blamed"] += any(offset == packet.offset for _, offset in new)
    return counts


def main() -> None:
    chance = random.Random(1)
    counts = sum(
        (measure(*source, FAULTS_OF_A_KIND, chance) for source in streams(Path(sys.argv[1]))),
        Counter[tuple[str, str]](),
    )
    print("| fault | seeded | caught | blamed on the right packet |\n| --- | --- | --- | --- |")
    for kind in FAULTS:
        seeded = counts[kind, "seeded"]
        print(
            f"| {kind} | {seeded:,} | {counts[kind, 'caught'] / seeded:.1%} | {counts[kind, 'blamed'] / seeded:.1%} |"
        )


if __name__ == "__main__":
    main()
