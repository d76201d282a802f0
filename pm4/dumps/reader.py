"""Opening any dump: the content picks the reader."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from pm4.dumps import rings
from pm4.dumps.binary import holds_packets, read_binary
from pm4.dumps.in_memory import InMemory, dump_in_memory
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import Gpu, as_gpu, as_queue
from pm4.stream.dump import Dump
from pm4.stream.stream import Stream
from pm4.support import files, magic, text
from pm4.support.errors import InputError

_OTHER_FILES = {
    magic.GFXR: "a GFXReconstruct capture, which is a trace and not a dump; `pm4 lower` reads it",
    magic.SPIRV: "SPIR-V, not a dump; `pm4 explain` reads it",
    magic.ELF: "an ELF file, not a dump; `pm4 explain` reads AMDGPU code objects",
}


DumpSource = files.Source | InMemory


def decode(
    source: DumpSource,
    *,
    gpu: Gpu | str | None = None,
    queue: Queue | str | None = None,
    ibs: Mapping[int, DumpSource] | None = None,
    raw: bool = False,
) -> Stream:
    """Read a dump from a path or from memory. `ibs` adds buffers by address; `raw` rules out text and compression."""
    if isinstance(source, Stream) and not source.is_gpu_assumed:
        gpu = gpu or source.gpu
    return stream_of(read_dump(source, raw), gpu, queue, ibs)


def stream_of(
    dump: Dump, gpu: Gpu | str | None, queue: Queue | str | None, ibs: Mapping[int, DumpSource] | None
) -> Stream:
    return Stream(add_ibs(dump, ibs or {}), as_gpu(gpu) if gpu else None, as_queue(queue) if queue else None)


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
            named = replace(buffer, name=f"ib{sum(not each.ring for each in dump.buffers)}", submission=None)
            dump.buffers.append(replace(named, address=address, first=0) if buffer is added.buffers[0] else named)
        dump.findings += [finding._replace(buffer=None, offset=None) for finding in added.findings]
    return dump


def _file_or_dump(source: DumpSource) -> files.Source | Dump:
    return source if isinstance(source, str | bytes | os.PathLike) else dump_in_memory(source)


def read_dump(source: DumpSource, raw: bool = False) -> Dump:
    given = _file_or_dump(source)
    if isinstance(given, Dump):
        return given
    if raw:
        return read_binary(files.read_stored(given))
    if not isinstance(given, bytes) and files.is_folder(given):
        from pm4.dumps import hang_report

        return hang_report.read(given)
    return parse_dump(files.read(given), given)


def parse_dump(data: bytes, source: files.Source) -> Dump:
    """`data` is what `source` unpacks to."""
    name = files.source_name(source)
    if not data:
        raise InputError(f"{name} is empty")
    for start, what in _OTHER_FILES.items():
        if data.startswith(start):
            raise InputError(f"{name} is {what}")
    content = None if holds_packets(data) else text.decode(data)
    if content is None:
        return _by_ring_name(read_binary(data), name)
    dump = _read_text(text.strip_log_noise(content), source)
    if (
        dump is None and b"\0" in data and ("\0" in content or not re.search(r"[ -~]{8}", content))
    ):  # It only passed for text.
        return _by_ring_name(read_binary(data), name)
    if dump is None:
        raise InputError(f"{name} {_what_text_is(content)}")
    return dump


def _by_ring_name(dump: Dump, path: str) -> Dump:
    """debugfs names the file after the ring."""
    found = re.search(r"amdgpu_ring_([a-z]\w*)", os.path.basename(path))
    if found and not rings.is_readable(found[1]):
        dump.buffers.clear()
        rings.skip(dump, f"ring {found[1]}", found[1])
    elif found:
        dump.buffers[0].queue = rings.queue_of_ring(found[1])
    return dump


def _read_text(content: str, source: files.Source) -> Dump | None:
    # Imported here so that a binary ring does not wait for these readers' patterns to compile.
    from pm4.dumps import capture_file, devcoredump, hang_report, mesa, pasted_hex, run_list, umr

    name = files.source_name(source)
    if capture_file.recognises(content):
        return capture_file.read(content, name)
    if devcoredump.recognises(content):
        return devcoredump.read(content)
    if mesa.recognises(content):
        dump = mesa.read(content)
        if os.path.basename(name).startswith("trace.log"):
            hang_report.add_gpu_info(dump, files.source_folder(source))
        return dump
    if umr.recognises(content):
        return umr.read(content)
    if umr.recognises_old(content):
        return umr.read_old(content)
    if run_list.recognises(content):
        return run_list.read(content)
    return None if _looks_like_trace(content) or _looks_like_listing(content) else pasted_hex.read(content, name)


def _looks_like_trace(content: str) -> bool:
    return bool(re.search(r'"(?:pm4-trace|commandBuffers|gfxrecon-version|vkFunc)"', content))


def _looks_like_listing(content: str) -> bool:
    return bool(re.search(r"(?m)^\.(?:version|gpu) ", content))


def _what_text_is(content: str) -> str:
    if _looks_like_trace(content):
        return "is a trace, not a dump; `pm4 lower` reads it"
    if _looks_like_listing(content):
        return "is a listing, not a dump; `pm4 encode` turns it into one"
    return "is text, but no dump that pm4 knows: it holds no hex dwords and is not from the kernel, umr or Mesa"
