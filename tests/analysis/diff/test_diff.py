import pytest

import pm4
from tests.helpers import CAPTURES, EXAMPLES, OUR_DATA, changed, references, submitted, without

DATA = bytes(pm4.lower(EXAMPLES / "reduce.json", "navi21"))
PACKETS = {packet.name: packet for packet in pm4.decode(DATA, gpu="navi21")}


@pytest.mark.parametrize("name", ["two_kernels", "grid_shapes", "random_1"])
def test_two_versions_of_mesa_agree_on_one_trace_and_not_on_two(name):
    newer = OUR_DATA / f"radv/mesa-26.1.6/{name}.navi31.bin"
    comparison = pm4.diff(submitted(references(name)["navi31"]), newer, gpu="navi31")
    assert comparison.counts[0] == comparison.counts[1] > 1
    assert comparison.is_same
    assert not pm4.diff(submitted(references("saxpy")["navi31"]), newer, gpu="navi31").is_same


def test_a_trace_equals_its_own_packets():
    assert pm4.diff(EXAMPLES / "reduce.json", DATA, gpu="navi21").is_same


@pytest.mark.parametrize(
    ("other", "kind", "said"),
    [
        (changed(DATA, PACKETS["DISPATCH_DIRECT"], 1, 9), "dispatch", "9 x 1 x 1"),
        (without(DATA, PACKETS["DISPATCH_DIRECT"]), "dispatch", "only A"),
        (without(DATA, PACKETS["EVENT_WRITE"]), "synchronisation", "wait for dispatches"),
    ],
    ids=["grid", "dropped", "wait"],
)
def test_differences(other, kind, said):
    comparison = pm4.diff(DATA, other, gpu="navi21")
    assert not comparison.is_same
    assert (comparison.differences[0].kind, said in comparison.differences[0].message) == (kind, True)


def test_two_drivers_are_told_apart_call_by_call():
    trace = pm4.load_trace(EXAMPLES / "triangle.json")
    changes = pm4.diff(trace, trace, gpu="navi21", drivers=("25.0", "26.2")).call_changes
    captures = CAPTURES / "triangle/navi21.pm4", CAPTURES / "mesa-26.2/triangle/navi21.pm4.xz"
    old, new = (  # Without facts, the model only estimates which user data a shader has.
        {write.name for packet in pm4.decode(path) for write in packet.registers if "USER_DATA" not in write.name}
        for path in captures
    )
    assert {name for change in changes for name in change.only_b} >= new - old != set()
    assert {name for change in changes for name in change.only_a} >= old - new
    assert pm4.diff(trace, trace, gpu="navi21", drivers=("26.2", "26.2")).call_changes == []
