"""Giving a trace what a capture of it found out: its buffers' addresses and the compiler's facts."""

from typing import Any

import msgspec

from pm4.hardware.gpus import Gpu
from pm4.support.errors import InputError
from pm4.support.text import counted
from pm4.trace.model import Facts, Trace
from pm4.trace.scalars import U64, decode_scalar


class Replay(msgspec.Struct):
    """`facts` are by the pipeline's fingerprint, so those of a pipeline that has changed since go unused."""

    gpu: str
    addresses: dict[str, U64] = {}
    facts: dict[str, Facts] = {}


def with_replay(trace: Trace, record: dict[str, Any] | None, gpu: Gpu) -> tuple[Trace, str]:
    """A copy of the trace that has them, and a sentence that says so."""
    if record is None:
        raise InputError("this capture has no facts; `pm4 capture --gpu G -o FILE TRACE` makes one that has")
    try:
        replay = msgspec.convert(record, Replay, dec_hook=decode_scalar)
    except msgspec.ValidationError as error:
        raise InputError(f"the capture's facts are damaged: {error}") from None
    if replay.gpu != gpu.chip_name:
        return trace, f"the capture's facts are for {replay.gpu}, and are not used"
    replace = msgspec.structs.replace
    facts = {name: known for name in trace.pipelines if (known := replay.facts.get(trace.fingerprint(name)))}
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
    return (
        trace,
        f"took from the capture the compiler's facts for {counted(len(facts), 'pipeline')} and the"
        f" addresses of {counted(len(placed), 'buffer')}",
    )
