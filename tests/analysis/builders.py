"""What several of these tests build their inputs from."""

import base64
import json
from dataclasses import replace

import pm4
from tests.helpers import (
    OUR_DATA,
    barrier,
    codes,
    errors,
    example_document,
    glsl,
    words,
)
from tools.traces.calls import call


def saved(document):
    return json.loads(pm4.load_trace(document).to_json())


def nested(queue, dispatches=2):
    """Two primaries in one submit, of which the first calls a secondary."""
    trace = example_document("vector_add")
    commands = trace["commandBuffers"]["main"]["commands"]
    more = [each for i in range(dispatches) for each in (commands[2] | {"values": [i]}, commands[3], barrier())]
    trace["commandBuffers"] = {
        "main": {
            "queue": queue,
            "commands": [*commands, call("ExecuteCommands", commandBuffers=["inner"]), *commands[:2], *more],
        },
        "inner": {"queue": queue, "commands": [*commands[:3], call("Dispatch", groupCountX=77)]},
        "last": {"queue": queue, "commands": [*commands[:3], call("Dispatch", groupCountX=99)]},
    }
    trace["submits"] = [{"commandBuffers": ["main", "last"]}, {"commandBuffers": ["last"]}]
    return saved(trace)


def with_kernel(source, push, **more):
    code = base64.b64encode(glsl(f"#version 450\n#extension GL_EXT_buffer_reference : require\n{source}")).decode()
    commands = [call("BindPipeline", pipeline="k"), call("PushConstants", values=push), call("Dispatch", groupCountX=1)]
    sections = {
        "buffers": {name: {"size": 4096} for name in "ab"},
        "modules": {"k": code},
        "pipelines": {"k": {"module": "k"}},
    }
    return {"format": "pm4-trace", "version": 1, **sections, "commands": commands + more.get("after", [])}


POINTER = "layout(buffer_reference) buffer B { uint v[]; }; layout(push_constant) uniform P { B b; uint n; };"

FILLER, FLUSH, CHAIN = words("ffff1000"), words("c0004600 407"), words("c0023f00 1000 0 900004")


def unverified(trace, dump, **options):
    report = pm4.check(trace, dump, **options)
    assert report.verdict is not pm4.Verdict.FAIL
    return report.not_compared


def with_sets(source, layouts, push, offsets=()):
    """Each set has one storage buffer, or two dynamic ones."""
    trace = with_kernel(source, push)
    kinds = {"plain": ["STORAGE_BUFFER"], "dynamic": ["STORAGE_BUFFER_DYNAMIC"] * 2}
    trace["setLayouts"] = {
        name: [{"binding": i, "descriptorType": kind} for i, kind in enumerate(each)] for name, each in kinds.items()
    }
    trace["pipelineLayouts"] = {"main": {"setLayouts": layouts, "pushConstantSize": 4 * len(push)}}
    trace["pipelines"]["k"]["layout"] = "main"
    trace["descriptorSets"] = {
        f"s{i}": {
            "layout": name,
            "bindings": {str(j): {"buffer": "a", "range": 64 + 16 * i + 4 * j} for j in range(len(kinds[name]))},
        }
        for i, name in enumerate(layouts)
    }
    trace["commands"].insert(
        1, call("BindDescriptorSets", descriptorSets=list(trace["descriptorSets"]), dynamicOffsets=list(offsets))
    )
    return trace


def summing(places, count):
    """A shader that adds up these sets' bindings and so many constants."""
    blocks = "".join(f"layout(set = {s}, binding = {b}) buffer B{s}_{b} {{ uint v; }} b{s}_{b};" for s, b in places)
    members, terms = (
        "".join(f"uint c{i};" for i in range(count)),
        [f"b{s}_{b}.v" for s, b in places] + [f"c{i} * {i + 3}" for i in range(count)],
    )
    return (
        f"{blocks} layout(push_constant) uniform P {{ {members} }}; void main() {{ {terms[0]} = {' ^ '.join(terms)}; }}"
    )


def with_memory(dump, change):
    """`change` is given the low half of an address and the bytes there."""

    class Changed(type(dump.buffers[0].memory)):
        def read(self, address, size):
            data = super().read(address, size)
            return data and change(address % (1 << 32), data)

    return replace(dump, buffers=[replace(each, memory=Changed(*each.memory)) for each in dump.buffers])


OUT = "layout(binding = 0) buffer B { uint v[]; };"

THREE = OUT + "layout(push_constant) uniform P { uint a, b, c; }; void main() { v[a] = b; v[b] = c; }"

INDEXED = OUT + "layout(push_constant) uniform P { uint a, b, c[4]; }; void main() { v[a] = c[v[b]]; }"


def reading(source, push):
    trace = with_kernel(source, push)
    trace["descriptorSets"] = {"s": {"bindings": {"0": {"buffer": "a"}}}}
    trace["commands"].insert(1, call("BindDescriptorSets", descriptorSets=["s"]))
    return trace


def computing(*commands):
    trace = example_document("vector_add") | {"events": {"e": {}}}
    main = trace["commandBuffers"]["main"]
    main |= {"queue": "graphics", "commands": [*main["commands"][:3], *commands]}
    return trace


def reference(name):
    return OUR_DATA / f"radv/traces/{name}.json"


ACQUIRE = "ACQUIRE_MEM SURFACE_SYNC"


def faults_in(trace, dump, **options):
    """The codes of the errors that `check` finds."""
    return set(codes(errors(pm4.check(trace, dump, **options).findings)))
