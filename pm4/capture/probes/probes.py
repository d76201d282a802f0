"""All the graphics probes for a trace."""

from collections.abc import Mapping

from msgspec.structs import replace

from pm4.capture.graphics_probes.images import add_image, can_probe, read_image
from pm4.capture.graphics_probes.own_shaders import add_own_work, read_own_work
from pm4.capture.graphics_probes.pipelines import PipelineProbes
from pm4.capture.graphics_probes.steps import Plan, Results
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Target
from pm4.importers.load import load_trace
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.setup import graphics_pipeline
from pm4.lowering.state.descriptors import known_shader
from pm4.stream.memory import KnownShader
from pm4.stream.stream import Stream
from pm4.trace.captured_facts import ReplayRecord, fingerprint, image_fingerprint, own_shader_purpose
from pm4.trace.graphics_facts import Extent
from pm4.trace.model import Submit, Trace, as_run


class GraphicsProbes:
    """`trace` is the one to replay, and `primaries` the command buffers to submit after it."""

    def __init__(self, trace: Trace) -> None:
        self._plan = plan = Plan(trace)
        add_own_work(plan)
        self._images = [name for name, each in trace.images.items() if can_probe(each)]
        for name in self._images:
            plan.submit(add_image(plan, name))
        self._pipelines = PipelineProbes(plan)
        for name in filter(None, dict.fromkeys(bound.graphics.pipeline for *_, bound in as_run(trace))):
            if not trace.pipelines[name].is_of_shader_objects:
                self._pipelines.add(name)
        self.trace, self.primaries = load_trace(plan.document), plan.primaries

    def read(self, stream: Stream, images: Mapping[str, Extent]) -> tuple[ReplayRecord, dict[int, KnownShader]]:
        """The facts, and each shader by its address. `images` has the address and the size of each."""
        trace, results, shaders = self._plan.trace, Results(stream, self._plan.labels), dict[int, KnownShader]()
        facts = ReplayRecord(stream.gpu.chip_name)
        for name in self._images:
            facts.images[image_fingerprint(trace, name)] = read_image(results, name, trace.images[name], *images[name])
        submitted = replace(self.trace, submits=[Submit([each]) for each in self.primaries])
        for name, (addresses, code) in read_own_work(
            results, Lowered(submitted, stream.gpu, [], facts), self._plan.labels
        ).items():
            facts.own[own_shader_purpose(name)] = code
            shaders |= dict.fromkeys(addresses, KnownShader(name, name, {}))
        for name, each, addresses in self._pipelines.read(results):
            facts.pipelines[key := fingerprint(trace, name)] = each
            made = graphics_pipeline(
                trace, name, Target(stream.gpu, Queue.GRAPHICS), AddressSpace(trace, stream.gpu.chip), each
            )
            shaders |= {
                address: known_shader(trace, name, program, key, stream.gpu.chip)
                for address, program in zip(addresses, made.all_programs, strict=False)
            }
        return facts, shaders
