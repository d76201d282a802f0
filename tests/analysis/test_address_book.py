"""One object has one address, and different objects have different ones."""

import pytest

import pm4
from pm4.analysis.check.address_book import AddressBook
from pm4.analysis.check.packet_match import slots
from pm4.analysis.check.verdict import AddressUse
from pm4.lowering.cs.unknowns import GpuAddress
from pm4.packets.packet import Packet
from tests.helpers import document
from tools.wrong_draws import right_draws
from tools.wrong_trace import right_trace

PACKET = pm4.packet("NOP")
ALL, LOW, HIGH = (1 << 48) - 1, (1 << 32) - 1, 0xFFFF << 32


def _flipped(packet, bit):
    data = (int.from_bytes(packet.data, "little") ^ 1 << bit).to_bytes(len(packet.data), "little")
    return Packet(data, packet.layout, packet.buffer, packet.offset)


@pytest.mark.parametrize("gpu", ["pitcairn", "navi21", "gfx12"])
def test_every_bit_that_a_packet_has_of_an_address_is_held(gpu):
    packets = [*pm4.lower(right_trace("graphics"), gpu), *pm4.lower(right_draws(), gpu)]
    open_ones = {(each.layout, slot.label): (each, slot) for each in packets for slot in slots(each)}
    held = [(packet, slot) for packet, slot in open_ones.values() if slot.unresolved.symbol]
    assert len(held) > 20
    for packet, slot in held:
        book = AddressBook({})
        assert [*book.learn(packet, packet), *book.learn(packet, packet)] == []
        for bit in range(slot.field.low, slot.field.mask.bit_length()):
            if slot.unresolved.shift in (0, 32) or bit - slot.field.shift + slot.unresolved.shift < 48:
                assert list(book.learn(packet, _flipped(packet, 32 * slot.position + bit))), (slot.label, bit)


@pytest.mark.parametrize(
    ("first", "second", "mask", "is_refused"),
    [
        ("buffer a", "buffer b", ALL, True),
        ("buffer a", "buffer two words", LOW, True),
        ("buffer a", "buffer b", HIGH, False),
        ("buffer a", "event a", LOW, False),
        ("buffer that is freed", "buffer a", ALL, False),
        ("buffer a", "buffer that is freed", ALL, False),
    ],
)
def test_two_things_at_one_address(first, second, mask, is_refused):
    book = AddressBook({each: each for each in (first, second) if "freed" not in each})
    assert book.bind(first, mask, 0x1_0000_1000 & mask, PACKET) is None
    assert bool(book.bind(second, mask, 0x1_0000_1000 & mask, PACKET)) == is_refused


@pytest.mark.parametrize(
    ("symbol", "found", "mask", "contradicts"),
    [
        ("buffer a", 0x1010, ALL, False),
        ("buffer a", 0x1000, ALL, True),
        ("buffer a", 0x0010, ALL, True),
        ("buffer a", 0x5_0000_1010, ALL, False),
        ("buffer a", 0x2010, 0xFF, False),
        ("buffer b", 0x2011, ALL, False),
    ],
)
def test_only_bits_that_both_show_can_contradict(symbol, found, mask, contradicts):
    book = AddressBook({})
    book.bind("buffer a", LOW, 0x1000, PACKET)
    assert book.contradicts(AddressUse("it", GpuAddress(0, symbol, 16), found, mask)) == contradicts


def test_the_high_half_of_an_address_inside_a_buffer_is_held():
    fill = {"cmd": "vkCmdFillBuffer", "dstBuffer": "a", "dstOffset": 256, "size": 4096, "data": 0}
    packet = next(
        each
        for each in pm4.lower(document(buffers={"a": {"size": 8192}}, commands=[fill]))
        if len(slots(each)) == 2 and "USER_DATA" in slots(each)[1].label
    )
    book = AddressBook({})
    assert list(book.learn(packet, packet)) == []
    (problem,) = book.learn(packet, _flipped(packet, 32 * slots(packet)[1].position))
    assert problem.startswith("COMPUTE_USER_DATA_2 puts buffer a")
