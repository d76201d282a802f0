"""All PM4 schemas."""

from pm4.hardware.gpus import Target
from pm4.packets.catalog import Catalog
from pm4.packets.language.schema import Schema
from pm4.packets.type3 import (
    constant_engine,
    dispatch,
    draw,
    flow,
    header,
    kernel_driver,
    memory,
    named_only,
    set_registers,
    sync,
)

CATALOG = Catalog(
    (dispatch, set_registers, sync, memory, flow, draw, constant_engine, kernel_driver, named_only),
    prefixes=("IT_", "PKT3_", "PACKET3_"),
    # What Linux, Mesa and umr call some of them.
    other_names={
        "INDIRECT_BUFFER_CIK": "INDIRECT_BUFFER",
        "INDIRECT_BUFFER_CNST": "INDIRECT_BUFFER_CONST",
        "RUN_CLEANER_SHADER": "CLEANER_SHADER",
        "RUN_CLEANER_SHADER_9_0": "CLEANER_SHADER_9_0",
        "COND_INDIRECT_BUFFER_CNST": "COND_INDIRECT_BUFFER_CONST",
    },
)


def type3_schema(first: int, target: Target) -> Schema | None:
    """The schema that a type-3 header names."""
    return CATALOG.of_opcode(header.OPCODE.number(first), header.claimed_dwords(first), target)
