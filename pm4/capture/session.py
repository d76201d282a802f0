"""Capturing a program or a trace, and running a trace."""

import json
import os
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

import msgspec
import png

from pm4.capture import environment
from pm4.capture.call_recording import SOFTWARE_WINDOWS, a_display, recording_calls
from pm4.capture.graphics_replay import graphics_obstacle, without_graphics
from pm4.capture.probes.probes import Probes
from pm4.capture.readback import with_readback
from pm4.dumps import capture_file
from pm4.dumps.reader import decode
from pm4.hardware.gpus import Gpu, as_gpu, find_gpu
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lower import lower
from pm4.radv.facts import Facts
from pm4.stream.memory import KnownShader
from pm4.support import files
from pm4.support.errors import DriverError, InputError
from pm4.trace.command import NotLowered
from pm4.trace.commands.dispatch import Dispatches
from pm4.trace.model import Trace, as_run
from pm4.trace.scalars import SCALAR_CODES
from pm4.vk.registry import COMPUTE_STAGE

NO_GPU = "real driver on the amdgpu drm-shim, no GPU"
REAL_GPU = "real driver on this machine's GPU"


@dataclass(frozen=True)
class Picture:
    """An image's first level and layer, as rows of RGBA bytes from the top."""

    width: int
    height: int
    pixels: bytes

    def save_png(self, path: files.PathLike) -> None:
        with files.replacing(path) as draft, open(draft, "wb") as file:
            png.Writer(self.width, self.height, greyscale=False, alpha=True).write_array(file, self.pixels)


@dataclass(frozen=True)
class RunResult:
    """What a trace left in its buffers. `types` has each buffer's `type`, and `images` those that were asked for."""

    device: str
    buffers: dict[str, bytes]
    types: dict[str, str]
    images: dict[str, Picture]

    def values(self, name: str, kind: str | None = None) -> list[int | float]:
        code, data = SCALAR_CODES[kind or self.types[name]], self.buffers[name]
        return list(struct.unpack_from(f"<{len(data) // struct.calcsize(code)}{code}", data))


def _modelled(gpu: Gpu | str | None) -> Gpu | None:
    if not gpu:
        return None
    chosen = as_gpu(gpu)
    return chosen if chosen.name in environment.REVISIONS else find_gpu(chosen.chip_name)


def ended(status: int) -> str:
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


def capture_program(
    command: Sequence[str],
    output: files.PathLike,
    gpu: Gpu | str | None = None,
    *,
    trace: files.PathLike | None = None,
    sdma: bool = False,
) -> int:
    """Record what a program submits, and return its exit status. Without `gpu` it runs on the real one.

    With `trace`, GFXReconstruct's layer also records its Vulkan calls there. With `sdma`, RADV offers a transfer queue.
    """
    if isinstance(command, str | bytes) or not command:
        raise TypeError("a command is a list of the program and its arguments")
    chosen, command = _modelled(gpu), list(map(os.fspath, command))
    with files.replacing(output) as draft, ExitStack() as stack:
        variables = environment.recording_to(draft, chosen.chip if chosen else None)
        if sdma:
            variables |= environment.with_sdma(chosen.chip if chosen else None)
        driver = None
        with suppress(DriverError):  # A program that uses OpenGL needs no Vulkan driver.
            variables |= environment.only_radv() if chosen else {}
            nothing = load_trace({"format": "pm4-trace", "version": 1})
            with tempfile.TemporaryDirectory() as folder:
                driver = _replay(nothing, Path(folder), variables | {"PM4_TAP_FILE": ""}, device="RADV")["driver"]
        source = f"{NO_GPU if chosen else REAL_GPU}: {shlex.join([os.path.basename(command[0]), *command[1:]])}"
        Path(draft).write_text(capture_file.header_line(chosen and chosen.name, driver, source))
        if chosen:
            variables = SOFTWARE_WINDOWS | variables
        if trace is not None:
            variables |= recording_calls(trace) | stack.enter_context(a_display())
        try:
            process = subprocess.Popen(command, env=variables)
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        return _outlast(process)


def _outlast(process: "subprocess.Popen[bytes]") -> int:
    """A program that hangs gets stopped from outside. It must end first, so that what it has submitted is kept."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for stop in (signal.SIGTERM, signal.SIGHUP):
                earlier = signal.signal(stop, lambda number, _: process.send_signal(number))
                stack.callback(signal.signal, stop, earlier)
        while True:
            with suppress(KeyboardInterrupt):  # The terminal sends it to the program too.
                return process.wait()


def _check_replayable(trace: Trace) -> list[str]:
    """The pipelines that are used. The driver checks nothing, so all that we can refuse is refused first."""
    used = {
        name: trace.shader(name)
        for name in dict.fromkeys(bound.compute.pipeline for *_, bound in as_run(trace))
        if name
    }
    for name, shader in used.items():
        if shader is None:
            raise InputError(f"pipeline {name!r} has no SPIR-V, so the trace cannot be replayed")
        if shader.code_object:
            raise InputError(f"pipeline {name!r} is an AMDGPU code object, which Vulkan cannot run")
    return list(used)


def _not_replayed(trace: Trace) -> dict[str, int]:
    """How often each command is left out because the trace lacks its parameters."""
    commands = (each for command_buffer in trace.command_buffers.values() for each in command_buffer.commands)
    return Counter(each.cmd for each in commands if isinstance(each, NotLowered))


def capture_trace(
    trace: TraceSource, output: files.PathLike, gpu: Gpu | str | None = None, *, facts: bool = True
) -> None:
    """Replay a trace on RADV and record it, with its buffers' addresses and, given a `gpu`, the compiler's facts."""
    loaded, chosen = load_trace(trace), _modelled(gpu)
    if graphics_obstacle(loaded):  # The capture lists what was left out, and still serves for the compute work.
        loaded = without_graphics(loaded)
    _check_replayable(loaded)
    if chosen:
        lower(loaded, chosen)  # It refuses what this GPU cannot run.
    probes = Probes(loaded) if chosen and facts else None
    with files.replacing(output) as draft, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "submitted").touch()
        (folder / "probes").write_text(capture_file.header_line(None, None, ""))
        variables = environment.recording_to(str(folder / "submitted"), chosen.chip if chosen else None)
        result = _replay(loaded, folder, variables | environment.only_radv(), probes=probes)
        known, shaders = Facts(chosen.name if chosen else ""), dict[int, KnownShader]()
        if probes:
            stream = decode(folder / "probes", gpu=chosen)
            stream.dump.driver = result["driver"]
            known, shaders = probes.read(stream, result["images"], result["statistics"])
            known.image_addresses = {
                name: result["images"][name][0] for name in loaded.images if name in result["images"]
            }
        known.buffer_addresses = {name: int(result["addresses"][name], 16) for name in loaded.buffers}
        source = f"{NO_GPU if chosen else REAL_GPU}: a trace"
        with open(draft, "w", encoding="utf-8") as file_out:
            file_out.write(capture_file.header_line(chosen and chosen.name, result["driver"], source))
            sizes = {name: each.size for name, each in loaded.buffers.items()}
            file_out.write(
                capture_file.line("facts", **msgspec.to_builtins(known), sizes=sizes, skipped=_not_replayed(loaded))
            )
            file_out.writelines(starmap(capture_file.shader_line, shaders.items()))
            file_out.write((folder / "submitted").read_text())


def run(trace: TraceSource, device: str | None = None, *, images: Sequence[str] = ()) -> RunResult:
    """Execute a trace on a Vulkan device, such as lavapipe. `device` is part of its name.

    The `images` that are named are read back too.
    """
    asked = load_trace(trace)
    loaded, copies = with_readback(asked, images)
    _check_replayable(loaded)
    if obstacle := graphics_obstacle(loaded):
        raise InputError(f"{obstacle}, so the trace cannot be run")
    for *_, ref, command, bound in as_run(loaded):
        if isinstance(command, NotLowered):
            raise InputError(f"{ref} has no parameters in the trace, so the trace cannot be run")
        shader = bound.compute.shaders.get(COMPUTE_STAGE) if isinstance(command, Dispatches) else None
        for each in shader.resources if shader else ():
            given = (
                bound.compute.sets[each.set].descriptors.get(each.binding, []) if each.set in bound.compute.sets else []
            )
            if (each.is_read or each.is_written) and all(descriptor.is_null for descriptor in given):
                raise InputError(f"{ref} has no buffer for set {each.set}, binding {each.binding}, so it cannot be run")
    with tempfile.TemporaryDirectory() as name:
        result = _replay(loaded, Path(name), os.environ, device=device, reads_back=True)
        contents = {buffer: Path(name, f"buffer{number}").read_bytes() for number, buffer in enumerate(loaded.buffers)}
    pictures = {
        name: Picture(asked.images[name].extent.width, asked.images[name].extent.height, contents.pop(buffer))
        for name, buffer in copies.items()
    }
    return RunResult(
        result["device"], contents, {name: buffer.type for name, buffer in asked.buffers.items()}, pictures
    )


def _replay(
    trace: Trace,
    folder: Path,
    variables: Mapping[str, str],
    *,
    device: str | None = None,
    reads_back: bool = False,
    probes: Probes | None = None,
) -> dict[str, Any]:
    job: dict[str, object] = {"device": device, "reads_back": reads_back, "probes": [], "statistics": []}
    if probes:
        job |= {"probes": probes.primaries, "statistics": probes.compute_pipelines}
        trace = msgspec.structs.replace(
            probes.trace,
            command_buffers=trace.command_buffers | probes.trace.command_buffers,
            descriptor_sets=trace.descriptor_sets | probes.trace.descriptor_sets,
            submits=trace.submits,
        )
    (folder / "trace.json").write_text(trace.to_json(), encoding="utf-8", errors="backslashreplace")
    (folder / "job.json").write_text(json.dumps(job))
    home = str(Path(__file__).parents[2])
    search_path = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), home]))
    child = subprocess.run(
        [sys.executable, "-P", "-m", "pm4.capture.child", str(folder)],
        env={**variables, "PYTHONPATH": search_path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not (folder / "result.json").exists():
        last_words = (child.stderr.strip().splitlines() or ["it said nothing"])[-1]
        raise DriverError(f"the Vulkan driver's process {ended(child.returncode)}: {last_words}")
    result: dict[str, Any] = json.loads((folder / "result.json").read_text())
    if "error" in result:
        raise DriverError(result["error"])
    return result
