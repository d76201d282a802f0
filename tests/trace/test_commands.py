"""A command is one record. These hold every pass to every record, so that none can be passed over."""

import json
import struct

import pytest

import pm4.lowering.commands
import pm4.trace.json.from_json  # It copies the records, which must be before a test adds one.
from pm4.capture.marshal import Marshal
from pm4.importers.calls.commands import imported_as
from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.objects import RecordedObjects
from pm4.importers.gfxr.binary import _Cursor, _template_data
from pm4.lowering.commands.registry import LOWERINGS
from pm4.trace import commands
from pm4.trace.command import Command
from pm4.trace.commands import RECORDS
from pm4.trace.model import as_run
from pm4.trace.objects.images import Image, ImageView, Sampler
from pm4.trace.objects.resources import Binding, DeviceAddress
from pm4.trace.record import fields_of
from pm4.trace.scalars import U32
from pm4.vk.registry import TABLES, members_of, spellings
from tests.helpers import CAPTURES, ROOT, SAMPLES, barrier, commands_of, need_radv

CALLS = [(spelling, kind) for call, kind in RECORDS.items() for spelling in spellings(call)]
EVERY_COMMAND = ROOT / "tests" / "release_1_0" / "trace.json"


def test_every_record_is_for_a_call_of_vk_xml():
    assert [call for call in RECORDS if not spellings(call)] == []


def test_every_record_says_what_it_does_and_has_a_lowering():
    lacking = {kind for kind in RECORDS.values() if kind.work is Command.work or kind not in LOWERINGS}
    assert not lacking


def lost_members(name, kind):
    members, fields = members_of(name), fields_of(kind)
    counts = {each.length for each in members} | {"sType", "pNext", "commandBuffer", "return"}
    for member in members:
        if member.key in fields:
            shape = fields[member.key].shape
            if (record := (shape.item or shape).record) and member.struct and record is not DeviceAddress:
                yield from lost_members(member.struct, record)
        elif member.struct and name.startswith("vk") and member.key not in kind.ignored and not member.length:
            yield from lost_members(member.struct, kind)
        elif member.name not in counts and member.key not in kind.ignored:
            yield f"{name}.{member.name}"


def test_no_parameter_is_dropped_by_import_or_replay():
    objects = {"VkImageCreateInfo": Image, "VkImageViewCreateInfo": ImageView, "VkSamplerCreateInfo": Sampler}
    assert [each for name, kind in [*CALLS, *objects.items()] for each in lost_members(name, kind)] == []


def test_every_command_of_the_gfxr_format_is_named_as_in_vk_xml():
    numbered = set(json.loads((ROOT / "pm4/importers/gfxr/call_ids.json").read_text())["calls"])
    assert {call for call, _ in CALLS} <= numbered and len(numbered & TABLES["commands"].keys()) > 650


class CmdSetCoverageToColorEnableNV(Command):
    coverage_to_color_enable: U32


@pytest.fixture
def trace_with_a_new_record(monkeypatch):
    monkeypatch.setitem(commands.RECORDS, "vkCmdSetCoverageToColorEnableNV", CmdSetCoverageToColorEnableNV)
    return pm4.load_trace(commands_of({"cmd": "vkCmdSetCoverageToColorEnableNV", "coverageToColorEnable": 1}))


@pytest.mark.parametrize("exact", [False, True])
def test_a_record_with_no_lowering_is_reported(trace_with_a_new_record, exact):
    report = pm4.check(trace_with_a_new_record, CAPTURES / "vector_add" / "navi21.pm4", exact=exact)
    for findings in (report.findings, pm4.lower(trace_with_a_new_record).findings, pm4.lint(trace_with_a_new_record)):
        assert [each.code for each in findings if "vkCmdSetCoverageToColorEnableNV" in each.message] == ["not-lowered"]
        assert report.verdict is pm4.Verdict.INCONCLUSIVE


def test_a_new_record_is_replayed_with_no_more_code(trace_with_a_new_record):
    command = trace_with_a_new_record.command_buffers["main"].commands[-1]
    assert Marshal(None, None).arguments(command.cmd, command) == [1]


def test_a_capture_names_the_commands_that_it_could_not_replay(tmp_path):
    need_radv()
    pm4.capture_trace(commands_of({"cmd": "vkCmdSetCoverageToColorEnableNV"}), tmp_path / "capture", "navi21")
    (finding,) = pm4.decode(tmp_path / "capture").findings
    assert finding.code == "not-replayed" and "vkCmdSetCoverageToColorEnableNV x 1" in finding.message


@pytest.mark.parametrize("compression", ["lz4", "zlib", "zstd"])
def test_every_command_survives_replay_recording_and_import(compression):
    """GFXReconstruct's layer recorded the replay, so a foreign tool has seen the parameters."""
    given, imported = pm4.load_trace(EVERY_COMMAND), pm4.load_trace(SAMPLES / f"gfxr/every_command.{compression}.gfxr")

    def outline(trace):
        return [(type(command), [type(work) for work in command.work(trace)]) for *_, command, _ in as_run(trace)]

    assert outline(imported) == outline(given)
    assert pm4.check(imported, EVERY_COMMAND.with_name("capture.pm4"), exact=True, facts=False).passed


def test_barriers_and_descriptors_hold_images():
    trace = commands_of(barrier() | {"imageMemoryBarriers": [{"image": "picture", "newLayout": "GENERAL"}]})
    trace["images"] = {"picture": {"format": "R8G8B8A8_UNORM", "extent": {"width": 4, "height": 4}}}
    trace["imageViews"] = {"whole": {"image": "picture"}}
    trace["descriptorSets"]["images"] = {"bindings": {"0": {"imageView": "whole", "imageLayout": "GENERAL"}}}
    saved = pm4.load_trace(pm4.load_trace(trace).to_json().encode())
    assert saved.descriptor_sets["images"].bindings[0][0].image_view == "whole"
    assert saved.command_buffers["main"].commands[-1].barriers(saved)[-1].change.view.image == "picture"
    trace["imageViews"]["whole"]["image"] = "pitcure"
    with pytest.raises(
        pm4.InputError, match=r"imageViews.whole.image: there is no image 'pitcure'; did you mean picture"
    ):
        pm4.load_trace(trace)


def test_template_data_is_taken_kind_by_kind():
    """A template's data is stored with its images first, whatever the order of its entries."""
    data = struct.pack("<I3Q", 0x82, 1, 1, 0) + struct.pack("<QQI", 5, 6, 1) + struct.pack("<3Q", 7, 16, 32)
    objects = RecordedObjects(HandleNames(in_order=False))
    entries = [(0, "VK_DESCRIPTOR_TYPE_STORAGE_BUFFER"), (1, "VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER")]
    given = [
        {"dstBinding": i, "dstArrayElement": 0, "descriptorCount": 1, "descriptorType": kind} for i, kind in entries
    ]
    objects.sets.vkCreateDescriptorUpdateTemplate(
        {"pDescriptorUpdateTemplate": 9, "pCreateInfo": {"pDescriptorUpdateEntries": given}}
    )
    writes = objects.sets.template_writes({"descriptorUpdateTemplate": 9, "pData": _template_data(_Cursor(data))})
    buffer, image = (given for *_, (given,) in objects.sets.written(writes, [Binding(i, kind) for i, kind in entries]))
    assert (buffer.buffer, buffer.offset, buffer.range) == ("buffer7", 16, 32)
    assert (image.sampler, image.image_view, image.image_layout) == ("sampler5", "view6", "GENERAL")


def test_every_command_of_core_vulkan_is_lowered():
    """The table is that of vk.xml. It gives each command with the version or the extension that has it."""
    core = [
        name for name, extension in TABLES["commands"].items() if name.startswith("vkCmd") and extension[:1].isdigit()
    ]
    assert len(core) > 80
    assert sorted(name for name in core if RECORDS.get(imported_as(name)) not in LOWERINGS) == []
