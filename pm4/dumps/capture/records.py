"""The records of a capture, and writing them. docs/formats.md describes each for users."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

import msgspec

from pm4.radv.facts import Facts
from pm4.stream.dump import DumpBuffer
from pm4.stream.memory import KnownShader
from pm4.support import dwords
from pm4.support.selection import WHOLE_RUN, Window

FORMAT = "pm4-capture"
VERSION = 1
Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]


class CaptureRecord(msgspec.Struct, tag_field="kind", tag=str.lower, omit_defaults=True, kw_only=True, gc=False):
    """Its `kind` is the name of its class in lower case."""


class _OfProcess(CaptureRecord, kw_only=True):
    """A record that one process of a running program wrote."""

    process: int = 0


class _OfSubmission(_OfProcess, kw_only=True):
    """A record that belongs to one submission."""

    submission: Count


class Header(CaptureRecord):
    """The first record of a capture."""

    format: str
    version: int
    gpu: str | None
    driver: str | None = None
    source: str = ""
    calls: bool = False  # Whether the file has the calls, and so serves as a trace.
    frames: tuple[Count, Count] | None = None  # Where it keeps only a part of the run: the first, and the end.
    submits: tuple[Count, Count] | None = None

    @property
    def window(self) -> Window:
        return Window(*(None if ends is None else range(*ends) for ends in (self.frames, self.submits)))


class Note(CaptureRecord):
    """Something that went wrong as the capture was made."""

    code: str
    text: str


class Trace(CaptureRecord):
    """The trace that was replayed."""

    trace: msgspec.Raw


class Device(_OfProcess):
    """What the kernel told a process of the GPU behind a file descriptor. `info` has all of that struct."""

    family: int
    revision: int
    fd: int | None = None
    library: str | None = None
    info: str = ""
    mec_firmware: int = 0


class Submission(_OfSubmission):
    """The IBs that follow were handed to the kernel together. `error` is the errno with which it refused them."""

    fd: int | None = None
    error: int = 0
    submit: Count | None = None
    frame: Count | None = None


class Ib(_OfProcess):
    """The dwords of an indirect buffer."""

    queue: str
    address: str
    dwords: str
    name: str | None = None
    submission: Count | None = None
    depth: int = 0


class Lost(_OfProcess):
    """An IB that the tap could not read."""

    address: str


class Ring(CaptureRecord):
    """A ring of the kernel driver, with its pointers."""

    name: str
    queue: str
    rptr: int
    wptr: int
    dwords: str


class Map(_OfSubmission):
    """A buffer that was mapped to a GPU address or, with 0 bytes, unmapped."""

    address: str
    bytes: Count


class Content(_OfProcess):
    """A block of memory, stored once under a number."""

    number: int
    words: str


class Memory(_OfSubmission):
    """A range that was kept, with the blocks that changed since it was last kept."""

    address: str
    bytes: Count
    changes: list[tuple[Count, int]]


class Unreadable(_OfSubmission):
    """Memory that the CPU could not map."""

    address: str
    bytes: Count


class Arguments(_OfSubmission):
    """What an indirect launch would read, as it was at the submission."""

    address: str
    words: str


class Shader(CaptureRecord):
    """A shader that the probes saw.

    In another process than theirs it has no `address`, and goes by its `code`'s hash.
    """

    name: str
    identity: str
    pointers: dict[str, list[Any]]
    address: str = ""
    code: str = ""
    values: list[str] | None = None


class Region(CaptureRecord):
    """Memory that `pm4 lower` modelled. What is missing of its `bytes` is zero."""

    name: str
    address: str
    bytes: Count
    words: str = ""
    holds: str = ""


class Call(_OfProcess):
    """A Vulkan call that is no command. `mapped` has the address and the size of each buffer that it made."""

    name: str
    args: msgspec.Raw
    mapped: list[tuple[int, int]] = []


class Chunk(msgspec.Struct, gc=False):
    """One IB of a command buffer. `crc` is that of its first `dwords`, and `ends` has where each call ended."""

    dwords: Count
    crc: int
    ends: list[Count]


class DriverStream(msgspec.Struct, gc=False):
    """The chunks of one engine's stream, which began at call number `first`."""

    first: Count
    chunks: list[Chunk]


class Commands(_OfProcess):
    """One recording of a command buffer: each call from its begin to its end, and the arguments of each."""

    handle: int = msgspec.field(name="commandBuffer")
    streams: list[DriverStream]
    names: list[str]
    args: msgspec.Raw = msgspec.Raw(b"[]")
    name: str = ""
    positions: list[Count] | None = None


class Placed(CaptureRecord):
    """The IB before this record holds a chunk of a recording: all of the IB, or so many `dwords` from `start` on."""

    commands: str
    submit: Count | None = None
    stream: Count = 0
    chunk: Count = 0
    start: Count = 0
    dwords: Count | None = None
    is_within_a_call: bool = False  # Whether it comes before that chunk, and one call wrote all of it.


RECORDS = {
    kind.__name__.lower(): kind
    for kind in (
        Header,
        Note,
        Trace,
        Device,
        Submission,
        Ib,
        Lost,
        Ring,
        Map,
        Content,
        Memory,
        Unreadable,
        Arguments,
        Shader,
        Region,
        Call,
        Commands,
        Placed,
    )
}
_DECODERS = {name: msgspec.json.Decoder(kind) for name, kind in RECORDS.items()}
_KIND = re.compile(rb'"kind"\s*:\s*"(\w+)"')


def kind_of(line: bytes) -> str | None:
    found = _KIND.search(line)
    return found[1].decode() if found else None


def parsed(kind: str, line: bytes) -> Any:
    """The record on a line, whose kind is one of `RECORDS`."""
    return _DECODERS[kind].decode(line)


def line_of(record: CaptureRecord | Mapping[str, object]) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record, enc_hook=int), indent=0) + b"\n"


def header_line(
    gpu: str | None, driver: str | None, source: str, calls: bool = False, window: Window = WHOLE_RUN
) -> bytes:
    spans = {key: (span.start, span.stop) for key, span in window._asdict().items() if span is not None}
    always = {"kind": "header", "format": FORMAT, "version": VERSION, "gpu": gpu, "driver": driver, "source": source}
    return line_of(always | ({"calls": True} if calls else {}) | spans)


def shader_line(address: int | None, shader: KnownShader) -> bytes:
    return line_of({"kind": "shader", **({} if address is None else {"address": hex(address)}), **shader._asdict()})


def facts_line(facts: Facts, sizes: Mapping[str, int], skipped: Mapping[str, int]) -> bytes:
    """`sizes` are the buffers', and `skipped` counts the commands that a replay left out."""
    return line_of({"kind": "facts", **msgspec.to_builtins(facts, str_keys=True), "sizes": sizes, "skipped": skipped})


def dwords_of(text: str) -> bytes:
    data = bytes.fromhex(text)
    if len(data) % 4:
        raise ValueError("dwords must have eight hex digits each")
    return dwords.byte_swapped(data)


def buffer_lines(buffers: Iterable[DumpBuffer]) -> Iterator[bytes]:
    for buffer in buffers:
        split = 4 * (buffer.size - buffer.first) if buffer.ring else 0
        words, queue = dwords.to_hex(buffer.data[split:] + buffer.data[:split]), str(buffer.queue)
        if buffer.ring:
            yield line_of(Ring(buffer.name, queue, buffer.ring.rptr or 0, buffer.ring.wptr or 0, words))
        else:
            yield line_of(Ib(queue, hex(buffer.address or 0), words, buffer.name))
