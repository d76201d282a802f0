"""pm4's own capture file: JSON Lines, which the interposer appends to as the program submits."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pm4.dumps import rings
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import find_gpu, gpu_of_family
from pm4.radv.stored_facts import read_facts, upgraded_identity
from pm4.stream.dump import Dump, DumpBuffer, Ring, whole_ring
from pm4.stream.memory import CHUNK_BYTES, CapturedMemory, CapturedProcess, KnownShader, NamedRange, Slot
from pm4.support import dwords
from pm4.support.errors import InputError

FORMAT = "pm4-capture"
VERSION = 1
_LARGEST_SLOT = 1 << 14


def recognises(text: str) -> bool:
    return bool(re.search(rf'"format"\s*:\s*"{FORMAT}"', text[:4096]))


def line(kind: str, **fields: Any) -> str:
    return json.dumps({"kind": kind, **fields}) + "\n"


def header_line(gpu: str | None, driver: str | None, source: str) -> str:
    return line("header", format=FORMAT, version=VERSION, gpu=gpu, driver=driver, source=source)


def of_dump(dump: Dump, source: str) -> bytes:
    return "".join(
        [header_line(dump.gpu and dump.gpu.name, dump.driver, source), *_buffer_lines(dump.buffers)]
    ).encode()


def _buffer_lines(buffers: Iterable[DumpBuffer]) -> Iterable[str]:
    for buffer in buffers:
        split = 4 * (buffer.size - buffer.first) if buffer.ring else 0
        words = dwords.to_hex(buffer.data[split:] + buffer.data[:split])
        if buffer.ring:
            yield line(
                "ring", name=buffer.name, queue=buffer.queue, rptr=buffer.ring.rptr, wptr=buffer.ring.wptr, dwords=words
            )
        else:
            yield line("ib", name=buffer.name, queue=buffer.queue, address=hex(buffer.address or 0), dwords=words)


def read(text: str, name: str) -> Dump:
    dump = Dump("capture", [])
    lines = text.rstrip().split("\n")
    has_begun = False
    submissions: dict[tuple[int, int], int] = {}
    processes: dict[int, CapturedProcess] = defaultdict(CapturedProcess)
    for number, row in enumerate(lines, 1):
        if not row.strip() or not (has_begun or row.lstrip().startswith("{")):
            continue
        has_begun = True
        try:
            _take(dump, json.loads(row), submissions, processes)
        except json.JSONDecodeError as error:
            if number < len(lines) and not row.startswith('{"kind":'):
                raise InputError(f"{name}, line {number}: this is not JSON ({error.msg})") from None
            dump.warn("cut-short", f"line {number} of the capture is cut short, and is left out")
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from None
        except KeyError as error:
            raise InputError(f"{name}, line {number}: the key {error} is missing") from None
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{name}, line {number}: this is not a record of a capture ({error})") from None
    return dump


def _data(record: dict[str, Any], key: str = "dwords") -> bytes:
    data = bytes.fromhex(record[key])
    if len(data) % 4:
        raise InputError("dwords must have eight hex digits each")
    return dwords.byte_swapped(data)


def _take_memory(process: CapturedProcess, record: dict[str, Any]) -> None:
    if record["kind"] == "content":
        process.contents[int(record["number"])] = _data(record, "words")[:CHUNK_BYTES].ljust(CHUNK_BYTES, b"\0")
        return
    submission, address = int(record["submission"]), int(record["address"], 16)
    if record["kind"] == "arguments":
        process.arguments[submission][address] = _data(record, "words")
    elif record["kind"] == "map":
        process.map(submission, address, int(record["bytes"]))
    else:
        process.kept[submission].append(range(address, address + int(record["bytes"])))
        for offset, content in record["changes"]:
            if content not in process.contents:
                raise InputError(f"it refers to content {content}, which no earlier line gives")
            process.change(submission, address + int(offset), content)


def shader_line(address: int, shader: KnownShader) -> str:
    return line("shader", address=hex(address), **shader._asdict())


def _slots(given: list[Any]) -> tuple[Slot, ...]:
    return tuple(
        Slot(int(at), kind, min(max(int(size), 1), _LARGEST_SLOT), str(label), _slots(inner))
        for at, kind, size, label, inner in given
    )


def _take(
    dump: Dump, record: dict[str, Any], submissions: dict[tuple[int, int], int], processes: dict[int, CapturedProcess]
) -> None:
    match record["kind"]:
        case "header":
            if record["version"] != VERSION:
                raise InputError(f"this is a capture of version {record['version']}; this pm4 reads version {VERSION}")
            dump.gpu = find_gpu(str(record["gpu"])) if record.get("gpu") else None
            dump.driver = str(record["driver"]) if record.get("driver") else None
        case "device":
            dump.gpu = dump.gpu or gpu_of_family(int(record["family"]), int(record["revision"]))
            dump.driver = dump.driver or str(record.get("library", "")) or None
        case "replay" | "facts":
            dump.facts = read_facts(record, dump.driver or "")
            dump.named_ranges = [
                NamedRange(address & dwords.ADDRESS_MASK, int(record.get("sizes", {}).get(name, 1)), name)
                for name, address in dump.facts.buffer_addresses.items()
            ]
            if skipped := ", ".join(f"{cmd} x {count}" for cmd, count in record.get("skipped", {}).items()):
                dump.warn("not-replayed", f"these could not be replayed, so they were left out: {skipped}")
        case "content" | "memory" | "arguments" | "map":
            _take_memory(processes[int(record["process"])], record)
        case "shader":
            pointers = {str(register): _slots(slots) for register, slots in record["pointers"].items()}
            dump.shaders[int(record["address"], 16)] = KnownShader(
                str(record["name"]), upgraded_identity(str(record["identity"])), pointers
            )
        case "lost":
            dump.warn("cut-short", f"the interposer could not read the IB at {record['address']}")
        case "ring":
            data = _data(record)
            size = len(data) // 4
            ring = Ring(int(record["rptr"]) % max(size, 1), int(record["wptr"]) % max(size, 1), size)
            dump.buffers.append(whole_ring(str(record["name"]), data, ring, Queue(record["queue"])))
        case "ib" if record["queue"] not in tuple(Queue):
            rings.skip(dump, f"an IB of the {record['queue']} queue", str(record["queue"]))
        case "ib":
            buffer = DumpBuffer(
                str(record.get("name", f"ib{len(dump.buffers)}")), _data(record), Queue(record["queue"])
            )
            buffer.address = int(record["address"], 16) % (1 << 64)
            if "submission" in record:
                key = (int(record.get("process", 0)), int(record["submission"]))
                buffer.submission = submissions.setdefault(key, len(submissions))
                if key[0] in processes:
                    buffer.memory = CapturedMemory(processes[key[0]], key[1])
            dump.buffers.append(buffer)
