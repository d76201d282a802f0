"""Chips' names, LLVM targets, IP versions and fault clients against the lists of Mesa 26.1 and Linux 7.2."""

import pytest

import pm4
from pm4.hardware.faults import FaultStatus, client_name
from pm4.hardware.gpus import find_gpu, gpu_of_core, llvm_target
from tests.helpers import codes, shared

# From ac_get_llvm_processor_name. Renoir is left out, since LLVM has given it a target of its own.
MESA = """vega10:900 raven:902 vega12:904 vega20:906 raven2:909 mi100:908 mi200:90a navi10:1010 navi12:1011 navi14:1012
gfx1013:1013 navi21:1030 navi22:1031 navi23:1032 vangogh:1033 navi24:1034 rembrandt:1035 raphael_mendocino:1036
navi31:1100 navi32:1101 navi33:1102 phoenix:1103 phoenix2:1103 strix1:1150 strix_halo:1151 krackan1:1152 gfx1153:1153
gfx1200:1200 gfx1201:1201"""
# From amdgpu_discovery_set_gc_ip_blocks, by generation.
LINUX = {
    "gfx9": "9.0.1 9.1.0 9.2.1 9.2.2 9.3.0 9.4.0 9.4.1 9.4.2 9.4.3 9.4.4 9.5.0",
    "gfx10": "10.1.10 10.1.2 10.1.1 10.1.3 10.1.4",
    "gfx10.3": "10.3.0 10.3.2 10.3.1 10.3.4 10.3.5 10.3.6 10.3.3 10.3.7",
    "gfx11": "11.0.0 11.0.1 11.0.2 11.0.3 11.0.4",
    "gfx11.5": "11.5.0 11.5.1 11.5.2 11.5.3 11.5.4 11.5.6 11.7.0 11.7.1",
    "gfx12": "12.0.0 12.0.1 12.1.0",
}
ALIASES = {"gfx9.5": "950", "gfx12.1": "1250", "gfx12-5-generic": "1250", "gfx942:sramecc+:xnack-": "942"}


@pytest.mark.parametrize(("name", "target"), [*(pair.split(":") for pair in MESA.split()), *ALIASES.items()])
def test_llvm_targets(name, target):
    assert llvm_target(find_gpu(name)) == f"gfx{target}"


@pytest.mark.parametrize("generation", LINUX)
def test_ip_versions(generation):
    found = {str(gpu_of_core(*map(int, version.split("."))).generation) for version in LINUX[generation].split()}
    assert found == {generation}


@pytest.mark.parametrize(
    ("name", "jpeg"),
    [
        ("gfx1201", 17),
        ("navi44", 17),
        ("krackan1", 26),
        ("gfx1153", 26),
        ("gfx1250", 18),
        ("cyan_skillfish", 17),
        ("gfx1100", 18),
        ("gfx1031", 10),
    ],
)
def test_the_multimedia_hubs_clients(name, jpeg):
    assert client_name(FaultStatus(jpeg, "read", 0, False), "mmhub", find_gpu(name)) == "JPEG"


@pytest.mark.parametrize(
    ("name", "gpu", "queue", "packets"),
    [
        ("gfx1250_gcr", "gfx1250", "sdma", ["GCR_REQ", "FENCE", "TRAP"]),
        ("gfx1250_ptes", "gfx1250", "sdma", ["WRITE_INCR"]),
        ("aql_ext_dispatch", "gfx1250", "aql", ["EXT_KERNEL_DISPATCH"]),
        ("gfx12_marker", "gfx12", "graphics", ["MARKER", "DISPATCH_DIRECT"]),
    ],
)
def test_the_newest_packets(name, gpu, queue, packets):
    stream = pm4.decode(shared(f"cases-1.1/producers/packets/{name}.hex"), gpu=gpu, queue=queue)
    assert [packet.name for packet in stream] == packets
    assert codes(finding for finding in pm4.lint(stream) if finding.severity != "note") == []
