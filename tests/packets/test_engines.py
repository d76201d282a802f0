"""The recipe of docs/architecture.md for an engine, followed for a made-up one whose header has no count."""

from types import ModuleType

import pytest
from construct import BitsInteger, Const

import pm4
from pm4.hardware.fields import Field
from pm4.hardware.generations import Queue
from pm4.packets.catalog import Catalog
from pm4.packets.codec import codec_for
from pm4.packets.engine import Engine
from pm4.packets.engines import ENGINES, schema_named
from pm4.packets.language.cells import Cell
from pm4.packets.language.parts import Address, Dwords, Qword
from pm4.packets.language.schema import Schema
from pm4.packets.language.structs import bit_struct
from tests.helpers import codes, words

OPCODE = Field("opcode", 0, 7)


class ToySchema(Schema):
    header = Cell(1, known=OPCODE.mask)
    most_dwords = 16
    count_words = "the toy"

    def header_bits(self, length):
        return self.opcode

    def header_construct(self, length):
        return bit_struct(1, [OPCODE], opcode=Const(self.opcode, BitsInteger(8)))


FAMILY = ModuleType("toys")
FAMILY.STORE = ToySchema("STORE", 1, "Write a dword.", Qword(address=Address(4)), Dwords("value"))
FAMILY.HALT = ToySchema("HALT", 2, "Stop.")


class Toy(Engine):
    name = "toy"
    queues = (Queue.COMPUTE,)
    catalog = Catalog([FAMILY])

    def schema_of(self, first, target):
        return self.catalog.of_opcode(OPCODE.number(first), 0, target)

    def describe(self, packet, field):
        return f"the toy's {field}"


WHERE = {"gpu": "navi21", "queue": "compute"}
DATA = words("1 1000 0 7 2")


@pytest.fixture(autouse=True)
def toy_serves_compute_queues():
    ENGINES.insert(0, Toy())
    codec_for.cache_clear()
    schema_named.cache_clear()
    yield
    del ENGINES[0]
    codec_for.cache_clear()
    schema_named.cache_clear()


def test_decoding_encoding_and_construct():
    packets = list(pm4.decode(DATA, raw=True, **WHERE))
    assert [(each.name, each.fields) for each in packets] == [("STORE", {"address": 0x1000, "value": 7}), ("HALT", {})]
    assert pm4.encode("STORE address=0x1000 value=7\nHALT", **WHERE) == DATA
    assert pm4.schema("STORE", **WHERE).parse(DATA) == packets[0].fields
    assert pm4.schema("STORE", **WHERE).build(packets[0].fields) == bytes(packets[0])


@pytest.mark.parametrize(("data", "code"), [("1 1000", "truncated-packet"), ("2 9 9", "unknown-opcode")])
def test_damage_is_a_finding_and_loses_no_dword(data, code):
    stream = pm4.decode(words(data), raw=True, **WHERE)
    assert codes(pm4.lint(stream)) == [code] and b"".join(map(bytes, stream)) == words(data)


def test_lookup_and_the_listing(cli, tmp_path):
    (tmp_path / "toy").write_bytes(DATA)
    listed = cli("decode", tmp_path / "toy", "--asm", "--raw", "--gpu", "navi21", "--queue", "compute").out
    assert "STORE address=0x1000 value=7" in listed and pm4.encode(listed) == DATA
    assert "the toy's value" in cli("lookup", "STORE").out
