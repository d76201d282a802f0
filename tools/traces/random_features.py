"""Random traces of the features that games have taken up lately: mesh shaders, rays, generated commands and more.

Each maker takes a source of randomness. `can_run` says on which chips its trace is valid.
"""

from collections.abc import Callable
from random import Random

from pm4.hardware.generations import GFX9, GFX10_3
from pm4.hardware.gpus import find_gpu
from tools.traces.calls import Json, barrier, call, compiled

_SIZE = {"width": 64, "height": 48}
_AREA = {"extent": _SIZE}
_INPUTS = """
layout(push_constant) uniform P { uint first; uint second; };
layout(binding = 0) buffer B { uint data[]; };
"""
_PAYLOAD = "taskPayloadSharedEXT uint payload;"
_PIXEL = "#version 460\nlayout(location = 0) out vec4 colour; void main() { colour = vec4(0.5); }"
_VERTEX = f"#version 460{_INPUTS}void main() {{ gl_Position = vec4(gl_VertexIndex + first); }}"


def _trace(queue: str, commands: list[Json], **objects: Json) -> Json:
    buffers = {name: {"size": 1 << 20} for name in ("data", "arguments", "count", "work", "scratch")}
    if "picture" in objects.get("images", {}):
        ready = {
            "dstStageMask": "COLOR_ATTACHMENT_OUTPUT",
            "dstAccessMask": "COLOR_ATTACHMENT_READ|COLOR_ATTACHMENT_WRITE",
        }
        first_use = {"image": "picture", "oldLayout": "UNDEFINED", "newLayout": "GENERAL", **ready}
        commands = [call("PipelineBarrier2", imageMemoryBarriers=[first_use]), *commands]
    return {
        "format": "pm4-trace",
        "version": 1,
        "buffers": buffers,
        "commandBuffers": {"main": {"queue": queue, "commands": commands}},
        **objects,
    }


def _layout(*kinds: str) -> Json:
    bindings = [{"binding": i, "descriptorType": kind, "stageFlags": "ALL"} for i, kind in enumerate(kinds)]
    return {
        "setLayouts": {"inputs": bindings},
        "pipelineLayouts": {"layout": {"setLayouts": ["inputs"], "pushConstantSize": 8}},
    }


def _with_buffer_set() -> Json:
    sets = {f"set{i}": {"layout": "inputs", "bindings": {"0": {"buffer": "data", "offset": 256 * i}}} for i in range(2)}
    return _layout("STORAGE_BUFFER") | {"descriptorSets": sets}


def _inputs(random: Random, bind_point: str) -> list[Json]:
    return [
        call(
            "BindDescriptorSets",
            pipelineBindPoint=bind_point,
            layout="layout",
            descriptorSets=[f"set{random.randrange(2)}"],
        ),
        call(
            "PushConstants",
            layout="layout",
            stageFlags="ALL",
            values=[random.randrange(1, 99), random.randrange(1, 99)],
        ),
    ]


def _target(samples: int = 1) -> Json:
    picture = {"format": "R8G8B8A8_UNORM", "extent": _SIZE, "samples": samples}
    return {"images": {"picture": picture}, "imageViews": {"picture": {"image": "picture"}}}


def _pass(commands: list[Json], **more: object) -> list[Json]:
    return [
        call("BeginRendering", colorAttachments=[{"imageView": "picture"}], **more),
        call("SetViewport", viewports=[_SIZE]),
        call("SetScissor", scissors=[_AREA]),
        *commands,
        call("EndRendering"),
    ]


def _pipeline(*stages: tuple[str, str], **state: object) -> Json:
    described = [{"stage": stage, "module": module} for stage, module in (*stages, ("FRAGMENT", "pixel"))]
    return {"stages": described, "layout": "layout", "colorAttachmentFormats": ["R8G8B8A8_UNORM"], **state}


def _some_inputs(random: Random) -> str:
    terms = random.sample(["first", "second", "data[1]", "gl_NumWorkGroups.y", "gl_DrawID"], random.randrange(4))
    return " + ".join(["gl_WorkGroupID.x", *terms])


def _mesh_shader(random: Random, has_task: bool) -> str:
    kind, indices = random.choice([("triangles", "Triangle"), ("lines", "Line")])
    value = _some_inputs(random).replace("gl_DrawID", "payload" if has_task else "gl_DrawID")
    return compiled(
        f"""#version 460
        #extension GL_EXT_mesh_shader : require
        layout(local_size_x = {random.choice([1, 32, 96])}) in;
        layout({kind}, max_vertices = 3, max_primitives = 1) out; {_INPUTS} {_PAYLOAD if has_task else ""}
        void main() {{
            SetMeshOutputsEXT(3, 1);
            for (int i = 0; i < 3; i++) gl_MeshVerticesEXT[i].gl_Position = vec4(i + {value});
            gl_Primitive{indices}IndicesEXT[0] = {"uvec3(0, 1, 2)" if kind == "triangles" else "uvec2(0, 1)"};
        }}""",
        "mesh",
    )


def _task_shader(random: Random) -> str:
    return compiled(
        f"""#version 460
        #extension GL_EXT_mesh_shader : require
        layout(local_size_x = {random.choice([1, 32, 64])}) in; {_INPUTS} {_PAYLOAD}
        void main() {{ payload = {_some_inputs(random)}; EmitMeshTasksEXT(2, {random.choice([1, 3])}, 1); }}""",
        "task",
    )


def _mesh_draw(random: Random) -> Json:
    records = {"buffer": "arguments", "offset": 16 * random.randrange(8), "stride": random.choice([12, 32])}
    return random.choice(
        [
            call("DrawMeshTasks", groupCountX=random.randrange(1, 9), groupCountY=random.randrange(1, 4)),
            call("DrawMeshTasksIndirect", drawCount=random.randrange(1, 4), **records),
            call("DrawMeshTasksIndirectCount", countBuffer="count", maxDrawCount=random.randrange(1, 4), **records),
        ]
    )


def mesh_trace(random: Random) -> Json:
    modules = {"pixel": compiled(_PIXEL, "frag"), "vertex": compiled(_VERTEX, "vert"), "task": _task_shader(random)}
    modules |= {"alone": _mesh_shader(random, False), "launched": _mesh_shader(random, True)}
    pipelines = {
        "classic": _pipeline(("VERTEX", "vertex")),
        "mesh": _pipeline(("MESH", "alone")),
        "task": _pipeline(("TASK", "task"), ("MESH", "launched")),
    }
    commands = []
    for _ in range(3):
        draws = []
        for name in random.sample(list(pipelines), random.randrange(1, 4)):
            draws += [call("BindPipeline", pipeline=name), *_inputs(random, "GRAPHICS")]
            draws += [call("Draw", vertexCount=3) if name == "classic" else _mesh_draw(random) for _ in range(2)]
        commands += [
            call("FillBuffer", dstBuffer="data", size=random.choice([64, 8192]), data=random.randrange(9)),
            barrier("TRANSFER", "TRANSFER_WRITE", "ALL_GRAPHICS", "SHADER_READ"),
            *_pass(draws),
            barrier("ALL_GRAPHICS", "MEMORY_WRITE", "ALL_COMMANDS", "MEMORY_WRITE"),
        ]
    return _trace("graphics", commands, modules=modules, pipelines=pipelines, **_target(), **_with_buffer_set())


def _ray_shader(stage: str, body: str) -> str:
    scene = "layout(binding = 1) uniform accelerationStructureEXT scene;"
    return compiled(f"#version 460\n#extension GL_EXT_ray_tracing : require{_INPUTS}{scene}{body}", stage)


def _at(buffer: str, offset: int = 0) -> Json:
    return {"buffer": buffer, "offset": offset}


def _geometry(random: Random, kind: str) -> Json:
    data = _at("arguments", random.choice([4096, 4352]))
    given: Json = {"data": data}
    if kind == "triangles":
        given = {"vertexFormat": "R32G32B32_SFLOAT", "vertexData": data, "vertexStride": random.choice([12, 16])}
        if random.random() < 0.5:
            given |= {"indexType": "UINT16", "indexData": _at("arguments", 2048), "transformData": _at("arguments", 64)}
    return {"geometry": {kind: given}, "geometryType": kind.upper(), "flags": random.choice([0, 1])}


def _build(random: Random, name: str) -> Json:
    kind = random.choice(["triangles", "triangles", "aabbs"])
    geometries = [_geometry(random, kind) for _ in range(random.choice([1, 1, 3]))]
    ranges = [
        {"primitiveCount": random.randrange(1, 10), "primitiveOffset": random.choice([0, 48])} for _ in geometries
    ]
    info = {"dstAccelerationStructure": name, "scratchData": _at("scratch"), "geometries": geometries}
    if random.random() < 0.25:
        info |= {"mode": "UPDATE", "flags": "ALLOW_UPDATE", "srcAccelerationStructure": name}
    return call("BuildAccelerationStructures", infos=[info], buildRangeInfos=[ranges])


def _trace_rays(random: Random) -> Json:
    tables = {
        f"{kind}ShaderBindingTable": {"deviceAddress": _at("arguments", 8192 + 64 * i), "stride": 32, "size": 32}
        for i, kind in enumerate(("raygen", "miss"))
    }
    return random.choice(
        [
            call("TraceRays", width=random.randrange(1, 200), height=random.choice([1, 30]), **tables),
            call("TraceRaysIndirect", indirectDeviceAddress=_at("arguments", 256), **tables),
            call("TraceRaysIndirect2", indirectDeviceAddress=_at("arguments", 512)),
        ]
    )


def ray_trace(random: Random) -> Json:
    trace = "traceRayEXT(scene, 0, 255, 0, 0, 0, vec3(first), 0, vec3(1), 9, 0);"
    stored = random.choice(["hit", "hit + second", "hit + gl_LaunchSizeEXT.x"])
    modules = {
        "start": _ray_shader(
            "rgen",
            "layout(location = 0) rayPayloadEXT uint hit; void main()"
            f" {{ {trace} data[gl_LaunchIDEXT.x] = {stored}; }}",
        ),
        "miss": _ray_shader("rmiss", "layout(location = 0) rayPayloadInEXT uint hit; void main() { hit = 7; }"),
        "kernel": compiled(f"#version 460{_INPUTS}void main() {{ data[first] = 1; }}"),
    }
    stages = [{"stage": "RAYGEN", "module": "start"}, {"stage": "MISS", "module": "miss"}]
    rays = {
        "rayStages": stages,
        "groups": [{"generalShader": 0}, {"generalShader": 1}],
        "maxPipelineRayRecursionDepth": 1,
    }
    between = barrier("ALL_COMMANDS", "MEMORY_WRITE", "ALL_COMMANDS", "MEMORY_READ")
    between["memoryBarriers"][0]["dstAccessMask"].append("MEMORY_WRITE")
    commands = [
        _build(random, "first"),
        between,
        call("ResetQueryPool", queryPool="sizes", queryCount=1),
        between,
        call("WriteAccelerationStructuresProperties", accelerationStructures=["first"], queryPool="sizes"),
        call("CopyAccelerationStructure", src="first", dst="second"),
        between,
        call("BindPipeline", pipelineBindPoint="RAY_TRACING", pipeline="rays"),
        call("BindPipeline", pipeline="kernel"),
        *_inputs(random, "RAY_TRACING"),
        *_inputs(random, "COMPUTE"),
    ]
    for _ in range(4):
        commands += [_trace_rays(random) if random.random() < 0.7 else call("Dispatch", groupCountX=2), between]
    bindings = [{"0": {"buffer": "data"}, "1": {"accelerationStructure": name}} for name in ("first", "second")]
    return _trace(
        random.choice(["graphics", "compute"]),
        commands,
        modules=modules,
        pipelines={"rays": rays | {"layout": "layout"}, "kernel": {"module": "kernel", "layout": "layout"}},
        accelerationStructures={
            name: {**_at("work", i << 16), "size": 1 << 16} for i, name in enumerate(("first", "second"))
        },
        queryPools={"sizes": {"queryType": "ACCELERATION_STRUCTURE_COMPACTED_SIZE", "queryCount": 1}},
        descriptorSets={f"set{i}": {"layout": "inputs", "bindings": given} for i, given in enumerate(bindings)},
        **_layout("STORAGE_BUFFER", "ACCELERATION_STRUCTURE"),
    )


def generated_trace(random: Random) -> Json:
    draws, is_explicit = random.random() < 0.5, random.random() < 0.5
    name, stages, point = ("draw", ["VERTEX", "FRAGMENT"], "GRAPHICS") if draws else ("kernel", ["COMPUTE"], "COMPUTE")
    push = {
        "type": "PUSH_CONSTANT",
        "offset": 16,
        "data": {"pushConstant": {"updateRange": {"stageFlags": "ALL", "size": 4}}},
    }
    tokens = [*random.choice([[], [push]]), {"type": "DRAW" if draws else "DISPATCH"}]
    layout = {"shaderStages": stages, "indirectStride": 32, "tokens": tokens, "pipelineLayout": "layout"}
    given = {
        "indirectCommandsLayout": "sequence",
        "pipeline": name,
        "shaderStages": stages,
        "indirectAddress": _at("arguments", 64),
        "indirectAddressSize": 1024,
        "preprocessAddress": _at("work", 256 * random.randrange(4)),
        "preprocessSize": 1 << 16,
        "maxSequenceCount": random.randrange(1, 30),
        **random.choice([{}, {"sequenceCountAddress": _at("count")}]),
    }
    commands = [call("BindPipeline", pipeline=name), *_inputs(random, point)]
    if is_explicit:
        layout["flags"] = ["EXPLICIT_PREPROCESS"]
        commands += [
            call("PreprocessGeneratedCommands", **given),
            barrier("COMMAND_PREPROCESS", "COMMAND_PREPROCESS_WRITE", "DRAW_INDIRECT", "INDIRECT_COMMAND_READ"),
        ]
    execute = call("ExecuteGeneratedCommands", isPreprocessed=is_explicit, **given)
    commands += (
        _pass([execute, call("Draw", vertexCount=3)])
        if draws
        else [execute, barrier(), call("Dispatch", groupCountX=1), barrier()] * random.randrange(1, 3)
    )
    modules = {"pixel": compiled(_PIXEL, "frag"), "vertex": compiled(_VERTEX, "vert")}
    return _trace(
        "graphics" if draws else random.choice(["graphics", "compute"]),
        commands,
        modules=modules | {"kernel": compiled(f"#version 460{_INPUTS}void main() {{ data[first] = second; }}")},
        pipelines={name: _pipeline(("VERTEX", "vertex")) if draws else {"module": "kernel", "layout": "layout"}},
        indirectCommandsLayouts={"sequence": layout},
        **(_target() if draws else {}),
        **_with_buffer_set(),
    )


def _rectangle(random: Random) -> Json:
    return {
        "offset": {"x": random.randrange(20), "y": random.randrange(20)},
        "extent": {"width": 9, "height": random.randrange(1, 20)},
    }


def raster_trace(random: Random) -> Json:
    """Conservative rasterisation, discard rectangles and sample locations, each static, dynamic or off."""
    samples, pipelines, draws = random.choice([2, 4, 8]), {}, []
    for name in ("first", "second", "third"):
        places = [{"x": random.randrange(16) / 16, "y": random.randrange(16) / 16} for _ in range(samples)]
        locations = {
            "sampleLocationsPerPixel": samples,
            "sampleLocationGridSize": {"width": 1, "height": 1},
            "sampleLocations": places,
        }
        mode, rectangles = (
            random.choice(["DISABLED", "OVERESTIMATE", "UNDERESTIMATE"]),
            [_rectangle(random) for _ in range(random.randrange(3))],
        )
        multisample = {
            "rasterizationSamples": samples,
            "sampleLocationsEnable": random.random() < 0.5,
            "sampleLocationsInfo": locations,
        }
        setters = {
            "CONSERVATIVE_RASTERIZATION_MODE": call(
                "SetConservativeRasterizationMode", conservativeRasterizationMode=mode
            ),
            "SAMPLE_LOCATIONS": call("SetSampleLocations", sampleLocationsInfo=locations),
            **({"DISCARD_RECTANGLE": call("SetDiscardRectangle", discardRectangles=rectangles)} if rectangles else {}),
        }
        dynamic = [key for key in setters if random.random() < 0.3]
        pipelines[name] = _pipeline(
            ("VERTEX", "vertex"),
            rasterizationState={"conservativeRasterizationMode": mode},
            multisampleState=multisample,
            discardRectangles=rectangles,
            discardRectangleMode=random.choice(["INCLUSIVE", "EXCLUSIVE"]),
            dynamicState={"dynamicStates": ["VIEWPORT", "SCISSOR", *dynamic]},
        )
        draws += [call("BindPipeline", pipeline=name), *(setters[key] for key in dynamic), call("Draw", vertexCount=3)]
    modules = {"pixel": compiled(_PIXEL, "frag"), "vertex": compiled(_VERTEX, "vert")}
    commands = [*_inputs(random, "GRAPHICS"), *_pass(draws)]
    return _trace("graphics", commands, modules=modules, pipelines=pipelines, **_target(samples), **_with_buffer_set())


def transfer_trace(random: Random) -> Json:
    """Fills, updates and copies on the transfer queue."""
    format = random.choice(["R8G8B8A8_UNORM", "R16_UINT", "R8_UNORM", "BC1_RGBA_UNORM_BLOCK"])
    tiling = "LINEAR" if random.random() < 0.4 and "BLOCK" not in format else "OPTIMAL"
    levels = 1 if tiling == "LINEAR" else random.choice([1, 3])
    image: Json = {
        "format": format,
        "extent": {"width": 256, "height": 256},
        "mipLevels": levels,
        "usage": ["TRANSFER_SRC", "TRANSFER_DST", "SAMPLED"],
    }
    widths, heights = ([64, 60], [32, 64, 12]) if "BLOCK" in format else ([64, 64, 35], [32, 64, 11])
    part, size = (
        {"mipLevel": random.randrange(levels)},
        {"width": random.choice(widths), "height": random.choice(heights)},
    )
    if tiling == "OPTIMAL" and (shape := random.choice(["flat", "flat", "layers", "volume"])) == "layers":
        image["arrayLayers"], part["baseArrayLayer"], part["layerCount"] = 3, 1, 2
    elif tiling == "OPTIMAL" and shape == "volume":
        image["imageType"], image["extent"]["depth"], size["depth"] = "3D", 32, random.choice([2, 8])
    region = {
        "bufferOffset": 256 * random.randrange(4),
        "imageSubresource": part,
        "imageExtent": size,
        "imageOffset": {"y": 64 - size["height"]},
    }
    choices = [
        call(
            "FillBuffer",
            dstBuffer="data",
            dstOffset=4 * random.randrange(9),
            size=4 * random.randrange(1, 9999),
            data=random.randrange(99),
        ),
        call("UpdateBuffer", dstBuffer="data", data=[random.randrange(99) for _ in range(random.choice([2, 300]))]),
        call(
            "CopyBuffer",
            srcBuffer="data",
            dstBuffer="work",
            regions=[{"srcOffset": random.choice([0, 3, 8]), "size": random.randrange(1, 9999)}],
        ),
        call("CopyBufferToImage", srcBuffer="data", dstImage="first", dstImageLayout="GENERAL", regions=[region]),
        call("CopyImageToBuffer", srcImage="first", srcImageLayout="GENERAL", dstBuffer="work", regions=[region]),
        call(
            "CopyImage",
            srcImage="first",
            srcImageLayout="GENERAL",
            dstImage="second",
            dstImageLayout="GENERAL",
            regions=[{"srcSubresource": part, "dstSubresource": part, "extent": size}],
        ),
        call("WriteTimestamp", pipelineStage=random.choice(["TOP_OF_PIPE", "TRANSFER"]), queryPool="times"),
        call("WriteBufferMarkerAMD", dstBuffer="count", marker=random.randrange(99)),
    ]
    between = barrier("TRANSFER", "TRANSFER_WRITE", "TRANSFER", "TRANSFER_READ")
    between["memoryBarriers"][0]["dstAccessMask"].append("TRANSFER_WRITE")
    return _trace(
        "transfer",
        [command for chosen in random.sample(choices, 6) for command in (chosen, between)],
        images={"first": image | {"tiling": tiling}, "second": image},
        queryPools={"times": {"queryType": "TIMESTAMP", "queryCount": 1}},
    )


MAKERS: dict[str, Callable[[Random], Json]] = {
    "mesh": mesh_trace,
    "rays": ray_trace,
    "generated": generated_trace,
    "raster": raster_trace,
    "transfer": transfer_trace,
}


def can_run(feature: str, gpu: str) -> bool:
    generation = find_gpu(gpu).generation
    if feature == "raster":  # Mesa 25.0 offers sample locations only before gfx10, and its shim lacks gfx1201.
        return generation == GFX9 or gpu == "gfx1201"
    return generation >= (GFX10_3 if feature in ("mesh", "rays") else GFX9)
