"""Running a seeder from the command line, and its table of outcomes."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tools.seeding.subjects import subjects
from tools.traces.calls import Json

CAUGHT, MISSED = "caught", "MISSED"


class Outcome(NamedTuple):
    """`result` is CAUGHT, MISSED, or the reason why the change is no fault."""

    change: str
    result: str


Seeder = Callable[[Json, str, int | None], Iterable[Outcome]]  # Takes a trace, a GPU and the size of a sample.


def main(seeder: Seeder, description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("gpus", nargs="+")
    parser.add_argument("--sample", type=int, help="how many changes to try in each trace; all by default")
    parser.add_argument("--trace", action="append", help="only this one of the traces")
    options = parser.parse_args()
    counts = Counter[str]()
    for gpu in options.gpus:
        for name, trace in subjects(gpu).items():
            if options.trace and name not in options.trace:
                continue
            for change, result in seeder(trace, gpu, options.sample):
                counts[result] += 1
                if result == MISSED:
                    print(f"{gpu}, {name}: missed {change}", flush=True)
    for result, count in counts.most_common():
        print(f"{count:7,} {result}")
    raise SystemExit(MISSED in counts)
