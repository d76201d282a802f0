"""pm4's own Vulkan layer, on real RADV and on lavapipe."""

import ctypes
import re
from pathlib import Path

import pytest

import pm4
from tests.helpers import compiled, errors, need_any_radv, need_lavapipe, program, records_of
from tools.traces.graphics import right_draws

pytestmark = pytest.mark.any_driver
NO_RANDOM_ADDRESSES = 0x40000


@pytest.fixture(scope="module")
def threads(tmp_path_factory):
    need_any_radv()
    return compiled("threads", tmp_path_factory.mktemp("threads"))


def fills(path):
    """The size and the value of each fill in the packets, by the call that the capture gives for it."""
    stream = pm4.decode(path)
    return [
        (stream.call_at(packet.buffer, packet.offset), packet.number("byte_count"), packet.dwords[-5])
        for packet in stream
        if packet.name in ("DMA_DATA", "CP_DMA") and packet.number("byte_count")
    ]


@pytest.mark.parametrize("gpu", ["pitcairn", "polaris10", "navi21", "gfx12"])
def test_each_threads_calls_are_tied_to_their_own_packets(threads, gpu, tmp_path):
    path = tmp_path / "run.pm4"
    assert pm4.capture_program([threads, "8", "5"], path, gpu, facts=False) == 0
    trace, found = pm4.load_trace(path), fills(path)
    assert pm4.decode(path).findings == []
    assert sorted(fill[1:] for fill in found) == [(4 * thread, i) for thread in range(1, 9) for i in range(5)]
    for call, size, value in found:
        command = trace.command_buffers[call.command_buffer].commands[call.position]
        assert (command.cmd, command.size, list(command.data)) == ("vkCmdFillBuffer", size, [value])


def test_semaphores_host_calls_and_addresses_are_recorded(threads, tmp_path, capfd):
    pm4.capture_program([threads, "1", "2"], path := tmp_path / "run.pm4", "navi31")
    first, second = pm4.load_trace(path).submits
    assert [use.value for submit in (first, second) for use in submit.signal_semaphore_infos] == [1, 2]
    assert [[call.cmd for call in submit.before] for submit in (first, second)] == [["vkSetEvent"], ["vkQueueWaitIdle"]]
    assert pm4.decode(path).dump.facts.buffer_addresses == {"buffer_1": int(capfd.readouterr().out)}


def test_the_layer_changes_no_packet(threads, tmp_path):
    pm4.capture_program([threads, "1", "2"], tmp_path / "with", "navi21", facts=False)
    pm4.capture_program(["env", "-u", "VK_INSTANCE_LAYERS", threads, "1", "2"], tmp_path / "without", "navi21")
    with_layer, without = (
        [buffer.data for buffer in pm4.decode(tmp_path / name).dump.buffers] for name in ("with", "without")
    )
    assert with_layer == without != [] and not records_of(tmp_path / "without", "call")


def test_two_processes_at_once_keep_apart(threads, tmp_path):
    pm4.capture_program(["sh", "-c", f"{threads} 1 4 & {threads} 2 3; wait"], path := tmp_path / "run.pm4", "navi21")
    assert len(pm4.load_trace(path).buffers) == 2 and len(fills(path)) == 10 and pm4.check(path).passed


def test_another_driver_gives_the_calls_alone(threads, tmp_path, monkeypatch):
    need_lavapipe()
    monkeypatch.setenv("VK_DRIVER_FILES", str(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))))
    pm4.capture_program([threads, "2", "2"], path := tmp_path / "run.pm4")
    assert "calls-alone" in [note["code"] for note in records_of(path, "note")]
    assert sum(packet.name == "DMA_DATA" for packet in pm4.lower(path, "navi21")) >= 4


def test_a_window_keeps_its_submits_and_the_state_before_them(threads, tmp_path):
    window = pm4.Window(submits=range(2, 4))
    pm4.capture_program([threads, "1", "6"], part := tmp_path / "part.pm4", "navi21", window=window)
    pm4.capture_program([threads, "1", "6"], whole := tmp_path / "whole.pm4", "navi21")
    assert [value for *_, value in fills(part)] == [2, 3] and pm4.check(part).passed
    assert pm4.load_trace(part).to_json() == pm4.load_trace(whole, window=window).to_json()
    assert list(pm4.decode(part)) == list(pm4.decode(whole, window=window))


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_the_library_under_a_sanitizer(sanitizer, tmp_path, monkeypatch, capfd):
    """The driver is not built with it, so only reports with a frame of ours count."""
    need_any_radv()
    built = compiled("threads", tmp_path, f"-fsanitize={sanitizer}")
    monkeypatch.setenv("CC", f"gcc -g -fsanitize={sanitizer}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    monkeypatch.setenv("TSAN_OPTIONS", "ignore_noninstrumented_modules=1 exitcode=0")
    command = [built, "6", "4"]
    libc = ctypes.CDLL(None)
    earlier = libc.personality(NO_RANDOM_ADDRESSES)  # Older sanitizers cannot cope with today's randomisation.
    try:
        assert pm4.capture_program(command, tmp_path / "run.pm4", "navi21", facts=False) == 0
    finally:
        libc.personality(earlier)
    assert not re.search(r"#[0-3] .*capture/native", capfd.readouterr().err) and len(fills(tmp_path / "run.pm4")) == 24


@pytest.mark.parametrize("gpu", ["navi31", "gfx12"])
def test_the_readmes_example(gpu, cli, tmp_path):
    need_any_radv()
    program("Xvfb")
    path = tmp_path / "run.pm4"
    assert cli("capture", "--gpu", gpu, "-o", path, "--", program("vkcube"), "--c", 3).status == 0
    assert [cli(command, path).status for command in ("check", "explain", "lower", "lint")] == [0] * 4
    draws = [
        record for record in cli("decode", path, "--json").of_kind("packet") if record["name"] == "DRAW_INDEX_AUTO"
    ]
    assert [draw["dwords"][1] for draw in draws if draw["command"]["cmd"] == "vkCmdDraw"] == [36] * 3
    assert [submit.frame for submit in pm4.load_trace(path).submits] == [0, 0, 1, 2]
    assert cli("check", path, "--frames", "1").status == 0


def test_a_capture_without_facts_does_not_fail(tmp_path):
    """It has the images' addresses, and not where their levels and planes lie."""
    need_any_radv()
    pm4.capture_trace(right_draws(), tmp_path / "capture", "navi31", facts=False)
    assert errors(pm4.check(tmp_path / "capture").findings) == []


def test_a_program_is_not_told_the_drivers_path(cli, tmp_path, monkeypatch):
    """One that is, such as ncnn, opens the driver itself and goes round the layer."""
    need_any_radv()
    monkeypatch.setenv("VK_ICD_FILENAMES", "another.json")
    script = f'echo "[$VK_ICD_FILENAMES$VK_DRIVER_FILES]" >{tmp_path}/seen'
    cli("capture", "--gpu", "navi21", "-o", tmp_path / "run.pm4", "--", "sh", "-c", script)
    assert (tmp_path / "seen").read_text() == "[]\n"


def test_a_program_that_keeps_the_layer_out_is_reported(cli, tmp_path):
    need_any_radv()
    program("Xvfb")
    command = "env", "-u", "VK_INSTANCE_LAYERS", "-u", "VK_LOADER_LAYERS_ENABLE", program("vkcube"), "--c", 1
    cli("capture", "--gpu", "navi21", "-o", tmp_path / "run.pm4", "--", *command)
    assert [note["code"] for note in records_of(tmp_path / "run.pm4", "note")] == ["no-calls"]
