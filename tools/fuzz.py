"""Fuzz one parser with atheris. Usage: python -m tools.fuzz TARGET SECONDS. A failing input is saved as crash-*."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pm4"]):
    import pm4

    for public in pm4.__all__:  # They are imported on first use, which would be too late to instrument them.
        getattr(pm4, public)
    from pm4.dumps import devcoredump, hang_report, mesa, pasted_hex, run_list, umr  # noqa: F401
    from pm4.shader import code_object  # noqa: F401
    from tools.fuzz_targets import TARGETS, seeds


def main(name: str, seconds: str) -> None:
    def one_input(data: bytes) -> None:
        with suppress(pm4.Error):
            TARGETS[name](data)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(name)):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, f"-max_total_time={seconds}", "-timeout=30"], one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
