"""A method for each packet. packet_methods.pyi, which tools/stubs.py writes, has their fields."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from pm4.packets.engines import packet_names
from pm4.packets.packers import DECLINED

QueueKind = TypeVar("QueueKind", covariant=True)


class PacketMethods(Generic[QueueKind]):
    """Gives the builder a method for each packet."""

    __slots__ = ()


def _method(name: str) -> Callable[..., Any]:
    def method(self: Any, /, **fields: Any) -> Any:
        for packer in self._packers.get((name, *fields), ()):
            try:
                if packer(self._data, *fields.values()):
                    return self
            except DECLINED:
                continue
        return self.packet(name, **fields)

    method.__name__ = method.__qualname__ = name.lower()
    method.__doc__ = f"Append {name}. `pm4 lookup {name}` lists its fields."
    return method


for _name in packet_names():
    setattr(PacketMethods, _name.lower(), _method(_name))
