"""Prologs and epilogs: the ends of shaders that are compiled at draw time, once the state that they need is known.

In RADV: radv_emit_vertex_input, radv_emit_ps_epilog_state.
"""

from collections.abc import Iterator, Sequence

from pm4.lowering.cs.emitter import Write
from pm4.lowering.drawing.binding import set_exports
from pm4.lowering.pipeline.dirty import BIT, bits
from pm4.lowering.pipeline.exports import alpha_needs, exports_for
from pm4.lowering.pipeline.graphics_pipeline import FRAGMENT, VERTEX, GraphicsPipeline
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.lowering.state.command_buffer import CommandBufferState
from pm4.lowering.state.graphics import GraphicsValues
from pm4.radv.behaviours import Behaviour
from pm4.radv.user_data import UserSgpr
from pm4.trace.state.draw_state import VertexInput
from pm4.vk.formats import texel_format

_EPILOG_INPUTS = bits(
    "targets color_write_mask color_blend_enable color_blend_equation alpha_to_coverage_enable alpha_to_one_enable"
    " color_attachment_locations"
)


def choose_epilog(state: CommandBufferState, pipeline: GraphicsPipeline) -> None:
    graphics = state.graphics
    if pipeline is graphics.emitted_pipeline and not graphics.dirty & _EPILOG_INPUTS:
        return
    exports = exports_for(
        graphics.values, graphics.targets.formats.colours, pipeline.interfaces.get(FRAGMENT), state.chip
    )
    if {
        "alpha_to_coverage_enable",
        "alpha_to_one_enable",
    } <= pipeline.static.keys():  # Then the shader itself exports depth.
        exports = exports._replace(depth=pipeline.exports.depth)
    graphics.epilog_exports = exports
    set_exports(state, pipeline, exports._replace(is_estimated=pipeline.is_estimated))
    graphics.dirty |= BIT["epilog"]


def _epilog_details(values: GraphicsValues, formats: Sequence[str]) -> Iterator[object]:
    """For each target: the channels that are needed, and whether the sign of a zero may be lost."""
    needs_alpha = alpha_needs(values)
    for slot, name in enumerate(formats):
        format, mask = texel_format(name), values.color_write_mask[slot]
        if format.channels and mask:
            channels = format.channel_mask & mask | needs_alpha[slot] << 3
            yield slot, channels, not format.is_float or bool(values.color_blend_enable[slot])
        elif slot == 0:
            yield needs_alpha[0]


def emit_epilog(state: CommandBufferState) -> None:
    graphics, pipeline = state.graphics, state.graphics.pipeline
    assert pipeline is not None
    program = pipeline.programs[FRAGMENT]
    values = graphics.values
    coverage = (
        values.alpha_to_coverage_enable
        and values.alpha_to_one_enable
        and state.driver.does(Behaviour.DIRTIES_ON_CHANGE)
    )
    details = (
        _epilog_details(values, graphics.targets.formats.colours) if state.driver.does(Behaviour.TRIMS_EPILOG) else ()
    )
    key = (
        graphics.epilog_exports[:3],
        int(values.alpha_to_one_enable),
        bool(coverage),
        values.color_attachment_locations,
        *details,
    )
    if graphics.last.epilog != key:
        graphics.last.epilog = key
        state.cs.write(*pipeline.epilog_writes)
        address = state.device.place(ShaderPart(pipeline.name, UserSgpr.EPILOG, key))
        state.cs.set_registers(
            program.register_of(UserSgpr.EPILOG),
            [address.low],
            "point at the epilog, which exports colours as these targets need them",
        )


def _prolog_key(state: CommandBufferState, pipeline: GraphicsPipeline) -> tuple[object, ...]:
    """It loads most attributes through their descriptors' formats, so only the awkward ones tell prologs apart."""
    graphics, found = state.graphics, []
    for attribute in graphics.values.vertex_input.attributes:
        format, region = texel_format(attribute.format), state.bound.vertex_buffers.get(attribute.binding)
        place = graphics.strides.get(attribute.binding, 0) | (region.offset + attribute.offset if region else 0)
        is_awkward = format.block_bytes in (3, 6) or place % min(format.block_bytes, 4)
        if attribute.location in pipeline.interfaces[VERTEX].inputs and (attribute.divisor is not None or is_awkward):
            found.append(
                (
                    attribute.location,
                    attribute.divisor and min(attribute.divisor, 2),
                    attribute.format if is_awkward else "",
                )
            )
    return tuple(found)


def _divisors(given: VertexInput, pipeline: GraphicsPipeline) -> list[int]:
    """Of the attributes that advance only every few instances, in the order of their locations."""
    divisors = {attribute.location: attribute.divisor or 0 for attribute in given.attributes}
    return [
        divisors[location] for location in sorted(pipeline.interfaces[VERTEX].inputs) if divisors.get(location, 0) > 1
    ]


def emit_prolog(state: CommandBufferState) -> None:
    graphics, pipeline = state.graphics, state.graphics.pipeline
    assert pipeline is not None
    program = pipeline.first_program
    if UserSgpr.PROLOG not in program.slots:
        return
    key, old = _prolog_key(state, pipeline), graphics.last.prolog
    divisors = _divisors(graphics.values.vertex_input, pipeline)
    graphics.last.prolog = key, len(divisors)
    if old is None or old[0] != key:
        address = state.device.place(ShaderPart(pipeline.name, UserSgpr.PROLOG, key))
        why = "start the vertex shader at a prolog, which loads the attributes as they now are"
        state.cs.write(Write(program.code_register, [address.bits(8, 32)], why), *pipeline.prolog_writes)
    if old is None or old[1] or divisors:
        inputs = program.address
        if divisors:
            inputs = state.upload("divisors", 8 + 8 * len(divisors))
            state.device.divisors[inputs.symbol] = divisors
        state.cs.set_registers(
            program.register_of(UserSgpr.PROLOG), inputs.halves, "tell the prolog where the shader goes on"
        )
