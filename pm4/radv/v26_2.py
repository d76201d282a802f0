"""RADV of Mesa 26.2, as what has changed since 25.0."""

from dataclasses import replace

from pm4.hardware.generations import GFX11
from pm4.radv.v25_0 import RADV_25_0

RADV_26_2 = replace(
    RADV_25_0,
    name="26.2",
    release="26.2.6",
    frees_scratch_user_data_from=GFX11,
    has_dynamic_buffer_pointer=True,
    drops_room_for_fmask=True,
    is_exact=False,
)
