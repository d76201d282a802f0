"""The traces into which faults are seeded."""

import json
from pathlib import Path
from random import Random

import pm4
from tools.traces.calls import Json
from tools.traces.compute import right_trace
from tools.traces.graphics import right_draws
from tools.traces.random_features import MAKERS, can_run
from tools.traces.random_graphics import graphics_trace

RANDOM_TRACES = 6


def subjects(gpu: str) -> dict[str, Json]:
    triangle = pm4.load_trace(Path(pm4.__file__).parent / "examples/triangle.json")
    traces = {"compute": right_trace("compute"), "triangle": json.loads(triangle.to_json()), "passes": right_draws()}
    traces |= {name: make(Random(1)) for name, make in MAKERS.items() if can_run(name, gpu)}
    return traces | {f"random {seed}": graphics_trace(Random(seed), gpu) for seed in range(RANDOM_TRACES)}
