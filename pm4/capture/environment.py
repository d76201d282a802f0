"""The environment in which a process is recorded: the tap, the layer, perhaps the drm-shim, and where they write."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack

from pm4.capture.native.build import LAYER, MANIFESTS, built_library
from pm4.capture.shim import Shim, radv_manifest
from pm4.hardware.generations import Generation, Queue
from pm4.support import files
from pm4.support.errors import DriverError, InputError
from pm4.trace.model import Trace

_SDMA_VERSIONS = dict(zip(Generation, ("1.0", "2.0", "3.1", "4.0", "5.0", "5.2", "6.0", "6.1", "7.0"), strict=True))
_STATUS_BYTES = 64


def _path_of(descriptor: int) -> str:
    """A path by which other processes reach a file that this one has open."""
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _joined(*parts: str | None, separator: str = ":") -> str:
    return separator.join(filter(None, parts))


class RawLog:
    """A file without a name, to which the tap and the layer append. It goes with this process, however that ends."""

    def __init__(self, stack: ExitStack, folder: str | None = None) -> None:
        self.file = stack.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self.path = _path_of(self.file.fileno())


class Recorder:
    """Makes the environments of recorded processes. What it opens for them lasts as long as `stack`."""

    def __init__(self, stack: ExitStack, shim: Shim | None) -> None:
        self._stack, self._shim = stack, shim
        self._library = built_library()
        self._status = self._kept_open(os.memfd_create("pm4 status"))  # In memory, since it has to tell of a full disk.
        os.pwrite(self._status, bytes(_STATUS_BYTES), 0)

    def _kept_open(self, descriptor: int) -> int:
        self._stack.callback(os.close, descriptor)
        return descriptor

    def _listable(self, path: files.PathLike) -> str:
        """The loaders split their lists at spaces and colons, so a path that has one goes by another."""
        path = os.fspath(path)
        return _path_of(self._kept_open(os.open(path, os.O_RDONLY))) if re.search(r"[\s:$]", path) else path

    def variables(self, log: RawLog, given: Mapping[str, str], with_calls: bool = True) -> dict[str, str]:
        """The whole environment for a process whose records go to `log`. It starts from the one that is `given`."""
        variables = {**given, "PM4_TAP_FILE": log.path, "PM4_TAP_STATUS": _path_of(self._status)}
        shim = None
        if self._shim:
            variables["PM4_TAP_SHIM"] = shim = self._listable(self._shim.library)
            variables |= self._shim.variables | {"MESA_SHADER_CACHE_DISABLE": "true"}
            # Otherwise the window system copies each frame on a queue that the drm-shim lacks.
            variables.setdefault("MESA_VK_WSI_DEBUG", "sw,linear")
        # The tap has to come before the shim, and both before the runtime of a program that has a sanitizer.
        variables["LD_PRELOAD"] = _joined(self._listable(self._library), shim, given.get("LD_PRELOAD"))
        variables["ASAN_OPTIONS"] = _joined("verify_asan_link_order=0", given.get("ASAN_OPTIONS"))
        if not with_calls:
            return variables
        # The layer has to be the nearest to the driver. Some loaders go by the order of naming, and some by that of
        # finding.
        variables["VK_INSTANCE_LAYERS"] = _joined(given.get("VK_INSTANCE_LAYERS"), LAYER)
        folder = self._listable(self._library.parent)
        if given.get("VK_LAYER_PATH"):
            variables["VK_LAYER_PATH"] += f":{folder}/{MANIFESTS}"
        variables["XDG_DATA_DIRS"] = _joined(given.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share", folder)
        return variables

    def only_radv(self) -> dict[str, str]:
        manifest = self._listable(radv_manifest())
        return {"VK_ICD_FILENAMES": manifest, "VK_DRIVER_FILES": manifest}

    def hiding_other_drivers(self, variables: dict[str, str]) -> dict[str, str]:
        """A program's variables, so that it sees only RADV.

        Some programs, such as ncnn, open a driver that a variable names themselves, and so go round all layers. An
        installed RADV is therefore picked by a filter.
        """
        if "PM4_RADV_ICD" in os.environ:
            return variables | self.only_radv()
        kept = {name: value for name, value in variables.items() if name not in self.only_radv()}
        return kept | {"VK_LOADER_DRIVERS_SELECT": os.path.basename(radv_manifest())}

    def with_sdma(self) -> dict[str, str]:
        """The variables for RADV's transfer queue. The drm-shim has no SDMA engine, so the tap reports one."""
        variables = {
            name: _joined(os.environ.get(name), "transfer_queue", separator=",")
            for name in ("RADV_PERFTEST", "RADV_EXPERIMENTAL")
        }
        return variables | ({"PM4_TAP_SDMA": _SDMA_VERSIONS[self._shim.gpu.generation]} if self._shim else {})

    def for_replay(self, trace: Trace) -> dict[str, str]:
        """This process's variables, with RADV as the only driver, and with the queues that a trace needs."""
        has_transfers = any(trace.queue(name) is Queue.SDMA for name in trace.command_buffers)
        return dict(os.environ) | self.only_radv() | (self.with_sdma() if has_transfers else {})

    def require_no_failure(self, output: files.PathLike) -> None:
        """Raise an error if a recorded process told of a failure."""
        what, _, code = (
            os.pread(self._status, _STATUS_BYTES, 0).partition(b"\n")[0].decode(errors="replace").partition(" ")
        )
        if what == "shim":
            raise DriverError(
                "the device was not the drm-shim's, so nothing was submitted to it; the shim did not load"
            )
        if code.isdigit():
            raise InputError(f"cannot write {os.fspath(output)}: {os.strerror(int(code))}")
