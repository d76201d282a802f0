"""All the probes for a trace."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pm4.capture.driver_process import Job, Outcome
from pm4.capture.probes.blocks import add_block_views
from pm4.capture.probes.images import add_images, first_of_like_images, read_image, read_levels
from pm4.capture.probes.meta import MetaProbes, read_meta_shaders
from pm4.capture.probes.parts import PartProbes
from pm4.capture.probes.pipelines import PipelineProbes
from pm4.capture.probes.plan import Plan, Results
from pm4.capture.probes.sdma import add_window, copied_parts, read_windows
from pm4.capture.valid_forms import pushed_layouts
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.capture.reader import read_capture
from pm4.hardware.gpus import Gpu
from pm4.importers.load import load_trace
from pm4.lowering.cs.addresses import AddressSpace
from pm4.lowering.descriptors.layout import known_shader
from pm4.lowering.lowered import Lowered
from pm4.lowering.pipeline.compute_program import compute_program
from pm4.lowering.pipeline.parts import ShaderPart
from pm4.lowering.pipeline.program import Program
from pm4.lowering.pipeline.setup import graphics_pipeline, graphics_programs
from pm4.radv.driver import Driver
from pm4.radv.facts import Facts, ImageFacts, PipelineFacts
from pm4.radv.user_data import UserSgpr
from pm4.radv.versions import radv_settings, with_settings
from pm4.stream.memory import KnownShader
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.trace.commands.binding import CmdBindPipeline
from pm4.trace.commands.generated import CmdExecuteGeneratedCommands
from pm4.trace.fingerprints import (
    block_fingerprint,
    fingerprint,
    image_fingerprint,
    view_fingerprint,
    window_fingerprint,
)
from pm4.trace.json.to_json import record_json
from pm4.trace.model import Trace
from pm4.trace.objects.shaders import can_reflect
from pm4.trace.submits import Submit
from pm4.vk.formats import can_be_target
from pm4.vk.registry import COMPUTE_BIND_POINT


class Probed(NamedTuple):
    """The facts of a trace, and its shaders by the addresses that they had in the probes' process."""

    facts: Facts
    shaders: dict[int, KnownShader]


def _programs(
    trace: Trace, name: str, gpu: Gpu, driver: Driver, addresses: AddressSpace, known: PipelineFacts
) -> Sequence[Program]:
    if not trace.pipelines[name].stages:
        return [compute_program(trace, name, gpu, driver, addresses, known)]
    if known.task:
        made = graphics_pipeline(trace, name, gpu, driver, addresses, known)
        return [*made.all_programs, *filter(None, [made.task])]
    # Only reflection tells which sets a table is for, and it is slow.
    has_table = any(program.user_data.set_table is not None for program in known.programs)
    shaders = trace.shaders(name) if has_table else {}
    return graphics_programs(trace, name, gpu.chip, driver, addresses, shaders, known, has_facts=True)


class Probes:
    """`trace` has the probes' objects and command buffers. It submits none: `primaries` names those to submit."""

    def __init__(self, trace: Trace) -> None:
        self._plan = plan = Plan(trace)
        meta = MetaProbes(plan)
        for name in dict.fromkeys(name for submit in trace.submits for name in submit.command_buffers):
            meta.add(name)
        self._meta_primaries = list(plan.primaries)
        self._like_images: dict[str, list[str]] = defaultdict(list)
        for name, first in first_of_like_images(trace).items():
            if can_be_target(trace.images[name].format):
                self._like_images[first].append(name)
        for first, *others in self._like_images.values():
            add_images(plan, first, others)
        self._block_views = add_block_views(plan)
        self._windows = sorted(copied_parts(trace))
        for view in self._windows:
            add_window(plan, view)
        commands = [command for buffer in trace.command_buffers.values() for command in buffer.commands]
        sizes = {getattr(command, "patch_control_points", 0) for command in commands} - {0}
        self._pipelines = PipelineProbes(plan, sizes, pushed_layouts(trace))
        bound = dict.fromkeys(command.pipeline for command in commands if isinstance(command, CmdBindPipeline))
        bound |= {name: None for name, pipeline in trace.pipelines.items() if pipeline.is_of_shader_objects}
        self._unprobed = [name for name in bound if not all(map(can_reflect, trace.pipelines[name].shader_stages))]
        bound = {name: None for name in bound if name not in self._unprobed}
        for name in bound:
            self._pipelines.add(name)
        for command in commands:
            if isinstance(command, CmdExecuteGeneratedCommands):
                self._pipelines.add_generation(command)
        self._parts = PartProbes(plan, self._pipelines)
        self._parts.add(bound)
        self.compute_pipelines = [name for name in bound if trace.pipelines[name].bind_point == COMPUTE_BIND_POINT]
        self.trace, self.primaries = load_trace(plan.document | {"submits": []}), plan.primaries

    def job(self, trace: Trace, gpu: Gpu, log: str) -> Job:
        """The job that replays `trace`, and then writes the probes' submissions to `log`."""
        both = replace(
            self.trace,
            command_buffers=trace.command_buffers | self.trace.command_buffers,
            descriptor_sets=trace.descriptor_sets | self.trace.descriptor_sets,
            submits=trace.submits,
        )
        views = [name for name, view in trace.image_views.items() if trace.images[view.image].format != "UNDEFINED"]
        views += self._block_views
        return Job(
            record_json(both),
            probes=self.primaries,
            repeats=self._plan.repeats,
            probe_log=log,
            gpu=gpu.name,
            statistics=self.compute_pipelines,
            views=views,
        )

    def _layouts(self, results: Results, outcome: Outcome) -> dict[str, ImageFacts]:
        layouts = {}
        for first, *others in self._like_images.values():
            image = self._plan.trace.images[first]
            layouts[first] = read_image(results, first, image, *outcome.images[first])
            for name in others:
                if name in outcome.twins:
                    layouts[name] = layouts[outcome.twins[name]]
                else:
                    levels = read_levels(results, name, image, outcome.images[name][0])
                    layouts[name] = replace(layouts[first], levels=levels)
        return layouts

    def read(self, log: str, gpu: Gpu, outcome: Outcome) -> Probed:
        dump = read_capture(CaptureLines("the probes", partial(files.lines, log)))
        dump.driver = outcome.driver
        stream, images, statistics = Stream(dump, gpu), outcome.images, outcome.statistics
        trace, labels = self._plan.trace, self._plan.labels_as_run(outcome.twins)
        results, shaders = Results(stream, labels, self._plan.only_writes), dict[int, KnownShader]()
        facts = Facts(gpu.name, outcome.driver, unprobed=self._unprobed, settings=radv_settings(os.environ))
        driver = with_settings(results.driver, facts.settings)
        for name, layout in self._layouts(results, outcome).items():
            facts.images[image_fingerprint(trace, name)] = layout
        for window, fields in read_windows(stream, self._windows, {name: start for name, (start, _) in images.items()}):
            facts.sdma_windows[window_fingerprint(trace, window)] = fields
        for view, is_storage, bits in outcome.descriptors:
            if view in self._block_views:
                facts.descriptors[block_fingerprint(trace, self._block_views[view], is_storage)] = bits
            else:
                facts.descriptors[view_fingerprint(trace, view, is_storage)] = bits

        def lowered(primaries: Iterable[str]) -> Lowered:
            submitted = replace(self.trace, submits=[Submit([name]) for name in primaries])
            return Lowered(submitted, gpu, driver, [], facts)

        for shader, known in read_meta_shaders(results, lowered(self._meta_primaries), labels).items():
            facts.meta[shader.key] = known
            shaders |= {
                program.instance: KnownShader(str(shader), shader.key, {}, program.code_hash)
                for program in known.programs
            }

        addresses = AddressSpace(replace(trace, buffers={}), gpu.chip)
        for name, known in self._pipelines.read(results, statistics):
            facts.pipelines[key := fingerprint(trace, name)] = known
            if code := self._pipelines.traversal_code(results, name, known):
                facts.parts[ShaderPart(name, UserSgpr.RAY_TRAVERSAL).key(key)] = [code]
            for program in _programs(trace, name, gpu, driver, addresses, known):
                shaders[program.facts.instance] = known_shader(trace, name, program, key, gpu.chip, driver)._replace(
                    code=results.code_up_to_marker(program.facts.instance)
                )
        for part, code in self._parts.read(results, lowered(self._parts.primaries.values())):
            key = part.key(fingerprint(trace, part.pipeline))
            facts.parts[key] = sorted({code, *facts.parts.get(key, ())})
        return Probed(facts, shaders)
