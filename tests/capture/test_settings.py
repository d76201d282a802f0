"""Right streams pass under the settings of RADV_DEBUG that people bisect with."""

import pytest

from tests.helpers import need_any_radv
from tools import oracle

pytestmark = pytest.mark.oracle


@pytest.mark.any_driver
@pytest.mark.parametrize(
    ("setting", "gpu", "seed", "result"),
    [
        ("nofastclears", "navi21", 7304, oracle.Result.EXACT),
        ("nongg", "navi21", 7510, oracle.Result.EXACT),
        ("syncshaders", "vega10", 7701, oracle.Result.EXACT),
        ("nobinning", "renoir", 7400, oracle.Result.IN_EFFECT),
    ],
)
def test_a_right_stream_passes(setting, gpu, seed, result, monkeypatch):
    need_any_radv()
    monkeypatch.setenv("RADV_DEBUG", setting)
    found = oracle.outcome("graphics", [gpu], None, seed)
    assert found.result is result, found.message
