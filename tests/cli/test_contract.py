"""What all commands promise: exit statuses, JSON, streams, and no half-written files."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import pm4
from pm4.cli.parser import COMMANDS, parse
from tests.helpers import CAPTURES, EXAMPLES, OUR_DATA, ROOT, SAMPLES, example_document, hardware, run_process, words

TRACE, DUMP = EXAMPLES / "reduce.json", CAPTURES / "reduce" / "navi21.pm4"
# Each with something that its text must say, and a key that its last JSON record must have.
RUNS = [
    (("lower", TRACE), "vkCmdDispatch", "why"),
    (("lower", TRACE, "--submit"), "graphics_ring|compute_ring", "why"),
    (("decode", DUMP), "DISPATCH_DIRECT", "dwords"),
    (("decode", DUMP, "--summary"), "dispatches +2", "barriers"),
    (("check", TRACE, DUMP), "PASS", "passed"),
    (("check", TRACE, DUMP, "--exact"), "PASS", "passed"),
    (("diff", TRACE, DUMP), "SAME", "same"),
    (("explain", TRACE), "waves of 64|of 64 lanes", "dispatches"),
    (("hang", SAMPLES / "dump" / "devcoredump.txt"), "comp_1.0.0 timed out", "running_ib"),
    (("lint", DUMP), "0 errors", "kind"),
    (("lint", TRACE), "0 errors", "kind"),
    (("state", DUMP), "COMPUTE_PGM_LO", "registers"),
    (("lookup", "RELEASE_MEM"), "opcode 0x49", "entries"),
]


@pytest.mark.parametrize(("arguments", "said", "key"), RUNS, ids=[each[0][0] for each in RUNS])
def test_text_and_json(arguments, said, key, cli):
    text, as_json = cli(*arguments), cli(*arguments, "--json")
    assert (text.status, as_json.status, text.err, "\x1b" in text.out) == (0, 0, "", False)
    assert re.search(said, text.out) and key in as_json.records[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name, cli):
    example = cli(name, "--help").out.splitlines()[-1]
    assert parse(shlex.split(example)[1:]).command == name


def test_version(cli):
    assert cli("--version") == (0, f"pm4 {pm4.__version__}\n", "")


def test_json_holds_every_dword_once_and_the_fields_of_the_api(cli):
    for path, facts in hardware().items():
        result = cli("decode", path, "--gpu", facts["gpu"], "--json")
        assert {"kind": "header", "version": 1, "gpu": facts["gpu"]}.items() <= result.records[0].items()
        for record, packet in zip(result.of_kind("packet"), pm4.decode(path, gpu=facts["gpu"]), strict=True):
            assert (record["offset"], tuple(record["dwords"])) == (packet.offset, packet.dwords)
            assert (packet.fields | {name: hex(value) for name, value in packet.addresses().items()}).items() <= record[
                "fields"
            ].items()
            assert record["registers"] == [
                {"name": each.name, "value": each.value, "fields": each.fields} for each in packet.registers
            ]
        assert result.of_kind("buffer")[0].get("rptr") == facts.get("rptr")


def test_lower_adds_why_and_command(cli):
    record = next(
        each
        for each in cli("lower", EXAMPLES / "vector_add.json", "--json").of_kind("packet")
        if each["name"] == "DISPATCH_DIRECT"
    )
    assert record["command"] == {"commandBuffer": "main", "index": 3, "cmd": "vkCmdDispatch"} and record["why"]


def test_zero_fields_are_hidden_and_padding_is_folded(cli):
    assert "cs_w32_en=0" not in cli("decode", DUMP).out
    assert "cs_w32_en=0" in cli("decode", DUMP, "--all-fields").out
    assert "NOP x 5 (padding)" in cli("decode", DUMP).out


@pytest.mark.parametrize(
    ("flags", "offsets"),
    [
        (["--packet", "dispatch*"], [28, 46]),
        (["--register", "compute_user_data_2"], [7, 43]),
        (["--packet", "DISPATCH_DIRECT", "--range", "30:50"], [46]),
    ],
)
def test_filters(flags, offsets, cli):
    assert [each["offset"] for each in cli("decode", DUMP, "--json", *flags).of_kind("packet")] == offsets


@pytest.mark.parametrize("command", ["decode", "lint", "state"])
def test_errors_in_the_stream_give_1_and_all_that_could_be_read(command):
    result = run_process(command, "-", "--gpu", "navi21", input=words("c0031502 1 1 1 1 c0031502 1"))
    assert (result.returncode, b"truncated-packet" in result.stdout, result.stderr) == (1, True, b"")


@pytest.mark.parametrize(
    "arguments",
    [
        ("decod", DUMP),
        ("decode", "missing"),
        ("decode", TRACE),
        ("lower", OUR_DATA / "cases/lint/occlusion.pm4"),
        ("lower",),
        ("decode", DUMP, "--gpu", "navi99"),
        ("decode", DUMP, "--ib", "x"),
        ("explain", EXAMPLES / "saxpy.spv"),
        ("explain", "--example", "nothing"),
        ("lower", TRACE, "-o", TRACE),
        ("decode", DUMP, "--asm", "--json"),
    ],
)
def test_unusable_input_gives_2_and_one_line(arguments, cli):
    result = cli(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)


def test_a_failure_leaves_every_file_as_it_was(cli, tmp_path):
    (tmp_path / "old").write_text("kept")
    assert cli("lower", TRACE, "-o", tmp_path / "old", "--ring", tmp_path / "no" / "folder").status == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "kept")]


@pytest.mark.parametrize("data", [b"plain words\n", b"\x1f\x8b\x08 broken", b"\x7fELF.", b"x"])
def test_asm_takes_any_file(data, cli, tmp_path):
    (tmp_path / "in").write_bytes(data)
    assert pm4.encode(cli("decode", tmp_path / "in", "--asm").out) == data


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "long").write_bytes(bytes(pm4.lower(TRACE)) * 2000)
    process = subprocess.Popen(
        [sys.executable, "-m", "pm4", "decode", tmp_path / "long"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=ROOT,
    )
    process.stdout.read(10)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_unless_no_color(no_color):
    ours, theirs = os.openpty()
    variables = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run([sys.executable, "-m", "pm4", "lookup", "NOP"], stdout=theirs, cwd=ROOT, env=variables, check=True)
    assert (b"\x1b[" in os.read(ours, 4096)) == (not no_color)


@pytest.mark.parametrize("command", ["lower", "explain", "lint", "state"])
def test_control_characters_never_reach_the_terminal(command, cli, tmp_path):
    text = json.dumps(example_document("vector_add"))
    for name in ("main", "args", "out"):
        text = text.replace(f'"{name}"', f'"{name}\\u001b]0;x\\u0007\\u009b\\r"')
    (tmp_path / "trace.json").write_text(text)
    result = cli(command, tmp_path / "trace.json")
    assert result.status == 0 and (result.out + result.err).replace("\n", "").isprintable()
