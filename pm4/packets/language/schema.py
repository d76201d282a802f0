"""`Schema`: the one declaration of a packet. The Construct `Struct` and the bulk codec are both derived from it."""

import copy
import io
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self

from construct import Construct, ConstructError, SizeofError, Struct, ValidationError

from pm4.hardware.generations import Queue
from pm4.hardware.gpus import DEFAULT_GPU, Gpu, Target, as_target
from pm4.packets.language.cells import Cell
from pm4.packets.language.parts import ANYWHERE, Earlier, Group, Part, Variant, Where
from pm4.packets.language.visitors import Reading, Writing
from pm4.support.errors import EncodeError, InputError

if TYPE_CHECKING:
    from pm4.packets.language.structs import PacketBody


class BuildError(EncodeError, ConstructError):  # type: ignore[misc]
    """A packet that cannot be built, for those who catch pm4's errors and for those who catch Construct's."""


class Schema(Construct):  # type: ignore[misc]
    """A packet, header included. Each engine has a subclass that knows its header.

    `parse` and `build` go through `struct`, take the keywords `gpu` and `queue`, and deal in one flat Container.
    Bits that no field takes come back as `reserved_N`, for dword N, so nothing is lost.
    """

    queue: ClassVar[Queue] = Queue.GRAPHICS  # The one that is meant where none is given.
    most_dwords: ClassVar[int]
    count_words: ClassVar[str]  # What sets that limit.

    def __init__(self, name: str, opcode: int, meaning: str, *parts: Part, on: Where = ANYWHERE) -> None:
        super().__init__()
        self.packet_name = name  # Construct keeps `name` for a member of a Struct.
        self.opcode = opcode
        self.meaning = self.docs = meaning
        self.on = on
        self.declared = self.header_fields()
        self._body = Group(*parts)
        self._default = as_target(DEFAULT_GPU, self.queue)
        self._variants: dict[Target, list[Variant]] = {}
        self._structs: dict[Target, tuple[Any, PacketBody]] = {}
        try:
            self._body.declare(self.declared)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.packet_name}>"

    def header(self, target: Target) -> Cell:
        """The fields that the first dword has besides those that name the packet and state its length."""
        raise NotImplementedError

    def header_fields(self) -> Earlier:
        """Those of them that may select how the packet goes on."""
        return {}

    def header_bits(self, length: int) -> int:
        """The header of a packet of this whole length, without the fields of `header`."""
        raise NotImplementedError

    def header_construct(self, target: Target, length: int | Callable[[Any], int]) -> Any:
        """The header's Construct. `length` is fixed, or is measured from the context of the packet being built."""
        raise NotImplementedError

    def stated_length(self, packet: Any) -> Any:
        """The whole length that the header states, as an expression over the packet's context."""
        raise NotImplementedError

    def take(self, stream: BinaryIO, target: Target, path: str) -> bytes:
        """Read one whole packet."""
        raise NotImplementedError

    def for_target(self, target: Target) -> Self:
        """The same schema, with this GPU and queue as its defaults."""
        bound = copy.copy(self)
        bound._default = target
        return bound

    def variants(self, target: Target) -> list[Variant]:
        """Every layout that the packet can have, header first."""
        if target not in self._variants:
            start = Variant((self.header(target),))
            self._variants[target] = [start.then(body) for body in self._body.variants(target)]
        return self._variants[target]

    def allows_length(self, target: Target, length: int) -> bool:
        return any(
            length == variant.dwords
            or (variant.step and length > variant.dwords and (length - variant.dwords) % variant.step == 0)
            for variant in self.variants(target)
        )

    def read(self, target: Target, words: Sequence[int]) -> Reading:
        visitor = Reading(target, words)
        visitor.add(self.header(target))
        self._body.read(visitor)
        return visitor

    def write(self, target: Target, fields: Mapping[str, Any]) -> Writing:
        try:
            if not self.on.holds(target):
                raise EncodeError(_lacking(target))
            visitor = Writing(target, fields)
            visitor.add(self.header(target))
            self._body.write(visitor)
            visitor.finish()
            if visitor.position > self.most_dwords:
                raise EncodeError(
                    f"{visitor.position} dwords are more than {self.count_words} can state, {self.most_dwords};"
                    " split the packet"
                )
        except EncodeError as error:
            raise EncodeError(f"{self.packet_name}: {error}") from None
        return visitor

    def struct(self, *, gpu: Gpu | str | None = None, queue: Queue | str | None = None) -> Any:
        """The packet as a plain `construct.Struct`. docs/api.md says how its members are named."""
        target = self._target({"gpu": gpu, "queue": queue})
        if not self.on.holds(target):
            raise InputError(f"{self.packet_name}: {_lacking(target)}")
        return self._struct(target)[0]

    def _struct(self, target: Target) -> "tuple[Any, PacketBody]":
        from pm4.packets.language.structs import HEADER_MEMBER, PacketBody  # Bulk decoding never needs it.

        if target not in self._structs:
            body = PacketBody(self._body, target, self.header(target), self.stated_length)
            measured = Struct(*body.members).build
            header = self.header_construct(
                target, self._fixed_length(target) or (lambda packet: 1 + len(measured(_given(packet))) // 4)
            )
            self._structs[target] = Struct(HEADER_MEMBER / header, *body.members), body
        return self._structs[target]

    def _target(self, given: Mapping[str, Any]) -> Target:
        given = given.get("_params", given)
        return as_target(given.get("gpu") or self._default.gpu, given.get("queue") or self._default.queue)

    def _fixed_length(self, target: Target) -> int | None:
        (length, step), *others = {(variant.dwords, variant.step) for variant in self.variants(target)}
        return None if step or others else length

    def _parse(self, stream: BinaryIO, context: Any, path: str) -> Any:
        target = self._target(context)
        (struct, body), packet = self._struct(target), io.BytesIO(self.take(stream, target, path))
        parsed = struct.parse_stream(packet)
        if rest := packet.read():
            raise ValidationError(f"{self.packet_name}'s count takes in {len(rest) // 4} dwords too many", path=path)
        return body.flat(parsed)

    def _build(self, obj: Any, stream: BinaryIO, context: Any, path: str) -> Any:
        target = self._target(context)
        try:
            written = self.write(target, _given(obj or {}))
        except EncodeError as error:
            raise BuildError(str(error)) from None
        struct, body = self._struct(target)
        struct.build_stream(body.nested(written), stream)
        return obj

    def _sizeof(self, context: Any, path: str) -> int:
        if (length := self._fixed_length(self._target(context))) is None:
            raise SizeofError(f"the size of {self.packet_name} depends on its contents", path=path)
        return 4 * length


def _given(container: Mapping[str, Any]) -> dict[str, Any]:
    """A Container without the members that Construct keeps for itself."""
    return {key: value for key, value in container.items() if not key.startswith("_")}


def _lacking(target: Target) -> str:
    return f"{target.gpu}'s {target.queue} queue does not have this packet"
