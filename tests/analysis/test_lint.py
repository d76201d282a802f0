import random
from collections import Counter

import pytest

import pm4
from pm4.analysis.lint.codes import RULES
from tests.helpers import (
    GPUS,
    OUR_DATA,
    TRACES,
    barrier,
    codes,
    commands_of,
    errors,
    hardware,
    references,
    shared,
    submitted,
    words,
)
from tools import faults

PROGRAM = "c0027600 20c 1000 80 c0037600 207 40 1 1"
DISPATCH = "c0031502 1 1 1 1"
CALL = "c0023f00 1000 0"
STREAMS = {
    "truncated-packet": "c0031502 1",
    "unknown-opcode": "c000fe00 0",
    "wrong-generation": "c001ba00 240 1",
    "wrong-queue": "c0012d00 3 2",
    "wrong-length": f"c0021502 1 1 1 {DISPATCH}",
    "suspect-count": f"c0017600 240 1 2 {DISPATCH}",
    "undecodable": f"{DISPATCH} 5badf00d 7badf00d {DISPATCH}",
    "starts-inside-packet": f"40 1 1 {PROGRAM}",
    "register-range": "c0027600 3ff 1 2",
    "misaligned-address": "c0033700 500 1001 0 7",
    "ib-not-valid": f"{CALL} 4",
    "reserved-bits": "c0004600 80407",
    "type0-packet": f"{DISPATCH} 00002e07 40 {DISPATCH}",
    "empty-buffer": "0 " * 40,
    "after-chain": f"{CALL} 900004 {DISPATCH}",
    "swallowed-packet": f"c0047600 240 1 c0017600 243 5 {DISPATCH}",
    "unknown-register": "c0017600 3f0 1",
    "no-shader": f"c0027600 20c 0 0 {DISPATCH}",
    "group-size": f"c0037600 207 400 2 1 {DISPATCH}",
    "user-data-unset": f"{PROGRAM} c0017600 213 8 c0017600 242 1 {DISPATCH}",
    "unsatisfied-wait": "c0053c00 13 5000 0 1 ffffffff 4",
}
COPY_OUT = {
    "cmd": "vkCmdCopyBuffer",
    "srcBuffer": "out",
    "dstBuffer": "a",
    "regions": [{"srcOffset": 0, "dstOffset": 0, "size": 16}],
}


def lint(data, **options):
    return pm4.lint(pm4.decode(data, gpu="navi21", queue="compute", **options))


CASES = {code: lambda text=text: lint(words(text)) for code, text in STREAMS.items()} | {
    "truncated-dword": lambda: lint(words(DISPATCH) + b"\1"),
    "ib-cycle": lambda: lint(words(f"{CALL} 800004"), ibs={0x1000: words(f"{CALL} 900004")}),
    "ib-mismatch": lambda: lint(words(f"{CALL} 800009"), ibs={0x1000: words(DISPATCH)}),
    "missing-barrier": lambda: pm4.lint(commands_of(COPY_OUT)),
    "useless-barrier": lambda: pm4.lint(commands_of(barrier())),
}


@pytest.mark.parametrize("code", RULES)
def test_each_rule(code):
    found = [finding.severity for finding in CASES[code]() if finding.code == code]
    order = ["note", "warning", "error"]
    assert found and max(map(order.index, found)) <= order.index(RULES[code].severity)
    assert RULES[code].severity in found or code == "after-chain"  # A bare file may hold several IBs.


def test_state_that_an_earlier_ib_may_have_set_is_a_note():
    assert {finding.severity for finding in lint(words(DISPATCH))} == {"note"}


def test_a_wait_that_a_write_satisfies():
    assert lint(words(f"c0033700 500 5000 0 1 {STREAMS['unsatisfied-wait']}")) == []


@pytest.mark.parametrize(
    ("between", "is_enough"),
    [
        (barrier(destination="TRANSFER", read="TRANSFER_READ"), True),
        (barrier(), False),
        (barrier(written=None, destination="TRANSFER"), False),
    ],
)
def test_a_barrier_has_to_cover_the_write_and_the_read(between, is_enough):
    assert ("missing-barrier" not in codes(pm4.lint(commands_of(between, COPY_OUT)))) == is_enough


def test_real_streams_have_no_errors():
    for path, facts in hardware().items():
        assert errors(pm4.lint(path, gpu=facts["gpu"])) == [], path
    for path in shared("apps").glob("*.bin"):
        assert errors(pm4.lint(path, gpu=path.name.split(".")[1])) == [], path
    for path in [*shared("dumps").iterdir(), *shared("hardware/kfd").iterdir(), *shared("hardware/umr-text").iterdir()]:
        assert errors(pm4.lint(path)) == [], path


def test_a_later_mesas_streams_have_no_errors():
    for path in (OUR_DATA / "radv/mesa-26.1.6").iterdir():
        assert errors(pm4.lint(path, gpu=path.name.split(".")[1])) == [], path


@pytest.mark.parametrize("name", TRACES)
def test_radvs_streams_and_ours_have_no_errors(name):
    trace = pm4.load_trace(OUR_DATA / f"radv/traces/{name}.json")
    for gpu in GPUS:
        assert errors(pm4.lint(submitted(references(name)[gpu]), gpu=gpu)) == [], gpu
        assert errors(pm4.lint(pm4.lower(trace, gpu).to_dump(with_rings=True))) == [], gpu


def test_nearly_all_wrong_counts_are_caught():
    chance = random.Random(2)
    counts = sum((faults.measure(*each, 3, chance) for each in list(faults.streams(None))[::4]), Counter())
    assert counts["count", "caught"] >= 0.95 * counts["count", "seeded"] > 100
