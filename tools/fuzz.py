"""Fuzz one parser with atheris. Usage: python -m tools.fuzz TARGET SECONDS.

An input for each place that raises anything but `pm4.Error` is saved as crash-*, and fuzzing goes on.
"""

import sys
import tempfile
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pm4"]):
    import pm4

    for public in dir(pm4):  # They are imported on first use, which would be too late to instrument them.
        getattr(pm4, public)
    from pm4.dumps import hang_report, text_formats  # noqa: F401
    from pm4.shader import code_object  # noqa: F401
    from tools.fuzz_targets import TARGETS, seeds


def main(name: str, seconds: str) -> None:
    def one_input(data: bytes) -> None:
        try:
            TARGETS[name](data)
        except pm4.Error:
            pass
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            saved = Path(f"crash-{name}-{Path(frame.filename).stem}-{frame.lineno}")
            if not saved.exists():
                saved.write_bytes(data)
                print(f"FAULT {saved}: {error!r}", flush=True)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(name)):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, f"-max_total_time={seconds}", "-timeout=30"], one_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
