"""What each kind of barrier needs, no more and no less: RADV's stream with all synchronisation taken out."""

import pytest

import pm4
from pm4.hardware.flush_bits import ACTION_NAMES
from tests.analysis.builders import computing, saved
from tests.helpers import barrier, errors, need_radv
from tools.seeding.edits import captured, dropped, edited, in_field
from tools.traces.calls import call

RUN, INDIRECT = [call("Dispatch", groupCountX=1)], [call("DispatchIndirect", buffer="out")]
IF = [call("BeginConditionalRendering", buffer="out"), *RUN, call("EndConditionalRendering")]
FILL = [call("FillBuffer", dstBuffer="out", size=16, data=1)]
COPY = [call("CopyBuffer", srcBuffer="out", dstBuffer="a", regions=[{"srcOffset": 0, "dstOffset": 0, "size": 16}])]
TO_GRID = {"destination": "DRAW_INDIRECT", "read": "INDIRECT_COMMAND_READ"}
TO_COPY = {"destination": "TRANSFER", "read": "TRANSFER_READ"}
TO_CONDITION = {"destination": "CONDITIONAL_RENDERING", "read": "CONDITIONAL_RENDERING_READ"}
FROM_FILL = {"source": "TRANSFER", "written": "TRANSFER_WRITE"}
WAIT, DMA, WRITE_BACK = "wait for dispatches", "wait for DMA", "write back L2"
NEAR = ["invalidate the scalar cache", "invalidate the vector cache"]


@pytest.mark.parametrize(
    ("gpu", "before", "masks", "after", "needs"),
    [
        ("navi21", RUN, {}, RUN, [WAIT, *NEAR, "invalidate GL1"]),
        ("navi21", RUN, {"written": "SHADER_READ"}, RUN, [WAIT]),
        ("navi21", RUN, TO_COPY, RUN, []),
        ("navi21", RUN, TO_COPY, COPY, [WAIT]),
        ("navi21", RUN, TO_GRID, INDIRECT, [WAIT]),
        ("navi21", RUN, TO_CONDITION, IF, [WAIT]),
        ("navi21", RUN, TO_CONDITION, RUN, []),
        ("navi21", FILL, FROM_FILL | TO_COPY, COPY, []),
        ("navi21", FILL, FROM_FILL | TO_GRID, INDIRECT, [DMA]),
        ("pitcairn", RUN, TO_COPY, COPY, [WAIT, WRITE_BACK]),
        ("pitcairn", RUN, TO_GRID, INDIRECT, [WAIT, WRITE_BACK]),
        ("pitcairn", RUN, TO_GRID, RUN, [WAIT]),
        ("pitcairn", RUN, {"destination": "ALL_COMMANDS", "read": "MEMORY_READ"}, FILL, [WAIT]),
        ("pitcairn", FILL, FROM_FILL | TO_COPY, COPY, []),
        ("pitcairn", FILL, FROM_FILL, RUN, [*NEAR, "invalidate L2"]),
    ],
)
def test_needs(gpu, before, masks, after, needs):
    need_radv()
    trace = computing(*before, barrier(**masks), *after)
    dump = captured(saved(trace), gpu)
    assert pm4.check(trace, dump, strict=True).passed
    faults = (
        dropped("EVENT_WRITE ACQUIRE_MEM SURFACE_SYNC RELEASE_MEM"),
        in_field("DMA_DATA CP_DMA", {"cp_sync": lambda _: 0}),
    )
    stripped = edited(
        dump, [(packet, words) for packet in pm4.decode(dump) for fault in faults for words in fault(packet)]
    )
    said = " ".join(
        each.message for each in errors(pm4.check(trace, stripped).findings) if "packets between" in each.message
    )
    assert {name for name in ACTION_NAMES.values() if name in said} == set(needs) and bool(said) == bool(needs)
