"""The first screen of `explain`, as parts that the terminal and the page both show, and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from pm4.analysis.explain.batching import Merging
from pm4.analysis.explain.overview import WHOLE_DUMP, Overview, PipelineUse, StageUse
from pm4.hardware import flush_bits
from pm4.render.frames import frame_parts, frames_json
from pm4.render.style import Paint, Part, table
from pm4.support.text import counted, listed, printable
from pm4.trace.model import Trace

_WIDTH = 110
_PIPELINES, _COMMANDS = 10, 4  # What fits one screen.
_NEAR_CACHES = (
    flush_bits.INVALIDATE_INSTRUCTIONS
    | flush_bits.INVALIDATE_SCALAR
    | flush_bits.INVALIDATE_VECTOR
    | flush_bits.INVALIDATE_GL1
)
_SYNC_COLUMNS = {  # By their keys in JSON.
    "shader_waits": ("waits for shaders", flush_bits.WAIT_COMPUTE | flush_bits.WAIT_PIXEL | flush_bits.WAIT_VERTEX),
    "target_flushes": ("target flushes", flush_bits.FLUSH_TARGETS),
    "l2_actions": ("L2 flushes", flush_bits.WRITE_BACK_L2 | flush_bits.INVALIDATE_L2),
    "small_caches": ("L0/L1 flushes", _NEAR_CACHES),
}


def occupancy_text(use: StageUse) -> str:
    bound = "<=" if use.needs.vgprs is None else ""
    return f"{bound}{round(use.occupancy.waves, 1):g}/{use.occupancy.slots}"


def limit_text(use: StageUse) -> str:
    needs = use.needs
    return {
        "VGPRs": f"{needs.vgprs} VGPRs",
        "SGPRs": f"{needs.sgprs} SGPRs",
        "LDS": f"{needs.lds_bytes:,} bytes of LDS",
        "group size": f"groups of {counted(needs.waves_per_group, 'wave')}",
    }.get(use.occupancy.limit or "", "")


def _pipeline_row(use: PipelineUse, title: str) -> tuple[object, ...]:
    waves = idle = "?"
    if use.indirect < use.launches:
        about, more = "" if use.is_compute else "~", "+" if use.indirect else ""
        waves = f"{about}{use.waves:,}{more}"
        idle = f"{about}{use.idle_lanes:,} ({use.idle_lanes / (use.lanes or 1):.0%})"
    named = [("" if use.is_compute else f"{stage.stage} ", stage) for stage in use.stages]
    limits = ", ".join(name + limit_text(stage) for name, stage in named if stage.occupancy.limit)
    is_known = bool(use.stages) and all(stage.needs.vgprs for stage in use.stages)
    return (
        title,
        counted(use.launches, "dispatch" if use.is_compute else "draw"),
        waves,
        idle,
        ", ".join(name + occupancy_text(stage) for name, stage in named) or "?",
        limits or ("nothing" if is_known else "?"),
    )


def _pipelines(overview: Overview, trace: Trace | None, most: int | None) -> Part:
    uses = sorted(overview.pipelines.values(), key=lambda use: (-use.waves, -use.launches))
    shown = uses[:most]
    unknown = "--code or --facts gets the real count" if trace else "the dump does not say how many"
    notes = {
        f"and {len(uses) - len(shown):,} more, with fewer waves; see the details": len(uses) > len(shown),
        "~ marks an estimate for the vertex shader alone; pixel waves depend on what the draw covers": any(
            not use.is_compute and use.indirect < use.launches for use in shown
        ),
        "+ and ? mark waves that the packets do not tell: of indirect launches, or mesh shaders": any(
            use.indirect for use in shown
        ),
        f"<= marks an upper bound: a shader with many registers gets fewer waves, and {unknown}": any(
            stage.needs.vgprs is None for use in shown for stage in use.stages
        ),
    }
    return Part(
        "Pipelines. A wave is 32 or 64 work-items that run in step, each in a lane. Occupancy is how many waves fit"
        " one SIMD, the unit that runs them, out of the most that it can hold.",
        ("pipeline", "runs", "waves", "idle lanes", "occupancy", "limited by"),
        [_pipeline_row(use, trace.title(use.name) if trace else use.name) for use in shown],
        [note for note, applies in notes.items() if applies],
    )


def _synchronisation(overview: Overview) -> Part:
    costs, columns = overview.synchronisation, _SYNC_COLUMNS.values()
    share = sum(cost.dwords for cost in costs.values()) / (overview.dwords or 1)
    barriers = (
        "" if overview.barriers is None else f"The program has {counted(overview.barriers, 'pipeline barrier')}. "
    )
    return Part(
        f"{barriers}Waits and cache flushes take {share:.0%} of the dwords. During a wait, the GPU starts no new work.",
        ("caused by", "packets", "dwords", *(head for head, _ in columns)),
        [
            (cause, cost.packets, cost.dwords, *(cost.times(actions) for _, actions in columns))
            for cause, cost in sorted(costs.items())
        ],
        ["barrier() in a kernel is an instruction of its own code. It makes no packet, and is not counted here."]
        if overview.dispatches and overview.barriers is not None
        else [],
    )


def _kinds(work: Counter[tuple[str, str]]) -> str:
    kinds = Counter(kind for kind, _ in work.elements())
    return ", ".join(counted(count, kind) for kind, count in sorted(kinds.items(), reverse=True))


def _own_work(overview: Overview) -> Part:
    if WHOLE_DUMP in overview.own_work:
        work = _kinds(overview.own_work[WHOLE_DUMP])
        return Part(f"These look like the driver's own work: {work}. More may hide among the dispatches.")
    commands = sorted(overview.own_work.items(), key=lambda entry: -entry[1].total())
    others = [command for command, _ in commands[_COMMANDS:]]
    return Part(
        f"The driver adds work of its own: {_kinds(sum(overview.own_work.values(), Counter()))}.",
        ("for", "it adds", "which are"),
        [
            (command, _kinds(work), ", ".join(dict.fromkeys(what for (_, what), _ in work.most_common() if what)))
            for command, work in commands[:_COMMANDS]
        ],
        [f"and for {listed(others, 3)}"] if others else [],
    )


def _merging(merging: Merging) -> Part:
    now, merged = merging
    if now.submits == merged.submits:
        return Part("Batching would save nothing: no submit follows another on its queue.")
    return Part(
        f"Batching the {now.submits:,} submits that have work into {merged.submits:,} would save"
        f" {counted(now.ring_dwords - merged.ring_dwords, 'ring dword')},"
        f" {counted(now.ib_dwords - merged.ib_dwords, 'IB dword')},"
        f" {counted(now.cache_flushes - merged.cache_flushes, 'cache flush')} and"
        f" {counted(now.fences - merged.fences, 'fence')}, unless the program must wait or present between them."
    )


def overview_parts(
    overview: Overview, trace: Trace | None = None, merging: Merging | None = None, is_whole: bool = False
) -> Iterator[Part]:
    """Without a `trace` it is of a dump alone."""
    passes = f"{overview.passes:,} {'pass' if overview.passes == 1 else 'passes'}"
    counts = [counted(overview.submits, "submit")] if trace or overview.submits else []
    counts.append(f"{passes} (judged by changes of targets)" if overview.passes and not trace else passes)
    counts += [counted(overview.draws, "draw"), counted(overview.dispatches, "dispatch")]
    if overview.transfers and not trace:
        counts.append(counted(overview.transfers, "DMA transfer"))
    size = counted(overview.dwords, "dword")
    yield Part(f"{', '.join(counts)}. For these the GPU reads {size} (32-bit words) of packets.")
    yield from frame_parts(overview.frames, is_whole)
    if overview.pipelines:
        yield _pipelines(overview, trace, None if is_whole else _PIPELINES)
    if overview.synchronisation:
        yield _synchronisation(overview)
    if overview.own_work:
        yield _own_work(overview)
    if merging:
        yield _merging(merging)


def part_text(paint: Paint, part: Part) -> Iterator[str]:
    yield f"\n{textwrap.fill(printable(part.text), _WIDTH)}\n"
    if part.rows:
        yield from table(paint, part.heads, part.rows, "  ")
    yield from (f"  {paint('dim', note)}\n" for note in part.notes)


def _stage_json(use: StageUse) -> dict[str, object]:
    needs, fits = use.needs, use.occupancy
    return {
        "stage": use.stage,
        "job": use.job,
        **{name: getattr(needs, name) for name in ("wave_size", "vgprs", "sgprs", "lds_bytes")},
        "occupancy": fits.waves,
        "slots": fits.slots,
        "limit": fits.limit,
        "subgroups_per_simd": fits.as_radv_counts,
    }


def overview_json(overview: Overview, merging: Merging | None = None) -> dict[str, object]:
    counts = ("submits", "passes", "draws", "dispatches", "transfers", "barriers", "dwords")
    sizes = ("name", "is_compute", "launches", "indirect", "waves", "idle_lanes")
    return {name: getattr(overview, name) for name in counts} | {
        "pipelines": [
            {name: getattr(pipeline, name) for name in sizes} | {"stages": list(map(_stage_json, pipeline.stages))}
            for pipeline in overview.pipelines.values()
        ],
        "synchronisation": [
            {"for": cause, "packets": cost.packets, "dwords": cost.dwords}
            | {key: cost.times(actions) for key, (_, actions) in _SYNC_COLUMNS.items()}
            for cause, cost in overview.synchronisation.items()
        ],
        "own_work": [
            {"for": command, "kind": kind, "purpose": purpose, "count": count}
            for command, work in overview.own_work.items()
            for (kind, purpose), count in work.items()
        ],
        **frames_json(overview.frames),
        "batching": merging and {"now": merging.now._asdict(), "merged": merging.merged._asdict()},
    }
