"""`lower`: choosing the GPU and the facts to lower with."""

from pm4.dumps.reader import DumpSource, read_dump
from pm4.hardware.chips import CHIPS
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, as_gpu, find_gpu
from pm4.hardware.relatives import RELATIVES
from pm4.importers.load import TraceSource, load_trace
from pm4.lowering.lowered import Lowered
from pm4.trace.captured_facts import is_modelled_driver, read_replay, with_replay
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


def lower(trace: TraceSource, gpu: Gpu | str | None = None, *, facts: DumpSource | None = None) -> Lowered:
    """Turn a trace into packets. `facts` is a capture of the same trace, for its addresses and the compiler's facts."""
    loaded, capture = load_trace(trace), None if facts is None else read_dump(facts)
    chosen, assumptions = choose_gpu(loaded, gpu or (capture.gpu if capture and not loaded.gpu else None))
    if capture is None:
        return Lowered(loaded, chosen, assumptions)
    replay = read_replay(capture.replay)
    loaded, said = with_replay(loaded, replay, chosen)
    is_usable = replay.gpu == chosen.chip_name and is_modelled_driver(capture.driver)
    return Lowered(loaded, chosen, [*assumptions, said], replay if is_usable else None)
