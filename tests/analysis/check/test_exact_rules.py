"""`check --exact`: how it finds a command buffer in a dump, and what it says of a difference."""

from dataclasses import replace

import pytest

import pm4
from pm4.stream.dump import DumpBuffer
from tests.analysis.builders import FLUSH, faults_in, reference
from tests.helpers import changed, errors, references, words

TRACE, RECORD = pm4.load_trace(reference("vector_add")), references("vector_add")["navi21"]
COMMANDS = words(RECORD["commands"])
PACKETS = list(pm4.decode(COMMANDS, gpu="navi21"))


def exactly(data):
    return pm4.check(TRACE, data, gpu="navi21", exact=True)


def _packet(name, register=None):
    return next(each for each in PACKETS if each.name == name and (not register or each.registers[0].name == register))


@pytest.mark.parametrize(
    ("packet", "index", "flip", "message"),
    [
        (_packet("DISPATCH_DIRECT"), 1, 1, "DISPATCH_DIRECT: dim_x should be 16 (0x10), and the dump has 17 (0x11)"),
        (_packet("DISPATCH_DIRECT"), 2, 2, "DISPATCH_DIRECT: dim_y should be 1, and the dump has 3"),
        (_packet("DISPATCH_DIRECT"), 0, 4 << 4, "DISPATCH_DIRECT: the header should be 0xc0031502, and the dump has"),
        (
            _packet("SET_SH_REG", "COMPUTE_NUM_THREAD_X"),
            3,
            2,
            "SET_SH_REG: COMPUTE_NUM_THREAD_Y.num_thread_full should be 1, and the dump has 3",
        ),
        (
            _packet("SET_SH_REG", "COMPUTE_NUM_THREAD_X"),
            1,
            1,
            "expected SET_SH_REG COMPUTE_NUM_THREAD_X..COMPUTE_NUM_THREAD_Z,"
            " and the dump has SET_SH_REG COMPUTE_START_Z",
        ),
    ],
    ids=range(5),
)
def test_one_difference_is_one_finding_and_one_row(packet, index, flip, message):
    report = exactly(changed(COMMANDS, packet, index, packet.dwords[index] ^ flip))
    (found,) = errors(report.findings)
    assert found.message.startswith(message) and report.equal == report.compared - 1
    assert [row.status for row in report.rows if row.status != "ok"] == ["differs"]


def test_a_longer_packet_differs_though_it_starts_the_same():
    packet = _packet("SET_SH_REG", "COMPUTE_NUM_THREAD_X")
    at = 4 * packet.offset
    longer = changed(COMMANDS[: at + 20] + bytes(4) + COMMANDS[at + 20 :], packet, 0, packet.dwords[0] + (1 << 16))
    (found,) = errors(exactly(longer).findings)
    assert "of 5 dwords" in found.message and " of 6 " in found.message


def test_an_error_and_its_row_say_where_the_packet_is():
    packet = _packet("DISPATCH_DIRECT")
    report = exactly(changed(COMMANDS, packet, 1, 17))
    (found,), (row,) = errors(report.findings), (each for each in report.rows if each.status != "ok")
    assert (found.buffer, found.offset) == ("ib0", packet.offset) and found.message.startswith(row.detail)
    assert (
        row.detail and row.place.endswith(f"..{packet.offset}") and report.rows[-1].command.cmd == "vkEndCommandBuffer"
    )


def test_commands_past_the_end_of_a_dump_are_missing():
    packets = list(pm4.decode(words(references("two_kernels")["navi21"]["commands"]), gpu="navi21"))
    end = 1 + next(i for i, each in enumerate(packets) if each.name == "DISPATCH_DIRECT")
    report = pm4.check(
        reference("two_kernels"), b"".join(each.data for each in packets[:end]), gpu="navi21", exact=True
    )
    assert report.rows[-1].status == "missing" and (report.equal, report.compared) == (
        end,
        sum(each.name != "NOP" for each in packets),
    )


@pytest.mark.parametrize("count", [1, 2, 12])
def test_packets_that_are_added_or_lost_leave_the_rest_paired(count):
    at = 4 * _packet("SET_SH_REG", "COMPUTE_NUM_THREAD_X").offset
    report = exactly(COMMANDS[:at] + FLUSH * count + COMMANDS[at:])
    assert ["also has EVENT_WRITE" in each.message for each in errors(report.findings)] == [True] * count
    (lost,) = errors(exactly(COMMANDS[:at] + COMMANDS[at + 20 :]).findings)
    assert lost.message.startswith("the dump lacks SET_SH_REG COMPUTE_NUM_THREAD_X")


@pytest.mark.parametrize(("index", "passes"), [(1, True), (0, False)])
def test_of_a_nop_only_the_header_counts(index, passes):
    data = words(references("vector_add")["vega10"]["commands"])
    nop = next(each for each in pm4.decode(data, gpu="vega10") if each.name == "NOP" and len(each.data) > 4)
    assert pm4.check(TRACE, changed(data, nop, index, nop.dwords[index] ^ 1), gpu="vega10", exact=True).passed == passes


def test_a_dma_of_gfx6_after_the_last_command_buffer_is_extra_work():
    more = pm4.encode("CP_DMA dst_address=16 byte_count=4", gpu="pitcairn")
    right = words(references("vector_add")["pitcairn"]["commands"])
    (found,) = errors(pm4.check(TRACE, right + more, gpu="pitcairn", exact=True).findings)
    assert (found.code, found.offset) == ("extra-work", len(right) // 4)


def test_beside_an_estimate_the_other_fields_of_its_register_are_compared():
    packet = _packet("SET_SH_REG", "COMPUTE_PGM_RSRC1")
    assert exactly(changed(COMMANDS, packet, 2, packet.dwords[2] ^ 1)).passed
    assert faults_in(TRACE, changed(COMMANDS, packet, 2, packet.dwords[2] ^ 1 << 12), gpu="navi21", exact=True)


def test_a_command_buffer_is_found_after_its_preamble_though_its_first_packet_is_wrong():
    wrong = changed(COMMANDS, PACKETS[0], 1, PACKETS[0].dwords[1] ^ 1)
    parts = [*map(words, RECORD["preambles"]), wrong]
    in_files = replace(pm4.decode(wrong).dump, buffers=[DumpBuffer(f"ib{i}", each) for i, each in enumerate(parts)])
    for dump in (wrong, b"".join(parts), in_files):
        assert len(errors(exactly(dump).findings)) == 1
