"""AMD's PM4 command streams: decode, encode, lower from Vulkan, and check. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pm4.support.version import __version__

if TYPE_CHECKING:
    from pm4.analysis.check import check
    from pm4.analysis.diff import diff
    from pm4.analysis.explain import explain
    from pm4.analysis.hang import hang
    from pm4.analysis.launches import state
    from pm4.analysis.lint import lint
    from pm4.analysis.lookup import lookup
    from pm4.analysis.summary import summary
    from pm4.capture.session import capture_program, capture_trace, run
    from pm4.dumps.reader import decode
    from pm4.lowering.lowered import lower
    from pm4.packets.build import packet, parse_packet, schema, set_register, set_registers
    from pm4.packets.header import HEADER
    from pm4.packets.packet import Packet
    from pm4.stream.assembler import encode
    from pm4.stream.stream import Stream
    from pm4.support.errors import DriverError, EncodeError, Error, InputError, LimitError
    from pm4.support.findings import Finding
    from pm4.trace.kernel import kernel_trace
    from pm4.trace.loader import load_trace
    from pm4.trace.model import Trace

# Each name is imported on first use, so that decoding a small ring does not wait for the Vulkan side.
_HOMES = {
    "analysis.check": ["check"],
    "analysis.diff": ["diff"],
    "analysis.explain": ["explain"],
    "analysis.hang": ["hang"],
    "analysis.launches": ["state"],
    "analysis.lint": ["lint"],
    "analysis.lookup": ["lookup"],
    "analysis.summary": ["summary"],
    "capture.session": ["capture_program", "capture_trace", "run"],
    "dumps.reader": ["decode"],
    "lowering.lowered": ["lower"],
    "packets.build": ["packet", "parse_packet", "schema", "set_register", "set_registers"],
    "packets.header": ["HEADER"],
    "packets.packet": ["Packet"],
    "stream.assembler": ["encode"],
    "stream.stream": ["Stream"],
    "support.errors": ["DriverError", "EncodeError", "Error", "InputError", "LimitError"],
    "support.findings": ["Finding"],
    "trace.kernel": ["kernel_trace"],
    "trace.loader": ["load_trace"],
    "trace.model": ["Trace"],
}

__all__ = [
    "HEADER", "DriverError", "EncodeError", "Error", "Finding", "InputError", "LimitError", "Packet", "Stream",
    "Trace", "__version__", "capture_program", "capture_trace", "check", "decode", "diff", "encode", "explain",
    "hang", "kernel_trace", "lint", "load_trace", "lookup", "lower", "packet", "parse_packet", "run", "schema",
    "set_register", "set_registers", "state", "summary",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pm4.{home}"), name)
    raise AttributeError(f"module 'pm4' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
