"""The folder that RADV writes for `RADV_DEBUG=hang`."""

import os
import re

from pm4.dumps import mesa, umr
from pm4.stream.dump import Dump, HangRecord
from pm4.support import files, text
from pm4.support.errors import InputError


def _log(folder: files.PathLike, name: str) -> str:
    for suffix in ("", ".gz", ".xz", ".zst"):
        path = os.path.join(folder, name + suffix)
        if os.path.isfile(path):
            return text.strip_log_noise(text.decode(files.read(path)) or "")
    return ""


def read(folder: files.PathLike) -> Dump:
    trace = _log(folder, "trace.log")
    if not mesa.recognises(trace):
        raise InputError(f"{folder} is a folder, but not a RADV hang report: it has no trace.log with packets")
    dump = mesa.read(trace)
    dump.format = "radv-hang-report"
    dump.hang = dump.hang or HangRecord()
    add_gpu_info(dump, folder)
    if fault := re.search(r"Failing VM page: 0x([0-9a-fA-F]{1,16})", _log(folder, "vm_fault.log")):
        dump.hang.fault_address = int(fault[1], 16)
    if application := re.search(r"Application name: (.+)", _log(folder, "app_info.log")):
        dump.hang.process = application[1].strip()
    if umr.recognises(ring := _log(folder, "umr_ring.log")):
        from_umr = umr.read(ring)
        for buffer in from_umr.buffers:
            buffer.name = f"umr.{buffer.name}"
        dump.buffers += from_umr.buffers
        dump.findings += from_umr.findings
    return dump


def add_gpu_info(dump: Dump, folder: files.PathLike) -> None:
    info = _log(folder, "gpu_info.log")
    dump.gpu = dump.gpu or mesa.gpu_named_in(info)
    if version := re.search(r"Mesa version: (\S+)", info):
        dump.driver = f"RADV, Mesa {version[1]}"
