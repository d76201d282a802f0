"""Change each field of each object and command of a trace in turn, and capture the result on real RADV.

Wherever the new stream differs from the old in more than free choices, `check` and `diff` must fail.
Usage: python -m tools.seeding.in_traces GPU ... [--sample N]
"""

import json
import operator
from collections.abc import Iterator
from random import Random
from typing import Any

import pm4
from pm4.stream.dump import Dump
from pm4.trace.record import Record, Shape, fields_of
from pm4.trace.scalars import Enumerant, Flags, decode_scalar
from tools.seeding.edits import captured
from tools.seeding.raw_comparison import free_choice
from tools.seeding.tally import CAUGHT, MISSED, Outcome, main
from tools.traces.calls import Json

_NOT_VULKAN = ("format", "version", "gpu", "notes", "labels", "recorded", "goes_on", "trimmed", "first_submit")


def _other_value(trace: pm4.Trace, shape: Shape, value: Any) -> Any:
    """The nearest value that is another one, or None if there is none."""
    if shape.section:
        return next((name for name in trace.section(shape.section) if name != value), None)
    kind: Any = shape.kind if isinstance(shape.kind, type) else type(value)
    if isinstance(value, Enumerant):
        neighbours = (value.names().name(number) for number in (value.number + 1, value.number - 1))
        return next((decode_scalar(kind, name) for name in neighbours if name.startswith("VK_")), None)
    if kind is bool or kind.__name__ == "Bool32":
        return kind(not value)
    if isinstance(value, float):
        return value / 2 if value else 0.5
    if not isinstance(value, int):
        return None
    if kind.__name__ in ("ByteSize", "U64"):
        return kind(value - 16 if 16 < value < 1 << 40 else 256)
    if issubclass(kind, Flags) or kind.__name__ in ("Stages", "Accesses", "ShaderStages"):
        return kind(value & value - 1 if value else 1)
    return kind(value - 1 if value > 1 else value + 1)


def _fields(owner: Any, key: Any, shape: Shape, path: str) -> Iterator[tuple[Any, Any, Shape, str]]:
    """Each scalar under one member of a record, a list or a mapping: its owner, its key, its shape and its path."""
    value = getattr(owner, key) if isinstance(owner, Record) else owner[key]
    if isinstance(value, Record):
        for field in fields_of(type(value)).values():
            yield from _fields(value, field.attribute, field.shape, f"{path}.{field.key}")
    elif isinstance(value, list | dict):
        for inner in list(value if isinstance(value, dict) else range(len(value)))[: None if shape.item else 4]:
            yield from _fields(value, inner, shape.item or Shape(int), f"{path}[{inner}]")
    elif value is not None:
        yield owner, key, shape, path


def variants(trace: pm4.Trace) -> Iterator[tuple[str, str]]:
    """What was changed, and the JSON of the trace with that one change."""
    for section in fields_of(pm4.Trace).values():
        if section.attribute in _NOT_VULKAN:
            continue
        for owner, key, shape, path in _fields(trace, section.attribute, section.shape, section.key):
            get, put = (getattr, setattr) if isinstance(owner, Record) else (operator.getitem, operator.setitem)
            old = get(owner, key)
            if (new := _other_value(trace, shape, old)) is not None:
                put(owner, key, new)
                text = trace.to_json()
                put(owner, key, old)
                yield f"{path}: {new} for {old}", text


def _has_other_layouts(right: Dump, other: Dump) -> bool:
    return bool(right.facts and other.facts and list(right.facts.images.values()) != list(other.facts.images.values()))


def _outcome(trace: pm4.Trace, right: Dump, change: str, variant: Json, gpu: str) -> Outcome:
    try:
        wrong = captured(variant, gpu)
        pm4.lower(variant, gpu)
    except (pm4.InputError, pm4.DriverError):
        return Outcome(change, "the trace is no longer valid")
    comparison = pm4.diff(right, wrong)
    verdicts = pm4.check(trace, wrong).verdict, comparison.verdict
    if verdicts == (pm4.Verdict.FAIL, pm4.Verdict.FAIL):
        return Outcome(change, CAUGHT)
    if verdicts[0] is pm4.Verdict.FAIL and _has_other_layouts(right, wrong) and comparison.differences:
        return Outcome(change, "check fails, and diff names another layout of an image, which alone changes no result")
    return Outcome(f"{change} (check: {verdicts[0]}, diff: {verdicts[1]})", free_choice(right, wrong) or MISSED)


def outcomes(document: Json, gpu: str, sample: int | None) -> Iterator[Outcome]:
    trace = pm4.load_trace(document)
    right = captured(json.loads(trace.to_json()), gpu)
    changes = list(variants(trace))
    for change, text in Random(0).sample(changes, min(sample, len(changes))) if sample else changes:
        yield _outcome(trace, right, change, json.loads(text), gpu)


if __name__ == "__main__":
    main(outcomes, __doc__)
