"""Races between submits and queues, and the semaphores, fences and transfers of ownership that prevent them."""

import pytest

import pm4
from tests.helpers import codes, document, shared
from tools.traces.calls import call

FILL = call("FillBuffer", dstBuffer="a", size=256, data=7)
COPY = call("CopyBuffer", srcBuffer="a", dstBuffer="b", regions=[{"size": 256}])


def handover(**masks):
    families = {"srcQueueFamilyIndex": 0, "dstQueueFamilyIndex": 1}
    return call("PipelineBarrier2", bufferMemoryBarriers=[{"buffer": "a", **families, **masks}])


RELEASE = handover(srcStageMask="ALL_TRANSFER", srcAccessMask="TRANSFER_WRITE")
ACQUIRE = handover(dstStageMask="ALL_TRANSFER", dstAccessMask="TRANSFER_READ")


def signal(value=0, stages="ALL_COMMANDS"):
    return {"signalSemaphoreInfos": [{"semaphore": "s", "value": value, "stageMask": stages}]}


def wait(value=0, stages="ALL_COMMANDS"):
    return {"waitSemaphoreInfos": [{"semaphore": "s", "value": value, "stageMask": stages}]}


def host(cmd, **arguments):
    return {"before": [{"cmd": cmd, **arguments}]}


def severities(writer, reader, writes=(FILL,), reads=(COPY,), order=1):
    buffers = {"w": {"queue": "graphics", "commands": [*writes]}, "r": {"queue": "compute", "commands": [*reads]}}
    submits = [{"commandBuffers": ["w"], "queue": "q0", **writer}, {"commandBuffers": ["r"], "queue": "q1", **reader}]
    trace = document(buffers={"a": {"size": 256}, "b": {"size": 256}}, commandBuffers=buffers, submits=submits[::order])
    return [finding.severity for finding in pm4.lint(trace, gpu="navi21")]


@pytest.mark.parametrize(
    ("writer", "reader", "is_race"),
    [
        ({}, {}, True),
        (signal(), wait(), False),
        (signal(), {}, True),
        (signal(stages="COMPUTE_SHADER"), wait(), True),
        (signal(), wait(stages="COMPUTE_SHADER"), True),
        (signal(5), wait(5), False),
        (signal(5), wait(0), True),
        ({"fence": "f"}, host("vkWaitForFences", fences=["f"]), False),
        ({"fence": "f"}, host("vkWaitForFences", fences=["other"]), True),
        ({}, host("vkQueueWaitIdle", queue="q0"), False),
        ({}, host("vkQueueWaitIdle", queue="q1"), True),
        ({}, host("vkDeviceWaitIdle"), False),
        (signal(5), host("vkWaitSemaphores", semaphores=[{"semaphore": "s", "value": 5}]), False),
    ],
)
def test_what_orders_two_queues(writer, reader, is_race):
    assert severities(writer, reader) == (["error"] if is_race else [])


def test_a_wait_may_be_submitted_before_its_signal():
    assert severities(signal(5), wait(5), order=-1) == []


def test_a_transfer_of_ownership_needs_a_semaphore():
    commands = (FILL, RELEASE), (ACQUIRE, COPY)
    assert severities(signal(), wait(stages="COMPUTE_SHADER"), *commands) == []
    assert severities({}, {}, *commands) == ["error"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("verdicts/lint_race_two_queues", ["missing-barrier"]),
        ("verdicts/lint_queue_handover", []),
        ("producers/lint/discard_without_wait", ["missing-barrier"]),
        ("producers/lint/transition_not_awaited", ["missing-barrier"]),
        ("scale/odd_suspend", []),
    ],
)
def test_cases(name, found):
    assert codes(pm4.lint(shared(f"cases-1.1/{name}.json"))) == found
