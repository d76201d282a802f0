"""The text of a stream."""

import re
from random import Random

import pm4
from pm4.render.stream_text import stream_text
from pm4.render.style import Paint


def test_a_long_stream_without_repeats_shows_each_value_beside_its_dword():
    chance, builder, values = Random(1), pm4.Builder("navi21"), []
    for _ in range(4000):
        values += (chance.getrandbits(chance.choice([8, 24, 32])) for _ in range(4))
        builder.set_sh_reg(registers=[("COMPUTE_USER_DATA_2", values[-4])])
        builder.dispatch_direct(dim_x=values[-3], dim_y=values[-2], dim_z=values[-1], compute_shader_en=1)
    stream = pm4.decode(bytes(builder), gpu="navi21")
    text = "".join(stream_text(Paint(), stream, stream.events()))
    shown = re.findall(r"(\w{8}) +(?:COMPUTE_USER_DATA_2 = |dim_[xyz]=)(\w+)", text)
    assert [(int(dword, 16), int(value, 0)) for dword, value in shown] == [(value, value) for value in values]
