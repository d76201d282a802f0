"""OpenCL's launches as Vulkan commands, in the way that an OpenCL-on-Vulkan layer records them."""

import os
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import msgspec

from pm4.importers.opencl.arguments import ArgumentBlock, given_arguments, local_bytes
from pm4.importers.opencl.supplied import buffer_for, fact_about, literal_sampler, opaque_descriptor
from pm4.shader.model import Argument, Carrier, ComputeShader
from pm4.support.dwords import align_up, ceil_div
from pm4.support.errors import InputError
from pm4.support.text import by
from pm4.trace.command import Command
from pm4.trace.commands.binding import CmdBindDescriptorSets, CmdBindPipeline, CmdPushConstants
from pm4.trace.commands.dispatch import CmdDispatch, EnqueueKernel
from pm4.trace.commands.synchronisation import CmdPipelineBarrier, MemoryBarrier
from pm4.trace.complete.default_layouts import unused_name
from pm4.trace.errors import Broken, named, path_of, refuse
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import Pipeline
from pm4.trace.objects.resources import Descriptor, DescriptorSet, DeviceBuffer
from pm4.trace.scalars import Accesses, Stages, Values, contents_of
from pm4.vk.registry import ACCESS, STAGE

_USUAL_GROUP = 64
_FACTS = ("channel order", "channel type", "sampler mask")
Sizes = tuple[int, ...]


class _Region(NamedTuple):
    """A part of the NDRange whose work-groups all have one size."""

    start: Sizes
    groups: Sizes
    local: Sizes


def expand_launches(trace: Trace) -> None:
    for name, command_buffer in trace.command_buffers.items():
        if EnqueueKernel not in map(type, command_buffer.commands):
            continue
        expanded: list[Command] = []
        bound_pipeline: Command | None = None
        for position, command in enumerate(command_buffer.commands):
            if not isinstance(command, EnqueueKernel):
                expanded.append(command)
                bound_pipeline = None
                continue
            if expanded and isinstance(expanded[-1], CmdDispatch):
                expanded.append(_in_order_barrier())
            try:
                for call in _NdRange(trace, command).commands():
                    if call != bound_pipeline:
                        expanded.append(call)
                    if isinstance(call, CmdBindPipeline):
                        bound_pipeline = call
            except (Broken, InputError) as error:
                keys = error.keys if isinstance(error, Broken) else ()
                raise refuse(path_of("commandBuffers", name, "commands", position, *keys), str(error)) from None
        command_buffer.commands = expanded


def _in_order_barrier() -> Command:
    """In an OpenCL queue each kernel sees all that the one before it wrote."""
    compute = Stages(STAGE("COMPUTE_SHADER"))
    memory = MemoryBarrier(
        src_access_mask=Accesses(ACCESS("SHADER_WRITE")),
        dst_access_mask=Accesses(ACCESS("SHADER_READ SHADER_WRITE UNIFORM_READ")),
    )
    return CmdPipelineBarrier(
        "vkCmdPipelineBarrier", memory_barriers=[memory], src_stage_mask=compute, dst_stage_mask=compute
    )


def _triple(sizes: list[int], filler: int) -> Sizes:
    return (*sizes, filler, filler, filler)[:3]


def is_size_open(shader: ComputeShader) -> bool:
    """Whether the launch may choose the work-group size."""
    return bool(shader.caveats) if shader.code_object else any(spec_id is not None for spec_id in shader.size_spec_ids)


def local_size(shader: ComputeShader, global_size: list[int], wanted: list[int]) -> Sizes:
    if wanted:
        return _triple(wanted, 1)
    if is_size_open(shader) and (shader.is_opencl or shader.work_items == 1):
        return max(size for size in range(1, _USUAL_GROUP + 1) if global_size[0] % size == 0), 1, 1
    return shader.workgroup_size


class _NdRange:
    """Turns one `clEnqueueNDRangeKernel` into Vulkan commands."""

    def __init__(self, trace: Trace, command: EnqueueKernel) -> None:
        shader = trace.shader(command.kernel)
        if shader is None:
            raise Broken("this pipeline has no code", "kernel")
        for key, sizes in (("globalWorkSize", command.global_work_size), ("localWorkSize", command.local_work_size)):
            if len(sizes) > 3 or 0 in sizes or (not sizes and key == "globalWorkSize"):
                raise Broken("a work size has one to three parts, none of them 0", key)
        self._trace, self._command, self._shader = trace, command, shader
        self._global = _triple(command.global_work_size, 1)
        self._offset = _triple(command.global_work_offset, 0)
        self._local = local_size(shader, command.global_work_size, command.local_work_size)
        self._arguments = given_arguments(shader, command.args)
        self._program = os.path.basename(trace.pipelines[command.kernel].module or command.kernel)
        self._takes = {argument.name for argument in shader.implicit}
        if any(self._offset) and not self._takes & {"global_offset", "region_offset"}:
            raise Broken("this kernel cannot take an offset; clspv adds that with -global-offset", "globalWorkOffset")

    def commands(self) -> Iterator[Command]:
        for number, region in enumerate(self._regions()):
            name = self._specialised(region)
            layout = self._trace.pipelines[name].layout
            yield CmdBindPipeline("vkCmdBindPipeline", name)
            if number == 0:
                for index, set_name in self._sets(layout):
                    yield CmdBindDescriptorSets("vkCmdBindDescriptorSets", [set_name], layout, index)
            if values := self._pushed(region, layout):
                yield CmdPushConstants("vkCmdPushConstants", values, layout)
            yield CmdDispatch("vkCmdDispatch", *region.groups)

    def _regions(self) -> list[_Region]:
        sizes, local = self._global, self._local
        groups = tuple(map(ceil_div, sizes, local))
        if all(size % part == 0 for size, part in zip(sizes, local, strict=True)):
            return [_Region((0, 0, 0), groups, local)]
        problem = (
            f"the local size {by(local)} does not divide the global size {by(sizes)}, and Vulkan launches only whole"
            " work-groups of one size."
        )
        if "region_offset" not in self._takes or not is_size_open(self._shader):
            rounded = tuple(map(align_up, sizes, local))
            self._trace.notes.append(
                f"{problem} OpenCL 1.2 would refuse this launch with CL_INVALID_WORK_GROUP_SIZE. It is rounded up to"
                f" {by(rounded)}, as programs do, so the kernel must keep the extra work-items within bounds itself"
            )
            return [_Region((0, 0, 0), groups, local)]
        axes = [
            [part for part in ((0, size // step, step), (size - size % step, 1, size % step)) if part[1] and part[2]]
            for size, step in zip(sizes, local, strict=True)
        ]
        regions = [_Region(*zip(*parts, strict=True)) for parts in product(*axes)]
        self._trace.notes.append(
            f"{problem} OpenCL 2.0 allows smaller groups at the edges, so the launch becomes {len(regions)}"
            " dispatches, each with its own pipeline and a region offset"
        )
        return regions

    def _implicit(self, region: _Region) -> dict[str, Sizes]:
        return {
            "local_size": self._local,
            "global_size": self._global,
            "global_offset": self._offset,
            "work_dim": (len(self._command.global_work_size),),
            "group_count": tuple(map(ceil_div, self._global, self._local)),
            "region_offset": tuple(a + b for a, b in zip(region.start, self._offset, strict=True)),
            "region_group_offset": tuple(a // b for a, b in zip(region.start, self._local, strict=True)),
        }

    def _of(self, *carriers: Carrier) -> Iterator[tuple[Argument, Any]]:
        return ((argument, value) for argument, value in self._arguments if argument.carrier in carriers)

    def _specialised(self, region: _Region) -> str:
        trace, shader, kernel = self._trace, self._shader, self._command.kernel
        base = trace.pipelines[kernel]
        if shader.code_object:
            lds = sum(align_up(local_bytes(*local), 16) for local in self._of(Carrier.LOCAL))
            wanted = msgspec.structs.replace(base, workgroup_size=list(region.local), dynamic_lds_size=lds)
        else:
            wanted = msgspec.structs.replace(base, specialization=base.specialization | self._constants(region))
        name = kernel if wanted == base else f"{kernel}.{'x'.join(map(str, region.local))}"
        name = self._pipeline_like(wanted, name)
        made = trace.shader(name)
        if made and made.workgroup_size != region.local:
            raise Broken(f"the kernel fixes its work-group size at {by(made.workgroup_size)}", "localWorkSize")
        return name

    def _pipeline_like(self, wanted: Pipeline, name: str) -> str:
        pipelines = self._trace.pipelines
        if pipelines.get(name, wanted) != wanted:
            name = next(
                (key for key, pipeline in pipelines.items() if pipeline == wanted), unused_name(name, pipelines)
            )
        pipelines[name] = wanted
        return name

    def _constants(self, region: _Region) -> dict[int, int]:
        implicit = self._implicit(region)
        constants: dict[int, int] = {}
        for hidden in self._shader.implicit:
            constants |= dict(zip(hidden.spec_ids, implicit[hidden.name], strict=False))
        for spec_id, size in zip(self._shader.size_spec_ids, region.local, strict=False):
            if spec_id is not None:
                constants[spec_id] = size
        for argument, value in self._of(Carrier.LOCAL):
            constants[argument.spec_id] = ceil_div(local_bytes(argument, value), max(argument.size, 1))
        return constants

    def _sets(self, layout: str) -> Iterator[tuple[int, str]]:
        trace, kernel = self._trace, self._command.kernel
        sets: dict[int, dict[int, list[Descriptor]]] = {}
        for argument, value in self._of(Carrier.DESCRIPTOR):
            names = value if isinstance(value, list) else [value]
            if argument.opaque:
                sets.setdefault(argument.set, {})[argument.binding] = [
                    opaque_descriptor(trace, argument, name and str(name)) for name in names
                ]
                continue
            for name in names:
                if name is not None:
                    named(trace.buffers, "buffer", str(name), "args")
            sets.setdefault(argument.set, {})[argument.binding] = [Descriptor(name) for name in names]
        blocks: dict[tuple[int, int], ArgumentBlock] = {}
        for argument, value in self._of(Carrier.BLOCK):
            blocks.setdefault((argument.set, argument.binding), ArgumentBlock(trace)).put(argument, value)
        for supplied in self._shader.supplied:
            if supplied.set is None:
                continue
            if supplied.kind in _FACTS:
                block = blocks.setdefault((supplied.set, supplied.binding), ArgumentBlock(trace))
                block.put_numbers(supplied.offset, 4, [fact_about(trace, supplied, self._arguments)])
            elif supplied.kind == "literal sampler":
                sets.setdefault(supplied.set, {})[supplied.binding] = [
                    literal_sampler(trace, self._program, supplied.number)
                ]
            else:
                sets.setdefault(supplied.set, {})[supplied.binding] = [
                    Descriptor(buffer_for(trace, self._program, supplied))
                ]
        for (number, binding), block in blocks.items():
            name = unused_name(f"{kernel}.arguments", trace.buffers)
            values = block.values()
            trace.buffers[name] = DeviceBuffer(align_up(4 * len(values), 16), memory="host", data=contents_of(values))
            sets.setdefault(number, {})[binding] = [Descriptor(name)]
        for number, bindings in sorted(sets.items()):
            set_layouts = trace.pipeline_layouts[layout].set_layouts
            name = unused_name(f"{kernel}.set{number}", trace.descriptor_sets)
            trace.descriptor_sets[name] = DescriptorSet(bindings, (set_layouts[number:] or [""])[0] or "")
            yield number, name

    def _pushed(self, region: _Region, layout: str) -> Values:
        shader = self._shader
        block = ArgumentBlock(self._trace, self._trace.pipeline_layouts[layout].push_constant_size)
        for argument, value in self._of(Carrier.PUSH_CONSTANT, Carrier.KERNARG):
            block.put(argument, value)
        if shader.code_object:
            start = align_up(shader.lds_bytes, 16)
            for argument, value in self._of(Carrier.LOCAL):
                block.put_numbers(argument.offset, 4, [start])
                start += align_up(local_bytes(argument, value), 16)
        for given in (supplied for supplied in shader.supplied if supplied.set is None):
            if given.kind in _FACTS:
                block.put_numbers(given.offset, 4, [fact_about(self._trace, given, self._arguments)])
            else:
                pointer = Argument(given.kind, "void*", Carrier.PUSH_CONSTANT, True, offset=given.offset)
                block.put(pointer, buffer_for(self._trace, self._program, given))
        implicit = self._implicit(region)
        for hidden in shader.implicit:
            # Lowering fills in a code object's hidden sizes, since a plain vkCmdDispatch needs them too.
            if hidden.size and (not shader.code_object or hidden.name in ("global_offset", "work_dim")):
                numbers = implicit[hidden.name]
                block.put_numbers(hidden.offset, hidden.size // len(numbers), numbers)
        return block.values()
