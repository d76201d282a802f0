import json

import pytest

import pm4
from tests.helpers import EXAMPLES, barrier, commands_of, document, example_document, glsl


def lowered(trace):
    return bytes(pm4.lower(trace if isinstance(trace, dict) else trace.encode()))


def test_loose_json_and_numbers_give_the_same_packets():
    clean = json.dumps(example_document("vector_add"), indent=1)
    loose = (
        clean.replace('"groupCountX": 16', '/* groups */ "groupCountX": 16.0')
        .replace("1000\n", '"0x3e8", // n\n')
        .replace('"groupCountZ": 1', '"groupCountZ": 1,')
    )
    assert loose != clean and lowered(loose) == lowered(clean)


@pytest.mark.parametrize(
    "mask",
    [
        ["VK_ACCESS_SHADER_WRITE_BIT", "VK_ACCESS_TRANSFER_WRITE_BIT"],
        "shader_write | Transfer_Write_Bit",
        ["SHADER_WRITE|TRANSFER_WRITE"],
        0x1040,
    ],
)
def test_flags_in_any_spelling(mask):
    def with_mask(written):
        command = barrier("ALL_COMMANDS")
        command["memoryBarriers"][0]["srcAccessMask"] = written
        return pm4.load_trace(commands_of(command)).command_buffers["main"].commands[-1]

    assert with_mask(mask) == with_mask(["SHADER_WRITE", "TRANSFER_WRITE"]) != with_mask(["SHADER_WRITE"])


def test_a_float_is_written_with_its_type():
    trace = example_document("vector_add")
    trace["commandBuffers"]["main"]["commands"][2]["values"] = [{"f32": 2.0}]
    assert next(pm4.state(trace)).registers["COMPUTE_USER_DATA_3"].value == 0x4000_0000


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ({"cmd": "vkCmdDispatch", "groupCuontX": 1}, r"commands\[4\].*groupCuontX.*groupCountX"),
        ({"cmd": "vkCmdDispatsh"}, r"commands\[4\].*vkCmdDispatch"),
        ({"cmd": "vkCmdPushConstants", "layout": "main", "offset": 0, "values": [2.5]}, r"commands\[4\].values.*f32"),
        ({"cmd": "vkCmdBindPipeline", "pipeline": "vectoradd"}, r"commands\[4\].*vector_add"),
        ({"cmd": "vkCmdFillBuffer", "dstBuffer": "a", "dstOffset": 4096, "size": 4, "data": 0}, r"commands\[4\]"),
        (barrier("COMPUTE_SHADR"), "COMPUTE_SHADER"),
    ],
)
def test_mistakes_say_where_and_why(command, complaint):
    with pytest.raises(pm4.InputError, match=complaint):
        pm4.lower(commands_of(command))


@pytest.mark.parametrize(("dropped", "lacking"), [(0, "pipeline"), (1, "set 0"), (2, "push constant")])
def test_a_dispatch_without_its_inputs_is_refused(dropped, lacking):
    trace = example_document("vector_add")
    del trace["commandBuffers"]["main"]["commands"][dropped]
    with pytest.raises(pm4.InputError, match=rf"\[2\].*{lacking}"):
        pm4.lower(trace)


def test_a_later_version_is_refused():
    with pytest.raises(pm4.InputError, match="version"):
        pm4.load_trace(document(version=2))


def test_layouts_are_derived_from_the_shader():
    trace = example_document("vector_add")
    del (
        trace["setLayouts"],
        trace["pipelineLayouts"],
        trace["pipelines"]["vector_add"]["layout"],
        trace["descriptorSets"]["args"]["layout"],
    )
    for command in trace["commandBuffers"]["main"]["commands"]:
        command.pop("layout", None)
    assert lowered(trace) == bytes(pm4.lower(EXAMPLES / "vector_add.json"))


def test_a_descriptor_type_newer_than_our_table_survives_saving():
    given = {"format": "pm4-trace", "version": 1, "setLayouts": {"l": [{"binding": 0, "descriptorType": 0xBD0007}]}}
    assert json.loads(pm4.load_trace(given).to_json())["setLayouts"]["l"][0]["descriptorType"] == 0xBD0007


def test_a_shader_with_too_many_push_constants_is_refused():
    source = "#version 450\nlayout(push_constant) uniform P { uint p[65]; };\nvoid main() { uint v = p[0]; }"
    with pytest.raises(pm4.InputError, match="260 bytes of push constants"):
        pm4.kernel_trace(glsl(source), [1])


def test_a_misspelt_draw_is_refused_in_a_trace_without_graphics_objects():
    with pytest.raises(pm4.InputError, match="vertxCount"):
        pm4.load_trace(document(commands=[{"cmd": "vkCmdDraw", "vertxCount": "banana"}]))
