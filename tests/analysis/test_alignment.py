"""Without recorded calls, one alignment pairs the commands with the packets."""

from hypothesis import given, settings
from hypothesis import strategies as st

import pm4
from tests.helpers import commands_of, errors
from tools.traces.calls import call

COMMANDS = [
    call("Dispatch", groupCountX=100 + i) if i % 3 else call("UpdateBuffer", dstBuffer="a", dstOffset=4 * i, data=[i])
    for i in range(100)
]


@settings(max_examples=15)
@given(st.sets(st.integers(0, 99), min_size=1, max_size=12))
def test_dropping_n_commands_gives_n_findings_in_either_direction(dropped):
    whole = commands_of(*COMMANDS)
    part = commands_of(*(command for i, command in enumerate(COMMANDS) if i not in dropped))
    for trace, other in ((whole, part), (part, whole)):
        report = pm4.check(trace, bytes(pm4.lower(other, "navi21")), gpu="navi21")
        assert len(errors(report.findings)) == len(dropped)
