"""Each field of AMD's gfx11 and gfx12 tables is at the same bits here, unless it is listed with a reason."""

import json

from pm4.hardware.gpus import as_target
from pm4.packets.engines import schema_named
from pm4.packets.language.cells import Role
from tests.helpers import shared

SPELT_OUT = {"dispatch_initiator", "draw_initiator", "gcr_cntl", "coher_cntl"}  # One field there, and its parts here.
DISAGREEMENTS = {
    ("ACQUIRE_MEM", "coher_size_hi"): "RADV writes 24 bits on compute queues too",
    ("EVENT_WRITE", "instance_enable"): "it is read up to bit 31, since drivers pass a mask of any width",
    ("INDEX_BASE", "index_base_lo"): "8-bit indices may start at an odd address",
    ("SET_BASE", "address_lo"): "Vulkan lets indirect arguments start at any multiple of 4",
    ("SET_PREDICATION", "start_addr_lo"): "RADV points it at 32-bit conditions, at any multiple of 4",
}
# The prefetch parser rewrites these before the micro engine gets them; drivers write the parser's form.
REWRITTEN = {
    "DRAW_INDIRECT", "DRAW_INDIRECT_MULTI", "DRAW_INDEX_INDIRECT", "DRAW_INDEX_INDIRECT_MULTI", "SET_SH_REG_OFFSET",
    "DISPATCH_DIRECT_INTERLEAVED", "DISPATCH_INDIRECT_INTERLEAVED",
}  # fmt: skip


def our_spans(schema, target):
    """Each (dword, low, high) that a field takes, and the dword from which the packet is open-ended."""
    spans, open_from = set(), 1 << 16
    for variant in schema.variants(target):
        position = 0
        for cell in variant.cells:
            if cell.role in (Role.DATA, Role.VALUE):
                spans |= {(position + i, 0, 31) for i in range(cell.dwords)}
            for field in cell.fields:
                spans |= {
                    (position + half, max(field.low - 32 * half, 0), min(field.high - 32 * half, 31))
                    for half in range(cell.dwords)
                }
                spans.add((position, max(field.low, field.align.bit_length() - 1), min(field.high, 31)))
            position += cell.dwords
        open_from = min(open_from, position) if variant.step else open_from
    return spans, open_from


def their_fields(table):
    for number, variants in table["word"].items():
        for fields in variants.values() if number != "1" else ():
            for name, field in fields.items() if isinstance(fields, dict) else ():
                if not name.startswith(("reserved", "dummy")):
                    bits = [int(bit) for bit in field["bits"].split(":")]
                    yield name, (int(number) - 1, bits[-1], bits[0])


def test_fields_are_where_amd_has_them():
    differing, compared = set(), 0
    for generation in ("gfx11", "gfx12"):
        engines = json.loads(shared(f"facts/packets/cp_pm4_table_data_{generation}.json").read_text())["pm4_packets"]
        for engine, tables in engines.items():
            target = as_target(generation, "compute" if engine == "mec" else "graphics")
            for name, table in tables.items():
                schema = schema_named(name, target)
                assert schema.on.holds(target), (name, target)
                spans, open_from = our_spans(schema, target)
                for field, (dword, low, high) in (
                    their_fields(table) if engine != "meg" or name not in REWRITTEN else ()
                ):
                    compared += 1
                    has_parts = (
                        field in SPELT_OUT and sum(at == dword and low <= a <= b <= high for at, a, b in spans) > 1
                    )
                    if (dword, low, high) not in spans and dword < open_from and not has_parts:
                        differing.add((name, field))
    assert differing == DISAGREEMENTS.keys()
    assert compared > 1500


def test_opcodes_are_amds():
    for generation, opcodes in json.loads(shared("facts/packets/opcodes.json").read_text()).items():
        engines = json.loads(shared(f"facts/packets/cp_pm4_table_data_{generation}.json").read_text())["pm4_packets"]
        for engine, tables in engines.items():
            target = as_target(generation, "compute" if engine == "mec" else "graphics")
            assert {name: schema_named(name, target).opcode for name in tables} == {
                name: opcodes[name] for name in tables
            }
