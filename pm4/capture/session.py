"""Capturing a program or a trace."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pm4.capture import gfxreconstruct
from pm4.capture.driver_process import Job, run_job, trace_text
from pm4.capture.environment import RawLog, Recorder
from pm4.capture.finishing import Finishing, Tally
from pm4.capture.graphics_replay import graphics_obstacle, without_graphics
from pm4.capture.outputs import require_replaceable
from pm4.capture.preflight import find_program, why_untappable
from pm4.capture.probes.probes import Probes
from pm4.capture.program import ended, run_program
from pm4.capture.program_facts import facts_of_program
from pm4.capture.safety import require_executable, require_replayable
from pm4.capture.shim import Shim, shim_for
from pm4.capture.survey import Survey, survey
from pm4.dumps.capture import records
from pm4.dumps.capture.lines import CaptureLines
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_gpu
from pm4.importers.calls.devices import LogicalDevice, PhysicalDevice
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lower import lower
from pm4.radv.facts import Facts
from pm4.support import files, limits
from pm4.support.errors import DriverError, InputError
from pm4.support.selection import WHOLE_RUN, Window
from pm4.support.text import counted
from pm4.trace.command import NotLowered
from pm4.trace.model import Trace

NO_GPU = "real driver on the amdgpu drm-shim, no GPU"
REAL_GPU = "real driver on this machine's GPU"
_COMPRESSED_FROM = 16 * limits.MIB


class Captured(NamedTuple):
    """What a capture holds. `status` is that of the program, and `notes` say what a user should know."""

    gpu: str | None
    driver: str | None
    tally: Tally
    notes: list[records.Note]
    status: int = 0


def capture_program(
    command: Sequence[str],
    output: files.PathLike,
    gpu: Gpu | str | None = None,
    *,
    trace: files.PathLike | None = None,
    sdma: bool = False,
    facts: bool = True,
    window: Window = WHOLE_RUN,
    timeout: float | None = None,
) -> int:
    """Record a program's calls and submissions, and return its exit status. Without `gpu` it runs on the real one.

    With `trace`, GFXReconstruct's layer also records the calls there. With `sdma`, RADV offers a transfer queue.
    A program that still runs after `timeout` seconds is stopped, which counts as status 0.
    """
    return record_program(command, output, gpu, trace, sdma, facts, window, timeout).status


def record_program(
    command: Sequence[str],
    output: files.PathLike,
    gpu: Gpu | str | None,
    trace: files.PathLike | None,
    sdma: bool,
    facts: bool,
    window: Window,
    timeout: float | None,
) -> Captured:
    if isinstance(command, str | bytes) or not command:
        raise TypeError("a command is a list of the program and its arguments")
    command, shim = list(map(os.fspath, command)), shim_for(gpu) if gpu else None
    program, notes = find_program(command[0]), _notes_on(shim)
    for path in filter(None, (output, trace)):
        require_replaceable(path, [program, *command[1:]])
    if why := why_untappable(program):
        raise InputError(f"{command[0]} cannot be recorded: {why}")
    with ExitStack() as stack:
        log, recorder = _log_beside(stack, output), Recorder(stack, shim)
        given = (
            dict(os.environ)
            | (gfxreconstruct.recording_calls(trace) if trace else {})
            | (recorder.with_sdma() if sdma else {})
        )
        with suppress(DriverError):  # A program that uses OpenGL needs no Vulkan driver.
            given = recorder.hiding_other_drivers(given) if shim else given
        ending = run_program(command, recorder.variables(log, given), timeout)
        recorder.require_no_failure(output)
        if ending.status in (126, 127) and not os.path.getsize(log.path):
            raise InputError(f"cannot run {command[0]}: it {ended(ending.status)} before it used the GPU")
        if ending.left:
            notes.append(
                records.Note(
                    "left-running", f"what these processes submit from now on is not recorded: {', '.join(ending.left)}"
                )
            )
        found = survey(CaptureLines("the program's calls", partial(files.lines, log.path)), window, facts)
        physical = found.devices[0].physical if found.devices else PhysicalDevice()
        known, shaders = facts_of_program(found, shim, notes) if facts else (found.addresses, {})
        finishing = Finishing(log.file, window)
        source = f"{NO_GPU if shim else REAL_GPU}: {shlex.join([os.path.basename(command[0]), *command[1:]])}"
        captured = Captured(
            shim.gpu.name if shim else physical.gpu,
            known.driver or physical.driver or None,
            finishing.tally,
            notes,
            0 if ending.timed_out else ending.status,
        )
        head = [
            records.header_line(
                captured.gpu, captured.driver, source.encode(errors="replace").decode(), bool(found.devices), window
            )
        ]
        if found.devices:
            head += [
                records.facts_line(known, found.sizes, {}),
                *(records.shader_line(None, shader) for shader in shaders.values()),
            ]
        if captured.status and not os.path.getsize(log.path) and os.path.exists(output):
            raise InputError(
                f"{command[0]} {ended(captured.status)} before it used the GPU; {os.fspath(output)} is unchanged"
            )
        _write(output, log, head, finishing, notes)
        return captured


def capture_trace(
    trace: TraceSource,
    output: files.PathLike,
    gpu: Gpu | str | None = None,
    *,
    facts: bool = True,
    execute: bool = False,
    window: Window = WHOLE_RUN,
) -> None:
    """Replay a trace on RADV and record it, with its objects' addresses and the compiler's facts.

    It runs on the drm-shim, as `gpu` or else as this machine's chip. Only with `execute` does a real GPU get it.
    """
    record_trace(load_trace(trace, window=window), output, gpu, facts, execute, trace)


def record_trace(
    given: Trace, output: files.PathLike, gpu: Gpu | str | None, facts: bool, execute: bool, source: object
) -> Captured:
    require_replaceable(output, [source])
    if execute and gpu:
        raise InputError("--execute runs on this machine's GPU, so it takes no --gpu")
    # The capture lists what was left out, and still serves for the compute work.
    trace = without_graphics(given) if graphics_obstacle(given) and not execute else given
    (require_executable if execute else require_replayable)(trace)
    with ExitStack() as stack:
        own = None if gpu else _machines_gpu(stack)
        if execute and own is None:
            raise DriverError("--execute needs a GPU that RADV drives, and this machine has none")
        shim = None if execute else shim_for(gpu or own or trace.gpu or DEFAULT_GPU)
        chosen = shim.gpu if shim else as_gpu(own or "")
        lower(trace, chosen)  # It refuses what this GPU cannot run.
        log, probe_log, recorder, notes = (
            _log_beside(stack, output),
            RawLog(stack),
            Recorder(stack, shim),
            _notes_on(shim),
        )
        probes = Probes(trace) if shim and facts else None
        job = probes.job(trace, chosen, probe_log.path) if probes else Job(trace_text(trace), probe_log=probe_log.path)
        try:
            outcome = run_job(job, recorder.variables(log, recorder.for_replay(trace)))
        finally:
            recorder.require_no_failure(output)
        known, shaders = (
            probes.read(probe_log.path, chosen, outcome) if probes else (Facts(chosen.name, outcome.driver), {})
        )
        addresses = Facts(
            buffer_addresses={name: outcome.addresses[name] for name in trace.buffers},
            image_addresses={name: outcome.images[name][0] for name in trace.images if name in outcome.images},
        )
        if execute and facts:
            device = LogicalDevice(PhysicalDevice(outcome.device, outcome.driver), trace.device)
            known, shaders = facts_of_program(Survey([device], [trace], addresses, {}), None, notes)
        known = replace(known, buffer_addresses=addresses.buffer_addresses, image_addresses=addresses.image_addresses)
        commands = (command for buffer in trace.command_buffers.values() for command in buffer.commands)
        skipped = Counter(command.cmd for command in commands if isinstance(command, NotLowered))
        head = [
            records.header_line(chosen.name, outcome.driver, f"{NO_GPU if shim else REAL_GPU}: a trace", calls=True),
            records.facts_line(known, {name: int(buffer.size) for name, buffer in trace.buffers.items()}, skipped),
            *(records.shader_line(address if shim else None, shader) for address, shader in shaders.items()),
            records.line_of(records.Trace(msgspec.Raw(trace_text(given)))),
        ]
        finishing = Finishing(
            log.file, WHOLE_RUN, outcome.recordings, trace.first_submit, [submit.frame for submit in trace.submits]
        )
        _write(output, log, head, finishing, notes)
        return Captured(chosen.name, outcome.driver, finishing.tally, notes)


def _machines_gpu(stack: ExitStack) -> str | None:
    """The chip that RADV finds on this machine. Looking submits nothing."""
    variables = dict(os.environ) | Recorder(stack, None).only_radv()
    with suppress(DriverError):
        return PhysicalDevice(run_job(Job(), variables).device).gpu
    return None


def _notes_on(shim: Shim | None) -> list[records.Note]:
    if shim and shim.is_stand_in:
        return [
            records.Note(
                "other-chip", f"the drm-shim has no {shim.asked.name}, so this is a capture of {shim.gpu.name}"
            )
        ]
    return []


def _log_beside(stack: ExitStack, output: files.PathLike) -> RawLog:
    try:
        return RawLog(stack, os.path.dirname(os.path.realpath(output)))
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(output)}: {error.strerror}") from None


def _notes_on_run(tally: Tally) -> Iterator[records.Note]:
    if not tally.ibs and not tally.submitted:
        why = (
            "it submitted nothing"
            if tally.has_seen_a_gpu
            else (
                "no process with the tap opened an AMD GPU. A launcher that clears LD_PRELOAD, a sandbox,"
                " a 32-bit program and a set-id program all keep the tap out"
            )
        )
        yield records.Note("saw-nothing", f"the capture has no IBs: {why}")
    if tally.ibs and tally.has_loaded_radv and not tally.calls and not tally.submitted:
        why = "the program opened RADV without Vulkan's loader, or switched layers off"
        yield records.Note("no-calls", f"the capture has packets and no Vulkan calls: {why}")
    if tally.unplaced:
        why = "the calls' dwords do not add up to the IBs" if tally.ibs else "the driver is not RADV"
        yield records.Note(
            "calls-alone",
            f"for {tally.unplaced} of {counted(tally.submitted, 'command buffer')}"
            f" the calls are recorded without their packets: {why}",
        )
    if tally.ends_in_a_submit:
        why = "the program ended within its last vkQueueSubmit, before any packets of it were seen"
        yield records.Note("cut-short", f"{why}, so that submit is left out")
    if tally.damaged_lines:
        yield records.Note("cut-short", f"{counted(tally.damaged_lines, 'record')} of the run could not be read")


def _write(
    output: files.PathLike, log: RawLog, head: list[bytes], finishing: Finishing, notes: list[records.Note]
) -> None:
    opener = files.zstd_module().open if os.path.getsize(log.path) > _COMPRESSED_FROM else open
    with files.replacing(output) as draft, opener(draft, "wb") as file:
        file.writelines(chain(head, finishing.lines()))
        notes += _notes_on_run(finishing.tally)
        file.writelines(map(records.line_of, notes))
