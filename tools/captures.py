"""Regenerate captures/: each example on each GPU, from real RADV on the amdgpu drm-shim."""

from pathlib import Path

import pm4
from pm4.hardware.chips import CHIPS

ROOT = Path(__file__).parent.parent


def main() -> None:
    for example in sorted((ROOT / "pm4" / "examples").glob("*.json")):
        folder = ROOT / "captures" / example.stem
        folder.mkdir(parents=True, exist_ok=True)
        for gpu in CHIPS:
            pm4.capture_trace(example, folder / f"{gpu}.pm4", gpu)
        print(f"{folder.relative_to(ROOT)}: {len(CHIPS)} GPUs")


if __name__ == "__main__":
    main()
