from itertools import pairwise

import construct
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pm4
from pm4.analysis.lookup import all_generations, packet_entry
from pm4.packets.engines import ENGINES, schema_named
from pm4.packets.language.cells import Role
from pm4.packets.type3.schema import Packet3
from pm4.render.lookup import field_meanings
from pm4.support import dwords
from tests.helpers import codes, words

SCHEMAS = [schema for engine in ENGINES for schema in engine.catalog.schemas]


@st.composite
def packets_of(draw, schema):
    """Random dwords in the shape of one of the schema's variants, with the selectors that lead to it."""
    form = draw(st.sampled_from(packet_entry(schema, all_generations()).forms))
    target, variant = draw(st.sampled_from(form.targets)), draw(st.sampled_from(form.variants))
    chosen = {name: draw(st.sampled_from(values)) for name, values in variant.selectors if values}
    data, extra = b"", variant.step * draw(st.integers(0, 2))
    if variant.step and not isinstance(schema, Packet3):
        chosen["count"] = extra
    chosen["reg_writes_count"] = 2 + 2 * extra // 3  # Of packed pairs.
    for cell in variant.cells:
        word = draw(st.integers(0, 2 ** (32 * cell.dwords) - 1)) & ~cell.misaligned
        word &= ~cell.reserved if draw(st.integers(0, 3)) else -1
        for field in cell.fields:
            if field.name in chosen:
                word = word & ~field.mask | field.place(chosen[field.name])
            elif cell.role is Role.INDEX:
                word &= ~field.mask | 0xFF << field.low
        data += word.to_bytes(4 * cell.dwords, "little")
    data += dwords.pack([draw(st.integers(0, 0xFF)) for _ in range(extra)])
    first = dwords.unpack(data)[0] & (0xFF if isinstance(schema, Packet3) else ~schema.mask) | schema.header_bits(
        len(data) // 4
    )
    return target, dwords.pack([first]) + data[4:]


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda schema: schema.packet_name)
@settings(max_examples=10)
@given(data=st.data())
def test_parse_and_build_are_inverses_and_the_bulk_codec_agrees(schema, data):
    (gpu, queue), raw = data.draw(packets_of(schema))
    packet = pm4.parse_packet(raw, gpu=gpu, queue=queue)
    assume(packet.layout.is_whole and not packet.layout.problems and packet.layout.schema is schema)
    struct = schema.struct(gpu=gpu, queue=queue)
    assert type(struct) is construct.Struct and struct.build(struct.parse(raw)) == raw
    parsed = schema.parse(raw, gpu=gpu, queue=queue)
    assert schema.build(parsed, gpu=gpu, queue=queue) == raw
    registers = [(each.name, each.value) for each in parsed.pop("registers", [])]
    assert packet.fields == dict(parsed)
    assert [(each.name, each.value) for each in packet.registers] == registers
    assert bytes(eval(repr(packet), {"pm4": pm4})) == raw
    fields = packet.fields | ({"registers": registers} if registers else {})
    append = getattr(pm4.Builder(gpu, queue), packet.name.lower())
    if schema is schema_named(packet.name, packet.layout.target):
        append(**fields)
        assert bytes(append(**fields)) == raw * 2  # The second goes the quick way.


@pytest.mark.parametrize(
    ("word", "kind", "fields"),
    [
        (0xC0031502, 3, {"count": 3, "opcode": 0x15, "shader_type": 1}),
        (0x00012E07, 0, {"count": 1, "base_index": 0x2E07}),
        (0x80000000, 2, {}),
    ],
)
def test_header(word, kind, fields):
    parsed = pm4.HEADER.parse(dwords.pack([word]))
    assert parsed.type == kind
    assert fields.items() <= dict(parsed.fields).items()
    assert pm4.HEADER.build(parsed) == dwords.pack([word])


def test_no_two_fields_share_a_bit():
    forms = [(schema, form) for schema in SCHEMAS for form in packet_entry(schema, all_generations()).forms]
    cells = [(schema, cell) for schema, form in forms for variant in form.variants for cell in variant.cells]
    pairs = [(schema.packet_name, a, b) for schema, cell in cells for a, b in pairwise(cell.fields)]
    assert [(name, a, b) for name, a, b in pairs if a.mask & b.mask] == []


def test_every_field_has_a_meaning():
    entries = [packet_entry(schema, all_generations()) for schema in SCHEMAS]
    assert [(each.schema, name) for each in entries for name, text in field_meanings(each).items() if not text] == []


def test_lookup_shows_the_meanings(cli):
    assert "wait for a counted event" in cli("lookup", "ACQUIRE_MEM", "--gpu", "navi31").out


def test_every_schema_has_a_struct_wherever_it_exists():
    """Making one also holds each selector's values to the generation's enums."""
    for schema in SCHEMAS:
        for form in packet_entry(schema, all_generations()).forms:
            for gpu, queue in form.targets:
                assert all(member.name for member in schema.struct(gpu=gpu, queue=queue).subcons)


def test_packed_pairs_that_miscount_their_registers():
    right = words("c003b900 2 02010200 1 2")
    wrong = right[:4] + words("3") + right[8:]
    assert [codes(pm4.decode(data, gpu="navi31").findings) for data in (right, wrong)] == [[], ["wrong-length"]]
