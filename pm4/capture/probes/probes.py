"""All the probes for a trace."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pm4.capture.probes.images import add_image, can_probe, read_image
from pm4.capture.probes.meta import MetaProbes, read_meta_shaders
from pm4.capture.probes.pipelines import PipelineProbes
from pm4.capture.probes.plan import Plan, Results
from pm4.capture.valid_forms import pushed_layouts
from pm4.importers.load import load_trace
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import compute_program
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.setup import graphics_pipeline
from pm4.lowering.state.descriptors import known_shader
from pm4.radv.facts import Extent, Facts
from pm4.stream.memory import KnownShader
from pm4.stream.stream import Stream
from pm4.trace.commands.binding import CmdBindPipeline
from pm4.trace.fingerprints import fingerprint, image_fingerprint
from pm4.trace.model import Submit, Trace


class Probes:
    """`trace` has the probes' objects and command buffers. It submits none: `primaries` names those to submit."""

    def __init__(self, trace: Trace) -> None:
        self._plan = plan = Plan(trace)
        meta = MetaProbes(plan)
        for name in dict.fromkeys(name for submit in trace.submits for name in submit.command_buffers):
            meta.add(name)
        self._meta_primaries = list(plan.primaries)
        self._images = [name for name, image in trace.images.items() if can_probe(image)]
        for name in self._images:
            plan.submit(add_image(plan, name))
        commands = [command for buffer in trace.command_buffers.values() for command in buffer.commands]
        sizes = {getattr(command, "patch_control_points", 0) for command in commands} - {0}
        self._pipelines = PipelineProbes(plan, sizes, pushed_layouts(trace))
        bound = dict.fromkeys(command.pipeline for command in commands if isinstance(command, CmdBindPipeline))
        bound |= {
            name: None
            for name, pipeline in trace.pipelines.items()
            if pipeline.is_of_shader_objects and not pipeline.stages
        }
        for name in bound:
            self._pipelines.add(name)
        self.compute_pipelines = [name for name in bound if not trace.pipelines[name].stages]
        self.trace, self.primaries = load_trace(plan.document | {"submits": []}), plan.primaries

    def read(
        self, stream: Stream, images: Mapping[str, Extent], statistics: Mapping[str, Mapping[str, int]]
    ) -> tuple[Facts, dict[int, KnownShader]]:
        """The facts, and each shader by its address. `images` has the address and the size of each."""
        trace, results, shaders = self._plan.trace, Results(stream, self._plan.labels), dict[int, KnownShader]()
        gpu, driver = stream.gpu, results.driver
        facts = Facts(gpu.chip_name, stream.dump.driver or "")
        for name in self._images:
            facts.images[image_fingerprint(trace, name)] = read_image(results, name, trace.images[name], *images[name])
        submitted = replace(self.trace, submits=[Submit([name]) for name in self._meta_primaries])
        for shader, known in read_meta_shaders(
            results, Lowered(submitted, gpu, driver, [], facts), self._plan.labels
        ).items():
            facts.meta[shader.key] = known
            shaders |= {program.instance: KnownShader(str(shader), shader.key, {}) for program in known.programs}
        for name, known in self._pipelines.read(results, statistics):
            facts.pipelines[key := fingerprint(trace, name)] = known
            addresses = AddressSpace(replace(trace, buffers={}), gpu.chip)
            programs: Sequence[Program] = (
                graphics_pipeline(trace, name, gpu, driver, addresses, known).all_programs
                if trace.pipelines[name].stages
                else [compute_program(trace, name, gpu, driver, addresses, known)]
            )
            for program in programs:
                shaders[program.facts.instance] = known_shader(trace, name, program, key, gpu.chip, driver)
        return facts, shaders
