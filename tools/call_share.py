"""The share of a recorded program's calls that lower to the very packets that RADV wrote for them.

Usage: python -m tools.call_share NAME.GPU.gfxr...

Beside each recording lies NAME.GPU.calls.xz: a line for each call, with its command buffer, its name and its dwords.
With facts only addresses may differ. Without them, so may the fields that lowering marks as estimates.
"""

import io
import lzma
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import pm4
from pm4.analysis.check.packet_match import differing_bits
from pm4.importers.calls.call import Call
from pm4.importers.gfxr import binary
from pm4.lowering.lower import facts_of
from pm4.packets.packet import Packet
from pm4.packets.unresolved import slots
from pm4.support import dwords
from pm4.support.findings import CommandRef
from pm4.vk.registry import core_name

_Logged = list[tuple[str, bytes]]


class Compared(NamedTuple):
    command: CommandRef
    ours: list[Packet]
    theirs: list[Packet]
    is_equal: bool


def _logged(path: Path) -> list[_Logged]:
    """The calls of each recording of a command buffer, in the order in which they began."""
    found: list[_Logged] = []
    open_ones: dict[str, _Logged] = {}
    for line in lzma.decompress(path.read_bytes()).decode().splitlines():
        pointer, call, *words = line.split()
        if call == "vkBeginCommandBuffer":
            open_ones[pointer] = []
            found.append(open_ones[pointer])
        open_ones[pointer].append((call, dwords.pack([int(word, 16) for word in words])))
    return found


def _submitted(path: Path) -> Iterator[int]:
    """Which recording each submitted command buffer holds."""
    latest: dict[int, int] = {}
    count = 0
    reader = binary.BinaryReader(".", [], lambda name: name.startswith(("vkBeginC", "vkQueueSubmit")))
    for call in reader.calls(io.BytesIO(path.read_bytes())):
        if not isinstance(call, Call):
            continue
        if call.name == "vkBeginCommandBuffer":
            latest[call.args["commandBuffer"]], count = count, count + 1
        for submit in (call.args or {}).get("pSubmits") or ():
            infos = submit.get("pCommandBufferInfos") or ()
            yield from map(
                latest.__getitem__, submit.get("pCommandBuffers") or [info["commandBuffer"] for info in infos]
            )


def is_same(ours: Packet, theirs: Packet, has_facts: bool) -> bool:
    estimated = (slot for slot in slots(ours) if has_facts and not slot.unresolved.symbol)
    return not differing_bits(ours, theirs) and all(field.read(ours) == field.read(theirs) for field in estimated)


def compare(recording: Path, facts: Path | None) -> Iterator[Compared]:
    """Each call for which either side has packets."""
    lowered = pm4.lower(recording, recording.suffixes[0][1:], facts=facts and facts_of(facts).without_addresses())
    logged = _logged(recording.with_suffix(".calls.xz"))
    primaries = (ib for ib in lowered.ibs if ib.role == "commands")
    for number, ib in dict(zip(_submitted(recording), primaries, strict=True)).items():
        ours = defaultdict(list)
        for packet in ib.packets:
            assert packet.origin
            ours[packet.origin.command].append(packet)
        name = ib.command_buffer or ""
        refs = [
            CommandRef(name, None, "vkBeginCommandBuffer"),
            *(ref for ref, _ in lowered.trace.commands(name)),
            CommandRef(name, None, "vkEndCommandBuffer"),
        ]
        for ref, (_, data) in zip(refs, logged[number], strict=True):
            theirs = list(pm4.decode(data, gpu=lowered.gpu, queue=ib.queue)) if data else []
            mine = ours[ref]
            if ref.cmd == "vkEndCommandBuffer":  # Its padding only tells the length of all the others.
                mine, theirs = (
                    [packet for packet in side if packet.name not in ("NOP", "TYPE2")] for side in (mine, theirs)
                )
            if mine or theirs:
                is_equal = len(mine) == len(theirs) and all(
                    is_same(*pair, bool(facts)) for pair in zip(mine, theirs, strict=False)
                )
                yield Compared(ref, mine, theirs, is_equal)


def main(recordings: list[Path]) -> None:
    counts: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)
    shares: dict[bool, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for recording in recordings:
            pm4.capture_trace(recording, facts := Path(folder, "facts.pm4"), recording.suffixes[0][1:])
            for has_facts in (True, False):
                calls = list(compare(recording, facts if has_facts else None))
                shares[has_facts].append(mean(call.is_equal for call in calls))
                for call in calls:
                    counts[core_name(call.command.cmd)][has_facts, call.is_equal] += 1
            print(f"{recording.stem}: {shares[True][-1]:.1%}, {shares[False][-1]:.1%}", file=sys.stderr)
    print("| call | calls | with facts | without |\n| --- | --: | --: | --: |")
    for name, count in sorted(counts.items(), key=lambda pair: -pair[1].total()):
        totals = [count[key, True] + count[key, False] for key in (True, False)]
        cells = [
            f"{count[key, True] / total:.1%}" if total else "" for key, total in zip((True, False), totals, strict=True)
        ]
        print(f"| {name} | {totals[0]} | {' | '.join(cells)} |")
    print(f"| mean over {len(recordings)} recordings | | {mean(shares[True]):.1%} | {mean(shares[False]):.1%} |")


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
