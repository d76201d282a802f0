"""The child process in which a driver runs, so that its environment and its crashes are its own.

Usage: python -m pm4.capture.child FOLDER. The folder has job.json and trace.json, and gets result.json.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from pm4.importers.load import load_trace
from pm4.support.errors import Error


def _work(folder: Path) -> dict[str, Any]:
    from pm4.capture.device import VulkanDevice
    from pm4.capture.objects import DeviceObjects
    from pm4.capture.replay import Replay

    job = json.loads((folder / "job.json").read_text())
    trace = load_trace(folder / "trace.json")
    device = VulkanDevice(job["device"], trace)
    replay = Replay(DeviceObjects(device, trace, is_mapped=job["reads_back"]))
    replay.run()
    for number, contents in enumerate(replay.objects.contents.get(name) for name in replay.trace.buffers):
        if contents is not None:
            (folder / f"buffer{number}").write_bytes(contents)
    # The probes go to a file of their own, so that no fact can come from the packets that will be checked.
    os.environ["PM4_TAP_FILE"] = str(folder / "probes")
    replay.run_together(job["probes"])
    return {
        "device": device.name,
        "driver": device.driver,
        "addresses": {name: hex(address) for name, address in replay.objects.addresses.items()},
        "images": {
            name: replay.objects.image_extent(name)
            for name, each in trace.images.items()
            if job["probes"] and each.format != "UNDEFINED"
        },
        "statistics": {name: replay.objects.statistics(name) for name in job["statistics"]},
    }


def main(folder: Path) -> None:
    try:
        result = _work(folder)
    except Error as error:
        result = {"error": str(error)}
    (folder / "result.json").write_text(json.dumps(result))
    os._exit(0)  # A queue that still waits for an event would keep the driver from shutting down.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
