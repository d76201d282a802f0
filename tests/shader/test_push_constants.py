"""Which push constants get a register depends on how the shader loads them. Real RADV is the judge."""

import pytest

import pm4
from tests.helpers import errors, glsl, need_radv

KERNEL = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer B {{ float d[]; }};
layout(push_constant, {order}_major) uniform P {{ vec4 a; mat3 m; uint n; float c[40]; }};
void main() {{ vec3 v = vec3(d[0], d[1], d[2]); {body} }}
"""
CASES = {
    "a vector's start": ("column", "d[n] = dot(a.xz, v.xy);"),
    "a vector without its start": ("column", "d[n] = dot(a.yw, v.xy);"),
    "a component after its vector": ("column", "d[n] = dot(a.xy, v.xy) + a.w;"),
    "a component before its vector": ("column", "d[5] = a.x; d[n] = dot(a.yz, v.xy);"),
    "a component, then its vector's start": ("column", "d[5] = a.x; d[n] = dot(a.xy, v.xy);"),
    "two halves": ("column", "d[n] = dot(a.zw, v.xy) * dot(a.xy, v.yz);"),
    "one row of a product": ("column", "d[n] = (m * v).y;"),
    "one column of a product": ("column", "d[n] = (v * m).y;"),
    "a row-major element": ("row", "d[n] = m[1].z + m[2].x;"),
    "a row-major product": ("row", "d[n] = (m * v).y;"),
    "a short loop": ("column", "for (int i = 1; i < 5; i++) d[i] *= c[i];"),
    "loops within loops": ("column", "for (int y = 0; y < 3; y++) for (int x = 0; x < 2; x++) d[x] *= c[3 * y + x];"),
    "a short loop in one that stays": ("column", "while (d[n] < 9) for (int i = 0; i < 3; i++) d[i] *= c[i];"),
    "a short loop around one that stays": ("column", "for (int i = 0; i < 3; i++) while (d[n] < 9) d[i] *= c[i];"),
    "a loop that skips a round": ("column", "for (int i = 0; i < 5; i++) { if (i == 2) continue; d[i] *= c[i]; }"),
    "a long loop without branches": ("column", "for (int i = 0; i < 40; i++) d[i] *= c[i];"),
    "a long loop with a branch": ("column", "for (int i = 0; i < 40; i++) if (d[i] > 0) d[i] *= c[i];"),
}


@pytest.mark.parametrize("case", CASES)
def test_user_data_equals_radvs(case, tmp_path):
    need_radv()
    order, body = CASES[case]
    (tmp_path / "kernel.spv").write_bytes(glsl(KERNEL.format(order=order, body=body)))
    trace = pm4.kernel_trace(tmp_path / "kernel.spv", [256], [])
    pm4.capture_trace(trace, tmp_path / "capture", "navi21", facts=False)
    assert errors(pm4.check(trace, tmp_path / "capture", exact=True).findings) == []
