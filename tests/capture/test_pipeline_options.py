"""Flags and robustness change a pipeline's code, so they have to reach the probes."""

import pytest

import pm4
from pm4.importers.calls.names import HandleNames
from pm4.importers.calls.objects import RecordedObjects
from pm4.radv.user_data import UserSgpr
from tests.helpers import errors, example_document, need_any_radv
from tools.seeding.edits import captured

OPTIONS = [
    {"flags": "DISABLE_OPTIMIZATION"},
    {"flags": "INDIRECT_BINDABLE"},
    {"robustness": {"storageBuffers": "ROBUST_BUFFER_ACCESS_2"}},
]


def with_option(option):
    trace = example_document("vector_add")
    next(iter(trace["pipelines"].values())).update(option)
    return trace


@pytest.mark.any_driver
@pytest.mark.parametrize("option", OPTIONS, ids=str)
def test_an_option_is_replayed_and_has_facts_of_its_own(option):
    need_any_radv()
    dump = captured(with_option(option), "navi21")
    assert pm4.check(with_option(option), dump, exact=True).passed
    assert errors(pm4.check(with_option({}), dump).findings) != []


@pytest.mark.any_driver
def test_a_pipeline_that_can_be_bound_indirectly_has_a_table_even_of_one_set():
    need_any_radv()
    trace = with_option({"flags": "INDIRECT_BINDABLE"})
    (facts,) = captured(trace, "navi21").facts.pipelines.values()
    assert UserSgpr.SET_TABLE in facts.programs[0].user_data.slots


@pytest.mark.any_driver
def test_depth_is_tested_late_in_a_feedback_loop():
    need_any_radv()
    trace = example_document("triangle")
    trace["pipelines"]["triangle"]["flags"] = "DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP"
    assert pm4.check(trace, captured(trace, "navi21"), exact=True).passed


def test_an_import_keeps_the_options_that_change_the_code():
    robustness = {"sType": 1000068000, "storageBuffers": 3, "uniformBuffers": 0, "vertexInputs": 0, "images": 0}
    indirect_bindable, allow_derivatives = 1 << 38, 2
    chain = {"sType": 1000470005, "flags": indirect_bindable | allow_derivatives, "pNext": robustness}
    stage = {"pName": "main", "flags": 1, "module": 5}
    objects = RecordedObjects(HandleNames(in_order=True))
    info = {"pNext": chain, "flags": 0, "layout": 4, "stage": stage}
    objects.pipelines.vkCreateComputePipelines({"pCreateInfos": [info], "pPipelines": [9]})
    objects.pipelines.use("pipeline_1")
    pipeline = objects.trace.pipelines["pipeline_1"]
    assert (pipeline.flags, pipeline.allow_varying_subgroup_size) == (indirect_bindable, True)
    assert pipeline.robustness.storage_buffers == "ROBUST_BUFFER_ACCESS_2"
