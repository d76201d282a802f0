"""The JSON of GFXReconstruct's converter, versions 0.9 and 1.0: one array, or JSON Lines."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from pm4.importers.calls.call import Call, Progress, Recorded, Trimmed
from pm4.support import files
from pm4.support.dwords import DWORD_MASK
from pm4.support.errors import InputError
from pm4.support.jsonc import too_deep, without_title

_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")
_BINARY_KEYS = ("pCode", "pValues", "pData")


def recognises(text: str) -> bool:
    return bool(re.search(r'"gfxrecon-version"|"(?:vkFunc|function)"\s*:\s*\{', text[:65536]))


def calls(text: str, folder: str, notes: list[str], progress: Progress) -> Iterator[Recorded]:
    def with_side_files(record: dict[str, Any]) -> dict[str, Any]:
        for key in _BINARY_KEYS:
            if isinstance(record.get(key), str):
                record[key] = _side_file(folder, record[key])
        return record

    text = without_title(text)
    decoder, at, count = json.JSONDecoder(object_hook=with_side_files), 0, 0
    while (at := _skip(text, at)) < len(text):
        try:
            record, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            if count and "\n" not in text[error.pos :].strip():
                notes.append(f"the file is cut short at line {error.lineno}; all before that is read")
                return
            raise InputError(f"line {error.lineno}, column {error.colno}: this is not JSON ({error.msg})") from None
        except RecursionError:
            raise too_deep() from None
        except ValueError:
            raise InputError("a number in it has thousands of digits") from None
        count += 1
        progress(at, len(text))
        call = (
            record.get("function") or record.get("vkFunc") or record.get("meta") if isinstance(record, dict) else None
        )
        marker = record.get("state") if isinstance(record, dict) else None
        if isinstance(marker, dict) and isinstance(marker.get("frame_number"), int):
            yield Trimmed("Begin" in str(marker.get("marker_type")), max(marker["frame_number"] - 1, 0) & DWORD_MASK)
        elif isinstance(call, dict) and isinstance(call.get("args"), dict):
            yield Call(
                str(call.get("name")), {"return": call.get("return", 0), **call["args"]}, f"block {record.get('index')}"
            )


def _skip(text: str, at: int) -> int:
    match = _BETWEEN_RECORDS.match(text, at)
    return match.end() if match else at


def _side_file(folder: str, value: str) -> bytes | None:
    """Without `--include-binaries` the value is an address or a remark. Side files are sought only beside the JSON."""
    parts = [part for part in re.split(r"[/\\]", value) if part not in ("", ".", "..")]
    if not value.endswith(".bin"):
        return None
    for tail in (parts[-2:], parts[-1:]):
        if os.path.isfile(path := os.path.join(folder, *tail)):
            return files.read_stored(path)
    return None
