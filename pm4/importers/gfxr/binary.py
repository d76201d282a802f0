"""GFXReconstruct's binary capture, read into the calls that its JSON converter would print."""

import json
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from pm4.support import files, limits
from pm4.support.errors import InputError, LimitError
from pm4.support.memo import Memo
from pm4.vk.registry import TABLES, Member, members_of, structs_by_type

_FILE_HEADER, _BLOCK_HEADER, _CALL_HEADER = struct.Struct("<4sIII"), struct.Struct("<QI"), struct.Struct("<IQ")
_U32, _U64 = struct.Struct("<I"), struct.Struct("<Q")
_METADATA, _CALL, _COMPRESSED = 3, 4, 1 << 31
_COMPRESSION_OPTION, _VULKAN_FAMILY = 1, 1
_SETTING_TYPES = dict(enumerate(("I", "i", "q", "I", "Q", "f", "d", "*B")))  # By VkLayerSettingTypeEXT.
_SHORT_CALL = 4096
_DEVICE_PROPERTIES, _MEMORY_PROPERTIES, _BLOCKS_FROM_FILE = 11, 12, 34
_ASSET_BLOCKS = struct.Struct("<12xIqI")  # How many, their offset, and the length of the file's name.
_IS_NULL, _HAS_LENGTH, _IS_STRING, _HAS_ADDRESS, _HAS_DATA = 0x1, 0x11C, 0x8, 0x40, 0x80

Progress = Callable[[int, int], None]


class Call(NamedTuple):
    """`place` says where in the file it is. A command with no record keeps only its first handle."""

    name: str
    args: dict[str, Any]
    place: str


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0
        self.depth = 0

    def take(self, layout: struct.Struct) -> tuple[Any, ...]:
        self.at += layout.size
        return layout.unpack_from(self.data, self.at - layout.size)

    def preamble(self) -> tuple[int, int | None] | None:
        """A pointer's attributes and, for an array, its length. None if nothing follows."""
        (attributes,) = self.take(_U32)
        if attributes & _IS_NULL:
            return None
        self.at += 8 * bool(attributes & _HAS_ADDRESS)
        length = self.take(_U64)[0] if attributes & _HAS_LENGTH else None
        if not attributes & _HAS_DATA:
            return None
        if length and length > len(self.data) - self.at:
            raise ValueError(f"an array of {length} does not fit the block")
        return attributes, length


_Reader = Callable[[_Cursor], Any]


@cache
def _reader(code: str) -> _Reader:
    if code == "next":
        return _chained
    if code == "VkClearColorValue":  # Its bits are stored as integers. As floats, a signalling NaN would change.
        return lambda cursor: {"uint32": _pointed_to(cursor, "I")}
    if code == "VkLayerSettingEXT":
        return _layer_setting
    if code.startswith("*"):
        return lambda cursor: _pointed_to(cursor, code[1:])
    if len(code) == 1:
        layout = struct.Struct(f"<{code}")
        return lambda cursor: cursor.take(layout)[0]
    return _record_reader(members_of(code)[:1] if code in TABLES["unions"] else members_of(code))


def _record_reader(members: Sequence[Member]) -> _Reader:
    readers = [(each.name, _reader(each.type)) for each in members]
    return lambda cursor: {name: read(cursor) for name, read in readers}


def _pointed_to(cursor: _Cursor, code: str) -> Any:
    preamble = cursor.preamble()
    if preamble is None:
        return None
    attributes, length = preamble
    if length is None:
        return _reader(code)(cursor)
    if code == "B":
        cursor.at += length
        data = cursor.data[cursor.at - length : cursor.at]
        return data.decode(errors="replace") if attributes & _IS_STRING else data
    if len(code) == 1:
        return list(cursor.take(struct.Struct(f"<{length}{code}")))
    read = _reader(code)
    return [read(cursor) for _ in range(length)]


def _chained(cursor: _Cursor) -> Any:
    if cursor.preamble() is None:
        return None
    (kind,) = _U32.unpack_from(cursor.data, cursor.at)
    if kind not in structs_by_type():
        raise ValueError(f"its pNext chain holds a struct of type {kind}, which is newer than this pm4")
    cursor.depth += 1
    if cursor.depth > limits.NESTING:
        raise LimitError(f"a pNext chain is longer than the limit of {limits.NESTING}")
    link = _reader(structs_by_type()[kind])(cursor)
    cursor.depth -= 1
    return link


def _layer_setting(cursor: _Cursor) -> Any:
    """Its values have the width of its type, though vk.xml calls them bytes."""
    setting = _record_reader(members_of("VkLayerSettingEXT")[:-1])(cursor)
    return setting | {"pValues": _pointed_to(cursor, _SETTING_TYPES.get(setting["type"], "B"))}


def _template_data(cursor: _Cursor) -> Any:
    """What a descriptor update template points to is stored sorted by kind, with three counts first."""
    if cursor.preamble() is None:
        return None
    kinds = (("imageInfos", "VkDescriptorImageInfo"), ("bufferInfos", "VkDescriptorBufferInfo"), ("bufferViews", "Q"))
    return {
        key: [_reader(code)(cursor) for _ in range(min(count, len(cursor.data)))]
        for (key, code), count in zip(kinds, cursor.take(struct.Struct("<3Q")), strict=True)
    }


@cache
def _call_reader(name: str) -> _Reader:
    members = members_of(name)
    if "WithTemplate" not in name:
        return _record_reader(members)
    if "WithTemplate2" not in name:
        head = _record_reader(members[:-1])
        return lambda cursor: head(cursor) | {"pData": _template_data(cursor)}
    handle, info = _record_reader(members[:1]), _record_reader(members_of(members[1].struct or "")[:-1])

    def read(cursor: _Cursor) -> Any:
        """The struct is stored without its `pData`, which follows it."""
        args = handle(cursor)
        return args | info(cursor) | {"pData": _template_data(cursor)} if cursor.preamble() else args

    return read


@cache
def _call_names() -> dict[int, str]:
    numbers = json.loads(Path(__file__).with_name("call_ids.json").read_bytes())["calls"]
    return {_VULKAN_FAMILY << 16 | number: name for name, number in numbers.items()}


def _decode(call: tuple[str, bytes]) -> Any:
    return _call_reader(call[0])(_Cursor(call[1]))


def _inflate(method: int, data: bytes, size: int) -> bytes:
    if size > limits.UNPACKED_BYTES:
        raise LimitError(f"a block unpacks to more than the limit of {limits.UNPACKED_BYTES // limits.MIB} MiB")
    try:
        if method == 1:
            import lz4.block

            return bytes(lz4.block.decompress(data, uncompressed_size=size))
        if method == 2:
            return zlib.decompressobj().decompress(data, size or 1)
        if method == 3:
            return bytes(files.zstd_module().ZstdDecompressor().decompress(data, size))
    except Exception as error:  # Each library has errors of its own, with no common base.
        raise ValueError(f"it does not unpack ({error})") from None
    raise ValueError(f"compression method {method} is unknown")


def _metadata(body: bytes) -> tuple[str, dict[str, Any]] | None:
    kind = _U32.unpack_from(body)[0] & 0xFFFF
    if kind == _DEVICE_PROPERTIES:
        device, length = struct.unpack_from("<12xQ36xI", body)
        name = body[60 : 60 + length].decode(errors="replace")
        return "SetDevicePropertiesCommand", {"physical_device_id": device, "device_name": name}
    if kind == _MEMORY_PROPERTIES:
        device, count = struct.unpack_from("<12xQI", body)
        types = [{"property_flags": _U32.unpack_from(body, 28 + 8 * i)[0]} for i in range(min(count, 32))]
        return "SetDeviceMemoryPropertiesCommand", {"physical_device_id": device, "memory_types": types}
    return None


def _header(data: bytes) -> tuple[int, int]:
    """Where the blocks start, and how they are compressed."""
    try:
        _, _, _, option_count = _FILE_HEADER.unpack_from(data)
        options = dict(struct.iter_unpack("<II", data[_FILE_HEADER.size :][: 8 * min(option_count, 64)]))
    except struct.error:
        raise InputError("the capture is cut short inside its header") from None
    return _FILE_HEADER.size + 8 * option_count, options.get(_COMPRESSION_OPTION, 0)


def _asset_calls(
    body: bytes, folder: str, notes: list[str], is_needed: Callable[[str], bool], assets: Memo[str, bytes]
) -> Iterator[Call]:
    """A trimmed capture may keep its objects' state in a file of its own, which is sought only beside it."""
    count, offset, length = _ASSET_BLOCKS.unpack_from(body)
    name = re.split(r"[/\\]", body[_ASSET_BLOCKS.size :][:length].decode(errors="replace"))[-1]
    if not os.path.isfile(path := os.path.join(folder, name)):
        note = (
            f"the asset file {name} is missing, so the descriptors that it holds are unknown; put it beside the capture"
        )
        notes += [note] * (note not in notes)
        return
    start, method = _header(assets[path])
    yield from _blocks(
        assets[path], max(offset, start), method, count or len(assets[path]), notes, lambda *_: None, is_needed, None
    )


def calls(
    data: bytes, folder: str, notes: list[str], progress: Progress, is_needed: Callable[[str], bool]
) -> Iterator[Call]:
    """Each call that `is_needed` asks for, and of every other command its name and command buffer."""
    in_assets = partial(_asset_calls, folder=folder, notes=notes, is_needed=is_needed, assets=Memo(files.read, 4))
    return _blocks(data, *_header(data), len(data), notes, progress, is_needed, in_assets)


def _blocks(
    data: bytes,
    at: int,
    method: int,
    most: int,
    notes: list[str],
    progress: Progress,
    is_needed: Callable[[str], bool],
    in_assets: Callable[[bytes], Iterator[Call]] | None,
) -> Iterator[Call]:
    unpacked = 0
    decoded = Memo(_decode, 1024)  # Programs repeat their commands, barriers above all.
    while at < len(data) and (most := most - 1) >= 0:
        size, kind = _BLOCK_HEADER.unpack_from(data, at) if at + _BLOCK_HEADER.size <= len(data) else (0, 0)
        place, start = f"byte {at}", at + _BLOCK_HEADER.size
        at = start + size
        if at > len(data):
            notes.append(f"the capture is cut short in the block at {place}; all before that is read")
            return
        progress(at, len(data))
        name = "a block"
        try:
            if kind == _METADATA and (found := _metadata(data[start : min(at, start + 1024)])):
                yield Call(*found, place)
            elif kind == _METADATA and in_assets and _U32.unpack_from(data, start)[0] & 0xFFFF == _BLOCKS_FROM_FILE:
                yield from in_assets(data[start:at])
            elif kind & ~_COMPRESSED == _CALL:
                number, _ = _CALL_HEADER.unpack_from(data, start)
                name = _call_names().get(number, f"vkCmd#{number & 0xFFFF:04x}")
                if not (name.startswith("vkCmd") or is_needed(name)):
                    continue
                body = data[start + _CALL_HEADER.size : at]
                if kind & _COMPRESSED:
                    body = _inflate(method, body[8:], _U64.unpack_from(body)[0])
                    unpacked += len(body)
                    if unpacked > 4 * limits.FILE_BYTES:
                        raise LimitError(f"the blocks unpack to more than {4 * limits.FILE_BYTES // limits.MIB} MiB")
                if is_needed(name):
                    yield Call(name, decoded[name, body] if len(body) < _SHORT_CALL else _decode((name, body)), place)
                elif len(body) >= 8:
                    yield Call(name, {"commandBuffer": _U64.unpack_from(body)[0]}, place)
        except (struct.error, ValueError, LimitError) as error:
            if name.startswith(("vkGet", "vkSetDebug", "vkDebugMarker")):  # These only refine what has a good default.
                continue
            if name in ("vkCreateInstance", "vkCreateDevice"):
                notes.append(f"{name} cannot be read, so the device is taken to have the usual features: {error}")
                continue
            if isinstance(error, LimitError):
                raise
            why = "it is shorter than its parameters" if isinstance(error, struct.error) else error
            raise InputError(f"{place}: cannot read {name}: {why}") from None
