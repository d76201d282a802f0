"""`pm4 run` as text and as JSON."""

import math
from collections.abc import Iterator, Sequence

from pm4.capture.running import RunResult
from pm4.support.text import printable

_FIRST, _LAST = 8, 2


def _shown(values: list[int | float], is_whole: bool) -> str:
    is_cut = not is_whole and len(values) > _FIRST + _LAST
    kept = [*values[:_FIRST], "...", *values[-_LAST:]] if is_cut else values
    return " ".join(f"{value:.9g}" if isinstance(value, float) else str(value) for value in kept)


def run_text(result: RunResult, names: Sequence[str]) -> Iterator[str]:
    """Buffers that are asked for by name are shown whole."""
    for name in names or result.buffers:
        row = result.values(name)
        yield f"{printable(name)} ({len(row):,} x {result.types[name]}): {_shown(row, bool(names))}\n"


def run_json(result: RunResult, names: Sequence[str]) -> dict[str, object]:
    """JSON has no infinities and no NaN, so those are strings."""
    buffers = {
        name: {
            "type": result.types[name],
            "values": [value if math.isfinite(value) else str(value) for value in result.values(name)],
        }
        for name in names or result.buffers
    }
    return {"device": result.device, "buffers": buffers}
