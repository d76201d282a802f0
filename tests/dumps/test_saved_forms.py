"""Files as people save and paste them give the same packets as clean ones."""

import gzip
import lzma
import subprocess

import pytest

import pm4
from pm4.support import dwords, files
from tests.dumps.builders import DATA, RING, content
from tests.helpers import CAPTURES, EXAMPLES, SAMPLES, program

WORDS = dwords.unpack(DATA)


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True)).encode()


SAVED = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows-1252": lambda text: f"Größe\n\n{text}".encode("cp1252"),
    "padded with zeros": lambda text: text.encode() + bytes(512),
    "Russian, with a damaged byte": lambda text: "дамп после зависания".encode() + b"\xff\n\n" + text.encode(),
    "Japanese, cut in a letter": lambda text: "リングのダンプ".encode()[:-1] + b"\n\n" + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank rows": lambda text: text.replace("\n", "\n\n").encode(),
    "title": lambda text: f"월요일 dump from the lab\n\n{text}".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: files.zstd_module().compress(text.encode()),
    "fence": lambda text: f"```text\n{text}```\n".encode(),
    "mail": prefixed("> > "),
    "dmesg": prefixed("[  812.004211] "),
    "journal": prefixed("Dec 25 09:21:07 lab kernel: "),
    "colour": prefixed("\x1b[1;33m"),
}


@pytest.mark.parametrize("form", SAVED)
def test_text_dumps(form):
    for path in [*(SAMPLES / "dump").iterdir(), CAPTURES / "saxpy" / "gfx12.pm4"]:
        clean = content(pm4.decode(path))
        assert clean and content(pm4.decode(SAVED[form](path.read_text()))) == clean, path


@pytest.mark.parametrize("form", SAVED)
def test_traces(form, tmp_path):
    clean = pm4.load_trace(EXAMPLES / "reduce.json")
    path = tmp_path / "내 trace.json"
    path.write_bytes(SAVED[form](clean.to_json()))
    assert bytes(pm4.lower(path)) == bytes(pm4.lower(clean))


@pytest.mark.parametrize("form", SAVED)
def test_listings(form, tmp_path, cli):
    (tmp_path / "in").write_bytes(DATA)
    (tmp_path / "listing").write_bytes(SAVED[form](cli("decode", tmp_path / "in", "--asm").out))
    assert cli("encode", tmp_path / "listing", "-o", tmp_path / "out").status == 0
    assert (tmp_path / "out").read_bytes() == DATA


@pytest.mark.parametrize(
    "text",
    [
        " ".join(f"{word:08x}" for word in WORDS),
        "\n".join(f"0x{word:08X}\t# a comment" for word in WORDS),
        " ".join(f"{word:x}" for word in WORDS),
        f"static const uint32_t ib[{len(WORDS)}] = {{ /* 2 launches */\n"
        + ",\n".join(f"{word:#x}u" for word in WORDS)
        + ",\n};",
        "unsigned char ib[] = {" + ", ".join(f"{byte:#04x}" for byte in DATA) + "};",
    ],
    ids=["bare", "commented", "short", "C dwords", "C bytes"],
)
def test_pasted_hex(text):
    assert pm4.decode(text.encode()).dump.buffers[0].data == DATA


@pytest.mark.parametrize("data", [DATA, RING], ids=["IB", "ring"])
@pytest.mark.parametrize(
    "command",
    [
        "od -A x -t x4",
        "od -t x4",
        "od -x",
        "od -A x -t x1z",
        "xxd",
        "xxd -e",
        "xxd -g1",
        "xxd -p",
        "xxd -i",
        "hexdump -C",
        "hexdump",
    ],
)
def test_hex_from_the_real_tools(command, data):
    name, *flags = command.split()
    text = subprocess.run([program(name), *flags], input=data, capture_output=True, check=True).stdout
    assert content(pm4.decode(text)) == content(pm4.decode(data))


@pytest.mark.parametrize("data", [DATA, RING], ids=["IB", "ring"])
def test_a_byte_swapped_binary(data):
    assert content(pm4.decode(dwords.byte_swapped(data))) == content(pm4.decode(data))


def test_a_ring_that_is_cut_short_keeps_its_pointers():
    assert pm4.decode(RING[:400]).dump.buffers[0].ring[:2] == (0, 256)


def test_a_ring_that_is_not_pm4_is_named_and_skipped():
    stream = pm4.decode(SAMPLES / "dump" / "devcoredump.txt")
    assert [buffer.name for buffer in stream.dump.buffers] == ["comp_1.0.0", "ib0"]
    assert any("vcn_dec" in finding.message for finding in stream.findings)
