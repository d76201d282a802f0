"""Giving a trace what a capture of it found out: its buffers' addresses and the compiler's facts."""

import hashlib
import json
from typing import Any

import msgspec

from pm4.hardware.gpus import Gpu
from pm4.stream.dump import mesa_version
from pm4.support.errors import InputError
from pm4.support.text import counted
from pm4.trace.graphics_facts import ImageFacts, PipelineFacts
from pm4.trace.json.to_json import record_json
from pm4.trace.model import Trace
from pm4.trace.objects.pipelines import CompiledShaderInfo
from pm4.trace.objects.resources import PipelineLayout
from pm4.trace.scalars import U64, decode_scalar
from pm4.trace.state.draw_state import formats_of


class KnownCode(msgspec.Struct, frozen=True):
    """A shader as a probe found it: a hash of its first `size` bytes, and the registers that describe it."""

    hash: str
    size: int
    registers: dict[str, int]
    prefetch_size: int = 0
    wave_size: int = 64
    fragment: "KnownCode | None" = None  # For a draw: its second shader. The first has the registers of both.
    instance: int = 0  # Equal for two pixel shaders only if the driver keeps one copy for both.


class ReplayRecord(msgspec.Struct):
    """`facts` are by the pipeline's fingerprint, so those of a pipeline that has changed since go unused."""

    gpu: str
    addresses: dict[str, U64] = {}
    facts: dict[str, CompiledShaderInfo] = {}
    own: dict[str, KnownCode] = {}  # The driver's own shaders, by what they do.
    pipelines: dict[str, PipelineFacts] = {}
    images: dict[str, ImageFacts] = {}
    image_addresses: dict[str, U64] = {}
    note: str = ""


def fingerprint(trace: Trace, pipeline_name: str) -> str:
    """A hash that is the same for two pipelines exactly when the compiler is given the same."""
    pipeline = trace.pipelines[pipeline_name]
    layout = trace.pipeline_layouts.get(pipeline.layout) or PipelineLayout()
    inputs: tuple[object, ...] = (
        hashlib.sha256(trace.modules.get(pipeline.module or "", pipeline_name.encode())).hexdigest(),
        shader.entry_point if (shader := trace.shader(pipeline_name)) else None,
        sorted(pipeline.specialization.items()),
        pipeline.required_subgroup_size,
        pipeline.require_full_subgroups,
        layout.push_constant_size,
        [
            [
                (each.binding, each.descriptor_type, each.descriptor_count, each.stage_flags)
                for each in trace.bindings(pipeline.layout, i)
            ]
            for i in range(len(layout.set_layouts))
        ],
    )
    if pipeline.stages:
        codes = [code_hash(trace.modules.get(each.module or "", b"")) for each in pipeline.stages]
        stages = [msgspec.structs.replace(each, module=None, spirv=None) for each in pipeline.stages]
        described = msgspec.structs.replace(pipeline, stages=stages, layout="", render_pass=None)
        inputs = (codes, record_json(described), formats_of(trace, pipeline), *inputs[-2:], record_json(trace.device))
    return code_hash(json.dumps(inputs).encode())


def image_fingerprint(trace: Trace, name: str) -> str:
    """With its place among the images, which decides how its addresses are swizzled."""
    return code_hash(f"{name} {record_json(trace.images[name])}".encode())


def read_replay(record: dict[str, Any] | None) -> ReplayRecord:
    if record is None:
        raise InputError("this capture has no facts; `pm4 capture --gpu G -o FILE TRACE` makes one that has")
    try:
        return msgspec.convert(record, ReplayRecord, dec_hook=decode_scalar, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(f"the capture's facts are damaged: {error}") from None


def with_replay(trace: Trace, replay: ReplayRecord, gpu: Gpu) -> tuple[Trace, str]:
    """A copy of the trace that has them, and a sentence that says so."""
    if replay.gpu != gpu.chip_name:
        return trace, f"the capture's facts are for {replay.gpu}, and are not used"
    replace = msgspec.structs.replace
    facts = {name: known for name in trace.pipelines if (known := replay.facts.get(fingerprint(trace, name)))}
    placed = {
        name: replay.addresses[name]
        for name, each in trace.buffers.items()
        if name in replay.addresses and not each.address
    }
    trace = replace(
        trace,
        pipelines={name: replace(each, facts=facts.get(name, each.facts)) for name, each in trace.pipelines.items()},
        buffers={name: replace(each, address=placed.get(name, each.address)) for name, each in trace.buffers.items()},
    )
    pipelines, images = counted(len(replay.pipelines), "graphics pipeline"), counted(len(replay.images), "image")
    graphics = f"; also those of {pipelines} and {images}"
    return (
        trace,
        f"took from the capture the compiler's facts for {counted(len(facts), 'pipeline')} and the"
        f" addresses of {counted(len(placed), 'buffer')}"
        + graphics * bool(replay.pipelines or replay.images)
        + f"; {replay.note}" * bool(replay.note),
    )


def code_hash(code: bytes) -> str:
    return hashlib.sha256(code).hexdigest()[:16]


def is_modelled_driver(driver: str | None) -> bool:
    """Whether a dump comes from the RADV that lowering follows. One that does not say is taken to."""
    return mesa_version(driver) in (None, (25, 0))


def own_shader_name(what: str) -> str:
    return f"the driver's {what} shader"


def own_shader_purpose(name: str) -> str:
    return name.removeprefix("the driver's ").removesuffix(" shader")
