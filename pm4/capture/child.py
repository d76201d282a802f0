"""The process in which a driver runs. It reads a `Job` from standard input, and writes an `Outcome` to a descriptor."""

import ctypes
import gc
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import msgspec

from pm4.capture.driver_process import Job, Outcome, Repeat
from pm4.capture.supervisor import end_with_parent
from pm4.hardware.descriptors import descriptor_format
from pm4.hardware.gpus import find_gpu
from pm4.importers.load import from_document
from pm4.radv.facts import Extent
from pm4.support.errors import DriverError, Error
from pm4.trace.model import Trace

if TYPE_CHECKING:
    from pm4.capture.objects import DeviceObjects


def _require_shim() -> None:
    """The tap knows whether its calls go to the shim. It refuses a submission otherwise, but this fails sooner."""
    is_on_shim = getattr(ctypes.CDLL(None), "pm4_is_on_shim", None)
    if is_on_shim:
        is_on_shim.restype = ctypes.c_bool
    if not (is_on_shim and is_on_shim()):
        raise DriverError(f"{'the drm-shim' if is_on_shim else 'the tap'} did not load, so no device was opened")


def _descriptors(objects: "DeviceObjects", job: Job, images: Mapping[str, Extent]) -> Iterator[tuple[str, bool, str]]:
    for view in job.views:
        format, (start, _) = (
            descriptor_format(find_gpu(job.gpu), "image"),
            images[objects.trace.image_views[view].image],
        )
        for is_storage, bits in objects.descriptors(view).items():
            yield view, is_storage, f"{format.moved(bits, -start):x}"


def _twins(trace: Trace, repeats: Iterable[Repeat], descriptors: Iterable[tuple[str, bool, str]]) -> dict[str, str]:
    """Like images differ only in the swizzle of their addresses, and a descriptor shows that. It lacks FMASK's."""
    shown, twins = defaultdict[str, list[str]](list), {}
    for view, _, bits in descriptors:
        shown[trace.image_views[view].image].append(bits)
    for repeat in repeats:
        firsts: dict[tuple[str, ...], str] = {}
        for name in (repeat.first, *repeat.others) if repeat.is_of_images else ():
            can_tell = shown[name] and trace.images[name].samples == 1
            if can_tell and (first := firsts.setdefault(tuple(shown[name]), name)) != name:
                twins[name] = first
    return twins


def _work(job: Job) -> Outcome:
    from pm4.capture.device import FoundDevice, VulkanDevice
    from pm4.capture.objects import DeviceObjects
    from pm4.capture.repeats import run_probes
    from pm4.capture.replay import Replay

    if "PM4_TAP_SHIM" in os.environ:
        _require_shim()
    if job.trace is None:
        found = FoundDevice(job.device, None)
        return Outcome(found.name, found.driver)
    trace = from_document(json.loads(job.trace), ".")
    device = VulkanDevice(job.device, trace)
    objects = DeviceObjects(device, trace, reads_back=job.reads_back)
    replay = Replay(objects)
    replay.run()
    outcome = Outcome(device.name, device.driver, addresses=objects.addresses, recordings=list(replay.recordings))
    if job.reads_back:
        outcome.contents = {name: bytes(view) for name, view in objects.contents.items()}
        return outcome
    outcome.images = {
        name: objects.image_extent(name) for name, image in trace.images.items() if image.format != "UNDEFINED"
    }
    outcome.descriptors = list(_descriptors(objects, job, outcome.images))
    outcome.twins = _twins(trace, job.repeats.values(), outcome.descriptors)
    # The probes go to a file of their own, so that no fact can come from the packets that will be checked.
    os.environ["PM4_TAP_FILE"] = job.probe_log
    run_probes(replay, job.probes, {probe: repeat.without(outcome.twins) for probe, repeat in job.repeats.items()})
    outcome.statistics = {name: objects.statistics(name) for name in job.statistics}
    return outcome


def main() -> None:
    end_with_parent()
    gc.disable()  # Nearly all that is made lives until the end.
    try:
        outcome = _work(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job))
    except Error as error:
        outcome = Outcome(error=str(error))
    with open(int(sys.argv[1]), "wb") as answer:
        answer.write(msgspec.msgpack.encode(outcome))
    os._exit(0)  # A queue that still waits for an event would keep the driver from shutting down.


if __name__ == "__main__":
    main()
