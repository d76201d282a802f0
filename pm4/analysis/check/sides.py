"""The model and the dump as the two sides of a comparison, and how far the model is to be believed."""

from pm4.analysis.compare.addresses import AddressBook, Place
from pm4.analysis.compare.context import Context, Trust
from pm4.analysis.compare.steps import side_of_model, side_of_stream
from pm4.lowering.lowered import Lowered
from pm4.radv.versions import mesa_series
from pm4.stream.stream import Stream
from pm4.support.findings import Finding
from pm4.trace.model import Trace
from pm4.vk.formats import can_be_target


def _trust(lowered: Lowered, stream: Stream) -> Trust:
    estimated = [surface for surface in lowered.surfaces if surface.is_estimated]
    return Trust(
        is_same_driver=mesa_series(stream.dump.driver or lowered.facts.driver) == lowered.driver.name,
        knows_compiler=True,
        knows_layouts=not any(can_be_target(surface.image.format) for surface in estimated),
        # One such pipeline puts all draws in doubt, since RADV keeps that state for later pipelines.
        knows_shading=not any(pipeline.guesses_sample_shading for pipeline in lowered.graphics_pipelines.values()),
    )


def context_of(lowered: Lowered, stream: Stream, book: AddressBook, findings: list[Finding]) -> Context:
    """`findings` gets what is wrong with the dump's packets in themselves."""

    def place(address: int) -> Place | None:
        found = lowered.addresses.at(address)
        return found and Place(*found)

    reference, subject = side_of_model(lowered), side_of_stream(stream, findings, lowered.generated)
    context = Context(reference, subject, book, place, _trust(lowered, stream))
    estimated = [surface for surface in lowered.surfaces if surface.is_estimated]
    context.loose = {surface.address.symbol or "": surface.image.mip_levels == 1 for surface in estimated}
    context.loose_ranges = [
        (range(surface.address.stand_in, surface.address.stand_in + surface.size), surface.image.mip_levels == 1)
        for surface in estimated
        if surface.address.symbol is None
    ]
    return context


def buffers_without_calls(stream: Stream) -> set[str]:
    """Those of the submissions that hold no recorded call. They are the driver's, such as the window system's copy."""
    with_calls = {buffer.submission for buffer in stream.dump.buffers if buffer.calls}
    return {buffer.name for buffer in stream.dump.buffers if buffer.submission not in with_calls}


def has_the_traces_calls(trace: Trace, stream: Stream) -> bool:
    """Whether the dump's recorded calls are this trace's very commands."""
    buffers = {name.partition("@")[0]: buffer for name, buffer in trace.command_buffers.items()}
    spans = {span.command_buffer: span for spans in stream.calls.values() for span in spans}
    for name, recorded in spans.items():
        if name not in buffers and name not in trace.command_buffers:
            return False
        commands = (trace.command_buffers.get(name) or buffers[name]).commands
        if recorded.positions is not None:
            if max(recorded.positions, default=-1) >= len(commands):
                return False
        elif len(commands) != len(recorded.names) - 2:
            return False
    submitted = {name.partition("@")[0] for submit in trace.submits for name in submit.command_buffers}
    return bool(spans) and submitted <= {name.partition("@")[0] for name in spans}
