import re

import pytest

import pm4
from pm4.shader.reflect import reflect_stage
from pm4.shader.spirv import grammar
from pm4.vk.registry import SHADER_STAGE
from tests.helpers import ROOT, glsl

FRAGMENT = """#version 450
layout(set = 1, binding = 2) uniform sampler2D picture;
layout(set = 2, binding = 0) uniform U { vec4 unread; };
layout(push_constant) uniform P { float unused; float gain; };
layout(location = 0) in vec2 at;
layout(location = 0) out vec4 colour;
void main() { colour = gain * texture(picture, at); }
"""


def test_a_graphics_stage_has_the_inputs_that_it_reads():
    shader = reflect_stage(glsl(FRAGMENT, "frag"), SHADER_STAGE("FRAGMENT"), None, {})
    assert [each[:3] for each in shader.resources] == [(1, 2, "COMBINED_IMAGE_SAMPLER")]
    assert (shader.sets, shader.push_dwords) == ([1], {1})


def test_a_module_without_that_stage_is_refused():
    with pytest.raises(pm4.InputError, match="no vertex shader"):
        reflect_stage(glsl(FRAGMENT, "frag"), SHADER_STAGE("VERTEX"), None, {})


def test_every_name_that_reflection_uses_is_in_the_grammar():
    source = "".join(path.read_text() for path in (ROOT / "pm4" / "shader").rglob("*.py"))
    used = re.findall(r"\b(Op|BuiltIn|Capability|Decoration|Dim|Mode|Model|Storage)\.([A-Z_0-9]+)\b", source)
    assert len(used) > 100 and [each for each in used if not hasattr(getattr(grammar, each[0]), each[1])] == []
