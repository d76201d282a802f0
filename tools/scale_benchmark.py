"""Measure pm4 on loads of a game's size, as ratios of CPU time and of peak memory.

Usage: python -m tools.scale_benchmark GAME OLD, where GAME is the load generator of ../shared/cases-1.1/scale,
and OLD a folder with the package of release 1.1. It needs what `pm4 capture` needs, and GFXReconstruct's layer.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pm4.capture.shim import shim_for

GPU, ROUNDS = "navi21", 3


class Use(NamedTuple):
    seconds: float
    megabytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes} MB"


def measured(*command: object, variables: Mapping[str, str] = {}, rounds: int = ROUNDS) -> Use:
    """The least of a few runs, with all the processes that it starts."""
    runs = []
    for _ in range(rounds):
        timed = ["time", "-f", "%U %S %M", "-o", "use", *map(str, command)]
        subprocess.run(timed, env=os.environ | dict(variables), capture_output=True, check=True)
        user, system, peak = Path("use").read_text().split()
        runs.append(Use(float(user) + float(system), int(peak) // 1024))
    return min(runs)


def pm4(*arguments: object, release: str = "", rounds: int = ROUNDS) -> Use:
    variables = {"PYTHONPATH": release} if release else {}
    return measured(sys.executable, "-m", "pm4", *arguments, variables=variables, rounds=rounds)


def row(what: str, ours: Use, peer: str, theirs: Use, of_memory: bool = False) -> None:
    ratio = ours.megabytes / theirs.megabytes if of_memory else ours.seconds / theirs.seconds
    print(f"| {what} | {ours} | {peer} | {theirs} | {ratio:.2f}{' of memory' if of_memory else ''} |", flush=True)


def main(game: str, old: str) -> None:
    def capture(name: str, sizes: str, *options: str, release: str = "", rounds: int = 1) -> Use:
        command = ("capture", "--gpu", GPU, "-o", name, *options, "--", game, *sizes.split())
        return pm4(*command, release=release, rounds=rounds)

    print("| pm4 | takes | peer | takes | ratio |\n| --- | --- | --- | --- | --- |")
    frames = "draws=10000 frames=20"
    theirs = capture("old.pm4", frames, "--trace", "old.gfxr", release=old, rounds=ROUNDS)
    ours = capture("new.pm4", frames, "--no-facts", rounds=ROUNDS)
    row("recording 20 frames of 10,000 draws", ours, "GFXReconstruct with the tap", theirs)

    capture("old.pm4", "draws=10000", "--trace", "old.gfxr", release=old)
    capture("new.pm4", "draws=10000")
    theirs = pm4("check", "old.gfxr", "old.pm4", release=old)
    row("`check` of 10,000 draws, with facts", pm4("check", "new.pm4"), "release 1.1, without", theirs)

    capture("short.pm4", "draws=200 frames=20")
    capture("long.pm4", "draws=200 frames=200")
    for command in ("check {}", "lint {}", "diff {} {}", "explain --summary {}"):
        long, short = (pm4(*command.replace("{}", name).split(), rounds=1) for name in ("long.pm4", "short.pm4"))
        row(f"`{command.replace(' {}', '')}` of 200 frames", long, "20 frames", short, of_memory=True)

    capture("few.pm4", "bindless=10000 frames=2")
    capture("many.pm4", "bindless=200000 frames=2")
    for command in ("check", "lint"):
        row(f"`{command}` of 200,000 descriptors", pm4(command, "many.pm4"), "10,000", pm4(command, "few.pm4"))

    objects = "pipelines=1000 images=2000 draws=2000 shaders=1"
    own = measured(game, *objects.split(), variables=shim_for(GPU).environment())
    both = capture("objects.pm4", objects, rounds=ROUNDS)
    bare = capture("objects.pm4", objects, "--no-facts", rounds=ROUNDS)
    facts = Use(both.seconds - bare.seconds, both.megabytes)
    row("facts for 1,000 pipelines and 2,000 images", facts, "the program's own run", own)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.path.abspath(path) for path in sys.argv[1:]]
        os.chdir(folder)
        main(*paths)
