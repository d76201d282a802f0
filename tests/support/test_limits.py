"""Past a limit, a command refuses within a cap on memory and on processor time."""

import gzip
import json
import resource

import pytest

import pm4
from pm4.dumps.capture.records import buffer_lines, header_line
from pm4.stream.dump import DumpBuffer
from pm4.support import files, limits
from tests.helpers import document, run_process, words


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def nested_calls(depth, fan_out):
    def calls(i):
        return bytes(pm4.packet("INDIRECT_BUFFER", address=(i + 2) << 12, ib_size=4 * fan_out)) * fan_out

    buffers = [DumpBuffer(f"ib{i}", calls(i), "graphics", (i + 1) << 12) for i in range(depth)]
    return b"".join([header_line("navi21", None, ""), *buffer_lines(buffers)])


def nested_secondaries(depth, fan_out):
    buffers = {
        f"c{i}": {
            "level": "secondary" if i else "primary",
            "commands": [{"cmd": "vkCmdExecuteCommands", "commandBuffers": [f"c{i + 1}"] * fan_out}] * (i < depth),
        }
        for i in range(depth + 1)
    }
    return json.dumps(document(commandBuffers=buffers, submits=[{"commandBuffers": ["c0"]}])).encode()


def layers():
    data = words("ffff1000")
    for _ in range(limits.COMPRESSION_LAYERS + 1):
        data = gzip.compress(data)
    return data


CASES = {
    "unpacked size": ("decode", lambda: files.zstd_module().compress(bytes(limits.MIB)) * 4096),
    "layers": ("decode", layers),
    "repeated hex": ("decode", lambda: b"000000 ffff1000 ffff1000 ffff1000 ffff1000\n*\nfffffffff0\n"),
    "IB depth": ("decode", lambda: nested_calls(40, 1)),
    "IB expansion": ("state", lambda: nested_calls(12, 20)),
    "JSON nesting": ("lower", lambda: b'{"format": "pm4-trace", "x": ' + b"[" * 100_000),
    "secondary depth": ("lower", lambda: nested_secondaries(20, 1)),
    "secondary expansion": ("lower", lambda: nested_secondaries(6, 100)),
    "values": (
        "lower",
        lambda: json.dumps(document(buffers={"a": {"size": 4, "data": [{"u32": 0, "count": 1 << 31}]}})).encode(),
    ),
    "listing": ("encode", lambda: b".gpu navi21\n.dword 0 * 4000000000\n"),
}


@pytest.mark.parametrize("name", CASES)
def test_refusal(name, tmp_path):
    command, make = CASES[name]
    result = run_process(
        command, "-", *["-o", tmp_path / "out"] * (command == "encode"), input=make(), preexec_fn=capped
    )
    assert (result.returncode, b"limit" in result.stderr, result.stderr.count(b"\n")) == (2, True, 1), result.stderr


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(limits.FILE_BYTES + 4)
    result = run_process("decode", tmp_path / "sparse", preexec_fn=capped)
    assert (result.returncode, b"limit" in result.stderr) == (2, True)


@pytest.mark.parametrize("innermost", ["", "1"])
def test_json_may_nest_64_deep_and_no_more(innermost):
    def nested(depth):
        return ('{"notes": ' + "[" * (depth - 1) + innermost + "]" * (depth - 1) + "}").encode()

    with pytest.raises(pm4.InputError, match=r"\$\.notes"):
        pm4.load_trace(nested(64))
    with pytest.raises(pm4.LimitError):
        pm4.load_trace(nested(65))
