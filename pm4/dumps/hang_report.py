"""Several files that belong together, in a folder or an archive: above all RADV's report for `RADV_DEBUG=hang`."""

import os
import posixpath
import re
from collections.abc import Callable, Mapping

from pm4.dumps import mesa
from pm4.stream.dump import Dump, joined
from pm4.stream.hang_record import HangRecord
from pm4.stream.incidents import Process
from pm4.support import files, limits, text
from pm4.support.errors import InputError, LimitError

Parse = Callable[[bytes, str], Dump]
_LOGS = (
    "trace.log",
    "vm_fault.log",
    "bo_ranges.log",
    "bo_history.log",
    "addr_binding_report.log",
    "registers.log",
    "umr_ring.log",
    "umr_waves.log",
    "dmesg.log",
)
_ABOUT = ("gpu_info.log", "app_info.log", "pipeline.log")


def _stem(path: str) -> str:
    return re.sub(r"\.(gz|xz|zst|bz2|txt)$", "", posixpath.basename(path))


def _text(data: bytes, name: str) -> str:
    return text.strip_log_noise(text.decode(files.unpack(data, name)) or "")


def logs_in(folder: files.PathLike, wanted: tuple[str, ...] = _LOGS + _ABOUT) -> dict[str, bytes]:
    try:
        names = sorted(name for name in os.listdir(folder) if _stem(name) in wanted)
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    return {name: files.read_stored(os.path.join(folder, name)) for name in names}


def read_folder(folder: files.PathLike, parse: Parse) -> Dump:
    logs = logs_in(folder)
    if not logs:
        raise InputError(f"{folder} is a folder, but not a RADV hang report: it has no trace.log or other log of one")
    return read(logs, os.fspath(folder), parse)


def read(members: Mapping[str, bytes], name: str, parse: Parse) -> Dump:
    reports = {posixpath.dirname(path) for path in members if _stem(path) == "trace.log"}
    if len(reports) > 1:
        raise InputError(
            f"{name} holds {len(reports)} hang reports, {', '.join(sorted(reports)[:4])}; unpack it and name one"
        )
    dumps, unread, left = [], [], limits.UNPACKED_BYTES
    for path in sorted(members, key=lambda path: (_stem(path) != "trace.log", path)):
        is_part = _stem(path) in _LOGS
        if _stem(path) in _ABOUT or not members[path] or (reports and path.endswith(".spv")):
            continue
        try:
            data = files.unpack(members[path], path)
            if (left := left - len(data)) < 0:
                raise LimitError(f"{name} unpacks to more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB")
            dumps.append(parse(data, f"{name}/{path}"))
        except LimitError:
            raise
        except InputError as error:
            unread += (
                [str(error)] if not is_part or _stem(path) == "trace.log" else []
            )  # RADV's other logs are often idle.
            continue
        for buffer in dumps[-1].buffers if _stem(path) == "umr_ring.log" else ():
            buffer.name = f"umr.{buffer.name}"
    if not dumps:
        raise InputError(f"{name} holds no dump" + "".join(f"; {reason}" for reason in unread[:3]))
    dump = joined(dumps)
    for why in unread:
        dump.warn("skipped-text", f"left out: {why}")
    if reports:
        dump.format, dump.hang = "radv-hang-report", dump.hang or HangRecord()
    _add_about(dump, members)
    return dump


def _add_about(dump: Dump, members: Mapping[str, bytes]) -> None:
    add_about(dump, "\n".join(_text(data, path) for path, data in members.items() if _stem(path) in _ABOUT))


def add_about(dump: Dump, info: str) -> None:
    """What RADV's report says of the GPU, the software and the pipeline that was bound."""
    dump.gpu = mesa.gpu_named_in(info) or dump.gpu
    if version := re.search(r"Mesa version: (\S+)", info):
        dump.driver = f"RADV, Mesa {version[1]}"
    if record := dump.hang:
        if application := re.search(r"Application name: (.+)", info):
            record.process = Process(application[1].strip())
        if kernel := re.search(r"Device name: .*\(.*DRM [\d.]+ / ([^\s,)]+)", info):
            record.kernel = kernel[1]
        if high := re.search(r"address32_hi = 0x([0-9a-f]{1,8})", info):
            record.address32_hi = int(high[1], 16)
        record.shader_names += (f"pipeline {found}" for found in re.findall(r"Pipeline hash: ([0-9a-f]{1,16})", info))
        record.shader_names += (f"SPIR-V {found}" for found in re.findall(r"SPIRV \(see ([0-9a-f]{40})", info))
        versions = re.findall(r"(?m)^\s*(me|pfp|mec)_fw_version = (\d{1,10})$", info)
        record.firmware |= {name.upper(): hex(int(version)) for name, version in versions if int(version)}


def add_gpu_info(dump: Dump, folder: files.PathLike) -> None:
    _add_about(dump, logs_in(folder, _ABOUT[:1]))
