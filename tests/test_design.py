import pm4
from tests.helpers import ROOT


def test_every_public_name_is_there_and_documented():
    manual = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in pm4.__all__ if getattr(pm4, name) is None or f"`{name}" not in manual] == []
