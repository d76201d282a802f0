"""What the API takes for a dump, and how it refuses the rest."""

import io
from array import array

import pytest

import pm4
from pm4.support import dwords
from tests.helpers import EXAMPLES, errors, words

DATA = bytes(pm4.lower(EXAMPLES / "vector_add.json"))
WORDS = list(dwords.unpack(DATA))
TRACE = EXAMPLES / "vector_add.json"
FORMS = {
    "bytearray": lambda: bytearray(DATA),
    "memoryview": lambda: memoryview(DATA),
    "array": lambda: array("I", WORDS),
    "wide array": lambda: array("Q", WORDS),
    "dwords": lambda: WORDS,
    "tuple": lambda: tuple(WORDS),
    "generator": lambda: iter(WORDS),
    "packets": lambda: list(pm4.lower(TRACE)),
    "stream": lambda: pm4.decode(DATA),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_buffer_or_list_is_a_dump(form):
    assert b"".join(map(bytes, pm4.decode(form()))) == DATA
    assert pm4.check(TRACE, form(), gpu="navi21", exact=True).passed
    assert pm4.diff(form(), DATA, gpu="navi21").is_same
    assert [each.dispatch.waves for each in pm4.state(form())] == [16]
    assert pm4.summary(form()).dispatches == 1 and errors(pm4.lint(form())) == [] and pm4.hang(form()).statements


def test_what_lower_gives_is_a_dump_that_knows_its_gpu():
    lowered = pm4.lower(TRACE, "vega10")
    assert pm4.decode(lowered).gpu.name == pm4.decode(list(lowered)).gpu.name == "vega10"
    assert pm4.check(TRACE, lowered, exact=True).passed and errors(pm4.lint(lowered)) == []


def test_reading_leaves_the_dump_that_is_given_alone():
    stream = pm4.decode(words("c0023f00 1000 0 4"), gpu="navi21")
    assert len(list(pm4.decode(stream, ibs={0x1000: [0xFFFF1000] * 4}))) == 5 and len(list(stream)) == 1


@pytest.mark.parametrize("wrong", [None, 7, 2.5, {1, 2}, ["c0001000"], [1.0], io.StringIO("c0001000 0"), object()])
@pytest.mark.parametrize("function", [pm4.decode, pm4.lint, pm4.hang, pm4.summary, pm4.lower, pm4.parse_packet])
def test_anything_else_is_a_clear_type_error(function, wrong):
    with pytest.raises(TypeError, match=r"dump is|list must be|is given as"):
        function(io.StringIO("x") if isinstance(wrong, io.StringIO) else wrong)


@pytest.mark.parametrize(
    "call",
    [
        lambda: pm4.decode(DATA, gpu=21),
        lambda: pm4.decode(DATA, queue=1),
        lambda: pm4.decode(DATA, ibs={"0x1000": DATA}),
        lambda: pm4.encode(b"NOP"),
        lambda: pm4.packet(0x10),
        lambda: pm4.set_register(0xB900, 1),
        lambda: pm4.set_registers([("COMPUTE_START_X", 1)]),
        lambda: pm4.lookup(None),
        lambda: pm4.capture_program("vkcube --c 3", "unwritten"),
    ],
)
def test_other_arguments_of_the_wrong_type(call):
    with pytest.raises(TypeError, match=r" (is|are) "):
        call()


def test_a_number_that_is_no_dword():
    with pytest.raises(pm4.InputError, match="item 1, 0x100000000"):
        pm4.decode([0, 1 << 32])
