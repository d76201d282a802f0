"""Nothing reaches a real GPU unasked, and nothing that would fault or hang it.

A second drm-shim stands for that GPU.
"""

import pytest

import pm4
from pm4.capture.session import NO_GPU, REAL_GPU
from pm4.capture.shim import shim_for
from tests.helpers import EXAMPLES, commands_of, example_document, need_lavapipe, need_radv, records_of, shared

PRODUCERS = "cases-1.1/producers/capture"


@pytest.fixture
def own_gpu(monkeypatch):
    need_radv()
    monkeypatch.setenv("LD_PRELOAD", shim_for("vega10").library)
    monkeypatch.setenv("AMDGPU_GPU_ID", "vega10")


@pytest.mark.parametrize(("execute", "source"), [(False, NO_GPU), (True, REAL_GPU)])
def test_a_trace_gets_the_machines_chip_and_its_gpu_only_on_request(execute, source, own_gpu, tmp_path):
    pm4.capture_trace(EXAMPLES / "saxpy.json", path := tmp_path / "run.pm4", execute=execute)
    (header,) = records_of(path, "header")
    assert (header["gpu"], header["source"].startswith(source)) == ("vega10", True)
    assert pm4.decode(path).dump.facts.pipelines and pm4.check(path, exact=True).passed


def test_a_replay_fills_its_buffers(own_gpu, tmp_path):
    pm4.capture_trace(shared(f"{PRODUCERS}/indirect.json"), path := tmp_path / "run.pm4", execute=True)
    assert [record["words"] for record in records_of(path, "arguments")] == ["00000005 00000006 00000007"]


@pytest.mark.parametrize("name", ["stale_pointer", "host_event"])
def test_a_trace_that_would_fault_or_hang_is_refused_but_for_the_shim(name, own_gpu, cli, tmp_path):
    trace, output = shared(f"{PRODUCERS}/{name}.json"), tmp_path / "run.pm4"
    assert cli("run", trace).status == cli("capture", "--execute", "-o", output, trace).status == 2
    assert not output.exists() and cli("capture", "-o", output, trace).status == 0


def test_an_event_that_the_host_sets_first_is_set():
    need_lavapipe()
    wait = {"cmd": "vkCmdWaitEvents", "events": ["go"], "srcStageMask": ["HOST"], "dstStageMask": ["COMPUTE_SHADER"]}
    trace = commands_of(wait)
    with pytest.raises(pm4.InputError, match="waits for go"):
        pm4.run(trace, "llvmpipe")
    trace["submits"] = [{"commandBuffers": ["main"], "before": [{"cmd": "vkSetEvent", "event": "go"}]}]
    assert pm4.run(trace, "llvmpipe").values("out")[1] == 103


def test_a_recorded_trace_is_not_run_on_data_that_it_lacks():
    trace = example_document("vector_add") | {"recorded": True}
    del next(iter(trace["buffers"].values()))["data"]
    with pytest.raises(pm4.InputError, match="whose data was not recorded"):
        pm4.run(trace)


def test_a_wait_for_a_query_that_never_ends_is_refused():
    copy = {
        "cmd": "vkCmdCopyQueryPoolResults",
        "queryPool": "times",
        "dstBuffer": "out",
        "queryCount": 1,
        "flags": ["WAIT"],
    }
    with pytest.raises(pm4.InputError, match="waits for a query"):
        pm4.run(commands_of(copy))
