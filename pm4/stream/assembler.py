"""Turning a listing into bytes. docs/formats.md has the grammar."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from pm4.hardware.fields import Field
from pm4.hardware.generations import Queue
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, Target, as_gpu, as_queue, find_gpu
from pm4.hardware.registers import registers_of
from pm4.packets import codec
from pm4.packets.engines import packet_names, schema_named, schemas_named, usual_queue
from pm4.packets.language.schema import Schema
from pm4.packets.type3 import header
from pm4.stream.statement_forms import StatementForms
from pm4.support import dwords, limits
from pm4.support.errors import EncodeError, Error, InputError, LimitError, near_names, require_text, suggestion
from pm4.support.findings import Finding
from pm4.support.memo import Memo
from pm4.support.text import strip_log_noise, with_plain_spaces

VERSION = 1

_TOKEN = re.compile(r"[\w.+-]+|[^\s,]")
_CONTINUED = re.compile(r"\n(?<!\n\n)\s*+(?=[\w.]++[^\S\n]*+=|[\]}\d])")
_BLANK = re.compile(r"\n[^\S\n]++(?=\n)")
_JOINT = "\r"
_REPEAT = re.compile(r"\*\s*(\w+)\s*$")
_DIRECTIVES = (".version", ".gpu", ".queue", ".buffer", ".ring", ".byteswap", ".dword", ".byte")
_RING_POINTERS = ("rptr", "wptr", "driver_wptr")


def encode(listing: str, *, gpu: Gpu | str | None = None, queue: Queue | str | None = None) -> bytes:
    """Assemble the text of a listing."""
    require_text(listing, "a listing")
    return Assembler(as_gpu(gpu) if gpu else None, as_queue(queue) if queue else None).assemble(listing, "listing")


def assemble_packet(statement: str, target: Target, forms: StatementForms | None = None) -> bytes:
    """Its form is added to `forms`."""
    name, *tokens = _TOKEN.findall(statement) or [statement]
    if name.upper() == "TYPE2" and not tokens:
        return dwords.pack([header.TYPE2_FILLER])
    schema = schema_named(name, target)
    known, takes_registers = _keywords(schema, target)
    fields: dict[str, Any] = {}
    keys = []
    for key, value in _assignments(iter(tokens), None):
        is_register = takes_registers and key.lower() not in known and not key.lower().startswith(("data", "reserved_"))
        is_register = is_register and bool(key.isupper() or registers_of(target.gpu).find(key))
        keys.append((key.lower(), is_register))
        if is_register:
            fields.setdefault("registers", []).append((key, value))
        elif key.lower() in fields:
            raise EncodeError(f"{key} is given twice")
        else:
            fields[key.lower()] = value
    data = codec.assemble(schema, written := schema.write(target, fields))
    if forms:
        forms.learn(statement, keys, written, data)
    return data


@cache
def _keywords(schema: Schema, target: Target) -> tuple[set[str], bool]:
    """The names of a packet's fields, and whether registers may be named too."""
    cells = [cell for variant in schema.variants(target) for cell in variant.cells]
    return {field for cell in cells for field in cell.by_name}, any(cell.register for cell in cells)


def _assignments(tokens: Iterator[str], closer: str | None) -> Iterator[tuple[str, Any]]:
    for key in tokens:
        if key == closer:
            return
        if next(tokens, None) != "=":
            raise EncodeError(f"expected NAME=VALUE, not {key!r}")
        value = next(tokens, None)
        if value is None:
            raise EncodeError(f"{key} has no value")
        if value == "{" and closer is None:
            yield key, dict(_assignments(tokens, "}"))
        elif value == "[":
            yield key, list(_items(tokens))
        else:
            yield key, value
    if closer:
        raise EncodeError(f"a {closer} is missing")


def _items(tokens: Iterator[str]) -> Iterator[str]:
    for token in tokens:
        if token == "]":
            return
        yield token
    raise EncodeError("a ] is missing")


def _statements(text: str) -> list[str]:
    """A statement that spans lines keeps a mark for each line's end, so that lines can still be counted."""
    text = strip_log_noise(with_plain_spaces(text)).replace(_JOINT, " ")
    for comment in ("#.*", ";.*", "//.*"):
        text = re.sub(comment, "", text)
    text = _BLANK.sub("\n", text)  # So that a run of blank lines is tried once, and not from each of them.
    return _CONTINUED.sub(lambda ends: ends[0].replace("\n", _JOINT), text).split("\n")


def _line_number(statements: list[str], index: int) -> int:
    before = statements[index].removesuffix(statements[index].lstrip())
    return index + 1 + "".join([*statements[:index], before]).count(_JOINT)


def _is_title(statement: str) -> bool:
    """Prose, as opposed to a packet whose name is misspelt."""
    word = statement.split()[0]
    if word.startswith(".") or schemas_named(word) or word.upper() == "TYPE2":
        return False
    return "=" not in statement.strip("= ") and not (" " not in statement and near_names(word, packet_names()))


class Assembler:
    """`gpu` and `queue`, where given, override the listing's own."""

    def __init__(self, gpu: Gpu | None = None, queue: Queue | None = None) -> None:
        self.findings: list[Finding] = []
        self.target = Target(gpu or find_gpu(DEFAULT_GPU), queue or Queue.GRAPHICS)
        self._is_gpu_given, self._is_queue_given = gpu is not None, queue is not None
        self._has_gpu = self._is_gpu_given
        self._has_queue = self._is_queue_given
        self._done = bytearray()
        self._buffer = bytearray()
        self._ring: dict[str, int] | None = None
        self._swap = False
        self._packets: Memo[str, bytes] = Memo(self._packet)  # For the present target.
        self._forms: Memo[Target, StatementForms] = Memo(lambda _: StatementForms())
        self._room = limits.UNPACKED_BYTES

    def assemble(self, text: str, name: str) -> bytes:
        has_begun, statements = False, _statements(text)
        for index, statement in enumerate(map(str.strip, statements)):
            if not statement:
                continue
            if not has_begun and _is_title(statement):
                number = _line_number(statements, index)
                self.findings.append(Finding("note", "skipped-text", f"line {number} is taken for a title"))
                continue
            has_begun = True
            try:
                self._take(statement)
            except Error as error:
                kind = LimitError if isinstance(error, LimitError) else InputError
                raise kind(f"{name}, line {_line_number(statements, index)}: {error}") from None
        if not has_begun:
            raise InputError(f"{name} holds no packets; a listing has lines such as `DISPATCH_DIRECT dim_x=4`")
        if not self._has_gpu:
            self.findings.append(Finding("note", "assumed", f"assumed {self.target.gpu}; --gpu or .gpu sets it"))
        self._end_buffer()
        whole = len(self._done) & ~3
        return dwords.byte_swapped(bytes(self._done[:whole])) + self._done[whole:] if self._swap else bytes(self._done)

    def _take(self, statement: str) -> None:
        count = 1
        if "*" in statement and (repeat := _REPEAT.search(statement[-40:])):
            count, statement = Field("count", 0, 31).place(repeat[1]), statement[: -len(repeat[0])]
        data = self._directive(statement) if statement.startswith(".") else self._packets[statement]
        self._room -= len(data) * count
        if self._room < 0:
            raise LimitError(f"the listing expands past the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB")
        self._buffer += data * count

    def _packet(self, statement: str) -> bytes:
        target = self.target
        forms = self._forms[target]
        try:
            return forms.assemble(statement) or assemble_packet(statement, target, forms)
        except EncodeError as error:
            if self._has_queue:
                raise
            other = usual_queue((_TOKEN.findall(statement) or [""])[0])
            other = Queue.COMPUTE if other is Queue.GRAPHICS else other
            try:
                return assemble_packet(statement, target._replace(queue=other))
            except EncodeError:
                raise error from None

    def _directive(self, statement: str) -> bytes:
        name, *words = _TOKEN.findall(statement)
        if name.lower() in (".gpu", ".queue"):
            self._packets.clear()
        match name.lower(), words:
            case ".dword", _:
                return dwords.pack([Field(name, 0, 31).place(word) for word in words])
            case ".byte", _:
                return bytes(Field(name, 0, 7).place(word) for word in words)
            case ".version", [version]:
                if version != str(VERSION):
                    raise InputError(f"this is a listing of version {version}; this pm4 reads version {VERSION}")
            case ".gpu", [gpu]:
                self._has_gpu = True
                if not self._is_gpu_given:
                    self.target = self.target._replace(gpu=find_gpu(gpu))
            case ".queue", [queue]:
                self._has_queue = True
                if not self._is_queue_given:
                    self.target = self.target._replace(queue=as_queue(queue))
            case ".buffer", _:
                self._end_buffer()
            case ".byteswap", []:
                self._swap = True
            case ".ring", _:
                self._ring = {key: Field(key, 0, 31).place(value) for key, value in _assignments(iter(words), None)}
                for key in self._ring.keys() - {*_RING_POINTERS, "first"}:
                    raise InputError(f".ring has no {key!r}{suggestion(key, [*_RING_POINTERS, 'first'])}")
            case known, _ if known in _DIRECTIVES:
                raise InputError(f"{name} has the wrong number of arguments")
            case _:
                raise InputError(f"unknown directive {name}{suggestion(name, _DIRECTIVES)}")
        return b""

    def _end_buffer(self) -> None:
        data = self._buffer
        if self._ring is not None:
            ring = {"driver_wptr": self._ring.get("wptr", 0), **self._ring}
            whole = len(data) & ~3
            split = whole - 4 * ring.get("first", 0) % whole if whole else 0
            self._done += dwords.pack([ring.get(key, 0) for key in _RING_POINTERS])
            data = data[split:whole] + data[:split] + data[whole:]
        self._done += data
        self._buffer, self._ring = bytearray(), None
