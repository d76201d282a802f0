"""The tables of frames, passes and calls that `explain` starts with."""

from collections.abc import Iterator

from pm4.analysis.common.costs import COUNTS, Cost
from pm4.analysis.explain.frames import FrameCost, Frames
from pm4.render.records import command_json
from pm4.render.style import Part
from pm4.support.text import counted, listed

_HEADS = ("draws", "dispatches", "dwords", "context rolls", "waits", "cache flushes", "driver's own work")
_FRAMES, _PASSES, _CALLS = 8, 8, 5  # What fits one screen.


def own_work_text(cost: Cost) -> str:
    return ", ".join(
        op.purpose if count == 1 else f"{count} x {op.purpose}" for op, count in cost.own_work.most_common()
    )


def _counts(cost: Cost) -> tuple[object, ...]:
    return cost.draws, cost.dispatches, cost.dwords, cost.context_rolls, cost.waits, cost.flushes, own_work_text(cost)


def _frames(frames: list[FrameCost], most: int | None) -> Part:
    """Frames that follow each other with the same counts share a row."""
    runs: list[list[FrameCost]] = []
    for frame in frames:
        if runs and _counts(runs[-1][0].cost) == _counts(frame.cost):
            runs[-1].append(frame)
        else:
            runs.append([frame])
    kept = sorted(sorted(runs, key=lambda run: -run[0].cost.dwords)[:most], key=lambda run: run[0].number)
    rows = [
        (
            f"{run[0].number} to {run[-1].number}, each" if run[1:] else str(run[0].number),
            len(run[0].passes),
            *_counts(run[0].cost),
        )
        for run in kept
    ]
    left_out = len(frames) - sum(map(len, kept))
    notes = [f"and {counted(left_out, 'smaller frame')}; --frames picks some, and --json has all"] if left_out else []
    return Part("Frames. A context roll is a draw with changed state.", ("frame", "passes", *_HEADS), rows, notes)


def _passes(frame: FrameCost, is_one_of_many: bool, most: int | None) -> Part:
    largest = {id(shown) for shown in sorted(frame.passes, key=lambda shown: -shown.cost.dwords)[:most]}
    rows = [
        (str(shown.command).rpartition(" ")[0], listed(shown.targets, 2), shown.cost.draws, *_counts(shown.cost)[2:])
        for shown in frame.passes
        if id(shown) in largest
    ]
    left_out = len(frame.passes) - len(rows)
    notes = [f"and {left_out:,} with fewer dwords; --json and the page have all"] if left_out else []
    title = f"Render passes of frame {frame.number}, the largest." if is_one_of_many else "Render passes."
    return Part(title, ("begins at", "targets", _HEADS[0], *_HEADS[2:]), rows, notes)


def frame_parts(found: Frames, is_whole: bool) -> Iterator[Part]:
    if len(found.frames) > 1:
        yield _frames(found.frames, None if is_whole else _FRAMES)
    if with_passes := [frame for frame in found.frames if frame.passes]:
        largest = max(with_passes, key=lambda frame: frame.cost.dwords)
        yield _passes(largest, len(found.frames) > 1, None if is_whole else _PASSES)
    if len(found.costliest) > 1:
        yield Part(
            "The most expensive calls, by the driver's own work and waits, then by cache flushes, then by dwords.",
            ("call", "runs", *_HEADS[2:]),
            [
                (str(call.command), call.times, *_counts(call.cost)[2:])
                for call in found.costliest[: None if is_whole else _CALLS]
            ],
        )


def _cost_json(cost: Cost) -> dict[str, object]:
    return {name: getattr(cost, name) for name in COUNTS} | {"own_work": dict(cost.own_work)}


def frames_json(found: Frames) -> dict[str, object]:
    def passes(frame: FrameCost) -> list[dict[str, object]]:
        return [
            {"command": command_json(shown.command), "targets": shown.targets} | _cost_json(shown.cost)
            for shown in frame.passes
        ]

    return {
        "frames": [
            {"number": frame.number, "passes": passes(frame)} | _cost_json(frame.cost) for frame in found.frames
        ],
        "costliest_calls": [
            {"command": command_json(call.command), "runs": call.times} | _cost_json(call.cost)
            for call in found.costliest
        ],
    }
