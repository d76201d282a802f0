"""`lower`: choosing the GPU and the facts to lower with."""

from collections.abc import Collection
from functools import cache
from typing import cast

from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.capture.reader import read_head
from pm4.dumps.reader import DumpSource, read_dump
from pm4.hardware.chips import CHIPS
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_gpu, find_gpu, is_same_chip
from pm4.hardware.relatives import RELATIVES
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lowered import Lowered
from pm4.radv.driver import Driver
from pm4.radv.facts import Facts
from pm4.radv.versions import as_driver, is_modelled, mesa_series, nearest_driver, with_settings
from pm4.stream.stream import Stream
from pm4.support.errors import InputError
from pm4.support.selection import WHOLE_RUN, Window
from pm4.support.text import counted
from pm4.trace.json.to_json import record_json
from pm4.trace.model import Trace


def choose_gpu(trace: Trace, gpu: Gpu | str | None) -> tuple[Gpu, list[str]]:
    """The GPU to lower for, and what had to be assumed about it."""
    shaders = filter(None, map(trace.shader, trace.pipelines))
    compiled_for = next((shader.code_object.gpu for shader in shaders if shader.code_object), None)
    stated = gpu or trace.gpu or compiled_for
    if not stated:
        return find_gpu(DEFAULT_GPU), [f"assumed {DEFAULT_GPU}, since the trace names no GPU; --gpu sets it"]
    chosen = as_gpu(stated)
    if chosen.name in CHIPS or (chosen.name in RELATIVES and "compute_units" in RELATIVES[chosen.name].own):
        return chosen, []
    if chosen.name in RELATIVES:
        return chosen, [f"assumed that {chosen.name} has as many engines and compute units as {chosen.chip_name}"]
    return find_gpu(chosen.chip_name), [
        f"assumed {chosen.chip_name} for {chosen.name}: lowering needs one of the chips that it models"
    ]


def choose_driver(driver: Driver | str | None, description: str | None) -> tuple[Driver, list[str]]:
    """The driver to model, and what had to be assumed about it. `description` is that of a capture's driver."""
    if driver:
        return as_driver(driver), []
    nearest = nearest_driver(description)
    if is_modelled(description):
        return nearest, []
    return nearest, [
        f"Mesa {mesa_series(description)} is not modelled packet for packet; what pm4 knows of {nearest} stands in"
    ]


def own_facts(source: object) -> Facts | None:
    """The facts of a file that is a capture as well as a trace."""
    capture = CaptureLines.of_file(source)
    return read_head(capture).facts if capture else None


def facts_of(source: DumpSource | Facts) -> Facts:
    facts = source if isinstance(source, Facts) else own_facts(source) or read_dump(source).facts
    if facts is None:
        raise InputError("this capture has no facts; `pm4 capture --gpu G -o FILE TRACE` makes one that has")
    return facts


def _what_is_known(facts: Facts) -> str:
    counts = {"pipeline": len(facts.pipelines), "image": len(facts.images), "buffer": len(facts.buffer_addresses)}
    known = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f"uses the real driver's facts for {known or 'its own shaders'}"


class Lowering:
    """Lowers one trace, whole or part by part. `described` is the description of the driver that made a dump."""

    def __init__(
        self,
        gpu: Gpu | str | None,
        facts: Facts | None,
        driver: Driver | str | None,
        described: str | None = None,
        settings: Collection[str] = (),
    ) -> None:
        """`settings` are those of RADV_DEBUG that the dump was made with. They hold where the facts are not used."""
        self._settings = settings
        self._gpu, self._facts, self._driver = gpu, facts, driver
        self._described = (facts.driver if facts else None) or described
        self._latest: dict[str, Lowered] = {}  # For each device, its last part.

    def __call__(self, trace: Trace) -> Lowered:
        device = f"{trace.gpu} {record_json(trace.device)}"
        if last := self._latest.get(device):
            lowered = Lowered(trace, last.gpu, last.driver, last.assumptions, last.facts, last)
        else:
            lowered = self._first(trace)
        self._latest[device] = lowered
        return lowered

    def _first(self, trace: Trace) -> Lowered:
        known = self._facts
        gpu, assumptions = choose_gpu(trace, self._gpu or (known.gpu if known and not trace.gpu else None))
        driver, assumed = choose_driver(self._driver, self._described)
        assumptions += assumed
        if known is None:
            return Lowered(trace, gpu, with_settings(driver, self._settings), assumptions)
        if known.gpu and not (is_same_chip(known.gpu, gpu) and nearest_driver(known.driver) is driver):
            other = known.driver if is_same_chip(known.gpu, gpu) else known.gpu
            return Lowered(trace, gpu, driver, [*assumptions, f"the capture's facts are for {other}, and are not used"])
        if known.device_sizes:
            gpu, assumptions = gpu._replace(sizes=known.device_sizes), assumed
        return Lowered(trace, gpu, with_settings(driver, known.settings), [*assumptions, _what_is_known(known)], known)


def lower(
    trace: TraceSource,
    gpu: Gpu | str | None = None,
    *,
    facts: DumpSource | Facts | None = None,
    driver: Driver | str | None = None,
    window: Window = WHOLE_RUN,
) -> Lowered:
    """Turn a trace into packets. `facts` is a capture of the same trace, for its addresses and the compiler's facts."""
    known = own_facts(trace) if facts is None else facts_of(facts)
    lowered = Lowering(gpu, known, driver)(load_trace(trace, window=window))
    if lowered.facts is known and not isinstance(facts, Facts):
        lowered.capture = cache(lambda: Stream(read_dump(facts or cast(DumpSource, trace), window=window)))
    return lowered
