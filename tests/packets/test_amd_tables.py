"""Each field of AMD's gfx11 and gfx12 tables is at the same bits here, unless it is listed with a reason."""

import itertools
import json
import re
from functools import cache

from pm4.hardware.gpus import as_target
from pm4.packets.engines import schema_named
from pm4.packets.language.cells import Role
from tests.helpers import OUR_DATA, shared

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


spans_of = cache(our_spans)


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


# Fields of PAL's and KFD's headers that are elsewhere here, on purpose.
OLDER_DISAGREEMENTS = {
    ("SET_SH_REG", "index"): "PAL has one struct for gfx6 to gfx8, and the field came with gfx7",
    ("INDIRECT_BUFFER", "cachePolicy"): "likewise",
    ("COND_INDIRECT_BUFFER", "cachePolicy1"): "likewise",
    ("COND_INDIRECT_BUFFER", "cachePolicy2"): "likewise",
    ("MEM_SEMAPHORE", "addrHi"): "gfx6's addresses have 40 bits",
    ("INDIRECT_BUFFER", "vmid"): "the same struct gives its upper four bits to other fields too",
    ("COND_EXEC", "control"): "PAL never sets it",
    ("MAP_QUEUES", "queue"): "Linux's graphics driver splits it into queue, pipe and engine",
    ("RELEASE_MEM", "pq_exe_status"): "KFD has one struct from gfx9 on, and PAL moves this bit with gfx10",
}


def older_fields():
    for row in (OUR_DATA / "packet_headers.txt").read_text().splitlines():
        if not row.startswith("#"):
            name, queue, generations, *fields = row.split()
            for generation, field in itertools.product(generations.split(","), fields):
                label, *numbers = re.split("[:-]", field)
                yield name, as_target(f"gfx{generation}", queue), label, *map(int, numbers)


def test_older_fields_are_where_pal_and_kfd_have_them():
    differing, compared = set(), 0
    for name, target, field, dword, low, high in older_fields():
        schema = schema_named(name, target)
        assert schema.on.holds(target), (name, target)
        spans, open_from = spans_of(schema, target)
        ours = [(a, b) for at, a, b in spans if at == dword]
        has_parts = field in {*SPELT_OUT, "coherCntl"} and sum(low <= a <= b <= high for a, b in ours) > 1
        is_within = any((a <= low and high <= b) or (low, high) == (0, 31) for a, b in ours)
        compared += 1
        if dword < open_from and not is_within and not has_parts:
            differing.add((name, field))
    assert differing == OLDER_DISAGREEMENTS.keys()
    assert compared > 3000
