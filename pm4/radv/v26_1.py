"""RADV of Mesa 26.1, as what it lacks of 26.2.

This is near enough to judge its packets by their effects. Their order and their packing are not modelled.
"""

from dataclasses import replace

from pm4.hardware.generations import GFX10_3, GFX11, GFX11_5
from pm4.radv.behaviours import Behaviour
from pm4.radv.driver import Atom, Group, HardwareStage, HtileMasks, Phase, Run
from pm4.radv.v26_2 import RADV_26_2

_NOT_YET = {
    Behaviour.FREES_SCRATCH_USER_DATA,
    Behaviour.OVERRIDES_SHADING_RATE,
    Behaviour.SETS_PIXEL_INPUTS_PER_DRAW,
    Behaviour.PICKS_PIXEL_INPUTS,
    Behaviour.SHADES_RASTER_SAMPLES,
    Behaviour.ENCODES_SRGB_CLEARS,
    Behaviour.AVOIDS_GFX7_SHADER_EVENTS,
    Behaviour.BLITS_TO_ONE_ASPECT,
}
_ATOMS = (
    *(
        atom._replace(groups=Group.PS_STATE) if atom.groups == (Group.PIXEL_INPUTS, Group.PS_STATE) else atom
        for atom in RADV_26_2.phases[0].atoms
    ),
    Atom((Group.SHADING_RATE, Group.SCAN), "rasterization_samples", since=GFX11, until=GFX11_5),
    Atom((Group.SHADING_RATE, Group.SCAN), "coverage_input", since=GFX10_3),
)
_PS_RUNS = [
    Run("SPI_PS_INPUT_ENA", 2, is_paired=True) if run.first == "SPI_PS_INPUT_ADDR" else run
    for run in RADV_26_2.stage_runs[HardwareStage.PS]
]

RADV_26_1 = replace(
    RADV_26_2,
    release="26.1.6",
    behaviours=RADV_26_2.behaviours - _NOT_YET,
    phases=(Phase(_ATOMS, skips_unneeded=True),),
    stage_runs={**RADV_26_2.stage_runs, HardwareStage.PS: _PS_RUNS},
    # It keeps the two bits that neither aspect uses, so even both aspects together take a masked clear.
    htile_masks=HtileMasks(0xFFFF_F00F, 0x3F0),
    rate_htile_masks=HtileMasks(0xFFFF_FCCF, 0xFF0),
)
