"""A graphics pipeline's registers and user-data slots.

The probe draws with everything bound, and again after binding each input anew. The registers that a step rewrites
are the ones that hold its input. Those that no command binds are told apart by where in the first draw they come.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import dropwhile, takewhile

from pm4.capture.graphics_probes.steps import Json, Plan, Results, Step
from pm4.capture.probe_readback import PUSH_MARKER
from pm4.capture.valid_forms import pushed_layouts
from pm4.execution.draw_meaning import DrawRegisters
from pm4.execution.effects import Transfer
from pm4.execution.registers import is_draw
from pm4.lowering.pipeline.estimates import hardware_stages, uses_ngg
from pm4.lowering.pipeline.graphics_pipeline import CONTROL, VERTEX
from pm4.lowering.state.descriptors import DESCRIPTOR_BYTES
from pm4.packets.packet import Packet
from pm4.shader.model import StageInterface
from pm4.support.dwords import DWORD_MASK
from pm4.trace.graphics_facts import PipelineFacts, ProgramFacts, RegisterRun
from pm4.trace.objects.pipeline_create_info import TessellationState
from pm4.trace.state.draw_state import MAX_TARGETS, dynamic_keys, formats_of
from pm4.vk.registry import MAX_SETS, PUSH_CONSTANT_BYTES

_FIRST_VERTEX, _FIRST_INSTANCE = 0x5A01, 0x5A02
_DRAW = {"cmd": "vkCmdDraw", "vertexCount": 3, "firstVertex": _FIRST_VERTEX, "firstInstance": _FIRST_INSTANCE}
_AREA = {"extent": {"width": 8, "height": 8}}
_UPLOADED_DWORDS = 257  # The driver puts so long an update straight after its last upload.
_EXPORT_REGISTERS = ("SPI_SHADER_COL_FORMAT", "SPI_SHADER_Z_FORMAT", "CB_SHADER_MASK", "DB_SHADER_CONTROL")
_UserData = dict[int, int]  # Values, by the register's byte offset.


class PipelineProbes:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._trace = plan, plan.trace
        self._pushed_layouts = pushed_layouts(plan.trace)
        self._any_push = plan.add("pipelineLayouts", {"pushConstantSize": PUSH_CONSTANT_BYTES})
        image = plan.add("images", {"format": "R8G8B8A8_UNORM", "usage": "COLOR_ATTACHMENT", **_AREA})
        self._target = {"imageView": plan.add("imageViews", {"image": image})}
        commands = [command for each in plan.trace.command_buffers.values() for command in each.commands]
        self._points = {getattr(each, "patch_control_points", 0) for each in commands} - {0}
        self._names: list[str] = []

    def _bind_set(self, layout: str, number: int) -> list[Json]:
        set_layout, shared = (
            self._trace.pipeline_layouts[layout].set_layouts[number],
            {"layout": layout, "pipelineBindPoint": "GRAPHICS"},
        )
        if set_layout is None:
            return []
        if set_layout in self._pushed_layouts:
            return [{"cmd": "vkCmdPushDescriptorSet", "set": number, "descriptorWrites": [], **shared}]
        offsets = [0] * sum(each.descriptor_count for each in self._trace.bindings(layout, number) if each.is_dynamic)
        empty = self._plan.add("descriptorSets", {"layout": set_layout})
        return [
            {
                "cmd": "vkCmdBindDescriptorSets",
                "firstSet": number,
                "descriptorSets": [empty],
                "dynamicOffsets": offsets,
                **shared,
            }
        ]

    def _state_for_parts(self, name: str) -> Iterator[Json]:
        """A prolog or an epilog is compiled for the plainest state that gives the shader all that it declares."""
        dynamic, vertex = dynamic_keys(self._trace.pipelines[name]), self._interfaces(name).get(VERTEX)
        if "vertex_input" in dynamic:
            attributes = [
                {"location": each, "binding": 0, "format": "R32_SFLOAT"} for each in (vertex.inputs if vertex else ())
            ]
            yield {
                "cmd": "vkCmdSetVertexInput",
                "vertexBindingDescriptions": [{"binding": 0, "stride": 4}],
                "vertexAttributeDescriptions": attributes,
            }
        if "color_write_mask" in dynamic:
            yield {"cmd": "vkCmdSetColorWriteMask", "colorWriteMasks": [15] * MAX_TARGETS}
        if "rasterization_samples" in dynamic:
            yield {"cmd": "vkCmdSetRasterizationSamples", "rasterizationSamples": 4}
        if "patch_control_points" in dynamic:
            yield {"cmd": "vkCmdSetPatchControlPoints", "patchControlPoints": min(self._points, default=1)}

    def _interfaces(self, name: str) -> dict[int, StageInterface]:
        return {stage: each.interface for stage, each in self._trace.shaders(name).items() if each and each.interface}

    def _patch_sizes(self, name: str) -> set[int]:
        pipeline = self._trace.pipelines[name]
        if CONTROL not in self._trace.shaders(name):
            return set()
        return (
            self._points
            if "patch_control_points" in dynamic_keys(pipeline)
            else {(pipeline.tessellation_state or TessellationState()).patch_control_points}
        )

    def add(self, name: str) -> None:
        plan, pipeline = self._plan, self._trace.pipelines[name]
        layout, numbers = pipeline.layout, range(len(self._trace.pipeline_layouts[pipeline.layout].set_layouts))
        markers = [PUSH_MARKER + i for i in range(PUSH_CONSTANT_BYTES // 4)]
        inputs: dict[str, list[Json]] = {
            "push": [
                {"cmd": "vkCmdPushConstants", "layout": self._any_push, "stageFlags": "ALL_GRAPHICS", "values": markers}
            ],
            **{f"set{number}": self._bind_set(layout, number) for number in numbers},
        }
        if any("XFB" in each.modes for each in self._interfaces(name).values()):
            inputs["streamout"] = [{"cmd": "vkCmdBindTransformFeedbackBuffers", "buffers": [plan.spare]}]
        inputs["vertex_buffers"] = [{"cmd": "vkCmdBindVertexBuffers", "buffers": [plan.spare]}]
        begin = {
            "cmd": "vkCmdBeginRendering",
            "renderArea": _AREA,
            "colorAttachments": [self._target] * max(len(formats_of(self._trace, pipeline).colours), 1),
        }
        bind = {"cmd": "vkCmdBindPipeline", "pipelineBindPoint": "GRAPHICS", "pipeline": name}
        sets = [each for number in numbers for each in self._bind_set(layout, number)]
        commands = plan.step((name, "all"), begin, bind, *self._state_for_parts(name), *sets, *inputs["push"], _DRAW)
        for slot, given in {"nothing": [], **inputs}.items():
            commands += plan.step((name, slot), *given, _DRAW)
        commands += plan.step(
            (name, "upload"), {"cmd": "vkCmdUpdateBuffer", "dstBuffer": plan.spare, "data": [0] * _UPLOADED_DWORDS}
        )
        for points in self._patch_sizes(name) if "patch_control_points" in dynamic_keys(pipeline) else ():
            commands += plan.step(
                (name, points), {"cmd": "vkCmdSetPatchControlPoints", "patchControlPoints": points}, _DRAW
            )
        end = {"cmd": "vkCmdEndRendering"}
        plan.submit(commands + plan.step((name, "view_index"), end, begin | {"viewMask": 3}, _DRAW, end))
        self._names.append(name)

    def read(self, results: Results) -> Iterator[tuple[str, PipelineFacts, list[int]]]:
        """Each pipeline's facts, with the address of each of its programs."""
        for name in self._names:
            reading = _Reading(results, name, sum(self._trace.shaders(name)))
            yield name, reading.facts(self._patch_sizes(name)), reading.addresses


def _first(packet: Packet) -> str:
    return packet.layout.registers[0][1].name if packet.layout.registers else ""


def _runs(packets: Iterable[Packet]) -> list[RegisterRun]:
    return [(_first(each), list(each.dwords[2:])) for each in packets if _first(each)]


def _user_data(packets: Iterable[Packet]) -> _UserData:
    return {
        register.offset: each.dwords[i]
        for each in packets
        if "_USER_DATA_" in _first(each)
        for i, register in each.layout.registers
    }


class _Reading:
    def __init__(self, results: Results, name: str, stages: int) -> None:
        self._results, self._name, self._stages = results, name, stages
        self._launch = results.steps[name, "all"].launches[0]
        packets = list(takewhile(lambda each: not is_draw(each.name), self._packets("all")))
        firsts = list(map(_first, packets))
        start = next(i for i, each in enumerate(firsts) if "_PGM_LO_" in each or each == "VGT_GSVS_RING_OFFSET_1")
        end = firsts.index("VGT_SHADER_STAGES_EN") + 1
        end += len(
            list(
                takewhile(
                    ("VGT_DRAW_PAYLOAD_CNTL", "DB_VRS_OVERRIDE_CNTL", "PA_SC_VRS_OVERRIDE_CNTL").__contains__,
                    firsts[end:],
                )
            )
        )
        exports = firsts.index("CB_SHADER_MASK", end)
        self._before, self._shaders, self._epilog, self._after = (
            packets[:start],
            packets[start:end],
            packets[end:exports],
            packets[exports:],
        )
        self.addresses: list[int] = []

    def _packets(self, step: Hashable) -> list[Packet]:
        return self._results.steps.get((self._name, step), Step([], [])).packets

    def _slots(self, prefix: str, is_pixel_shader: bool) -> tuple[dict[str, int], list[int]]:
        """Those of one hardware stage, and the push constants that it has in registers."""
        base = self._results.table[f"{prefix}0"].offset

        def written(packets: Iterable[Packet]) -> _UserData:
            return {
                (offset - base) // 4: value
                for offset, value in _user_data(packets).items()
                if 0 <= offset - base < 4 * 32
            }

        always = written(self._packets("nothing")).keys()  # State that the pipeline ignores stays dirty.

        def rewritten(step: str) -> _UserData:
            return {i: value for i, value in written(self._packets(step)).items() if i not in always}

        pushed = rewritten("push")
        inline = {
            i: value - PUSH_MARKER for i, value in pushed.items() if 0 <= value - PUSH_MARKER < PUSH_CONSTANT_BYTES // 4
        }
        slots = dict(zip(["inline"], inline, strict=False)) | dict(
            zip(["push"], pushed.keys() - inline.keys(), strict=False)
        )
        sets = {
            f"set{number}": min(found)
            for number in range(MAX_SETS)
            if (found := rewritten(f"set{number}").keys() - pushed.keys())
        }
        slots |= {"sets": min(sets.values())} if len(set(sets.values())) < len(sets) else sets
        slots |= zip(("streamout", "streamout_offsets"), rewritten("streamout"), strict=False)
        slots |= zip(["vertex_buffers"], rewritten("vertex_buffers"), strict=False)
        slots |= zip(
            ["view_index"],
            written(dropwhile(lambda each: not is_draw(each.name), self._packets("view_index"))),
            strict=False,
        )
        meanings = {_FIRST_VERTEX: "base_vertex", 0: "draw_id", _FIRST_INSTANCE: "base_instance"}
        slots |= {meanings[value]: i for i, value in written(self._after[-1:]).items()}
        early = [i for i in written(self._before) if i not in pushed and i not in slots.values()]
        slots |= {"culling_viewport": early[0], "culling": early[-1]} if early else {}
        slots |= zip(["epilog"], written(self._epilog), strict=False)
        slots |= zip(["prolog"], written(self._following(self._after, "_PGM_LO_")), strict=False)
        late = written(dropwhile(lambda each: _first(each) != "PA_CL_CLIP_CNTL", self._after[:-1]))
        slots |= zip(["pixel_state"] if is_pixel_shader else ["ngg_state", "counters"], late, strict=False)
        return slots, list(inline.values())

    @staticmethod
    def _following(packets: Iterable[Packet], start: str) -> list[Packet]:
        """The write of a register, and the writes to shaders' registers that come straight after it."""
        rest = list(dropwhile(lambda each: start not in _first(each), packets))
        return rest[:1] + list(takewhile(lambda each: _first(each).startswith("SPI_SHADER_"), rest[1:]))

    def _programs(self, writes: list[RegisterRun]) -> Iterator[ProgramFacts]:
        chip, pointers = self._results.gpu.chip, [each for each in writes if "_PGM_LO_" in each[0]]
        for hardware, (register, values) in zip(
            hardware_stages(self._stages, uses_ngg(writes), chip), pointers, strict=False
        ):
            address, code = self._results.code(self._launch, values[0])
            self.addresses.append(address)
            prefix = hardware.prefix(chip)
            yield ProgramFacts(
                hardware.stages,
                register,
                prefix,
                code.hash,
                code.size,
                code.prefetch_size,
                *self._slots(prefix, hardware.name == "PS"),
                instance=address,
            )

    def facts(self, patch_sizes: Collection[int]) -> PipelineFacts:
        def of_programs(packets: Iterable[Packet]) -> list[RegisterRun]:
            return [each for each in _runs(packets) if "_PGM_" in each[0]]

        writes, always = _runs(self._shaders), _user_data(self._packets("nothing"))
        pointers = [
            value for offset, value in _user_data(self._packets("vertex_buffers")).items() if offset not in always
        ]
        upload = min(
            each.source or 0 for each in self._results.steps[self._name, "upload"].effects if isinstance(each, Transfer)
        )
        read = DrawRegisters(self._launch)
        can_tell = read.chip.has_shading_rates or bool(read.field("PA_SC_AA_CONFIG", "msaa_num_samples"))
        return PipelineFacts(
            list(self._programs(writes)),
            [(first, [0, *values[1:]] if "_PGM_LO_" in first else values) for first, values in writes],
            {each: self._results.value(self._launch, each) for each in _EXPORT_REGISTERS},
            (upload - pointers[0] & DWORD_MASK) // DESCRIPTOR_BYTES if pointers else 0,
            of_programs(self._following(self._after, "_PGM_LO_")),
            of_programs(self._epilog),
            {
                int(points): _runs(self._following(self._packets(points) or self._after, "VGT_LS_HS_CONFIG"))
                for points in patch_sizes
            },
            can_tell and not read.field("PA_SC_MODE_CNTL_1", "ps_iter_sample"),
        )
