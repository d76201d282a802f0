"""`explain`: of a trace, of a dump, or of a trace with the real driver's dump."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from pm4.analysis.check.check import Checking
from pm4.analysis.check.report import Report
from pm4.analysis.common.parts import DumpParts
from pm4.analysis.common.sources import Input, as_stream
from pm4.analysis.explain.arguments import ArgumentPath, argument_paths
from pm4.analysis.explain.attribution import attributed
from pm4.analysis.explain.batching import Batching, Merging, merging, repeated
from pm4.analysis.explain.code import KernelCode, kernel_code
from pm4.analysis.explain.dispatches import ExplainedDispatch
from pm4.analysis.explain.frames import frames_of, is_barrier
from pm4.analysis.explain.overview import Overview, overview_of
from pm4.analysis.hang.cp_position import submissions_of
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.reader import DumpSource, read_dump
from pm4.hardware.gpus import Gpu
from pm4.importers.calls.call import Progress
from pm4.importers.load import TraceSource, load_trace, trace_parts
from pm4.lowering.lower import Lowering, facts_of, lower
from pm4.lowering.lowered import Lowered
from pm4.lowering.submit.ibs import Ib
from pm4.packets.packet import Origin, Packet
from pm4.radv.driver import Driver
from pm4.stream.stream import Stream
from pm4.support import files
from pm4.support.findings import CommandRef, Finding
from pm4.support.selection import WHOLE_RUN, Window
from pm4.trace.model import as_run
from pm4.trace.work import Dispatching

_USUAL_BATCH = 10


@dataclass
class DumpExplanation:
    """What `explain` can say of a dump that has no trace."""

    stream: Stream
    overview: Overview
    findings: list[Finding]


@dataclass
class Explanation:
    """With a dump, `ibs` are the real driver's, and `report` is what `check` makes of them."""

    lowered: Lowered
    dispatches: list[ExplainedDispatch]
    batching: Batching | None
    dump: Stream | None = None
    report: Report | None = None
    pairs: list[tuple[Packet, Packet]] = field(default_factory=list)  # The model's packet and the dump's, for all work.
    pipelines_of: dict[CommandRef, str] = field(default_factory=dict)  # Of each draw and dispatch.

    @cached_property
    def ibs(self) -> list[Ib]:
        if self.dump and self.report:
            return attributed(self.lowered, self.dump, self.pairs)
        around = {
            ib.name: ib for submission in self.lowered.submissions for ib in submission.ibs if not ib.command_buffer
        }
        return [*self.lowered.ibs, *around.values()]

    @cached_property
    def _run(self) -> tuple[Stream, dict[str, dict[int, Origin | None]]]:
        """The packets, and their origins by buffer and offset. A stream renames a buffer that comes again."""
        origins: dict[str, dict[int, Origin | None]] = {}
        for ib in self.ibs:
            origins.setdefault(ib.name, {}).update((packet.offset, packet.origin) for packet in ib.packets)
        if self.dump:
            return self.dump, origins
        stream = Stream(dump := self.lowered.to_dump())
        return stream, {new.name: origins[old.name] for new, old in zip(stream.dump.buffers, dump.buffers, strict=True)}

    def origin_at(self, buffer: str, offset: int) -> Origin | None:
        """Of a packet that the overview names."""
        return self._run[1].get(buffer, {}).get(offset)

    @cached_property
    def overview(self) -> Overview:
        overview = overview_of(self._run[0], self.origin_at, [])
        commands = [ref for _, _, ref, _, _ in as_run(self.lowered.trace)]
        overview.submits, overview.barriers = len(self.lowered.trace.submits), sum(map(is_barrier, commands))
        overview.frames = frames_of(self.lowered.trace, self._run[0].packets(as_run=True), self.origin_at)
        overview.passes = sum(len(frame.passes) for frame in overview.frames.frames)
        return overview

    @cached_property
    def code(self) -> list[KernelCode]:
        """Of each compute pipeline that the trace has the code of."""
        firsts = {dispatch.pipeline: dispatch for dispatch in reversed(self.dispatches) if dispatch.workgroup_size}
        return [kernel_code(self.lowered, dispatch) for dispatch in reversed(firsts.values())]

    @cached_property
    def merging(self) -> Merging:
        return merging(self.lowered)

    @property
    def findings(self) -> list[Finding]:
        found = [finding for finding in self.report.findings if finding.severity != "note"] if self.report else None
        return [*(self.lowered.findings if found is None else found), *self._against_statistics()]

    def _against_statistics(self) -> Iterator[Finding]:
        for name, program in self.lowered.programs.items():
            theirs = program.facts.statistics.subgroups_per_simd if program.facts.statistics else 0
            if theirs and (use := self.overview.pipelines.get(name)):
                ours = use.stages[0].occupancy.as_radv_counts
                if ours != theirs:
                    message = f"pipeline {name}: the driver counts {theirs} subgroups for a SIMD, and pm4 {ours}"
                    yield Finding("warning", "assumed", message)


def _checking(
    dump: DumpSource, gpu: Gpu | str | None, facts: DumpSource | None, driver: Driver | str | None
) -> Checking:
    stated = gpu or (dump.gpu if isinstance(dump, Stream) and not dump.is_gpu_assumed else None)
    return Checking(stated, facts=facts or True, driver=driver)


def _own_dump(trace: TraceSource) -> DumpSource | None:
    capture = CaptureLines.of_file(trace)
    return cast(DumpSource, trace) if capture and capture.header().calls else None


def explain(
    trace: TraceSource,
    gpu: Gpu | str | None = None,
    *,
    batch: int = _USUAL_BATCH,
    facts: DumpSource | None = None,
    dump: DumpSource | None = None,
    driver: Driver | str | None = None,
    window: Window = WHOLE_RUN,
) -> Explanation:
    """`batch` is the number of dispatches for which one submit is compared with a submit each.

    `facts` is a capture of the trace, for what the compiler decides. `dump` has the real driver's packets for it.
    """
    dump = _own_dump(trace) if dump is None else dump
    if dump is None:
        found = Explanation(lower(trace, gpu, facts=facts, driver=driver, window=window), [], None)
    else:
        checking = _checking(dump, gpu, facts, driver)
        (part,) = checking.parts(load_trace(trace, window=window), DumpParts(read_dump(dump, window=window)))
        found = Explanation(part.lowered, [], None, part.stream, checking.report, part.pairs)
        found.lowered.capture = lambda: part.stream
    lowered, known_paths = found.lowered, dict[Hashable, ArgumentPath]()
    for _, primary, ref, command, bound in as_run(lowered.trace):
        for work in command.work(lowered.trace):
            if work.bind_point is not None:
                found.pipelines_of[ref] = bound.points[work.bind_point].pipeline or ""
            if isinstance(work, Dispatching) and (program := lowered.programs.get(bound.compute.pipeline or "")):
                size, width = (program.shader.workgroup_size, program.wave_size) if program.shader else (None, None)
                paths = list(argument_paths(lowered, program, bound, known_paths))
                found.dispatches.append(
                    ExplainedDispatch(
                        ref,
                        program.name,
                        work.groups,
                        size,
                        width,
                        program.lds_bytes,
                        paths,
                        lowered.set_memory(bound.compute),
                    )
                )
                found.batching = found.batching or repeated(lowered, primary, ref, bound, batch)
    return found


def explain_briefly(
    recording: files.PathLike,
    gpu: Gpu | str | None = None,
    *,
    facts: DumpSource | None = None,
    driver: Driver | str | None = None,
    window: Window = WHOLE_RUN,
    progress: Progress | None = None,
) -> Explanation:
    """The overview of a recorded run of any length, which is read a part at a time. The details are not kept."""
    if dump := _own_dump(recording):
        checking = replace(_checking(dump, gpu, facts, driver), window=window, progress=progress)
        parts = (
            Explanation(part.lowered, [], None, part.stream, checking.report, part.pairs)
            for part in checking.parts(recording, DumpParts(dump, window))
        )
    else:
        lowering = Lowering(gpu, facts_of(facts) if facts else None, driver)
        parts = (Explanation(lowering(part), [], None) for part in trace_parts(recording, progress, window))
    overview, merged, queue = Overview(), None, None
    for part in parts:
        overview.add(part.overview)
        own = merging(part.lowered, queue)
        merged = merged.then(own) if merged else own
        queue = part.lowered.submissions[-1].ibs[0].queue if part.lowered.submissions else queue
    part.overview, part.merging = overview, cast(Merging, merged)
    return part


def _submits(stream: Stream) -> int:
    """0 where the dump does not tell."""
    numbers = {buffer.submission for buffer in stream.dump.buffers} - {None}
    rings = (buffer for buffer in stream.dump.buffers if buffer.ring)
    return len(numbers) or sum(
        bool(submission.calls) for ring in rings for submission in submissions_of(stream.framed(ring))
    )


def explain_dump(dump: Input, gpu: Gpu | str | None = None) -> DumpExplanation:
    """The overview of a dump, as far as its packets tell."""
    stream, findings = as_stream(dump, gpu), list[Finding]()
    overview = overview_of(stream, lambda *_: None, findings)
    overview.submits = _submits(stream)
    return DumpExplanation(stream, overview, findings)
