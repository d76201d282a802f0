"""What several of these tests build their inputs from."""

from hypothesis import strategies as st

import pm4
from pm4.support import dwords
from tests.helpers import CAPTURES

VALID = pm4.decode(CAPTURES / "reduce" / "navi21.pm4").dump.buffers[-1].data

PACKETS = list(pm4.decode(VALID, gpu="navi21"))

pieces = (
    st.sampled_from([packet.data for packet in PACKETS])
    | st.binary(max_size=9)
    | st.integers(0xC000_0000, 0xC007_FFFF).map(lambda word: dwords.pack([word]))
)
