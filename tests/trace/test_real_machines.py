"""Recordings as real desktops, phones and newer programs make them."""

import json
import lzma
import shutil
import struct
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import pm4
from pm4.capture.native.build import built_library
from pm4.importers.gfxr import binary
from pm4.shader.reflect import reflect
from pm4.vk.registry import RAY_BIND_POINT
from tests.helpers import EXAMPLES, OUR_DATA, SAMPLES, document, program

CASES, SCALE = OUR_DATA / "cases" / "import", OUR_DATA / "cases" / "scale"


@pytest.mark.parametrize("name", ["survey", "hostfill_lvp", "gfxtemplate"])
def test_a_recording_equals_its_capture(name):
    assert pm4.check(CASES / f"{name}.gfxr", CASES / f"{name}.pm4", exact=True).passed


def test_a_missing_asset_file_is_named_and_a_present_one_is_read(tmp_path):
    assert "state.gfxa is missing" in pm4.load_trace(CASES / "asset_file.gfxr").notes[0]
    shutil.copy(CASES / "asset_file.gfxr", tmp_path)
    shutil.copy(CASES / "survey.gfxr", tmp_path / "state.gfxa")
    assert not any("gfxa" in note for note in pm4.load_trace(tmp_path / "asset_file.gfxr").notes)


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        (1000040003, struct.pack("<II", 100, 0)),
        (1000364000, struct.pack("<II", 1, 7)),
        (1000073000, struct.pack("<IQIQQ2H", 2, 0x40, 0xD0, 0x1000, 2, 65, 66)),
        (1000129003, struct.pack("<Q", 0x7B00)),
    ],
    ids=["video", "Fuchsia", "Windows", "Android"],
)
def test_the_widths_of_other_systems_types(kind, members):
    cursor = binary._Cursor(struct.pack("<IQII", 0xE2, 0x3000, kind, 1) + members)
    assert binary._chained(cursor)["sType"] == kind and cursor.at == len(cursor.data)


def recording(*calls):
    code = list(struct.unpack(f"<{len(spirv := (EXAMPLES / 'vector_add.spv').read_bytes()) // 4}I", spirv))
    bindings = [{"binding": i, "descriptorType": 7, "descriptorCount": 1, "stageFlags": 32} for i in range(3)]
    stage = {"flags": 0, "module": 4, "pName": "vector_add"}
    ranges = [{"offset": 0, "size": 4}]
    made = [
        ("vkCreateDescriptorSetLayout", {"pCreateInfo": {"pBindings": bindings}, "pSetLayout": 2}),
        (
            "vkCreatePipelineLayout",
            {"pCreateInfo": {"pSetLayouts": [2], "pPushConstantRanges": ranges}, "pPipelineLayout": 3},
        ),
        ("vkCreateShaderModule", {"pCreateInfo": {"pCode": code}, "pShaderModule": 4}),
        ("vkCreateComputePipelines", {"pCreateInfos": [{"layout": 3, "stage": stage}], "pPipelines": [19]}),
        ("vkBeginCommandBuffer", {}),
        ("vkCmdBindPipeline", {"pipelineBindPoint": 1, "pipeline": 19}),
        *calls,
        ("vkEndCommandBuffer", {}),
        ("vkQueueSubmit", {"pSubmits": [{"pCommandBuffers": [9]}]}),
    ]
    return "\n".join(
        json.dumps({"function": {"name": name, "args": {"commandBuffer": 9, **args}}}) for name, args in made
    ).encode()


DISPATCH = ("vkCmdDispatch", {"groupCountX": 1, "groupCountY": 1, "groupCountZ": 1})


def test_each_offset_into_a_descriptor_buffer_is_a_new_pointer():
    offsets = (
        "vkCmdSetDescriptorBufferOffsetsEXT",
        {"pipelineBindPoint": 1, "layout": 3, "firstSet": 0, "pBufferIndices": [0], "pOffsets": [64]},
    )
    lowered = pm4.lower(
        recording(
            ("vkCmdBindDescriptorBuffersEXT", {"pBindingInfos": [{"address": 0x5000}]}),
            offsets,
            DISPATCH,
            offsets,
            DISPATCH,
        )
    )
    assert not lowered.not_lowered and sum("@0x5040" in each.origin.why for each in lowered) == 2


def test_a_newer_form_binds_at_each_point_that_its_stages_have():
    info = {"stageFlags": 0x7FFFFFFF, "layout": 3, "firstSet": 0, "pDescriptorSets": [8]}
    (commands,) = pm4.load_trace(
        recording(("vkCmdBindDescriptorSets2", {"pBindDescriptorSetsInfo": info}))
    ).command_buffers.values()
    assert [sorted(command.bind_points) for command in commands.commands[1:]] == [[0, 1, RAY_BIND_POINT]]


def test_the_programs_own_names_are_shown(cli, tmp_path):
    name = ("vkSetDebugUtilsObjectNameEXT", {"pNameInfo": {"objectHandle": 19, "pObjectName": "blur"}})
    for calls, shown in (([DISPATCH], "pipeline19 (vector_add)"), ([name, DISPATCH], "pipeline19 (blur)")):
        (tmp_path / "calls.jsonl").write_bytes(recording(*calls))
        assert all(shown in cli(command, tmp_path / "calls.jsonl").out for command in ("lower", "explain"))


def test_a_literal_sampler_is_bound():
    trace = pm4.kernel_trace(CASES / "literal_sampler.spv", [64], [4])
    (dispatch,) = pm4.explain(trace).dispatches
    assert (dispatch.groups, dispatch.workgroup_size, len(trace.samplers), len(trace.images)) == (
        (16, 1, 1),
        (4, 1, 1),
        1,
        1,
    )
    assert "(literal sampler)" in [each.name for each in dispatch.arguments]
    assert pm4.lower(trace.to_json().encode()).findings == pm4.lower(trace).findings


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak >> 20


def test_ramps_are_not_spelt_out():
    assert peak_megabytes(lambda: pm4.lower(SCALE / "ramps.json")) < 20
    with pytest.raises(pm4.InputError, match="does not fit u8"):
        pm4.load_trace(document(buffers={"a": {"size": 512, "data": [{"u8": 0, "step": 1, "count": 300}]}}))


def test_many_branches_take_little_memory():
    assert peak_megabytes(lambda: reflect(lzma.decompress((SCALE / "many_branches.spv.xz").read_bytes()))) < 100


def test_threads_may_build_the_tap_at_once(tmp_path, monkeypatch):
    program("cc")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: built_library(), range(3)))) == 1
    assert len(list((tmp_path / "pm4").iterdir())) == 1


def test_images_samplers_and_what_the_runtime_tells_of_them():
    trace = pm4.kernel_trace(SAMPLES / "spirv" / "supplied.spv", [64], [64])
    (dispatch,) = pm4.explain(trace).dispatches
    assert [each.source for each in dispatch.arguments[:3]] == ["image2d_t", "sampler_t", "image2d_t"]
    assert dispatch.arguments[-1].name == "(channel order)"
    pushed = [each.values for each in trace.command_buffers["main"].commands if each.cmd == "vkCmdPushConstants"]
    assert [list(each) for each in pushed] == [[0x10B5]]  # CL_RGBA


@pytest.mark.parametrize("instruction", ["ConstantDataStorageBuffer", "ProgramScopeVariablesStorageBuffer"])
def test_constant_data_and_variables_get_a_buffer_with_their_values(instruction, tmp_path):
    text = subprocess.check_output([program("spirv-dis"), SAMPLES / "spirv" / "supplied.spv"], text=True)
    text = text.replace("%60 = OpString", '%bytes = OpString "0500000007000000"\n%60 = OpString')
    text += f"%more = OpExtInst %void %59 {instruction} %uint_1 %uint_0 %bytes\n"
    subprocess.run([program("spirv-as"), "-o", tmp_path / "k.spv", "-"], input=text, text=True, check=True)
    trace = pm4.kernel_trace(tmp_path / "k.spv", [64], [64])
    bound = [each.bindings[0][0].buffer for each in trace.descriptor_sets.values()]
    assert [5, 7] in [list(trace.buffers[name].data) for name in bound if name]
