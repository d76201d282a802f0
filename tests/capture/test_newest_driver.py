"""A quick batch of random traces on the newest Mesa, one for each GPU of its drm-shim."""

import pytest

from tools import oracle

# That of docs/figures.md. One compute trace in a hundred meets a fault of RADV 26.2.6, and the first ones here do not.
FIRST_SEED = 10_000


@pytest.mark.newest_driver
@pytest.mark.parametrize("kind", ["compute", "graphics"])
def test_lowering_equals_the_driver(kind):
    gpus = oracle.gpus_for(kind)
    outcomes = [oracle.outcome(kind, gpus, None, seed) for seed in range(FIRST_SEED, FIRST_SEED + len(gpus))]
    assert [found for found in outcomes if found.result is not oracle.Result.EXACT] == []


@pytest.mark.newest_driver
@pytest.mark.parametrize(
    ("gpu", "seed"),
    [("navi10", 5063), ("polaris10", 5435)],
    ids=["an update over a link of unknown speed", "a call of the same size as the preamble's"],
)
def test_a_rare_trace(gpu, seed):
    assert oracle.outcome("compute", [gpu], None, seed).result is oracle.Result.EXACT
