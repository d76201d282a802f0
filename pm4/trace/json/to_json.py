"""Writing a trace as JSON that a person can read: an object or a command on each line."""

import json
from typing import Any

import msgspec

from pm4.trace.record import Record
from pm4.trace.scalars import encode_scalar

# What says which file this is comes first, and what nobody reads comes last.
_KEY_ORDER = {"format": -4, "version": -3, "gpu": -2, "notes": -1, "sources": 1, "modules": 2, "labels": 3}


def to_document(record: Record | None) -> Any:
    return msgspec.to_builtins(record, enc_hook=encode_scalar, str_keys=True)


def compact_json(record: Record | None) -> bytes:
    """Quicker to make than `record_json`, for keys that are not stored."""
    return msgspec.json.encode(record, enc_hook=encode_scalar)


def record_json(record: Record | None) -> str:
    """Defaults are left out, so a field that is added later does not change it."""
    return json.dumps(to_document(record))


def trace_json(trace: Record) -> str:
    document = to_document(trace)
    document = {key: document[key] for key in sorted(document, key=lambda key: _KEY_ORDER.get(key, 0))}
    for buffer in document.get("buffers", {}).values():
        if "address" in buffer:
            buffer["address"] = hex(buffer["address"])
    return _lines(document, 0, 2) + "\n"


def _lines(value: Any, indent: int, depth: int) -> str:
    if isinstance(value, dict) and "commands" in value:
        depth = 2
    if not depth or not value or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    pad = " " * (indent + 1)
    if isinstance(value, list):
        return "[\n" + ",\n".join(pad + _lines(item, 0, 0) for item in value) + f"\n{pad[1:]}]"
    rows = (
        f"{pad}{json.dumps(key, ensure_ascii=False)}: {_lines(member, indent + 1, depth - 1)}"
        for key, member in value.items()
    )
    return "{\n" + ",\n".join(rows) + f"\n{pad[1:]}}}"
