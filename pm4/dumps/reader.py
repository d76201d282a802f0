"""Opening any dump: the content picks the reader."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from pm4.dumps import pal, rings
from pm4.dumps.binary import holds_packets, read_binary
from pm4.dumps.capture.lines import CaptureLines
from pm4.dumps.capture.reader import read_capture
from pm4.dumps.in_memory import InMemory, dump_in_memory
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.stream.dump import EVIDENCE, Dump
from pm4.stream.stream import Stream
from pm4.support import archives, files, magic, text
from pm4.support.errors import InputError
from pm4.support.findings import Finding
from pm4.support.selection import WHOLE_RUN, Window

_OTHER_FILES = {
    magic.GFXR: "a GFXReconstruct capture, which is a trace and not a dump; `pm4 lower` reads it",
    magic.SPIRV: "SPIR-V, not a dump; `pm4 explain` reads it",
    magic.ELF: "an ELF file, not a dump; `pm4 explain` and `pm4 disasm` read AMDGPU code objects",
}


DumpSource = files.Source | InMemory


def decode(
    source: DumpSource,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    ibs: Mapping[int, DumpSource] | None = None,
    raw: bool = False,
    spelling: str | None = None,
    window: Window = WHOLE_RUN,
) -> Stream:
    """Read a dump from a path or from memory. `ibs` adds buffers by address; `raw` rules out text and compression.

    `spelling` says how pasted numbers are meant, where that is in doubt: hex, decimal, octal or bytes.
    """
    if isinstance(source, Stream) and not source.is_gpu_assumed:
        gpu = gpu or source.gpu
    return stream_of(read_dump(source, raw, spelling, window), gpu, queue, ibs)


def stream_of(
    dump: Dump, gpu: Gpu | str | None, queue: Queue | str | None, ibs: Mapping[int, DumpSource] | None
) -> Stream:
    return Stream(
        with_packets(add_ibs(dump, ibs or {})), as_gpu(gpu) if gpu else None, as_queue(queue) if queue else None
    )


def add_ibs(dump: Dump, ibs: Mapping[int, DumpSource]) -> Dump:
    """A dump with these buffers too, each at its address."""
    dump = replace(dump, buffers=list(dump.buffers), findings=list(dump.findings))
    for address, source in ibs.items():
        if not isinstance(address, int):
            raise TypeError(f"the keys of ibs are addresses, not {type(address).__name__}")
        given = _file_or_dump(source)
        added = read_dump(given)
        if not isinstance(given, Dump) and (not added.buffers or added.buffers[0].ring):
            added = read_binary(files.read(given), "raw", may_be_ring=False)
        for buffer in added.buffers:
            named = replace(buffer, name=f"ib{sum(not buffer.ring for buffer in dump.buffers)}", submission=None)
            dump.buffers.append(replace(named, address=address, first=0) if buffer is added.buffers[0] else named)
        dump.findings += [finding._replace(buffer=None, offset=None) for finding in added.findings]
    return dump


def _file_or_dump(source: DumpSource) -> files.Source | Dump:
    return source if isinstance(source, str | bytes | os.PathLike) else dump_in_memory(source)


def read_dump(source: DumpSource, raw: bool = False, spelling: str | None = None, window: Window = WHOLE_RUN) -> Dump:
    if not raw and (capture := CaptureLines.of_file(source)):
        return read_capture(capture, window)
    return within(window, _read_whole(source, raw, spelling))


def within(window: Window, dump: Dump) -> Dump:
    """The part of a dump that lies in a window."""
    return (
        dump
        if window.is_whole
        else replace(dump, buffers=[buffer for buffer in dump.buffers if buffer.lies_in(window)])
    )


def _read_whole(source: DumpSource, raw: bool, spelling: str | None) -> Dump:
    given = _file_or_dump(source)
    if isinstance(given, Dump):
        return given
    if raw:
        return read_binary(files.read_stored(given))
    if not isinstance(given, bytes) and files.is_folder(given):
        from pm4.dumps import hang_report

        return hang_report.read_folder(given, _parse_file)
    return parse_dump(files.read(given), given, spelling)


def parse_dump(data: bytes, source: files.Source, spelling: str | None = None) -> Dump:
    """`data` is what `source` unpacks to."""
    name = files.source_name(source)
    if archives.is_archive(data):
        from pm4.dumps import hang_report

        return hang_report.read(archives.members(data, name), name, _parse_file)
    dump = _parse_file(data, name, spelling)
    if os.path.basename(name).startswith("trace.log"):
        from pm4.dumps import hang_report

        hang_report.add_gpu_info(dump, files.source_folder(source))
    return dump


def _parse_file(data: bytes, name: str, spelling: str | None = None) -> Dump:
    if not data:
        raise InputError(f"{name} is empty")
    for start, what in _OTHER_FILES.items():
        if data.startswith(start):
            raise InputError(f"{name} is {what}")
    if archives.is_archive(data):
        raise InputError(f"{name} is an archive of several files inside another")
    if pal.recognises(data):
        return pal.read(data)
    content = None if holds_packets(data) else text.decode(data)
    if content is None:
        return _by_ring_name(read_binary(data), name)
    from pm4.dumps import text_formats  # Here, so that a binary ring does not wait for its patterns to compile.

    dump = text_formats.read(content, name, spelling)
    if dump is None and b"\0" in data and ("\0" in content or not re.search(r"[ -~]{8}", content)):
        return _by_ring_name(read_binary(data), name)  # It only passed for text.
    if dump is None:
        raise InputError(f"{name} {text_formats.what_it_is(content)}")
    return dump


def with_packets(dump: Dump) -> Dump:
    """For the commands that need packets: a dump without any is an error, unless its rings are another engine's."""
    if (
        dump.skipped
        or any(buffer.size for buffer in dump.buffers)
        or dump.odd_bytes
        or dump.format in ("raw", "packets", "lowered")
    ):
        return dump
    if dump.format == EVIDENCE and dump.hang:
        raise InputError(f"the input has {' and '.join(dump.hang.sources)}, but no packets; `pm4 hang` reads it")
    finding = Finding("error", "no-packets", f"this is read as {dump.format}, and has no packets")
    return dump if finding in dump.findings else replace(dump, findings=[*dump.findings, finding])


def _by_ring_name(dump: Dump, path: str) -> Dump:
    """debugfs names the file after the ring."""
    found = re.search(r"amdgpu_ring_([a-z]\w*)", os.path.basename(path))
    if found and not rings.is_readable(found[1]):
        dump.buffers.clear()
        rings.skip(dump, f"ring {found[1]}", found[1])
    elif found:
        dump.buffers[0].queue = rings.queue_of_ring(found[1])
    return dump
