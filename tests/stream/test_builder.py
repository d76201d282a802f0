import subprocess
import sys

import pytest

import pm4
from tests.helpers import ROOT, words
from tools import builder_benchmark


def compute():
    return pm4.Builder(gpu="navi21", queue="compute")


def test_it_makes_the_dwords_that_are_worked_out_by_hand():
    assert builder_benchmark.with_builder() == builder_benchmark.unchecked() == builder_benchmark.with_packet()


@pytest.mark.parametrize("wrong", [-1, 1 << 32, 1.0, None, "MANY", [1]])
@pytest.mark.parametrize(
    "append",
    [
        lambda queue, value: queue.dispatch_direct(dim_x=value),
        lambda queue, value: queue.dispatch_direct(compute_shader_en=value),
        lambda queue, value: queue.write_data(dst_sel="MEMORY", address=4, data=[value, 2]),
        lambda queue, value: queue.set("COMPUTE_START_X", [value, 2]),
        lambda queue, value: queue.set("COMPUTE_PGM_RSRC2", user_sgpr=value),
    ],
)
def test_the_quick_way_refuses_what_the_slow_one_does(append, wrong):
    queue = compute()
    before = bytes(append(append(queue, 1), 1))
    with pytest.raises(pm4.EncodeError):
        append(queue, wrong)
    assert bytes(queue) == before


def test_a_selector_or_a_length_changes_the_shape():
    queue, given = compute(), [(5, [1]), (2, [1, 2]), (5, [1, 2, 3]), (5, 7)] * 2
    for selector, data in given:
        queue.write_data(dst_sel=selector, address=8, data=data)
    assert list(queue) == [pm4.packet("WRITE_DATA", queue="compute", dst_sel=s, address=8, data=d) for s, d in given]


def test_what_a_queue_lacks_is_refused():
    for append in (
        lambda: compute().set("DB_RENDER_CONTROL", 1),
        lambda: compute().copy_linear(),
        lambda: compute().draw_index_auto(),
    ):
        with pytest.raises(pm4.EncodeError):
            append()


def test_addresses():
    queue = compute().set_address("COMPUTE_PGM_LO", 0x7F12_3456_7800).set("COMPUTE_PGM_LO", 0x7F_1234_5678)
    assert bytes(queue) == words("c0027600 20c 12345678 7f") * 2
    assert bytes(compute().set_address("COMPUTE_USER_DATA_2", 0x1_0000_0008)) == words("c0027600 242 8 1")
    for register, address in (("COMPUTE_PGM_LO", 0x80), ("COMPUTE_PGM_LO", 1 << 48), ("COMPUTE_START_X", 0)):
        with pytest.raises(pm4.EncodeError):
            compute().set_address(register, address)


@pytest.mark.parametrize(
    ("gpu", "queue", "filler"),
    [("gfx6", "graphics", "TYPE2"), ("gfx11", "compute", "NOP"), ("gfx6", "sdma", "NOP"), ("gfx12", "sdma", "NOP")],
)
@pytest.mark.parametrize("count", range(1, 9))
def test_padding(gpu, queue, filler, count):
    built = pm4.Builder(gpu, queue)
    for _ in range(count):
        built.nop()
    assert len(built.pad()) == 8 and {each.name for each in list(built)[count:]} <= {filler} and not pm4.lint(built)


def test_slots():
    def build(number, address):
        inner = (
            compute().set("COMPUTE_USER_DATA_0", [7, number]).set("COMPUTE_PGM_RSRC2", user_sgpr=number, tgid_x_en=1)
        )
        queue = compute().set_address("COMPUTE_PGM_LO", address).append(inner).dispatch_direct(dim_x=number, dim_y=1)
        return queue.write_data(dst_sel="MEMORY", address=address, data=[1, number])

    number, address = pm4.Slot(), pm4.Slot(0x100)
    queue = build(number, address)
    copy = bytearray(bytes(queue))
    queue.patch(number, 9, into=copy)
    assert (bytes(queue), copy) == (bytes(build(0, 0x100)), bytes(build(9, 0x100)))
    assert bytes(queue.patch(number, 3).patch(address, 1 << 40)) == bytes(build(3, 1 << 40))
    with pytest.raises(pm4.EncodeError, match="does not fit"):
        queue.patch(number, 32)
    assert bytes(queue) == bytes(build(3, 1 << 40))
    with pytest.raises(pm4.EncodeError, match="shape"):
        queue.write_data(dst_sel=pm4.Slot(5), data=[1])


def test_mypy_refuses_what_is_misspelt():
    calls = ["dispatch_direct(dim_x=1)", "dispatch_direct(dimx=1)", "dispach()", "event_write(event_type='X')"]
    program = "\n".join(["import pm4", *(f"pm4.Builder().{each}" for each in calls)])
    said = subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy",
            "--config-file=",
            "--cache-dir=.mypy_cache/stubs",
            "--follow-imports=silent",
            "--ignore-missing-imports",
            "-c",
            program,
        ],
        cwd=ROOT,
        capture_output=True,
        text=True,
    ).stdout
    assert [line.split(":")[1] for line in said.splitlines() if line.startswith("<string>") and "error" in line] == [
        "3",
        "4",
        "5",
    ]
