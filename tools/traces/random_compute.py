"""Hypothesis strategies for valid traces that use every command that lowering knows."""

from dataclasses import dataclass
from math import prod

from hypothesis import strategies as st

from tests.helpers import document, glsl

BUFFER_BYTES = 1 << 17
BUFFERS = ["b0", "b1", "b2", "host"]
_COMPUTE_STAGES = ["TOP_OF_PIPE", "DRAW_INDIRECT", "COMPUTE_SHADER", "TRANSFER", "BOTTOM_OF_PIPE", "ALL_COMMANDS"]
_GRAPHICS_STAGES = ["VERTEX_INPUT", "VERTEX_SHADER", "FRAGMENT_SHADER", "COLOR_ATTACHMENT_OUTPUT", "ALL_GRAPHICS"]
_NEWER_STAGES = ["COPY", "CLEAR", "NONE"]
_ACCESSES = {
    "DRAW_INDIRECT": ["INDIRECT_COMMAND_READ"],
    "COMPUTE_SHADER": ["SHADER_READ", "SHADER_WRITE", "UNIFORM_READ"],
    "VERTEX_SHADER": ["SHADER_READ", "SHADER_WRITE"],
    "FRAGMENT_SHADER": ["SHADER_READ", "INPUT_ATTACHMENT_READ"],
    "VERTEX_INPUT": ["INDEX_READ", "VERTEX_ATTRIBUTE_READ"],
    "COLOR_ATTACHMENT_OUTPUT": ["COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_WRITE"],
    "ALL_GRAPHICS": ["DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"],
    "TRANSFER": ["TRANSFER_READ", "TRANSFER_WRITE"],
    "COPY": ["TRANSFER_READ", "TRANSFER_WRITE"],
    "CLEAR": ["TRANSFER_WRITE"],
    "HOST": ["HOST_READ", "HOST_WRITE"],
    "CONDITIONAL_RENDERING": ["CONDITIONAL_RENDERING_READ"],
    "ALL_COMMANDS": ["SHADER_READ", "SHADER_WRITE", "TRANSFER_READ", "TRANSFER_WRITE"],
}
_SIZES = [
    (1, 1, 1),
    (8, 4, 1),
    (32, 1, 1),
    (48, 1, 1),
    (64, 1, 1),
    (1, 64, 1),
    (4, 4, 4),
    (16, 16, 1),
    (8, 1, 40),
    (1024, 1, 1),
]
_OF_A_VECTOR = [
    "wide.x", "wide.z", "wide.yz.y", "wide.x + wide.w", "uint(dot(vec4(wide), vec4(v)))",
    *(f"uint(dot(vec2(wide.{pair}), vec2(v)))" for pair in ("xy", "xz", "yw", "zw")),
]  # fmt: skip
_BUILT_INS = [
    *(f"gl_{name}.{axis}" for name in ("GlobalInvocationID", "LocalInvocationID", "WorkGroupID") for axis in "xyz"),
    "gl_NumWorkGroups.y", "gl_LocalInvocationIndex", "gl_SubgroupID", "gl_NumSubgroups", "gl_SubgroupInvocationID",
]  # fmt: skip
_HEAD = """#version 450
#extension GL_KHR_shader_subgroup_basic : enable
#extension GL_EXT_buffer_reference : enable
#extension GL_EXT_shader_explicit_arithmetic_types : enable
layout(buffer_reference) buffer Far { uint d[]; };
uint mixed(uint v, uint w) { return (v ^ (v >> 7u)) * 2654435761u + w; }
"""

small = st.integers
pick = st.sampled_from
dword = small(0, 0xFFFF_FFFF)


def rarely(one_in):
    return small(1, one_in).map(lambda number: number == 2)


@dataclass
class Kernel:
    source: str
    pipeline: dict
    sets: list  # For each set, its bindings.
    pushed_set: int | None
    push_dwords: int
    has_pointer: bool


@st.composite
def _sets(draw, declarations, reads):
    count = draw(pick([1, 1, 2, 2, 3, 4, 12, 15]))
    pushed = draw(st.none() | small(0, count - 1)) if draw(rarely(2)) else None
    sets, dynamic = [], 0
    for number in range(count):
        is_read = number == 0 or count > 4 or not draw(rarely(4))
        sets.append([])
        for binding in range(1 if count > 4 else draw(small(1, 3))):
            is_uniform = (number, binding) != (0, 0) and draw(rarely(4))
            elements = draw(pick([1, 1, 1, 3])) if (number, binding) != (0, 0) else 1
            is_dynamic = number != pushed and dynamic + elements <= 8 and draw(rarely(8))
            dynamic += elements * is_dynamic
            kind = ("UNIFORM" if is_uniform else "STORAGE") + "_BUFFER" + "_DYNAMIC" * is_dynamic
            sets[-1].append({"binding": binding, "descriptorType": kind, "descriptorCount": elements})
            name = f"s{number}_{binding}"
            block = f"uniform U{name} {{ uvec4 d; }}" if is_uniform else f"buffer B{name} {{ uint d[]; }}"
            declarations.append(
                f"layout(set = {number}, binding = {binding}) {block} {name}{f'[{elements}]' * (elements > 1)};"
            )
            if is_read:
                reads.append(f"{name}{f'[{elements - 1}]' * (elements > 1)}.d{'.y' if is_uniform else '[v]'}")
    return sets, pushed


@st.composite
def _push_constants(draw, declarations, reads, statements, is_simplified):
    count = draw(pick([0, 1, 2, 4, 9, 12, 13, 14, 20, 40]))
    if not count:
        return 0, False
    has_pointer, has_vector, has_short = draw(rarely(4)), draw(rarely(3)), draw(rarely(8))
    members = ["layout(offset = 0) Far far;"] * has_pointer + ["layout(offset = 16) uvec4 wide;"] * has_vector
    members += ["layout(offset = 32) uint16_t narrow;"] * has_short
    start = 9 if members else 0
    declarations.append(
        f"layout(push_constant) uniform P {{ {' '.join(members)} layout(offset = {4 * start}) uint p[{count}]; }};"
    )
    skipped = draw(st.sets(small(0, count - 1), max_size=count // 2))
    reads += [f"p[{i}]" for i in range(count) if i not in skipped]
    reads += ["far.d[v]"] * has_pointer + ["uint(narrow)"] * has_short
    if has_vector:
        reads += draw(st.lists(pick(_OF_A_VECTOR), min_size=1, max_size=2, unique=True))
    if count > 2 and draw(rarely(6)):
        reads.append(f"p[v % {count}u]")
    if is_simplified:
        statements.append(f"for (uint i = 0; i < {min(count, 6)}u; i++) v = mixed(v, p[i]);")
        statements.append(f"if (v - v != 0u) v = mixed(v, p[{count - 1}]);")
    return start + count, has_pointer


@st.composite
def kernels(draw, has_wave32, is_simplified):
    """Unless `is_simplified`, every read is mixed into the result, so that none can be optimised away."""
    size, declarations, reads, statements, pipeline = draw(pick(_SIZES)), [], [], [], {}
    if draw(st.booleans()):
        declarations.append("layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;")
        pipeline["specialization"] = dict(zip("012", size, strict=True))
    else:
        declarations.append("layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;".format(*size))
    if draw(rarely(4)):
        pipeline["requiredSubgroupSize"] = draw(pick([32, 64] if has_wave32 else [64]))
    reads += draw(st.lists(pick(_BUILT_INS), min_size=1, max_size=4, unique=True))
    sets, pushed = draw(_sets(declarations, reads))
    push_dwords, has_pointer = draw(_push_constants(declarations, reads, statements, is_simplified))
    for i, kind in enumerate(draw(st.lists(pick(["uint", "uvec3", "uint16_t", "uint64_t"]), max_size=2))):
        length = draw(pick([3, 64, 100, 129, 1000]))
        declarations.append(f"shared {kind} tile{i}[{length}];")
        statements.append(f"tile{i}[v % {length}u] = {kind}(v); barrier();")
        if not is_simplified:
            statements.append(f"v = mixed(v, uint(tile{i}[(v >> 3u) % {length}u]));")
    if draw(rarely(8)):
        # 64 dwords stay in registers, which a large group may run out of; only the compiler's facts tell that.
        length = draw(pick([16, 65, 300] + [64] * (is_simplified or prod(size) <= 256)))
        statements.append(f"uint own[{length}]; for (uint i = 0; i < v % {length}u; i++) own[i] = mixed(v, i);")
        statements.append(f"v = mixed(v, own[(v >> 5u) % {length}u]);")
    body = ["uint v = s0_0.d[0];", *(f"v = mixed(v, {read});" for read in reads), *statements, "s0_0.d[v] = v;"]
    source = _HEAD + "\n".join([*declarations, "void main() {", *body, "}"])
    return Kernel(source, pipeline, sets, pushed, push_dwords, has_pointer)


class _Builder:
    def __init__(self, draw, kernels):
        self.draw, self.kernels = draw, kernels
        self.command_buffers = {}

    def command_buffer(self, name, queue, may_call):
        self.queue, commands, self.bound = queue, [], None
        makers = [self.dispatch] * 5 + [self.barrier] * 4 + [self.copy, self.fill, self.update]
        makers += [self.event, self.query, self.label, self.conditional, *[self.execute] * may_call]
        for _ in range(self.draw(small(4, 12) if may_call else small(0, 4))):
            commands += self.draw(pick(makers))()
        self.command_buffers[name] = {"queue": queue, "commands": commands}

    def range(self):
        return {
            "buffer": self.draw(pick(BUFFERS)),
            "offset": self.draw(pick([0, 256])),
            "range": self.draw(pick([64, 1000])),
        }

    def bind_set(self, name, kernel, number):
        bindings = kernel.sets[number]
        if number == kernel.pushed_set:
            writes = [
                {"dstBinding": binding["binding"], "bufferInfo": [self.range()] * binding["descriptorCount"]}
                for binding in bindings
            ]
            return {"cmd": "vkCmdPushDescriptorSetKHR", "layout": name, "set": number, "descriptorWrites": writes}
        count = sum(binding["descriptorCount"] for binding in bindings if "DYNAMIC" in binding["descriptorType"])
        return {
            "cmd": "vkCmdBindDescriptorSets", "layout": name, "firstSet": number,
            "descriptorSets": [f"{name}_{number}{self.draw(pick('ab'))}"], "dynamicOffsets": [256] * count,
        }  # fmt: skip

    def dispatch(self):
        draw, commands = self.draw, []
        name = draw(pick(sorted(self.kernels)))
        kernel, is_new = self.kernels[name], name != self.bound
        self.bound = name
        if is_new or draw(rarely(4)):
            commands.append({"cmd": "vkCmdBindPipeline", "pipeline": name})
        commands += [self.bind_set(name, kernel, i) for i in range(len(kernel.sets)) if is_new or draw(rarely(3))]
        if kernel.push_dwords and (is_new or draw(st.booleans())):
            first = 0 if is_new else draw(small(0, kernel.push_dwords - 1))
            seed = draw(dword)
            values = [(seed + 0x01010101 * i) % 2**32 for i in range(first, kernel.push_dwords)]
            if kernel.has_pointer and first == 0:
                values[:2] = [{"address": draw(pick(BUFFERS)), "offset": 64}]
            commands.append({"cmd": "vkCmdPushConstants", "layout": name, "offset": 4 * first, "values": values})
        counts = {f"groupCount{axis}": draw(small(0, 5000)) for axis in "XYZ"}
        forms = [
            {"cmd": "vkCmdDispatch", **counts},
            {"cmd": "vkCmdDispatchBase", **counts, "baseGroupY": draw(pick([7, 0]))},
            {"cmd": "vkCmdDispatchIndirect", "buffer": "b1", "offset": draw(pick([0, 12, 32]))},
        ]
        return [*commands, draw(pick(forms))]

    def stages(self, is_newer, *more):
        names = _COMPUTE_STAGES + _GRAPHICS_STAGES * (self.queue == "graphics") + _NEWER_STAGES * is_newer + list(more)
        return self.draw(st.lists(pick(names), min_size=1, max_size=2, unique=True))

    def accesses(self, stages):
        names = sorted(
            {"MEMORY_READ", "MEMORY_WRITE", *(name for stage in stages for name in _ACCESSES.get(stage, ()))}
        )
        return self.draw(st.lists(pick(names), max_size=2, unique=True))

    def dependencies(self, is_newer):
        def stage_masks():
            return {
                f"{side}StageMask": self.stages(is_newer, "HOST", "CONDITIONAL_RENDERING") for side in ("src", "dst")
            }

        fields = {} if is_newer else stage_masks()
        for _ in range(self.draw(pick([1, 1, 2, 0]))):
            barrier = stage_masks() if is_newer else {}
            for side in ("src", "dst"):
                barrier[f"{side}AccessMask"] = self.accesses((barrier if is_newer else fields)[f"{side}StageMask"])
            if self.draw(rarely(3)):
                fields.setdefault("bufferMemoryBarriers", []).append(barrier | {"buffer": "b0"})
            else:
                fields.setdefault("memoryBarriers", []).append(barrier)
        return fields

    def barrier(self):
        is_newer = self.draw(st.booleans())
        return [{"cmd": "vkCmdPipelineBarrier" + "2" * is_newer, **self.dependencies(is_newer)}]

    def size(self):
        return self.draw(pick([4, 32, 100, 1020, 1024, 4092, 4096, 5000, 40000]))

    def copy(self):
        def region():
            odd = self.draw(st.lists(pick([0, 0, 0, 1, 4, 36]), min_size=3, max_size=3))
            return {"srcOffset": odd[0], "dstOffset": (1 << 16) + odd[1], "size": self.size() + odd[2]}

        return [
            {
                "cmd": "vkCmdCopyBuffer", "srcBuffer": self.draw(pick(BUFFERS)), "dstBuffer": self.draw(pick(BUFFERS)),
                "regions": [region() for _ in range(self.draw(small(1, 2)))],
            }
        ]  # fmt: skip

    def written(self):
        return {"dstBuffer": self.draw(pick(BUFFERS)), "dstOffset": self.draw(pick([0, 4, 4100]))}

    def fill(self):
        size = "VK_WHOLE_SIZE" if self.draw(rarely(5)) else self.size()
        return [{"cmd": "vkCmdFillBuffer", **self.written(), "size": size, "data": self.draw(dword)}]

    def update(self):
        data = [{"u32": self.draw(small(0, 1 << 30)), "step": 3, "count": self.size() // 4}]
        return [{"cmd": "vkCmdUpdateBuffer", **self.written(), "data": data}]

    def event(self):
        name, is_newer = self.draw(pick(["e0", "e1"])), self.draw(st.booleans())
        dependencies, two = self.dependencies(is_newer), "2" * is_newer
        signal = dependencies if is_newer else {"stageMask": self.stages(False)}
        commands = [{"cmd": f"vkCmdSetEvent{two}", "event": name, **signal}]
        commands += self.dispatch() if self.draw(rarely(3)) else []
        commands.append({"cmd": f"vkCmdWaitEvents{two}", "events": [name], **dependencies})
        return [*commands, {"cmd": f"vkCmdResetEvent{two}", "event": name, "stageMask": self.stages(is_newer)}]

    def query(self):
        reset = {
            "cmd": "vkCmdResetQueryPool",
            "queryPool": "pool",
            "firstQuery": 1,
            "queryCount": self.draw(pick([2, 600])),
        }
        forms = [
            {"cmd": "vkCmdWriteTimestamp", "pipelineStage": self.stages(False)[0]},
            {"cmd": "vkCmdWriteTimestamp2", "stage": self.stages(True)[0]},
        ]
        return [reset, self.draw(pick(forms)) | {"queryPool": "pool", "query": 2}][: self.draw(pick([2, 2, 1]))]

    def label(self):
        begin = {"cmd": "vkCmdBeginDebugUtilsLabelEXT", "labelInfo": {"labelName": "step"}}
        return [begin, *self.dispatch(), {"cmd": "vkCmdEndDebugUtilsLabelEXT"}]

    def conditional(self):
        begin = {"buffer": "b2", "offset": 8, "flags": ["INVERTED"] * self.draw(st.booleans())}
        commands = [{"cmd": "vkCmdBeginConditionalRenderingEXT", "conditionalRenderingBegin": begin}]
        for _ in range(self.draw(small(1, 3))):
            commands += self.draw(
                pick([self.dispatch, self.dispatch, self.copy, self.fill, self.barrier, self.query])
            )()
        return [*commands, {"cmd": "vkCmdEndConditionalRenderingEXT"}]

    def execute(self):
        name = f"secondary{len(self.command_buffers)}"
        self.command_buffer(name, self.queue, may_call=False)
        self.bound = None  # A secondary leaves the primary's state undefined.
        return [{"cmd": "vkCmdExecuteCommands", "commandBuffers": [name] * self.draw(pick([1, 1, 2]))}]


@st.composite
def traces(draw, has_wave32=False, is_simplified=False):
    made = {f"k{i}": draw(kernels(has_wave32, is_simplified)) for i in range(draw(small(1, 2)))}
    builder = _Builder(draw, made)
    trace = document(
        buffers={name: {"size": BUFFER_BYTES, "memory": "host" if name == "host" else "device"} for name in BUFFERS},
        setLayouts={}, pipelineLayouts={}, pipelines={}, descriptorSets={}, modules={}, submits=[],
        queryPools={"pool": {"queryCount": 1024}}, commandBuffers=builder.command_buffers,
    )  # fmt: skip
    for name, kernel in made.items():
        trace["modules"][name] = glsl(kernel.source)
        trace["pipelines"][name] = {"module": name, "layout": name, **kernel.pipeline}
        layouts = [f"{name}_{number}" for number in range(len(kernel.sets))]
        trace["pipelineLayouts"][name] = {"setLayouts": layouts, "pushConstantSize": 4 * kernel.push_dwords}
        for number, (layout, bindings) in enumerate(zip(layouts, kernel.sets, strict=True)):
            trace["setLayouts"][layout] = bindings
            ranges = {str(binding["binding"]): [builder.range()] * binding["descriptorCount"] for binding in bindings}
            if number != kernel.pushed_set:
                trace["descriptorSets"] |= {layout + copy: {"layout": layout, "bindings": ranges} for copy in "ab"}
    for number in range(draw(pick([1, 1, 2]))):
        queue = draw(pick(["graphics", "compute"]))
        names = [f"main{number}_{i}" for i in range(draw(pick([1, 1, 2])))]
        for name in names:
            builder.command_buffer(name, queue, may_call=True)
        submit = {
            "cmd": draw(pick(["vkQueueSubmit", "vkQueueSubmit2"])),
            "commandBuffers": names + names[:1] * draw(rarely(8)),
        }
        trace["submits"] += [submit] * draw(pick([1, 1, 1, 2]))
    return trace
