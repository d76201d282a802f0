"""Capture random traces on the installed RADV, over all GPUs of its drm-shim, and check each with `--exact`.

Usage: python -m tools.oracle KIND FIRST_SEED COUNT [--keep FOLDER]
"""

import argparse
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from enum import StrEnum
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import hypothesis

import pm4
from pm4.hardware.generations import GFX10
from pm4.hardware.gpus import find_gpu
from tools.captures import installed_series, shim_gpus
from tools.traces import random_compute
from tools.traces.calls import Json
from tools.traces.random_features import MAKERS, can_run
from tools.traces.random_graphics import graphics_trace

KINDS = ("compute", "graphics", *MAKERS)


class Result(StrEnum):
    EXACT = "pass with --exact"
    IN_EFFECT = "pass only by effect"
    NOT_PASSED = "do not pass"
    NEEDS_FACTS = "pass with --exact, and fail without their facts"


class Outcome(NamedTuple):
    seed: int
    gpu: str
    result: Result
    message: str = ""


def _compute_trace(seed: int, gpu: str) -> Json:
    drawn: list[Json] = []
    strategy = random_compute.traces(find_gpu(gpu).generation >= GFX10, is_simplified=bool(seed % 2))
    settings = hypothesis.settings(
        max_examples=2,  # The first is always the simplest.
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )

    def keep(trace: Json) -> None:
        drawn.append(trace)

    hypothesis.seed(seed)(settings(hypothesis.given(strategy)(keep)))()
    return drawn[-1]


def random_trace(kind: str, seed: int, gpu: str) -> Json:
    if kind == "compute":
        return _compute_trace(seed, gpu)
    trace: Json = graphics_trace(Random(seed), gpu) if kind == "graphics" else MAKERS[kind](Random(seed))
    return trace


def outcome(kind: str, gpus: list[str], keep: Path | None, seed: int) -> Outcome:
    gpu = gpus[seed % len(gpus)]
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, f"{kind}{seed}.{gpu}.pm4")
        pm4.capture_trace(random_trace(kind, seed, gpu), capture, gpu)
        exact = pm4.check(capture, exact=True)
        by_effect = pm4.check(capture, facts=False) if exact.passed else pm4.check(capture)
        if exact.passed and by_effect.verdict is not pm4.Verdict.FAIL:
            return Outcome(seed, gpu, Result.EXACT)
        if keep:
            shutil.copy(capture, keep)
    if exact.passed:
        report, result = by_effect, Result.NEEDS_FACTS
    else:
        report, result = (exact, Result.IN_EFFECT) if by_effect.passed else (by_effect, Result.NOT_PASSED)
    errors = (f"{finding.command}: {finding.message}" for finding in report.findings if finding.severity == "error")
    return Outcome(seed, gpu, result, next(errors, "; ".join(report.unverified)))


def gpus_for(kind: str) -> list[str]:
    return [gpu for gpu in shim_gpus(installed_series()) if kind not in MAKERS or can_run(kind, gpu)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--keep", type=Path, help="a folder for the captures that do not pass")
    options, counts = parser.parse_args(), Counter[Result]()
    seeds = range(options.first_seed, options.first_seed + options.count)
    with ProcessPoolExecutor() as pool:
        for found in pool.map(partial(outcome, options.kind, gpus_for(options.kind), options.keep), seeds):
            counts[found.result] += 1
            if found.result is not Result.EXACT:
                print(f"seed {found.seed} on {found.gpu}, {found.result.name}: {found.message}", flush=True)
    for result in Result:
        print(f"{counts[result]:7,} {result}")
    raise SystemExit(counts[Result.EXACT] != options.count)


if __name__ == "__main__":
    main()
