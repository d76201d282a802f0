"""All schemas, by name and by opcode."""

from pm4.hardware.gpus import Target
from pm4.packets.language.schema import Packet3
from pm4.packets.type3 import constant_engine, dispatch, draw, flow, kernel_driver, memory, set_registers, sync
from pm4.support.errors import EncodeError, suggestion

FAMILIES = {
    module.__name__.rpartition(".")[2]: [value for value in vars(module).values() if isinstance(value, Packet3)]
    for module in (dispatch, set_registers, sync, memory, flow, draw, constant_engine, kernel_driver)
}
SCHEMAS = [schema for family in FAMILIES.values() for schema in family]

BY_NAME: dict[str, list[Packet3]] = {}
BY_OPCODE: dict[int, list[Packet3]] = {}
for _schema in SCHEMAS:
    BY_NAME.setdefault(_schema.packet_name, []).append(_schema)
    BY_OPCODE.setdefault(_schema.opcode, []).append(_schema)

# What Linux, Mesa and umr call some of them.
_OTHER_NAMES = {
    "INDIRECT_BUFFER_CIK": "INDIRECT_BUFFER",
    "INDIRECT_BUFFER_CNST": "INDIRECT_BUFFER_CONST",
    "RUN_CLEANER_SHADER": "CLEANER_SHADER",
}


def bare_name(name: str) -> str:
    name = name.upper().removeprefix("IT_").removeprefix("PKT3_").removeprefix("PACKET3_")
    return _OTHER_NAMES.get(name, name)


def schema_named(name: str, target: Target) -> Packet3:
    schemas = BY_NAME.get(bare_name(name))
    if not schemas:
        raise EncodeError(f"unknown packet {name!r}{suggestion(bare_name(name), BY_NAME)}")
    return next((schema for schema in schemas if schema.on.holds(target)), schemas[0])


def schema_of(opcode: int, length: int, target: Target) -> Packet3 | None:
    """The schema that suits the target and the length best, even if it suits neither."""
    schemas = BY_OPCODE.get(opcode)
    if not schemas or len(schemas) == 1:
        return schemas[0] if schemas else None
    return max(schemas, key=lambda schema: (schema.on.holds(target), schema.allows_length(target, length)))
