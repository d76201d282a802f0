"""`lower`: choosing the GPU and the facts to lower with."""

from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.capture.reader import read_head
from pm4.dumps.reader import DumpSource, read_dump
from pm4.hardware.chips import CHIPS
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_gpu, find_gpu
from pm4.hardware.relatives import RELATIVES
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lowered import Lowered
from pm4.radv.driver import Driver
from pm4.radv.facts import Facts
from pm4.radv.versions import as_driver, is_modelled, mesa_series, nearest_driver
from pm4.support.errors import InputError
from pm4.support.selection import WHOLE_RUN, Window
from pm4.support.text import counted
from pm4.trace.fingerprints import fingerprint, image_fingerprint, with_facts
from pm4.trace.model import Trace


def choose_gpu(trace: Trace, gpu: Gpu | str | None) -> tuple[Gpu, list[str]]:
    """The GPU to lower for, and what had to be assumed about it."""
    shaders = filter(None, map(trace.shader, trace.pipelines))
    compiled_for = next((each.code_object.gpu for each in shaders if each.code_object), None)
    stated = gpu or trace.gpu or compiled_for
    if not stated:
        return find_gpu(DEFAULT_GPU), [f"assumed {DEFAULT_GPU}, since the trace names no GPU; --gpu sets it"]
    chosen = as_gpu(stated)
    if chosen.name in CHIPS:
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
    return nearest, [f"Mesa {mesa_series(description)} is not modelled, so {nearest}, the nearest that is, stands in"]


def own_facts(source: object) -> Facts | None:
    """The facts of a file that is a capture as well as a trace."""
    capture = CaptureLines.of_file(source)
    return read_head(capture).facts if capture else None


def facts_of(source: DumpSource | Facts) -> Facts:
    facts = source if isinstance(source, Facts) else own_facts(source) or read_dump(source).facts
    if facts is None:
        raise InputError("this capture has no facts; `pm4 capture --gpu G -o FILE TRACE` makes one that has")
    return facts


def _what_is_known(trace: Trace, facts: Facts) -> str:
    pipelines = sum(fingerprint(trace, name) in facts.pipelines for name in trace.pipelines)
    images = sum(image_fingerprint(trace, name) in facts.images for name in trace.images)
    buffers = len(facts.buffer_addresses.keys() & trace.buffers.keys())
    return (
        f"took from the capture the driver's facts for {counted(pipelines, 'pipeline')} and {counted(images, 'image')},"
        f" and the addresses of {counted(buffers, 'buffer')}"
    )


def lower(
    trace: TraceSource,
    gpu: Gpu | str | None = None,
    *,
    facts: DumpSource | Facts | None = None,
    driver: Driver | str | None = None,
    window: Window = WHOLE_RUN,
) -> Lowered:
    """Turn a trace into packets. `facts` is a capture of the same trace, for its addresses and the compiler's facts."""
    loaded, known = load_trace(trace, window=window), own_facts(trace) if facts is None else facts_of(facts)
    chosen, assumptions = choose_gpu(loaded, gpu or (known.gpu if known and not loaded.gpu else None))
    model, assumed = choose_driver(driver, known.driver if known else None)
    assumptions += assumed
    if known is None:
        return Lowered(loaded, chosen, model, assumptions)
    if known.gpu != chosen.chip_name or nearest_driver(known.driver) is not model:
        other = known.gpu if known.gpu != chosen.chip_name else known.driver
        return Lowered(loaded, chosen, model, [*assumptions, f"the capture's facts are for {other}, and are not used"])
    return Lowered(with_facts(loaded, known), chosen, model, [*assumptions, _what_is_known(loaded, known)], known)
