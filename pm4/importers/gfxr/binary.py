"""GFXReconstruct's binary capture, read into the calls that its JSON converter would print."""

import itertools
import json
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from pm4.importers.calls.call import Call, Progress, Recorded, Trimmed
from pm4.support import files, limits
from pm4.support.dwords import DWORD_MASK
from pm4.support.errors import InputError, LimitError
from pm4.support.memo import Memo
from pm4.vk.registry import TABLES, Member, members_of, structs_by_type

_FILE_HEADER, _BLOCK_HEADER, _CALL_HEADER = struct.Struct("<4sIII"), struct.Struct("<QI"), struct.Struct("<IQ")
_U32, _U64 = struct.Struct("<I"), struct.Struct("<Q")
_STATE_MARKER, _METADATA, _CALL, _COMPRESSED = 2, 3, 4, 1 << 31
_MARKER = struct.Struct("<IQ")  # 1 where the state begins, and the frame, counted from 1.
_METADATA_START = 1024  # Of a block of metadata pm4 needs only so much. The rest is what the program uploaded.
_COMPRESSION_OPTION, _VULKAN_FAMILY = 1, 1
_SETTING_TYPES = dict(enumerate(("I", "i", "q", "I", "Q", "f", "d", "*B")))  # By VkLayerSettingTypeEXT.
_SHORT_CALL = 4096
_MESSAGE, _DEVICE_PROPERTIES, _MEMORY_PROPERTIES, _BLOCKS_FROM_FILE = 1, 11, 12, 34
_ASSET_BLOCKS = struct.Struct("<12xIqI")  # How many, their offset, and the length of the file's name.
_IS_NULL, _HAS_LENGTH, _IS_STRING, _HAS_ADDRESS, _HAS_DATA = 0x1, 0x11C, 0x8, 0x40, 0x80


class _Cursor:
    """Reads one call's parameters from GFXReconstruct's encoding."""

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
        self.at += 8 if attributes & _HAS_ADDRESS else 0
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
    readers = [(member.name, _reader(member.type)) for member in members]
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
    if kind == _MESSAGE and (unknown := re.search(rb"unrecognized VkStructureType = (\d{1,10})", body)):
        return "RecorderLacksStruct", {"sType": int(unknown[1])}
    if kind == _DEVICE_PROPERTIES:
        device, length = struct.unpack_from("<12xQ36xI", body)
        name = body[60 : 60 + length].decode(errors="replace")
        return "SetDevicePropertiesCommand", {"physical_device_id": device, "device_name": name}
    if kind == _MEMORY_PROPERTIES:
        device, count = struct.unpack_from("<12xQI", body)
        types = [{"property_flags": _U32.unpack_from(body, 28 + 8 * i)[0]} for i in range(min(count, 32))]
        return "SetDeviceMemoryPropertiesCommand", {"physical_device_id": device, "memory_types": types}
    return None


def _header(file: BinaryIO) -> int:
    """Read the file's header, and return how its blocks are compressed."""
    try:
        _, _, _, option_count = _FILE_HEADER.unpack(file.read(_FILE_HEADER.size))
        options: dict[int, int] = dict(struct.iter_unpack("<II", file.read(8 * min(option_count, 64))))
    except struct.error:
        raise InputError("the capture is cut short inside its header") from None
    return options.get(_COMPRESSION_OPTION, 0)


class BinaryReader:
    """Gives each call that `is_needed` asks for, and of every other command its name and its command buffer."""

    def __init__(self, folder: str, notes: list[str], is_needed: Callable[[str], bool]) -> None:
        self._folder, self._notes, self._is_needed = folder, notes, is_needed
        self._decoded = Memo(_decode, 1 << 13)  # Programs repeat their commands, barriers above all.

    def calls(self, file: BinaryIO, progress: Progress | None = None) -> Iterator[Recorded]:
        return self._blocks(file, _header(file), progress)

    def _blocks(
        self, file: BinaryIO, method: int, progress: Progress | None, count: int | None = None
    ) -> Iterator[Recorded]:
        """`count` is given for the blocks of an asset file, where 0 means all."""
        at, end, unpacked = file.tell(), file.seek(0, os.SEEK_END), 0
        for number in itertools.count():
            if at >= end or (count and number == count):
                return
            file.seek(at)
            size, kind = (
                _BLOCK_HEADER.unpack(file.read(_BLOCK_HEADER.size)) if at + _BLOCK_HEADER.size <= end else (0, 0)
            )
            place, at = f"byte {at}", at + _BLOCK_HEADER.size + size
            if at > end:
                self._notes.append(f"the capture is cut short in the block at {place}; all before that is read")
                return
            if progress and number % 1024 == 0:
                progress(at, end)
            name = "a block"
            try:
                if kind == _STATE_MARKER:
                    marker, frame = _MARKER.unpack(file.read(_MARKER.size))
                    yield Trimmed(marker == 1, max(frame - 1, 0) & DWORD_MASK)
                elif kind == _METADATA:
                    body = file.read(min(size, _METADATA_START))
                    if found := _metadata(body):
                        yield Call(*found, place)
                    elif count is None and _U32.unpack_from(body)[0] & 0xFFFF == _BLOCKS_FROM_FILE:
                        yield from self._asset_calls(body)
                elif kind & ~_COMPRESSED == _CALL:
                    call_id, _ = _CALL_HEADER.unpack(file.read(_CALL_HEADER.size))
                    name = _call_names().get(call_id) or f"vkCmd#{call_id & 0xFFFF:04x}"
                    if not (name.startswith("vkCmd") or self._is_needed(name)):
                        continue
                    if not _CALL_HEADER.size <= size <= limits.UNPACKED_BYTES:
                        raise ValueError(f"a block of {size} bytes is no call")
                    body = file.read(size - _CALL_HEADER.size)
                    if kind & _COMPRESSED:
                        body = _inflate(method, body[8:], _U64.unpack_from(body)[0])
                        unpacked += len(body)
                        if unpacked > limits.FILE_BYTES + limits.COMPRESSION_RATIO * end:
                            raise LimitError(
                                f"the blocks unpack to over {limits.COMPRESSION_RATIO} times the file's size"
                            )
                    if self._is_needed(name):
                        yield Call(
                            name, self._decoded[name, body] if len(body) < _SHORT_CALL else _decode((name, body)), place
                        )
                    elif len(body) >= 8:
                        yield Call(name, {"commandBuffer": _U64.unpack_from(body)[0]}, place)
            except (struct.error, ValueError, LimitError) as error:
                self._cannot_read(name, place, error)

    def _cannot_read(self, name: str, place: str, error: Exception) -> None:
        if name.startswith(("vkGet", "vkSetDebug", "vkDebugMarker")):  # These only refine what has a good default.
            return
        if name in ("vkCreateInstance", "vkCreateDevice"):
            self._notes.append(f"{name} cannot be read, so the device is taken to have the usual features: {error}")
            return
        if isinstance(error, LimitError):
            raise error
        why = "it is shorter than its parameters" if isinstance(error, struct.error) else error
        raise InputError(f"{place}: cannot read {name}: {why}") from None

    def _asset_calls(self, body: bytes) -> Iterator[Recorded]:
        """A trimmed capture may keep its objects' state in a file of its own, which is sought only beside it."""
        count, offset, length = _ASSET_BLOCKS.unpack_from(body)
        name = re.split(r"[/\\]", body[_ASSET_BLOCKS.size :][:length].decode(errors="replace"))[-1]
        if os.path.isfile(path := os.path.join(self._folder, name)):
            with open(path, "rb") as file:
                method = _header(file)
                file.seek(max(offset, file.tell()))
                yield from self._blocks(file, method, None, count)
            return
        note = (
            f"the asset file {name} is missing, so the descriptors that it holds are unknown; put it beside the capture"
        )
        if note not in self._notes:
            self._notes.append(note)
