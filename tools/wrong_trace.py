"""A trace that uses all that `check` compares, and variants of it that each differ in one way."""

import base64
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Variant = Callable[[str], Json]  # For a queue.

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


@cache
def compiled(source: str, stage: str = "comp") -> str:
    """GLSL as SPIR-V, in the form that a trace's `modules` have."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.spv")
        command = ["glslangValidator", "--stdin", "-S", stage, "--target-env", "vulkan1.2", "-o", str(output)]
        subprocess.run(command, input=source, text=True, capture_output=True, check=True)
        return base64.b64encode(output.read_bytes()).decode()


def _module(operator: str) -> str:
    return compiled(_KERNEL.replace("OPERATOR", operator))


def barrier(
    source: str = "COMPUTE_SHADER",
    written: str = "SHADER_WRITE",
    destination: str = "COMPUTE_SHADER",
    read: str = "SHADER_READ",
) -> Json:
    memory = [{"srcAccessMask": [written], "dstAccessMask": [read]}]
    return call("PipelineBarrier", srcStageMask=[source], dstStageMask=[destination], memoryBarriers=memory)


def call(name: str, **parameters: Any) -> Json:
    return {"cmd": f"vkCmd{name}", **parameters}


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
            "bindings": {str(i): [{"buffer": each, "range": 4096}] for i, each in enumerate(buffers)},
        }

    operators = {"add": "+", "multiply": "*"}
    return {
        "format": "pm4-trace",
        "version": 1,
        "buffers": {name: {"size": 8192} for name in (*"abcdef", "grid")},
        "modules": {name: _module(each) for name, each in operators.items()},
        "setLayouts": {"two": storage("", ""), "one": storage("_DYNAMIC")},
        "pipelineLayouts": {"main": {"setLayouts": ["two", "one"], "pushConstantSize": 20}},
        "pipelines": {name: {"module": name, "layout": "main"} for name in operators},
        "descriptorSets": {"a to b": of("two", "a", "b"), "b to d": of("two", "b", "d"), "dynamic": of("one", "c")},
        "events": {"done": {}},
        "queryPools": {"times": {"queryCount": 2}},
        "commandBuffers": {"main": {"queue": queue, "commands": list((commands or _commands()).values())}},
        "submits": [{"commandBuffers": ["main"]}],
    }


def changing(**changes: Any) -> Variant:
    """Each command that is named gets these parameters, or goes if they are None."""

    def variant(queue: str) -> Json:
        commands = _commands()
        for name, change in changes.items():
            name = name.replace("_", " ")
            commands[name] = change and commands.get(name, {}) | change
        return right_trace(queue, {name: each for name, each in commands.items() if each})

    return variant


def _with_descriptor(**change: Any) -> Variant:
    def variant(queue: str) -> Json:
        trace = right_trace(queue)
        trace["descriptorSets"]["b to d"]["bindings"]["1"][0] |= change
        return trace

    return variant


# Each with words of what a bare dump may leave unverified in its place.
VARIANTS: dict[str, tuple[Variant, str | None]] = {
    "one shader twice": (changing(rebind=None), "code"),
    "shaders swapped": (changing(bind={"pipeline": "multiply"}, rebind={"pipeline": "add"}), "code"),
    "set not bound again": (changing(other_sets=None), None),
    "sets swapped": (changing(sets=bind_sets("b to d"), other_sets=bind_sets("a to b")), "descriptors"),
    "descriptor's buffer": (_with_descriptor(buffer="e"), "descriptors"),
    "descriptor's offset": (_with_descriptor(offset=256), "descriptors"),
    "descriptor's range": (_with_descriptor(range=2048), "descriptors"),
    "dynamic offset": (changing(other_sets=bind_sets("b to d", 512)), "descriptors"),
    "constant in a register": (changing(push={"values": [100000, 11, 12, 13, 14]}), None),
    "constant behind a pointer": (changing(push={"values": [1000, 11, 12, 13, 15]}), "push constants"),
    "update's data": (changing(small_update={"data": [2, 3, 1, 0]}), None),
    "uploaded data": (changing(large_update={"data": [*range(299), 0]}), "update's data"),
    "fill's value, by DMA": (changing(small_fill={"data": 8}), None),
    "fill's value, by shader": (changing(large_fill={"data": 8}), None),
    "fill's size": (changing(large_fill={"size": 8188}), None),
    "copy backwards": (changing(small_copy={"srcBuffer": "e", "dstBuffer": "d"}), None),
    "copy's destination": (changing(large_copy={"dstBuffer": "e"}), None),
    "grid's place": (changing(indirect={"offset": 4}), None),
    "extra fill": (changing(extra=call("FillBuffer", dstBuffer="a", size=64, data=0)), None),
    "extra update": (changing(extra=call("UpdateBuffer", dstBuffer="a", data=[1])), None),
    "extra dispatch": (changing(extra=call("Dispatch", groupCountX=1)), None),
    "no barrier": (changing(between=None), None),
    "event not set": (changing(set=None), None),
    "event set too early": (changing(set={"stageMask": ["TOP_OF_PIPE"]}), None),
    "no condition": (changing(begin=None, end=None), None),
    "condition inverted": (changing(begin={"flags": 1}), None),
    "condition's place": (changing(begin={"offset": 8}), None),
    "no timestamp": (changing(time=None), None),
    "timestamp's query": (changing(time={"query": 0}), None),
    "timestamp too early": (changing(time={"pipelineStage": ["TOP_OF_PIPE"]}), None),
}
