"""A compute trace that uses all that `check` compares."""

from tools.traces.calls import Json, barrier, call, compiled

_KERNEL = """#version 450
layout(local_size_x = 64, local_size_y = 2) in;
layout(set = 0, binding = 0) readonly buffer In { uint a[]; };
layout(set = 0, binding = 1) buffer Out { uint b[]; };
layout(set = 1, binding = 0) readonly buffer Dynamic { uint c[]; };
layout(push_constant) uniform Push { uint n; uint table[4]; };
shared uint kept[128];
void main() {
    uint i = gl_GlobalInvocationID.x + gl_GlobalInvocationID.y * gl_NumWorkGroups.x;
    kept[gl_LocalInvocationIndex] = a[i];
    barrier();
    if (i < n) b[i] = kept[127 - gl_LocalInvocationIndex] OPERATOR c[i] + table[i & 3];
}"""


def _module(operator: str) -> str:
    return compiled(_KERNEL.replace("OPERATOR", operator))


def bind_sets(first: str, offset: int = 256) -> Json:
    return call("BindDescriptorSets", layout="main", descriptorSets=[first, "dynamic"], dynamicOffsets=[offset])


def _copy(source: str, destination: str, size: int) -> Json:
    return call(
        "CopyBuffer", srcBuffer=source, dstBuffer=destination, regions=[{"srcOffset": 0, "dstOffset": 0, "size": size}]
    )


def _commands() -> dict[str, Json]:
    """By name. Each barrier is needed, and no other stands in for it."""
    return {
        "reset": call("ResetQueryPool", queryPool="times", queryCount=2),
        "small fill": call("FillBuffer", dstBuffer="a", size=256, data=7),
        "large fill": call("FillBuffer", dstBuffer="c", size=8192, data=9),
        "small update": call("UpdateBuffer", dstBuffer="grid", data=[2, 3, 1, 1]),
        "large update": call("UpdateBuffer", dstBuffer="d", data=list(range(300))),
        "after transfers": barrier("TRANSFER", "TRANSFER_WRITE", "ALL_COMMANDS", "MEMORY_READ"),
        "bind": call("BindPipeline", pipeline="add"),
        "sets": bind_sets("a to b"),
        "push": call("PushConstants", layout="main", values=[1000, 11, 12, 13, 14]),
        "first": call("Dispatch", groupCountX=4, groupCountY=2),
        "between": barrier(),
        "rebind": call("BindPipeline", pipeline="multiply"),
        "other sets": bind_sets("b to d"),
        "second": call("Dispatch", groupCountX=4, groupCountY=2),
        "set": call("SetEvent", event="done", stageMask=["COMPUTE_SHADER"]),
        "wait": barrier(destination="ALL_COMMANDS") | {"cmd": "vkCmdWaitEvents", "events": ["done"]},
        "begin": call("BeginConditionalRendering", buffer="grid", offset=12),
        "indirect": call("DispatchIndirect", buffer="grid"),
        "end": call("EndConditionalRendering"),
        "time": call("WriteTimestamp", pipelineStage=["COMPUTE_SHADER"], queryPool="times", query=1),
        "before copies": barrier(destination="TRANSFER", read="TRANSFER_READ"),
        "small copy": _copy("d", "e", 128),
        "large copy": _copy("b", "f", 8192),
    }


def right_trace(queue: str, commands: dict[str, Json] | None = None) -> Json:
    def storage(*kinds: str) -> list[Json]:
        return [{"binding": i, "descriptorType": f"STORAGE_BUFFER{kind}"} for i, kind in enumerate(kinds)]

    def of(layout: str, *buffers: str) -> Json:
        return {
            "layout": layout,
            "bindings": {str(i): [{"buffer": buffer, "range": 4096}] for i, buffer in enumerate(buffers)},
        }

    operators = {"add": "+", "multiply": "*"}
    return {
        "format": "pm4-trace",
        "version": 1,
        "buffers": {name: {"size": 8192} for name in (*"abcdef", "grid")},
        "modules": {name: _module(operator) for name, operator in operators.items()},
        "setLayouts": {"two": storage("", ""), "one": storage("_DYNAMIC")},
        "pipelineLayouts": {"main": {"setLayouts": ["two", "one"], "pushConstantSize": 20}},
        "pipelines": {name: {"module": name, "layout": "main"} for name in operators},
        "descriptorSets": {"a to b": of("two", "a", "b"), "b to d": of("two", "b", "d"), "dynamic": of("one", "c")},
        "events": {"done": {}},
        "queryPools": {"times": {"queryCount": 2}},
        "commandBuffers": {"main": {"queue": queue, "commands": list((commands or _commands()).values())}},
        "submits": [{"commandBuffers": ["main"]}],
    }


def changed_trace(queue: str, **changes: Json | None) -> Json:
    """Each command that is named gets these parameters, or goes if they are None."""
    commands: dict[str, Json | None] = dict(_commands())
    for name, change in changes.items():
        name = name.replace("_", " ")
        commands[name] = change and (commands.get(name) or {}) | change
    return right_trace(queue, {name: command for name, command in commands.items() if command})
