"""What several of these tests build their inputs from."""

import pm4
from tests.helpers import CAPTURES, EXAMPLES

DATA = pm4.decode(CAPTURES / "reduce" / "navi21.pm4").dump.buffers[-1].data

RING = (lambda lowered: lowered.ring_file(lowered.rings[0]))(pm4.lower(EXAMPLES / "reduce.json"))


def content(stream):
    return [(packet.buffer, packet.offset, packet.data) for packet in stream]
