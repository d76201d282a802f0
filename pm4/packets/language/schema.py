"""`Packet3`: the one declaration of a packet. It is a Construct, and the bulk codec is derived from it."""

from collections.abc import Mapping
from typing import Any, BinaryIO

from construct import Construct, Container, Int32ul, ListContainer, SizeofError, ValidationError
from construct.core import stream_read, stream_write

from pm4.hardware.gpus import DEFAULT_GPU, Target, as_target
from pm4.packets.language.cells import Role
from pm4.packets.language.parts import ANYWHERE, Group, Part, Variant, Where
from pm4.packets.language.visitors import Reading, Writing
from pm4.packets.type3 import header
from pm4.support import dwords
from pm4.support.errors import EncodeError


class Packet3(Construct):  # type: ignore[misc]
    """A type-3 packet, header included.

    `parse` and `build` take the keywords `gpu` and `queue`, and deal in one flat Container of fields.
    Bits that no field takes come back as `reserved_N`, for dword N, so nothing is lost.
    """

    def __init__(self, name: str, opcode: int, meaning: str, *parts: Part, on: Where = ANYWHERE) -> None:
        super().__init__()
        self.packet_name = name  # Construct keeps `name` for a member of a Struct.
        self.opcode = opcode
        self.meaning = self.docs = meaning
        self.on = on
        self._body = Group(*parts)
        self._variants: dict[Target, list[Variant]] = {}

    def __repr__(self) -> str:
        return f"<Packet3 {self.packet_name}>"

    def variants(self, target: Target) -> list[Variant]:
        """Every layout that the packet can have, header first."""
        if target not in self._variants:
            start = Variant((header.TYPE3_CELL,))
            self._variants[target] = [start.then(body) for body in self._body.variants(target)]
        return self._variants[target]

    def allows_length(self, target: Target, length: int) -> bool:
        return any(
            length == variant.dwords
            or (variant.step and length > variant.dwords and (length - variant.dwords) % variant.step == 0)
            for variant in self.variants(target)
        )

    def read(self, target: Target, words: tuple[int, ...]) -> Reading:
        walk = Reading(target, words)
        walk.add(header.TYPE3_CELL)
        self._body.read(walk)
        return walk

    def write(self, target: Target, fields: Mapping[str, Any]) -> Writing:
        try:
            if not self.on.holds(target):
                raise EncodeError(f"{target.gpu}'s {target.queue} queue does not have this packet")
            walk = Writing(target, fields)
            walk.add(header.TYPE3_CELL)
            self._body.write(walk)
            walk.finish()
            if walk.position > header.MAX_DWORDS:
                raise EncodeError(
                    f"{walk.position} dwords are more than the 14-bit count can state, {header.MAX_DWORDS};"
                    " split the packet"
                )
        except EncodeError as error:
            raise EncodeError(f"{self.packet_name}: {error}") from None
        return walk

    def _parse(self, stream: BinaryIO, context: Any, path: str) -> Any:
        data = stream_read(stream, 4, path)
        first = header.HEADER.parse(data)
        if first.type != 3 or first.fields.opcode != self.opcode:
            raise ValidationError(f"{data[::-1].hex()} is not a header of {self.packet_name}", path=path)
        data += stream_read(stream, 4 * header.claimed_dwords(Int32ul.parse(data)) - 4, path)
        walk = self.read(_target(context), dwords.unpack(data))
        if walk.left:
            raise ValidationError(f"{self.packet_name} has {walk.position} dwords, not {len(data) // 4}", path=path)
        parsed, position = Container(), 0
        for cell in walk.cells:
            raw = data[4 * position : 4 * (position + cell.dwords)]
            if cell.register:
                write = Container(name=cell.register.name, value=Int32ul.parse(raw))
                parsed.setdefault("registers", ListContainer()).append(write)
            elif cell.role is Role.DATA:
                parsed[cell.name] = Int32ul[cell.dwords].parse(raw)
            else:
                placed = cell.parse_with_construct(raw)
                for field in cell.shown_fields:
                    if placed[field.name] or not field.quiet:
                        parsed[field.name] = field.read(placed[field.name])
                if placed["reserved"]:
                    parsed[f"reserved_{position}"] = placed["reserved"]
            position += cell.dwords
        return parsed

    def _build(self, obj: Any, stream: BinaryIO, context: Any, path: str) -> Any:
        walk = self.write(_target(context), {key: value for key, value in (obj or {}).items() if key[0] != "_"})
        pieces = [
            Int32ul[len(content)].build(content) if isinstance(content, list) else cell.build_with_construct(content)
            for cell, content in zip(walk.cells, walk.contents, strict=True)
        ]
        pieces[0] = Int32ul.build(Int32ul.parse(pieces[0]) | header.type3_header(self.opcode, walk.position))
        stream_write(stream, b"".join(pieces), 4 * walk.position, path)
        return obj

    def _sizeof(self, context: Any, path: str) -> int:
        sizes = {(variant.dwords, variant.step) for variant in self.variants(_target(context))}
        (length, step), *others = sizes
        if step or others:
            raise SizeofError(f"the size of {self.packet_name} depends on its contents", path=path)
        return 4 * length


def _target(context: Any) -> Target:
    params = context.get("_params", context)
    return as_target(params.get("gpu", DEFAULT_GPU), params.get("queue", "graphics"))
