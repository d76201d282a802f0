"""The facts for a run that was not itself a replay on the drm-shim. They come from probes in another process."""

from contextlib import ExitStack

from msgspec.structs import replace

from pm4.capture.driver_process import run_job
from pm4.capture.environment import RawLog, Recorder
from pm4.capture.probes.probes import Probed, Probes
from pm4.capture.shim import Shim, shim_for
from pm4.capture.survey import Survey
from pm4.dumps.capture import records
from pm4.importers.calls.devices import LogicalDevice
from pm4.stream.memory import KnownShader
from pm4.support.errors import DriverError, Error
from pm4.trace.model import Trace


def facts_of_program(found: Survey, shim: Shim | None, notes: list[records.Note]) -> Probed:
    """The facts, and the shaders in any order.
    Without a `shim` the run was on a real GPU, and the probes use the drm-shim as that chip.
    """
    facts, shaders = found.addresses, dict[int, KnownShader]()
    for device, trace in zip(found.devices, found.to_probe, strict=False):
        try:
            probed = _probe(trace, device, shim or _shim_like(device))
        except Error as error:
            notes.append(
                records.Note("no-facts", f"there are no facts for {device.physical.name or 'a device'}: {error}")
            )
            continue
        if facts.gpu and facts.gpu != probed.facts.gpu:
            notes.append(
                records.Note(
                    "no-facts", f"there are no facts for {device.physical.name}: a capture has those of one chip"
                )
            )
            continue
        own = probed.facts
        shaders |= dict(enumerate(probed.shaders.values(), len(shaders)))
        facts = replace(
            facts,
            gpu=own.gpu,
            driver=own.driver,
            pipelines=own.pipelines | facts.pipelines,
            meta=own.meta | facts.meta,
            parts=own.parts | facts.parts,
            images=own.images | facts.images,
            descriptors=own.descriptors | facts.descriptors,
            sdma_windows=own.sdma_windows | facts.sdma_windows,
            unprobed=facts.unprobed + own.unprobed,
            settings=own.settings,
        )
    return Probed(facts, shaders)


def _shim_like(device: LogicalDevice) -> Shim:
    if not device.physical.gpu:
        raise DriverError("it is not a GPU that pm4 knows RADV to drive")
    shim = shim_for(device.physical.gpu)
    if shim.is_stand_in:
        raise DriverError(f"probes run only on the drm-shim, which has no {device.physical.gpu}")
    return shim


def _is_same_mesa(of_run: str, of_probes: str) -> bool:
    """A build from git gives as its version the one before the next release, which ends in 99."""
    return of_probes.startswith(of_run) or (of_run.endswith(".99") and "devel" in of_probes)


def _probe(trace: Trace, device: LogicalDevice, shim: Shim) -> Probed:
    probes = Probes(trace)
    with ExitStack() as stack:
        recorder, log = Recorder(stack, shim), RawLog(stack)
        variables = recorder.variables(RawLog(stack), recorder.for_replay(trace), with_calls=False)
        outcome = run_job(probes.job(replace(trace, submits=[], command_buffers={}), shim.gpu, log.path), variables)
        if not _is_same_mesa(device.physical.driver, outcome.driver):
            raise DriverError(
                f"it ran on {device.physical.driver}, and the probes on {outcome.driver}; PM4_RADV_ICD names another"
            )
        return probes.read(log.path, shim.gpu, outcome)
