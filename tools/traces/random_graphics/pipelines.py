"""Random graphics pipelines, and the commands that set their dynamic state."""

import base64
import re

from tests.helpers import glsl
from tools.traces.random_graphics.scene import rect

_COMPARISONS = ["NEVER", "LESS", "EQUAL", "LESS_OR_EQUAL", "GREATER", "NOT_EQUAL", "GREATER_OR_EQUAL", "ALWAYS"]
_STENCIL_OPS = [
    "KEEP",
    "ZERO",
    "REPLACE",
    "INCREMENT_AND_CLAMP",
    "DECREMENT_AND_CLAMP",
    "INVERT",
    "INCREMENT_AND_WRAP",
    "DECREMENT_AND_WRAP",
]
_FACTORS = ["ZERO", "ONE", "SRC_ALPHA_SATURATE"] + [
    f"{less}{source}_{part}"
    for less in ("", "ONE_MINUS_")
    for source in ("SRC", "DST", "CONSTANT")
    for part in ("COLOR", "ALPHA")
]
_TOPOLOGIES = {
    "points": ["POINT_LIST"], "lines": ["LINE_LIST", "LINE_STRIP"], "lines_adjacency": ["LINE_LIST_WITH_ADJACENCY"],
    "triangles": ["TRIANGLE_LIST", "TRIANGLE_STRIP", "TRIANGLE_FAN"],
    "triangles_adjacency": ["TRIANGLE_STRIP_WITH_ADJACENCY"],
}  # fmt: skip
_HEAD = """#version 460
#extension GL_EXT_multiview : enable
layout(push_constant) uniform P { vec4 a; float many[12]; } p;
layout(set = 0, binding = 0) uniform U { vec4 u; };
layout(set = 1, binding = 0) uniform V { vec4 v; };
layout(set = 1, binding = 1) uniform sampler2D picture;
"""
_TERMS = ["vec4(1)", "p.a", "vec4(p.many[3])", "u", "v", "vec4(p.many[int(u.x)])"]


def _sources(scene, pass_, primitive, has_patches, has_geometry, has_feedback, attributes):
    pick = scene.pick
    feedback = "layout(location = 1, xfb_buffer = 0, xfb_offset = 0, xfb_stride = 32) out vec4 kept;" * has_feedback

    def stage(head, body, is_last):
        kept = "kept = vec4(2);" * (has_feedback and is_last)
        return f"{_HEAD}{head}{feedback * is_last}\nvoid main() {{ {kept} {body} }}"

    inputs = "".join(f"layout(location = {i}) in vec4 in{i};" for i in range(attributes))
    terms = [
        pick(_TERMS),
        *(f"in{i}" for i in range(attributes)),
        pick(["gl_VertexIndex", "gl_InstanceIndex", "gl_DrawID", "gl_ViewIndex" if pass_.view_mask else "1"]),
    ]
    body = f"gl_Position = colour = {' + '.join(terms)}; gl_PointSize = 2;"
    yield (
        "VERTEX",
        "vert",
        stage(f"{inputs} layout(location = 0) out vec4 colour;", body, not (has_patches or has_geometry)),
    )
    passed = "layout(location = 0) in vec4 given[]; layout(location = 0) out vec4 colour{};"
    if has_patches:
        body = f"colour[gl_InvocationID] = given[0] + {pick(_TERMS)}; gl_TessLevelOuter[0] = gl_TessLevelOuter[1] = 3;"
        yield (
            "TESSELLATION_CONTROL",
            "tesc",
            stage(f"layout(vertices = {pick([1, 3, 4])}) out; {passed.format('[]')}", body, False),
        )
        domain = {"points": "quads, point_mode", "lines": "isolines", "triangles": pick(["triangles", "quads"])}[
            primitive
        ]
        spacing = pick(["equal", "fractional_odd", "fractional_even"])
        modes = f"layout({domain}, {spacing}_spacing, {pick(['cw', 'ccw'])}) in;"
        yield (
            "TESSELLATION_EVALUATION",
            "tese",
            stage(
                modes + passed.format(""),
                f"gl_Position = colour = given[0] * {pick(['gl_TessCoord.x', 'gl_PrimitiveID'])};",
                not has_geometry,
            ),
        )
    if has_geometry:
        modes = (
            f"layout({primitive}) in; layout({pick(['points', 'line_strip', 'triangle_strip'])}, max_vertices = 3) out;"
        )
        yield (
            "GEOMETRY",
            "geom",
            stage(
                modes + passed.format(""),
                "for (int i = 0; i < 3; i++) "
                f"{{ gl_Position = colour = given[0] + i * {pick(_TERMS)}; EmitVertex(); }}",
                True,
            ),
        )
    if pass_.formats or scene.maybe(0.6):
        kinds = ["uvec4" if "UINT" in format else "ivec4" if "SINT" in format else "vec4" for format in pass_.formats]
        outputs = "".join(f"layout(location = {i}) out {kind} out{i};" for i, kind in enumerate(kinds))
        term = pick([*_TERMS, "texture(picture, colour.xy)", "gl_FragCoord", "gl_SampleID", "gl_SampleMaskIn[0]"])
        body = f"vec4 c = colour + {term};"
        body += pick(["", "", "if (c.x < 0) discard;", "gl_FragDepth = c.z;"]) + "".join(
            f"out{i} = {kind}(c);" for i, kind in enumerate(kinds)
        )
        yield "FRAGMENT", "frag", stage(f"layout(location = 0) in vec4 colour; {outputs}", body, False)


def _vertex_input(scene, attributes):
    pick = scene.pick
    bindings = [
        {"binding": i, "stride": pick([16, 32]), "inputRate": pick(["VERTEX", "VERTEX", "INSTANCE"])} for i in range(2)
    ]
    formats = ["R32G32B32A32_SFLOAT", "R32G32B32_SFLOAT", "R8G8B8A8_UNORM", "R16G16_SFLOAT"]
    described = [
        {"location": i, "binding": pick([0, 1]), "format": pick(formats), "offset": pick([0, 4])}
        for i in range(attributes)
    ]
    return {"vertexBindingDescriptions": bindings, "vertexAttributeDescriptions": described}


def _switch(scene, section, key, chance=0.3, name=None):
    value = scene.maybe(chance)
    return name or key, section, {key: value}, {key: value}


def _states(scene, pass_, topologies, attributes, viewports):
    """For each state: its name, its place in a pipeline, its members there, and its command's parameters."""
    pick, count, number = scene.pick, len(pass_.formats), lambda: scene.pick([0.0, 0.25, 1.0])

    def same(name, section, **values):
        return name, section, values, values

    def each_target(name, parameter, make):
        values = [make(format) for format in pass_.formats]
        return (
            name,
            "targets",
            values,
            {parameter: [value if len(value) > 1 else next(iter(value.values())) for value in values]},
        )

    def equation(_):
        factors = {f"{side}{part}BlendFactor": pick(_FACTORS) for side in ("src", "dst") for part in ("Color", "Alpha")}
        return factors | {
            f"{part}BlendOp": pick(["ADD", "ADD", "SUBTRACT", "REVERSE_SUBTRACT", "MIN", "MAX"])
            for part in ("color", "alpha")
        }

    windows = [
        {
            "x": pick([0, 3.5]),
            "y": 70,
            "width": pick([64, 900]),
            "height": pick([64, -64, 500.5]),
            "minDepth": number(),
            "maxDepth": number(),
        }
        for _ in range(viewports)
    ]
    with_count, topology = pick(["", "WithCount"]), pick(topologies)
    yield same(f"viewport{with_count}", "viewportState", viewports=windows)
    yield same(
        f"scissor{with_count}",
        "viewportState",
        scissors=[rect(pick([0, 50, 4000]), 300, pick([0, 9]), 2) for _ in windows],
    )
    yield same("vertexInput", "vertexInputState", **_vertex_input(scene, attributes))
    yield "primitiveTopology", "inputAssemblyState", {"topology": topology}, {"primitiveTopology": topology}
    yield _switch(scene, "inputAssemblyState", "primitiveRestartEnable")
    if topology == "PATCH_LIST":
        yield same("patchControlPoints", "tessellationState", patchControlPoints=pick([1, 3, 16]))
        yield same("tessellationDomainOrigin", "tessellationState", domainOrigin=pick(["UPPER_LEFT", "LOWER_LEFT"]))
    raster, tests = "rasterizationState", "depthStencilState"
    yield _switch(scene, "viewportState", "negativeOneToOne", 0.1, "depthClipNegativeOneToOne")
    yield _switch(scene, raster, "rasterizerDiscardEnable", 0.05)
    yield from (_switch(scene, raster, f"depth{part}Enable") for part in ("Clamp", "Clip", "Bias"))
    yield same("polygonMode", raster, polygonMode=pick(["FILL", "FILL", "FILL", "LINE", "POINT"]))
    yield same("cullMode", raster, cullMode=pick([0, 1, 2, 3]))
    yield same("frontFace", raster, frontFace=pick(["CLOCKWISE", "COUNTER_CLOCKWISE"]))
    yield same(
        "depthBias", raster, depthBiasConstantFactor=number(), depthBiasClamp=number(), depthBiasSlopeFactor=number()
    )
    yield same("lineWidth", raster, lineWidth=pick([1.0, 2.5]))
    yield same("provokingVertexMode", raster, provokingVertexMode=pick(["FIRST_VERTEX", "LAST_VERTEX"]))
    yield same(
        "lineRasterizationMode",
        raster,
        lineRasterizationMode=pick(["DEFAULT", "DEFAULT", "RECTANGULAR", "BRESENHAM", "RECTANGULAR_SMOOTH"]),
    )
    yield _switch(scene, raster, "stippledLineEnable", 0.2, "lineStippleEnable")
    yield same("lineStipple", raster, lineStippleFactor=pick([1, 3]), lineStipplePattern=0x0F0F)
    yield same("rasterizationSamples", "multisampleState", rasterizationSamples=pass_.samples)
    yield (
        "sampleMask",
        "multisampleState",
        (mask := {"sampleMask": [pick([0xFFFF_FFFF, 5])]}),
        mask | {"samples": pass_.samples},
    )
    yield _switch(scene, "multisampleState", "alphaToCoverageEnable", 0.15)
    yield from (
        _switch(scene, tests, f"{test}Enable", 0.5)
        for test in ("depthTest", "depthWrite", "depthBoundsTest", "stencilTest")
    )
    yield same("depthCompareOp", tests, depthCompareOp=pick(_COMPARISONS))
    yield same("depthBounds", tests, minDepthBounds=0.125, maxDepthBounds=pick([0.5, 1.0]))
    yield same(
        "stencilOp",
        "faces",
        failOp=pick(_STENCIL_OPS),
        passOp=pick(_STENCIL_OPS),
        depthFailOp=pick(_STENCIL_OPS),
        compareOp=pick(_COMPARISONS),
    )
    yield from (
        same(f"stencil{key[0].upper()}{key[1:]}", "faces", **{key: pick([0, 0x0F, 0xFF])})
        for key in ("compareMask", "writeMask", "reference")
    )
    yield _switch(scene, "colorBlendState", "logicOpEnable", 0.1)
    yield same("logicOp", "colorBlendState", logicOp=pick(["COPY", "XOR", "NAND"]))
    yield same("blendConstants", "colorBlendState", blendConstants=[number() for _ in range(4)])
    if count:
        yield same("colorWriteEnable", "colorBlendState", colorWriteEnables=[scene.maybe(0.9) for _ in range(count)])
        yield each_target(
            "colorBlendEnable",
            "colorBlendEnables",
            lambda format: {"blendEnable": "INT" not in format and scene.maybe()},
        )
        yield each_target("colorBlendEquation", "colorBlendEquations", equation)
        yield each_target(
            "colorWriteMask", "colorWriteMasks", lambda _: {"colorWriteMask": pick([15, 15, 15, 7, 8, 0])}
        )


def _command(name, parameters):
    return {"cmd": f"vkCmdSet{name[0].upper()}{name[1:]}", **parameters}


def add_pipeline(scene, pass_, has_feedback):
    """Returns its name, and a function that gives a fresh command for each of its dynamic states."""
    has_patches, has_geometry = (scene.maybe(0.2) and not pass_.view_mask for _ in range(2))
    primitive = scene.pick(
        ["points", "lines", "triangles", "triangles", "triangles"]
        + ["lines_adjacency", "triangles_adjacency"] * (has_geometry and not has_patches)
    )
    attributes, chance = scene.random.randint(0, 3), scene.pick([0, 0.15, 0.5, 1])
    shape = pass_, ["PATCH_LIST"] if has_patches else _TOPOLOGIES[primitive], attributes, scene.pick([1, 1, 1, 3])
    stages = [
        {"stage": stage, "module": scene.add("modules", base64.b64encode(glsl(source, suffix)).decode())}
        for stage, suffix, source in _sources(
            scene, pass_, primitive, has_patches, has_geometry, has_feedback, attributes
        )
    ]
    pipeline = {"stages": stages, "layout": "layout", **pass_.described}
    faces, targets, dynamic = {}, [{} for _ in pass_.formats], []
    for name, section, members, _ in _states(scene, *shape):
        dynamic += [name] * scene.maybe(chance)
        if section == "targets":
            targets = [old | new for old, new in zip(targets, members, strict=True)]
        else:
            (faces if section == "faces" else pipeline.setdefault(section, {})).update(members)
    pipeline["depthStencilState"] |= {
        "front": faces,
        "back": faces | {"reference": 3, "passOp": "INVERT"} if scene.maybe() else faces,
    }
    pipeline["colorBlendState"]["attachments"] = targets
    pipeline["multisampleState"] |= {
        "sampleShadingEnable": scene.maybe(0.15),
        "minSampleShading": scene.pick([0.25, 0.5, 1.0]),
    }
    pipeline["dynamicState"] = {"dynamicStates": [re.sub("(?=[A-Z])", "_", key).upper() for key in dynamic]}
    names = {key.removesuffix("WithCount"): key for key in dynamic}

    def settings():
        fresh = ((name.removesuffix("WithCount"), parameters) for name, _, _, parameters in _states(scene, *shape))
        return [_command(names[name], parameters) for name, parameters in fresh if name in names]

    return scene.add("pipelines", pipeline), settings
