"""Inputs that other PM4 tools have misread."""

import pm4
from tests.helpers import codes, errors, words


def read(text, gpu="gfx10.3", queue=None):
    return pm4.decode(words(text), gpu=gpu, queue=queue)


def names(stream):
    return [packet.name for packet in stream]


def test_the_filler_is_one_dword():
    assert names(read("ffff1000 c0031500 1 1 1 1")) == ["NOP", "DISPATCH_DIRECT"]


def test_a_packet_wraps_around_the_ring():
    [packet] = read("6 3 3  1 1 1 ffff1000 ffff1000 ffff1000 c0031502 4").packets(pending=True)
    assert (packet.offset, [packet.fields[f"dim_{axis}"] for axis in "xyz"]) == (6, [4, 1, 1])


def test_a_ring_of_zeros_is_idle():
    stream = read("0 " * 259)
    assert stream.dump.buffers[0].ring.is_idle
    assert {finding.severity for finding in stream.findings} <= {"note"}
    assert list(stream.packets(pending=True)) == []


def test_the_type_2_filler():
    assert names(read("80000000 c0004200 0")) == ["TYPE2", "PFP_SYNC_ME"]


def test_a_cut_packet_says_what_it_needs():
    [finding] = errors(read("c0051000 0 0").findings)
    assert (finding.code, finding.offset) == ("truncated-packet", 0)
    assert "7" in finding.message and "3" in finding.message


def test_register_names_follow_the_generation():
    def name(index, gpu):
        return next(iter(read(f"c0017602 {index} 0", gpu))).registers[0].name

    assert name("223", "gfx12") == "COMPUTE_STATIC_THREAD_MGMT_SE8"
    assert name("223", "gfx9") == "COMPUTE_WAVE_RESTORE_ADDR_LO"
    assert name("228", "gfx12") == "COMPUTE_PGM_RSRC3"


def test_full_and_partial_threads():
    [packet] = read("c0017602 207 00100040")
    assert packet.registers[0].fields == {"num_thread_full": 64, "num_thread_partial": 16}


def test_a_wait_on_memory():
    [packet] = read("c0053c00 113 400040 0 1 ffffffff 4")
    assert {"address": 0x400040, "function": "EQUAL", "engine_sel": "PFP"}.items() <= packet.fields.items()


def test_a_write_then_a_wait_on_registers():
    [packet] = read("c0053c00 143 e26 e27 1 1 20")
    assert (packet.fields["write_reg"], packet.fields["poll_reg"]) == (0xE26, 0xE27)
    assert not {"address", "swap"} & packet.fields.keys()


def test_an_ib_without_valid_never_runs_on_compute():
    assert codes(read("c0023f00 a96000 f4 2d", queue="compute").findings) == ["ib-not-valid"]
    assert codes(read("c0023f00 a96000 f4 2d", queue="graphics").findings) == []


def test_bit_21_differs_between_the_queues():
    on = [
        {name for name, value in next(iter(read("c0023f00 1000 0 200000", queue=queue))).fields.items() if value == 1}
        for queue in ("graphics", "compute")
    ]
    assert on == [{"pre_ena"}, {"offload_polling"}]


def test_release_mem_has_its_generations_cache_bits():
    text = "c0064900 06603514 0 0 0 0 0 0"
    assert next(iter(read(text))).fields["gl2_wb"] == 1
    assert "gl2_wb" not in next(iter(read(text, "gfx9"))).fields
