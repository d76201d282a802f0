"""Whatever the prefix and the spelling, a dump gives the same packets or a message that names the cause."""

import bz2
import io
import tarfile
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pm4
from pm4.support import dwords, limits
from tests.dumps.builders import DATA, RING, content
from tests.helpers import CAPTURES, OUR_DATA, SAMPLES, codes, errors

FILES, REPORT = OUR_DATA / "cases" / "files", OUR_DATA / "dumps" / "radv-hang-navi21"
TEXTS = [*sorted((SAMPLES / "dump").iterdir()), CAPTURES / "saxpy" / "gfx12.pm4", REPORT / "trace.log"]
# `{n}` grows from line to line.
PREFIXES = [
    "app-1  | ",
    "2026-01-02T03:04:{n:02}.{n:06}Z 01O ",
    "+",
    "< ",
    "{n:6}\t",
    "{n}:",
    "logs/job.txt:{n}:",
    "[{n}:07:59] ",
    "test (x86)\tRun it\t2026-01-02T03:04:05.{n:07}Z ",
    "01-02 03:04:05.{n:03}  812  {n} I mesa    : ",
    "[pod/gpu-7f9c/main] ",
    "{n}: ",
    "  \u2502 ",
    "\u00a0\u00a0",
    "E   ",
    "[INFO] [Thread-{n}] ",
]


def rows(words, form, count, separator=" "):
    return [separator.join(form.format(word) for word in words[at : at + count]) for at in range(0, len(words), count)]


def pairs(data):
    return [int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)]


SPELLINGS = {
    "bare": lambda words: rows(words, "{:08x}", 8),
    "one to a line": lambda words: rows(words, "0x{:08X}", 1),
    "C": lambda words: ["const uint32_t ib[] = {", *(f"  {row}," for row in rows(words, "{:#x}u", 6, ", ")), "};"],
    "Python": lambda words: ("ib = [" + ",\n      ".join(rows(words, "{:#x}", 5, ", ")) + "]").splitlines(),
    "decimal": lambda words: (
        "array([" + ",\n       ".join(rows(words, "{}", 7, ", ")) + "], dtype=uint32)"
    ).splitlines(),
    "Rust": lambda words: [
        f"const IB: [u32; {len(words)}] = [",
        *(f"    {row}," for row in rows(words, "{:#_x}_u32", 4, ", ")),
        "];",
    ],
    "gdb": lambda words: [
        f"{0x4020 + 16 * i:#x} <ib+{16 * i}>:\t{row}" for i, row in enumerate(rows(words, "{:#010x}", 4, "\t"))
    ],
    "indexed": lambda words: [f"ib[{i}] = {word:#x}" for i, word in enumerate(words)],
    "offsets": lambda words: [f"{32 * i:08x}: {row}" for i, row in enumerate(rows(words, "{:08x}", 8))],
    "64 bits": lambda words: rows(pairs(dwords.pack(words)), "{:016x}", 2),
    "wrapped": lambda words: [
        line[at : at + 80] for line in rows(words, "{:08x}", len(words)) for at in range(0, len(line), 80)
    ],
    "wrapped array": lambda words: [str(list(words))[at : at + 80] for at in range(0, len(str(list(words))), 80)],
}


def behind(prefixes, lines, start):
    return "".join(
        f"{''.join(each.format(n=n) for each in prefixes)}{line}\n" for n, line in enumerate(lines, start)
    ).encode()


def assert_same_or_named(data, clean):
    try:
        stream = pm4.decode(data)
    except pm4.InputError as error:
        assert "line " in str(error) or "--spelling" in str(error), error
    else:
        assert content(stream) == clean or "skipped-text" in codes(stream.findings)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_each_prefix(prefix):
    for path in TEXTS:
        stream = pm4.decode(behind([prefix], path.read_text().splitlines(), 1))
        assert content(stream) == content(pm4.decode(path)) and "skipped-text" not in codes(stream.findings), path
    for name, format_field in SPELLINGS.items():
        assert content(pm4.decode(behind([prefix], format_field(dwords.unpack(DATA)), 1))) == content(
            pm4.decode(DATA)
        ), name


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling(spelling):
    assert content(pm4.decode("\n".join(SPELLINGS[spelling](dwords.unpack(DATA))).encode())) == content(
        pm4.decode(DATA)
    )


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from(PREFIXES), max_size=3),
    st.sampled_from([*TEXTS, *SPELLINGS]),
    st.integers(0, 120),
    st.booleans(),
)
def test_random_prefixes_and_spellings(prefixes, source, start, is_ring):
    if source in SPELLINGS:
        data = RING if is_ring and source != "64 bits" else DATA
        assert_same_or_named(behind(prefixes, SPELLINGS[source](dwords.unpack(data)), start), content(pm4.decode(data)))
    else:
        assert_same_or_named(behind(prefixes, source.read_text().splitlines(), start), content(pm4.decode(source)))


@pytest.mark.parametrize(
    "name", ["gdb_xw.txt", "idx_br.txt", "pydec.txt", "q64.txt", "wrap80.txt", "od.txt", "ib.tar.gz"]
)
def test_a_case(name):
    assert (
        pm4.decode(FILES / name).dump.buffers[0].data
        == (OUR_DATA / "radv/mesa-26.1.6/two_kernels.navi21.bin").read_bytes()
    )


@pytest.mark.parametrize(
    ("name", "packets"),
    [
        ("py_assign.txt", 2),
        ("label_first_line.txt", 2),
        ("pal_headers.pm4", 1),
        ("umr_video_ring.txt", 0),
        ("umr_decimal_vmid.txt", 1),
    ],
)
def test_a_small_case(name, packets):
    stream = pm4.decode(FILES / name)
    assert len(list(stream)) == packets and not errors(stream.findings)
    assert [each.vmid for each in stream.dump.buffers if each.vmid] == [12] * ("vmid" in name)


def test_a_run_list_in_dmesg():
    log = "".join(
        f"[ 5.1] amdgpu: {row}\n" for row in ("Runlist dump:", " 0: 0xc0004600 0x00000407", " 8: 0xc0004600 0x00000407")
    )
    assert [each.name for each in pm4.decode(log.encode())] == ["EVENT_WRITE"] * 2


def test_an_ambiguous_base_names_the_option():
    with pytest.raises(pm4.InputError, match="--spelling"):
        pm4.decode(b"1234567890123456 6543210987654321")
    assert pm4.decode(b"1234567890123456", spelling="bytes").dump.buffers[0].data[:2] == b"\x12\x34"


@pytest.mark.parametrize("path", TEXTS[:-3] + TEXTS[-1:], ids=lambda path: path.name)
def test_a_stray_line_of_dwords_is_named(path):
    lines = [*path.read_text().splitlines(), "and then c0031502 00000001 00000001"]
    (finding,) = (each for each in pm4.decode("\n".join(lines).encode()).findings if each.code == "skipped-text")
    assert f"line {len(lines)}" in finding.message


def test_a_kernel_log_is_called_that():
    with pytest.raises(pm4.InputError, match="has a kernel log, but no packets"):
        pm4.decode(OUR_DATA / "cases/hang/dmesg.txt")


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_archives():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        tar.add(REPORT, "report")
    members = {f"a/{path.name}": path.read_bytes() for path in REPORT.iterdir()} | {"__MACOSX/a/._trace.log": b"\0\5"}
    for data in (bz2.compress(buffer.getvalue()), zipped(members), FILES / "hang.tar.gz"):
        assert pm4.hang(data).statements == pm4.hang(REPORT).statements
    assert content(pm4.decode(zipped({"ib": DATA}))) == content(pm4.decode(DATA))
    assert "notes" in pm4.decode(zipped({"ib": DATA, "notes": b"it hangs"})).findings[0].message


def test_an_archives_limits(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2 * limits.MIB)
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 3)
    for members in ({"a": bytes(3 * limits.MIB // 2), "b": bytes(limits.MIB)}, dict.fromkeys("abcd", DATA)):
        with pytest.raises(pm4.LimitError):
            pm4.decode(zipped(members))


def test_lines_whose_joining_leaves_no_number_are_refused_cleanly():
    with pytest.raises(pm4.Error):
        pm4.decode(("x" * 77 + " ab\n" + "x" * 76 + " abc\nx").encode())
